"""`math.gamma` and `math.lgamma`. CPython does not use libm's, but Lanczos's approximation with 13
terms. Positive arguments of ordinary size repeat its arithmetic, and the rest call it."""

from __future__ import annotations

import math
from typing import Any

from unboxed.frontend.registry import implements
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.floats import as_float
from unboxed.runtime.machine import libm, llvm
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


def _lanczos_sum(x: float) -> float:
    top = bottom = 0.0
    if x < 5.0:
        for above, below in unroll(_TERMS_DOWNWARDS):
            top, bottom = top * x + above, bottom * x + below
    else:
        for above, below in unroll(_TERMS):
            top, bottom = top / x + above, bottom / x + below
    return top / bottom


@implements(math.gamma)
def gamma(x: Any, /) -> Any:
    value = as_float(x)
    if not 1e-20 <= value < 140.0:
        return call_python(math.gamma, float, value)
    if value <= _LAST_EXACT and value == llvm("floor", value):
        result = 1.0
        for factor in range(2, int(value)):
            result *= factor
        return result
    shifted = value + _G_LESS_HALF
    large, small = max(value, _G_LESS_HALF), min(value, _G_LESS_HALF)
    correction = (shifted - large - small) * _G / shifted
    result = _lanczos_sum(value) / libm("exp", shifted)
    return (result + correction * result) * libm("pow", shifted, value - 0.5)


@implements(math.lgamma)
def lgamma(x: Any, /) -> Any:
    value = as_float(x)
    if not 1e-20 <= value < 1e300:
        return call_python(math.lgamma, float, value)
    if value == 1.0 or value == 2.0:
        return 0.0
    result = libm("log", _lanczos_sum(value)) - _G
    return result + (value - 0.5) * (libm("log", value + _G - 0.5) - 1.0)
