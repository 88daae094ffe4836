"""Lists, before each instruction that may collect, the pointers that must survive it.

Objects never move, so a root only has to be visible, and once is enough. A caller keeps its
arguments alive, so a function does not list its parameters, or what is reached from them through
immutable objects.
"""

from __future__ import annotations

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Const, Function, Instr, Value
from unboxed.passes.unit import Unit
from unboxed.types import NONE, Instance

_REPACKS = (ops.MAKE, ops.EXTRACT, ops.WRAP, ops.UNWRAP, ops.SELECT)


def add_roots(function: Function, unit: Unit) -> None:
    if not any(instr.effects & ops.COLLECTS for instr in function.instrs()):
        return
    order = {value: rank for rank, value in enumerate(_needing_roots(function, unit))}
    live_in = graph.live_in(function, order.__contains__)
    for block in function.blocks:
        if_failed = live_in[block.handler] if block.handler else set()
        live: set[Value] = set().union(*(live_in[successor] for successor in block.successors))
        instrs = []
        for instr in reversed(block.instrs):
            live.discard(instr)
            live.update(value for value in instr.operands if value in order)
            instrs.append(instr)
            if instr.effects & ops.COLLECTS and (roots := live | if_failed):
                instrs.append(Instr(ops.ROOTS, NONE, sorted(roots, key=order.__getitem__)))
        block.instrs = instrs[::-1]


def _needing_roots(function: Function, unit: Unit) -> list[Value]:
    """The values that hold a pointer which nothing else is sure to keep alive."""
    edges = graph.incoming(function)
    sources: dict[Value, list[Value] | None] = {}
    for block in function.blocks:
        for at, param in enumerate(block.params):
            sources[param] = [edge.args[at] for _, edge in edges[block]]
        for instr in block.instrs:
            owner = instr.args[0].type if instr.op in (ops.GET, ops.GET_ITEM) else None
            derived = instr.op in _REPACKS or (isinstance(owner, Instance) and owner.frozen)
            sources[instr] = instr.args if derived else None
    holders = [
        v for v in sources if not isinstance(v, Const) and unit.layouts.of(v.type).pointer_offsets
    ]
    needing: set[Value] = set()
    while more := [v for v in holders if v not in needing and _inherits(sources[v], needing)]:
        needing.update(more)
    return [value for value in holders if value in needing]


def _inherits(sources: list[Value] | None, needing: set[Value]) -> bool:
    return sources is None or not needing.isdisjoint(sources)
