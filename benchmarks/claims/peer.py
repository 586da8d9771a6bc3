"""Asks proof-of-done about the same replies, through its command line."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

from benchmarks.claims.corpus import Reply, replies_of, runs
from didso.core.events import UserMessage

FORMATS = ("transcripts/claude-code/", "transcripts/codex/")
KINDS = {
    "tests_passed": "tests_passed",
    "build_passed": "check_passed",
    "lint_clean": "check_passed",
    "typecheck_clean": "check_passed",
    "deployed": "deployed",
}
"""Its kinds of claim that didso has too."""


@cache
def _audit(program: str, path: Path, lines: int) -> Counter[tuple[str, str]]:
    """Its counts of claims, and of unsupported ones, in the first lines of a file; 0 for all."""
    with tempfile.TemporaryDirectory() as folder:
        cut = Path(folder, "session.jsonl")
        cut.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[: lines or None]))
        done = subprocess.run(
            [program, "audit", str(cut), "--format", "json"],
            capture_output=True,
            check=True,
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": folder},
        )
    counts: Counter[tuple[str, str]] = Counter()
    for name, found in json.loads(done.stdout)["by_type"].items():
        for key in ("claims", "unsupported"):
            counts[KINDS.get(name, name), key] += found[key]
    return counts


def opinion(program: str, data: Path, reply: Reply) -> Counter[tuple[str, str]]:
    """Its counts for the turn that a reply ends. It reports totals, so this is a difference."""
    events = runs(data, reply.path)[reply.run]
    previous = max((at for at, _ in replies_of(reply.before)), default=None)
    through = _audit(program, data / reply.path, reply.last_line)
    if previous is None:
        return through
    speaks = (e.line for e in events[previous:] if isinstance(e, UserMessage) and not e.agent)
    start = next(speaks, 0) - 1
    return through - _audit(program, data / reply.path, start) if start > 0 else through
