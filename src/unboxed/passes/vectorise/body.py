"""Emits one vector turn of a loop. Branches become masks, and stores wait until the end."""

from __future__ import annotations

from dataclasses import replace

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Instr, Value, integer
from unboxed.layouts.engine import Layouts
from unboxed.passes.vectorise.linear import Linear
from unboxed.passes.vectorise.memory import (
    Access,
    Indexed,
    Place,
    conflicts,
    emit_access,
    is_compact,
    load_once,
)
from unboxed.passes.vectorise.plan import TERM_BITS, Obstacle, Plan, operation
from unboxed.types import BOOL, FLOAT, INT, Instance, Record, Scalar, Static, Type
from unboxed.types.machine import U8, U64
from unboxed.types.vectors import Vector, shaped_like

# What a value of the loop is in a vector turn. A plain `Value` is a vector, or does not change.
Shape = Value | Linear | Indexed | Place | tuple["Shape", ...]

_BYTE, _UNSIGNED = Scalar.by_class[U8], Scalar.by_class[U64]
_LANEWISE = (
    *(ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.SHR, ops.NEG),
    *(ops.COMPARE, ops.CAST, ops.BITCAST, ops.INTRINSIC),
)
# Two ints within 2**31 have a product that fits, and two within 2**51 divide exactly as floats.
_FACTOR_BITS, _DIVISION_BITS = 31, 51


def within(builder: Builder, value: Value, bits: int) -> Value:
    """Whether an int, or each lane, is within 2**bits of zero."""
    unsigned = shaped_like(_UNSIGNED, value.type)
    moved = builder.emit(ops.ADD, value.type, value, Const(value.type, 1 << bits))
    limit = Const(unsigned, 2 << bits)
    return builder.emit(
        ops.COMPARE,
        shaped_like(BOOL, value.type),
        builder.emit(ops.CAST, unsigned, moved),
        limit,
        attr="lt",
    )


