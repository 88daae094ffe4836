"""Stand-ins for the functions of the library whose code has other derivatives than they do.

Such code gets its last bit right with tables, special cases or the bits of a float. A stand-in
takes its value from that code, and its derivatives from the plain formula.
"""

from __future__ import annotations

import array
import ctypes
import functools
import importlib
from collections.abc import Callable
from types import FunctionType
from typing import Any

from unboxed.derivatives.library.copies import check_unrelated, check_unshared
from unboxed.derivatives.library.floats import records
from unboxed.derivatives.library.marks import as_constant, retyped, smooth, stop
from unboxed.frontend.registry import REPLACEABLE, Known, inlined
from unboxed.layouts.shadows import ANY, is_float
from unboxed.lib.numbers.floats import as_float
from unboxed.runtime import machine
from unboxed.runtime.machine import bitcast, cast, libm, llvm
from unboxed.runtime.reflection import (
    comptime,
    gather,
    is_fixed,
    pack,
    type_of,
    unroll,
)

_ROUTINES = "unboxed.derivatives.library.routines"  # which imports NumPy
STAND_INS: dict[str, FunctionType] = {}


def _for(name: str) -> Callable[[Any], Any]:
    return lambda stand_in: STAND_INS.setdefault(name, stand_in)


@comptime
@functools.cache
def _exact(stand_in: FunctionType) -> FunctionType:
    """A copy of the function that it replaces, for which nothing stands in."""
    original = next(REPLACEABLE[name] for name, known in STAND_INS.items() if known is stand_in)
    copy = FunctionType(original.__code__, original.__globals__, None, original.__defaults__)
    vars(copy).update(vars(original), __stand_in__=None)
    return copy


_is_float = comptime(is_float)
_routines = comptime(lambda: importlib.import_module(_ROUTINES))


@inlined
def _still(number: Any) -> Any:
    return (
        cast(stop(cast(number, float)), type_of(number)) if _is_float(type_of(number)) else number
    )


@inlined
def _joined(value: Any, formula: float) -> Any:
    return (
        cast(smooth(cast(value, float), formula), type_of(value))
        if _is_float(type_of(value))
        else value
    )


