"""`deque`: a ring of `_size` items from `_head`, in a buffer whose length is a power of two.

`_limit` is the `maxlen`, or -1. `_changes` counts what must stop an iteration.
"""

from __future__ import annotations

from collections import deque
from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, model, outlined, unchecked
from unboxed.lib.containers.ranges import clipped
from unboxed.lib.containers.sequences import is_count, repeated_size
from unboxed.lib.containers.showing import show_list, show_once
from unboxed.lib.iteration import same_or_equal
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.runtime.machine import llvm, position
from unboxed.runtime.memory import (
    allocate,
    allocate_items,
    clear_items,
    copy_items,
    get_item,
    length,
    record,
    set_item,
)
from unboxed.runtime.polling import copy_in_blocks
from unboxed.runtime.reflection import MISSING, operate
from unboxed.types.machine import Buffer

COUNTERS = ("_head", "_size", "_limit", "_changes")


@unchecked
def _length_for(room: int) -> Any:
    return 1 << 64 - llvm("ctlz", min(max(room, 8), 1 << 62) - 1)


@unchecked
def new_deque(kind: Any, room: int, limit: int) -> Any:
    items = allocate_items(Buffer, _length_for(room))
    return allocate(kind, _items=items, _head=0, _size=0, _limit=limit, _changes=0)


@implements(deque)
def deque_(iterable: Any = MISSING, maxlen: Any = None) -> Any:
    if maxlen is not None and not isinstance(maxlen, int):
        raise TypeError("an integer is required")
    if maxlen is not None and maxlen < 0:
        raise ValueError("maxlen must be non-negative")
    result = new_deque(deque, 0, -1 if maxlen is None else as_index(maxlen))
    if iterable is not MISSING:
        result.extend(iterable)
    return result


@unchecked
def _place(ring: Any, at: int) -> Any:
    return ring._head + at & length(ring._items) - 1


@inlined
def item_at(ring: Any, at: int) -> Any:
    return get_item(ring._items, _place(ring, at))


@inlined
def put_at(ring: Any, at: int, item: Any) -> None:
    set_item(ring._items, _place(ring, at), item)


@unchecked
def _unwind(ring: Any, into: Any) -> None:
    """Copy the items to the start of another buffer."""
    before_seam = min(ring._size, length(ring._items) - ring._head)
    copy_in_blocks(into, 0, ring._items, ring._head, before_seam)
    copy_in_blocks(into, before_seam, ring._items, 0, ring._size - before_seam)


@outlined
@unchecked
def _grow(ring: Any, room: int) -> None:
    larger = allocate_items(ring._items, _length_for(room))
    _unwind(ring, larger)
    ring._items, ring._head = larger, 0


@inlined
@unchecked
def _push(ring: Any, item: Any, left: bool) -> None:
    if ring._size == ring._limit:
        if ring._limit == 0:
            return
        _pull(ring, not left)
    if ring._size == length(ring._items):
        _grow(ring, ring._size + 1)
    if left:
        ring._head = _place(ring, -1)
    put_at(ring, 0 if left else ring._size, item)
    ring._size, ring._changes = ring._size + 1, ring._changes + 1


@inlined
@unchecked
def _pull(ring: Any, left: bool) -> Any:
    if ring._size == 0:
        raise IndexError("pop from an empty deque")
    place = ring._head if left else _place(ring, ring._size - 1)
    item = get_item(ring._items, place)
    clear_items(ring._items, place, 1)
    if left:
        ring._head = _place(ring, 1)
    ring._size, ring._changes = ring._size - 1, ring._changes + 1
    return item


@outlined
@unchecked
def _slide(ring: Any, start: int, count: int, by: int) -> None:
    """Move items round the ring, in stretches that do not cross its seam."""
    items = ring._items
    while count and by:
        if by > 0:
            source, target = _place(ring, start + count - 1), _place(ring, start + count - 1 + by)
            stretch = min(count, source + 1, target + 1)
            source, target = source + 1 - stretch, target + 1 - stretch
        else:
            source, target = _place(ring, start), _place(ring, start + by)
            stretch = min(count, length(items) - max(source, target))
            start += stretch
        copy_items(items, target, items, source, stretch)
        count -= stretch


