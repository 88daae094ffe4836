"""What each value of a loop is in a vector turn, with as much of its structure as is known."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Value
from unboxed.layouts.engine import Layouts
from unboxed.passes.loops import Obstacle
from unboxed.passes.vectorise.lanes import NOT_NUMBERS, Lanes
from unboxed.passes.vectorise.linear import Linear
from unboxed.passes.vectorise.plan import Plan
from unboxed.types import BOOL, INT, Record, Scalar, Static, Type, Union
from unboxed.types.vectors import Vector


@dataclass(frozen=True)
class Packed:
    """The lanes that are on in `mask` hold `first`, and then values that are `stride` apart."""

    mask: Value
    first: Linear
    stride: Linear


@dataclass(frozen=True)
class Indexed:
    """Ints that come from the data, and that lie among the `ends`, if there are any."""

    lanes: Value
    ends: tuple[Linear, ...]
    packed: Packed | None = None
    #: Each is a multiple of this.
    unit: int = 1


@dataclass(frozen=True)
class Place:
    """The address `base + offset + indexed`, where `base` does not change."""

    base: Value
    offset: Linear
    indexed: Indexed | None = None
    #: Whether nothing but the program's own logic keeps it in bounds.
    is_raw: bool = False

    @property
    def is_bounded(self) -> bool:
        return not self.indexed or bool(self.indexed.ends)

    def moved(self, by: int) -> Place:
        return replace(self, offset=self.offset + Linear.of(by))


@dataclass(frozen=True)
class Tagged:
    """A union of numbers. For each member, the lanes that hold it, and what they hold."""

    members: dict[Type, tuple[Value, Shape]]


# A plain `Value` is a vector, or is the same in every lane.
Shape = Value | Linear | Indexed | Place | Tagged | tuple["Shape", ...]


class Shapes(Lanes):
    def __init__(
        self, builder: Builder, plan: Plan, lanes: int, leave: Block, layouts: Layouts
    ) -> None:
        super().__init__(builder, lanes, leave, layouts)
        self.plan = plan
        self.shapes: dict[Value, Shape] = {}
        #: Each induction and cursor, as the first lane has it.
        self.current: dict[Value, Value] = {}
        self._vectors: dict[object, Value] = {}

    def shape(self, value: Value) -> Shape:
        if value in self.plan.inside:
            return self.shapes[value]
        return Linear.of(value) if value.type is INT else value

    def vector(self, value: Value) -> Value:
        return self.as_vector(self.shape(value))

    def step(self, shape: Linear) -> Linear:
        return shape.step(self.plan.steps)

    def first_lane(self, shape: Linear) -> Value:
        return shape.emit(self.builder, self.current)

    def as_vector(self, shape: Shape) -> Value:
        match shape:
            case Indexed():
                return shape.lanes
            case Linear():
                key = frozenset(shape.terms.items())
                if key not in self._vectors:
                    lanes = self.as_vector(self.first_lane(shape))
                    if self.step(shape).terms:
                        lanes = self.apply(ops.ADD, lanes, self.ramp(shape))
                    self._vectors[key], self.linear[lanes] = lanes, shape
                return self._vectors[key]
            case Const() if not isinstance(shape.type, Vector):
                return Const(self.wide(shape.type), shape.value)
            case Value() if not isinstance(shape.type, Vector):
                return self.builder.emit(ops.SPLAT, self.wide(shape.type), shape)
            case Value():
                return shape
            case Place():
                raise Obstacle("it chooses between addresses")
        raise Obstacle(NOT_NUMBERS)

    def ramp(self, shape: Linear) -> Value:
        """How far each lane is from the first."""
        return self.apply(ops.MUL, self.numbers(), self.as_vector(self.step(shape)))

    def parts(self, shape: Shape) -> tuple[Shape, ...]:
        if isinstance(shape, tuple):
            return shape
        assert isinstance(shape, Value)
        return tuple(self.builder.parts(shape))

    def tagged(self, shape: Shape) -> Tagged:
        if isinstance(shape, Tagged):
            return shape
        assert isinstance(shape, Value)
        members: dict[Type, tuple[Value, Shape]] = {}
        for member in shape.type.members:
            if not isinstance(member, Scalar | Static):
                raise Obstacle(NOT_NUMBERS)
            holds = self.builder.emit(ops.IS, BOOL, shape, attr=member)
            members[member] = self.as_vector(holds), self.builder.emit(ops.UNWRAP, member, shape)
        return Tagged(members)

    def holds(self, union: Shape, wanted: Type) -> Value:
        keys = {member.key for member in wanted.members}
        result: Value = Const(self.every.type, False)
        for member, (mask, _) in self.tagged(union).members.items():
            result = self.apply(ops.OR, result, mask) if member.key in keys else result
        return result

    def unwrap(self, union: Shape, member: Type) -> Shape:
        if not isinstance(member, Scalar | Static):
            raise Obstacle(NOT_NUMBERS)
        found = self.tagged(union).members.get(member)
        return found[1] if found else edit.undefined(member)

    def select(self, mask: Value, a: Shape, b: Shape, held: Type) -> Shape:
        if a == b or isinstance(held, Static):
            return a
        if isinstance(held, Record):
            parts = zip(self.parts(a), self.parts(b), held.items, strict=True)
            return tuple(self.select(mask, *part) for part in parts)
        if not isinstance(held, Union):
            return self.choose(mask, self.as_vector(a), self.as_vector(b))
        yes, no, nowhere = self.tagged(a).members, self.tagged(b).members, self.invert(self.every)
        members = {}
        for member, (_, either) in (yes | no).items():
            (in_yes, x), (in_no, y) = (side.get(member, (nowhere, either)) for side in (yes, no))
            members[member] = self.choose(mask, in_yes, in_no), self.select(mask, x, y, member)
        return Tagged(members)

    def structured(self, how: str, a: Shape, b: Shape) -> Shape | None:
        """Arithmetic that keeps an int linear, or keeps its known ends."""
        if isinstance(a, Linear) and isinstance(b, Indexed) and how != "sub":
            a, b = b, a
        if not isinstance(a, Linear | Indexed) or not isinstance(b, Linear):
            return None
        combine, is_fixed = getattr(Linear, f"__{how}__"), not self.step(b).terms
        if isinstance(a, Linear):
            return combine(a, b) if how != "mul" or is_fixed or not self.step(a).terms else None
        lanes = self.apply(ops.BY_NAME[how], a.lanes, self.as_vector(b))
        if not is_fixed:
            return lanes
        factor = math.gcd(*b.terms.values())
        unit = a.unit * factor if how == "mul" else math.gcd(a.unit, factor)
        if packed := a.packed:
            stride = packed.stride * b if how == "mul" else packed.stride
            packed = Packed(packed.mask, combine(packed.first, b), stride)
        return Indexed(lanes, tuple(combine(end, b) for end in a.ends), packed, unit)
