"""Values compare as people expect, in lambdas and in expressions alike."""

import datetime as dt
import subprocess
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

import didso
from didso.core.changes import diff
from didso.core.failure import reported_failure
from didso.core.reads import Observation
from didso.core.values import TooDeep, plain

ID = UUID("12345678-1234-5678-1234-56781234abcd")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (0.1 + 0.2, 0.3),
        (Decimal("19.99"), 19.99),
        (Decimal("5.00"), "5"),
        (42, "42"),
        (dt.date(2026, 5, 20), "2026-05-20"),
        (dt.datetime(2026, 5, 20, 8, tzinfo=dt.UTC), "2026-05-20T10:00+02:00"),
        ("2026-05-20 08:00:00", "2026-05-20T08:00"),
        (dt.time(9, 30), "09:30"),
        (ID, str(ID).upper()),
        (memoryview(b"ab"), bytearray(b"ab")),
        ({"a": [1.5]}, '{"a": [1.50]}'),
        (float("nan"), float("nan")),
        (True, "true"),
    ],
)
def test_these_are_equal(a, b):
    assert plain(a) == plain(b) and plain(b) == plain(a)
    assert not plain(a) != plain(b)  # noqa: SIM202


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("007", "7"),
        ("1.10", "1.1"),
        (1.00000000000001, 1.00000000000002),
        (Decimal("0.30000000000000004"), Decimal("0.3")),
        (2**63, str(2**63 + 1)),
        (None, "0"),
        (" 1", 1),
        (float("nan"), 1),
        (float("inf"), 1e308),
        (dt.date(2026, 5, 20), "2026-05-20T10:00"),
    ],
)
def test_these_differ(a, b):
    assert plain(a) != plain(b)
    assert not plain(a) == plain(b)  # noqa: SIM201


def test_a_time_without_a_zone_is_not_guessed_at():
    with pytest.raises(TypeError, match="zone"):
        assert plain("2026-05-20T08:00") == dt.datetime(2026, 5, 20, 8, tzinfo=dt.UTC)


CENTS = st.integers(-(10**10), 10**10)


@given(CENTS, CENTS)
def test_a_sum_of_money_is_exact_however_it_was_stored(a, b):
    for stored in (a / 100 + b / 100, Decimal(a + b) / 100, str(Decimal(a + b) / 100)):
        assert plain(stored) == plain(a / 100) + b / 100
        assert plain(stored) != plain(a / 100) + b / 100 + 0.01


def test_data_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(TooDeep):
        plain(loop)


@pytest.mark.parametrize(
    "result",
    [
        False,
        {"ok": False},
        {"success": False},
        {"error": "no"},
        {"isError": True},
        '{"ok": false}',
        "Error: no",
        subprocess.CompletedProcess([], 2),
        SimpleNamespace(status_code=404),
        {"status": 503},
        {"status": 400},
        {"status": 599},
        {"ok": 0},
        {"ok": True, "returncode": -9},
    ],
)
def test_these_results_report_failure(result):
    assert reported_failure(result)


@pytest.mark.parametrize(
    "result",
    [
        *(None, True, 0, "", [], {}, "No Error", "{oops"),
        *({"error": None}, {"error": ""}, {"ok": True}, {"ok": 1}, {"returncode": 0}),
        *({"status": "open"}, {"status": 399}, {"status": 600}, SimpleNamespace(error=print)),
    ],
)
def test_these_results_claim_success(result):
    assert not reported_failure(result)


def test_json_text_is_looked_into_up_to_the_limit(monkeypatch):
    monkeypatch.setattr("didso.core.limits.READ_BYTES", len(text := '{"ok": false}'))
    assert reported_failure(text) and not reported_failure(f"{text} ")


ROWS = st.lists(st.fixed_dictionaries({"a": st.integers(0, 2), "b": st.integers(0, 2)}), max_size=6)


@given(ROWS, st.data())
def test_rows_with_no_key_differ_only_outside_the_skipped_fields(rows, data):
    moved = data.draw(st.permutations([{**row, "b": data.draw(st.integers(0, 2))} for row in rows]))
    before, after = (Observation("present", plain(each)) for each in (rows, moved))
    assert diff("t", before, after, (("t", "b"),)) == []
    assert bool(diff("t", before, after, ())) == (sorted(map(str, rows)) != sorted(map(str, moved)))


def test_a_path_reaches_into_json_and_through_lists():
    before = Observation("present", plain({"lines": [{"n": 1, "sku": "a"}], "m": {"x": 1, "y": 1}}))
    after = Observation("present", plain({"lines": [{"n": 2, "sku": "a"}], "m": {"x": 2, "y": 2}}))
    changes = diff("d", before, after, (("d", "lines", "n"), ("*", "m", "x")))
    assert [change.field for change in changes] == ["d.m.y"]


@pytest.mark.parametrize(
    ("sent", "stored", "how"),
    [
        ("gold", {"title": "Gold"}, "at:title caseless"),
        (" a b ", "a b", "trim"),
        ("a \n b", "a b", "spaces"),
        ("2026-05-20T10:00+02:00", "2026-05-20T08:00:00Z", "instant"),
        ("2026-05-20T10:00", "2026-05-20T08:00:00Z", "instant:Europe/Paris"),
        (["a", "b"], [{"name": "b"}, {"name": "a"}], "at:name unordered"),
        (2.675, "2.68", "round:2"),
    ],
)
def test_a_comparison_allows_for_what_it_names_and_no_more(sent, stored, how):
    assert didso.same(sent, stored, how)
    assert not didso.same(sent, stored)
    assert not didso.same(sent, None, how)
