"""Seeded evidence, in the shape that didso and OutcomeLock both read."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

DIDSO = Path(sys.executable).with_name("didso")
PER_KEY = 2


def evidence(keys: Iterable[int]) -> dict[str, Any]:
    observations = []
    for number in keys:
        chance = random.Random(number)
        observations += [
            {
                "work_key": f"job.{number}",
                "verdict": chance.choices(["completed", "superseded", "ambiguous"], [8, 1, 1])[0],
                "source": "tracker",
                "locator": f"ref:{number}-{turn}",
                "summary": f"Observation {turn} of job {number}",
                "observed_at": f"2026-03-02T1{chance.randrange(5)}:00:00Z",
                "confidence": chance.choice([0.8, 0.9, 1.0, 1.0]),
            }
            for turn in range(PER_KEY)
        ]
    return {"schema_version": "1.0", "observations": observations}