@_for("small power")
@inlined
def _small_power(base: Any, halves: Known, general: Any) -> Any:
    x, size = cast(base, float), halves if halves > 0 else 0 - halves
    if size & 1:
        formula = libm("pow", x, 0.5 * halves) if halves != 1 else llvm("sqrt", x)
    else:
        formula = x
        for _ in unroll(size // 2 - 1):
            formula *= x
        formula = formula if halves > 0 else machine.div(1.0, formula)
    return smooth(_exact(_small_power)(_still(base), halves, general), formula)


def _left_over(a: float, b: float, remainder: float) -> Any:
    return a - stop(llvm("roundeven", machine.div(a - remainder, b))) * b


@_for("fmod")
def _truncated_remainder(a: float, b: float) -> Any:
    value = _exact(_truncated_remainder)(stop(a), stop(b))
    return smooth(value, _left_over(a, b, value))


@_for("modulo")
def _modulo(a: Any, b: Any) -> Any:
    value = _exact(_modulo)(_still(a), _still(b))
    return smooth(value, _left_over(float(a), float(b), value))


@_for("divmod")
def _divmod(a: float, b: float) -> Any:
    quotient, remainder = _exact(_divmod)(stop(a), stop(b))
    return quotient, smooth(remainder, a - quotient * b)


@_for("round")
def _round(value: float, digits: Known) -> Any:
    return _exact(_round)(stop(value), digits)


@_for("remainder")
def _remainder(x: Any, y: Any, /) -> Any:
    a, b = as_float(x), as_float(y)
    value = _exact(_remainder)(stop(a), stop(b))
    return smooth(value, _left_over(a, b, value))


@_for("modf")
def _modf(x: Any, /) -> Any:
    value = as_float(x)
    fraction, whole = _exact(_modf)(stop(value))
    return smooth(fraction, value), whole


@_for("frexp")
def _frexp(x: Any, /) -> Any:
    value = as_float(x)
    fraction, exponent = _exact(_frexp)(stop(value))
    return smooth(fraction, value * libm("exp2", float(-exponent))), exponent


@_for("ldexp")
def _ldexp(x: Any, i: Any, /) -> Any:
    value = as_float(x)
    return smooth(_exact(_ldexp)(stop(value), i), value * libm("exp2", float(i)))


@_for("ulp")
def _ulp(x: Any, /) -> Any:
    return _exact(_ulp)(stop(as_float(x)))


@_for("gamma")
def _gamma(x: Any, /) -> Any:
    value = as_float(x)
    return smooth(_exact(_gamma)(stop(value)), libm("tgamma", value))


@_for("lgamma")
def _lgamma(x: Any, /) -> Any:
    value = as_float(x)
    return smooth(_exact(_lgamma)(stop(value)), libm("lgamma", value))


@_for("hypot")
def _norm(parts: Any) -> Any:
    if is_fixed(parts):
        still: Any = ()
        for part in unroll(parts):
            still = pack(*still, stop(part))
    else:
        still = [stop(part) for part in parts]
    value, squares = _exact(_norm)(still), 0.0
    for part in unroll(parts) if is_fixed(parts) else parts:
        scaled = machine.div(part, value)
        squares += scaled * scaled
    return smooth(value, value * llvm("sqrt", squares))


@_for("fsum")
def _fsum(seq: Any, /) -> Any:
    terms, total = [as_float(item) for item in seq], 0.0
    for term in terms:
        total += term
    return smooth(_exact(_fsum)([stop(term) for term in terms]), total)


@_for("copy of a record")
@inlined
def _copy_record(value: Any, cls: Any, parent: Any, at: Any) -> None:
    if records().has_floats(cls):
        records().assign(value, cls, parent, at)
    else:
        _exact(_copy_record)(value, cls, parent, at)


@_for("memset")
@inlined
def _memset(target: Any, byte: Any, count: Any, /) -> Any:
    """The library's own `memset` only clears new memory. A copy in place shows that this is not."""
    start = _exact(_memset)(target, byte, count)
    ctypes.memmove(target, target, count)
    return start


@_for("call of NumPy")
def _emit_call(*details: Any) -> Any:
    """This one runs in the compiler."""
    return importlib.import_module(_ROUTINES).emit_call(*details)


@_for("effect of NumPy")
@inlined
def _run_with(function: Known, names: Known, *args: Any) -> None:
    _routines().run_with(_exact(_run_with), function, names, *args)


@_for("retyped")
@inlined
def _retyped(data: Any) -> Any:
    gather("retyped", type_of(None))
    return retyped(data)


@_for("np.remainder")
@inlined
def _array_remainder(x: Any, y: Any) -> Any:
    value = _exact(_array_remainder)(_still(x), _still(y))
    return _joined(value, _left_over(cast(x, float), cast(y, float), cast(value, float)))


@_for("np.power")
@inlined
def _array_power(x: Any, y: Any) -> Any:
    value, base, exponent = (
        _exact(_array_power)(_still(x), _still(y)),
        cast(x, float),
        cast(y, float),
    )
    return _joined(value, libm("pow", base, exponent))


@_for("np.logaddexp")
def _log_add_exp(x: Any, y: Any) -> Any:
    value = _exact(_log_add_exp)(_still(x), _still(y))
    shares = libm("exp", cast(x, float) - value) + libm("exp", cast(y, float) - value)
    return smooth(value, libm("log", shares))


@_for("pairwise sum")
@inlined
def _pairwise(row: Any, cls: Any) -> Any:
    """Its order decides only the last bits, and is costly to walk back."""
    total = 0.0
    for at in range(len(row)):
        total += cast(row[at], float)
    return _joined(_still(_exact(_pairwise)(row, cls)), total)


@_for("inner product")
@inlined
def _inner(a: Any, b: Any, cls: Any) -> Any:
    value, total = _still(_exact(_inner)(a, b, cls)), 0.0
    if _is_float(type_of(value)):
        for at in range(len(a)):
            total += cast(a[at], float) * cast(b[at], float)
    return _joined(value, total)


@_for("sincos")
def _sine_and_cosine(angle: float) -> Any:
    sine, cosine = _exact(_sine_and_cosine)(stop(angle))
    return smooth(sine, libm("sin", angle)), smooth(cosine, libm("cos", angle))


@_for("id")
def _identity(value: Any) -> Any:
    check_unshared(bitcast(value, ANY))
    return bitcast(value, int)


@_for("array is")
def _is_array(self: Any, other: Any) -> Any:
    check_unrelated(bitcast(self._owner, ANY), bitcast(other._owner, ANY))
    return _exact(_is_array)(self, other)


@_for("buffer is")
def _is_buffer(self: Any, other: Any) -> Any:
    check_unrelated(bitcast(self._owner, ANY), bitcast(other._owner, ANY))
    return _exact(_is_buffer)(self, other)


@_for("new array.array")
def _filled(typecode: Known, initializer: Any) -> Any:
    """It has its full size before it is given a shadow."""
    given = list(initializer)
    items = array.array(typecode, bytes(len(given) * _item_size(typecode)))
    for at, item in enumerate(given):
        items[at] = item
    return items


_item_size = comptime(lambda typecode: array.array(typecode).itemsize)


_name_of = comptime(lambda function: function.__name__ * (function.__module__ == "statistics"))


@_for("call on numbers")
def _call_on_numbers(function: Any, result: Any, numbers: Any, *args: Any) -> Any:
    if not _name_of(function):
        return _exact(_call_on_numbers)(function, result, numbers, *args)
    value = as_constant(_exact(_call_on_numbers), function, result, numbers, *args)
    centre = args[0] if len(args) else None
    formula = _statistic(_name_of(function), [float(number) for number in numbers], centre)
    return smooth(value, formula) if isinstance(value, float) else value


def _statistic(name: Known, numbers: Any, centre: Any) -> Any:
    count = float(len(numbers))
    if name == "geometric_mean":
        return libm("exp", sum([libm("log", number) for number in numbers], 0.0) / count)
    if name == "harmonic_mean":
        return machine.div(count, sum([machine.div(1.0, number) for number in numbers], 0.0))
    middle = sum(numbers, 0.0) / count if centre is None else float(centre)
    if name == "mean":
        return middle
    squares = sum([(number - middle) * (number - middle) for number in numbers], 0.0)
    variance = squares / (count if name == "pvariance" or name == "pstdev" else count - 1.0)
    return llvm("sqrt", variance) if name == "stdev" or name == "pstdev" else variance
