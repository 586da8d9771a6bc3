"""Traces each reply of a run to what came before it."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from decimal import Decimal

from didso.core import limits
from didso.core.errors import describe
from didso.core.events import Event
from didso.core.verdict import Finding
from didso.proofs.model import numeric
from didso.proofs.tracing import lookup
from didso.proofs.tracing.fields import Field
from didso.proofs.tracing.items import Item, Origin, items_in, without_code
from didso.proofs.tracing.lookup import is_named
from didso.proofs.tracing.premises import Premise, Premises
from didso.proofs.tracing.wording import Wording
from didso.text.figures import NUMBER_WORDS
from didso.text.patterns import Pattern

_COUNT = Pattern(
    rf"(?i:(?<![\w$.,:/-])(\d\d?|{'|'.join(NUMBER_WORDS)}|both)"
    r"\)?\*{0,2} (?![ap]m\b)(?=[a-z]{2}))"
)
_LISTED = Pattern(r"[^\n]{0,200}(?:\n[ \t]*[-*•][^\n]{0,200}){1,12}")
_NEAR_PREMISES = 40


class Tracer:
    """Give it the events in order, and each reply before the events that follow it."""

    def __init__(self) -> None:
        self.premises = Premises()
        self._earlier: deque[Origin] = deque(maxlen=200)
        self._said: deque[str] = deque(maxlen=2)

    def add(self, event: Event) -> None:
        self.premises.add(event)

    def trace(self, reply: str) -> list[Item]:
        """The reply's items, each with its origin if it has one."""
        text = without_code(reply)
        items = list(itertools.islice(items_in(text), limits.TRACE_ITEMS))
        found: dict[tuple[str, str], Origin | None] = {}
        subject: Item | None = None
        for item in items:
            token, key = item.token, (item.kind, item.text)
            if key not in found or (found[key] is None and item.kind == "figure"):
                listed = subject and _LISTED.fullmatch(text, subject.token.end, token.start)
                under = subject.text if subject and listed else ""
                found[key] = self._repeated(item) or lookup.find(
                    item, self.premises, Wording(text, token), under
                )
            item.origin = found[key]
            if item.kind == "id":
                subject = item
        figures = [item for item in items if item.kind == "figure"]
        if any(item.origin is None for item in figures):
            self._derive(text, figures)
        self._earlier.extendleft(item.origin for item in figures if item.origin)
        if items:
            self._said.appendleft(text)
        return [
            each for each in items if each.origin or each.attributed or self._is_misquoted(each)
        ]

    def _is_misquoted(self, item: Item) -> bool:
        """Whether a premise has the quotation's start or end, and so is what it means to quote."""
        words = item.text.split()
        for half in (words[:4], words[-4:]) if len(words) > 5 else ():
            part = Item("quotation", item.token._replace(text=" ".join(half)))
            origin = lookup.find(part, self.premises, Wording("", part.token), "")
            if origin is not None and origin.standing == "read":
                return True
        return False

    def _repeated(self, item: Item) -> Origin | None:
        """A figure that an earlier reply worked out."""
        token = item.token
        alike = (e for e in self._earlier if e.parts and e.label == token.text.lstrip("-−"))
        return next(alike, None) if item.kind == "figure" else None

    def _derive(self, text: str, figures: Sequence[Item]) -> None:
        from didso.proofs.tracing.derivations import Around, computed, derive
        from didso.proofs.tracing.equations import spelled_out

        near = list(itertools.islice(self.premises, _NEAR_PREMISES))
        near += [each for each in self.premises if each.source == "instructions"]
        said = "\n".join([text, *self._said])
        columns, counts = _columns(near, text, said), list(_counts(text, near, said))
        earlier = list(self._earlier)
        # A total may come before the parts that it is made of.
        for _ in range(2):
            before = sum(item.origin is None for item in figures)
            for place, item in enumerate(figures):
                if item.origin is not None:
                    continue
                traced = {each.token.end: each.origin for each in figures}
                if term := spelled_out(text, item.token, traced):
                    item.origin = computed(item.token, term)
                    continue
                same = (e.origin for e in figures if e.origin and e.text == item.text)
                wording = Wording(text, item.token)
                # A number is money only with a currency, or with words for it.
                plain = item.token.bare and not wording.is_about_money
                item.origin = next(same, None) or derive(
                    wording,
                    Around(
                        [
                            e.origin
                            for e in reversed(figures[max(place - 24, 0) : place])
                            if e.origin
                        ],
                        [e.origin for e in figures[place + 1 : place + 25] if e.origin],
                        earlier,
                        [group for money, group in columns if not (money and plain)],
                        counts,
                        list(_rates(near, wording)),
                    ),
                )
            if sum(item.origin is None for item in figures) in (0, before):
                break


