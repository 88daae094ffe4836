"""Takes entry points, and gives the solved program's IR, with every conversion made explicit."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterator

from unboxed.frontend import registry
from unboxed.frontend.bindings import Lessons, Restart
from unboxed.frontend.program import Program, Specialisation
from unboxed.frontend.statements import translate
from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Function, Instr, Module
from unboxed.types import ITEMS, Instance

Entries = Callable[[Program], list[Specialisation]]

# Room for our own recursion over deeply nested expressions and calls.
_EXTRA_FRAMES = 8000


@contextlib.contextmanager
def _room_to_work() -> Iterator[None]:
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    gc.disable()  # nearly all that inference allocates stays alive, so collecting only costs time
    sys.setrecursionlimit(limit + _EXTRA_FRAMES)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()


def infer(
    entries: Entries, lessons: Lessons
) -> tuple[Program, list[Specialisation], list[Specialisation]]:
    """Solve a program. Gives it, its entry points, and everything that those reach."""
    registry.load_libraries()
    with _room_to_work():
        while True:
            program = Program(translate, lessons)
            with contextlib.suppress(Restart):
                roots = entries(program)
                return program, roots, program.solve(roots)


# CPython maps and unmaps a small chunk of frames whenever calls cross the end of the last one,
# which slows inference. A huge frame starts a chunk twice its size, with room for all the rest.
infer.__code__ = infer.__code__.replace(co_stacksize=1 << 16)


def compile_program(entries: Entries, lessons: Lessons) -> tuple[Program, Module]:
    """The IR of a program whose entry points are exported. Raises the first refusal, if any."""
    program, roots, reached = infer(entries, lessons)
    for refusal in program.refusals(roots):
        raise refusal
    copies: Counter[str] = Counter()
    for found in reached:
        function = found.function
        function.result = found.result.type
        function.exported = found in roots or found in program.called_back
        copies[function.name] += 1
        if copies[function.name] > 1:
            function.name += f".{copies[function.name]}"
    for found in reached:
        _convert_operands(found.function)
    module = Module([found.function for found in reached])
    for finish in program.finishers:
        finish(program, module)
    return program, module


def _convert_operands(function: Function) -> None:
    """Values were passed on with the types they had. Now the types they go to are known."""

    def rule(builder: Builder, instr: Instr) -> None:
        args = instr.args
        if instr.op in (ops.RETURN, ops.YIELD):
            args[0] = builder.convert(args[0], function.result)
        elif instr.op in (ops.SET, ops.SET_ITEM):
            assert isinstance(args[0].type, Instance)
            args[-1] = builder.convert(args[-1], args[0].type.field(instr.attr or ITEMS).type)
        elif instr.op is ops.CALL:
            instr.args = [
                builder.convert(v, p.type) for v, p in zip(args, instr.attr.params, strict=True)
            ]
        for edge in instr.edges:
            edge.args = [
                builder.convert(v, p.type)
                for v, p in zip(edge.args, edge.target.params, strict=True)
            ]

    edit.rewrite(function, rule)
