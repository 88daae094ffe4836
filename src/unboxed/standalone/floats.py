"""Floats as text, exactly as CPython writes them, from libc's digits. This is compiled."""

from __future__ import annotations

import math
import sys
from typing import Any

from unboxed.frontend.registry import cold, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value
from unboxed.lib.text.digits import ADD_DOT_0, ALTERNATE
from unboxed.lib.text.storage import new_text
from unboxed.runtime import c
from unboxed.runtime.c import extern
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import NULL, keep, offset, symbol
from unboxed.types import Scalar
from unboxed.types.machine import I32, Address

freelocale = extern("freelocale")
newlocale = extern("newlocale", Address)
uselocale = extern("uselocale", Address)
strtod = extern("strtod", float)
strtoll = extern("strtoll", int)

_SMALLEST_NORMAL = sys.float_info.min
# No float has more digits than this before its point, with room to spare for a sign or an exponent.
_MOST_DIGITS = 330
_LONGEST_PLAIN_REPR = 16


@intrinsic
def _call_variadic(t: Translator, *args: Value) -> Value:
    return t.emit(ops.CALL_C, Scalar.by_class[I32], *args, attr="variadic")


@cold
@unchecked
def _printed(template: str, places: int, value: float) -> Any:
    """The program's own locale might put a comma for the point."""
    room = places + _MOST_DIGITS
    text, plain = new_text(room, 0), newlocale(cast(0, I32), "C", NULL)
    start, before = offset(text, c.TEXT_AT), uselocale(plain)
    pattern = offset(template, c.TEXT_AT)
    size = _call_variadic(symbol("snprintf"), start, room, pattern, cast(places, I32), value)
    uselocale(before)
    freelocale(plain)
    if cast(size, int) < 0:
        raise MemoryError
    return text[: c.strlen(start)]


@cold
@unchecked
def _whole(text: str) -> Any:
    number = strtoll(offset(text, c.TEXT_AT), NULL, cast(10, I32))
    keep(text)
    return number


@cold
@unchecked
def _gives_back(digits: str, point: int, size: float) -> Any:
    text = digits + "e" + str(point - len(digits))
    value = strtod(offset(text, c.TEXT_AT), NULL)
    keep(text)
    return value == size


@cold
def _rounded(size: float, count: int) -> Any:
    """`count` digits, and how many of them come before the point."""
    text = _printed("%#.*e", count - 1, size)
    return text[0] + text[2 : count + 1], _whole(text[count + 2 :]) + 1


@cold
def _shortest(size: float) -> Any:
    for count in range(1 if size < _SMALLEST_NORMAL else 15, 17):
        digits, point = _rounded(size, count)
        if _gives_back(digits, point, size):
            return digits, point
        # Just above a power of two, floats are twice as far apart as they are below it.
        above = str(_whole(digits) + 1)
        if len(above) == count and _gives_back(above, point, size):
            return above, point
    return _rounded(size, 17)


@cold
def _laid_out(digits: str, point: int, longest: int, letter: str, flags: int) -> Any:
    exponent = ""
    if point <= -4 or point > longest:
        power = str(abs(point - 1))
        exponent = letter + ("-" if point < 1 else "+") + "0" * (2 - len(power)) + power
        point = 1
    elif point <= 0:
        digits, point = "0" * (1 - point) + digits, 1
    fraction = digits[point:]
    if not fraction and not exponent and flags & ADD_DOT_0:
        fraction = "0"
    dot = "." if fraction or flags & ALTERNATE else ""
    return digits[:point] + "0" * (point - len(digits)) + dot + fraction + exponent


def _trimmed(digits: str) -> Any:
    count = len(digits)
    while count > 1 and digits[count - 1] == "0":
        count -= 1
    return digits[:count]


@cold
def _unsigned(size: float, style: str, precision: int, flags: int) -> Any:
    if style == "r":
        digits, point = _shortest(size)
        return _laid_out(_trimmed(digits), point, _LONGEST_PLAIN_REPR, "e", flags)
    if style != "g" and style != "G":
        return _printed(("%#.*" if flags & ALTERNATE else "%.*") + style, precision, size)
    count = max(precision, 1)
    digits, point = _rounded(size, count)
    longest = count - 1 if flags & ADD_DOT_0 else count
    shown = digits if flags & ALTERNATE else _trimmed(digits)
    return _laid_out(shown, point, longest, "e" if style == "g" else "E", flags)


@cold
def float_text(value: float, style: int, precision: int, flags: int) -> Any:
    is_capital = style < ord("a")
    if value != value:
        return "NAN" if is_capital else "nan"
    if abs(value) == math.inf:
        text = "INF" if is_capital else "inf"
    else:
        text = _unsigned(abs(value), chr(style), precision, flags)
    return "-" + text if math.copysign(1.0, value) < 0.0 else text
