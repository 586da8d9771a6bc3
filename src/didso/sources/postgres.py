"""Reads PostgreSQL, on read-only connections of its own or on the caller's."""

from __future__ import annotations

import contextlib
import datetime as dt
import json
import math
import time
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import tuple_row

from didso.core.errors import ContractError, did_you_mean
from didso.core.exact import Single
from didso.sources.pool import Pool
from didso.sources.source import Caps, Unreadable
from didso.sources.sql import Session, SqlSource
from didso.sources.statements import Table, quote

_COLUMNS = """
SELECT a.attname::text, format_type(a.atttypid, NULL),
       array_position(i.indkey::int2[], a.attnum)
FROM pg_attribute a LEFT JOIN pg_index i ON i.indrelid = a.attrelid AND i.indisprimary
WHERE a.attrelid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""
_TABLES = """
SELECT CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname || '.' END || c.relname
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema)'
"""
_GRACE_SECONDS = 1.0


class _SingleLoader(Loader):
    def load(self, data: Any) -> Single:
        return Single(bytes(data))


class _UnpaddedLoader(Loader):
    """`char(n)` is padded with spaces that PostgreSQL itself ignores."""

    def load(self, data: Any) -> str:
        encoding = self.connection.info.encoding if self.connection else "utf-8"
        return bytes(data).decode(encoding).rstrip(" ")


def adapt(context: Any) -> None:
    """Register our loaders on a connection or a cursor."""
    context.adapters.register_loader("float4", _SingleLoader)
    context.adapters.register_loader("bpchar", _UnpaddedLoader)


def settings(caps: Caps, row_security: bool) -> dict[str, str]:
    """With `row_security` off, PostgreSQL raises an error where a policy would hide rows."""
    return {
        "statement_timeout": str(math.ceil(caps.timeout * 1000)),
        "row_security": "on" if row_security else "off",
    }


class PostgresSession(Session):
    """PostgreSQL's dialect."""

    def _all(self, sql: str, *values: Any) -> list[Any]:
        return list(self.fetch(sql, list(values)))[1:]

    def describe(self, table: str) -> Table:
        for spelling in dict.fromkeys((table, table.lower())):
            for parts in ([spelling], spelling.split(".", 1)):
                sql = ".".join(map(quote, parts))
                if columns := self._all(_COLUMNS, sql):
                    places = sorted((at, name) for name, _, at in columns if at is not None)
                    types = {name: kind.upper() for name, kind, _ in columns}
                    return Table(table, sql, types, tuple(name for _, name in places))
        known = [name for (name,) in self._all(_TABLES)]
        raise Unreadable(f"there is no table {table!r}{did_you_mean(table, known)}")

    def mark(self, values: list[Any], value: Any) -> str:
        # As text of no type, which the server reads as the column's: so "42" finds 42, and back.
        if isinstance(value, float | Decimal) and math.isfinite(value) and value % 1 == 0:
            value = int(value)
        if isinstance(value, dict | list):
            value = json.dumps(value, default=str)
        elif isinstance(value, bool):
            value = str(int(value))
        elif not isinstance(value, bytes | dt.datetime | dt.timedelta | None):
            value = str(value)
        values.append(value)
        return f"${len(values)}"

    def digests(self, table: Table, columns: list[str], limit: int) -> Iterator[tuple[Any, ...]]:
        key = [f"t.{quote(name)}" for name in table.key]
        digest = f"hashtextextended(ROW({', '.join(f't.{quote(c)}' for c in columns)})::text, 0)"
        rows = self.fetch_small(
            f"SELECT {', '.join([*key, digest])} FROM {table.sql} AS t LIMIT {limit}"
        )
        return iter(rows)

    def fetch_small(self, sql: str) -> list[Any]:
        """Rows that are known to be narrow, all at once."""
        raise NotImplementedError


def _stream(cursor: Any, sql: str, values: list[Any]) -> Iterator[Any]:
    """Row by row, so that a cap stops a large answer before it fills memory."""
    with contextlib.closing(cursor.stream(sql, values)) as rows:
        for row in rows:
            result, encoding = cursor.pgresult, cursor.connection.info.encoding
            yield [result.fname(place).decode(encoding) for place in range(result.nfields)]
            yield row
            yield from rows


class _Connection(psycopg.Connection[Any]):
    """Gives up on a server that has frozen, which `statement_timeout` cannot do."""

    deadline = math.inf

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        if self.deadline == math.inf:
            return super().wait(gen, *args, **kwargs)
        try:
            return super().wait(gen, timeout=max(self.deadline - time.monotonic(), 0))
        except psycopg.OperationalError:
            if time.monotonic() < self.deadline:
                raise
            self.close()
            raise Unreadable("the server did not answer in time (timeout)") from None


class _OwnSession(PostgresSession):
    def __init__(self, parameters: dict[str, Any]) -> None:
        self.connection = _Connection.connect(
            autocommit=True, cursor_factory=psycopg.RawCursor, row_factory=tuple_row, **parameters
        )
        adapt(self.connection)
        self._cursor = self.connection.cursor()

    @contextlib.contextmanager
    def snapshot(self, several: bool, seconds: float) -> Iterator[None]:
        self.connection.deadline = time.monotonic() + seconds + _GRACE_SECONDS
        if several:
            self._cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield  # On an error the connection is closed, which ends the transaction.
        if several:
            self._cursor.execute("COMMIT")

    def fetch(self, sql: str, values: list[Any]) -> Any:
        return _stream(self._cursor, sql, values)

    def fetch_small(self, sql: str) -> list[Any]:
        return self.connection.execute(sql.encode(), prepare=False).fetchall()

    def close(self) -> None:
        self.connection.close()


class Postgres(SqlSource):
    """A server, by its URL."""

    def __init__(self, url: str, caps: Caps, row_security: bool) -> None:
        super().__init__(caps)
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            # libpq's message would repeat the password.
            raise ContractError(
                "the PostgreSQL URL is not valid; percent-encode any @, /, % or space in it"
            ) from None
        # Start-up options, not SET: behind a pooler, SET would leak into other clients' sessions.
        ours = settings(caps, row_security) | {"default_transaction_read_only": "on"}
        options = [str(given.get("options", "")), *(f"-c {k}={v}" for k, v in ours.items())]
        self._parameters: dict[str, Any] = {
            "connect_timeout": max(2, math.ceil(caps.timeout)),
            "application_name": "didso",
            "client_encoding": "utf8",
            **given,
            "options": " ".join(options),
        }
        self._pool = Pool()

    def in_session(self, work: Callable[[Session], Any]) -> Any:
        idle = self._pool.take()
        session = idle or _OwnSession(self._parameters)
        try:
            answer = work(session)
        except BaseException as error:
            dropped = isinstance(error, psycopg.OperationalError) and session.connection.broken
            session.close()
            if idle is None or not dropped:
                raise
            self._pool.close()
            return self.in_session(work)
        self._pool.give_back(session)
        return answer

    def close(self) -> None:
        self._pool.close()
