from pathlib import Path

import pydantic
import pytest

import didso
from tests.looking import ruled

ORDER = {"order": didso.rows("db", "orders", id="{id}")}
EFFECT = "len(after.order) == 1"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "needs `effect`"),
        ({"reads": ORDER}, "needs `effect`"),
        ({"effect": lambda after: True}, "goes in `check`"),
        ({"reads": ORDER, "effect": "result.ok"}, "reads nothing from `after`"),
        ({"reads": ORDER, "effect": lambda result: True}, "reads nothing from `after`"),
        ({"reads": ORDER, "effect": "len(after.ordr) == 1"}, "did you mean 'order'"),
        ({"reads": ORDER, "effect": lambda after, arg: True}, "did you mean 'args'"),
        ({"reads": ORDER, "effect": "new.id == 1"}, "add `creates`"),
        ({"reads": ORDER, "effect": EFFECT, "may_change": ["status"]}, "order.status"),
        ({"reads": ORDER, "effect": EFFECT, "watch": "orders"}, "db.orders"),
        ({"reads": ORDER, "effect": EFFECT, "settle": "soon"}, "length of time"),
        ({"reads": ORDER, "effect": EFFECT, "pending": {"when": EFFECT}}, "within"),
        ({"reads": ORDER, "effect": EFFECT, "says": {"nope": "x"}}, "names no condition"),
        ({"reads": {"o": didso.rows("db", "t", id="{result.id}")}, "creates": "o"}, "arguments"),
    ],
)
def test_a_contract_that_cannot_work_is_refused(settings, message):
    with pytest.raises(didso.ContractError, match=message):
        didso.Contract(**settings)


def test_the_version_follows_the_promise():
    versions = [
        didso.Contract(reads=ORDER, effect=e).version for e in (EFFECT, EFFECT, "after.order == []")
    ]
    assert versions[0] == versions[1] != versions[2]


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (lambda path: path.exists(), "verified no_baseline"),
        (lambda result: (Path(result).exists(), "1 file"), "verified no_baseline"),
        (lambda **given: given["path"].is_dir(), "gap effect_missing"),
        (lambda args: (args["path"].is_dir(), "it is a file"), "gap effect_missing"),
        (lambda: "yes", "unverified contract_error"),
        (lambda: 1 / 0, "unverified contract_error"),
        (lambda: (True, "I will check if the file exists"), "unverified contract_error"),
        (lambda: (False, "I don't have access to files"), "unverified contract_error"),
    ],
)
def test_a_check_looks_at_the_world_itself(here, check, expected):
    verifier = didso.Verifier()

    @verifier.verified(check=check)
    def touch(path):
        path.touch()
        return str(path)

    touch(here / "a")
    assert ruled(verifier.last) == expected


@pytest.fixture
def rule(lite):
    lite.run("CREATE TABLE items (id INTEGER PRIMARY KEY, price REAL, tag TEXT)")
    lite.run("CREATE TABLE log (line TEXT)")
    lite.run("INSERT INTO items VALUES (1, 10, 'a'), (2, 20, 'a'), (3, 30, 'a')")
    reads = {"items": didso.rows("db", "items"), "log": didso.rows("db", "log")}

    def rule(sql, args=(), tool=None, **settings):
        def act(**_):
            lite.connection.executescript(sql)

        contract = didso.Contract(**{"reads": reads, "effect": "len(after.items) > 0", **settings})
        verifier = didso.Verifier({"db": lite.url})
        return verifier.call("t", dict(args), tool or act, contract).verdict

    return rule


@pytest.mark.parametrize(
    ("invariant", "sql", "holds"),
    [
        (didso.row_count("items", change=0), "UPDATE items SET tag = 'b'", True),
        (didso.row_count("items", change=0), "DELETE FROM items WHERE id = 1", False),
        (didso.row_count("log", exactly=1), "INSERT INTO log VALUES ('x')", True),
        (didso.row_count("log", exactly=1), "INSERT INTO log VALUES ('x'), ('x')", False),
        (
            didso.row_count("items", most_changed=1),
            "UPDATE items SET tag = 1, price = 1 WHERE id = 1",
            True,
        ),
        (didso.row_count("items", most_changed=1), "UPDATE items SET tag = 1 WHERE id > 1", False),
        (didso.only_touches("items"), "UPDATE items SET tag = 'b'", True),
        (didso.only_touches("items"), "INSERT INTO log VALUES ('x')", False),
    ],
)
def test_ready_invariants(rule, invariant, sql, holds):
    assert rule(sql, invariants=invariant).reason == (
        "already_held" if holds else "invariant_broken"
    )


@pytest.mark.parametrize(
    "holds", ["row.price == old.price * 1.1", lambda row, old: row["price"] == old["price"] * 1.1]
)
def test_each_row_pairs_rows_by_key_and_names_those_that_fail(rule, holds):
    effect = didso.each_row("items", holds, keys="{ids}")
    assert rule("UPDATE items SET price = price * 1.1", {"ids": ["1", 2]}, effect=effect).ok
    verdict = rule(
        "UPDATE items SET price = price * 1.1 WHERE id < 3", {"ids": [1, 9]}, effect=effect
    )
    assert "not so for id=3, id=9 (no such row)" in verdict.correction()


class Patch(pydantic.BaseModel):
    price: float | None = None
    tag: str | None = None


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"price": 5}, "verified"),
        ({"price": 5, "tag": None}, "gap"),
        (Patch(price=5), "verified"),
        (Patch(price=5, tag=None), "gap"),
    ],
)
def test_stored_tells_null_from_omitted(rule, fields, status):
    verdict = rule("UPDATE items SET price = 5", {"fields": fields}, effect=didso.stored("items"))
    assert verdict.status == status
    assert ("not stored as passed: tag" in verdict.correction()) == (status == "gap")


def test_stored_takes_arguments_by_name_leaving_out_defaults(rule, lite):
    def update(price=None, tag=None):
        lite.run("UPDATE items SET price = ?", price)

    effect = didso.stored("items", ["price", "tag"])
    assert rule("", {"price": 5}, update, effect=effect).ok
    assert rule("", {"price": 6, "tag": None}, update, effect=effect).status == "gap"
