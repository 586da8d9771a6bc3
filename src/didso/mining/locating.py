"""Finds, for the rows that a tool changes, reads that the call itself can locate."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from didso.core import limits
from didso.core.changes import Pair
from didso.core.reads import Observation
from didso.core.values import Missing, dig, plain
from didso.mining.frames import NOTHING, Term, common_keys, placeholder
from didso.mining.names import alike, is_id, is_wordy, literal, read_name, step, token, words
from didso.mining.places import Place, Study
from didso.mining.replay import Table, count_query, matching, tokens

_CROWD = 100
"""A value that more rows than this share is a poor way to find one."""
_MOST_OF_THE_CALLS = 0.6
_READS_OF_A_TABLE = 4
_Open = list[list[Pair]]
"""For each call, the changed rows that no read finds yet."""


class _By(IntEnum):
    """How a read is located, the most trusted first."""

    KEY = 0
    ID = 1
    EARLIER_READ = 2
    NEW_PARENT = 3
    ARGUMENT = 4
    RESULT = 5
    COMMON_VALUE = 6
    CONSTANT = 7


class _Way(NamedTuple):
    """Looking for a term's values in a column."""

    column: str
    term: Term
    by: _By


def locate(study: Study) -> None:
    """Add a read for each changed row that has one, and for the rows that arguments name."""
    unread = {table: pairs for table in study.tables if any(pairs := study.changed(table))}
    _cover(study, unread, _By.KEY)
    _add_named_rows(study)
    _cover(study, unread, _By.CONSTANT)
    for table, pairs in unread.items():
        if any(pairs):
            study.unplaced.add(table)
            if all(place.table != table for place in study.places):
                _add_count(study, table, pairs)
    _add_looked_up_rows(study)
    _add_holders(study)
    makers = [p for p in study.places if p.only_gains and set(p.added) == {1} and not p.late]
    if makers:
        # A log gains a row too. What the tool is there to make is named in it, or is no log.
        tool, logs = set(words(study.tool)), {"audit", "log", "event", "history"}
        named = {place: set(words(place.table[1])) for place in makers}
        study.set_creates(min(makers, key=lambda p: (not tool & named[p], bool(logs & named[p]))))


def _cover(study: Study, unread: dict[Table, _Open], worst: _By) -> None:
    """Take the best read, again and again: one may open the way to another."""
    while True:
        ranked = [
            (rank, table, way)
            for table, pairs in unread.items()
            if any(pairs) and sum(p.table == table for p in study.places) < _READS_OF_A_TABLE
            for way in _ways(study, table, pairs)
            if way.by <= worst and (rank := _rank(study, table, way, pairs)) and rank[1] <= worst
        ]
        if not ranked:
            return
        _, table, way = min(ranked, key=lambda each: each[0])
        found = _found(study, way, unread[table])
        ways = [way]
        if any(pair.old is not None for pairs in found for pair in pairs) or _is_partial_key(
            study, table, way
        ):
            ways += _narrowing(study, table, way, found)
        if side := _one_side(study, table, ways, found):
            ways, found = [side, *ways], _found(study, side, found)
        study.add(_place(study, table, ways))
        unread[table] = [
            [pair for pair in pairs if not any(pair is other for other in gone)]
            for pairs, gone in zip(unread[table], found, strict=True)
        ]


def _is_partial_key(study: Study, table: Table, way: _Way) -> bool:
    return way.by == _By.ID and way.column in study.worlds[-1].excerpt(table).key


def _ways(study: Study, table: Table, unread: _Open) -> Iterator[_Way]:
    pairs = [pair for each in unread for pair in each]
    columns = common_keys([pair.new or pair.old for pair in pairs])
    key = study.worlds[-1].excerpt(table).key
    all_new = all(pair.old is None for pair in pairs)
    crowd = {
        column: max(world.excerpt(table).matches.get(column, 0) for world in study.worlds)
        for column in columns
    }
    for term, several in _arguments(study):
        for column in columns:
            if key == [column]:
                yield _Way(column, term, _By.KEY)
            elif crowd[column] > limits.READ_ROWS // 2:
                continue
            elif not several and (column in key or (is_id(column) and crowd[column] <= _CROWD)):
                yield _Way(column, term, _By.ID)
            else:
                common = several or crowd[column] > _CROWD
                yield _Way(column, term, _By.COMMON_VALUE if common else _By.ARGUMENT)
    for place in study.places:
        for term, by in _links(place, all_new):
            linked = (c for c in columns if key == [c] or (term.is_key and is_id(c)))
            yield from (_Way(column, term, by) for column in linked)
    if len(key) == 1 and key[0] in columns:
        if all_new:
            yield from (_Way(key[0], term, _By.RESULT) for term in _results(study))
        elif len(keys := {literal((pair.new or pair.old)[key[0]]) for pair in pairs}) == 1:
            [only] = keys
            if only is not None and sum(map(bool, unread)) >= limits.MINING_LEAST_CALLS:
                yield _Way(key[0], Term(only, only, key[0]), _By.CONSTANT)


