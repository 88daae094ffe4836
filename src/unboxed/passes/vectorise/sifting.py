"""Runs a loop whose turns mostly do nothing in two steps, where gathers and scatters are slow.

Vectors test the condition for a few thousand turns, and list those that pass. Then a scalar copy of
the body does the listed turns, with no branch to mispredict and no lane wasted.
"""

from __future__ import annotations

from typing import NamedTuple

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Value, integer
from unboxed.passes.loops import Obstacle
from unboxed.passes.vectorise.body import Body
from unboxed.passes.vectorise.linear import Linear
from unboxed.passes.vectorise.overlap import Replan, conflicts, independent
from unboxed.passes.vectorise.plan import Plan
from unboxed.types import BOOL, INT, NONE, POINTER, Scalar
from unboxed.types.machine import U16

# Changing step costs as much as a few hundred turns, so fewer than these are not worth it.
_FEWEST_TURNS, _MOST_TURNS = 2048, 8192
# Their entries fill exactly one register. LLVM miscompiles a compress of more.
_LANES = 32
_COMPRESS = "experimental.vector.compress"
_ENTRY = Scalar.by_class[U16]
_ENTRY_SIZE = _ENTRY.bits // 8


class Sifted(NamedTuple):
    """Where the listed turns are done, and what the loop's parameters are by then."""

    block: Block
    state: list[Value]


def sift(builder: Builder, body: Body) -> Sifted | None:
    """If that suits the loop, do some turns so. Carries on where they were too few or too busy."""
    plan = body.plan
    is_scattered = any(a.place.indexed and not a.place.indexed.packed for a in body.accesses)
    tested = [a for a in body.accesses if a.stored or a.instr in plan.body[0].instrs]
    if not is_scattered or plan.is_inexact or not all(a.place.is_bounded for a in tested):
        return None
    if (idle := _idle_edge(plan)) is None or _has_checked_test(body):
        return None
    try:
        pairs = [pair for pair in conflicts(tested, plan, _MOST_TURNS) if not pair[1].stored]
    except (Obstacle, Replan):
        return None
    left = builder.emit(ops.EXACT, INT, plan.stop, plan.counter, attr="sub")
    is_long = builder.compare("ge", left, integer(_FEWEST_TURNS))
    is_safe = independent(builder, pairs, plan, _MOST_TURNS)
    builder.block, onwards = builder.fork(builder.emit(ops.AND, BOOL, is_long, is_safe))

    turns = builder.emit(ops.AND, INT, left, integer(-_LANES))
    turns = builder.emit(ops.INTRINSIC, INT, turns, integer(_MOST_TURNS), attr="smin")
    sifter = _Sifter(builder, plan, idle)
    count = sifter.list_turns(Body(builder, plan, _LANES, onwards, body.layouts), turns)
    most = builder.emit(ops.SUB, INT, turns, builder.emit(ops.SHR, INT, turns, integer(2)))
    sparse = builder.new_block()
    builder.end(ops.BRANCH, builder.compare("lt", count, most), edges=(Edge(sparse), Edge(onwards)))
    builder.block = sparse
    state = sifter.do_turns(count, turns)
    finished, builder.block = builder.block, onwards
    return Sifted(finished, state)


def _has_checked_test(body: Body) -> bool:
    """Whether the vector form of the first condition holds only for some operands."""
    builder = Builder(body.builder.function, body.builder.new_block())
    trial = Body(builder, body.plan, _LANES, builder.block, body.layouts)
    trial.first_test({param: param for param in body.plan.steps})
    trial.test_checks()
    return trial.has_checks or bool(trial.assumed)


