"""Large proofs: time and memory against their size, and against Corollary."""

from __future__ import annotations

import subprocess
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import didso
from benchmarks.overhead.timing import target
from benchmarks.peers import environment

_SIZES = {"wide": 100_000, "deep": 10_000}


def _built(shape: str, size: int) -> tuple[didso.BeliefBase, didso.Proof]:
    """A chain, or a binary tree of sums. `peer.py` builds the same."""
    base = didso.BeliefBase()
    if shape == "deep":
        base.add("k0", 0, tool="t")
        for at in range(1, size):
            base.derive(f"k{at}", f"{{k{at - 1}}} + 1")
        return base, base.proof(f"k{size - 1}")
    for at in reversed(range(size)):
        if parts := [f"{{k{each}}}" for each in (2 * at + 1, 2 * at + 2) if each < size]:
            base.derive(f"k{at}", " + ".join(parts))
        else:
            base.add(f"k{at}", 1, tool="t")
    return base, base.proof("k0")


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        assert work()
        times.append(time.perf_counter() - start)
    return min(times)


def _costs(shape: str, size: int) -> dict[str, float]:
    base, proof = _built(shape, size)

    def render() -> bool:
        return all((proof.tree(), proof.mermaid(), proof.dot(), proof.to_json()))

    costs = {"verify": _seconds(lambda: proof.verify(base)), "render": _seconds(render)}
    tracemalloc.start()
    assert proof.verify(base) and render()
    costs["memory"] = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return costs


def measure() -> bool:
    here, met = Path(__file__).parent, []
    python = environment("proofs", here / "requirements.txt") / "python"
    for shape, size in _SIZES.items():
        small, large = _costs(shape, size // 10), _costs(shape, size)
        peer = float(subprocess.check_output([python, here / "peer.py", shape, str(size)]))
        print(
            f"{shape}, {size:,} steps: verify {large['verify']:.2f} s (Corollary {peer:.2f} s), "
            f"render {large['render']:.2f} s, {large['memory'] / 2**20:.0f} MB"
        )
        met.append(target("verify, beside Corollary", large["verify"] / peer, 1))
        for name, cost in large.items():
            met.append(target(f"{name}, beside a tenth of the size", cost / small[name], 15))
    return all(met)
