"""The functions of `math` that take one or two real numbers."""

from __future__ import annotations

import math
import sys
from typing import Any

from unboxed.frontend.registry import cold, implements, inlined, intrinsic, replaceable
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value, static
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.floats import INFINITY, as_float, is_finite, truncated_remainder
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.powers import raise_to
from unboxed.runtime import c, machine
from unboxed.runtime.machine import bitcast, cast, libm, llvm
from unboxed.runtime.memory import load, scratch
from unboxed.runtime.reflection import MISSING, from_class, has_special, special
from unboxed.types import FLOAT, INT
from unboxed.types.machine import I32

_frexp, _ldexp = c.extern("frexp", float), c.extern("ldexp", float)
_NEXTAFTER_TAKES_STEPS = sys.version_info >= (3, 12)


def domain_error() -> Any:
    raise ValueError("math domain error")


def range_error() -> Any:
    raise OverflowError("math range error")


@implements(math.sqrt)
def sqrt(x: Any, /) -> Any:
    value = as_float(x)
    if value < 0.0:
        domain_error()
    return llvm("sqrt", value)


@implements(math.floor)
def floor(x: Any, /) -> Any:
    return from_class(x, "__floor__") if has_special(x, "__floor__") else as_float(x).__floor__()


@implements(math.ceil)
def ceil(x: Any, /) -> Any:
    return from_class(x, "__ceil__") if has_special(x, "__ceil__") else as_float(x).__ceil__()


@implements(math.trunc)
def trunc(x: Any, /) -> Any:
    return special(x, "__trunc__", "type {} doesn't define __trunc__ method")


def _from_libm(name: str, can_overflow: bool) -> Any:
    def function(x: Any, /) -> Any:
        value = as_float(x)
        result = libm(name, value)
        if not is_finite(result):
            _check_result(value, result, can_overflow)
        return result

    function.__qualname__ = name
    return function


@cold
def _check_result(value: float, result: float, can_overflow: bool) -> None:
    if result != result and value == value:
        domain_error()
    if is_finite(value):
        range_error() if can_overflow else domain_error()


for _name in (
    *("sin", "cos", "tan", "asin", "acos", "atan", "tanh", "asinh", "acosh", "atanh"),
    *("cbrt", "log1p", "erf", "erfc"),
):
    implements(getattr(math, _name))(_from_libm(_name, can_overflow=False))
for _name in ("exp", "exp2", "expm1", "sinh", "cosh"):
    implements(getattr(math, _name))(_from_libm(_name, can_overflow=True))


def _positive(x: Any) -> Any:
    value = as_float(x)
    if value <= 0.0:
        domain_error()
    return value


@implements(math.log)
def log(x: Any, base: Any = MISSING, /) -> Any:
    result = libm("log", _positive(x))
    return result if base is MISSING else result / libm("log", _positive(base))


@implements(math.log2)
def log2(x: Any, /) -> Any:
    return libm("log2", _positive(x))


@implements(math.log10)
def log10(x: Any, /) -> Any:
    return libm("log10", _positive(x))


@implements(math.pow)
@intrinsic
def pow_(t: Translator, x: Value, y: Value, /) -> Value:
    base = t.call(static(as_float), [x])
    is_number = isinstance(y, Const) and y.type in (INT, FLOAT)
    return raise_to(t, base, y if is_number else t.call(static(as_float), [y]), _power)


@inlined
def _power(base: float, exponent: float) -> Any:
    result = libm("pow", base, exponent)
    if not is_finite(result) and is_finite(base) and is_finite(exponent):
        domain_error() if result != result or base == 0.0 else range_error()
    return result


@implements(math.atan2)
def atan2(y: Any, x: Any, /) -> Any:
    return libm("atan2", as_float(y), as_float(x))


@implements(math.fabs)
def fabs(x: Any, /) -> Any:
    return llvm("fabs", as_float(x))


@implements(math.copysign)
def copysign(x: Any, y: Any, /) -> Any:
    return llvm("copysign", as_float(x), as_float(y))


