"""Each check, on a proof that is spoiled in one way."""

import dataclasses
import json
import pickle
import random
from decimal import Decimal
from fractions import Fraction

import pytest

import didso

OK = "follows"


def derived(formula, value, unit="", **given):
    base = didso.BeliefBase()
    for key, each in given.items():
        amount, _, of = each.partition(" ") if isinstance(each, str) else (each, "", "")
        base.add(key, json.loads(amount) if of else amount, unit=of, tool="t")
    base.derive("x", formula, value=value, unit=unit)
    return base.proof("x")


@pytest.mark.parametrize(
    ("formula", "value", "unit", "given", "reason"),
    [
        ("a + b", 0.3, "", {"a": 0.1, "b": 0.2}, OK),
        ("a + b", 0.1 + 0.2, "USD", {"a": 0.1, "b": 0.2}, OK),
        ("(b - a) / a * 100", 9.8, "%", {"a": 4100, "b": 4500}, OK),
        ("(b - a) / a * 100", 9.76, "%", {"a": "4100 USD", "b": "4500 USD"}, OK),
        ("(b - a) / a * 100", "9.8%", "", {"a": 4100, "b": 4500}, OK),
        ("(b - a) / a * 100", 9.7, "%", {"a": 4100, "b": 4500}, "wrong_value"),
        ("a / b", 3, "", {"a": 10, "b": 3}, "wrong_value"),
        ("a / b", 10 / 3, "", {"a": 10, "b": 3}, OK),
        ("a + b", 10**16 + 2, "", {"a": 10**16, "b": 1}, "wrong_value"),
        ("a - b", 6594, "USD", {"a": 7136, "b": 541.6}, "wrong_value"),
        ("a - b", 6594, "", {"a": "7136 USD", "b": "541.6 USD"}, "wrong_value"),
        ("a / b", 33.33, "USD", {"a": 100, "b": 3}, OK),
        ("a / b", 33.34, "USD", {"a": 100, "b": 3}, "wrong_value"),
        ("a + b", Decimal("1000000000000.01"), "USD", {"a": 10**12, "b": 0.02}, "wrong_value"),
        ("round(a)", 3, "", {"a": 2.5}, OK),
        ("a > b", True, "", {"a": 1, "b": 2}, "wrong_value"),
        ("a > b", 0, "", {"a": 1, "b": 2}, "wrong_value"),
        ("a / b", 1, "", {"a": 1, "b": 0}, "contract_error"),
        ("6594", 6594, "", {}, "bare_assertion"),
        ("a + b", 3, "USD", {"a": "1 USD", "b": "2 EUR"}, "wrong_units"),
        ("a + b", 3, "", {"a": "1 $", "b": "2 euros"}, "wrong_units"),
        ("a + b", 3, "USD", {"a": "1 $", "b": "2 dollars"}, OK),
        ("a + b", 3, "", {"a": "1 m", "b": "2 s"}, "wrong_units"),
        ("a > b", False, "", {"a": "1 USD", "b": "2 EUR"}, "wrong_units"),
        ("sum([a, b])", 3, "", {"a": "1 kg", "b": "2 metres"}, "wrong_units"),
        ("a + b", 305, "km", {"a": "5 km", "b": "300 m"}, "wrong_units"),
        ("a + b", 305, "", {"a": "5 km", "b": "300 m"}, "wrong_units"),
        ("a + b", 5.3, "km", {"a": "5 km", "b": "300 m"}, OK),
        ("a + b / 1000", 5.3, "km", {"a": "5 km", "b": "300 m"}, OK),
        ("a * 1000", 5000, "m", {"a": "5 km"}, OK),
        ("a * 100", 500, "m", {"a": "5 km"}, "wrong_units"),
        ("a", 5000, "m", {"a": "5 km"}, OK),
        ("a", 5, "m", {"a": "5 km"}, "wrong_units"),
        ("a", 16.09, "km", {"a": "10 miles"}, OK),
        ("a * 1.6", 16, "km", {"a": "10 miles"}, OK),
        ("a * 2", 20, "km", {"a": "10 miles"}, "wrong_units"),
        ("a * 60 * 60", 7200, "s", {"a": "2 hours"}, OK),
        ("a * 1024", 2048, "MB", {"a": "2 GB"}, OK),
        ("a * 1000", 4100, "USD million", {"a": "4.1 USD billion"}, OK),
        ("a + b", 304.1, "$M", {"a": "4.1 $B", "b": "300 $M"}, "wrong_units"),
        ("a / 100", 1.5, "EUR", {"a": "150 cents"}, OK),
        ("a * 9 / 5 + 32", 212, "°F", {"a": "100 °C"}, OK),
        ("a * 2 + 30", 230, "°F", {"a": "100 °C"}, "wrong_units"),
        ("a / b", 50, "km/h", {"a": "100 km", "b": "2 h"}, OK),
        ("a * b", 200, "km/h", {"a": "100 km", "b": "2 h"}, "wrong_units"),
        ("a * b", 12, "m²", {"a": "3 m", "b": "4 m"}, OK),
        ("a * b", 100, "USD", {"a": "2 bags", "b": "50 USD"}, OK),
        ("a * b", 120, "USD", {"a": "3 days", "b": "40 USD"}, OK),
        ("a * (1 + b / 100)", 120, "USD", {"a": "100 USD", "b": "20 %"}, OK),
        ("a * b", 20, "USD", {"a": "100 USD", "b": "20 %"}, OK),
        ("a * b", 92, "EUR", {"a": "100 USD", "b": "0.92 EUR/USD"}, OK),
        ("a / b", 200, "EUR", {"a": "100 USD", "b": "0.5 EUR/USD"}, "wrong_units"),
        ("a", 100, "EUR", {"a": "100 USD"}, "wrong_units"),
        ("a * 0.92", 92, "EUR", {"a": "100 USD"}, "not_checkable"),
        ("days_between(a, b)", 29, "days", {"a": "2024-02-01", "b": "2024-03-01"}, OK),
        ("b - a", 28, "", {"a": "2024-02-01", "b": "2024-03-01"}, "wrong_date"),
        ("a + 30", "March 2, 2024", "", {"a": "2024-02-01"}, OK),
        ("add_months(a, 1)", "2024-03-02", "", {"a": "2024-01-31"}, "wrong_date"),
        ("add_business_days(a, 5)", "2024-05-24", "", {"a": "2024-05-17"}, OK),
        ("weekday(a)", "Tuesday", "", {"a": "2024-05-20"}, "wrong_date"),
        ("weekday(a)", "monday", "", {"a": "2024-05-20"}, OK),
    ],
)
def test_formulas(formula, value, unit, given, reason):
    proof = derived(formula, value, unit, **given)
    verdict = proof.verify()
    assert verdict.reason == reason, verdict.render()
    assert (verdict.status == "gap") == reason.startswith("wrong")
    assert didso.Proof.from_json(proof.to_json()).verify() == verdict


