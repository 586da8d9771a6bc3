"""Calls that agents without function calling write into their text."""

from __future__ import annotations

from typing import Any

from didso.transcripts.calls import tagged
from didso.transcripts.fields import arguments, string
from didso.transcripts.records import json_object


def written_call(text: str) -> tuple[str, str, dict[str, Any]] | None:
    """The words before a call in OpenHands' or Hermes' markup, its tool and its arguments."""
    before, found, rest = text.partition("<function=")
    if found:
        name, _, body = rest.partition("</function>")[0].partition(">")
        args = {}
        for parameter in body.split("<parameter=")[1:]:
            key, _, value = parameter.partition("</parameter>")[0].partition(">")
            args[key] = value.strip("\n")
        return before, name, args
    before, found, rest = text.partition("<tool_call>")
    call = found and json_object(rest.partition("</tool_call>")[0])
    if call:
        return before, string(call, "name"), arguments(call.get("arguments"))
    return None


def written_result(text: str) -> str | None:
    """The result that a harness sends back, in the user's role, for such a call."""
    if text.startswith("EXECUTION RESULT of ["):
        return text.partition("\n")[2]
    if text.startswith("<tool_response>"):
        return tagged(text, "tool_response")
    return None