class Body:
    def __init__(
        self, builder: Builder, plan: Plan, lanes: int, layouts: Layouts, leave: Block
    ) -> None:
        self.builder, self.plan, self.lanes, self.layouts, self.leave = (
            builder,
            plan,
            lanes,
            layouts,
            leave,
        )
        self.accesses: list[Access] = []
        #: Whether the loop has a check, a mask or a stride, any of which would stop LLVM.
        self.is_beyond_llvm = False
        self.shapes: dict[Value, Shape] = {}
        self.current: dict[Value, Value] = {}
        self.every_lane = Const(Vector(BOOL, lanes), True)
        self.mask: Value = self.every_lane

    def carried_type(self, param: Value) -> Type:
        return self._wide(param.type) if param in self.plan.totals else param.type

    def initial(self, param: Value) -> Value:
        if param not in self.plan.totals:
            return param
        return Const(
            self._wide(param.type), -0.0 if getattr(param.type, "kind", "") == "float" else 0
        )

    def final(self, param: Value, carried: Value) -> Value:
        if (how := self.plan.totals.get(param)) is None:
            return carried
        lanes = self.builder.emit(ops.REDUCE, param.type, carried, attr=how)
        return self.builder.emit(ops.BY_NAME[how], param.type, param, lanes)

    def emit(self, current: dict[Value, Value]) -> list[Value]:
        """Emit a turn that starts from these inductions and totals, and give their next values."""
        plan, self.current = self.plan, current
        self.shapes = {
            p: Linear.of(p) if p in plan.steps else current.get(p, p) for p in plan.header.params
        }
        for instr in plan.header.instrs[:-1]:
            self._instruction(instr)
        masks: dict[Edge, Value] = {}
        for block in plan.vector_blocks():
            self._enter(block, masks)
            for instr in block.instrs[:-1]:
                self._instruction(instr)
            self._leave_block(block, masks)
        conflicts(self.accesses, plan, self.lanes)
        for access in self.accesses:
            if access.stored is not None:
                self._touch(access)
        again = dict(zip(plan.header.params, plan.latch.args, strict=True))
        return [
            self._vector(again[param])
            if param in plan.totals
            else self.builder.emit(
                ops.EXACT, INT, current[param], integer(plan.steps[param] * self.lanes), attr="add"
            )
            for param in plan.moving
        ]

    def _enter(self, block: Block, masks: dict[Edge, Value]) -> None:
        incoming = [(edge, masks.pop(edge)) for edge in list(masks) if edge.target is block]
        self.mask = self.every_lane
        if masks:  # some lanes are on their way past this block
            self.mask = incoming[0][1]
            for _, mask in incoming[1:]:
                self.mask = self._lanewise(ops.OR, self.mask, mask)
        for at, param in enumerate(block.params):
            self.shapes[param] = self._shape(incoming[0][0].args[at])
            for edge, mask in incoming[1:]:
                self.shapes[param] = self._select(
                    mask, self._shape(edge.args[at]), self.shapes[param], param.type
                )

    def _leave_block(self, block: Block, masks: dict[Edge, Value]) -> None:
        last = block.last
        kept = [edge for edge in last.edges if edge not in self.plan.scalar_edges]
        if last.op is not ops.BRANCH:
            masks[kept[0]] = self.mask
            return
        condition = self._vector(last.args[0])
        outcomes = dict(zip(last.edges, (condition, self._not(condition)), strict=True))
        if len(kept) == 1:
            self._require(outcomes[kept[0]])
            masks[kept[0]] = self.mask
        else:
            masks.update(
                {edge: self._lanewise(ops.AND, self.mask, outcomes[edge]) for edge in kept}
            )

    def _require(self, condition: Value) -> None:
        """Hand this turn to the scalar loop unless the condition holds in every active lane."""
        self.is_beyond_llvm = True
        failing = self._lanewise(ops.AND, self.mask, self._not(condition))
        passed = self.builder.new_block()
        any_failing = self.builder.emit(ops.REDUCE, BOOL, failing, attr="or")
        self.builder.end(
            ops.BRANCH, any_failing, attr="rarely", edges=(Edge(self.leave), Edge(passed))
        )
        self.builder.block = passed

    def _wide(self, lane: Type) -> Vector:
        if not isinstance(lane, Scalar):
            raise Obstacle("it works on objects, strings or unions, and not only on numbers")
        return Vector(lane, self.lanes)

    def _lanewise(self, op: ops.Op, a: Value, b: Value) -> Value:
        return self.builder.emit(op, a.type, a, b)

    def _not(self, mask: Value) -> Value:
        return self._lanewise(ops.XOR, mask, Const(mask.type, True))

    def _compare(self, how: str, a: Value, b: Value) -> Value:
        return self.builder.emit(ops.COMPARE, self.every_lane.type, a, b, attr=how)

    def _cast(self, lanes: Value, to: Type) -> Value:
        return self.builder.emit(ops.CAST, self._wide(to), lanes)

    def _shape(self, value: Value) -> Shape:
        if value in self.plan.inside:
            return self.shapes[value]
        return Linear.of(value) if value.type is INT else value

    def _vector(self, value: Value) -> Value:
        return self._as_vector(self._shape(value))

    def _as_vector(self, shape: Shape) -> Value:
        builder = self.builder
        match shape:
            case Indexed():
                return shape.lanes
            case Linear():
                return self._lanewise(
                    ops.ADD, self._as_vector(shape.emit(builder, self.current)), self._ramp(shape)
                )
            case Const() if not isinstance(shape.type, Vector):
                return Const(self._wide(shape.type), shape.value)
            case Value():
                is_vector = isinstance(shape.type, Vector)
                return (
                    shape if is_vector else builder.emit(ops.SPLAT, self._wide(shape.type), shape)
                )
        raise Obstacle("it chooses between addresses")

    def _ramp(self, shape: Linear) -> Value:
        step = self._as_vector(shape.step(self.plan.steps).emit(self.builder))
        return self._lanewise(ops.MUL, Const(self._wide(INT), tuple(range(self.lanes))), step)

    def _parts(self, shape: Shape) -> tuple[Shape, ...]:
        if isinstance(shape, tuple):
            return shape
        assert isinstance(shape, Value)
        return tuple(self.builder.parts(shape))

    def _select(self, mask: Value, a: Shape, b: Shape, held: Type) -> Shape:
        if a == b or isinstance(held, Static):
            return a
        if isinstance(held, Record):
            parts = zip(self._parts(a), self._parts(b), held.items, strict=True)
            return tuple(self._select(mask, *part) for part in parts)
        return self.builder.emit(
            ops.SELECT, self._wide(held), mask, self._as_vector(a), self._as_vector(b)
        )

    def _instruction(self, instr: Instr) -> None:
        self.shapes[instr] = self._translate(instr, [self._shape(value) for value in instr.args])

    def _translate(self, instr: Instr, args: list[Shape]) -> Shape:
        op = instr.op
        if op in (ops.EXACT, ops.ADD, ops.SUB, ops.MUL) and (
            shape := self._structured(operation(instr), *args)
        ):
            return shape
        match op:
            case ops.MAKE:
                return tuple(args)
            case ops.EXTRACT:
                assert isinstance(instr.args[0].type, Record)
                return self._parts(args[0])[instr.args[0].type.names.index(instr.attr)]
            case ops.OFFSET:
                return self._offset(*args)
            case ops.LOAD | ops.STORE:
                place = self._offset(args[0], Linear.of(0))
                return self._memory(instr, place, instr.attr, args[-1], 1)
            case ops.GET_ITEM | ops.SET_ITEM:
                return self._item(instr, args[0], args[1])
            case ops.CALL | ops.CALL_C | ops.CALL_MATH:
                raise Obstacle(
                    "it calls a function" + (f", `{instr.attr}`" if op is ops.CALL_MATH else "")
                )
            case ops.SELECT:
                condition = self._as_vector(args[0])
                if instr not in self.plan.scalar_outcomes:
                    return self._select(condition, args[1], args[2], instr.type)
                changes = self.plan.scalar_outcomes[instr]
                self._require(self._not(condition) if changes else condition)
                return args[2 if changes else 1]
            case ops.INDEX:
                return self._index(*args)
        if op not in (*_LANEWISE, ops.EXACT, ops.CHECKED, ops.OVERFLOWS, ops.CHECK, ops.REM):
            raise Obstacle("it works on objects, strings or unions, and not only on numbers")
        return self._arithmetic(instr, *map(self._as_vector, args))

    def _structured(self, how: str, a: Shape, b: Shape) -> Shape | None:
        """Arithmetic that keeps an int linear, or keeps its known ends."""
        if isinstance(a, Linear) and isinstance(b, Indexed) and how != "sub":
            a, b = b, a
        if not isinstance(a, Linear | Indexed) or not isinstance(b, Linear):
            return None
        combine = getattr(Linear, f"__{how}__")
        fixed = not b.step(self.plan.steps).terms
        if isinstance(a, Indexed):
            lanes = self._lanewise(ops.BY_NAME[how], a.lanes, self._as_vector(b))
            return (
                Indexed(lanes, (combine(a.ends[0], b), combine(a.ends[1], b))) if fixed else lanes
            )
        linear = how != "mul" or fixed or not a.step(self.plan.steps).terms
        return combine(a, b) if linear else None

    def _arithmetic(self, instr: Instr, *args: Value) -> Shape:
        op = instr.op
        if op is ops.CHECK:
            self._require(args[0])
            return NOTHING
        if op in (ops.CHECKED, ops.OVERFLOWS):
            result = self._checked(instr, *args)
            return result if op is ops.CHECKED else Const(self.every_lane.type, False)
        if op in (ops.DIV, ops.REM) and getattr(instr.type, "kind", "") != "float":
            return self._divide(instr, *args)
        if op is ops.EXACT:
            return self._lanewise(ops.BY_NAME[instr.attr], *args)
        if op is ops.INTRINSIC and instr.attr == "expect":
            return args[0]
        return self.builder.emit(op, self._wide(instr.type), *args, attr=instr.attr)

    def _checked(self, instr: Instr, a: Value, b: Value) -> Value:
        if instr.args[0].type is not INT:
            raise Obstacle("it tests narrow ints for overflow")
        builder, result = self.builder, self._lanewise(ops.BY_NAME[instr.attr], a, b)
        if instr in self.plan.terms:
            self._require(within(builder, self._vector(self.plan.terms[instr]), TERM_BITS))
        elif instr.attr == "mul" and isinstance(known := instr.args[1], Const):
            self._require(within(builder, a, max(0, 62 - known.value.bit_length())))
        elif instr.attr == "mul":
            self._require(
                self._lanewise(ops.AND, *(within(builder, v, _FACTOR_BITS) for v in (a, b)))
            )
        else:  # it overflowed if the result's sign differs from both that it should share
            other = (result, b) if instr.attr == "add" else (a, b)
            signs = self._lanewise(
                ops.AND, self._lanewise(ops.XOR, result, a), self._lanewise(ops.XOR, *other)
            )
            self._require(self._compare("ge", signs, Const(a.type, 0)))
        return result

    def _divide(self, instr: Instr, a: Value, b: Value) -> Value:
        """No CPU divides vectors of ints, so this divides floats."""
        held = instr.type
        assert isinstance(held, Scalar)
        if held.bits > 64:
            raise Obstacle("it divides ints of more than 64 bits")
        a, b = self._cast(a, INT), self._cast(b, INT)
        for operand in (a, b) if held.bits == 64 else ():
            fits = within(self.builder, operand, _DIVISION_BITS)
            if held.kind == "uint":
                fits = self._lanewise(ops.AND, fits, self._compare("ge", operand, Const(a.type, 0)))
            self._require(fits)
        self.is_beyond_llvm = True
        result = self._cast(
            self._lanewise(ops.DIV, self._cast(a, FLOAT), self._cast(b, FLOAT)), INT
        )
        if instr.op is ops.REM:
            result = self._lanewise(ops.SUB, a, self._lanewise(ops.MUL, result, b))
        return self._cast(result, held)

    def _index(self, index: Shape, length: Shape) -> Shape:
        """A negative index is right, but rare, so the scalar loop deals with it."""
        if not isinstance(length, Linear) or length.step(self.plan.steps).terms:
            raise Obstacle("it indexes a different sequence on each turn")
        lanes = self._as_vector(index)
        self._require(
            self._compare(
                "lt", self._cast(lanes, _UNSIGNED), self._cast(self._as_vector(length), _UNSIGNED)
            )
        )
        return (
            index
            if isinstance(index, Linear)
            else Indexed(lanes, (Linear.of(0), length - Linear.of(1)))
        )

    def _offset(self, base: Shape, distance: Shape) -> Place:
        if (
            isinstance(base, Value)
            and base not in self.plan.inside
            and not isinstance(base.type, Vector)
        ):
            base = Place(base, Linear.of(0))
        if not isinstance(base, Place) or not isinstance(distance, Linear | Indexed):
            raise Obstacle(
                "it reaches memory through a pointer, or an index, that cannot be bounded"
            )
        if isinstance(distance, Linear):
            return replace(base, offset=base.offset + distance)
        if base.indexed:
            raise Obstacle("it takes more than one index from the data")
        return replace(base, indexed=distance)

    def _item(self, instr: Instr, sequence: Shape, position: Shape) -> Shape:
        held = instr.args[0].type
        assert isinstance(held, Instance)
        distance = self._structured("mul", position, Linear.of(self.layouts.item(held).size))
        place = self._offset(sequence, distance or position).moved(self.layouts.items_at(held))
        return self._memory(instr, place, held, sequence, 2)

    def _memory(self, instr: Instr, place: Place, region: object, owner: Shape, at: int) -> Shape:
        if not isinstance(owner, Value):
            raise Obstacle("it reaches memory through a different object on each turn")
        if instr.op in (ops.LOAD, ops.GET_ITEM):
            return self._load(Access(place, instr.type, 0, region, owner, self.mask))
        self._store(
            Access(place, instr.args[at].type, 0, region, owner, self.mask),
            self._shape(instr.args[at]),
        )
        return NOTHING

    def _fields(self, access: Access) -> list[Access]:
        parts = self.layouts.of(access.lane).parts.values()
        return [
            replace(access, place=access.place.moved(part.offset), lane=part.type) for part in parts
        ]

    def _in_memory(self, access: Access) -> Access:
        """A bool is stored as a byte."""
        self._wide(access.lane)
        lane = _BYTE if getattr(access.lane, "kind", "") == "bool" else access.lane
        return replace(access, lane=lane, size=self.layouts.of(lane).size, forwarded=[])

    def _load(self, access: Access) -> Shape:
        if isinstance(access.lane, Static):
            return edit.undefined(access.lane)
        if isinstance(access.lane, Record):
            return tuple(map(self._load, self._fields(access)))
        stored = self._in_memory(access)
        lanes = self._touch(stored)
        for earlier in self.accesses:  # the stores of this turn have not happened yet
            if earlier.stored is not None and (earlier.place, earlier.lane) == (
                stored.place,
                stored.lane,
            ):
                lanes = self.builder.emit(
                    ops.SELECT, lanes.type, earlier.mask, earlier.stored, lanes
                )
                stored.forwarded.append(earlier)
        self.accesses.append(stored)
        return self._cast(lanes, access.lane)

    def _store(self, access: Access, value: Shape) -> None:
        if isinstance(access.lane, Record):
            for field, part in zip(self._fields(access), self._parts(value), strict=True):
                self._store(field, part)
        elif not isinstance(access.lane, Static):
            stored = self._in_memory(access)
            if not stored.place.indexed and not stored.place.offset.step(self.plan.steps).terms:
                raise Obstacle("every turn writes to the same place")
            self.accesses.append(
                replace(stored, stored=self._cast(self._as_vector(value), stored.lane))
            )

    def _touch(self, access: Access) -> Value:
        builder, place = self.builder, access.place
        step, start = place.offset.step(self.plan.steps), place.offset.emit(builder, self.current)
        unmasked = access.mask is self.every_lane
        if unmasked and not step.terms and not place.indexed:
            return self._as_vector(load_once(builder, access, start))
        self.is_beyond_llvm |= not unmasked or step.constant != access.size or bool(place.indexed)
        offsets = None if is_compact(access, step) else self._ramp(place.offset)
        if offsets and place.indexed:
            offsets = self._lanewise(ops.ADD, offsets, place.indexed.lanes)
        return emit_access(builder, access, step, start, offsets)