def test_tolerance_is_an_option_but_not_for_money():
    assert derived("a / b", 3.3, a=10, b=3).verify(tolerance=0).status == "gap"
    assert derived("a / b", 3.4, a=10, b=3).verify(tolerance=0.05).ok
    assert derived("a / b", 3.4, "USD", a=10, b=3).verify(tolerance=0.05).status == "gap"


def test_a_wrong_date_is_wrong_arithmetic_when_only_that_is_checked():
    proof = derived("b - a", 28, a="2024-02-01", b="2024-03-01")
    assert proof.verify(checks=["arithmetic"]).status == "gap"


def test_a_unit_is_carried_through_a_step_that_has_none():
    base = didso.BeliefBase()
    base.add("a", 1, unit="USD", tool="t")
    base.add("b", 1, unit="EUR", tool="t")
    base.derive("twice", "a * 2")
    base.derive("all", "twice + b")
    assert base.proof("all").verify().reason == "wrong_units"


@pytest.mark.parametrize("seed", range(200))
def test_arithmetic_agrees_with_fractions(seed):
    chance = random.Random(seed)
    cents = {key: chance.randint(1, 10**7) for key in "abc"}
    formula = f"(a {chance.choice('+-')} b) * {chance.randint(1, 99)} {chance.choice('+-')} c"
    true = eval(formula, {key: Fraction(each, 100) for key, each in cents.items()})
    given = {key: f"{each / 100} USD" for key, each in cents.items()}
    assert derived(formula, float(true), "USD", **given).verify().ok
    off = true + Fraction(chance.choice([-1, 1]), 100)
    assert derived(formula, float(off), "USD", **given).verify().status == "gap"


