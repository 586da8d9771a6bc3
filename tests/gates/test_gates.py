"""Preconditions, ambiguity, caps, order and confirmation."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import didso
from didso.testing import Clock
from tests.looking import ruled

ORDER = {"order": didso.rows("db", "orders", id="{id}")}
CANCELLED = "all(o.status == 'cancelled' for o in after.order)"


class Shop:
    def __init__(self, db):
        self.db, self.calls = db, 0
        db.run("CREATE TABLE orders (id INTEGER PRIMARY KEY, who TEXT, status TEXT, seen INTEGER)")
        db.run("INSERT INTO orders VALUES (1, 'Sam', 'open', 0), (2, 'Sam', 'shipped', 0)")

    def cancel(self, id=1, **_):
        self.calls += 1
        self.db.run("UPDATE orders SET status = 'cancelled' WHERE id = ?", id)

    def gated(self, verifier=(), **gates):
        contract = didso.Contract(**{"reads": ORDER, "effect": CANCELLED, **gates})
        settings = {"mode": "correct", "contracts": {"cancel": contract}, **dict(verifier)}
        self.verifier = didso.Verifier({"db": self.db.url}, **settings)
        return lambda **args: self.verifier.call("cancel", args, self.cancel).verdict


@pytest.fixture
def shop(lite):
    return Shop(lite)


def test_a_precondition_must_hold_and_one_in_error_does_not(shop):
    cancel = shop.gated(preconditions={"open": "before.order[0].status == 'open'"})
    assert [ruled(cancel(id=id)) for id in (2, 9)] == ["blocked precondition"] * 2
    assert shop.calls == 0 and "`open` does not hold" in cancel(id=2).correction()
    assert cancel(id=1).ok


def test_a_gate_that_cannot_be_evaluated_stops_the_tool(shop):
    cancel = shop.gated(reads={"order": didso.rows("db", "orders", id="{o.id}")}, target="order")
    assert ruled(cancel(o={})) == "blocked precondition" and shop.calls == 0


def test_the_target_must_be_one_record_and_the_refusal_says_what_to_ask(shop):
    cancel = shop.gated(reads={"order": didso.rows("db", "orders", who="{who}")}, target="order")
    assert "(id=1, id=2). Ask the user which" in cancel(who="Sam").correction()
    assert ruled(cancel(who="Kim")) == "blocked ambiguous_target" and shop.calls == 0
    shop.db.run("DELETE FROM orders WHERE id = 2")
    assert cancel(who="Sam").ok


def test_an_id_must_come_from_the_user_or_from_what_was_read(shop):
    cancel = shop.gated(known_ids="{id}")
    assert ruled(cancel(id=1)) == "blocked ambiguous_target"
    with shop.verifier.run("Cancel order 12, the one for $1.50") as run:
        shop.verifier.call("look_up", {"id": 1}, lambda id: f"nothing for {id}")
        assert "gives id 1. Ask the user" in cancel(id=1).correction()
        shop.verifier.call("search", {"who": "Sam"}, lambda who: [{"id": 1}])
        assert cancel(id="1").ok
        assert cancel(id=2).status == "blocked"
        run.record_user_message("And #2, please.")
        assert cancel(id=2).ok


def capped(caps, **settings):
    contract = didso.Contract(expect="no file at /none", allow_empty=True, caps=caps)
    verifier = didso.Verifier(mode="correct", contracts={"refund": contract}, **settings)

    def refund(amount, answer=None, **who):
        outcome = verifier.call("refund", {"amount": amount}, lambda amount: answer, **who)
        return outcome.verdict.status != "blocked"

    return verifier, refund


def test_a_cap_on_a_sum_for_each_actor_and_day():
    clock = Clock()
    _, refund = capped({"sum": "{amount}", "most": 0.3, "per": ["actor", "day"]}, clock=clock)
    assert refund(0.3, answer=False)  # It failed and changed nothing, so it doesn't count.
    assert [refund(each) for each in (0.1, "0.2", 0.01, -5, "NaN", None)] == [True] * 2 + [
        False
    ] * 4
    assert refund(0.3, actor="other")
    clock.advance("1d")
    assert refund(0.3)


def test_a_cap_on_the_count_in_a_run():
    verifier, refund = capped({"most": 2, "per": "run"})
    assert not refund(1)
    for _ in range(2):
        with verifier.run("Refund"):
            assert [refund(1) for _ in range(3)] == [True, True, False]


def test_a_cap_holds_under_races(store):
    cap = {"sum": "{amount}", "most": 500, "per": "day"}
    with ThreadPoolExecutor(6) as threads:
        refunds = list(threads.map(lambda _: capped(cap, store=store)[1], range(6)))
        assert sum(threads.map(lambda n: refunds[n % 6](30), range(60))) == 16


def test_a_refund_only_after_a_verified_cancel(shop, store, here):
    Path("didso.toml").write_text(
        f"""
        mode = "correct"
        store = "{store}"
        sources.db = "{shop.db.url}"
        [tools.cancel]
        reads.order = {{ source = "db", table = "orders", where = {{ id = "{{id}}" }} }}
        effect = "{CANCELLED}"
        [tools.refund]
        follows = {{ tool = "cancel", same = {{ order = "id" }} }}
        """
    )

    def call(tool, function, **args):
        with didso.Verifier.from_file() as verifier:
            return verifier.call(tool, args, function).verdict

    assert call("cancel", dict, id=1).status == "gap"
    assert "a verified cancel with the same order" in call("refund", dict, order=1).correction()
    assert call("cancel", shop.cancel, id=1).ok
    assert call("refund", dict, order="1").reason == "never_checked"
    assert ruled(call("refund", dict, order=2)) == "blocked precondition"


def test_a_person_confirms_what_they_are_shown(shop, here, cli):
    shown = []
    settings = {
        "approver": lambda request: (shown.append(request), (True, "Kim"))[1],
        "store": "s.db",
    }
    assert shop.gated({**settings, "policy": []}, confirm=True)(id=1).ok
    [request] = shown
    assert (request.tool, request.args, request.before.order[0].status) == (
        "cancel",
        {"id": 1},
        "open",
    )
    final = json.loads(cli("ledger", "export", "--store", "s.db")[1].splitlines()[-1])["record"]
    assert (final["status"], final["authorisation"]) == ("verified", "approved by Kim")


@pytest.mark.parametrize(
    ("meanwhile", "why"),
    [
        (lambda shop, clock: shop.db.run("UPDATE orders SET status = 'shipped'"), "state changed"),
        (lambda shop, clock: clock.advance("6m"), "expired"),
        (lambda shop, clock: shop.db.run("UPDATE orders SET seen = 1"), ""),
    ],
)
def test_a_yes_is_void_if_the_state_moves_or_it_comes_late(shop, meanwhile, why):
    clock = Clock()
    settings = {"approver": lambda request: meanwhile(shop, clock) is None, "clock": clock}
    verdict = shop.gated(settings, confirm="5m", ignore="order.seen")(id=1)
    assert verdict.reason == ("not_confirmed" if why else "effect_present")
    assert why in verdict.correction() and shop.calls == (not why)


def test_an_approval_given_later_is_bound_expires_and_works_once(shop, store):
    asked, clock = [], Clock()
    cancel = shop.gated({"approver": asked.append, "store": store, "clock": clock}, confirm=True)

    def approved(id):
        assert ruled(cancel(id=id)) == "blocked not_confirmed"
        for _ in range(2):
            didso.Verifier(store=store, clock=clock).approve(asked[-1].token, by="Kim")

    approved(1)
    assert cancel(id=2).status == cancel(id=1, note="x").status == "blocked"
    shop.db.run("UPDATE orders SET who = 'Al'")
    assert cancel(id=1).status == "blocked"
    approved(1)
    clock.advance("6m")
    approved(1)
    assert shop.calls == 0 and cancel(id=1).ok
    shop.db.run("UPDATE orders SET status = 'open'")
    assert cancel(id=1).status == "blocked" and shop.calls == 1
    with pytest.raises(didso.Error, match="not the token"):
        shop.verifier.approve(asked[-1].token.replace(".", "0.", 1))


def test_monitor_asks_nobody_and_records_what_would_have_been_refused(shop):
    gates = {"confirm": True, "preconditions": "False", "caps": {"most": 0, "per": "day"}}
    verdict = shop.gated({"mode": "monitor", "approver": pytest.fail}, **gates)(id=1)
    assert verdict.ok
    warned = {each.reason for each in verdict.findings if each.severity == "warning"}
    assert warned == {"not_confirmed", "precondition", "denied"}


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ({"target": "ordr"}, "did you mean 'order'"),
        ({"preconditions": "result.ok"}, "before the call"),
        ({"caps": {"most": 5}}, "`per`"),
        ({"caps": {"most": 5, "per": "day", "sum": "amount"}}, "placeholder"),
        ({"retry": 0}, "1 or more"),
        ({"work_key": "a b.{id}"}, "may hold"),
        ({"work_key": "a.{result.id}"}, "only the arguments"),
        ({"work_key": "a", "effect": ()}, "at_most_once"),
        ({"at_most_once": True}, "need `work_key`"),
    ],
)
def test_a_gate_that_cannot_work_is_refused(gates, message):
    with pytest.raises(didso.ContractError, match=message):
        didso.Contract(**{"reads": ORDER, "effect": CANCELLED, **gates})
