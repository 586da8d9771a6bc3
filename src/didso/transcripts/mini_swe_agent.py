"""mini-swe-agent's trajectories: a fenced command in each message, or from version 2 a call."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from didso.core.events import Artifact, Event
from didso.transcripts.fields import arguments, string, table, tables, text_of
from didso.transcripts.records import Records
from didso.transcripts.responses import add_item
from didso.transcripts.results import Result
from didso.transcripts.turns import Turns

_SUBMITS = ("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", "MINI_SWE_AGENT_FINAL_OUTPUT")


def recognises(records: Records) -> bool:
    """The first versions wrote no format's name, or a bare list of messages."""
    if string(table(records.first), "trajectory_format").startswith("mini-swe-agent"):
        return True
    messages = tables(table(records.first).get("messages", records.first))[:6]
    return any(
        message.get("role") == "user" and text_of(message.get("content")).startswith("<returncode>")
        for message in messages
    )


def runs(records: Records) -> Iterator[Iterator[Event]]:
    """Each object is a run."""
    for _, record in records:
        yield _events(tables(table(record).get("messages", record)))


def _events(messages: list[dict[str, Any]]) -> Iterator[Event]:
    turns = Turns()
    started = False
    for turns.line, message in enumerate(messages, 1):
        role, text = message.get("role"), text_of(message.get("content"))
        if role == "assistant" or ("output" in message and message.get("type") is None):
            _act(turns, message)
        elif role in ("user", "tool") and turns.waiting(message.get("tool_call_id")):
            turns.result(message.get("tool_call_id"), _result(text))
        elif role == "user" and not started:
            started = True
            turns.user(text)
        elif role in ("system", "developer"):
            turns.instruct(text)
        elif role is None:
            add_item(turns, message)
        yield from turns.take()
    yield from turns.end()


def _act(turns: Turns, message: dict[str, Any]) -> None:
    items = tables(message.get("output"))
    text = text_of([message.get("content"), *(item.get("content") for item in items)])
    commands = [
        (call.get("call_id") or call.get("id"), string(arguments(function["arguments"]), "command"))
        for call in tables(message.get("tool_calls")) + items
        if "arguments" in (function := table(call.get("function")) or call)
    ]
    if not commands:
        parts = re.split(r"```(?:bash|mswea_bash_command)[ \t]*\n", text)
        # With no block, or several, the harness runs nothing and asks again.
        if len(parts) == 2:
            command, _, after = parts[1].partition("\n```")
            text, commands = f"{parts[0].rstrip()}\n{after}".strip(), [(None, command.strip())]
    text = text.removeprefix("THOUGHT:").strip()
    if any(mark in command for _, command in commands for mark in _SUBMITS):
        turns.add(Artifact("patch", line=turns.line))
        turns.reply(text)
        return
    turns.say(text)
    turns.go_on()
    for key, command in commands:
        turns.call(key, "bash", {"command": command})


def _result(text: str) -> Result:
    if text.startswith(("<returncode>", "{")):
        return Result(text)
    return Result(text, "refused" if text.startswith(("Please ", "Command not exe")) else "cut_off")
