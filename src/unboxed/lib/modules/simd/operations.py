"""What `simd.emulation` does, as IR. A raw vector is a value of a `Vector` type."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from unboxed import simd
from unboxed.errors import CompileError
from unboxed.frontend.registry import implements, intrinsic, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import OVERFLOW, Const, Fault, Value, integer, static
from unboxed.runtime.reflection import unroll
from unboxed.simd import emulation, lanes
from unboxed.types import BOOL, FLOAT, INT, NONE, Record, Scalar
from unboxed.types.simd import SCALARS, vector_type
from unboxed.types.vectors import Vector, lane_of, shaped_like

_SIMPLE = {
    "add": ops.ADD, "sub": ops.SUB, "mul": ops.MUL, "truediv": ops.DIV, "neg": ops.NEG,
    "and": ops.AND, "or": ops.OR, "xor": ops.XOR,
}  # fmt: skip


def replaces(original: Any) -> Callable[[Callable[..., Any]], Any]:
    return lambda expand: implements(original)(primitive(expand))


def scalar_of(raw: Value) -> Scalar:
    lane = lane_of(raw.type)
    assert isinstance(lane, Scalar)
    return lane


def width_of(raw: Value) -> int:
    assert isinstance(raw.type, Vector)
    return raw.type.count


def cast(t: Translator, value: Value, lane: Scalar) -> Value:
    return t.emit(ops.CAST, shaped_like(lane, value.type), value)


def _apply(t: Translator, op: ops.Op, *operands: Value, attr: Any = None) -> Value:
    return t.emit(op, operands[-1].type, *operands, attr=attr)


def _is(t: Translator, a: Value, how: str, b: Value | float) -> Value:
    other = b if isinstance(b, Value) else Const(a.type, b)
    return t.emit(ops.COMPARE, shaped_like(BOOL, a.type), a, other, attr=how)


@replaces(simd.Vector)
def make_vector(t: Translator, lane: Value, width: Value, raw: Value) -> Value:
    held = vector_type(t.known(lane), t.known(width))
    if raw.type != held.items[-1]:  # members of two unions that never occur together
        t.fail(TypeError, "these are not the lanes of this vector")
    return t.emit(ops.MAKE, held, lane, static(t.known(width)), raw)


@replaces(emulation.as_tuple)
def _as_tuple(t: Translator, values: Value) -> Value:
    if isinstance(values.type, Record) and issubclass(values.type.cls, tuple):
        return t.pack(t.parts(values))
    if not any(hasattr(values.type.cls, name) for name in ("__iter__", "__getitem__")):
        t.fail(TypeError, f"'{values.type.cls.__name__}' object is not iterable")
    raise CompileError(
        f"the width of a vector must be known when compiling, and a {values.type} does not say it",
        "write a tuple, as in `(3, 2, 1, 0)`, or use `simd.load`.",
    )


implements(emulation.each)(unroll)


@replaces(emulation.fitted)
def fitted(t: Translator, value: Value, lane: Value) -> Value:
    t.call(static(lanes.require_holds), [lane, static(value.type.cls)])
    wanted, held = SCALARS[t.known(lane)], value.type
    if wanted.kind == "float":
        return cast(t, t.call(static(float), [value]), wanted)
    if not isinstance(held, Scalar) or held.cls not in Scalar.by_class:
        value, held = t.call(static(int), [value]), INT
    number = cast(t, value, wanted)
    if held.kind != "bool" and (held.kind, held.bits) != (wanted.kind, wanted.bits):
        whole = cast(t, value, INT)
        fits = t.compare("eq", cast(t, number, INT), whole)
        if "uint" in (held.kind, wanted.kind):
            fits = t.emit(ops.AND, BOOL, fits, t.compare("ge", whole, integer(0)))
        t.emit(ops.CHECK, NONE, fits, attr=Fault(OverflowError, emulation.OUT_OF_RANGE))
    return number


@intrinsic
def as_number(t: Translator, value: Value) -> Value:
    """One lane as Python's bool, int or float."""
    lane = scalar_of(value)
    number = cast(t, value, {"bool": BOOL, "float": FLOAT}.get(lane.kind, INT))
    if (lane.kind, lane.bits) == ("uint", 64):
        t.emit(ops.CHECK, NONE, t.compare("ge", number, integer(0)), attr=OVERFLOW)
    return number


@replaces(emulation.repeated)
def _repeated(t: Translator, number: Value, width: Value) -> Value:
    return t.emit(ops.SPLAT, Vector(number.type, t.known(width)), number)


@replaces(emulation.ramp)
def _ramp(t: Translator, width: Value) -> Value:
    return Const(Vector(INT, t.known(width)), tuple(range(t.known(width))))


@replaces(emulation.lane_at)
def _lane_at(t: Translator, lane: Value, raw: Value, at: Value) -> Any:
    return as_number.expand(t, t.emit(ops.GET_LANE, scalar_of(raw), raw, at))


