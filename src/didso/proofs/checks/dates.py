"""Are the spans, deadlines and weekdays right, in formulas and in a model's sentences?"""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from didso.core.verdict import Finding
from didso.proofs.checks.arithmetic import replayed
from didso.proofs.checks.figures import sentences
from didso.proofs.context import Context, found
from didso.proofs.model import Belief
from didso.text import dates
from didso.text.figures import NUMBER_WORDS
from didso.text.patterns import Pattern

if TYPE_CHECKING:
    from didso.proofs.proof import Proof

_DAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs?)?|Fri|Sat(?:ur)?|Sun)(?:day)?\b\.?"
_A, _B = (rf"(?:{_DAY},? )?(?:the )?(?P<{name}>{dates.DATE})" for name in "ab")
_SPAN = (
    rf"(?P<count>\d{{1,5}}|{'|'.join(NUMBER_WORDS)})[ -](?P<kind>business |working |calendar )?"
    r"(?P<unit>day|night|week|month|year)s?\b"
)
_WAY = r"(?P<way>after|from|before|of|later than|earlier than)"
_IS = r"(?:,? (?:which |that )?(?:is|was|will be|lasts|lasted|spans|makes|=)(?: exactly)?|[:,]) "
_TO = r" ?(?:to|and|until|through|[-–]) ?"
_NO_SUCH_DAY = Pattern(r"(?:[A-Z][a-z.]+ (?:29|3[01])\w*,?|(?:29|3[01])\w* [A-Z][a-z.]+) 20\d\d")
_WEEKDAYS = [
    Pattern(rf"(?i:\b(?P<day>{_DAY}),? \(?(?:the )?(?P<a>{dates.DATE}))"),
    Pattern(
        rf"(?i:(?<!\w)(?P<a>{dates.DATE})(?: \((?=\w+\))|,? (?:which )?(?:is|was|falls on|fell on"
        rf"|will be) an? |, a )(?P<day>{_DAY}))"
    ),
]
# Only sentences that tie the span to both dates. "3 days of rain" is about neither.
_SPANS = [
    Pattern(rf"(?i:(?<!\w){_A}{_TO}{_B}(?:{_IS}| \(){_SPAN}(?! (?!long|in total|apart)\w))"),
    Pattern(rf"(?i:\b(?:are|is|was|were|for) {_SPAN},? (?:from|between) {_A}{_TO}{_B})"),
    Pattern(rf"(?i:(?<!\w){_B}(?:{_IS}| \(){_SPAN} (?!of ){_WAY} {_A})"),
    Pattern(
        rf"(?i:\b{_SPAN} {_WAY} {_A}(?:,? (?:which |that )?(?:is|was|will be|falls on|ends on"
        rf"|so by|i\.e\.,?|=)(?: on| by)? | \((?:by |on )?){_B})"
    ),
]


def run(proof: Proof, context: Context) -> Iterator[Finding]:
    yield from replayed("dates", proof, context)
    for step in proof.steps:
        if (text := sentences(step)) and step.held:
            yield from (found("dates", step, "wrong_date", each) for each in wrong_dates(text))
            if problem := _another_day(step, proof):
                yield found("dates", step, "not_checkable", problem)


def _another_day(step: Belief, proof: Proof) -> str:
    """Whether the sentence that tells a date names a different one in its place."""
    day = dates.read_date(step.value) if isinstance(step.value, str) else None
    if day is None:
        return ""
    told = {dates.read_date(each[0], day.year) for each in dates.dates_in(step.text)}
    given = (each.value for key in step.antecedents if (each := proof.get(key)))
    others = told - {dates.read_date(each[:40]) for each in given if isinstance(each, str)}
    if day in told or not (other := min(filter(None, others), default=None)):
        return ""
    return f"its value is {day}, and its sentence says {other}"


def wrong_dates(text: str) -> Iterator[str]:
    """What a text gets wrong about the calendar. A date with no year is never wrong."""
    if not dates.dates_in(text):
        return
    text = text.replace("*", "")
    for each in dates.dates_in(text):
        if _NO_SUCH_DAY.fullmatch(each[0]) and dates.read_date(each[0]) is None:
            yield f"there is no {each[0]}"
    for pattern in _WEEKDAYS:
        for match in pattern.finditer(text):
            day = dates.read_date(match["a"])
            if day and not (name := dates.WEEKDAYS[day.weekday()]).startswith(
                match["day"][:3].title()
            ):
                yield f"{match['a']} is a {name}, not a {match['day'].rstrip('.')}"
    for pattern in _SPANS:
        for match in pattern.finditer(text):
            if problem := _wrong_span(match):
                yield problem


def _wrong_span(match: re.Match[str]) -> str:
    a, b = dates.read_date(match["a"]), dates.read_date(match["b"])
    a, b = (
        a or dates.read_date(match["a"], b.year if b else None),
        b or dates.read_date(match["b"], a.year if a else None),
    )
    way = (match.groupdict().get("way") or "").lower()
    if a is None or b is None:
        return ""
    start, end = (b, a) if way.startswith(("before", "earlier")) else (a, b)
    if end < start and not (dates.read_date(match["a"]) and dates.read_date(match["b"])):
        return ""  # It may run over the end of a year.
    count = NUMBER_WORDS.get(match["count"].lower()) or int(
        match["count"].lower().replace("zero", "0")
    )
    unit, days = match["unit"].lower(), (end - start).days
    # From the 1st to the 10th is 9 days or 10, as people count. A deadline has one answer.
    counted = (0,) if way or unit == "night" else (0, 1)
    if (match["kind"] or "").lower() in ("business ", "working "):
        # A holiday can only make the calendar's count larger.
        most = dates.business_days(start, end) + max(counted)
        right, true = most - 1 - days // 14 <= count <= most, f"{most - max(counted)} business days"
    elif unit in ("day", "night"):
        right, true = count - days in counted, f"{days} {unit}s"
    elif unit == "week":
        right, true = abs(count * 7 - days) <= (0 if way else 3), f"{days} days"
    else:
        right, true = (
            _months_fit(start, end, count * (12 if unit == "year" else 1), way),
            f"{days} days",
        )
    return "" if right else f"from {start} to {end} is {true}, not {match['count']} {unit}s"


def _months_fit(start: dt.date, end: dt.date, months: int, way: str) -> bool:
    try:
        off = abs((dates.add_months(start, months) - end).days)
    except ValueError:
        return False
    return off <= (3 if way and max(start.day, end.day) > 27 else 0 if way else 15 + months)
