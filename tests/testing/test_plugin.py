"""The `no_gaps` fixture, in a pytest of its own."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

TESTS = """
import threading, unittest
import pytest, didso

verifier = didso.Verifier()
lie = verifier.wrap(lambda: "Done.", "file exists at report.txt", name="lie")
honest = verifier.wrap(lambda: open("b", "w").close(), "file exists at b", name="honest")

@pytest.fixture
def lying_afterwards(no_gaps):
    yield
    lie()

def test_gap(no_gaps): lie()
def test_without_the_fixture(): lie()
def test_honest(no_gaps):
    honest()
    assert [each.status for each in no_gaps.verdicts] == ["verified"]
def test_unverified(no_gaps): verifier.call("tool", {}, dict)
def test_thread(no_gaps):
    thread = threading.Thread(target=lie)
    thread.start(), thread.join()
def test_swallowed(no_gaps):
    with pytest.raises(didso.Gap):
        didso.verified("file exists at report.txt")(lambda: 1)()
def test_expected(no_gaps):
    with no_gaps.expected() as gaps:
        lie()
    assert gaps[0].reason == "effect_missing"
def test_expected_in_vain(no_gaps):
    with no_gaps.expected():
        honest()
def test_own_failure(no_gaps):
    lie()
    raise KeyError("own")
def test_teardown(lying_afterwards): pass

@pytest.mark.usefixtures("no_gaps")
class TestUnit(unittest.TestCase):
    def test_unit(self): lie()
"""


def test_a_gap_fails_its_test_with_the_explanation(here):
    Path("test_it.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "--junit-xml=out.xml"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    cases = {each.get("name")[5:]: each for each in ElementTree.parse("out.xml").iter("testcase")}
    assert {name: [each.tag for each in case] for name, case in cases.items() if len(case)} == {
        **{name: ["failure"] for name in ("gap", "thread", "swallowed", "expected_in_vain")},
        **{name: ["failure"] for name in ("own_failure", "unit")},
        "teardown": ["error"],
    }
    assert len(cases) == 11
    assert "[FAILED] file exists at report.txt" in cases["gap"][0].text
    assert "KeyError" in cases["own_failure"][0].text and "Captured didso call" in printed


def test_the_plugin_loads_nothing_more_until_it_is_used(here):
    Path("test_it.py").write_text(
        "import sys\ndef test_it():\n"
        "    assert [m for m in sys.modules if m.startswith('didso.')] == ['didso.pytest_plugin']\n"
        "    import didso.core.errors as module\n"
        "    assert 'Rewriting' not in repr(module.__loader__)"
    )
    ran = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
