"""Readies code to run without the GIL, under `jit(nogil=True)` or on a team's threads."""

from __future__ import annotations

from unboxed.errors import CompileError
from unboxed.frontend.program import instances_in
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Function, Instr, Value
from unboxed.layouts.conventions import CPrototype
from unboxed.layouts.heap import CONTEXT, FIXED_KINDS
from unboxed.passes.parallel.facts import Fact, Turn
from unboxed.passes.parallel.marks import NO_GIL, has_mark
from unboxed.passes.parallel.races import THREAD_SAFE, is_write, span_at
from unboxed.passes.parallel.sharing import Access, accesses, c_function, calls
from unboxed.passes.unit import Unit
from unboxed.types import NONE, POINTER, Instance, Type

_CALLS_OUT = "_call_out"
_TEAM = ("wants_team", "start_team", "next_share", "give_up", "finish_team", "need_gil")
_OVERLAPS = ("reaches_meet", "claim")
_NEEDS_NO_GIL = (*THREAD_SAFE, *(f"unboxed_{name}" for name in (*_TEAM, *_OVERLAPS, "spare_gil")))
# Raw memory that is a copy, or that CPython changes too and expects the GIL to guard.
_GUARDED_REGIONS = ("bytes", "slots", "random", "array fields")


def runtime_call(builder: Builder, name: str, result: Type, *args: Value) -> Value:
    """Call a function of the shared runtime, which takes the context first."""
    address = builder.emit(ops.SYMBOL, POINTER, attr=f"unboxed_{name}")
    return builder.emit(ops.CALL_C, result, address, builder.emit(ops.CONTEXT, CONTEXT), *args)


def guard_gil(function: Function, unit: Unit) -> None:
    if not has_mark(function, NO_GIL):
        return
    for access in accesses(function, [Fact(Turn.FIXED, True)] * len(function.params)):
        if is_write(access) and _needs_gil(access):
            raise CompileError(
                "a `nogil` function cannot change an argument or a global that other threads can "
                "see, unless it is the contents of an array",
                "write to an array, or return a new object, or leave `nogil` out.",
                span_at(access.site),
            )
    for caller in graph.postorder([function], Function.callees):
        for instr in caller.instrs():
            if calls(instr, _CALLS_OUT) and any(_can_change(value.type) for value in instr.args):
                raise CompileError(
                    "a `nogil` function cannot pass Python a container or an object, since "
                    "nothing is written back without the GIL",
                    "pass numbers, strings, tuples or arrays, or leave `nogil` out.",
                    span_at(instr.site),
                )
    take_gil_where_needed(function)


def _can_change(held: Type) -> bool:
    def parts(whole: Instance) -> list[Instance]:
        return [part for field in whole.fields.values() for part in instances_in(field.type)]

    found = graph.postorder(instances_in(held), parts)
    return any(not instance.frozen and instance not in FIXED_KINDS for instance in found)


def take_gil_where_needed(function: Function) -> None:
    for reached in graph.postorder([function], Function.callees):
        edit.rewrite(reached, _take_gil_first)


def _needs_gil(write: Access) -> bool:
    return isinstance(write.instr.args[0].type, Instance) or write.instr.attr in _GUARDED_REGIONS


def _take_gil_first(builder: Builder, instr: Instr) -> None:
    if isinstance(instr.attr, CPrototype):  # ctypes too calls the user's C without it
        return
    if instr.op is ops.CALL_C and not c_function(instr).startswith(_NEEDS_NO_GIL):
        runtime_call(builder, "need_gil", NONE)
