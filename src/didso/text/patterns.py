"""Regular expressions that are compiled on first use, so that importing them costs nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from didso.core.caching import cached_property


class Pattern:
    """A regular expression whose `^` and `$` work line by line."""

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.source, re.MULTILINE)

    @cached_property
    def search(self) -> Callable[..., re.Match[str] | None]:
        return self.compiled.search

    @cached_property
    def match(self) -> Callable[..., re.Match[str] | None]:
        return self.compiled.match

    @cached_property
    def fullmatch(self) -> Callable[..., re.Match[str] | None]:
        return self.compiled.fullmatch

    @cached_property
    def finditer(self) -> Callable[..., Iterator[re.Match[str]]]:
        return self.compiled.finditer

    @cached_property
    def findall(self) -> Callable[[str], list[str]]:
        """For a pattern with at most one group."""
        return self.compiled.findall

    @cached_property
    def sub(self) -> Callable[[str, str], str]:
        return self.compiled.sub


def vocabulary(words: str) -> frozenset[str]:
    """The set of the words in a text. Unlike a long alternation, it has nothing to compile."""
    return frozenset(words.split())
