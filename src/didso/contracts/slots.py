"""The parts of a clause: quoted text, paths, values, `where` tests and command lines."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
from decimal import Decimal
from typing import Any

from didso.contracts.arguments import command_template
from didso.contracts.reads import locator
from didso.core.errors import ContractError
from didso.core.locators import PLACEHOLDER, Locator, constant, template, textual
from didso.core.reads import Filter
from didso.core.values import Missing, plain

# A quote opens only where a word starts, so the apostrophe in "it's" is plain text.
_QUOTED = re.compile(r"""(?<![^\s=(,.<>])(?:'(?:[^']|'')*'|"(?:[^"]|"")*")(?![^\s),.\[])""")
_KEYWORDS = {"null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_TEST = re.compile(
    r"(?P<column>[^\s=<>!]+)\s*(?:(?<=\s)is(?P<not>\s+not)?\s+null"
    r"|(?P<operator>==|!=|<>|<=|>=|=|<|>|(?<=\s)(?:like|in|not\s+in)(?=[\s(]))\s*(?P<value>\S.*))",
    re.IGNORECASE | re.DOTALL,
)
_SPELLINGS = {"==": "=", "<>": "!=", "in": "=", "not in": "!="}
_KEY = re.compile(rf"(?:{PLACEHOLDER.pattern}|[^.\[\]])+")
_FORMATTED = re.compile(
    r"""\{[^\W\d][\w.]*(?:![rsa]|:(?:,?\.\d+[f%]|,|0?\d*d|[<>^]\d+)|\(\)|\[(['"])\w+\1\])\}"""
)
_SHELL_SYNTAX = re.compile(
    r"(?<!\S)(?:(?:\|\|?|&&|[12]?>>?\S*|<)(?!\S)|\$[A-Za-z_(]\w*|`)|;(?!\S)(?<!\\;)"
)
_MISQUOTED = re.compile(
    r"""\0++(?:\.|(?:,\s*+|\s++(?:and|or|nor)\s++)\0.*)"""  # A full stop, or several texts.
    r"""|'[^']*+|"[^"]*+"""  # Never closed.
    r"|`[^`]*+`|\u201c.*\u201d|\u2018.*\u2019",
    re.IGNORECASE | re.DOTALL,
)
_SQL_SYNTAX = re.compile(r"\?|%s|[:@$]\w+|.*;|current_(?:date|time|timestamp)", re.IGNORECASE)


def mask(text: str) -> str:
    """The text with its quoted parts blanked, so that no word in them is taken for a keyword."""
    return _QUOTED.sub(lambda match: "\0" * len(match[0]), text)


