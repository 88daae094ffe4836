"""One `+ - * <<` on ints that feeds `% // >> &` or a comparison is exact, through 128 bits."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.expressions import Exact
from unboxed.frontend.registry import Known, helper, inlined, outlined
from unboxed.runtime import machine
from unboxed.runtime.machine import cast, compare, overflows
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import comptime, is_known, operate, overflow
from unboxed.types.machine import I128

_is_comparison = comptime(lambda name: name in ("eq", "ne", "lt", "le", "gt", "ge"))
_machine_operation = comptime(lambda how: getattr(machine, "shl" if how == "lshift" else how))


@helper
def exact(how: Known, a: int, b: int) -> Any:
    if how == "lshift" and b < 0:
        raise ValueError("negative shift count")
    return record(Exact, _how_static=how, _a=a, _b=b)


@helper
@inlined
def narrow_exact(name: Known, left: Any, right: Known) -> Any:
    if not (isinstance(left, (int, Exact)) and isinstance(right, (int, Exact))):
        return operate(name, _checked(left), _checked(right))
    if name == "and" and isinstance(right, int) and is_known(right) and right >= 0:
        return _wrapped(left) & right
    if _overflows(left) | _overflows(right):
        return _widely(name, left, right if isinstance(right, Exact) else +right)
    return operate(name, _wrapped(left), right if is_known(right) else _wrapped(right))


@inlined
def _checked(value: Any) -> Any:
    return operate(value._how_static, value._a, value._b) if isinstance(value, Exact) else value


@inlined
def _wrapped(value: Any) -> Any:
    if not isinstance(value, Exact):
        return value
    if value._how_static == "lshift":
        return machine.select(value._b > 63, 0, machine.shl(value._a, value._b & 63))
    return _machine_operation(value._how_static)(value._a, value._b)


@inlined
def _overflows(value: Any) -> Any:
    if not isinstance(value, Exact):
        return False
    if value._how_static == "lshift":
        return machine.shr(_wrapped(value), value._b & 63) != value._a
    return overflows(value._how_static, value._a, value._b)


def _wide(value: Any) -> Any:
    if not isinstance(value, Exact):
        return cast(value, I128)
    if value._how_static == "lshift" and value._b > 63:
        return cast(0, I128) if value._a == 0 else overflow()
    return _machine_operation(value._how_static)(cast(value._a, I128), cast(value._b, I128))


@outlined
def _widely(name: Known, left: Any, right: Any) -> Any:
    a, b = _wide(left), _wide(right)
    if _is_comparison(name):
        return compare(name, a, b)
    if name == "and":
        result = machine.bit_and(a, b)
    elif name == "rshift":
        if right < 0:
            raise ValueError("negative shift count")
        result = machine.shr(a, cast(min(right, 127), I128))
    else:
        if right == 0:
            raise ZeroDivisionError("integer division or modulo by zero")
        remainder = cast(machine.rem(a, b), int)
        if remainder != 0 and remainder ^ right < 0:
            remainder += right
        if name == "mod":
            return remainder
        result = machine.div(machine.sub(a, cast(remainder, I128)), b)
    if compare("ne", cast(cast(result, int), I128), result):
        overflow()
    return cast(result, int)
