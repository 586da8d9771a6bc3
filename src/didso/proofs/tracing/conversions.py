"""Explains a figure as its neighbour in another measure: "42 km (26.1 miles)"."""

from __future__ import annotations

from collections.abc import Sequence

from didso.proofs.tracing.derivations import Term, computed
from didso.proofs.tracing.items import Item, Origin
from didso.text.figures import Token
from didso.text.measures import measure_of

# Exact by definition. Loading Pint would take longer than tracing a whole transcript.
_SIZES: tuple[dict[str, float], ...] = (
    {"mm": 1, "cm": 10, "m": 1000, "km": 10**6, "inch": 25.4, "foot": 304.8, "mile": 1_609_344},
    {"mg": 0.001, "g": 1, "kg": 1000, "tonne": 10**6, "oz": 28.349523125, "lb": 453.59237},
    {"mL": 1, "L": 1000, "gallon": 3785.411784},
    {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "day": 86_400, "week": 604_800},
    {"km/h": 1, "mph": 1.609344, "mile/h": 1.609344, "m/s": 3.6},
)


def converted(text: str, token: Token, neighbours: Sequence[Item]) -> Origin | None:
    """How the figure follows from one that is traced, if both have a measure."""
    wanted = measure_of(token, text)
    for each in neighbours if wanted else ():
        given = each.origin and measure_of(each.token, text)
        if wanted and given and each.origin:
            # An origin has no sign, and 5 below zero is not 5 above.
            amount = "-{}" if each.token.value < 0 else "{}"
            if shape := _shape(amount, given.rate, wanted.rate):
                term = Term(float(token.value), shape, (each.origin,))
                if origin := computed(token, term):
                    return origin
    return None


def _shape(amount: str, given: str, wanted: str) -> str:
    if (given, wanted) == ("degC", "degF"):
        return f"{amount} * 9 / 5 + 32"
    if (given, wanted) == ("degF", "degC"):
        return f"({amount} - 32) * 5 / 9"
    for sizes in _SIZES:
        if given != wanted and given in sizes and wanted in sizes:
            return f"{amount} * {sizes[given]} / {sizes[wanted]}"
    return ""
