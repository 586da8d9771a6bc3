"""Gives a transcript's calls the `says` of their tools' contracts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from didso.core.events import Event, ToolCall

Says = Mapping[str, Mapping[str, tuple[str, ...]]]


def with_says(events: Iterable[Event], says: Says) -> Iterable[Event]:
    """The events, each call with its contract's `says`, also under an MCP server's prefix."""

    def told(event: Event) -> Event:
        if not isinstance(event, ToolCall):
            return event
        phrases = says.get(event.name) or says.get(event.name.rpartition("__")[2])
        return replace(event, says=phrases) if phrases else event

    return map(told, events) if says else events
