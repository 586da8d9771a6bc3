"""Finds a reply's figure, id, URL or quotation in the premises, as it is or rounded."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from urllib.parse import unquote

from didso.proofs.headings import Currencies
from didso.proofs.model import numeric
from didso.proofs.tracing.fields import Field, Owner
from didso.proofs.tracing.items import Item, Origin
from didso.proofs.tracing.premises import Premise
from didso.proofs.tracing.wording import Wording, is_measure, stems
from didso.text import quotes
from didso.text.figures import SCALES, Token, numbers_in
from didso.text.measures import measure_of
from didso.text.patterns import Pattern

_NO_MONEY = Pattern(
    r"(?i:(?<![a-z])(?:seats?|count|qty|quantity|id|zip|address\d?|phone|four|year|age|number"
    r"|index|line|page|stock)(?![a-z]))"
)
_MONEY = Pattern(r"(?i:price|amount|cost|fee|total|balance|fare|charge|revenue|value|sum)")
_PRICE = Pattern(r"(?i:price|cost|fee|fare|payment|balance)")
_MILLISECONDS = Pattern(r"(?:[._]ms|Ms|millis\w*)\Z")
_CENTS = Pattern(r"(?i:cents|amount|minor)")
_LEFT_OUT = Pattern(r"\.\.\.|<[^<>]{1,30}>|\[[^\[\]]{1,30}\]|\{[^{}]{1,30}\}")
_LIGATURE = Pattern(r"ff[il]?|f[il]")
_IN_SCALE = Pattern(r"(?i:\bin (thousand|million|billion)s\b)")
_POWER = Pattern(r"[×x·]\s?10|\d[eE][-+]?\d")
NEAR = 40
"""The newest premises, which are taken apart for what they only imply."""
_MOST_HITS = 300
_HEAD = 20_000
_WESTERN = {"USD", "EUR", "GBP"}


def is_named(owners: Sequence[Owner], text: str) -> bool:
    """Whether a text names the thing that has these ids."""
    return any(value in text for _, value in owners)


def _is_foreign(field: Field, premise: Premise, wording: Wording, subject: str) -> bool:
    """Whether the reply gives the figure to something else: one flight's price is no other's."""
    if not field.owners or is_named(field.owners, wording.text):
        return False
    about = f"{subject} {wording.sentence}".lower()
    siblings = (each for each in premise.fields or () if each.name == field.name)
    if field.column and any(value.lower() in about for e in siblings for _, value in e.owners):
        return True
    if not subject or subject in premise.text or wording.is_worked_out:
        return False
    return not stems(" ".join(value for _, value in field.owners)) & wording.stems


def _is_of_another_matter(token: Token, premise: Premise, wording: Wording) -> bool:
    """Whether the instructions give another amount for what the sentence is about."""
    fit = {True: 0, False: 0}
    for other in premise.amounts:
        same = token.shows(other.token.value)
        fit[same] = max(fit[same], len(other.stems & wording.stems))
    return fit[False] > 2 * fit[True] or fit[False] > fit[True] + 1


def find(
    item: Item, premises: Iterable[Premise], wording: Wording, subject: str, *, best: bool = True
) -> Origin | None:
    """The newest premise that has it. For the `best`, the agent's own writing comes last.

    `subject` is the id that the figure is listed under, if any.
    """
    own = None
    token = item.token
    needles = _needles(token) if item.kind == "figure" else _spellings(item)
    is_count = item.kind == "figure" and token.text.isdigit()
    # Words in quotation marks that are put in nobody's mouth matter only if they were just read.
    for age, premise in enumerate(itertools.islice(premises, None if item.attributed else NEAR)):
        if own is not None and premise.standing == "own":
            continue
        present = [*filter(premise.text.__contains__, needles)]
        # The length of a list is written nowhere in it.
        if not present and not (is_count and age < NEAR and premise.fields):
            continue
        if item.kind == "figure":
            origin = _figure(wording, subject, present, premise)
        else:
            origin = _words(item, present, premise, wording.is_the_end_of_an_id)
        if origin is not None and origin.standing != "own":
            return origin
        # Money or a percentage is a finding about the world, which echoing it does not make.
        if origin and not ((token.currency or token.percent) and origin.source == "command"):
            own = origin
            if not best:
                break
    return own


def _needles(token: Token) -> list[str]:
    """How a number that the token shows could begin. Only text that has one is parsed."""
    value, half = abs(token.value), token.half
    whole = int(value)  # A Decimal has no remainder past 28 digits.
    digits = max(value.adjusted() - half.adjusted(), 1)
    shifts = [0, *([2] if token.percent else []), *([-2] if token.currency and half < 0.5 else [])]
    shifts += [-3] * (token.bare and value != whole)
    if token.scale or (value == whole and not whole % 100):
        shifts += [each for each in (3, 6, 9, 12) if each <= value.adjusted() + 1]
    found: dict[str, None] = {}
    for shift, edge in itertools.product(shifts, (value, value - half)):
        shifted = edge.scaleb(-shift).normalize()
        for form in ("f", ",f"):
            start = _leading(format(shifted, form), digits if edge == value or half > 1 else 99)
            found[start if edge == value or half > 1 else start[:-1]] = None
    if value >= 1000 or value != whole:
        # As other countries group digits and mark decimals.
        start = _leading(f"{value.normalize():,f}", digits)
        found[start.translate(str.maketrans(",.", ".,"))] = None
        spaced = (start.replace(",", each) for each in " \xa0\u202f'" if "," in start)
        found |= dict.fromkeys(each.partition(".")[0] for each in spaced)
    if _POWER.search(token.text):
        for edge in (value, value - half):
            found[_leading(f"{edge.scaleb(-edge.adjusted()).normalize():f}", digits)] = None
    return [each for each in found if each]


def _leading(number: str, digits: int) -> str:
    for place, character in enumerate(number):
        digits -= character.isdigit() and bool(number[: place + 1].strip("0.,"))
        if not digits:
            return number[: place + 1]
    return number


def _figure(wording: Wording, subject: str, needles: list[str], premise: Premise) -> Origin | None:
    token, measure = wording.token, is_measure(wording.text, wording.token)
    unit = written.unit if (written := measure_of(token, wording.text)) else ""

    def origin(value: Decimal, where: str) -> Origin:
        percent = token.percent and abs(abs(value) - abs(token.value)) > token.half
        return Origin(
            abs(value) * 100 if percent else abs(value),
            token.text,
            premise.standing,
            premise.source,
            where,
            currency=token.currency,
            percent=token.percent,
        )

    if premise.fields is None:
        found = _in_text(token, measure, unit, needles, premise.text)
        if found and token.currency and premise.source == "instructions":
            if _is_of_another_matter(token, premise, wording):
                return None
            same = (each for each in premise.amounts if token.shows(each.token.value))
            best = max(same, key=lambda each: len(each.stems & wording.stems), default=None)
            return origin(found[0], best.sentence.strip() if best else found[1])
        return found and origin(*found)
    currencies = None
    for field in premise.fields:
        if isinstance(field.value, str) and numeric(field.value) is None:
            if found := _in_text(token, measure, unit, needles, field.value):
                value = found[0]
            else:
                continue
        elif (number := numeric(field.value)) is None or not number.is_finite():
            continue
        elif token.shows(number):
            value = number
        elif token.currency and _CENTS.search(field.name) and abs(number) == abs(token.value) * 100:
            value = number / 100
        elif _MILLISECONDS.search(field.name) and token.bare and token.shows(number / 1000):
            value = number / 1000
        else:
            continue
        fits = not (measure and is_money(field)) if token.bare else is_amount(field)
        if fits and token.currency in _WESTERN and numeric(field.value) is not None:
            currencies = currencies or Currencies(premise.fields if _has_code(premise) else ())
            fits = currencies.other_than(token.currency, field) not in _WESTERN
        if fits and not _is_foreign(field, premise, wording, subject):
            return origin(value, field.path)
    return None


def _has_code(premise: Premise) -> bool:
    """Far quicker than reading each field."""
    return any(code in premise.text or code.lower() in premise.text for code in _WESTERN)


def is_amount(field: Field) -> bool:
    """Whether it could be money or a measure, rather than a count or an id."""
    words = field.name.replace("_", " ")
    last = words.rpartition(".")[2]
    return not field.is_count and (not _NO_MONEY.search(words) or bool(_MONEY.search(last)))


def is_money(field: Field) -> bool:
    """Whether its name says so."""
    return bool(_PRICE.search(field.name))


def _in_text(
    token: Token, measure: bool, unit: str, needles: list[str], text: str
) -> tuple[Decimal, str] | None:
    # Accounts say once, at the top, that their figures are in millions.
    heading = _IN_SCALE.search(text[:_HEAD]) if token.scale else None
    scale = SCALES[heading[1].lower()] if heading else 0
    for at in itertools.islice(_starts(needles, text), _MOST_HITS):
        start = max(text.rfind("\n", max(at - 24, 0), at) + 1, at - 24, 0)
        window = text[start : at + 48].partition("\n")[0]
        for other in numbers_in(window):
            if scale and not other.scale and not other.percent and other.kind == "figure":
                scaled = other._replace(value=other.value.scaleb(scale))
                other = scaled if token.shows(scaled.value) else other
            if other.start <= at - start < other.end and _fits(token, other):
                if (measure and other.currency) or (token.currency and is_measure(window, other)):
                    continue
                # 50 mg are not 50 g. An "m" may be a minute.
                if unit and (its := measure_of(other, window)):
                    units = {unit, its.unit}
                    if len(units) > 1 and units != {"m", "min"} and its.rate == its.unit:
                        continue
                return other.value, window.strip()
    return None


def _starts(needles: list[str], text: str) -> Iterator[int]:
    """Where a number begins with one of the needles."""
    for needle in needles:
        at = text.find(needle)
        while at >= 0:
            before = text[at - 1] if at else " "
            if not before.isalnum() or text[max(at - 2, 0) : at] == "\\n" or before.isupper():
                yield at
            at = text.find(needle, at + 1)


def _fits(token: Token, other: Token) -> bool:
    if token.currency and (other.percent or other.kind in ("id", "ordinal")):
        return False
    if token.percent and other.currency:
        return False
    if len({token.currency, other.currency} & _WESTERN) > 1:
        return False
    return token.shows(other.value)


def _spellings(item: Item) -> list[str]:
    text = item.text
    if item.kind == "quotation":
        word = max(_LEFT_OUT.sub(" ", text).split() or [""], key=lambda w: (w.isalpha(), len(w)))
        # Typesetting may have broken the word in one half, and seldom in both.
        halves = (word[1 : len(word) // 2 + 2], word[len(word) // 2 - 1 :]) if len(word) > 9 else ()
        found = [word[1:], *halves] if word.isalpha() else [""]
        found += [max(_LIGATURE.compiled.split(found[0]), key=len)]
        return [*dict.fromkeys(found), found[0].swapcase()]
    if item.kind == "url":
        text = text.partition("://")[2].partition("#")[0].rstrip("/").removeprefix("www.")
        return list({text, unquote(text), text.replace("/", "\\/"), text.replace("&", "&amp;")})
    return list(dict.fromkeys((text, text.lower(), text.upper())))


@functools.lru_cache(maxsize=8)
def _parts(quotation: str) -> list[str]:
    parts = _LEFT_OUT.compiled.split(quotes.flatten(quotation.replace("*", "")))
    return list(filter(None, (each.strip(" .,;:!?'") for each in parts)))


def _words(item: Item, needles: list[str], premise: Premise, ending: bool) -> Origin | None:
    if item.kind == "quotation":
        end = 0
        for part in _parts(item.text):
            if (end := quotes.find(part, premise.flat, end)) < 0:
                return None
    elif not any(
        _stands_alone(needle, premise.text, ending or item.kind == "url") for needle in needles
    ):
        return None
    return Origin(item.text, item.text, premise.standing, premise.source)


def _stands_alone(needle: str, text: str, ending: bool) -> bool:
    """Order 123 is not order 1234. A hash may be cut short, and a card go by its last digits."""
    is_hash = len(needle) > 6 and not needle.isdigit() and not needle.strip("0123456789abcdef")
    at = text.find(needle)
    while at >= 0:
        after = text[at + len(needle) : at + len(needle) + 1]
        before = text[max(at - 1, 0) : at]
        joined = before.isdigit() if needle.isdigit() else before.isalnum()
        starts = ending or not joined or text[at - 2 : at - 1] == "\\"
        if starts and (is_hash or not after.isalnum()):
            return True
        at = text.find(needle, at + 1)
    return False
