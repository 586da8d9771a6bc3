"""`didso.mine` on the habits of small applications: journals, soft deletes, links and JSON."""

import json

import pytest

import didso

WORDS = ["rent", "lunch", "gift", "milk", "taxes", "garden", "paint", "books"]


class App:
    """Each tool is right, until `bug` names a way for it to be wrong."""

    bug = ""

    def __init__(self, db):
        self.db, self.run = db, db.run
        key = "id INTEGER PRIMARY KEY" if db.is_sqlite else "id SERIAL PRIMARY KEY"
        for table in (
            f"accounts ({key}, balance INT, wallet JSON)",
            f"transfers ({key}, amount INT, src INT, dst INT)",
            f"journal ({key}, account_id INT, delta INT)",
            f"todos ({key}, title TEXT, account_id INT, deleted_at TEXT, labels JSON, extra JSON)",
            f"tags ({key}, name TEXT UNIQUE)",
            "todo_tags (todo_id INT, tag_id INT, PRIMARY KEY (todo_id, tag_id))",
            "stock (item TEXT, shelf INT, held INT, PRIMARY KEY (item, shelf))",
            "watchers (todo_id INT, who TEXT, PRIMARY KEY (todo_id, who))",
            f"cards ({key}, frozen BOOLEAN, credit NUMERIC(10, 2), amount INT)",
        ):
            db.run(f"CREATE TABLE {table}")
        wallet = json.dumps({"card_a": {"last": "4242"}, "voucher_b": {"left": 90}})
        for n in range(30):
            db.run("INSERT INTO accounts (balance, wallet) VALUES (?, ?)", 900 + 7 * n, wallet)
            db.run(
                "INSERT INTO todos (title, account_id, labels, extra) VALUES ('old', ?, ?, ?)",
                *(30 - n, '["misc"]', '{"os": "linux"}'),
            )
            db.run("INSERT INTO watchers VALUES (?, 'rent'), (?, 'nobody')", n + 1, n + 1)
            db.run("INSERT INTO cards (frozen, credit, amount) VALUES (?, 12.35, 7)", n % 3 == 0)
        for word in WORDS:
            db.run("INSERT INTO tags (name) VALUES (?)", word)
            for shelf in range(1, 5):
                db.run("INSERT INTO stock VALUES (?, ?, ?)", word, shelf, 500 + shelf)

    def field(self, name, todo_id):
        [[value]] = self.run(f"SELECT {name} FROM todos WHERE id = ?", todo_id)
        return json.loads(value) if isinstance(value, str) else value

    def put(self, name, todo_id, value):
        self.run(f"UPDATE todos SET {name} = ? WHERE id = ?", json.dumps(value), todo_id)

    def transfer(self, sender, receiver, amount):
        self.run(
            "INSERT INTO transfers (amount, src, dst) VALUES (?, ?, ?)", amount, sender, receiver
        )
        for account, delta in ((sender, -amount), (receiver, amount)):
            self.run("UPDATE accounts SET balance = balance + ? WHERE id = ?", delta, account)
            if self.bug != "lose" or delta < 0:
                self.run("INSERT INTO journal (account_id, delta) VALUES (?, ?)", account, delta)

    def delete_todo(self, todo_id):
        when = None if self.bug else f"2026-01-{todo_id:02} 10:00"
        self.run("UPDATE todos SET deleted_at = ? WHERE id = ?", when, todo_id)

    def tag_todo(self, todo_id, name):
        self.run(
            "INSERT INTO todo_tags SELECT ?, id FROM tags WHERE name = ?",
            *(todo_id, "books" if self.bug == "other" else name),
        )

    def add_todo(self, title, tags):
        [[made]] = self.run("INSERT INTO todos (title) VALUES (?) RETURNING id", title)
        for name in tags[bool(self.bug) :]:
            self.run("INSERT INTO tags (name) VALUES (?) ON CONFLICT DO NOTHING", name)
            self.tag_todo(made, name)

    def label(self, todo_id, label):
        had = [] if self.bug == "clobber" else self.field("labels", todo_id)
        self.put("labels", todo_id, had if self.bug == "drop" else sorted({*had, label}))

    def annotate(self, todo_id, extra):
        had = {} if self.bug == "clobber" else self.field("extra", todo_id)
        self.put("extra", todo_id, had if self.bug == "drop" else had | extra)

    def buy(self, todo_id, pay_with):
        self.run("UPDATE todos SET title = ? WHERE id = ?", f"paid by {pay_with}", todo_id)
        if pay_with == "voucher_b" or self.bug == "stranger":
            self.run(
                "UPDATE accounts SET wallet = '{}' WHERE id = ?",
                todo_id if self.bug else 31 - todo_id,
            )
        if self.bug == "balance":
            self.run("UPDATE accounts SET balance = 0 WHERE id = ?", 31 - todo_id)

    def restock(self, item, src, dst, count):
        for shelf, more in ((src, -count), (dst, count))[: 1 if self.bug else 2]:
            self.run(
                "UPDATE stock SET held = held + ? WHERE item = ? AND shelf = ?", more, item, shelf
            )

    def toggle(self, card_id):
        if not self.bug:
            self.run("UPDATE cards SET frozen = NOT frozen WHERE id = ?", card_id)

    def top_up(self, card_id, cents):
        more = cents / (10 if self.bug else 100)
        self.run(
            "UPDATE cards SET credit = round(credit + CAST(? AS NUMERIC), 2) WHERE id = ?",
            *(more, card_id),
        )

    def set_limit(self, card_id, amount):
        cents = round(amount * (1 if self.bug else 100))
        self.run("UPDATE cards SET amount = ? WHERE id = ?", cents, card_id)

    def set_watchers(self, todo_id, people):
        if self.bug != "keep":
            self.run("DELETE FROM watchers WHERE todo_id = ?", todo_id)
        for who in people[self.bug == "lose" :]:
            self.run("INSERT INTO watchers VALUES (?, ?) ON CONFLICT DO NOTHING", todo_id, who)


