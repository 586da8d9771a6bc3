"""What holds in every framework, through its real loop."""

import importlib
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import didso
from didso import events
from examples.integrations.scripted import Script
from tests.integrations.frameworks import loops
from tests.integrations.frameworks.installed import PACKAGES, is_installed
from tests.integrations.frameworks.loops import DONE, book

EXAMPLES = Path(__file__).parents[3] / "examples" / "integrations"
ENTRY_POINTS = dict.fromkeys(PACKAGES, "verify") | {
    "generic": "Loop",
    "langchain": "hooks",
    "pydantic_ai": "capability",
    "google_adk": "plugin",
}
STOPS = (didso.Gap, loops.Stopped)


@pytest.fixture
def drive(framework, clinic):
    def drive(script, verifier, *more, **settings):
        return getattr(loops, framework)(script, [clinic.book, *more], verifier, **settings)

    return drive


@pytest.mark.parametrize(("name", "entry"), ENTRY_POINTS.items())
def test_an_adapter_has_one_public_name(name, entry):
    assert importlib.import_module(f"didso.integrations.{name}").__all__ == [entry]


def test_importing_the_adapters_imports_no_framework():
    imports = "; ".join(f"import didso.integrations.{name}" for name in PACKAGES)
    code = f"{imports}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {*loaded} & {*PACKAGES.values(), "langchain_core", "pydantic"} == {"json"}


@pytest.mark.parametrize("name", [name for name in PACKAGES if not is_installed(name)])
def test_a_missing_framework_gives_the_install_command(name):
    entry = getattr(importlib.import_module(f"didso.integrations.{name}"), ENTRY_POINTS[name])
    with pytest.raises(didso.Error, match=rf'pip install "didso\[{name.replace("_", "-")}\]"'):
        entry(None)


def test_the_example_runs(framework):
    ran = subprocess.run(
        [sys.executable, EXAMPLES / f"with_{framework}.py"], capture_output=True, text=True
    )
    assert ran.stdout.splitlines() == [
        "book: gap (effect_missing, basis read)",
        "book: verified (effect_present, basis read)",
        "the run: verified (complete, basis read)",
        "I booked Tuesday for Jordan.",
    ], ran.stderr


@pytest.mark.parametrize("by", ["agent", "tools", "both"])
def test_the_tool_lies_the_correction_arrives_and_the_agent_mends_it(drive, clinic, by):
    clinic.lies("tue")
    script = Script(book("tue"), book("tue"), DONE)
    assert drive(script, clinic.verifier(), by=by) == DONE
    heard = "\n".join(script.heard)
    assert heard.index("book is not confirmed") < heard.index("Booked tue.")
    assert heard.count("Booked tue.") == 1
    assert clinic.reasons == ["effect_missing", "effect_present"]
    assert by == "tools" or [run.status for run in clinic.runs] == ["verified"]


@pytest.mark.parametrize("by", ["agent", "tools"])
def test_a_gap_stops_the_run_in_enforce_mode(framework, drive, clinic, by):
    if (framework, by) == ("claude_agent_sdk", "tools"):
        by = "both"  # Only a hook can stop that program.
    clinic.lies("tue")
    script = Script(book("tue"), book("wed"), DONE)
    with pytest.raises(STOPS):
        drive(script, clinic.verifier("enforce"), by=by)
    assert (clinic.ran, clinic.reasons, len(script.steps)) == (["tue"], ["effect_missing"], 2)
    assert by == "tools" or [call.name for call in clinic.stored(events.ToolCall)] == ["book"]


def test_monitor_mode_changes_nothing_and_the_reply_is_still_checked(drive, clinic):
    clinic.lies("tue")
    script = Script(book("tue"), DONE)
    assert drive(script, clinic.verifier("monitor")) == DONE
    assert "Booked tue." in script.heard[0] and "confirmed" not in str(script.heard)
    assert (clinic.reasons, clinic.runs[0].status) == (["effect_missing"], "gap")


def crash():
    raise ValueError("the diary is locked")


def own_failure(framework):
    """How the framework's guide has a tool say that it failed."""
    if framework == "crewai":
        from crewai.tools.tool_failure import ToolFailure

        return ToolFailure(message="the diary is locked")
    if framework in ("langchain", "langgraph"):
        from langchain_core.messages import ToolMessage

        return ToolMessage("the diary is locked", tool_call_id="1", status="error")
    if framework == "pydantic_ai":
        from pydantic_ai import ModelRetry

        raise ModelRetry("the diary is locked")
    if framework == "claude_agent_sdk":
        return {"content": [{"type": "text", "text": "the diary is locked"}], "is_error": True}
    if framework == "google_adk":
        return {"status": "error", "error_message": "the diary is locked"}
    return "Error: the diary is locked"


def test_a_failure_is_honest_however_it_is_reported(framework, drive, clinic):
    clinic.plan["tue"] = [crash, lambda: own_failure(framework)]
    script = Script(book("tue"), book("tue"), book("tue"), DONE)
    assert drive(script, clinic.verifier("enforce")) == DONE
    assert sum("the diary is locked" in each for each in script.heard) == 2
    assert clinic.reasons == ["action_failed", "action_failed", "effect_present"]
    assert clinic.runs[0].ok


