"""Evidence that is edited or deleted outside didso is noticed, and never means proceed."""

import contextlib

import pytest

import didso
from didso.store import work as tables
from tests.work.samples import LATER, evidence, plan, seen

KEYS = [f"job.{number}" for number in range(12)]
ROWS, SEAL = (f"DELETE FROM {table} WHERE slot = ?" for table in ("work_evidence", "work_seals"))
EDIT = "UPDATE work_evidence SET {} WHERE slot = ?"
FAULTS = {
    "its rows are deleted": [ROWS],
    "its seal is deleted": [SEAL],
    "both are deleted": [ROWS, SEAL],
    "the newest row is deleted": [f"{ROWS} AND body <> replace(body, 'ambiguous', '')"],
    "the verdict is edited": [EDIT.format("body = replace(body, 'ambiguous', 'completed')")],
    "the summary is edited": [EDIT.format("body = replace(body, 'It ran', 'It did')")],
    "the key is edited": [EDIT.format("body = replace(body, 'job.', 'other.')")],
    "the body is no longer JSON": [EDIT.format("body = ''")],
    "the time is edited": [EDIT.format("observed = observed - 5")],
    "it is marked withdrawn": [EDIT.format("withdrawal = '{}'")],
    "its rows are moved": [EDIT.format("slot = slot + 1")],
    "its seal is emptied": [ROWS, "UPDATE work_seals SET recent = '', whole = '' WHERE slot = ?"],
    "the list skips it": [
        ROWS,
        SEAL,
        f"UPDATE work_seals SET next_slot = {tables.END} WHERE next_slot = ?",
    ],
}


@pytest.fixture(autouse=True)
def filled(work):
    work.import_(evidence(*map(seen, KEYS), seen("job.3", "ambiguous", LATER)))


@pytest.mark.parametrize("fault", FAULTS)
def test_one_keys_evidence_is_spoiled(work, ledger, sql, fault):
    for statement in FAULTS[fault]:
        sql(statement, tables.slot_of(ledger, "job.3"))
    decision = work.check("job.3")
    assert (decision.state, decision.detail) == ("blocked", "tampered")
    assert not any(work.guard(plan(*KEYS)).decisions)
    assert not work.status()["intact"]
    with pytest.raises(didso.StoreError, match="edited or deleted"):
        work.import_(evidence(seen("job.3", summary="This would seal it anew")))
    with pytest.raises(didso.StoreError, match="edited or deleted"):
        work.history("job.3")


@pytest.mark.parametrize("verb", ["DELETE FROM", "DROP TABLE"])
@pytest.mark.parametrize("names", [tables.TABLES, tables.TABLES[:1], tables.TABLES[1:]], ids=str)
def test_whole_tables_are_lost_and_setting_up_again_does_not_hide_it(
    work, store, sql, cli, verb, names
):
    for name in names:
        sql(f"{verb} {name}")
    for mend in (work.init, lambda: work.import_(evidence(seen("new")))):
        with contextlib.suppress(didso.StoreError):
            mend()
        code, printed = cli("work", "check", "job.1", "--store", store)
        assert code in (1, 3)
        assert "deleted outside didso" in printed
    assert cli("work", "status", "--store", store)[0] in (1, 2)


def test_a_row_slipped_in_for_a_new_key_is_no_evidence(work, ledger, sql):
    copy = "SELECT ?, observed, hash, seq, replace(body, 'job.1', 'new'), withdrawal"
    slots = [tables.slot_of(ledger, key) for key in ("new", "job.1")]
    sql(f"INSERT INTO work_evidence {copy} FROM work_evidence WHERE slot = ?", *slots)
    assert work.check("new").detail == "tampered"
    assert not work.status()["intact"]


def test_status_notices_tables_put_back_from_an_older_copy(work, sql):
    for name in tables.TABLES:
        sql(f"CREATE TABLE old_{name} AS SELECT * FROM {name}")
    work.import_(evidence(seen("new")))
    for name in tables.TABLES:
        sql(f"DELETE FROM {name}")
        sql(f"INSERT INTO {name} SELECT * FROM old_{name}")
    assert work.status()["faults"] == ["the evidence no longer matches ledger record 3"]


def test_a_newer_format_is_refused(work, sql):
    sql("UPDATE work_seals SET format = 2")
    with pytest.raises(didso.StoreError, match="upgrade didso"):
        work.check("new")
