"""`str`, `repr` and `format`, and the text of numbers and strings."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, model, outlined, unchecked
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.digits import (
    ADD_DOT_0,
    ALTERNATE,
    fixed_text,
    float_text,
    int_text,
    shortest_text,
)
from unboxed.lib.text.editing import padded
from unboxed.lib.text.letters import python_method
from unboxed.lib.text.specs import parse_spec
from unboxed.lib.text.storage import byte_at, new_text, put_byte
from unboxed.lib.text.views import as_str, as_str_or_member, is_binary
from unboxed.runtime.reflection import MISSING, special, type_error


@implements(str)
def str_(object: Any = MISSING, encoding: Known = MISSING, errors: Any = MISSING) -> Any:
    if object is MISSING:
        return ""
    if encoding is MISSING and errors is MISSING:
        return as_str_or_member(special(object, "__str__", "{}"))
    if not is_binary(object):
        type_error("decoding to str: need a bytes-like object, {} found", object)
    return object.decode(
        "utf-8" if encoding is MISSING else encoding, "strict" if errors is MISSING else errors
    )


@implements(repr)
def repr_(value: Any, /) -> Any:
    return as_str_or_member(special(value, "__repr__", "{}"))


@implements(ascii)
def ascii_(value: Any, /) -> Any:
    text = repr(value)
    return text if text.isascii() else text.encode("ascii", "backslashreplace").decode()


@implements(format)
def format_(value: Any, spec: Known = "", /) -> Any:
    text = special(value, "__format__", "{}", spec if type(spec) is str else as_str(spec))
    return as_str_or_member(text)


def _prefixed(name: str, base: int, prefix: str) -> Any:
    def function(number: Any, /) -> Any:
        return _after_minus(int_text(as_index(number), base), prefix)

    function.__qualname__ = name
    return function


implements(bin)(_prefixed("bin", 2, "0b"))
implements(oct)(_prefixed("oct", 8, "0o"))
implements(hex)(_prefixed("hex", 16, "0x"))


@outlined
def _after_minus(text: str, prefix: str) -> Any:
    return f"-{prefix}{text[1:]}" if text[0] == "-" else prefix + text


@outlined
@unchecked
def _grouped(text: str, separator: str, base: int) -> Any:
    """Separate the digits that a number starts with into threes, or fours if it is not decimal."""
    first = stop = int(text[0] == "-")
    while stop < len(text) and (base != 10 or text[stop].isdigit()):
        stop += 1
    group = 3 if base == 10 else 4
    result, filled = new_text(len(text) + max(stop - first - 1, 0) // group, 0), 0
    for at in range(len(text)):
        if first < at < stop and (stop - at) % group == 0:
            put_byte(result, filled, ord(separator))
            filled += 1
        put_byte(result, filled, byte_at(text, at))
        filled += 1
    return result


@inlined
def _aligned(text: str, width: int, fill: str, align: Known, head: int = 0) -> Any:
    spare = width - len(text)
    left = 0 if align == "<" else spare // 2 if align == "^" else spare
    return padded(text, spare, left, ord(fill), head if align == "=" else 0)


@inlined
def _dressed(digits: str, spec: Known, base: Known, prefix: Known) -> Any:
    """Give a number's digits their separators, prefix, sign and padding."""
    parts = parse_spec(spec)
    text = _grouped(digits, parts.grouping, base) if parts.grouping else digits
    if prefix:
        text = _after_minus(text, prefix)
    is_signed = digits[0] == "-"
    if (parts.sign == "+" or parts.sign == " ") and not is_signed:
        text, is_signed = parts.sign + text, True
    if parts.width == 0:
        return text
    align = parts.align or ("=" if parts.zero else ">")
    return _aligned(text, parts.width, parts.fill, align, is_signed + len(prefix))


@model(int)
class IntText:
    def __repr__(self: Any) -> Any:
        return int_text(int(self))

    def __format__(self: Any, spec: Known) -> Any:
        if not spec:
            return str(self)
        parts, value = parse_spec(spec), int(self)
        base = parts.base
        if base == 0:
            if parts.suits_float and parts.style:
                return format(float(value), spec)
            return call_python(format, str, value, spec)
        only_zeros = parts.zero and not (parts.align or parts.sign or parts.alternate)
        digits = int_text(value, base, parts.width if only_zeros else 0)
        if parts.style == "X":
            digits = digits.upper()
        if only_zeros:
            return digits
        return _dressed(
            digits, spec, base, "0" + parts.style if parts.alternate and base != 10 else ""
        )


@model(bool)
class BoolText:
    def __repr__(self: Any) -> Any:
        return "True" if self else "False"


@model(float)
class FloatText:
    def __repr__(self: Any) -> Any:
        return shortest_text(float(self))

    def __format__(self: Any, spec: Known) -> Any:
        if not spec:
            return str(self)
        parts, value = parse_spec(spec), float(self)
        if not parts.suits_float:
            return call_python(format, str, value, spec)
        style, precision = parts.style, 6 if parts.precision < 0 else parts.precision
        flags = ALTERNATE if parts.alternate else 0
        if style == "%":
            style, value = "f", value * 100.0
        if style == "f" and not flags:
            digits = fixed_text(value, precision)
        elif style:
            digits = float_text(value, ord(style), precision, flags)
        elif parts.precision >= 0:
            digits = float_text(value, ord("g"), precision, flags | ADD_DOT_0)
        else:
            digits = float_text(value, ord("r"), 0, flags | ADD_DOT_0)
        return _dressed(digits + "%" if parts.style == "%" else digits, spec, 10, "")

    def hex(self: Any) -> Any:
        return call_python(python_method(float, "hex"), str, float(self))

    @classmethod
    def fromhex(cls: Any, string: Any, /) -> Any:
        return cls(call_python(_float_from_hex, float, string))


def _float_from_hex(string: str) -> float:
    return float.fromhex(string)


@model(str)
class StrText:
    def __str__(self: Any) -> Any:
        return self

    @outlined
    def __repr__(self: Any) -> Any:
        if self.isprintable() and "'" not in self and "\\" not in self:
            return f"'{self}'"
        return call_python(repr, str, self)

    def __format__(self: Any, spec: Known) -> Any:
        if not spec:
            return self
        parts = parse_spec(spec)
        if not parts.suits_str:
            return call_python(format, str, self, spec)
        text = self if parts.precision < 0 else self[: parts.precision]
        return _aligned(text, parts.width, parts.fill, parts.align or "<")
