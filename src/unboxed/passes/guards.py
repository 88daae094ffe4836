"""Builds the tests, ahead of a loop, that let a copy of it run without its checks.

They evaluate what does not change, and the first and last values of what changes in step with the
turns. If all is in range there, it is in range between. A guard that fails leads to the original.
"""

from __future__ import annotations

from collections.abc import Callable

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.graph import Loop
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Instr, Value, boolean, integer
from unboxed.passes.conditions import orders_in
from unboxed.types import BOOL, INT, Scalar
from unboxed.types.machine import U64

UNSIGNED = Scalar.by_class[U64]
ARITHMETIC = {ops.CHECKED, ops.EXACT, ops.OVERFLOWS, ops.ADD, ops.SUB, ops.MUL}

#: Values that are added to another, each with its sign.
Increments = list[tuple[int, Value]]


def operation(instr: Instr) -> str:
    named = instr.op in (ops.CHECKED, ops.EXACT, ops.OVERFLOWS, ops.INTRINSIC)
    return str(instr.attr if named else instr.op.name)


def origin_of(value: Value, is_fixed: Callable[[Value], object]) -> tuple[Value, Increments]:
    """An int as another one, and the fixed ints that are added to that without wrapping."""
    increments: Increments = []
    while isinstance(value, Instr) and value.op in (ops.CHECKED, ops.EXACT) and value.attr != "mul":
        start, by = value.args
        if not is_fixed(by):
            if value.attr == "sub" or not is_fixed(start):
                break
            start, by = by, start
        increments.append((1 if value.attr == "add" else -1, by))
        value = start
    return value, increments


def identity(instr: Instr, args: list[Value]) -> tuple[object, ...]:
    """Equal for two instructions that do the same with these operands."""
    operands = (value.identity if isinstance(value, Const) else value for value in args)
    return instr.op, instr.type, type(instr.attr), instr.attr, *operands


def place_of(instr: Instr) -> tuple[object, object]:
    """The field, or the items, that an instruction reads or writes."""
    return (instr.args[0].type if instr.args else None), instr.attr


def _is_descriptor(load: Instr) -> bool:
    """Whether it reads a shared Python object's own size or pointer, which is always there."""
    match load.args[0]:
        case Instr(op=ops.OFFSET, args=[Instr(op=ops.EXTRACT), Const()]):
            return bool(load.attr == "array fields")
    return False


