"""What SQLite and PostgreSQL share: rows, queries and fingerprints in one snapshot."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from typing import Any

from didso.core.errors import Error
from didso.core.locators import as_text
from didso.core.reads import Observation, Request
from didso.core.values import Items, Record, plain
from didso.sources.source import Caps, Source, Unreadable, weigh
from didso.sources.statements import Table, bind_query, parameter_names, quote, subquery

Mark = Callable[[Any], str]
"""Adds a value to a statement's parameters, and gives its placeholder."""


class Session:
    """A connection, and the dialect that it speaks."""

    def snapshot(self, several: bool, seconds: float) -> AbstractContextManager[object]:
        """Everything fetched inside sees one instant."""
        raise NotImplementedError

    def fetch(self, sql: str, values: list[Any]) -> Any:
        """A generator of the column names, and then each row. Nothing at all with no rows."""
        raise NotImplementedError

    def describe(self, table: str) -> Table:
        raise NotImplementedError

    def mark(self, values: list[Any], value: Any) -> str:
        raise NotImplementedError

    def spellings(self, value: Any, declared: str) -> list[Any]:
        """The ways in which a column of this type might hold the value."""
        return [value]

    def ordered(self, column: str, operator: str, value: Any, mark: Mark) -> str:
        return f"{column} {operator} {mark(value)}"

    def identifier(self, name: str) -> str:
        """A double-quoted name from a user's query."""
        return quote(name)

    def decoders(self, tables: list[Table]) -> dict[str, Callable[[Any], Any]]:
        """By column, for what the driver leaves undecoded."""
        return {}

    def tables_in(self, sql: str) -> list[str]:
        """The tables that a query names, where `decoders` needs them."""
        return []

    def digests(self, table: Table, columns: list[str], limit: int) -> Iterator[tuple[Any, ...]]:
        """Each row's key, with a hash of these columns last."""
        raise NotImplementedError


