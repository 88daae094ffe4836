"""The exact bits of constants that libclang gives only rounded or cut to 64 bits.

clang is asked again, about expressions that take such a constant apart.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

from unboxed.c.parsing import Cursor, Source, Unsupported, number_in

_BIAS = 16383
#: The bits of each format's significand, and whether the leading one is stored.
_FORMATS = {"x86_fp80": (64, True), "fp128": (113, False)}


def wide_integer(source: Source, value: Cursor) -> int:
    whole = f"(unsigned __int128)({_text_of(source, value)})"
    halves = source.evaluate([f"(unsigned long long)({whole} >> {shift})" for shift in (0, 64)])
    if not (isinstance(halves[0], int) and isinstance(halves[1], int)):
        raise Unsupported("a 128-bit integer in its initialiser cannot be read")
    return halves[1] << 64 | halves[0]


def long_double(source: Source, value: Cursor, llvm: str) -> int:
    """It is a power of two times the sum of three doubles."""
    whole = f"(long double)({_text_of(source, value)})"
    rounded = number_in(value)
    for power in (
        0,
        1000,
        -1000,
        *(sign * n for n in range(2000, 17000, 1000) for sign in (1, -1)),
    ):
        scaled = f"({whole} * 0x1p{power // 2}L * 0x1p{power // 2}L)"
        high = f"(double){scaled}"
        middle = f"(double)({scaled} - {high})"
        asked = [f"(double){whole}", f"{whole} == {whole} / 2", high, middle]
        found = source.evaluate([*asked, f"(double)({scaled} - {high} - {middle})"])
        # The text is the constant's own unless a macro wrote several constants at once.
        if None in found or repr(found[0]) != repr(rounded):
            break
        first, is_zero_or_endless, *parts = map(float, found)  # type: ignore[arg-type]
        if is_zero_or_endless or math.isnan(first):
            return _special(first, llvm)
        if 2.0**-800 < abs(parts[0]) < math.inf:
            return _encoded(sum(map(Fraction, parts), Fraction()) / Fraction(2) ** power, llvm)
    raise Unsupported("a `long double` in its initialiser cannot be read")


def _text_of(source: Source, value: Cursor) -> str:
    return source.between(value.extent.start, value.extent.end)


def complex_bits(source: Source, value: Cursor, half: Any) -> int:
    """`half` is the class of its real part. The size is asked for as a check on the text."""
    text = _text_of(source, value)
    asked = [f"(double)__real__({text})", f"(double)__imag__({text})"]
    *parts, count = source.evaluate([*asked, f"sizeof((_Complex double[]){{{text}}}) / 16"])
    if None in parts or count != 1:
        raise Unsupported("a complex number in its initialiser cannot be read")
    return int.from_bytes((half * 2)(*parts), "little")


def _packed(is_negative: bool, exponent: int, significand: int, llvm: str) -> int:
    precision, stores_leading = _FORMATS[llvm]
    width = precision - (not stores_leading)
    return (is_negative << 15 | exponent) << width | significand % (1 << width)


def _special(value: float, llvm: str) -> int:
    leading = 1 << _FORMATS[llvm][0] - 1
    significand = leading | (leading >> 1) * math.isnan(value) if value else 0
    return _packed(math.copysign(1, value) < 0, 0x7FFF if value else 0, significand, llvm)


def _encoded(value: Fraction, llvm: str) -> int:
    """The denominator is a power of two, and the value is exact in the format."""
    exponent = max(value.numerator.bit_length() - value.denominator.bit_length(), -_BIAS)
    scale = Fraction(2) ** (_FORMATS[llvm][0] - 1 - max(exponent, 1 - _BIAS))
    return _packed(value < 0, exponent + _BIAS, int(abs(value) * scale), llvm)
