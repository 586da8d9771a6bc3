"""The ends of a period of the ledger, as people give them."""

from __future__ import annotations

import datetime as dt
import time
from contextlib import suppress

from didso.core.errors import Error, InputError
from didso.proofs.model import as_moment
from didso.text.durations import seconds

Since = str | float | dt.date | None


def moment(given: Since, what: str) -> float | None:
    """A length of time before now, or a date or time, in seconds since the epoch."""
    if given is None:
        return None
    with suppress(Error):
        return time.time() - seconds(given, what)
    with suppress(Error):
        return as_moment(given, what).timestamp()
    raise InputError(f"{what} is a length such as 7d, or a date; found {given!r}")
