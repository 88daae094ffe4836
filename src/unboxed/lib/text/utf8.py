"""UTF-8, for valid text. Each function gives None for the rest, which is left to CPython."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined, unchecked
from unboxed.lib.text.storage import byte_at, code_at, length_of, new_text, put_byte, put_code
from unboxed.runtime.machine import cast, llvm
from unboxed.runtime.memory import length

_FOLLOWER, _FOLLOWER_BITS = 0x80, 0x3F


@unchecked
def _followers(code: int) -> Any:
    """How many bytes come after the first one of a character."""
    return cast(code >= 0x80, int) + cast(code >= 0x800, int) + cast(code >= 0x10000, int)


@unchecked
def _is_surrogate(code: int) -> Any:
    return code >> 11 == 0xD800 >> 11


@outlined
@unchecked
def encoded(text: str) -> Any:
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
