"""Reads on the caller's own connection, and so inside its open transaction."""

from __future__ import annotations

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from didso.core.reads import Observation, Request
from didso.sources.source import Caps, Unreadable
from didso.sources.sql import Session, SqlSource
from didso.sources.sqlite import SqliteSession

_session: ContextVar[Session | None] = ContextVar("didso borrowed session", default=None)


class Borrowed(SqlSource):
    """A sqlite3 or psycopg connection, or a function that gives the current one."""

    basis = "same_server"

    def __init__(self, connection: Any, caps: Caps, row_security: bool) -> None:
        super().__init__(caps)
        self._connection = (lambda: connection) if hasattr(connection, "cursor") else connection
        self._row_security = row_security

    def in_session(self, work: Callable[[Session], Any]) -> Any:
        # Each connection may have its own schema.
        self._tables = {}
        return work(_session.get() or self._open(None))

    async def aobserve(self, requests: Sequence[Request], before: bool) -> list[Observation]:
        try:
            session = self._open(asyncio.get_running_loop())
        except Exception as error:
            return [self.unreadable(error)] * len(requests)
        token = _session.set(session)
        try:
            if isinstance(session, SqliteSession):
                # sqlite3 ties a connection to its thread.
                return self.observe(requests, before)
            return await super().aobserve(requests, before)
        finally:
            _session.reset(token)

    def _open(self, loop: asyncio.AbstractEventLoop | None) -> Session:
        connection = self._connection()
        if isinstance(connection, sqlite3.Connection):
            return _ReadOnlySqlite(connection)
        if not hasattr(connection, "pgconn"):
            found = type(connection).__name__
            raise Unreadable(f"expected a sqlite3 or psycopg 3 connection, found {found}")
        from didso.sources.borrowed_postgres import BorrowedPostgres

        return BorrowedPostgres(connection, self.caps, self._row_security, loop)


class _ReadOnlySqlite(SqliteSession):
    @contextlib.contextmanager
    def snapshot(self, several: bool, seconds: float) -> Iterator[None]:
        [(was,)] = self._all("PRAGMA query_only")
        self.connection.execute("PRAGMA query_only = 1")
        try:
            with super().snapshot(several, seconds):
                yield
        finally:
            self.connection.execute(f"PRAGMA query_only = {int(was)}")
