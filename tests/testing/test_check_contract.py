"""`check_contract` passes a contract that would notice a bad write, and names what others miss."""

import json
import os
from pathlib import Path

import pytest

import didso
from didso.testing import check_contract


def missed(*arguments, **more):
    try:
        assert check_contract(*arguments, **more)
    except didso.Error as error:
        assert isinstance(error, AssertionError) and "would still say" in str(error)
        return [line[4:] for line in str(error).splitlines() if line.startswith("  - ")]
    return []


@pytest.fixture
def shop(db):
    db.run("CREATE TABLE orders (id int PRIMARY KEY, who text, status text, n int)")
    db.run("INSERT INTO orders VALUES (1, 'a', 'open', 0), (2, 'a', 'open', 0)")
    with didso.Verifier({"db": db.url}) as verifier:

        def trial(sql, reads=None, unchecked=(), **contract):
            def tool(who):
                db.run(sql)
                return {"id": 3}

            reads = {"o": reads or didso.rows("db", "orders", who="{who}")}
            made = didso.Contract(reads=reads, **contract)
            return missed(verifier, tool, {"who": "a"}, made, unchecked=unchecked)

        yield trial


CANCEL = "UPDATE orders SET status = 'gone'"
ADD = "INSERT INTO orders VALUES (3, 'a', 'new', NULL)"
ALL = "all(r.status == 'gone' for r in after.o)"


def faults(field, where=""):
    return [f"{field} is left as it was{where}", f"{field} has a wrong value{where}"]


@pytest.mark.parametrize(
    ("sql", "contract", "expected"),
    [
        (CANCEL, {"effect": ALL}, []),
        (CANCEL, {"effect": "after.o[0].status == 'gone'"}, faults("o.status", " (id=2)")),
        (
            f"{CANCEL} WHERE id = 1",
            {"effect": "after.o[0].status != 'open'"},
            ["o.status has a wrong value"],
        ),
        (
            f"{CANCEL} WHERE id = 1",
            {"effect": "len(after.o) == 2"},
            ["the write is dropped", *faults("o.status")],
        ),
        (f"{CANCEL}, n = 5 WHERE id = 1", {"effect": "after.o[0].status == 'gone'"}, faults("o.n")),
        (f"{CANCEL}, n = 5", {"effect": ALL, "unchecked": ["o.n"]}, []),
        (f"{CANCEL}, n = 5", {"effect": ALL, "ignore": ["o.n"]}, []),
        (ADD, {"creates": "o", "effect": "new.status == 'new'"}, []),
        (ADD, {"creates": "o"}, ["o.status has a wrong value"]),
        (ADD, {"effect": "any(r.status == 'new' for r in after.o)"}, ["o has the new row twice"]),
        (
            ADD,
            {
                "reads": didso.rows("db", "orders", id="{result.id}"),
                "effect": "[r.status + r.who for r in after.o] == ['newa']",
            },
            [],
        ),
        ("DELETE FROM orders", {"effect": "after.o == []"}, []),
        (
            "DELETE FROM orders",
            {"effect": "all(r.id != 1 for r in after.o)"},
            ["o still has a row that was deleted (id=2)"],
        ),
    ],
)
def test_rows(shop, sql, contract, expected):
    assert shop(sql, **contract) == expected


def write(path, text="DONE"):
    Path(path).write_text(text)


async def awrite(path, text="DONE"):
    write(path, text)


@pytest.mark.parametrize("tool", [write, awrite])
@pytest.mark.parametrize(
    ("contract", "expected"),
    [
        ("file {path} equals {text}", []),
        (["file exists at {path}", "file {path} contains DONE"], []),
        ("file exists at {path}", ["{path} has other contents"]),
        (didso.Contract(check=lambda path: os.path.exists(path)), []),
        (didso.Contract(check=lambda path: True), ["the write is dropped"]),
        (didso.Contract(reads={"f": didso.file("{path}")}, effect="after.f == args.text"), []),
    ],
)
def test_files(here, tool, contract, expected):
    assert missed(didso.Verifier(), tool, {"path": "a"}, contract) == expected
    assert Path("a").read_text() == "DONE"


def test_a_document_is_spoiled_field_by_field(here):
    write("a", json.dumps({"server": {"port": 1, "old": True}, "same": 0}))
    contract = didso.Contract(reads={"c": didso.json_file("a")}, effect="after.c.server.port == 2")
    args = {"path": "a", "text": json.dumps({"server": {"port": 2}, "same": 0})}
    assert missed(didso.Verifier(), write, args, contract) == ["c.server.old is left as it was"]


def test_spoiled_calls_reach_no_listener(here, no_gaps):
    verifier = didso.Verifier(contracts={"write": "file {path} equals {text}"})
    verdicts = check_contract(verifier, write, {"path": "a"})
    assert [each.status for each in verdicts.values()] == ["gap", "gap"]
    assert len(no_gaps.verdicts) == 1


@pytest.mark.parametrize("mode", ["monitor", "enforce", "correct"])
def test_the_real_call_must_be_verified(here, mode):
    with pytest.raises(AssertionError, match="real call must be verified"):
        check_contract(didso.Verifier(mode=mode), write, {"path": "a"}, "file exists at b")


def test_a_tool_with_no_contract_is_refused():
    with pytest.raises(didso.ContractError, match="did you mean 'writes'"):
        check_contract(didso.Verifier(contracts={"writes": "file exists at a"}), write, {})
