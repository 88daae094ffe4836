"""`int` and `bool`. An int has 64 bits, and leaving them ends the call."""

from __future__ import annotations

import operator
import sys
from typing import Any

from unboxed.frontend.registry import Known, cold, implements, inlined, model, outlined
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.lib.text.parsing import parse_decimal, parse_int
from unboxed.runtime import machine
from unboxed.runtime.machine import cast, checked, compare, llvm
from unboxed.runtime.reflection import (
    MISSING,
    from_class,
    has_special,
    is_known,
    overflow,
    special,
    type_error,
)
from unboxed.types.machine import I128, U64

# Every int of this size or less is a float too.
EXACT_IN_FLOAT = 1 << 53
_INT_FALLS_BACK_ON_TRUNC = sys.version_info < (3, 14)


def is_int(value: Any) -> bool:
    return isinstance(value, int)


@implements(operator.index)
def as_index(value: Any, /) -> Any:
    if isinstance(value, int):
        return cast(value, int)
    problem = "'{}' object cannot be interpreted as an integer"
    return _returned_int(special(value, "__index__", problem))


def _returned_int(result: Any) -> Any:
    if isinstance(result, int):
        return cast(result, int)
    return type_error("a conversion to int returned non-int (type {})", result)


@model(int)
class IntMethods:
    def __index__(self: Any) -> Any:
        return cast(self, int)

    __int__ = __pos__ = __hash__ = __trunc__ = __floor__ = __ceil__ = conjugate = __index__
    real = numerator = property(__index__)

    @property
    def imag(self: Any) -> int:
        return 0

    @property
    def denominator(self: Any) -> int:
        return 1

    def __bool__(self: Any) -> Any:
        return compare("ne", cast(self, int), 0)

    def __float__(self: Any) -> Any:
        return cast(self, float)

    def __neg__(self: Any) -> Any:
        return checked("sub", 0, cast(self, int))

    def __abs__(self: Any) -> Any:
        return -self if self < 0 else +self

    def __invert__(self: Any) -> Any:
        return machine.bit_xor(cast(self, int), -1)

    def bit_length(self: Any) -> Any:
        return 64 - llvm("ctlz", llvm("abs", cast(self, int)))

    def bit_count(self: Any) -> Any:
        return llvm("ctpop", llvm("abs", cast(self, int)))

    def is_integer(self: Any) -> bool:
        return True

    def as_integer_ratio(self: Any) -> Any:
        return cast(self, int), 1

    def __round__(self: Any, ndigits: Any = None, /) -> Any:
        if ndigits is None:
            return cast(self, int)
        digits = as_index(ndigits)
        return cast(self, int) if digits >= 0 else _round_to_tens(cast(self, int), digits)


@outlined
def _round_to_tens(value: int, digits: int) -> Any:
    if digits < -18:
        return overflow() if digits == -19 and not -5 * 10**18 <= value <= 5 * 10**18 else 0
    unit = _natural_power(10, -digits)
    units, rest = _divide_signed(value, unit)
    return (units + (2 * rest + (units & 1) > unit)) * unit


def unsigned(operation: Any, a: int, b: int) -> Any:
    return cast(operation(cast(a, U64), cast(b, U64)), int)


@inlined
def floor_divide(a: Any, b: Known) -> Any:
    a, b = cast(a, int), cast(b, int)
    if is_known(b) and b > 0 and b & (b - 1) == 0:
        return machine.shr(a, llvm("cttz", b))
    if is_known(b) and b > 0:
        # The sign seldom changes, so a branch on it keeps it out of a chain of divisions.
        return machine.div(a, b) if a >= 0 else -1 - machine.div(-1 - a, b)
    if a >= 0 and b > 0:
        return unsigned(machine.div, a, b)
    return _divide_signed(a, b)[0]


@inlined
def modulo(a: Any, b: Known) -> Any:
    a, b = cast(a, int), cast(b, int)
    if is_known(b) and b > 0 and b & (b - 1) == 0:
        return a & (b - 1)
    if is_known(b) and b > 0:
        return machine.rem(a, b) if a >= 0 else b - 1 - machine.rem(-1 - a, b)
    if a >= 0 and b > 0:
        return unsigned(machine.rem, a, b)
    return 0 if b == -1 else _divide_signed(a, b)[1]


@outlined
def _divide_signed(a: int, b: int) -> Any:
    if b == 0:
        raise ZeroDivisionError("integer division or modulo by zero")
    if b == -1:
        return -a, 0
    quotient, remainder = machine.div(a, b), machine.rem(a, b)
    if remainder != 0 and remainder ^ b < 0:
        return quotient - 1, remainder + b
    return quotient, remainder


