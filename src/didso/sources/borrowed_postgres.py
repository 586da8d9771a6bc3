"""Reads on a caller's psycopg connection, sync or async, and leaves it as it was."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from didso.sources.postgres import PostgresSession, adapt, settings, stream
from didso.sources.source import Caps, Unreadable


class BorrowedPostgres(PostgresSession):
    """Every read is in a savepoint that is rolled back, so an error cannot spoil the caller's work.

    With an async connection this runs in a thread, and each statement on the connection's loop.
    """

    def __init__(
        self,
        connection: Any,
        caps: Caps,
        row_security: bool,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._connection = connection
        self._settings = settings(caps, row_security) | {"transaction_read_only": "on"}
        self._most_rows = caps.max_rows + 1
        self._loop = loop if isinstance(connection, psycopg.AsyncConnection) else None
        if isinstance(connection, psycopg.AsyncConnection) and loop is None:
            raise Unreadable("an async connection can be read only for an async tool")
        kind: Any = psycopg.AsyncRawCursor if self._loop else psycopg.RawCursor
        self._cursor = kind(connection, row_factory=tuple_row)
        adapt(self._cursor)

    def _done(self, answer: Any) -> Any:
        if self._loop is None:
            return answer
        return asyncio.run_coroutine_threadsafe(answer, self._loop).result()

    @contextlib.contextmanager
    def snapshot(self, several: bool, seconds: float) -> Iterator[None]:
        if self._connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            raise Unreadable("the caller's transaction has failed, and can no longer be read")
        block = self._connection.transaction(force_rollback=True)
        self._done(block.__aenter__() if self._loop else block.__enter__())
        try:
            ours = "; ".join(
                f"SET LOCAL {name} = {value}" for name, value in self._settings.items()
            )
            self._done(self._cursor.execute(ours, prepare=False))
            yield
        finally:
            leave = block.__aexit__ if self._loop else block.__exit__
            self._done(leave(None, None, None))

    def fetch(self, sql: str, values: list[Any]) -> Any:
        if self._loop is None:
            yield from stream(self._cursor, sql, values)
        else:
            yield from self._done(self._fetch(sql, values))

    async def _fetch(self, sql: str, values: list[Any]) -> list[Any]:
        rows: list[Any] = []
        async with contextlib.aclosing(self._cursor.stream(sql, values)) as streamed:
            async for row in streamed:
                rows = rows or [[column.name for column in self._cursor.description]]
                rows.append(row)
                if len(rows) > self._most_rows:
                    break
        return rows

    def fetch_small(self, sql: str) -> list[Any]:
        self._done(self._cursor.execute(sql, prepare=False))
        return list(self._done(self._cursor.fetchall()))
