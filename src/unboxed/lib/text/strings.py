"""`str` as a sequence: comparing, hashing, indexing and joining."""

from __future__ import annotations

import sys
from typing import Any

from unboxed.frontend.registry import Known, helper, implements, inlined, model, outlined, unchecked
from unboxed.layouts.heap import FLAGS_AT, HASH_AT, MARKS
from unboxed.lib.containers.ranges import Sequence, slice_bounds
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.lib.text.storage import (
    character,
    code_at,
    copy_text,
    length_of,
    new_text,
    piece,
    width_of,
    word_at,
)
from unboxed.runtime.machine import cast, compare, position
from unboxed.runtime.memory import length, load, offset, store
from unboxed.runtime.reflection import type_error, unroll
from unboxed.types.machine import U8, U32

_HASH_MULTIPLIER = -0x61C8864680B583EB
_CHR_TAKES_A_C_INT = sys.version_info < (3, 13)


@model(str)
class StrMethods(Sequence):
    def __len__(self: Any) -> Any:
        return length_of(self)

    def __bool__(self: Any) -> Any:
        return length(self) != 0

    @inlined
    def __item__(self: Any, at: int) -> Any:
        return character(code_at(self, at))

    @inlined
    def __getitem__(self: Any, index: Any) -> Any:
        if isinstance(index, slice):
            start, count, step = slice_bounds(index, len(self))
            return piece(self, start, count, step)
        return self.__item__(position(as_index(index), len(self), "string index out of range"))

    def __add__(self: Any, other: Any) -> Any:
        return concatenate((self, other)) if isinstance(other, str) else NotImplemented

    @inlined
    def __hash__(self: Any) -> Any:
        return cast(load(offset(self, HASH_AT), U32, "header", self), int) or _compute_hash(self)


@outlined
@unchecked
def _compute_hash(text: str) -> Any:
    mixed = length(text)
    for word in range((length(text) >> 3) + 1):
        mixed = (mixed ^ word_at(text, 8 * word)) * _HASH_MULTIPLIER
        mixed ^= mixed >> 32 & 0xFFFFFFFF
    result = mixed & 0xFFFFFFFF | 1
    if cast(load(offset(text, FLAGS_AT), U8, "header"), int) != MARKS:  # static data is read-only
        store(offset(text, HASH_AT), cast(result, U32), "header", text)
    return result


@inlined
def _equal(a: str, b: str) -> Any:
    if length(a) != length(b) or word_at(a, 0) != word_at(b, 0):
        return False
    # One byte can only be one narrow character.
    return length(b) == 1 or (width_of(a) == width_of(b) and (length(b) <= 8 or _same_words(a, b)))


@outlined
@unchecked
def _same_words(a: str, b: str) -> bool:
    for word in range(1, (length(a) >> 3) + 1):
        if word_at(a, 8 * word) != word_at(b, 8 * word):
            return False
    return True


@outlined
@unchecked
def _order(a: str, b: str) -> Any:
    """Negative, zero or positive, as the first string is before, equal to or after the second."""
    for at in range(min(len(a), len(b))):
        if difference := code_at(a, at) - code_at(b, at):
            return difference
    return len(a) - len(b)


@inlined
def _compare(how: Known, a: str, b: str) -> Any:
    if how == "eq" or how == "ne":
        return _equal(a, b) == (how == "eq")
    return compare(how, _order(a, b), 0)


define_operators(StrMethods, lambda other: isinstance(other, str), comparisons(_compare))


@helper
@outlined
def concatenate(pieces: Any) -> Any:
    """Join a fixed tuple of strings."""
    count = width = 0
    for text in unroll(pieces):
        count, width = count + len(text), max(width, width_of(text))
    result, at = new_text(count, width), 0
    for text in unroll(pieces):
        copy_text(result, at, text, 0, len(text))
        at += len(text)
    return result


@implements(ord)
@inlined
def ord_(text: Any, /) -> Any:
    if isinstance(text, bytes | bytearray) and len(text) == 1:
        return text[0]
    if not isinstance(text, str):
        return type_error("ord() expected string of length 1, but {} found", text)
    if length(text) == 1:
        return word_at(text, 0)
    if len(text) != 1:
        raise TypeError("ord() expected a character, but the string has another length")
    return word_at(text, 0)


@implements(chr)
@inlined
def chr_(number: Any, /) -> Any:
    code = as_index(number)
    if not 0 <= code <= sys.maxunicode:
        if _CHR_TAKES_A_C_INT and not -(2**31) <= code < 2**31:
            raise OverflowError("Python int too large to convert to C int")
        raise ValueError("chr() arg not in range(0x110000)")
    return character(code)
