"""A contract as the judge sees it, however it was written."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from didso.core.changes import Patterns
from didso.core.conditions import Condition
from didso.core.reads import Read


class Pending(NamedTuple):
    """When the system says "not yet", and for how many seconds it may."""

    when: Condition
    within: float


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a call promises. `didso.Contract` builds and validates these."""

    reads: Mapping[str, Read]
    effect: tuple[Condition, ...]
    invariants: tuple[Condition, ...] = ()
    succeeded: Condition | None = None
    may_change: Patterns | None = None
    ignore: Patterns = ()
    reveal: Patterns = ()
    watch: Mapping[str, Read]
    creates: str | None = None
    pending: Pending | None = None
    must_change: bool = False
    allow_empty: bool = False
    settle: float = 0.0