@unchecked
def _delete(ring: Any, at: int) -> None:
    """Move the shorter side over the gap."""
    if 2 * at < ring._size:
        _slide(ring, 0, at, 1)
    else:
        _slide(ring, at + 1, ring._size - at - 1, -1)
    _pull(ring, 2 * at < ring._size)


@unchecked
def _rotate(ring: Any, turns: int) -> None:
    """Carry the items of one end across the unused part of the ring, to the other."""
    size, count = ring._size, abs(turns)
    gap = length(ring._items) - size
    _slide(ring, size - count if turns > 0 else 0, count, gap if turns > 0 else -gap)
    ring._head, ring._changes = _place(ring, -turns), ring._changes + 1
    for at in range(min(count, gap)):
        clear_items(ring._items, _place(ring, size + at if turns > 0 else -1 - at), 1)


def _extend(ring: Any, iterable: Any, left: bool) -> None:
    if isinstance(iterable, deque) and iterable is ring:
        iterable = ring.copy()
    for item in iterable:
        _push(ring, item, left)


def _search(ring: Any, wanted: Any, start: int, stop: int, error: Any) -> Any:
    """The first position of an item, or -1. An `__eq__` that changes the deque raises `error`."""
    changes = ring._changes
    for at in range(start, stop):
        found = same_or_equal(item_at(ring, at), wanted)
        if ring._changes != changes and (error is IndexError or not found):
            raise error("deque mutated during iteration")
        if found:
            return at
    return -1


def _show(ring: Any) -> Any:
    limit = "" if ring._limit < 0 else f", maxlen={ring._limit}"
    return f"deque({show_list(ring)}{limit})"


