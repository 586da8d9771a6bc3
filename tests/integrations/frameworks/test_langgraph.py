"""LangGraph's nodes, interrupts and resumed threads."""

import asyncio
from pathlib import Path
from typing import Annotated, TypedDict

import pytest

import didso
from didso.integrations.langgraph import verify
from examples.integrations import scripted
from examples.integrations.scripted import Script
from tests.integrations.frameworks import loops
from tests.integrations.frameworks.installed import needs
from tests.integrations.frameworks.loops import DONE, REQUEST, book

needs("langgraph")

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

ASK = {"messages": [REQUEST]}
THREAD = {"configurable": {"thread_id": "1"}}
BOOKING = {"slot": "tue", "who": "Jordan"}


class Booking(TypedDict, total=False):
    slot: str
    who: str
    receipt: str


def single(node, state=Booking, **settings):
    builder = StateGraph(state).add_node("only", node, **settings).add_edge(START, "only")
    return builder.compile(InMemorySaver())


def paused(clinic, *slots, **terms):
    script = Script(book(*slots), DONE)
    graph = loops.graph_of(script, [clinic.book], InMemorySaver())
    graph = verify(graph, clinic.verifier(confirm=True, **terms))
    return script, graph, graph.invoke(ASK, THREAD)["__interrupt__"][0].value


def resume(graph, answer):
    found = graph.invoke(Command(resume=answer), THREAD).get("__interrupt__")
    return found and found[0].value


def test_a_yes_lets_the_call_that_was_shown_through(clinic, cli):
    _, graph, asked = paused(clinic, "tue")
    assert (asked["tool"], asked["args"], clinic.ran) == ("book", BOOKING, [])
    assert not resume(graph, {**asked, "approved": True, "by": "kim"})
    assert (clinic.ran, clinic.runs[0].status) == (["tue"], "verified")
    assert "approved by kim" in cli("ledger", "export", "--store", "didso.db")[1]


@pytest.mark.parametrize("answer", [lambda asked: {**asked, "approved": False}, lambda _: False])
def test_a_no_reaches_the_model(clinic, answer):
    script, graph, asked = paused(clinic, "tue")
    assert not resume(graph, answer(asked))
    assert not clinic.ran and "said no" in script.heard[0]


@pytest.mark.parametrize(
    "answer", [True, "yes", {"approved": True}, {"approved": True, "token": "x"}]
)
def test_a_yes_that_names_no_question_is_asked_again(clinic, answer):
    _, graph, _ = paused(clinic, "tue")
    again = resume(graph, answer)
    assert not clinic.ran
    assert not resume(graph, {**again, "approved": True})
    assert clinic.ran == ["tue"]


def test_a_yes_does_not_outlive_the_state_that_was_shown(clinic):
    _, graph, asked = paused(clinic, "tue")
    Path("tue.txt").write_text("Sam")
    assert resume(graph, {**asked, "approved": True})
    assert not clinic.ran


def test_each_of_two_calls_in_one_node_needs_its_own_yes(clinic):
    _, graph, asked = paused(clinic, "tue", "wed", work_key="book.{slot}")
    approved = set()
    for _ in range(6):
        approved.add(asked["args"]["slot"])
        if not (asked := resume(graph, {**asked, "approved": True})):
            break
        assert set(clinic.ran) <= approved
    assert (asked, sorted(clinic.ran), approved) == (None, ["tue", "wed"], {"tue", "wed"})


def test_a_policys_question_is_an_interrupt_too(clinic):
    graph = loops.graph_of(Script(book("tue"), DONE), [clinic.book], InMemorySaver())
    graph = verify(graph, clinic.verifier("enforce", {"policy": []}))
    [asked] = graph.invoke(ASK, THREAD)["__interrupt__"]
    resume(graph, {**asked.value, "approved": True})
    assert (clinic.ran, clinic.runs[0].status) == (["tue"], "verified"), clinic.runs[0].explain()


