"""Builds the arithmetic and the checks of a vector turn, under the mask of the current path.

A turn has no effects until its stores, so checks pile up and are tested together. Overflow is ruled
out by bounding the operands, which is cheap, and errs only towards the scalar loop.
"""

from __future__ import annotations

import math

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Edge, Instr, Value
from unboxed.layouts.engine import Layouts
from unboxed.passes.guards import UNSIGNED
from unboxed.passes.loops import Obstacle
from unboxed.passes.vectorise.linear import Linear
from unboxed.types import BOOL, FLOAT, INT, Scalar, Type
from unboxed.types.machine import I32, U8
from unboxed.types.vectors import Vector, lane_of, shaped_like

NOT_NUMBERS = "it works on objects, strings or unions, and not only on numbers"

# Ints within 2**bits of zero: these can be added, multiplied, and divided exactly as floats.
ADDEND_BITS, _FACTOR_BITS, _DIVISION_BITS = 62, 30, 51
# A bound on a multiple of an int moves to that int, if the constant has no more bits than this.
_SMALL_FACTOR_BITS = 4
_DEEPEST = 6
BYTE, _HALF = Scalar.by_class[U8], Scalar.by_class[I32]


def _inverse_rounded_up(divisor: int) -> float:
    """A product with it is never short of the quotient, nor within `_DIVISION_BITS` one over."""
    numerator, denominator = (inverse := 1 / divisor).as_integer_ratio()
    return inverse if numerator * divisor >= denominator else math.nextafter(inverse, math.inf)


def _biased(builder: Builder, value: Value, bits: int) -> Value:
    """Below 2**(bits + 1), as an unsigned number, exactly if the int is within 2**bits of zero."""
    moved = builder.emit(ops.ADD, value.type, value, Const(value.type, 1 << bits))
    return builder.emit(ops.CAST, shaped_like(UNSIGNED, value.type), moved)


def within(builder: Builder, value: Value, bits: int) -> Value:
    return builder.compare("lt", _biased(builder, value, bits), Const(UNSIGNED, 2 << bits))


def shuffled(builder: Builder, vector: Value, picks: list[int]) -> Value:
    """The chosen lanes. One past the last chooses zero."""
    assert isinstance(vector.type, Vector)
    if picks == list(range(vector.type.count)):
        return vector
    result = Vector(vector.type.lane, len(picks))
    return builder.emit(ops.SHUFFLE, result, vector, Const(vector.type, 0), attr=tuple(picks))


