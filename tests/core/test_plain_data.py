"""A copy loses nothing, and a look into it finds what is there or says that it is not."""

import dataclasses
import datetime as dt
import enum
import json
from collections import namedtuple
from decimal import Decimal
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import pydantic
import pytest

from didso.core import limits
from didso.core.samples import scalars
from didso.core.values import (
    NOT_DATA,
    Missing,
    Nothing,
    TooDeep,
    built_in,
    dig,
    keep,
    passed,
    plain,
)
from didso.core.wire import as_json


@dataclasses.dataclass
class Line:
    n: int


class Attrs:
    __attrs_attrs__, n = (SimpleNamespace(name="n"),), 1


class Model(pydantic.BaseModel, extra="allow"):
    n: int
    note: str = ""


class Array:
    __module__ = "numpy"
    size = 1

    def tolist(self):
        return [1]


class Response:
    status_code, _secret = 200, 1

    def json(self):
        return {"id": 5, "json": 6}


def subclass(value):
    return type("Sub", (type(value),), {})(value)


def holding(**attributes):
    return type("Live", (), attributes)()


@pytest.mark.parametrize(
    ("value", "copy"),
    [
        (Line(1), {"n": 1}),
        (Attrs(), {"n": 1}),
        (namedtuple("Row", "n")(1), {"n": 1}),
        (SimpleNamespace(n=1), {"n": 1}),
        (MappingProxyType({"n": 1}), {"n": 1}),
        (Model(n=1, more=2), {"n": 1, "note": "", "more": 2}),
        ((1, range(2), {3, 2}), [1, [0, 1], [2, 3]]),
        (Array(), [1]),
        (enum.Enum("Colour", {"RED": "red"}).RED, "red"),
        (Path("a/b"), "a/b"),
        ([subclass("1"), subclass(1), subclass(1.5)], ["1", 1, 1.5]),
        ([Decimal("1.0"), bytearray(b"a"), None], [Decimal("1.0"), b"a", None]),
        ({"a": [1, object()], "b": object()}, {"a": [1]}),
    ],
)
def test_a_copy_holds_the_data_of_any_container(value, copy):
    assert repr(built_in(plain(value))) == repr(copy)


def test_built_in_gives_pythons_own_types():
    copy = built_in(plain({"a": ["1", 1.5]}))
    assert [type(each) for each in (copy, copy["a"], *copy["a"])] == [dict, list, str, float]


@pytest.mark.parametrize("live", [holding(tolist=list), holding(__module__="numpy"), iter([1])])
def test_a_live_object_is_not_data(live):
    assert plain(live) is NOT_DATA and plain([live], keep)[0] is live


def test_a_default_was_not_passed():
    assert passed(plain(Model(n=1))) == {"n": 1}
    assert passed(plain(plain(Model(n=1)))) == {"n": 1}


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_nesting_has_a_limit(opening, closing):
    deepest = json.loads(f"{opening * limits.NESTING}1{closing * limits.NESTING}")
    assert plain(deepest) == deepest
    with pytest.raises(TooDeep):
        plain([deepest])


def doubled(times, pair):
    part = 1
    for _ in range(times):
        part = pair(part, part)
    return part


@pytest.mark.parametrize(
    "pair", [lambda *both: [*both], lambda *both: both, lambda a, b: {"a": a, "b": b}]
)
def test_parts_that_occur_many_times_are_copied_whole_up_to_a_limit(pair):
    assert plain(doubled(10, pair)) == json.loads(json.dumps(doubled(10, pair)))
    with pytest.raises(TooDeep, match="repeats more than 10,000,000"):
        plain(doubled(60, pair))


def test_only_what_is_repeated_counts_towards_that_limit(monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_VALUES", 400)
    row = [0] * 200
    assert plain([row] * 3) == plain([tuple(row) for _ in range(9)])[:3] == [row] * 3
    with pytest.raises(TooDeep):
        plain([row] * 4)


def test_a_part_that_is_met_again_further_down_is_held_to_the_limit_on_nesting():
    chain = [[0] * 200]
    for _ in range(limits.NESTING):
        chain.append([chain[-1]])
    with pytest.raises(TooDeep, match="nested"):
        plain(chain)


def test_a_range_or_an_array_past_the_limit_is_not_data(monkeypatch):
    assert plain(range(10**30)) is NOT_DATA
    for limit, copy in [(1, [1]), (0, NOT_DATA)]:
        monkeypatch.setattr(limits, "EXPANDED_VALUES", limit)
        assert plain(range(1, 2)) == plain(Array()) == copy


def test_a_copy_is_read_only_and_has_no_field_that_is_not_there():
    record = plain({"n": 1})
    with pytest.raises(TypeError, match="read-only"):
        record["n"] = 2
    with pytest.raises(AttributeError, match="no field 'm'"):
        assert record.m is None


@pytest.mark.parametrize(
    ("value", "key", "found"),
    [
        (plain([1, 2]), -2, 1),
        ((1, 2), 1, 2),
        ({"a": 1, "7": 2}, 7, 2),
        ({"7": 1, 7: 2}, 7, 2),
        ('{"a": 1}', "a", 1),
        (b"[1]", 0, 1),
        (Response(), "status_code", 200),
        (Response(), "id", 5),
        (Response(), "json", 6),
    ],
)
def test_a_look_finds_keys_items_attributes_and_json(value, key, found):
    assert dig(value, key) == found


@pytest.mark.parametrize(
    ("value", "key", "error", "message"),
    [
        (plain([1]), 1, Nothing, "item 1"),
        (plain([1]), -2, Nothing, "item -2"),
        (None, "a", Nothing, "absent or null"),
        ({"a": 1}, "b", Missing, "no 'b'"),
        ({"a": 1}, 0, Missing, "no 0"),
        (plain([1]), "a", Missing, "take one row first"),
        ("text", "a", Missing, "not a JSON object"),
        ("null", "a", Missing, "not a JSON object"),
        (5, 0, Missing, "has none"),
        (Response(), "_secret", Missing, "has none"),
        (holding(status_code=200), "id", Missing, "has none"),
        (holding(json=dict), "id", Missing, "has none"),
    ],
)
def test_a_look_for_what_is_not_there_is_an_error(value, key, error, message):
    with pytest.raises(Missing, match=message) as raised:
        dig(value, key)
    assert raised.type is error


def test_data_crosses_the_wire_as_json():
    at = dt.datetime(2026, 5, 20, 8)
    data = {1: [None, True, 1.5, float("inf"), Decimal("1.0"), at, dt.timedelta(1), b"a", "\udc80"]}
    sent = [None, True, 1.5, "inf", "1.0", "2026-05-20T08:00:00", 86400.0, "a", "\\udc80"]
    assert json.dumps(as_json(data)) == json.dumps({"1": sent})
    assert as_json(object()) is None


def test_scalars_are_found_anywhere():
    assert list(scalars({"a": [1, True, None, {"b": "x"}]})) == [1, "x"]
