"""Versions each innermost loop whose turns can be counted, so that its checks leave it.

A copy without those checks runs in blocks of turns, for as long as the guards before each block
pass. If one fails, the original loop takes over, and raises on the very turn that CPython would.
Signals are polled once a block.

Whatever the original counts with, and in whichever direction, the copy has a header of its own,
`while turn < turns`, and its latch is marked "counted".
"""

from __future__ import annotations

from dataclasses import dataclass

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.graph import Loop
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Function, Instr, Value, boolean, integer
from unboxed.passes import bodies
from unboxed.passes.guards import ARITHMETIC, UNSIGNED, Guards, Increments, operation, origin_of
from unboxed.passes.settling import settle
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import INT, NONE

TURNS_IN_A_BLOCK = 1 << 16
MOST_TURNS = 1 << 62
_FEW_TURNS, _EDGE_TURNS = 15, 4
_LARGEST_LOOP, _LARGEST_WITH_DETOURS = 600, 150
OPPOSITE = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}

Variants = dict[Value, dict[Block, Value]]


class Obstacle(Exception):
    """Why a loop cannot be vectorised, in the user's terms."""


def version_loops(function: Function, unit: Unit) -> None:
    if not function.interruptible:
        return
    loops, changed = graph.innermost_loops(function), False
    unsettled = {loop.header for loop in reversed(loops) if settle(function, loop)}
    if unsettled:
        simplify(function)
        loops = [loop for loop in graph.innermost_loops(function) if loop.header not in unsettled]
    rank = {block: at for at, block in enumerate(function.blocks)}
    headers = {to for block in rank for to in block.successors if rank[to] <= rank[block]}
    for header in headers - unsettled - {loop.header for loop in loops}:
        remark(function, header, "it contains another loop")
    for loop in reversed(loops):  # since copying a loop copies its edges to the next one
        try:
            _split_latch(function, loop)
            edit.repair(function, _Versioning(function, loop, _usual_blocks(loop, unit)).run())
            changed = True
        except Obstacle as obstacle:
            remark(function, loop.header, str(obstacle))
    if loops:
        graph.sort_blocks(function)
    if not changed:
        return
    for loop in counted_loops(function):
        bodies.share_repeats(function, loop)
    simplify(function)
    if sum(bodies.find_extremes(function, loop) for loop in counted_loops(function)):
        simplify(function)


def counted_loops(function: Function) -> list[Loop]:
    loops = graph.innermost_loops(function)
    return [loop for loop in loops if [b.last.attr for b, _ in loop.latches] == ["counted"]]


def remark(function: Function, header: Block, obstacle: str) -> None:
    if site := header.last.site:
        function.remarks.append((site, obstacle))


def step_of(param: Value, again: Value) -> int | None:
    """What a loop adds to a parameter on every turn, if that is a constant and cannot wrap."""
    origin, increments = origin_of(again, lambda value: isinstance(value, Const))
    return _constant(increments) if origin is param and increments else None


def steps_between(builder: Builder, low: Value, high: Value, step: Value, is_strict: bool) -> Value:
    """How often `low` can take a positive step and still be below `high`, or else not above it.
    The count is unsigned, and is right if `low` is so to begin with."""
    gap = builder.emit(ops.SUB, INT, high, low)
    gap = builder.emit(ops.SUB, INT, gap, integer(int(is_strict)))
    if isinstance(step, Const) and step.value == 1:
        return gap
    operands = (builder.emit(ops.CAST, UNSIGNED, value) for value in (gap, step))
    return builder.emit(ops.CAST, INT, builder.emit(ops.DIV, UNSIGNED, *operands))


def _constant(increments: Increments) -> int | None:
    known = [sign * int(by.value) for sign, by in increments if isinstance(by, Const)]
    return sum(known) if len(known) == len(increments) else None


def _split_latch(function: Function, loop: Loop) -> None:
    """A loop whose test comes last gets a block that only goes round again."""
    (source, edge), *others = loop.latches
    if not others and source.last.op is ops.BRANCH:
        builder = Builder(function, source, source.last.site)
        latch = builder.block = builder.new_block()
        builder.jump(loop.header, edge.args)
        edge.target, edge.args = latch, []
        loop.blocks.append(latch)
        loop.latches = [(latch, latch.last.edges[0])]


