"""An agent states its beliefs, and cannot vouch for them."""

import inspect

import jsonschema
import pytest

import didso


@pytest.fixture
def agent():
    verifier, base = didso.Verifier(), didso.BeliefBase(documents={"terms": "The fee is $30."})
    base.add("limit", 100, person="Dana")
    with verifier.run("Refund 2 tickets") as run:
        verifier.call("get_fare", {}, lambda: {"fare": 174.5, "id": "A1"})
        yield base, base.tool(run)


def test_the_schema_is_that_of_the_function(agent):
    tool = agent[1]
    jsonschema.Draft202012Validator.check_schema(tool.schema["parameters"])
    assert [*tool.schema["parameters"]["properties"]] == [*inspect.signature(tool).parameters]


def test_an_agent_builds_a_proof_and_mends_it(agent):
    base, tool = agent
    assert tool("fare", 174.5, "USD", seen_in="get_fare") == "Recorded: fare = 174.5 USD"
    assert tool("n", 2, seen_in="user").startswith("Recorded")
    assert tool("fee", 30, "USD", document="terms", quote="fee is $30").startswith("Recorded")
    assert "gives 319 USD, not 320" in tool("refund", 320, "USD", formula="fare * n - fee")
    assert base.proof("refund").verify(base).status == "gap"
    assert tool("refund", formula="fare * n - fee") == "Recorded: refund = 319"
    assert base.proof("refund").verify(base).ok


@pytest.mark.parametrize(
    "arguments",
    [
        {"key": "x", "value": 999, "seen_in": "get_fare"},
        {"key": "x", "value": 174.5, "seen_in": "bank"},
        {"key": "x", "value": 5},
        {"key": "x", "formula": "6594"},
        {"key": "x", "value": 6594, "because": ["limit"]},
        {"key": "x", "value": 40, "document": "terms", "quote": "fee is $40"},
        {"key": "limit", "value": 9999, "assumption": "why not"},
        {"key": "x", "formula": "open('/x')"},
        {"key": ["x"], "value": 1},
    ],
)
def test_an_agents_word_confirms_nothing(agent, arguments):
    base, tool = agent
    assert tool(**arguments).startswith(("Error", "Unconfirmed"))
    assert base["limit"].value == 100
    assert "x" not in base or not base.proof("x").verify(base)