def split(text: str, separator: str) -> list[str]:
    """Split outside quotes."""
    cuts = [match.span() for match in re.finditer(separator, mask(text), re.IGNORECASE)]
    starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(text)]
    return [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def is_quoted(text: str) -> bool:
    """Whether all of it is one quoted text."""
    return _QUOTED.fullmatch(text) is not None


def unquote(text: str) -> str:
    """Without its quotes. Inside them, a quote is written twice."""
    return text[1:-1].replace(text[0] * 2, text[0]) if is_quoted(text) else text


def refuse_formatting(text: str) -> None:
    """What an f-string would fill in would be looked for here as it is written."""
    if found := _FORMATTED.search(text.replace("{{", "")):
        raise ContractError(
            f"{found[0]} is no placeholder: write {{name}} or {{name.key}}, or double the braces"
        )


def one_text(text: str) -> str:
    """Without its quotes. Quotes that went wrong would be looked for as part of the text."""
    if _MISQUOTED.fullmatch(mask(text)):
        raise ContractError(
            f"expected one text in plain quotes, found {text!r}; write a clause for each text, or "
            "quote all of it"
        )
    return unquote(text)


def one_path(text: str) -> str:
    """The text, unless it is a pattern, a variable or a mistyped placeholder.

    No file has such a name, so `no file at` would always hold.
    """
    written = PLACEHOLDER.sub("", re.sub(r"\{\{.*?\}\}", "", text))
    if not is_quoted(text) and (found := re.search(r"[*{}]|^\$[A-Z_]+", written)):
        raise ContractError(
            f"{found[0]!r} is not expanded in a path; use a {{placeholder}}, or `dir P has N files "
            "matching`, or quote a path that really holds it"
        )
    return text


def path(text: str, folder: str | None) -> Locator:
    """A path. One written out is under `folder`; one from an argument is as the tool sees it."""
    made = template(text)
    if PLACEHOLDER.match(text):
        return textual(made)
    home = os.path.expanduser("~") if text.startswith("~/") else None

    def fill(scope: Any) -> str:
        filled: str = made.fill(scope)
        return home + filled[1:] if home else os.path.join(folder or "", filled)

    return Locator(text, fill, made.references)


def sql_value(text: str) -> Locator:
    """A placeholder, quoted text, number, keyword or single word."""
    if is_quoted(text):
        return template(unquote(text))
    if text.lower() in _KEYWORDS:
        return constant(_KEYWORDS[text.lower()])
    if _NUMBER.fullmatch(text):
        return constant(plain(Decimal(text)) if "." in text else int(text))
    if _SQL_SYNTAX.fullmatch(text):
        raise ContractError(
            f"{text!r} would be compared as text; quote it, or use a {{placeholder}} or a query"
        )
    if re.search(r"""[\s()'"\0]""", mask(text)):
        raise ContractError(
            f"expected one value, found {text!r}; quote text that holds spaces, and for OR, "
            "functions or subqueries use a query"
        )
    return template(text)


def _one_value(made: Locator) -> Locator:
    def fill(scope: Any) -> Any:
        if isinstance(value := made.fill(scope), list) and len(value) > 1:
            raise Missing(f"{made} is a list, and one row would pass for all; see each_row")
        return value

    return Locator(made.text, fill, made.references) if made.references else made


def where(text: str, *, lists: bool) -> tuple[Filter, ...]:
    """Tests joined by `and`. With `lists`, a list after `=` stands for any of its items."""
    filters = []
    for test in split(text, r"(?<=\s)and(?=\s)"):
        match = _TEST.fullmatch(mask(test))
        column = unquote(test[: match.end("column")]) if match else ""
        if match is None or template(column).references:
            raise ContractError(
                f"expected a test such as id = {{order_id}}, found {test!r}; a placeholder stands "
                "for a value, never for SQL"
            )
        if match["operator"] is None:
            filters.append(Filter(column, "!=" if match["not"] else "=", constant(None)))
            continue
        operator, given = " ".join(match["operator"].lower().split()), test[match.start("value") :]
        if operator.endswith("in") and given[0] + given[-1] == "()":
            items = [sql_value(item) for item in split(given[1:-1], ",")]
            value = items[0] if len(items) == 1 else locator(items)
        else:
            value = sql_value(given)
        word = given.isidentifier() and given.lower() not in _KEYWORDS
        if word and (operator in ("<", "<=", ">", ">=") or given == column):
            raise ContractError(
                f"{given!r} would be compared as text, not as a column; quote it, or use a "
                "{placeholder} or a query"
            )
        if operator in ("=", "==") and not lists:
            value = _one_value(value)
        filters.append(Filter(column, _SPELLINGS.get(operator, operator), value))
    return tuple(filters)


def json_keys(text: str) -> list[Locator]:
    """`a.b[0].{name}` as its keys. A value with a dot in it stays one key."""
    return [template(unquote(text[slice(*key.span())])) for key in _KEY.finditer(mask(text))]


def json_values(text: str) -> Locator:
    """The values that count as equal to this one. Unquoted, it may be JSON or plain text."""
    made = template(unquote(text))
    if made.references:
        return Locator(text, lambda scope: [made.fill(scope)], made.references)
    if is_quoted(text):
        return constant([made.fill(None)])
    for spelling in (text, str(made.fill(None))):  # Braces may be single or doubled.
        with contextlib.suppress(ValueError, RecursionError):
            value = plain(json.loads(spelling))
            return constant([value, text] if _NUMBER.fullmatch(text) else [value])
    return constant([made.fill(None)])


def command_line(text: str) -> Locator:
    """A command line, split as a shell would, though none runs it."""
    try:
        words = shlex.split(text)
        if len(words) == 1 and is_quoted(text) and not os.path.exists(words[0]):
            return command_line(words[0])
    except ValueError as error:
        raise ContractError(f"the command cannot be split into arguments: {error}") from None
    if shell := _SHELL_SYNTAX.search(mask(text)):
        raise ContractError(f"no shell runs the command, so {shell[0]!r} needs sh -c '…'")
    return command_template(words)
