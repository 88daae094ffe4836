"""`float`, with CPython's rounding, signs of zero and errors."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, cold, implements, inlined, model
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.integers import is_float_too
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.runtime import machine
from unboxed.runtime.machine import bitcast, cast, compare, libm, llvm
from unboxed.runtime.reflection import fatal, has_special, overflow, type_error

INFINITY = float("inf")
_INT_LIMIT = 2.0**63


def is_real(value: Any) -> bool:
    return isinstance(value, (int, float))


def is_finite(value: float) -> Any:
    return compare("lt", llvm("fabs", value), INFINITY)


def as_float(value: Any) -> Any:
    """A real number as a float, as the functions of `math` take it."""
    if has_special(value, "__float__"):
        return value.__float__()
    if has_special(value, "__index__"):
        return float(value.__index__())
    return type_error("must be real number, not {}", value)


@implements(float)
def float_(value: Any = 0.0, /) -> Any:
    return call_python(float, float, value) if isinstance(value, str) else as_float(value)


@inlined
def to_int(value: float) -> Any:
    if not abs(value) < _INT_LIMIT and value != -_INT_LIMIT:
        _cannot_be_int(value)
    return cast(value, int)


@cold
def _cannot_be_int(value: float) -> None:
    if value != value:
        raise ValueError("cannot convert float NaN to integer")
    if not is_finite(value):
        raise OverflowError("cannot convert float infinity to integer")
    overflow()


@model(float)
class FloatMethods:
    def __float__(self: Any) -> Any:
        return cast(self, float)

    __pos__ = conjugate = __float__
    real = property(__float__)

    def __bool__(self: Any) -> Any:
        return self != 0.0

    def __neg__(self: Any) -> Any:
        return machine.neg(self)

    def __abs__(self: Any) -> Any:
        return llvm("fabs", self)

    def __int__(self: Any) -> Any:
        return to_int(float(self))

    __trunc__ = __int__

    def __floor__(self: Any) -> Any:
        return to_int(llvm("floor", float(self)))

    def __ceil__(self: Any) -> Any:
        return to_int(llvm("ceil", float(self)))

    def __hash__(self: Any) -> Any:
        whole = cast(self, int)
        return (
            whole
            if -_INT_LIMIT <= self < _INT_LIMIT and float(whole) == self
            else bitcast(self, int)
        )

    def is_integer(self: Any) -> Any:
        return is_finite(float(self)) and llvm("floor", float(self)) == float(self)


def _machine(operation: Any) -> Any:
    return lambda a, b: operation(cast(a, float), cast(b, float))


def _divide(a: Any, b: Any) -> Any:
    if b == 0:
        raise ZeroDivisionError("float division by zero")
    return machine.div(cast(a, float), cast(b, float))


def float_divmod(a: float, b: float) -> Any:
    """The floored quotient and the remainder, for a divisor that is not zero."""
    remainder = libm("fmod", a, b)
    quotient = machine.div(a - remainder, b)
    if remainder == 0.0:
        remainder = llvm("copysign", 0.0, b)
    elif (b < 0.0) != (remainder < 0.0):
        remainder, quotient = remainder + b, quotient - 1.0
    if quotient == 0.0:
        return llvm("copysign", 0.0, machine.div(a, b)), remainder
    floored = llvm("floor", quotient)
    return (floored + 1.0 if quotient - floored > 0.5 else floored), remainder


def _divmod(a: Any, b: Any) -> Any:
    if b == 0:
        raise ZeroDivisionError("float division or modulo by zero")
    return float_divmod(float(a), float(b))


@inlined
def _power(base: Any, exponent: Any) -> Any:
    result = libm("pow", float(base), float(exponent))
    if not is_finite(result):
        _check_power(float(base), float(exponent), result)
    return result


@cold
def _check_power(base: float, exponent: float, result: float) -> None:
    if not is_finite(base) or not is_finite(exponent):
        return
    if base == 0.0:
        raise ZeroDivisionError("0.0 cannot be raised to a negative power")
    if result != result:
        fatal(
            ValueError,
            "a negative number to a fractional power is complex, which `**` on floats cannot give",
        )
    raise OverflowError("numerical result out of range")


@inlined
def _compare(how: Known, a: float, b: Any) -> Any:
    if isinstance(b, float) or is_float_too(+b):
        return compare(how, cast(a, float), cast(b, float))
    return _compare_large(how, a, +b)


@cold
def _compare_large(how: Known, a: float, b: int) -> Any:
    """Rounding the int keeps its order with the float, unless it makes the two equal."""
    if a != float(b):
        return compare(how, a, float(b))
    return compare(how, 1, 0) if a >= _INT_LIMIT else compare(how, cast(a, int), b)


define_operators(
    FloatMethods,
    is_real,
    {
        "add": _machine(machine.add),
        "sub": _machine(machine.sub),
        "mul": _machine(machine.mul),
        "truediv": _divide,
        "floordiv": lambda a, b: _divmod(a, b)[0],
        "mod": lambda a, b: _divmod(a, b)[1],
        "divmod": _divmod,
        "pow": _power,
        **comparisons(_compare),
    },
)
