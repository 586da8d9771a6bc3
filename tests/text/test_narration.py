"""A plan or a refusal is not an observation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from didso.text.narration import is_narration


@pytest.mark.parametrize(
    "text",
    [
        "I will check if the file exists",
        "I’ll verify that the row was written.",
        "Okay! Now, let me run the tests.",
        "First, I need to look at the config. It is probably fine.",
        "To confirm this, I would query the table.",
        "I'm going to check that it exits with code 0",
        "Plan:\n1. Open the file\n2. Check it",
        "Next steps: read the file",
        "Checking whether the server is up...",
        "I cannot access the file system.",
        "Sorry, I can't help with that.",
        "As an AI, I don't have access to your database.",
        "Unfortunately, I was unable to run it.",
    ],
)
def test_plans_and_refusals_are_narration(text):
    assert is_narration(text)


@pytest.mark.parametrize(
    "text",
    [
        "exit 0",
        "plan: pro",
        "",
        "3 rows",
        '{"note": "I will call tomorrow"}',
        "file exists, 120 bytes",
        "cannot open 'x': No such file or directory",
        "Checking whether the compiler works: yes",
        "I can see 3 rows in the table",
        "Let me run it.\nexit code 0",
        "42 passed. I will commit next.",
        "William is in the table",
        "letter.txt",
    ],
)
def test_observations_are_not(text):
    assert not is_narration(text)


def test_anything_but_text_is_refused():
    with pytest.raises(TypeError, match="takes text, not NoneType"):
        is_narration(None)


@given(st.text())
def test_what_follows_an_observation_never_makes_it_narration(tail):
    assert not is_narration("exit 0\n" + tail)
