"""Builds the arithmetic and the checks of a vector turn, under the mask of the current path.

A turn has no effects until its stores, so checks pile up and are tested together. Overflow is ruled
out by bounding the operands, which is cheap, and errs only towards the scalar loop.
"""

from __future__ import annotations

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Edge, Value
from unboxed.passes.vectorise.plan import Obstacle
from unboxed.types import BOOL, FLOAT, INT, Scalar, Type
from unboxed.types.machine import U64
from unboxed.types.vectors import Vector, shaped_like

UNSIGNED = Scalar.by_class[U64]
NOT_NUMBERS = "it works on objects, strings or unions, and not only on numbers"

# Ints within 2**bits of zero: these can be added, multiplied, and divided exactly as floats.
_ADDEND_BITS, _FACTOR_BITS, _DIVISION_BITS = 61, 30, 51


def _biased(builder: Builder, value: Value, bits: int) -> Value:
    """Below 2**(bits + 1), as an unsigned number, exactly if the int is within 2**bits of zero."""
    moved = builder.emit(ops.ADD, value.type, value, Const(value.type, 1 << bits))
    return builder.emit(ops.CAST, shaped_like(UNSIGNED, value.type), moved)


def within(builder: Builder, value: Value, bits: int) -> Value:
    return builder.compare("lt", _biased(builder, value, bits), Const(UNSIGNED, 2 << bits))


class Lanes:
    def __init__(self, builder: Builder, count: int, leave: Block) -> None:
        self.builder, self.count, self.leave = builder, count, leave
        self.every = Const(Vector(BOOL, count), True)
        self.mask: Value = self.every
        self.has_checks = False
        self._failing: list[Value] = []
        self._sizes: dict[int, Value] = {}
        self._bits: dict[tuple[Value, Value], int] = {}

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

    def cast(self, vector: Value, lane: Type) -> Value:
        return self.builder.emit(ops.CAST, self.wide(lane), vector)

    def require(self, condition: Value) -> None:
        """This turn goes to the scalar loop unless the condition holds in every active lane."""
        self._failing.append(self.apply(ops.AND, self.mask, self.invert(condition)))

    def test_checks(self) -> None:
        """Leave now if anything required so far does not hold."""
        for bits, sizes in self._sizes.items():
            self._failing.append(self.compare("ge", sizes, Const(sizes.type, 2 << bits)))
        if not self._failing:
            return
        failing, *others = self._failing
        for other in others:
            failing = self.apply(ops.OR, failing, other)
        passed = self.builder.new_block()
        any_failing = self.builder.emit(ops.REDUCE, BOOL, failing, attr="or")
        self.builder.end(
            ops.BRANCH, any_failing, attr="rarely", edges=(Edge(self.leave), Edge(passed))
        )
        self.builder.block, self.has_checks = passed, True
        self._failing, self._sizes = [], {}

    def _known_bits(self, vector: Value) -> int:
        if isinstance(vector, Const) and isinstance(vector.value, int):
            return vector.value.bit_length()
        return min(self._bits.get((vector, mask), 64) for mask in (self.mask, self.every))

    def bound(self, vector: Value, bits: int) -> int:
        """Require the active lanes to be within 2**bits of zero. Gives the best bound known."""
        if self._known_bits(vector) > bits:
            size = _biased(self.builder, vector, bits)
            size = self.builder.emit(ops.SELECT, size.type, self.mask, size, Const(size.type, 0))
            self._sizes[bits] = (
                self.apply(ops.OR, self._sizes[bits], size) if bits in self._sizes else size
            )
            self._bits[vector, self.mask] = bits
        return self._known_bits(vector)

    def checked(self, how: str, a: Value, b: Value) -> Value:
        if how == "mul":
            second = self._known_bits(b) if isinstance(b, Const) else self.bound(b, _FACTOR_BITS)
            first = self.bound(a, max(0, 2 * _FACTOR_BITS - second))
            bits = first + self.bound(b, 2 * _FACTOR_BITS - first) + 1
        else:
            bits = max(self.bound(a, _ADDEND_BITS), self.bound(b, _ADDEND_BITS)) + 1
        result = self.apply(ops.BY_NAME[how], a, b)
        self._bits[result, self.mask] = bits
        return result

    def divide(self, op: ops.Op, held: Scalar, a: Value, b: Value) -> Value:
        """No CPU divides vectors of ints, so this divides floats."""
        if held.bits > 64:
            raise Obstacle("it divides ints of more than 64 bits")
        a, b = self.cast(a, INT), self.cast(b, INT)
        for operand in (a, b) if held.bits == 64 else ():
            self.bound(operand, _DIVISION_BITS)
            if held.kind == "uint":
                self.require(self.compare("ge", operand, Const(a.type, 0)))
        self.has_checks = True
        result = self.cast(self.apply(ops.DIV, self.cast(a, FLOAT), self.cast(b, FLOAT)), INT)
        if op is ops.REM:
            result = self.apply(ops.SUB, a, self.apply(ops.MUL, result, b))
        return self.cast(result, held)
