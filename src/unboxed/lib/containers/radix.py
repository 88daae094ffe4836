"""Sorts ints by their leading bits, which takes no guess that the processor could get wrong.

A stretch is dealt into buckets over the range that it spans, and so is each large bucket. One pass
of insertion then finishes them all. That pass is also tried first, for input that is nearly sorted.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.lib.text.storage import shift_down
from unboxed.runtime.machine import llvm
from unboxed.runtime.memory import allocate_items, copy_items, get_item, set_item
from unboxed.runtime.polling import poll
from unboxed.types import INT, ITEMS, Instance
from unboxed.types.machine import Buffer

#: One type for every sort, so that a program compiles this code once.
INTS = Instance(Buffer).seal({ITEMS: INT})

_SHORT = 16
# The counts of a medium stretch are a small object, and those of a long one stay in the cache.
_LONG, _MEDIUM_BITS, _LONG_BITS = 1 << 14, 9, 11


@outlined
@unchecked
def sort_ints(ints: Any, spare: Any, start: int, stop: int) -> None:
    """The same stretch of `spare` is overwritten."""
    poll(stop - start)
    if not _insert(ints, start, stop, stop - start + _SHORT * _SHORT // 2):
        _deal(ints, spare, start, stop)
        _insert(ints, start, stop, (stop - start) * _SHORT)


@outlined
@unchecked
def _insert(ints: Any, start: int, stop: int, moves: int) -> bool:
    """Sort by insertion, or give up after so many moves."""
    for end in range(start + 1, stop):
        number, at = get_item(ints, end), end
        while at > start and number < get_item(ints, at - 1):
            set_item(ints, at, get_item(ints, at - 1))
            at -= 1
        set_item(ints, at, number)
        moves -= end - at
        if moves < 0:
            return False
    return True


@inlined
@unchecked
def bits_in(number: int) -> Any:
    """Of a number that is taken as unsigned."""
    return 64 - llvm("ctlz", number)


@outlined
@unchecked
def span_of(ints: Any, start: int, stop: int) -> Any:
    """The least in a stretch, and how many bits any of them has once that is subtracted."""
    low = high = get_item(ints, start)
    for at in range(start + 1, stop):
        low, high = llvm("smin", low, get_item(ints, at)), llvm("smax", high, get_item(ints, at))
    return low, bits_in(high - low)


@unchecked
def _deal(ints: Any, spare: Any, start: int, stop: int) -> None:
    low, bits = span_of(ints, start, stop)
    most = _LONG_BITS if stop - start > _LONG else _MEDIUM_BITS
    taken = min(bits, most, bits_in(stop - start))
    shift, ends = bits - taken, allocate_items(INTS, 1 << taken)
    for bucket in range(1 << taken):
        set_item(ends, bucket, 0)
    for at in range(start, stop):
        bucket = shift_down(get_item(ints, at) - low, shift)
        set_item(ends, bucket, get_item(ends, bucket) + 1)
    poll(stop - start)
    place, largest = start, 0
    for bucket in range(1 << taken):
        count = get_item(ends, bucket)
        set_item(ends, bucket, place)
        place, largest = place + count, llvm("smax", largest, count)
    for at in range(start, stop):
        bucket = shift_down(get_item(ints, at) - low, shift)
        place = get_item(ends, bucket)
        set_item(spare, place, get_item(ints, at))
        set_item(ends, bucket, place + 1)
    poll(stop - start)
    copy_items(ints, start, spare, start, stop - start)
    for bucket in range(1 << taken if shift and largest > _SHORT else 0):
        if get_item(ends, bucket) - start > _SHORT:
            _deal(ints, spare, start, get_item(ends, bucket))
        start = get_item(ends, bucket)
