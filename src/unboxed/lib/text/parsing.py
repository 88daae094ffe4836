"""Numbers from text. Plain ASCII forms are read or rejected here, and CPython takes the rest."""

from __future__ import annotations

import struct
from typing import Any

from unboxed.frontend.registry import Known, inlined, outlined, unchecked
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.text.storage import byte_at, width_of
from unboxed.lib.text.views import as_bytes, text_of
from unboxed.runtime.c import TEXT_AT, extern
from unboxed.runtime.machine import cast, overflows
from unboxed.runtime.memory import NULL, keep, length, load, offset, scratch

PyOS_string_to_double = extern("PyOS_string_to_double", float)

_PLUS, _MINUS, _POINT, _ZERO, _SPACE, _E = b"+-.0 e"
_I, _N, _TILDE, _UNDERSCORE, _QUOTE, _BACKSLASH = b"in~_'\\"
_LOWER_CASE, _LONGEST_QUOTED = 0x20, 100
# An int below the first and a power of ten up to the second are both exact as floats.
_EXACT_INT, _EXACT_POWER = 1 << 53, 22
_POWERS = struct.pack("23d", *(10**n for n in range(_EXACT_POWER + 1))).decode("latin-1")
# For each byte, the digit that it is in base 36, or 36 if it is none.
_DIGIT_VALUES = "".join(
    chr(int(c, 36) if c.isascii() and c.isalnum() else 36) for c in map(chr, range(256))
)


@inlined
@unchecked
def _trimmed(text: str) -> Any:
    """Where the number starts and stops, less spaces and sign, and whether it is negative."""
    start, stop = 0, length(text) if width_of(text) == 0 else 0
    while stop > 0 and _is_space(byte_at(text, stop - 1)):
        stop -= 1
    while start < stop and _is_space(byte_at(text, start)):
        start += 1
    first = byte_at(text, start)
    return start + cast((first == _PLUS) | (first == _MINUS), int), stop, first == _MINUS


@unchecked
def _is_space(code: int) -> Any:
    return (code == _SPACE) | ((code >= 9) & (code <= 13))


@inlined
@unchecked
def parse_decimal(text: str) -> Any:
    """A number's text is often taken apart one digit at a time."""
    digit = byte_at(text, 0) - _ZERO
    return digit if length(text) == 1 and 0 <= digit <= 9 else parse_int(text)


@outlined
@unchecked
def parse_int(source: Any, base: Known = 10) -> Any:
    """`int` of a str, bytes or a bytearray."""
    text = text_of(source)
    start, stop, negative = _trimmed(text)
    if base == 2 or base == 8 or base == 16:
        letter = 98 if base == 2 else 111 if base == 8 else 120
        if stop - start > 2 and byte_at(text, start) == _ZERO:
            start += 2 if byte_at(text, start + 1) | _LOWER_CASE == letter else 0
    value, at = 0, start
    while at < stop and 2 <= base <= 36:
        digit = byte_at(_DIGIT_VALUES, byte_at(text, at))
        if digit >= base or overflows("mul", value, base) or overflows("add", value * base, digit):
            break
        value, at = value * base + digit, at + 1
    # CPython limits the number of digits, even if they are leading zeros.
    if start < at == stop <= 640:
        return 0 - value if negative else value
    if isinstance(source, str) and base == 10 and not 0 <= byte_at(text, at) - _ZERO <= 9:
        _reject_if_plain("invalid literal for int() with base 10: '", text)
    return call_python(int, int, _as_given(source, text), base)


@outlined
@unchecked
def parse_float(source: Any) -> Any:
    """`float` of a str, bytes or a bytearray."""
    text = text_of(source)
    start, stop, negative = _trimmed(text)
    digits, point = _read_digits(text, start, 0)
    at, exponent = point, 0
    if byte_at(text, point) == _POINT:
        digits, at = _read_digits(text, point + 1, digits)
        exponent = point + 1 - at
    is_valid = point > start or exponent != 0
    if byte_at(text, at) | _LOWER_CASE == _E:
        sign = byte_at(text, at + 1)
        first = at + 1 + cast(sign == _PLUS or sign == _MINUS, int)
        power, at = _read_digits(text, first, 0)
        exponent += 0 - power if sign == _MINUS else power
        is_valid = is_valid and at > first
    if not is_valid or at != stop or stop > 1000:
        if isinstance(source, str) and not _may_name_a_float(text, start, stop):
            _reject_if_plain("could not convert string to float: '", text)
        return call_python(float, float, _as_given(source, text))
    if digits < _EXACT_INT and 0 - _EXACT_POWER <= exponent <= _EXACT_POWER:
        scale = power_of_ten(abs(exponent))
        value = float(digits) / scale if exponent < 0 else float(digits) * scale
    else:
        value = _read_rounded(text, start)
    return -value if negative else value


@unchecked
def _may_name_a_float(text: str, start: int, stop: int) -> Any:
    first = byte_at(text, start) | _LOWER_CASE
    return (first == _I or first == _N) and (stop - start == 3 or stop - start == 8)


@outlined
@unchecked
def _reject_if_plain(problem: str, text: str) -> None:
    """Programs often try a word as a number. This spares them CPython, if it needs no escapes."""
    if width_of(text) or length(text) > _LONGEST_QUOTED:
        return
    for at in range(length(text)):
        code = byte_at(text, at)
        if not _SPACE <= code <= _TILDE or code in (_UNDERSCORE, _QUOTE, _BACKSLASH):
            return
    raise ValueError(f"{problem}{text}'")


def _as_given(source: Any, text: str) -> Any:
    return text if isinstance(source, str) else as_bytes(text)


@unchecked
def _read_digits(text: str, at: int, value: int) -> Any:
    """Add decimal digits to a value, which stops growing once it is too large to be exact."""
    while 0 <= (digit := byte_at(text, at) - _ZERO) <= 9:
        value, at = value * 10 + digit if value < _EXACT_INT else value, at + 1
    return value, at


@unchecked
def _read_rounded(text: str, start: int) -> Any:
    value = PyOS_string_to_double(offset(text, TEXT_AT + start), scratch(8), NULL)
    keep(text)
    return value


@unchecked
def power_of_ten(exponent: int) -> Any:
    """Exact, for an exponent from 0 to 22."""
    return load(offset(_POWERS, TEXT_AT + 8 * exponent), float)
