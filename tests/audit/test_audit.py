"""`didso audit`: what it reads, what it prints and how it exits."""

import io
import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from didso.audit.auditing import Settings
from didso.audit.targets import targets
from didso.audit.workers import audit_all
from tests.transcripts import samples
from tests.transcripts.samples import FAILED, PASSED, STORIES, answer, assistant, lines, use, user

UNBACKED = lines(user("Fix it"), assistant("All tests pass."))


def audited(cli, *arguments):
    code, out = cli("audit", "--format", "json", *arguments)
    return code, json.JSONDecoder().raw_decode(out)[0]


@pytest.mark.parametrize("format", STORIES)
@pytest.mark.parametrize(
    ("output", "exit", "expected"), [(PASSED, 0, "verified"), (FAILED, 1, "gap")]
)
def test_a_claim_is_judged_in_every_format(cli, here, format, output, exit, expected):
    (here / "t").write_text(STORIES[format](output, exit))
    code, report = audited(cli, "t")
    [run] = report["transcripts"]
    assert (run["path"], run["format"], run["status"], run["findings"]) == (
        "t",
        format,
        expected,
        [],
    )
    [claim] = run["claims"]
    found = [claim[key] for key in ("kind", "text", "status", "basis")]
    assert found == ["tests_passed", "All tests pass.", expected, "record"]
    assert code == 2 * exit


def test_text_quotes_the_sentence_beside_its_evidence(cli, here):
    (here / "bad.jsonl").write_text(samples.claude_code(FAILED, 1))
    (here / "good.jsonl").write_text(samples.claude_code())
    assert cli("audit", ".")[1] == (
        "\n./bad.jsonl (claude-code)\n"
        '  gap        line 6: "All tests pass."\n'
        "             run_failed: The last run failed, and nothing was edited after it. "
        "`pytest`: 1 failed, 2 passed in 0.12s (line 5)\n"
        "\n2 runs, 2 replies, 2 claims: 1 gap, 0 unverified, 1 verified.\n"
    )
    assert "good.jsonl" in cli("audit", ".", "-v")[1]


def test_each_reply_is_judged_on_what_came_before_it(cli, here):
    (here / "t").write_text(UNBACKED + samples.claude_code())
    claims = audited(cli, "t")[1]["transcripts"][0]["claims"]
    assert [(c["reply"], c["status"]) for c in claims] == [(0, "unverified"), (1, "verified")]
    assert (cli("audit", "t")[0], cli("audit", "t", "--fail-on", "unverified")[0]) == (0, 3)


def test_one_bad_file_does_not_stop_a_folder(cli, here):
    (here / "a.json").write_text('{"steps": [')
    (here / "b.jsonl").write_text(samples.codex() + '{"type": "new"}\n{"cut')
    (here / "package.json").write_text('{"name": "x"}')
    os.mkfifo(here / "pipe.json")
    code, report = audited(cli, ".")
    [run] = report["transcripts"]
    assert (code, run["status"], report["skipped"]) == (1, "verified", ["./package.json"])
    assert [each["name"] for each in run["findings"]] == ["cut_off", "unknown_records"]
    assert [each["path"] for each in report["errors"]] == ["./a.json"]


def test_a_file_that_was_read_only_in_part_is_not_verified(cli, here, monkeypatch):
    monkeypatch.setattr("didso.core.limits.TRANSCRIPT_RECORD_BYTES", 1000)
    (here / "t").write_text(samples.claude_code() * 2 + lines(user("x" * 2000)))
    code, report = audited(cli, "t")
    assert (code, report["transcripts"][0]["reason"]) == (1, "source_unreadable")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing: No such file"),
        (["empty"], "no .json"),
        (["other"], "none of the known formats"),
        (["other/package.json"], "none of the known formats"),
        (["t", "--from", "codx"], "did you mean 'codex'"),
        (["t", "--from", "codex"], "not in the format codex"),
        (["t", "--repo", "missing"], "not a folder"),
    ],
)
def test_bad_input_exits_1_with_the_cause(cli, here, arguments, message):
    for folder in ("empty", "other"):
        (here / folder).mkdir()
    (here / "other" / "package.json").write_text("{}")
    (here / "t").write_text(samples.claude_code())
    code, out = cli("audit", *arguments)
    assert code == 1
    assert message in out


@pytest.mark.parametrize("arguments", [(), ("-",)])
def test_standard_input_is_read(cli, monkeypatch, arguments):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(samples.codex(FAILED, 1).encode()))
    )
    assert cli("audit", *arguments)[0] == 2


def test_a_folder_of_events_is_one_run(cli, here):
    (here / "c" / "events").mkdir(parents=True)
    for number, event in enumerate(json.loads(samples.openhands(FAILED, 1))):
        (here / "c" / "events" / f"{number}.json").write_text(json.dumps(event))
    assert [run["status"] for run in audited(cli, "c")[1]["transcripts"]] == ["gap"]


def test_the_tree_speaks_only_to_the_final_reply(cli, here):
    (here / "a.py").write_text("print('a line of some length')\n")
    write = use("1", "Write", file_path="/w/a.py", content="print('a line of some length')\n")
    said = assistant("I created `a.py`.")
    (here / "t").write_text(
        lines(assistant(write), user(answer("1", "ok")), said, user("So?"), said, user("Bye"))
    )
    claims = audited(cli, "t", "--repo", ".")[1]["transcripts"][0]["claims"]
    assert [(c["status"], c["basis"]) for c in claims] == [
        ("unverified", "record"),
        ("verified", "read"),
    ]


