"""Padding text, and translating it a character at a time."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import model, outlined, unchecked
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.building import appended, built, start_building
from unboxed.lib.text.storage import (
    character,
    code_at,
    copy_text,
    length_of,
    new_text,
    put_code,
    width_for,
    width_of,
)
from unboxed.lib.text.views import as_str, like, operand, text_of
from unboxed.runtime.reflection import MISSING, type_error

_ZERO = ord("0")
_TOO_LONG = 1 << 60


@outlined
@unchecked
def padded(text: str, spare: int, left: int, fill: int, sign: int = 0) -> Any:
    """Add `spare` fill characters, `left` of them after the first `sign` characters of the text."""
    if spare <= 0:
        return text
    size = length_of(text)
    if spare >= _TOO_LONG:
        raise MemoryError
    result = new_text(size + spare, max(width_of(text), width_for(fill)))
    for at in range(size + spare):
        put_code(result, at, code_at(text, at) if at < sign else fill)
    copy_text(result, sign + left, text, sign, size - sign)
    return result


def _spare(value: Any, width: Any) -> Any:
    return max(as_index(width), 0) - len(value)


def _justified(value: Any, spare: int, left: int, fillchar: Any) -> Any:
    fill = " " if fillchar is MISSING else operand(value, fillchar)
    if len(fill) != 1:
        raise TypeError("The fill character must be exactly one character long")
    return like(value, padded(text_of(value), spare, left, ord(fill)))


@model(str, bytes, bytearray)
class PaddingMethods:
    def ljust(self: Any, width: Any, fillchar: Any = MISSING, /) -> Any:
        return _justified(self, _spare(self, width), 0, fillchar)

    def rjust(self: Any, width: Any, fillchar: Any = MISSING, /) -> Any:
        spare = _spare(self, width)
        return _justified(self, spare, spare, fillchar)

    def center(self: Any, width: Any, fillchar: Any = MISSING, /) -> Any:
        spare = _spare(self, width)
        return _justified(self, spare, spare // 2 + (spare & (spare + len(self)) & 1), fillchar)

    def zfill(self: Any, width: Any, /) -> Any:
        spare, text = _spare(self, width), text_of(self)
        return like(self, padded(text, spare, spare, _ZERO, int(text.startswith(("+", "-")))))

    def expandtabs(self: Any, tabsize: Any = 8) -> Any:
        size, column, result = as_index(tabsize), 0, start_building("")
        for char in text_of(self):
            if char == "\t":
                gap = size - column % size if size > 0 else 0
                result, column = appended(result, " " * gap), column + gap
            else:
                result, column = appended(result, char), 0 if char in "\r\n" else column + 1
        return like(self, built(result))


@model(str)
class TranslationMethods:
    def translate(self: Any, table: Any, /) -> Any:
        result = start_building("")
        for char in self:
            found = _translation(table, ord(char))
            if isinstance(found, int):
                if not 0 <= found <= 0x10FFFF:
                    raise ValueError("character mapping must be in range(0x110000)")
                result = appended(result, character(+found))
            elif isinstance(found, str):
                result = appended(result, as_str(found))
            elif found is not None:
                type_error("character mapping must return integer, None or str, not {}", found)
        return built(result)

    @staticmethod
    def maketrans(x: Any, y: Any = MISSING, z: Any = MISSING, /) -> Any:
        table: Any = {}
        if y is MISSING:
            if not isinstance(x, dict):
                raise TypeError("if you give only one argument to maketrans it must be a dict")
            for key, value in x.items():
                table[_key(key)] = value
            return table
        if len(as_str(x)) != len(as_str(y)):
            raise ValueError("the first two maketrans arguments must have equal length")
        for at in range(len(x)):
            table[ord(x[at])] = ord(y[at])
        if z is not MISSING:
            for char in as_str(z):
                table[ord(char)] = None
        return table


def _key(key: Any) -> Any:
    if isinstance(key, str):
        if len(key) != 1:
            raise ValueError("string keys in translate table must be of length 1")
        return ord(key)
    return key if isinstance(key, int) else type_error("a key to translate cannot be {}", key)


def _translation(table: Any, code: int) -> Any:
    if type(table) is dict:
        return table.get(code, code)
    try:
        return table[code]
    except LookupError:
        return code
