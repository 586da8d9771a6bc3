"""Numbers and text compare and add up as fractions do."""

import datetime as dt
import itertools
import operator
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import pytest

from didso.core.exact import Exact, Real, Single, Text, is_numeric_text, number

ORDERINGS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
SPELLINGS = ["-2.5", "0", "0.1", "4"]
PAIRS = list(itertools.product(SPELLINGS, repeat=2))
ID = "12345678-1234-5678-1234-56781234abcd"


@pytest.mark.parametrize("kind", [Exact, Real, Single, Text])
@pytest.mark.parametrize("other", [Exact, Real, Decimal, float])
def test_order_is_that_of_fractions(kind, other):
    for (a, b), test in itertools.product(PAIRS, ORDERINGS):
        assert test(kind(a), other(b)) is test(Fraction(a), Fraction(b))


@pytest.mark.parametrize("kind", [Exact, Real, Text])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod"])
def test_arithmetic_is_that_of_fractions(kind, name):
    operate = getattr(operator, name)
    for a, b in PAIRS:
        if b != "0" and not (kind is Text and name in ("floordiv", "mod")):
            right = operate(Fraction(a), Fraction(b))
            for found in (operate(kind(a), float(b)), operate(float(a), kind(b))):
                assert Fraction(str(found)) == right
                assert found != float(right) + 1e-9


@pytest.mark.parametrize("kind", [Exact, Real])
def test_signs_and_rounding(kind):
    assert [float(each) for each in (-kind(2), abs(kind(-2)), abs(kind(2)))] == [-2, 2, 2]
    assert (round(kind("2.6")), str(round(kind("2.675"), 2))) == (3, "2.68")
    assert str(-Text("2")) == "-2"


@pytest.mark.parametrize(
    ("work_out", "near", "far"),
    [
        (lambda: Real(1 / 3), "0.3333333333333335", "0.3333333333333336"),
        (lambda: Real(0), "0", "1e-300"),
        (lambda: Single(1234.567), "1234.5672", "1234.568"),
        (lambda: Real(1) + Real(1), "2.000000000000009", "2.000000000000011"),
        (lambda: Real(1000) - Real(999), "1.000000000005", "1.000000000006"),
        (lambda: Real(1) * Real(1000), "1000.000000000009", "1000.000000000011"),
        (lambda: Real(1) * 1000, "1000.000000000004", "1000.000000000006"),
        (lambda: 1000 / Real(1), "1000.000000000004", "1000.000000000006"),
        (lambda: Real(1) + 0, "1.000000000000004", "1.000000000000006"),
        (lambda: Exact(1) + 1, "2", "2.000000000000000000001"),
        (lambda: Real(0) * Real(1) + Real(1) * Real(0), "0", "1e-300"),
        (lambda: Real(0) + Exact(1) * 2.0, "2.000000000000004", "2.000000000000006"),
    ],
)
def test_a_float_is_forgiven_its_last_digit_and_no_more(work_out, near, far):
    a = work_out()
    assert a == Exact(near) and Exact(near) == a
    assert a < Exact(far) and Exact(far) != a


def test_a_number_that_overflowed_equals_no_ordinary_one():
    for vast in (Single("inf"), Real("inf") * 2.0, Real(1e200) * Real(1e200), Real("nan") + 1.0):
        assert vast != 5 and Exact(5) != vast
        assert not vast <= 5
    assert Real("inf") == Exact("inf")


@pytest.mark.parametrize("other", [None, "abc", "1x", [1], dt.date(2026, 1, 1)])
def test_what_is_no_number_neither_equals_one_nor_adds_to_it(other):
    assert Exact(1) != other
    for operate in (operator.lt, operator.add):
        with pytest.raises(TypeError, match="support"):
            operate(Exact(1), other)
    with pytest.raises(ValueError, match="expected a number"):
        number(other)


@pytest.mark.parametrize(
    ("text", "other", "equal"),
    [
        ("false", False, True),
        ("false", True, False),
        ("true", 1, False),
        ("2", False, False),
        ("1", True, True),
        ("1", None, False),
        ("[1]", [1], True),
        ("[1]", [2], False),
        ("[1", [1], False),
        ("[1]", b"[1]", False),
        ("1.5", Fraction(3, 2), False),
        ("2026-05-20", dt.date(2026, 5, 21), False),
        ("2026-05-20T08:00", dt.datetime(2026, 5, 20, 8), True),
        ("2026-05-20T08:00", "2026-05-20 08:01", False),
        ("2026-05-20T10:00+02:00", "2026-05-20T08:00Z", False),
        ("2026-05-20T08:00 or so", "2026-05-20T09:00 or so", False),
        ("2026-05-20T00:00", "2026-05-20", False),
        ("20260520T00:00:00", "2026-05-20T00:00", False),
        (ID, ID.upper().replace("-", ""), True),
        (ID, ID.replace("a", "b"), False),
        (ID, f"{{{ID}}}", False),
        (f"{{{ID}}}", ID, False),
        (ID, UUID(int=1), False),
    ],
)
def test_text_equals_only_what_it_spells(text, other, equal):
    assert (Text(text) == other, Text(text) != other) == (equal, not equal)


def test_two_texts_are_ordered_and_joined_as_text():
    assert Text("10") < Text("9")
    with pytest.raises(TypeError, match="support"):
        Text("2026-05-20") - 1
    assert (Text("1") + "2", "2" + Text("1"), Text("3") - "2") == ("12", "21", 1)


def test_numeric_text():
    assert [is_numeric_text(each) for each in ("1.5", "1.5x", 1.5)] == [True, False, False]
    assert number(" 1.5 ") == 1.5


def test_a_single_is_forgiven_its_whole_slack():
    assert Single(1) == Exact(1 + 2**-22) != Single(0.9999999)
