"""Dates as people write them, and counting days and months."""

from __future__ import annotations

import datetime as dt
import re
from typing import Any

from didso.text.patterns import Pattern

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
DATE = (
    rf"\d{{4}}[-/]\d\d?[-/]\d\d?(?!\d)|{_MONTH} {_DAY}(?![,.:]\d)(?:,? \d{{4}}\b)?"
    rf"|{_DAY}(?: of |[ -]){_MONTH}(?:,?[ -]\d{{4}}\b)?"
)
"""Spellings that can be read only one way. 01/02/2024 is not among them."""
_DATE = Pattern(rf"(?<!\w)(?i:{DATE})")
_DIGITS = Pattern(r"\d+")
_ANY_MONTH = Pattern(rf"(?i:{'|'.join(_MONTHS)})")


def read_date(text: str, year: int | None = None) -> dt.date | None:
    """The date that a whole text spells, if it does. `year` serves where it names none."""
    if not _DATE.fullmatch(text := text.strip()):
        return None
    numbers = [int(each) for each in _DIGITS.findall(text)]
    try:
        if (month := _ANY_MONTH.search(text)) is None:
            return dt.date(numbers[0], numbers[1], numbers[2])
        named = numbers[1] if len(numbers) > 1 else year
        return dt.date(named, _MONTHS.index(month[0].lower()) + 1, numbers[0]) if named else None
    except ValueError:
        return None


def dates_in(text: str) -> list[re.Match[str]]:
    """Where a text has dates."""
    return list(_DATE.finditer(text))


def moment(value: Any) -> dt.datetime:
    """A date or a time, given as either or as text."""
    text = str(value).strip()
    if (day := read_date(text)) is not None:
        return dt.datetime.combine(day, dt.time())
    try:
        return dt.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"expected a date such as 2024-05-31, found {text[:40]!r}") from None


def add_months(day: dt.date, months: int) -> dt.date:
    """The same day of another month, or the last day of a shorter one."""
    import calendar

    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return dt.date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def business_days(start: dt.date, end: dt.date) -> int:
    """Mondays to Fridays after the start, up to and including the end."""

    def since_the_first_monday(day: dt.date) -> int:
        weeks, rest = divmod(day.toordinal(), 7)
        return weeks * 5 + min(rest, 5)

    return since_the_first_monday(end) - since_the_first_monday(start)


def add_business_days(day: dt.date, count: int) -> dt.date:
    """So many Mondays to Fridays later, or earlier."""
    step = 1 if count > 0 else -1
    weeks = max(abs(count) - 1, 0) // 5
    day += dt.timedelta(weeks=weeks * step)
    for _ in range(abs(count) - 5 * weeks):
        day += dt.timedelta(step)
        while day.weekday() > 4:
            day += dt.timedelta(step)
    return day
