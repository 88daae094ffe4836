"""Arithmetic, whose constants and inner results may pass 64 bits if the outcome does not."""

from __future__ import annotations

import ast
import dataclasses
from typing import Any

from unboxed.frontend.conditions import Conditions
from unboxed.frontend.operators import BINARY, fold_numbers
from unboxed.ir import ops
from unboxed.ir.fold import fits
from unboxed.ir.nodes import OVERFLOW, Const, Value, boolean, static
from unboxed.types import INT, STR, Scalar

_UNARY = {ast.USub: ("__neg__", "-"), ast.UAdd: ("__pos__", "+"), ast.Invert: ("__invert__", "~")}
_FOLDABLE = (ast.Constant, ast.Name, ast.UnaryOp, ast.BinOp)

# One of the first, on two ints, is exact when it feeds one of the second or a comparison.
_WIDENING = (ast.Add, ast.Sub, ast.Mult, ast.LShift)
_NARROWING = (ast.Mod, ast.FloorDiv, ast.RShift, ast.BitAnd)


class Exact:
    """The class of an operation on two ints that has been put off, in case it needs 128 bits."""

    _how_static: str
    _a: int
    _b: int


@dataclasses.dataclass(frozen=True)
class Large:
    """A constant int beyond 64 bits. It lives only as far as the operator that takes it."""

    value: int


class Arithmetic(Conditions):
    def _folded(self, node: ast.expr) -> Any:
        """The value of arithmetic on constants, whose parts may pass 64 bits as in `2**63 - 1`."""
        if type(node) not in _FOLDABLE:
            return None
        match node:
            case ast.Constant(value=int() | float()):
                return node.value
            case ast.Name():
                return self.global_number(node.id)
            case ast.UnaryOp(op=ast.USub()) if (operand := self._folded(node.operand)) is not None:
                return -operand
            case ast.BinOp() if (right := self._folded(node.right)) is not None:
                left = self._folded(node.left)
                return None if left is None else fold_numbers(BINARY[type(node.op)][0], left, right)
        return None

    def _large(self, node: ast.expr) -> Value | None:
        number = self._folded(node)
        return static(Large(number)) if type(number) is int and not fits(number) else None

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        if (number := self._folded(node)) is not None:
            return self.constant(number)
        operand = self.expression(node.operand)
        if isinstance(node.op, ast.Not):
            return self.negate(self.truth(operand))
        method, symbol = _UNARY[type(node.op)]
        return self.require_special(operand, method, f"bad operand type for unary {symbol}: '{{}}'")

    def _BinOp(self, node: ast.BinOp) -> Value:
        if (number := self._folded(node)) is not None:
            return self.constant(number)
        left = self._large(node.left) or (
            self._exact(node.left, nests=True)
            if isinstance(node.op, _NARROWING)
            else self.expression(node.left)
        )
        right = self._large(node.right) or self.expression(node.right)
        return self._narrowing(BINARY[type(node.op)][0], left, right)

    def updated(self, name: str, old: Value, operand: ast.expr) -> Value:
        """The result of an augmented assignment, which for a number is that of the operator."""

        def in_place(owner: Value) -> Value:
            return self.binary(name, owner, self.expression(operand), in_place=True)

        if (large := self._large(operand)) is None:
            return in_place(old)
        return self.partition(
            old,
            lambda held: isinstance(held, Scalar),
            lambda number: self._narrowing(name, number, large),
            in_place,
        )

    def _narrowing(self, name: str, left: Value, right: Value) -> Value:
        """An operator whose operands may come from `_exact`."""

        def combine(a: Value, b: Value) -> Value:
            if Large in (a.type.cls, b.type.cls):
                return self._with_large(name, a, b)
            if Exact in (a.type.cls, b.type.cls):
                return self.helper("narrow_exact", Const(STR, name), a, b)
            return self.binary(name, a, b)

        return self.split_all([left, right], combine)

    def _with_large(self, name: str, a: Value, b: Value) -> Value:
        if a.type.cls is b.type.cls:
            result = fold_numbers(name, self.known(a).value, self.known(b).value)
            return self.stop(ops.FAIL, attr=OVERFLOW) if result is None else self.constant(result)
        large, other = (a, b) if a.type.cls is Large else (b, a)
        helper = "exact_with_large" if other.type.cls is Exact else "with_large"
        return self.helper(helper, Const(STR, name), other, large, boolean(large is a))

    def _settled(self, value: Value) -> Value:
        return self.helper("settle_exact", value) if value.type.cls is Exact else value

    def _exact(self, node: ast.expr, nests: bool = False) -> Value:
        """Like `expression`, but arithmetic on two ints is put off until it is narrowed again."""
        if not isinstance(node, ast.BinOp) or not isinstance(node.op, _WIDENING):
            return self.expression(node)
        if self.source.is_library or self._folded(node) is not None:
            return self.expression(node)
        name = BINARY[type(node.op)][0]

        def combine(a: Value, b: Value) -> Value:
            are_ints = all(v.type is INT or v.type.cls in (Exact, Large) for v in (a, b))
            if name == "lshift" and b.type.cls is Large:
                are_ints = False
            if are_ints and not (isinstance(a, Const) and isinstance(b, Const)):
                return self.helper("exact", Const(STR, name), a, b)
            return self._narrowing(name, self._settled(a), self._settled(b))

        def operand(part: ast.expr, may_nest: bool) -> Value:
            if large := self._large(part):
                return large
            return self._exact(part, nests) if may_nest else self.expression(part)

        with self.at(node):
            left = operand(node.left, nests)
            right = operand(node.right, nests and name != "lshift")
            return self.split_all([left, right], combine)
