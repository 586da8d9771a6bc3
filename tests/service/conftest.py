"""A shop's database, and real instances of the service in front of it."""

import contextlib
import itertools

import httpx2
import pytest

import didso
from didso.service.callers import hash_token
from didso.store.database import open_store
from didso.store.ledger import Ledger
from didso.work import evidence
from tests.servers.databases import Database
from tests.servers.service import Instance

SECRET = "4111-1111-secret"
ORDER = 'reads.order = { source = "db", table = "orders", where = { id = "{order_id}" } }'
BY_RESULT = 'reads.made = { source = "db", table = "orders", where = { id = "{result.id}" } }'
CANCELLED = "effect = \"after.order[0].status == 'cancelled'\""
TOOLS = f"""
[tools.cancel]
{ORDER}
{CANCELLED}
says = ["cancelled"]
[tools.close]
reads.order = {{ source = "db", query = "SELECT status FROM orders WHERE id = :number" }}
effect = "after.order[0].status != 'open'"
[tools.pay]
{ORDER}
effect = "after.order[0].paid == before.order[0].paid + args.amount"
[tools.careful]
{ORDER}
{CANCELLED}
watch = ["db.orders"]
[tools.slow]
{ORDER}
{CANCELLED}
settle = 20
[tools.unsigned]
{ORDER}
{CANCELLED}
attest = false
[tools.add]
reads.all = {{ source = "db", table = "orders", where = {{ status = "new" }} }}
effect = "any(row.id == args.order_id for row in after.all)"
[tools.create]
{BY_RESULT}
effect = "len(after.made) == 1"
[tools.create_signed]
{BY_RESULT}
effect = "len(after.made) == 1"
attest = ["effect_present", "no_baseline"]
[tools.mixed]
{ORDER}
{BY_RESULT}
effect = ["len(after.order) == 1", "len(after.made) == 1"]
[tools.echo]
{ORDER}
effect = "after.order[0].status == result.status"
[tools.keyed]
{ORDER}
{CANCELLED}
work_key = "cancel.{{order_id}}"
reuse_result = true
[tools.capped]
{ORDER}
{CANCELLED}
caps = {{ most = 1, per = "actor" }}
[tools.confirmed]
{ORDER}
{CANCELLED}
confirm = true
[tools.broken]
{ORDER}
effect = "int(after.order[0].card) > 0"
[tools.broken_gate]
{ORDER}
{CANCELLED}
reads.next = {{ source = "db", table = "orders", where.id.expr = "int(before.order[0].card)" }}
target = "order"
[tools.lost]
reads.order = {{ source = "gone", table = "orders" }}
{CANCELLED}
[tools.write]
expect = "file {{path}} contains {{text}}"
"""
ACTORS = "".join(
    f'[service.actors.{name}]\ntoken_sha256 = "{hash_token(f"{name}-token")}"\n{scope}\n'
    for name, scope in {
        "ann": 'contracts = ["*"]',
        "bob": 'contracts = ["cancel", "keyed"]',
        "payer": 'accepts = ["didso"]',
    }.items()
)


class Shop:
    def __init__(self, folder, store, service, stack):
        self.folder, self.store, self._stack = folder, store, stack
        self.db = Database(f"sqlite:///{folder}/app.db")
        stack.callback(self.db.connection.close)
        self.db.run("CREATE TABLE orders (id INTEGER PRIMARY KEY, status, paid, card)")
        self._ids = itertools.count(1)
        sources = f'db = "sqlite:///app.db"\ngone = "sqlite:///{SECRET}.db"'
        text = f'store = "{store}"\n[sources]\n{sources}\n{TOOLS}\n[service]\n{service}\n'
        (folder / "didso.toml").write_text(text)
        self.keys = folder / ".didso" / "keys" / "jwks.json"
        with contextlib.closing(open_store(store, create=True)) as database:
            evidence.initialise(Ledger(database))
        self.http = stack.enter_context(httpx2.Client(trust_env=False, verify=False, timeout=30))
        self.instances = []

    def start(self, *options):
        self.instances.append(self._stack.enter_context(Instance(self.folder, *options)))
        return self.instances[-1]

    def order(self, status="open"):
        self.db.run("INSERT INTO orders VALUES (?, ?, 0, ?)", id := next(self._ids), status, SECRET)
        return id

    def cancel(self, order_id):
        self.db.run("UPDATE orders SET status = 'cancelled' WHERE id = ?", order_id)
        return {"ok": True}

    def send(self, path, body=None, *, who="ann", on=0, **more):
        headers = {"Authorization": f"Bearer {who}-token"} if who else {}
        method = "GET" if body is None and "content" not in more else "POST"
        url, headers = self.instances[on].url + path, headers | more.pop("headers", {})
        return self.http.request(method, url, json=body, headers=headers, **more)

    def begin(self, contract, *, who="ann", on=0, **args):
        answer = self.send("/v1/operations", {"contract": contract, "args": args}, who=who, on=on)
        assert answer.status_code == 200, answer.text
        return answer.json()["id"]

    def finish(self, id, result=None, *, who="ann", on=-1):
        answer = self.send(f"/v1/operations/{id}/finish", {"result": result}, who=who, on=on)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def attested(self):
        """A new order's id, and the token of its cancellation."""
        id = self.begin("cancel", order_id=(order := self.order()))
        return order, self.finish(id, self.cancel(order))["attestation"]

    def client(self, who="ann", **settings):
        urls = [each.url for each in self.instances]
        return self._stack.enter_context(didso.RemoteVerifier(urls, f"{who}-token", **settings))


@pytest.fixture(scope="session")
def shop(postgres, tmp_path_factory):
    """Two instances on one PostgreSQL store. Operations begin on one and finish on the other."""
    with contextlib.ExitStack() as stack:
        made = Shop(tmp_path_factory.mktemp("shop"), postgres.new_database(), ACTORS, stack)
        made.start(), made.start()
        assert all(each.url for each in made.instances)
        yield made


@pytest.fixture
def own(here):
    """Makes a shop of the test's own, with one instance on SQLite."""
    with contextlib.ExitStack() as stack:

        def make(service="", *options, store=None):
            made = Shop(here, store or str(here / "store.db"), service, stack)
            assert made.start(*options).url
            return made

        yield make
