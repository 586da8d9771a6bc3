"""Whether a stated value is the one that was computed, or the one that a text gives."""

from __future__ import annotations

from decimal import Context, Decimal
from typing import Any, NamedTuple

from didso.core.comparisons import same
from didso.proofs.model import numeric
from didso.proofs.units import convert, currency_of, minor_digits, read_unit, scale_of
from didso.text import dates, quotes
from didso.text.figures import Token, numbers_in, scan
from didso.text.measures import Measure, measure_of
from didso.text.patterns import Pattern
from didso.text.spelled import spelled_in

_WIDE = Context(prec=1100)
_NOISE = Decimal("1e-14")
_DENIED = Pattern(r"(?:\b(?:not|never|no longer|cannot|non)|n't)(?: (?:be|been|yet|an?))* \Z")
# Hundredths, and whether they are those of a percentage.
_PARTS = dict.fromkeys(("bp", "bps", "basis points"), True) | {"cents": False, "pence": False}
_LOOSELY = {("kcal", "calorie"), ("kcal", "cal"), ("tonne", "ton")}
_DOLLARS = {"A": "AUD", "AU": "AUD", "C": "CAD", "CA": "CAD", "NZ": "NZD", "HK": "HKD", "R": "BRL"}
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
        words = quotes.flatten(value).rstrip(".")
        if (end := quotes.find(words, flat)) >= 0 and not (unit and numeric(value) is not None):
            start = end - len(words)
            if _DENIED.search(flat[max(start - 30, 0) : start]):
                return Stated(None, "it has those words after a denial")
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
    written = list(numbers_in(text))
    tokens = [*written, *spelled_in(text)]
    answer = Stated(False, f"it gives {', '.join(t.text for t in tokens[:5]) or 'no number'}")
    size = -value if wanted < 0 and not isinstance(value, str) else abs(wanted)
    size = value if wanted >= 0 else size
    before: tuple[int, Decimal] | None = None
    for token in tokens:
        measure = measure_of(token, text) if unit else None
        if measure and _is_measured(unit):
            amount = _in_unit(token, measure, unit)
            # "1 hour 30 minutes" gives their sum as well.
            joined = before and text[before[0] : token.start].strip() in ("", "and")
            total = amount + before[1] if before and joined and amount is not None else amount
            before = None if total is None else (measure.end, total)
            if amount is None or total is None:
                if token.shows(wanted) or measure.unit == "m":  # Or millions, or minutes.
                    answer = Stated(None, f"it gives {text[token.start : measure.end]}")
                continue
            if total != amount and agrees(value, total):
                return Stated(True)
            if amount != token.value / scale:
                if agrees(value, amount, currency if scale == 1 else ""):
                    return Stated(True)
                # 30 days are about a month, and a kilobyte is 1,000 bytes or 1,024.
                near = abs(abs(wanted) - abs(amount)) <= abs(amount) / 12
                near |= token.shows(wanted) and (measure.unit, unit.lower().rstrip("s")) in _LOOSELY
                if near or answer.holds is False:
                    answer = Stated(
                        None if near else False, f"it gives {text[token.start : measure.end]}"
                    )
                continue
        shown = abs(token.value)
        readings = [shown / scale]
        if (not token.scale and scale != 1) or (token.scale and not unit):
            readings.append(shown.scaleb(-token.scale))
        if (token.percent or token.currency) and _numerator(unit).lower() in _PARTS:
            of_percent = _PARTS[_numerator(unit).lower()]
            readings = [shown * 100] if of_percent == token.percent else readings
        elif token.percent and "%" not in unit:
            readings.append(shown / 100)
        if any(agrees(size, each, currency if scale == 1 else "") for each in readings):
            if _is_of_another_kind(token, unit):
                answer = Stated(False, f"it gives {token.text}, which is not in {currency or unit}")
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
    if answer.holds is False and not written and _SPELLED.search(flat):
        return Stated(None, "it gives a number in words")
    return answer


def _is_measured(unit: str) -> bool:
    """Whether it is more than a count of things."""
    read = read_unit(unit)
    return bool(read.dimension) or read.factor < 1


def _numerator(unit: str) -> str:
    return unit.replace(" per ", "/").partition("/")[0].strip()


def _in_unit(token: Token, measure: Measure, unit: str) -> Decimal | None:
    """The rest of a rate may be anywhere in a sentence: "each day, take 5 mg"."""
    pairs = ((measure.rate, unit), (measure.unit, unit), (measure.unit, _numerator(unit)))
    amounts = (convert(token.value, *pair) for pair in pairs)
    return next((each for each in amounts if each is not None), None)


def _is_of_another_kind(token: Token, unit: str) -> bool:
    if currency := currency_of(unit):
        other = token.currency not in ("", currency) and not _shares_sign(token, currency)
        return other or token.percent
    if not unit or not (token.currency or token.percent):
        return False
    if token.percent:
        return "%" not in unit and read_unit(unit).factor >= 1 and _is_measured(unit)
    if token.currency == "GBP" and "pound" in unit.lower():
        return False
    return _numerator(unit).lower() not in _PARTS and _is_measured(unit)


def _shares_sign(token: Token, currency: str) -> bool:
    """Many currencies are written $, and two ¥."""
    if (country := token.currency.removesuffix("$")) in _DOLLARS:
        return _DOLLARS[country] == currency
    dollar = "$" in token.text and "US" not in token.text
    return (dollar and (currency.endswith("D") or currency in ("MXN", "BRL", "ARS", "CLP"))) or (
        "¥" in token.text and currency == "CNY"
    )
