"""UTF-8, for valid text. Each function gives None for the rest, which is left to CPython."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.lib.text.storage import (
    byte_at,
    code_at,
    length_of,
    new_text,
    put_byte,
    put_code,
    shift_down,
    width_of,
    word_at,
)
from unboxed.runtime.c import TEXT_AT
from unboxed.runtime.machine import cast, llvm
from unboxed.runtime.memory import length, load, offset, store
from unboxed.types.machine import U16

_FOLLOWER, _FOLLOWER_BITS = 0x80, 0x3F
_EACH_PAIR = 0x0001000100010001
_PAIR_MARKS = 0x80C0 * _EACH_PAIR - (1 << 64)


@unchecked
def _followers(code: int) -> Any:
    """How many bytes come after the first one of a character."""
    return cast(code >= 0x80, int) + cast(code >= 0x800, int) + cast(code >= 0x10000, int)


@unchecked
def _is_surrogate(code: int) -> Any:
    return code >> 11 == 0xD800 >> 11


@inlined
@unchecked
def _encoded_in_pairs(text: str) -> Any:
    """Most alphabets need at most two bytes. Both are always written, so nothing branches."""
    count, pairs, bits = length_of(text), 0, 0
    for at in range(count):
        code = cast(load(offset(text, TEXT_AT + 2 * at), U16, "bytes", text), int)
        pairs, bits = pairs + cast(code >= 0x80, int), bits | code
    if bits >= 0x800:
        return None
    data, filled = new_text(count + pairs, 0), 0
    for word in range(count >> 2):
        filled = _put_pairs(data, filled, word_at(text, 8 * word), 4)
    _put_pairs(data, filled, word_at(text, 8 * (count >> 2)), count & 3)
    return data


@inlined
@unchecked
def _put_pairs(data: str, filled: int, codes: int, count: int) -> Any:
    """Encodes the four characters of a word at once, and writes the first `count`."""
    are_long = shift_down(codes + 0x7F80 * _EACH_PAIR, 15) & _EACH_PAIR
    pairs = codes >> 6 & 0x1F * _EACH_PAIR | (codes & _FOLLOWER_BITS * _EACH_PAIR) << 8
    pairs = codes ^ (codes ^ (pairs | _PAIR_MARKS)) & are_long * 0xFFFF
    for at in range(count):
        store(offset(data, TEXT_AT + filled), cast(pairs >> 16 * at, U16), "bytes", data)
        filled += 1 + (are_long >> 16 * at & 1)
    return filled


@outlined
@unchecked
def encoded(text: str) -> Any:
    if width_of(text) == 1 and (data := _encoded_in_pairs(text)) is not None:
        return data
    size, surrogates = length_of(text), 0
    for at in range(length_of(text)):
        size += _followers(code_at(text, at))
        surrogates |= cast(_is_surrogate(code_at(text, at)), int)
    if surrogates:
        return None
    data, filled = new_text(size, 0), 0
    for at in range(length_of(text)):
        code = code_at(text, at)
        if code < 0x80:
            put_byte(data, filled, code)
            filled += 1
        elif code < 0x800:
            put_byte(data, filled, 0xC0 | code >> 6)
            put_byte(data, filled + 1, _FOLLOWER | code & _FOLLOWER_BITS)
            filled += 2
        else:
            last = filled + _followers(code)
            put_byte(data, filled, 0xE0 | code >> 12 if code < 0x10000 else 0xF0 | code >> 18)
            for back in range(last - filled):
                put_byte(data, last - back, _FOLLOWER | code >> 6 * back & _FOLLOWER_BITS)
            filled = last + 1
    return data


@outlined
@unchecked
def decoded(data: str) -> Any:
    count = largest = 0
    for at in range(length(data)):
        count += cast(byte_at(data, at) & 0xC0 != _FOLLOWER, int)
        largest = llvm("smax", largest, byte_at(data, at))
    text, at = new_text(count, cast(largest >= 0xC4, int) + cast(largest >= 0xF0, int)), 0
    for filled in range(count):
        code, at = byte_at(data, at), at + 1
        if 0xC2 <= code < 0xE0 and byte_at(data, at) & 0xC0 == _FOLLOWER:
            code, at = (code & 0x1F) << 6 | byte_at(data, at) & _FOLLOWER_BITS, at + 1
        elif code >= 0x80:
            extra = llvm("ctlz", code ^ 0xFF) - 57
            code &= _FOLLOWER_BITS >> extra
            for _ in range(extra):
                if byte_at(data, at) & 0xC0 != _FOLLOWER:  # as the zero at the end is not
                    return None
                code, at = code << 6 | byte_at(data, at) & _FOLLOWER_BITS, at + 1
            if extra == 0 or extra != _followers(code) or code > 0x10FFFF or _is_surrogate(code):
                return None
        put_code(text, filled, code)
    return text if at == length(data) else None
