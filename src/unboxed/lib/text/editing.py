"""Padding text, and translating it a character at a time."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, model, outlined, unchecked
from unboxed.lib.containers.options import as_c_int
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.building import appended, built, start_building
from unboxed.lib.text.storage import (
    byte_at,
    character,
    code_at,
    copy_text,
    is_ascii,
    length_of,
    new_text,
    piece,
    put_byte,
    put_code,
    width_for,
    width_of,
)
from unboxed.lib.text.views import as_str, check_length, like, operand, text_of
from unboxed.runtime import c
from unboxed.runtime.memory import offset
from unboxed.runtime.reflection import MISSING, type_error

_ZERO = ord("0")
_UNKNOWN, _DELETED = 0xFF, 0xFE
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
    if width_of(result) == 0:
        c.memset(offset(result, c.TEXT_AT), fill, size + spare)
    else:
        _fill_wide(result, fill)
    if sign:
        copy_text(result, 0, text, 0, sign)
    copy_text(result, sign + left, text, sign, size - sign)
    return result


@cold
@unchecked
def _fill_wide(text: str, code: int) -> None:
    for at in range(length_of(text)):
        put_code(text, at, code)


def _spare(value: Any, width: Any) -> Any:
    return max(as_index(width), 0) - len(value)


def _justified(value: Any, spare: int, left: int, fillchar: Any) -> Any:
    fill = " " if fillchar is MISSING else operand(value, fillchar)
    if len(fill) != 1:
        raise TypeError("The fill character must be exactly one character long")
    check_length(type(value), len(value) + spare)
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
        check_length(type(self), len(self) + spare)
        return like(self, padded(text, spare, spare, _ZERO, int(text.startswith(("+", "-")))))

    def expandtabs(self: Any, tabsize: Any = 8) -> Any:
        size, text = as_c_int(tabsize), text_of(self)
        result, start = start_building(""), 0
        while (tab := text.find("\t", start)) >= 0:
            # The previous tab ended on a stop, so only what follows it or a line's end counts.
            line = max(text.rfind("\n", start, tab) + 1, text.rfind("\r", start, tab) + 1, start)
            gap = " " * (size - (tab - line) % size) if size > 0 else ""
            result, start = appended(appended(result, text[start:tab]), gap), tab + 1
        return like(self, built(appended(result, text[start:])) if start else text)


@model(str)
class TranslationMethods:
    @outlined
    def translate(self: Any, table: Any, /) -> Any:
        done, taken = _translate_ascii(self, table) if is_ascii(self) else ("", 0)
        result = start_building(done)
        for at in range(taken, len(self)):
            result = appended(result, _replacement(_translation(table, code_at(self, at))))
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
        deleted = "" if z is MISSING else as_str(z)
        if len(as_str(x)) != len(as_str(y)):
            raise ValueError("the first two maketrans arguments must have equal length")
        for at in range(len(x)):
            table[ord(x[at])] = ord(y[at])
        if z is not MISSING:
            for char in deleted:
                table[ord(char)] = None
        return table


@unchecked
def _translate_ascii(text: str, table: Any) -> Any:
    """Go as far as each character becomes another in ASCII or none, asking about each only once."""
    known, result = new_text(128, 0), new_text(len(text), 0)
    c.memset(offset(known, c.TEXT_AT), _UNKNOWN, 128)
    taken, filled, size = 0, 0, len(text)
    while taken < size:
        code = byte_at(text, taken)
        if (new := byte_at(known, code)) == _UNKNOWN:
            found = _replacement(_translation(table, code))
            if len(found) > 1 or not is_ascii(found):
                break
            new = ord(found) if found else _DELETED
            put_byte(known, code, new)
        put_byte(result, filled, new)
        taken, filled = taken + 1, filled + int(new != _DELETED)
    return result if filled == size else piece(result, 0, filled), taken


def _replacement(found: Any) -> Any:
    if not isinstance(found, int):
        return "" if found is None else as_str(found)
    if not 0 <= found <= 0x10FFFF:
        raise ValueError("character mapping must be in range(0x110000)")
    return character(int(found))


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