def _arguments(study: Study) -> Iterator[tuple[Term, bool]]:
    """Those that can name rows, and whether each names several."""
    for term in study.arguments:
        values = study.calls.values(term.expression)
        if all(map(_is_scalar, values)):
            yield term, False
        elif all(isinstance(value, list) for value in values):
            items = [item for value in values for item in value]
            if items and all(map(_is_scalar, items)):
                yield term, True
            for name in common_keys(items):
                if all(_is_scalar(item[name]) for item in items):
                    each = f"[x{step(name)} for x in {term.expression}]"
                    yield Term(each, f"a {name} in {term.words}", name, term.argument), True


def _is_scalar(value: Any) -> bool:
    return value is not NOTHING and not isinstance(value, dict | list | bytes | bool | None)


def _links(place: Place, all_new: bool) -> Iterator[tuple[Term, _By]]:
    """What a read offers for finding rows elsewhere."""
    name, owner = place.name, "_".join(words(place.table[1]))
    if place.late or not place.has_rows:
        return
    for column in place.columns:
        is_key, at = place.key == (column,), step(column)
        called = f"{owner}_id" if words(column) == ("id",) else column
        term = Term("", f"{name}.{column}", called, is_key=is_key)
        if place.is_one(0):
            yield term._replace(expression=f"before.{name}[0]{at}"), _By.EARLIER_READ
        elif not place.only_gains:
            yield term._replace(expression=f"[r{at} for r in before.{name}]"), _By.EARLIER_READ
        elif is_key and all_new:
            made = f"[r{at} for r in after.{name} if r not in before.{name}]"
            yield term._replace(expression=made, words=f"the new {term.words}"), _By.NEW_PARENT


def _results(study: Study) -> Iterator[Term]:
    results = [world.sample.result for world in study.worlds]
    if all(map(_is_scalar, results)):
        yield Term("result", "the result", "id")
    for name in filter(is_id, _result_keys(results[0])):
        if all(map(_is_scalar, study.calls.values(f"result{step(name)}"))):
            yield Term(f"result{step(name)}", f"the result's {name}", name)


def _result_keys(result: Any) -> list[str]:
    if isinstance(result, str):
        with contextlib.suppress(Missing):
            result = dig(plain(f'{{"whole": {result}}}'), "whole")
    return [name for name in result if isinstance(name, str)] if isinstance(result, dict) else []


def _found(study: Study, way: _Way, unread: _Open) -> _Open:
    """The rows that it finds, both before and after."""
    found = []
    for value, pairs in zip(study.calls.values(way.term.expression), unread, strict=True):
        wanted = tokens(value) if pairs and value is not None else set()
        found.append(
            [
                pair
                for pair in pairs
                if all(row is None or token(row[way.column]) in wanted for row in pair[:2])
            ]
        )
    return found


def _rank(study: Study, table: Table, way: _Way, unread: _Open) -> tuple[Any, ...] | None:
    """Lower is better; None where its matches may be chance."""
    found = _found(study, way, unread)
    share = sum(map(bool, found)) / sum(map(bool, unread))
    if share < _MOST_OF_THE_CALLS:
        return None
    values = [(pair.new or pair.old)[way.column] for pairs in found for pair in pairs]
    named, wordy = _is_named(study, table, way), all(map(is_wordy, values))
    varied = named or way.by == _By.CONSTANT or len(set(map(token, values))) >= (1 if wordy else 3)
    # A key that an argument always held is still likelier to come from it than to be fixed.
    if (share < 1 and not named) or not (varied or way.by == _By.KEY):
        return None
    crowd = max(world.excerpt(table).matches.get(way.column, 0) for world in study.worlds)
    # A log's serial numbers may run beside an argument's by chance.
    by = _By.COMMON_VALUE if not varied or _is_chance_key(way, found, named, wordy) else way.by
    # An argument that is another table's key is an id, whatever this column is called.
    refers = any(
        place.located.get(column) == way.term for place in study.places for column in place.key
    )
    names_it = wordy or refers or is_id(way.column)
    return share < 1, by, -len(values), not names_it, crowd, not named


