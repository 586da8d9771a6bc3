"""Pydantic AI's toolsets, deferred calls and outputs."""

import asyncio

from didso.integrations.pydantic_ai import capability
from examples.integrations import scripted
from examples.integrations.scripted import Script
from tests.integrations.frameworks import loops
from tests.integrations.frameworks.installed import needs
from tests.integrations.frameworks.loops import DONE, REQUEST, book

needs("pydantic_ai")

from pydantic import BaseModel
from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, RunContext, Tool, ToolReturn
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import FunctionToolset


def run(agent, *given, **settings):
    return asyncio.run(agent.run(*given, **settings))


def test_a_tool_keeps_its_schema_context_and_result(clinic):
    def book(ctx: RunContext[str], slot: str, who: str = "Jordan"):
        """Book a slot."""
        return ToolReturn(clinic.book(slot, who), metadata=ctx.deps)

    original = Tool(book)
    wrapped = clinic.verifier("enforce").wrap(original)
    assert (wrapped.tool_def, wrapped.function_schema.is_async) == (original.tool_def, False)
    agent = Agent(scripted.pydantic_ai(Script([("book", {"slot": "tue"})], DONE)), tools=[wrapped])
    assert run(agent, REQUEST, deps="Desk 3").all_messages()[2].parts[0].metadata == "Desk 3"
    assert clinic.reasons == ["effect_present"]


def test_a_model_as_the_one_parameter_gives_its_fields(clinic):
    class Booking(BaseModel):
        slot: str
        who: str

    def book(booking: Booking):
        return clinic.book(booking.slot, booking.who)

    script = Script(loops.book("tue"), DONE)
    agent = Agent(scripted.pydantic_ai(script), toolsets=[FunctionToolset([book])])
    run(agent, REQUEST, capabilities=[capability(clinic.verifier())])
    assert clinic.reasons == ["effect_present"]


def test_corrections_spend_no_retries_and_tool_failed_is_honest(clinic):
    def refuses():
        raise ToolFailed("taken")

    clinic.lies("tue", 3)
    clinic.plan["tue"].append(refuses)
    loops.pydantic_ai(Script(*[book("tue")] * 5, DONE), [clinic.book], clinic.verifier())
    assert clinic.reasons == [*["effect_missing"] * 3, "action_failed", "effect_present"]


def test_a_deferred_call_passes_through_and_is_checked_when_resumed(clinic):
    def book(ctx: RunContext, slot: str, who: str):
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return clinic.book(slot, who)

    agent = Agent(
        scripted.pydantic_ai(Script(loops.book("tue"), DONE)),
        tools=[book],
        output_type=[str, DeferredToolRequests],
        capabilities=[capability(clinic.verifier("enforce", work_key="book.{slot}"))],
    )
    paused = run(agent, REQUEST)
    assert not clinic.runs
    approved = paused.output.build_results(approve_all=True)
    run(agent, message_history=paused.all_messages(), deferred_tool_results=approved)
    assert (clinic.reasons, clinic.runs[0].ok) == (["action_failed", "effect_present"], True)


def test_a_structured_output_is_the_reply(clinic):
    class Reply(BaseModel):
        text: str

    clinic.lies("tue")
    script = Script(book("tue"), [("final_result", {"text": DONE})])
    ours = capability(clinic.verifier("monitor"))
    agent = Agent(scripted.pydantic_ai(script), tools=[clinic.book], output_type=Reply)
    assert run(agent, REQUEST, capabilities=[ours]).output == Reply(text=DONE)
    assert clinic.runs[0].status == "gap"


def test_a_streamed_reply_is_checked(clinic):
    from pydantic_ai.models.test import TestModel

    async def stream():
        async with agent.run_stream(REQUEST) as result:
            return await result.get_output()

    clinic.lies("a")  # The slot that this model makes up.
    ours = capability(clinic.verifier("monitor"))
    agent = Agent(TestModel(custom_output_text=DONE), tools=[clinic.book], capabilities=[ours])
    assert (asyncio.run(stream()), [each.status for each in clinic.runs]) == (DONE, ["gap"])
