"""What the branches inside a loop say of its counters, as `if weight <= room` does of `room`."""

from __future__ import annotations

from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.graph import Loop
from unboxed.ir.nodes import Block, Instr, Value
from unboxed.types import INT


class Order(NamedTuple):
    """`low + gap <= high`."""

    low: Value
    high: Value
    gap: int


def orders_in(loop: Loop) -> dict[Block, list[Order]]:
    """For each block, what each path to it has found in this turn, bar the tests that leave."""
    known: dict[Block, list[Order]] = {loop.header: []}
    for block in loop.blocks:
        stays = all(successor in loop.blocks for successor in block.successors)
        for at, successor in enumerate(block.successors):
            found = known[block] + (_shown_by(block.last, at == 0) if stays else [])
            known[successor] = [order for order in known.get(successor, found) if order in found]
    return known


def _shown_by(branch: Instr, outcome: bool) -> list[Order]:
    test = branch.args[0] if branch.op is ops.BRANCH else None
    if not isinstance(test, Instr) or test.op is not ops.COMPARE or test.attr in ("eq", "ne"):
        return []
    low, high = test.args if (test.attr in ("lt", "le")) == outcome else test.args[::-1]
    return [Order(low, high, int((test.attr in ("lt", "gt")) == outcome))] * (low.type is INT)
