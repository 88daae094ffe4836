"""The library's rare cases, which it leaves to CPython or to the heap.

A kernel that could meet one is not refused, since it seldom will. If a thread of a GPU does, it
fails, and the host tries that case, so that an error is still the one that CPython raises.
"""

from __future__ import annotations

import functools

from unboxed.cuda.compiler.operations import RAISE_ON_HOST, RARE_CALL
from unboxed.cuda.compiler.raising import can_leave
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Fault, Function, Instr, Value, boolean
from unboxed.layouts.engine import Layouts
from unboxed.types import NEVER, NONE, Record

_OVERLAP = "assigning to an array from one that may overlap it needs the heap"
#: For a function of the library, what its rare case is, and the caller that it must have, if any.
_CASES = {
    "call_python": ("for these numbers the operation needs Python", ""),
    "_reject_if_plain": ("this text needs Python", ""),
    "_unusual_norm": ("this length needs Python", ""),
    "_wide_character": ("a character past U+00FF needs the heap", ""),
    "copied": (_OVERLAP, "apart_from"),
    "new_array": (_OVERLAP, "overwrite"),
}


def _stem(function: Function) -> str:
    return function.name.partition(".")[0]


def _fault(callee: Function) -> Fault:
    return Fault(NotImplementedError, f"{_CASES[_stem(callee)][0]}, which a kernel lacks", True)


def set_aside(function: Function, originals: dict[Function, Function], layouts: Layouts) -> None:
    """Before inlining, only the user's own code has lines."""

    def is_case(instr: Instr) -> bool:
        if instr.op is not ops.CALL or instr.site or _stem(instr.attr) not in _CASES:
            return False
        return _CASES[_stem(instr.attr)][1] in ("", _stem(function))

    def onwards(block: Block) -> list[Block]:
        return [] if any(map(is_case, block.instrs)) else block.successors

    usual = graph.postorder([function.entry], onwards)
    has_other_way = any(b.last.op is ops.RETURN and not any(map(is_case, b.instrs)) for b in usual)

    def rule(builder: Builder, instr: Instr) -> Value | None:
        if not is_case(instr):
            return None
        types = [value.type for value in (instr, *instr.args)]
        if can_leave(types, layouts, strings=False):
            return builder.emit(RARE_CALL, instr.type, *instr.args, attr=originals[instr.attr])
        builder.emit(ops.CHECK, NONE, boolean(False), attr=_fault(instr.attr))
        return edit.undefined(instr.type)

    if has_other_way or function.inline in ("cold", "never"):
        edit.rewrite(function, rule)


def replace_calls(function: Function) -> None:
    calls = [instr for instr in function.instrs() if instr.op is RARE_CALL]
    edit.rewrite(function, lambda b, i: _on_gpu(b, i, calls.index(i)) if i in calls else None)


def _on_gpu(builder: Builder, instr: Instr, number: int) -> Value:
    """What stands for a rare call on a GPU."""
    callee: Function = instr.attr
    if _stem(callee) == "_unusual_norm" and isinstance(instr.args[0].type, Record):
        # It is only near a tie or out of the usual range, and a GPU's last places may differ.
        hypot = functools.partial(builder.emit, ops.CALL_MATH, instr.type, attr="hypot")
        return functools.reduce(hypot, builder.parts(instr.args[0]), edit.undefined(instr.type))
    host = Function(f"{builder.function.name}.try{number}", [Block()], NEVER, inline="cold")
    trial = Builder(host, host.entry)
    params = [host.entry.add_param(value.type) for value in instr.args]
    trial.emit(ops.CALL, instr.type, *params, attr=callee)
    trial.end(ops.FAIL, attr=_fault(callee))
    builder.emit(RAISE_ON_HOST, NONE, *instr.args, attr=host)
    return edit.undefined(instr.type)