def _usual_blocks(loop: Loop, unit: Unit) -> list[Block]:
    """The blocks that the copy has. It makes a detour for a rare call, as to grow a list."""
    instrs = [instr for block in loop.blocks for instr in block.instrs]
    if any(instr.op is ops.TRY for instr in instrs):
        raise Obstacle("it handles exceptions")
    if len(instrs) > _LARGEST_LOOP:
        raise Obstacle("its body is too long")
    if len(loop.latches) != 1:
        raise Obstacle(_UNCOUNTED)
    opaque = {b for b in loop.blocks if any(map(_is_opaque, b.instrs))}
    if not opaque:
        return loop.blocks
    reached = graph.postorder(
        [loop.header], lambda b: [s for s in b.successors if s in loop.blocks and s not in opaque]
    )
    is_plain = len(instrs) <= _LARGEST_WITH_DETOURS and all(
        instr.attr.inline in ("cold", "never")
        if instr.op is ops.CALL
        else not (_is_opaque(instr) or instr.effects & ops.COLLECTS or _stores_object(instr, unit))
        for instr in instrs
    )
    if not is_plain or loop.header in opaque or loop.latches[0][0] not in reached:
        raise Obstacle("it calls a function that changes objects or memory")
    return [block for block in loop.blocks if block in reached]


def _is_opaque(instr: Instr) -> bool:
    """Whether it may change any memory."""
    return bool(instr.effects & ops.WRITES) and instr.op.arity is None


def _stores_object(instr: Instr, unit: Unit) -> bool:
    return instr.op is ops.SET_ITEM and bool(unit.layouts.of(instr.args[2].type).pointer_offsets)


_UNCOUNTED = "its turns cannot be counted in advance"


@dataclass(frozen=True)
class _Limit:
    """A test that every turn makes, and that ends the loop once `low` has reached `high`."""

    #: The branch or the check.
    test: Instr
    #: Each is an induction or a fixed value, and what is added to it.
    low: tuple[Value, Increments]
    high: tuple[Value, Increments]
    is_strict: bool
    #: Whether the loop is simply left if it fails at the start. With `!=`, it would go on.
    is_sure: bool = True


