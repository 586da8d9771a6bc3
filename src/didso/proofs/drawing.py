"""A proof as a tree of text, a Mermaid flowchart or a Graphviz graph. Each step is drawn once."""

from __future__ import annotations

from typing import TYPE_CHECKING

from didso.core import limits
from didso.proofs.model import Belief
from didso.text.patterns import Pattern
from didso.text.terminal import one_line

if TYPE_CHECKING:
    from didso.proofs.proof import Proof

_UNICODE = ("├─ ", "└─ ", "│  ")
_ASCII = ("|- ", "`- ", "|  ")
_MERMAID_SPECIAL = Pattern(r"[^\w .,:=+*/-]")


def label(step: Belief, sources: bool) -> list[str]:
    """What the step says, and why."""
    notes = [str(step.justification)] if sources else []
    if step.confidence < 1:
        notes.append(f"confidence {step.confidence:g}")
    if sources and step.valid_until is not None:
        notes.append(f"until {step.valid_until:%Y-%m-%d %H:%M}")
    said = str(step) + (f' "{step.text}"' if step.text else "") + ("" if step.held else " (OUT)")
    return [one_line(said), *([one_line("; ".join(notes))] if notes else [])]


def tree(proof: Proof, ascii: bool, sources: bool) -> str:
    branch, last_branch, trunk = _ASCII if ascii else _UNICODE
    lines: list[str] = []
    drawn: set[str] = set()
    tops = list(proof.roots)
    for top in tops:
        waiting = [(top, "", "")]
        while waiting:
            key, lead, indent = waiting.pop()
            step = proof.get(key)
            if step is None or (key in drawn and step.antecedents):
                lines.append(f"{lead}{one_line(key)} ({'see above' if step else 'MISSING'})")
            elif step.antecedents and len(indent) >= 3 * limits.PROOF_TREE_LEVELS:
                lines.append(f"{lead}{one_line(key)} (see below)")
                tops.append(key)
            else:
                drawn.add(key)
                said, *why = label(step, sources)
                lines.append(f"{lead}{said}  [{why[0]}]" if why else lead + said)
                for place, each in enumerate(reversed(step.antecedents)):
                    twig, under = (branch, trunk) if place else (last_branch, "   ")
                    waiting.append((each, indent + twig, indent + under))
    text = "\n".join(lines)
    return text.encode("ascii", "backslashreplace").decode() if ascii else text


def _graph(proof: Proof, sources: bool) -> tuple[list[list[str]], list[tuple[int, int]]]:
    """Nodes go by number, so that no key is read as syntax."""
    places = {step.key: place for place, step in enumerate(proof.steps)}
    labels = [label(step, sources) for step in proof.steps]
    edges = []
    for place, step in enumerate(proof.steps):
        for key in step.antecedents:
            if key not in places:
                places[key] = len(labels)
                labels.append([f"{one_line(key)} (MISSING)"])
            edges.append((places[key], place))
    return labels, edges


def mermaid(proof: Proof, sources: bool) -> str:
    def escaped(text: str) -> str:
        return _MERMAID_SPECIAL.compiled.sub(lambda match: f"#{ord(match[0])};", text)

    labels, edges = _graph(proof, sources)
    nodes = (f'  n{at}["{"<br/>".join(map(escaped, each))}"]' for at, each in enumerate(labels))
    return "\n".join(["flowchart BT", *nodes, *(f"  n{a} --> n{b}" for a, b in edges)])


def dot(proof: Proof, sources: bool) -> str:
    def escaped(lines: list[str]) -> str:
        parts = (e.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for e in lines)
        return "\\n".join(parts)

    labels, edges = _graph(proof, sources)
    nodes = (f'  n{at} [label="{escaped(each)}"];' for at, each in enumerate(labels))
    head = ["digraph proof {", "  rankdir=BT;", "  node [shape=box];"]
    return "\n".join([*head, *nodes, *(f"  n{a} -> n{b};" for a, b in edges), "}"])
