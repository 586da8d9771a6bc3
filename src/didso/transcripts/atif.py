"""The Agent Trajectory Interchange Format, as Harbor writes it and as others bend it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from didso.core.events import Compaction, Event, SubagentReport
from didso.transcripts.fields import arguments, result_text, string, table, tables, text_of
from didso.transcripts.markup import written_call
from didso.transcripts.records import Notes, Records, json_object
from didso.transcripts.results import Result
from didso.transcripts.turns import Turns


def recognises(records: Records) -> bool:
    """One object, or a list of them."""
    first = table(next(iter(tables(records.first)), records.first))
    return "schema_version" in first and isinstance(first.get("steps"), list)


def runs(records: Records) -> Iterator[Iterator[Event]]:
    """Each object is a run. A continuation is a run of its own, which starts from a summary."""
    for _, record in records:
        for run in tables(record) or [table(record)]:
            yield _events(tables(run.get("steps")), records.notes)


def _events(steps: list[dict[str, Any]], notes: Notes) -> Iterator[Event]:
    turns = Turns()
    # Some writers give results steps of their own, before or after the calls.
    apart = {
        string(step, "message").removeprefix("Tool result for "): table(step.get("observation"))
        for step in steps
        if string(step, "message").startswith("Tool result for ")
    }
    for turns.line, step in enumerate(steps, 1):
        source, text = step.get("source"), text_of(step.get("message"))
        results = tables(table(step.get("observation")).get("results"))
        if step.get("is_copied_context"):
            turns.add(Compaction(text, line=turns.line))
        elif source == "user":
            turns.user(text)
        elif source == "agent":
            _act(turns, text, tables(step.get("tool_calls")), results, apart)
            if turns.line == len(steps) and apart:
                # Those writers gather a whole turn in one step, whose text is the last said.
                turns.reply(text)
        elif source != "system":
            notes.skip(source)
        elif any("subagent_trajectory_ref" in result for result in results):
            turns.add(Compaction(text, line=turns.line))
        elif not text.startswith("Tool result for "):
            turns.instruct(text)
        yield from turns.take()
    yield from turns.end()


def _act(
    turns: Turns,
    text: str,
    calls: list[dict[str, Any]],
    results: list[dict[str, Any]],
    apart: dict[str, dict[str, Any]],
) -> None:
    if not calls:
        text, calls = _written(text, answered=bool(results))
    names = [string(call, "function_name", "name") for call in calls]
    if names and set(names) <= {"bash_command", "mark_task_complete"}:
        _terminus(turns, text, calls, results, done="mark_task_complete" in names)
        return
    if not apart or not calls:
        turns.say(text)
    for name, call in zip(names, calls, strict=True):
        key = string(call, "tool_call_id", "id")
        turns.call(key, name, arguments(call.get("arguments")))
        if key in apart:
            failed = table(apart[key].get("result")).get("success") is False
            answer = result_text(apart[key].get("content"))
            turns.result(key, Result(answer, "failed" if failed else None))
    for result in results:
        answer = result_text(result.get("content"))
        turns.result(result.get("source_call_id"), Result(answer))
        if result.get("subagent_trajectory_ref"):
            turns.go_on()
            turns.add(SubagentReport(answer, line=turns.line))


def _written(text: str, *, answered: bool) -> tuple[str, list[dict[str, Any]]]:
    """Calls inside a message: OpenHands' markup, or the JSON that Terminus asks for."""
    if (call := written_call(text)) and (answered or call[1] == "finish"):
        return call[0], [{"name": call[1], "arguments": call[2]}]
    plan = json_object(text) or {}
    if "commands" not in plan or "analysis" not in plan:
        return text, []
    calls: list[dict[str, Any]] = [
        {"name": "bash_command", "arguments": keys} for keys in tables(plan["commands"])
    ]
    if plan.get("task_complete"):
        calls.append({"name": "mark_task_complete"})
    return f"{string(plan, 'analysis')}\n\n{string(plan, 'plan')}", calls


def _terminus(
    turns: Turns,
    text: str,
    calls: list[dict[str, Any]],
    results: list[dict[str, Any]],
    *,
    done: bool,
) -> None:
    """Keystrokes go to one terminal, whose screen answers them all."""
    typed = "".join(string(arguments(call.get("arguments")), "keystrokes") for call in calls)
    if not done:
        turns.say(text)
        turns.go_on()
    if typed.strip():
        screen = "\n".join(result_text(result.get("content")) for result in results)
        turns.did("bash", {"command": typed.strip()}, Result(screen, "ok"))
    if done:
        turns.reply(text)
