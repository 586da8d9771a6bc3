"""Run with `pytest examples/testing`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

import didso
from didso.testing import check_contract

CANCEL = didso.Contract(
    reads={"order": didso.rows("db", "orders", id="{order_id}")},
    effect=didso.each_row("order", "row.status == 'cancelled'"),
)


@pytest.fixture
def shop(tmp_path: Path) -> Iterator[tuple[didso.Verifier, Any]]:
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, updated_at TEXT)")
        db.execute("INSERT INTO orders VALUES (1, 'open', NULL), (2, 'shipped', NULL)")

        def cancel(order_id: int) -> str:
            change = "UPDATE orders SET status = 'cancelled', updated_at = datetime()"
            db.execute(f"{change} WHERE id = ? AND status = 'open'", [order_id])
            return "Cancelled."

        with didso.Verifier({"db": f"sqlite:///{tmp_path}/shop.db"}) as verifier:
            yield verifier, verifier.wrap(cancel, CANCEL)


def test_an_open_order_is_cancelled(shop: Any, no_gaps: Any) -> None:
    _, cancel = shop
    assert cancel(1) == "Cancelled."


@pytest.mark.xfail(strict=True, reason="the tool lies about shipped orders, and no_gaps notices")
def test_a_shipped_order_is_cancelled(shop: Any, no_gaps: Any) -> None:
    _, cancel = shop
    assert cancel(2) == "Cancelled."


def test_the_contract_would_notice_a_bad_write(shop: Any) -> None:
    verifier, cancel = shop
    check_contract(verifier, cancel, {"order_id": 1}, unchecked=["order.updated_at"])
