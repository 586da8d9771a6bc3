"""Reads all the files under some folders, and cuts out those that a call concerned."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

from didso.core import limits
from didso.core.decoding import decode
from didso.core.samples import FILES, Excerpt, scalars
from didso.core.values import plain
from didso.sources.files import stamp
from didso.sources.snapshots import TooLarge
from didso.sources.source import Unreadable

Tree = dict[str, dict[str, Any]]
"""By real path: `kind`, and `text`, or a `stamp` for a file that is too long or is no text."""
_SKIPPED = frozenset({".didso", ".git", ".venv", "__pycache__", "node_modules"})
_SIDE_FILES = ("", "-wal", "-shm", "-journal")
_SETTLED_SECONDS = 2
_WITNESSES = 3


class Folders:
    """Links are not followed, and the databases `but` are left out."""

    def __init__(self, roots: Sequence[str], but: Sequence[str]) -> None:
        self._roots = [os.path.realpath(root) for root in roots]
        self._but = {os.path.realpath(path) + end for path in but for end in _SIDE_FILES}
        self._known: dict[str, tuple[list[int], dict[str, Any]]] = {}

    def snapshot(self) -> Tree:
        tree: Tree = {}
        known, size = {}, 0
        for entry in self._entries():
            with contextlib.suppress(FileNotFoundError):
                if entry.is_dir(follow_symlinks=False):
                    tree[entry.path] = {"kind": "folder", "text": None}
                elif entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    mark, seen = self._known.get(entry.path, (None, {}))
                    if mark != stamp(status):
                        seen = _file(entry.path, status)
                    # A file written within one tick of the clock may change and keep its stamp.
                    if time.time() - status.st_mtime > _SETTLED_SECONDS:
                        known[entry.path] = stamp(status), seen
                    tree[entry.path] = seen
                    size += len(seen["text"] or "")
            if len(tree) > limits.LEARN_FILES or size > limits.LEARN_BYTES:
                raise TooLarge(
                    f"there are more than {limits.LEARN_FILES:,} files or "
                    f"{limits.LEARN_BYTES // 2**20} MiB of text; name smaller `folders`"
                )
        self._known = known
        return tree

    def _entries(self) -> Iterator[os.DirEntry[str]]:
        waiting = list(self._roots)
        while waiting:
            with contextlib.suppress(OSError), os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if entry.name not in _SKIPPED and entry.path not in self._but:
                        yield entry
                        if entry.is_dir(follow_symlinks=False):
                            waiting.append(entry.path)


def _file(path: str, status: os.stat_result) -> dict[str, Any]:
    if status.st_size <= limits.LEARN_FILE_BYTES:
        with contextlib.suppress(PermissionError), open(path, "rb") as file:
            if "\0" not in (text := decode(file.read(limits.LEARN_FILE_BYTES))):
                return {"kind": "file", "text": text}
    return {"kind": "file", "text": None, "stamp": stamp(status)}


def excerpt(before: Tree, after: Tree, args: Any, folder: str) -> Excerpt:
    """The files that changed, and those that an argument names in whole or in part."""
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    if len(changed) > limits.LEARN_CHANGED_ROWS:
        raise Unreadable(f"changed more than {limits.LEARN_CHANGED_ROWS:,} files")
    named = set()
    for text in list(map(str, scalars(args)))[: limits.LEARN_CHANGED_ROWS]:
        if text and len(text) < limits.LEARN_PATH_CHARACTERS and "\0" not in text:
            named.add(os.path.realpath(os.path.join(folder, text)))
            alike = (path for path in after if text in os.path.basename(path))
            named.update(sorted(alike, key=len)[:_WITNESSES])

    def rows(tree: Tree, paths: set[str]) -> list[Any]:
        return [plain({"path": path, **tree[path]}) for path in sorted(paths & tree.keys())]

    old, new, still = rows(before, changed), rows(after, changed), rows(after, named - changed)
    return Excerpt(FILES, "files", ["path"], old, new, still, {})
