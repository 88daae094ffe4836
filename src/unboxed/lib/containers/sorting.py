"""A stable merge sort that takes the runs in its input as it finds them.

It works on a copy, so a comparison that raises loses no item, and every loop is bounded by
positions alone, so an order that contradicts itself cannot lead outside a buffer.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.runtime.memory import allocate_items, copy_items, get_item, initialise_item, set_item
from unboxed.runtime.reflection import pack
from unboxed.types.machine import Buffer

# Stretches up to this long are sorted by insertion.
_SHORT = 12


@unchecked
def reverse_items(items: Any, low: int, high: int) -> None:
    for step in range((high - low) >> 1):
        first, last = get_item(items, low + step), get_item(items, high - 1 - step)
        set_item(items, low + step, last)
        set_item(items, high - 1 - step, first)


@outlined
@unchecked
def sort_items(items: Any, size: int, key: Any, descending: bool) -> None:
    """Sort the start of a buffer. Equal items keep their order, also when `descending`."""
    # A descending sort is an ascending one of the items read backwards, and written backwards.
    origin, step = (size - 1, -1) if descending else (0, 1)
    work = allocate_items(Buffer, size)
    for at in range(size):
        item = get_item(items, at)
        entry = pack(item) if key is None else pack(key(item), item)
        initialise_item(work, origin + step * at, entry)
    if size > 1:
        _sort_at_least(work, allocate_items(work, size if size > _SHORT else 0), size, 0, size)
    for at in range(size):
        set_item(items, at, get_item(work, origin + step * at)[-1])


@inlined
def _before(a: Any, b: Any) -> Any:
    return bool(a[0] < b[0])


@unchecked
def _sort_at_least(work: Any, spare: Any, size: int, start: int, count: int) -> Any:
    """Sort `count` entries from `start`, or more if a run goes on, and give where they end."""
    if count <= _SHORT:
        return _insert_up_to(work, start, _end_of_run(work, size, start), start + count)
    middle = _sort_at_least(work, spare, size, start, count >> 1)
    if middle >= start + count:
        return middle
    end = _sort_at_least(work, spare, size, middle, start + count - middle)
    if _before(get_item(work, middle), get_item(work, middle - 1)):
        _merge(work, spare, start, middle, end)
    return end


@inlined
@unchecked
def _end_of_run(work: Any, size: int, start: int) -> Any:
    """A run that falls is turned round. It has no equal entries, so that is stable."""
    end, falls = start + 1, False
    while end < size:
        lower = _before(get_item(work, end), get_item(work, end - 1))
        if end > start + 1 and lower != falls:
            break
        end, falls = end + 1, lower
    if falls:
        reverse_items(work, start, end)
    return end


@inlined
@unchecked
def _insert_up_to(work: Any, start: int, end: int, wanted: int) -> Any:
    while end < wanted:
        entry, at = get_item(work, end), end
        while at > start and _before(entry, get_item(work, at - 1)):
            initialise_item(work, at, get_item(work, at - 1))
            at -= 1
        initialise_item(work, at, entry)
        end += 1
    return end


@inlined
@unchecked
def _merge(work: Any, spare: Any, start: int, middle: int, end: int) -> None:
    count = middle - start
    copy_items(spare, 0, work, start, count)
    left, right, at = 0, middle, start
    while left < count and right < end:
        a, b = get_item(spare, left), get_item(work, right)
        takes_right = _before(b, a)
        initialise_item(work, at, b if takes_right else a)
        left, right, at = left + 1 - int(takes_right), right + int(takes_right), at + 1
    copy_items(work, at, spare, left, count - left)
