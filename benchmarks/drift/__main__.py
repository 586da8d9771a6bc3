"""`python -m benchmarks.drift`: how often seeded noise, and a real change, count as drift."""

from __future__ import annotations

import sys
from random import Random

from didso.drift.comparing import compare
from tests.drift.streams import Habits, window

TOOLS, QUIET_TRIALS, CHANGED_TRIALS = 10, 200, 20
MOST_FALSE_ALARMS, LEAST_FOUND = 0.02, 0.9
CHANGES = {
    "gaps, 3% to 20%": Habits(gaps=0.2),
    "unverified calls, 10% to 35%": Habits(unverified=0.35),
    "a field, in 30% of calls to none": Habits(extra_field=0),
    "rows, 1 or 2 to 1 to 4": Habits(rows=4),
    "an id, int to str": Habits(id_type="str"),
    "time to settle, 50 ms to 200 ms": Habits(settle=0.2),
}


def alarms(usual: Habits, changed: Habits, calls: int, trials: int) -> int:
    """In how many trials there is drift, when one tool of several takes on the changed habits."""
    tools = {f"tool {n}": usual for n in range(TOOLS)}
    later = tools | {"tool 0": changed}
    return sum(
        bool(compare(window(random, tools, calls), window(random, later, calls)).drift)
        for random in map(Random, range(1000, 1000 + trials))
    )


def main() -> int:
    missed = False
    for repeats in (0.0, 0.6):
        count = alarms(Habits(repeats=repeats), Habits(repeats=repeats), 100, QUIET_TRIALS)
        print(f"no change, {repeats:.0%} of calls repeated: {count}/{QUIET_TRIALS} false alarms")
        missed |= count > MOST_FALSE_ALARMS * QUIET_TRIALS
    for name, habits in CHANGES.items():
        count = alarms(Habits(), habits, 300, CHANGED_TRIALS)
        print(f"{name}: found in {count}/{CHANGED_TRIALS}")
        missed |= count < LEAST_FOUND * CHANGED_TRIALS
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
