"""Emits one vector turn of a loop. Branches become masks, and stores wait until the end."""

from __future__ import annotations

from dataclasses import replace

from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Instr, Value, integer
from unboxed.passes.fastmath import Approximate
from unboxed.passes.guards import UNSIGNED, operation
from unboxed.passes.loops import TURNS_IN_A_BLOCK, Obstacle
from unboxed.passes.vectorise.carried import SHARE_BITS, State
from unboxed.passes.vectorise.functions import FUNCTIONS, approximate
from unboxed.passes.vectorise.lanes import ADDEND_BITS, BYTE, NOT_NUMBERS, shuffled
from unboxed.passes.vectorise.linear import Linear
from unboxed.passes.vectorise.memory import Memory
from unboxed.passes.vectorise.overlap import later_turns
from unboxed.passes.vectorise.plan import MOST_TERMS, unwrapped
from unboxed.passes.vectorise.shapes import Indexed, Packed, Shape, Tagged
from unboxed.types import INT, Pointer, Record, Scalar, Static

_LANEWISE = (
    *(ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.SHR, ops.NEG),
    *(ops.COMPARE, ops.CAST, ops.BITCAST, ops.INTRINSIC, ops.SCALE),
)
# Terms this small cannot take a lane's share of a total far in a block of turns.
_HARMLESS_BITS = SHARE_BITS - (TURNS_IN_A_BLOCK * MOST_TERMS).bit_length()


