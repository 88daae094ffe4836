"""Repeats the arithmetic that `derivatives.traces` finds in a call of NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.derivatives.library import marks
from unboxed.derivatives.library.arrays import row_of, rows_of
from unboxed.derivatives.traces import numbers
from unboxed.derivatives.traces.calls import name_of, trace_call
from unboxed.frontend.registry import Known, inlined, outlined, outside
from unboxed.layouts.shadows import is_float
from unboxed.lib.modules.numpy import delegation
from unboxed.lib.modules.numpy.crossing import array_type
from unboxed.lib.modules.numpy.dtypes import dtype_in
from unboxed.lib.modules.numpy.views import read_at, write_at
from unboxed.runtime import machine
from unboxed.runtime.machine import cast, libm
from unboxed.runtime.memory import field
from unboxed.runtime.reflection import build, comptime, pack, type_of, unroll
from unboxed.types import Record, Type, tuple_of

_WHOLE, _REAL = (array_type(np.dtype(cls), 1, True) for cls in (np.int64, np.float64))
_TRACE = tuple_of([_WHOLE, _REAL, _WHOLE])


def is_floats(held: Type) -> bool:
    return is_float(held) or (held.cls is np.ndarray and dtype_in(held).kind == "f")


def holds_floats(held: Type) -> bool:
    is_nested = isinstance(held, Record) and issubclass(held.cls, tuple | slice)
    return any(map(holds_floats, held.items)) if is_nested else is_floats(held)  # type: ignore[attr-defined]


_holds_floats = comptime(holds_floats)
_is_refused = comptime(lambda refused, at: refused[at] == "1")


@comptime
def _describe(routine: Any, at: int, names: str, count: int) -> str:
    place, keywords = at - count + len(names.split()), names.split()
    number = at + (not isinstance(routine, str))  # a method's owner does not count
    which = f"`{keywords[place]}`" if place >= 0 else f"argument {number}"
    return f"`{name_of(routine)}`, as a function of {which},"


@outside("constants")
@outlined
def values_from_numpy(function: Known, kind: Any, names: Known, *args: Any) -> Any:
    return delegation.call_numpy(function, kind, names, *args)


@inlined
def slopes_of(routine: Any, names: Known, target: Known, refused: Known, args: Any) -> Any:
    """Floats with the derivatives of the result's, last first, and one to add to each of them.
    `refused` has a `1` for each argument that must not vary."""
    inputs: list[float] = []
    orders: Any = ()
    loss, varies = 0.0, False
    for at in unroll(len(args)):
        total = _collected(args[at], inputs)
        if _is_refused(refused, at):
            loss += marks.lost(total, _describe(routine, at, names, len(args)))
            orders = pack(*orders, 0)
        else:
            orders = pack(*orders, marks.order(0, total))
            varies |= orders[at] > 0
    slopes: list[float] = []
    if varies:
        steps, constants, places = values_from_numpy(
            trace_call, _TRACE, "", routine, names, target, orders, *args
        )
        _repeat(steps, constants, inputs)
        slopes += [inputs[places[at]] for at in range(len(places) - 1, -1, -1)]
    return slopes, loss


@inlined
def _collected(value: Any, floats: Any) -> Any:
    """The sum of its floats, which varies if any of them does."""
    total = 0.0
    if not _holds_floats(type_of(value)):
        return total
    if isinstance(value, tuple | slice):
        for part in unroll(
            value if isinstance(value, tuple) else (value.start, value.stop, value.step)
        ):
            total += _collected(part, floats)
    elif isinstance(value, np.ndarray):
        count, rows = rows_of(value)
        for row in range(rows):
            for at in range(count):
                total += _collected(read_at(row_of(value, row), at), floats)
    else:
        total = cast(value, float)
        floats.append(total)
    return total


@outlined
def _repeat(steps: Any, constants: Any, results: Any) -> None:
    for at in range(len(constants)):
        how, constant = int(steps[3 * at]), float(constants[at])
        a, b = results[steps[3 * at + 1]], results[steps[3 * at + 2]]
        if how == numbers.CONSTANT:
            result = constant
        elif how == numbers.SHIFT:
            result = a + constant
        elif how == numbers.SCALE:
            result = a * constant
        elif how == numbers.ADD:
            result = a + b
        elif how == numbers.SUBTRACT:
            result = a - b
        elif how == numbers.MULTIPLY:
            result = a * b
        elif how == numbers.DIVIDE:
            result = machine.div(a, b)
        elif how == numbers.POWER:
            result = libm("pow", a, marks.stop(constant))
        elif how == numbers.ANGLE:
            result = libm("atan2", a, b)
        elif how == numbers.EXP:
            result = libm("exp", a)
        elif how == numbers.LOG:
            result = libm("log", a)
        else:
            result = libm("sin", a) if how == numbers.SIN else libm("cos", a)
        results.append(result)


@inlined
def joined(value: Any, slopes: Any, loss: float) -> Any:
    """NumPy's result, with the derivatives that `slopes_of` has found, if any."""
    if not _holds_floats(type_of(value)):
        return value
    if isinstance(value, tuple):
        return build(type_of(value), _joined_part, value, slopes, loss)
    if isinstance(value, np.ndarray):
        copy = delegation.in_place_of(value, field(value, "_standing"))
        join_in_place(copy, slopes, loss)
        return copy
    slope = slopes.pop() if slopes else 0.0
    return cast(marks.smooth(cast(value, float), slope + loss), type_of(value))


@inlined
def _joined_part(kind: Any, name: Known, at: int, whole: Any, slopes: Any, loss: float) -> Any:
    return joined(field(whole, name), slopes, loss)


@inlined
def join_in_place(array: Any, slopes: Any, loss: float) -> None:
    count, rows = rows_of(array)
    for row in range(rows):
        items = row_of(array, row)
        for at in range(count):
            write_at(items, at, joined(read_at(items, at), slopes, loss))
