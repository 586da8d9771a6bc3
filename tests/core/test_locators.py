"""A placeholder gives the value that it names, or does not bind."""

import datetime as dt
from types import SimpleNamespace

import pytest

import didso
from didso.core.locators import template
from didso.core.values import Missing, Nothing, plain

ARGS = {
    "id": 7,
    "none": None,
    "yes": True,
    "raw": b"ab",
    "at": dt.datetime(2026, 5, 20, 8),
    "before": "b",
    "o": {"ids": [1, 2], "none": None, "empty": []},
}
SCOPE = SimpleNamespace(
    args=plain(ARGS),
    result=plain({"id": 8, "none": None, "rows": []}),
    after=plain({"id": 9, "none": None, "rows": [], "row": {}}),
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{id}", 7),
        ("{args.id}", 7),
        ("{result.id}", 8),
        ("{after.id}", 9),
        ("{result}", SCOPE.result),
        ("{before}", "b"),
        ("{none}", None),
        ("{o.none}", None),
        ("{o.ids[-1]}", 2),
        ("{o.ids.0}", 1),
        ("{{id}} {}", "{id} {}"),
        ("{id}/{yes}/{raw}/{at}", "7/true/ab/2026-05-20T08:00:00"),
    ],
)
def test_these_bind(text, value):
    assert repr(template(text).fill(SCOPE)) == repr(value)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("{idd}", Missing, "{idd} would not bind"),
        ("{o.empty[0]}", Missing, "{o.empty[0]} would not bind"),
        ("{result.none}", Missing, "{result.none} is null"),
        ("{result.rows[0]}", Missing, "would not bind"),
        ("{after.row.id}", Missing, "would not bind"),
        ("{after.rows[0]}", Nothing, "would not bind"),
        ("{after.none}", Nothing, "is null"),
        ("a/{none}", Missing, "found null"),
        ("a/{o}", Missing, "found an object"),
        ("a/{o.ids}", Missing, "found a list"),
    ],
)
def test_only_another_read_may_come_up_empty(text, error, message):
    with pytest.raises(Missing) as raised:
        template(text).fill(SCOPE)
    assert raised.type is error and message in str(raised.value)


def test_values_are_escaped_also_when_alone():
    filled = [template(text, "<{}|{}>".format).fill(SCOPE) for text in ("{id}", "a{id}")]
    assert filled == ["<7|>", "a<7|a>"]


def test_a_results_private_attributes_are_out_of_reach():
    with pytest.raises(didso.ContractError, match="private"):
        template("{result.a.__class__}")
    assert template("{a.__b}").references
