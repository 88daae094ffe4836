"""Spares the products of a derivative their guard against zero times infinity.

In vector code the guard is cheap. In scalar code it lengthens every chain of products and keeps
them from fusing with their sums. So a loop tests its factors once, and if all are finite, as they
nearly always are, it runs a copy of the code with plain products.
"""

from __future__ import annotations

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value
from unboxed.passes.unit import Unit
from unboxed.types import FLOAT

_FEWEST_SCALES = 2


def unguard_scales(function: Function, unit: Unit) -> None:
    if not function.has(ops.SCALE):
        return
    variants: dict[Value, dict[Block, Value]] = {}
    for block in _hot_blocks(function, unit):
        while run := _first_run(block):
            block = _split(function, block, run, variants)
    edit.repair(function, variants)


def _hot_blocks(function: Function, unit: Unit) -> list[Block]:
    """Those that may run often. A vectorised loop leaves few turns to its scalar form."""
    if function in unit.recursive:
        blocks = function.blocks
    else:
        blocks = [block for cycle in graph.cycles(function.blocks) for block in cycle]
    loops = graph.innermost_loops(function)
    left_over = {
        b for loop in loops if loop.latches[0][0].last.attr == "scalar" for b in loop.blocks
    }
    return [block for block in blocks if block not in left_over]


def _is_scalar_scale(instr: Instr) -> bool:
    return instr.op is ops.SCALE and instr.type is FLOAT


def _first_run(block: Block) -> list[Instr]:
    """Instructions with several scales, whose factors are all known before the first."""
    run: dict[Instr, None] = {}
    for instr in block.instrs:
        is_barrier = (instr.op.arity is None and instr.effects & ops.WRITES) or instr is block.last
        if is_barrier or (_is_scalar_scale(instr) and instr.args[1] in run):
            if sum(map(_is_scalar_scale, run)) >= _FEWEST_SCALES:
                return list(run)
            run = {}
        if run or _is_scalar_scale(instr):
            run[instr] = None
    return []


def _split(
    function: Function, block: Block, run: list[Instr], variants: dict[Value, dict[Block, Value]]
) -> Block:
    """Gives the block that has what followed the run."""
    builder, start = Builder(function, block, run[0].site), block.instrs.index(run[0])
    guarded, after = builder.new_block(), builder.new_block()
    guarded.instrs, after.instrs = run, block.instrs[start + len(run) :]
    del block.instrs[start:]
    Builder(function, guarded).jump(after)

    twins: dict[Value, Value] = {}
    plain = edit.copy_blocks([guarded], twins)[guarded]
    function.blocks.append(plain)
    for instr in filter(_is_scalar_scale, plain.instrs):
        instr.op, instr.attr = ops.MUL, "fast"
    variants |= {instr: {guarded: instr, plain: twins[instr]} for instr in run[:-1]}

    factors = [instr.args[1] for instr in run if _is_scalar_scale(instr)]
    total, *others = _witnesses(factors)
    for other in others:
        total = builder.emit(ops.ADD, FLOAT, total, other, attr="fast")
    is_odd = builder.compare("ne", builder.emit(ops.SUB, FLOAT, total, total), Const(FLOAT, 0.0))
    builder.end(ops.BRANCH, is_odd, attr="rarely", edges=(Edge(guarded), Edge(plain)))
    return after


def _witnesses(factors: list[Value]) -> list[Value]:
    """Some of the factors, of which one is infinite or NaN if any is."""
    implied = graph.postorder([v for factor in factors for v in _carried_by(factor)], _carried_by)
    return list(dict.fromkeys(factor for factor in factors if factor not in implied))


def _carried_by(value: Value) -> list[Value]:
    """The operands that cannot be infinite or NaN unless the result is too."""
    if not isinstance(value, Instr) or value.type is not FLOAT:
        return []
    if value.op is ops.DIV:
        return value.args[:1]
    is_root = value.op is ops.INTRINSIC and value.attr == "sqrt"
    return [*value.args] if is_root or value.op in (ops.ADD, ops.SUB, ops.MUL, ops.NEG) else []
