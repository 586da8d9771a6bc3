"""Numbers and text that compare as people expect, through Python's own operators.

Each is a subclass of the type it stands for, so that lambdas and expressions share one meaning.
"""

from __future__ import annotations

import datetime as dt
import json
import operator
import re
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any
from uuid import UUID

_ARITHMETIC = Context(prec=100)
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")
LOOKS_TYPED = re.compile(rf"[-+.]?[0-9]|[\[{{]|(?:{_UUID.pattern}|true|false)$").match
"""Whether a string may spell a number, date, time, UUID, boolean or JSON document."""

# A number, and how far from it the true value may lie because it passed through a float.
_Measure = tuple[Decimal, float]


def _measure(value: Any) -> _Measure | None:
    if isinstance(value, int):
        return Decimal(value), 0.0
    if isinstance(value, Single):
        return Decimal(float.__repr__(value)), abs(float(value)) * 2.0**-22
    if isinstance(value, float):
        number = Decimal(f"{value:.15g}")
        return number, 0.5 * 10.0 ** (number.adjusted() - 14) if number.is_normal() else 0.0
    if isinstance(value, Decimal):
        return Decimal(str(value)), getattr(value, "slack", 0.0)
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return Decimal(value), 0.0
    return None


def _order(left: _Measure, right: _Measure) -> float:
    """Below, at or above zero; NaN when only one of them is NaN."""
    (a, a_slack), (b, b_slack) = left, right
    if a.is_nan() or b.is_nan():
        return 0.0 if a.is_nan() and b.is_nan() else float("nan")
    slack = Decimal(max(a_slack, b_slack))
    # A slack that has overflowed would make the number equal to every other.
    if a == b or (slack.is_finite() and abs(_ARITHMETIC.subtract(a, b)) <= slack):
        return 0.0
    return -1.0 if a < b else 1.0


def _exact(number: Decimal, slack: float = 0.0) -> Exact:
    made = Exact(number)
    made.slack = slack
    return made


def _calculate(name: str, left: _Measure, right: _Measure) -> Exact:
    (a, a_slack), (b, b_slack) = left, right
    if name in ("floordiv", "mod"):
        # Decimal rounds a quotient towards zero; Python's other numbers round it down.
        whole = _ARITHMETIC.divide(a, b).to_integral_value("ROUND_FLOOR")
        if name == "floordiv":
            return _exact(whole)
        return _exact(_ARITHMETIC.subtract(a, _ARITHMETIC.multiply(whole, b)), a_slack)
    result: Decimal = getattr(_ARITHMETIC, name)(a, b)
    if not result.is_finite() or not (a_slack or b_slack):
        return _exact(result)
    if name in ("add", "subtract"):
        return _exact(result, a_slack + b_slack)
    relative = (a_slack / abs(float(a)) if a else 0) + (b_slack / abs(float(b)) if b else 0)
    return _exact(result, abs(float(result)) * relative)


def _comparison(test: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Any]:
    when_equal = test(0, 0)

    def compare(self: Any, other: Any) -> Any:
        kind = type(self)
        if kind is type(other) and (Decimal if kind is Exact else float).__eq__(self, other):
            return when_equal
        left, right = _measure(self), _measure(other)
        return NotImplemented if left is None or right is None else test(_order(left, right), 0)

    return compare


def _operation(name: str, *, swapped: bool = False) -> Callable[[Any, Any], Any]:
    def operate(self: Any, other: Any) -> Any:
        left, right = _measure(self), _measure(other)
        if left is None or right is None:
            return NotImplemented
        return _calculate(name, right, left) if swapped else _calculate(name, left, right)

    return operate


