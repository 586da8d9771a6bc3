"""Reads on a caller's psycopg connection, sync or async, and leaves it as it was."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from psycopg import pq
from psycopg.adapt import PyFormat, Transformer

from didso.sources.postgres import PostgresSession, adapt, settings
from didso.sources.source import Caps, Unreadable
from didso.sources.statements import subquery

_GOOD = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK)


class BorrowedPostgres(PostgresSession):
    """Speaks to libpq directly, while its caller holds the connection's lock.

    Every read is in a savepoint that is rolled back, so an error cannot spoil the caller's work.
    """

    def __init__(self, connection: Any, caps: Caps, row_security: bool) -> None:
        self._server = connection.pgconn
        self._encoding = connection.info.encoding
        self._settings = settings(caps, row_security) | {"transaction_read_only": "on"}
        self._most_rows = caps.max_rows + 1
        self._adapters = connection.cursor()
        adapt(self._adapters)

    def _checked(self, result: Any) -> Any:
        if result.status not in _GOOD:
            raise Unreadable(result.get_error_message(self._encoding))
        return result

    @contextlib.contextmanager
    def snapshot(self, several: bool, seconds: float) -> Iterator[None]:
        status = self._server.transaction_status
        if status == pq.TransactionStatus.IDLE:
            begin, end = "BEGIN ISOLATION LEVEL REPEATABLE READ", "ROLLBACK"
        elif status == pq.TransactionStatus.INTRANS:
            begin, end = "SAVEPOINT didso", "ROLLBACK TO didso; RELEASE didso"
        else:
            raise Unreadable("the caller's connection is closed or busy, or its transaction failed")
        ours = "".join(f"; SET LOCAL {name} = {value}" for name, value in self._settings.items())
        try:
            self._checked(self._server.exec_(f"{begin}{ours}".encode()))
            yield
        finally:
            self._server.exec_(end.encode())

    def fetch(self, sql: str, values: list[Any]) -> Any:
        names, rows = self._run(f"SELECT * FROM {subquery(sql)} LIMIT {self._most_rows}", values)
        yield names
        yield from rows

    def fetch_small(self, sql: str) -> list[Any]:
        return self._run(sql, [])[1]

    def _run(self, sql: str, values: list[Any]) -> tuple[list[str], list[Any]]:
        convert = Transformer(self._adapters)
        sent = convert.dump_sequence(values, [PyFormat.TEXT] * len(values))
        result = self._checked(
            self._server.exec_params(sql.encode(self._encoding), sent, convert.types)
        )
        convert.set_pgresult(result)
        names = [result.fname(place).decode(self._encoding) for place in range(result.nfields)]
        return names, convert.load_rows(0, result.ntuples, tuple)