def _idle_edge(plan: Plan) -> Edge | None:
    """The way from a turn's first test straight to its end, if nothing but inductions change."""
    first, last = plan.body[0], plan.body[-1]
    if first.last.op is not ops.BRANCH or plan.searches or plan.delayed or plan.fields:
        return None
    if any(i.effects & (ops.WRITES | ops.FAILS) for i in (*first.instrs, *last.instrs)):
        return None
    others = [param for param in plan.again if param not in plan.steps]
    if any(value in others for instr in first.instrs for value in instr.args):
        return None
    for edge in first.last.edges:
        passed = dict(zip(edge.target.params, edge.args, strict=True))
        if edge.target is last and all(passed.get(plan.again[p]) is p for p in others):
            return edge
    return None


class _Sifter:
    def __init__(self, builder: Builder, plan: Plan, idle: Edge) -> None:
        self.builder, self.plan, self.idle = builder, plan, idle
        self.list = builder.emit(ops.SCRATCH, POINTER, attr=_MOST_TURNS * _ENTRY_SIZE)

    def _after(self, turns: Value) -> dict[Value, Value]:
        """Each induction, some turns on."""
        return {
            param: (Linear.of(param) + step * Linear.of(turns)).emit(self.builder)
            for param, step in self.plan.steps.items()
        }

    def _entry(self, at: Value) -> Value:
        distance = self.builder.emit(ops.MUL, INT, at, integer(_ENTRY_SIZE))
        return self.builder.emit(ops.OFFSET, POINTER, self.list, distance)

    def list_turns(self, body: Body, turns: Value) -> Value:
        """List the busy ones among the next turns, and give their number."""
        builder, test = self.builder, self.plan.body[0].last
        header, numbers = builder.new_block(), body.wide(_ENTRY)
        builder.jump(header, [integer(0), integer(0), Const(numbers, tuple(range(body.count)))])
        builder.block = header
        done, count, lanes = map(header.add_param, (INT, INT, numbers))
        builder.block, finished = builder.fork(builder.compare("lt", done, turns))
        busy = body.first_test(self._after(done))
        busy = body.invert(busy) if self.idle is test.edges[0] else busy
        listed = builder.emit(
            ops.TARGET_INTRINSIC, numbers, lanes, busy, Const(numbers, 0), attr=_COMPRESS
        )
        operands = self._entry(count), listed, body.every, NOTHING
        builder.emit(ops.STORE_LANES, NONE, *operands, attr="sifted")
        again = [
            builder.emit(ops.EXACT, INT, done, integer(body.count), attr="add"),
            builder.emit(ops.ADD, INT, count, body.count_of(busy)),
            body.apply(ops.ADD, lanes, Const(numbers, body.count)),
        ]
        builder.end(ops.JUMP, attr="vector", edges=(Edge(header, again),))
        builder.block = finished
        return count

    def do_turns(self, count: Value, turns: Value) -> list[Value]:
        """Do the listed turns, and give the loop's parameters as they are after all of them."""
        builder, plan = self.builder, self.plan
        others = [param for param in plan.again if param not in plan.steps]
        header = builder.new_block()
        builder.jump(header, [integer(0), *others])
        builder.block, at = header, header.add_param(INT)
        carried = {param: header.add_param(param.type) for param in others}
        builder.block, finished = builder.fork(builder.compare("lt", at, count))
        entry = builder.emit(ops.LOAD, _ENTRY, self._entry(at), NOTHING, attr="sifted")
        values = carried | self._after(builder.emit(ops.CAST, INT, entry))
        copies: dict[Block, Block] = edit.copy_blocks(plan.body, values)
        builder.function.blocks += copies.values()
        builder.jump(copies[plan.body[0]])

        builder.block = copies[plan.body[0]]
        busy = builder.block.instrs.pop().edges[self.idle is plan.body[0].last.edges[0]]
        builder.end(ops.JUMP, edges=(busy,))
        builder.block = copies[plan.body[-1]]
        builder.block.instrs.pop()
        again = [builder.emit(ops.EXACT, INT, at, integer(1), attr="add")]
        again += [values.get(plan.again[param], plan.again[param]) for param in others]
        builder.end(ops.JUMP, attr="sifted", edges=(Edge(header, again),))
        builder.block = finished
        state = carried | self._after(turns)
        return [state[param] for param in plan.again]
