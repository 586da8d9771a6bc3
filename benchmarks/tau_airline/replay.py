"""Replays the recorded calls against a real database, as they were and with faults."""

from __future__ import annotations

import contextlib
import copy
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import didso
from benchmarks.tau_airline.airline import Airline, Documents
from benchmarks.tau_airline.faults import FAULTS, Write

CONTRACTS = Path(__file__).with_name("didso.toml")
Call = dict[str, Any]


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def verifier_for(airline: Airline) -> didso.Verifier:
    return didso.Verifier.from_file(CONTRACTS, sources={"db": airline.url})


def _with_history(calls: list[Call]) -> Iterator[tuple[Call, Documents]]:
    """Each call, and what its conversation has written before it."""
    conversation, written = None, {}
    for call in calls:
        if conversation != (conversation := (call["task_id"], call["trial"])):
            written = {}
        yield call, written
        written = _merged(written, call["writes"])


def _merged(old: Documents, new: Documents) -> Documents:
    return {table: old.get(table, {}) | new.get(table, {}) for table in old | new}


def _verdict(
    verifier: didso.Verifier, airline: Airline, call: Call, writes: Documents, ending: str
) -> didso.Verdict:
    with contextlib.ExitStack() as outage:

        def tool(**args: Any) -> Any:
            airline.write(writes)
            if ending != "no commit":
                airline.connection.commit()
            if ending == "down":
                outage.enter_context(airline.down())
            if ending == "timeout":
                raise TimeoutError
            return call["result"]

        with contextlib.suppress(TimeoutError):
            verifier.call(call["tool"], call["args"], tool)
    assert verifier.last is not None
    return verifier.last


def replay(airline: Airline, calls: list[Call]) -> list[didso.Verdict]:
    """Each call's verdict, with the database loaded afresh for each conversation."""
    verdicts = []
    with verifier_for(airline) as verifier:
        for call, written in _with_history(calls):
            airline.reset(written)
            verdicts.append(_verdict(verifier, airline, call, call["writes"], "commit"))
    return verdicts


class Trial(NamedTuple):
    """One fault in one call."""

    fault: str
    call: int
    harmless: bool
    """It left the correct state, or there was nothing to commit before the timeout."""
    verdict: didso.Verdict

    @property
    def right(self) -> bool:
        found = (self.verdict.status, self.verdict.reason)
        if not self.harmless:
            return found == FAULTS[self.fault].right
        timed_out = FAULTS[self.fault].ending == "timeout"
        return found == ("unverified", "action_failed") if timed_out else self.verdict.ok


def inject(airline: Airline, calls: list[Call], every: int = 1) -> Iterator[Trial]:
    """Each fault in each call that succeeded, or in every so many of them."""
    succeeded = [each for each in _with_history(calls) if each[0]["result"][:5] != "Error"]
    with verifier_for(airline) as verifier:
        for call, written in succeeded[::every]:
            before = _merged(airline.initial, written)
            correct = _correct_write(call, before)
            for name, fault in FAULTS.items():
                chance = random.Random(f"{name} {call['call']}")
                writes = fault.spoil(Write(call["tool"], before, correct, chance))
                kept = {} if fault.ending in ("no commit", "timeout") else writes
                harmless = fault.ending != "down" and _merged(before, kept) == _merged(
                    before, correct
                )
                airline.reset(written)
                verdict = _verdict(verifier, airline, call, writes, fault.ending)
                yield Trial(name, call["call"], harmless, verdict)


def _correct_write(call: Call, before: Documents) -> Documents:
    """The recorded write with the tool's own bug mended, so that a trial has one fault only."""
    correct: Documents = copy.deepcopy(call["writes"])
    if key := call["args"].get("reservation_id"):
        by_id = correct.setdefault("reservations", {})
        by_id.setdefault(key, copy.deepcopy(before["reservations"][key]))
        if call["tool"] == "update_reservation_flights":
            by_id[key]["cabin"] = call["args"]["cabin"]
    return correct
