"""Inlines calls, where that lets later passes remove an object, a check or a root.

LLVM inlines again afterwards, so the limits here are about what it cannot do, not about call cost.
"""

from __future__ import annotations

import dataclasses

from unboxed.ir import edit, graph, ops
from unboxed.ir.nodes import Block, Function, Instr, Value
from unboxed.passes.scalarise import scalarise
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit

_SMALL = 30
_WITH_LOCAL_OBJECT = 200
CALLED_ONCE = 120
_RECURSIVE = 100
_LARGEST_CALLER = 4000

# These only rename values, and become no machine code.
FREE = frozenset([ops.MAKE, ops.EXTRACT, ops.WRAP, ops.UNWRAP, ops.JUMP, ops.RETURN])


def inline(function: Function, unit: Unit) -> None:
    # Removing one object may reveal that an argument of another call is a local object too.
    for _ in range(4):
        if not (function.has(ops.CALL) and _inline_once(function, unit)):
            break
        simplify(function)
        scalarise(function, unit)


def unroll_recursion(function: Function, unit: Unit) -> None:
    """Inline a small function into itself once, so that its base cases cost no call."""
    if function not in unit.recursive:
        return
    calls = [i for i in function.instrs() if i.op is ops.CALL and i.attr is function]
    if not calls or size_of(function) * len(calls) > _RECURSIVE or function.inline:
        return
    blocks = list(edit.copy_blocks(function.blocks, {}).values())
    original = dataclasses.replace(function, blocks=blocks, inline="always")
    for call in calls:
        call.attr = original
    _inline_once(function, dataclasses.replace(unit, finished={original}))
    simplify(function)


def size_of(function: Function) -> int:
    return len([instr for instr in function.instrs() if instr.op not in FREE])


def _inline_once(function: Function, unit: Unit) -> bool:
    results: dict[Value, Value] = {}
    sizes: dict[Function, int] = {}
    room = _LARGEST_CALLER - size_of(function)
    work = function.blocks[::-1]
    while work:
        block = work.pop()
        instrs, block.instrs = block.instrs, []
        for instr in instrs:
            callee = instr.attr
            if instr.op is ops.CALL and _may_inline(callee, function, unit):
                size = sizes[callee] = sizes.get(callee) or size_of(callee)
                if size <= _limit(instr, unit) and (size <= _SMALL or size < room or callee.inline):
                    room -= size
                    block = _splice(function, block, instr, results)
                    continue
            block.instrs.append(instr)
    edit.substitute(function.blocks, results)
    return bool(results)


def _may_inline(callee: Function, caller: Function, unit: Unit) -> bool:
    if callee is caller or callee not in unit.finished:
        return False
    if caller.interruptible or not callee.interruptible:
        return True
    return not callee.callees() and not graph.has_cycle(callee)  # or it would lose its polls


def _limit(call: Instr, unit: Unit) -> float:
    callee = call.attr
    if callee.inline not in ("", "always") or callee.exported:
        return -1
    if callee in unit.recursive and callee in callee.callees():
        return -1
    if callee.inline == "always":
        return float("inf")
    if any(isinstance(argument, Instr) and argument.op is ops.NEW for argument in call.args):
        return _WITH_LOCAL_OBJECT * (3 if callee.resumes else 1)
    return CALLED_ONCE if unit.calls[callee] == 1 and callee not in unit.recursive else _SMALL


def _splice(function: Function, block: Block, call: Instr, results: dict[Value, Value]) -> Block:
    """Put a copy of the callee at the end of `block`, and give the block that carries on."""
    callee: Function = call.attr
    values: dict[Value, Value] = {}
    copies = list(edit.copy_blocks(callee.blocks, values, call.site).values())
    if len(copies) == 1 and copies[0].last.op is ops.RETURN:
        results.update(zip(copies[0].params, call.args, strict=True))
        results[call] = copies[0].last.args[0]
        block.instrs += copies[0].instrs[:-1]
        return block
    after = edit.splice(function, block, copies, call.args, [call.type])
    results[call] = after.params[0]
    return after