@model(deque)
class DequeMethods:
    """A cursor holds a position, and the count of changes when the walk began."""

    __hash__ = None  # type: ignore[assignment]

    def __len__(self: Any) -> Any:
        return self._size

    def __iter__(self: Any) -> Any:
        return iter(self)

    def __start__(self: Any) -> Any:
        return 0, self._changes

    @inlined
    def __more__(self: Any, cursor: Any) -> Any:
        if self._changes != cursor[1]:
            raise RuntimeError("deque mutated during iteration")
        return cursor[0] < self._size

    @inlined
    def __item__(self: Any, cursor: Any) -> Any:
        return item_at(self, cursor[0])

    @unchecked
    def __advance__(self: Any, cursor: Any) -> Any:
        return cursor[0] + 1, cursor[1]

    def __backward__(self: Any) -> Any:
        return record(_Backward, _inner=self, _start=(self._size - 1, self._changes))

    def __reversed__(self: Any) -> Any:
        return iter(self.__backward__())

    @property
    def maxlen(self: Any) -> Any:
        return None if self._limit < 0 else self._limit

    @inlined
    def __getitem__(self: Any, index: Any) -> Any:
        return item_at(self, position(as_index(index), self._size, "deque index out of range"))

    def __setitem__(self: Any, index: Any, item: Any) -> None:
        put_at(self, position(as_index(index), self._size, "deque index out of range"), item)

    def __delitem__(self: Any, index: Any) -> None:
        _delete(self, position(as_index(index), self._size, "deque index out of range"))

    def __contains__(self: Any, wanted: Any) -> Any:
        return _search(self, wanted, 0, self._size, RuntimeError) >= 0

    @inlined
    def append(self: Any, item: Any, /) -> None:
        _push(self, item, False)

    @inlined
    def appendleft(self: Any, item: Any, /) -> None:
        _push(self, item, True)

    @inlined
    def pop(self: Any) -> Any:
        return _pull(self, False)

    @inlined
    def popleft(self: Any) -> Any:
        return _pull(self, True)

    def extend(self: Any, iterable: Any, /) -> None:
        _extend(self, iterable, False)

    def extendleft(self: Any, iterable: Any, /) -> None:
        _extend(self, iterable, True)

    def insert(self: Any, index: Any, item: Any, /) -> None:
        at = clipped(as_index(index), self._size, 0, 0, self._size)
        if self._size == self._limit:
            raise IndexError("deque already at its maximum size")
        left = 2 * at < self._size
        _push(self, item, left)
        if left:
            _slide(self, 1, at, -1)
        else:
            _slide(self, at, self._size - 1 - at, 1)
        put_at(self, at, item)

    def remove(self: Any, wanted: Any, /) -> None:
        at = _search(self, wanted, 0, self._size, IndexError)
        if at < 0:
            raise ValueError("the value is not in the deque")
        _delete(self, at)

    def index(self: Any, wanted: Any, start: Any = 0, stop: Any = MISSING, /) -> Any:
        first, end = as_index(start), None if stop is MISSING else as_index(stop)
        size = self._size
        first, end = clipped(first, size, 0, 0, size), clipped(end, size, size, 0, size)
        at = _search(self, wanted, first, end, RuntimeError)
        if at < 0:
            raise ValueError("the value is not in the deque")
        return at

    def count(self: Any, wanted: Any, /) -> Any:
        return sum(int(same_or_equal(item, wanted)) for item in self)

    def rotate(self: Any, n: Any = 1, /) -> None:
        turns = as_index(n)
        if self._size > 1:
            turns %= self._size
            _rotate(self, turns - self._size if 2 * turns > self._size else turns)

    def reverse(self: Any) -> None:
        for at in range(self._size // 2):
            first, last = item_at(self, at), item_at(self, self._size - 1 - at)
            put_at(self, at, last)
            put_at(self, self._size - 1 - at, first)
        self._changes += 1

    def clear(self: Any) -> None:
        if self._size:
            self._items = allocate_items(self._items, 8)
            self._head, self._size, self._changes = 0, 0, self._changes + 1

    def copy(self: Any) -> Any:
        result = new_deque(self, self._size, self._limit)
        _unwind(self, result._items)
        result._size = self._size
        return result

    __copy__ = copy

    def __add__(self: Any, other: Any) -> Any:
        if not isinstance(other, deque):
            return NotImplemented
        result = deque(self, self.maxlen)
        result.extend(other)
        return result

    def __iadd__(self: Any, other: Any) -> Any:
        _extend(self, other, False)
        return self

    def __mul__(self: Any, count: Any) -> Any:
        return self.copy().__imul__(count)

    __rmul__ = __mul__

    def __imul__(self: Any, count: Any) -> Any:
        if not is_count(count):
            return NotImplemented
        times, items = as_index(count), list(self)
        if times <= 0 or not items:
            self.clear()
            return self
        size = repeated_size(len(items), times)
        if self._limit >= 0:
            size, times = min(size, self._limit), min(times, self._limit // len(items) + 1)
        if size > length(self._items):
            _grow(self, size)
        for at in range(repeated_size(len(items), times - 1)):
            _push(self, items[at % len(items)], False)
        return self

    def __repr__(self: Any) -> Any:
        return show_once(self, _show, "[...]")


def _compare(how: Known, a: Any, b: Any) -> Any:
    """The first items that differ decide, and otherwise the lengths do."""
    is_equality = how == "eq" or how == "ne"
    if not is_equality or len(a) == len(b):
        for x, y in zip(a, b, strict=False):
            if not same_or_equal(x, y):
                return how == "ne" if is_equality else bool(operate(how, x, y))
    return operate(how, len(a), len(b))


define_operators(DequeMethods, lambda other: isinstance(other, deque), comparisons(_compare))


class _Backward:
    pass


@model(_Backward)
class _BackwardMethods:
    def __start__(self: Any) -> Any:
        return self._start

    @inlined
    def __more__(self: Any, cursor: Any) -> Any:
        return cursor[0] >= 0 and self._inner.__more__(cursor)

    @inlined
    def __item__(self: Any, cursor: Any) -> Any:
        return item_at(self._inner, cursor[0])

    @unchecked
    def __advance__(self: Any, cursor: Any) -> Any:
        return cursor[0] - 1, cursor[1]
