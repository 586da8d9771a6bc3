"""System and developer prompts are kept, and change no turn."""

import json

import pytest

from didso.core.events import AgentMessage, Instructions, UserMessage
from tests.transcripts.samples import META, events, item, lines, read, user

RULE = "Bags cost $50."
SYSTEM = {"role": "system", "content": RULE}
TALK = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
BLOCKS = [{"type": "text", "text": RULE}]
CASES = {
    "system": json.dumps([SYSTEM, *TALK]),
    "developer": json.dumps([{"role": "developer", "content": BLOCKS}, *TALK]),
    "anthropic": json.dumps({"system": BLOCKS, "messages": TALK}),
    "responses": json.dumps({"instructions": RULE, "input": TALK}),
    "codex": lines({"type": "session_meta", "payload": {"base_instructions": {"text": RULE}}}),
    "codex developer": lines(META, item("message", role="developer", content=BLOCKS)),
    "atif": json.dumps({"schema_version": "1", "steps": [{"source": "system", "message": RULE}]}),
    "swe-agent": json.dumps({"environment": "", "trajectory": [], "history": [SYSTEM]}),
    "mini": json.dumps({"trajectory_format": "mini-swe-agent-1", "messages": [SYSTEM]}),
    "openhands": lines({"source": "agent", "action": "system", "args": {"content": RULE}}),
    "sdk": lines({"source": "agent", "kind": "SystemPromptEvent", "system_prompt": BLOCKS[0]}),
    "claude-code": lines(
        {**user(RULE), "isMeta": True}, {**user("Stop hook feedback:\n$70"), "isMeta": True}
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_prompt_is_an_event(name):
    assert [each.text for each in events(CASES[name], Instructions)] == [RULE]


def test_a_prompt_after_a_reply_stays_after_it():
    _, [run], _ = read(json.dumps([*TALK, SYSTEM, TALK[0]]))
    assert list(map(type, run)) == [UserMessage, AgentMessage, Instructions, UserMessage]
    assert run[1].final