def _is_chance_key(way: _Way, found: _Open, named: bool, wordy: bool) -> bool:
    made = all(pair.old is None for pairs in found for pair in pairs)
    return made and not named and not wordy and words(way.column) == ("id",)


def _is_named(study: Study, table: Table, way: _Way) -> bool:
    name = way.term.name
    is_key = study.worlds[-1].excerpt(table).key == [way.column]
    return alike(name, table[1], way.column) or (is_key and words(name) == words(table[1]))


def _narrowing(study: Study, table: Table, way: _Way, found: _Open) -> list[_Way]:
    """More columns that find the same rows: the rest of a key, or an argument that filters."""
    key = study.worlds[-1].excerpt(table).key
    if key == [way.column]:
        return []
    more: dict[str, _Way] = {}
    edits = any(pair.old is not None for pairs in found for pair in pairs)
    for other in _ways(study, table, found):
        named = _is_named(study, table, other)
        useful = other.column in key or (named and edits)
        if other.column != way.column and other.term.argument and other.term != way.term and useful:
            same = list(map(len, _found(study, other, found))) == list(map(len, found))
            if same and (named or other.column not in more):
                more[other.column] = other
    return list(more.values())


def _one_side(study: Study, table: Table, ways: list[_Way], found: _Open) -> _Way | None:
    """Rows that share the rest of a key may each have an argument, as `src` and `dst` do."""
    left = set(study.worlds[-1].excerpt(table).key) - {way.column for way in ways}
    sides = [
        other
        for other in (_ways(study, table, found) if len(left) == 1 else ())
        if other.column in left
        and other.by == _By.ID
        and all(other.term != way.term for way in ways)
        and all(len(pairs) == 1 for pairs in _found(study, other, found))
    ]
    return sides[0] if sides[1:] and all(len(pairs) == len(sides) for pairs in found) else None


def _place(study: Study, table: Table, ways: list[_Way]) -> Place:
    late = ways[0].by in (_By.NEW_PARENT, _By.RESULT)
    seen = []
    for call, world in enumerate(study.worlds):
        values = {way.column: study.calls.values(way.term.expression)[call] for way in ways}
        where: dict[str, Any] = {
            column: [] if v is NOTHING or v is None else v for column, v in values.items()
        }
        key = world.excerpt(table).key
        before, after = (matching(world.rows(table, when), where, key) for when in (True, False))
        seen.append((matching([], {}, key) if late else before, after))
    one = all(len(each.data) <= 1 for both in seen for each in both)
    wanted = table[1]
    others = [place.located for place in study.places if place.table == table]
    if others or _has_rival(study, table, ways[0]):
        own = min(ways, key=lambda way: any(each.get(way.column) == way.term for each in others))
        wanted = "_".join(w for w in words(own.term.name) if w != "id") or wanted
        wanted = wanted if words(table[1])[-1] in wanted else f"{wanted}_{table[1]}"
    where = {way.column: _spelled(study, way) for way in ways}
    told = " and ".join(f"{way.column} is {way.term.words}" for way in ways)
    return Place(
        read_name(wanted.replace(".", "_"), study.names, one=one),
        table,
        {"source": table[0], "table": table[1], "where": where},
        f"{table[1]} where {told}",
        seen,
        {way.column: way.term for way in ways},
        late,
    )


def _has_rival(study: Study, table: Table, way: _Way) -> bool:
    """Whether another argument names other changed rows in the same column, as in a transfer."""
    changed = study.changed(table)
    return bool(way.term.argument) and any(
        other.column == way.column and other.term != way.term and all(_found(study, other, changed))
        for other in _ways(study, table, changed)
        if other.term.argument
    )


def _spelled(study: Study, way: _Way) -> Any:
    if way.by == _By.CONSTANT:
        value = study.calls.values(way.term.expression)[0]
        if type(value) is int:
            return value
        return token(value).replace("{", "{{").replace("}", "}}")
    return placeholder(way.term.expression)


