"""`math`, on the same libm that CPython calls."""

from __future__ import annotations

import math
from typing import Any

from unboxed.frontend.registry import implements
from unboxed.lib.numbers.floats import INFINITY, as_float, is_finite
from unboxed.runtime.machine import libm, llvm
from unboxed.runtime.reflection import has_special


@implements(math.sqrt)
def sqrt(x: Any, /) -> Any:
    value = as_float(x)
    if value < 0.0:
        raise ValueError("math domain error")
    return llvm("sqrt", value)


@implements(math.floor)
def floor(x: Any, /) -> Any:
    return x.__floor__() if has_special(x, "__floor__") else as_float(x).__floor__()


@implements(math.ceil)
def ceil(x: Any, /) -> Any:
    return x.__ceil__() if has_special(x, "__ceil__") else as_float(x).__ceil__()


def _from_libm(name: str, can_overflow: bool) -> Any:
    def function(x: Any, /) -> Any:
        value = as_float(x)
        result = libm(name, value)
        if not is_finite(result) and value == value and (result != result or is_finite(value)):
            if can_overflow and abs(result) == INFINITY:
                raise OverflowError("math range error")
            raise ValueError("math domain error")
        return result

    function.__qualname__ = name
    return function


for _name in (
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "cbrt",
    "log1p",
):
    implements(getattr(math, _name))(_from_libm(_name, can_overflow=False))
for _name in ("exp", "exp2", "expm1", "sinh", "cosh"):
    implements(getattr(math, _name))(_from_libm(_name, can_overflow=True))
