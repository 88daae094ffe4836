"""How a string is stored: its size in bytes, then its characters, then zeros to the end of a word.

Every character takes 1, 2 or 4 bytes, the fewest that hold the largest, so indexing is O(1) and
equal strings have equal bytes. `width` is the logarithm of that number.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.layouts.heap import CHARACTER_SIZE, CHARACTERS_SYMBOL, HEADER, WIDTH_AT
from unboxed.runtime.c import TEXT_AT
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import allocate_items, copy_items, length, load, offset, store, symbol
from unboxed.types.machine import U8, U16, U32


def width_of(text: str) -> Any:
    return cast(load(offset(text, WIDTH_AT), U8, "header", text), int)


@unchecked
def length_of(text: str) -> Any:
    return length(text) >> width_of(text)


def width_for(code: int) -> Any:
    return (code > 0xFF) + (code > 0xFFFF)


@unchecked
def word_at(text: str, at: int) -> Any:
    """Eight of the string's bytes, from an offset that is a multiple of eight."""
    return load(offset(text, TEXT_AT + at), int, "bytes", text)


@unchecked
def byte_at(text: str, at: int) -> Any:
    """A character of a string that is known to be narrow. The one after its last is zero."""
    return cast(load(offset(text, TEXT_AT + at), U8, "bytes", text), int)


@unchecked
def new_text(count: int, width: int) -> Any:
    """A string whose characters the caller fills in. The largest of them must need `width`."""
    text = allocate_items(str, count << width)
    store(offset(text, WIDTH_AT), cast(width, U8), "header", text)
    store(offset(text, TEXT_AT + (count << width & -8)), 0, "bytes", text)
    return text


@inlined
@unchecked
def code_at(text: str, at: int) -> Any:
    width = width_of(text)
    if width == 0:
        return cast(load(offset(text, TEXT_AT + at), U8, "bytes", text), int)
    if width == 1:
        return cast(load(offset(text, TEXT_AT + 2 * at), U16, "bytes", text), int)
    return cast(load(offset(text, TEXT_AT + 4 * at), U32, "bytes", text), int)


@inlined
@unchecked
def put_code(text: str, at: int, code: int) -> None:
    width = width_of(text)
    if width == 0:
        store(offset(text, TEXT_AT + at), cast(code, U8), "bytes", text)
    elif width == 1:
        store(offset(text, TEXT_AT + 2 * at), cast(code, U16), "bytes", text)
    else:
        store(offset(text, TEXT_AT + 4 * at), cast(code, U32), "bytes", text)


@inlined
@unchecked
def character(code: int) -> Any:
    if code < 256:
        return bitcast(symbol(CHARACTERS_SYMBOL) + (code * CHARACTER_SIZE + HEADER), str)
    return _wide_character(code)


@outlined
def _wide_character(code: int) -> Any:
    text = new_text(1, width_for(code))
    put_code(text, 0, code)
    return text


@unchecked
def copy_text(target: str, at: int, source: str, start: int, count: int) -> None:
    width = width_of(target)
    if width == width_of(source):
        copy_items(target, at << width, source, start << width, count << width)
    else:
        _copy_codes(target, at, source, start, count, 1)


@outlined
@unchecked
def _copy_codes(target: str, at: int, source: str, start: int, count: int, step: int) -> None:
    for taken in range(count):
        put_code(target, at + taken, code_at(source, start + taken * step))


@outlined
@unchecked
def piece(text: str, start: int, count: int, step: int = 1) -> Any:
    """`count` characters of the string, all of which must be within it."""
    if count <= 1:
        return character(code_at(text, start)) if count == 1 else ""
    bits = 0
    for taken in range(count if width_of(text) else 0):
        bits |= code_at(text, start + taken * step)
    result = new_text(count, width_for(bits))
    if step == 1:
        copy_text(result, 0, text, start, count)
    else:
        _copy_codes(result, 0, text, start, count, step)
    return result
