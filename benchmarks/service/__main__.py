"""`python -m benchmarks.service`: exits 1 if a verdict is lost or false, or a target is missed."""

import asyncio
import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import psycopg

import didso
from benchmarks.service.clients import Exchange, bare, rate, stock
from didso.service.callers import hash_token
from didso.store.database import open_store
from didso.store.ledger import Ledger
from tests.servers.postgres import temporary_postgres
from tests.servers.service import Instance

SECONDS, ROUNDS, ORDERS, TARGET = float(os.environ.get("SECONDS_EACH", 6)), 3, 200_000, 1 / 3
TOKEN = os.urandom(32).hex()
CONFIG = """
store = "{store}"
[sources]
db = "{shop}"
[tools.cancel]
reads.order = {{ source = "db", table = "orders", where = {{ id = "{{order_id}}" }} }}
effect = "after.order[0].status == 'cancelled'"
[service]
max_rate = 1_000_000
checkpoint_every = 2
[service.actors.agent]
token_sha256 = "{hash}"
contracts = ["cancel"]
"""


class Shop:
    """The agents' tool. One call in ten reports success and does nothing."""

    def __init__(self, url: str) -> None:
        self.connection = psycopg.connect(url, autocommit=True)
        self.connection.execute(
            "CREATE TABLE exchanges (id TEXT PRIMARY KEY);"
            " CREATE TABLE orders (id INT PRIMARY KEY, status TEXT);"
            f" INSERT INTO orders SELECT generate_series(1, {ORDERS}), 'open'; ANALYZE orders"
        )
        self.orders = itertools.count(1)
        self.told: list[tuple[int, didso.Operation]] = []

    def cancel(self, order_id: int) -> dict[str, bool]:
        if order_id % 10:
            update = "UPDATE orders SET status = 'cancelled' WHERE id = %s"
            self.connection.execute(update, [order_id])
        return {"ok": True}

    def plain(self, manner: Any, urls: list[str], *, acts: bool) -> Any:
        @contextlib.asynccontextmanager
        async def client(number: int) -> AsyncIterator[Exchange]:
            async def exchange() -> None:
                args = {"order_id": next(self.orders) if acts else 1}
                begun = await post("/v1/operations", {"contract": "cancel", "args": args})
                result = self.cancel(**args) if acts else {"ok": True}
                await post(f"/v1/operations/{begun['id']}/finish", {"result": result})

            async with manner(urls[number % 2], TOKEN) as post:
                yield exchange

        return client

    def remote(self, urls: list[str]) -> Any:
        @contextlib.asynccontextmanager
        async def client(number: int) -> AsyncIterator[Exchange]:
            async def exchange() -> None:
                order = next(self.orders)
                call = await verifier.abegin("cancel", {"order_id": order})
                await call.afinish(self.cancel(order))
                self.told.append((order, call))

            async with didso.RemoteVerifier(urls, TOKEN) as verifier:
                yield exchange

        return client


def audit(shop: Shop, store: str, folder: str) -> dict[str, int]:
    """Hold all that the clients were told against the ledger and the orders."""
    ledger = Ledger(open_store(store, create=False))
    records = [record for entry in ledger.entries() if (record := entry.record())]
    recorded = {each["operation"]: (each["status"], each["reason"]) for each in records}
    rows = shop.connection.execute("SELECT id FROM orders WHERE status = 'cancelled'")
    cancelled, keys = {order for (order,) in rows}, Path(folder, ".didso/keys/jwks.json")
    faults: Counter[str] = Counter({"two verdicts for one": len(records) - len(recorded)})
    for order, call in shop.told:
        verdict, done = call.verdict, order in cancelled
        answered = not verdict.reason.startswith("service_")
        faults["with no answer"] += not answered
        faults["lost"] += answered and recorded.get(call.id) != (verdict.status, verdict.reason)
        faults["falsely verified"] += verdict.ok and not done
        faults["falsely accused"] += verdict.status == "gap" and done
        faults["with a token too many or few"] += bool(call.attestation) != done
        if call.attestation:
            didso.verify_attestation(call.attestation, keys, args={"order_id": order})
    return dict(faults)


def main(stack: contextlib.ExitStack) -> bool:
    server = stack.enter_context(temporary_postgres())
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    store, url = server.new_database(), server.new_database()
    shop, text = Shop(url), CONFIG.format(store=store, shop=url, hash=hash_token(TOKEN))
    Path(folder, "didso.toml").write_text(text)
    ours = [stack.enter_context(Instance(folder)) for _ in range(2)]
    module = ("benchmarks.service.empty",)
    empty = [stack.enter_context(Instance(".", url, module=module)) for _ in range(2)]
    urls, empty_urls = ([each.url for each in pair] for pair in (ours, empty))
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; exchanges a second")
    sides = {
        "didso's client": (shop.remote(urls), shop.plain(stock, empty_urls, acts=False)),
        "bare sockets": (
            shop.plain(bare, urls, acts=True),
            shop.plain(bare, empty_urls, acts=False),
        ),
    }
    ratios = {}
    for name, pair in sides.items():
        rounds = [[asyncio.run(rate(each, SECONDS)) for each in pair] for _ in range(ROUNDS)]
        ratios[name] = statistics.median(served / yardstick for served, yardstick in rounds)
        served, yardstick = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name}: didso {served:,.0f}, empty {yardstick:,.0f}, ratio {ratios[name]:.2f}")
    killed, yardstick = (
        asyncio.run(rate(client, 2 * SECONDS, victim.process.kill if victim else tuple))
        for client, victim in zip(sides["didso's client"], (ours[0], None), strict=True)
    )
    print(f"one killed midway: didso {killed:,.0f}, empty {yardstick:,.0f} (none killed)", end="")
    print(f", ratio {killed / yardstick:.2f}")
    ours[1].stop()
    faults = audit(shop, store, folder)
    print(f"of {len(shop.told):,} calls:", ", ".join(f"{n} {what}" for what, n in faults.items()))
    signed = ["--checkpoint", ".didso/checkpoints.jws", "--key", ".didso/keys/jwks.json"]
    command = [sys.executable, "-m", "didso", "ledger", "verify", *signed]
    intact = subprocess.run(command, cwd=folder).returncode == 0
    return intact and not any(faults.values()) and ratios["didso's client"] >= TARGET


with contextlib.ExitStack() as everything:
    sound = main(everything)
sys.exit(0 if sound else 1)
