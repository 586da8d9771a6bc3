"""The shop, on PostgreSQL and REST, with its contracts in TOML and in Python."""

import asyncio
import contextlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

import didso
from didso.testing import Clock
from examples.shop.contracts import CONTRACTS
from examples.shop.payments import TOKEN, Service
from examples.shop.shop import Shop
from tests.looking import ruled

ROOT = Path(__file__).parents[2]
TOML = ROOT / "examples" / "shop" / "didso.toml"
MUG = {"order": {"customer": "sam", "sku": "mug"}}
FIVE = {"ids": [1, 2, 3, 4, 5]}
SHUT = {"ticket_id": 7, "fields": {"state": "shut", "tag": None}}
GOLD = {"tier": "gold", "name": " Sam Lee ", "call_at": "2026-05-20T10:00:00+02:00"}
RIGHT = "verified effect_present"


@pytest.fixture
def service():
    with Service() as running:
        yield running


@pytest.fixture
def shop(pg, service, here, monkeypatch):
    for name, value in {"DATABASE": pg.url, "API": service.url, "TOKEN": TOKEN}.items():
        monkeypatch.setenv(f"SHOP_{name}", value)
    with contextlib.closing(Shop(pg.url, service.url)) as opened:
        yield opened


@pytest.fixture(params=["toml", "python"])
def verifier_with(request, shop):
    contracts = CONTRACTS if request.param == "python" else {}
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            didso.Verifier.from_file(TOML, contracts=contracts, **settings)
        )


@pytest.mark.parametrize(
    ("tool", "args", "bug", "expected", "named"),
    [
        ("cancel_order", {"order_id": 1}, "", RIGHT, ""),
        ("cancel_order", {"order_id": 1}, "forgets its WHERE", "gap side_effect", "id=2 changed"),
        ("add_order", MUG, "", RIGHT, ""),
        ("add_order", MUG, "returns an old order", "gap effect_missing", "0 new rows"),
        ("add_order", MUG, "inserts twice", "gap effect_missing", "2 new rows: id=6, id=7"),
        ("add_order", MUG, "times out", "unverified applied_despite_failure", "TimeoutError"),
        ("reprice", {"category": "mugs", "factor": 1.15}, "", RIGHT, ""),
        ("reprice", {"category": "mgus", "factor": 1.15}, "", "unverified no_target", ""),
        ("delete_product", {"product_id": 3}, "", RIGHT, ""),
        ("delete_product", {"product_id": 99}, "", "unverified no_target", ""),
        ("ship_orders", FIVE, "", RIGHT, ""),
        ("ship_orders", FIVE, "stops after three", "gap effect_missing", "not so for id=4, id=5"),
        ("update_ticket", SHUT, "", RIGHT, ""),
        ("update_ticket", SHUT, "drops nulls", "gap effect_missing", "not stored as passed: tag\n"),
        ("update_ticket", {**SHUT, "fields": {"state": "shut"}}, "drops nulls", RIGHT, ""),
        ("update_ticket", {**SHUT, "ticket_id": 8}, "", "unverified action_failed", ""),
        ("update_profile", {"customer": "sam", "fields": GOLD}, "", RIGHT, ""),
        ("add_credit", {"customer": "sam", "amount": 0.2}, "", RIGHT, ""),
        ("add_credit", {"customer": "sam", "amount": 0.6}, "", RIGHT, ""),
        ("cancel_and_void", {"order_id": 1}, "", RIGHT, ""),
        (
            "cancel_and_void",
            {"order_id": 1},
            "skips the charge",
            "gap effect_missing",
            "source api",
        ),
    ],
)
def test_the_right_verdict(verifier_with, shop, tool, args, bug, expected, named):
    verifier, shop.bug = verifier_with(), bug
    with contextlib.suppress(TimeoutError):
        verifier.wrap(getattr(shop, tool))(**args)
    assert ruled(verifier.last) == expected, verifier.last.explain(values=True)
    assert named in verifier.last.correction()