class SqlSource(Source):
    """A database."""

    kinds = ("rows", "query", "fingerprint")
    snapshots = True

    def __init__(self, caps: Caps) -> None:
        self.caps = caps
        self._tables: dict[str, Table] = {}

    def in_session(self, work: Callable[[Session], Any]) -> Any:
        """Call `work` with a connection."""
        raise NotImplementedError

    def observe(self, requests: Sequence[Request], before: bool) -> list[Observation]:
        def read_all(session: Session) -> list[Observation]:
            with session.snapshot(len(requests) > 1, self.caps.timeout):
                return [self._read(session, request) for request in requests]

        try:
            return self.in_session(read_all)  # type: ignore[no-any-return]
        except Exception as error:
            self._tables = {}
            return [self.unreadable(error)] * len(requests)

    def describe(self, table: str) -> Table:
        """A table's columns and key, for lint."""

        def look(session: Session) -> Table:
            with session.snapshot(False, self.caps.timeout):
                return session.describe(table)

        return self.in_session(look)  # type: ignore[no-any-return]

    def columns_of(self, query: str) -> Table:
        """What a query would give, for lint. It is planned with nulls, and fetches no row."""

        def look(session: Session) -> Table:
            nulls = dict.fromkeys(parameter_names(query))
            sql = bind_query(query, nulls, lambda _: "NULL", session.identifier)
            # The outer join gives one row, and so the names, where the query gives none.
            empty = f"SELECT * FROM {subquery(sql)} LIMIT 0"
            probe = f"SELECT e.* FROM (SELECT 1) AS one LEFT JOIN ({empty}) AS e ON 1 = 1"
            with session.snapshot(False, self.caps.timeout):
                names, _ = session.fetch(probe, [])
            return Table("the query", "", dict.fromkeys(names, ""), ())

        return self.in_session(look)  # type: ignore[no-any-return]

    def _table(self, session: Session, name: str) -> Table:
        if name not in self._tables:
            self._tables[name] = session.describe(name)
        return self._tables[name]

    def _read(self, session: Session, request: Request) -> Observation:
        read = {"rows": self._rows, "query": self._query}.get(request.read.kind, self._fingerprint)
        try:
            data, key = read(session, request)
        except _Stale:
            self._tables = {}
            data, key = read(session, request)
        return Observation("present", data, "", key, self.basis, time.time())

    def _rows(self, session: Session, request: Request) -> tuple[Any, tuple[str, ...]]:
        name, options = as_text(request.target), request.read.options
        remembered = name in self._tables
        table = self._table(session, name)
        values: list[Any] = []
        try:
            key = tuple(map(table.column, options["key"])) if "key" in options else table.key
            shown = "t.*"
            if "columns" in options:
                columns = dict.fromkeys((*key, *map(table.column, options["columns"])))
                shown = ", ".join(f"t.{quote(column)}" for column in columns)
            tests = [_test(session, table, values, *each) for each in request.filters if each[1]]
        except Unreadable as error:
            raise (_Stale() if remembered else error) from None
        sql = f"SELECT {shown} FROM {table.sql} AS t"
        if tests:
            sql += f" WHERE {' AND '.join(tests)}"
        if key:
            sql += f" ORDER BY {', '.join([f't.{quote(column)}' for column in key])}"
        sql += f" LIMIT {self.caps.max_rows + 1}"
        rows = self._collect(session.fetch(sql, values), session.decoders([table]))
        if rows and remembered and shown == "t.*" and rows[0].keys() != table.types.keys():
            raise _Stale
        return Items(rows if key else sorted(rows, key=repr)), key

    def _query(self, session: Session, request: Request) -> tuple[Any, tuple[str, ...]]:
        values: list[Any] = []
        given = {name: value for name, _, value in request.filters}
        sql = bind_query(
            request.target, given, lambda value: session.mark(values, value), session.identifier
        )
        tables = [self._table(session, name) for name in session.tables_in(request.target)]
        rows = self._collect(session.fetch(sql, values), session.decoders(tables))
        key = request.read.options.get("key", ())
        if rows and (unknown := [column for column in key if column not in rows[0]]):
            raise Unreadable(f"the query has no column {unknown[0]!r} to be keyed by")
        return Items(rows), key

    def _collect(self, fetched: Any, decoders: dict[str, Callable[[Any], Any]]) -> list[Record]:
        rows: list[Record] = []
        size = 0
        with closing(fetched):
            names = next(fetched, ())
            if len(set(names)) != len(names):
                raise Unreadable("two columns of the query have one name; tell them apart with AS")
            for values in fetched:
                size += sum(map(weigh, values))
                self.caps.check(len(rows) + 1, size)
                row = dict(zip(names, values, strict=True))
                for name in decoders.keys() & row.keys() if decoders else ():
                    row[name] = decoders[name](row[name])
                rows.append(plain(row, str))
        return rows

    def _fingerprint(self, session: Session, request: Request) -> tuple[Any, tuple[str, ...]]:
        table = session.describe(request.target)
        ignored = request.read.options["ignore"]
        columns = [name for name in table.types if name not in ignored or name in table.key]
        most = self.caps.max_watch_rows
        rows = list(session.digests(table, columns, most + 1))
        if len(rows) > most:
            raise Unreadable(
                f"{table.name} was not watched: it has more than {most:,} rows (max_watch_rows)"
            )
        if table.key:
            return {row[:-1]: row[-1] for row in rows}, table.key
        return Counter(row[-1] for row in rows), ()


class _Stale(Error):
    """What was remembered of a table no longer fits it."""


def _test(
    session: Session, table: Table, values: list[Any], name: str, operator: str, value: Any
) -> str:
    name = table.column(name)
    column = f"t.{quote(name)}"

    def mark(item: Any) -> str:
        if isinstance(item, dict | list):
            raise Unreadable(f"{name} cannot be looked up by an object or a nested list")
        return session.mark(values, item)

    if operator not in ("=", "!="):
        if value is None:
            raise Unreadable(f"{name} {operator} null has no meaning")
        return session.ordered(column, operator, value, mark)
    items = value if isinstance(value, list) else (value,)
    marks = [
        mark(spelled)
        for item in items
        if item is not None
        for spelled in session.spellings(item, table.types[name])
    ]
    tests = [f"{column} IN ({', '.join(marks)})"] if marks else []
    if any(item is None for item in items):
        tests.append(f"{column} IS NULL")
    test = f"({' OR '.join(tests) or '1 = 0'})"
    # Unlike SQL's, this `!=` counts a null as different from every value.
    return test if operator == "=" else f"NOT COALESCE({test}, 1 = 0)"
