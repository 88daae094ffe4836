"""Finding one string in another: `in`, `find`, `count`, `startswith`, `replace` and their kin."""

from __future__ import annotations

import sys
from typing import Any

from unboxed.frontend.registry import Known, cold, inlined, model, outlined, unchecked
from unboxed.lib.containers.ranges import with_int_bounds
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.text.storage import (
    EACH_BYTE,
    byte_at,
    code_at,
    copy_text,
    length_of,
    narrow_character,
    new_text,
    piece,
    put_byte,
    short_run,
    width_of,
    word_at,
)
from unboxed.lib.text.views import like, operand, part, storage_of, text_of
from unboxed.runtime import c
from unboxed.runtime.c import TEXT_AT, extern
from unboxed.runtime.machine import cast, llvm, overflows, select
from unboxed.runtime.memory import NULL, keep, length, offset
from unboxed.runtime.polling import poll
from unboxed.runtime.reflection import MISSING, has_special, is_fixed, unroll
from unboxed.types.machine import Address

memmem = extern("memmem", Address)
memrchr = extern("memrchr", Address)

# After this many false starts, libc's search is used, whose time is linear whatever the text.
_PATIENCE = 24
_NAMES_COUNT = sys.version_info >= (3, 13)


@inlined
@unchecked
def has_code(text: str, code: int) -> Any:
    """Whether a character is in a string. For a short constant string, it needs no memory."""
    if width_of(text) or length(text) > 8 or code > 0xFF:
        return _has_code_long(text, code)
    return llvm("cttz", _zero_lanes(word_at(text, 0) ^ code * EACH_BYTE, 0)) < 8 * length(text)


@unchecked
def _each_lane(width: int) -> Any:
    """Multiplying a character by this repeats it across a word."""
    return EACH_BYTE if width == 0 else 0x0001000100010001 if width == 1 else 0x100000001


@inlined
@unchecked
def _zero_lanes(word: int, width: int) -> Any:
    """The top bit of each character in a word that is zero."""
    rest = ~(_each_lane(width) << (8 << width) - 1)
    return ~((word & rest) + rest | word | rest)


@outlined
@unchecked
def _has_code_long(text: str, code: int) -> Any:
    if width_of(text) == 0:
        return code <= 0xFF and c.memchr(offset(text, TEXT_AT), code, length(text)) != NULL
    for at in range(length_of(text)):
        if code_at(text, at) == code:
            return True
    return False


@inlined
@unchecked
def matches(text: str, at: int, needle: str) -> Any:
    """Whether the needle is at a position where there is room for it."""
    size = length(needle)
    if width_of(text) | width_of(needle) == 0 and 0 < size <= 8:
        return short_run(text, at, size) == word_at(needle, 0)
    return _matches_long(text, at, needle)


@outlined
@unchecked
def _matches_long(text: str, at: int, needle: str) -> Any:
    if width_of(text) == width_of(needle):
        there = offset(text, TEXT_AT + (at << width_of(text)))
        return cast(c.memcmp(there, offset(needle, TEXT_AT), length(needle)), int) == 0
    return _matches_codes(text, at, needle)


@cold
@unchecked
def _matches_codes(text: str, at: int, needle: str) -> Any:
    for taken in range(length_of(needle)):
        if code_at(text, at + taken) != code_at(needle, taken):
            return False
    return True


@outlined
@unchecked
def find_first(text: str, needle: str, start: int, stop: int) -> Any:
    """The first position of the needle between two positions, or -1."""
    count, width = length_of(needle), width_of(text)
    if stop - start < count or width < width_of(needle):
        return -1
    if count == 0:
        return start
    if count == 1:  # its low byte finds it in a narrow string, and skips ahead in a wide one
        base = offset(text, TEXT_AT)
        found = c.memchr(base + (start << width), byte_at(needle, 0), stop - start << width)
        if found == NULL or width == 0:
            return -1 if found == NULL else found - base
        start = found - base >> width
    # A word at a time, look for places that have both the needle's first character and its last.
    first = code_at(needle, 0) * _each_lane(width)
    last = code_at(needle, count - 1) * _each_lane(width)
    at, reach, misses = start << width, count - 1 << width, 0
    while at + reach + 8 <= stop << width:
        lanes = _zero_lanes(word_at(text, at) ^ first | word_at(text, at + reach) ^ last, width)
        while lanes:
            place = at + (llvm("cttz", lanes) >> 3) >> width
            if count <= 2 or matches(text, place, needle):
                return place
            lanes, misses = lanes & lanes - 1, misses + 1
        if misses > _PATIENCE:
            return _find_far(text, needle, at >> width, stop)
        at += 8
    for place in range(at >> width, stop - count + 1):
        if matches(text, place, needle):
            return place
    return -1


