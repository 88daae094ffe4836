"""Operators with a constant that does not fit in 64 bits, as in `n < 10**20` or `x / 2**64`."""

from __future__ import annotations

import operator
from typing import Any

from unboxed.frontend.registry import Known, helper, inlined
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime.reflection import comptime, operate, overflow

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")

_is_comparison = comptime(_COMPARISONS.__contains__)
digits_of = comptime(lambda large: hex(large.value))
_is_float_too = comptime(lambda large: large.value.bit_length() < 1024)
_as_float = comptime(lambda large: float(large.value))
_sign = comptime(lambda large: 1 if large.value > 0 else -1)
_is_full_mask = comptime(lambda large: ~large.value & ((1 << 63) - 1) == 0)
_wrapped_mask = comptime(
    lambda name, large: (large.value - (name == "mod") + 2**63) % 2**64 - 2**63
)


@comptime
def keeps_low_bits(name: str, large: Any, large_is_left: bool) -> bool:
    """Whether the result depends only on the last 64 bits of the other operand."""
    if name == "mod":
        return not large_is_left and large.value in (2**63, 2**64)
    return name == "and" and 0 < large.value < 2**64


@helper
@inlined
def with_large(name: Known, other: Any, large: Any, large_is_left: Known) -> Any:
    if type(other) not in (int, bool, float) or name == "pow" or name == "lshift":
        overflow()
    if isinstance(other, int):
        if _is_comparison(name):
            return _ordered(name, 0, _sign(large), large_is_left)
        if keeps_low_bits(name, large, large_is_left):
            return low_bits(name, +other, large)
        keeps_all = name == "mod" and not large_is_left and _sign(large) > 0
        if (keeps_all or (name == "and" and _is_full_mask(large))) and other >= 0:
            return +other
    elif _is_float_too(large) and not _is_comparison(name):
        return _ordered(name, other, _as_float(large), large_is_left)
    result = result_of(name, type(+other))
    return call_python(in_python, result, name, other, digits_of(large), large_is_left)


def result_of(name: Known, number: Any) -> Any:
    return bool if _is_comparison(name) else float if name == "truediv" else number


def low_bits(name: Known, wrapped: int, large: Any) -> Any:
    """The result of an operator that `keeps_low_bits`, from those of its other operand."""
    bits = wrapped & _wrapped_mask(name, large)
    return bits if bits >= 0 else overflow()


def _ordered(name: Known, other: Any, large: Any, large_is_left: Known) -> Any:
    return operate(name, large, other) if large_is_left else operate(name, other, large)


def in_python(name: str, other: float, digits: str, large_is_left: bool) -> Any:
    operands = (int(digits, 16), other)
    return getattr(operator, f"__{name}__")(*operands[:: 1 if large_is_left else -1])


def wide_in_python(name: str, high: int, low: int, digits: str, large_is_left: bool) -> Any:
    return in_python(name, (high << 64) + low % 2**64, digits, large_is_left)
