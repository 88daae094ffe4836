"""Takes the overflow checks out of a block of turns that only adds things up.

A check that depends on the data stops LLVM's vectoriser. A loop with no effects can instead note
whether any operand was large enough to be in doubt, and carry on. If one was, the block's results
are thrown away, and the original loop runs it again with every check.
"""

from __future__ import annotations

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Edge, Function, Instr, Value, integer
from unboxed.types import INT

TURNS_IN_A_BLOCK = 1 << 16
# Operands below 2**bits cannot overflow. A total may take a term on each turn of a block.
_SAFE_BITS = {"add": 61, "sub": 61, "mul": 31}
_TERM_BITS, TOTAL_BITS = 43, 62
_MOST_TERMS = (1 << TOTAL_BITS - _TERM_BITS) // TURNS_IN_A_BLOCK

_SCALAR_ONLY = (ops.DIV, ops.REM, ops.CALL, ops.CALL_MATH, ops.GET)


def find_totals(blocks: list[Block], latch: Edge) -> dict[Value, list[Instr]] | None:
    """Each parameter that the loop adds to, with those additions, if speculating can pay."""
    header, instrs = blocks[0], [instr for block in blocks for instr in block.instrs]
    checked = [instr for instr in instrs if instr.op is ops.CHECKED]
    if any(
        i.op in _SCALAR_ONLY or i.effects & (ops.WRITES | ops.FAILS)
        for i in instrs
        if i not in checked
    ):
        return None
    if not checked or any(s not in blocks for block in blocks[1:] for s in block.successors):
        return None
    if not _is_harmless(blocks, set(checked)):
        return None
    totals = {}
    for param, again in zip(header.params, latch.args, strict=True):
        additions = _additions(param, again, blocks)
        if param.type is not INT or additions is None or len(additions) > _MOST_TERMS:
            return None
        totals[param] = [addition for addition in additions if addition.op is ops.CHECKED]
    return totals


def _is_harmless(blocks: list[Block], wrong: set[Value]) -> bool:
    """Whether a wrong result, and all that follows from it, stays out of every memory access."""
    size = 0
    while size < len(wrong):
        size = len(wrong)
        for block in blocks:
            wrong.update(instr for instr in block.instrs if not wrong.isdisjoint(instr.args))
            for edge in block.last.edges:
                wrong.update(
                    p for p, v in zip(edge.target.params, edge.args, strict=True) if v in wrong
                )
    guarded = [(block, i) for block in blocks for i in block.instrs if i.effects & ops.GUARDED]
    steers = any(block.last in wrong for block in blocks)
    exact = any(isinstance(value, Instr) and value.op is ops.EXACT for value in wrong)
    return not exact and not any(i in wrong or (steers and b is not blocks[1]) for b, i in guarded)


def _additions(total: Value, again: Value, blocks: list[Block]) -> list[Instr] | None:
    """The steps from a parameter to its next value, if they only add to it, on every path."""
    edges = [edge for block in blocks for edge in block.last.edges]
    found, seen, work = [], {total}, [again]
    while work:
        if (value := work.pop()) in seen:
            continue
        seen.add(value)
        if (
            isinstance(value, Instr)
            and value.op in (ops.CHECKED, ops.EXACT)
            and value.attr != "mul"
        ):
            found.append(value)
            work.append(value.args[0])
        elif home := next((block for block in blocks[1:] if value in block.params), None):
            work += [edge.args[home.params.index(value)] for edge in edges if edge.target is home]
        else:
            return None
    return found


def magnitude(builder: Builder, value: Value, bits: int) -> Value:
    """Zero exactly if the value is within 2**bits of zero."""
    shifted = builder.emit(ops.ADD, INT, value, integer(1 << bits))
    return builder.emit(ops.AND, INT, shifted, integer(-(1 << bits + 1)))


def speculate(
    function: Function, blocks: list[Block], terms: set[Instr], replacements: dict[Value, Value]
) -> Value:
    """Replace a loop's checks. Gives a new parameter, zero until a result is in doubt."""
    doubts = {block: block.add_param(INT) for block in blocks}
    for block in blocks:
        instrs, block.instrs = block.instrs, []
        inner, doubt = Builder(function, block), doubts[block]
        for instr in instrs:
            if instr.op is not ops.CHECKED:
                block.instrs.append(instr)
                continue
            bits = _TERM_BITS if instr in terms else _SAFE_BITS[instr.attr]
            for operand in instr.args[instr in terms :]:
                doubt = inner.emit(ops.OR, INT, doubt, magnitude(inner, operand, bits))
            replacements[instr] = inner.emit(ops.BY_NAME[instr.attr], INT, *instr.args)
        for edge in block.last.edges:
            if edge.target in doubts:
                edge.args.append(doubt)
    edit.substitute(blocks, replacements)
    return doubts[blocks[0]]
