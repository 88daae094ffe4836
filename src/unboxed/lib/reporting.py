"""What `warnings` and `logging` would learn from the caller's frame."""

from __future__ import annotations

import ast

from unboxed.errors import CompileError
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value


def place_of_call(t: Translator) -> Value:
    """A tuple of the file, the line and the function."""
    if t.source.is_library or not isinstance(t.node, ast.Call):
        raise CompileError(
            "a warning or a log message must come from a call in your own code",
            "wrap the function in a `lambda`.",
        )
    line = t.node.func.end_lineno if isinstance(t.node.func, ast.Attribute) else t.node.lineno
    return t.constant((t.source.function.__code__.co_filename, line, t.source.name))
