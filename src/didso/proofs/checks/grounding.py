"""Does the proof stand on evidence?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from didso.core.verdict import Finding
from didso.proofs.agreement import agrees, states
from didso.proofs.context import Context, found
from didso.proofs.model import Belief, numeric
from didso.proofs.support import groundedness

if TYPE_CHECKING:
    from didso.proofs.proof import Proof


def run(proof: Proof, context: Context) -> Iterator[Finding]:
    for step in proof.steps:
        why = step.justification
        if why.antecedents:
            if why.kind == "model" and not _is_sentence(step) and not _is_copied(step, proof):
                problem = "a model gave this value, with no formula or rule to check it by"
                yield found("grounding", step, "not_checkable", problem)
        elif groundedness(step) == 0:
            yield found("grounding", step, "bare_assertion", "only a model's word supports it")
        elif why.kind == "assumption":
            problem = f"it is assumed ({why.source})" if why.source else "it is assumed"
            yield found("grounding", step, "assumed", problem)


def _is_sentence(step: Belief) -> bool:
    return isinstance(step.value, str) and " " in step.value.strip()


def _is_copied(step: Belief, proof: Proof) -> bool:
    given = [each for key in step.antecedents if (each := proof.get(key)) is not None]
    if isinstance(step.value, str) and numeric(step.value) is None:
        return any(states(str(each.value), step.value).holds for each in given)
    return any(
        agrees(step.value, each.value, tolerance=0) and step.unit in ("", each.unit)
        for each in given
    )
