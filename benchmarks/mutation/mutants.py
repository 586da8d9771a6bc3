"""Compiles every small spoiling of a module into it, each behind a switch of its own."""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SWITCHES = "_mutant_is_on"
"""The global that a compiled module looks each mutant's number up in."""

_SWAPS: dict[type, tuple[type, ...]] = {
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.Lt: (ast.LtE, ast.GtE),
    ast.LtE: (ast.Lt, ast.Gt),
    ast.Gt: (ast.GtE, ast.LtE),
    ast.GtE: (ast.Gt, ast.Lt),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
}
_WORDS = {
    **dict.fromkeys(("gap", "unverified", "blocked"), "verified"),
    **dict.fromkeys(("already_held", "no_baseline"), "effect_present"),
    **dict.fromkeys(("deny", "ask"), "allow"),
    "record": "read",
    "suppress": "proceed",
    "unreadable": "absent",
}
_NAMES = {"all": "any", "any": "all", "min": "max", "max": "min"}


class Mutant(NamedTuple):
    file: str
    function: str
    change: str
    """With a number, where a function has the same change twice."""
    line: int


def _short(node: ast.AST) -> str:
    return ast.unparse(node)[:70].rstrip()


def _spoiled(node: ast.AST, parent: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each replacement for a node, with the change in words."""

    def changed(**parts: object) -> ast.AST:
        made = copy.copy(node)
        vars(made).update(parts)
        return made

    others: list[ast.AST] = []
    match node:
        case ast.Compare(ops=[first, *rest]):
            others = [changed(ops=[other(), *rest]) for other in _SWAPS[type(first)]]
        case ast.BinOp(op=op):
            others = [changed(op=other()) for other in _SWAPS.get(type(op), ())]
        case ast.UnaryOp(op=ast.Not()):
            others = [node.operand]
        case ast.Constant(value=bool(value)):
            others = [ast.Constant(not value)]
        case ast.Constant(value="blocked") if _short(parent).startswith("Decision("):
            others = [ast.Constant("proceed")]
        case ast.Constant(value=value) if value in _WORDS:
            others = [ast.Constant(_WORDS[value])]
        case ast.Name(id=name) if name in _NAMES:
            others = [changed(id=_NAMES[name])]
        case ast.BoolOp(values=values):
            for dropped in values:
                rest = [each for each in values if each is not dropped]
                yield f"without {_short(dropped)}", changed(values=rest) if rest[1:] else rest[0]
        case ast.Raise() | ast.Expr(value=ast.Call() | ast.Yield() | ast.YieldFrom()):
            yield f"skip {_short(node)}", ast.Pass()
    for other in others:
        yield f"{_short(node)} -> {_short(other)}", other


def switched(path: Path, found: list[Mutant]) -> ast.Module:
    """The module with the mutants inside its functions, which are numbered by joining `found`."""
    repeats: Counter[tuple[str, str]] = Counter()

    def visit(
        node: ast.AST, parent: ast.AST, names: tuple[str, ...], inside: bool, is_test: bool
    ) -> ast.AST:
        changes = list(_spoiled(node, parent)) if inside else []
        if inside and is_test:
            changes.append((f"never {_short(node)}", ast.Constant(False)))
            changes.append((f"always {_short(node)}", ast.Constant(True)))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names = (*names, node.name)
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        made = copy.copy(node)
        for field, value in ast.iter_fields(node):
            within = inside or (is_function and field == "body")
            tests = field == "ifs" or (field == "test" and isinstance(node, ast.If | ast.IfExp))
            if isinstance(value, ast.AST):
                setattr(made, field, visit(value, node, names, within, tests))
            elif isinstance(value, list):
                parts = [
                    visit(each, node, names, within, tests) if isinstance(each, ast.AST) else each
                    for each in value
                ]
                setattr(made, field, parts)
        for change, other in changes:
            key = ".".join(names) or "<module>", change
            repeats[key] += 1
            change += f" #{repeats[key]}" if repeats[key] > 1 else ""
            on = ast.Subscript(ast.Name(SWITCHES, ast.Load()), ast.Constant(len(found)), ast.Load())
            found.append(Mutant(path.name, key[0], change, node.lineno))
            is_statement = isinstance(node, ast.stmt)
            made = ast.If(on, [other], [made]) if is_statement else ast.IfExp(on, other, made)
            ast.copy_location(made, node)
        return made

    tree = ast.parse(path.read_text())
    return ast.fix_missing_locations(visit(tree, tree, (), False, False))
