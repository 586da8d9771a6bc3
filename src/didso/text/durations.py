"""Lengths of time as people write them: 300s, 1.5h, 3d."""

from __future__ import annotations

import datetime as dt
import math
import re

from didso.core.errors import ContractError

_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([a-z]*)")
_UNITS = {
    name: length
    for length, names in (
        (0.001, ("ms",)),
        (1, ("", "s", "sec", "secs", "second", "seconds")),
        (60, ("m", "min", "mins", "minute", "minutes")),
        (3600, ("h", "hour", "hours")),
        (86400, ("d", "day", "days")),
        (604800, ("w", "week", "weeks")),
    )
    for name in names
}


def seconds(duration: object, what: str) -> float:
    """A number of seconds, a timedelta or text with a unit, in seconds."""
    if isinstance(duration, dt.timedelta):
        duration = duration.total_seconds()
    if isinstance(duration, str):
        match = _DURATION.fullmatch(duration.strip())
        if match and match[2] in _UNITS:
            return float(match[1]) * _UNITS[match[2]]
    elif isinstance(duration, int | float) and 0 <= duration < math.inf and duration is not True:
        return float(duration)
    raise ContractError(
        f"{what}: expected a length of time such as 500ms, 30s, 5m, 2h or 3d, found {duration!r}"
    )
