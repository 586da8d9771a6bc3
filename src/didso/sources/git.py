"""Reads which files under a path git sees as changed."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from typing import Any

from didso.core import limits
from didso.core.locators import as_text
from didso.core.reads import Request
from didso.sources.commands import capture
from didso.sources.files import resolve, stamp
from didso.sources.source import Caps, Source, Unreadable


class Git(Source):
    """The repository that holds a path."""

    kinds = ("git",)
    caps = Caps(timeout=limits.COMMAND_SECONDS)

    def read(self, request: Request, before: bool) -> Any:
        path = os.path.normpath(resolve(request.target, request.folder))
        folder = path
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        inside = os.path.relpath(path, folder)
        # A git hook sets these for its own repository, which need not be this one.
        local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
        env = {name: value for name, value in os.environ.items() if name not in local}

        def git(*arguments: str, good: tuple[int, ...] = (0,)) -> str:
            command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
            code, out, err = capture(command, folder, self.caps, env)
            if code not in good:
                raise Unreadable(f"git {arguments[0]} failed: {err.decode(errors='replace')}")
            return os.fsdecode(out)

        top, index = git("rev-parse", "--show-toplevel", "--git-path", "index").splitlines()
        spec = ("--", f":(literal){inside}")
        if request.get("since") is None:
            listed = git("status", "--porcelain", "-z", "--no-renames", "-uall", *spec)
            names = [entry[3:] for entry in listed.split("\0")]
        else:
            since = as_text(request.get("since"))
            verify = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{since}^{{commit}}")
            commit = git(*verify, good=(0, 1)).strip()
            if not commit.isalnum():
                raise Unreadable(f"git knows no commit {since!r}")
            listed = git("ls-files", "-z", "--others", "--exclude-standard", "--full-name", *spec)
            with tempfile.TemporaryDirectory() as scratch:
                # `git diff` rewrites the index that it is given.
                env["GIT_INDEX_FILE"] = os.path.join(scratch, "index")
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy2(os.path.join(folder, index), env["GIT_INDEX_FILE"])
                options = ("-z", "--name-only", "--no-renames", "--no-relative", "--no-ext-diff")
                listed += git("diff", *options, commit, *spec)
                del env["GIT_INDEX_FILE"]
            names = listed.split("\0")
        names = sorted(set(filter(None, names)))
        if not names and not before and git("check-ignore", "--", f"./{inside}", good=(0, 1)):
            raise Unreadable(f"git ignores {path}, so it cannot see changes there")
        self.caps.check(len(names), 0)
        return {"files": names, "stamps": [_stamp(os.path.join(top, name)) for name in names]}


def _stamp(path: str) -> list[int] | None:
    try:
        return stamp(os.lstat(path))
    except (FileNotFoundError, NotADirectoryError):
        return None
