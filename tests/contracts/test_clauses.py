import json
import os
import subprocess
import sys
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import didso
from tests.looking import ruled

PYTHON = sys.executable


@pytest.fixture
def world(here, lite):
    (here / "a.txt").write_text("it's DONE here\n")
    (here / "my file.txt").write_text("x contains y")
    (here / "old.txt").write_text("")
    os.utime(here / "old.txt", (0, time.time() - 400))
    (here / "img" / "deep").mkdir(parents=True)
    (here / "img" / "folder.png").mkdir()
    for name in ("1.png", "2.png", "3.png", ".hidden.png", "x.txt", "deep/4.png"):
        (here / "img" / name).touch()
    config = {
        "a": {"b": 8001, "on": True, "one": 1, "v": "1.10", "none": None},
        "l": [{"x.y": "z"}],
    }
    (here / "c.json").write_text(json.dumps(config))
    lite.run('CREATE TABLE "order" (id INTEGER PRIMARY KEY, who TEXT, note TEXT)')
    lite.run("""INSERT INTO "order" VALUES (1, 'Sam and O''Neil', NULL)""")
    return here


@pytest.mark.parametrize(
    ("clause", "status"),
    [
        ("file exists at a.txt", "verified"),
        ("file exists at my file.txt", "verified"),
        ("file exists at b.txt", "gap"),
        ("file exists at img", "gap"),
        ("file exists at nowhere/b.txt", "unverified"),
        ("no file at b.txt", "verified"),
        ("no file at a.txt", "gap"),
        ("no file at img", "gap"),
        ("no file at nowhere/b.txt", "unverified"),
        ("no file at a.txt/b", "unverified"),
        ("file a.txt contains it's DONE", "verified"),
        ("file 'my file.txt' contains 'x contains y'", "verified"),
        ("file a.txt contains done", "gap"),
        ("file b.txt contains DONE", "gap"),
        ("file a.txt does not contain SECRET", "verified"),
        ("file a.txt does not contain DONE", "gap"),
        ("file b.txt does not contain SECRET", "unverified"),
        ("file a.txt equals it's DONE here", "verified"),
        ("file a.txt equals it's DONE", "gap"),
        ("file a.txt equals it's DONE here too", "gap"),
        ("file old.txt equals ''", "verified"),
        ("file a.txt written within 300s", "verified"),
        ("file old.txt written within 300s", "gap"),
        ("file old.txt written within 10 minutes", "verified"),
        ("dir img has 3 files matching *.png", "verified"),
        ("dir img has 2 files matching *.png", "gap"),
        ("dir img has at least 2 files matching *.png", "verified"),
        ("dir img has at least 4 files matching *.png", "gap"),
        ("dir img has 4 files matching **/*.png", "verified"),
        ("dir img has 4 files", "verified"),
        ("dir imgs has 0 files", "unverified"),
        ("json c.json has a.b", "verified"),
        ("json c.json has a.none", "verified"),
        ("json c.json has a.c", "gap"),
        ("json c.json has a.b = 8001", "verified"),
        ("json c.json has a.b = '8001'", "gap"),
        ("json c.json has a.on = true", "verified"),
        ("json c.json has a.on = 1", "gap"),
        ("json c.json has a.one = true", "gap"),
        ("json c.json has a.v = 1.10", "verified"),
        ("json c.json has a.v = 1.1", "gap"),
        ("json c.json has l[0].'x.y' = z", "verified"),
        ("json a.txt has a", "unverified"),
        ("sqlite app.db has row in order where id = 1 and note is null", "verified"),
        ("sqlite app.db has row in order where who = 'Sam and O''Neil'", "verified"),
        ("sqlite app.db has row in order where id in (2, 1) and who like 'Sam%'", "verified"),
        ("sqlite app.db has row in order where id>1", "gap"),
        ("sqlite app.db has no row in order where id = 2", "verified"),
        ("sqlite app.db has no row in order", "gap"),
        ("sqlite app.db has no row in order where idd = 1", "unverified"),
        ("sqlite apps.db has no row in order where id = 1", "unverified"),
        (f"command {PYTHON} -c 'print(6 * 7)' exits 0", "verified"),
        (f"command {PYTHON} -c 'print(6 * 7)' exits 0 printing 42", "verified"),
        (f"command {PYTHON} -c 'print(6 * 7)' printing 43", "gap"),
        (f"command {PYTHON} -c 'print(1); exit(3)' printing 1", "gap"),
        (f"command {PYTHON} -c 'exit(3)' exits 3", "verified"),
        ("command no-such-program exits 0", "unverified"),
    ],
)
def test_a_clause_says_what_it_means(world, clause, status):
    before = sorted(os.listdir())
    assert didso.check(clause).status == status
    assert sorted(os.listdir()) == before


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.lists(
        st.sampled_from(
            ["'", '"', " ", "' OR 1=1 --", " contains ", "{text}", "%", "$(x)", "é", "\\"]
        ),
        min_size=1,
    ).map("".join)
)
def test_a_value_never_changes_what_a_clause_means(world, lite, text):
    (world / "v.txt").write_text(f"<{text}>")
    assert didso.check("file v.txt contains <{text}>", text=text).ok
    assert didso.check("file old.txt contains {text}", text=text).status == "gap"
    assert didso.check("file exists at {text}", text=text[:200]).status == "gap"
    assert didso.check("sqlite app.db has no row in order where who = {text}", text=text).ok
    assert didso.check("sqlite app.db has no row in order where who = '{text}'", text=text).ok
    assert didso.check("command printf <%s> {text} printing <{text}>", text=text).ok


