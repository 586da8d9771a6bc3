"""Proofs as JSON and drawings, and the `didso proof` commands."""

import json
import re
import sqlite3
from decimal import Decimal
from pathlib import Path

import jsonschema
import pytest

import didso
from didso.proofs import files

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas" / "proof.schema.json").read_text())


@pytest.fixture
def base():
    made = didso.BeliefBase()
    made.add("q2", Decimal("4100.50"), unit="USD", document="report", quote="was $4,100.50")
    made.add("q3", 4500, unit="USD", table="sales", row={"q": 3}, column="sum", confidence=0.9)
    made.derive("rise", "q3 - q2", unit="USD")
    made.derive("growth", "round(rise / q2 * 100, 1)", unit="%")
    return made


def test_json_follows_the_schema_and_comes_back_whole(base):
    proof = base.proof("growth")
    assert json.loads(json.dumps(files.schema())) == SCHEMA
    jsonschema.validate(json.loads(proof.to_json()), SCHEMA)
    assert didso.Proof.from_json(proof.to_json()) == proof
    saved = proof.to_json().replace("\n", "\r\n\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        assert didso.Proof.from_json(saved.encode(encoding)) == proof


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"version": 2, "all": "new"}', "format 2.*upgrade"),
        ('{"version": 1, "roots": [],\n "steps": [],}', "line 2"),
        ('{"roots": [], "steps": []}', "version"),
        ("[" * 100_000, "not a proof|nested"),
        ("", "not valid JSON"),
        *(
            (f'{{"version": 1, "roots": [], "steps": [{{"key": "a", {rest}}}]}}', says)
            for rest, says in [
                ('"value": 1, "justification": {"kind": "oracle"}', r"steps\[0\]"),
                ('"value": 1, "justification": {"kind": "tool"}, "valid_untill": 1', "untill"),
                ('"value": 1, "justification": {"kind": "tool"}, "at": "noon"', "step 'a'"),
                ('"value": 1e999999, "justification": {"kind": "tool"}', "digits"),
            ]
        ),
    ],
    ids=lambda each: each[:30],
)
def test_a_bad_file_is_refused_with_its_cause(text, says):
    with pytest.raises(didso.Error, match=says):
        didso.Proof.from_json(text)


def test_the_tree(base):
    proof = base.proof("growth")
    assert proof.tree(ascii=True, sources=False) == (
        "growth = 9.7 %  [confidence 0.9]\n"
        "|- rise = 399.50 USD  [confidence 0.9]\n"
        "|  |- q3 = 4500 USD  [confidence 0.9]\n"
        "|  `- q2 = 4100.50 USD\n"
        "`- q2 = 4100.50 USD"
    )
    assert '└─ q2 = 4100.50 USD  [document report: "was $4,100.50"]' in str(proof)


def test_text_stays_text_in_drawings():
    base = didso.BeliefBase()
    base.add('a"] --> x["\x1b[2J', "<script>\\", tool="t\nclick n0")
    proof = base.proof()
    assert "\x1b" not in proof.tree() + proof.mermaid() + proof.dot()
    assert proof.mermaid().count('"') == 2 and "<script" not in proof.mermaid()
    assert proof.dot().replace("\\\\", "").replace('\\"', "").count('"') == 2


def test_a_deep_proof_with_shared_steps_is_drawn_in_linear_size():
    base = didso.BeliefBase()
    base.add("a0", 1, tool="t")
    base.add("a1", 1, tool="t")
    for at in range(2, 3000):
        base.derive(f"a{at}", f"max(a{at - 1}, a{at - 2})")
    proof = base.proof("a2999")
    assert proof.verify(base).ok
    assert len(proof.tree()) < 300 * len(proof)
    assert all(f"a{at} = 1" in proof.tree() for at in (0, 1500))


def test_diff(base):
    old = base.proof("growth")
    base.add("q3", 4600, unit="USD", tool="t")
    base.derive("rise", "q3 - q2", unit="USD")
    base.add("note", "n", person="Dana")
    found = old.diff(base.proof("rise", "note"))
    assert [e.key for e in found.added] == ["note"] and [e.key for e in found.removed] == ["growth"]
    assert [a.key for a, _ in found.changed] == ["q3", "rise"]
    assert "~ q3: 4500 USD -> 4600 USD" in str(found)
    assert not old.diff(old)


