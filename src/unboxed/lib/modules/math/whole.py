"""The functions of `math` that take ints. Each is exact whenever its result fits."""

from __future__ import annotations

import math
from typing import Any

from unboxed.frontend.registry import implements, inlined, unchecked
from unboxed.lib.numbers.integers import as_index, unsigned
from unboxed.lib.numbers.modular import common_divisor, magnitude
from unboxed.runtime import machine
from unboxed.runtime.machine import cast, compare, llvm, overflows
from unboxed.runtime.reflection import is_fixed, overflow, unroll
from unboxed.types.machine import U64


def _signed(size: Any) -> Any:
    return overflow() if cast(size, int) < 0 else cast(size, int)


def _natural(n: Any) -> Any:
    value = as_index(n)
    if value < 0:
        raise ValueError("the argument must be a non-negative integer")
    return value


@implements(math.gcd)
@inlined
def gcd(*integers: Any) -> Any:
    result = cast(0, U64)
    for n in unroll(integers) if is_fixed(integers) else integers:
        size = magnitude(as_index(n))
        result = common_divisor(result, size) if cast(result, int) else size
    return _signed(result)


@implements(math.lcm)
def lcm(*integers: Any) -> Any:
    result, too_large, has_zero = cast(1, U64), False, False
    for n in unroll(integers) if is_fixed(integers) else integers:
        size = magnitude(as_index(n))
        has_zero |= cast(size, int) == 0
        if not (has_zero or too_large):
            factor = machine.div(size, common_divisor(result, size))
            too_large, result = overflows("mul", result, factor), machine.mul(result, factor)
    return 0 if has_zero else overflow() if too_large else _signed(result)


@implements(math.isqrt)
@unchecked
def isqrt(n: Any, /) -> Any:
    value = _natural(n)
    root = cast(llvm("sqrt", float(value)), int)  # too large by one at most, and never too small
    return root - compare("gt", cast(root * root, U64), cast(value, U64))


@implements(math.factorial)
def factorial(n: Any, /) -> Any:
    count = _natural(n)
    return _falling(count, count)


def _falling(n: int, count: int) -> int:
    result = 1
    for taken in range(count):
        result *= n - taken
    return result


@implements(math.perm)
def perm(n: Any, k: Any = None, /) -> Any:
    if k is None:
        return factorial(n)
    total, count = as_index(n), as_index(k)
    return 0 if _natural(count) > _natural(total) else _falling(total, count)


@implements(math.comb)
def comb(n: Any, k: Any, /) -> Any:
    total, count = as_index(n), as_index(k)
    if _natural(count) > _natural(total):
        return 0
    result = 1
    for taken in range(1, min(count, total - count) + 1):
        factor = total - taken + 1
        if overflows("mul", result, factor):
            shared = gcd(result, taken)
            result = result // shared * (factor // (taken // shared))
        else:
            result = unsigned(machine.div, machine.mul(result, factor), taken)
    return result
