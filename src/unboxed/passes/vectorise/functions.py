"""`exp`, `log`, `sin` and `cos` on vectors of floats, for `fastmath`.

Each reduces its argument exactly, and sums enough of a Taylor series that only rounding is left.
They hold their bounds with or without a fused multiply-add. A lane that is not finite, whose result
would not be, or that is too large to reduce, sends its turn to the scalar loop and so to libm.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction

from unboxed.ir import ops
from unboxed.ir.nodes import Const, Value
from unboxed.passes.vectorise.lanes import Lanes
from unboxed.types import FLOAT, INT
from unboxed.types.vectors import lane_of

_PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
_LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068")
_FRACTION_BITS, _SIGN = 52, -(1 << 63)
# Adding this rounds a small float to a whole number, which then shows in the low bits.
_ROUNDER = 1.5 * 2.0**_FRACTION_BITS
_BITS_OF_ONE, _BITS_OF_ROOT_HALF = 0x3FF << _FRACTION_BITS, 0x3FE6A09E667F3BCD
_LARGEST_ANGLE = 2.0**20


def _pieces(number: Fraction, count: int) -> list[float]:
    """Floats that add up to a number. All but the last are short, so small multiples are exact."""
    pieces = []
    for _ in range(count - 1):
        unit = Fraction(2) ** (math.frexp(number)[1] - 32)
        pieces.append(float(number // unit * unit))
        number %= unit
    return [*pieces, float(number)]


class _Reals:
    """Arithmetic on vectors, where a Python number stands for a vector of it."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes

    def _vector(self, value: Value | float) -> Value:
        if isinstance(value, Value):
            return value
        return Const(self.lanes.wide(INT if isinstance(value, int) else FLOAT), value)

    def do(self, name: str, *operands: Value | float) -> Value:
        first, *others = map(self._vector, operands)
        op, attr = (ops.BY_NAME[name], None) if name in ops.BY_NAME else (ops.INTRINSIC, name)
        return self.lanes.builder.emit(op, first.type, first, *others, attr=attr)

    def holds(self, a: Value, how: str, b: float) -> Value:
        return self.lanes.compare(how, a, self._vector(b))

    def flipped(self, vector: Value) -> Value:
        """The bits of floats as ints, or the other way round."""
        other = FLOAT if lane_of(vector.type) is INT else INT
        return self.lanes.builder.emit(ops.BITCAST, self.lanes.wide(other), vector)

    def polynomial(self, x: Value, coefficients: Sequence[float]) -> Value:
        result = self._vector(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            result = self.do("fmuladd", result, x, coefficient)
        return result

    def less_multiple(self, x: Value, times: Value, pieces: list[float]) -> Value:
        for piece in pieces:
            x = self.do("fmuladd", times, -piece, x)
        return x


def _exp(m: _Reals, x: Value) -> Value:
    m.lanes.require(m.holds(x, "le", 709.0))
    x = m.lanes.choose(m.holds(x, "lt", -746.0), Const(x.type, -746.0), x)  # whose result is zero
    rounded = m.do("fmuladd", x, float(1 / _LN2), _ROUNDER)
    rest = m.less_multiple(x, m.do("sub", rounded, _ROUNDER), _pieces(_LN2, 2))
    result = m.polynomial(rest, [1 / math.factorial(n) for n in range(14)])
    # The power of two comes in halves, so that each is a normal float even if the result is not.
    power = m.do("shr", m.do("shl", m.flipped(rounded), 32), 32)
    half = m.do("shr", power, 1)
    for part in (half, m.do("sub", power, half)):
        scale = m.do("add", m.do("shl", part, _FRACTION_BITS), _BITS_OF_ONE)
        result = m.do("mul", result, m.flipped(scale))
    return result


def _log(m: _Reals, x: Value) -> Value:
    """With x = 2**k * (1 + f) and s = f / (2 + f), log(1 + f) is 2 * atanh(s)."""
    m.lanes.require(m.holds(x, "ge", sys.float_info.min))
    m.lanes.require(m.holds(x, "lt", math.inf))
    power = m.do("shr", m.do("sub", m.flipped(x), _BITS_OF_ROOT_HALF), _FRACTION_BITS)
    f = m.do("sub", m.flipped(m.do("sub", m.flipped(x), m.do("shl", power, _FRACTION_BITS))), 1.0)
    k = m.lanes.cast(power, FLOAT)
    s = m.do("div", f, m.do("add", f, 2.0))
    square = m.do("mul", s, s)
    series = m.polynomial(square, [2 / (2 * n + 3) for n in range(10)])
    # 2 * s is f - s * f, which leaves the rounding of s in the small term alone.
    small = m.do("mul", s, m.do("fmuladd", square, series, m.do("neg", f)))
    high, low = _pieces(_LN2, 2)
    return m.do("fmuladd", k, high, m.do("add", f, m.do("fmuladd", k, low, small)))


def _wave(m: _Reals, x: Value, phase: float) -> Value:
    """The sine of |x| + phase * pi, whose argument is brought to within pi / 2 of zero."""
    size = m.do("fabs", x)
    m.lanes.require(m.holds(size, "lt", _LARGEST_ANGLE))
    rounded = m.do("add", m.do("fmuladd", size, float(1 / _PI), phase), _ROUNDER)
    turns = m.do("sub", m.do("sub", rounded, _ROUNDER), phase)
    rest = m.less_multiple(size, turns, _pieces(_PI, 4))
    square = m.do("mul", rest, rest)
    series = m.polynomial(square, [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 11)])
    sine = m.do("fmuladd", m.do("mul", rest, square), series, rest)
    return m.do("xor", m.flipped(sine), m.do("shl", m.flipped(rounded), 63))


def _sin(m: _Reals, x: Value) -> Value:
    return m.flipped(m.do("xor", _wave(m, x, 0.0), m.do("and", m.flipped(x), _SIGN)))


def _cos(m: _Reals, x: Value) -> Value:
    return m.flipped(_wave(m, x, 0.5))


FUNCTIONS: dict[str, Callable[[_Reals, Value], Value]] = {
    "exp": _exp,
    "log": _log,
    "sin": _sin,
    "cos": _cos,
}


def approximate(lanes: Lanes, name: str, x: Value) -> Value:
    result = FUNCTIONS[name](_Reals(lanes), lanes.cast(x, FLOAT))
    return lanes.cast(result, lane_of(x.type))
