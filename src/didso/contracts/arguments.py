"""Binds placeholders into URLs and command lines, so that a value stays a value."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from didso.core.errors import ContractError
from didso.core.exact import is_numeric_text
from didso.core.locators import Locator, as_text, template
from didso.core.values import Missing

_INTERPRETER = re.compile(r"(?:ba|da|z|k|fi)?sh|python[\d.]*|node|perl|ruby|pwsh|powershell")
_SCRIPT_FLAG = re.compile(r"-[a-z]*c|-e|--eval|-Command")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


def without_credentials(text: str) -> str:
    """Text with the user and password of any URL in it masked."""
    return _CREDENTIALS.sub("…@", text)


def _in_path(value: str, before: str) -> str:
    if "?" not in before and value in ("", ".", ".."):
        raise Missing(f"{value!r} cannot be part of a URL's path: it would name another one")
    return quote(value, safe="")


def _in_url(value: str, before: str) -> str:
    if not before:
        return value
    if before.count("/") == 2 and "?" not in before:
        return quote(value, safe=":[]")
    return _in_path(value, before)


def url_template(text: str) -> Locator:
    """A placeholder at the start is a URL; anywhere else it is escaped."""
    made = template(text, _in_url)
    return Locator(without_credentials(text), made.fill, made.references)


def path_template(text: str) -> Locator:
    """A path under an API's base URL, in which every placeholder is escaped."""
    if "://" in text.partition("?")[0]:
        raise ContractError(f"expected a path under the source's URL, found {text!r}")
    return template(text, _in_path)


def command_template(words: Sequence[str]) -> Locator:
    """An argument list. Each word stays one argument, and no value becomes an option."""
    if isinstance(words, str) or not words:
        raise ContractError('a command is a list of arguments, such as ["git", "status"]')
    parts = [template(os.fspath(word)) for word in words]
    for place, part in enumerate(parts[2:], 2):
        scripted = any(_INTERPRETER.fullmatch(os.path.basename(p.text)) for p in parts[:place])
        if part.references and scripted and _SCRIPT_FLAG.fullmatch(parts[place - 1].text):
            raise ContractError(
                f"{part.references[0]} would run as code inside a script; pass it as an argument, "
                f"""as in sh -c 'test -s "$1"' sh {part.references[0]}"""
            )

    def fill(scope: Any) -> list[str]:
        arguments: list[str] = []
        for part in parts:
            word = as_text(part.fill(scope))
            option = word.startswith("-") and not is_numeric_text(word)
            if option and not part.text.startswith("-") and "--" not in arguments:
                raise Missing(f"{part} would be taken for an option; put -- before it")
            arguments.append(word)
        return arguments

    references = tuple(reference for part in parts for reference in part.references)
    return Locator(" ".join(part.text for part in parts), fill, references)
