"""Numbers that are not written in plain digits: "twenty-five", "1½" and "3/4"."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from decimal import Decimal

from didso.text.figures import NUMBER_WORDS, SCALES, Token
from didso.text.patterns import Pattern

_TENS = ("thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_VALUES = NUMBER_WORDS | {word: 30 + 10 * place for place, word in enumerate(_TENS)}
_DIGIT = "|".join(word for word, value in _VALUES.items() if 0 < value < 10)
_SMALL = rf"(?:(?:twenty|{'|'.join(_TENS)})[ -](?:{_DIGIT})|{'|'.join(_VALUES)})\b"
_GROUP = rf"{_SMALL}(?:[ -]hundred\b(?: (?:and )?{_SMALL})?)?"
_SCALE = r"(?:thousand|million|billion|trillion)\b"
_WORDS = Pattern(
    rf"(?i:\b{_GROUP}(?: {_SCALE} (?:and )?{_GROUP}){{0,4}}(?: {_SCALE})?"
    r"(?P<part>[ -](?:and a half|dozen|half|thirds?|fifths?|tenths?)\b)?)"
)
_FRACTION = Pattern(
    r"(?<![\d/.,])(?:(\d{1,9}) ?)??(?:([¼-¾⅐-⅞])|(?<!\d)(\d\d?)[/⁄]([1-9]\d?)(?![\d/]))"
)


def spelled_in(text: str) -> Iterator[Token]:
    """Whole numbers in English words, and fractions."""
    for match in _WORDS.finditer(text):
        if match["part"]:
            continue
        total = group = 0
        for word in match[0].casefold().replace("-", " ").split():
            if word in SCALES:
                total, group = total + group * 10 ** SCALES[word], 0
            else:
                group = group * 100 if word == "hundred" else group + _VALUES.get(word, 0)
        yield Token("figure", match[0], *match.span(), Decimal(total + group))
    for match in _FRACTION.finditer(text):
        whole, sign, over, under = match.groups()
        part = Decimal(str(unicodedata.numeric(sign))) if sign else Decimal(over) / int(under)
        yield Token("figure", match[0], *match.span(), int(whole or 0) + part)