@inlined
def is_float_too(value: int) -> Any:
    return compare(
        "le", cast(machine.add(value, EXACT_IN_FLOAT), U64), cast(2 * EXACT_IN_FLOAT, U64)
    )


@inlined
def _true_divide(a: Any, b: Any) -> Any:
    if b == 0:
        raise ZeroDivisionError("division by zero")
    if is_float_too(+a) & is_float_too(+b):
        return machine.div(float(a), float(b))
    return _divide_large(+a, +b)


@cold
def _divide_large(a: int, b: int) -> float:
    """Round the quotient once. It is found to 55 bits, with one more for any remainder."""
    top, bottom = cast(llvm("abs", a), U64), cast(llvm("abs", b), U64)
    shift = max(0, 56 + b.bit_length() - a.bit_length())
    scaled, divisor = machine.shl(cast(top, I128), cast(shift, I128)), cast(bottom, I128)
    inexact = compare("ne", machine.rem(scaled, divisor), cast(0, I128))
    quotient = machine.bit_or(cast(machine.div(scaled, divisor), U64), cast(inexact, U64))
    size = cast(quotient, float) * machine.bitcast((1023 - shift) << 52, float)
    return -size if (a < 0) != (b < 0) else size  # type: ignore[no-any-return]


@inlined
def _power(base: Any, exponent: Known) -> Any:
    if is_known(exponent) and exponent == 2:
        return base * base
    if is_known(exponent) and exponent == 3:
        return base * base * base
    if exponent < 0:
        return float(base) ** float(exponent)
    if base == 2:
        return shift_left(1, +exponent)
    return 1 - 2 * (exponent & 1) if base == -1 else _natural_power(+base, +exponent)


def _natural_power(base: int, exponent: int) -> int:
    result = 1
    while True:
        if exponent & 1:
            result *= base
        exponent >>= 1
        if exponent == 0:
            return result
        base *= base


@inlined
def shift_left(a: Any, count: Any) -> Any:
    if count < 0:
        raise ValueError("negative shift count")
    result = machine.shl(+a, count & 63)
    if (machine.shr(result, count & 63) != a) | ((count > 63) & (a != 0)):
        overflow()
    return result


def _shift_right(a: Any, count: Any) -> Any:
    if count < 0:
        raise ValueError("negative shift count")
    return machine.shr(+a, machine.select(count > 63, 63, +count))


def _bitwise(operation: Any) -> Any:
    def apply(a: Any, b: Any) -> Any:
        both_bool = isinstance(a, bool) and isinstance(b, bool)
        return operation(a, b) if both_bool else operation(cast(a, int), cast(b, int))

    return apply


def _checked(how: str) -> Any:
    return lambda a, b: checked(how, cast(a, int), cast(b, int))


def _compare(how: Known, a: Any, b: Any) -> Any:
    return compare(how, cast(a, int), cast(b, int))


@inlined
def _divmod(a: Any, b: Known) -> Any:
    return a // b, a % b


_BITWISE = {
    "and": _bitwise(machine.bit_and),
    "or": _bitwise(machine.bit_or),
    "xor": _bitwise(machine.bit_xor),
}
define_operators(IntMethods, is_int, {how: _checked(how) for how in ("add", "sub", "mul")})
define_operators(IntMethods, is_int, {"lshift": shift_left, "rshift": _shift_right, **_BITWISE})
define_operators(IntMethods, is_int, {"truediv": _true_divide, **comparisons(_compare)})
define_operators(
    IntMethods,
    is_int,
    {"floordiv": floor_divide, "mod": modulo, "divmod": _divmod, "pow": _power},
    known=True,
)


@model(bool)
class BoolMethods:
    __invert__ = IntMethods.__invert__


define_operators(BoolMethods, is_int, _BITWISE)


@implements(bool)
def bool_(value: Any = False, /) -> bool:
    return not not value


@implements(int)
def int_(value: Any = 0, /, base: Known = MISSING) -> Any:
    if isinstance(value, (str, bytes, bytearray)):
        if base is MISSING:
            return parse_decimal(value) if type(value) is str else parse_int(value)
        return parse_int(value, base if type(base) is int else as_index(base))
    if base is not MISSING:
        raise TypeError("int() can't convert non-string with explicit base")
    if has_special(value, "__int__"):
        return _returned_int(from_class(value, "__int__"))
    if has_special(value, "__index__"):
        return as_index(value)
    if has_special(value, "__trunc__") and _INT_FALLS_BACK_ON_TRUNC:
        return as_index(from_class(value, "__trunc__"))
    return type_error("int() argument must be a string or a real number, not '{}'", value)
