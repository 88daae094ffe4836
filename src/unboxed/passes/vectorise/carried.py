"""What a vector loop carries between its turns for each parameter, and how that starts and ends."""

from __future__ import annotations

from dataclasses import replace

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Const, Instr, Value, integer
from unboxed.passes.loops import Obstacle
from unboxed.passes.vectorise.lanes import NOT_NUMBERS
from unboxed.passes.vectorise.linear import Linear
from unboxed.passes.vectorise.memory import is_compact, touch_compact
from unboxed.passes.vectorise.overlap import Access
from unboxed.passes.vectorise.plan import EXTREMES, NEEDS_A_STORE, Plan, unwrapped
from unboxed.types import BOOL, INT, Scalar, Type
from unboxed.types.vectors import Vector, lane_of

# A checked total starts within 2**TOTAL_BITS, and each lane's share stays within 2**SHARE_BITS.
# Then no partial sum in any order overflows. A bias makes the shares cheap to test.
TOTAL_BITS, SHARE_BITS = 61, 55

#: For each parameter, or delayed load, that changes: what stands for it.
State = dict[Value, list[Value]]


class Carried:
    def __init__(self, builder: Builder, plan: Plan, lanes: int) -> None:
        self.builder, self.plan, self.lanes = builder, plan, lanes
        scalars = [*plan.steps, *plan.cursors]
        self.types: dict[Value, list[Type]] = {param: [INT] for param in scalars}
        for value in (*plan.totals, *plan.delayed):
            if not isinstance(value.type, Scalar):
                raise Obstacle(NOT_NUMBERS)
            self.types[value] = [Vector(value.type, lanes)]
        # Each lane keeps the last vector turn that set a result, and what it set, unless that
        # is an induction, which follows from the turn.
        self._inductions: dict[Value, Value] = {}
        for param, chain in plan.results.items():
            settings = plan.settings(chain, plan.again[param], plan.vector_edges())
            numbers = [*map(unwrapped, settings)]
            if len(numbers) == 1 and numbers[0] in plan.steps:
                self._inductions[param] = numbers[0]
                self.types[param] = [Vector(INT, lanes)]
            elif numbers:
                self.types[param] = [Vector(INT, lanes), Vector(numbers[0].type, lanes)]

    def new_state(self) -> State:
        """Parameters of the current block."""
        add = self.builder.block.add_param
        return {value: [*map(add, types)] for value, types in self.types.items()}

    def flat(self, state: State) -> list[Value]:
        return [part for value in self.types for part in state[value]]

    def _bias(self, total: Value) -> int:
        return 1 << SHARE_BITS if total in self.plan.additions.values() else 0

    def initial(self, accesses: list[Access]) -> State:
        return {value: self._initial(value, accesses) for value in self.types}

    def _initial(self, value: Value, accesses: list[Access]) -> list[Value]:
        held, how = self.types[value][-1], self.plan.totals.get(value)
        if value in self.plan.results:
            unfound: list[Value] = [Const(Vector(INT, self.lanes), -1), Const(held, 0)]
            return unfound[: len(self.types[value])]
        if isinstance(value, Instr):
            return [self._stored_before(next(a for a in accesses if a.instr is value))]
        if getattr(value.type, "kind", "") == "float" and how:
            return [Const(held, -0.0 if how == "add" else 1.0)]
        if how in ("add", "xor", "mul"):
            return [Const(held, 1 if how == "mul" else self._bias(value))]
        return [self.builder.emit(ops.SPLAT, held, value) if isinstance(held, Vector) else value]

    def _stored_before(self, load: Access) -> Value:
        """The last lanes hold what the scalar turns just before have stored."""
        if not is_compact(load):
            raise Obstacle(NEEDS_A_STORE)
        unused = self.lanes - self.plan.delayed[load.instr][1]
        mask = Const(Vector(BOOL, self.lanes), tuple(at >= unused for at in range(self.lanes)))
        start = load.place.offset - load.step * Linear.of(unused)
        return touch_compact(self.builder, replace(load, mask=mask), start.emit(self.builder))

    def final(self, param: Value, state: State) -> Value:
        """The parameter, as the scalar loop would have it by now."""
        builder, plan = self.builder, self.plan
        if param not in state:
            return param
        if param in plan.results:
            return self._latest(param, *state[param])
        (lanes,) = state[param]
        if param in plan.delayed:
            return builder.emit(ops.GET_LANE, param.type, lanes, integer(self.lanes - 1))
        if (how := plan.totals.get(param)) is None:
            return lanes
        if how in EXTREMES:
            return builder.emit(ops.REDUCE, param.type, lanes, attr=how[1:])
        share = builder.emit(ops.REDUCE, param.type, lanes, attr=how)
        if bias := self._bias(param):
            share = builder.emit(ops.SUB, INT, share, integer(bias * self.lanes))
        return builder.emit(ops.BY_NAME[how], param.type, param, share)

    def _latest(self, param: Value, turns: Value, *values: Value) -> Value:
        builder = self.builder
        last = builder.emit(ops.REDUCE, INT, turns, attr="max")
        is_last = builder.emit(
            ops.COMPARE,
            Vector(BOOL, self.lanes),
            turns,
            builder.emit(ops.SPLAT, turns.type, last),
            attr="eq",
        )
        numbers = Const(turns.type, tuple(range(self.lanes)))
        lane = builder.emit(ops.SELECT, turns.type, is_last, numbers, Const(turns.type, 0))
        lane = builder.emit(ops.REDUCE, INT, lane, attr="max")
        if induction := self._inductions.get(param):
            later = Linear.of(last) + Linear.of(lane) - Linear.of(self.plan.counter)
            value = (Linear.of(induction) + self.plan.steps[induction] * later).emit(builder)
        else:
            value = builder.emit(ops.GET_LANE, lane_of(values[0].type), values[0], lane)
        if value.type != param.type:
            value = builder.emit(ops.WRAP, param.type, value)
        return builder.emit(
            ops.SELECT, param.type, builder.compare("lt", last, integer(0)), param, value
        )
