"""Finds a quotation in a text, whatever typesetting did to either."""

from __future__ import annotations

import unicodedata

from didso.text.patterns import Pattern

_PLAIN = {
    **dict.fromkeys('‘’‚‛′`“”„‟″«»"', "'"),
    **dict.fromkeys("‐‑‒–―−", "-"),
    **dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff", ""),
}
# A hyphen at a line's end may belong to the word or not, so none between letters counts.
_HYPHEN = Pattern(r"\xad\s*|-(?<=[^\W\d_]-)(?:[^\S\n]*\n\s*| )?(?=[^\W\d_])")
# NFKC alone would make 102 of 10², and 11⁄2 of 1½.
_RAISED = Pattern(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])")
_FRACTION = Pattern(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_BOLD = Pattern(r"\*\*(?:(?!\d)|(?<!\d\*\*))")
_GOES_ON = Pattern(r"(?<=\d)[.,]?\d|(?<=[a-z])[a-z]")
_BEGAN = Pattern(r"(?:(?<=\d)|(?<=\d[.,])|(?<=\s-))\d|(?<=[a-z])[a-z]")


def ordinary(text: str) -> str:
    """With ligatures and full-width characters as ordinary ones, and each number as it was."""
    if text.isascii() or unicodedata.is_normalized("NFKC", text):
        return text
    return unicodedata.normalize("NFKC", _FRACTION.sub(" ", _RAISED.sub("^", text)))


def flatten(text: str) -> str:
    """Without differences of case, white space, quotation marks, ligatures and hyphens."""
    text = ordinary(text)
    if "**" in text:
        text = _BOLD.sub("", text)
    if "—" in text:
        text = text.replace("—", " - ")
    for mark, plain in _PLAIN.items():  # On long texts this is far quicker than `translate`.
        text = text.replace(mark, plain)
    return " ".join(_HYPHEN.sub("", text).casefold().split()).replace(" %", "%")


def find(quote: str, text: str, start: int = 0) -> int:
    """Where a flattened quote ends in a flattened text, or -1. "4" is not found in "45"."""
    at = text.find(quote, start) if quote else -1
    while at >= 0:
        end = at + len(quote)
        if not _BEGAN.match(text, at) and not _GOES_ON.match(text, end):
            return end
        at = text.find(quote, at + 1)
    return -1
