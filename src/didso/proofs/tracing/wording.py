"""What the words around a figure say that it is about."""

from __future__ import annotations

from didso.core.caching import cached_property
from didso.text.figures import Token
from didso.text.patterns import Pattern, vocabulary

_WORD = Pattern(r"[a-z]{3,}")
_END = Pattern(r"[.!?](?=\s)|\n")
_COMMON = vocabulary(
    "about also and any are been but can could dollars each for from has have here into its just "
    "like not only our per please such than that the their then there they this was were when "
    "which will with would you your"
)
_WORKED_OUT = Pattern(
    r"total|sum\b|altogether|in all|overall|combined|both|differ|refund|remain|left|balance"
    r"|addition|extra|more|less|sav|net\b|increas|decreas|rose|ris[ei]|grew|grow|f[ae]ll|drop"
    r"|gain|chang|average|mean\b|owe|due|charg|cover|pa[yi]|comes? to|amounts? to|mak(?:es|ing)"
    r"|up by|down by|short|discount|tax|tip\b"
    r"|cheaper|\bfor (?:\d|all|two|three|four|five)|[=×]"
)
_ENDING = Pattern(r"(?i:\bend(?:s|ing)\b|last (?:four|4)|digits|[*x•]{3}[ -]?\Z|\.\.\.\Z|…\Z)")
_EACH = Pattern(r"\**(?: per | each\b| apiece|/[a-z])")
_MONEY = Pattern(r"price|cost|fee|fare|pa[yi]|total|refund|charg|amount|balance|differ")
_MEASURE = Pattern(r"(?i:[ -](?:second|minute|hour|day|week|month|year|night|mile|k[gm]|lb)s?\b)")


def stems(text: str) -> set[str]:
    """Short enough that "bag" meets "baggage"."""
    return {word[:3] for word in _WORD.findall(text.lower()) if word not in _COMMON}


def is_measure(text: str, token: Token) -> bool:
    """Whether a number is a time, a distance or a weight, and so no money."""
    return token.bare and bool(_MEASURE.match(text, token.end))


class Wording:
    """A figure in its text."""

    def __init__(self, text: str, token: Token) -> None:
        self.text, self.token = text, token

    @cached_property
    def _start(self) -> int:
        floor = max(self.token.start - 300, 0)
        return max(
            (m.end() for m in _END.finditer(self.text, floor, self.token.start)), default=floor
        )

    @cached_property
    def sentence(self) -> str:
        """Or its line, in a list."""
        end = _END.search(self.text, self.token.end, self.token.end + 300)
        return self.text[self._start : end.start() if end else self.token.end + 300].lower()

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.sentence)

    @cached_property
    def is_worked_out(self) -> bool:
        """Whether it is called a total, a difference or the like, here or in its list's heading."""
        heading = self.text.rfind(":", max(self._start - 200, 0), self._start)
        above = self.text[max(heading - 60, 0) : heading].rpartition("\n")[2] if heading > 0 else ""
        in_table = "|" in self.sentence
        return in_table or bool(_WORKED_OUT.search(f"{self.sentence}\n{above.lower()}"))

    @property
    def is_mean(self) -> bool:
        return "average" in self.sentence or "mean " in self.sentence

    @property
    def is_the_end_of_an_id(self) -> bool:
        """As in "your card ending in 1486"."""
        return bool(_ENDING.search(self.text, max(self.token.start - 30, 0), self.token.start))

    @property
    def is_rate(self) -> bool:
        """Whether it is for one of something, and so no multiple."""
        return bool(_EACH.match(self.text, self.token.end)) or self.sentence.split()[:1] == ["each"]

    @property
    def is_about_money(self) -> bool:
        return bool(_MONEY.search(self.sentence)) and not is_measure(self.text, self.token)
