"""For your own tests: a clock that never waits, and checks of sources and contracts."""

from didso.testing.clock import Clock
from didso.testing.conformance import check_source
from didso.testing.contracts import check_contract

__all__ = ["Clock", "check_contract", "check_source"]
