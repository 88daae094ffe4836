"""`list`: `_size` items, at the start of the buffer `_items`. The rest hold no pointers."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import helper, implements, inlined, model, outlined, unchecked
from unboxed.lib.containers.options import as_flag
from unboxed.lib.containers.ranges import clipped, slice_bounds, with_int_bounds
from unboxed.lib.containers.runs import reverse_items
from unboxed.lib.containers.sequences import Searchable, is_count, repeated_size
from unboxed.lib.containers.showing import show_list, show_once
from unboxed.lib.containers.sorting import sort_items
from unboxed.lib.containers.tuples import compare_sequences
from unboxed.lib.hints import for_list, for_sequence
from unboxed.lib.iteration import same_or_equal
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
from unboxed.runtime.polling import copy_in_blocks
from unboxed.runtime.reflection import (
    MISSING,
    comptime,
    from_class,
    has_special,
    is_builtin_value,
    is_walkable,
)
from unboxed.types.machine import Buffer


@helper
def list_of_size(size: int) -> Any:
    """A list whose items the caller fills in."""
    return allocate(list, _size=size, _items=allocate_items(Buffer, size))


@helper
def list_with_room(room: int) -> Any:
    return allocate(list, _size=0, _items=allocate_items(Buffer, room))


def list_like(other: Any, size: int) -> Any:
    """As `list_of_size`, with the same type as another list."""
    return allocate(other, _size=size, _items=allocate_items(other._items, size))


@helper
def list_put(items: Any, at: int, item: Any) -> None:
    initialise_item(items._items, at, item)


@implements(list)
def list_(iterable: Any = (), /) -> Any:
    if isinstance(iterable, list):
        result = list_of_size(len(iterable))
        _put_all(result, 0, iterable, len(iterable))
    else:
        result = list_of_size(0)
        result.extend(iterable)
    return result


@implements(sorted)
def sorted_(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result: Any = list(iterable)
    sort_items(result._items, len(result), key, as_flag(reverse))
    return result


@outlined
def reserve(items: Any, size: int) -> None:
    """Move to a buffer with room for `size` items, and for more."""
    larger = allocate_items(items._items, max(size, 2 * items._size, 4))
    copy_in_blocks(larger, 0, items._items, 0, items._size)
    items._items = larger


@inlined
def _make_room(items: Any, more: int) -> None:
    if more > length(items._items) - items._size:
        reserve(items, items._size + more)


@unchecked
def _put_all(target: Any, at: int, source: Any, count: int) -> None:
    """Copy the first items of one list into another, whose type may be wider."""
    into, items = target._items, source._items
    for number in range(count):
        initialise_item(into, at + number, get_item(items, number))


@unchecked
def _resize_span(items: Any, start: int, old: int, new: int) -> None:
    """Make the `old` items from `start` into `new` ones, which the caller fills in."""
    size = items._size
    _make_room(items, new - old)
    copy_items(items._items, start + new, items._items, start + old, size - start - old)
    if new < old:
        clear_items(items._items, size + new - old, old - new)
    items._size = size + new - old


@inlined
@unchecked
def _take(items: Any, at: int) -> Any:
    item, last = get_item(items._items, at), items._size - 1
    if at < last:
        copy_items(items._items, at, items._items, at + 1, last - at)
    clear_items(items._items, last, 1)
    items._size = last
    return item


@unchecked
def _repeat(buffer: Any, size: int, total: int) -> None:
    """Fill a buffer up to `total` with copies of its first `size` items."""
    if size == 1:
        item = get_item(buffer, 0)
        for at in range(1, total):
            initialise_item(buffer, at, item)
        return
    while 0 < size < total:
        copy_items(buffer, size, buffer, 0, min(size, total - size))
        size *= 2


@unchecked
def _get_slice(items: Any, part: Any) -> Any:
    start, count, step = slice_bounds(part, items._size)
    result = list_like(items, count)
    if part.step is None:
        copy_items(result._items, 0, items._items, start, count)
    else:
        for at in range(count):
            list_put(result, at, get_item(items._items, start + at * step))
    return result


@inlined
def _apart_from(items: Any, values: Any) -> Any:
    """The values, as a list that stays as it is while `items` changes."""
    if isinstance(values, list) and type(values) is list and values is not items:
        return values
    return list(for_sequence(values))


@unchecked
def _set_slice(items: Any, part: Any, values: Any) -> None:
    start, count, step = slice_bounds(part, items._size)
    if step == 1:
        _resize_span(items, start, count, values._size)
    elif count != values._size:
        raise ValueError("an extended slice must be assigned a sequence of its own size")
    for at in range(values._size):
        set_item(items._items, start + at * step, get_item(values._items, at))


@unchecked
def _delete_slice(items: Any, part: Any) -> None:
    start, count, step = slice_bounds(part, items._size)
    if count == 0:
        return
    if step < 0:
        start, step = start + (count - 1) * step, -step
    for gap in range(count - 1 if step != 1 else 0):  # close up the items between those that go
        kept = start + gap * step + 1
        copy_items(items._items, kept - gap - 1, items._items, kept, step - 1)
    _resize_span(items, start + (count - 1) * (step - 1), count, 0)


# CPython asks the right operand for arithmetic before it extends a sequence.
_adds_from_right = comptime(lambda cls: hasattr(cls, "__radd__"))


@model(list)
class ListMethods(Searchable):
    __hash__ = None  # type: ignore[assignment]

    def __len__(self: Any) -> Any:
        return self._size

    def __item__(self: Any, at: int) -> Any:
        return get_item(self._items, at)

    def __getitem__(self: Any, index: Any) -> Any:
        if isinstance(index, slice):
            return _get_slice(self, with_int_bounds(index))
        at = position(as_index(index), self._size, "list index out of range")
        return get_item(self._items, at)

    def __setitem__(self: Any, index: Any, item: Any) -> None:
        if not isinstance(index, slice):
            at = position(as_index(index), self._size, "list assignment index out of range")
            set_item(self._items, at, item)
        else:
            _set_slice(self, with_int_bounds(index), _apart_from(self, item))

    def __delitem__(self: Any, index: Any) -> None:
        if isinstance(index, slice):
            _delete_slice(self, with_int_bounds(index))
        else:
            _take(self, position(as_index(index), self._size, "list assignment index out of range"))

    def __contains__(self: Any, wanted: Any) -> bool:
        for item in self:
            if same_or_equal(item, wanted):
                return True
        return False

    @inlined
    def append(self: Any, item: Any, /) -> None:
        size = self._size
        if size == length(self._items):
            reserve(self, exactly("add", size, 1))
        set_item(self._items, size, item)
        self._size = exactly("add", size, 1)

    def extend(self: Any, iterable: Any, /) -> None:
        if isinstance(iterable, list):
            size, more = self._size, len(iterable)  # it may be this very list
            _make_room(self, more)
            _put_all(self, size, iterable, more)
            self._size = size + more
            return
        if is_builtin_value(iterable) and is_walkable(iterable):
            if has_special(iterable, "__len__"):
                _make_room(self, len(iterable))
        elif has_special(iterable, "__remaining__"):
            _make_room(self, iterable.__remaining__())
        for item in for_list(iterable):
            self.append(item)

    def insert(self: Any, index: Any, item: Any, /) -> None:
        at = clipped(as_index(index), self._size, 0, 0, self._size)
        _resize_span(self, at, 0, 1)
        set_item(self._items, at, item)

    @inlined
    def pop(self: Any, index: Any = MISSING, /) -> Any:
        if index is not MISSING:
            return _take(self, position(as_index(index), self._size, "pop index out of range"))
        if self._size == 0:
            raise IndexError("pop from empty list")
        return _take(self, exactly("sub", self._size, 1))

    def remove(self: Any, wanted: Any, /) -> None:
        at = self.index(wanted)
        if at < self._size:
            _take(self, at)

    def clear(self: Any) -> None:
        clear_items(self._items, 0, self._size)
        self._size = 0

    def copy(self: Any) -> Any:
        return _get_slice(self, slice(None))

    def reverse(self: Any) -> None:
        reverse_items(self._items, 0, self._size)

    @unchecked  # so that the items are put back even if the whole call is ending
    def sort(self: Any, *, key: Any = None, reverse: Any = False) -> None:
        """The list is empty meanwhile, so that no key or comparison can disturb the sort."""
        descending, empty = as_flag(reverse), allocate_items(self._items, 0)
        items, size = self._items, self._size
        self._items, self._size = empty, 0
        try:
            sort_items(items, size, key, descending)
            if self._items is not empty:
                raise ValueError("list modified during sort")
        finally:
            self._items, self._size = items, size

    def __add__(self: Any, other: Any) -> Any:
        if not isinstance(other, list):
            return NotImplemented
        size, more = self._size, len(other)
        result = list_of_size(size + more)
        _put_all(result, 0, self, size)
        _put_all(result, size, other, more)
        return result

    def __iadd__(self: Any, other: Any) -> Any:
        if _adds_from_right(type(other)):
            answer = from_class(other, "__radd__", self)
            if answer is not NotImplemented:
                return answer
        self.extend(other)
        return self

    def __mul__(self: Any, count: Any) -> Any:
        if not is_count(count):
            return NotImplemented
        times = as_index(count)
        result = list_like(self, repeated_size(self._size, times))
        if result._size:
            copy_items(result._items, 0, self._items, 0, self._size)
            _repeat(result._items, self._size, result._size)
        return result

    __rmul__ = __mul__

    def __imul__(self: Any, count: Any) -> Any:
        if not is_count(count):
            return NotImplemented
        times = as_index(count)
        size, total = self._size, repeated_size(self._size, times)
        _resize_span(self, min(size, total), max(size - total, 0), max(total - size, 0))
        if total:
            _repeat(self._items, size, total)
        return self

    def __repr__(self: Any) -> Any:
        return show_once(self, show_list, "[...]")


define_operators(ListMethods, lambda other: isinstance(other, list), comparisons(compare_sequences))
