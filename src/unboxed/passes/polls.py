"""Makes every cycle stoppable: loops poll for signals, and recursion checks the stack as well."""

from __future__ import annotations

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Block, Function, Instr, integer
from unboxed.passes.unit import Unit
from unboxed.types import NONE


def add_polls(function: Function, unit: Unit) -> None:
    if not function.interruptible:
        return
    graph.sort_blocks(function)
    rank = {block: index for index, block in enumerate(function.blocks)}
    for block in function.blocks:
        last = block.last
        polled = last.op is ops.JUMP and last.attr
        if not polled and any(rank[successor] <= rank[block] for successor in block.successors):
            block.instrs.insert(-1, Instr(ops.POLL, NONE, [integer(1)], site=last.site))
    if function not in unit.recursive:
        return
    # A path that makes no recursive call, such as a base case, needs no check.
    dominators = graph.Dominators(function)
    checked: list[Block] = []
    for block in function.blocks:
        calls = [i for i in block.instrs if i.op is ops.CALL and i.attr in unit.recursive]
        if calls and not any(dominators.dominates(other, block) for other in checked):
            block.instrs.insert(
                block.instrs.index(calls[0]), Instr(ops.CHECK_STACK, NONE, [], site=calls[0].site)
            )
            checked.append(block)
