"""A traced reply as a proof. What has no origin is a model's bare assertion in it."""

from __future__ import annotations

from collections.abc import Sequence

from didso.proofs.model import Belief, Justification, as_value
from didso.proofs.proof import Proof
from didso.proofs.tracing.items import Item, Origin

_NOT_IN_A_KEY = str.maketrans("{}\"'", "()``")


def proof_of(items: Sequence[Item]) -> Proof:
    """Its roots are the reply's items, and their keys are the reply's own words."""
    steps: dict[str, Belief] = {}
    keys: dict[object, str] = {}

    def add(label: str, identity: object, value: object, why: Justification) -> str:
        key = name = label.translate(_NOT_IN_A_KEY)[:60].strip()
        number = 1
        while key in steps:
            number += 1
            key = f"{name} ({number})"
        keys[identity], steps[key] = key, Belief(key, as_value(value), why)
        return key

    def key_of(root: Origin) -> str:
        waiting = [root]
        while waiting:
            origin = waiting[-1]
            if lacking := [each for each in origin.parts if each not in keys]:
                waiting += lacking
            elif waiting.pop() not in keys:
                add(
                    origin.label,
                    origin,
                    origin.value,
                    _why(origin, [keys[p] for p in origin.parts]),
                )
        return keys[root]

    roots = []
    for item in items:
        if item.origin is not None:
            roots.append(key_of(item.origin))
        elif item.text not in keys:
            value = item.token.value if item.kind == "figure" else item.text
            roots.append(add(item.text, item.text, value, Justification("model")))
    return Proof(roots, steps.values())


def _why(origin: Origin, parts: list[str]) -> Justification:
    if origin.formula:
        formula = origin.formula.format(*(f"{{{key}}}" for key in parts))
        return Justification("formula", "", tuple(dict.fromkeys(parts)), formula)
    if origin.standing == "own":
        return Justification("model", origin.source, quote=origin.where)
    if not origin.source:
        return Justification("assumption", "a count that the reply gives")
    told = origin.source in ("user", "instructions")
    return Justification("person" if told else "tool", origin.source, quote=origin.where)