def test_with_no_checkpointer_the_call_is_refused(clinic):
    loops.langgraph(
        Script(book("tue"), "I could not."), [clinic.book], clinic.verifier(confirm=True)
    )
    assert (clinic.ran, clinic.reasons) == ([], ["not_confirmed"])


def test_a_tools_own_interrupt_passes_and_the_resumed_node_repeats_nothing(clinic):
    def ask(question: str) -> str:
        """Ask the user."""
        return interrupt(question)

    script = Script([*book("tue"), ("ask", {"question": "More?"})], DONE)
    graph = loops.graph_of(script, [clinic.book, ask], InMemorySaver())
    graph = verify(graph, clinic.verifier("enforce", work_key="{call.id}", reuse_result=True))
    assert graph.invoke(ASK, THREAD)["__interrupt__"][0].value == "More?"
    resume(graph, "No.")
    assert (clinic.ran, script.heard) == (["tue"], ["Booked tue.", "No."])
    assert [run.status for run in clinic.runs] == ["verified"]


def test_a_tool_node_keeps_injected_state_out_of_the_record(clinic):
    def book(slot: str, who: str, state: Annotated[dict, InjectedState]) -> str:
        """Book a slot."""
        return clinic.book(slot, who) + str(len(state["messages"]))

    verifier = clinic.verifier()
    graph = single(verify(ToolNode([book]), verifier), MessagesState)
    asked = scripted.langchain(Script(loops.book("tue"))).invoke("")
    with verifier.run("") as run:
        assert graph.invoke({"messages": [asked]}, THREAD)["messages"][-1].text == "Booked tue.1"
    assert (run.calls[0].args, run.calls[0].verdict.ok) == (BOOKING, True)


def test_a_streamed_async_graph_with_callbacks_of_its_own_is_followed(clinic):
    graph = verify(loops.graph_of(Script(book("tue"), DONE), [clinic.book]), clinic.verifier())

    async def stream():
        from langchain_core.callbacks import BaseCallbackHandler

        config = {"callbacks": [BaseCallbackHandler()]}
        return [each async for each in graph.astream(ASK, config, stream_mode="updates")]

    assert len(asyncio.run(stream())) == 3
    assert [run.status for run in clinic.runs] == ["verified"]


@pytest.mark.parametrize("mode", ["enforce", "correct"])
def test_a_nodes_gap_is_raised_and_not_retried(clinic, mode):
    @verify(verifier=clinic.verifier(mode))
    def book(state: Booking, config: RunnableConfig):
        assert config["configurable"]["thread_id"] == "1"
        return {"receipt": clinic.book(state["slot"])}

    clinic.lies("tue")
    graph = single(book, retry_policy=RetryPolicy(initial_interval=0, retry_on=Exception))
    with pytest.raises(didso.Gap):
        graph.invoke(BOOKING, THREAD)
    assert clinic.ran == ["tue"]
    assert graph.invoke(BOOKING, THREAD)["receipt"] == "Booked tue."


def test_a_nodes_gap_is_a_message_where_the_state_has_messages(clinic):
    class State(MessagesState):
        slot: str
        who: str
        receipt: str

    @verify(verifier=clinic.verifier(), name="book")
    async def node(state):
        return {"receipt": "Booked."}

    state = asyncio.run(single(node, State).ainvoke(BOOKING, THREAD))
    assert "receipt" not in state and "book is not confirmed" in state["messages"][0].text


@pytest.mark.parametrize("reuse", [False, True])
def test_a_node_that_is_run_again_skips_finished_work(clinic, reuse):
    verifier = clinic.verifier("enforce", work_key="book.{slot}", reuse_result=reuse)
    node = verify(lambda state: {"receipt": clinic.book(state["slot"])}, verifier, name="book")
    single(node).invoke(BOOKING, THREAD)
    assert ("receipt" in single(node).invoke(BOOKING, THREAD), clinic.ran) == (reuse, ["tue"])