def test_a_rule_is_replayed():
    base = didso.BeliefBase()
    base.rules["tax"] = lambda net: net * 0.2
    base.add("net", 50, tool="t")
    assert base.derive("tax", rule="tax", because=["net"]).value == 10
    proof = base.proof("tax")
    assert proof.verify(base).ok
    assert proof.verify(rules={"tax": lambda net: 11}).status == "gap"
    assert proof.verify(rules={"tax": lambda net: 1 / 0}).status == "unverified"
    without = proof.verify()
    assert (without.status, without.errors, len(without.warnings)) == ("unverified", [], 1)


REPORT = (
    "The ﬁrm’s net in-\ncome was  $4.1 billion,\r\nup 9.76%. It booked a loss of (300) and has "
    "twelve sites. Margin was -2.5 points. The deal closed on May 20, 2024. Staff: 1,234."
)


@pytest.mark.parametrize(
    ("quote", "value", "unit", "reason"),
    [
        ("The firm's net income was $4.1 billion", 4_100_000_000, "USD", OK),
        ("“net income was $4.1 billion.”", 4.1, "USD billion", OK),
        ("net income was $4.1 billion", 4.1, "USD", "misquoted"),
        ("net income was $4.1", 4.1, "USD", "misquoted"),
        ("net income was $4.1 billion", 4.1e9, "EUR", "misquoted"),
        ("net income was $4.1 billion", 4.12e9, "USD", "misquoted"),
        ("net income was $4.7 billion", 4.7e9, "USD", "misquoted"),
        ("up 9.76%", 0.0976, "", OK),
        ("up 9.76%", 9.8, "%", OK),
        ("up 9.7", 9.7, "%", "misquoted"),
        ("a loss of (300)", -300, "", OK),
        ("Margin was -2.5 points", 2.5, "", "misquoted"),
        ("Staff: 1,234", -1234, "", "misquoted"),
        ("234", 234, "", "misquoted"),
        ("has twelve sites", 12, "", OK),
        ("closed on May 20, 2024", "2024-05-20", "", OK),
        ("closed on May 20, 2024", "2024-05-21", "", "misquoted"),
        ("It booked ... twelve sites", 12, "", "not_checkable"),
        ("The deal closed", "The merger has been completed", "", "not_checkable"),
        ("The deal closed", "open", "", "misquoted"),
        ("", 12, "", "not_checkable"),
    ],
)
def test_citations(quote, value, unit, reason):
    base = didso.BeliefBase(documents={"report": REPORT})
    base.add("x", value, unit=unit, document="report", quote=quote)
    assert base.proof("x").verify(base).reason == reason


def test_a_missing_document_is_a_warning_and_never_verified():
    base = didso.BeliefBase()
    base.add("x", 3, document="report", quote="3 sites")
    verdict = base.proof("x").verify(base)
    assert (verdict.status, verdict.errors, verdict.warnings[0].name) == (
        "unverified",
        [],
        "citation",
    )
    with pytest.raises(didso.Unverified):
        verdict.raise_for_errors()


CSV = 'region,revenue,since\nNorth,"1,234.50",2024-05-20\nSouth,(300),2024-01-02\n'
TABLES = [
    CSV,
    b"\xef\xbb\xbf" + CSV.replace("\n", "\r\n\r\n").encode(),
    CSV.encode("utf-16"),
    "revenue,region,since\n,,date\n１２３４．５,**North**,45432\n300-,South,\n",
    f"```csv\n{CSV}```\n",
    "Sales 2024;;\n Region ;Revenue;Since\nNorth;1.234,50;20.05.2024\nSouth;-300;02.01.2024\n",
    "sep=\t\nregion\trevenue\tsince\nNorth\t$1,234.50\t5/20/2024\nSouth\t-300\t1/2/2024\n",
    "| region | revenue | since |\n|---|---|---|\n| North | 1234.5 | May 20, 2024 |\n"
    "| South | -300 |",
    '{"rows": [{"region": "North", "revenue": 1234.50, "since": "2024-05-20"},'
    ' {"region": "South", "revenue": -300}]}',
    {"region": ["North", "South"], "revenue": [1234.5, -300], "since": ["2024-05-20", None]},
]


