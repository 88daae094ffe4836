"""`str`, `bytes` and `bytearray` as sequences: comparing, hashing, indexing and joining."""

from __future__ import annotations

import sys
from typing import Any

from unboxed.frontend.registry import (
    Known,
    helper,
    implements,
    inlined,
    intrinsic,
    model,
    outlined,
    unchecked,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.layouts.hashing import mix
from unboxed.layouts.heap import FLAGS_AT, HASH_AT, MARKS
from unboxed.lib.containers.ranges import Sequence, slice_bounds
from unboxed.lib.hints import for_sequence
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.lib.text.storage import (
    byte_at,
    character,
    code_at,
    finished,
    length_of,
    narrow_character,
    new_text,
    prepend,
    short_text,
    spaced_piece,
    width_of,
    word_at,
    word_count,
)
from unboxed.lib.text.views import goes_with, is_binary, like, operand, part, storage_of, text_of
from unboxed.runtime import c
from unboxed.runtime.machine import cast, compare, llvm, overflows, position
from unboxed.runtime.memory import copy_items, length, load, offset, store
from unboxed.runtime.reflection import has_special, type_error, unroll
from unboxed.types import STR
from unboxed.types.machine import U8, U32, U64

_mix = unchecked(mix)
_CHR_TAKES_A_C_INT = sys.version_info < (3, 13)


@model(str, bytes, bytearray)
class SequenceMethods(Sequence):
    @inlined
    def __getitem__(self: Any, index: Any) -> Any:
        if not isinstance(index, slice):
            problem = "string index out of range" if isinstance(self, str) else "index out of range"
            return self.__item__(position(as_index(index), len(self), problem))
        start, count, step = slice_bounds(index, len(self))
        if index.step is None:
            return part(self, start, start + count)
        return like(self, spaced_piece(storage_of(self), start, count, step))

    def __add__(self: Any, other: Any) -> Any:
        if not goes_with(self, other):
            return NotImplemented
        return like(self, concatenate((text_of(self), text_of(other))))

    def __mul__(self: Any, times: Any) -> Any:
        if not has_special(times, "__index__"):
            return NotImplemented
        return like(self, repeated(self, as_index(times)))

    __rmul__ = __mul__

    def join(self: Any, iterable: Any, /) -> Any:
        is_indexed = type(iterable) is list or type(iterable) is tuple
        return like(self, _join(self, iterable if is_indexed else list(for_sequence(iterable))))


@model(str)
class StrMethods:
    def __len__(self: Any) -> Any:
        return length_of(self)

    def __bool__(self: Any) -> Any:
        return length(self) != 0

    @inlined
    def __item__(self: Any, at: int) -> Any:
        if width_of(self) == 0:
            return narrow_character(byte_at(self, at))
        return _wide_item(self, at)

    @inlined
    def __hash__(self: Any) -> Any:
        return cast(load(offset(self, HASH_AT), U32, "header", self), int) or _compute_hash(self)


@outlined
def _wide_item(text: str, at: int) -> Any:
    return character(code_at(text, at))


@outlined
@unchecked
def _compute_hash(text: str) -> Any:
    """As `hashing.hash_of_text`."""
    mixed, last = _mix(length(text), word_at(text, 0)), length(text) & -8
    for word in range(1, last >> 3):
        mixed = _mix(mixed, word_at(text, 8 * word))
    mixed = _mix(mixed, word_at(text, last))
    result = mixed & 0xFFFFFFFF or 1
    if cast(load(offset(text, FLAGS_AT), U8, "header"), int) != MARKS:  # static data is read-only
        store(offset(text, HASH_AT), cast(result, U32), "header", text)
    return result


@inlined
def _equal(a: str, b: str) -> Any:
    if word_at(a, 0) != word_at(b, 0) or length(a) != length(b):
        return False
    # One byte can only be one narrow character.
    return length(b) == 1 or (width_of(a) == width_of(b) and (length(b) <= 8 or _same_words(a, b)))


@outlined
@unchecked
def _same_words(a: str, b: str) -> Any:
    if length(a) > 64:
        return cast(c.memcmp(offset(a, c.TEXT_AT), offset(b, c.TEXT_AT), length(a)), int) == 0
    for word in range(1, word_count(a)):
        if word_at(a, 8 * word) != word_at(b, 8 * word):
            return False
    return True


@outlined
@unchecked
def _order(a: str, b: str) -> Any:
    """Negative, zero or positive, as the first string is before, equal to or after the second."""
    shared = min(len(a), len(b))
    if width_of(a) | width_of(b):
        for at in range(shared):
            if difference := code_at(a, at) - code_at(b, at):
                return difference
    elif word_at(a, 0) != word_at(b, 0):
        first, second = llvm("bswap", word_at(a, 0)), llvm("bswap", word_at(b, 0))
        return -1 if compare("lt", cast(first, U64), cast(second, U64)) else 1
    elif difference := cast(c.memcmp(offset(a, c.TEXT_AT), offset(b, c.TEXT_AT), shared), int):
        return difference
    return len(a) - len(b)


@inlined
def compare_texts(how: Known, a: str, b: str) -> Any:
    if how == "eq" or how == "ne":
        return _equal(a, b) == (how == "eq")
    return compare(how, _order(a, b), 0)


define_operators(StrMethods, lambda other: isinstance(other, str), comparisons(compare_texts))


@helper
@intrinsic
def concatenate(t: Translator, pieces: Value) -> Value:
    """Join a fixed tuple of strings, some of which may be members of an enum."""
    if any(held is not STR for held in pieces.type.items):  # type: ignore[attr-defined]
        pieces = t.make_tuple([t.as_plain(piece) for piece in t.parts(pieces)])
    return t.call(static(_concatenate), [pieces])


@outlined
@unchecked
def _concatenate(pieces: Any) -> Any:
    count = width = 0
    for text in unroll(pieces):
        count, width = count + length_of(text), llvm("smax", width, width_of(text))
    if count < 8 and width == 0:
        word = 0
        for number in unroll(len(pieces)):
            word = word << 8 * length(pieces[-1 - number]) | word_at(pieces[-1 - number], 0)
        return short_text(word, count)
    result, at = new_text(count, width), count
    for number in unroll(len(pieces)):
        at = prepend(result, at, pieces[-1 - number])
    return finished(result, count << width)


@outlined
@unchecked
def _join(model: Any, items: Any) -> Any:
    separator, number = text_of(model), len(items)
    if number <= 1:
        return operand(model, items.__item__(0)) if number else ""
    count, width = (number - 1) * length_of(separator), width_of(separator)
    for at in range(number):
        text = operand(model, items.__item__(at))
        count, width = count + length_of(text), llvm("smax", width, width_of(text))
    # Taking the text of a bytearray allocates, and the collector must not see a spoilt size.
    result, stop = new_text(count, width), count
    for back in range(number - 1):
        stop = prepend(result, stop, operand(model, items.__item__(number - 1 - back)))
        if separator:
            stop = prepend(result, stop, separator)
        if not isinstance(model, str):
            finished(result, count)
    prepend(result, stop, operand(model, items.__item__(0)))
    return finished(result, count << width)


@inlined
def repeated(value: Any, times: int) -> Any:
    if isinstance(value, bytearray) and times > 0 and overflows("mul", len(value), times):
        raise MemoryError
    return repeat(text_of(value), times)


@outlined
@unchecked
def repeat(text: str, times: int) -> Any:
    size = length(text)
    if times <= 0 or size == 0:
        return ""
    if overflows("mul", length_of(text), times):
        raise OverflowError("repeated string is too long")
    if overflows("mul", size, times):
        raise MemoryError
    result, total = new_text(length_of(text) * times, width_of(text)), size * times
    if size == 1:
        c.memset(offset(result, c.TEXT_AT), byte_at(text, 0), total)
        return result
    copy_items(result, 0, text, 0, size)
    while size < total:
        copy_items(result, size, result, 0, min(size, total - size))
        size *= 2
    return result


@implements(ord)
@inlined
def ord_(text: Any, /) -> Any:
    if not isinstance(text, str):
        if not is_binary(text) or len(text) != 1:
            type_error("ord() expected string of length 1, but {} found", text)
        return text[0]
    text = storage_of(text)
    if length(text) != 1 and len(text) != 1:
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
