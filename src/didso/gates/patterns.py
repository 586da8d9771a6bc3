"""Matches a policy's patterns against resolved paths, parsed URLs and parsed commands.

Where there is doubt a pattern that allows does not match, and one that restricts does.
"""

from __future__ import annotations

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote, urlsplit

from didso.core.errors import ContractError

Matcher = Callable[[Any], bool]
_PORTS = {"http": 80, "https": 443}
_FLAGS = re.compile("-[A-Za-z]+")
_MOST_FLAGS = 3
"""More letters after one dash are a word, such as find's -exec."""


def _covers(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether the pattern matches these parts of a path, or a folder above them."""
    reached = {0}
    for step in pattern:
        if step == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], step)}
    return bool(reached)


def _parts(path: str) -> list[str]:
    return [part for part in path.replace(os.sep, "/").split("/") if part not in ("", ".")]


def path_matcher(pattern: str, folder: str, *, allows: bool) -> Matcher:
    """Takes an absolute path as it was written. A bare name restricts in every folder."""
    bare = "/" not in pattern.rstrip("/") and pattern.rstrip("/") not in ("", ".", "..", "~")
    if not allows and (bare or pattern.startswith("**/")):
        pattern = f"/**/{pattern}"
    start = "/" if os.path.isabs(pattern := os.path.expanduser(pattern)) else folder
    steps = _parts(pattern)
    fixed = next((n for n, step in enumerate(steps) if set(step) & set("*?[")), len(steps))

    def matches(path: str) -> bool:
        for resolve in (os.path.realpath,) if allows else (os.path.realpath, os.path.abspath):
            root, parts = (
                _parts(resolve(os.path.join(start, *steps[:fixed]))),
                _parts(resolve(path)),
            )
            if parts[: len(root)] == root and _covers(steps[fixed:], parts[len(root) :]):
                return True
        return False

    return matches


def _address(url: str) -> tuple[str, str, int | None, list[str]] | None:
    """None for a URL that clients might read in different ways."""
    if "\\" in url or not url.isprintable() or " " in url.partition("?")[0]:
        return None
    try:
        split = urlsplit(url if "://" in url else f"//{url}")
        port = split.port
    except ValueError:
        return None
    host = (split.hostname or "").rstrip(".")
    path = _parts(posixpath.normpath(f"/{unquote(split.path)}"))
    return (split.scheme, host, port, path) if host.isascii() and "%" not in host else None


def url_matcher(pattern: str, *, allows: bool) -> Matcher:
    """A host, such as *.example.com, with a scheme, port and path if they matter."""
    wanted = _address(pattern)
    if wanted is None or not wanted[1]:
        raise ContractError(f"expected a host or a URL as a network pattern, found {pattern!r}")
    scheme, host, port, path = wanted

    def matches(url: str) -> bool:
        if (found := _address(url)) is None or not found[1]:
            return not allows
        usual = _PORTS.get(found[0])
        same_port = (found[2] or usual) == (port or usual) or (port is None and not allows)
        same_scheme = scheme in ("", found[0]) or not allows
        return same_scheme and same_port and fnmatchcase(found[1], host) and _covers(path, found[3])

    return matches


def command_matcher(pattern: str, *, allows: bool) -> Matcher:
    """Takes a command's words. To allow, they start with the pattern's; to restrict, hold them."""
    try:
        wanted = shlex.split(pattern)
    except ValueError as error:
        raise ContractError(
            f"the pattern {pattern!r} cannot be split into words: {error}"
        ) from None
    if not all(wanted) or {"&&", "||", "|", ";"} & set(wanted):
        raise ContractError(f"a shell pattern is the words of one command, not {pattern!r}")

    def matches(words: Sequence[str]) -> bool:
        if allows:
            return len(words) >= len(wanted) and all(map(fnmatchcase, words, wanted))
        rest = iter(words[1:])
        programs = (words[0], os.path.basename(words[0])) if words else ()
        letters = {letter for word in words[1:] if _FLAGS.fullmatch(word) for letter in word}
        return any(fnmatchcase(program, wanted[0]) for program in programs) and all(
            set(each) <= letters
            if len(each) <= _MOST_FLAGS + 1 and _FLAGS.fullmatch(each)
            else any(fnmatchcase(word, each) for word in rest)
            for each in wanted[1:]
        )

    return matches