class Lanes:
    def __init__(self, builder: Builder, count: int, leave: Block, layouts: Layouts) -> None:
        self.builder, self.count, self.leave = builder, count, leave
        self.layouts, self.target = layouts, layouts.target
        self.every = Const(Vector(BOOL, count), True)
        #: The lanes that have a turn to do, and those of them that are on the current path.
        self.live: Value = self.every
        self.mask: Value = self.every
        self.has_checks = False
        #: Whether a check that is not yet tested may be all that keeps a later load in bounds.
        self.may_have_left = False
        #: The vectors that change in step with the turns. Their bounds are tested before the loop.
        self.linear: dict[Value, Linear] = {}
        self.assumed: dict[Value, int] = {}
        self._failing: list[Value] = []
        self._refusals: list[Value] = []
        self._sizes: dict[int, list[Value]] = {}
        self._bits: dict[tuple[Value, Value], int] = {}
        self._untested: dict[tuple[Value, Value], None] = {}
        self._sources: dict[Value, tuple[str, Value, Value]] = {}
        self._depths: dict[Value, int] = {}

    def wide(self, lane: Type) -> Vector:
        if not isinstance(lane, Scalar):
            raise Obstacle(NOT_NUMBERS)
        return Vector(lane, self.count)

    def apply(self, op: ops.Op, a: Value, b: Value) -> Value:
        return self.builder.emit(op, a.type, a, b)

    def invert(self, mask: Value) -> Value:
        return self.apply(ops.XOR, mask, self.every)

    def compare(self, how: str, a: Value, b: Value) -> Value:
        return self.builder.emit(ops.COMPARE, self.every.type, a, b, attr=how)

    def choose(self, mask: Value, a: Value, b: Value) -> Value:
        return self.builder.emit(ops.SELECT, a.type, mask, a, b)

    def cast(self, vector: Value, lane: Type) -> Value:
        return self.builder.emit(ops.CAST, self.wide(lane), vector)

    def numbers(self) -> Value:
        return Const(self.wide(INT), tuple(range(self.count)))

    def count_of(self, mask: Value) -> Value:
        return self.builder.emit(ops.REDUCE, INT, self.cast(mask, INT), attr="add")

    def first_lanes(self, count: Value) -> Value:
        """A mask that is on in this many lanes."""
        limit = self.builder.emit(ops.CAST, BYTE, count)
        limit = self.builder.emit(ops.SPLAT, self.wide(BYTE), limit)
        return self.compare("lt", Const(limit.type, tuple(range(self.count))), limit)

    def refuse(self, condition: Value) -> None:
        """This turn goes to the scalar loop if a scalar condition holds."""
        self._refusals.append(condition)
        self.may_have_left = True

    def require(self, condition: Value) -> None:
        """This turn goes to the scalar loop unless the condition holds in every active lane."""
        self._failing.append(self.apply(ops.AND, self.mask, self.invert(condition)))
        self.may_have_left = True

    def require_below(self, vector: Value, bits: int, mask: Value) -> None:
        """Require some lanes to be below 2**bits, as unsigned numbers."""
        size = self.cast(vector, UNSIGNED)
        self._sizes.setdefault(bits, []).append(self.choose(mask, size, Const(size.type, 0)))

    def test_checks(self) -> None:
        """Leave now if anything required so far does not hold."""
        for vector, mask in self._untested:
            bits = self._bits[vector, mask]
            self.require_below(_biased(self.builder, vector, bits), bits + 1, mask)
        masks = [self._either(self._failing)] if self._failing else []
        if too_large := [self._too_large(sizes, bits) for bits, sizes in self._sizes.items()]:
            masks.append(self._either(too_large))
        self._refusals += [self.builder.emit(ops.REDUCE, BOOL, mask, attr="or") for mask in masks]
        if self._refusals:
            failing = self._either(self._refusals)
            passed = self.builder.new_block()
            edges = Edge(self.leave), Edge(passed)
            self.builder.end(ops.BRANCH, failing, attr="rarely", edges=edges)
            self.builder.block, self.has_checks = passed, True
        self._failing, self._refusals, self._sizes, self._untested = [], [], {}, {}
        self.may_have_left = False

    def _too_large(self, sizes: list[Value], bits: int) -> Value:
        """Comparing costs more than combining, so this first folds the lanes into one register."""
        largest, count = self._either(sizes), self.count
        while count * UNSIGNED.bits > self.target.vector_bits:
            count //= 2
            halves = (
                shuffled(self.builder, largest, [*range(at, at + count)]) for at in (0, count)
            )
            largest = self.apply(ops.OR, *halves)
        limit = Const(largest.type, 1 << bits)
        return self.builder.emit(ops.COMPARE, Vector(BOOL, count), largest, limit, attr="ge")

    def _either(self, vectors: list[Value]) -> Value:
        result, *others = vectors
        for other in others:
            result = self.apply(ops.OR, result, other)
        return result

    def known_bits(self, vector: Value) -> int:
        if isinstance(vector, Const) and isinstance(vector.value, int):
            return vector.value.bit_length()
        bits = [self._bits.get((vector, mask), 63) for mask in (self.mask, self.live)]
        bits.append(self.assumed.get(vector, 63))
        if vector in self._sources:
            how, a, b = self._sources[vector]
            first, second = self.known_bits(a), self.known_bits(b)
            product = first + second + (not isinstance(b, Const))
            bits.append(product if how == "mul" else max(first, second) + 1)
        elif isinstance(vector, Instr) and vector.op is ops.CAST:
            source = lane_of(vector.args[0].type)
            if isinstance(source, Scalar) and source.kind != "float":
                bits.append(source.bits - (source.kind == "int"))
        return min(bits)

    def bound(self, vector: Value, bits: int) -> int:
        """Require the active lanes to be within 2**bits of zero. Gives the best bound known.

        Where it can, this tightens a bound that is needed anyway, and so adds no test."""
        if self.known_bits(vector) <= bits:
            return self.known_bits(vector)
        how, a, b = self._sources.get(vector, ("", vector, vector))
        if vector in self.linear:
            self.assumed[vector] = bits
        elif (
            how == "mul"
            and isinstance(b, Const)
            and self.known_bits(b) <= _SMALL_FACTOR_BITS < bits
        ):
            self.bound(a, bits - self.known_bits(b))
        elif how in ("add", "sub") and bits > _SMALL_FACTOR_BITS and self._are_checked(a, b):
            self.bound(a, bits - 1)
            self.bound(b, bits - 1)
        else:
            self._bits[vector, self.mask] = bits
            self._untested[vector, self.mask] = None
        return min(bits, self.known_bits(vector))

    def _are_checked(self, *vectors: Value) -> bool:
        """Whether each has a bound that is not yet tested, or one that costs nothing."""
        free = (v in self.linear or isinstance(v, Const) for v in vectors)
        untested = ((v, self.mask) in self._untested for v in vectors)
        return all(a or b for a, b in zip(free, untested, strict=True))

    def checked(self, how: str, a: Value, b: Value) -> Value:
        if how != "mul":
            self.bound(a, ADDEND_BITS - 1)
            self.bound(b, ADDEND_BITS - 1)
        elif self.known_bits(a) + self.known_bits(b) > ADDEND_BITS:
            a, b = sorted((a, b), key=lambda v: (not isinstance(v, Const), self.known_bits(v)))[
                ::-1
            ]
            second = self.known_bits(b) if isinstance(b, Const) else self.bound(b, _FACTOR_BITS)
            self.bound(a, max(0, 2 * _FACTOR_BITS - second))
            if second > ADDEND_BITS:
                raise Obstacle("it multiplies by a very large constant")
        is_plain = not any(isinstance(v, Const) or v in self._sources for v in (a, b))
        factors = map(self._halved, (a, b)) if how == "mul" and is_plain else (a, b)
        result = self.apply(ops.BY_NAME[how], *factors)
        self._sources[result] = how, a, b
        self._depths[result] = 1 + max(self._depths.get(a, 0), self._depths.get(b, 0))
        if self._depths[result] > _DEEPEST:  # so that asking for a bound stays quick
            self._bits[result, self.mask] = self.known_bits(result)
            del self._sources[result], self._depths[result]
        return result

    def _halved(self, factor: Value) -> Value:
        """Most processors multiply 32-bit ints much faster, if they can see that they are."""
        if self.known_bits(factor) >= _HALF.bits:
            return factor
        return self.cast(self.cast(factor, _HALF), INT)

    def divide(self, op: ops.Op, held: Scalar, a: Value, b: Value) -> Value:
        """No CPU divides vectors of ints, so this divides floats."""
        if held.bits > 64:
            raise Obstacle("it divides ints of more than 64 bits")
        constant = b.value if isinstance(b, Const) else None
        a, b = self.cast(a, INT), self.cast(b, INT)
        for operand in (a, b) if held.bits == 64 else ():
            self.bound(operand, _DIVISION_BITS)
            if held.kind == "uint":
                self.require(self.compare("ge", operand, Const(a.type, 0)))
        self.has_checks = True
        if isinstance(constant, int) and constant > 0:
            inverse = Const(self.wide(FLOAT), _inverse_rounded_up(constant))
            quotient = self.apply(ops.MUL, self.cast(a, FLOAT), inverse)
        else:
            quotient = self.apply(ops.DIV, self.cast(a, FLOAT), self.cast(b, FLOAT))
        result = self.cast(quotient, INT)
        if op is ops.REM:
            result = self.apply(ops.SUB, a, self.apply(ops.MUL, result, b))
        return self.cast(result, held)
