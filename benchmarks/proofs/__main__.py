"""Tracing on τ-bench, and proofs at scale: python -m benchmarks.proofs [tracing|scale]"""

from __future__ import annotations

import os
import sys
from pathlib import Path

from benchmarks.proofs import scale, tracing


def _tracing() -> bool:
    data = Path(os.environ.get("DIDSO_DATA", "../shared/data"))
    met = True
    for name, half in (("even tasks (development)", 0), ("odd tasks", 1)):
        counts = tracing.measure(data / "tau-airline" / "conversations.json", half)
        print(f"{name}: {counts['figures']} figures in {counts['replies']} replies")
        for kind in ("direct", "derived", *sorted(k for k in counts if k.startswith("untraced"))):
            print(f"  {kind:44}{counts[kind]:6}")
        for how in tracing.ALTERATIONS:
            print(f"  altered {how:36}{counts[f'flagged {how}']:6} of {counts[f'altered {how}']}")
        caught, alarms = tracing.rates(counts)
        print(f"  flagged: {caught:.1%} of altered (at least 90%), {alarms:.1%} of correct (10%)")
        met &= caught >= 0.9 and alarms <= 0.1
    return met


if __name__ == "__main__":
    parts = {"tracing": _tracing, "scale": scale.measure}
    sys.exit(0 if all([parts[name]() for name in sys.argv[1:] or parts]) else 1)  # noqa: C419
