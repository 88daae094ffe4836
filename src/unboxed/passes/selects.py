"""Turns a short choice between checked int results into straight-line code.

LLVM does this for unchecked arithmetic, and so spares a branch that may be hard to predict. A check
stops it. Here both arms are computed, and each check fails only if its arm was the one chosen.
"""

from __future__ import annotations

from collections.abc import Callable

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import OVERFLOW, Block, Edge, Function, Instr, Value
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import BOOL, INT, NONE

_LONGEST_ARM = 2
_MOST_RESULTS = 2

#: The instructions that an edge of a branch leads to, and the edge that follows them.
Arm = tuple[list[Instr], Edge]


def make_selects(function: Function, unit: Unit) -> None:
    if not function.has(ops.CHECKED):
        return
    edges = graph.incoming(function)
    changed = False
    for block in function.blocks:
        if block.last.op is not ops.BRANCH:
            continue
        arms = arms_of(block, edges, _is_cheap)
        (yes, after_yes), (no, after_no) = arms
        if after_yes.target is after_no.target and any(i.op is ops.CHECKED for i in yes + no):
            results = [p for p, a, b in _choices(after_yes, after_no) if a is not b]
            if len(results) <= _MOST_RESULTS and all(p.type in (INT, BOOL) for p in results):
                _flatten(Builder(function, block), arms)
                changed = True
    if changed:
        simplify(function)


def arms_of(
    source: Block, edges: graph.Incoming, can_run_early: Callable[[list[Instr]], bool]
) -> list[Arm]:
    """An arm is empty unless its block could become part of the one that branches."""

    def arm(edge: Edge) -> Arm:
        block = edge.target
        *body, last = block.instrs
        is_alone = len(edges[block]) == 1 and not block.params and block.handler is source.handler
        if is_alone and last.op is ops.JUMP and not last.attr and can_run_early(body):
            return body, last.edges[0]
        return [], edge

    return list(map(arm, source.last.edges))


def _is_cheap(body: list[Instr]) -> bool:
    return len(body) <= _LONGEST_ARM and all(
        instr.type is INT
        and (instr.op is ops.CHECKED or (instr.effects == ops.PURE and instr.op is not ops.LENGTH))
        for instr in body
    )


def _choices(yes: Edge, no: Edge) -> list[tuple[Value, Value, Value]]:
    return list(zip(yes.target.params, yes.args, no.args, strict=True))


def _flatten(builder: Builder, arms: list[Arm]) -> None:
    condition = builder.block.instrs.pop().args[0]
    skipped = [builder.negate(condition), condition]
    values: dict[Value, Value] = {}
    for (body, _), is_skipped in zip(arms, skipped, strict=True):
        for instr in body:
            builder.site = instr.site
            args = [edit.resolve(value, values) for value in instr.args]
            if instr.op is ops.CHECKED:
                overflows = builder.emit(ops.OVERFLOWS, BOOL, *args, attr=instr.attr)
                fits = builder.negate(overflows)
                builder.emit(
                    ops.CHECK, NONE, builder.emit(ops.OR, BOOL, fits, is_skipped), attr=OVERFLOW
                )
            wraps = instr.op in (ops.CHECKED, ops.EXACT)
            op, attr = (ops.BY_NAME[instr.attr], None) if wraps else (instr.op, instr.attr)
            values[instr] = builder.emit(op, INT, *args, attr=attr)
    chosen = [
        a
        if a is b
        else builder.emit(ops.SELECT, p.type, condition, *(edit.resolve(v, values) for v in (a, b)))
        for p, a, b in _choices(arms[0][1], arms[1][1])
    ]
    builder.jump(arms[0][1].target, chosen)
