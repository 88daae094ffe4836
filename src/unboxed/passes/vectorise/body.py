"""Emits one vector turn of a loop. Branches become masks, and stores wait until the end."""

from __future__ import annotations

from dataclasses import replace

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Instr, Value, integer
from unboxed.layouts.engine import Layouts
from unboxed.passes.vectorise.lanes import NOT_NUMBERS, UNSIGNED, Lanes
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
from unboxed.types import INT, Instance, Record, Scalar, Static, Type
from unboxed.types.machine import U8
from unboxed.types.vectors import Vector

# What a value of the loop is in a vector turn. A plain `Value` is a vector, or does not change.
Shape = Value | Linear | Indexed | Place | tuple["Shape", ...]

_BYTE = Scalar.by_class[U8]
_LANEWISE = (
    *(ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.AND, ops.OR, ops.XOR, ops.SHL, ops.SHR, ops.NEG),
    *(ops.COMPARE, ops.CAST, ops.BITCAST, ops.INTRINSIC),
)


class Body(Lanes):
    def __init__(
        self, builder: Builder, plan: Plan, lanes: int, layouts: Layouts, leave: Block
    ) -> None:
        super().__init__(builder, lanes, leave)
        self.plan, self.layouts = plan, layouts
        self.accesses: list[Access] = []
        #: Whether any access is masked, strided or indexed.
        self.is_irregular = False
        self.shapes: dict[Value, Shape] = {}
        self.current: dict[Value, Value] = {}
        self._may_have_left = False

    def require(self, condition: Value) -> None:
        super().require(condition)
        self._may_have_left = True

    def carried_type(self, param: Value) -> Type:
        return self.wide(param.type) if param in self.plan.totals else param.type

    def initial(self, param: Value) -> Value:
        if param not in self.plan.totals:
            return param
        return Const(self.wide(param.type), 0)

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
        self.test_checks()
        conflicts(self.accesses, plan, self.count)
        for access in self.accesses:
            if access.stored is not None:
                self._touch(access)
        again = dict(zip(plan.header.params, plan.latch.args, strict=True))
        return [
            self._vector(again[param])
            if param in plan.totals
            else self.builder.emit(
                ops.EXACT, INT, current[param], integer(plan.steps[param] * self.count), attr="add"
            )
            for param in plan.moving
        ]

    def _enter(self, block: Block, masks: dict[Edge, Value]) -> None:
        incoming = [(edge, masks.pop(edge)) for edge in list(masks) if edge.target is block]
        self.mask = self.every
        if masks:  # some lanes are on their way past this block
            self.mask = incoming[0][1]
            for _, mask in incoming[1:]:
                self.mask = self.apply(ops.OR, self.mask, mask)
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
        outcomes = dict(zip(last.edges, (condition, self.invert(condition)), strict=True))
        if len(kept) == 1:
            self.require(outcomes[kept[0]])
            masks[kept[0]] = self.mask
        else:
            masks.update({edge: self.apply(ops.AND, self.mask, outcomes[edge]) for edge in kept})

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
                return self.apply(
                    ops.ADD, self._as_vector(shape.emit(builder, self.current)), self._ramp(shape)
                )
            case Const() if not isinstance(shape.type, Vector):
                return Const(self.wide(shape.type), shape.value)
            case Value():
                is_vector = isinstance(shape.type, Vector)
                return shape if is_vector else builder.emit(ops.SPLAT, self.wide(shape.type), shape)
        raise Obstacle("it chooses between addresses")

    def _ramp(self, shape: Linear) -> Value:
        step = self._as_vector(shape.step(self.plan.steps).emit(self.builder))
        return self.apply(ops.MUL, Const(self.wide(INT), tuple(range(self.count))), step)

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
            ops.SELECT, self.wide(held), mask, self._as_vector(a), self._as_vector(b)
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
                self.require(self.invert(condition) if changes else condition)
                return args[2 if changes else 1]
            case ops.INDEX:
                return self._index(*args)
        if op not in (*_LANEWISE, ops.EXACT, ops.CHECKED, ops.OVERFLOWS, ops.CHECK, ops.REM):
            raise Obstacle(NOT_NUMBERS)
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
            lanes = self.apply(ops.BY_NAME[how], a.lanes, self._as_vector(b))
            return (
                Indexed(lanes, (combine(a.ends[0], b), combine(a.ends[1], b))) if fixed else lanes
            )
        linear = how != "mul" or fixed or not a.step(self.plan.steps).terms
        return combine(a, b) if linear else None

    def _arithmetic(self, instr: Instr, *args: Value) -> Shape:
        op = instr.op
        if op is ops.CHECK:
            self.require(args[0])
            return NOTHING
        if op in (ops.CHECKED, ops.OVERFLOWS):
            if instr.args[0].type is not INT:
                raise Obstacle("it tests narrow ints for overflow")
            if instr in self.plan.terms:
                self.bound(self._vector(self.plan.terms[instr]), TERM_BITS)
                return self.apply(ops.BY_NAME[instr.attr], *args)
            result = self.checked(instr.attr, *args)
            return result if op is ops.CHECKED else Const(self.every.type, False)
        if (
            op in (ops.DIV, ops.REM)
            and isinstance(instr.type, Scalar)
            and instr.type.kind != "float"
        ):
            return self.divide(op, instr.type, *args)
        if op is ops.EXACT:
            return self.apply(ops.BY_NAME[instr.attr], *args)
        if op is ops.INTRINSIC and instr.attr == "expect":
            return args[0]
        return self.builder.emit(op, self.wide(instr.type), *args, attr=instr.attr)

    def _index(self, index: Shape, length: Shape) -> Shape:
        """A negative index is right, but rare, so the scalar loop deals with it."""
        if not isinstance(length, Linear) or length.step(self.plan.steps).terms:
            raise Obstacle("it indexes a different sequence on each turn")
        lanes = self._as_vector(index)
        self.require(
            self.compare(
                "lt", self.cast(lanes, UNSIGNED), self.cast(self._as_vector(length), UNSIGNED)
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
        self.wide(access.lane)
        lane = _BYTE if getattr(access.lane, "kind", "") == "bool" else access.lane
        return replace(access, lane=lane, size=self.layouts.of(lane).size, forwarded=[])

    def _load(self, access: Access) -> Shape:
        if isinstance(access.lane, Static):
            return edit.undefined(access.lane)
        if isinstance(access.lane, Record):
            return tuple(map(self._load, self._fields(access)))
        stored = self._in_memory(access)
        if self._may_have_left:  # an index or a test may be all that keeps this load in bounds
            self.test_checks()
            self._may_have_left = False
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
        return self.cast(lanes, access.lane)

    def _store(self, access: Access, value: Shape) -> None:
        if isinstance(access.lane, Record):
            for field, part in zip(self._fields(access), self._parts(value), strict=True):
                self._store(field, part)
        elif not isinstance(access.lane, Static):
            stored = self._in_memory(access)
            if not stored.place.indexed and not stored.place.offset.step(self.plan.steps).terms:
                raise Obstacle("every turn writes to the same place")
            self.accesses.append(
                replace(stored, stored=self.cast(self._as_vector(value), stored.lane))
            )

    def _touch(self, access: Access) -> Value:
        builder, place = self.builder, access.place
        step, start = place.offset.step(self.plan.steps), place.offset.emit(builder, self.current)
        unmasked = access.mask is self.every
        if unmasked and not step.terms and not place.indexed:
            return self._as_vector(load_once(builder, access, start))
        self.is_irregular |= not unmasked or step.constant != access.size or bool(place.indexed)
        offsets = None if is_compact(access, step) else self._ramp(place.offset)
        if offsets and place.indexed:
            offsets = self.apply(ops.ADD, offsets, place.indexed.lanes)
        return emit_access(builder, access, step, start, offsets)
