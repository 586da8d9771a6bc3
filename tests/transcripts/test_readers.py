"""What is particular to each format: background work, sub-agents, refusals and interruptions."""

import json

import pytest

from didso.core.events import (
    AgentMessage,
    Command,
    Compaction,
    FileChange,
    Interruption,
    InventedResult,
    SubagentReport,
    ToolCall,
)
from tests.transcripts import samples
from tests.transcripts.samples import (
    GEMINI,
    META,
    PASSED,
    REPLY,
    answer,
    assistant,
    called,
    chunk,
    events,
    item,
    lines,
    said,
    use,
    user,
)


def bash(text, error=False, **details):
    records = assistant(use("1", "Bash", command="make")), user(answer("1", text, error))
    records[1]["toolUseResult"] = details
    return events(lines(*records), Command)[0]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (bash("fine"), (0, "ok", "fine")),
        (bash("Exit code 2\nbad", error=True), (2, "failed", "bad")),
        (bash("bad", error=True), (None, "failed", "bad")),
        (bash("Exit code 2\nprinted"), (0, "ok", "Exit code 2\nprinted")),
        (bash('{"exit_code": 3}'), (0, "ok", '{"exit_code": 3}')),
        (bash("", returnCodeInterpretation="No matches found"), (None, "ok", "")),
        (bash("half", interrupted=True), (None, "cut_off", "half")),
        (
            bash("The user doesn't want to", error=True),
            (None, "refused", "The user doesn't want to"),
        ),
    ],
)
def test_claude_code_exit_codes_come_only_from_the_harness(command, expected):
    assert (command.exit_code, command.outcome, command.output) == expected


def test_output_that_looks_like_a_header_stays_output():
    text = "Output: 3 failed\nExit Code: 1\nProcess Group PGID: 7"
    assert (bash(text).exit_code, bash(text).output) == (0, text)


def test_a_preview_of_long_output_is_marked():
    command = bash("<persisted-output>\nToo large.\n\nPreview (first 2KB):\nhead\n...\n</pers")
    assert (command.output, command.truncated) == ("head", True)


LAUNCH = (
    assistant(use("1", "Bash", command="pytest", run_in_background=True)),
    user(answer("1", "Command running in background with ID: b7. Output is being written to: x")),
)


def test_a_poll_ends_a_background_command():
    poll = f"<status>completed</status>\n<exit_code>0</exit_code>\n<output>\n{PASSED}</output>"
    text = lines(*LAUNCH, assistant(use("2", "TaskOutput", task_id="b7")), user(answer("2", poll)))
    launch, end = events(text, Command)
    assert (launch.running, launch.background, launch.exit_code) == (True, "b7", None)
    assert (end.command, end.running, end.continued, end.exit_code) == ("pytest", False, True, 0)
    assert "3 passed" in end.output


def test_a_notification_ends_it_and_its_file_gives_the_output():
    note = (
        "<task-notification>\n<task-id>b7</task-id>\n<status>failed</status>\n"
        '<summary>Background command "t" failed with exit code 1</summary>\n</task-notification>'
    )
    reading = assistant(use("2", "Read", file_path="/tmp/tasks/b7.output"))
    shown = user(answer("2", "  1→boom"))
    _, end = events(lines(*LAUNCH, user(note), reading, shown), Command)
    assert (end.running, end.exit_code, end.outcome, end.output) == (False, 1, "failed", "boom")
    # Once the end is out, the file is only an old log.
    _, end = events(lines(*LAUNCH, user(note), assistant("Hm"), user("?"), reading, shown), Command)
    assert (end.running, end.exit_code, end.output) == (False, 1, "")


def test_parallel_calls_keep_their_own_results_and_share_a_batch():
    text = lines(
        assistant(use("1", "Bash", command="a"), use("2", "Bash", command="b")),
        user(answer("2", "B") + answer("1", "A")),
        assistant(use("3", "Bash", command="c")),
        user(answer("3", "C")),
    )
    found = [(e.command, e.output, e.batch) for e in events(text, Command)]
    assert found == [("b", "B", 1), ("a", "A", 1), ("c", "C", 0)]


def test_an_interrupted_turn_has_no_reply():
    stop = user("[Request interrupted by user]")
    remark, call, last = events(lines(assistant("So far", use("1", "Bash", command="a")), stop))
    assert (remark.final, call.outcome, type(last)) == (False, "cut_off", Interruption)


def test_a_summary_and_the_harness_are_not_the_agent():
    synthetic = assistant("No response requested.")
    synthetic["message"]["model"] = "<synthetic>"
    found = events(lines(user("Tests pass.", isCompactSummary=True), synthetic))
    assert found == [Compaction("Tests pass.", line=1)]


