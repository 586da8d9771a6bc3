"""Is each number in a model's sentence somewhere in its support?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from didso.core import limits
from didso.core.errors import InputError, did_you_mean
from didso.core.verdict import Finding
from didso.proofs.context import Context, found
from didso.proofs.model import Belief, numeric
from didso.proofs.units import convert, currency_of, scale_of
from didso.text.figures import SMALL, Token, numbers_in, scan
from didso.text.measures import measure_of

if TYPE_CHECKING:
    from didso.proofs.proof import Proof

_KINDS = {"years": "year", "dates": "date", "times": "time", "ordinals": "ordinal", "ids": "id"}


def options(given: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """The options, checked."""
    known = ("small", "ignore", *_KINDS)
    for name, value in (given or {}).items():
        if name not in known:
            raise InputError(f"figures has no option {name!r}{did_you_mean(name, known)}")
        kind = {"small": int, "ignore": list | tuple | set}.get(name, bool)
        if not isinstance(value, kind):
            expected = {"small": "a whole number", "ignore": "a list"}.get(name, "True or False")
            raise InputError(f"the figures option {name} is {expected}, not {value!r}")
    return given or {}


def run(proof: Proof, context: Context) -> Iterator[Finding]:
    settings = context.figures
    kinds = {"figure", *(kind for name, kind in _KINDS.items() if settings.get(name))}
    ignored = {str(each) for each in settings.get("ignore", ())}
    ignored_values = {numeric(each) for each in ignored}
    known: dict[str, tuple[list[Decimal], str]] = {}
    for step in proof.steps:
        said = sentences(step)
        if not said or not step.held:
            continue
        wanted = [
            token
            for token in scan(said)
            if token.kind in kinds
            and not (token.kind == "figure" and token.is_small(settings.get("small", SMALL)))
            and token.text not in ignored
            and not (token.half and token.value in ignored_values)
        ]
        for each in _support(step, proof) if wanted else ():
            if each.key not in known:
                known[each.key] = _gives(each)
            wanted = [
                token for token in wanted if not _matches(token, said, each, *known[each.key])
            ]
            if not wanted:
                break
        for text in dict.fromkeys(token.text for token in wanted):
            yield found("figures", step, "untraced", f"{text} matches nothing in its support")


def sentences(step: Belief) -> str:
    """What a model says in a step."""
    if step.justification.kind == "model" and isinstance(step.value, str):
        return f"{step.value}\n{step.text}"
    return step.text


def _support(step: Belief, proof: Proof) -> Iterator[Belief]:
    """Nearest first. A figure does not become a fact by being in another sentence."""
    waiting, seen = [step], {step.key}
    for each in waiting:
        if each.justification.kind != "model" or not isinstance(each.value, str):
            yield each
        for key in each.antecedents:
            if len(seen) > limits.PROOF_SUPPORT + len(step.antecedents):
                break
            if key not in seen and (other := proof.get(key)) is not None:
                seen.add(key)
                waiting.append(other)


def _gives(step: Belief) -> tuple[list[Decimal], str]:
    values: list[Decimal] = []
    texts, waiting = [step.justification.quote], [step.value]
    if step.justification.formula.startswith("add_"):  # The span that gives a deadline.
        texts.append(step.justification.formula)
    for value in waiting:
        if isinstance(value, list | dict):
            waiting += value.values() if isinstance(value, dict) else value
        elif (number := numeric(value)) is not None:
            values += {number, number * scale_of(step.unit)}
            texts.append(str(value))
        elif isinstance(value, str):
            texts.append(value)
    text = "\n".join(texts)
    written = "\n".join(each for each in texts if numeric(each) is None)
    return values + [token.value for token in numbers_in(written)], text


def _matches(token: Token, said: str, step: Belief, values: list[Decimal], text: str) -> bool:
    if token.kind not in ("figure", "year"):
        return token.text in text
    currency = currency_of(step.unit)
    if token.currency in ("EUR", "GBP", "USD") and currency in {"EUR", "GBP", "USD"} - {
        token.currency
    }:
        return False
    measure = measure_of(token, said) if step.unit and not currency else None
    if measure and (number := numeric(step.value)) is not None:
        amount = convert(number, step.unit, measure.rate)
        if amount is not None:  # 20 km are 12.4 miles, and not 20.
            quoted = numbers_in(step.justification.quote)
            others = [each.value for each in quoted if each.value != number]
            return any(map(token.shows, [amount, *others]))
    return any(map(token.shows, values)) or (token.kind == "year" and token.text in text)
