"""A figure in a quote, a cell or a reply means what is written around it."""

import typing

import msgspec
import pytest

import didso

V, G, U = "verified", "gap", "unverified"


@pytest.mark.parametrize(
    ("text", "value", "unit", "status"),
    [
        ("It is 5 km away", 5, "miles", G),
        ("It is 5km away", 5000, "m", V),
        ("It is 5 km away", 5, "kg", U),
        ("It is 5 km away", 5, "", V),
        ("It is 5 in all", 5, "kg", V),
        ("It was 40 °F", 40, "degC", G),
        ("It was −40 °F", -40, "°C", V),
        ("It was −4 °C", 4, "°C", G),
        ("Each day, take 5 mg", 5, "mg/day", V),
        ("Take 5 µg", 5, "mg", G),
        ("at 60 miles per hour", 60, "mph", V),
        ("at 60 miles per hour", 60, "km/h", G),
        ("an area of 50 m²", 50, "square metres", V),
        ("within 30 days", 30, "months", G),
        ("within 30 days", 1, "month", U),
        ("a 30-day trial", "30", "weeks", G),
        ("for 1 hour 30 minutes", 90, "min", V),
        ("up 25 basis points", 25, "%", G),
        ("up 25 basis points", 0.25, "%", V),
        ("up 0.25%", 25, "bps", V),
        ("just 50 cents", 50, "USD", G),
        ("just 50 cents", 0.5, "USD", V),
        ("just $0.50", 50, "cents", V),
        ("just C$50", 50, "USD", G),
        ("just C$50", 50, "CAD", V),
        ("just $12", 12, "%", G),
        ("just 12%", 12, "USD", G),
        ("Total 1 234,56 €", 1234.56, "EUR", V),
        ("Total 1\u202f234,56 €", 1234.56, "EUR", V),
        ("Total ₹5 lakh", 500_000, "INR", V),
        ("some $10–15 million", 10e6, "USD", V),
        ("from $900 to 1.2 million", 900, "USD", V),
        ("6.022 × 10²³ atoms", 6.022e23, "", V),
        ("6.022 × 10^23 atoms", 6.022, "", G),
        ("1.6 × 10⁻¹⁹ C", 1.6e-19, "", V),
        ("6.022e23 atoms", 6.022e23, "", V),
        ("at 20 °C", 20, "degrees Celsius", V),
        ("just £5", 5, "pounds", V),
        ("$0.16 a kWh", 16, "cents/kWh", V),
        ("200 kcal", 200, "calories", U),
        ("raised 5 m", 5e6, "USD", U),
        ("add 1½ cups", 1.5, "", V),
        ("3/4 of them", 0.75, "", V),
        ("twenty-five people", 25, "", V),
        ("two thousand three hundred and fifty people", 2350, "", V),
        ("two hundred and fifty people", 2, "", U),
        ("It is not refundable", "refundable", "", U),
        ("It is not refundable", "not refundable", "", V),
    ],
)
def test_what_a_quote_states(text, value, unit, status):
    base = didso.BeliefBase(documents={"page": text})
    base.add("x", value, unit=unit, document="page", quote=text)
    assert base.proof().verify(base).status == status


@pytest.mark.parametrize(
    ("text", "quote", "value", "unit", "status"),
    [
        ("a dose of 5 mg", "a dose of 5", 5, "g", G),
        ("about 3 × 10⁸ of them", "about 3", 3, "", G),
        ("area 10² m", "area 102 m", 102, "", G),
        ("It was 85 % full", "was 85% full", 85, "%", V),
        ("cost—about $85—rose", "cost - about $85 - rose", 85, "USD", V),
        ("cost—about $85—rose", "cost-about $85-rose", 85, "USD", V),
        ("cost—about $85—rose", "about $85", 85, "USD", V),
        ("It was **$45** in May", "It was $45 in May", 45, "USD", V),
    ],
)
def test_a_quote_in_typeset_text(text, quote, value, unit, status):
    base = didso.BeliefBase(documents={"page": text})
    base.add("x", value, unit=unit, document="page", quote=quote)
    assert base.proof().verify(base).status == status


@pytest.mark.parametrize(
    ("column", "cell", "value", "unit", "status"),
    [
        ("price (EUR)", "5", 5, "USD", G),
        ("price (EUR)", "5", 5, "EUR", V),
        ("Revenue ($M)", "5", 5e6, "USD", V),
        ("Revenue ($M)", "5", 5, "USD million", V),
        ("Revenue ($M)", "5", 5, "", V),
        ("Revenue ($M)", "5", 5, "USD", U),
        ("weight_kg", "5", 5, "lb", G),
        ("weight_kg", "5", 5000, "g", V),
        ("price_min", "5", 5, "USD", V),
        ("n", "10-20", 10, "", U),
        ("n", "<5", 5, "", U),
        ("n", "—", 0, "", U),
        ("n", "1½", 1.5, "", V),
    ],
)
def test_what_a_cell_holds(column, cell, value, unit, status):
    base = didso.BeliefBase(documents={"table": f"item,{column}\nx,{cell}\n"})
    base.add("x", value, unit=unit, table="table", row="x", column=column)
    assert base.proof().verify(base).status == status


