"""Inputs past a stated limit, and main paths at ten times their usual size.

Each runs in an empty folder, and gives the words that came of it.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import didso
from didso.cli.main import run
from didso.core import limits


def _command(*line: str) -> str:
    with contextlib.redirect_stdout(out := io.StringIO()), contextlib.redirect_stderr(out):
        code = run(list(line))
    return f"exit {code}: {out.getvalue()[-2000:]}"


def _file(name: str, text: str = "", size: int = 0) -> str:
    """Past its text, it is a hole that takes no room."""
    Path(name).write_text(text)
    if size:
        os.truncate(name, size)
    return name


def _table(rows: int, value: str = "'x'") -> didso.Verifier:
    with contextlib.closing(sqlite3.connect("app.db", isolation_level=None)) as db:
        numbers = f"WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows})"
        db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a)")
        db.execute(f"INSERT INTO t {numbers} SELECT i, {value} FROM n")
    return didso.Verifier({"db": "sqlite:///app.db"})


def _call(
    verifier: didso.Verifier, read: Any, effect: str = "len(after.x) > 0", **more: Any
) -> str:
    contract = didso.Contract(reads={"x": read}, effect=effect, **more)
    return verifier.call("tool", {}, dict, contract).verdict.explain()


def _run(reply: str, commands: int = 0, output: str = "=== 1 passed in 0.1s ===") -> str:
    with didso.Verifier(store="s.db") as verifier, verifier.run("goal") as task:
        for number in range(commands):
            task.record_command(f"pytest t{number}.py", 0, output)
        verdict = task.finish(reply)
    return f"{verdict} {[each.seen[:80] for each in verdict.findings][-3:]}"


def _plan(actions: int) -> str:
    plan = {"schema_version": "1.0", "actions": [{"work_key": f"k{n}"} for n in range(actions)]}
    _command("work", "init")
    return _command("work", "guard", _file("plan.json", json.dumps(plan)))


def _proof(steps: int) -> str:
    base = didso.BeliefBase()
    base.add("k0", 0, tool="t")
    for at in range(1, steps):
        base.derive(f"k{at}", f"k{at - 1} + 1")
    base.proof().save("p.json")
    return _command("proof", "verify", "p.json")


def _formula(text: str, value: Any = 2) -> str:
    base = didso.BeliefBase()
    base.add("a", value, tool="t")
    return str(base.derive("x", text))


def _cited(size: int) -> str:
    base = didso.BeliefBase(documents={"d": Path(_file("d.txt", "a 1", size))})
    base.add("x", 1, document="d", quote="a 1")
    return base.proof().verify(base).explain()


def _chat(turns: int) -> str:
    with open("chat.jsonl", "w") as file:
        for n in range(turns):
            file.write(json.dumps({"role": "user", "content": f"Is it ${n + 20}? " * 40}) + "\n")
            reply = f"It is ${n + 20}, and ${2 * n + 41} in total."
            file.write(json.dumps({"role": "assistant", "content": reply}) + "\n")
    return _command("audit", "chat.jsonl", "--jobs", "1")


def _mined(rows: int) -> str:
    _table(rows)
    return str(
        didso.mine(lambda id: None, [{"id": n} for n in range(5)], source="sqlite:///app.db")
    )


_DEEP = "[" * 1_000_000
_HUGE = 8 * 2**30
_ROWS = didso.rows("db", "t")
CASES: dict[str, tuple[Callable[[], object], str]] = {
    "rows of a read": (lambda: _call(_table(1_000_000), _ROWS), "max_rows"),
    "bytes of a read": (lambda: _call(_table(300, "zeroblob(1000000)"), _ROWS), "max_bytes"),
    "a watched table": (
        lambda: _call(_table(1_000_000), didso.rows("db", "t", id=1), watch=["db.t"]),
        "max_watch_rows",
    ),
    "a query with no end": (
        lambda: _call(
            _table(1),
            didso.query(
                "db", "WITH n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
            ),
        ),
        "source_unreadable",
    ),
    "turns of an expression": (
        lambda: _call(_table(9_000), _ROWS, "all(a.id + b.id for a in after.x for b in after.x)"),
        "at most",
    ),
    "a file to read": (lambda: _call(didso.Verifier(), didso.file(_file("f", "", _HUGE))), "bytes"),
    "a file to search": (
        lambda: didso.check(f"file {_file('f', 'a' * 9999, 2**30)} contains b"),
        "gap",
    ),
    "nested JSON": (lambda: didso.check(f"json {_file('f', _DEEP)} has a"), "unverified"),
    "a command's output": (lambda: didso.check("command yes exits 0").explain(), "unverified"),
    "a clause": (lambda: didso.check("file a contains " + "b" * 10**7), "at most"),
    "an expression": (lambda: _call(didso.Verifier(), _ROWS, "(" * 4000 + ")" * 4000), "compile"),
    "a contract file": (lambda: _command("lint", _file("c.toml", "", _HUGE)), "exit 1"),
    "a nested contract file": (lambda: _command("lint", _file("c.toml", f"a = {_DEEP}")), "exit 1"),
    "a line of a ledger": (
        lambda: _command("ledger", "verify", "--file", _file("l", "{", _HUGE)),
        "longer than",
    ),
    "a line of a transcript": (lambda: _command("audit", _file("t.jsonl", '{"a', _HUGE)), "exit 1"),
    "a nested transcript": (lambda: _command("audit", _file("t.json", _DEEP)), "exit 1"),
    "a saved audit": (
        lambda: _command("report", _file("a", '{"version": 1, "path": "', _HUGE)),
        "exit 1",
    ),
    "an exported run": (lambda: _command("replay", _file("r.json", "{", _HUGE)), "exit 1"),
    "a reply": (lambda: _run("All 3 tests pass, for $123. " * 400_000), "unverified"),
    "events of a run": (lambda: _run("Done.", limits.RUN_EVENTS + 1), "were kept"),
    "output in a run": (lambda: _run("All tests pass.", 30, "a b\n" * 2_000_000), "the run"),
    "an evidence file": (lambda: _command("work", "import", _file("e", "{", _HUGE)), "exit 1"),
    "actions of a plan": (lambda: _plan(limits.WORK_PLAN_ACTIONS + 1), "exit 1"),
    "a proof file": (lambda: _command("proof", "show", _file("p", "{", _HUGE)), "at most"),
    "a cited document": (lambda: _cited(_HUGE), "more than"),
    "digits of a formula": (lambda: _formula("((a ** 999) ** 999) ** 999"), "digits"),
    "cost of a formula": (
        lambda: _formula("[[a for b in a] for c in a]", list(range(10_000))),
        "at most",
    ),
    "a baseline": (lambda: _command("drift", "--baseline", _file("b", "{", _HUGE)), "exit 1"),
    "a key file": (lambda: didso.verify_attestation("a.b.c", _file("k", "{", _HUGE)), "Ed25519"),
    "a database to mine": (lambda: _mined(1_000_000), "100,000"),
    "ten times: rows in a read": (lambda: _call(_table(10_000), _ROWS, may_change=[]), "verified"),
    "ten times: a plan": (lambda: _plan(100_000), "exit 0"),
    "ten times: a proof's depth": (lambda: _proof(100_000), "exit 0"),
    "ten times: a run": (lambda: _run("All tests pass.", 20_000), "the run"),
    "ten times: a conversation": (lambda: _chat(5_000), "5,000 replies"),
}
"""Each with words that its outcome must have."""
