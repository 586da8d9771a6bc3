"""The SDK's client through `didso mcp`, on each transport and in both eras of the protocol."""

import contextlib
from pathlib import Path

import anyio
import pytest
from mcp import Client, MCPError, types

from tests.proxy.notes_server import server as direct
from tests.proxy.rig import NOTES, SAVE, listening, proxied, text, verdicts

pytestmark = pytest.mark.anyio
CONTRACTS = f"""{SAVE}
[tools.dictate]
expect = "file {{path}} contains Title"
caps = [{{ most = 2, per = "day" }}]

[tools.remember]
reads.note = {{ tool = "recall", params = {{ key = "{{key}}" }}, absent = "no such note" }}
effect = "after.note == args.text"
"""


async def until(condition):
    with anyio.fail_after(20):
        while not condition():
            await anyio.sleep(0.02)


@pytest.mark.parametrize("era", ["legacy", "auto"])
@pytest.mark.parametrize(
    ("over", "upstream"), [("stdio",) * 2, ("http", "stdio"), ("stdio", "http")]
)
async def test_a_session(here, over, upstream, era):
    """One long test, as each start of three interpreters takes seconds."""
    Path("didso.toml").write_text(CONTRACTS)
    dictated = ["Hello", "lie"]

    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"text": dictated.pop(0)})

    async def sample(context, params):
        content = types.TextContent(type="text", text="Title")
        return types.CreateMessageResult(role="assistant", content=content, model="m")

    async with contextlib.AsyncExitStack() as stack:
        server = NOTES
        if upstream == "http":
            server = [stack.enter_context(listening([*NOTES, "--http"]))]
        asking = {"elicitation_callback": elicit, "sampling_callback": sample}
        client = await stack.enter_async_context(proxied(server, over=over, mode=era, **asking))
        await all_else_is_unchanged(
            client, await stack.enter_async_context(Client(direct, mode=era))
        )
        await calls_are_verified(client)
        await a_call_that_asks_for_input_is_one_call(client)
        await a_cancellation_arrives(client)
    assert verdicts() == [
        "count unverified never_checked record",
        *["save verified effect_present read"] * 2,
        "save gap effect_missing read",
        "save unverified action_failed read",
        "save blocked source_unreadable read",
        "remember verified effect_present same_server",
        "remember gap effect_missing same_server",
        "dictate verified effect_present read",
        "dictate gap effect_missing read",
        "dictate blocked denied read",
        "save unverified applied_despite_failure read",
    ]


async def all_else_is_unchanged(client, unproxied):
    assert client.protocol_version == unproxied.protocol_version
    assert client.instructions == "Keep notes."
    for ask in (
        lambda c: c.list_tools(),
        lambda c: c.list_resources(),
        lambda c: c.read_resource("note://motto"),
        lambda c: c.list_prompts(),
        lambda c: c.get_prompt("summarise", {"topic": "cats"}),
    ):
        assert await ask(client) == await ask(unproxied)
    steps = []

    async def progress(done, total, message):
        steps.append(done)

    counted = await client.call_tool("count", progress_callback=progress)
    await until(lambda: len(steps) == 3)
    assert (counted.structured_content, steps) == ({"result": 3}, [1, 2, 3])


async def calls_are_verified(client):
    for arguments in ({"path": "a", "text": "Zoë"}, {"path": "b"}):
        saved = await client.call_tool("save", arguments)
        assert (saved.is_error, saved.structured_content) == (False, {"result": "Saved."})
    lied = await client.call_tool("save", {"path": "a", "text": "lie"})
    assert lied.is_error and "save is not confirmed" in text(lied) and "Saved." not in text(lied)
    refused = await client.call_tool("save", {"path": "a", "text": "refuse"})
    assert refused.is_error and text(refused).endswith("The disk is full.")
    outside = await client.call_tool("save", {"path": "../outside", "text": "x"})
    assert outside.is_error and "outside the root" in text(outside)
    assert not Path("../outside").exists()
    assert not (await client.call_tool("remember", {"key": "k", "text": "v"})).is_error
    assert (await client.call_tool("remember", {"key": "k", "text": "lie"})).is_error


async def a_call_that_asks_for_input_is_one_call(client):
    results = [await client.call_tool("dictate", {"path": path}) for path in "cde"]
    assert [each.is_error for each in results] == [False, True, True]
    assert Path("c").read_text() == "Title: Hello"


async def a_cancellation_arrives(client):
    async with anyio.create_task_group() as group:
        group.start_soon(client.call_tool, "save", {"path": "h", "text": "hang"})
        await until(Path("h").exists)
        group.cancel_scope.cancel()
    await until(Path("cancelled").exists)
    await until(lambda: "applied_despite" in verdicts()[-1])


@pytest.mark.parametrize(("over", "era"), [("stdio", "auto"), ("http", "legacy"), ("http", "auto")])
async def test_a_server_that_dies_gives_an_error(here, over, era):
    Path("didso.toml").write_text(SAVE)
    async with proxied(NOTES, over=over, mode=era) as client:
        with pytest.raises(MCPError, match="exited with code 7"):
            await client.call_tool("save", {"path": "a", "text": "die"})
    assert verdicts() == ["save unverified applied_despite_failure read"]


async def test_a_server_at_a_url_that_dies_gives_an_error(here):
    Path("didso.toml").write_text(SAVE)
    with listening([*NOTES, "--http"]) as url:
        async with proxied([url], mode="legacy") as client:
            for _ in range(2):
                with anyio.fail_after(20), pytest.raises(MCPError):
                    await client.call_tool("save", {"path": "a", "text": "die"})
    assert verdicts()[0] == "save unverified applied_despite_failure read"


async def test_parallel_calls_keep_their_own_verdicts(here):
    Path("didso.toml").write_text(SAVE)
    failed = {}

    async def call(client, number):
        arguments = {"path": str(number), "text": "lie" if number % 3 else "true"}
        failed[number] = (await client.call_tool("save", arguments)).is_error

    async with proxied(NOTES, over="http") as client, anyio.create_task_group() as group:
        for number in range(30):
            group.start_soon(call, client, number)
    assert failed == {number: bool(number % 3) for number in range(30)}
