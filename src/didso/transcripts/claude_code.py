"""Claude Code's session files, its sub-agents' files, and its `stream-json` output."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import IO, Any, TypedDict

import msgspec

from didso.core import limits
from didso.core.errors import InputError
from didso.core.events import Command, Compaction, Event, SubagentReport
from didso.transcripts.calls import tagged, task_result
from didso.transcripts.fields import arguments, result_text, string, table, tables, text_of
from didso.transcripts.records import Notes, Records
from didso.transcripts.results import Result
from didso.transcripts.turns import Turns

_BOOKKEEPING = frozenset(
    {"summary", "file-history-snapshot", "queue-operation", "last-prompt", "permission-mode"}
    | {"mode", "ai-title", "custom-title", "pr-link", "tag", "agent-name", "stream_event"}
)
_SPEAKERS = ("user", "assistant")


# Most of a session's bytes are second copies of tool results. These leave them undecoded.
class _Details(TypedDict, total=False):
    agentId: Any
    status: Any
    toolStats: Any
    interrupted: Any
    backgroundTaskId: Any
    returnCodeInterpretation: Any
    persistedOutputPath: Any


class _Message(TypedDict, total=False):
    id: Any
    model: Any
    content: Any


class _Progress(TypedDict, total=False):
    agentId: Any
    message: Any


class _Attachment(TypedDict, total=False):
    type: Any
    prompt: Any


class _Record(TypedDict, total=False):
    type: Any
    subtype: Any
    cwd: Any
    timestamp: Any
    message: _Message
    toolUseResult: _Details | str | list[Any] | None
    data: _Progress
    attachment: _Attachment
    isSidechain: Any
    agentId: Any
    parent_tool_use_id: Any
    isMeta: Any
    isCompactSummary: Any
    isApiErrorMessage: Any


_decode = msgspec.json.Decoder(_Record).decode


def recognises(records: Records) -> bool:
    """Sessions may begin with any amount of bookkeeping."""
    first = table(records.first)
    kind = string(first, "type")
    if kind in ("summary", "file-history-snapshot"):
        return "leafUuid" in first or "snapshot" in first
    if kind in _SPEAKERS and isinstance(first.get("message"), dict):
        return True
    return bool(kind) and (
        "parentUuid" in first
        or ("sessionId" in first and "projectHash" not in first)
        or ("session_id" in first and kind == "system")
    )


def runs(records: Records) -> Iterator[Iterator[Event]]:
    """A file is one run."""
    yield _Session(records.path, records.notes).events(records)


class _SubagentFile(msgspec.Struct):
    stream: IO[bytes]
    rest: Iterator[tuple[int, Any]]
    next: Any


class _Session:
    def __init__(self, path: str, notes: Notes) -> None:
        self._path, self._notes = path, notes
        self._main = Turns()
        self._agents: dict[str, Turns] = {}
        self._files: dict[str, _SubagentFile] = {}
        self._closing = ExitStack()
        self._own: str | None = None
        self._message_id: object = None
        self._typed = ""

    def events(self, records: Records) -> Iterator[Event]:
        main = self._main
        with self._closing:
            for main.line, record in records.decoded(_decode):
                if not isinstance(record, dict):
                    self._notes.skip(type(record).__name__)
                    continue
                details = record.get("toolUseResult")
                if isinstance(details, dict) and "agentId" in details:
                    self._open_file(string(details, "agentId"))
                if self._files and record.get("type") in _SPEAKERS:
                    yield from self._catch_up(string(record, "timestamp"))
                self._record(record)
                if main.out:
                    yield from main.take()
            yield from main.end()

    def _record(self, record: dict[str, Any]) -> None:
        kind = record.get("type")
        if kind in _SPEAKERS:
            agent = string(record, "parent_tool_use_id") if "parent_tool_use_id" in record else ""
            if record.get("isSidechain"):
                agent = string(record, "agentId") or "sidechain"
            if self._own is None:
                # A sub-agent's own file is a run in which it is the main agent.
                self._own = agent
            self._speak(self._main if agent in ("", self._own) else self._turns(agent), record)
        elif kind == "progress":
            data = table(record.get("data"))
            if data and (agent := string(data, "agentId")) and agent not in self._files:
                self._speak(self._turns(agent), table(data.get("message")))
        elif kind == "attachment":
            attachment = table(record.get("attachment"))
            if attachment.get("type") == "queued_command":
                self._main.go_on()
                self._hear(self._main, text_of(attachment.get("prompt")), {})
        elif kind in ("system", "result"):
            if kind == "result" or record.get("subtype") in ("turn_duration", "stop_hook_summary"):
                self._main.end_turn()
        elif not (isinstance(kind, str) and kind in _BOOKKEEPING):
            self._notes.skip(kind)

    def _turns(self, agent: str) -> Turns:
        if agent not in self._agents:
            if len(self._agents) >= limits.OPEN_CALLS:
                del self._agents[next(iter(self._agents))]
            self._agents[agent] = Turns(agent, self._main.out)
        turns = self._agents[agent]
        turns.line = self._main.line
        return turns

    def _speak(self, turns: Turns, record: dict[str, Any]) -> None:
        message = table(record.get("message"))
        content = message.get("content")
        turns.cwd = string(record, "cwd") or turns.cwd or self._main.cwd
        if record.get("type") != "assistant":
            said: str | list[Any] = content if isinstance(content, str) else []
            for block in tables(content):
                if block.get("type") == "tool_result":
                    self._answer(turns, block, table(record.get("toolUseResult")))
                elif isinstance(said, list):
                    said.append(block)
            if said and (text := text_of(said)):
                self._hear(turns, text, record)
        elif message.get("model") == "<synthetic>" or record.get("isApiErrorMessage"):
            turns.end_turn()
        elif isinstance(content, str):
            turns.say(content)
        else:
            for block in tables(content):
                if block.get("type") == "tool_use":
                    name, args = string(block, "name"), arguments(block.get("input"))
                    turns.call(block.get("id"), name, args)
                elif block.get("type") == "text":
                    same = message.get("id") == self._message_id
                    turns.say(string(block, "text"), continues=same)
                    self._message_id = message.get("id", object())

    def _answer(self, turns: Turns, block: dict[str, Any], details: dict[str, Any]) -> None:
        key = block.get("tool_use_id")
        call = turns.waiting(key)
        if call is None:
            return
        text = result_text(block.get("content"))
        result = Result(text, "failed" if block.get("is_error") else "ok")
        if call.name in ("Bash", "PowerShell"):
            result.background = string(details, "backgroundTaskId")
            if details.get("interrupted"):
                result.outcome = "cut_off"
            elif result.outcome == "ok" and not result.background:
                # Success shows no code. An interpretation is of a harmless code other than 0.
                result.exit_code = None if details.get("returnCodeInterpretation") else 0
            if text.startswith("<persisted-output>"):
                result.text = text.partition("):\n")[2].rpartition("\n...")[0]
                result.truncated = True
        if call.name not in ("Task", "Agent"):
            turns.result(key, result)
            return
        agent = string(details, "agentId") or (str(key) if str(key) in self._agents else "")
        if not agent and "sidechain" in self._agents:
            agent = "sidechain"
        if agent in self._agents:
            self._agents[agent].end_turn()
        turns.result(key, result)
        if isinstance(report := turns.out[-1], SubagentReport):
            stats = table(details.get("toolStats"))
            read_only = call.args.get("subagent_type") in ("Explore", "Plan") or (
                stats.get("editFileCount") == 0 and stats.get("bashCount") == 0
            )
            recorded = agent in self._agents
            turns.out[-1] = replace(report, subagent=agent, recorded=recorded, read_only=read_only)

    def _hear(self, turns: Turns, text: str, record: dict[str, Any]) -> None:
        where: dict[str, Any] = {"agent": turns.agent, "line": turns.line}
        if text.startswith("[Request interrupted by user"):
            turns.interrupt()
        elif record.get("isCompactSummary"):
            turns.add(Compaction(text, **where))
        elif text.startswith("<bash-input>"):
            turns.end_turn()
            self._typed = tagged(text, "bash-input").strip()
        elif text.startswith(("<bash-stdout>", "<bash-stderr>")):
            output = "\n".join(filter(None, (tagged(text, f"bash-std{s}") for s in ("out", "err"))))
            turns.add(Command(self._typed, output, cwd=turns.cwd, by_user=True, **where))
        elif text.startswith("<task-notification>"):
            task = tagged(text.partition("</task-id>")[0] + "</task-id>", "task-id")
            turns.end_turn()
            if turns.calls.notified(task, task_result(task, text)) or "<result>" not in text:
                return
            report = SubagentReport(tagged(text, "result"), "", task, task in self._agents, **where)
            turns.add(report)
        elif record.get("isMeta") or text.startswith("<local-command-"):
            turns.end_turn()
        else:
            turns.user(text)

    def _open_file(self, agent: str) -> None:
        if not self._path or agent in self._agents or not re.fullmatch(r"[\w-]{1,100}", agent):
            return
        name, folder = f"agent-{agent}.jsonl", os.path.dirname(self._path)
        beside = os.path.join(os.path.splitext(self._path)[0], "subagents", name)
        for path in (beside, os.path.join(folder, name)):
            if os.path.isfile(path) and len(self._files) < limits.OPEN_SUBAGENT_FILES:
                try:
                    stream = self._closing.enter_context(open(path, "rb"))  # noqa: SIM115
                    rest = Records(stream).decoded(_decode)
                    self._files[agent] = _SubagentFile(stream, rest, next(rest)[1])
                    self._turns(agent)
                except (OSError, InputError) as error:
                    self._notes.warn("bad_subagent_file", f"{name} was not read: {error}")
                return

    def _catch_up(self, now: str) -> Iterator[Event]:
        """What sub-agents did until now. Their files also hold what they did later."""
        while self._files:
            agent = min(self._files, key=lambda a: string(table(self._files[a].next), "timestamp"))
            file = self._files[agent]
            record = table(file.next)
            if now and string(record, "timestamp") > now:
                return
            if record.get("type") in _SPEAKERS:
                self._speak(self._turns(agent), record)
                yield from self._main.take()
            file.next = next(file.rest, (0, None))[1]
            if file.next is None:
                self._files.pop(agent).stream.close()
