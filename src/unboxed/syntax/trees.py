"""Walks and copies syntax trees, with less work for each node than `ast` and `copy` do."""

from __future__ import annotations

import ast
import functools
from typing import Any

_TOKENS = (ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop)
_PLAIN_FIELDS = ("ctx", "op", "ops", "attr", "type_comment")


@functools.cache
def _fields_with_parts(cls: type[ast.AST]) -> tuple[str, ...]:
    if cls in (ast.Name, ast.Constant, ast.MatchSingleton):
        return ()
    return tuple(name for name in cls._fields if name not in _PLAIN_FIELDS)


def parts_of(node: ast.AST) -> list[ast.AST]:
    """A node's children, less operators and markers such as `ast.Load`."""
    parts = []
    for name in _fields_with_parts(type(node)):  # type: ignore[arg-type]
        part = getattr(node, name, None)
        if type(part) is list:
            parts += [item for item in part if isinstance(item, ast.AST)]
        elif isinstance(part, ast.AST):
            parts.append(part)
    return parts


def copied(node: Any) -> Any:
    if type(node) is list:
        return [*map(copied, node)]
    if not isinstance(node, ast.AST) or isinstance(node, _TOKENS):
        return node
    twin = type(node).__new__(type(node))
    vars(twin).update({name: copied(part) for name, part in vars(node).items()})
    return twin


def tested_in(node: ast.AST) -> list[ast.expr]:
    """The expressions of which an `if` or a `while` wants only the truth."""
    return _leaves(node.test) if isinstance(node, ast.If | ast.While | ast.IfExp) else []


def _leaves(test: ast.expr) -> list[ast.expr]:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _leaves(test.operand)
    if isinstance(test, ast.BoolOp):
        return [leaf for operand in test.values for leaf in _leaves(operand)]
    return [test]