def test_parallel_calls_keep_their_own_verdicts(framework, drive, clinic):
    # These two run such tools one after another. ADK's async ones have a test of their own.
    in_turn = framework in ("claude_agent_sdk", "google_adk")
    both = threading.Barrier(1 if in_turn else 2, timeout=20)

    def honest():
        both.wait()
        Path("wed.txt").write_text("Jordan")
        return "Booked wed."

    clinic.plan = {"tue": [lambda: (both.wait(), "Booked tue.")[1]], "wed": [honest]}
    script = Script(book("tue", "wed"), "I could not finish.")
    drive(script, clinic.verifier())
    found = {call.args["slot"]: call.verdict.status for call in clinic.stored(events.ToolCall)}
    assert found == {"tue": "gap", "wed": "verified"}
    assert "not confirmed" in script.heard[0] and "Booked wed." in script.heard[1]


@pytest.mark.parametrize("reuse", [False, True])
def test_a_retried_step_does_not_repeat_finished_work(framework, drive, clinic, reuse):
    verifier = clinic.verifier("enforce", work_key="book.{slot}", reuse_result=reuse)
    drive(Script(book("tue"), DONE), verifier, by="both")
    script = Script(book("tue"), "It is in the diary.")
    drive(script, verifier, by="both")
    assert (clinic.ran, clinic.reasons) == (["tue"], ["effect_present", "already_done"])
    assert ("Booked tue." if reuse else "already") in script.heard[0]
    assert framework == "claude_agent_sdk" or clinic.keys == ["book.tue"]


def test_a_refused_call_does_not_run(drive, clinic):
    policy = {"policy": [{"kind": "tool", "pattern": "book", "decision": "deny"}]}
    script = Script(book("tue"), "I could not.")
    drive(script, clinic.verifier("correct", policy))
    assert "The policy denies" in script.heard[0]
    with pytest.raises((didso.Blocked, loops.Stopped)):
        drive(Script(book("tue"), DONE), clinic.verifier("enforce", policy))
    assert (clinic.ran, clinic.reasons) == ([], ["denied", "denied"])


def test_an_unconfirmed_result_is_kept_with_a_note(drive, clinic):
    Path("tue.txt").write_text("Jordan")
    script = Script(book("tue"), DONE)
    drive(script, clinic.verifier(must_change=True))
    assert clinic.reasons == ["unchanged"]
    assert "Booked tue." in str(script.heard) and "[didso]" in str(script.heard)


def test_a_reply_that_the_run_contradicts_is_stopped_in_enforce_mode(drive, clinic):
    def bash(command: str) -> str:
        """Run a command."""
        return "1 failed, 11 passed in 0.31s"

    script = Script([("bash", {"command": "pytest"})], "All 12 tests pass.")
    with pytest.raises(STOPS):
        drive(script, clinic.verifier("enforce"), bash)
    assert (clinic.runs[0].status, clinic.runs[0].reason) == ("gap", "run_failed")


@pytest.mark.parametrize("asked", [False, True])
def test_the_prompts_are_recorded_and_model_calls_only_when_asked(drive, clinic, asked):
    drive(Script(book("tue"), DONE), clinic.verifier(), model_calls=asked)
    [instructions] = clinic.stored(events.Instructions)
    assert loops.SYSTEM in instructions.text
    assert any(DONE in each.response for each in clinic.stored(events.ModelCall)) == asked
    assert bool(clinic.stored(events.ModelCall)) == asked


def test_inside_a_run_of_your_own_it_records_and_you_finish(drive, clinic):
    verifier = clinic.verifier()
    with verifier.run("Fill the diary") as run:
        reply = drive(Script(book("tue"), DONE), verifier)
        assert not clinic.runs
        assert run.finish(reply).ok
    assert [call.name for call in run.calls] == ["book"]
    [asked] = clinic.stored(events.UserMessage)
    assert loops.REQUEST in asked.text


def test_wrap_tools_refuses_a_contract_that_the_tool_cannot_meet(drive, clinic):
    verifier = clinic.verifier(expect="file exists at {slott}")
    with pytest.raises(didso.ContractError, match="did you mean 'slot'"):
        drive(Script(), verifier, by="tools")


def test_a_function_that_is_wrapped_inside_a_verified_agent_is_checked_once(framework, clinic):
    if framework == "claude_agent_sdk":
        pytest.skip("its tools are wrapped as tools, since hooks run in another task")
    verifier = clinic.verifier("enforce", work_key="book.{slot}")
    getattr(loops, framework)(Script(book("tue"), DONE), [verifier.wrap(clinic.book)], verifier)
    assert (clinic.ran, clinic.reasons) == (["tue"], ["effect_present"])


def test_a_replys_figure_is_traced_to_the_system_prompt(drive, clinic):
    for fee in (9125, 7340):
        drive(Script(f"The fee is {fee} dollars."), clinic.verifier(), profile="text_answer")
    told = [
        "\n".join(each.seen for each in run.findings if each.status != "verified")
        for run in clinic.runs
    ]
    assert "9125" not in told[0] and "7340" in told[1]