@cold
@unchecked
def _find_far(text: str, needle: str, start: int, stop: int) -> Any:
    width, pattern = width_of(text), needle
    if width > width_of(needle):
        pattern = new_text(length_of(needle), width)
        copy_text(pattern, 0, needle, 0, length_of(needle))
    first, at = offset(text, TEXT_AT), start << width
    while True:
        found = memmem(first + at, (stop << width) - at, offset(pattern, TEXT_AT), length(pattern))
        keep(pattern)
        if found == NULL:
            return -1
        if (found - first) & ((1 << width) - 1) == 0:  # it does not straddle two characters
            return (found - first) >> width
        at = found - first + 1


@outlined
@unchecked
def find_last(text: str, needle: str, start: int, stop: int) -> Any:
    at, first = stop - length_of(needle), offset(text, TEXT_AT)
    while at >= start and not matches(text, at, needle):
        if width_of(text):
            at -= 1
        elif (found := memrchr(first + start, byte_at(needle, 0), at - start)) != NULL:
            at = found - first
        else:
            return -1
    return at if at >= start else -1


@outlined
@unchecked
def _count(text: str, needle: str, start: int, stop: int, limit: int) -> Any:
    """How often the needle occurs without overlapping, up to a limit if that is not negative."""
    found, step = 0, length_of(needle)
    if step == 0:
        found = max(0, stop - start + 1)
    elif length(needle) == 1 and width_of(text) == 0:
        wanted = byte_at(needle, 0)
        for at in range(start, stop):
            found += cast(byte_at(text, at) == wanted, int)
    else:
        while found != limit and (start := find_first(text, needle, start, stop)) >= 0:
            poll(1)
            found, start = found + 1, start + step
    return found if limit < 0 else min(found, limit)


@outlined
@unchecked
def _replace(text: str, old: str, new: str, limit: int) -> Any:
    size, removed, added = length_of(text), length_of(old), length_of(new)
    if length(old) == length(new) == 1 and width_of(text) == 0 and limit < 0:
        return _replace_byte(text, byte_at(old, 0), byte_at(new, 0))
    if removed == added != 0 and width_of(old) <= width_of(new) <= width_of(text) and limit < 0:
        return _overwrite(text, old, new)
    times = _count(text, old, 0, size, limit)
    if times == 0:
        return text
    if overflows("mul", times, 8 * added):
        raise MemoryError
    total = size + times * (added - removed)
    result = new_text(total, max(width_of(text), width_of(new)))
    taken = filled = 0
    for turn in range(times):
        poll(1)
        at = find_first(text, old, taken, size) if removed else turn
        copy_text(result, filled, text, taken, at - taken)
        copy_text(result, filled + at - taken, new, 0, added)
        filled, taken = filled + at - taken + added, at + removed
    copy_text(result, filled, text, taken, size - taken)
    # The widest characters may all have gone.
    return piece(result, 0, total) if width_of(old) > width_of(new) else result


@unchecked
def _overwrite(text: str, old: str, new: str) -> Any:
    size, step, result = length_of(text), length_of(old), text
    at = find_first(text, old, 0, size)
    if at >= 0:
        result = new_text(size, width_of(text))
        copy_text(result, 0, text, 0, size)
    while at >= 0:
        poll(1)
        copy_text(result, at, new, 0, step)
        at = find_first(text, old, at + step, size)
    return result


@unchecked
def _replace_byte(text: str, old: int, new: int) -> Any:
    if not has_code(text, old):
        return text
    result = new_text(length(text), 0)
    for at in range(length(text)):
        put_byte(result, at, select(byte_at(text, at) == old, new, byte_at(text, at)))
    return result


