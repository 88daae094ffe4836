"""Takes every use of CPython out of a program's IR.

A path that would reach CPython ends in a fatal error instead. An operation of the user's with no
other path is refused, and one that needs CPython only for some values is noted.
"""

from __future__ import annotations

import ast
import linecache

from unboxed.errors import CompileError, Span
from unboxed.frontend.program import Specialisation
from unboxed.ir import graph, ops
from unboxed.ir.nodes import Block, Fault, Function, Instr
from unboxed.standalone.state import NeedsPython
from unboxed.syntax import files
from unboxed.types import NEVER, NONE, Static

_FIX = "do that in the program that calls the library, or leave this function out with `--export`."
_RAISES = (ops.RAISE, ops.FAIL)


def is_exception_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def remove_python(reached: list[Specialisation], provided: set[str]) -> list[str]:
    """Gives the notes. `provided` names the functions that the library's runtime has."""
    uses = _Uses(provided, [found for found in reached if not _is_users(found)])
    notes = []
    for found in filter(_is_users, reached):
        for instr in found.function.instrs():
            if uses.always(instr):
                span = span_of(found, instr)
                reason = f"{_quoted(span)} needs CPython, which a built library does not have"
                raise CompileError(reason, _FIX, span)
            if instr.op is ops.CALL and instr.attr in uses.sometimes:
                span = span_of(found, instr)
                notes.append(f"{span.place}: {_quoted(span)} fails on values that need CPython")
    for found in reached:
        _cut(found.function, uses)
    return list(dict.fromkeys(notes))


def _is_users(found: Specialisation) -> bool:
    name = found.source.file.name
    return not (found.source.is_library or files.is_standard(name) or name.startswith("<"))


class _Uses:
    """Which of the library's functions need CPython on every path, and which on some."""

    def __init__(self, provided: set[str], library: list[Specialisation]) -> None:
        self._provided = provided
        self._dependent: set[Function] = set()
        self.sometimes: set[Function] = set()
        functions, counts = [found.function for found in reversed(library)], None
        while counts != (counts := (len(self._dependent), len(self.sometimes))):
            for function in functions:
                if any(self.always(i) or self._may(i) for i in function.instrs()):
                    self.sometimes.add(function)
                    if not self._can_finish(function):
                        self._dependent.add(function)

    def always(self, instr: Instr) -> bool:
        if instr.op is ops.CALL:
            return instr.attr in self._dependent
        if instr.op is not ops.SYMBOL:
            return False
        if isinstance(instr.attr, Static):
            return not is_exception_class(instr.attr.value)
        return instr.attr.startswith(("Py", "_Py", "unboxed_")) and instr.attr not in self._provided

    def _may(self, instr: Instr) -> bool:
        return instr.op is ops.CALL and instr.attr in self.sometimes

    def _can_finish(self, function: Function) -> bool:
        def is_clear(block: Block) -> bool:
            return not any(map(self.always, block.instrs))

        ends = (ops.RETURN, ops.YIELD, *(_RAISES if function.result is NEVER else ()))
        blocks = graph.postorder([function.entry], lambda b: b.exits if is_clear(b) else [])
        return any(is_clear(b) and any(i.op in ends for i in b.instrs) for b in blocks)


def _cut(function: Function, uses: _Uses) -> None:
    name = function.name.rstrip(".0123456789")
    message = f"this case of `{name}` needs CPython, which a built library does not have"
    for block in function.blocks:
        at = next((at for at, instr in enumerate(block.instrs) if uses.always(instr)), None)
        if at is not None:
            fault = Fault(NeedsPython, message, fatal=True)
            block.instrs[at:] = [Instr(ops.FAIL, NONE, [], fault, block.instrs[at].site)]
    graph.sort_blocks(function)


def span_of(found: Specialisation, instr: Instr) -> Span:
    """The call that an instruction makes, or else the whole of its line."""
    line = instr.site.line if instr.site else found.source.node.lineno
    for callee, node in found.calls:
        if callee.function is instr.attr and getattr(node, "lineno", 0) == line:
            if isinstance(node, ast.expr):
                return found.source.span(node)
    text = linecache.getline(found.source.file.name, line).strip()
    return Span(found.source.file.name, line, found.source.name, text, 0, len(text))


def _quoted(span: Span) -> str:
    return f"`{span.text[span.start : span.end]}`"
