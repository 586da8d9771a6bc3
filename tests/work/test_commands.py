"""`didso work`, its clauses, its report and its demo."""

import json
import shlex
import sqlite3
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import didso
from didso.cli.main import run
from tests.test_docs import ROOT, blocks
from tests.work.samples import LATER, NOON, evidence, plan, saved, seen

READERS = [
    ["check", "job.a"],
    ["guard", "plan.json", "--report", "report.html"],
    ["history", "job.a"],
    ["status"],
    ["withdraw", "job.a", "0" * 12, "--because", "Wrong"],
    ["release", "job.a"],
]
WORDS = ["--source", "ci", "--locator", "run:1", "--summary", "It ran"]
HOSTILE = '</td></code><script>alert(1)</script>\n\n![x](//a.example/b) "&lt;\u202e\x1b[2J'


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_outcomelocks_flags_and_exit_codes(cli, store):
    def code(*arguments):
        return cli("work", *arguments, "--db", store)[0]

    weak = ["--observed-at", NOON, "--confidence", "0.8"]
    assert code("assert", "job.a", "--verdict", "completed", *WORDS, *weak) == 0
    assert code("check", "job.b") == 0
    assert code("check", "job.a") == 3
    assert code("check", "job.a", "--min-confidence", "0.8", "--planned-at", LATER) == 2
    assert code("check", "job a") == 1
    assert code("check", "job.b", "--planned-at", "2026-03-02T12:00") == 1
    assert code("check", "job.b", "--min-confidence", "nan") == 1
    assert code("assert", "job.a", "--verdict", "done", *WORDS) == 1
    status, printed = cli("work", "guard", saved("p", plan("b", "job.a")), "--db", store, "--json")
    assert status == 3
    assert [(d["work_key"], d["state"], d["reason"]) for d in json.loads(printed)["decisions"]] == [
        ("b", "proceed", "no_evidence"),
        ("job.a", "blocked", "conflicting_evidence"),
    ]
    [shown] = json.loads(cli("work", "history", "job.a", "--db", store, "--json")[1])[
        "observations"
    ]
    assert shown.items() >= seen(confidence=0.8).items()
    assert code("withdraw", "job.a", shown["content_hash"][:12], "--because", "Wrong job") == 0
    assert "Wrong job" in cli("work", "history", "job.a", "--db", store)[1]
    assert "1 assertion, 1 withdrawn" in cli("work", "status", "--db", store)[1]


def test_warnings_leave_the_json_whole(cli, capfd):
    cli("work", "init")
    assert run(["work", "guard", saved("p", plan("a", "a")), "--format", "json"]) == 0
    out, err = capfd.readouterr()
    assert err == f"warning: {json.loads(out)['warnings'][0]}\n"


@pytest.mark.parametrize("kind", ["missing", "empty", "text", "foreign", "folder", "ledger only"])
def test_what_is_no_work_store_is_bad_input_and_stays_as_it_was(cli, kind):
    place = Path("deep/s.db" if kind == "missing" else "s.db")
    saved("plan.json", plan("job.a"))
    if kind in ("empty", "text"):
        place.write_text("" if kind == "empty" else "some text " * 100)
    elif kind == "foreign":
        sqlite3.connect(place).execute("CREATE TABLE work_seals (slot)").connection.close()
    elif kind == "folder":
        place.mkdir()
    elif kind == "ledger only":
        with didso.Verifier(store=place) as verifier:
            verifier.call("tool", {}, dict)
    before = files()
    for arguments in READERS:
        code, printed = cli("work", *arguments, "--store", place)
        assert (code, "s.db" in printed) == (1, True)
    assert files() == before


def test_a_store_must_be_readied_first(cli, store):
    saved("plan.json", plan("job.a"))
    assert {cli("work", *arguments, "--store", store)[0] for arguments in READERS} == {1}
    didso.Verifier(store=store).close()
    assert "didso work init" in cli("work", "check", "job.a", "--store", store)[1]
    steps = (["init"], ["init"], ["check", "job.a"])
    assert [cli("work", *step, "--store", store)[0] for step in steps] == [0, 0, 0]


def test_an_empty_store_option_is_not_the_default_store(cli):
    cli("work", "init")
    assert [cli("work", "check", "a", *option)[0] for option in ([], ["--store", ""])] == [0, 1]


def test_an_import_is_all_or_nothing(cli, store):
    saved("e.json", evidence(seen(), seen("job.b", at="2026-03-02T12:00")))
    code, printed = cli("work", "import", "e.json", "--store", store)
    assert (code, "e.json: observations[1], 'job.b'" in printed) == (1, True)
    assert "there is no store" in cli("work", "status", "--store", store)[1]
    cli("work", "init", "--store", store)
    cli("work", "import", "e.json", "--store", store)
    assert cli("work", "check", "job.a", "--store", store)[0] == 0


