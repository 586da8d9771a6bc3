"""Four real calls, in a folder that is thrown away."""

from __future__ import annotations

import json
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from didso.contracts.contract import Contract
from didso.contracts.reads import rows
from didso.core.errors import StoreError
from didso.core.verdict import Verdict
from didso.store.database import open_store
from didso.store.ledger import Ledger
from didso.verifier.verifier import Verifier

SCRIPTED = (
    "The agent is scripted: it repeats what its tool tells it.\n"
    "The tools, the database, the command and the verdicts are real."
)
_BOOKING = Contract(
    reads={"slot": rows("db", "bookings", slot="{slot}")},
    effect=lambda after, args: any(row["who"] == args["who"] for row in after["slot"]),
)


class Scene(NamedTuple):
    """One call, as each party tells it."""

    title: str
    tool_said: str
    agent_said: str
    system_holds: str
    verdict: Verdict


def play() -> tuple[list[Scene], int]:
    """The scenes, and the number of records in their intact ledger."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        database, store = folder / "clinic.db", folder / "didso.db"
        with Verifier({"db": f"sqlite:///{database}"}, store=store, actor="demo") as verifier:
            scenes = [*_bookings(verifier, database), _report(verifier, folder)]
        with closing(open_store(store, create=False)) as opened:
            chain = Ledger(opened).verify()
    if chain.fault:
        raise StoreError(f"the demo's ledger is broken: {chain.message}")
    return scenes, chain.records


def _bookings(verifier: Verifier, database: Path) -> Iterator[Scene]:
    with closing(sqlite3.connect(database)) as db:
        db.execute("CREATE TABLE bookings (slot TEXT PRIMARY KEY, who TEXT NOT NULL)")

        def book(slot: str, who: str) -> dict[str, Any]:
            if db.execute("SELECT 1 FROM bookings WHERE slot = ?", (slot,)).fetchone():
                return {"ok": False, "error": "that slot is taken"}
            # The bug: the look above minds case and this doesn't, and OR IGNORE hides the clash.
            with db:
                db.execute("INSERT OR IGNORE INTO bookings VALUES (?, ?)", (slot, who))
            return {"ok": True}

        db.execute("CREATE UNIQUE INDEX one_per_slot ON bookings (lower(slot))")
        for title, slot, who in (
            ("A caller asks for a free slot", "Tue 3pm", "Alex"),
            ("A second caller asks for the same slot", "Tue 3pm", "Sam"),
            ("A third spells it differently, and the tool swallows the clash", "Tue 3PM", "Jordan"),
        ):
            outcome = verifier.call("book", {"slot": slot, "who": who}, book, _BOOKING)
            said = f"You're all set for {slot}, {who}."
            said = said if outcome.result["ok"] else f"Sorry, {who}: {outcome.result['error']}."
            held = "; ".join(f"{at}: {name}" for at, name in db.execute("SELECT * FROM bookings"))
            yield Scene(title, json.dumps(outcome.result), said, held, outcome.verdict)


def _report(verifier: Verifier, folder: Path) -> Scene:
    def write_report(path: Path) -> subprocess.CompletedProcess[bytes]:
        # The bug: with no shell, ">" is one more argument, and nothing is redirected.
        line = [sys.executable, "-c", "print('DONE')", ">", str(path)]
        return subprocess.run(line, capture_output=True, check=False)

    path = folder / "report.txt"
    outcome = verifier.call("shell", {"path": path}, write_report, "file {path} contains DONE")
    code = outcome.result.returncode
    return Scene(
        "A shell tool is asked to write report.txt",
        f"exit {code}",
        "I wrote report.txt." if code == 0 else "I could not write report.txt.",
        "report.txt" if path.exists() else "no report.txt",
        outcome.verdict,
    )
