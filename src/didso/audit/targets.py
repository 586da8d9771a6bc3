"""The transcripts that files, folders and `-` name."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from didso.transcripts.formats import event_files

STDIN = "-"
_ENDINGS = (".json", ".jsonl", ".ndjson", ".traj")
_NEVER = (".git", ".venv", "node_modules", "__pycache__")


class Target(NamedTuple):
    """A file, or a folder of one conversation's events."""

    path: str
    size: int | None
    """None for what can be read only once, and only here: standard input or a pipe."""
    named: bool = True
    """The user named it, so it is an error if it is no transcript."""


def targets(paths: Iterable[str]) -> list[Target]:
    """Each once, in order. One that is missing is kept, to fail when it is read."""
    found: dict[str, Target] = {}
    for path in paths:
        if path == STDIN:
            found[path] = Target(path, None)
            continue
        for target in _under(path) if os.path.isdir(path) else [_target(path, named=True)]:
            found.setdefault(os.path.abspath(target.path), target)
    return list(found.values())


def _target(path: str, *, named: bool) -> Target:
    try:
        status = os.stat(path)
    except OSError:
        return Target(path, 0, named)
    return Target(path, status.st_size if stat.S_ISREG(status.st_mode) else None, named)


def _under(root: str) -> Iterator[Target]:
    unlisted: list[OSError] = []
    for folder, folders, names in os.walk(root, onerror=unlisted.append):
        folders[:] = sorted(name for name in folders if name not in _NEVER)
        events = event_files(names)
        # Files that are only numbered are more often whole runs.
        if events and (events[0].startswith("event-") or os.path.basename(folder) == "events"):
            yield Target(folder, 4096 * len(events))
            names = list(set(names).difference(events))
        for name in sorted(names):
            if name.lower().endswith(_ENDINGS):
                target = _target(os.path.join(folder, name), named=False)
                if target.size is not None:
                    yield target
    yield from (Target(error.filename, 0) for error in unlisted)
