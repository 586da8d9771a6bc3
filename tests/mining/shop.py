"""An ordinary relational shop, and tools that write to it."""

import datetime as dt
import json
import random
import uuid

SCHEMA = """
CREATE TABLE customers (
    id {serial}, email TEXT, name TEXT, prefs JSONB, tags JSONB, points INTEGER);
CREATE TABLE products (sku TEXT PRIMARY KEY, stock INTEGER, price NUMERIC(10, 2));
CREATE TABLE orders (
    id {serial}, customer_id INTEGER, status TEXT, priority TEXT, total NUMERIC(10, 2),
    version INTEGER, updated_at TIMESTAMP);
CREATE TABLE order_items (order_id INTEGER, sku TEXT, qty INTEGER, PRIMARY KEY (order_id, sku));
CREATE TABLE carts (customer_id INTEGER, sku TEXT, qty INTEGER, PRIMARY KEY (customer_id, sku));
CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance NUMERIC(12, 2), currency TEXT);
CREATE TABLE audit_log (id {serial}, order_id INTEGER, action TEXT, at TIMESTAMP);
CREATE TABLE notes (customer_id INTEGER, body TEXT);
CREATE TABLE events (what TEXT);
CREATE TABLE tickets (id TEXT PRIMARY KEY, title TEXT, "Due Date" DATE, state TEXT)
"""
SKUS = [f"sku-{letter}" for letter in "abcdefgh"]
ROWS = 40


def now():
    return dt.datetime.now().isoformat(" ")


