"""Makes private copies of all that a body calls, optimised and in the open form."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Function, Instr, Value, boolean, integer
from unboxed.layouts.heap import MEMORY
from unboxed.layouts.shadows import Splitter, is_float
from unboxed.passes.autodiff.forms import RESULT, Routine, signature_of, values_of
from unboxed.passes.autodiff.marks import HOOKS, Mark, Role, role_of
from unboxed.passes.autodiff.opening import open_function
from unboxed.passes.autodiff.tidying import tidy
from unboxed.passes.parallel.marks import is_mark
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import NONE, STR, Scalar, Static

Step = Callable[[Function, Unit], None]

_SMALL, _LARGEST_CALLER = 300, 5000


def calls_python(function: Function) -> bool:
    if function.outside:
        return function.outside in ("python", "numpy", "constants")
    symbols = (instr.attr for instr in function.instrs() if instr.op is ops.SYMBOL)
    return any(symbol in ("PyObject_Vectorcall", "PyObject_VectorcallMethod") for symbol in symbols)


def _converts_text(function: Function) -> bool:
    """Whether it is the library's, and only turns numbers into text or text into numbers."""
    given = [member for param in function.params for member in param.type.members]
    held = [*given, *function.result.members]
    if STR not in held or not all(isinstance(m, Scalar | Static) or m == STR for m in held):
        return False
    if (STR in function.result.members) == any(map(is_float, function.result.members)):
        return False
    reached = graph.postorder([function], Function.callees)
    return not any(instr.site for other in reached for instr in other.instrs())


class Gathering:
    """`resolve` is called on each function before it is copied, and may replace its code."""

    def __init__(
        self,
        split: Splitter,
        steps: Iterable[Step],
        lanes: int,
        resolve: Callable[[Function], None],
    ) -> None:
        self.split, self.steps, self.lanes, self.resolve = split, list(steps), lanes, resolve
        self.copies: dict[tuple[Function, frozenset[object]], Function] = {}
        self.originals: dict[Function, Function] = {}
        self._pending: list[tuple[Function, frozenset[object]]] = []

    def gather(self, body: Function) -> Routine:
        root = self._copy(body, frozenset())
        while self._pending:
            self._adopt(*self._pending.pop())
        self._optimise(root)
        reached = graph.postorder([root], self._own_callees)
        opened = {function: self._routine(function) for function in reached}
        for function, routine in opened.items():
            open_function(function, routine, self.split, opened)
        groups = graph.call_groups([opened[root]])
        calls = Counter(callee for routine in opened.values() for callee in routine.callees())
        worthwhile: set[Function] = set()
        for group in groups:
            for routine in group:  # type: ignore[assignment]
                _inline(routine, worthwhile, calls)
                tidy(routine, Unit(self.split.layouts))
            if not graph.is_recursive(group) and _is_worth_inlining(group[0]):
                worthwhile.add(group[0])
        return opened[root]

    def _routine(self, function: Function) -> Routine:
        return Routine(
            function.name,
            inline=function.inline,
            interruptible=function.interruptible,
            results=list(self.split(function.result).types),
            original=self.originals.get(function),
        )

    def _copy(self, function: Function, rules: frozenset[object]) -> Function:
        """`rules` are the custom ones that the call is inside, and so must not use again."""
        if (function, rules) not in self.copies:
            self.resolve(function)
            graph.sort_blocks(function)
            blocks = list(edit.copy_blocks(function.blocks, {}).values())
            copy = dataclasses.replace(function, blocks=blocks, remarks=[], operators=set())
            self.copies[function, rules] = copy
            self._pending.append((copy, rules))
            if any(role_of(instr) is Role.BY_RULE for instr in copy.instrs()):
                self.originals[copy], copy.inline = function, "never"
        return self.copies[function, rules]

    def _adopt(self, function: Function, rules: frozenset[object]) -> None:
        chosen = {i.attr.detail for i in function.instrs() if role_of(i) is Role.BY_RULE}
        hooked = {i.args[0] for i in function.instrs() if role_of(i) in HOOKS}

        def rule(builder: Builder, instr: Instr) -> Value | None:
            role = role_of(instr)
            if role is Role.BY_RULE:
                return boolean(instr.attr.detail not in rules)
            if role is Role.LANES:
                return integer(self.lanes)
            if role in HOOKS:
                call = instr.args[0]
                assert isinstance(call, Instr)
                instr.attr = Mark(instr.attr.role, signature_of(call.attr))
                instr.args[:1] = []
                instr.args += call.args
            return Value(NONE) if is_mark(instr) or instr in hooked else None

        edit.rewrite(function, rule)
        if chosen:
            simplify(function)
        for instr in function.instrs():
            if instr.op is ops.CALL and not _is_opaque(instr.attr):
                instr.attr = self._copy(instr.attr, rules | chosen)

    def _own_callees(self, function: Function) -> list[Function]:
        return [callee for callee in function.callees() if callee in self._own]

    def _optimise(self, root: Function) -> None:
        self._own = set(self.copies.values())
        groups = [group for group in graph.call_groups([root]) if group[0] in self._own]
        calls = Counter(callee for function in self._own for callee in function.callees())
        unit = Unit(self.split.layouts, calls)
        unit.recursive = {f for group in groups if graph.is_recursive(group) for f in group}
        for group in groups:
            for step in self.steps:
                for function in group:
                    step(function, unit)
            unit.finished.update(group)


def _is_opaque(function: Function) -> bool:
    is_outside = function.exported or bool(function.outside) or calls_python(function)
    return is_outside or _converts_text(function)


def _is_worth_inlining(routine: Function) -> bool:
    """Each copy has its own activity and its own memory, and needs no frame on the tape."""
    assert isinstance(routine, Routine)
    if routine.original or routine.inline == "cold":
        return False
    return MEMORY in routine.results or any(is_float(value.type) for value in values_of(routine))


def _size(routine: Function) -> int:
    return sum(len(block.instrs) for block in routine.blocks)


def _inline(routine: Function, worthwhile: set[Function], calls: Counter[Function]) -> None:
    room = _LARGEST_CALLER - _size(routine)
    returned: dict[Value, list[Value]] = {}
    for block in list(routine.blocks):
        instrs, block.instrs = block.instrs, []
        for instr in instrs:
            if instr.op is ops.CALL and instr.attr in worthwhile:
                size = _size(instr.attr)
                keeps_polls = routine.interruptible or not instr.attr.interruptible
                if keeps_polls and size < (room if calls[instr.attr] == 1 else min(room, _SMALL)):
                    room -= size
                    copies = edit.copy_blocks(instr.attr.blocks, {}, instr.site).values()
                    block = edit.splice(routine, block, [*copies], instr.args, instr.attr.results)
                    returned[instr] = block.params
                    continue
            block.instrs.append(instr)
    taken = (i for i in routine.instrs() if i.op is RESULT and i.args[0] in returned)
    edit.substitute(routine.blocks, {i: returned[i.args[0]][i.attr] for i in taken})
