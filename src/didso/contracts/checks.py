"""`check=`: a function that looks at the world itself, as a Read and a Condition."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from didso.contracts.callables import name_of, source_text
from didso.core.conditions import Condition, Scope
from didso.core.errors import ContractError, Error
from didso.core.locators import Locator, Reference
from didso.core.reads import Read
from didso.text.narration import is_narration


def from_check(check: Callable[..., Any], name: str) -> tuple[Read, Condition]:
    """A check takes the tool's arguments by their names, all of them as `args`, or `result`."""
    if not callable(check):
        raise ContractError(f"check must be a function, not {type(check).__name__}")
    parameters = inspect.signature(check).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    takes_all = any(p.kind == p.VAR_KEYWORD for p in parameters)

    def fill(scope: Scope) -> dict[str, Any]:
        given = dict(scope.given or {})
        offered = {"args": given, "result": scope.result, **given}
        asked = {p.name: offered[p.name] for p in named if p.name in offered}
        return given | asked if takes_all else asked

    def test(scope: Scope) -> object:
        outcome = scope.after[name]
        if "error" in outcome:
            raise outcome["error"]
        answer = outcome["answer"]
        evidence = answer[-1] if isinstance(answer, tuple) and answer else None
        if isinstance(evidence, str) and is_narration(evidence):
            raise Error(f"its evidence is a plan or a refusal, not an observation: {evidence!r}")
        return answer

    needed = (p.name for p in named if p.default is p.empty and p.name not in ("args", "result"))
    target = Locator("", fill, tuple(Reference("args", (each,)) for each in needed))
    read = Read(None, "check", target, options={"check": check, "clause": name}, after_only=True)
    references = (Reference("after", (name,)),)
    return read, Condition(name_of(check, "check"), source_text(check), test, references)
