"""A kernel as both devices must be able to run it: with no heap, no handlers and no Python."""

from __future__ import annotations

import dataclasses
from typing import Any

from unboxed.cuda.compiler import heaps, rare, refusals, spaces, stack
from unboxed.cuda.compiler.cargo import Cargo
from unboxed.cuda.compiler.operations import HEAP, OF_BLOCKS, PLACE, SHARED_AT
from unboxed.cuda.compiler.raising import drop_handlers, outline_raises
from unboxed.cuda.protocol import MOST_SHARED_BYTES
from unboxed.frontend.program import Program, instances_in
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Function, Instr, Module, Value, integer
from unboxed.layouts.engine import Layouts, align_up
from unboxed.layouts.heap import MEMORY
from unboxed.passes.autodiff.marks import MARK, Mark, Request, request_of
from unboxed.passes.pipeline import run_passes
from unboxed.types import NONE

_SHARED_ALIGNMENT = 16
#: A mark that the passes leave alone for now.
_WAITING_MARK = ops.Op("waiting_mark", None, MARK.effects)


def reached_from(*roots: Function) -> list[Function]:
    """Callers come before their callees."""
    return graph.postorder(roots, Function.callees)[::-1]


def copy_of(root: Function, suffix: str) -> dict[Function, Function]:
    """Copies of a function and all that it calls, each with its original. The first is exported."""
    copies = {}
    for function in reached_from(root):
        values: dict[Value, Any] = {}
        copies[function] = dataclasses.replace(
            function,
            name=f"{function.name}.{suffix}",
            blocks=list(edit.copy_blocks(function.blocks, values).values()),
            exported=function is root,
            operators={values[value] for value in function.operators if value in values},
            fastmath={values[i]: asked for i, asked in function.fastmath.items() if i in values},
            remarks=[],
        )
    for copy in copies.values():
        for instr in copy.instrs():
            if instr.op is ops.CALL:
                instr.attr = copies[instr.attr]
    return {copy: function for function, copy in copies.items()}


def recursive_groups(functions: list[Function]) -> list[list[Function]]:
    return [group for group in graph.call_groups(functions) if graph.is_recursive(group)]


def is_adjoint(thread: Function) -> bool:
    return any(instr.op is HEAP for function in reached_from(thread) for instr in function.instrs())


class Kernel:
    """`thread` is the library's function of a task, an index, the constants and a place."""

    def __init__(self, program: Program, thread: Function, layouts: Layouts, number: int) -> None:
        self.layouts = layouts
        originals = copy_of(thread, f"kernel{number}")
        self.root = next(iter(originals))
        module = Module(list(originals))
        runs_back, has_derivative = is_adjoint(thread), any(map(request_of, originals))
        if has_derivative:  # which is taken of the code that a device can run
            _change_marks(module, MARK, _WAITING_MARK)
        # The copy of a generator must gain the same fields as its original, so this comes first.
        run_passes(module, layouts, until="expand")
        by_name = {copy.name: original for copy, original in originals.items()}
        originals = {f: by_name[f.name.removesuffix(".fast")] for f in module.functions}
        for function in module.functions:
            function.fastmath = {}  # which has been applied
            drop_handlers(function)
            rare.set_aside(function, originals, layouts)
            outline_raises(function, originals, layouts)
        refusals.check_handlers(self.root)
        if runs_back:
            refusals.check_adjoint(self.root)
        if has_derivative:
            for function in module.functions:
                rare.replace_calls(function)
            _change_marks(module, _WAITING_MARK, MARK)
            _choose_inlining(self.functions)
            run_passes(module, layouts, until="expand")
        _choose_inlining(self.functions)
        run_passes(module, layouts, until="optimise")
        self.root.exported = False
        for function in self.functions:
            function.effects = ops.CALL.effects
        # A GPU has no atomic operations on its stack, and an adjoint's shadows may need them.
        self.local_size, on_stack = stack.place_objects(
            [] if runs_back else self.functions, layouts
        )
        if has_derivative:
            self.local_size += heaps.give_heap(self.functions, layouts)
        refusals.check(self.root, on_stack)
        self.cargo = Cargo(self.root, program.globals, layouts)
        if runs_back:  # the kernel that it comes from has been checked
            spaces.allow_global(self.functions)
        else:
            refusals.check_writes(self.root, self.cargo.kinds, on_stack)
            spaces.check(self.root, self.cargo.kinds)
        #: The first thing that needs the threads to be grouped.
        self.block_use = next((i for i in self.root.instrs() if i.op in OF_BLOCKS), None)
        self.shared_size = 0
        if self.root.params[-1].type != NONE:
            self._place_threads()

    @property
    def functions(self) -> list[Function]:
        return reached_from(self.root)

    def _place_threads(self) -> None:
        starts: dict[object, int] = {}

        def rule(builder: Builder, instr: Instr) -> Value | None:
            if instr.op is not SHARED_AT:
                return self.root.params[-1] if instr.op is PLACE else None
            if instr.attr not in starts:
                starts[instr.attr] = self.shared_size
                self.shared_size += align_up(instr.attr[-1], _SHARED_ALIGNMENT)
            if self.shared_size > MOST_SHARED_BYTES:
                raise refusals.at(
                    [instr],
                    f"with this array a block needs {self.shared_size} bytes of shared memory, "
                    f"and it has {MOST_SHARED_BYTES}",
                    "use smaller tiles, or a smaller dtype.",
                )
            return integer(starts[instr.attr])

        edit.rewrite(self.root, rule)


def _change_marks(module: Module, old: ops.Op, new: ops.Op) -> None:
    for function in module.functions:
        for instr in function.instrs():
            if instr.op is old:
                instr.op, (role, detail) = new, instr.attr
                if isinstance(detail, Request):
                    instr.attr = Mark(role, detail._replace(on_device=True))


def _choose_inlining(functions: list[Function]) -> None:
    """Escape analysis sees one function at a time, and so does the state machine for barriers."""
    made = {i.type for f in functions for i in f.instrs() if i.op in (ops.NEW, ops.NEW_ITEMS)}
    recursive = {function for group in recursive_groups(functions) for function in group}
    of_blocks: set[Function] = set()

    for function in reversed(functions):
        is_direct = any(i.op in OF_BLOCKS or spaces.names_a_space(i) for i in function.instrs())
        if is_direct or not of_blocks.isdisjoint(function.callees()):
            of_blocks.add(function)
        given = {kind for param in function.params for kind in instances_in(param.type)} - {MEMORY}
        has_object = not made.isdisjoint({*given, *instances_in(function.result)})
        if function not in recursive and (function in of_blocks or has_object):
            function.inline = "always"
        function.resumes, function.interruptible = False, True
