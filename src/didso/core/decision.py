"""A gate's answer before acting."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal

State = Literal["proceed", "suppress", "blocked"]


@dataclass(frozen=True)
class Decision:
    """Go ahead; don't, since the work is done or obsolete; or don't, since something is in the way.

    `gate` and `reason` hold no values, so the ledger can keep them. `message` may.
    """

    gate: str
    state: State
    reason: str
    message: str = ""

    def __bool__(self) -> bool:
        return self.state == "proceed"

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return asdict(self)