class Shop:
    def __init__(self, db):
        self.db, self.random = db, random.Random(1)
        serial = "INTEGER PRIMARY KEY" if db.is_sqlite else "SERIAL PRIMARY KEY"
        for statement in SCHEMA.format(serial=serial).split(";"):
            db.run(statement)
        for sku in SKUS:
            self.run("INSERT INTO products VALUES (?, 500, ?)", sku, self.random.randint(2, 90) / 4)
        for n in range(1, ROWS + 1):
            prefs = json.dumps({"theme": "light", "mail": {"weekly": True, "hour": 9}})
            self.run(
                "INSERT INTO customers (email, name, prefs, tags, points) VALUES (?, ?, ?, ?, ?)",
                *(f"c{n}@example.com", f"C{n}", prefs, '["new"]', n),
            )
            self.run(
                "INSERT INTO orders (customer_id, status, priority, total, version, updated_at)"
                " VALUES (?, 'open', ?, ?, 1, ?)",
                *(self.random.randint(1, ROWS), ("low", "high")[n % 2], 10 + n / 4, now()),
            )
            self.run("INSERT INTO accounts VALUES (?, 1000.1, 'EUR')", n)
            self.run("INSERT INTO carts VALUES (?, 'sku-a', 1), (?, 'sku-b', 2)", n, n)
        db.connection.commit()

    def run(self, sql, *values):
        return self.db.run(sql, *values, commit=False)

    def done(self, result=None):
        self.db.connection.commit()
        return result

    def cancel_order(self, order_id):
        if not self.run("SELECT 1 FROM orders WHERE id = ?", order_id):
            return self.done({"error": "no such order"})
        self.run(
            "UPDATE orders SET status = 'cancelled', version = version + 1, updated_at = ?"
            " WHERE id = ?",
            *(now(), order_id),
        )
        self.run(
            "INSERT INTO audit_log (order_id, action, at) VALUES (?, 'cancel', ?)", order_id, now()
        )
        return self.done({"ok": True})

    def place_order(self, customer_id, items, priority):
        [[key]] = self.run(
            "INSERT INTO orders (customer_id, status, priority, total, version, updated_at)"
            " VALUES (?, 'open', ?, ?, 1, ?) RETURNING id",
            *(customer_id, priority, self.random.random(), now()),
        )
        for item in items:
            self.run("INSERT INTO order_items VALUES (?, ?, ?)", key, item["sku"], item["qty"])
            self.run(
                "UPDATE products SET stock = stock - ? WHERE sku = ?", item["qty"], item["sku"]
            )
        self.run("INSERT INTO audit_log (order_id, action, at) VALUES (?, 'place', ?)", key, now())
        return self.done({"id": key})

    def transfer(self, sender, receiver, amount):
        self.run("UPDATE accounts SET balance = balance - ? WHERE id = ?", amount, sender)
        self.run("UPDATE accounts SET balance = balance + ? WHERE id = ?", amount, receiver)
        self.run("INSERT INTO events VALUES (?)", f"moved {amount}")
        return self.done()

    def add_to_cart(self, customer_id, sku, qty):
        self.run(
            "INSERT INTO carts VALUES (?, ?, ?) ON CONFLICT (customer_id, sku)"
            " DO UPDATE SET qty = carts.qty + excluded.qty",
            *(customer_id, sku, qty),
        )
        return self.done()

    def remove_from_cart(self, customer_id, sku):
        self.run("DELETE FROM carts WHERE customer_id = ? AND sku = ?", customer_id, sku)
        return self.done()

    def add_note(self, customer_id, text):
        self.run("INSERT INTO notes VALUES (?, ?)", customer_id, text)
        return self.done()

    def _json(self, column, key):
        [[value]] = self.run(f"SELECT {column} FROM customers WHERE id = ?", key)
        return json.loads(value) if isinstance(value, str) else value

    def set_hour(self, customer_id, hour, tag):
        prefs, tags = self._json("prefs", customer_id), self._json("tags", customer_id)
        prefs["mail"]["hour"] = hour
        values = (json.dumps(prefs), json.dumps([*tags, tag]), customer_id)
        self.run("UPDATE customers SET prefs = ?, tags = ? WHERE id = ?", *values)
        return self.done()

    def set_preference(self, customer_id, key, value):
        prefs = json.dumps(self._json("prefs", customer_id) | {key: value})
        self.run("UPDATE customers SET prefs = ? WHERE id = ?", prefs, customer_id)
        return self.done()

    def update_customer(self, email, name=None, points=None):
        for column, value in (("name", name), ("points", points)):
            if value is not None:
                self.run(f"UPDATE customers SET {column} = ? WHERE email = ?", value, email)
        return self.done()

    def ship(self, order_ids):
        for key in order_ids:
            self.run("UPDATE orders SET status = 'shipped' WHERE id = ?", key)
        return self.done()

    def reward(self, order_id, bonus):
        [[customer]] = self.run("SELECT customer_id FROM orders WHERE id = ?", order_id)
        self.run("UPDATE customers SET points = points + ? WHERE id = ?", bonus, customer)
        return self.done()

    def open_ticket(self, title, due):
        key = str(uuid.UUID(int=self.random.getrandbits(128)))
        self.run("INSERT INTO tickets VALUES (?, ?, ?, 'open')", key, title.strip(), due)
        return self.done({"ticket_id": key})

    def arguments(self, tool, n):
        """Those of its nth call."""
        pick, some = self.random.randint, self.random.sample
        sender, receiver = some(range(1, ROWS), 2)
        return {
            "cancel_order": {"order_id": n},
            "place_order": {
                "customer_id": pick(1, 6),
                "items": [{"sku": sku, "qty": pick(1, 5)} for sku in some(SKUS, pick(1, 3))],
                "priority": ("low", "high")[n % 2],
            },
            "transfer": {"sender": sender, "receiver": receiver, "amount": pick(1, 999) / 10},
            "add_to_cart": {"customer_id": pick(1, 3), "sku": SKUS[n % 4], "qty": pick(1, 6)},
            "remove_from_cart": {"customer_id": n, "sku": SKUS[n % 2]},
            "add_note": {"customer_id": pick(1, 4), "text": f"called on day {pick(1, 4)}"},
            "set_hour": {"customer_id": n, "hour": pick(10, 23), "tag": f"tag {n}"},
            "set_preference": {
                "customer_id": n,
                "key": ("lang", "theme", f"k{n}")[n % 3],
                "value": f"v{n}",
            },
            "update_customer": {
                "email": f"c{n}@example.com",
                **({"name": f"N{n}"} if n % 2 else {"points": 100 + n}),
            },
            "ship": {"order_ids": [2 * n, 2 * n - 1][: 1 + n % 2]},
            "reward": {"order_id": n, "bonus": pick(1, 50)},
            "open_ticket": {
                "title": f" Lamp {n} " if n % 3 else f"Desk {n}",
                "due": f"2031-03-{n:02}",
            },
        }[tool]
