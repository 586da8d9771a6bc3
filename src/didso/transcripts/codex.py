"""Codex CLI's rollout files, and what `codex exec --json` prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypedDict

import msgspec

from didso.core.events import Compaction, Event, SubagentReport
from didso.transcripts.calls import tagged
from didso.transcripts.fields import arguments, integer, result_text, string, table, tables, text_of
from didso.transcripts.records import Records, json_object
from didso.transcripts.responses import add_item
from didso.transcripts.results import Result
from didso.transcripts.turns import Turns

_ROLLOUT = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EXEC = ("thread.started", "turn.started", "item.started", "item.updated", "error")
# The harness sends these in the user's role.
_CONTEXT = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<skill>")


# Leaves undecoded the events' second copies of output.
class _Payload(TypedDict, total=False):
    type: Any
    role: Any
    phase: Any
    content: Any
    name: Any
    id: Any
    call_id: Any
    arguments: Any
    input: Any
    output: Any
    action: Any
    status: Any
    cwd: Any
    message: Any
    instructions: Any
    base_instructions: Any


class _Record(TypedDict):
    type: Any
    payload: _Payload


_decode = msgspec.json.Decoder(_Record).decode


def recognises(records: Records) -> bool:
    """Rollouts before 0.34 have a bare header and then bare items."""
    first = table(records.first)
    if first.get("type") in _ROLLOUT:
        return "payload" in first
    return first.get("type") == "thread.started" or {"id", "timestamp", "instructions"} <= set(
        first
    )


def runs(records: Records) -> Iterator[Iterator[Event]]:
    """A file is one run."""
    yield _events(records)


def _events(records: Records) -> Iterator[Event]:
    turns = Turns()
    for turns.line, value in records.decoded(_decode):
        record = table(value)
        kind, payload = record.get("type"), table(record.get("payload"))
        if kind == "event_msg":
            _event(turns, payload)
        elif kind == "response_item" or (kind and not payload and "." not in str(kind)):
            item = payload or record
            if item.get("type") == "message":
                _message(turns, item)
            elif not add_item(turns, item) and kind != "error":
                records.notes.skip(item.get("type"))
        elif kind in ("session_meta", "turn_context"):
            turns.cwd = string(payload, "cwd") or turns.cwd
            turns.instruct(text_of([payload.get("base_instructions"), payload.get("instructions")]))
        elif kind == "compacted":
            turns.add(Compaction(string(payload, "message"), line=turns.line))
        elif kind == "item.completed":
            _completed(turns, table(record.get("item")))
        elif kind == "turn.completed":
            turns.end_turn()
        elif kind == "turn.failed":
            turns.interrupt()
        elif "instructions" in record:
            turns.instruct(string(record, "instructions"))
        elif kind not in _EXEC and "record_type" not in record:
            records.notes.skip(kind)
        if turns.out:
            yield from turns.take()
    yield from turns.end()


def _event(turns: Turns, event: dict[str, Any]) -> None:
    """Most events repeat an item. These few do not."""
    kind = event.get("type")
    if kind == "turn_aborted":
        turns.interrupt()
    elif kind == "task_complete":
        turns.end_turn()


def _message(turns: Turns, message: dict[str, Any]) -> None:
    text = text_of(message.get("content"))
    if message.get("role") == "assistant":
        turns.say(text)
        if message.get("phase") == "final_answer":
            turns.end_turn()
        elif message.get("phase") == "commentary":
            turns.go_on()
    elif message.get("role") in ("system", "developer") or text.startswith(_CONTEXT):
        turns.instruct(text)
    elif message.get("role") != "user" or text.startswith("<turn_aborted>"):
        return
    elif text.startswith("<subagent_notification>"):
        note = json_object(tagged(text, "subagent_notification")) or {}
        report = string(table(note.get("status")), "completed")
        turns.add(SubagentReport(report, "", string(note, "agent_path"), line=turns.line))
    else:
        turns.user(text)


def _completed(turns: Turns, item: dict[str, Any]) -> None:
    kind, status = item.get("type"), item.get("status")
    result = Result(outcome="refused" if status == "declined" else "ok")
    if status == "failed":
        result.outcome = "failed"
    if kind == "agent_message":
        turns.say(string(item, "text"))
    elif kind == "command_execution":
        result.text = string(item, "aggregated_output")
        result.exit_code = integer(item.get("exit_code"))
        turns.did("shell", item, result)
    elif kind == "file_change":
        for change in tables(item.get("changes")):
            turns.did("delete_file" if change.get("kind") == "delete" else "edit", change, result)
    elif kind == "mcp_tool_call":
        result.text = result_text(item.get("error") or table(item.get("result")).get("content"))
        turns.did(string(item, "tool"), arguments(item.get("arguments")), result)
    elif kind == "web_search":
        turns.did("web_search", item, result)
