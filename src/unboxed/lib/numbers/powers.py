"""`float ** float`, which gives exactly what libm's `pow` gives.

That is not always the nearest float, so `x * x` would differ from `x ** 2` about once in a
thousand. But glibc documents a bound on its error: 0.511 units in the last place, plus 0.033 times
log2(result) / 1024. For a result between 2**-128 and 2**128 that is under 0.516. So if the true
power lies within 0.484 of a float, every other float is too far away for `pow` to return it. A
small constant power is worked out to twice the precision, and calls `pow` only if that test fails.
"""

from __future__ import annotations

import os
from typing import Any

from unboxed.frontend.registry import Known, cold, inlined, outlined, primitive, replaceable
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value, integer, static
from unboxed.lib.numbers.precise import (
    is_clear_of_ties,
    ordered_sum,
    reciprocal,
    square_root,
    two_product,
)
from unboxed.runtime import machine
from unboxed.runtime.machine import bitcast, cast, compare, libm, llvm
from unboxed.runtime.reflection import fatal, unroll
from unboxed.types import FLOAT, INT
from unboxed.types.machine import U64

_INFINITY = float("inf")
_LARGEST_EXPONENT = 8
_MARGIN = 0.5 / 0.484
_LOWEST_BITS, _SPAN_OF_BITS = (1023 - 128) << 52, 256 << 52


def _pow_has_known_error() -> bool:
    try:
        name, version = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()
        return name == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 28)
    except (OSError, ValueError):
        return False


_ERROR_IS_KNOWN = _pow_has_known_error()


def raise_to(t: Translator, base: Value, exponent: Value, general: Any) -> Value:
    """`general(base, exponent)` on two floats, or a shorter way to the same result."""
    if _ERROR_IS_KNOWN and isinstance(exponent, Const) and exponent.type in (INT, FLOAT):
        halves = 2.0 * exponent.value
        if halves.is_integer() and 0 < abs(halves) <= 2 * _LARGEST_EXPONENT:
            return t.call(static(_small_power), [base, integer(int(halves)), static(general)])
    return t.call(static(_any_power), [base, exponent, static(general)])


def _any_power(base: Any, exponent: Any, general: Any) -> Any:
    return general(cast(base, float), cast(exponent, float))


@inlined
@replaceable("small power")
def _small_power(base: Any, halves: Known, general: Any) -> Any:
    x = cast(base, float)
    high, low = two_product(x, x) if halves == 4 else _precise_power(x, halves)
    above_lowest = machine.sub(bitcast(llvm("fabs", high), int), _LOWEST_BITS)
    in_range = compare("lt", cast(above_lowest, U64), cast(_SPAN_OF_BITS, U64))
    if in_range & is_clear_of_ties(high, low, _MARGIN):
        return high
    return _near_a_tie(x, halves * 0.5, general)


@inlined
def _precise_power(x: float, halves: Known) -> Any:
    size = halves if halves > 0 else 0 - halves
    high, low = square_root(x, 0.0) if size & 1 else (x, 0.0)
    for _ in unroll((size - 1) // 2):
        high, lost = two_product(high, x)
        low = llvm("fma", low, x, lost)
    if halves < 0:
        high, low = reciprocal(high, low)
    return (high, low) if halves == 1 else ordered_sum(high, low)


@outlined
def _near_a_tie(base: float, exponent: float, general: Any) -> Any:
    return general(base, exponent)


@inlined
def power(base: float, exponent: float) -> Any:
    result = libm("pow", base, exponent)
    if not llvm("fabs", result) < _INFINITY:
        _check_power(base, exponent, result)
    return result


@cold
def _check_power(base: float, exponent: float, result: float) -> None:
    if not (abs(base) < _INFINITY and abs(exponent) < _INFINITY):
        return
    if base == 0.0:
        raise ZeroDivisionError("0.0 cannot be raised to a negative power")
    if result != result:
        fatal(
            ValueError,
            "a negative number to a fractional power is complex, which `**` on floats cannot give",
        )
    raise OverflowError("numerical result out of range")


def _is_real(value: Value) -> bool:
    return issubclass(value.type.cls, int | float)


@primitive
def float_pow(t: Translator, self: Value, other: Value) -> Value:
    return raise_to(t, self, other, power) if _is_real(other) else static(NotImplemented)


@primitive
def float_rpow(t: Translator, self: Value, other: Value) -> Value:
    return raise_to(t, other, self, power) if _is_real(other) else static(NotImplemented)
