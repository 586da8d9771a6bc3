"""Is each quote in its document, and does it state the value?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from didso.core.errors import Error
from didso.core.verdict import Finding
from didso.proofs.agreement import states
from didso.proofs.context import Context, found
from didso.proofs.model import Belief, shown
from didso.text import quotes
from didso.text.measures import measure_at
from didso.text.patterns import Pattern

if TYPE_CHECKING:
    from didso.proofs.proof import Proof

_LEFT_OUT = Pattern(r" ?\[?\.\.\.\]? ?")
_SCALE_FOLLOWS = Pattern(
    r" ?(?:thousand|million|billion|trillion|lakh|crore|%|per ?cent|[×x·] ?10\^-?\d+)"
)


def run(proof: Proof, context: Context) -> Iterator[Finding]:
    texts: dict[str, str | Error] = {}
    typed: dict[str, str] = {}
    for step in proof.steps:
        why = step.justification
        if why.kind != "document":
            continue
        if why.source not in texts:
            try:
                texts[why.source] = quotes.flatten(context.text(why.source))
            except Error as error:
                texts[why.source] = error
        text = texts[why.source]
        if not why.quote.strip():
            yield found("citation", step, "not_checkable", f"it quotes nothing of {why.source}")
            continue
        if isinstance(text, Error):
            yield found("citation", step, "not_checkable", f"the document {text}")
        findings = list(_quote(step, None if isinstance(text, Error) else text))
        if findings and isinstance(text, str) and "-" in why.quote:
            # A long dash is often typed as a hyphen, with no spaces around it.
            if why.source not in typed:
                typed[why.source] = quotes.flatten(context.text(why.source).replace("—", "-"))
            findings = findings if list(_quote(step, typed[why.source])) else []
        yield from findings


def _quote(step: Belief, text: str | None) -> Iterator[Finding]:
    why = step.justification
    quote = why.quote
    if text is not None:
        parts = [each for each in _LEFT_OUT.compiled.split(quotes.flatten(quote)) if each]
        end = quotes.find(quotes.flatten(quote).strip("' ").rstrip(".,;"), text)
        if end < 0:
            end = 0
            for part in parts:
                if (end := quotes.find(part.strip("' ").rstrip(".,;"), text, end)) < 0:
                    break
            if end <= 0:
                yield found("citation", step, "misquoted", f"{why.source} does not say {quote!r}")
                return
            if len(parts) > 1:
                problem = "the quote leaves words out, so its parts may not belong together"
                yield found("citation", step, "not_checkable", problem)
        # "$4.1" is not what "$4.1 billion" says.
        if scale := _SCALE_FOLLOWS.match(text, end):
            quote = quote.rstrip(" .,;\"'”’") + scale[0]
        elif text[end - 1].isdigit() and (measure := measure_at(text, end)):
            quote = quote.rstrip(" .,;\"'”’") + text[end : measure.end]
    if step.value is not None:
        holds, detail = states(quote, step.value, step.unit)
        if not holds:
            problem = f"the quote does not state {shown(step.value, step.unit)}: {detail}"
            yield found(
                "citation", step, "not_checkable" if holds is None else "misquoted", problem
            )
