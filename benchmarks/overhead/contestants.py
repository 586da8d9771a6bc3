"""One SQLite update, checked in each way. As a program it times one of them on request.

The other verifiers are used through their public APIs, from an environment of their own.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import sqlite3
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.overhead.timing import batch

ROWS = 1_000
Tool = Callable[[int, str], Any]


def connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def application(path: Path) -> Tool:
    db = connect(path)
    db.execute(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, customer TEXT, total REAL)"
    )
    db.executemany("INSERT INTO orders VALUES (?, 'open', 'Sam', 19.99)", zip(range(ROWS)))

    def set_status(order_id: int, status: str) -> dict[str, bool]:
        db.execute("UPDATE orders SET status = ? WHERE id = ?", (status, order_id))
        return {"ok": True}

    return set_status


def floor(tool: Tool, path: Path) -> Tool:
    reader, ledger = connect(path), connect(path.with_name("ledger.db"))
    ledger.execute("CREATE TABLE ledger (seq INTEGER PRIMARY KEY, hash TEXT, body TEXT)")

    def checked(order_id: int, status: str) -> None:
        select = "SELECT * FROM orders WHERE id = ?"
        reader.execute(select, (order_id,)).fetchall()
        tool(order_id, status)
        [row] = reader.execute(select, (order_id,)).fetchall()
        body = json.dumps({"tool": "set_status", "verified": row[1] == status})
        ledger.execute("BEGIN IMMEDIATE")
        head = ledger.execute("SELECT hash FROM ledger ORDER BY seq DESC LIMIT 1").fetchone()
        digest = hashlib.sha256(f"{head}{body}".encode()).hexdigest()
        ledger.execute("INSERT INTO ledger (hash, body) VALUES (?, ?)", (digest, body))
        ledger.execute("COMMIT")

    return checked


def with_didso(tool: Tool, path: Path) -> Tool:
    import didso

    verifier = didso.Verifier(
        {"db": f"sqlite:///{path}"}, store=path.with_name("didso.db"), mode="enforce"
    )
    contract = didso.Contract(
        reads={"order": didso.rows("db", "orders", id="{order_id}")},
        effect=lambda after, args: after["order"][0]["status"] == args["status"],
    )
    return verifier.wrap(tool, contract)


def with_corrobo(tool: Tool, path: Path) -> Tool:
    from corrobo import Corrobo, SQLiteStateSource

    evidence = str(path.with_name("evidence.jsonl"))
    verifier = Corrobo(state=SQLiteStateSource(path=str(path)), evidence_path=evidence)

    def checked(order_id: int, status: str) -> None:
        verifier.check(
            "set_status",
            {"order_id": order_id, "status": status},
            lambda: tool(order_id, status),
            succeeded=lambda result: result["ok"],
            reads=lambda args: [("orders", {"id": args["order_id"]})],
            effect=lambda before, after, args: any(
                row["status"] == args["status"] for row in after["orders"].values()
            ),
        )
        assert verifier.last()["status"] == "VERIFIED"

    return checked


def with_stepproof(tool: Tool, path: Path) -> Tool:
    import stepproof

    stepproof.set_ledger(stepproof.Ledger(str(path.with_name("ledger.jsonl"))))
    clause = f"sqlite {path} has row in orders where id = {{order_id}} and status = '{{status}}'"
    return stepproof.verified(proves=clause)(tool)


WAYS: dict[str, Callable[[Tool, Path], Tool]] = {
    "bare": lambda tool, path: tool,
    "floor": floor,
    "didso": with_didso,
    "corrobo": with_corrobo,
    "stepproof": with_stepproof,
}


def prepare(way: str, folder: Path) -> Callable[[], object]:
    """A function that makes the next checked update."""
    checked, numbers = (
        WAYS[way](application(folder / "app.db"), folder / "app.db"),
        itertools.count(),
    )
    return lambda: checked((number := next(numbers)) % ROWS, f"state {number}")


if __name__ == "__main__":
    call = prepare(sys.argv[1], Path(sys.argv[2]))
    for line in sys.stdin:
        print(batch(call, int(line))(), flush=True)
