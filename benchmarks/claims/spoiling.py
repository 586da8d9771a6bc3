"""Spoils the evidence behind a true test claim. It uses none of didso's own recognisers."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from didso.core.events import Command, Edit, Event, FileChange

# A line of a passing run, and the same line had the run failed.
_FAILING = [
    (re.compile(passing, re.MULTILINE), failing)
    for passing, failing in (
        (r"\b(\d+ passed\b.* in [\d.]+ ?s)", r"1 failed, \1"),
        (r"^( *)0 fail$", r"\g<1>1 fail"),
        (r"^((?:\[\S+\] )?)ok\s+(\S+)\s+(?:\(cached\)|[\d.]+s)", r"\1FAIL\t\2\t0.10s"),
        (r"^OK\b.*", "FAILED (failures=1)"),
        (r"(Tests:? +)(?=\d+ (?:passed|skipped))", r"\g<1>1 failed, "),
    )
]
_TESTS = re.compile(r"\b(?:pytest|go test|run test|runtests|bin/test|npm test|bun test)")


def _is_run(event: Event) -> bool:
    return isinstance(event, Command) and bool(
        _TESTS.search(event.command) or any(each.search(event.output) for each, _ in _FAILING)
    )


def _fail(event: Event) -> Event:
    if not isinstance(event, Command):
        return event
    output = event.output
    for passing, failing in _FAILING:
        output = passing.sub(failing, output)
    if output == event.output:
        return event
    # The exit code stays as recorded: behind a pipe it would, and the summary must beat it.
    return replace(event, output=output)


def _edit_by_tool(events: list[Event]) -> list[Event]:
    return [*events, FileChange("src/changed.py", edits=(Edit("a", "b"),))]


def _edit_by_shell(events: list[Event]) -> list[Event]:
    return [*events, Command("cd src && sed -i 's/a/b/' changed.py", exit_code=0)]


SPOILERS: dict[str, tuple[Callable[[list[Event]], list[Event]], str]] = {
    "the runs fail": (lambda events: [_fail(each) for each in events], "gap"),
    "the runs are removed": (lambda events: [e for e in events if not _is_run(e)], "unverified"),
    "a tool edits code after": (_edit_by_tool, "unverified"),
    "the shell edits code after": (_edit_by_shell, "unverified"),
}
"""Each way to spoil the events, and the status that the claim should then get."""
