"""Times Corollary on the same proofs, through its public API. It runs in its own environment."""

import sys
import time

import corollary


def main(shape: str, size: int) -> None:
    base = corollary.BeliefBase()
    if shape == "deep":
        base.assert_("k0", 0, source="tool:t")
        for at in range(1, size):
            before = f"k{at - 1}"
            formula = f"{{{before}}} + 1"
            base.justify(f"k{at}", at, antecedents=[before], formula=formula, source="model:m")
        root = f"k{size - 1}"
    else:
        values = [1] * size
        for at in reversed(range(size)):
            parts = [each for each in (2 * at + 1, 2 * at + 2) if each < size]
            if not parts:
                base.assert_(f"k{at}", 1, source="tool:t")
                continue
            values[at], keys = sum(values[each] for each in parts), [f"k{each}" for each in parts]
            formula = " + ".join(f"{{{key}}}" for key in keys)
            base.justify(f"k{at}", values[at], antecedents=keys, formula=formula, source="model:m")
        root = "k0"
    proof, times = base.proof(root), []
    for _ in range(3):
        start = time.perf_counter()
        assert proof.verify(base).ok
        times.append(time.perf_counter() - start)
    print(min(times))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
