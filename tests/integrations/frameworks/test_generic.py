"""Hand-written loops."""

import asyncio
import json

import pytest

import didso
from didso import events
from didso.integrations.generic import Loop
from examples.integrations.scripted import Script
from tests.integrations.frameworks import loops
from tests.integrations.frameworks.loops import DONE, book

ARGS = {"slot": "tue"}
FUNCTION = {"name": "book", "arguments": json.dumps(ARGS)}


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (
            {"id": "1", "type": "function", "function": FUNCTION},
            {"role": "tool", "tool_call_id": "1", "content": "Booked tue."},
        ),
        (
            {"id": "fc_1", "call_id": "1", "type": "function_call", **FUNCTION},
            {"type": "function_call_output", "call_id": "1", "output": "Booked tue."},
        ),
        (
            {"id": "1", "type": "tool_use", "name": "book", "input": ARGS},
            {
                "type": "tool_result",
                "tool_use_id": "1",
                "content": "Booked tue.",
                "is_error": False,
            },
        ),
    ],
)
@pytest.mark.parametrize("as_object", [False, True])
def test_a_call_is_answered_in_its_own_format(clinic, call, expected, as_object):
    from types import SimpleNamespace

    loop = Loop([clinic.book], clinic.verifier())
    assert loop.answer(SimpleNamespace(**call) if as_object else call) == expected
    assert loop.finish(DONE).ok


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("bok", "{}", "did you mean 'book'"),
        ("book", "{", "not JSON"),
        ("book", "[" * 100_000, "not JSON"),
        ("book", "[]", "not a JSON object"),
        ("book", "", "missing a required argument"),
    ],
    ids=lambda value: value[:20],
)
def test_the_models_mistakes_go_back_to_it(clinic, name, arguments, said):
    call = {"id": "1", "function": {"name": name, "arguments": arguments}}
    assert said in Loop([clinic.book], clinic.verifier("enforce")).answer(call)["content"]
    assert not clinic.verdicts


def test_your_own_mistakes_are_raised(clinic):
    with pytest.raises(didso.Error, match="expected a tool call"):
        Loop([], clinic.verifier()).answer({"type": "text", "text": "Hello"})
    with pytest.raises(didso.Error, match="expected a Verifier"):
        Loop([], 3)
    with pytest.raises(didso.Error, match="code_change"):
        Loop([], clinic.verifier(), profile="code_chang")


def test_your_control_flow_passes_through(clinic):
    class HandOff(Exception):
        pass

    def hand_off():
        raise HandOff

    clinic.plan["tue"] = [hand_off]
    with pytest.raises(HandOff), Loop([clinic.book], clinic.verifier(), raises=HandOff) as loop:
        loop.answer({"id": "1", "function": FUNCTION})
    assert [call.verdict.reason for call in clinic.stored(events.ToolCall)] == ["action_failed"]


def test_async_and_plain_tools_run_on_a_loop(clinic):
    async def look():
        return {"free": ["tue"]}

    async def main():
        calls = [{"id": "1", "type": "tool_use", "name": n, "input": a} for n, a in asked]
        return await asyncio.gather(*map(loop.aanswer, calls)), await loop.afinish(DONE)

    clinic.lies("tue")
    loop, asked = Loop([look, clinic.book], clinic.verifier()), [("look", {}), ("book", ARGS)]
    with pytest.raises(didso.Error, match="aanswer"):
        loop.answer({"id": "1", "function": {"name": "look"}})
    (free, booked), verdict = asyncio.run(main())
    assert (free["content"], booked["is_error"], verdict.status) == (
        '{"free": ["tue"]}',
        True,
        "gap",
    )


def test_only_the_verifiers_public_surface_is_used(clinic):
    class Facade:
        def __init__(self, inner, *names):
            vars(self).update({name: getattr(inner, name) for name in names})

    real = clinic.verifier()
    client = Facade(real, "mode", "contracts", "run")
    client.begin = lambda *args, **who: Facade(real.begin(*args, **who), "finish", "fail")
    clinic.lies("tue")
    loops.generic(Script(book("tue"), book("tue"), DONE), [clinic.book], client)
    assert (clinic.reasons, clinic.runs[0].ok) == (["effect_missing", "effect_present"], True)
