"""Fields of records that nobody validated, as the types that events need."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec

from didso.text.patterns import Pattern
from didso.transcripts.records import json_object

_WHOLE = Pattern(r"(-?[0-9]{1,15})(?:\.0)?")
_TEXT_BLOCKS = (None, "text", "input_text", "output_text", "refusal")


def text_of(content: Any) -> str:
    """The text of a message's content: a string, a block or a list of blocks."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict) and content.get("type") in _TEXT_BLOCKS:
        text = content.get("text") or content.get("refusal")
        return text if isinstance(text, str) else ""
    return ""


def result_text(content: Any) -> str:
    """A tool's answer as text. One that is data, not blocks of text, becomes its JSON."""
    if isinstance(content, str) or content is None:
        return content or ""
    if isinstance(content, list) and all(isinstance(b, dict) and "type" in b for b in content):
        return text_of(content)
    try:
        return msgspec.json.encode(content).decode()
    except ValueError:
        return repr(content)


def string(record: Mapping[str, Any], *keys: str) -> str:
    """The first of these keys that holds a text."""
    for key in keys:
        if isinstance(value := record.get(key), str) and value:
            return value
    return ""


def table(value: Any) -> dict[str, Any]:
    """An object, or else an empty one."""
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[dict[str, Any]]:
    """The objects in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def integer(value: Any) -> int | None:
    """A whole number, which a boolean is not. An export may have made it 1.0 or "1"."""
    if isinstance(value, float | str) and (whole := _WHOLE.fullmatch(str(value))):
        return int(whole[1])
    return value if type(value) is int else None


def arguments(value: Any) -> dict[str, Any]:
    """A call's arguments, given as an object or as its JSON. Other text goes under `input`."""
    if isinstance(value, str):
        decoded = json_object(value)
        return {"input": value} if decoded is None else decoded
    return table(value)