@replaces(emulation.replaced)
def _replaced(t: Translator, raw: Value, at: Value, number: Value) -> Value:
    return t.emit(ops.SET_LANE, raw.type, raw, at, number)


@replaces(emulation.applied)
def _applied(t: Translator, operation: Value, lane: Value, a: Value, *others: Value) -> Value:
    name, kind = t.known(operation), scalar_of(a).kind
    if name in _SIMPLE:
        return _apply(t, _SIMPLE[name], a, *others)
    if name in emulation.COMPARISONS:
        return _is(t, a, name, *others)
    if name == "pos" or (name, kind) == ("abs", "uint"):
        return a
    if name == "invert":
        return _apply(t, ops.XOR, a, Const(a.type, -1))
    if name in ("floordiv", "mod"):
        return _divided(t, name, a, *others)
    if name in ("lshift", "rshift"):
        return _shifted(t, name, a, *others)
    if name in ("minimum", "maximum") and kind != "float":
        name = ("s" if kind == "int" else "u") + name[:3]
    elif (name, kind) == ("abs", "float"):
        name = "fabs"
    return _apply(t, ops.INTRINSIC, a, *others, attr=name)


def _divided(t: Translator, name: str, a: Value, b: Value) -> Value:
    """The machine rounds towards zero, and traps on the least int divided by -1."""
    if scalar_of(a).kind == "uint":
        return _apply(t, ops.REM if name == "mod" else ops.DIV, a, b)
    negates = _is(t, b, "eq", -1)
    divisor = _apply(t, ops.SELECT, negates, Const(b.type, 1), b)
    quotient = _apply(t, ops.DIV, a, divisor)
    rest = _apply(t, ops.SUB, a, _apply(t, ops.MUL, quotient, divisor))
    signs_differ = _is(t, _apply(t, ops.XOR, rest, b), "lt", 0)
    was_rounded_up = _apply(t, ops.AND, _is(t, rest, "ne", 0), signs_differ)
    if name == "mod":
        return _apply(t, ops.SELECT, was_rounded_up, _apply(t, ops.ADD, rest, b), rest)
    floored = _apply(t, ops.SUB, quotient, cast(t, was_rounded_up, scalar_of(a)))
    return _apply(t, ops.SELECT, negates, _apply(t, ops.NEG, a), floored)


def _shifted(t: Translator, name: str, a: Value, count: Value) -> Value:
    """A count that is negative or too large shifts every bit out."""
    lane = scalar_of(a)
    limited = _apply(t, ops.INTRINSIC, count, Const(a.type, lane.bits - 1), attr="umin")
    shifted = _apply(t, ops.SHL if name == "lshift" else ops.SHR, a, limited)
    if (name, lane.kind) == ("rshift", "int"):
        return shifted
    return _apply(t, ops.SELECT, _is(t, limited, "eq", count), shifted, Const(a.type, 0))


@replaces(emulation.reduced)
def _reduced(t: Translator, name: Value, lane: Value, raw: Value) -> Any:
    how = emulation.REDUCTIONS[t.known(name)][:3]
    return as_number.expand(t, t.emit(ops.REDUCE, scalar_of(raw), raw, attr=how))


@replaces(emulation.converted)
def _converted(t: Translator, lane: Value, raw: Value, to: Value) -> Value:
    wanted = t.known(to)
    result = cast(t, raw, SCALARS[wanted])
    if scalar_of(raw).kind == "float" and wanted.kind in ("int", "uint"):
        least, greatest = lanes.limits(wanted)
        for outside, number in (
            (_is(t, raw, "le", float(least)), least),
            (_is(t, raw, "ge", float(greatest + 1)), greatest),
            (_is(t, raw, "ne", raw), 0),
        ):
            result = _apply(t, ops.SELECT, outside, Const(result.type, number), result)
    return result


@replaces(emulation.reinterpreted)
def _reinterpreted(t: Translator, raw: Value, lane: Value, width: Value) -> Value:
    return t.emit(ops.BITCAST, Vector(SCALARS[t.known(lane)], t.known(width)), raw)


@replaces(emulation.selected)
def _selected(t: Translator, lane: Value, mask: Value, a: Value, b: Value) -> Value:
    return _apply(t, ops.SELECT, mask, a, b)


@replaces(emulation.joined)
def _joined(t: Translator, a: Value, b: Value) -> Value:
    count = 2 * width_of(a)
    return t.emit(ops.SHUFFLE, Vector(scalar_of(a), count), a, b, attr=tuple(range(count)))


@replaces(emulation.permuted)
def _permuted(t: Translator, lane: Value, raw: Value, picks: Value) -> Value:
    """LLVM makes one shuffle of this, for constant picks and often for others."""
    result: Value = Const(Vector(scalar_of(raw), width_of(picks)), 0)
    for at in map(integer, range(width_of(picks))):
        number = t.emit(ops.GET_LANE, scalar_of(raw), raw, t.emit(ops.GET_LANE, INT, picks, at))
        result = t.emit(ops.SET_LANE, result.type, result, at, number)
    return result
