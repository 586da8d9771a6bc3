"""OpenHands' events: the old actions and observations, and the SDK's, typed by `kind`."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from didso.core.events import Approval, Compaction, Event, SubagentReport
from didso.transcripts.fields import arguments, integer, result_text, string, table, tables, text_of
from didso.transcripts.records import Notes, Records
from didso.transcripts.results import Result
from didso.transcripts.turns import Turns

_BOOKKEEPING = frozenset(
    {"recall", "change_agent_state", "agent_state_changed", "null", "initialize"}
    | {"condensation_request", "ConversationStateUpdateEvent", "TokenEvent"}
    | {"CondensationRequest", "CondensationSummaryEvent", "LLMCompletionLogEvent"}
)


def recognises(records: Records) -> bool:
    """A list of events, one event to a line or file, or runs with their `history`."""
    first = records.first
    events = [first] if _is_event(first) else _listed(first)
    return any(map(_is_event, events[:1]))


def runs(records: Records) -> Iterator[Iterator[Event]]:
    """Each list of events is a run."""
    if _is_event(records.first):
        yield _events(((line, table(event)) for line, event in records), records.notes)
        return
    for _, record in records:
        yield _events(enumerate(_listed(record), 1), records.notes)


def _is_event(value: Any) -> bool:
    event = table(value)
    named = "action" in event or "observation" in event or string(event, "kind").endswith("Event")
    return named and event.get("source") in ("agent", "user", "environment")


def _listed(record: Any) -> list[dict[str, Any]]:
    if isinstance(record, dict):
        record = record.get("history") or record.get("events") or record.get("trajectory")
    if not isinstance(record, list):
        return []
    # The oldest histories are pairs of an action and its observation.
    return [e for item in record for e in tables(item if isinstance(item, list) else [item])]


def _events(events: Iterable[tuple[int, dict[str, Any]]], notes: Notes) -> Iterator[Event]:
    turns = Turns()
    for turns.line, event in events:
        kind = string(event, "kind", "action", "observation")
        if kind in _BOOKKEEPING:
            continue
        if "kind" in event:
            if not _typed(turns, kind, event):
                notes.skip(kind)
        elif not kind:
            notes.skip(None)
        elif "action" in event:
            _action(turns, kind, event)
        else:
            _observation(turns, kind, event)
        yield from turns.take()
    yield from turns.end()


def _action(turns: Turns, kind: str, event: dict[str, Any]) -> None:
    args, key = table(event.get("args")), event.get("id")
    if kind == "message":
        speak = turns.user if event.get("source") == "user" else turns.say
        speak(string(args, "content"))
    elif kind == "system":
        turns.instruct(string(args, "content"))
    elif kind == "finish":
        turns.reply(
            string(args, "final_thought", "thought")
            or string(table(args.get("outputs")), "content")
        )
    elif kind == "condensation":
        turns.add(Compaction(string(args, "summary"), line=turns.line))
    elif kind == "think":
        turns.go_on()
    else:
        turns.say(string(args, "thought"))
        if kind == "edit":
            args = _editor_arguments(args)
            kind = "file_editor" if args.get("command") else kind
        elif kind == "call_tool_mcp":
            kind, args = string(args, "name"), arguments(args.get("arguments"))
        turns.call(key, kind, args)


def _editor_arguments(args: dict[str, Any]) -> dict[str, Any]:
    """Early versions kept them only as the source of a Python call, which is parsed, not run."""
    code = string(args, "translated_ipython_code")
    if code.startswith("print(file_editor(**{") and len(code) < 2**20:
        try:
            return table(ast.literal_eval(code[len("print(file_editor(**") : -2])) or args
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return args


def _observation(turns: Turns, kind: str, event: dict[str, Any]) -> None:
    key, text = event.get("cause"), string(event, "content")
    extras = table(event.get("extras"))
    if kind == "user_rejected":
        turns.result(key, Result(text, "refused"))
    elif kind == "error":
        if key is not None:
            turns.result(key, Result(text, "failed"))
    elif kind == "delegate":
        turns.result(key, Result(text))
        turns.add(SubagentReport(text or result_text(extras.get("outputs")), line=turns.line))
    elif kind == "run":
        turns.result(key, _ran(text, extras))
    elif kind != "think":
        failed = kind == "edit" and text.startswith("ERROR")
        created = extras.get("prev_exist") is False
        turns.result(key, Result(text, "failed" if failed else None, created=created))


def _ran(text: str, fields: dict[str, Any]) -> Result:
    metadata = table(fields.get("metadata"))
    code = integer(metadata.get("exit_code", fields.get("exit_code")))
    cwd = string(metadata, "working_dir")
    if code != -1:
        return Result(text, "failed" if code else "ok", code, cwd=cwd)
    if "NOT executed" in string(metadata, "suffix"):
        return Result(text, "refused", cwd=cwd)
    return Result(text, "ok", background="terminal", cwd=cwd)


def _typed(turns: Turns, kind: str, event: dict[str, Any]) -> bool:
    key = event.get("tool_call_id") or event.get("action_id")
    if kind == "MessageEvent":
        speak = turns.say if event.get("source") == "agent" else turns.user
        speak(text_of(table(event.get("llm_message")).get("content")))
    elif kind == "SystemPromptEvent":
        turns.instruct(text_of([event.get("system_prompt"), event.get("dynamic_context")]))
    elif kind == "ActionEvent":
        turns.say(text_of(event.get("thought")))
        action = table(event.get("action"))
        args = table(action.get("data")) or action
        turns.call(key or event.get("id"), string(event, "tool_name"), args)
    elif kind == "ObservationEvent":
        seen = table(event.get("observation"))
        text = text_of(seen.get("content")) or string(seen, "output")
        result = Result(text, "failed" if seen.get("is_error") or seen.get("error") else None)
        result.created = seen.get("prev_exist") is False
        turns.result(key, _ran(text, seen) if seen.get("exit_code") is not None else result)
    elif kind == "UserRejectObservation":
        turns.result(key, Result(string(event, "rejection_reason"), "refused"))
        turns.add(Approval(string(event, "tool_name"), granted=False, by="user", line=turns.line))
    elif kind == "AgentErrorEvent":
        turns.result(key, Result(string(event, "error"), "failed"))
    elif kind == "Condensation":
        turns.add(Compaction(string(event, "summary"), line=turns.line))
    elif kind in ("PauseEvent", "ConversationErrorEvent"):
        turns.interrupt()
    else:
        return False
    return True
