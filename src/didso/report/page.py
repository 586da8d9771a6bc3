"""A summary as one page, which loads nothing and stays within a size."""

from __future__ import annotations

import base64
import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from importlib import resources

from markupsafe import Markup

from didso.core import limits
from didso.core.reasons import meaning
from didso.core.values import counted
from didso.report import words
from didso.report.pages import render
from didso.report.runs import Detail
from didso.report.summary import OTHERS, OUTCOMES, SAID, RunEntry, Summary, share

Details = Callable[[Sequence[RunEntry]], Iterator[Detail]]
"""Opens the runs, in order."""
_ROWS = 50
_SHARED = {
    "words": words,
    "share": share,
    "meaning": meaning,
    "SAID": SAID,
    "OUTCOMES": OUTCOMES,
    "ROWS": _ROWS,
}


def html(summary: Summary, details: Details) -> str:
    """The worst and newest runs and calls are listed, and the page says how many are not."""
    calls, entries = summary.calls.worst_first(), summary.runs.worst_first()
    script = (resources.files("didso.report") / "templates" / "report.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    runs: list[Markup] = []
    anchors: dict[str, int] = {}
    tools = {each.tool for each in calls}

    def whole(closed: int) -> str:
        return render(
            "report.html",
            summary=summary,
            runs=runs,
            anchors=anchors,
            calls=calls,
            tools=sorted(tools),
            actors=sorted({each.actor for each in calls} | {each.actor for each in entries}),
            left_out=[*summary.left_out, *_left_out(summary, len(calls), len(runs), closed)],
            script=Markup(script),
            script_hash=digest,
            now=time.time(),
            **_SHARED,
        )

    # Escaping can make a text six times as long, so sizes are measured and not reckoned.
    while (size := len(whole(0).encode())) > limits.REPORT_BYTES // 2 and calls:
        del calls[len(calls) // 2 :]
    room, closed = limits.REPORT_BYTES * 0.9 - size, 0
    for number, (entry, detail) in enumerate(zip(entries, details(entries), strict=True)):
        named = sorted({*entry.tools, *(step.tool[:100] for step in detail.steps if step.tool)})[
            :20
        ]
        fair = max(room / (len(entries) - number), room / 20)
        for shown in (detail, Detail(detail.title, problem="It is too long to show here.")):
            text = render("run.html", entry=entry, run=shown, number=number, tools=named, **_SHARED)
            if (size := len(text.encode()) + 20 * len("".join(set(named) - tools))) <= fair:
                closed += shown is not detail
                runs.append(Markup(text))
                anchors[entry.place] = number
                tools.update(named)
                room -= size
                break
    return whole(closed)


def _left_out(summary: Summary, calls: int, runs: int, closed: int) -> Iterator[str]:
    for noun, total, listed in (
        ("verdict", summary.calls.counts.total(), calls),
        ("run", summary.runs.counts.total(), runs),
    ):
        if total > listed:
            yield (
                f"{counted(total - listed, noun)} of {total:,}: counted above, but not listed. "
                "The list has the worst and the newest."
            )
    if closed:
        yield f"The timelines of {counted(closed, 'run')}, to keep the page small."
    for noun, groups in (("tool", summary.tools), ("actor", summary.actors)):
        if len(groups) > _ROWS:
            yield f"The rows of {counted(len(groups) - _ROWS, noun)} that did better."
        if OTHERS in groups:
            yield f"The names of {noun}s after the first {limits.REPORT_NAMES:,}; see {OTHERS}."
    if (vacuous := len(summary.vacuous())) > _ROWS:
        yield f"{counted(vacuous - _ROWS, 'vacuous contract')} with fewer calls."
