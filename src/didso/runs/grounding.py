"""Whether a reply rests on what its run read: its figures, addresses and quotations are there."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterable, Sequence
from decimal import Decimal

from didso.core import limits
from didso.text.patterns import Pattern, vocabulary

_URL = Pattern(r"""https?://[^\s<>"'`)\]]*[^\s<>"'`)\].,;:!?]""")
_QUOTATION = Pattern(r'["“]([^"“”\n]{1,500})["”]')
_FIGURE = Pattern(
    r"(?<![\w.,])(\d{1,3}(?:,\d{3}){1,6}|\d{1,20})(\.\d{1,12})?"
    r"(?: ?(thousand|million|billion|trillion|bn)\b|([kKMB])\b|( ?%| percent))?(?![\d])"
)
_WORD = Pattern(r"[^\W\d_]{4,}")
_SCALES = {
    "thousand": 3,
    "k": 3,
    "million": 6,
    "m": 6,
    "billion": 9,
    "bn": 9,
    "b": 9,
    "trillion": 12,
}
_COMMON = vocabulary(
    "about according after also answer based because been before being could does found from have "
    "here into only over said says should shows source sources than that their them then there "
    "these they this those very were what when where which while will with would your"
)
_SMALL = 12
_MOST_COMBINED = 12


def ungrounded(reply: str, read: Sequence[str], given: Sequence[str]) -> str:
    """Why a reply does not rest on the texts that were `read`; empty if it does.

    What the user has `given` explains a figure, but is no source by itself.
    """
    if not any(text.strip() for text in read):
        return "nothing was read, fetched or returned that it could rest on"
    reply = reply[: limits.REPLY_CHARACTERS]
    sources = _flat("\n".join(read))
    known = f"{sources}\n{_flat(' '.join(given))}"
    exact = [url.rstrip("/") for url in _URL.findall(reply)]
    exact += [text.strip(" .,") for text in _QUOTATION.findall(reply) if len(text.split()) > 3]
    untraced = [each for each in dict.fromkeys(exact) if _flat(each) not in known]
    figures = _untraced_figures(_URL.sub(" ", reply), "\n".join([*read, *given]))
    if untraced := untraced + figures:
        return f"nothing that was read has {', '.join(map(repr, untraced[:5]))}"
    words = {word[:5] for word in _WORD.findall(reply.lower()) if word not in _COMMON}
    shared = sum(word in sources for word in itertools.islice(sorted(words), 400))
    quoted = any(_flat(each) in sources for each in exact) or any(
        match[0].lower() in sources for match in _FIGURE.finditer(reply) if len(match[0]) > 1
    )
    if (
        quoted
        or _flat(reply).strip(" .") in sources
        or (shared and shared * 4 >= min(len(words), 400))
    ):
        return ""
    return "it has too few words in common with what was read"


def _flat(text: str) -> str:
    return " ".join(text.lower().replace("’", "'").split())


def _figures(text: str) -> Iterable[tuple[str, Decimal, Decimal, bool]]:
    """Each figure's text, its value, half its last digit, and whether it is a percentage."""
    for match in _FIGURE.finditer(text):
        whole, fraction, word, letter, percent = match.groups(default="")
        scale = _SCALES.get((word or letter).lower(), 0)
        value = Decimal(whole.replace(",", "") + fraction).scaleb(scale)
        yield match[0], value, Decimal(5).scaleb(scale - max(len(fraction), 1)), bool(percent)


def _untraced_figures(reply: str, premises: str) -> list[str]:
    stated = [
        figure
        for figure in dict.fromkeys(_figures(reply))
        if not figure[0].isdigit() or not (figure[1] <= _SMALL or 1900 <= figure[1] <= 2100)
    ]
    if not stated:
        return []
    # In JSON and CSV a comma parts figures rather than thousands.
    either = f"{premises}\n{premises.replace(',', ' ')}"
    known = sorted({value for _, value, _, _ in _figures(either)})

    def found(value: Decimal, slack: Decimal, among: Sequence[Decimal]) -> bool:
        at = bisect.bisect_left(among, value - slack)
        return at < len(among) and among[at] <= value + slack

    rest = [
        (text, value, slack)
        for text, value, slack, percent in stated
        if not found(value, slack, known)
        and not (percent and found(value / 100, slack / 100, known))
    ]
    # Only figures that the reply itself gives are combined, or any number could be explained.
    traced = [v for _, v, slack, _ in _figures(reply) if v and found(v, slack, known)]
    parts = list(dict.fromkeys(traced))[:_MOST_COMBINED]
    derived = [sum(parts, Decimal(0))]
    for a, b in itertools.permutations(parts, 2):
        derived += [a + b, a - b, a * b, a / b * 100, abs(a - b) / b * 100]
    derived.sort()
    return [text for text, value, slack in rest if not found(value, slack, derived)]