class _Number:
    __slots__ = ()
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __add__, __radd__ = _operation("add"), _operation("add", swapped=True)
    __sub__, __rsub__ = _operation("subtract"), _operation("subtract", swapped=True)
    __mul__, __rmul__ = _operation("multiply"), _operation("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operation("divide"), _operation("divide", swapped=True)
    __floordiv__, __rfloordiv__ = _operation("floordiv"), _operation("floordiv", swapped=True)
    __mod__, __rmod__ = _operation("mod"), _operation("mod", swapped=True)
    __pow__, __rpow__ = _operation("power"), _operation("power", swapped=True)

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return 0 - self if self < 0 else self

    def __round__(self, digits: int | None = None) -> Any:
        measured = Decimal(str(number(self)))
        if digits is None:
            return round(measured)
        return _exact(measured.quantize(Decimal(1).scaleb(-digits), context=_ARITHMETIC))


class Exact(_Number, Decimal):  # type: ignore[misc]
    """A decimal that mixes with floats and numeric text."""

    slack = 0.0
    __hash__ = Decimal.__hash__

    def __repr__(self) -> str:
        return str(self)


class Real(_Number, float):  # type: ignore[misc]
    """A float that counts to 15 significant digits."""

    __slots__ = ()
    __hash__ = float.__hash__


class Single(Real):
    """PostgreSQL's four-byte `real`, which holds about 7 digits."""

    __slots__ = ()


def number(value: Any) -> Exact:
    """Any number, or numeric text, as an exact decimal."""
    measured = _measure(value.strip() if isinstance(value, str) else value)
    if measured is None:
        raise ValueError(f"expected a number, found {type(value).__name__}")
    return _exact(*measured)


def is_numeric_text(value: object) -> bool:
    """Whether this is a string that spells a number."""
    return isinstance(value, str) and _NUMBER.fullmatch(value) is not None


def _read_as(text: str, like: object) -> Any:
    """`text` as the type of `like`, or None when it doesn't spell one."""
    try:
        if isinstance(like, bool) and text in ("true", "false"):
            return text == "true"
        if isinstance(like, int | float | Decimal):
            return number(text)
        if isinstance(like, dt.datetime):
            return dt.datetime.fromisoformat(text)
        if isinstance(like, dt.date):
            moment = dt.datetime.fromisoformat(text)
            return moment.date() if moment.time() == dt.time() else None
        if isinstance(like, dt.time):
            return dt.time.fromisoformat(text)
        if isinstance(like, UUID):
            return UUID(text)
        if isinstance(like, dict | list):
            return json.loads(text)
    except (ValueError, RecursionError):
        pass
    return None


def _respelled(a: str, b: str) -> bool:
    """Whether two different strings are one UUID, or one time in one zone."""
    if _MOMENT.match(a) and _MOMENT.match(b):
        first, second = _read_as(a, dt.datetime.min), _read_as(b, dt.datetime.min)
        return first is not None and first == second and first.utcoffset() == second.utcoffset()
    return bool(_UUID.fullmatch(a) and _UUID.fullmatch(b)) and UUID(a) == UUID(b)


def _text_comparison(name: str) -> Callable[[Any, Any], Any]:
    test, as_text = getattr(operator, name), getattr(str, name)

    def compare(self: Text, other: Any) -> Any:
        if isinstance(other, str):
            if len(self) > 15 and str.__ne__(self, other) and _respelled(self, other):
                return test(0, 0)
            return as_text(self, other)
        mine = _read_as(str(self), other)
        if mine is None:
            return NotImplemented
        if isinstance(mine, dt.datetime) and (mine.tzinfo is None) != (other.tzinfo is None):
            raise TypeError("one time has a zone and the other has none, so they can't be compared")
        return test(mine, other)

    return compare


def _text_operation(name: str, *, swapped: bool = False) -> Callable[[Any, Any], Any]:
    operate = _operation(name, swapped=swapped)

    def calculate(self: Text, other: Any) -> Any:
        if name == "add" and isinstance(other, str):
            return "".join((other, self) if swapped else (self, other))
        return operate(self, other)

    return calculate


class Text(str):
    """A string that equals the number, date, time, UUID or JSON value that it spells.

    Two strings stay text: "007" is not "7", and "1.10" is not "1.1".
    """

    __slots__ = ()
    __eq__, __ne__ = _text_comparison("__eq__"), _text_comparison("__ne__")
    __lt__, __le__ = _text_comparison("__lt__"), _text_comparison("__le__")
    __gt__, __ge__ = _text_comparison("__gt__"), _text_comparison("__ge__")
    __add__, __radd__ = _text_operation("add"), _text_operation("add", swapped=True)
    __sub__, __rsub__ = _text_operation("subtract"), _text_operation("subtract", swapped=True)
    __mul__, __rmul__ = _text_operation("multiply"), _text_operation("multiply", swapped=True)
    __truediv__ = _text_operation("divide")
    __rtruediv__ = _text_operation("divide", swapped=True)
    __hash__ = str.__hash__

    def __neg__(self) -> Any:
        return 0 - number(self)
