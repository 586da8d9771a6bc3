"""Files, commands and a user's own source, as a Python contract reads them."""

import asyncio
import sys
import threading

import pytest

import didso
from tests.looking import look, why_unreadable


def test_files_json_and_directories(here):
    (here / "a.json").write_text('{"port": 1}', "utf-16")
    assert look(didso.file("{p}"), p="a.json") == '{"port": 1}'
    assert look(didso.json_file("a.json")) == {"port": 1}
    assert look(didso.directory(".", "*.json")) == ["a.json"]
    assert look(didso.file("b")) is None
    assert "directory" in why_unreadable(didso.file("."))


def test_a_file_past_the_caps_is_unreadable(here):
    (here / "big").write_bytes(b"x" * (16 * 2**20 + 1))
    (here / "deep").write_text("[" * 65 + "]" * 65)
    assert "bytes" in why_unreadable(didso.file("big"))
    assert "nested" in why_unreadable(didso.json_file("deep"))


def test_a_plain_get(web):
    web.routes["/"] = (503, "é".encode("latin-1"), {"Content-Type": "text/plain; charset=latin-1"})
    assert look(didso.http(web.url)) == {"status": 503, "text": "é"}
    assert "http://" in why_unreadable(didso.http("{url}"), url="file:///etc/hostname")


def test_a_command_has_a_timeout_and_a_cap():
    def python(code, **options):
        return didso.command([sys.executable, "-c", code], **options)

    assert look(python("print(input.__name__); exit(2)")) == {
        "exit_code": 2,
        "stdout": "input\n",
        "stderr": "",
    }
    assert "did not end" in why_unreadable(python("import time; time.sleep(60)", timeout=0.1))
    assert "bytes" in why_unreadable(python("while True: print('x' * 2**20)"))


class Reading:
    def __init__(self, read):
        self.read = read


READ = didso.read("crm", id="{id}")


def test_an_own_source_is_one_method():
    assert look(READ, Reading(lambda id: {"type": type(id).__name__}), id="42") == {"type": "str"}
    assert look(READ, Reading(lambda id: didso.ABSENT), id=1) is None


@pytest.mark.parametrize(
    ("read", "why"),
    [
        (lambda id: 1 / 0, "ZeroDivisionError"),
        (lambda id: None, "didso.ABSENT"),
        (lambda id: {"live": object()}, "plain data"),
        (lambda id: [{}] * 10_001, "max_rows"),
        (lambda id: asyncio.sleep(0), "coroutine"),
    ],
)
def test_what_goes_wrong_in_an_own_source_is_unreadable(read, why):
    assert why in why_unreadable(READ, Reading(read), id=1)


def test_an_own_source_may_be_given_a_timeout():
    release = threading.Event()
    source = {"source": Reading(lambda id: release.wait()), "timeout": 0.05}
    assert "timeout" in why_unreadable(READ, source, id=1)
    release.set()
