"""Operators with a constant that does not fit in 64 bits, as in `n < 10**20` or `x / 2**64`."""

from __future__ import annotations

import operator
from typing import Any

from unboxed.frontend.registry import Known, helper, inlined
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime.reflection import comptime, operate, overflow

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")

_is_comparison = comptime(_COMPARISONS.__contains__)
_digits = comptime(lambda large: hex(large.value))
_is_float_too = comptime(lambda large: large.value.bit_length() < 1024)
_as_float = comptime(lambda large: float(large.value))
_sign = comptime(lambda large: 1 if large.value > 0 else -1)
_is_full_mask = comptime(lambda large: ~large.value & ((1 << 63) - 1) == 0)


@helper
@inlined
def with_large(name: Known, other: Any, large: Any, large_is_left: Known) -> Any:
    if type(other) not in (int, bool, float) or name == "pow" or name == "lshift":
        overflow()
    if isinstance(other, int):
        if _is_comparison(name):
            return _ordered(name, 0, _sign(large), large_is_left)
        keeps_all = name == "mod" and not large_is_left and _sign(large) > 0
        if (keeps_all or (name == "and" and _is_full_mask(large))) and other >= 0:
            return +other
    elif _is_float_too(large) and not _is_comparison(name):
        return _ordered(name, other, _as_float(large), large_is_left)
    result = bool if _is_comparison(name) else float if name == "truediv" else type(+other)
    return call_python(in_python, result, name, other, _digits(large), large_is_left)


def _ordered(name: Known, other: Any, large: Any, large_is_left: Known) -> Any:
    return operate(name, large, other) if large_is_left else operate(name, other, large)


def in_python(name: str, other: float, digits: str, large_is_left: bool) -> Any:
    operands = (int(digits, 16), other)
    return getattr(operator, f"__{name}__")(*operands[:: 1 if large_is_left else -1])
