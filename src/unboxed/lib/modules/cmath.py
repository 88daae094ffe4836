"""`cmath`. Arguments of ordinary size repeat CPython's arithmetic, and the others call it."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from typing import Any

from unboxed.frontend.registry import implements
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.complexes import (
    COMPLEX,
    as_complex,
    from_polar,
    is_ordinary,
    pair,
    sine_and_cosine,
)
from unboxed.lib.numbers.floats import as_float, is_finite
from unboxed.runtime.machine import libm, llvm
from unboxed.runtime.reflection import MISSING

# Between these sizes, nothing overflows or loses precision on the way.
_TINY, _HUGE, _LARGEST_EXPONENT = 1e-150, 1e150, 350.0
_LOG_OF_TEN = math.log(10.0)


def _is_moderate(z: Any) -> Any:
    return _TINY < abs(z.real) + abs(z.imag) < _HUGE


def _grows_moderately(z: Any) -> Any:
    return abs(z.real) < _LARGEST_EXPONENT and is_finite(z.imag)


def _times_i(z: Any) -> Any:
    return pair(-z.imag, z.real)


def _over_i(z: Any) -> Any:
    return pair(z.imag, -z.real)


def _turned(test: Any) -> Any:
    return lambda z: test(_times_i(z))


def _where(is_easy: Any, original: Any) -> Callable[[Callable[[Any], Any]], Any]:
    """The decorated function gives the result of `original` wherever `is_easy` holds."""

    def declare(easy: Any) -> Any:
        def function(z: Any, /) -> Any:
            value = as_complex(z)
            return easy(value) if is_easy(value) else call_python(original, COMPLEX, value)

        function.__qualname__ = original.__name__
        return implements(original)(function)

    return declare


@_where(_is_moderate, cmath.sqrt)
def sqrt(z: Any) -> Any:
    eighth, height = abs(z.real) / 8.0, abs(z.imag)
    large = 2.0 * llvm("sqrt", eighth + libm("hypot", eighth, height / 8.0))
    small = height / (2.0 * large)
    if z.real >= 0.0:
        return pair(large, llvm("copysign", small, z.imag))
    return pair(small, llvm("copysign", large, z.imag))


@_where(_grows_moderately, cmath.exp)
def exp(z: Any) -> Any:
    return from_polar(libm("exp", z.real), z.imag)


@_where(_is_moderate, cmath.log)
def _natural_log(z: Any) -> Any:
    large, small = max(abs(z.real), abs(z.imag)), min(abs(z.real), abs(z.imag))
    size, angle = libm("hypot", abs(z.real), abs(z.imag)), libm("atan2", z.imag, z.real)
    if 0.71 <= size <= 1.73:
        return pair(libm("log1p", (large - 1.0) * (large + 1.0) + small * small) / 2.0, angle)
    return pair(libm("log", size), angle)


@implements(cmath.log)
def log(z: Any, base: Any = MISSING, /) -> Any:
    if base is MISSING:
        return _natural_log(z)
    value, radix = as_complex(z), as_complex(base)
    if _is_moderate(value) and _is_moderate(radix) and (unit := _natural_log(radix)):
        return _natural_log(value) / unit
    return call_python(cmath.log, COMPLEX, value, radix)


@_where(_is_moderate, cmath.log10)
def log10(z: Any) -> Any:
    natural = _natural_log(z)
    return pair(natural.real / _LOG_OF_TEN, natural.imag / _LOG_OF_TEN)


@_where(_grows_moderately, cmath.cosh)
def cosh(z: Any) -> Any:
    sine, cosine = sine_and_cosine(z.imag)
    return pair(cosine * libm("cosh", z.real), sine * libm("sinh", z.real))


@_where(_grows_moderately, cmath.sinh)
def sinh(z: Any) -> Any:
    sine, cosine = sine_and_cosine(z.imag)
    return pair(cosine * libm("sinh", z.real), sine * libm("cosh", z.real))


@_where(_grows_moderately, cmath.tanh)
def tanh(z: Any) -> Any:
    across, up, secant = libm("tanh", z.real), libm("tan", z.imag), 1.0 / libm("cosh", z.real)
    both = across * up
    scale = 1.0 + both * both
    return pair(across * (1.0 + up * up) / scale, up / scale * secant * secant)


_where(_turned(_grows_moderately), cmath.cos)(lambda z: cosh(_times_i(z)))
_where(_turned(_grows_moderately), cmath.sin)(lambda z: _over_i(sinh(_times_i(z))))
_where(_turned(_grows_moderately), cmath.tan)(lambda z: _over_i(tanh(_times_i(z))))


@_where(_is_moderate, cmath.acos)
def acos(z: Any) -> Any:
    a, b = sqrt(pair(1.0 - z.real, -z.imag)), sqrt(pair(1.0 + z.real, z.imag))
    return pair(
        2.0 * libm("atan2", a.real, b.real), libm("asinh", b.real * a.imag - b.imag * a.real)
    )


@_where(_is_moderate, cmath.acosh)
def acosh(z: Any) -> Any:
    a, b = sqrt(pair(z.real - 1.0, z.imag)), sqrt(pair(z.real + 1.0, z.imag))
    return pair(
        libm("asinh", a.real * b.real + a.imag * b.imag), 2.0 * libm("atan2", a.imag, b.real)
    )


@_where(_is_moderate, cmath.asinh)
def asinh(z: Any) -> Any:
    a, b = sqrt(pair(1.0 + z.imag, -z.real)), sqrt(pair(1.0 - z.imag, z.real))
    return pair(
        libm("asinh", a.real * b.imag - b.real * a.imag),
        libm("atan2", z.imag, a.real * b.real - a.imag * b.imag),
    )


def _is_off_the_poles(z: Any) -> Any:
    return _is_moderate(z) and abs(z.real) != 1.0


@_where(_is_off_the_poles, cmath.atanh)
def atanh(z: Any) -> Any:
    w = -z if z.real < 0.0 else z
    gap, square = 1.0 - w.real, w.imag * w.imag
    result = pair(
        libm("log1p", 4.0 * w.real / (gap * gap + square)) / 4.0,
        -libm("atan2", -2.0 * w.imag, gap * (1.0 + w.real) - square) / 2.0,
    )
    return -result if z.real < 0.0 else result


_where(_is_moderate, cmath.asin)(lambda z: _over_i(asinh(_times_i(z))))
_where(_turned(_is_off_the_poles), cmath.atan)(lambda z: _over_i(atanh(_times_i(z))))


@implements(cmath.phase)
def phase(z: Any, /) -> Any:
    value = as_complex(z)
    angle = libm("atan2", value.imag, value.real)
    is_safe = is_ordinary(value) and (abs(angle) > _TINY or value.imag == 0.0)
    return angle if is_safe else call_python(cmath.phase, float, value)


@implements(cmath.polar)
def polar(z: Any, /) -> Any:
    value = as_complex(z)
    return abs(value), libm("atan2", value.imag, value.real)


@implements(cmath.rect)
def rect(r: Any, phi: Any, /) -> Any:
    size, angle = as_float(r), as_float(phi)
    if is_finite(size) and is_finite(angle):
        return from_polar(size, angle)
    return call_python(cmath.rect, COMPLEX, size, angle)


@implements(cmath.isfinite)
def isfinite(z: Any, /) -> Any:
    return is_ordinary(as_complex(z))


@implements(cmath.isinf)
def isinf(z: Any, /) -> Any:
    value = as_complex(z)
    return math.isinf(value.real) or math.isinf(value.imag)


@implements(cmath.isnan)
def isnan(z: Any, /) -> Any:
    value = as_complex(z)
    return math.isnan(value.real) or math.isnan(value.imag)


@implements(cmath.isclose)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> Any:
    x, y, relative, absolute = as_complex(a), as_complex(b), as_float(rel_tol), as_float(abs_tol)
    if relative < 0.0 or absolute < 0.0:
        raise ValueError("tolerances must be non-negative")
    if x == y or isinf(x) or isinf(y):
        return x == y
    gap = _size(x - y)
    return gap <= relative * _size(y) or gap <= relative * _size(x) or gap <= absolute


def _size(z: Any) -> Any:
    return libm("hypot", z.real, z.imag)