@pytest.mark.parametrize("table", TABLES, ids=range(len(TABLES)))
@pytest.mark.parametrize(
    ("row", "column", "value", "reason"),
    [
        (1, "revenue", 1234.5, OK),
        ("North", "revenue", 1234.5, OK),
        ({"region": "south"}, "revenue", -300, OK),
        ("North", "since", "2024-05-20", OK),
        ("North", "region", "North", OK),
        ("North", "region", "Nor", "wrong_cell"),
        ("South", "revenue", 300, "wrong_cell"),
        ("South", "revenue", 1234.5, "wrong_cell"),
        ("North", "revenue", 234.5, "wrong_cell"),
        ("West", "revenue", 1, "wrong_cell"),
        (1, "profit", 1, "wrong_cell"),
    ],
)
def test_tables(table, row, column, value, reason):
    base = didso.BeliefBase(documents={"sales": table})
    base.add("x", value, table="sales", row=row, column=column)
    assert base.proof("x").verify(base).reason == reason
    assert base.proof("x").verify().reason == "not_checkable"


def said(sentence, **options):
    base = didso.BeliefBase()
    base.add("revenue", 4123, unit="USD million", tool="t")
    base.add("rest", {"share": 0.09756, "fee": 1234.5, "loss": -300}, tool="t")
    base.add("earlier", "We sold 777 units", because=["rest"])
    base.add("x", sentence, because=["revenue", "earlier"])
    verdict = base.proof("x").verify(figures=options)
    return verdict, [f.seen.split()[1] for f in verdict.warnings if f.key == "x"]


@pytest.mark.parametrize(
    ("sentence", "unmatched"),
    [
        ("It was 4.1 billion, or $4.1B: 9.76% of it, less 1,234.50 and (300).", []),
        ("In 2024, on May 20 at 10:30, the 21st of 3 orders was HAT123.", []),
        ("It was $4.2B, up 9.9%, or €4.1B.", ["$4.2B", "9.9%", "€4.1B"]),
        ("We did sell 777 units.", ["777"]),
    ],
)
def test_figures_in_a_sentence(sentence, unmatched):
    verdict, found = said(sentence)
    assert (found, verdict.ok) == (unmatched, True)


def test_the_options_of_figures():
    assert said("In 2024 it had 3 or 99.", years=True, small=2, ignore=[99])[1] == ["2024", "3"]
    with pytest.raises(didso.Error, match="did you mean 'years'"):
        said("a b", year=True)


@pytest.mark.parametrize(
    ("sentence", "ok"),
    [
        ("It is due on Monday, May 20, 2024.", True),
        ("It is due on Tuesday, May 20, 2024.", False),
        ("2024-05-20 is a Friday.", False),
        ("It is due on Tuesday, May 20.", True),
        ("From May 1 to May 10, 2024 is 9 days.", True),
        ("From May 1 to May 10, 2024 is 10 days.", True),
        ("From May 1 to May 10, 2024 is 12 days.", False),
        ("From May 1 to May 10, 2024, 3 days of rain fell.", True),
        ("There are 31 days between 2024-02-01 and 2024-03-01.", False),
        ("30 days after 2024-02-01 is 2024-03-02.", True),
        ("30 days after 2024-02-01 is 2024-03-01.", False),
        ("The deadline is 1 March 2024, 2 weeks before 15 March 2024.", True),
        ("Dec 28 to Jan 3, 2025 is 6 nights.", True),
    ],
)
def test_dates_in_a_sentence(sentence, ok):
    assert said(sentence)[0].reason == (OK if ok else "wrong_date")


