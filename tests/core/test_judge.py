"""The verdict table, row by row, on frozen cases."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import didso
from didso.core.case import Case
from didso.core.judge import judge
from didso.core.reads import Observation
from didso.core.values import plain
from tests.looking import ruled


def rows(*found):
    return Observation("present", plain(list(found)), key=("id",))


OPEN = rows({"id": 1, "status": "open", "note": ""})
DONE = rows({"id": 1, "status": "done", "note": ""})
NOTED = rows({"id": 1, "status": "open", "note": "x"})
DONE_AND_NOTED = rows({"id": 1, "status": "done", "note": "x"})
QUEUED = rows({"id": 1, "status": "queued", "note": ""})
DOWN = Observation("unreadable", why="down")
PENDING = {"when": "after.order[0].status == 'queued'", "within": "1h"}
FAILED = {"failure": "it raised"}


def rule(before, after, terms=(), **case):
    settings = {"effect": "all(o.status == 'done' for o in after.order)", **dict(terms)}
    contract = didso.Contract(reads={"order": didso.rows("db", "orders")}, **settings)
    states = {
        "before": {"order": before} if before else {},
        "after": {"order": after} if after else {},
    }
    return judge(contract, Case("tool", plain({}), **states, **case))


@pytest.mark.parametrize(
    ("row", "before", "after", "terms", "case", "expected"),
    [
        (3, DOWN, DONE, {}, {"errors": (("succeeded", "x"),)}, "unverified contract_error"),
        (4, DOWN, DONE, {}, {}, "unverified source_unreadable"),
        (4, OPEN, DOWN, {}, FAILED, "unverified source_unreadable"),
        (5, OPEN, OPEN, {}, FAILED, "unverified action_failed"),
        (5, DONE, DONE, {}, FAILED, "unverified action_failed"),
        (5, OPEN, NOTED, {"ignore": "order.note"}, FAILED, "unverified action_failed"),
        (6, OPEN, DONE, {}, FAILED, "unverified applied_despite_failure"),
        (7, OPEN, NOTED, {}, FAILED, "unverified outcome_unknown"),
        (7, DONE, DONE_AND_NOTED, {}, FAILED, "unverified outcome_unknown"),
        (7, None, None, {}, FAILED, "unverified outcome_unknown"),
        (8, OPEN, QUEUED, {"pending": PENDING}, {}, "unverified pending"),
        (9, OPEN, OPEN, {}, {"other_writer": "x"}, "unverified concurrent_change"),
        (10, OPEN, OPEN, {}, {}, "gap effect_missing"),
        (10, OPEN, QUEUED, {"pending": PENDING}, {"overdue": True}, "gap effect_missing"),
        (10, OPEN, NOTED, {"invariants": "False", "may_change": []}, {}, "gap effect_missing"),
        (11, OPEN, DONE, {"invariants": "False", "may_change": []}, {}, "gap invariant_broken"),
        (12, OPEN, DONE_AND_NOTED, {"may_change": "order.status"}, {}, "gap side_effect"),
        (12, OPEN, DONE, {"invariants": "1 / 0 == 1", "may_change": []}, {}, "gap side_effect"),
        (13, OPEN, DONE, {"invariants": "1 / 0 == 1"}, {}, "unverified contract_error"),
        (13, OPEN, DONE, {"effect": "after.order[0].stat == 1"}, {}, "unverified contract_error"),
        (14, rows(), rows(), {}, {}, "unverified no_target"),
        (15, DONE, DONE, {"must_change": True}, {}, "unverified unchanged"),
        (15, None, DONE, {"must_change": True}, {}, "unverified unchanged"),
        (16, DONE, DONE, {}, {}, "verified already_held"),
        (16, rows(), rows(), {"allow_empty": True}, {}, "verified already_held"),
        (17, None, DONE, {}, {}, "verified no_baseline"),
        (18, OPEN, DONE, {"must_change": True}, {"other_writer": "x"}, "verified effect_present"),
        (18, OPEN, DONE_AND_NOTED, {}, {}, "verified effect_present"),
        (18, rows(), DONE, {"effect": "after.order[0].id == 1"}, {}, "verified effect_present"),
    ],
)
def test_the_first_row_that_applies_wins(row, before, after, terms, case, expected):
    assert ruled(rule(before, after, terms, **case)) == expected


def test_findings_list_everything_that_was_wrong():
    verdict = rule(OPEN, NOTED, {"invariants": "False", "may_change": "order.status"})
    assert [f.reason for f in verdict.findings] == [
        "effect_missing",
        "invariant_broken",
        "side_effect",
    ]


async def coroutine(after):
    return bool(after["order"])


@pytest.mark.parametrize(
    "effect",
    [
        lambda after: after["order"][0]["status"],
        lambda after: len(after["order"]),
        lambda after: after["order"] and None,
        lambda after: (after["order"], "evidence"),
        lambda after: (row["id"] == 1 for row in after["order"]),
        lambda after: after["order"].pop() is not None,
        lambda after, result: result["ok"],
        coroutine,
    ],
)
def test_only_a_boolean_about_the_world_passes(effect):
    verdict = rule(OPEN, DONE, {"effect": effect}, result={"ok": True})
    assert ruled(verdict) == "unverified contract_error"


def test_a_pending_condition_on_the_answer_alone_gives_way_once_the_effect_is_there():
    terms = {"pending": {"when": "result == 202", "within": "1h"}}
    assert rule(OPEN, OPEN, terms, result=202).reason == "pending"
    assert rule(OPEN, DONE, terms, result=202).reason == "effect_present"


def test_the_basis_is_the_weakest_of_the_reads():
    assert rule(OPEN, DONE._replace(basis="same_server")).basis == "same_server"


STATES = st.sampled_from([OPEN, DONE, NOTED, DONE_AND_NOTED, QUEUED, DOWN, rows()])
TERMS = st.fixed_dictionaries(
    {},
    optional={
        "must_change": st.booleans(),
        "allow_empty": st.booleans(),
        "may_change": st.sampled_from([[], "order", "order.status"]),
        "invariants": st.sampled_from(["True", "False", "1 / 0 == 1"]),
    },
)


@given(STATES | st.none(), STATES, TERMS, st.sampled_from(["", "x"]), st.sampled_from(["", "x"]))
def test_verified_and_gap_both_need_a_claim_of_success_and_a_read(
    before, after, terms, failure, other_writer
):
    verdict = rule(before, after, terms, failure=failure, other_writer=other_writer)
    if verdict.status != "unverified":
        assert not failure
        assert DOWN not in (before, after)
    if verdict.ok:
        assert all(row["status"] == "done" for row in after.data)
        assert all(finding.status == "verified" for finding in verdict.findings)
    assert (verdict.status == "gap") == any(f.status == "gap" for f in verdict.findings)
    assert bool(verdict) == (verdict.status == "verified") == (verdict.correction() == "")
