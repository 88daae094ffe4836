"""Vectorises counted loops with every check kept.

Each vector turn first loads, computes and checks all of its lanes, and only then stores. If any
lane would raise, leave the loop or take a rare path, nothing has happened yet: the scalar loop
takes over for a few turns, and does exactly what CPython would. Then the vector loop resumes.

A loop with no checks, conditions or strides left is LLVM's to vectorise, since it does that well.
"""

from __future__ import annotations

from unboxed.ir import graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.graph import Loop
from unboxed.ir.nodes import Block, Edge, Function, Value, integer
from unboxed.layouts.target import Target
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.passes.vectorise.body import Body
from unboxed.passes.vectorise.lanes import within
from unboxed.passes.vectorise.memory import independent
from unboxed.passes.vectorise.plan import TOTAL_BITS, Obstacle, Plan
from unboxed.types import BOOL, INT

# After the vector loop gives up, the scalar one runs this many vectors' worth of turns.
_BURST = 4
# A search often ends at once, so its first turns are scalar.
_WARM_UP = 8


def vectorise(function: Function, unit: Unit) -> None:
    changed = False
    for loop in graph.innermost_loops(function):
        if len(loop.latches) != 1 or loop.latches[0][0].last.attr != "counted":
            continue
        try:
            changed |= _Vectoriser(function, loop, unit).run()
            obstacle = ""
        except Obstacle as found:
            obstacle = str(found)
        if site := loop.header.last.site:
            function.remarks.append((site, obstacle))
    graph.sort_blocks(function)
    if changed:
        simplify(function)


def _lanes(target: Target) -> int:
    """Two registers of 64-bit lanes, which is one of 32-bit lanes."""
    return target.vector_bits // 32


class _Vectoriser:
    def __init__(self, function: Function, loop: Loop, unit: Unit) -> None:
        self.loop = loop
        self.plan = Plan(loop)
        self.unit = unit
        self.lanes = _lanes(unit.layouts.target)
        self.builder = Builder(function, Block(loop.header.handler), loop.header.last.site)

    def run(self) -> bool:
        """Nothing is joined to the function until the whole body is known to vectorise."""
        builder, plan, header = self.builder, self.plan, self.loop.header
        setup, turn, leave = (builder.new_block() for _ in range(3))
        builder.block = builder.new_block()
        first_block = builder.block
        body = Body(builder, plan, self.lanes, self.unit.layouts, leave)
        moving = {param: turn.add_param(body.carried_type(param)) for param in plan.moving}
        again = body.emit(moving)
        if not (body.has_checks or body.is_irregular):
            return False
        builder.end(ops.JUMP, attr="vector", edges=(Edge(turn, again),))

        outer = builder.new_block()
        builder.block = turn
        builder.end(
            ops.BRANCH, self._has_room(moving[plan.counter]), edges=(Edge(first_block), Edge(leave))
        )
        builder.block = leave
        state = [body.final(param, moving.get(param, param)) for param in header.params]
        self._scalar_turns(outer, state, _BURST * self.lanes)

        builder.block = setup
        safe = independent(builder, body.accesses, plan, self.lanes)
        for total in plan.checked_totals:
            safe = builder.emit(ops.AND, BOOL, safe, within(builder, total, TOTAL_BITS))
        builder.block, scalar = builder.fork(safe)
        builder.jump(turn, [body.initial(param) for param in plan.moving])
        builder.block = scalar
        builder.end(ops.JUMP, attr="outer", edges=(Edge(outer, [*header.params, plan.stop]),))
        self._wrap_scalar_loop(outer, setup, scalar)
        return True

    def _has_room(self, counter: Value) -> Value:
        left = self.builder.emit(ops.SUB, INT, self.plan.stop, counter)
        return self.builder.compare("ge", left, integer(self.lanes))

    def _scalar_turns(self, outer: Block, state: list[Value], turns: int) -> None:
        builder = self.builder
        counter = state[self.loop.header.params.index(self.plan.counter)]
        left = builder.emit(ops.SUB, INT, self.plan.stop, counter)
        taken = builder.emit(ops.INTRINSIC, INT, left, integer(turns), attr="umin")
        limit = builder.emit(ops.EXACT, INT, counter, taken, attr="add")
        builder.end(ops.JUMP, attr="outer", edges=(Edge(outer, [*state, limit]),))

    def _wrap_scalar_loop(self, outer: Block, setup: Block, scalar: Block) -> None:
        """Make the scalar loop run up to a limit, and then offer the rest to the vector loop."""
        builder, plan, header = self.builder, self.plan, self.loop.header
        state = [outer.add_param(param.type) for param in header.params]
        limit = outer.add_param(INT)
        builder.block = outer
        builder.jump(header, state)
        self.loop.latches[0][0].last.attr = "scalar"

        entry = self.loop.entries[0][1]
        entry.target = builder.block = builder.new_block()
        self._scalar_turns(
            outer, [*map(entry.target.add_param, (p.type for p in state))], _WARM_UP * plan.searches
        )

        onwards, out = header.instrs.pop().edges
        builder.block, paused, short = header, builder.new_block(), builder.new_block()
        builder.end(
            ops.BRANCH, builder.compare("lt", plan.counter, limit), edges=(onwards, Edge(paused))
        )
        builder.block = paused
        builder.end(ops.BRANCH, self._has_room(plan.counter), edges=(Edge(setup), Edge(short)))
        builder.block = short
        builder.end(
            ops.BRANCH, builder.compare("lt", plan.counter, plan.stop), edges=(Edge(scalar), out)
        )
