"""Whether a stated value is the one that was computed, or the one that a text gives."""

from __future__ import annotations

from decimal import Context, Decimal
from typing import Any, NamedTuple

from didso.core.comparisons import same
from didso.proofs.model import numeric
from didso.proofs.units import currency_of, minor_digits, scale_of
from didso.text import dates, quotes
from didso.text.figures import NUMBER_WORDS, Token, numbers_in, scan
from didso.text.patterns import Pattern

_WIDE = Context(prec=1100)
_NOISE = Decimal("1e-14")
_WORD = Pattern(r"[a-z]+")
_DOWN = Pattern(
    r"\b(?:loss|lost|deficit|f[ae]ll|down|declin|decreas|drop|shr[aiu]nk|lower|less|minus|negative"
    r"|below|reduc|contract|slid|slip|cut|owe|debit|refund)"
)
_SPELLED = Pattern(
    r"\b(?:(?:thir|for|fif|six|seven|eigh|nine)ty|twenty[- ]?(?:one|t[wh]|f[oi]|s[ie]|eight|nine)"
    r"|hundred|dozen|half|third|quarter of|double|twice|triple|no|none|nil|free)"
)


def agrees(stated: Any, computed: Any, currency: str = "", tolerance: float | None = None) -> bool:
    """With no tolerance, a number may be rounded to two significant digits or more.

    Money is exact, but for a fraction of its smallest coin.
    """
    if type(stated) is int and type(computed) is int and stated == computed:
        return True
    mine, true = numeric(stated), numeric(computed)
    if mine is None or true is None or (isinstance(stated, str) and isinstance(computed, str)):
        return _same(stated, computed, currency, tolerance)
    distance = _WIDE.abs(_WIDE.subtract(mine, true))
    # What has passed through a float or a division is right to about 15 digits.
    inexact = max(len(each.as_tuple().digits) for each in (mine, true)) > 13 and not (
        mine == mine.to_integral_value() and true == true.to_integral_value()
    )
    noise = abs(true) * _NOISE * inexact
    if currency:
        coin = Decimal(1).scaleb(-minor_digits(currency))
        in_coins = _WIDE.remainder(mine, coin) == 0
        return distance <= min(noise, coin / 100) or (in_coins and distance <= coin / 2)
    if tolerance is not None:
        return distance <= max(noise, abs(true) * Decimal(str(tolerance)))
    written = Decimal(repr(float(stated))) if isinstance(stated, float) else mine
    _, digits, last = written.as_tuple()
    half = Decimal(5).scaleb(min(int(last), 0) - 1) if len(digits) > 1 else 0
    return distance <= max(noise, half)


def _same(stated: Any, computed: Any, currency: str, tolerance: float | None) -> bool:
    if isinstance(stated, list) and isinstance(computed, list):
        pairs = zip(stated, computed, strict=False)
        return len(stated) == len(computed) and all(agrees(*p, currency, tolerance) for p in pairs)
    if isinstance(stated, dict) and isinstance(computed, dict):
        keys = stated.keys()
        return keys == computed.keys() and all(
            agrees(stated[key], computed[key], currency, tolerance) for key in keys
        )
    if isinstance(stated, str) and isinstance(computed, str):
        if computed in dates.WEEKDAYS:
            return stated.strip(". ").title() in (computed, computed[:3])
        if (day := dates.read_date(computed)) is not None:
            return dates.read_date(stated, day.year) == day
        return bool(stated == computed) or None is not numeric(stated) == numeric(computed)
    if isinstance(stated, str) and numeric(computed) is not None:
        found = list(scan(stated))
        whole = len(found) == 1 and found[0].text == stated.strip() and found[0].half
        return bool(whole) and any(
            agrees(found[0].value, each, currency, tolerance)
            for each in (computed, *([computed * 100] if found[0].percent else []))
        )
    return isinstance(stated, bool) == isinstance(computed, bool) and same(stated, computed)


class Stated(NamedTuple):
    """Whether a text gives a value. None is neither yes nor no."""

    holds: bool | None
    why: str = ""