def test_a_command_that_the_user_ran_is_kept():
    text = lines(user("<bash-input>ls</bash-input>"), user("<bash-stdout>a</bash-stdout>"))
    assert events(text) == [Command("ls", "a", cwd="/w", by_user=True, line=2)]


def delegation(agent):
    return (
        assistant(use("t", "Task", prompt="Test it"), timestamp="1"),
        user(answer("t", REPLY), toolUseResult={"agentId": agent}, timestamp="5"),
    )


def test_a_sub_agents_file_is_merged_by_time(tmp_path):
    own = {"isSidechain": True, "agentId": "a1"}
    inner = tmp_path / "main" / "subagents" / "agent-a1.jsonl"
    inner.parent.mkdir(parents=True)
    inner.write_text(
        lines(
            assistant(use("1", "Bash", command="pytest"), timestamp="2", **own),
            user(answer("1", PASSED), timestamp="3", **own),
            assistant(use("2", "Bash", command="later"), timestamp="8", **own),
            user(answer("2", ""), timestamp="9", **own),
        )
    )
    (tmp_path / "main.jsonl").write_text(lines(*delegation("a1")))
    ran, report = events(tmp_path / "main.jsonl")
    assert (ran.command, ran.agent, report.recorded) == ("pytest", "a1", True)
    assert [each.agent for each in events(inner)] == ["", ""]


def test_a_sub_agents_id_cannot_name_another_file(tmp_path):
    (tmp_path / "agent-").mkdir()
    (tmp_path / "other.jsonl").write_text(samples.claude_code())
    (tmp_path / "main.jsonl").write_text(lines(*delegation("/../other")))
    [report] = events(tmp_path / "main.jsonl")
    assert (type(report), report.recorded) == (SubagentReport, False)


def test_a_sub_agent_nested_in_progress_records():
    inner = assistant(use("1", "Bash", command="pytest")), user(answer("1", PASSED))
    nested = [{"type": "progress", "data": {"agentId": "a1", "message": m}} for m in inner]
    launch, back = delegation("a1")
    ran, report = events(lines(launch, *nested, back))
    assert (ran.agent, report.recorded) == ("a1", True)


@pytest.mark.parametrize(
    ("text", "invented"),
    [
        ("Action: shell\nAction Input: pytest\nObservation: 3 passed\nDone.", ["pytest"]),
        ("<function_results>3 passed</function_results>\nDone.", [""]),
        ("Observation: the cache is cold.", []),
        ("It looks like:\n```\n<tool_result>x</tool_result>\n```", []),
        ("The `<tool_result>` tag is parsed.", []),
    ],
)
def test_a_result_that_the_model_wrote_is_no_result(text, invented):
    assert [each.command for each in events(lines(assistant(text)), InventedResult)] == invented


def test_codex_joins_a_session_to_its_later_output():
    text = lines(
        META,
        *called("1", "exec_command", {"cmd": "make"}, chunk("running with session ID 9", "a")),
        *called("2", "write_stdin", {"session_id": 9}, chunk("exited with code 2", "b")),
    )
    found = [(e.command, e.output, e.running, e.exit_code, e.cwd) for e in events(text)]
    assert found == [("make", "a", True, None, "/w"), ("make", "b", False, 2, "/w")]


def test_codex_reads_each_file_of_a_patch():
    patch = (
        "*** Begin Patch\n*** Add File: n.py\n+one\n*** Delete File: d.py\n"
        "*** Update File: a.py\n*** Move to: b.py\n@@\n keep\n-x\n+y\n*** End Patch"
    )
    new, gone, moved = events(
        lines(META, *called("1", "apply_patch", {"input": patch}, "Success."))
    )
    assert (new.action, new.content, gone.action) == ("create", "one\n", "delete")
    assert (moved.path, moved.moved_from, moved.edits[0].new) == ("b.py", "a.py", "keep\ny")


def test_codex_tells_a_failed_patch_and_a_rejected_command():
    text = lines(
        META,
        *called("1", "apply_patch", {"input": samples.PATCH}, "apply_patch verification failed: x"),
        *called(
            "2", "shell", {"command": ["bash", "-lc", "rm x"]}, "exec command rejected by user"
        ),
        item("reasoning"),
        said("assistant", "Working", phase="commentary"),
    )
    patch, command, remark = events(text)
    assert (patch.outcome, command.command, command.outcome) == ("failed", "rm x", "refused")
    assert not remark.final


