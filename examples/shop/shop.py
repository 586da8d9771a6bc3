"""The shop's tools. They know nothing of didso. Setting `bug` gives one of them a real fault."""

from __future__ import annotations

from typing import Any

import httpx2
import psycopg

from examples.shop.payments import TOKEN

_TABLES = """
CREATE TABLE orders (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer text, sku text,
    status text DEFAULT 'open', charge_id text, updated_at timestamptz DEFAULT now());
CREATE TABLE products (id integer PRIMARY KEY, category text, price numeric(8, 2));
CREATE TABLE wallets (customer text PRIMARY KEY, credit numeric, points real, visits integer);
INSERT INTO orders (customer, sku, charge_id) VALUES
    ('sam', 'mug', 'ch_1'), ('alex', 'cap', 'ch_2'), ('alex', 'pen', NULL), ('kim', 'mug', NULL),
    ('kim', 'cap', NULL);
INSERT INTO products VALUES (1, 'mugs', 8.50), (2, 'mugs', 12.00), (3, 'caps', 15.00);
INSERT INTO wallets VALUES ('sam', 0.1, 0.1, 0);
"""


class Shop:
    """Makes its tables in an empty database."""

    def __init__(self, database: str, service: str) -> None:
        self.db = psycopg.connect(database, autocommit=True)
        self.db.execute(_TABLES)
        self.api = httpx2.Client(base_url=service, headers={"Authorization": f"Bearer {TOKEN}"})
        self.bug = ""

    def close(self) -> None:
        self.db.close()
        self.api.close()

    def cancel_order(self, order_id: int) -> dict[str, Any]:
        where = "%s::int IS NOT NULL" if self.bug == "forgets its WHERE" else "id = %s"
        update = f"UPDATE orders SET status = 'cancelled', updated_at = now() WHERE {where}"
        self.db.execute(update, (order_id,))
        return {"ok": True}

    def add_order(self, order: dict[str, str]) -> dict[str, Any]:
        sql = "INSERT INTO orders (customer, sku) VALUES (%(customer)s, %(sku)s) RETURNING id"
        if self.bug == "returns an old order":
            sql = "SELECT id FROM orders WHERE customer = %(customer)s AND sku = %(sku)s"
        for _ in range(2 if self.bug == "inserts twice" else 1):
            [(order_id,)] = self.db.execute(sql, order)
        if self.bug == "times out":
            raise TimeoutError("no answer from the warehouse")
        return {"id": order_id}

    def refund(self, charge_id: str, amount: float) -> httpx2.Response:
        return self.api.post(f"/charges/{charge_id}/refunds", json={"amount": amount})

    def cancel_and_void(self, order_id: int) -> dict[str, Any]:
        update = "UPDATE orders SET status = 'cancelled' WHERE id = %s RETURNING charge_id"
        [(charge_id,)] = self.db.execute(update, (order_id,))
        if self.bug != "skips the charge":
            self.api.patch(f"/charges/{charge_id}", json={"state": "void"})
        return {"ok": True}

    def reprice(self, category: str, factor: float) -> dict[str, Any]:
        update = "UPDATE products SET price = price * %s::numeric WHERE category = %s"
        self.db.execute(update, (factor, category))
        return {"ok": True}

    def delete_product(self, product_id: int) -> dict[str, Any]:
        self.db.execute("DELETE FROM products WHERE id = %s", (product_id,))
        return {"ok": True}

    def ship_orders(self, ids: list[int]) -> dict[str, Any]:
        batch = ids[:3] if self.bug == "stops after three" else ids
        self.db.execute("UPDATE orders SET status = 'shipped' WHERE id = ANY(%s)", (batch,))
        return {"shipped": len(ids)}

    def update_ticket(self, ticket_id: int, fields: dict[str, Any]) -> httpx2.Response:
        if self.bug == "drops nulls":
            fields = {name: value for name, value in fields.items() if value is not None}
        return self.api.patch(f"/tickets/{ticket_id}", json=fields)

    def update_profile(self, customer: str, fields: dict[str, Any]) -> httpx2.Response:
        return self.api.patch(f"/profiles/{customer}", json=fields)

    def add_credit(self, customer: str, amount: float) -> dict[str, Any]:
        self.db.execute(
            "UPDATE wallets SET credit = credit + %(amount)s::numeric, points = points + %(amount)s"
            " WHERE customer = %(customer)s",
            {"amount": amount, "customer": customer},
        )
        return {"ok": True}

    def count_visit(self, customer: str) -> dict[str, Any]:
        self.db.execute("UPDATE wallets SET visits = visits + 1 WHERE customer = %s", (customer,))
        return {"ok": True}
