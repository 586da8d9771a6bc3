"""What a reply may say of its sources, and still be grounded in them."""

import pytest

from didso.core.events import FileRead
from didso.runs import grounding
from didso.runs.record import RunRecord

READ = ['Revenue rose from 3,750 to 4,116.40. "Demand was strong all year", it said.', "[15,250]"]


def ungrounded(reply, goal=""):
    events = tuple(FileRead("a", text) for text in READ)
    return grounding.ungrounded(RunRecord("id", goal, reply, events=events))


@pytest.mark.parametrize(
    "reply",
    [
        "Revenue is 4,116.",
        "Revenue is 4.1 thousand, in 2024.",
        "Revenue rose by 366.40, from 3750 to 4116.40.",
        "Revenue rose 9.8%, from 3,750 to 4,116.40.",
        "It said “demand was strong all year.”",
        "250",
        "Revenue is under your 9,000.",
    ],
)
def test_grounded(reply):
    assert ungrounded(reply, "Is it over 9000?") == ""


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("Revenue is 4,161.", "4,161"),
        ("Revenue rose 12.5%, from 3,750 to 4,116.40.", "12.5%"),
        ('It said "demand was weak all year".', "weak"),
        ("See https://a.example/revenue.", "https://a.example/revenue"),
        ("Penguins enjoy swimming.", "too few words"),
    ],
)
def test_not_grounded(reply, why):
    assert why in ungrounded(reply)
