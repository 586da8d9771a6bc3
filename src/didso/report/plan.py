"""A guarded plan as a page, and as a job summary for GitHub."""

from __future__ import annotations

import os
from datetime import UTC, datetime

from didso.core import limits
from didso.report.pages import render
from didso.work.ruling import WORST_FIRST, PlanDecision, WorkDecision

_HEADLINES = {
    "proceed": "This plan may go ahead",
    "suppress": "This plan is stale",
    "blocked": "This plan is blocked",
}


def page(ruled: PlanDecision, name: str, threshold: float) -> str:
    """One HTML file, which loads nothing and runs no script."""
    return render(
        "plan.html",
        plan=ruled,
        headline=_HEADLINES[ruled.state],
        groups=_by_state(ruled),
        name=os.path.basename(name),
        threshold=threshold,
        now=datetime.now(UTC).replace(microsecond=0),
    )


def summary(ruled: PlanDecision) -> str:
    """Markdown. Users' text stands only in HTML blocks, where no Markdown is read."""
    return render(
        "summary.md",
        plan=ruled,
        headline=_HEADLINES[ruled.state],
        decisions=[each for group in _by_state(ruled).values() for each in group],
        most=limits.WORK_SUMMARY_ROWS,
    )


def _by_state(ruled: PlanDecision) -> dict[str, list[WorkDecision]]:
    return {state: [it for it in ruled.decisions if it.state == state] for state in WORST_FIRST}
