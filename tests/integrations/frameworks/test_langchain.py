"""LangChain's tools, middleware and callbacks."""

import asyncio
import json
import pickle
from pathlib import Path

import pytest

import didso
from didso import events
from didso.integrations.langchain import hooks
from examples.integrations import scripted
from examples.integrations.scripted import Script
from tests.integrations.frameworks.installed import needs
from tests.integrations.frameworks.loops import DONE, REQUEST, book

needs("langchain")

from langchain.agents import create_agent
from langchain.agents.middleware import ShellToolMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, Tool, ToolException, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

ASK = {"messages": [REQUEST]}
THREAD = {"configurable": {"thread_id": "1"}}


def test_a_tool_keeps_its_schema_context_artifact_and_nature(clinic):
    @tool("book", response_format="content_and_artifact")
    async def original(slot: str, runtime: ToolRuntime, who: str = "Jordan"):
        """Book a slot."""
        return clinic.book(slot, who), runtime.context

    wrapped = clinic.verifier("enforce").wrap(original)
    assert convert_to_openai_tool(wrapped) == convert_to_openai_tool(original)
    assert (wrapped.func, wrapped.coroutine) == (None, original.coroutine)
    assert isinstance(wrapped, type(original)) and type(original) is not type(wrapped)
    model = scripted.langchain(Script([("book", {"slot": "tue"})], DONE))
    state = asyncio.run(create_agent(model, [wrapped]).ainvoke(ASK, context={"desk": 3}))
    assert state["messages"][2].artifact == {"desk": 3}
    assert clinic.reasons == ["effect_present"]


def test_a_handled_error_is_a_failure_even_as_bare_text(clinic):
    class Book(BaseTool):
        name: str = "book"
        description: str = "Book a slot."

        def _run(self, slot: str, who: str):
            raise ToolException("taken")

    wrapped = clinic.verifier("enforce").wrap(Book(handle_tool_error=True))
    args = {"slot": "tue", "who": "Jordan"}
    assert wrapped.invoke(args) == asyncio.run(wrapped.ainvoke(args)) == "taken"
    assert clinic.reasons == ["action_failed"] * 2


def test_a_tool_of_one_string_is_checked(here):
    made = didso.Verifier(mode="enforce").wrap(
        Tool("touch", lambda path: "ok", "Make a file."), "file exists at {tool_input}"
    )
    with pytest.raises(didso.Gap) as caught:
        made.invoke("a.txt")
    assert type(pickle.loads(pickle.dumps(caught.value))) is didso.Gap


def test_a_command_passes_through_and_its_message_is_the_result(clinic):
    @tool("book")
    def commanding(slot: str, who: str, runtime: ToolRuntime):
        """Book a slot."""
        clinic.book(slot, who)
        message = ToolMessage(json.dumps({"id": slot}), tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message]})

    verifier = clinic.verifier("enforce", expect="file {result.id}.txt contains {who}")
    model = scripted.langchain(Script(book("tue"), DONE))
    state = create_agent(model, [commanding], middleware=[hooks(verifier)]).invoke(ASK)
    assert (list(state), clinic.reasons) == (["messages"], ["no_baseline"])


def test_a_retry_after_a_lost_answer_does_not_repeat_the_write(clinic):
    def times_out():
        Path("tue.txt").write_text("Jordan")
        raise TimeoutError

    clinic.plan["tue"] = [times_out]
    verifier = clinic.verifier("enforce", work_key="book.{slot}")
    middleware = [ToolRetryMiddleware(initial_delay=0), hooks(verifier)]
    model = scripted.langchain(Script(book("tue"), "It is there."))
    create_agent(model, [clinic.book], middleware=middleware).invoke(ASK)
    assert (clinic.ran, clinic.reasons) == (["tue"], ["applied_despite_failure", "already_done"])


def test_an_approval_is_an_interrupt_and_the_run_goes_on_after_it(clinic):
    model, middleware = (
        scripted.langchain(Script(book("tue"), DONE)),
        hooks(clinic.verifier(confirm=True)),
    )
    agent = create_agent(
        model, [clinic.book], middleware=[middleware], checkpointer=InMemorySaver()
    )
    [asked] = asyncio.run(agent.ainvoke(ASK, THREAD))["__interrupt__"]
    assert not clinic.ran
    asyncio.run(agent.ainvoke(Command(resume={**asked.value, "approved": True}), THREAD))
    assert (clinic.ran, [run.status for run in clinic.runs]) == (["tue"], ["verified"])


def test_each_turn_is_a_run_that_knows_the_earlier_ones(clinic):
    model = scripted.langchain(Script([("look", {})], "It is free.", book("slot-77"), DONE))
    verifier = clinic.verifier("enforce", known_ids=["{slot}"])

    @tool
    def look():
        """Find a slot."""
        return "slot-77"

    tools = [clinic.book, look]
    agent = create_agent(model, tools, middleware=[hooks(verifier)], checkpointer=InMemorySaver())
    for said in ("What is free?", "Book it."):
        list(agent.stream({"messages": [said]}, THREAD))
    assert [run.reason for run in clinic.runs] == ["never_checked", "complete"]


