"""Chooses how to sort, and has a stable merge sort that takes runs as it finds them.

A comparison that raises loses no item, and every loop is bounded by positions alone, so an order
that contradicts itself cannot lead outside a buffer.

With a partial order, such as that of sets, or once a comparison raises, the result depends on which
pairs were compared. So a list gets CPython's own comparisons, unless it holds only numbers, only
strings, or tuples of such. Most of those need no comparisons at all (`ranking.py`).
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.lib.containers.powersort import sort_like_cpython
from unboxed.lib.containers.ranking import has_ranks, is_int, sort_by_rank, sort_plain_ints
from unboxed.lib.containers.runs import end_of_run, reverse_items
from unboxed.runtime.memory import (
    allocate_items,
    copy_items,
    get_item,
    initialise_item,
    length,
    set_item,
)
from unboxed.runtime.polling import BLOCK, poll
from unboxed.runtime.reflection import comptime, pack, type_of
from unboxed.types import NONE, STR, Record, Scalar, Type
from unboxed.types.machine import Buffer

# Stretches up to this long are sorted by insertion.
_SHORT = 12


@outlined
@unchecked
def sort_items(items: Any, size: int, key: Any, descending: bool) -> None:
    """Sort the start of a buffer. Equal items keep their order, also when `descending`."""
    keys = items if key is None else _keys_of(items, size, key)
    if size < 2:
        return
    kind = type_of(get_item(keys, 0))
    if key is None and is_int(kind):
        sort_plain_ints(items, size, descending)
    elif has_ranks(kind):
        sort_by_rank(items, keys, size, descending)
    elif key is None:
        _sort(items, size, descending, _is_less)
    else:
        entries = allocate_items(Buffer, size)
        for at in range(size):
            initialise_item(entries, at, pack(get_item(keys, at), get_item(items, at)))
        try:
            _sort(entries, size, descending, _has_less_key)
        finally:
            for at in range(size):
                set_item(items, at, get_item(entries, at)[1])


@inlined
@unchecked
def _keys_of(items: Any, size: int, key: Any) -> Any:
    keys = allocate_items(Buffer, size)
    for at in range(size):
        poll(1)
        initialise_item(keys, at, key(get_item(items, at)))
    return keys


@inlined
def _is_less(a: Any, b: Any) -> Any:
    return bool(a < b)


@inlined
def _has_less_key(a: Any, b: Any) -> Any:
    return bool(a[0] < b[0])


@unchecked
def _sort(items: Any, size: int, descending: bool, less: Any) -> None:
    turned = size if descending else 0
    reverse_items(items, 0, turned)
    try:
        first = get_item(items, 0)
        key = first if less is _is_less else first[0]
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
        poll(_SHORT)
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
            poll(right)
            low_left, low_right = max(start, left - BLOCK), max(0, right - BLOCK)
            while left > low_left and right > low_right:
                a, b = get_item(items, left - 1), get_item(spare, right - 1)
                takes_left = less(b, a)
                set_item(items, left + right - 1, a if takes_left else b)
                left, right = left - int(takes_left), right - 1 + int(takes_left)
    finally:
        copy_items(items, left, spare, 0, right)