@pytest.mark.parametrize(
    ("formula", "unit", "text", "status", "warned"),
    [
        ("add_days(day, notice)", "", "", G, False),
        ("day + notice", "", "", G, False),
        ("add_months(day, notice)", "", "", G, False),
        ("add_days(day, notice * 7)", "", "It ends on February 14.", V, False),
        ("add_days(day, notice * 7)", "", "It ends on February 15.", U, True),
        ("add_days(day, 30)", "", "It ends 30 days after January 31.", V, False),
        ("add_days(day, 30)", "", "It ends on February 30, 2025.", G, False),
        ("rent * 12", "USD", "", U, True),
        ("way * 2", "km", "It is 20 miles.", V, True),
        ("way * 2", "km", "It is 20 km, or 12.4 miles.", V, False),
    ],
)
def test_spans_and_sentences_keep_their_units(formula, unit, text, status, warned):
    base = didso.BeliefBase()
    base.add("day", "2025-01-31", tool="t")
    for key, value, of in [("notice", 2, "weeks"), ("rent", 50, "USD/month"), ("way", 10, "km")]:
        base.add(key, value, unit=of, tool="t")
    base.derive("x", formula, unit=unit, text=text)
    verdict = base.proof("x").verify(base)
    assert (verdict.status, bool(verdict.warnings)) == (status, warned)


BILL = {
    "items": [{"qty": 2, "unit_price": 249.5}, {"qty": 3, "unit_price": 39.9}],
    "tax_rate": 0.0825,
    "currency": "USD",
}
PLAN = "It is a plan that is not safe at all. The eﬃcient market is calm."


@pytest.mark.parametrize(
    ("result", "reply", "untraced"),
    [
        (BILL, "Desks: $499.00. Lamps: $119.70. Subtotal $618.70.", 0),
        (BILL, "Subtotal $618.70, tax $51.04, total $669.74.", 0),
        (BILL, "Subtotal $618.70, tax $52.04.", 1),
        (BILL, "A desk is €249.50.", 1),
        ({"price_eur": 249.5}, "It is $249.50.", 1),
        ({"paid": 100, "currency": "USD", "got": 92, "to": "EUR"}, "$100 gave €92.", 0),
        ("a dose of 50 mg", "Take 50 g.", 1),
        ("a dose of 50 mg", "Take 50 milligrams.", 0),
        ("42 km", "It is 26.1 miles (42 km).", 0),
        ("42 km", "It is 28.1 miles (42 km).", 1),
        ({"temp": -15}, "It is -15°C, or 5.0°F.", 0),
        ({"temp": -15}, "It is -15°C, or 59°F.", 1),
        ("Total: 1 234,56 €", "It is €1,234.56.", 0),
        ("between $10 million and $15 million", "It is $10–15 million.", 0),
        ("(in millions)\nRevenue 4,512", "Revenue was $4.5 billion.", 0),
        ("(in thousands)\nRevenue 4,512", "Revenue was $4.5 billion.", 1),
        ({"rate": 0.00015}, "It is 1.5 × 10⁻⁴.", 0),
        (PLAN, 'It says "a plan that is safe at all".', 1),
        (PLAN, 'It says "the efficient market is calm".', 0),
        (PLAN, 'You could say "a plan that is safe at all".', 0),
        ("a mass of 1.989 × 10³⁰ kg", "It is 1.99 × 10^30 kg.", 0),
        ("a mass of 1.989 × 10³⁰ kg", "It is 1.99 × 10^31 kg.", 1),
        (PLAN, "It is likely $640.", 1),
    ],
)
def test_what_a_reply_is_traced_to(result, reply, untraced):
    verifier = didso.Verifier()
    with verifier.run("Help") as run:
        verifier.call("read", {}, lambda: result)
        run.finish(reply)
    assert [each.name for each in run.verdict.findings].count("untraced") == untraced
    assert untraced or not run.proof.steps or run.proof.verify().ok


@pytest.mark.parametrize(
    ("value", "unit", "recorded"),
    [(174.5, "EUR", True), (174.5, "USD", False), (19.99, "EUR", True), (1999, "EUR", False)],
)
def test_an_agent_cannot_give_what_it_saw_another_unit(value, unit, recorded):
    verifier = didso.Verifier()
    with verifier.run("Help") as run:
        verifier.call("fare", {}, lambda: {"price": 174.5, "fee_cents": 1999, "currency": "EUR"})
        answer = didso.BeliefBase().tool(run)("x", value, unit, seen_in="fare")
    assert answer.startswith("Recorded") == recorded


def test_a_framework_that_reads_the_tools_types_keeps_whole_numbers_whole():
    kind = typing.get_type_hints(didso.BeliefBase().tool(None))["value"]
    assert msgspec.convert(12345678901234567, kind) == 12345678901234567
