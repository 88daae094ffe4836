"""`list`: `_size` items, at the start of the buffer `_items`. The rest hold no pointers."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import helper, implements, inlined, model, outlined
from unboxed.lib.containers.ranges import Sequence, slice_bounds
from unboxed.lib.containers.tuples import compare_sequences
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.runtime.machine import exactly, position
from unboxed.runtime.memory import (
    allocate,
    allocate_items,
    clear_items,
    copy_items,
    get_item,
    initialise_item,
    length,
    set_item,
)
from unboxed.runtime.reflection import unsupported
from unboxed.types.machine import Buffer


@helper
def list_of_size(size: int) -> Any:
    """A list whose items the caller fills in."""
    return allocate(list, _size=size, _items=allocate_items(Buffer, size))


def list_like(other: Any, size: int) -> Any:
    """As `list_of_size`, with the same type as another list."""
    return allocate(other, _size=size, _items=allocate_items(other._items, size))


@helper
def list_put(items: Any, at: int, item: Any) -> None:
    initialise_item(items._items, at, item)


@implements(list)
def list_(iterable: Any = (), /) -> Any:
    result = list_of_size(0)
    result.extend(iterable)
    return result


@outlined
def reserve(items: Any, size: int) -> None:
    """Move to a buffer with room for `size` items, and for more."""
    larger = allocate_items(items._items, max(size, 2 * items._size, 4))
    copy_items(larger, 0, items._items, 0, items._size)
    items._items = larger


@model(list)
class ListMethods(Sequence):
    __hash__ = None  # type: ignore[assignment]

    def __len__(self: Any) -> Any:
        return self._size

    def __item__(self: Any, at: int) -> Any:
        return get_item(self._items, at)

    def __getitem__(self: Any, index: Any) -> Any:
        if not isinstance(index, slice):
            at = position(as_index(index), self._size, "list index out of range")
            return get_item(self._items, at)
        start, count, step = slice_bounds(index, self._size)
        result = list_like(self, count)
        if index.step is None:
            copy_items(result._items, 0, self._items, start, count)
        else:
            for at in range(count):
                list_put(result, at, self[start + at * step])
        return result

    def __setitem__(self: Any, index: Any, item: Any) -> None:
        if isinstance(index, slice):
            unsupported("assigning to a slice of a list")
        at = position(as_index(index), self._size, "list assignment index out of range")
        set_item(self._items, at, item)

    @inlined
    def append(self: Any, item: Any, /) -> None:
        size = self._size
        if size == length(self._items):
            reserve(self, size + 1)
        set_item(self._items, size, item)
        self._size = exactly("add", size, 1)

    def extend(self: Any, iterable: Any, /) -> None:
        if isinstance(iterable, list):
            for at in range(len(iterable)):  # it may be this very list
                self.append(iterable[at])
        else:
            for item in iterable:
                self.append(item)

    def pop(self: Any, index: Any = -1, /) -> Any:
        at = position(as_index(index), self._size, "pop index out of range")
        item, last = get_item(self._items, at), self._size - 1
        if at < last:
            items = self._items
            copy_items(items, at, items, at + 1, last - at)
        clear_items(self._items, last, 1)
        self._size = last
        return item

    def __mul__(self: Any, count: Any) -> Any:
        times, size = max(as_index(count), 0), self._size
        result = list_like(self, size * times)
        for at in range(size):
            item = get_item(self._items, at)
            for copy in range(times):
                list_put(result, copy * size + at, item)
        return result

    __rmul__ = __mul__


define_operators(ListMethods, lambda other: isinstance(other, list), comparisons(compare_sequences))
