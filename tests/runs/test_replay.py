"""Stored and exported runs give their live verdict again, and hold no secrets."""

import json
import os
import sqlite3
import stat
from datetime import date
from decimal import Decimal

import pytest

import didso
from tests.runs.test_run import finished, writer

pytestmark = pytest.mark.usefixtures("here")
STORE = ("--store", "s.db")


@pytest.fixture
def runs(here):
    with didso.Verifier(store="s.db") as verifier:
        return [
            finished("code_change", "read edit pass", "All tests pass.", verifier),
            finished("code_change", "read edit fail", "All tests pass.", verifier),
            finished(None, "", "Done.", verifier, probes="no file at x"),
        ]


def test_replay_gives_the_live_verdict_though_the_world_has_changed(runs, here, cli):
    (here / "x").touch()
    assert [each.verdict for each in didso.Verifier(store="s.db").replay()] == [
        r.verdict for r in runs
    ]
    code, out = cli("replay", *STORE)
    assert (code, out.splitlines()[-1]) == (2, "3 runs replayed, 0 moved")
    assert cli("replay", runs[0].id[:8], *STORE)[0] == 0


def test_changed_requirements_list_the_verdicts_that_moved(runs, here, cli):
    (here / "didso.toml").write_text('profiles.code_change = ["code_change", "artifact_emitted"]')
    assert json.loads(cli("replay", *STORE, "--format", "json")[1])["moved"] == [runs[0].id]
    out = cli("replay", *STORE)[1]
    assert "MOVED verified (complete) -> unverified (incomplete)" in out
    assert "artifact_emitted: unverified" in out


def test_an_export_is_private_and_replays_without_the_store(runs, here, cli):
    cli("replay", *STORE, "--export", "out")
    os.remove("s.db")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (here / "out").iterdir()}
    assert modes == {0o600}
    replayed = json.loads(cli("replay", "out", "--format", "json")[1])["runs"]
    assert {r["id"]: r["verdict"] for r in replayed} == {r.id: r.verdict.to_dict() for r in runs}
    assert not (here / ".didso").exists()


def test_functions_that_only_the_live_process_had_keep_their_answers(cli):
    asked = []

    def reader(reply):
        asked.append(reply)
        return [didso.Claim("tests_passed", reply, 0, len(reply))]

    verifier = didso.Verifier(
        store="s.db",
        requirements={"odd": lambda run: False},
        profiles={"mine": ["odd"]},
        claims=didso.ClaimRules(reader=reader, not_code=["*.py"]),
    )
    run = finished("mine", "pass edit", "Alles grün", verifier)
    [again] = json.loads(cli("replay", *STORE, "--format", "json")[1])["runs"]
    assert again["verdict"] == run.verdict.to_dict()
    assert [f.status for f in run.verdict.findings if f.name == "tests_passed"] == ["verified"]
    assert (verifier.replay()[0].moved, asked) == (False, ["Alles grün"])


def test_calls_with_any_values_replay_and_the_ledger_names_their_run(cli):
    verifier = didso.Verifier(store="s.db")
    loop = []
    loop.append(loop)
    odd = {"n": Decimal("1.5"), "d": date(2020, 1, 2), "b": b"\xff", "s": "\ud83d", 1: float("nan")}
    with verifier.run("Go") as run:
        writer(verifier, 1)("a")
        verifier.call("look", {"odd": odd}, lambda odd: [odd, object(), 10**5000])
        verifier.call("loop", {}, lambda: loop)
        run.finish("I saved it.")
    assert run.verdict.status == "gap"
    assert verifier.replay(run.id)[0].verdict == run.verdict
    assert cli("ledger", "export", *STORE)[1].count(run.id) == 4
    assert cli("ledger", "verify", *STORE)[0] == 0


def test_no_secret_reaches_the_store_or_an_export(here, monkeypatch):
    secrets = ["hunter2-pw", "ghp_" + "a1" * 18, "env-9f8e7d6c", "letmein"]
    monkeypatch.setenv("SHOP_API_KEY", secrets[2])
    with didso.Verifier(store="s.db") as verifier, verifier.run(f"Use {secrets[1]}") as run:
        verifier.call("login", {"password": secrets[3]}, lambda password: "ok")
        run.record_command(f"psql postgresql://me:{secrets[0]}@db/x", 0, f"key is {secrets[2]}")
        run.finish(f"I used {secrets[0]}.", probes=f"no file at {secrets[1]}")
        run.export("out")
    stored = b"".join(path.read_bytes() for path in here.rglob("*") if path.is_file())
    assert b"psql postgresql://me:[redacted" in stored
    assert [secret for secret in secrets if secret.encode() in stored] == []


def test_a_run_edited_in_the_store_is_refused_and_the_rest_are_replayed(runs, cli):
    with sqlite3.connect("s.db") as connection:
        connection.execute("UPDATE runs SET body = replace(body, '1 failed', '0 failed')")
    connection.close()
    code, out = cli("replay", *STORE)
    assert code == 1
    assert f"run {runs[1].id} no longer matches the ledger" in out
    assert "2 runs replayed" in out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "has format 99, and this release reads up to 1"),
        ({"events": [{"type": "command"}]}, "is damaged"),
        ({"events": 3}, "is damaged"),
        ({"kind": None}, "is not a run that didso exported"),
    ],
)
def test_a_file_that_cannot_be_replayed_says_why(runs, here, cli, change, message):
    path = here / runs[0].export("out")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    code, out = cli("replay", path)
    assert code == 1
    assert message in out


@pytest.mark.parametrize("arguments", [(), ("abc",), ("typo/",)])
def test_nothing_to_replay_is_an_error_and_makes_no_store(cli, here, arguments):
    assert cli("replay", *arguments)[0] == 1
    assert list(here.iterdir()) == []
