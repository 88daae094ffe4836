"""`heapq`. It compares the pairs that CPython does, so a heap's items end in the same places."""

from __future__ import annotations

import heapq
from typing import Any

from unboxed.frontend.lookup import CONTENTS
from unboxed.frontend.registry import Known, brief, implements, inlined, model, primitive, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.containers.sequences import one_by_one
from unboxed.lib.containers.tuples import is_numeric
from unboxed.lib.hints import is_users, length_or_none
from unboxed.lib.iteration import same_or_equal, step
from unboxed.runtime.machine import toss
from unboxed.runtime.memory import get_item, record, set_item
from unboxed.runtime.reflection import DONE, type_error, type_of


@inlined
def _as_heap(heap: Any) -> Any:
    if not isinstance(heap, list):
        return type_error("a heap must be a list, not {}", heap)
    return _plain_list(heap)


@primitive
def _plain_list(t: Translator, owner: Value) -> Value:
    """CPython's heap functions ignore the methods that a subclass of `list` overrides."""
    return owner if owner.type.cls is list else t.get_field(owner, CONTENTS)


@inlined
def _precedes(heap: Any, size: int, a: Any, b: Any, largest: Known) -> Any:
    answer = bool(b < a if largest else a < b)
    if heap._size != size:
        raise RuntimeError("list changed size during iteration")
    return answer


@inlined
@brief
def _rise(heap: Any, top: int, at: int, largest: Known) -> None:
    """Each step is a whole swap, so that a comparison that raises loses no item."""
    size, item = heap._size, get_item(heap._items, at)
    while at > top:
        above = (at - 1) >> 1
        parent = get_item(heap._items, above)
        if not _precedes(heap, size, item, parent, largest):
            break
        set_item(heap._items, at, parent)
        set_item(heap._items, above, item)
        at = above


@brief
def _sink(heap: Any, top: int, largest: Known) -> None:
    """Take an item down to a leaf and then let it rise, which needs fewer comparisons."""
    size, at, item = heap._size, top, get_item(heap._items, top)
    # Each step waits for the last. Where nobody can tell, both next steps are worked out meanwhile.
    while is_numeric(type_of(item)) and 4 * at + 6 < size:
        goes_left = _goes_left(heap, size, 2 * at + 1, largest)
        left = 4 * at + 4 - int(_goes_left(heap, size, 4 * at + 3, largest))
        right = 4 * at + 6 - int(_goes_left(heap, size, 4 * at + 5, largest))
        child, grandchild = 2 * at + 2 - int(goes_left), toss(goes_left, left, right)
        set_item(heap._items, at, get_item(heap._items, child))
        set_item(heap._items, child, get_item(heap._items, grandchild))
        at = grandchild
    set_item(heap._items, at, item)
    while (child := 2 * at + 1) < size:
        if child + 1 < size:
            child += 1 - int(_goes_left(heap, size, child, largest))
        set_item(heap._items, at, get_item(heap._items, child))
        set_item(heap._items, child, item)
        at = child
    _rise(heap, top, at, largest)


@inlined
@unchecked
def _goes_left(heap: Any, size: int, child: int, largest: Known) -> Any:
    left, right = get_item(heap._items, child), get_item(heap._items, child + 1)
    return _precedes(heap, size, left, right, largest)


def _push(heap: Any, item: Any, largest: Known) -> None:
    heap.append(item)
    _rise(heap, 0, heap._size - 1, largest)


def _pop(heap: Any, largest: Known) -> Any:
    last = heap.pop()
    return _replace(heap, last, largest) if heap._size else last


@inlined
def _replace(heap: Any, item: Any, largest: Known) -> Any:
    top = heap[0]
    set_item(heap._items, 0, item)
    _sink(heap, 0, largest)
    return top


def _push_pop(heap: Any, item: Any, largest: Known) -> Any:
    if heap._size and (item < heap[0] if largest else heap[0] < item):
        return _replace(heap, item, largest)
    return item


def _heapify(heap: Any, largest: Known) -> None:
    for top in range(heap._size // 2 - 1, -1, -1):
        _sink(heap, top, largest)


def _declare(name: str, operation: Any, takes_item: bool) -> None:
    """Declare a function, and its twin for heaps with the largest first where Python has one."""
    for alias, largest in ((name, False), (f"{name}_max", True), (f"_{name}_max", True)):
        if hasattr(heapq, alias):
            implements(getattr(heapq, alias))(_checked(operation, takes_item, largest))


def _checked(operation: Any, takes_item: bool, largest: bool) -> Any:
    def call(heap: Any, /, *item: Any) -> Any:
        if len(item) != takes_item:
            raise TypeError("the function was given the wrong number of arguments")
        return operation(_as_heap(heap), *item, largest)

    return inlined(call)


_declare("heappush", _push, takes_item=True)
_declare("heappop", _pop, takes_item=False)
_declare("heapreplace", _replace, takes_item=True)
_declare("heappushpop", _push_pop, takes_item=True)
_declare("heapify", _heapify, takes_item=False)


@implements(heapq.nsmallest)
def nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return _extremes(n, iterable, key, False)


@implements(heapq.nlargest)
def nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return _extremes(n, iterable, key, True)


def _score(entry: Any) -> Any:
    return entry[0]


def _extremes(n: Any, iterable: Any, key: Any, largest: Known) -> Any:
    """Gather what beats the worst of the best so far, and cut back to `n` at twice as many."""
    best: list[Any] = []
    size = length_or_none(iterable) if is_users(iterable) and n != 1 else None
    if size is not None and n >= size:
        return sorted(iterable, key=key, reverse=largest)[:n]
    if n <= 0:
        return []
    is_full = False
    for item in iterable:
        score = item if key is None else key(item)
        if is_full and not (best[n - 1][0] < score if largest else score < best[n - 1][0]):
            continue
        best.append((score, item))
        if len(best) // 2 >= n:
            best.sort(key=_score, reverse=largest)
            del best[n:]
            is_full = True
    best.sort(key=_score, reverse=largest)
    return [item for _, item in best[:n]]


@implements(heapq.merge)
def merge(*iterables: Any, key: Any = None, reverse: Any = False) -> Any:
    """The heap holds the next item of each iterator, and ties go to the earliest iterator."""
    iterators: list[Any] = []
    heap: list[Any] = []
    for iterable in one_by_one(iterables):
        iterator = iter(iterable)
        item = step(iterator)
        if item is not DONE:
            heap.append(_head(item, len(iterators), key, reverse))
            iterators.append(iterator)
    _heapify(heap, False)
    while len(heap) > 1:
        source = heap[0]._source
        yield heap[0]._item
        item = step(iterators[source])
        if item is DONE:
            _pop(heap, False)
        else:
            _replace(heap, _head(item, source, key, reverse), False)
    if heap:
        yield heap[0]._item
        yield from iterators[heap[0]._source]


class _Head:
    pass


def _head(item: Any, source: int, key: Any, reverse: Any) -> Any:
    score = item if key is None else key(item)
    return record(_Head, _score=score, _source=source, _item=item, _reverse=bool(reverse))


@model(_Head)
class _HeadMethods:
    def __lt__(self: Any, other: Any) -> Any:
        if same_or_equal(self._score, other._score):
            return self._source < other._source
        return other._score < self._score if self._reverse else self._score < other._score