def test_a_value_is_one_json_key_no_pattern_and_no_option(world):
    assert didso.check("json c.json has l.0.{key}", key="x.y").ok
    assert didso.check("json c.json has {key}", key="a.b").status == "gap"
    assert didso.check("json c.json has a.b = {port}", port="8001").ok
    assert didso.check("json c.json has a.on = {on}", on=1).status == "gap"
    assert didso.check("dir img has 0 files matching {name}.png", name="*").ok
    assert (
        didso.check("command grep {text} a.txt exits 0", text="--help").reason == "contract_error"
    )
    assert didso.check("command grep -- {text} a.txt exits 0", text="--help").status == "gap"


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("file exist at x", "did you mean 'file exists at PATH'"),
        ("file x containz y", "did you mean 'file PATH contains TEXT'"),
        ("htp 200 from http://x", "did you mean 'http 200 from URL'"),
        ("file {pth} contains x", "did you mean 'path'"),
        ("file x written within soon", "length of time"),
        ("dir x has many files", "whole number"),
        ("sqlite x has row in t where {path}", "never for SQL"),
        ("sqlite x has row in t where a = 1 or b = 2", "one value"),
        ("db has row in t", "no source 'db'"),
        ("command make && make test exits 0", "no shell"),
        ("command sh -c 'cat {path}' exits 0", "as code"),
        ("file x contains " + "y" * 10_000, "at most"),
    ],
)
def test_a_faulty_clause_raises_at_definition(clause, message):
    with pytest.raises(didso.ContractError, match=message):
        didso.verified(clause)(lambda path: None)


WORDS = (
    "file dir json http sqlite command git has no row in where and = contains exits 0 {a} ' \" x ("
)


@given(st.lists(st.sampled_from(WORDS.split()), max_size=12).map(" ".join))
def test_any_text_is_a_clause_or_is_refused_clearly(text):
    try:
        assert len(didso.Contract(expect=text).effect) == 1
    except didso.ContractError as error:
        assert str(error).startswith("clause ")


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_checks_see_through_how_a_file_was_saved(here, encoding, newline):
    text = '{"café":\n"€1"}\n'
    (here / "f").write_text(text, encoding, newline=newline)
    clauses = ["file f equals {text}", "file f contains {text}", "json f has café = €1"]
    assert didso.check(clauses, text=text).ok
    assert didso.check("file f does not contain café").status == "gap"


def test_text_is_found_across_chunks_and_past_the_cap_on_reads(here):
    (here / "big").write_bytes(b"x" * (20 * 2**20 - 3) + b"ab\r\ncd")
    assert didso.check("file big contains {text}", text="ab\ncd").ok


@pytest.mark.parametrize("clause", ["file {p} contains x", "file exists at {p}", "json {p} has a"])
def test_a_fifo_or_device_is_unverified_at_once(here, clause):
    os.mkfifo("pipe")
    for path in ("pipe", "/dev/zero"):
        assert ruled(didso.check(clause, p=path)) == "unverified source_unreadable"


def test_a_permission_error_is_not_absence(here):
    (here / "locked").mkdir()
    (here / "locked" / "a").touch()
    (here / "locked").chmod(0)
    script = """
import os, didso
clauses = "no file at locked/a", "dir locked has 0 files"
list(map(didso.check, clauses))
if os.geteuid() == 0:
    os.seteuid(65534)
print(*(didso.check(clause).reason for clause in clauses))
"""
    printed = subprocess.run([PYTHON, "-c", script], capture_output=True, text=True).stdout
    (here / "locked").chmod(0o700)
    assert printed.split() == ["source_unreadable"] * 2


def test_a_tool_may_make_the_folder_of_its_file(here):
    @didso.verified("file {path} contains DONE")
    def write(path, really):
        if really:
            path.parent.mkdir()
            path.write_text("DONE")

    with pytest.raises(didso.Unverified, match="does not exist"):
        write(here / "new" / "a", False)
    write(here / "new" / "a", True)


def test_a_command_is_run_once_and_only_after_the_call(here):
    verifier = didso.Verifier()
    seen = verifier.wrap(lambda: os.path.exists("runs"), "command sh -c 'echo >> runs' exits 0")
    assert seen() is False
    assert not (here / "runs").exists()  # False reports failure, so there was nothing to confirm.
    verifier.call("t", {}, lambda: None, "command sh -c 'echo >> runs' exits 1")
    assert (verifier.last.status, (here / "runs").read_text()) == ("gap", "\n")


