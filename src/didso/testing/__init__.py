"""For your own tests: a clock that never waits, and a conformance kit for sources."""

from didso.testing.clock import Clock
from didso.testing.conformance import check_source

__all__ = ["Clock", "check_source"]
