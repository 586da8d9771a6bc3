"""SWE-agent's `.traj` files."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Iterator
from typing import Any

from didso.core.events import Artifact, Event
from didso.transcripts.fields import arguments, string, table, tables, text_of
from didso.transcripts.records import Records
from didso.transcripts.results import Result
from didso.transcripts.turns import Turns

_BROWSING = ("goto", "scroll_up", "scroll_down", "find_file", "search_dir", "search_file")
_NO_OUTPUT = "Your command ran successfully and did not produce any output."


def recognises(records: Records) -> bool:
    """One object, or a list of them."""
    first = table(next(iter(tables(records.first)), records.first))
    steps = first.get("trajectory")
    if steps == []:
        return "environment" in first
    return any("action" in step and "observation" in step for step in tables(steps)[:1])


def runs(records: Records) -> Iterator[Iterator[Event]]:
    """Each object is a run."""
    for _, record in records:
        for run in tables(record) or [table(record)]:
            yield _events(run)


def _events(run: dict[str, Any]) -> Iterator[Event]:
    turns = Turns()
    for message in tables(run.get("history")):
        if message.get("role") == "system":
            turns.instruct(text_of(message.get("content")))
        elif message.get("role") == "user" and not message.get("is_demo"):
            turns.user(text_of(message.get("content")))
            break
    steps = tables(run.get("trajectory"))
    for turns.line, step in enumerate(steps, 1):
        state = arguments(step.get("state"))
        turns.cwd = string(state, "working_dir")
        action, thought = string(step, "action").strip(), string(step, "thought")
        observation = string(step, "observation").replace("\r\n", "\n")
        if action == "submit":
            # A first submit may only be answered with a request to review.
            if turns.line == len(steps) and observation.strip():
                turns.add(Artifact("patch", line=turns.line))
            turns.reply(thought)
        else:
            turns.say(thought)
            turns.go_on()
            if action:
                result = Result("" if observation == _NO_OUTPUT else observation)
                if observation.startswith(
                    ("EXECUTION TIMED OUT", f"The command '{action}' was ca")
                ):
                    result.outcome = "cut_off"
                turns.did(*_call(action, string(state, "open_file")), result)
        yield from turns.take()
    yield from turns.end()


def _call(action: str, open_file: str) -> tuple[str, dict[str, Any]]:
    """SWE-agent's own tools are written like shell commands."""
    head, _, body = action.partition("\n")
    name = head.split()[0]
    if name in _BROWSING:
        return name, {"input": action}
    if name in ("edit", "insert") and body.endswith("end_of_" + name):
        return "edit", {"path": open_file, "new_str": body.rpartition("\n")[0]}
    if name not in ("open", "create", "edit", "insert", "str_replace_editor"):
        return "bash", {"command": action}
    try:
        words = shlex.split(action)[1:]
    except ValueError:
        words = head.split()[1:]
    first, second, *_ = *words, "", ""
    if name == "str_replace_editor":
        pairs = itertools.pairwise(words[2:])
        options = {key[2:]: value for key, value in pairs if key.startswith("--")}
        return name, {**options, "command": first, "path": second}
    if name in ("open", "create"):
        return ("read" if name == "open" else name), {"path": first}
    old, new = (first, second) if name == "edit" else ("", first)
    return "edit", {"path": open_file, "old_str": old, "new_str": new}
