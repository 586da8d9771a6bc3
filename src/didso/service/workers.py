"""Takes blocking steps on a few threads. A settle window is waited out without holding one."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from didso.sources import steps
from didso.sources.steps import Steps, Wait

T = TypeVar("T")


class Workers:
    """As many threads as there may be reads, and so connections to a source, at once."""

    def __init__(self, count: int) -> None:
        self._pool = ThreadPoolExecutor(count, "didso service")

    async def call(self, function: Callable[..., T], *given: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, function, *given)

    async def take(self, work: Steps[T]) -> T:
        while isinstance(reached := await self.call(steps.run, _until_a_wait(work)), Wait):
            await reached.arun()
        return reached  # type: ignore[no-any-return]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _until_a_wait(work: Steps[T]) -> Steps[T | Wait]:
    try:
        step = next(work)
        while not isinstance(step, Wait):
            try:
                outcome = yield step
            except Exception as error:
                step = work.throw(error)
            else:
                step = work.send(outcome)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    return step
