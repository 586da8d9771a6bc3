"""Seeded streams of verdict records, for tools that stay as they are and tools that change."""

import json
from dataclasses import dataclass

from didso.drift.measures import measure
from didso.store.chain import Entry


@dataclass(frozen=True)
class Habits:
    gaps: float = 0.03
    unverified: float = 0.1
    extra_field: float = 0.3
    rows: int = 2
    id_type: str = "int"
    settle: float = 0.05
    repeats: float = 0.0
    """The chance that a call is the one before it again, as when an agent retries."""


def records(random, tool, habits, count):
    record = None
    for _ in range(count):
        if record is None or random.random() >= habits.repeats:
            luck = random.random()
            status = "gap" if luck < habits.gaps else "verified"
            fields = ["status", *["note"] * (random.random() < habits.extra_field)]
            record = {
                "tool": tool,
                "status": "unverified" if luck > 1 - habits.unverified else status,
                "reason": "",
                "changed": {"order": {"fields": fields, "changed": random.randint(1, habits.rows)}},
                "result": {"id": habits.id_type, "note": random.choice(["str", "NoneType"])},
                "settle": random.expovariate(1 / habits.settle),
            }
        yield record


def window(random, tools, count):
    head = {"kind": "verdict", "time": "2031-01-01T00:00:00Z"}
    made = (r for name, habits in tools.items() for r in records(random, name, habits, count))
    return measure((Entry(n, "", json.dumps(head | r)) for n, r in enumerate(made)), None, None)