class _Versioning:
    def __init__(self, function: Function, loop: Loop, blocks: list[Block]) -> None:
        self.function, self.loop, self.blocks = function, loop, blocks
        self.builder = Builder(function, Block(loop.header.handler), loop.header.last.site)
        self.guards = Guards(self.builder, loop, blocks)
        self._copies: dict[Block, Block] = {}

    def run(self) -> Variants:
        builder, guards, loop = self.builder, self.guards, self.loop
        spine = self._spine()
        exits = [b.last for b in spine if b.last.op is ops.BRANCH and self._may_leave(b)]
        checks = (instr for block in spine for instr in block.instrs if instr.op is ops.CHECK)
        limits = [*filter(None, map(self._limit, exits))]
        limits = limits or [*filter(None, map(self._limit, checks))]
        if not limits:
            raise Obstacle(_UNCOUNTED)
        known = self._known_turns(limits[0]) if len(limits) == len(loop.entries) == 1 else None
        is_short = known is not None and 0 < known <= _FEW_TURNS
        if is_short and len(self.blocks) < len(loop.blocks):  # a detour would start the count again
            raise Obstacle("it has few turns")

        patience = None if is_short else self._add_patience()
        before = guards.enter()
        for _, entry in loop.entries:
            entry.target = before
        total = self._count(limits)
        if is_short:  # one block, left scalar, so that LLVM sees the count and unrolls it
            total = integer(known or 0)
            remark(self.function, loop.header, "it has few turns, so it is unrolled")
        for instr in guards.instrs:
            guards.fixed(instr)
        opener, state = builder.block, [*guards.state.values()]
        start = guards.enter()
        done, goal = start.add_param(INT), start.add_param(INT)
        Builder(self.function, opener).jump(start, [*state, integer(0), total])
        left = builder.emit(ops.EXACT, INT, goal, done, attr="sub")
        turns = total if is_short else self._least(left, integer(TURNS_IN_A_BLOCK))
        builder.emit(ops.POLL, NONE, turns)
        if patience:
            guards.fallback = self._spare_last_turns(start, total)
        guards.prove(turns)
        counted = [limit.test for limit in limits]
        passing = [branch for branch in exits if branch in counted or self._never_leaves(branch)]

        header, variants = self._copy(turns, passing, "short" if is_short else "counted")
        carried = header.params[: len(state)]
        if not is_short:
            done = builder.emit(ops.EXACT, INT, done, turns, attr="add")
            builder.block, finished = builder.fork(builder.compare("lt", done, goal))
            builder.end(ops.JUMP, attr="outer", edges=(Edge(start, [*carried, done, goal]),))
            builder.block = finished
        builder.jump(loop.header, carried)
        self._add_detours(variants, before)
        if not guards.count:  # so the original is reached only to leave the loop
            edit.decide(counted[-1], self._stays_if(counted[-1]))
        elif patience:
            self._try_again(patience, before)
        return variants

    def _add_patience(self) -> Value | None:
        """A loop that looks at neighbours, as `x[i - 1]` does, may fail its guards only because of
        its first or last few turns. It gets a count of the times that it may try them again."""
        guards, loop = self.guards, self.loop
        indexes = (instr.args[0] for instr in guards.instrs if instr.op is ops.INDEX)
        shifted = (origin_of(index, lambda by: isinstance(by, Const)) for index in indexes)
        if not any(by and origin in guards.steps for origin, by in shifted):
            return None
        patience = loop.header.add_param(INT)
        guards.inside.add(patience)
        loop.latches[0][1].args.append(patience)
        for _, entry in loop.entries:
            entry.args.append(integer(_EDGE_TURNS))
        return patience

    def _spare_last_turns(self, start: Block, total: Value) -> Block:
        """A block that tries the guards once more, with the last turns left to the original."""
        builder = Builder(self.function, self.builder.new_block(), self.builder.site)
        retry, (done, goal) = builder.block, start.params[-2:]
        state = [retry.add_param(param.type) for param in self.loop.header.params]
        sooner = builder.emit(ops.EXACT, INT, total, integer(_EDGE_TURNS), attr="sub")
        left = builder.emit(ops.EXACT, INT, total, done, attr="sub")
        builder.block, few = builder.fork(builder.compare("gt", left, integer(_FEW_TURNS)))
        Builder(self.function, few).jump(self.loop.header, [*state[:-1], integer(0)])
        builder.block, hopeless = builder.fork(builder.compare("gt", goal, sooner))
        builder.end(ops.JUMP, attr="outer", edges=(Edge(start, [*state, done, sooner]),))
        Builder(self.function, hopeless).jump(self.loop.header, [*state])
        return retry

    def _try_again(self, patience: Value, before: Block) -> None:
        """After each of its first few turns, the original goes back to the guards."""
        latch, back = self.loop.latches[0]
        builder = Builder(self.function, latch, latch.instrs.pop().site)
        builder.block, onwards = builder.fork(builder.compare("gt", patience, integer(0)))
        less = builder.emit(ops.EXACT, INT, patience, integer(1), attr="sub")
        builder.end(ops.JUMP, attr="outer", edges=(Edge(before, [*back.args[:-1], less]),))
        Builder(self.function, onwards, builder.site).jump(back.target, back.args)

    def _spine(self) -> list[Block]:
        """The blocks that every turn passes through."""
        rank = {block: at for at, block in enumerate(self.loop.blocks)}
        spine, furthest = [], 0
        for block, at in rank.items():
            if furthest <= at:
                spine.append(block)
            furthest = max(furthest, *(rank.get(successor, 0) for successor in block.successors))
        return spine

    def _may_leave(self, block: Block) -> bool:
        return any(successor not in self.loop.blocks for successor in block.successors)

    def _stays_if(self, test: Instr) -> bool:
        return test.op is ops.CHECK or test.edges[0].target in self.loop.blocks

    def _limit(self, instr: Instr) -> _Limit | None:
        guards, test = self.guards, instr.args[0]
        if not isinstance(test, Instr) or test.op is not ops.COMPARE:
            return None
        sides = [
            (v, []) if guards.is_fixed(v) else origin_of(v, guards.is_fixed) for v in test.args
        ]
        if not all(origin in guards.steps or guards.is_fixed(origin) for origin, _ in sides):
            return None
        how = test.attr if self._stays_if(instr) else OPPOSITE[test.attr]
        closing = _constant(self._closing(sides[0][0], sides[1][0]))
        if how in ("gt", "ge") or (how == "ne" and closing == -1):
            sides, closing = sides[::-1], closing and -closing
        if closing is None:  # one side moves by a step that a guard will look at
            counts = how not in ("eq", "ne") and any(guards.is_fixed(v) for v, _ in sides)
        else:
            counts = closing == 1 if how == "ne" else how != "eq" and 0 < closing < MOST_TURNS
        is_sure = how != "ne" and instr.op is ops.BRANCH
        return (
            _Limit(instr, sides[0], sides[1], how not in ("le", "ge"), is_sure) if counts else None
        )

    def _closing(self, low: Value, high: Value) -> Increments:
        steps = self.guards.steps
        return [*steps.get(low, ()), *((-sign, by) for sign, by in steps.get(high, ()))]

    def _known_turns(self, limit: _Limit) -> int | None:
        initial = dict(zip(self.loop.header.params, self.loop.entries[0][1].args, strict=True))
        low, high = (_constant([(1, initial.get(v, v)), *by]) for v, by in (limit.low, limit.high))
        closing = _constant(self._closing(limit.low[0], limit.high[0]))
        if low is None or high is None or closing is None:
            return None
        return len(range(low, high + (not limit.is_strict), closing))

    def _count(self, limits: list[_Limit]) -> Value:
        """How many turns pass all of the tests, which is at least one."""
        builder, guards = self.builder, self.guards
        later: Value = integer(MOST_TURNS)
        for limit in limits:
            low, high = (
                guards.added(guards.state.get(origin) or guards.fixed(origin), increments)
                for origin, increments in (limit.low, limit.high)
            )
            passes = builder.compare("lt" if limit.is_strict else "le", low, high)
            guards.unless(passes) if limit.is_sure else guards.require(passes)
            closing = guards.added(integer(0), self._closing(limit.low[0], limit.high[0]))
            guards.require(builder.compare("gt", closing, integer(0)))
            later = self._least(steps_between(builder, low, high, closing, limit.is_strict), later)
            for (moving, added), (other, _) in ((limit.low, limit.high), (limit.high, limit.low)):
                if guards.is_fixed(other) and not added:
                    guards.bounded.add(moving)
        return builder.emit(ops.EXACT, INT, later, integer(1), attr="add")

    def _least(self, a: Value, b: Value) -> Value:
        return self.builder.emit(ops.INTRINSIC, INT, a, b, attr="umin")

    def _never_leaves(self, branch: Instr) -> bool:
        """Guard a test that moves away from leaving, as that of a list's length does going down."""
        test = branch.args[0]
        if not isinstance(test, Instr) or test.op is not ops.COMPARE:
            return False
        closing = _constant(self._closing(*test.args))
        how = test.attr if self._stays_if(branch) else OPPOSITE[test.attr]
        recedes = closing and closing * (1 if how in ("lt", "le") else -1) < 0
        return bool(recedes) and self.guards.prove_outcome(test, self._stays_if(branch))

    def _copy(self, turns: Value, passing: list[Instr], kind: str) -> tuple[Block, Variants]:
        """Add the copy, and carry on where it has finished its turns."""
        loop, builder, guards = self.loop, self.builder, self.guards
        values: dict[Value, Value] = {}
        copies = self._copies = edit.copy_blocks(self.blocks, values)
        for block, copy in copies.items():
            if block.last in passing:
                edit.decide(copy.last, not self._stays_if(block.last))
        replacements = {values[original]: known for original, known in guards.hoisted.items()}
        for original in [*guards.proven, *guards.ends]:
            twin = values[original]
            if isinstance(twin, Instr) and twin.op in ARITHMETIC - {ops.OVERFLOWS}:
                twin.op, twin.attr = ops.EXACT, operation(twin)
            elif isinstance(twin, Instr):
                known = {ops.INDEX: twin.args[0], ops.CHECK: NOTHING}
                replacements[twin] = known.get(twin.op, boolean(False))

        opener, header = builder.block, builder.new_block()
        self.function.blocks += copies.values()
        carried = [header.add_param(param.type) for param in loop.header.params]
        turn, finished = header.add_param(INT), builder.new_block()
        builder.jump(header, [*guards.state.values(), integer(0)])
        builder.block = header
        onwards = Edge(copies[loop.header], carried)
        builder.end(ops.BRANCH, builder.compare("lt", turn, turns), edges=(onwards, Edge(finished)))
        latch = builder.block = copies[loop.latches[0][0]]
        again = [*latch.instrs.pop().edges[0].args]
        again.append(builder.emit(ops.EXACT, INT, turn, integer(1), attr="add"))
        builder.end(ops.JUMP, attr=kind, edges=(Edge(header, again),))

        fast = [header, *copies.values()]
        edit.substitute(fast, replacements)
        for block in fast:
            block.instrs = [instr for instr in block.instrs if instr not in replacements]
        bodies.carry_fields(opener, fast, replacements)
        builder.block = finished
        return header, {
            value: {block: value, copy: edit.resolve(values[value], replacements)}
            for block, copy in copies.items()
            for value in (*block.params, *block.instrs[:-1])
        }

    def _add_detours(self, variants: Variants, before: Block) -> None:
        """After a rare call, a plain copy of the body finishes the turn, and all starts afresh."""
        rare = [block for block in self.loop.blocks if block not in self.blocks]
        rest = graph.postorder(
            rare, lambda b: [s for s in b.successors if s in self.loop.blocks[1:]]
        )
        detours = {}
        for block in rest:  # one by one, so that repairing SSA connects their values
            values: dict[Value, Value] = {}
            detours[block] = copy = edit.copy_blocks([block], values)[block]
            for original, twin in values.items():
                variants.setdefault(original, {block: original})[copy] = twin
        self.function.blocks += detours.values()
        for block in (*self._copies.values(), *detours.values()):
            for edge in block.last.edges:
                if edge.target is self.loop.header:
                    edge.target, block.last.attr = before, "outer"
                edge.target = detours.get(edge.target, edge.target)
