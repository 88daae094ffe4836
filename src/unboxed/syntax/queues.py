"""Finds the lists that a function makes and uses only as queues, so that `pop(0)` can be quick.

Nothing else can see such a list: its variable is never passed on, stored or captured.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from unboxed.syntax.source import Source
from unboxed.syntax.trees import tested_in


def queues_made_in(source: Source) -> set[ast.AST]:
    """The expressions that make them, each of which is all that an assignment has on its right."""
    nodes = list(ast.walk(source.node))
    names = {owner.id for node in nodes if isinstance(owner := _popped(node), ast.Name)}
    names &= source.locals
    if not names:
        return set()
    harmless = {used for node in nodes for used in _used_as_queues(source, node)}
    for child in source.children.values():
        names.difference_update(child.captures)
    made = []
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Load()) if node not in harmless:
                names.discard(name)
            case ast.AugAssign(target=ast.Name(id=name)):
                names.discard(name)
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ) if _makes_a_list(source, value):
                made.append((name, value))
    return {value for name, value in made if name in names}


def _is_zero(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value == 0


def _popped(node: ast.AST) -> ast.AST | None:
    """The `x` of `x.pop(0)`."""
    match node:
        case ast.Call(ast.Attribute(owner, "pop"), [index], []) if _is_zero(index):
            return owner
    return None


def _used_as_queues(source: Source, node: ast.AST) -> Iterator[ast.AST]:
    yield from tested_in(node)
    if owner := _popped(node):
        yield owner
    match node:
        case ast.Call(ast.Attribute(owner, "append" | "extend"), [item], []):
            if not isinstance(item, ast.Starred):
                yield owner
        case ast.Call(ast.Name("len"), [owner], []) if not source.is_shadowed("len"):
            yield owner
        case ast.Subscript(owner, index, ast.Load()) if _is_zero(index):
            yield owner
        case ast.Compare(_, [ast.In() | ast.NotIn()], [owner]):
            yield owner


def _makes_a_list(source: Source, node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("list" | "sorted" as builtin)):
            return not source.is_shadowed(builtin)
    return isinstance(node, ast.List | ast.ListComp)
