"""Marks the float instructions that `fastmath=True` lets later passes change.

The option holds for a `jit` function and all that it calls, up to a call of another `jit` function,
which has its own. It is a property of single instructions, set before anything is inlined: the
operators in the user's own code, and in a library function that asks for it with `fastmath()`. The
rest of the library, and so `math.fsum` and the text of a float, stay exact.
"""

from __future__ import annotations

import dataclasses

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Function, Instr, Module, Value, boolean
from unboxed.passes.unit import Unit
from unboxed.syntax import files
from unboxed.types.vectors import lane_of

_REORDERED = (ops.ADD, ops.SUB, ops.MUL)
_APPROXIMATED = ("exp", "log", "sin", "cos")


class Approximate(str):
    """The name of a function of libm, in a call that a vector form may stand for."""


def is_inexact(instr: Instr) -> bool:
    return isinstance(instr.attr, Approximate) or (instr.op in _REORDERED and instr.attr == "fast")


def mark_fastmath(module: Module, is_default: bool) -> None:
    """`is_default` is the option of the entry points."""
    calls = {f: [i for i in f.instrs() if i.op is ops.CALL] for f in module.functions}
    asked = {call: f.fastmath[call] for f in calls for call in calls[f] if call in f.fastmath}
    roots = [function for function in module.functions if function.exported]
    fast = [call.attr for call in asked if asked[call]] + roots * is_default
    exact = [call.attr for call in asked if not asked[call]] + roots * (not is_default)

    def inheriting(function: Function) -> list[Function]:
        return [call.attr for call in calls[function] if call not in asked]

    shared = set(graph.postorder(exact, inheriting)) if fast else set()
    twins: dict[Function, Function] = {}
    for function in graph.postorder(fast, inheriting):
        if function not in shared:
            twins[function] = function
        elif _follows_option(function) and not function.resumes and not function.exported:
            twins[function] = _twin(function, asked)
            module.functions.append(twins[function])
    marked = set(twins.values())
    for function in module.functions:
        is_fast = function in marked
        for call in function.instrs() if twins else ():
            if call.op is ops.CALL and asked.get(call, is_fast):
                call.attr = twins.get(call.attr, call.attr)
        _mark(function, is_fast)
        function.fastmath = {}  # so that running the passes again marks no more


def _follows_option(function: Function) -> bool:
    return any(
        instr.op is ops.FASTMATH or (instr.site and not files.is_standard(instr.site.file))
        for instr in function.instrs()
    )


def _twin(function: Function, asked: dict[Instr, bool]) -> Function:
    """A second copy, of a function that exact code calls too."""
    values: dict[Value, Value] = {}
    blocks = list(edit.copy_blocks(function.blocks, values).values())
    for call, is_fast in function.fastmath.items():
        if isinstance(twin := values.get(call), Instr):
            asked[twin] = is_fast
    operators = {values[value] for value in function.operators if value in values}
    name = f"{function.name}.fast"
    return dataclasses.replace(function, name=name, blocks=blocks, operators=operators, remarks=[])


def _mark(function: Function, is_fast: bool) -> None:
    follows = is_fast and _follows_option(function)

    def rule(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is ops.FASTMATH:
            return boolean(is_fast)
        if not follows or not _is_float(instr):
            return None
        kind = "operator" if instr in function.operators else None
        if instr.op is not ops.CALL:
            _loosen(instr, kind)
            return None
        result = builder.emit(ops.CALL, instr.type, *instr.args, attr=instr.attr)
        return builder.emit(ops.LOOSEN, instr.type, result, attr=kind)

    if follows or function.has(ops.FASTMATH):
        edit.rewrite(function, rule)


def _is_float(value: Value) -> bool:
    return getattr(lane_of(value.type), "kind", "") == "float"


def _loosen(instr: Instr, kind: str | None) -> None:
    if instr.op in _REORDERED and kind == "operator" and _is_float(instr):
        instr.attr = "fast"
    elif instr.op is ops.CALL_MATH and instr.attr in _APPROXIMATED:
        instr.attr = Approximate(instr.attr)


def loosen_inlined(function: Function, unit: Unit) -> None:
    """An operator on NumPy's scalars, or `math.exp`, was a call. Mark what it has become."""

    def rule(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is not ops.LOOSEN:
            return None
        source = instr.args[0]
        while isinstance(source, Instr) and source.op in (ops.CAST, ops.LOOSEN):
            source = source.args[0]
        if isinstance(source, Instr) and source.site == instr.site:  # and not another function's
            _loosen(source, instr.attr)
        return instr.args[0]

    if function.has(ops.LOOSEN):
        edit.rewrite(function, rule)
