"""Reads PostgreSQL, on read-only connections of its own."""

from __future__ import annotations

import math
import select
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import psycopg
from psycopg import abc, pq
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict

from didso.core import limits
from didso.core.errors import ContractError
from didso.sources.pool import Pool
from didso.sources.postgres_dialect import PostgresSession, Refused, settings
from didso.sources.session import Fetched, Session
from didso.sources.source import Caps, Unreadable
from didso.sources.sql import SqlSource, T

_GRACE_SECONDS = 1.0
_STALE_PLAN = b"0A000"


def _waiter(socket: int) -> Callable[[float], object]:
    """Waits some milliseconds for input. `select` is for Windows, as it takes no high numbers."""
    if not hasattr(select, "poll"):
        return lambda millis: select.select([socket], [], [], millis / 1000)
    readable = select.poll()
    readable.register(socket, select.POLLIN)
    return readable.poll


class _OwnSession(PostgresSession):
    """Drives libpq itself, for three things that a cursor can't give together.

    Statements are prepared; rows come one at a time, so that a cap stops a large answer before
    it fills memory; and a server that has frozen, which `statement_timeout` can't see, is left.
    """

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._connection = psycopg.connect(autocommit=True, **parameters)
        super().__init__(self._connection)
        self._prepared: dict[str, tuple[bytes, list[str], abc.Transformer]] = {}
        self._wait_for_answer = _waiter(self.server.socket)
        self._deadline, self._several = 0.0, False

    def begin(self, several: bool, seconds: float) -> None:
        self._deadline, self._several = time.monotonic() + seconds + _GRACE_SECONDS, several
        if len(self._prepared) > limits.REMEMBERED_STATEMENTS:
            self._prepared = {}
            self._command(b"DEALLOCATE ALL")
        if several:
            self._command(b"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def end(self) -> None:
        if self._several:
            self._command(b"COMMIT")

    def close(self) -> None:
        self._connection.close()

    def fetch(self, sql: str, values: Sequence[Any]) -> Fetched:
        name, columns, convert = self._prepared.get(sql) or self._prepare(sql)
        self.server.send_query_prepared(name, self.parameters(values))
        self.server.set_single_row_mode()
        return columns, self._rows(convert)

    def all(self, sql: str, *values: Any) -> list[Any]:
        self.server.send_query_params(sql.encode(), self.parameters(values))
        [result] = self._results()
        return self.load(result)

    def _command(self, sql: bytes) -> None:
        self.server.send_query(sql)
        [_] = self._results()

    def _prepare(self, sql: str) -> tuple[bytes, list[str], abc.Transformer]:
        name = b"didso%d" % len(self._prepared)
        self.server.send_prepare(name, sql.encode())
        [_] = self._results()
        self.server.send_describe_prepared(name)
        [description] = self._results()
        convert = Transformer(self.adapters)
        convert.set_pgresult(description)
        self._prepared[sql] = name, self.columns(description), convert
        return self._prepared[sql]

    def _rows(self, convert: abc.Transformer) -> Iterator[Sequence[Any]]:
        for result in self._results():
            if result.ntuples:
                convert.set_pgresult(result, set_loaders=False)
                yield convert.load_row(0, tuple)

    def _results(self) -> Iterator[pq.abc.PGresult]:
        server = self.server
        while server.flush():
            self._wait(0.001)
        while True:
            while server.is_busy():
                self._wait(math.inf)
            if (result := server.get_result()) is None:
                return
            yield self.checked(result)

    def _wait(self, longest: float) -> None:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise Unreadable("the server did not answer in time (timeout)")
        self._wait_for_answer(min(left, longest) * 1000)
        self.server.consume_input()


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
            **given,
            "client_encoding": "utf8",
            "options": " ".join(options),
        }
        self._pool = Pool()

    def in_session(self, work: Callable[[Session, Any], T], given: Any, several: bool) -> T:
        idle = self._pool.take()
        session = idle or _OwnSession(self._parameters)
        try:
            session.begin(several, self.caps.timeout)
            answer = work(session, given)
            session.end()
        except BaseException as error:
            session.close()
            if idle is None or not _may_be_age(error):
                raise
            self.close()
            return self.in_session(work, given, several)
        self._pool.give_back(session)
        return answer

    def close(self) -> None:
        self._pool.close()
        self.forget()


def _may_be_age(error: BaseException) -> bool:
    """Whether an idle connection was dropped, or what it prepared no longer fits the table."""
    if isinstance(error, Refused):
        return error.state in (None, _STALE_PLAN) or error.state[:3] in (b"57P", b"080")
    return isinstance(error, psycopg.OperationalError)
