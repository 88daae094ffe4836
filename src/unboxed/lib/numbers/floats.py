"""`float`, with CPython's rounding, signs of zero and errors."""

from __future__ import annotations

import contextlib
from typing import Any

from unboxed.frontend.registry import (
    Known,
    cold,
    implements,
    inlined,
    intrinsic,
    model,
    replaceable,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value, static
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.integers import as_index, is_float_too
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.lib.numbers.powers import float_pow, float_rpow
from unboxed.lib.numbers.precise import two_product
from unboxed.lib.text.parsing import parse_float
from unboxed.runtime import machine
from unboxed.runtime.machine import bitcast, cast, compare, libm, llvm
from unboxed.runtime.reflection import (
    comptime,
    from_class,
    has_special,
    is_known,
    overflow,
    type_error,
)
from unboxed.types import STR

INFINITY = float("inf")
_INT_LIMIT = 2.0**63
# Below this, a float can hold any number of halves.
_HALVES_LIMIT = 2.0**52
# The largest power of ten that a float holds exactly.
_MOST_DIGITS = 22


def is_real(value: Any) -> bool:
    return isinstance(value, (int, float))


def is_finite(value: float) -> Any:
    return compare("lt", llvm("fabs", value), INFINITY)


def as_float(value: Any) -> Any:
    """A real number as a float, as the functions of `math` take it."""
    if isinstance(value, float):
        return cast(value, float)
    if has_special(value, "__float__"):
        result = from_class(value, "__float__")
        if not isinstance(result, float):
            type_error("__float__ returned non-float (type {})", result)
        return cast(result, float)
    if has_special(value, "__index__"):
        return float(as_index(value))
    return type_error("must be real number, not {}", value)


@implements(float)
@intrinsic
def float_(t: Translator, /, *args: Value) -> Value:
    match args:
        case [Const() as text] if text.type is STR:  # such as "inf"
            with contextlib.suppress(ValueError):
                return t.constant(float(text.value))
    return t.call(static(_float), list(args))


def _float(value: Any = 0.0, /) -> Any:
    return parse_float(value) if isinstance(value, (str, bytes, bytearray)) else as_float(value)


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
    __pow__, __rpow__ = float_pow, float_rpow

    @property
    def imag(self: Any) -> float:
        return 0.0

    @classmethod
    def from_number(cls: Any, number: Any, /) -> Any:
        return cls(as_float(number))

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

    @inlined
    def __round__(self: Any, ndigits: Known = None, /) -> Any:
        if ndigits is None:
            return to_int(llvm("roundeven", float(self)))
        return _round(float(self), ndigits if isinstance(ndigits, int) else as_index(ndigits))

    def __hash__(self: Any) -> Any:
        whole = cast(self, int)
        return (
            whole
            if -_INT_LIMIT <= self < _INT_LIMIT and float(whole) == self
            else bitcast(self, int)
        )

    def is_integer(self: Any) -> Any:
        return is_finite(float(self)) and llvm("floor", float(self)) == float(self)

    def as_integer_ratio(self: Any) -> Any:
        if not abs(float(self)) < _HALVES_LIMIT or self == 0.0:
            return to_int(float(self)), 1
        bits = bitcast(abs(float(self)), int)
        digits, places = bits & (1 << 52) - 1 | 1 << 52, 1075 - (bits >> 52)
        spare = min(llvm("cttz", digits), places)
        return (-digits if self < 0.0 else digits) >> spare, 1 << places - spare


_power_of_ten = comptime(lambda digits: 10.0 ** max(0, min(digits, _MOST_DIGITS)))


@replaceable("round")
def _round(value: float, digits: Known) -> Any:
    """The exact product with a power of ten picks the nearest decimal, and one division rounds
    that to the nearest float."""
    scale = _power_of_ten(digits) if is_known(digits) else libm("pow", 10.0, float(digits))
    scaled, lost = two_product(value, scale)
    if not (0 <= digits <= _MOST_DIGITS and abs(scaled) < _HALVES_LIMIT):
        return _round_rarely(value, +digits)
    whole = llvm("roundeven", scaled)
    if abs(scaled - whole) == 0.5 and lost != 0.0:
        whole = scaled + llvm("copysign", 0.5, lost)
    return llvm("copysign", machine.div(whole, scale), value)


@cold
def _round_rarely(value: float, digits: int) -> Any:
    """To tens and above, the remainder is exact. The rest is for CPython's decimal conversion."""
    if not (-_MOST_DIGITS <= digits < 0 and abs(value) < _HALVES_LIMIT):
        return call_python(round, float, value, digits)
    unit = libm("pow", 10.0, float(-digits))
    units, rest = float_divmod(abs(value), unit)
    rounds_up = 2.0 * rest > unit or (2.0 * rest == unit and cast(units, int) & 1 == 1)
    return llvm("copysign", (units + rounds_up) * unit, value)


def _machine(operation: Any) -> Any:
    return lambda a, b: operation(cast(a, float), cast(b, float))


def _divide(a: Any, b: Any) -> Any:
    if b == 0:
        raise ZeroDivisionError("float division by zero")
    return machine.div(cast(a, float), cast(b, float))


@inlined
@replaceable("fmod")
def truncated_remainder(a: float, b: float) -> Any:
    """C's `fmod`. What a whole quotient leaves is exact, if that quotient is the right one."""
    size, step = abs(a), abs(b)
    quotient = llvm("floor", machine.div(size, step))
    left = llvm("fma", -quotient, step, size)
    if (quotient < _HALVES_LIMIT) & (left >= 0.0):
        return llvm("copysign", left, a)
    return libm("fmod", a, b)


@replaceable("divmod")
def float_divmod(a: float, b: float) -> Any:
    """The floored quotient and the remainder, for a divisor that is not zero."""
    remainder = truncated_remainder(a, b)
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


@replaceable("modulo")
def _modulo(a: Any, b: Any) -> Any:
    if b == 0:
        raise ZeroDivisionError("float modulo by zero")
    divisor = float(b)
    remainder = truncated_remainder(float(a), divisor)
    if remainder == 0.0:
        return llvm("copysign", 0.0, divisor)
    return remainder + divisor if (divisor < 0.0) != (remainder < 0.0) else remainder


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
        "mod": _modulo,
        "divmod": _divmod,
        **comparisons(_compare),
    },
)
