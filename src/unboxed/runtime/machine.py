"""Primitives for machine arithmetic. Both operands must have the same scalar type."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, intrinsic, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Fault, Value
from unboxed.layouts.heap import machine_type
from unboxed.types import BOOL, INT, NONE, Type
from unboxed.types.machine import I32, Address


def named_type(t: Translator, name: Value) -> Type:
    """The type that an argument names, as a class such as `U8` or as a reflected type."""
    named = t.known(name)
    return named if isinstance(named, Type) else machine_type(named)


def _operation(op: ops.Op) -> Any:
    def expand(t: Translator, *operands: Value) -> Value:
        return t.emit(op, operands[0].type, *operands)

    return primitive(expand)


# Integers wrap. Dividing by zero, and shifting by the width or more, are undefined.
add, sub, mul, div, rem, neg = map(
    _operation, (ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.REM, ops.NEG)
)
bit_and, bit_or, bit_xor, shl, shr = map(_operation, (ops.AND, ops.OR, ops.XOR, ops.SHL, ops.SHR))


@primitive
def compare(t: Translator, how: Value, a: Value, b: Value) -> Value:
    return t.compare(t.known(how), a, b)


@primitive
def select(t: Translator, condition: Value, a: Value, b: Value) -> Value:
    return t.emit(ops.SELECT, a.type, condition, a, b)


@intrinsic
def toss(t: Translator, condition: Value, a: Value, b: Value) -> Value:
    """As `select`, for a condition as hard to guess as a coin. It never becomes a branch."""
    return t.emit(ops.SELECT, a.type, condition, a, b, attr="unpredictable")


@primitive
def cast(t: Translator, value: Value, to: Value) -> Value:
    """The same number in another scalar type."""
    return t.emit(ops.CAST, named_type(t, to), value)


@intrinsic
def bitcast(t: Translator, value: Value, to: Value) -> Value:
    """The same bits in another type. Each must be a scalar or a single pointer."""
    return t.emit(ops.BITCAST, named_type(t, to), value)


@primitive
def llvm(t: Translator, name: Value, *operands: Value) -> Value:
    return t.emit(ops.INTRINSIC, operands[0].type, *operands, attr=t.known(name))


@primitive
def target_intrinsic(t: Translator, name: Value, result: Value, *operands: Value) -> Value:
    """An intrinsic of one target, which `ir/intrinsics.py` lists. `result` is a type, or None."""
    held = NONE if result.type == NONE else named_type(t, result)
    return t.emit(ops.TARGET_INTRINSIC, held, *operands, attr=t.known(name))


@inlined
def prefetch(address: Address) -> None:
    reading, keep_close, data = cast(0, I32), cast(3, I32), cast(1, I32)
    target_intrinsic("prefetch", None, address, reading, keep_close, data)


@primitive
def libm(t: Translator, name: Value, *operands: Value) -> Value:
    return t.emit(ops.CALL_MATH, operands[0].type, *operands, attr=t.known(name))


@intrinsic
def fastmath(t: Translator) -> Value:
    """Lets `fastmath=True` apply to this function. Gives whether its caller has that option."""
    return t.emit(ops.FASTMATH, BOOL)


@primitive
def overflows(t: Translator, how: Value, a: Value, b: Value) -> Value:
    return t.emit(ops.OVERFLOWS, BOOL, a, b, attr=t.known(how))


@primitive
def checked(t: Translator, how: Value, a: Value, b: Value) -> Value:
    """`add`, `sub` or `mul` on ints, which ends the call if it overflows."""
    return t.emit(ops.CHECKED, INT, a, b, attr=t.known(how))


@primitive
def exactly(t: Translator, how: Value, a: Value, b: Value) -> Value:
    """`add`, `sub` or `mul` on ints, where the caller knows that the result fits."""
    return t.emit(ops.EXACT, INT, a, b, attr=t.known(how))


@primitive
def position(t: Translator, index: Value, length: Value, message: Value) -> Value:
    """Where a Python index falls in a sequence, or IndexError."""
    return t.emit(ops.INDEX, INT, index, length, attr=Fault(IndexError, t.known(message)))
