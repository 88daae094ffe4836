"""What each ufunc does to one set of operands. Integers wrap, and nothing warns."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined, replaceable
from unboxed.lib.modules.numpy.casts import like
from unboxed.lib.modules.numpy.dtypes import bits_of
from unboxed.lib.modules.numpy.ufuncs import COMPARISONS, SLOW_KERNELS, WITH_A_NUMBER, kernel
from unboxed.runtime import machine
from unboxed.runtime.machine import bitcast, cast, compare, libm, llvm, select

# Below this size, a call of NumPy costs more than its vector code saves over libm.
_VECTORISED_FROM = 192
# NumPy divides by one integer with multiplications, which repays a call from this size.
_DIVIDED_FROM = 2048
# Which of two zeros `fmax` gives differs between NumPy's vector code and the rest of its loop.
_TIED_FROM = 1


@inlined
def _is(x: Any, how: Known, constant: Any) -> Any:
    return compare(how, x, like(x, constant))


@kernel(np.isnan)
def is_nan(x: Any) -> Any:
    return isinstance(x, np.floating) and compare("ne", x, x)


@kernel(np.isinf)
def _is_infinite(x: Any) -> Any:
    return isinstance(x, np.floating) and _is(llvm("fabs", x), "eq", math.inf)


@kernel(np.isfinite)
def _is_finite(x: Any) -> Any:
    return not isinstance(x, np.floating) or _is(llvm("fabs", x), "lt", math.inf)


@kernel(np.signbit)
def _sign_bit(x: Any) -> Any:
    return bitcast(cast(x, float), int) < 0


@kernel(np.add)
def _add(x: Any, y: Any) -> Any:
    return machine.bit_or(x, y) if isinstance(x, np.bool_) else machine.add(x, y)


@kernel(np.multiply)
def _multiply(x: Any, y: Any) -> Any:
    return machine.bit_and(x, y) if isinstance(x, np.bool_) else machine.mul(x, y)


kernel(np.subtract)(machine.sub)
kernel(np.true_divide)(machine.div)
kernel(np.negative)(machine.neg)
kernel(np.bitwise_and)(machine.bit_and)
kernel(np.bitwise_or)(machine.bit_or)
kernel(np.bitwise_xor)(machine.bit_xor)
kernel(np.positive, np.conjugate)(lambda x: x)
kernel(np.invert)(lambda x: machine.bit_xor(x, like(x, -1)))
kernel(np.square)(lambda x: machine.mul(x, x))
kernel(np.sqrt)(lambda x: llvm("sqrt", x))
kernel(np.rint)(lambda x: llvm("roundeven", x))
kernel(np.copysign)(lambda x, y: llvm("copysign", x, y))
kernel(np.logical_and)(lambda x, y: cast(x, bool) & cast(y, bool))
kernel(np.logical_or)(lambda x, y: cast(x, bool) | cast(y, bool))
kernel(np.logical_xor)(lambda x, y: cast(x, bool) ^ cast(y, bool))
kernel(np.logical_not)(lambda x: not cast(x, bool))
kernel(np.radians, np.deg2rad)(
    lambda x: machine.mul(x, machine.div(like(x, math.pi), like(x, 180)))
)
kernel(np.degrees, np.rad2deg)(
    lambda x: machine.mul(x, machine.div(like(x, 180), like(x, math.pi)))
)


@kernel(np.absolute, np.fabs)
def _absolute(x: Any) -> Any:
    if isinstance(x, np.floating):
        return llvm("fabs", x)
    return llvm("abs", x) if isinstance(x, np.signedinteger) else x


@kernel(np.sign)
def _sign(x: Any) -> Any:
    otherwise = select(_is(x, "lt", 0), like(x, -1), select(is_nan(x), x, like(x, 0)))
    return select(_is(x, "gt", 0), like(x, 1), otherwise)


@kernel(np.reciprocal)
def _reciprocal(x: Any) -> Any:
    if isinstance(x, np.floating):
        return machine.div(like(x, 1), x)
    return type(x)(np.float64(1.0) / np.float64(x))


@kernel(np.maximum)
def _maximum(x: Any, y: Any) -> Any:
    return select(compare("gt", x, y) | is_nan(x), x, y)


@kernel(np.minimum)
def _minimum(x: Any, y: Any) -> Any:
    return select(compare("lt", x, y) | is_nan(x), x, y)


@kernel(np.fmax, hands_over_from=_TIED_FROM)
def _greater_number(x: Any, y: Any) -> Any:
    return select(compare("ge", x, y) | is_nan(y), x, y)


@kernel(np.fmin, hands_over_from=_TIED_FROM)
def _lesser_number(x: Any, y: Any) -> Any:
    return select(compare("le", x, y) | is_nan(y), x, y)


def _follow_ties_of_scalars(ufunc: Any, compute: Any) -> None:
    """Beside one number NumPy may use its vector code, whose ties go to the second operand."""
    swapped = tuple(c for c in (np.float32, np.float64) if np.signbit(ufunc(c(0.0), c(-0.0))))
    WITH_A_NUMBER[ufunc] = lambda x, y: compute(y, x) if isinstance(x, swapped) else compute(x, y)
    SLOW_KERNELS.add(WITH_A_NUMBER[ufunc])


_follow_ties_of_scalars(np.fmax, _greater_number)
_follow_ties_of_scalars(np.fmin, _lesser_number)


@kernel(np.heaviside)
def _heaviside(x: Any, at_zero: Any) -> Any:
    return select(_is(x, "eq", 0), at_zero, select(_is(x, "lt", 0), like(x, 0), _sign(x)))


@inlined
def _is_awkward_divisor(y: Any) -> Any:
    """The processor traps on zero, and on the least integer divided by -1."""
    return _is(y, "eq", 0) | (isinstance(y, np.signedinteger) and _is(y, "eq", -1))


@kernel(np.fmod, slow=True)
@inlined
def _truncated_remainder(x: Any, y: Any) -> Any:
    if isinstance(x, np.floating):
        return like(x, libm("fmod", cast(x, float), cast(y, float)))
    return like(x, 0) if _is_awkward_divisor(y) else machine.rem(x, y)


@inlined
def _has_wrong_sign(remainder: Any, y: Any) -> Any:
    return _is(remainder, "ne", 0) & (_is(remainder, "lt", 0) ^ _is(y, "lt", 0))


@kernel(np.remainder, slow=True)
@inlined
@replaceable("np.remainder")
def _remainder(x: Any, y: Any) -> Any:
    remainder = _truncated_remainder(x, y)
    if isinstance(x, np.floating) and _is(remainder, "eq", 0):
        return llvm("copysign", remainder, y)
    return select(_has_wrong_sign(remainder, y), machine.add(remainder, y), remainder)


@kernel(np.floor_divide, hands_over_from=_DIVIDED_FROM)
@inlined
def _floor_divide(x: Any, y: Any) -> Any:
    if isinstance(x, np.floating):
        return _floor_divide_floats(x, y)
    if _is_awkward_divisor(y):
        return machine.mul(x, y)
    return machine.sub(machine.div(x, y), like(x, _has_wrong_sign(machine.rem(x, y), y)))


def _floor_divide_floats(x: Any, y: Any) -> Any:
    if _is(y, "eq", 0):
        return machine.div(x, y)
    remainder = _truncated_remainder(x, y)
    exact = machine.div(machine.sub(x, remainder), y)
    quotient = machine.sub(exact, like(x, _has_wrong_sign(remainder, y)))
    if _is(quotient, "eq", 0):
        return llvm("copysign", quotient, machine.div(x, y))
    floored = llvm("floor", quotient)
    return machine.add(floored, like(x, _is(machine.sub(quotient, floored), "gt", 0.5)))


@kernel(np.power, np.float_power, hands_over_from=_VECTORISED_FROM)
@inlined
@replaceable("np.power")
def _power(x: Any, y: Any) -> Any:
    if _is(y, "eq", 2):
        return machine.mul(x, x)
    if isinstance(x, np.floating):
        return like(x, libm("pow", cast(x, float), cast(y, float)))
    return _integer_power(x, y)


@inlined
def _power_by_one_number(x: Any, y: Any) -> Any:
    """NumPy takes a square root, which differs only here."""
    if isinstance(x, np.floating) and _is(y, "eq", 0.5):
        if _is(x, "eq", 0) | _is(x, "eq", -math.inf):
            return llvm("sqrt", x)
    return _power(x, y)


with np.errstate(invalid="ignore"):
    if np.isnan(np.power(-math.inf, 0.5)):  # since NumPy 2.1
        WITH_A_NUMBER[np.power] = _power_by_one_number
        SLOW_KERNELS.add(_power_by_one_number)


def _integer_power(base: Any, exponent: Any) -> Any:
    if _is(exponent, "lt", 0):
        raise ValueError("Integers to negative integer powers are not allowed.")
    result, one = like(base, 1), like(base, 1)
    while _is(exponent, "ne", 0):
        if _is(machine.bit_and(exponent, one), "ne", 0):
            result = machine.mul(result, base)
        base, exponent = machine.mul(base, base), machine.shr(exponent, one)
    return result


@inlined
def _is_within_width(count: Any) -> Any:
    return _is(count, "ge", 0) & _is(count, "lt", bits_of(type(count)))


@kernel(np.left_shift)
def _shift_left(x: Any, count: Any) -> Any:
    return machine.shl(x, count) if _is_within_width(count) else like(x, 0)


@kernel(np.right_shift)
def _shift_right(x: Any, count: Any) -> Any:
    if _is_within_width(count):
        return machine.shr(x, count)
    return machine.neg(like(x, _is(x, "lt", 0)))


@kernel(np.gcd, slow=True)
def _gcd(x: Any, y: Any) -> Any:
    while _is(y, "ne", 0):
        x, y = y, _truncated_remainder(x, y)
    return _absolute(x)


@kernel(np.lcm, slow=True)
def _lcm(x: Any, y: Any) -> Any:
    return machine.mul(_absolute(_floor_divide(x, _gcd(x, y))), _absolute(y))


@kernel(np.logaddexp, slow=True)
@replaceable("np.logaddexp")
def _log_add_exp(x: Any, y: Any) -> Any:
    a, b = cast(x, float), cast(y, float)
    if a == b:
        return a + libm("log", 2.0)
    return select(a > b, a, b) + libm("log1p", libm("exp", -abs(a - b)))


def _comparison(how: str) -> Any:
    return lambda x, y: compare(how, x, y)


def _rounding(name: str) -> Any:
    return lambda x: llvm(name, x) if isinstance(x, np.floating) else x


def _from_libm(name: str, operands: int) -> Any:
    if operands == 1:
        return lambda x: libm(name, cast(x, float))
    return lambda x, y: libm(name, cast(x, float), cast(y, float))


for _how, _ufunc in COMPARISONS.items():
    kernel(_ufunc)(_comparison(_how))
for _ufunc in (np.floor, np.ceil, np.trunc):
    kernel(_ufunc)(_rounding(_ufunc.__name__))
for _ufunc in (
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.cbrt, np.hypot),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.arctan2),
    *(np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh),
):
    _name = _ufunc.__name__.replace("arc", "a")
    kernel(_ufunc, hands_over_from=_VECTORISED_FROM)(_from_libm(_name, _ufunc.nin))
