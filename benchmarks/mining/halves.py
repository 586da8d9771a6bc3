"""Mines a tool from the recorded calls of some tasks, and tries the result on the others'."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import didso
from benchmarks.tau_airline.airline import Airline
from benchmarks.tau_airline.faults import FAULTS, Write
from benchmarks.tau_airline.replay import Call, _correct_write, _merged, _verdict, _with_history
from didso.mining.proposals import Mined

# The other two, a source that is down and a timeout, give `unverified` under any contract.
COUNTED = {name: fault for name, fault in FAULTS.items() if fault.right[0] == "gap"}


@dataclass
class Figures:
    """Only `gap` catches a fault, and anything but `verified` is a false alarm."""

    correct: int = 0
    alarms: int = 0
    tried: Counter[str] = field(default_factory=Counter)
    caught: Counter[str] = field(default_factory=Counter)
    bugs: int = 0
    """Recorded calls in which the real tool left the cabin as it was."""
    bugs_caught: int = 0

    def meets(self, share: float) -> bool:
        return not self.alarms and self.caught.total() >= share * self.tried.total() > 0


def mine(airline: Airline, calls: list[Call], tool: str, half: int) -> Mined:
    """From the calls as they were recorded, failures and the tool's own bug included."""
    current: Call = {}

    def arguments() -> Iterator[dict[str, Any]]:
        for call, written in _with_history(calls):
            if call["tool"] == tool and call["task_id"] % 2 == half:
                airline.reset(written)
                current.update(call)
                yield call["args"]

    def recorded(**args: Any) -> Any:
        airline.write(current["writes"])
        airline.connection.commit()
        return current["result"]

    return didso.mine(recorded, arguments(), source=airline.url, name=tool)


def measure(
    airline: Airline, calls: list[Call], tool: str, half: int, every: int = 1
) -> tuple[Mined, dict[str, Figures]]:
    """With all the proposals accepted; and, if there are suspects, with theirs too."""
    mined = mine(airline, calls, tool, half)
    choices = {"proposals": mined.proposals} if mined.proposals else {}
    if mined.suspects:
        choices["proposals and suspects"] = mined.proposals + [s.proposal for s in mined.suspects]
    unseen = [
        (call, written)
        for call, written in _with_history(calls)
        if call["tool"] == tool and call["task_id"] % 2 != half and call["result"][:5] != "Error"
    ]
    return mined, {
        label: _try(airline, mined.contract(chosen), tool, unseen[::every])
        for label, chosen in choices.items()
    }


def _try(airline: Airline, contract: didso.Contract, tool: str, unseen: list[Any]) -> Figures:
    figures = Figures()
    with didso.Verifier({"db": airline.url}, contracts={tool: contract}) as verifier:

        def status(writes: Any, ending: str = "commit") -> str:
            airline.reset(written)
            return _verdict(verifier, airline, call, writes, ending).status

        for call, written in unseen:
            before = _merged(airline.initial, written)
            correct = _correct_write(call, before)
            right = _merged(before, correct)
            figures.correct += 1
            figures.alarms += status(correct) != "verified"
            if _merged(before, call["writes"]) != right:
                figures.bugs += 1
                figures.bugs_caught += status(call["writes"]) == "gap"
            for name, fault in COUNTED.items():
                chance = random.Random(f"{name} {call['call']}")
                writes = fault.spoil(Write(tool, before, correct, chance))
                # A fault that leaves the correct state behind is no fault.
                if _merged(before, {} if fault.ending == "no commit" else writes) != right:
                    figures.tried[name] += 1
                    figures.caught[name] += status(writes, fault.ending) == "gap"
    return figures