def states(text: str, value: Any, unit: str = "") -> Stated:
    """Whether a quote or a cell gives this value, however it is written there."""
    if isinstance(value, list | dict):
        parts = value.values() if isinstance(value, dict) else value
        answers = [states(text, each, unit) for each in parts]
        return min(
            answers, key=lambda a: {False: 0, None: 1, True: 2}[a.holds], default=Stated(None)
        )
    flat = quotes.flatten(text)
    if isinstance(value, bool) or value is None:
        said = {"true": True, "yes": True, "false": False, "no": False, "null": None, "": None}
        word = flat.strip(" .")
        if word in said:
            return Stated(said[word] is value, f"it says {word or 'nothing'}")
        return Stated(None, "words cannot be compared with true, false or null")
    if isinstance(value, str):
        if quotes.find(quotes.flatten(value).rstrip("."), flat) >= 0:
            return Stated(True)
        if numeric(value) is None:
            return _paraphrase(text, value)
    wanted = numeric(value)
    assert wanted is not None
    return _number(text, flat, value, wanted, unit)


def _paraphrase(text: str, value: str) -> Stated:
    if (day := dates.read_date(value)) is not None:
        found = [dates.read_date(each[0], day.year) for each in dates.dates_in(text)]
        if day in found:
            return Stated(True)
        return Stated(False, "it gives another date") if found else Stated(None, "it has no date")
    given = list(numbers_in(text))
    figures = [each for each in scan(value) if each.kind == "figure"]
    for figure in figures:
        if given and not any(figure.shows(each.value) for each in given):
            return Stated(False, f"it does not have {figure.text}")
        if given and figure.text == value.strip():
            return states(text, figure.value, figure.currency)
    if len(value.split()) <= 3 and not figures:
        return Stated(False, "it does not have those words")
    return Stated(None, "the value puts it in other words, which only a reader can judge")


def _number(text: str, flat: str, value: Any, wanted: Decimal, unit: str) -> Stated:
    currency, scale = currency_of(unit), scale_of(unit)
    tokens = list(numbers_in(text))
    tokens += [
        Token("figure", word, 0, 0, Decimal(NUMBER_WORDS[word]))
        for word in _WORD.findall(flat)
        if word in NUMBER_WORDS
    ]
    answer = Stated(False, f"it gives {', '.join(t.text for t in tokens[:5]) or 'no number'}")
    size = -value if wanted < 0 and not isinstance(value, str) else abs(wanted)
    size = value if wanted >= 0 else size
    for token in tokens:
        shown = abs(token.value)
        readings = [shown / scale]
        if (not token.scale and scale != 1) or (token.scale and not unit):
            readings.append(shown.scaleb(-token.scale))
        if token.percent and "%" not in unit:
            readings.append(shown / 100)
        if any(agrees(size, each, currency if scale == 1 else "") for each in readings):
            other = token.currency
            if currency and other not in ("", currency) and not _shares_sign(token, currency):
                answer = Stated(False, f"it gives {token.text}, which is not in {currency}")
            elif token.value < 0 < wanted:
                answer = Stated(False, f"it gives {token.text}, which is negative")
            elif wanted < 0 < token.value and not (token.bracketed or _DOWN.search(flat)):
                answer = Stated(False, f"it gives {token.text}, which is not negative")
            else:
                return Stated(True)
        elif not token.scale and shown and abs(wanted) * scale / shown in (10**3, 10**6, 10**9):
            if token.currency and not token.text.replace(",", "").count("."):
                continue
            answer = Stated(None, f"it gives {token.text}, and does not say on what scale")
    if answer.holds is False and not any(t.end for t in tokens) and _SPELLED.search(flat):
        return Stated(None, "it gives a number in words")
    return answer


def _shares_sign(token: Token, currency: str) -> bool:
    """Many currencies are written $, and two ¥."""
    dollar = "$" in token.text and "US" not in token.text
    return (dollar and (currency.endswith("D") or currency in ("MXN", "BRL", "ARS", "CLP"))) or (
        "¥" in token.text and currency == "CNY"
    )
