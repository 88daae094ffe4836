"""Compares a function's bytecode with what some text compiles to, to see if that is its source."""

from __future__ import annotations
import __future__

import ast
import bisect
import dis
from types import CodeType

from unboxed.host import nested_code

LAZY_ANNOTATIONS = __future__.annotations.compiler_flag

# How a method is called depends on whether the module around it imports the receiver.
_INCIDENTAL = ("PUSH_NULL", "EXTENDED_ARG")
_SYNONYMS = {"LOAD_METHOD": "LOAD_ATTR"}
_OPERATORS = ("BINARY_OP", "COMPARE_OP", "CONTAINS_OP")


def fingerprint(code: CodeType) -> list[object]:
    """What the code does, less the details that depend on the module around it."""
    return [_fingerprint(part) for part in nested_code(code)]


def _fingerprint(code: CodeType) -> object:
    listing = dis.Bytecode(code)
    steps = [step for step in listing if step.opname not in _INCIDENTAL]
    offsets = [step.offset for step in steps]

    def position(offset: int) -> int:
        return bisect.bisect_left(offsets, offset)

    actions = [
        (
            _SYNONYMS.get(step.opname, step.opname),
            position(step.argval) if step.opcode in dis.hasjrel else _operand(step, code),
        )
        for step in steps
    ]
    entries = listing.exception_entries  # type: ignore[attr-defined]
    handlers = [(position(e.start), position(e.end), position(e.target)) for e in entries]
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    return actions, handlers, counts, code.co_varnames, code.co_flags


def _operand(step: dis.Instruction, code: CodeType) -> str:
    value = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
    if isinstance(value, frozenset):
        return repr(sorted(map(repr, value)))
    return (
        "code" if isinstance(value, CodeType) else hex(value) if type(value) is int else repr(value)
    )


def was_rewritten_by_pytest(code: CodeType) -> bool:
    return any(name.startswith("@py") for part in nested_code(code) for name in part.co_names)


def agree_outside_asserts(code: CodeType, twin: CodeType, tree: ast.AST) -> bool:
    """No compilation of the text would match, but each other line's words must be in the code."""
    asserts = [node for node in ast.walk(tree) if isinstance(node, ast.Assert)]
    skipped = {line for n in asserts for line in range(n.lineno, (n.end_lineno or 0) + 1)}

    def words(whole: CodeType) -> set[tuple[int | None, str]]:
        return {
            (step.positions.lineno, _operand(step, part))
            for part in nested_code(whole)
            for step in dis.get_instructions(part)
            if step.positions and step.positions.lineno not in skipped and _is_word(step)
        }

    return words(twin) <= words(code)


def _is_word(step: dis.Instruction) -> bool:
    is_constant = step.opcode in dis.hasconst or step.opname == "LOAD_SMALL_INT"
    is_written = is_constant and step.argval is not None
    return is_written or step.opcode in dis.hasname or step.opname in _OPERATORS