class Guards:
    def __init__(self, builder: Builder, loop: Loop, blocks: list[Block]) -> None:
        self.builder, self.header = builder, loop.header
        self.instrs = [instr for block in blocks for instr in block.instrs[:-1]]
        self.inside = {v for block in loop.blocks for v in (*block.params, *block.instrs)}
        orders = orders_in(loop)
        #: For each index, what is known whenever it is reached.
        self._orders = {i: orders[b] for b in blocks for i in b.instrs if i.op is ops.INDEX}
        self.writes: dict[object, list[Instr]] = {}
        for instr in self.instrs:
            if instr.effects & ops.WRITES:
                self.writes.setdefault(place_of(instr), []).append(instr)
        #: What the loop's parameters are at the point that is being built.
        self.state: dict[Value, Value] = {}
        self.count = 0
        #: Where a guard that fails leads.
        self.fallback = loop.header
        #: For each value that does not change, its copy before the loop.
        self.hoisted: dict[Value, Value] = {}
        #: For each induction, what a turn adds to it, and those that a test keeps in range.
        self.steps: dict[Value, Increments] = {}
        self.bounded: set[Value] = set()
        #: The values that change in step with the turns, and both ends of those that were needed.
        self.linear: set[Value] = set()
        self.ends: dict[Value, tuple[Value, Value]] = {}
        self.proven: list[Instr] = []
        self._later_turns: Value = integer(0)
        self._emitted: dict[object, Value] = {}
        self._fixed: set[Value] = set()
        for instr in self.instrs:
            if all(map(self.is_fixed, instr.args)) and self._can_hoist(instr):
                self._fixed.add(instr)
        for param, again in zip(self.header.params, loop.latches[0][1].args, strict=True):
            origin, increments = origin_of(again, self.is_fixed)
            if origin is param and increments:
                self.steps[param] = increments

    def enter(self) -> Block:
        """Carry on in a new block, which takes what the loop's header takes."""
        block = self.builder.block = self.builder.new_block()
        self.state = {param: block.add_param(param.type) for param in self.header.params}
        return block

    def is_fixed(self, value: Value) -> bool:
        return value in self._fixed or value not in self.inside

    def _can_hoist(self, instr: Instr) -> bool:
        match instr.op:
            case ops.CHECKED | ops.CHECK | ops.INDEX:
                return True
            case ops.DIV | ops.REM:
                divisor = instr.args[1]
                return isinstance(divisor, Const) and divisor.type is INT and divisor.value > 0
            case ops.GET_ITEM:
                position = instr.args[1]
                is_checked = position in self._fixed and getattr(position, "op", None) is ops.INDEX
                return is_checked and place_of(instr) not in self.writes
            case ops.LOAD:
                return _is_descriptor(instr) and place_of(instr) not in self.writes
            case ops.GET:  # a guard can tell this object from those that are written
                owners = [write.args[0] for write in self.writes.get(place_of(instr), ())]
                return all(o not in self.inside and o is not instr.args[0] for o in owners)
        return instr.effects == ops.PURE

    def unless(self, condition: Value) -> None:
        """Leave unless the condition holds."""
        passed = self.builder.new_block()
        failed = Edge(self.fallback, [*self.state.values()])
        self.builder.end(ops.BRANCH, condition, edges=(Edge(passed), failed))
        self.builder.block = passed

    def require(self, condition: Value, outcome: bool = True) -> None:
        condition = self.builder.emit(ops.XOR, BOOL, condition, boolean(not outcome))
        if not (isinstance(condition, Const) and condition.value):
            self.unless(condition)
            self.count += 1

    def _exactly(self, how: str, a: Value, b: Value) -> Value:
        self.require(self.builder.emit(ops.OVERFLOWS, BOOL, a, b, attr=how), False)
        return self.builder.emit(ops.EXACT, INT, a, b, attr=how)

    def _within(self, position: Value, length: Value) -> None:
        unsigned = (self.builder.emit(ops.CAST, UNSIGNED, value) for value in (position, length))
        self.require(self.builder.compare("lt", *unsigned))

    def fixed(self, value: Value) -> Value:
        """A value that does not change, as it is before the loop."""
        if isinstance(value, Instr) and value in self._fixed and value not in self.hoisted:
            args = [self.fixed(arg) for arg in value.args]
            key = identity(value, args)
            if key not in self._emitted:
                self._emitted[key] = self._hoist(value, args)
            self.hoisted[value] = self._emitted[key]
        return self.hoisted.get(value, value)

    def _hoist(self, instr: Instr, args: list[Value]) -> Value:
        builder = self.builder
        match instr.op:
            case ops.CHECKED:
                return self._exactly(instr.attr, *args)
            case ops.EXACT:  # which a test inside the loop may be all that ensures
                return builder.emit(ops.BY_NAME[instr.attr], INT, *args)
            case ops.CHECK:
                self.require(args[0])
                return NOTHING
            case ops.INDEX:
                is_negative = builder.compare("lt", args[0], integer(0))
                from_end = builder.emit(ops.ADD, INT, *args)
                position = builder.emit(ops.SELECT, INT, is_negative, from_end, args[0])
                self._within(position, args[1])
                return position
            case ops.GET:
                for owner in {write.args[0]: 0 for write in self.writes.get(place_of(instr), ())}:
                    self.require(builder.compare("ne", args[0], owner))
        return builder.emit(instr.op, instr.type, *args, attr=instr.attr)

    def added(self, start: Value, increments: Increments) -> Value:
        """A sum that wraps. If the loop checks it, a later guard finds that out."""
        for sign, by in increments:
            start = self.builder.emit(ops.ADD if sign > 0 else ops.SUB, INT, start, self.fixed(by))
        return start

    def step(self, induction: Value) -> Value:
        (sign, by), *others = self.steps[induction]
        total = self.fixed(by) if sign > 0 else self._exactly("sub", integer(0), self.fixed(by))
        for sign, by in others:
            total = self._exactly("add" if sign > 0 else "sub", total, self.fixed(by))
        return total

    def prove(self, turns: Value) -> None:
        """Guard both ends of each check whose operands are linear, for this many turns."""
        self._later_turns = self.builder.emit(ops.EXACT, INT, turns, integer(1), attr="sub")
        self.linear = set(self.steps)
        for instr in self.instrs:
            if instr not in self._fixed:
                self._prove(instr)

    def _prove(self, instr: Instr) -> None:
        moving = [value in self.linear for value in instr.args]
        if instr.op is ops.CHECK and self.prove_outcome(instr.args[0], True):
            self.proven.append(instr)
        if not any(moving) or not self._are_linear(instr):
            return
        if instr.op is ops.INDEX and not moving[1]:
            self._prove_index(instr)
            self.proven.append(instr)
            self.linear.add(instr)
        elif instr.op in ARITHMETIC and not (operation(instr) == "mul" and all(moving)):
            if instr.op is not ops.OVERFLOWS:
                self.linear.add(instr)
            if instr.op in (ops.CHECKED, ops.OVERFLOWS):
                self._ends(instr)
                self.proven.append(instr)

    def _prove_index(self, index: Instr) -> None:
        """A turn that a test keeps away from the index need not have it in range."""
        ends, length = self._ends(index.args[0]), self.fixed(index.args[1])
        least, most = [], []
        for low, high, gap in self._orders[index]:
            least += self._bound(index.args[0], high, low, gap)
            most += self._bound(index.args[0], low, high, -gap)
        if not least and not most:
            for end in ends:
                self._within(end, length)
            return
        lowest = self._extreme("smax", self._extreme("smin", *ends), *least)
        highest = self._extreme("smin", self._extreme("smax", *ends), *most)
        self.require(self.builder.compare("ge", lowest, integer(0)))
        self.require(self.builder.compare("lt", highest, length))

    def _bound(self, position: Value, tested: Value, limit: Value, gap: int) -> list[Value]:
        """What `position` is when `tested` is `limit + gap`, if the two move together."""
        (origin, added), (other, taken) = (origin_of(v, self.is_fixed) for v in (position, tested))
        if origin is not other or not self.is_fixed(limit):
            return []
        bound = self.fixed(limit)
        for sign, by in [*((-sign, by) for sign, by in taken), *added, (1, integer(gap))]:
            bound = self._exactly("add" if sign > 0 else "sub", bound, self.fixed(by))
        return [bound]

    def _extreme(self, how: str, result: Value, *others: Value) -> Value:
        for other in others:
            result = self.builder.emit(ops.INTRINSIC, INT, result, other, attr=how)
        return result

    def _are_linear(self, instr: Instr) -> bool:
        return all(value in self.linear or self.is_fixed(value) for value in instr.args)

    def prove_outcome(self, test: Value, outcome: bool) -> bool:
        """Guard that a comparison of linear values has this outcome on every turn, if it is one."""
        if isinstance(test, Instr) and test.op is ops.XOR and isinstance(test.args[1], Const):
            return self.prove_outcome(test.args[0], outcome != test.args[1].value)
        if not isinstance(test, Instr) or test.op is not ops.COMPARE or test.attr in ("eq", "ne"):
            return False
        if not self._are_linear(test):
            return False
        for a, b in self._operand_ends(test):
            self.require(self.builder.compare(test.attr, a, b), outcome)
        return True

    def _operand_ends(self, instr: Instr) -> list[tuple[Value, Value]]:
        return list(zip(*map(self._ends, instr.args), strict=True))

    def _ends(self, value: Value) -> tuple[Value, Value]:
        if self.is_fixed(value):
            return self.fixed(value), self.fixed(value)
        if value in self.ends:
            return self.ends[value]
        if value in self.steps:
            first, step = self.state[value], self.step(value)
            if value in self.bounded:
                moved = self.builder.emit(ops.MUL, INT, self._later_turns, step)
                last = self.builder.emit(ops.ADD, INT, first, moved)
            else:
                last = self._exactly("add", first, self._exactly("mul", self._later_turns, step))
        else:
            assert isinstance(value, Instr)
            if value.op is ops.INDEX:
                return self._ends(value.args[0])
            first, last = (self._exactly(operation(value), *e) for e in self._operand_ends(value))
        self.ends[value] = first, last
        return first, last