@inlined
@unchecked
def _window(value: Any, start: Any, end: Any) -> Any:
    """The optional bounds of a search. Unlike a slice's, the first may be past the end."""
    first = 0 if start is None else as_index(start)
    stop = len(value) if end is None else as_index(end)
    size = len(value)
    if start is not None and first < 0:
        first = max(first + size, 0)
    if end is not None:
        stop = max(stop + size, 0) if stop < 0 else min(stop, size)
    return first if start is None else min(first, size + 1), stop


@inlined
def byte_value(number: Any) -> Any:
    value = as_index(number)
    if not 0 <= value <= 255:
        raise ValueError("byte must be in range(0, 256)")
    return value


@inlined
def _needle(value: Any, wanted: Any) -> Any:
    if isinstance(value, str) or not has_special(wanted, "__index__"):
        return operand(value, wanted)
    return narrow_character(byte_value(wanted))


@inlined
def _search_for(value: Any, sub: Any, start: Any, end: Any) -> Any:
    """The bounds are converted first, and measured last: either may run the user's code."""
    bounds = with_int_bounds(slice(start, end))
    needle = _needle(value, sub)
    first, stop = _window(value, bounds.start, bounds.stop)
    return needle, first, stop


def _finder(name: str, search: Any, raises: bool) -> Any:
    def method(self: Any, sub: Any, start: Any = None, end: Any = None, /) -> Any:
        needle, first, stop = _search_for(self, sub, start, end)
        found = search(storage_of(self), needle, first, stop)
        if raises and found < 0:
            raise ValueError("substring not found")
        return found

    method.__qualname__ = name
    return method


@inlined
def _has_any_affix(value: Any, affixes: Any, start: Any, end: Any, at_end: Known) -> Any:
    first, stop = _window(value, start, end)
    if not isinstance(affixes, tuple):
        return _has_affix(storage_of(value), operand(value, affixes), first, stop, at_end)
    for affix in unroll(affixes) if is_fixed(affixes) else affixes:
        if _has_affix(storage_of(value), operand(value, affix), first, stop, at_end):
            return True
    return False


@inlined
@unchecked
def _has_affix(text: str, affix: str, first: int, stop: int, at_end: Known) -> Any:
    last = stop - length_of(affix)
    return first <= last and matches(text, last if at_end else first, affix)


@model(str, bytes, bytearray)
class SearchMethods:
    find, index = _finder("find", find_first, False), _finder("index", find_first, True)
    rfind, rindex = _finder("rfind", find_last, False), _finder("rindex", find_last, True)

    @inlined
    def __contains__(self: Any, sub: Any) -> Any:
        needle = _needle(self, sub)
        if length(needle) == 1 and not isinstance(self, bytearray):
            return has_code(storage_of(self), byte_at(needle, 0))
        return find_first(storage_of(self), needle, 0, len(self)) >= 0

    def count(self: Any, sub: Any, start: Any = None, end: Any = None, /) -> Any:
        needle, first, stop = _search_for(self, sub, start, end)
        return _count(storage_of(self), needle, first, stop, -1)

    @inlined
    def startswith(self: Any, prefix: Any, start: Any = None, end: Any = None, /) -> Any:
        return _has_any_affix(self, prefix, start, end, False)

    @inlined
    def endswith(self: Any, suffix: Any, start: Any = None, end: Any = None, /) -> Any:
        return _has_any_affix(self, suffix, start, end, True)

    def removeprefix(self: Any, prefix: Any, /) -> Any:
        count = len(operand(self, prefix))
        return part(self, count if self.startswith(prefix) else 0, len(self))

    def removesuffix(self: Any, suffix: Any, /) -> Any:
        count = len(operand(self, suffix))
        return part(self, 0, len(self) - (count if self.endswith(suffix) else 0))

    def replace(
        self: Any, old: Any, new: Any, most: Any = MISSING, /, *, count: Any = MISSING
    ) -> Any:
        if count is not MISSING and not (
            _NAMES_COUNT and isinstance(self, str) and most is MISSING
        ):
            raise TypeError("replace() got an unexpected keyword argument 'count'")
        given = most if count is MISSING else count
        limit = -1 if given is MISSING else as_index(given)
        return like(self, _replace(text_of(self), operand(self, old), operand(self, new), limit))
