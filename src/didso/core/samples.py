"""One watched call, with its values: what mining learns from."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

FILES = ""
"""Stands where a source's name would, for the files under the watched folders."""


class Excerpt(NamedTuple):
    """The part of one table that a call concerned. Files are rows of `path`, `kind` and `text`."""

    source: str
    table: str
    key: list[str]
    before: list[Any]
    """The rows that changed or went, as they were."""
    after: list[Any]
    """The rows that changed or came."""
    still: list[Any]
    """Some unchanged rows: those that the arguments name, and those that these refer to."""
    matches: dict[str, int]
    """By column, the most rows that held any one argument's value."""


class Sample(NamedTuple):
    """A call. One that is `spoiled` holds no values, and teaches nothing."""

    tool: str
    args: Any
    result: Any
    excerpts: list[Excerpt]
    folder: str = ""
    """The working folder, under which a relative path lies."""
    spoiled: str = ""
    """Why, as it follows "2 calls": such as "failed"."""


def scalars(value: Any) -> Iterator[Any]:
    """The texts, numbers, times and ids anywhere in plain data."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from scalars(item)
    elif not isinstance(value, bool | bytes | None):
        yield value