def test_grounding():
    base = didso.BeliefBase()
    base.add("guess", 5)
    base.add("rate", 2, assumption="last year's")
    base.add("price", 7, tool="t")
    base.add("leap", 6594, because=["price"])
    base.add("refundable", True, because=["price"])
    assert base.proof("guess").verify().errors[0].reason == "bare_assertion"
    assumed = base.proof("rate").verify()
    assert assumed.ok and assumed.warnings[0].reason == "assumed"
    assert not base.proof("leap").verify() and not base.proof("refundable").verify()


def test_temporal():
    base = didso.BeliefBase()
    base.add("a", 1, tool="t", valid_until="2024-05-20", at="2024-05-02T00:00Z")
    base.derive("b", "a + 1", at="2024-05-03")
    base.derive("early", "a + 1", at="2024-05-01")
    assert base.proof("b").verify(at="2024-05-20T23:00Z").ok
    assert base.proof("b").verify(base).stale == ["a"]
    assert base.proof("early").verify(at="2024-05-04").reason == "out_of_order"


def test_structure():
    proof = derived("a + b", 3, a=1, b=2)
    a, b, x = proof.steps
    loop = dataclasses.replace(a, value=1, justification=dataclasses.replace(
        x.justification, antecedents=("x", "b"), formula="x - b"))  # fmt: skip
    unsure = dataclasses.replace(a, confidence=0.5)
    for roots, steps, says in [
        ([], [], "no steps"),
        (["y"], [a, b, x], "root has no step"),
        (["x"], [a, x], "antecedent b has no step"),
        (["x"], [loop, b, x], "cycle"),
        (["x"], [a, a, b, x], "two steps"),
        (["x"], [unsure, b, x], "more confident"),
    ]:
        broken = didso.Proof(roots, steps)
        verdict = broken.verify()
        assert (verdict.status, verdict.reason) == ("unverified", "broken_proof"), says
        assert says in verdict.explain()
        assert broken.mermaid() and broken.dot() and isinstance(broken.tree(), str)
    assert didso.Proof(["x"], [x, b, a]).verify().ok
    assert proof.verify(didso.BeliefBase()).stale == ["a", "b", "x"]


def test_a_proof_cannot_give_a_belief_a_better_origin_than_the_base_has():
    base, forged = didso.BeliefBase(), didso.BeliefBase()
    base.add("a", 1)
    forged.add("a", 1, tool="bank")
    assert not forged.proof("a").verify(base)


class Own:
    name = "own"

    def __init__(self, run):
        self.run = run


@pytest.mark.parametrize(
    ("run", "status"),
    [
        (lambda proof, context: [], "verified"),
        (lambda proof, context: [f"too early: {context.at}"], "unverified"),
        (lambda proof, context: False, "unverified"),
        (lambda proof, context: [didso.Finding("limit", "gap", seen="too much")], "gap"),
        (lambda proof, context: [didso.Finding("x", "gap", severity="warning")], "verified"),
        (lambda proof, context: 1 / 0, "unverified"),
        (lambda proof, context: 42, "unverified"),
    ],
)
def test_a_custom_check(run, status):
    verdict = derived("a + 1", 2, a=1).verify(checks=["all", Own(run)])
    assert verdict.status == status
    assert verdict.render().splitlines()[-1].split()[0] == "own"


def test_no_check_verifies_nothing():
    assert derived("a + 1", 2, a=1).verify(checks=[]).reason == "never_checked"


def test_the_result():
    verdict = derived("a + 1", 3, a=1).verify(checks=["structure", "arithmetic"])
    assert isinstance(verdict, didso.Verdict) and not verdict
    assert verdict.render() == (
        "the proof: gap (wrong_value, basis derived)\n"
        "  structure   ok\n"
        "  arithmetic  error    x: a + 1 gives 2, not 3"
    )
    assert "a + 1 gives 2" in verdict.correction()
    assert pickle.loads(pickle.dumps(verdict)).errors == verdict.errors
    with pytest.raises(didso.Gap):
        verdict.raise_for_errors()


def test_costly_formulas_are_stopped():
    base = didso.BeliefBase()
    base.add("rows", list(range(2000)), tool="t")
    for number in range(50):
        base.derive(f"x{number}", "sum(a * b for a in rows for b in rows)", value=1)
    verdict = base.proof().verify()
    assert verdict.status == "unverified"
    assert "cost too much" in verdict.warnings[-1].seen
