"""`math.gamma` and `math.lgamma`. CPython does not use libm's, but Lanczos's approximation with 13
terms. Arguments of ordinary size repeat its arithmetic, and the rest call it."""

from __future__ import annotations

import math
from typing import Any

from unboxed.frontend.registry import implements, replaceable
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.floats import as_float
from unboxed.runtime.machine import libm
from unboxed.runtime.reflection import unroll

_G = 6.024680040776729583740234375
_G_LESS_HALF = _G - 0.5
# The coefficients of the rational function's numerator and denominator, from the constant up.
_TERMS = (
    (23531376880.410759688572, 0.0),
    (42919803642.649098768958, 39916800.0),
    (35711959237.355668049440, 120543840.0),
    (17921034426.037209699920, 150917976.0),
    (6039542586.3520280050643, 105258076.0),
    (1439720407.3117216736632, 45995730.0),
    (248874557.86205415651146, 13339535.0),
    (31426415.585400194380614, 2637558.0),
    (2876370.6289353724412254, 357423.0),
    (186056.26539522349504029, 32670.0),
    (8071.6720023658162106380, 1925.0),
    (210.82427775157934587251, 66.0),
    (2.5066282746310002701649, 1.0),
)
_TERMS_DOWNWARDS = _TERMS[::-1]
# The gamma of a whole number up to this is exactly a float.
_LAST_EXACT = 23.0
_LOG_OF_PI = 1.144729885849400174143427351353058711647


def _lanczos_sum(x: float) -> float:
    top = bottom = 0.0
    if x < 5.0:
        for above, below in unroll(_TERMS_DOWNWARDS):
            top, bottom = top * x + above, bottom * x + below
    else:
        for above, below in unroll(_TERMS):
            top, bottom = top / x + above, bottom / x + below
    return top / bottom


def _sine_of_turns(x: float) -> Any:
    """sin(pi * x), for an x that is not negative."""
    phase = x % 2.0
    quarter = int(4.0 * phase) + 1 >> 1
    if quarter & 1:
        return (2 - quarter) * libm("cos", math.pi * (phase - 0.5 * quarter))
    return libm("sin", math.pi * (1.0 - phase if quarter == 2 else phase - 0.5 * quarter))


def _is_ordinary(value: float, limit: float) -> Any:
    return 1e-20 <= abs(value) < limit and (value > 0.0 or not value.is_integer())


@implements(math.gamma)
@replaceable("gamma")
def gamma(x: Any, /) -> Any:
    value = as_float(x)
    if not _is_ordinary(value, 171.0):
        return call_python(math.gamma, float, value)
    if value <= _LAST_EXACT and value.is_integer():
        result = 1.0
        for factor in range(2, int(value)):
            result *= factor
        return result
    size = abs(value)
    shifted = size + _G_LESS_HALF
    correction = (shifted - max(size, _G_LESS_HALF) - min(size, _G_LESS_HALF)) * _G / shifted
    if size < 140.0:
        power, again = libm("pow", shifted, size - 0.5), 1.0
    else:  # the whole power would overflow
        power = again = libm("pow", shifted, size / 2.0 - 0.25)
    if value > 0.0:
        result = _lanczos_sum(size) / libm("exp", shifted)
        return (result + correction * result) * power * again
    result = -math.pi / _sine_of_turns(size) / size * libm("exp", shifted) / _lanczos_sum(size)
    return (result - correction * result) / power / again


@implements(math.lgamma)
@replaceable("lgamma")
def lgamma(x: Any, /) -> Any:
    value = as_float(x)
    if not _is_ordinary(value, 1e300):
        return call_python(math.lgamma, float, value)
    if value == 1.0 or value == 2.0:
        return 0.0
    size = abs(value)
    result = libm("log", _lanczos_sum(size)) - _G
    result += (size - 0.5) * (libm("log", size + _G - 0.5) - 1.0)
    if value > 0.0:
        return result
    return _LOG_OF_PI - libm("log", abs(_sine_of_turns(size))) - libm("log", size) - result
