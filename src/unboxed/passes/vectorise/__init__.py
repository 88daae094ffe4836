"""Vectorises counted loops with every check kept.

Each vector turn first loads, computes and checks all of its lanes, and only then stores. If any
lane would raise, leave the loop or take a rare path, nothing has happened yet: the scalar loop
takes over for a few turns, and does exactly what CPython would. Then the vector loop resumes.

On a processor with masks, one more turn does what is left over. On any other, a loop with no
checks, conditions or strides left is LLVM's to vectorise, since it has its own way to finish.
"""

from __future__ import annotations

from unboxed.ir import graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.graph import Loop
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value, integer
from unboxed.layouts.target import CACHE_LINE
from unboxed.passes.loops import TURNS_IN_A_BLOCK, Obstacle, counted_loops, remark
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.passes.vectorise.body import Body
from unboxed.passes.vectorise.carried import TOTAL_BITS, Carried, State
from unboxed.passes.vectorise.lanes import within
from unboxed.passes.vectorise.linear import Linear
from unboxed.passes.vectorise.memory import is_contiguous
from unboxed.passes.vectorise.overlap import (
    Access,
    Replan,
    address_of,
    close_together,
    conflicts,
    independent,
    later_turns,
)
from unboxed.passes.vectorise.plan import Plan
from unboxed.passes.vectorise.sifting import sift
from unboxed.types import BOOL, INT, NONE, Scalar, Type
from unboxed.types.vectors import Vector

# After the vector loop gives up, the scalar one runs this many turns, which is the most lanes too.
_BURST = 64
# A search often ends at once, so its first turns are scalar.
_WARM_UP = 8
# Fewer turns than this are not worth a partial vector turn, or reaching the start of a cache line.
_FEWEST_TURNS, _FEWEST_TO_ALIGN = 8, 128
# A body of up to this many instructions may have more than one vector form.
_SMALL = 80
# A loop that touches more bytes than this would leave none of its first stores in any cache.
_BEYOND_CACHES = 48 << 20
# A step within 2**bits cannot wrap in a block of turns.
_STEP_BITS = 40
_PAGE = 4096


def vectorise(function: Function, unit: Unit) -> None:
    changed = False
    for loop in counted_loops(function):
        try:
            changed |= _Vectoriser(function, loop, unit).run()
            remark(function, loop.header, "")
        except Obstacle as obstacle:
            remark(function, loop.header, str(obstacle))
    graph.sort_blocks(function)
    if changed:
        simplify(function)