class Body(Memory):
    def emit(self, state: State, turns: Value | None = None) -> State:
        """Emit all but the stores of a turn, or of a part of one, and give the state after it."""
        plan, self._state = self.plan, state
        self._masks: dict[Edge, Value] = {}
        self._results = {param: state[param] for param in plan.results if param in state}
        self._moved: dict[Value, Indexed] = {}
        self.current = {param: state[param][0] for param in (*plan.steps, *plan.cursors)}
        if turns:
            self.live = self.first_lanes(turns)
        for param in plan.header.params:
            if param in plan.totals:
                self.shapes[param] = state[param][0]
            else:
                self.shapes[param] = Linear.of(param) if param.type is INT else param
        waiting: dict[Edge, Value] = {}
        for block in plan.vector_blocks():
            self._enter(block, waiting)
            for value in plan.schedule() if block is plan.body[0] else block.instrs[:-1]:
                if value in plan.delayed:
                    self._delay(value)
                if isinstance(value, Instr) and value not in plan.skipped:
                    self.shapes[value] = self._translate(value)
            self._leave_block(block, waiting)
            self._masks |= waiting
        after = {value: self._next(value, turns or integer(self.count)) for value in state}
        self.keep_apart()
        self.test_checks()
        return after

    def first_test(self, inductions: dict[Value, Value]) -> Value:
        """Emit only what leads to a turn's first branch, and give its condition."""
        self.current, first = inductions, self.plan.body[0]
        self.shapes = {param: Linear.of(param) for param in inductions}
        for instr in first.instrs[:-1]:
            self.shapes[instr] = self._translate(instr)
        return self.vector(first.last.args[0])

    def _next(self, value: Value, turns: Value) -> list[Value]:
        plan, builder, before = self.plan, self.builder, self._state[value]
        if value in plan.delayed:
            return [self.vector(plan.delayed[value][0])]
        if value in plan.steps:
            moved = builder.emit(ops.MUL, INT, plan.steps[value].emit(builder), turns)
            return [builder.emit(ops.ADD, INT, before[0], moved)]
        if value in plan.cursors:
            return [builder.emit(ops.ADD, INT, before[0], self._steps_taken(value))]
        again = plan.again[value]
        after = self._result(value, again) if value in plan.results else [self.vector(again)]
        return [self.choose(self.live, new, old) for new, old in zip(after, before, strict=True)]

    def _delay(self, value: Value) -> None:
        source, turns = self.plan.delayed[value]
        before, now = self._state[value][0], self.vector(source)
        picks = tuple(range(self.count - turns, 2 * self.count - turns))
        lanes = self.builder.emit(ops.SHUFFLE, now.type, before, now, attr=picks)
        self.shapes[value] = self.relayed[value] = lanes

    def _result(self, param: Value, value: Value) -> list[Value]:
        """For each lane, the last vector turn that set a result, and what it set."""
        if value in self._results:
            return self._results[value]
        if value not in self.plan.results[param]:
            turn = self.as_vector(self.current[self.plan.counter])
            return [turn, self.vector(unwrapped(value))][: len(self._state[param])]
        if isinstance(value, Instr):
            choices = [(self.every, value.args[2]), (self.vector(value.args[0]), value.args[1])]
        else:
            choices = [
                (self._masks[e], v) for e, v in self.plan.incoming(value) if e in self._masks
            ]
        result = self._result(param, choices[0][1])
        for mask, choice in choices[1:]:
            pairs = zip(self._result(param, choice), result, strict=True)
            result = [self.choose(mask, new, old) for new, old in pairs]
        self._results[value] = result
        return result

    def shape(self, value: Value) -> Shape:
        if value not in self.plan.cursors:
            return super().shape(value)
        if value not in self._moved:
            self._moved[value] = self._positions_of(Linear.of(value))
        packed = self._moved[value].packed
        if packed and packed.mask is not self.mask:
            raise Obstacle("each turn needs a count from the turn before")
        return self._moved[value]

    def _positions_of(self, cursor: Linear) -> Indexed:
        """A cursor in each lane, if it steps in those that are active."""
        before = self.cast(self.mask, BYTE)
        for power in range(-1, (self.count - 1).bit_length()):
            by = 1 << max(power, 0)
            picks = [self.count] * by + list(range(self.count - by))
            moved = shuffled(self.builder, before, picks)
            before = moved if power < 0 else self.apply(ops.ADD, before, moved)
        lanes = self.apply(ops.ADD, self.as_vector(self.first_lane(cursor)), self.cast(before, INT))
        ends = cursor, cursor + later_turns(self.plan)
        return Indexed(lanes, ends, Packed(self.mask, cursor, Linear.of(1)))

    def _steps_taken(self, cursor: Value) -> Value:
        packed = self._moved[cursor].packed
        assert packed
        return self.count_of(packed.mask)

    def _enter(self, block: Block, waiting: dict[Edge, Value]) -> None:
        incoming = [(edge, waiting.pop(edge)) for edge in list(waiting) if edge.target is block]
        self.mask = self.live
        if waiting:  # some lanes are on their way past this block
            self.mask = incoming[0][1]
            for _, mask in incoming[1:]:
                self.mask = self.apply(ops.OR, self.mask, mask)
        for at, param in enumerate(block.params):
            if param not in self.plan.skipped:
                shape = self.shape(incoming[0][0].args[at])
                for edge, mask in incoming[1:]:
                    shape = self.select(mask, self.shape(edge.args[at]), shape, param.type)
                self.shapes[param] = shape

    def _leave_block(self, block: Block, waiting: dict[Edge, Value]) -> None:
        last = block.last
        kept = [edge for edge in last.edges if edge not in self.plan.scalar_edges]
        if last.op is not ops.BRANCH:
            waiting[kept[0]] = self.mask
            return
        condition = self.vector(last.args[0])
        outcomes = dict(zip(last.edges, (condition, self.invert(condition)), strict=True))
        if len(kept) == 1:
            self.require(outcomes[kept[0]])
            waiting[kept[0]] = self.mask
        else:
            waiting.update({edge: self.apply(ops.AND, self.mask, outcomes[edge]) for edge in kept})

    def _translate(self, instr: Instr) -> Shape:
        op, args = instr.op, [self.shape(value) for value in instr.args]
        if op in (ops.CHECKED, ops.EXACT, ops.ADD, ops.SUB, ops.MUL) and (
            shape := self._structured(instr, *args)
        ):
            return shape
        match op:
            case ops.MAKE:
                return tuple(args)
            case ops.EXTRACT:
                assert isinstance(instr.args[0].type, Record)
                return self.parts(args[0])[instr.args[0].type.names.index(instr.attr)]
            case ops.WRAP if isinstance(instr.args[0].type, Scalar | Static):
                return Tagged({instr.args[0].type: (self.every, args[0])})
            case ops.IS:
                return self.holds(args[0], instr.attr)
            case ops.UNWRAP:
                return self.unwrap(args[0], instr.type)
            case ops.BITCAST if isinstance(instr.type, Pointer):
                return self.raw_place(instr.args[0])
            case ops.OFFSET:
                return self.offset(instr, args[1])
            case ops.LOAD | ops.STORE | ops.GET_ITEM | ops.SET_ITEM:
                return self.access(instr)
            case ops.CALL_MATH if isinstance(instr.attr, Approximate):
                return approximate(self, instr.attr, self.as_vector(args[0]))
            case ops.CALL_MATH:
                unless = ", which has a vector form only under `fastmath=True`"
                raise Obstacle(f"it calls `{instr.attr}`{unless * (instr.attr in FUNCTIONS)}")
            case ops.CALL:
                raise Obstacle(
                    f"it calls `{instr.attr.name.partition('.')[0]}`, which is not inlined"
                )
            case ops.SELECT:
                return self._select(instr, self.as_vector(args[0]), args[1], args[2])
            case ops.INDEX:
                return self._index(*args)
        if op not in (*_LANEWISE, ops.EXACT, ops.CHECKED, ops.OVERFLOWS, ops.CHECK, ops.REM):
            raise Obstacle(NOT_NUMBERS)
        result = self._arithmetic(instr, *map(self.as_vector, args))
        if held := self.plan.unchanging.get(instr):
            self.require(self.compare("eq", result, self.vector(held)))
            return self.shape(held)
        return result

    def _structured(self, instr: Instr, a: Shape, b: Shape) -> Shape | None:
        if instr.op is ops.CHECKED and instr not in self.plan.cursors.values():
            if instr.attr == "mul" or not (isinstance(a, Linear) and isinstance(b, Linear)):
                return None
            for operand in (a, b):
                self.bound(self.as_vector(operand), ADDEND_BITS - 1)
        return self.structured(operation(instr), a, b)

    def _select(self, instr: Instr, condition: Value, a: Shape, b: Shape) -> Shape:
        if instr not in self.plan.scalar_outcomes:
            return self.select(condition, a, b, instr.type)
        changes = self.plan.scalar_outcomes[instr]
        self.require(self.invert(condition) if changes else condition)
        return b if changes else a

    def _arithmetic(self, instr: Instr, *args: Value) -> Value:
        op, held = instr.op, instr.type
        if op is ops.CHECK:
            self.require(args[0])
            return NOTHING
        if instr in self.plan.additions:
            share = self.apply(ops.BY_NAME[instr.attr], *args)
            if min(map(self.known_bits, args)) > _HARMLESS_BITS:
                self.require_below(share, SHARE_BITS + 1, self.mask)
            return share
        if op in (ops.CHECKED, ops.OVERFLOWS):
            if instr.args[0].type is not INT:
                raise Obstacle("it tests narrow ints for overflow")
            result = self.checked(instr.attr, *args)
            return result if op is ops.CHECKED else Const(self.every.type, False)
        if op in (ops.DIV, ops.REM) and isinstance(held, Scalar) and held.kind != "float":
            return self.divide(op, held, *args)
        if op is ops.EXACT:
            return self.apply(ops.BY_NAME[instr.attr], *args)
        if op is ops.INTRINSIC and instr.attr == "expect":
            return args[0]
        return self.builder.emit(op, self.wide(held), *args, attr=instr.attr)

    def _index(self, index: Shape, length: Shape) -> Shape:
        """A negative index is right, but rare, so the scalar loop deals with it."""
        if not isinstance(length, Linear) or self.step(length).terms:
            raise Obstacle("it indexes a different sequence on each turn")
        lanes, packed = self.as_vector(index), getattr(index, "packed", None)
        if packed and packed.mask is self.mask and packed.stride.constant == 1:
            first, builder = self.first_lane(packed.first), self.builder
            last = builder.emit(ops.SUB, INT, self.first_lane(length), self.count_of(self.mask))
            self.refuse(builder.compare("lt", first, integer(0)))
            self.refuse(builder.compare("gt", first, last))
        else:
            unsigned = (self.cast(vector, UNSIGNED) for vector in (lanes, self.as_vector(length)))
            self.require(self.compare("lt", *unsigned))
        ends = Linear.of(0), length - Linear.of(1)
        if isinstance(index, Indexed):
            return replace(index, ends=ends)
        return index if isinstance(index, Linear) else Indexed(lanes, ends)
