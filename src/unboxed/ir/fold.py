"""Local identities: an instruction whose result is a constant, or a value that exists already."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Const, Instr, Value, boolean
from unboxed.types import BOOL, FLOAT, INT, Record, Scalar, Static, union_of

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def fits(value: int) -> bool:
    return -(1 << 63) <= value < 1 << 63


def fold(instr: Instr) -> Value | None:
    rule = RULES.get(instr.op)
    return rule(instr, *instr.args) if rule else None


def _arithmetic(instr: Instr, a: Value, b: Value) -> Value | None:
    if instr.type is not INT and instr.type is not BOOL:
        return None
    name = instr.attr or instr.op.name
    if isinstance(a, Const) and not isinstance(b, Const) and name != "sub":
        instr.args[:] = a, b = b, a  # passes look for a constant on the right
    if not isinstance(b, Const):
        return None
    if isinstance(a, Const):
        result = _ARITHMETIC[name](a.value, b.value)
        return Const(instr.type, result) if fits(result) else None
    neutral = (True if instr.type is BOOL else -1) if name == "and" else int(name == "mul")
    return a if b.value == neutral else None


def _overflows(instr: Instr, a: Value, b: Value) -> Value | None:
    if isinstance(a, Const) and isinstance(b, Const) and a.type is INT:
        return boolean(not fits(_ARITHMETIC[instr.attr](a.value, b.value)))
    return None


def _compare(instr: Instr, a: Value, b: Value) -> Value | None:
    if isinstance(a, Const) and isinstance(b, Const) and isinstance(a.type, Scalar):
        return boolean(bool(getattr(operator, instr.attr)(a.value, b.value)))
    return None


def _negate(instr: Instr, a: Value) -> Value | None:
    return Const(FLOAT, -a.value) if isinstance(a, Const) and a.type is FLOAT else None


def _cast(instr: Instr, a: Value) -> Value | None:
    if a.type == instr.type:
        return a
    held, wanted = a.type, instr.type
    if not (isinstance(a, Const) and isinstance(held, Scalar) and isinstance(wanted, Scalar)):
        return None
    if held.kind == "float":
        return None
    if wanted is FLOAT:
        return Const(FLOAT, float(a.value))
    if wanted.kind in ("int", "uint"):
        low = -(1 << wanted.bits - 1) if wanted.kind == "int" else 0
        return Const(wanted, (int(a.value) - low) % (1 << wanted.bits) + low)
    return None


def _shift(instr: Instr, a: Value, count: Value) -> Value | None:
    if not isinstance(count, Const) or not isinstance(count.type, Scalar):
        return None
    if count.value == 0:
        return a
    if isinstance(a, Const) and a.type is INT and 0 < count.value < 64:
        result = a.value << count.value if instr.op is ops.SHL else a.value >> count.value
        return Const(INT, result) if fits(result) else None
    return None


def _intrinsic(instr: Instr, a: Value, *_: Value) -> Value | None:
    if instr.attr == "cttz" and isinstance(a, Const) and a.type is INT and a.value:
        return Const(INT, (a.value & -a.value).bit_length() - 1)
    return None


def _select(instr: Instr, condition: Value, a: Value, b: Value) -> Value | None:
    if isinstance(condition, Const) and not isinstance(condition.value, tuple):
        return a if condition.value else b
    return None


def _check(instr: Instr, condition: Value) -> Value | None:
    return NOTHING if isinstance(condition, Const) and condition.value else None


def _length(instr: Instr, text: Value) -> Value | None:
    if isinstance(text, Const) and isinstance(text.value, str) and text.value.isascii():
        return Const(INT, len(text.value))
    return None


def _extract(instr: Instr, record: Value) -> Value | None:
    if isinstance(record, Instr) and record.op is ops.MAKE:
        assert isinstance(record.type, Record)
        return record.args[record.type.names.index(instr.attr)]
    return Const(instr.type, instr.type.value) if isinstance(instr.type, Static) else None


def _views(value: Value) -> list[Value]:
    """The value, and those it was made from by only adding or ruling out members of a union."""
    views = [value]
    while isinstance(value, Instr) and value.op in (ops.WRAP, ops.UNWRAP, ops.CONVERT):
        source = value.args[0]
        if not (value.type.includes(source.type) or source.type.includes(value.type)):
            break
        views.append(value := source)
    return views


def _is(instr: Instr, union: Value) -> Value | None:
    views = _views(union)
    first, *others = sorted((view.type.by_key for view in views), key=len)
    possible = [key for key in first if all(key in other for other in others)] if others else first
    kept = [key for key in instr.attr.by_key if key in first and all(key in o for o in others)]
    if len(kept) in (0, len(possible)):
        return boolean(len(kept) == len(possible))
    instr.args[0] = views[-1]
    instr.attr = union_of(map(views[-1].type.by_key.__getitem__, kept))
    return None


def _retype(instr: Instr, value: Value) -> Value | None:
    if isinstance(instr.type, Static):
        return Const(instr.type, instr.type.value)
    views = _views(value)
    if instr.op is ops.CONVERT and views[-1].type.includes(instr.type):
        instr.args[0] = views[-1]  # narrow once, from the original
    return next((view for view in views if view.type == instr.type), None)


RULES: dict[ops.Op, Callable[..., Value | None]] = {
    **dict.fromkeys((ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR), _arithmetic),
    **dict.fromkeys((ops.CHECKED, ops.EXACT), _arithmetic),
    **dict.fromkeys((ops.CONVERT, ops.WRAP, ops.UNWRAP), _retype),
    ops.OVERFLOWS: _overflows,
    ops.COMPARE: _compare,
    ops.NEG: _negate,
    **dict.fromkeys((ops.CAST, ops.CAST_SPACE), _cast),
    ops.SHL: _shift,
    ops.SHR: _shift,
    ops.INTRINSIC: _intrinsic,
    ops.SELECT: _select,
    ops.CHECK: _check,
    ops.LENGTH: _length,
    ops.EXTRACT: _extract,
    ops.IS: _is,
}