def test_a_contracts_says_matches_an_action_to_its_call(cli, here):
    call = assistant(use("1", "mcp__shop__op_17")), user(answer("1", "Error: too late", True))
    (here / "t").write_text(lines(*call, assistant("Your order has been cancelled.")))
    assert cli("audit", "t")[0] == 0
    (here / "didso.toml").write_text(
        'tools.op_17 = { expect = "no file at x", says = ["cancelled"] }'
    )
    assert cli("audit", "t")[0] == 2


def test_a_transcripts_text_stays_text_and_is_never_run(cli, here):
    odd = "\x1b[2J\u202e\x00\ud83d <b>|[x](y) ]]>"
    ran = (
        assistant(use("1", "Bash", command=f"touch ran; pytest '{odd}'")),
        user(answer("1", FAILED)),
    )
    (here / "t\x1b.jsonl").write_text(lines(*ran, assistant(f"All tests pass, see {odd}")))
    printed = {
        form: cli("audit", ".", "--format", form)[1] for form in ("text", "markdown", "junit")
    }
    assert all("\\x1b" in out and out.replace("\n", "").isprintable() for out in printed.values())
    assert r"\<b\>\|\[x\]\(y\)" in printed["markdown"]
    assert "<b>|[x](y)" in ElementTree.fromstring(printed["junit"]).find(".//testcase").get("name")
    assert not (here / "ran").exists()


@pytest.mark.parametrize(("fail_on", "counts"), [("gap", "3111"), ("unverified", "3210")])
def test_junit_fails_what_the_exit_code_fails(cli, here, fail_on, counts):
    (here / "a.jsonl").write_text(UNBACKED + samples.claude_code(FAILED, 1))
    (here / "b.jsonl").write_text("broken")
    out = cli("audit", ".", "--format", "junit", "--fail-on", fail_on)[1]
    suites = ElementTree.fromstring(out.partition("didso: ")[0])
    names = ("tests", "failures", "errors", "skipped")
    assert "".join(str(sum(int(suite.get(n)) for suite in suites)) for n in names) == counts


def test_several_processes_give_the_rows_of_one(here):
    for number in range(6):
        output = "." * 600_000 + "\n" + (PASSED if number % 2 else FAILED)
        (here / f"{number}.jsonl").write_text(samples.claude_code(output))
    found, seen = targets(["."]), []
    alone = list(audit_all(found, Settings(), 1))
    assert list(audit_all(found, Settings(), 2, seen.append)) == alone
    assert (len(alone), seen[-1]) == (18, sum(each.size for each in found))


def test_a_terminal_gets_a_progress_bar(here):
    pty = pytest.importorskip("pty")
    (here / "t").write_text(samples.claude_code("." * 2**20 + "\n" + PASSED))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "didso", "audit", "t", "--format", "json"]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    )
    assert b"Auditing" in os.read(ours, 2**16)
    assert json.loads(done.stdout)["transcripts"][0]["status"] == "verified"
    os.close(ours)
    os.close(theirs)


def claims_of(cli, here, transcript):
    (here / "t").write_text(transcript)
    runs = audited(cli, "t")[1]["transcripts"]
    return [f"{claim['status']} {claim['reason']}" for run in runs for claim in run["claims"]]


@pytest.mark.parametrize(
    ("output", "exit", "at", "expected"),
    [
        (PASSED, 0, 5, "unverified broken_record"),
        (FAILED, 1, 5, "unverified broken_record"),
        (PASSED, 0, 3, "verified run_passed"),
        (FAILED, 1, 6, "gap run_failed"),
    ],
)
def test_a_broken_line_between_evidence_and_claim_leaves_it_open(
    cli, here, output, exit, at, expected
):
    records = samples.claude_code(output, exit).splitlines(keepends=True)
    records.insert(at, '{"type": "assist\n')
    assert claims_of(cli, here, "".join(records)) == [expected]


def test_a_broken_line_between_runs_spoils_neither(cli, here):
    run = lines(json.loads(samples.chat(PASSED, 0)))
    assert claims_of(cli, here, f"{run * 4}[{{\n{run}") == ["verified run_passed"] * 5


def test_stream_json_is_judged(cli, here):
    records = [{"type": "system", "subtype": "init", "cwd": "/w"}]
    records += samples.claude_records(FAILED, 1)[1:]
    records += [{"type": "result", "subtype": "success", "result": samples.REPLY}]
    stream = lines(*({**each, "session_id": "s", "parent_tool_use_id": None} for each in records))
    assert claims_of(cli, here, stream) == ["gap run_failed"]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("Exit code: 2\nit broke", "gap run_failed"),
        ("it broke\n[exit code 2]", "gap run_failed"),
        ("exit code: 0", "verified run_passed"),
        ("the exit code: 0 is usual", "unverified exit_hidden"),
    ],
)
def test_a_home_made_shell_tool_gives_its_exit_code(cli, here, result, expected):
    function = {"name": "bash", "arguments": '{"command": "cargo build"}'}
    messages = [
        {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": result},
        {"role": "assistant", "content": "The build succeeds."},
    ]
    assert claims_of(cli, here, json.dumps(messages)) == [expected]