def test_the_commands(base, here, cli):
    base.proof("growth").save("p.json")
    Path("cited").mkdir()
    Path("cited/report.txt").write_text("Revenue was $4,100.50.")
    Path("cited/sales.csv").write_text("q,sum\n3,4500\n")
    assert cli("proof", "verify", "p.json")[0] == 3
    assert cli("proof", "verify", "p.json", "--document", "cited", "--store", "s.db")[0] == 0
    assert '"kind":"proof"' in cli("ledger", "export", "--store", "s.db")[1].replace("\\", "")
    Path("other.csv").write_text("q,sum\n3,4400\n")
    wrong = cli("proof", "verify", "p.json", "--document", "sales=other.csv", "--format", "json")
    assert (wrong[0], json.loads(wrong[1])["reason"]) == (2, "wrong_cell")
    base.add("q3", 1, unit="USD", tool="t")
    base.proof("growth").save("later.json")
    stale = cli("proof", "verify", "p.json", "--base", "later.json", "--check", "structure")
    assert stale[0] == 3 and "it was 4500 USD, and is 1 USD" in stale[1]
    assert "~ q3" in cli("proof", "diff", "p.json", "later.json")[1]
    assert cli("proof", "show", "p.json", "--format", "mermaid")[1].startswith("flowchart")
    assert cli("proof", "show", "missing.json")[0] == 1


def test_a_belief_that_rests_on_a_source_goes_stale_with_it(here, cli):
    database = sqlite3.connect("bank.db", isolation_level=None)
    database.execute("CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance)")
    database.execute("INSERT INTO accounts VALUES (7, 4242)")
    Path("didso.toml").write_text('store = "s.db"\n[sources]\ndb = "sqlite:///bank.db"\n')
    with didso.Verifier.from_file() as verifier:
        base = didso.BeliefBase(verifier)
        base.observe("balance", didso.rows("db", "accounts", id=7), "data[0].balance")
        base.derive("half", "balance / 2")
        proof = base.proof("half")
        proof.save("p.json")
        assert proof.verify().ok and verifier.last.ok
        assert didso.Proof.load("p.json").verify().reason == "not_checkable"
        assert cli("proof", "verify", "p.json")[0] == 3
        assert cli("proof", "verify", "p.json", "--reread")[0] == 0
        database.execute("UPDATE accounts SET balance = 1")
        assert proof.verify().stale == ["balance"]
        database.execute("DELETE FROM accounts")
        assert proof.verify().stale == ["balance"]
        database.execute("DROP TABLE accounts")
        assert proof.verify().reason == "not_checkable"
    database.close()
    assert "balance" not in cli("ledger", "export")[1]


def test_a_proof_never_chooses_a_program(here):
    Path("n.txt").write_text("x")
    verifier = didso.Verifier()
    base = didso.BeliefBase(verifier)
    base.observe("n", didso.file("n.txt"))
    forged = json.loads(base.proof().to_json())
    forged["steps"][0]["justification"]["read"] |= {"kind": "command", "target": ["touch", "ran"]}
    assert not didso.Proof.from_json(json.dumps(forged)).verify(verifier=verifier)
    assert not Path("ran").exists()


def test_the_manuals_examples_print_what_it_says(capsys):
    page = (Path(__file__).parents[2] / "docs" / "proofs.md").read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 3
    for code, printed in examples:
        exec(code, {})
        assert capsys.readouterr().out == printed


def test_a_written_formula_that_lacks_its_antecedents_says_so():
    steps = [
        {"key": "a", "value": 3, "justification": {"kind": "tool", "source": "t"}},
        {"key": "b", "value": 6, "justification": {"kind": "formula", "formula": "a * 2"}},
    ]
    proof = didso.Proof.from_json(json.dumps({"version": 1, "roots": ["b"], "steps": steps}))
    assert "no belief 'a' among the step's `antecedents`" in proof.verify().render()
