"""Spoils a call's correct write in one way. It knows the tools' promises, not the contracts."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.tau_airline.airline import Documents

_BOOKED = ("origin", "destination", "cabin", "flights", "passengers", "total_baggages", "insurance")
PROMISED = {
    "book_reservation": {"reservations": _BOOKED, "users": ("reservations",)},
    "cancel_reservation": {"reservations": ("status", "payment_history")},
    "update_reservation_flights": {"reservations": ("flights", "cabin")},
    "update_reservation_baggages": {"reservations": ("total_baggages", "nonfree_baggages")},
    "update_reservation_passengers": {"reservations": ("passengers",)},
    "send_certificate": {"users": ("payment_methods",)},
}
_UNRELATED = {
    "reservations": ("origin", "destination", "flight_type", "insurance", "created_at"),
    "users": ("email", "dob", "membership"),
}


class Write(NamedTuple):
    """A call's tool, every document before it, and those that it should leave behind."""

    tool: str
    before: Documents
    correct: Documents
    random: random.Random

    def each(self) -> list[tuple[str, str, Any, Any]]:
        """Each written document's collection, id, old self and new self."""
        return [
            (table, key, self.before[table].get(key), new)
            for table, by_id in self.correct.items()
            for key, new in by_id.items()
        ]

    def promised(self) -> list[tuple[str, str, str]]:
        """Where the promised values go."""
        fields = PROMISED[self.tool]
        return [(t, key, name) for t, key, _, _ in self.each() for name in fields.get(t, ())]

    def stranger(self, table: str) -> str:
        return self.random.choice(sorted(self.before[table].keys() - self.correct.get(table, {})))


def _wrong_record(write: Write) -> Documents:
    spoiled: Documents = {table: {} for table in write.correct}
    for table, key, old, new in write.each():
        if old is None:
            spoiled[table][key] = {**new, "user_id": write.stranger("users")}
        else:
            other = write.stranger(table)
            changed = {name: value for name, value in new.items() if old.get(name) != value}
            spoiled[table][other] = write.before[table][other] | changed
    return spoiled


def _altered(value: Any) -> Any:
    """Another value of the same shape: of a list or a table, its last part differs."""
    if isinstance(value, list):
        return [*value[:-1], _altered(value[-1])]
    if isinstance(value, dict):
        name = next((n for n in ("amount", "flight_number") if n in value), list(value)[-1])
        return {**value, name: _altered(value[name])}
    return value + ("x" if isinstance(value, str) else 1)


def _wrong_value(write: Write) -> Documents:
    spoiled = copy.deepcopy(write.correct)
    table, key, name = write.random.choice(write.promised())
    spoiled[table][key][name] = _altered(spoiled[table][key][name])
    return spoiled


def _asked(document: dict[str, Any], name: str) -> Any:
    """The part of a field that is promised: of flights, the numbers and dates, not the fares."""
    if name == "flights":
        return [(flight["flight_number"], flight["date"]) for flight in document[name]]
    return document.get(name)


def _half_done(write: Write) -> Documents:
    """One promised field is left as it was; where that is the whole job, it is half written."""
    spoiled = copy.deepcopy(write.correct)
    due = [
        (table, key, name)
        for table, key, name in write.promised()
        if (old := write.before[table].get(key))
        and _asked(old, name) != _asked(spoiled[table][key], name)
    ]
    if due:
        table, key, name = write.random.choice(due)
        old, new = write.before[table][key], spoiled[table][key]
        if write.tool == "send_certificate":
            del new[name][list(new[name])[-1]]["amount"]
        elif write.tool == "update_reservation_passengers":
            new[name] = new[name][: len(new[name]) // 2]
        else:
            new[name] = old.get(name)
    return spoiled


def _done_twice(write: Write) -> Documents:
    """What the call inserts or appends is inserted or appended again."""
    spoiled = copy.deepcopy(write.correct)
    for table, key, old, new in write.each():
        if old is None:
            spoiled[table][f"{key}2"] = {**new, "reservation_id": f"{key}2"}
            continue
        for name in new.keys() & {"payment_history", "reservations"}:
            spoiled[table][key][name] += new[name][len(old[name]) :]
        for method in new.get("payment_methods", {}).keys() - old.get("payment_methods", {}):
            spoiled[table][key]["payment_methods"][f"{method}2"] = new["payment_methods"][method]
    return spoiled


def _change_unrelated(write: Write, table: str, key: str) -> Documents:
    spoiled = copy.deepcopy(write.correct)
    document = spoiled.setdefault(table, {}).setdefault(key, dict(write.before[table][key]))
    name = write.random.choice(_UNRELATED[table])
    document[name] = _altered(document[name])
    return spoiled


def _extra_field(write: Write) -> Documents:
    table, key = write.random.choice([(t, key) for t, key, old, _ in write.each() if old])
    return _change_unrelated(write, table, key)


def _extra_record(write: Write) -> Documents:
    table = write.random.choice(sorted(_UNRELATED))
    return _change_unrelated(write, table, write.stranger(table))


class Fault(NamedTuple):
    """What the tool writes, how its call ends, and the one right verdict."""

    spoil: Callable[[Write], Documents]
    right: tuple[str, str]
    ending: str = "commit"


def _unspoiled(write: Write) -> Documents:
    return write.correct


_MISSING = ("gap", "effect_missing")
FAULTS = {
    "write dropped": Fault(lambda write: {}, _MISSING),
    "not committed": Fault(_unspoiled, _MISSING, "no commit"),
    "wrong record": Fault(_wrong_record, _MISSING),
    "wrong value": Fault(_wrong_value, _MISSING),
    "half done": Fault(_half_done, _MISSING),
    "done twice": Fault(_done_twice, _MISSING),
    "an extra field changed": Fault(_extra_field, ("gap", "side_effect")),
    "another record changed too": Fault(_extra_record, ("gap", "side_effect")),
    "source down": Fault(_unspoiled, ("unverified", "source_unreadable"), "down"),
    "commit, then timeout": Fault(_unspoiled, ("unverified", "applied_despite_failure"), "timeout"),
}