@implements(math.degrees)
def degrees(x: Any, /) -> Any:
    return as_float(x) * (180.0 / math.pi)


@implements(math.radians)
def radians(x: Any, /) -> Any:
    return as_float(x) * (math.pi / 180.0)


@implements(math.isfinite)
def isfinite(x: Any, /) -> Any:
    return is_finite(as_float(x))


@implements(math.isinf)
def isinf(x: Any, /) -> Any:
    return llvm("fabs", as_float(x)) == INFINITY


@implements(math.isnan)
def isnan(x: Any, /) -> Any:
    value = as_float(x)
    return value != value


@implements(math.isclose)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> Any:
    x, y, relative, absolute = as_float(a), as_float(b), as_float(rel_tol), as_float(abs_tol)
    if relative < 0.0 or absolute < 0.0:
        raise ValueError("tolerances must be non-negative")
    if x == y or abs(x) == INFINITY or abs(y) == INFINITY:
        return x == y
    gap = abs(y - x)
    return gap <= abs(relative * y) or gap <= abs(relative * x) or gap <= absolute


def _defined(result: float, a: float, b: float) -> float:
    if result != result and a == a and b == b:
        domain_error()
    return result


@implements(math.fmod)
def fmod(x: Any, y: Any, /) -> Any:
    a, b = as_float(x), as_float(y)
    return _defined(truncated_remainder(a, b), a, b)


@implements(math.remainder)
@replaceable("remainder")
def remainder(x: Any, y: Any, /) -> Any:
    a, b = as_float(x), as_float(y)
    result = libm("remainder", a, b)
    return llvm("copysign", 0.0, a) if result == 0.0 else _defined(result, a, b)


@implements(math.modf)
@replaceable("modf")
def modf(x: Any, /) -> Any:
    value = as_float(x)
    whole = llvm("trunc", value)
    return llvm("copysign", 0.0 if whole == value else value - whole, value), whole


@implements(math.frexp)
@replaceable("frexp")
def frexp(x: Any, /) -> Any:
    value, exponent = as_float(x), scratch(4)
    if not is_finite(value):
        return value, 0
    return _frexp(value, exponent), cast(load(exponent, I32), int)


@implements(math.ldexp)
@replaceable("ldexp")
def ldexp(x: Any, i: Any, /) -> Any:
    value = as_float(x)
    if not isinstance(i, int):
        raise TypeError("Expected an int as second argument to ldexp.")
    result = _ldexp(value, cast(max(-9999, min(cast(i, int), 9999)), I32))
    if not is_finite(result) and is_finite(value):
        range_error()
    return result


@implements(math.nextafter)
def nextafter(x: Any, y: Any, /, *, steps: Any = MISSING) -> Any:
    if steps is not MISSING and not _NEXTAFTER_TAKES_STEPS:
        raise TypeError("math.nextafter() takes no keyword arguments")
    if steps is MISSING or steps is None:
        return libm("nextafter", as_float(x), as_float(y))
    return call_python(_nextafter_by, float, as_float(x), as_float(y), as_index(steps))


def _nextafter_by(x: float, y: float, steps: int) -> float:
    return math.nextafter(x, y, **{"steps": steps})


@implements(math.ulp)
@replaceable("ulp")
def ulp(x: Any, /) -> Any:
    size = abs(as_float(x))
    if not is_finite(size):
        return size
    exponent = max(bitcast(size, int) >> 52, 1)
    return bitcast(machine.shl(exponent, 52), float) * 2.0**-52


def fma(x: Any, y: Any, z: Any, /) -> Any:
    a, b, addend = as_float(x), as_float(y), as_float(z)
    result = llvm("fma", a, b, addend)
    if not is_finite(result):
        if result != result and a == a and b == b and addend == addend:
            raise ValueError("invalid operation in fma")
        if is_finite(a) and is_finite(b) and is_finite(addend):
            raise OverflowError("overflow in fma")
    return result


if sys.version_info >= (3, 13):
    implements(math.fma)(fma)
