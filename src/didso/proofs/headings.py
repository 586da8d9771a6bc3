"""The unit that a column's heading or a field's name gives to the bare numbers under it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from didso.proofs.agreement import Stated, states
from didso.proofs.model import numeric
from didso.proofs.tracing.fields import Field
from didso.proofs.units import currency_of, scale_of
from didso.text.figures import CURRENCIES
from didso.text.measures import measure_at
from didso.text.patterns import Pattern

# After an underscore, "min" is more often the least, and a single letter anything.
_NAMED = Pattern(r"[(\[](?:in )?([^()\[\]]{1,30})[)\]]\Z|(?<!per)_(?!min\Z)([A-Za-z]{2,12})\Z")
_SCALES = {10**3: "thousand", 10**6: "million", 10**9: "billion"}


def unit_named(heading: str) -> str:
    """As it would follow a figure: "million EUR" for "Revenue (€M)", "kg" for "weight_kg"."""
    match = _NAMED.search(heading[-40:])
    if match is None:
        return ""
    words = match[1] or match[2]
    if (measure := measure_at(words, 0)) and measure.end == len(words):
        return words
    # A bare $ may be any country's.
    currency = "" if "$" in words else currency_of(words)
    return f"{_SCALES.get(int(scale_of(words)), '')} {currency}".strip()


def states_under(heading: str, text: str, value: Any, unit: str) -> Stated:
    """Whether a cell or a field gives this value. With no unit, it is taken as it stands."""
    named = unit_named(heading) if numeric(text) is not None else ""
    if named and not unit and (plain := states(text, value)).holds:
        return plain
    answer = states(f"{text} {named}".strip(), value, unit)
    # "In millions" seldom goes for every row: not for earnings per share.
    if answer.holds is False and named.partition(" ")[0] in _SCALES.values():
        unscaled = f"{text} {named.partition(' ')[2]}".strip()
        if states(unscaled, value, unit).holds:
            return Stated(None, f"its heading is {heading}")
    return answer


class Currencies:
    """What a JSON result says of the currency of its amounts."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self._by_object: dict[str, str] = {}
        self._elsewhere: set[str] = set()
        for field in fields:
            if isinstance(field.value, str) and (code := field.value[:4].upper()) in CURRENCIES:
                around, _, key = field.path.rpartition(".")
                if key.lower() in ("currency", "currency_code", "currencycode"):
                    self._by_object[around] = code
                else:
                    self._elsewhere.add(code)

    def other_than(self, currency: str, field: Field) -> str:
        """The field's currency, if its name or an object around it clearly gives another."""
        named = CURRENCIES.intersection(field.path.upper().replace(".", "_").split("_"))
        if named or currency in self._elsewhere:
            return "" if currency in named else min(named, default="")
        path = field.path
        while path:
            path = path.rpartition(".")[0]
            if code := self._by_object.get(path):
                return "" if code == currency else code
        return ""
