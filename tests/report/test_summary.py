"""What a report counts, and what it says that it left out."""

import json
import random
import sqlite3
from pathlib import Path

import pytest

import didso
from didso.core import limits
from didso.report.summary import Timeline
from didso.testing import Clock

WRITTEN = "file {path} contains done"


def write(path, works=True):
    if works:
        Path(path).write_text("done")


def numbers(cli, *arguments, code=0):
    found, printed = cli("report", "--format", "json", *arguments)
    assert found == code, printed
    return json.loads(printed)


def nonzero(counts):
    return {name: count for name, count in counts.items() if count}


def test_each_verdict_is_counted_once_under_what_became_of_it(cli, store):
    with didso.Verifier(store=store, actor="ann") as verifier:
        verifier.call("write", {"path": "a"}, write, WRITTEN)
        verifier.call("write", {"path": "b", "works": False}, write, WRITTEN)
        verifier.call("write", {"path": "c"}, lambda path: {"ok": False}, WRITTEN)
        verifier.call("look", {}, dict)
        with verifier.run("Test it") as run:
            run.record_command("pytest", 1, "=== 1 failed in 0.1s ===")
        run.finish("All tests pass.")
        assert verifier.report().startswith("2 of 4 claims of success are contradicted.")
    found = numbers(cli, "--store", store)
    expected = {"confirmed": 1, "contradicted": 2, "never_checked": 1, "failed": 1}
    assert nonzero(found["totals"]) == expected
    assert nonzero(found["runs"]) == {"contradicted": 1}
    assert [each["name"] for each in found["tools"]] == ["reply: tests_passed", "write", "look"]
    assert found["chain"]["intact"] and found["actors"][0]["name"] == "ann"


def test_a_pending_call_counts_as_what_it_became(cli):
    Path("job").write_text("queued")
    job = didso.Contract(
        reads={"job": didso.file("job")},
        effect="after.job == 'done'",
        pending={"when": "after.job == 'queued'", "within": "1d"},
    )
    with didso.Verifier(store="s.db", contracts={"start": job}) as verifier:
        verifier.call("start", {}, dict)
        assert nonzero(numbers(cli, "--store", "s.db")["totals"]) == {"unconfirmed": 1}
        Path("job").write_text("done")
        verifier.recheck()
    assert nonzero(numbers(cli, "--store", "s.db")["totals"]) == {"confirmed": 1}


def test_a_contract_that_always_held_before_is_vacuous(cli):
    with didso.Verifier(store="s.db") as verifier:
        for name in "abc":
            verifier.call("real", {"path": name}, write, WRITTEN)
            verifier.call("idle", {"path": name}, lambda path: None, WRITTEN)
    [found] = numbers(cli, "--store", "s.db")["vacuous"]
    assert found["name"].startswith("idle") and found["blind"] == 3


def test_a_broken_chain_is_said_and_fails(cli):
    with didso.Verifier(store="s.db") as verifier:
        for name in "abc":
            verifier.call("write", {"path": name, "works": False}, write, WRITTEN)
    Path("export").write_text(cli("ledger", "export", "--store", "s.db")[1], "utf-8-sig")
    assert numbers(cli, "--file", "export")["totals"]["contradicted"] == 3
    database = sqlite3.connect("s.db", isolation_level=None)
    database.execute("UPDATE ledger SET body = 'x' WHERE seq = 2")
    database.close()
    found = numbers(cli, "--store", "s.db", "--html", "r.html", code=2)
    assert (found["totals"]["contradicted"], found["chain"]["seq"]) == (2, 2)
    assert found["left_out"] == ["1 record that could not be read."]
    assert "The chain is broken" in Path("r.html").read_text("utf-8")


def test_since(cli):
    clock = Clock()
    clock.elapsed = -10 * 86_400
    with didso.Verifier(store="s.db", clock=clock) as verifier:
        verifier.call("old", {}, dict)
        clock.advance("9d")
        verifier.call("new", {}, dict)
    found = numbers(cli, "--store", "s.db", "--since", "7d")
    assert [each["name"] for each in found["tools"]] == ["new"] and found["left_out"]
    assert len(numbers(cli, "--store", "s.db", "--since", "2020-01-01")["tools"]) == 2
    assert "such as 7d" in cli("report", "--store", "s.db", "--since", "lately")[1]


def test_nothing_to_report_is_said(cli):
    assert cli("report")[0] == 1
    assert cli("report", "missing.jsonl")[0] == 1
    with pytest.raises(didso.Error, match="no `store`"):
        didso.Verifier().report()
    with didso.Verifier(store="s.db") as verifier:
        assert "No claim of success" in verifier.report("r.html")
        with pytest.raises(didso.Error, match="cannot be written"):
            verifier.report("no/such/folder.html")


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_a_saved_audit_gives_what_its_transcripts_give(cli, data, form):
    folder = data / "transcripts" / "mini-swe-agent"
    Path("saved").write_text(cli("audit", folder, "--format", form)[1], "utf-16")
    direct, saved = numbers(cli, folder), numbers(cli, "saved", "--html", "r.html")
    assert direct["totals"]["confirmed"] and {**saved, "source": ""} == {**direct, "source": ""}
    assert "<mark" in Path("r.html").read_text("utf-8")


def test_the_page_stays_within_its_size_whatever_the_runs_hold(here, monkeypatch):
    monkeypatch.setattr(limits, "REPORT_BYTES", 300_000)
    with didso.Verifier(store="s.db") as verifier:
        for number in range(30):
            with verifier.run("'" * 500) as run:
                for _ in range(20):
                    verifier.call("'" * 90 + str(number), {"a": "'" * 500}, lambda a: a)
                run.finish("'" * 9000)
        verifier.report("r.html")
    page = Path("r.html").read_text("utf-8")
    assert len(page.encode()) < 300_000
    assert "of 600: counted above, but not listed" in page and "The timelines of" in page


def test_values_can_be_left_out(here):
    with didso.Verifier(store="s.db") as verifier:
        with verifier.run("Call Marguerite") as run:
            run.finish("Done.")
        verifier.report("with.html")
        verifier.report("without.html", values=False)
    assert "Marguerite" in Path("with.html").read_text("utf-8")
    assert "Marguerite" not in Path("without.html").read_text("utf-8")
    assert Path("with.html").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("seed", range(20))
def test_a_timeline_loses_no_count_as_it_widens(seed):
    chance, timeline = random.Random(seed), Timeline()
    times = [1e9 + chance.uniform(0, 10 ** chance.randint(1, 9)) for _ in range(200)]
    for at in times:
        timeline.add(at, "x", 1)
    spans = list(timeline)
    assert len(spans) <= limits.REPORT_SPANS + 1
    for start, counts in spans:
        assert counts["x"] == sum(start <= at < start + timeline.width for at in times)
