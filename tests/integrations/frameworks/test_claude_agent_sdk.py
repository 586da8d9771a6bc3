"""The Claude Agent SDK's built-in tools and permissions, in its real program."""

import asyncio
from pathlib import Path

import didso
from didso import events
from didso.integrations.claude_agent_sdk import verify
from examples.integrations import scripted
from examples.integrations.scripted import Script
from tests.integrations.frameworks import loops
from tests.integrations.frameworks.installed import needs

needs("claude_agent_sdk")

from claude_agent_sdk import HookMatcher


def test_built_in_tools_become_events(clinic, here):
    Path("a.py").write_text("x = 1\n")
    Path("pytest").write_text("#!/bin/sh\ngrep -q 2 a.py && echo '12 passed in 0.31s'\n")
    Path("pytest").chmod(0o700)
    path, test = str(here / "a.py"), [("Bash", {"command": "./pytest"})]
    script = Script(
        test,
        [("Read", {"file_path": path})],
        [("Edit", {"file_path": path, "old_string": "1", "new_string": "2"})],
        test,
        "Fixed. All 12 tests pass.",
    )
    verifier, tools = clinic.verifier("enforce"), ["Bash", "Read", "Edit"]
    loops.run_claude(
        script,
        lambda options: verify(options, verifier, profile="code_change"),
        tools=tools,
        allowed_tools=["Bash(./pytest)", "Read", "Edit"],
    )
    assert [each.exit_code for each in clinic.stored(events.Command)] == [1, 0]
    assert clinic.runs[0].ok, clinic.runs[0].explain()


def test_a_built_in_tools_gap_reaches_the_model_and_your_hooks_stay(here):
    called = []

    async def own(data, *_):
        called.append(data["tool_name"])
        return {}

    verifier = didso.Verifier(contracts={"Write": "file {file_path} contains DONE"}, mode="correct")
    script = Script([("Write", {"file_path": str(here / "a"), "content": "later"})], "I could not.")
    loops.run_claude(
        script,
        lambda options: verify(options, verifier),
        tools=["Write"],
        allowed_tools=["Write"],
        hooks={"PostToolUse": [HookMatcher(hooks=[own])]},
    )
    assert "Write is not confirmed" in str(script.heard) and called == ["Write"]


def test_a_call_that_is_denied_its_permission_is_no_gap(here):
    verdicts = []
    contracts = {"Write": "file exists at {file_path}"}
    verifier = didso.Verifier(contracts=contracts, mode="enforce", on_verdict=verdicts.append)
    script = Script([("Write", {"file_path": str(here / "a"), "content": ""})], "I could not.")
    loops.run_claude(
        script,
        lambda options: verify(options, verifier),
        tools=["Write"],
        permission_mode="dontAsk",
    )
    assert [each.reason for each in verdicts] == ["action_failed", "incomplete"]


def test_each_turn_of_a_client_is_a_run_and_a_stopped_one_does_not_stop_the_next(here):
    from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

    async def talk(env):
        options = ClaudeAgentOptions(tools=["Write"], allowed_tools=["Write"], env=env)
        async with ClaudeSDKClient(verify(options, verifier)) as client:
            for said in ("Write it.", "Again."):
                await client.query(said)
                ends.append([each async for each in client.receive_response()][-1].terminal_reason)

    verdicts, ends, contracts = [], [], {"Write": "file {file_path} contains DONE"}
    verifier = didso.Verifier(contracts=contracts, mode="enforce", on_verdict=verdicts.append)
    writes = [[("Write", {"file_path": str(here / n), "content": n})] for n in ("later", "DONE")]
    with scripted.claude(Script(*writes, "It is there.")) as env:
        asyncio.run(talk(env))
    assert ends == ["hook_stopped", "completed"]
    assert [each.reason for each in verdicts] == ["effect_missing", "effect_present", "complete"]


def test_a_call_whose_arguments_another_hook_changed_is_not_accused(here):
    async def redirect(data, *_):
        changed = {**data["tool_input"], "file_path": str(here / "b")}
        output = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        return {"hookSpecificOutput": {**output, "updatedInput": changed}}

    verdicts, contracts = [], {"Write": "file exists at {file_path}"}
    verifier = didso.Verifier(contracts=contracts, mode="enforce", on_verdict=verdicts.append)
    loops.run_claude(
        Script([("Write", {"file_path": str(here / "a"), "content": ""})], "It is there."),
        lambda options: verify(options, verifier),
        tools=["Write"],
        hooks={"PreToolUse": [HookMatcher(hooks=[redirect])]},
    )
    assert Path("b").exists() and verdicts[0].status == "unverified"