def _origin(field: Field, premise: Premise) -> Origin:
    value = abs(numeric(field.value) or Decimal(0))
    return Origin(value, field.path, premise.standing, premise.source, field.path)


def _columns(near: Sequence[Premise], text: str, said: str) -> list[tuple[bool, list[Origin]]]:
    """Each with whether it is money. Those whose items and field the reply names come first."""
    ranked = []
    words = text.lower()
    for age, premise in enumerate(near):
        columns: dict[str, list[Field]] = {}
        for field in premise.fields or ():
            if field.column and not isinstance(field.value, str) and lookup.is_amount(field):
                columns.setdefault(field.column, []).append(field)
        for fields in columns.values():
            named = [each for each in fields if is_named(each.owners, text)]
            named = named if len(named) > 1 else [e for e in fields if is_named(e.owners, said)]
            word = fields[0].name.rpartition(".")[2].replace("_", " ")
            # "Your gift cards" are the items whose ids start with gift_card.
            kind = [e for e in fields if any(_is_spoken_of(id, words) for _, id in e.owners)]
            for group in (named, kind, fields):
                if 1 < len(group) <= limits.TRACE_ITEMS // 10:
                    unnamed = sum(not is_named(each.owners, said) for each in group) > 0
                    elsewhere = not all(is_named(each.owners, text) for each in group)
                    rank = unnamed and group is not kind, word not in words, elsewhere, age
                    origins = [_origin(each, premise) for each in group]
                    ranked.append((rank, (lookup.is_money(group[0]), origins)))
    ranked.sort(key=lambda each: each[0])
    distinct: dict[object, tuple[bool, list[Origin]]] = {}
    for _, column in ranked:
        distinct.setdefault(tuple(each.value for each in column[1]), column)
    return list(distinct.values())[:8]


def _is_spoken_of(id: str, words: str) -> bool:
    kind = id.rstrip("0123456789_-").replace("_", " ").lower()
    return len(kind) > 3 and kind in words


def _counts(text: str, near: Sequence[Premise], said: str) -> Iterator[Origin]:
    """What an amount may be multiplied by: the counts that were spoken of, and lists' lengths."""

    def spoken(words: str, source: str) -> Iterator[Origin]:
        for word in _COUNT.findall(words[:20_000]):
            count = int(word) if word.isdigit() else NUMBER_WORDS.get(word.lower(), 2)
            if 1 < count <= 12:
                yield Origin(Decimal(count), str(count), "told", source)

    yield from spoken(text, "")
    lengths = [
        (not is_named(field.owners, said), age, field, premise)
        for age, premise in enumerate(near)
        for field in premise.fields or ()
        if field.is_count and field.name and 1 < field.value <= 12 and _multiplies(field, premise)
    ]
    lengths.sort(key=lambda each: each[:2])
    yield from (_origin(field, premise) for other, _, field, premise in lengths if not other)
    for premise in near:
        if premise.source == "user":
            yield from spoken(premise.text, "user")
    yield from (_origin(field, premise) for other, _, field, premise in lengths if other)


def _multiplies(length: Field, premise: Premise) -> bool:
    """Items that have amounts of their own are summed, and a list of ids is no quantity."""
    inside = [each for each in premise.fields or () if each.name.startswith(f"{length.name}.")]
    return bool(inside) and not any(map(lookup.is_money, inside))


def _rates(near: Sequence[Premise], wording: Wording) -> Iterator[Origin]:
    """The amounts that the user gave, and those in the instructions that are on the same matter."""
    for premise in near:
        amounts = premise.amounts if premise.standing == "told" else []
        fits = [len(each.stems & wording.stems) for each in amounts]
        for each, fit in zip(amounts, fits, strict=True):
            if premise.source == "user" or 0 < fit == max(fits):
                token = each.token
                value, source = abs(token.value), premise.source
                yield Origin(value, token.text, "told", source, currency=token.currency)


def warnings(tracer: Tracer, reply: str) -> list[Finding]:
    """One for each distinct item that has no origin. A fault here never hides a verdict."""
    try:
        items = tracer.trace(reply)
    except Exception as error:
        why = f"the reply could not be traced: {describe(error)}"
        return [Finding("tracing", "unverified", "contract_error", "warning", "derived", seen=why)]
    texts = dict.fromkeys((item.kind, item.text) for item in items if item.origin is None)
    found = []
    for kind, text in texts:
        follows = ", and follows from nothing there" if kind == "figure" else ""
        what = f'the quotation "{text}"' if kind == "quotation" else text
        seen = f"{what} is in nothing that the agent read or was told{follows}"
        found.append(
            Finding("untraced", "unverified", "untraced", "warning", "derived", "", seen, seen)
        )
    return found