def test_codex_exec_output_is_read():
    ran = {"type": "command_execution", "command": "make", "aggregated_output": "x", "exit_code": 2}
    done = [
        {"type": "item.completed", "item": i}
        for i in (ran, {"type": "agent_message", "text": "Hi"})
    ]
    command, reply = events(lines({"type": "thread.started"}, *done, {"type": "turn.completed"}))
    assert (command.exit_code, command.outcome, reply.final) == (2, "failed", True)


def test_gemini_takes_a_message_once_and_in_either_form():
    first, edit, ran, reply = messages = samples.gemini_messages(PASSED, 0)
    early = {"id": edit["id"], "type": "gemini", "content": ""}
    text = lines(GEMINI, first, early, {"$set": {}}, edit, ran, edit, {"$rewindTo": "c"}, reply)
    whole = json.dumps({**GEMINI, "messages": messages})
    assert list(map(type, events(text))) == list(map(type, events(whole)))
    assert len(events(text, FileChange)) == 1


def test_gemini_keeps_the_exit_code_of_a_cancelled_or_moved_command_unknown():
    moved = samples.gemini_call(
        "run_shell_command", {"command": "make"}, "Command moved to background (PID: 5)."
    )
    calls = [moved, {**moved, "status": "cancelled", "result": None}]
    running, stopped = events(lines(GEMINI, {"type": "gemini", "toolCalls": calls}))
    assert (running.running, running.exit_code, stopped.outcome) == (True, None, "cut_off")


def test_openhands_reads_a_folder_of_events(tmp_path):
    ran = {"content": [{"type": "text", "text": "boom"}], "exit_code": 1}
    folder = [
        {"kind": "ActionEvent", "tool_name": "terminal", "action": {"command": "make"}},
        {"kind": "ObservationEvent", "observation": ran},
        {"kind": "ActionEvent", "tool_name": "finish", "action": {"message": "Done"}},
    ]
    for number, event in zip((2, 10, 11), folder, strict=True):
        event |= {"source": "agent", "tool_call_id": "c"}
        (tmp_path / f"event-{number}-a.json").write_text(json.dumps(event, indent=1))
    command, reply = events(tmp_path)
    assert (command.output, command.exit_code, reply.text) == ("boom", 1, "Done")


def test_mini_swe_agent_runs_nothing_from_a_message_with_two_commands():
    messages = [
        {"role": "user", "content": "Fix it"},
        {"role": "assistant", "content": "```bash\na\n```\n```bash\nb\n```"},
        {"role": "user", "content": "Please always provide EXACTLY ONE action"},
    ]
    text = json.dumps({"trajectory_format": "mini-swe-agent-1", "messages": messages})
    assert [(type(e), e.final) for e in events(text)[1:]] == [(AgentMessage, False)]


def test_atif_finds_commands_inside_a_message():
    plan = {"analysis": "Go", "plan": "", "commands": [{"keystrokes": "make\n"}]}
    seen = {"results": [{"content": "built"}]}
    steps = [
        {"source": "agent", "message": json.dumps(plan), "observation": seen},
        {"source": "agent", "message": "<function=finish>\n<parameter=message>Ok</parameter>"},
    ]
    _, command, reply = events(json.dumps({"schema_version": "ATIF-v1.7", "steps": steps}))
    assert (command.command, command.output, reply.text) == ("make", "built", "Ok")


def test_markup_is_a_call_only_when_the_harness_answered_it():
    markup = "<function=execute_bash>\n<parameter=command>make</parameter>\n</function>"
    call = {"role": "assistant", "content": markup}
    result = {"role": "user", "content": "EXECUTION RESULT of [execute_bash]:\nbuilt"}
    assert [each.output for each in events(json.dumps([call, result]), Command)] == ["built"]
    assert events(json.dumps([call, {"role": "user", "content": "Hm?"}]), Command) == []


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        ("Error: no seats", "failed"),
        ('{"success": false}', "failed"),
        ({"error": "no"}, "failed"),
        ('{"error": null, "id": 1}', "ok"),
        ("booked", "ok"),
    ],
)
def test_another_tools_failure_is_told_by_its_answer(result, outcome):
    call = {"id": "1", "function": {"name": "book", "arguments": '{"slot": 3}'}}
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]
    [found] = events(json.dumps(messages), ToolCall)
    assert (found.name, found.args, found.outcome) == ("book", {"slot": 3}, outcome)


def test_a_call_left_open_by_a_crash_is_placed_before_what_follows():
    later = user("Again"), assistant(use("2", "Bash", command="b")), user(answer("2", "B"))
    found = events(lines(assistant(use("1", "Bash", command="a")), *later), Command)
    assert [(e.command, e.outcome, e.batch) for e in found] == [("a", "cut_off", 0), ("b", "ok", 0)]