def _add_named_rows(study: Study) -> None:
    """A row that an argument names and no call changed may lead to others, or be a bug's trace."""
    used = {term for place in study.places for term in place.located.values()}
    for table in study.tables:
        key = study.worlds[-1].excerpt(table).key
        if len(key) != 1 or any(place.table == table for place in study.places):
            continue
        for term, several in _arguments(study):
            way = _Way(key[0], term, _By.KEY)
            vague = words(term.name) == ("id",) and (
                term in used or words(table[1])[-1] not in words(study.tool)
            )
            wordy = all(map(is_wordy, study.calls.values(term.expression)))
            named = not several and ((_is_named(study, table, way) and not vague) or wordy)
            if named and (place := _one_each(study, table, way)):
                study.add(place)
                break


def _one_each(study: Study, table: Table, way: _Way) -> Place | None:
    """A read that finds one row, before and after every call."""
    place = _place(study, table, [way])
    return place if place.is_one(0) and place.is_one(1) else None


def _unread(study: Study) -> Iterator[tuple[Table, str]]:
    """The tables that no call changed and no read looks at, with their keys."""
    for table in study.tables:
        key = study.worlds[-1].excerpt(table).key
        if len(key) == 1 and table not in (*study.unplaced, *(p.table for p in study.places)):
            yield table, key[0]


def _add_looked_up_rows(study: Study) -> None:
    """A tool that is given a tag's name writes the tag's id."""
    changed = [study.changed(table) for table in study.tables]
    for table, key in _unread(study):
        refers = (*words(table[1]), *words(key))
        written = {
            column
            for calls in changed
            for column in common_keys([pair.new or pair.old for pairs in calls for pair in pairs])
            if words(column) == refers
        }
        ways = (
            _Way(column, term, _By.ARGUMENT)
            for term, several in _arguments(study)
            if not several and all(map(is_wordy, study.calls.values(term.expression)))
            for column in study.worlds[-1].excerpt(table).matches
        )
        if written and (
            place := next(filter(None, (_one_each(study, table, w) for w in ways)), None)
        ):
            study.add(place)


def _add_holders(study: Study) -> None:
    """An argument may name an entry inside a row, such as one of a customer's ways to pay.

    These calls may have left it alone only because of its kind: a card, and not a voucher.
    """
    for table, key in _unread(study):
        terms = [term for place in study.places for term, _ in _links(place, False)]
        terms += [term for term, several in _arguments(study) if not several]
        for term in terms:
            way = _Way(key, term, _By.EARLIER_READ)
            # Any small number is some row's key.
            wordy = all(map(is_wordy, study.calls.values(term.expression)))
            meant = wordy or (_is_named(study, table, way) and words(term.name) != ("id",))
            if meant and (place := _one_each(study, table, way)) and _entries(study, place):
                study.add(place)
                break
    for place in study.places:
        if place.is_one(0) and place.is_one(1) and not place.changes:
            place.entries = _entries(study, place)


def _entries(study: Study, place: Place) -> dict[tuple[str, ...], Term]:
    found: dict[tuple[str, ...], Term] = {}
    rows = [before.data[0] for before, _ in place.seen]
    for path, objects in _objects(rows, ()):
        for term, _ in _arguments(study):
            given = study.calls.values(term.expression)
            if all(
                wanted and all(isinstance(each.get(name), dict) for name in wanted)
                for each, wanted in zip(objects, map(tokens, given), strict=True)
            ):
                found[path] = term
    return found


def _objects(
    values: list[Any], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """The objects that all of these have at one path."""
    for name in common_keys(values):
        inner = [each[name] for each in values]
        if all(isinstance(each, dict) for each in inner):
            yield (*path, str(name)), inner
            yield from _objects(inner, (*path, str(name)))


def _add_count(study: Study, table: Table, pairs: _Open) -> None:
    """Rows that nothing locates can still be counted."""
    if all(pair.old is None for each in pairs for pair in each):
        none = Observation("present", plain([{"n": 0}]))
        seen = [(none, Observation("present", plain([{"n": len(each)}]))) for each in pairs]
        read = {"source": table[0], "query": count_query(table[1])}
        study.add(Place(read_name(table[1], study.names), table, read, table[1], seen))
