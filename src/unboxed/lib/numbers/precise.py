"""Arithmetic on pairs of floats, `high + low`, which carry about twice a float's precision."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined
from unboxed.runtime import machine
from unboxed.runtime.machine import llvm


def two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and exactly what the rounding lost."""
    high = a + b
    from_b = high - a
    return high, (a - (high - from_b)) + (b - from_b)


def ordered_sum(large: float, small: float) -> tuple[float, float]:
    """`two_sum`, where the first operand is known to be no smaller in size."""
    high = large + small
    return high, small - (high - large)


def rounded_sum(a: float, b: float) -> tuple[float, float]:
    """`two_sum`, by a way on which nothing overflows unless the sum does."""
    high, a_is_larger = a + b, abs(a) >= abs(b)
    return high, machine.select(a_is_larger, (a - high) + b, (b - high) + a)


def two_product(a: float, b: float) -> tuple[float, Any]:
    """The rounded product, and exactly what the rounding lost, unless that underflows."""
    high = a * b
    return high, llvm("fma", a, b, -high)


@inlined
def square_root(high: float, low: float) -> tuple[Any, Any]:
    root = llvm("sqrt", high)
    return root, machine.div(llvm("fma", -root, root, high) + low, root + root)


@inlined
def reciprocal(high: float, low: float) -> tuple[Any, Any]:
    inverse = machine.div(1.0, high)
    return inverse, inverse * (llvm("fma", -inverse, high, 1.0) - inverse * low)


def is_clear_of_ties(high: float, low: float, margin: float) -> Any:
    """Whether the pair would still round to `high` if `low` were `margin` times as large."""
    return llvm("fma", low, margin, high) == high