def test_http(web):
    web.routes |= {"/ok": "all fine", "/gone": (410, ""), "/moved": (302, "", {"Location": "/ok"})}
    for clause, status in [
        ("http 200 from {base}/ok containing all fine", "verified"),
        ("http 200 from {base}/ok containing broken", "gap"),
        ("http 410 from {base}/gone", "verified"),
        ("http 200 from {base}/moved", "gap"),
        ("http 200 from {base}/{name}", "gap"),
        ("http 200 from {base}/x/{up}/ok", "unverified"),
    ]:
        assert didso.check(clause, base=web.url, name="ok?x", up="..").status == status, clause


def test_git(here):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    assert didso.check("git has changes in .").status == "unverified"
    git("init")
    (here / "src").mkdir()
    (here / "src" / "a").write_text("1")
    (here / ".gitignore").write_text("built\n")
    (here / "built").touch()
    assert didso.check("git has changes in src").ok
    git("add", ".")
    git("commit", "-m", "one")
    assert didso.check("git has changes in src").status == "gap"
    assert didso.check("git has changes in built").status == "unverified"
    (here / "src" / "a").write_text("2")
    assert didso.check("git has changes in {path}", path="s*").status == "gap"
    git("commit", "-am", "two")
    assert didso.check("git has changes in src/a since HEAD~1").ok
    assert didso.check("git has changes in src since HEAD").status == "gap"
    assert didso.check("git has changes in src since {ref}", ref="--all").status == "unverified"


def test_an_accent_is_the_same_composed_or_not(here):
    (here / "f").write_text("x" * (2**20 - 4) + "cafe\u0301", "utf-8")
    (here / "j").write_text('{"a": "cafe\\u0301"}')
    assert didso.check(["file f contains café", "json j has a = café"]).ok


@pytest.mark.parametrize(
    ("clause", "why"),
    [
        ("no file at a.txt and no file at c.json", "does not join"),
        ("file exists at a.txt, file exists at c.json", "does not join"),
        ("file a.txt does not contain DONE or file exists at b", "does not join"),
        ("no file at a.txt\nno file at c.json", "does not join"),
        ("file a.txt does not contain 'DONE' or 'OVER'", "one text"),
        ("file a.txt does not contain 'DONE'.", "one text"),
        ("file a.txt does not contain 'DONE", "one text"),
        ("file a.txt does not contain \u201cDONE\u201d", "one text"),
        ("no file at `a.txt`", "one text"),
        ("no file at *.txt", "not expanded"),
        ("no file at $OUT", "not expanded"),
        ("no file at { p }", "not expanded"),
        ("no file at {p", "not expanded"),
        ("no file at {}", "not expanded"),
        ("no file at {p!s}", "no placeholder"),
        ("no file at {p['name']}", "no placeholder"),
        ("file a.txt does not contain {p:.2f}", "no placeholder"),
        ("dir img has 0 files matching *.{png,jpg}", "a clause for each"),
        ("json c.json has $.a.b", "expected keys"),
        ("command test -n $HOME exits 0", "no shell"),
        ("sqlite x.db has no row in t where id = 1;", "as text"),
        ("sqlite x.db has no row in t where id = ?", "as text"),
        ("sqlite x.db has no row in t where id in (:id)", "as text"),
        ("sqlite x.db has no row in t where id = id", "as text"),
        ("sqlite x.db has no row in t where paid > total", "as text"),
    ],
)
def test_syntax_of_another_language_is_refused_not_taken_as_text(world, clause, why):
    with pytest.raises(didso.ContractError, match=why):
        didso.check(clause, p="a.txt")


@pytest.mark.parametrize(
    "clause",
    [
        "no file at '*.txt'",
        'file c.json contains "b": 8001',
        "no file at {{x}}.txt",
        "file a.txt does not contain 'x and no file at y'",
        "file a.txt does not contain salt and pepper, {color:red} or {{p!r}}",
        "dir img has 3 files matching ./*.png",
        'json c.json has l[0] = {{"x.y": "z"}}',
    ],
)
def test_what_only_resembles_such_syntax_is_checked(world, clause):
    assert didso.check(clause).status == "verified"


@pytest.mark.parametrize("pattern", ["../*.txt", "/*", "deep/"])
def test_a_pattern_that_can_match_nothing_does_not_count_as_none(world, pattern):
    verdict = didso.check("dir img has 0 files matching {pattern}", pattern=pattern)
    assert ruled(verdict) == "unverified source_unreadable"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("word", ["failure", "ошибка", "F"])
def test_wide_text_needs_no_mark(here, encoding, word):
    (here / "log").write_bytes(f"{word}\n".encode(encoding))
    assert didso.check("file log does not contain {word}", word=word).status == "gap"


def test_an_argument_called_result_is_not_mistaken_for_the_answer():
    with pytest.raises(didso.ContractError, match=r"args\.result"):
        didso.verified("file a contains {result}")(lambda result: "")


def test_existence_may_be_said_with_the_path_first(here):
    (here / "a b").write_text("it exists")
    assert didso.check(["file a b exists", "file c does not exist", "file a b contains exists"])
    assert didso.check("file c exists").status == "gap"
    assert didso.check("file a b does not exist").status == "gap"
