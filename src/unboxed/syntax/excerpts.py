"""Parses one `def` of our own library, since a program uses few of the functions in a file."""

from __future__ import annotations

import ast
from types import CodeType


def parse_definition(lines: list[str], code: CodeType) -> ast.FunctionDef | None:
    """The node that `code` was compiled from. It must use no name that a class would mangle."""
    first = code.co_firstlineno
    if code.co_name == "<lambda>" or first > len(lines):
        return None
    opening = lines[first - 1]
    indent = opening[: len(opening) - len(opening.lstrip())]
    continuations = f"{indent} ", f"{indent})"
    end = first
    while end < len(lines) and not lines[end - 1].startswith(f"{indent}def "):
        end += 1
    # The code covers strings that reach the margin, and the indent covers what has left no code.
    end = max(end, *(last or 0 for _, last, _, _ in code.co_positions()))
    while end < len(lines) and (not lines[end] or lines[end].startswith(continuations)):
        end += 1
    before = "\n" * (first - 2) + "if True:\n" if indent else "\n" * (first - 1)
    statements = ast.parse(before + "\n".join(lines[first - 1 : end])).body
    statement = statements[0] if statements else None
    node = statement.body[0] if isinstance(statement, ast.If) else statement
    return node if isinstance(node, ast.FunctionDef) and node.name == code.co_name else None
