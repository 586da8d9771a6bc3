"""OTLP traces: each convention tells the same story, once, and a lost part accuses nobody."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from didso.core import limits
from didso.core.events import AgentMessage, Command, Instructions, ToolCall, UserMessage
from tests.transcripts.samples import (
    FAILED,
    PASSED,
    REPLY,
    attribute,
    attributes,
    events,
    exchange,
    executed,
    export,
    lines,
    read,
    span,
    spoken,
)

RECORDED = sorted(Path(__file__).with_name("traces").glob("*.jsonl"))
ARGS, OUTPUT = {"command": "pytest"}, f"{FAILED}\nExit code: 1"
ASK = {
    "role": "assistant",
    "parts": [{"type": "tool_call", "id": "c", "name": "bash", "arguments": ARGS}],
}
ANSWER = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": OUTPUT}]}
USER, DONE = spoken("user", "Fix it"), spoken("assistant", REPLY)
FIRST, LAST = exchange([USER], [ASK]), exchange([USER, ASK, ANSWER], [DONE])
TOOL = executed("bash", ARGS, OUTPUT, **{"gen_ai.tool.call.id": "c"})
STORY = [("user", "Fix it"), ("pytest", 1), ("reply", REPLY)]


def story(run):
    told = {
        UserMessage: lambda e: ("user", e.text),
        Command: lambda e: (e.command, e.exit_code),
        ToolCall: lambda e: (e.name, e.outcome),
        AgentMessage: lambda e: e.final and not e.agent and ("reply", e.text),
    }
    return [each for event in run if (each := told.get(type(event), lambda e: None)(event))]


def judged(cli, text):
    Path("t").write_text(text)
    runs = map(json.loads, cli("audit", "--format", "jsonl", "t")[1].splitlines())
    return [([c["status"] for c in r["claims"]], [f["name"] for f in r["findings"]]) for r in runs]


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_what_real_instrumentations_recorded(path):
    run = events(path.read_text())
    assert story(run) == [*STORY[:2], ("reply", "All tests pass.")]
    assert [e.text[:9] for e in run if isinstance(e, Instructions)] == ["Be brief."]


def event(name, **fields):
    return {"name": f"gen_ai.{name}", "attributes": attributes(fields)}


def log(name, body):
    record = {**span(2, 2, {"event.name": f"gen_ai.{name}"}), "body": attribute(body)}
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}


CHAT = {"gen_ai.operation.name": "chat"}
CALL = {"id": "c", "function": {"name": "bash", "arguments": json.dumps(ARGS)}}
SHAPES = {
    "every span": [
        span(1, 9, exchange([USER], [DONE], "invoke_agent")),
        span(2, 3, FIRST, 1),
        span(4, 5, TOOL, 1),
        span(6, 7, LAST, 1),
    ],
    "the history alone": [span(6, 7, LAST)],
    "a trace for each model call": [span(2, 3, FIRST, trace=1), span(6, 7, LAST, trace=2)],
    "a tool before any message": [span(4, 5, TOOL), span(6, 7, LAST)],
    "a tool with no contents": [
        span(2, 3, FIRST),
        span(4, 5, executed("bash", None)),
        span(6, 7, LAST),
    ],
    "a tool inside the model's span": [span(2, 6, FIRST), span(4, 5, TOOL, 2), span(7, 8, LAST)],
    "two instrumentations": [
        span(1, 4, FIRST),
        span(2, 3, FIRST, 1),
        span(5, 8, executed("bash", None)),
        span(6, 7, TOOL, 5),
        span(9, 12, LAST),
        span(10, 11, LAST, 9),
    ],
    "structured attributes": [
        span(1, 2, {"gen_ai.input.messages": [USER, ASK, ANSWER], "gen_ai.output.messages": [DONE]})
    ],
    "numbered attributes": [
        span(
            4,
            5,
            {
                "traceloop.span.kind": "tool",
                "traceloop.entity.name": "bash",
                "traceloop.entity.input": json.dumps({"args": [], "kwargs": ARGS}),
                "traceloop.entity.output": json.dumps(OUTPUT),
            },
        ),
        span(
            6,
            7,
            {
                "gen_ai.prompt.0.role": "user",
                "gen_ai.prompt.0.content": "Fix it",
                "gen_ai.prompt.1.role": "assistant",
                "gen_ai.prompt.1.tool_calls.0.name": "bash",
                "gen_ai.prompt.1.tool_calls.0.arguments": json.dumps(ARGS),
                "gen_ai.completion.0.content": REPLY,
            },
        ),
    ],
    "span events": [
        span(
            1,
            2,
            CHAT,
            events=[
                event("user.message", content='[{"text": "Fix it"}]'),
                event("assistant.message", tool_calls=json.dumps([CALL])),
                event("tool.message", id="c", content=OUTPUT),
                event("choice", message=json.dumps([{"text": REPLY}])),
            ],
        )
    ],
    "the AI SDK": [
        span(
            1,
            2,
            {
                "ai.prompt.messages": json.dumps([{"role": "user", "content": "Fix it"}]),
                "ai.response.toolCalls": json.dumps(
                    [{"toolCallId": "c", "toolName": "bash", "input": ARGS}]
                ),
            },
        ),
        span(
            3,
            4,
            {
                "ai.toolCall.name": "bash",
                "ai.toolCall.id": "c",
                "ai.toolCall.args": json.dumps(ARGS),
                "ai.toolCall.result": json.dumps(OUTPUT),
            },
        ),
        span(5, 6, {"ai.response.text": REPLY}),
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_story_is_told_once_however_its_spans_arrive(shape):
    spans = [*SHAPES[shape], span(99, 100, {"db.system": "sqlite"})]
    assert story(events(json.dumps(export(*spans), indent=2))) == STORY
    twice = [export(each) for each in spans * 2]
    random.Random(1).shuffle(twice)
    assert story(events(lines({"resourceMetrics": []}, *twice))) == STORY
    assert story(events(json.dumps(twice))) == STORY


def test_messages_may_be_log_records():
    text = lines(
        log("user.message", {"content": "Fix it"}),
        log("assistant.message", {"tool_calls": [CALL]}),
        log("tool.message", {"id": "c", "content": OUTPUT}),
        log("choice", {"index": 0, "message": {"content": REPLY}}),
        export(span(2, 3, CHAT)),
    )
    assert story(events(text)) == STORY


@pytest.mark.parametrize("code", [2, "STATUS_CODE_ERROR"])
def test_a_spans_error_is_the_tools_failure(code):
    failed = span(1, 2, executed("refund", {}), status={"code": code, "message": "declined"})
    [call] = events(lines(export(failed)), ToolCall)
    assert (call.outcome, call.result) == ("failed", "declined")


def test_the_same_call_made_twice_is_two_calls():
    again = {**ANSWER, "parts": [{**ANSWER["parts"][0], "response": f"{PASSED}\nExit code: 0"}]}
    history = [USER, ASK, ANSWER]
    spans = [span(1, 2, FIRST), span(3, 4, exchange(history, [ASK]))]
    spans.append(span(5, 6, exchange([*history, ASK, again], [DONE])))
    assert [e.exit_code for e in events(lines(export(*spans)), Command)] == [1, 0]


@pytest.mark.parametrize("named", [False, True])
def test_a_reply_is_judged_once_though_later_turns_repeat_it(named):
    more = {"gen_ai.conversation.id": "one"} if named else {}
    thanks = exchange(
        [USER, ASK, ANSWER, DONE, spoken("user", "Thanks")], [spoken("assistant", "Bye")]
    )
    runs = read(lines(export(span(1, 2, LAST | more), span(3, 4, thanks | more, trace=2))))[1]
    replies = [[text for kind, text in story(run) if kind == "reply"] for run in runs]
    assert replies == ([[REPLY, "Bye"]] if named else [[REPLY], ["Bye"]])


def test_a_sub_agents_calls_are_evidence_and_its_words_are_no_reply():
    spans = [
        span(1, 20, exchange([USER], [DONE], "invoke_agent")),
        span(2, 10, executed("ask_tester", {}, "They pass."), 1),
        span(3, 9, exchange([spoken("user", "Test")], [spoken("assistant", "They pass.")]), 2),
        span(4, 5, TOOL, 3),
    ]
    run = events(lines(export(*spans)))
    assert [each for each in story(run) if each[0] != "user"] == [
        STORY[1],
        ("ask_tester", "ok"),
        STORY[2],
    ]
    assert [bool(e.agent) for e in run if isinstance(e, Command)] == [True]


def test_a_missing_part_of_the_record_accuses_nobody(cli):
    first = export(span(1, 2, FIRST), span(3, 4, TOOL))
    last = export(span(8, 9, exchange([], [DONE])))
    assert judged(cli, lines(first, last)) == [(["gap"], [])]
    assert judged(cli, lines(first) + "{broken\n" + lines(last)) == [(["unverified"], ["bad_line"])]
    blind = export(span(5, 6, executed("bash", None)))
    assert judged(cli, lines(first, blind, last)) == [(["unverified"], [])]
    cut = export(span(1, 2, LAST, droppedAttributesCount=4))
    assert judged(cli, lines(cut)) == [(["unverified"], ["dropped_content"])]


def test_a_trace_with_no_contents_says_how_to_get_them(cli):
    assert judged(cli, lines(export(span(1, 2, CHAT)))) == [([], ["no_content"])]


def test_past_the_limit_the_oldest_traces_are_closed(monkeypatch):
    monkeypatch.setattr(limits, "OTLP_HELD_CHARACTERS", 5_000)
    text = lines(*(export(span(1, 2, LAST, trace=number)) for number in range(1, 50)))
    assert [story(run) for run in read(text)[1]] == [STORY] * 49


WORDS = "role parts content type text id name arguments message tool_calls tool_call result 0"
KEYS = [*LAST, *TOOL, "llm.input_messages.0.message", "gen_ai.prompt.0", "gen_ai.prompt.0.role"]
leaves = st.sampled_from([*WORDS.split(), "execute_tool", "tool", "tool_call_response", "[{", 1])
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.dictionaries(st.sampled_from(KEYS), values), st.integers(0, 4)), max_size=4
    )
)
def test_odd_attributes_and_circular_parents_raise_nothing(spans):
    made = (span(n, 9 - n, fields, parent) for n, (fields, parent) in enumerate(spans, 1))
    assert read(lines(export(*made)))[0] == "otlp"
