"""Takes secrets out of plain data, and leaves equal secrets equal."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from didso.text.patterns import Pattern

_WORDS = (
    "password|passwd|passphrase|secret|token|api[_-]?key|apikey|access[_-]?key|private[_-]?key"
    "|secret[_-]?key|credentials?|authorization|cookie"
)
_SECRET_NAME = Pattern(rf"(?i)(?:{_WORDS}|(?:^|_)(?:pass|cvv|cvc))$")
# Each is tried only on a text that has one of its words. The last group to match is the secret.
_SHAPES = {
    "-----begin": Pattern(
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----\s{0,4}((?:[^-]|-(?!----))++)"
    ),
    "sk- sk_ rk- rk_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat glpat- xox "
    "pypi- hf_ npm_ whsec_ akia asia aiza ya29. eyj": Pattern(
        r"(?<![\w-])((?:sk|rk)[-_](?=[\w-]{0,60}\d)[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
        r"|(?:glpat|xox[abeprs]|pypi)-[\w-]{10,}|(?:hf|npm|whsec)_[A-Za-z0-9]{20,}"
        r"|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"
    ),
    "://": Pattern(r"://[^\s/:@]{0,200}:([^\s/]{1,200})@"),
    "bearer authorization": Pattern(
        r"\b(?:Bearer|bearer|[Aa]uthorization: (?:Basic|Token|token)) ([\w.~+/=-]{8,})"
    ),
    "cookie": Pattern(r"(?i)\bcookie: ([^\n'\"]{8,})"),
    "curl": Pattern(r"\bcurl\b[^\n]{0,300}? (?:-u|--user)[ =]['\"]?[^\s:]{1,100}:([^\s'\"]+)"),
    "mysql": Pattern(r"\bmysql\w{0,8} [^\n]{0,200}?(?<= )-p([^\s'\"]+)"),
    "pass secret token key credential authorization cookie": Pattern(
        rf"(?i)(?:--[\w-]{{0,20}}(?:{_WORDS}) |(?:{_WORDS})\\?[\"']? ?(?::(?!:)|=(?!=)) ?)"
        r"""(?:\\?"([^"\\\n]{1,2000})|'([^'\n]{1,2000})"""
        r"""|(?!Bearer |Basic |Token )"""
        r"""([^\s"'&,;()\[\]{}<>$=-][^\s"'&,;()\[\]{}<>]{3,}+)(?![(\[]))"""
    ),
}
_PLACEHOLDER = "[redacted "


def redact(data: Any, environment: Mapping[str, str]) -> Any:
    """A copy of JSON data with each secret replaced by `[redacted N]`.

    A secret is told by its shape, by the name that it is given, or by being the value of an
    environment variable with such a name. One that could not be an ordinary word is also replaced
    wherever else it appears.
    """
    found = [value for name, value in environment.items() if _SECRET_NAME.search(name)]
    found += _secrets(data)
    return _Redactor(filter(_is_distinctive, found)).copy(data)


def _is_distinctive(secret: str) -> bool:
    if secret.isalpha() or secret.isdigit():
        return len(secret) >= 16
    return len(secret) >= 6 and not re.fullmatch(r"[a-z_.]+|[A-Z_]+|[~.]?/.*", secret)


def _is_secret_field(name: str, value: Any) -> bool:
    return type(value) in (str, int) and value != "" and _SECRET_NAME.search(name) is not None


def _secrets(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield from (data[start:end] for start, end in _spans(data))
    elif isinstance(data, dict):
        for name, value in data.items():
            if _is_secret_field(name, value):
                yield str(value)
            yield from _secrets(value)
    elif isinstance(data, list):
        for item in data:
            yield from _secrets(item)


def _spans(text: str) -> list[tuple[int, int]]:
    if len(text) < 8:
        return []
    lower = text.lower()
    shapes = (shape for words, shape in _SHAPES.items() if any(w in lower for w in words.split()))
    return [match.span(match.lastindex or 0) for shape in shapes for match in shape.finditer(text)]


class _Redactor:
    def __init__(self, everywhere: Iterable[str]) -> None:
        # By their first characters, so that the cost does not grow with their number.
        self._by_start: dict[str, list[str]] = {}
        for secret in sorted(set(everywhere), key=len, reverse=True):
            self._by_start.setdefault(secret[:6], []).append(secret)
        self._numbers: dict[str, int] = {}

    def copy(self, data: Any) -> Any:
        if isinstance(data, str):
            return self._text(data)
        if isinstance(data, list):
            return [self.copy(item) for item in data]
        if not isinstance(data, dict):
            return data
        return {
            self._text(name): self._mask(str(v)) if _is_secret_field(name, v) else self.copy(v)
            for name, v in data.items()
        }

    def _text(self, text: str) -> str:
        parts, done = [], 0
        spans = sorted([*_spans(text), *self._repeats(text)], key=lambda s: (s[0], -s[1]))
        for start, end in spans:
            if end > done and not text.startswith(_PLACEHOLDER, start):
                parts += [text[done:start], self._mask(text[start:end])]
                done = end
        return "".join([*parts, text[done:]])

    def _repeats(self, text: str) -> Iterator[tuple[int, int]]:
        starts = self._by_start
        if len(starts) > 200:
            places = [at for at in range(len(text)) if text[at : at + 6] in starts]
        else:
            places = [
                m.start() for s in starts if s in text for m in re.finditer(re.escape(s), text)
            ]
        for at in places:
            for secret in starts[text[at : at + 6]]:
                if text.startswith(secret, at):
                    yield at, at + len(secret)
                    break

    def _mask(self, secret: str) -> str:
        return f"{_PLACEHOLDER}{self._numbers.setdefault(secret, len(self._numbers) + 1)}]"
