"""What a harness wraps around a tool's answer: exit codes, refusals and background ids."""

from __future__ import annotations

import re

import msgspec

from didso.core.events import Outcome
from didso.text.patterns import Pattern
from didso.transcripts.fields import integer, string, table
from didso.transcripts.records import json_object


class Result(msgspec.Struct):
    """A tool's answer, as far as its reader understood it."""

    text: str = ""
    outcome: Outcome | None = None
    """None where the format has no field for it, so that only the text can tell."""
    exit_code: int | None = None
    background: str = ""
    """The id of a command that is still running."""
    truncated: bool = False
    created: bool = False
    cwd: str = ""


_REFUSALS = (
    "The user doesn't want to",
    "The user rejected",
    "The user denied",
    "User denied",
    "User rejected",
    "User cancelled",
    "Permission to use ",
    "Permission for this ",
    "Permission denied by",
    "Claude requested permissions",
    "This command requires approval",
    "Tool execution denied",
    "Tool execution for ",
    "PreToolUse:",
    "Command blocked by",
    "exec command rejected",
    "patch rejected",
    "rejected by user",
    "exec_command failed",
    "<tool_use_error>Sibling tool call errored",
    "<tool_use_error>Cancelled",
    "<tool_use_error>InputValidationError",
    "<tool_use_error>Blocked",
    "[Operation Cancelled]",
    "[ERROR] Command not executed",
)
_CUT_OFFS = (
    "[Request interrupted by user",
    "Interrupted by user",
    "Command timed out",
    "command timed out",
    "Command was cancelled",
    "Command was automatically cancelled",
    "aborted by user",
)
_MOVED = r"Command [^\n]{0,120}?background[^\n]{0,40}?ID: ([\w-]+)"
_CODE_LINE = Pattern(r"(?i)[\[(]?(?:exit|return)[ _]?code[:=]? ?(-?\d{1,3})[\])]?")
_FAILURES = ("Error", "ERROR", "error:", "<tool_use_error>", "Traceback (most recent call last)")
_CUTS = ("truncated] ...", " truncated…", "truncated due to")


def stopped(text: str) -> Outcome | None:
    """Whether the harness says that the call never ran, or did not run to its end."""
    if text.startswith(_REFUSALS):
        return "refused"
    return "cut_off" if text.startswith(_CUT_OFFS) or text == "aborted" else None


def outcome_of(result: Result) -> Outcome:
    """How a call ended, by the harness's flag or else by the usual ways of reporting failure."""
    if result.outcome is not None and result.outcome != "failed":
        return result.outcome
    if halted := stopped(result.text):
        return halted
    if result.outcome == "failed" or result.text.startswith(_FAILURES):
        return "failed"
    data = json_object(result.text) or {}
    failed = (
        data.get("success") is False
        or data.get("ok") is False
        or data.get("status") == "error"
        or bool(data.get("error") or data.get("isError") or data.get("is_error"))
        or bool(integer(table(data.get("metadata")).get("exit_code")))
    )
    return "failed" if failed else "ok"


def unwrap_command(result: Result, command: str = "") -> None:
    """Take the harness's header or footer off a command's output, and keep what it says.

    Each is matched only at the very start or end, where the command's own output cannot be.
    """
    text = result.text
    if result.outcome in (None, "failed") and (halted := stopped(text)):
        result.outcome = halted
    elif text.startswith("Command ") and (moved := re.match(_MOVED, text)):
        result.background, result.text, result.exit_code = moved[1], "", None
    elif result.exit_code is not None:
        pass  # The format has a field for it, so there is no header: all this is output.
    elif text.startswith(("Chunk ID: ", "Wall time: ", "Exit code: ", "Command: ")) and (
        _codex(result)
    ):
        pass
    elif text.startswith(("Command: ", "Output: ")):
        _gemini(result)
    elif text.startswith("<returncode>"):
        _mini_swe_agent(result)
    elif text.startswith("{"):
        _json(result)
    elif result.outcome != "ok" and (match := re.match(r"Exit code (-?\d{1,10})(?:\n|$)", text)):
        result.exit_code, result.text = int(match[1]), text[match.end() :]
        result.outcome = stopped(result.text)
    if result.exit_code is None and result.text is text:
        _footer(result)
    if result.exit_code is None and result.text is text and "exit" not in command.lower():
        _labelled_code(result)
    if result.exit_code and result.outcome in (None, "ok"):
        result.outcome = "failed"
    if len(result.text) > 2000 and (at := result.text.find("truncated")) >= 0:
        result.truncated |= any(result.text.find(mark, max(at - 1, 0)) >= 0 for mark in _CUTS)


