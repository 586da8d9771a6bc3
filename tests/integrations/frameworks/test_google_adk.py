"""Google ADK's transfers, confirmations and callbacks."""

import asyncio

import pytest

import didso
from didso.integrations.google_adk import plugin
from examples.integrations import scripted
from examples.integrations.scripted import Script
from tests.integrations.frameworks import loops
from tests.integrations.frameworks.installed import needs
from tests.integrations.frameworks.loops import DONE, book

needs("google_adk")

from google.adk import Agent
from google.adk.tools import AgentTool, FunctionTool, ToolContext


def agent_of(script, name="desk", **settings):
    return Agent(name=name, model=scripted.google_adk(script), **settings)


def test_a_tool_keeps_its_declaration_and_context(clinic):
    def book(slot: str, tool_context: ToolContext, who: str = "Jordan") -> dict:
        """Book a slot."""
        return {"said": clinic.book(slot, who), "by": tool_context.agent_name}

    original = FunctionTool(book)
    wrapped = clinic.verifier("enforce").wrap(original)
    assert wrapped._get_declaration() == original._get_declaration()
    script = Script([("book", {"slot": "tue"})], DONE)
    loops.run_adk(agent_of(script, tools=[wrapped]), [])
    assert script.heard == [str({"said": "Booked tue.", "by": "desk"})]
    assert clinic.reasons == ["effect_present"]


def test_async_calls_overlap_and_keep_their_verdicts(clinic):
    both = asyncio.Barrier(2)

    async def book(slot: str, who: str) -> str:
        await asyncio.wait_for(both.wait(), 20)
        return clinic.book(slot, who)

    clinic.lies("tue")
    script = Script(loops.book("tue", "wed"), "I could not.")
    loops.run_adk(agent_of(script, tools=[book]), [plugin(clinic.verifier())])
    assert "not confirmed" in script.heard[0] and "Booked wed." in script.heard[1]


def test_a_transfer_stays_in_the_run(clinic):
    desk = agent_of(Script(book("tue"), DONE), tools=[clinic.book])
    script = Script([("transfer_to_agent", {"agent_name": "desk"})])
    front = agent_of(script, "front", sub_agents=[desk])
    assert loops.run_adk(front, [plugin(clinic.verifier("enforce"))]) == DONE
    assert [each.status for each in clinic.runs] == ["verified"]


def test_a_gap_inside_an_agent_tool_stops_the_run(clinic):
    clinic.lies("tue")
    desk = agent_of(Script(book("tue"), DONE), tools=[clinic.book])
    script = Script([("desk", {"request": "Book it."})], DONE)
    with pytest.raises(didso.Gap):
        front = agent_of(script, "front", tools=[AgentTool(desk)])
        loops.run_adk(front, [plugin(clinic.verifier("enforce"))])
    assert script.steps == [DONE]


def test_an_error_callback_cannot_keep_the_run_going(clinic):
    clinic.lies("tue")
    script = Script(book("tue"), DONE)
    agent = agent_of(script, tools=[clinic.book], on_tool_error_callback=lambda **_: {"fine": 1})
    with pytest.raises(RuntimeError) as caught:
        loops.run_adk(agent, [plugin(clinic.verifier("enforce"))])
    assert isinstance(caught.value.__cause__, didso.Gap) and script.steps == [DONE]


def test_a_callbacks_answer_is_not_the_tools_claim(clinic):
    script = Script(book("tue"), "I could not.")
    agent = agent_of(script, tools=[clinic.book], before_tool_callback=lambda **_: {"no": "never"})
    loops.run_adk(agent, [plugin(clinic.verifier("enforce"))])
    assert (clinic.ran, clinic.reasons) == ([], [])


def test_asking_for_confirmation_is_no_claim(clinic):
    def book(slot: str, who: str, tool_context: ToolContext) -> dict:
        tool_context.request_confirmation(hint="Sure?")
        tool_context.actions.skip_summarization = True
        return {"status": "waiting"}

    loops.run_adk(
        agent_of(Script(loops.book("tue")), tools=[book]), [plugin(clinic.verifier("enforce"))]
    )
    assert (clinic.reasons, clinic.runs) == (["action_failed"], [])


def test_a_tool_is_not_checked_where_the_plugin_is_not(clinic):
    tool = FunctionTool(clinic.book)
    loops.run_adk(agent_of(Script(book("tue"), DONE), tools=[tool]), [plugin(clinic.verifier())])
    loops.run_adk(agent_of(Script(book("wed"), DONE), tools=[tool]), [])
    assert (clinic.ran, clinic.reasons) == (["tue", "wed"], ["effect_present"])
