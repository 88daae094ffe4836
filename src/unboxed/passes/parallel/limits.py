"""What the control flow says of an int: the tests that it has passed, and how a loop counts it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.nodes import Block, Const, Edge, Instr
from unboxed.passes.loops import OPPOSITE, step_of
from unboxed.passes.parallel.sharing import Frame
from unboxed.passes.parallel.sources import Source
from unboxed.types import INT


class Limit(NamedTuple):
    """`low + gap <= high`"""

    low: Source
    high: Source
    gap: int


def limits_from(test: Source, outcome: bool) -> Iterator[Limit]:
    test = test.traced()
    instr = test.value
    if not isinstance(instr, Instr) or test.fields:
        return
    if instr.op is ops.XOR and isinstance(instr.args[1], Const):
        yield from limits_from(test.operand(0), outcome != instr.args[1].value)
    elif instr.op is (ops.AND if outcome else ops.OR):
        yield from limits_from(test.operand(0), outcome)
        yield from limits_from(test.operand(1), outcome)
    elif instr.op is ops.COMPARE and instr.args[0].type is INT:
        how = instr.attr if outcome else OPPOSITE[instr.attr]
        a, b = test.operand(0).traced(), test.operand(1).traced()
        if how in ("lt", "le", "eq"):
            yield Limit(a, b, int(how == "lt"))
        if how in ("gt", "ge", "eq"):
            yield Limit(b, a, int(how == "gt"))


def limits_on(frame: Frame, source: Block, edge: Edge) -> list[Limit]:
    branch = source.last
    if branch.op is not ops.BRANCH:
        return []
    return list(limits_from(Source(frame, branch.args[0]), edge is branch.edges[0]))


def limits_at(frame: Frame, block: Block) -> Iterator[Limit]:
    while block is not frame.function.entry:
        if len(edges := frame.shape.edges[block]) == 1:
            yield from limits_on(frame, *edges[0])
        block = frame.shape.dominators.parent[block]


def induction(source: Source) -> tuple[Source | None, int]:
    """What a loop's counter starts from, and its step."""
    frame, counter = source.frame, source.value
    if counter not in frame.shape.carried:
        return None, 0
    steps = {given: step_of(counter, given) for given in frame.incoming(counter)}
    starts = [given for given, step in steps.items() if step is None]
    sizes = {step for step in steps.values() if step is not None}
    if len(starts) != 1 or len(sizes) != 1 or not (step := sizes.pop()):
        return None, 0
    header = frame.shape.homes[counter]
    entries = [e for block, e in frame.shape.edges[header] if starts[0] in e.args]
    is_entry = all(
        not frame.shape.dominators.dominates(header, block)
        for block, edge in frame.shape.edges[header]
        if edge in entries and edge.args[header.params.index(counter)] is starts[0]
    )
    return (Source(frame, starts[0]), step) if is_entry else (None, 0)
