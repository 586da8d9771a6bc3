"""Times contestants in turns, so that the machine's moods fall on all of them alike."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping

Batch = Callable[[], float]
"""Makes some calls, and gives the seconds that each took on average."""


def batch(call: Callable[[], object], calls: int) -> Batch:
    def run() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    return run


def in_turns(contestants: Mapping[str, Batch], rounds: int) -> dict[str, float]:
    """Print and give each one's median, in microseconds. A first round is only a warm-up."""
    times = [{name: run() for name, run in contestants.items()} for _ in range(rounds + 1)][1:]
    medians = {name: statistics.median(t[name] for t in times) * 1e6 for name in contestants}
    for name, median in medians.items():
        print(f"  {name:52}{median:12,.0f} µs")
    return medians


def target(name: str, ratio: float, most: float) -> bool:
    print(
        f"  {name:52}{ratio:12.2f} ×  (at most {most:.2f}: {'met' if ratio <= most else 'MISSED'})"
    )
    return ratio <= most
