"""Audits many files on all cores, and gives their rows in order."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from didso.audit.auditing import Row, Settings, audit
from didso.audit.targets import Target
from didso.core.errors import Error

if TYPE_CHECKING:
    from concurrent.futures import Future

_WORTH_A_POOL = 8 * 2**20
_BATCH = 2**20
_TOO_BIG_TO_SEND = 256 * 2**20
"""A worker holds a whole file's rows. Those of a larger file are streamed here instead."""


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def audit_all(
    targets: Sequence[Target],
    settings: Settings,
    jobs: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Iterator[Row]:
    """`progress` is told how many bytes have been read in all. `jobs` of None chooses."""
    batched = list(batches(targets))
    if jobs is None:
        jobs = cores() if sum(each.size or 0 for each in targets) > _WORTH_A_POOL else 1
    jobs = min(jobs, len(batched))
    done = 0

    def moved(within: int) -> None:
        if progress is not None:
            progress(done + within)

    for batch, rows in (
        _pooled(batched, settings, jobs) if jobs > 1 else ((b, None) for b in batched)
    ):
        yield from rows or ()
        for target in batch:
            if rows is None:
                yield from audit(target, settings, progress and moved)
            done += target.size or 0
        moved(0)


def batches(targets: Iterable[Target]) -> Iterator[list[Target]]:
    """Small files together, so that each batch is worth sending."""
    batch: list[Target] = []
    size = 0
    for target in targets:
        weight = _TOO_BIG_TO_SEND if target.size is None else target.size + 4096
        if batch and size + weight > _BATCH:
            yield batch
            batch, size = [], 0
        batch.append(target)
        size += weight
    if batch:
        yield batch


def must_stay_here(batch: list[Target]) -> bool:
    """Whether it is one file that no other process can read, or hold the rows of."""
    return batch[0].size is None or batch[0].size > _TOO_BIG_TO_SEND


def _rows(batch: list[Target], settings: Settings) -> list[Row]:
    return [row for target in batch for row in audit(target, settings)]


def _pooled(
    batched: list[list[Target]], settings: Settings, jobs: int
) -> Iterator[tuple[list[Target], list[Row] | None]]:
    """Each batch with its rows, or with None if it must be read in this process."""
    import multiprocessing
    import signal
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # fsspec's file systems keep a thread and an event loop, which do not survive a fork.
    context = multiprocessing.get_context("spawn" if "fsspec" in sys.modules else None)
    pool = ProcessPoolExecutor(
        jobs, context, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL)
    )
    waiting: deque[tuple[list[Target], Future[list[Row]] | None]] = deque()
    rest = iter(batched)
    try:
        while True:
            while len(waiting) < 4 * jobs and (batch := next(rest, None)):
                here = must_stay_here(batch)
                waiting.append((batch, None if here else pool.submit(_rows, batch, settings)))
            if not waiting:
                return
            batch, future = waiting.popleft()
            yield batch, None if future is None else future.result()
    except BrokenProcessPool:
        raise Error("a worker was killed, perhaps for want of memory; try --jobs 1") from None
    finally:
        pool.shutdown(cancel_futures=True)