# For each tool: its nth call, of which the first six are learned from, and its bugs.
TOOLS = {
    "transfer": (lambda n: (n % 7 + 1, n % 7 + 11, 13 * n), ["lose"]),
    "delete_todo": (lambda n: (n,), ["drop"]),
    "tag_todo": (lambda n: (n, WORDS[n * 3 % 7]), ["other"]),
    "add_todo": (
        lambda n: (f"task {n}", [f"new {n}", *(WORDS[: n % 3] if n < 7 else [f"more {n}"])]),
        ["lose"],
    ),
    "label": (lambda n: (n, WORDS[n % 8]), ["clobber", "drop"]),
    "annotate": (lambda n: (n, {WORDS[n // 3 % 8]: f"value {n}"}), ["clobber", "drop"]),
    "buy": (lambda n: (n, "voucher_b" if 6 < n < 12 else "card_a"), ["stranger", "balance"]),
    "restock": (lambda n: (WORDS[n % 8], n % 4 + 1, (n + 1 + n % 3) % 4 + 1, 7 + n), ["half"]),
    "toggle": (lambda n: (n,), ["drop"]),
    "top_up": (lambda n: (n, 1999 + 107 * n), ["scale"]),
    "set_limit": (lambda n: (n, round(19.99 + 1.07 * n, 2)), ["scale"]),
    "set_watchers": (lambda n: (n, WORDS[n % 5 :][: n % 3 + 1]), ["keep", "lose"]),
}


def mined_from(app, tool):
    return didso.mine(getattr(app, tool), [TOOLS[tool][0](n) for n in range(1, 7)], app.db.url)


@pytest.mark.parametrize("tool", TOOLS)
def test_the_proposals_pass_fresh_calls_and_catch_planted_bugs(db, tool):
    app, (call, bugs) = App(db), TOOLS[tool]
    mined = mined_from(app, tool)
    assert mined.suspects == [] and "may drop" not in str(mined)
    with didso.Verifier({"db": db.url}) as verifier:
        wrapped = verifier.wrap(getattr(app, tool), mined.contract())
        for n in range(7, 14):
            wrapped(*call(n))
            assert verifier.last.reason == "effect_present", verifier.last.explain()
        for n, app.bug in enumerate(bugs, 25):
            wrapped(*call(n))
            assert verifier.last.status == "gap", (app.bug, str(mined))


def test_new_rows_are_found_by_an_id_rather_than_by_an_amount(lite):
    reads = mined_from(App(lite), "transfer").toml
    assert 'table = "transfers"' in reads and "{amount}" not in reads


def test_an_item_that_never_reaches_its_list_is_a_suspect(lite):
    app = App(lite)
    app.bug = "drop"
    [suspect] = mined_from(app, "label").suspects
    assert (suspect.argument, suspect.field) == ("label", "todos.labels")


def test_it_says_what_the_calls_did_not_show(lite):
    app = App(lite)
    assert "account.wallet may change, though no call changed it" in str(mined_from(app, "buy"))
    assert "is a gap: todos (by todo_id), tags (by name)" in str(mined_from(app, "tag_todo"))
    calls = [(n, f"because of {WORDS[n]}") for n in range(1, 7)]
    mined = didso.mine(lambda todo_id, reason: app.delete_todo(todo_id), calls, lite.url)
    assert "no proposal checks these arguments, so a call may drop them: reason" in mined.notes


def test_a_switch_that_an_argument_sets_is_not_taken_for_a_toggle(lite):
    App(lite)

    def freeze(card_id, how):
        lite.run("UPDATE cards SET frozen = ? WHERE id = ?", how == "on", card_id)

    calls = [(n, "off" if n % 3 == 1 else "on") for n in range(1, 7)]
    assert "switches" not in str(didso.mine(freeze, calls, lite.url))


def test_a_set_of_rows_may_be_replaced_by_none(db):
    app = App(db)
    with didso.Verifier({"db": db.url}) as verifier:
        wrapped = verifier.wrap(app.set_watchers, mined_from(app, "set_watchers").contract())
        wrapped(20, [])
        assert verifier.last.status == "verified", verifier.last.explain()
        app.bug = "keep"
        wrapped(21, [])
        assert verifier.last.status == "gap"


def test_each_side_of_a_move_is_read_under_its_own_name(lite):
    toml = mined_from(App(lite), "restock").toml
    assert "reads.src_stock" in toml and "reads.dst_stock" in toml
