"""How a string is stored: its size in bytes, then its characters, then zeros to the end of a word.

Every character takes 1, 2 or 4 bytes, the fewest that hold the largest, so indexing is O(1) and
equal strings have equal bytes. `width` is the logarithm of that number, and a string whose width is
zero is "narrow". Short runs of bytes move as one word. It is the word that ends with them, which is
always inside the object, because the size comes first.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, outlined, unchecked
from unboxed.layouts.heap import CHARACTER_SIZE, CHARACTERS_SYMBOL, HEADER, WIDTH_AT
from unboxed.runtime.c import TEXT_AT
from unboxed.runtime.machine import bitcast, cast, llvm, shr
from unboxed.runtime.memory import allocate_items, copy_items, length, load, offset, store, symbol
from unboxed.types.machine import U8, U16, U32, U64

#: Multiplying a byte by this repeats it across a word.
EACH_BYTE = 0x0101010101010101
HIGH_BITS = (0x80 * EACH_BYTE) - (1 << 64)


def width_of(text: str) -> Any:
    return cast(load(offset(text, WIDTH_AT), U8, "header", text), int)


@unchecked
def length_of(text: str) -> Any:
    return length(text) >> width_of(text)


def width_for(code: int) -> Any:
    return (code > 0xFF) + (code > 0xFFFF)


@unchecked
def word_at(text: str, at: int) -> Any:
    """Eight of the string's bytes. They may include its size, or the zeros after it."""
    return load(offset(text, TEXT_AT + at), int, "bytes", text)


@unchecked
def put_word(text: str, at: int, word: int) -> None:
    store(offset(text, TEXT_AT + at), word, "bytes", text)


@unchecked
def word_count(text: str) -> Any:
    return (length(text) >> 3) + 1


@unchecked
def shift_down(word: int, bits: int) -> Any:
    return cast(shr(cast(word, U64), cast(bits, U64)), int)


@unchecked
def short_run(text: str, at: int, size: int) -> Any:
    """From one to eight bytes, as the low end of a word."""
    return shift_down(word_at(text, at + size - 8), 64 - 8 * size)


@unchecked
def put_byte(text: str, at: int, byte: int) -> None:
    store(offset(text, TEXT_AT + at), cast(byte, U8), "bytes", text)


@unchecked
def byte_at(text: str, at: int) -> Any:
    """A character of a string that is known to be narrow. The one after its last is zero."""
    return cast(load(offset(text, TEXT_AT + at), U8, "bytes", text), int)


@unchecked
def new_text(count: int, width: int) -> Any:
    """A string whose characters the caller fills in. The largest of them must need `width`."""
    text = allocate_items(str, count << width)
    store(offset(text, WIDTH_AT), cast(width, U8), "header", text)
    put_word(text, count << width & -8, 0)
    return text


@inlined
@unchecked
def short_text(word: int, count: int) -> Any:
    """Under eight narrow characters. A hash or a comparison reads them as one word, and would
    wait if several stores had just written it."""
    text = allocate_items(str, count)
    put_word(text, 0, word)
    return text


@inlined
@unchecked
def code_at(text: str, at: int) -> Any:
    width = width_of(text)
    if width == 0:
        return byte_at(text, at)
    if width == 1:
        return cast(load(offset(text, TEXT_AT + 2 * at), U16, "bytes", text), int)
    return cast(load(offset(text, TEXT_AT + 4 * at), U32, "bytes", text), int)


@inlined
@unchecked
def put_code(text: str, at: int, code: int) -> None:
    width = width_of(text)
    if width == 0:
        put_byte(text, at, code)
    elif width == 1:
        store(offset(text, TEXT_AT + 2 * at), cast(code, U16), "bytes", text)
    else:
        store(offset(text, TEXT_AT + 4 * at), cast(code, U32), "bytes", text)


@unchecked
def narrow_character(code: int) -> Any:
    return bitcast(symbol(CHARACTERS_SYMBOL) + (code * CHARACTER_SIZE + HEADER), str)


@inlined
def character(code: int) -> Any:
    return narrow_character(code) if code < 256 else _wide_character(code)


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


@cold
@unchecked
def _copy_codes(target: str, at: int, source: str, start: int, count: int, step: int) -> None:
    for taken in range(count):
        put_code(target, at + taken, code_at(source, start + taken * step))


@inlined
@unchecked
def prepend(target: str, stop: int, source: str) -> Any:
    """Write all of `source` so that it ends at `stop`, and give where it starts.

    It spoils up to eight bytes before that, so fill a string from its end, then call `finished`.
    """
    size = length(source)
    if size <= 8 and width_of(target) == 0:
        store(offset(target, TEXT_AT - 8 + stop), word_at(source, size - 8), None, target)
        return stop - size
    return _prepend_long(target, stop, source)


@outlined
@unchecked
def _prepend_long(target: str, stop: int, source: str) -> Any:
    count = length_of(source)
    copy_text(target, stop - count, source, 0, count)
    return stop - count


@unchecked
def finished(text: str, size: int) -> Any:
    """Restore the size in bytes of a string that `prepend` has filled."""
    store(offset(text, 0), size, None, text)
    return text


@outlined
@unchecked
def piece(text: str, start: int, count: int) -> Any:
    """`count` characters of the string, all of which must be within it."""
    if count <= 1:
        return character(code_at(text, start)) if count == 1 else ""
    if width_of(text):
        return _wide_piece(text, start, count, 1)
    result = new_text(count, 0)
    if count < 16:  # words have every length, so there is no branch on whether it takes two
        put_word(result, 0, word_at(text, start + llvm("smin", count - 8, 0)))
        ending = shift_down(word_at(text, start + count - 8), 8)
        put_word(result, count & 8, shift_down(ending, 56 - 8 * (count & 7)))
    else:
        copy_items(result, 0, text, start, count)
    return result


@outlined
@unchecked
def spaced_piece(text: str, start: int, count: int, step: int) -> Any:
    """As `piece`, taking every `step`th character."""
    if width_of(text):
        return _wide_piece(text, start, count, step)
    if count < 8:
        word = 0
        for taken in range(count):
            word |= byte_at(text, start + taken * step) << 8 * taken
        return short_text(word, count)
    result = new_text(count, 0)
    for taken in range(count):
        put_byte(result, taken, byte_at(text, start + taken * step))
    return result


@outlined
@unchecked
def _wide_piece(text: str, start: int, count: int, step: int) -> Any:
    width = taken = 0
    while width < width_of(text) and taken < count:
        width, taken = max(width, width_for(code_at(text, start + taken * step))), taken + 1
    result = new_text(count, width)
    if step == 1:
        copy_text(result, 0, text, start, count)
    else:
        _copy_codes(result, 0, text, start, count, step)
    return result


@outlined
@unchecked
def is_ascii(text: str) -> Any:
    bits = 0
    for word in range(word_count(text) if width_of(text) == 0 else 0):
        bits |= word_at(text, 8 * word)
    return width_of(text) == 0 and bits & HIGH_BITS == 0