class _Vectoriser:
    """Nothing is joined to the function until the whole body is known to vectorise."""

    def __init__(self, function: Function, loop: Loop, unit: Unit) -> None:
        self.loop, self.plan = loop, Plan(loop)
        self.layouts, self.target = unit.layouts, unit.layouts.target
        self.builder = Builder(function, Block(loop.header.handler), loop.header.last.site)
        self.lanes = self.target.vector_bits // 32
        self.lanes = self._best_lanes()
        self.carried = Carried(self.builder, self.plan, self.lanes)
        # Its list of turns would make each level of a recursion take much more stack.
        self.may_sift = (
            self.target.is_zen and self.target.has_masks and function not in unit.recursive
        )
        is_small = len(self.plan.instrs) <= _SMALL
        self.has_partial_turn = self.target.has_masks and is_small and not self.plan.delayed

    def _body(self, leave: Block) -> Body:
        return Body(self.builder, self.plan, self.lanes, leave, self.layouts)

    def _best_lanes(self) -> int:
        """Two registers of the widest numbers, or four if there is little to do but add to
        totals. Trying the body out shows what they are, and which loads need earlier stores."""
        block = self.builder.block = self.builder.new_block()
        body = self._body(block)
        try:
            body.emit(Carried(self.builder, self.plan, self.lanes).new_state())
            conflicts(body.accesses, self.plan, self.lanes)
        except Replan as found:
            self.plan.delayed[found.load] = found.source, found.turns
            return self._best_lanes()
        if near := close_together(body.accesses):  # so that they are passed on in registers
            kept = self.plan.accumulations.items()
            self.plan.accumulations = {load: store for load, store in kept if store not in near}
            return self._best_lanes()
        blocks = self.builder.function.blocks
        vectors = [i.type for b in blocks[blocks.index(block) :] for i in b.instrs]
        lanes: list[Type] = [held.lane for held in vectors if isinstance(held, Vector)]
        lanes += [access.lane for access in body.accesses]
        widest = max([8, *(lane.bits for lane in lanes if isinstance(lane, Scalar))])
        if self.plan.delayed:  # it has no partial turn, so leave few to the scalar loop
            return min(self.lanes, self.target.vector_bits // widest)
        is_light = self.plan.totals and len(vectors) <= _SMALL // 2
        best = min(_BURST, self.target.vector_bits * (4 if is_light else 2) // widest)
        best = max(best, self.lanes)
        try:
            conflicts(body.accesses, self.plan, best)
        except (Obstacle, Replan):
            return self.lanes
        return best

    def run(self) -> bool:
        builder, plan, carried = self.builder, self.plan, self.carried
        setup, outer = builder.new_block(), builder.new_block()
        leave = builder.block = builder.new_block()
        left_with = carried.new_state()
        state = {param: carried.final(param, left_with) for param in plan.header.params}
        for param, write in plan.fields.items():
            builder.emit(ops.SET, NONE, write.args[0], state[param], attr=write.attr)
        self._scalar_turns(outer, [*state.values()], integer(_BURST))

        rest = self._partial_turn(leave) if self.has_partial_turn else leave
        turn, body = self._vector_loop(leave, rest)
        if not (self.target.has_masks or body.has_checks or body.is_irregular or plan.delayed):
            return False

        builder.block = setup
        builder.block, scalar = builder.fork(self._is_safe(body))
        if self.may_sift and (sifted := sift(builder, body)):
            onwards, builder.block = builder.block, sifted.block
            self._scalar_turns(outer, sifted.state, integer(0))
            builder.block = onwards
        initial = carried.flat(carried.initial(body.accesses))
        leading = self._leading(body.accesses)
        if leading and (streams := self._streams(leading, body.accesses)):
            far, near = builder.fork(streams)
            streaming, _ = self._vector_loop(leave, turn, leading.instr)
            Builder(builder.function, far).jump(streaming, initial)
            builder.block = near
        builder.jump(turn, [*initial])
        builder.block = scalar
        builder.end(ops.JUMP, attr="outer", edges=(Edge(outer, [*plan.header.params, plan.stop]),))
        self._wrap_scalar_loop(outer, setup, scalar, body.accesses)
        return True

    def _way_out(self, target: Block, state: State, fence: bool = False) -> Block:
        builder = Builder(self.builder.function, self.builder.new_block(), self.builder.site)
        if fence:
            builder.emit(ops.TARGET_INTRINSIC, NONE, attr="x86.sse.sfence")
        builder.end(ops.JUMP, attr="outer", edges=(Edge(target, self.carried.flat(state)),))
        return builder.block

    def _vector_loop(
        self, leave: Block, rest: Block, streamed: Instr | None = None
    ) -> tuple[Block, Body]:
        builder = self.builder
        turn = builder.block = builder.new_block()
        state, first = self.carried.new_state(), builder.new_block()
        failed, finished = (self._way_out(to, state, bool(streamed)) for to in (leave, rest))
        has_room = self._has_room(state[self.plan.counter][0], self.lanes)
        builder.end(ops.BRANCH, has_room, edges=(Edge(first), Edge(finished)))
        builder.block, body = first, self._body(failed)
        body.is_far = bool(streamed)
        again = self.carried.flat(body.emit(state))
        body.store_all(streamed)
        if self.has_partial_turn:
            body.prefetch(streamed)
        builder.end(ops.JUMP, attr="vector", edges=(Edge(turn, again),))
        return turn, body

    def _partial_turn(self, leave: Block) -> Block:
        builder = self.builder
        start = builder.block = builder.new_block()
        state, first = self.carried.new_state(), builder.new_block()
        unchanged = self._way_out(leave, state)
        left = self._left(state[self.plan.counter][0])
        is_worth_it = builder.compare("ge", left, integer(_FEWEST_TURNS // 2))
        builder.end(ops.BRANCH, is_worth_it, edges=(Edge(first), Edge(unchanged)))
        builder.block, body = first, self._body(unchanged)
        after = self.carried.flat(body.emit(state, left))
        body.store_all(None)
        builder.jump(leave, after)
        return start

    def _is_safe(self, body: Body) -> Value:
        builder, plan = self.builder, self.plan
        safe = independent(builder, conflicts(body.accesses, plan, self.lanes), plan, self.lanes)
        bounds = [(Linear.of(p), TOTAL_BITS) for p in (*plan.additions.values(), *plan.cursors)]
        for vector, bits in body.assumed.items():
            first = body.linear[vector]
            step = body.step(first)
            bounds += [(first, bits), (step, _STEP_BITS), (first + step * later_turns(plan), bits)]
        for value, bits in bounds:
            safe = builder.emit(ops.AND, BOOL, within(builder, value.emit(builder), bits), safe)
        return safe

    def _leading(self, accesses: list[Access]) -> Access | None:
        """The store that is worth aligning."""
        if self.plan.is_inexact:
            return None
        stores = [access for access in accesses if access.stored and is_contiguous(access)]
        return max(stores, key=lambda store: store.size, default=None)

    def _streams(self, store: Access, accesses: list[Access]) -> Value | None:
        """Whether to store past the caches, which saves reading what will only be overwritten."""
        builder, total = self.builder, self.plan.total
        is_alone = sum(access.place.base is store.place.base for access in accesses) == 1
        is_whole = isinstance(store.mask, Const)
        fills_lines = store.size * self.lanes % CACHE_LINE == 0
        if not (self.target.is_zen and self.has_partial_turn and total):
            return None
        if store.adds or not (is_alone and is_whole and fills_lines):
            return None
        sizes = {access.place.base: access.size for access in accesses if access.step.terms}
        is_long = builder.compare("ge", total, integer(_BEYOND_CACHES // sum(sizes.values())))
        start = address_of(builder, store, store.place.offset)
        is_aligned = builder.compare("eq", self._within_line(start), integer(0))
        return builder.emit(ops.AND, BOOL, is_long, is_aligned)

    def _within_line(self, address: Value) -> Value:
        return self.builder.emit(ops.AND, INT, address, integer(CACHE_LINE - 1))

    def _left(self, counter: Value) -> Value:
        return self.builder.emit(ops.EXACT, INT, self.plan.stop, counter, attr="sub")

    def _has_room(self, counter: Value, turns: int) -> Value:
        last = self._left(integer(turns))
        return self.builder.compare("le", counter, last)

    def _scalar_turns(self, outer: Block, state: list[Value], turns: Value) -> None:
        builder = self.builder
        counter = state[self.loop.header.params.index(self.plan.counter)]
        limit = builder.emit(ops.EXACT, INT, counter, turns, attr="add")
        limit = builder.emit(ops.INTRINSIC, INT, limit, self.plan.stop, attr="smin")
        builder.end(ops.JUMP, attr="outer", edges=(Edge(outer, [*state, limit]),))

    def _first_turns(self, state: list[Value], accesses: list[Access]) -> Value:
        """How many turns are scalar at the start. What a vector turn takes from the turns before
        it must be there, and its busiest access should start at a cache line."""
        builder, plan = self.builder, self.plan
        delays = [turns for value, (_, turns) in plan.delayed.items() if isinstance(value, Instr)]
        least = max([_WARM_UP * plan.searches, bool(plan.fields), *delays])
        current = dict(zip(plan.again, state, strict=True))
        scanned = next((a for a in accesses if not a.stored and is_contiguous(a)), None)
        if plan.searches and scanned:
            return self._turns_to_align(scanned, int(least), current)
        if not (leading := self._leading(accesses)):
            return integer(int(least))
        for_store, for_loads = (
            address_of(builder, a, a.place.offset + a.step * Linear.of(int(least)), current)
            for a in (leading, _most_read(accesses, leading))
        )
        may_stream = builder.compare("ge", plan.stop, integer(TURNS_IN_A_BLOCK))
        start = builder.emit(ops.SELECT, INT, may_stream, for_store, for_loads)
        gap = self._within_line(builder.emit(ops.SUB, INT, integer(0), start))
        more = builder.emit(ops.SHR, INT, gap, integer(leading.size.bit_length() - 1))
        is_long = builder.compare("ge", plan.stop, integer(_FEWEST_TO_ALIGN))
        more = builder.emit(ops.SELECT, INT, is_long, more, integer(0))
        return builder.emit(ops.ADD, INT, more, integer(int(least)))

    def _turns_to_align(self, load: Access, least: int, current: dict[Value, Value]) -> Value:
        """A search reads ahead. Once aligned, it never reads a page that it has not reached."""
        builder = self.builder
        start = address_of(builder, load, load.place.offset + load.step * Linear.of(least), current)
        gap = builder.emit(ops.SUB, INT, integer(0), start)
        shift = integer(load.size.bit_length() - 1)
        more, in_page = (
            builder.emit(ops.SHR, INT, builder.emit(ops.AND, INT, gap, integer(span - 1)), shift)
            for span in (load.size * self.lanes, _PAGE)
        )
        crosses = builder.compare("lt", in_page, self.plan.stop)
        more = builder.emit(ops.SELECT, INT, crosses, more, integer(0))
        return builder.emit(ops.ADD, INT, more, integer(least))

    def _wrap_scalar_loop(
        self, outer: Block, setup: Block, scalar: Block, accesses: list[Access]
    ) -> None:
        """Make the scalar loop run up to a limit, and then offer the rest to the vector loop."""
        builder, plan, header = self.builder, self.plan, self.loop.header
        state = [outer.add_param(param.type) for param in header.params]
        limit = outer.add_param(INT)
        builder.block = outer
        builder.jump(header, state)
        self.loop.latches[0][0].last.attr = "scalar"

        entry = self.loop.entries[0][1]
        entry.target = builder.block = builder.new_block()
        state = [entry.target.add_param(param.type) for param in header.params]
        fewest = _FEWEST_TURNS if self.has_partial_turn else self.lanes
        builder.block, few = builder.fork(builder.compare("ge", plan.stop, integer(fewest)))
        self._scalar_turns(outer, state, self._first_turns(state, accesses))
        builder.block = few
        builder.end(ops.JUMP, attr="outer", edges=(Edge(outer, [*state, plan.stop]),))

        onwards, out = header.instrs.pop().edges
        paused, unfinished = builder.new_block(), builder.new_block()
        for block, bound, edges in (
            (header, limit, (onwards, Edge(paused))),
            (paused, plan.stop, (Edge(unfinished), out)),
        ):
            builder.block = block
            builder.end(ops.BRANCH, builder.compare("lt", plan.counter, bound), edges=edges)
        builder.block = unfinished
        has_room = self._has_room(plan.counter, fewest)
        builder.end(ops.BRANCH, has_room, edges=(Edge(setup), Edge(scalar)))


def _most_read(accesses: list[Access], store: Access) -> Access:
    """A load whose alignment several others share, as in a stencil, or else the store."""
    groups: dict[object, list[Access]] = {}
    for load in accesses:
        if not load.stored and is_contiguous(load) and load.size == store.size:
            residue = load.place.offset.terms.get((), 0) % CACHE_LINE
            groups.setdefault((load.place.base, residue), []).append(load)
    largest = max(groups.values(), key=len, default=[])
    return largest[0] if len(largest) > 1 else store
