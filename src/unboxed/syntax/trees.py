"""Walks and copies syntax trees, with less work for each node than `ast` and `copy` do."""

from __future__ import annotations

import ast
from typing import Any

_TOKENS = (ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop)


def parts_of(node: ast.AST) -> list[ast.AST]:
    """A node's children, less operators and markers such as `ast.Load`."""
    if type(node) in (ast.Name, ast.Constant):
        return []
    return [child for child in ast.iter_child_nodes(node) if not isinstance(child, _TOKENS)]


def copied(node: Any) -> Any:
    if type(node) is list:
        return [*map(copied, node)]
    if not isinstance(node, ast.AST) or isinstance(node, _TOKENS):
        return node
    twin = type(node).__new__(type(node))
    vars(twin).update({name: copied(part) for name, part in vars(node).items()})
    return twin
