"""`${NAME}` and `${NAME:-default}` in a source's settings."""

from __future__ import annotations

import os
import re
from typing import Any
from urllib.parse import quote

from didso.core.errors import ContractError

_VARIABLE = re.compile(r"\$\$\{|\$\{(\w+)(?::-([^}]*))?\}")


def expand(value: Any) -> Any:
    """Text, or a table of it, with the variables filled in. `$${` is a plain `${`."""
    if isinstance(value, dict):
        return {name: expand(item) for name, item in value.items()}
    return _VARIABLE.sub(_fill, value) if isinstance(value, str) else value


def _fill(match: re.Match[str]) -> str:
    name, default = match.groups()
    if name is None:
        return "${"
    found = os.environ.get(name)
    value = (found or default) if default is not None else found
    if value is None:
        raise ContractError(f"the environment variable {name} is not set")
    # In a URL's user or password, an @ or / must not end it.
    before, after = match.string[: match.start()], match.string[match.end() :]
    in_credentials = re.fullmatch(r"[\w+]+://[^/@]*", before) and re.match(r"[^/]*@", after)
    return quote(value, safe="") if in_credentials else value