def test_a_clause_can_stop_work_and_never_reopens_any(work, here):
    Path("there").write_text("")
    clauses = ["file exists at there", "file exists at gone", "sqlite gone.db has row in t"]
    expected = {
        None: ["clause_holds", "no_evidence", "clause_unverified"],
        "completed": ["completed", "clause_contradicts", "completed"],
        "superseded": ["superseded"] * 3,
        "ambiguous": ["ambiguous"] * 3,
    }
    work.import_(evidence(*(seen(verdict, verdict) for verdict in filter(None, expected))))
    for verdict, details in expected.items():
        actions = [{"work_key": verdict or "new", "done_when": each} for each in clauses]
        decisions = work.guard(plan(*actions)).decisions
        assert [each.detail for each in decisions] == details
        assert list(map(bool, decisions)) == [each == "no_evidence" for each in details]


def test_a_clause_reads_the_contract_files_sources(cli):
    app = sqlite3.connect("app.db")
    app.executescript("CREATE TABLE orders (id); INSERT INTO orders VALUES (7)")
    app.close()
    Path("didso.toml").write_text('[sources]\ndb = "sqlite:///app.db"\nother = "${UNSET_URL}"\n')
    cli("work", "init")
    for clause, code in [
        ("db has row in orders where id = 7", 2),
        ("db has row in orders where id = 8", 0),
        ("bd has row in orders", 1),
        ("file exists at {path}", 1),
        ("it is done", 1),
        ("", 1),
    ]:
        found, printed = cli(
            "work", "guard", saved("p", plan({"work_key": "a", "done_when": clause}))
        )
        assert (found, "actions[0]" in printed) == (code, code == 1), printed


def test_a_plan_runs_no_program_without_leave(cli):
    command = shlex.join([sys.executable, "-c", "open('ran', 'w')"])
    cli("work", "init")
    for clause in ("pytest passes", f"command {command} exits 0"):
        code, printed = cli(
            "work", "guard", saved("p", plan({"work_key": "a", "done_when": clause}))
        )
        assert (code, "--allow-commands" in printed, Path("ran").exists()) == (1, True, False)
    assert (cli("work", "guard", "p", "--allow-commands")[0], Path("ran").exists()) == (2, True)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_report_summary_and_terminal_show_text_as_text(cli):
    cli(
        "work",
        "import",
        saved("e", evidence(seen(source=HOSTILE, locator=HOSTILE, summary=HOSTILE))),
    )
    action = {"work_key": "job.a", "id": HOSTILE, "title": HOSTILE}
    saved("p", plan(action, {"work_key": "b", "done_when": "file exists at <img src=x>"}))
    code, printed = cli("work", "guard", "p", "--report", "out/r.html", "--job-summary", "s.md")
    report = Page(Path("out/r.html").read_text("utf-8"))
    summary = Page(MarkdownIt().render(Path("s.md").read_text("utf-8")))
    assert code == 2
    assert report.text.count("<script>alert(1)</script>") == 5
    for page in (report, summary):
        assert "This plan is stale" in page.text
        assert '![x](//a.example/b) "&lt;' in page.text
        assert not page.tags & {"script", "img", "link"}
        assert all(link.startswith("#") for link in page.links)
    assert not {"\u202e", "\x1b"} & set(report.text + summary.text + printed)


def test_a_long_plans_summary_puts_the_worst_first_and_says_what_it_left_out(cli):
    cli("work", "import", saved("e", evidence(seen())))
    cli("work", "guard", saved("p", plan(*map(str, range(500)), "job.a")), "--job-summary", "s.md")
    summary = Path("s.md").read_text()
    assert "job.a" in summary
    assert "401 more actions" in summary


@pytest.mark.parametrize("target", ["s.db", "p", "."])
def test_a_report_never_replaces_the_store_or_the_plan(cli, target):
    cli("work", "init", "--db", "s.db")
    saved("p", plan("a"))
    before = files()
    assert cli("work", "guard", "p", "--db", "s.db", "--report", target)[0] == 1
    assert files() == before


def test_the_demo_leaves_files_that_its_commands_work_on(cli):
    code, printed = cli("demo", "work")
    assert (code, "1 to proceed, 2 suppressed, 1 blocked" in printed) == (0, True)
    suggested = [line.split()[1:] for line in printed.splitlines() if line.startswith("  didso ")]
    assert [cli(*arguments)[0] for arguments in suggested] == [3, 0]
    assert "Deploy 1.4" in Path("didso-demo/report.html").read_text("utf-8")
    Path("didso-demo/plan.json").write_text("mine")
    assert json.loads(cli("demo", "work", "--format", "json")[1])["folder"] == "didso-demo-2"
    assert Path("didso-demo/plan.json").read_text() == "mine"


def test_the_manuals_example_prints_what_it_says(here, capsys):
    page = ROOT / "docs" / "work.md"
    for name, text in zip(("evidence.json", "plan.json"), blocks(page, "json"), strict=True):
        Path(name).write_text(text)
    exec(blocks(page, "python")[0], {})
    assert [capsys.readouterr().out] == blocks(page, "text")
