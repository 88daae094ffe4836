"""The digits of ints and floats."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, inlined, outlined, unchecked
from unboxed.lib.boundary.core import checked
from unboxed.lib.text.parsing import power_of_ten
from unboxed.lib.text.storage import byte_at, narrow_character, new_text, put_byte, short_text
from unboxed.runtime import c, machine
from unboxed.runtime.c import extern
from unboxed.runtime.machine import bitcast, cast, compare, llvm
from unboxed.runtime.memory import NULL, offset
from unboxed.types.machine import I32, I128, U64, Address

PyMem_Free = extern("PyMem_Free")
PyOS_double_to_string = extern("PyOS_double_to_string", Address)
#: Flags of `float_text`: never look like an int, and always have a point.
ADD_DOT_0, ALTERNATE = 2, 4

DIGITS = "0123456789abcdef"
_MINUS, _POINT, _ZERO = b"-.0"
# Any decimal with this many digits survives a round trip through a float.
_SAFE_DIGITS = 15
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1075


@inlined
@unchecked
def _divide(size: int, base: Known) -> Any:
    """The quotient and remainder of an unsigned number."""
    quotient = cast(machine.div(cast(size, U64), cast(base, U64)), int)
    return quotient, size - quotient * base


@inlined
@unchecked
def _digit_count(size: int, base: Known) -> Any:
    bits = 64 - llvm("ctlz", size | 1)
    if base != 10:
        return (bits + llvm("cttz", base) - 1) // llvm("cttz", base)
    count = bits * 1233 >> 12  # 1233 / 4096 is just under log10(2)
    return count + cast(compare("ge", cast(size | 1, U64), cast(power_of_ten(count), U64)), int)


@outlined
@unchecked
def int_text(value: int, base: Known = 10, least: int = 0) -> Any:
    """With zeros after its sign, if it needs them to be `least` characters long."""
    if 0 <= value < base and least <= 1:
        return narrow_character(byte_at(DIGITS, value))
    size, signs = llvm("abs", value), cast(value < 0, int)
    count = llvm("smax", _digit_count(size, base) + signs, least)
    if base == 10 and count < 8 and value >= 0:
        word = 0
        for _ in range(count):
            size, digit = _divide(size, base)
            word = word << 8 | _ZERO + digit
        return short_text(word, count)
    text = new_text(count, 0)
    put_byte(text, 0, _MINUS)
    while count > signs:
        size, digit = _divide(size, base)
        count -= 1
        put_byte(text, count, _ZERO + digit if base <= 10 else byte_at(DIGITS, digit))
    return text


@outlined
@unchecked
def _with_point(scaled: int, places: int, negative: bool) -> Any:
    """The text of `scaled / 10**places`."""
    count = max(_digit_count(scaled, 10), places + 1) + (places > 0) + negative
    text, point = new_text(count, 0), count - 1 - places if places else -1
    put_byte(text, 0, _MINUS)
    while count > negative:
        count -= 1
        if count == point:
            put_byte(text, count, _POINT)
        else:
            scaled, digit = _divide(scaled, 10)
            put_byte(text, count, _ZERO + digit)
    return text


@outlined
@unchecked
def float_text(value: float, style: int, precision: int, flags: int) -> Any:
    """CPython's own conversion. `style` is the code of one of the letters in "eEfFgGr"."""
    start = checked(PyOS_double_to_string(value, cast(style, I32), precision, flags, NULL))
    text = new_text(c.strlen(start), 0)
    c.memcpy(offset(text, c.TEXT_AT), start, len(text))
    PyMem_Free(start)
    return text


@outlined
@unchecked
def shortest_text(value: float) -> Any:
    """`repr`. If 15 digits give the value back, they are its shortest form, padded with zeros."""
    size = abs(value)
    if size == 0.0 or 1e-4 <= size < 1e14:
        places = _SAFE_DIGITS - _digit_count(cast(size, int), 10)
        scaled = cast(size * power_of_ten(places) + 0.5, int)
        if float(scaled) / power_of_ten(places) == size:
            while places > 1 and scaled % 10 == 0:
                scaled, places = scaled // 10, places - 1
        else:
            scaled, places = _with_more_places(size, places)
        if places:
            return _with_point(scaled, places, bitcast(value, int) < 0)
    return float_text(value, ord("r"), 0, ADD_DOT_0)


@inlined
@unchecked
def _with_more_places(size: float, places: int) -> Any:
    """Add places until the nearest decimal is nearer to this float than to the next.

    Gives no places if two decimals tie, or for a power of two, whose two gaps differ.
    """
    fraction, shift = _split(size)
    one = machine.shl(cast(1, I128), cast(shift, I128))
    gap = cast(cast(power_of_ten(places), int), I128)  # between floats, on the scale of `exact`
    while fraction != 1 << _FRACTION_BITS:
        places, gap = places + 1, machine.mul(gap, cast(10, I128))
        exact = machine.mul(cast(fraction, I128), gap)
        scaled = machine.shr(exact, cast(shift, I128))
        below = machine.sub(exact, machine.shl(scaled, cast(shift, I128)))
        above = machine.sub(one, below)
        rounds_up = compare("lt", above, below)
        error = above if rounds_up else below
        if compare("lt", machine.add(error, error), gap):
            return cast(scaled, int) + rounds_up, 0 if compare("eq", above, below) else places
    return 0, 0


@inlined
@unchecked
def _split(size: float) -> Any:
    """A normal float that is not negative, as an int and the power of two that divides it."""
    bits = bitcast(size, int)
    fraction = bits & ((1 << _FRACTION_BITS) - 1) | 1 << _FRACTION_BITS
    return fraction, _EXPONENT_BIAS - (bits >> _FRACTION_BITS)


@outlined
@unchecked
def fixed_text(value: float, places: int) -> Any:
    """Rounded half to even. The exact product with a power of ten usually fits in 128 bits."""
    fraction, shift = _split(abs(value))
    if places > 18 or shift <= 0 or not abs(value) * power_of_ten(places) < 1e18:
        return float_text(value, ord("f"), places, 0)
    product = machine.mul(cast(fraction, I128), cast(cast(power_of_ten(places), int), I128))
    below = cast(min(shift - 1, 120), I128)  # a larger shift would give zero too
    halves = machine.shr(product, below)
    is_exact = compare("eq", machine.shl(halves, below), product)
    scaled = cast(halves, int) >> 1
    if cast(halves, int) & 1 and (scaled & 1 or not is_exact):
        scaled += 1
    return _with_point(scaled, places, bitcast(value, int) < 0)
