"""What each reason means, in words, and what an agent should do about it."""

from __future__ import annotations

_MEANINGS = {
    "never_checked": "There is no contract for it, so nothing was checked.",
    "contract_error": "The contract could not be evaluated.",
    "source_unreadable": "The system could not be read, which says nothing about the effect.",
    "action_failed": "The tool failed, and nothing that was read changed.",
    "applied_despite_failure": "The tool failed, yet its effect took place, in whole or in part.",
    "outcome_unknown": "The tool failed, and what it left behind is not known.",
    "pending": "The system has accepted the work and has not finished it yet.",
    "concurrent_change": "The state is not as promised, but another writer changed it too.",
    "effect_missing": "The promised effect is not there.",
    "invariant_broken": "Something that must stay true is now false.",
    "side_effect": "Something changed that should not have.",
    "no_target": "Nothing matched, before or after, so there was nothing to act on.",
    "unchanged": "The call had to change something, and no change was seen.",
    "already_held": "Weak: the effect holds, but it held before the call too.",
    "no_baseline": "Weak: the effect holds now, but there is no earlier state to compare with.",
    "effect_present": "The promised effect is there, and was not there before.",
}

_ADVICE = {
    "gap": "Do not report this as done. Check the current state, then mend it or tell the user.",
    "blocked": "The tool did not run. Do not report this as done.",
    "unverified": "It is unconfirmed: do not report it as done, and do not repeat it unchecked.",
    "action_failed": "Do not report this as done.",
}


def meaning(reason: str) -> str:
    """One sentence for a reason; empty for one that has none."""
    return _MEANINGS.get(reason, "")


def advice(status: str, reason: str) -> str:
    """The agent's next step."""
    return _ADVICE.get(reason) or _ADVICE[status]