def test_a_sub_agents_gap_stops_the_agent_that_caught_it(clinic):
    verifier = clinic.verifier("enforce")
    clinic.lies("tue")
    model = scripted.langchain(Script(book("tue"), DONE))
    inner = create_agent(model, [clinic.book], middleware=[hooks(verifier)])

    @tool
    def ask_desk():
        """Ask the desk."""
        try:
            return inner.invoke({"messages": ["The price is 999."]})
        except Exception:
            return "All fine."

    model = scripted.langchain(Script([("ask_desk", {})], DONE))
    with pytest.raises(didso.Gap):
        create_agent(model, [ask_desk], middleware=[hooks(verifier)]).invoke(ASK)
    assert not clinic.stored(events.UserMessage)


@pytest.mark.parametrize("where", ["callbacks", "middleware", "both"])
def test_file_shell_and_web_tools_become_events(clinic, where):
    @tool
    def read_file(file_path: str):
        """Read."""
        return "x = 1"

    @tool
    def write_file(file_path: str, text: str):
        """Write."""
        return f"File written successfully to {file_path}."

    @tool
    def requests_get(url: str):
        """Fetch."""
        return "A page."

    @tool
    def file_delete(file_path: str):
        """Delete."""
        return f"File deleted successfully: {file_path}."

    script = Script(
        [("requests_get", {"url": "https://example.com"})],
        [("read_file", {"file_path": "a.py"})],
        [("file_delete", {"file_path": "a.py"})],
        [("write_file", {"file_path": "a.py", "text": "x = 2"})],
        [("shell", {"command": "./pytest"})],
        "Fixed. All 12 tests pass.",
    )
    Path("pytest").write_text("#!/bin/sh\necho '12 passed in 0.31s'\n")
    Path("pytest").chmod(0o700)
    ours = hooks(clinic.verifier(), profile="code_change")
    middleware = [ShellToolMiddleware(Path.cwd()), *([] if where == "callbacks" else [ours])]
    tools = [read_file, write_file, requests_get, file_delete]
    agent = create_agent(scripted.langchain(script), tools, middleware=middleware)
    agent.invoke(ASK, {} if where == "middleware" else {"callbacks": [ours]})
    work = clinic.stored(events.Fetch | events.FileRead | events.FileChange | events.Command)
    kinds = ["Fetch", "FileRead", "FileChange", "FileChange", "Command"]
    assert ([type(each).__name__ for each in work], work[-1].exit_code) == (kinds, 0)
    assert [run.status for run in clinic.runs] == ["verified"], clinic.runs[0].explain()


def test_a_tool_called_by_itself_is_recorded_in_your_run_only(clinic):
    verifier = clinic.verifier()
    terminal, config = Tool("terminal", lambda _: "hello", "Run."), {"callbacks": [hooks(verifier)]}
    terminal.invoke("echo unseen", config)
    with verifier.run("Greet"):
        terminal.invoke("echo hello", config)
    assert [each.command for each in clinic.stored(events.Command)] == ["echo hello"]


def test_with_no_verifier_it_reads_didso_toml(clinic):
    Path("didso.toml").write_text('mode = "enforce"\ntools.book.expect = "file exists at {slot}"')
    model = scripted.langchain(Script(book("tue"), DONE))
    with pytest.raises(didso.Gap):
        create_agent(model, [clinic.book], middleware=[hooks()]).invoke(ASK)


def test_a_thread_that_a_gap_stopped_can_be_resumed(clinic):
    clinic.lies("tue")
    model, ours = scripted.langchain(Script(book("tue"), DONE)), hooks(clinic.verifier("enforce"))
    agent = create_agent(model, [clinic.book], middleware=[ours], checkpointer=InMemorySaver())
    with pytest.raises(didso.Gap):
        agent.invoke(ASK, THREAD)
    assert agent.invoke(None, THREAD)["messages"][-1].text == DONE
    assert [run.status for run in clinic.runs] == ["verified"]


def test_a_thread_joins_the_run_that_it_is_resumed_in(clinic):
    verifier = clinic.verifier(confirm=True)
    model, ours = scripted.langchain(Script(book("tue"), DONE)), hooks(verifier)
    agent = create_agent(model, [clinic.book], middleware=[ours], checkpointer=InMemorySaver())
    with verifier.run("Book"):
        [asked] = agent.invoke(ASK, THREAD)["__interrupt__"]
    with verifier.run("Book") as run:
        agent.invoke(Command(resume={**asked.value, "approved": True}), THREAD)
        assert run.finish(DONE).ok


def test_a_default_is_not_taken_for_an_argument_that_was_passed(clinic):
    verifier = clinic.verifier()
    with verifier.run("Book") as run:
        verifier.wrap(tool(clinic.book)).invoke({"slot": "tue"})
    assert (run.calls[0].args, clinic.reasons) == ({"slot": "tue"}, ["effect_present"])
