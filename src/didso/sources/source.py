"""What all sources share: the caps, and turning any error into "unreadable"."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from didso.core import limits
from didso.core.errors import Error, describe
from didso.core.reads import Observation, Request
from didso.core.values import plain
from didso.core.verdict import Basis


class Unreadable(Error):
    """Why a read saw nothing."""


class _Absent:
    def __repr__(self) -> str:
        return "didso.ABSENT"


ABSENT: Any = _Absent()
"""What a source's `read` returns when it has seen that the thing is not there."""


class Caps(NamedTuple):
    """How much one read may take. Past a cap it is unreadable, never cut short."""

    timeout: float = limits.READ_SECONDS
    max_rows: int = limits.READ_ROWS
    max_bytes: int = limits.READ_BYTES
    max_watch_rows: int = limits.WATCH_ROWS

    def check(self, rows: int, size: int) -> None:
        if rows > self.max_rows:
            raise Unreadable(f"more than {self.max_rows:,} rows (max_rows); narrow the read")
        if size > self.max_bytes:
            raise Unreadable(f"more than {self.max_bytes:,} bytes (max_bytes); narrow the read")


def steady_hash(value: tuple[Any, ...]) -> int:
    """Python's `hash` differs between processes, and another may read the after-state."""
    import hashlib

    return int.from_bytes(hashlib.blake2b(ascii(value).encode(), digest_size=8).digest())


def weigh(value: Any) -> int:
    """Roughly how many bytes of data this is."""
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, dict):
        return sum(map(weigh, value)) + sum(map(weigh, value.values()))
    return sum(map(weigh, value)) if isinstance(value, list) else 8


class Source:
    """Reads real state. A subclass writes `read`, or `observe` to read several at one instant."""

    kinds: tuple[str, ...] = ()
    """The kinds of Read that it answers."""
    basis: Basis = "read"
    caps = Caps()
    snapshots = False
    """Whether the reads of one `observe` show one instant."""

    def read(self, request: Request, before: bool) -> Any:
        """The data, or ABSENT. `before` says that the tool has not run yet."""
        raise NotImplementedError

    def observe(self, requests: Sequence[Request], before: bool) -> list[Observation]:
        """One Observation for each request. Never raises an Exception."""
        observations = []
        for request in requests:
            try:
                observations.append(self.seen(self.read(request, before), request))
            except Exception as error:
                observations.append(self.unreadable(error))
        return observations

    async def aobserve(self, requests: Sequence[Request], before: bool) -> list[Observation]:
        """`observe`, off the event loop."""
        import asyncio

        return await asyncio.to_thread(self.observe, requests, before)

    def close(self) -> None:
        """Let go of connections. The next read makes new ones."""

    def seen(self, data: Any, request: Request) -> Observation:
        """An Observation of this data. A list of records is keyed by `id` unless told otherwise."""
        if data is ABSENT:
            return Observation("absent", basis=self.basis, at=time.time())
        data = plain(data, _not_data)
        key = request.read.options.get("key", ("id",)) if isinstance(data, list) else ()
        return Observation("present", data, "", key, self.basis, time.time())

    def unreadable(self, error: BaseException) -> Observation:
        """An Observation of nothing, with why."""
        return Observation("unreadable", why=describe(error), basis=self.basis, at=time.time())


def _not_data(value: object) -> None:
    raise Unreadable(f"expected plain data (dicts, lists, dataclasses), found {type(value)}")
