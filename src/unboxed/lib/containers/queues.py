"""A list that `syntax/queues.py` has found to be only a queue: its `_items` from `_head` on."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import helper, inlined, model, outlined
from unboxed.lib.iteration import same_or_equal
from unboxed.runtime.machine import exactly
from unboxed.runtime.memory import allocate

# The items that were taken are dropped together, once they are this many and most of the list.
_FEWEST_DROPPED = 32


class _Queue:
    pass


@helper
def as_queue(items: Any) -> Any:
    return allocate(_Queue, _items=items, _head=0)


@outlined
def _drop_taken(items: Any, count: int) -> None:
    del items[:count]


@model(_Queue)
class _QueueMethods:
    """An index is always 0."""

    def __len__(self: Any) -> Any:
        return exactly("sub", len(self._items), self._head)

    def __getitem__(self: Any, index: int) -> Any:
        return self._items[self._head]

    def __contains__(self: Any, wanted: Any) -> bool:
        for at in range(self._head, len(self._items)):
            if same_or_equal(self._items[at], wanted):
                return True
        return False

    @inlined
    def append(self: Any, item: Any) -> None:
        self._items.append(item)

    def extend(self: Any, iterable: Any) -> None:
        self._items.extend(iterable)

    @inlined
    def pop(self: Any, index: int) -> Any:
        items, head = self._items, self._head
        if head == len(items):
            raise IndexError("pop from empty list")
        if head >= _FEWEST_DROPPED and head > len(items) >> 1:
            _drop_taken(items, head)
            head = 0
        self._head = exactly("add", head, 1)
        return items[head]
