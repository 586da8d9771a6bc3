"""Reads the arithmetic that a reply spells out, as in "2 bags × $50 = $100"."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal

from didso.proofs import formulas
from didso.proofs.tracing.derivations import Term
from didso.proofs.tracing.items import Origin
from didso.text.figures import Token, scan
from didso.text.patterns import Pattern

_SIGN = Pattern(r"\*\*|\\times|[+−×÷*/()-]|(?<![a-zA-Z])x(?![a-zA-Z])")
_REMARK = Pattern(r"\((?![^()]*(?:[+×*]|\s[-x/]\s))[^()]*\)")
_EQUALS = Pattern(r"[=≈][\s*\\]*\Z")
_PLAIN = {"−": "-", "×": "*", "x": "*", "\\times": "*", "÷": "/", "**": ""}


def spelled_out(text: str, token: Token, traced: Mapping[int, Origin | None]) -> Term | None:
    """The sum that is said to equal a figure. `traced` has the figures by where they end."""
    start = max(text.rfind("\n", 0, token.start) + 1, token.start - 400)
    if equals := _EQUALS.search(text, start, token.start):
        end = equals.start()
        start = max(start, *(text.rfind(mark, start, end) + 1 for mark in ("=", ": ", ":*", ". ")))
    elif text[token.end : token.end + 4].lstrip("* ").startswith("("):
        start = text.index("(", token.end) + 1
        end = text.find(")", start, start + 200)
    else:
        return None
    side = _REMARK.compiled.sub(lambda match: " " * len(match[0]), text[start : max(end, start)])
    shape, last = "", 0
    parts: list[Origin] = []
    for each in scan(side):
        if each.kind != "figure":
            side = side[: each.start] + " " * len(each.text) + side[each.end :]
            continue
        shape += _signs(side[last : each.start], first=not parts) + "-" * (each.value < 0)
        last = each.end
        if start + each.end not in traced:
            shape += f"{abs(each.value)}"
        elif (origin := traced[start + each.end]) is None:
            return None
        else:
            shape += "({} / 100)" if each.percent and not token.percent else "{}"
            parts.append(origin)
    shape += "".join(sign for sign in _signs(side[last:], first=False) if sign == ")")
    return _term(shape.lstrip("*-/ "), parts)


def _signs(between: str, *, first: bool) -> str:
    signs = "".join(_PLAIN.get(sign, sign) for sign in _SIGN.findall(between))
    # "$50/bag × 2" and "round-trip + $30" each have one operator, the last.
    operators = [sign for sign in signs if sign not in "()"]
    return f"{')' * signs.count(')')} {''.join(operators[-1:])} {'(' * signs.count('(')}"


def _term(shape: str, parts: list[Origin]) -> Term | None:
    names = [f"p{place}" for place in range(len(parts))]
    shape = " ".join(shape.split())
    try:
        formula = formulas.parse(shape.format(*names), names)
        value = formula.evaluate([parts[int(key[1:])].value for key in formula.keys])
    except (ValueError, ArithmeticError, TypeError):
        return None
    worked = any(sign in shape for sign in "+-*/") and isinstance(value, int | Decimal)
    return Term(float(value), shape, tuple(parts)) if worked else None
