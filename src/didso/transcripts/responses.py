"""OpenAI Responses items, which Codex CLI also writes."""

from __future__ import annotations

from typing import Any

from didso.core.events import Compaction, Fetch
from didso.transcripts.fields import arguments, integer, result_text, string, table, tables, text_of
from didso.transcripts.results import Result
from didso.transcripts.turns import Turns


def add_item(turns: Turns, item: dict[str, Any]) -> bool:
    """Add an item that is not a message. False if its type is unknown."""
    kind, key = string(item, "type"), item.get("call_id") or item.get("id")
    if kind in ("function_call", "custom_tool_call"):
        turns.call(key, string(item, "name"), arguments(item.get("arguments", item.get("input"))))
    elif kind in ("local_shell_call", "shell_call"):
        turns.call(key, "shell", table(item.get("action")))
    elif kind == "apply_patch_call":
        turns.call(key, "apply_patch", {"operation": item.get("operation")})
    elif kind == "shell_call_output":
        turns.result(key, _shell_result(tables(item.get("output"))))
    elif kind.endswith("_call_output"):
        output = item.get("output")
        text = string(table(output), "content") or result_text(output)
        failed = item.get("status") == "failed" or table(output).get("success") is False
        turns.result(key, Result(text, "failed" if failed else None))
    elif kind == "mcp_call":
        error = result_text(item.get("error"))
        result = Result(error, "failed") if error else Result(result_text(item.get("output")))
        turns.did(string(item, "name"), arguments(item.get("arguments")), result)
    elif kind == "web_search_call":
        turns.go_on()
        turns.add(Fetch(string(table(item.get("action")), "url", "query"), line=turns.line))
    elif kind == "compaction":
        turns.add(Compaction(text_of(item.get("summary")), line=turns.line))
    elif kind.endswith("_call"):
        turns.did(kind.removesuffix("_call"), table(item.get("action")), Result())
    else:
        return kind in ("reasoning", "mcp_list_tools", "item_reference", "ghost_snapshot")
    return True


def _shell_result(parts: list[dict[str, Any]]) -> Result:
    text = "\n".join(filter(None, (string(p, s) for p in parts for s in ("stdout", "stderr"))))
    codes = [integer(table(part.get("outcome")).get("exit_code")) for part in parts]
    if not codes or None in codes:
        return Result(text, "cut_off")
    return Result(text, exit_code=next(filter(None, codes), 0))
