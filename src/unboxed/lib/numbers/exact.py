"""A `+ - * <<` on ints that feeds `% // >> &` or a comparison is exact, through 128 bits.

An operand of an `Exact` may be another, or a `Large` constant, bar the count of a shift.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.arithmetic import Exact, Large
from unboxed.frontend.registry import Known, helper, inlined, outlined
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.large import (
    digits_of,
    keeps_low_bits,
    low_bits,
    result_of,
    wide_in_python,
    with_large,
)
from unboxed.runtime import machine
from unboxed.runtime.machine import bitcast, cast, compare, overflows
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import comptime, is_known, operate, overflow
from unboxed.types.machine import I128, U64

# Safely inside 128 bits, though it is compared with sizes that have been rounded.
_WIDEST = 1.99 * 2.0**126

_is_comparison = comptime(lambda name: name in ("eq", "ne", "lt", "le", "gt", "ge"))
_machine_operation = comptime(lambda how: getattr(machine, "shl" if how == "lshift" else how))
_word = comptime(lambda large, at: ((large.value >> 64 * at) + 2**63) % 2**64 - 2**63)
_is_wide = comptime(lambda large: abs(large.value) < _WIDEST)


@helper
def exact(how: Known, a: Any, b: Any) -> Any:
    if how == "lshift" and b < 0:
        raise ValueError("negative shift count")
    return record(Exact, _how_static=how, _a=a, _b=b)


@helper
@inlined
def narrow_exact(name: Known, left: Any, right: Known) -> Any:
    if not (isinstance(left, (int, Exact)) and isinstance(right, (int, Exact))):
        return operate(name, settle_exact(left), settle_exact(right))
    if name == "and" and isinstance(right, int) and is_known(right) and right >= 0:
        return _wrapped(left) & right
    if _overflows(left) | _overflows(right):
        return _widely(name, left, right if isinstance(right, Exact) else +right)
    return operate(name, _wrapped(left), right if is_known(right) else _wrapped(right))


@helper
@inlined
def exact_with_large(name: Known, value: Any, large: Any, large_is_left: Known) -> Any:
    if keeps_low_bits(name, large, large_is_left):
        return low_bits(name, _wrapped(value), large)
    if not _overflows(value):
        return with_large(name, _wrapped(value), large, large_is_left)
    wide = _wide(value)
    words = cast(machine.shr(wide, cast(64, I128)), int), cast(wide, int)
    result = result_of(name, int)
    return call_python(wide_in_python, result, name, *words, digits_of(large), large_is_left)


@helper
@inlined
def settle_exact(value: Any) -> Any:
    """Do the operation after all, as an ordinary checked one."""
    if not isinstance(value, Exact):
        return value
    a, b = settle_exact(value._a), settle_exact(value._b)
    if isinstance(a, Large):
        return with_large(value._how_static, b, a, True)
    if isinstance(b, Large):
        return with_large(value._how_static, a, b, False)
    return operate(value._how_static, a, b)


@inlined
def _wrapped(value: Any) -> Any:
    if isinstance(value, Large):
        return _word(value, 0)
    if not isinstance(value, Exact):
        return value
    a, b = _wrapped(value._a), _wrapped(value._b)
    if value._how_static == "lshift":
        return machine.select(b > 63, 0, machine.shl(a, b & 63))
    return _machine_operation(value._how_static)(a, b)


@inlined
def _overflows(value: Any) -> Any:
    if not isinstance(value, Exact):
        return isinstance(value, Large)
    a, b, within = (
        _wrapped(value._a),
        _wrapped(value._b),
        _overflows(value._a) | _overflows(value._b),
    )
    if value._how_static == "lshift":
        return (machine.shr(_wrapped(value), b & 63) != a) | within
    return overflows(value._how_static, a, b) | within


def _wide(value: Any) -> Any:
    if isinstance(value, Large):
        high = machine.shl(cast(_word(value, 1), I128), cast(64, I128))
        low = cast(cast(_word(value, 0), U64), I128)
        return machine.bit_or(high, low) if _is_wide(value) else overflow()
    if not isinstance(value, Exact):
        return cast(value, I128)
    how, a, b = value._how_static, _wide(value._a), _wide(value._b)
    if how == "lshift":
        count = min(value._b, 127)
        size, b = _size(a) * bitcast(1023 + count << 52, float), cast(count, I128)
    elif not (isinstance(value._a, int) and isinstance(value._b, int)):
        size = _size(a) * _size(b) if how == "mul" else _size(a) + _size(b)
    else:
        size = 0.0
    return _machine_operation(how)(a, b) if size < _WIDEST else overflow()


def _size(wide: Any) -> Any:
    return abs(cast(wide, float))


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
