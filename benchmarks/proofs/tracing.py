"""Traces the figures in τ-bench's replies, and sees whether an altered one is noticed."""

from __future__ import annotations

import copy
import json
import random
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from didso.core.events import AgentMessage
from didso.proofs.tracing.items import Item
from didso.proofs.tracing.tracer import Tracer
from didso.transcripts.formats import open_transcript

LABELS = Path(__file__).with_name("untraced.jsonl")


class Reply(NamedTuple):
    conversation: int
    number: int
    task: int
    text: str
    tracer: Tracer
    """As it stood just before the reply."""


def replies(conversations: Path) -> Iterator[Reply]:
    tasks = [each["task_id"] for each in json.loads(conversations.read_text())]
    with open_transcript(str(conversations), None) as transcript:
        for conversation, events in enumerate(transcript.runs):
            tracer, number = Tracer(), 0
            for event in events:
                if isinstance(event, AgentMessage) and event.final:
                    yield Reply(conversation, number, tasks[conversation], event.text, tracer)
                    tracer.trace(event.text)
                    number += 1
                else:
                    tracer.add(event)


def figures(reply: Reply, text: str | None = None) -> list[Item]:
    tracer = copy.copy(reply.tracer)
    tracer._earlier, tracer._said = copy.copy(tracer._earlier), copy.copy(tracer._said)
    return [item for item in tracer.trace(text or reply.text) if item.kind == "figure"]


def _one_digit(value: int, chance: random.Random) -> int:
    digits = list(str(value))
    digits[chance.randrange(len(digits))] = str(chance.randrange(10))
    return int("".join(digits))


def _swapped(value: int, chance: random.Random) -> int:
    digits, at = list(str(value)), chance.randrange(max(len(str(value)) - 1, 1))
    digits[at : at + 2] = reversed(digits[at : at + 2])
    return int("".join(digits))


ALTERATIONS: dict[str, Callable[[int, random.Random], int]] = {
    "by 1 to 9": lambda value, chance: value + chance.choice([-1, 1]) * chance.randint(1, 9),
    "by 5% to 50%": lambda v, chance: round(
        v * (1 + chance.choice([-1, 1]) * chance.uniform(0.05, 0.5))
    ),
    "by a round 10, 20, 50 or 100": lambda v, c: (
        v + c.choice([-1, 1]) * c.choice([10, 20, 50, 100])
    ),
    "one digit": _one_digit,
    "two digits swapped": _swapped,
}


def altered(reply: Reply, item: Item, how: str, chance: random.Random) -> tuple[str, int] | None:
    """The reply with another whole number in the figure, and where that figure starts."""
    token = item.token
    whole = int(abs(token.value))
    written = next((w for w in (f"{whole:,}", str(whole)) if w in token.text), None)
    others = (ALTERATIONS[how](whole, chance) for _ in range(20))
    other = next((each for each in others if each != whole and each > 12), None)
    if written is None or other is None or (token.bare and 1900 <= Decimal(other) <= 2100):
        return None
    text = token.text.replace(written, f"{other:,}" if "," in written else str(other), 1)
    return reply.text[: token.start] + text + reply.text[token.end :], token.start


def measure(conversations: Path, half: int) -> Counter[str]:
    """Counts over the conversations of the even tasks, or the odd."""
    labels = {}
    for line in LABELS.read_text().splitlines():
        label = json.loads(line)
        labels[label["conversation"], label["reply"], label["figure"]] = label["label"]
    counts: Counter[str] = Counter()
    for reply in replies(conversations):
        if reply.task % 2 != half:
            continue
        found = figures(reply)
        counts["replies"] += bool(found)
        for item in found:
            counts["figures"] += 1
            if item.origin is None:
                label = labels.get((reply.conversation, reply.number, item.text), "not labelled")
                counts[f"untraced: {label}"] += 1
            else:
                counts["derived" if item.origin.parts else "direct"] += 1
        traced = [item for item in found if item.origin is not None]
        for how in ALTERATIONS if traced else ():
            chance = random.Random(f"{reply.conversation} {reply.number} {how}")
            if changed := altered(reply, chance.choice(traced), how, chance):
                text, start = changed
                again = [item for item in figures(reply, text) if item.token.start == start]
                counts[f"altered {how}"] += 1
                counts[f"flagged {how}"] += any(item.origin is None for item in again)
    return counts


def rates(counts: Counter[str]) -> tuple[float, float]:
    """The shares of altered and of correct figures that are flagged."""
    caught, tried = (
        sum(counts[f"{k} {how}"] for how in ALTERATIONS) for k in ("flagged", "altered")
    )
    alarms = counts["untraced: correct"] + counts["untraced: not labelled"]
    return caught / tried, alarms / (alarms + counts["direct"] + counts["derived"])