def test_a_call_inside_the_callers_transaction(verifier_with, shop):
    verifier = verifier_with()
    cancel = verifier.wrap(shop.cancel_order)
    with shop.db.transaction():
        cancel(1)
    assert verifier.last.status == "gap" and "deferred()" in verifier.last.explain()
    with verifier.deferred() as calls, shop.db.transaction():
        cancel(2), cancel(3)
    assert [ruled(call.verdict) for call in calls] == [RIGHT, RIGHT]
    with pytest.raises(KeyError), verifier.deferred() as calls, shop.db.transaction():
        cancel(4)
        raise KeyError
    assert ruled(calls[0].verdict) == "unverified action_failed"
    own = verifier_with(sources={"db": shop.db})
    with shop.db.transaction():
        own.wrap(shop.cancel_order)(5)
    assert (ruled(own.last), own.last.basis) == (RIGHT, "same_server")


@pytest.mark.parametrize(
    ("fails", "expected"), [(False, RIGHT), (True, "unverified action_failed")]
)
def test_an_async_request(verifier_with, pg, fails, expected):
    verifier = verifier_with(mode="enforce")

    async def request():
        async with await psycopg.AsyncConnection.connect(pg.url, autocommit=True) as db:

            @verifier.verified()
            async def cancel_order(order_id):
                await db.execute("UPDATE orders SET status = 'cancelled' WHERE id = %s", [order_id])

            with contextlib.suppress(KeyError):
                async with verifier.deferred() as calls, db.transaction():
                    await cancel_order(1)
                    if fails:
                        raise KeyError
        return calls

    assert [ruled(call.verdict) for call in asyncio.run(request())] == [expected]


def test_a_refund_that_lands_later_or_never(verifier_with, shop, service):
    clock = Clock()
    verifier = verifier_with(store="s.db", clock=clock, mode="enforce")
    for charge in ("ch_1", "ch_2"):
        assert verifier.wrap(shop.refund)(charge, 9.9).status_code == 202
        assert ruled(verifier.last) == "unverified pending"
    service.accepted.pop()
    service.settle_refunds()
    later = verifier_with(store="s.db", clock=clock)
    assert list(map(ruled, later.recheck())) == [RIGHT, "unverified pending"]
    clock.advance("4d")
    assert list(map(ruled, later.recheck())) == ["gap effect_missing"]


def test_recheck_from_another_process(shop, service, cli):
    def recheck():
        command = [sys.executable, "-m", "didso", "recheck", "--config", TOML, "--store", "s.db"]
        return subprocess.run(command, capture_output=True, text=True)

    with didso.Verifier.from_file(TOML, store="s.db") as verifier:
        verifier.wrap(shop.refund)("ch_1", 5)
    assert recheck().returncode == 3
    service.settle_refunds()
    landed = recheck()
    assert landed.returncode == 0 and "refund: verified" in landed.stdout
    assert "Nothing is pending" in recheck().stdout
    assert cli("ledger", "tail", "--store", "s.db")[1].count("refund") == 2


def test_two_increments_at_once_are_never_a_gap(verifier_with, shop):
    verifier, together = verifier_with(), threading.Barrier(2)

    def count_visit(customer):
        together.wait()
        shop.count_visit(customer)
        together.wait()

    def call(tool):
        return verifier.call("count_visit", {"customer": "sam"}, tool).verdict

    with ThreadPoolExecutor(2) as threads:
        assert {v.reason for v in threads.map(call, [count_visit] * 2)} == {"concurrent_change"}
        assert "gap" not in {v.status for v in threads.map(call, [shop.count_visit] * 40)}


def test_its_contract_file_is_sound(shop, cli):
    assert cli("lint", TOML)[0] == 0


def test_it_runs_as_a_program(pg):
    command = [sys.executable, "-m", "examples.shop", pg.url]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert (printed.count(": gap ("), printed.count(": verified (")) == (5, 1)
