"""A verified call on PostgreSQL and on REST beside its bare reads, and the cost of `watch`."""

from __future__ import annotations

import itertools
import json
import multiprocessing
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import httpx2
import psycopg

import didso
from benchmarks.overhead.timing import batch, in_turns, target
from tests.servers.databases import Database
from tests.servers.postgres import temporary_postgres
from tests.servers.web import serving

_ORDER = didso.rows("db", "orders", id="{order_id}")
_numbers = itertools.count()


def _next_call(tool: Callable[[int, str], Any]) -> Callable[[], Any]:
    return lambda: tool((number := next(_numbers)) % 1_000, f"state {number}")


def _contract(read: Any, at: str, **settings: Any) -> didso.Contract:
    return didso.Contract(reads={"order": read}, effect=f"{at}.status == args.status", **settings)


def _compare(name: str, tool: Any, read: Any, source: str, contract: didso.Contract) -> bool:
    def floor(order_id: int, status: str) -> None:
        read(order_id), tool(order_id, status), read(order_id)

    print(f"One update on {name}")
    with tempfile.TemporaryDirectory() as folder:
        ways = {"the tool and two bare reads": floor}
        for label, store in (("didso", None), ("didso, with a ledger", Path(folder, "didso.db"))):
            verifier = didso.Verifier({"db": source}, mode="enforce", store=store)
            ways[label] = verifier.wrap(tool, contract)
        times = in_turns({label: batch(_next_call(way), 100) for label, way in ways.items()}, 31)
    bare, ours, recorded = times.values()
    print(f"  {'didso, with a ledger / bare':52}{recorded / bare:12.2f} ×")
    return target("didso / bare", ours / bare, 1.5)


def _orders(url: str, rows: int) -> Callable[[int, str], Any]:
    db = Database(url)
    db.run(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, customer TEXT, total NUMERIC)"
    )
    db.run(
        f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {rows})"
        " INSERT INTO orders SELECT i, 'open', 'Sam', 19.99 FROM n"
    )

    def set_status(order_id: int, status: str) -> None:
        db.run("UPDATE orders SET status = ? WHERE id = ?", status, order_id)

    return set_status


def _postgres(url: str) -> bool:
    tool, reader = _orders(url, 1_000), psycopg.connect(url, autocommit=True)

    def read(order_id: int) -> Any:
        return reader.execute("SELECT * FROM orders WHERE id = %s", (order_id,)).fetchall()

    return _compare("PostgreSQL", tool, read, url, _contract(_ORDER, "after.order[0]"))


def _serve(pipe: Connection) -> None:
    orders: dict[str, Any] = {}

    def answer(request: Any) -> Any:
        web.requests.clear()
        order = orders.setdefault(request.path, {"status": "open", "customer": "Sam", "total": 1})
        order.update(json.loads(request.body or "{}"))
        return order

    with serving() as web:
        web.routes["*"] = answer
        pipe.send(web.url)
        pipe.recv()


def _rest() -> bool:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=_serve, args=(theirs,), daemon=True).start()
    url, client = ours.recv(), httpx2.Client()

    def tool(order_id: int, status: str) -> Any:
        return client.post(f"{url}/orders/{order_id}", json={"status": status}).json()

    def read(order_id: int) -> Any:
        return client.get(f"{url}/orders/{order_id}").json()

    contract = _contract(didso.resource("db", "/orders/{order_id}"), "after.order")
    met = _compare("REST", tool, read, url, contract)
    ours.send(None)
    return met


def _watching(url: str, rows: int) -> Callable[[], float]:
    source = {"url": url, "max_watch_rows": rows, "timeout": 60}
    contract = _contract(_ORDER, "after.order[0]", watch="db.orders")
    verifier = didso.Verifier({"db": source}, mode="enforce")
    return batch(_next_call(verifier.wrap(_orders(url, rows), contract)), 1)


def measure() -> list[bool]:
    with temporary_postgres() as server, tempfile.TemporaryDirectory() as folder:
        met = [_postgres(server.new_database()), _rest()]
        print("One verified update with `watch`")
        watched = {}
        for rows in (10_000, 1_000_000):
            watched[f"SQLite, {rows:,} rows"] = _watching(f"sqlite:///{folder}/{rows}.db", rows)
            watched[f"PostgreSQL, {rows:,} rows"] = _watching(server.new_database(), rows)
        in_turns(watched, 3)
    return met
