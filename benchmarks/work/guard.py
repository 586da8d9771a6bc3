"""Guarding a plan of 10,000 actions, beside OutcomeLock's command in an environment of its own."""

from __future__ import annotations

import functools
import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.overhead.timing import batch, in_turns, target
from benchmarks.peers import environment
from benchmarks.work.inputs import DIDSO, evidence
from tests.servers.postgres import Server

_ACTIONS = 10_000


def _run(*line: object) -> bytes:
    done = subprocess.run(list(map(str, line)), capture_output=True)
    assert done.returncode in (0, 3), done.stderr
    return done.stdout


def _states(printed: bytes) -> list[tuple[str, str]]:
    return [(each["work_key"], each["state"]) for each in json.loads(printed)["decisions"]]


def measure(server: Server) -> list[bool]:
    actions = [
        {
            "id": f"a{n}",
            "work_key": f"job.{n}",
            "title": "Job",
            "planned_at": "2026-03-02T09:00:00Z",
        }
        for n in range(_ACTIONS)
    ]
    met = []
    with tempfile.TemporaryDirectory() as folder:
        plan, seen = Path(folder, "plan.json"), Path(folder, "evidence.json")
        plan.write_text(json.dumps({"schema_version": "1.0", "actions": actions}))
        seen.write_text(json.dumps(evidence(n for n in range(_ACTIONS) if n % 4)))
        contestants = {
            "OutcomeLock": (
                [environment("work", Path(__file__).with_name("requirements.txt")) / "outcomelock"],
                f"{folder}/theirs.db",
            ),
            "didso, SQLite": ([DIDSO, "work"], f"{folder}/ours.db"),
            "didso, PostgreSQL": ([DIDSO, "work"], server.new_database()),
        }
        guards = {}
        for name, (program, store) in contestants.items():
            _run(*program, "import", seen, "--db", store)
            guards[name] = [*program, "guard", plan, "--db", store]
        expected, *ours = (_states(_run(*line, "--json")) for line in guards.values())
        assert len(expected) == _ACTIONS and all(each == expected for each in ours)
        print(f"Guarding {_ACTIONS:,} actions; every decision is the same as OutcomeLock's")
        for form, flags in (
            ("text", []),
            ("JSON", ["--json"]),
            ("report", ["--report", f"{folder}/report.html"]),
        ):
            runs = {
                f"{form}: {name}": batch(functools.partial(_run, *line, *flags), 1)
                for name, line in guards.items()
            }
            theirs, *times = in_turns(runs, 7).values()
            for kind, ours in zip(("SQLite", "PostgreSQL"), times, strict=True):
                met.append(target(f"{form}: {kind} / OutcomeLock", ours / theirs, 1))
    return met