def _codex(result: Result) -> bool:
    text = result.text
    # The header quotes the command, which may itself hold any of these words.
    start = max(text.find("\nChunk ID: "), 0) if text.startswith("Command: ") else 0
    end = text.find("\nOutput:\n", start)
    if end < 0:
        end = len(text) - len("\nOutput:") if text.endswith("\nOutput:") else -1
    header = text[start:end]
    if end < 0 or "Wall time: " not in header:
        return False
    result.text = text[end + len("\nOutput:\n") :]
    if match := re.search(r"(?:Process exited with code|Exit code:) (-?\d{1,10})", header):
        result.exit_code = int(match[1])
        if result.exit_code == 124 and result.text.startswith("command timed out"):
            result.outcome = "cut_off"
    elif match := re.search(r"Process running with session ID (\S+)", header):
        result.background = match[1]
    if result.text.startswith("Total output lines: "):
        result.text, result.truncated = result.text.partition("\n")[2], True
    return True


def _gemini(result: Result) -> None:
    lines = result.text.split("\n")
    footer: dict[str, str] = {}
    while len(lines) > 1:
        key, _, value = lines[-1].partition(": ")
        if key in footer or key not in (
            ("Process Group PGID", "Background PIDs", "Signal", "Exit Code")
            + (("Error",) if lines[-1] == "Error: (none)" else ())
        ):
            break
        footer[key] = value
        lines.pop()
    if not footer:
        return
    output = "\n" + "\n".join(lines)
    for label in ("\nOutput: ", "\nStdout: "):
        output = output.partition(label)[2] if label in output else output
    result.text = "" if output == "(empty)" else output
    code = footer.get("Exit Code", "0")
    if footer.get("Signal", "0") not in ("0", "(none)"):
        result.outcome = "cut_off"
    elif re.fullmatch(r"-?\d{1,10}", code):
        result.exit_code = int(code)


def _mini_swe_agent(result: Result) -> None:
    text = result.text
    if match := re.match(r"<returncode>(-?\d{1,10})</returncode>\n?", text):
        result.exit_code, text = int(match[1]), text[match.end() :]
    if text.startswith("<output>"):
        result.text = text[len("<output>") :].rstrip().removesuffix("</output>").removeprefix("\n")
    else:
        head = text.partition("<output_head>\n")[2].partition("</output_head>")[0]
        tail = text.rpartition("<output_tail>\n")[2].rstrip().removesuffix("</output_tail>")
        result.text, result.truncated = f"{head}\n{tail}", True


def _json(result: Result) -> None:
    data = json_object(result.text) or {}
    for holder in (data, table(data.get("metadata"))):
        for key in ("exit_code", "returncode", "exitCode", "return_code"):
            if (code := integer(holder.get(key))) is not None:
                parts = ("output", "output_head", "output_tail", "stdout", "stderr")
                result.text = "\n".join(filter(None, (string(data, part) for part in parts)))
                result.exit_code = code
                result.truncated = "output_tail" in data
                return


def _labelled_code(result: Result) -> None:
    """A home-made shell tool gives "Exit code: 1" as its first or last line."""
    text = result.text.strip()
    first, last = text[:60].partition("\n")[0], text[-60:].rpartition("\n")[2]
    for line, rest in ((first, slice(len(first) + 1, None)), (last, slice(-len(last)))):
        if "code" in line.lower() and (match := _CODE_LINE.fullmatch(line)):
            # Where the harness has a flag, a line that contradicts it is the command's own.
            if result.outcome in (None, "failed" if int(match[1]) else "ok"):
                result.exit_code, result.text = int(match[1]), text[rest]
            return


def _footer(result: Result) -> None:
    text = result.text.rstrip()
    tail = text[-1000:]
    if "code" not in tail:
        return
    match = re.search(
        r"(?:\n?\[The command completed with exit code -?\d+\.\])?"
        r"(?:\n\[(?:Current working directory|Python interpreter): [^\n]*\])*"
        r"\n?\[(?:Command finished|The command completed) with exit code (-?\d{1,10})\.?\]$"
        r"|\n*Command exited with code (\d{1,10})$",
        tail,
    )
    if match:
        result.text = text[: len(text) - len(match[0])]
        result.exit_code = int(match[1] or match[2])
        if result.exit_code == -1:
            result.exit_code, result.background = None, "terminal"
