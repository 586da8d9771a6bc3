"""Reads a unit as a dimension and a factor. Pint knows the physical ones."""

from __future__ import annotations

import functools
import re
from decimal import Decimal
from typing import Any, NamedTuple

from didso.text.figures import CURRENCIES, SCALES, SYMBOLS
from didso.text.patterns import Pattern, vocabulary

Dimension = tuple[tuple[str, float], ...]

_WORD = Pattern(r"(/|\bper\b)|([$€£¥₹₩%‰]|°?[^\W\d²³]+)(?:(?:\^|\*\*)?(-?\d)(?!\d)|([²³]))?")
_DEGREES = Pattern(r"(?i:\bdeg(?:rees?)? (?=(?:c|f|celsius|fahrenheit|kelvin)\b))")
_RATIOS = {
    **dict.fromkeys(("%", "percent", "percentage", "pct", "pp"), 0.01),
    **dict.fromkeys(("bp", "bps"), 0.0001),
    "‰": 0.001,
}
# Pint reads these as measures of cement, type or the sky. An agent means things that it counts.
_COUNTED = vocabulary(
    "are at bag bags case cases count counts ct dot dots hand hands head link links of pc "
    "pcs pin pins pixel pixels point points pts px rod rods shake stick u unit units us"
)
_SPELLED = {
    **dict.fromkeys(("C", "°C", "Celsius"), "degC"),
    **dict.fromkeys(("F", "°F", "Fahrenheit"), "degF"),
    **dict.fromkeys(("kilo", "kilos"), "kg"),
    "KB": "kB",
    "KM": "km",
    "Km": "km",
    "KG": "kg",
    "Kg": "kg",
    "mins": "min",
    "mo": "month",
}
_MINOR_DIGITS = {"JPY": 0, "KRW": 0, "VND": 0, "CLP": 0, "ISK": 0, "BTC": 8, "ETH": 18}
_MINOR_DIGITS |= dict.fromkeys(("BHD", "JOD", "KWD", "OMR"), 3)


class Unit(NamedTuple):
    """One of it is `factor` of the base units, after `offset` for a temperature."""

    dimension: Dimension = ()
    factor: float = 1.0
    offset: float = 0.0


def combined(a: Dimension, b: Dimension, power: float = 1) -> Dimension:
    """The dimension of a times b to a power."""
    powers = dict(a)
    for name, each in b:
        powers[name] = powers.get(name, 0) + each * power
    return tuple(sorted((name, each) for name, each in powers.items() if each))


def minor_digits(currency: str) -> int:
    """The decimals of a currency's smallest coin."""
    return _MINOR_DIGITS.get(currency, 2)


@functools.lru_cache(maxsize=1024)
def scale_of(text: str) -> Decimal:
    """A million for "USD million" and "$M"; one where the unit has no such word."""
    words = [match[2] for match in _WORD.finditer(text[:100]) if match[2]]
    money = any(map(_currency, words))
    return Decimal(10) ** sum(_scale(word, money) for word in words)


@functools.lru_cache(maxsize=1024)
def currency_of(text: str) -> str:
    """The first currency that a unit names."""
    found = (_currency(match[2]) for match in _WORD.finditer(text[:100]) if match[2])
    return next(filter(None, found), "")


@functools.lru_cache(maxsize=1024)
def read_unit(text: str, coin: str = "USD") -> Unit:
    """Words that are no measure, such as "seats", count things. Cents are those of `coin`."""
    parts = list(_WORD.finditer(_DEGREES.sub("", text[:100]).replace("basis point", "bp")))
    money = bool(currency_of(text))
    dimension: Dimension = ()
    factor, sign, next_power = 1.0, 1, 1
    for match in parts:
        over, word, digit, raised = match.groups()
        if over:
            sign = -1
        elif word in ("square", "sq", "cubic"):
            next_power = 3 if word == "cubic" else 2
        else:
            unit = _word(word, money and sign > 0, coin)
            if len(parts) == 1 and not (digit or raised):
                return unit
            power = sign * next_power * (int(digit or {"²": 2, "³": 3}.get(raised, 1)))
            dimension = combined(dimension, unit.dimension, power)
            factor, next_power = factor * unit.factor**power, 1
    return Unit(dimension, factor)


def convert(amount: Decimal, written: str, unit: str) -> Decimal | None:
    """An amount in another unit. None if that measures something else."""
    coin = currency_of(unit) or "USD"
    given, wanted = read_unit(written, coin), read_unit(unit, coin)
    if given.dimension != wanted.dimension:
        return None
    if given == wanted:
        return amount
    return Decimal(
        f"{(float(amount) * given.factor + given.offset - wanted.offset) / wanted.factor:.12g}"
    )


def _currency(word: str) -> str:
    if word.upper() in CURRENCIES and word not in ("pen", "mad"):
        return word.upper()
    return SYMBOLS.get(word.lower(), "")


def _scale(word: str, money: bool) -> int:
    word = word.lower()
    return SCALES.get(word.removesuffix("s") if len(word) > 3 else word, 0) * (
        money or len(word) > 3 or word == "bn"
    )


def _word(word: str, money: bool, coin: str) -> Unit:
    if currency := _currency(word):
        return Unit(((currency, 1),))
    if word.lower() in ("cent", "cents", "pence"):
        cents = (("GBP" if word.lower() == "pence" else coin, 1),)
        return Unit(() if money else cents, 0.01)
    if scale := _scale(word, money):
        return Unit((), 10.0**scale)
    if word.lower() in _RATIOS:
        return Unit((), _RATIOS[word.lower()])
    if word.lower() in _COUNTED:
        return Unit()
    name = _SPELLED.get(word, word)
    return _physical(name) or (len(name) > 3 and _physical(name.lower())) or Unit()


def _physical(name: str) -> Unit | None:
    registry = _registry()
    try:
        zero, one = (
            registry.Quantity(each, registry.Unit(name)).to_root_units() for each in (0, 1)
        )
    except Exception:  # Pint raises several kinds of error for a word that it does not know.
        return None
    dimension = [(re.sub(r"\W", "", n), float(p)) for n, p in one.dimensionality.items()]
    if "bit" in str(one.units):
        dimension.append(("information", 1))
    offset = float(zero.magnitude)
    return Unit(tuple(sorted(dimension)), float(one.magnitude) - offset, offset)


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
