"""A stable merge sort that takes the runs in its input as it finds them.

A comparison that raises loses no item, and every loop is bounded by positions alone, so an order
that contradicts itself cannot lead outside a buffer.

With a partial order, such as that of sets, or once a comparison raises, the result depends on which
pairs were compared. So a list gets CPython's own comparisons, unless it holds only numbers, only
strings, or tuples of such.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.lib.containers.powersort import sort_like_cpython
from unboxed.lib.containers.runs import end_of_run, reverse_items
from unboxed.lib.text.storage import code_at, shift_down
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import (
    allocate_items,
    copy_items,
    get_item,
    initialise_item,
    length,
    set_item,
)
from unboxed.runtime.reflection import comptime, field_type, pack, type_of
from unboxed.types import FLOAT, ITEMS, NONE, STR, Record, Scalar, Type
from unboxed.types.machine import Buffer

# Stretches up to this long are sorted by insertion.
_SHORT = 12


@outlined
@unchecked
def sort_items(items: Any, size: int, key: Any, descending: bool) -> None:
    """Sort the start of a buffer. Equal items keep their order, also when `descending`."""
    if key is None and not _is_text(field_type(type_of(items), ITEMS)):
        if not (
            _is_float(field_type(type_of(items), ITEMS)) and _sort_bits(items, size, descending)
        ):
            _sort(items, size, descending, _is_less)
        return
    entries = allocate_items(Buffer, size)
    for at in range(size):
        item = get_item(items, at)
        score = item if key is None else key(item)
        opening = 0 if _is_text(type_of(score)) else None
        initialise_item(entries, at, pack(opening, score, None if key is None else item))
    if size > _SHORT:
        _add_openings(entries, size)
    try:
        _sort(entries, size, descending, _has_less_key)
    finally:
        for at in range(size):
            set_item(items, at, get_item(entries, at)[1 if key is None else 2])


_is_text = comptime(lambda kind: kind is STR)
_is_float = comptime(lambda kind: kind is FLOAT)


@unchecked
def _sort_bits(floats: Any, size: int, descending: bool) -> bool:
    """Ints compare in half the time. Gives up at a NaN or -0.0, whose bits do not order them."""
    if is_isolated() or size <= _SHORT:  # a derivative cannot follow a float through its bits
        return False
    numbers, is_odd = allocate_items(Buffer, size), False
    for at in range(size):
        item = get_item(floats, at)
        is_odd |= (item != item) | (_signed(bitcast(item, int)) == -1)
        initialise_item(numbers, at, _signed(bitcast(item, int)))
    if is_odd:
        return False
    _sort(numbers, size, descending, _is_less)
    for at in range(size):
        set_item(floats, at, bitcast(_signed(get_item(numbers, at)), float))
    return True


@unchecked
def _signed(bits: int) -> Any:
    """Turns the order of the negative ones round, and is its own inverse."""
    return bits ^ shift_down(bits >> 63, 1)


@unchecked
def _add_openings(entries: Any, size: int) -> None:
    """Give each string a number that orders it, so that a comparison seldom has to read it."""
    first = get_item(entries, 0)[1]
    if not _is_text(type_of(first)):
        return
    shared = len(first)
    for at in range(size):
        shared = _shared_length(first, get_item(entries, at)[1], shared)
    for at in range(size):
        _, text, item = get_item(entries, at)
        initialise_item(entries, at, pack(_opening(text, shared), text, item))


@unchecked
def _shared_length(a: str, b: str, most: int) -> int:
    at = 0
    while at < most and at < len(b) and code_at(a, at) == code_at(b, at):
        at += 1
    return at


@unchecked
def _opening(text: str, start: int) -> Any:
    """Seven characters, and then bits that are odd if they are the whole of the rest."""
    number, count = 0, len(text) - start
    for at in range(min(count, 7)):
        code = code_at(text, start + at)
        number |= min(code, 255) << 55 - 8 * at
        if code >= 255:
            return number
    return number | (2 * count + 1 if count <= 7 else 16)


@inlined
def _is_less(a: Any, b: Any) -> Any:
    return bool(a < b)


@inlined
def _has_less_key(a: Any, b: Any) -> Any:
    opening, other = a[0], b[0]
    if opening is not None and other is not None and (opening != other or opening & 1):
        return opening < other
    return bool(a[1] < b[1])


@unchecked
def _sort(items: Any, size: int, descending: bool, less: Any) -> None:
    if size < 2:
        return
    turned = size if descending else 0
    reverse_items(items, 0, turned)
    try:
        first = get_item(items, 0)
        key = first if less is _is_less else first[1]
        if not _has_plain_type(type_of(key)):
            sort_like_cpython(items, size, less)
        else:
            merge_sort(items, size, less)
    finally:
        reverse_items(items, 0, turned)


def _are_plain(kinds: Iterable[Type]) -> bool:
    """Whether any two such values compare without an error, and without the user's code."""
    members = {member for kind in kinds for member in kind.members}
    tuples = [m.items for m in members if isinstance(m, Record) and m.cls is tuple]
    if len(tuples) == len(members):
        places = ([*filter(None, place)] for place in itertools.zip_longest(*tuples))
        return all(set(place) == {NONE} or _are_plain(place) for place in places)
    return members == {STR} or all(isinstance(m, Scalar) and is_builtin(m.cls) for m in members)


_has_plain_type = comptime(lambda kind: _are_plain([kind]))


@inlined
def merge_sort(items: Any, size: int, less: Any) -> None:
    """For two items or more."""
    _sort_at_least(items, allocate_items(items, 0), size, 0, size, less)


@unchecked
def _sort_at_least(items: Any, spare: Any, size: int, start: int, count: int, less: Any) -> Any:
    """Sort `count` items from `start`, or more if a run goes on.

    Gives where they end, and the spare buffer for merges, which grows as they need.
    """
    if count <= _SHORT:
        end = end_of_run(items, size, start, less)
        return _insert_up_to(items, start, end, start + count, less), spare
    middle, spare = _sort_at_least(items, spare, size, start, count >> 1, less)
    if middle >= start + count:
        return middle, spare
    end, spare = _sort_at_least(items, spare, size, middle, start + count - middle, less)
    if less(get_item(items, middle), get_item(items, middle - 1)):
        if length(spare) < end - middle:
            spare = allocate_items(items, end - middle + _SHORT)
        _merge(items, spare, start, middle, end, less)
    return end, spare


@inlined
@unchecked
def _insert_up_to(items: Any, start: int, end: int, wanted: int, less: Any) -> Any:
    while end < wanted:
        item, at = get_item(items, end), end
        while at > start and less(item, get_item(items, at - 1)):
            set_item(items, at, get_item(items, at - 1))
            at -= 1
            set_item(items, at, item)
        end += 1
    return end


@inlined
@unchecked
def _merge(items: Any, spare: Any, start: int, middle: int, end: int, less: Any) -> None:
    """From the back, so that a few items appended to a sorted list cost little."""
    left, right = middle, end - middle
    copy_items(spare, 0, items, middle, right)
    try:
        while left > start and right > 0:
            a, b = get_item(items, left - 1), get_item(spare, right - 1)
            takes_left = less(b, a)
            set_item(items, left + right - 1, a if takes_left else b)
            left, right = left - int(takes_left), right - 1 + int(takes_left)
    finally:
        copy_items(items, left, spare, 0, right)
