"""When to collect. The heap stays within a small multiple of what is alive, and each collection is
paid for by allocation in proportion to its work."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import unchecked
from unboxed.layouts.heap import LARGE, Context

# The smallest nursery stays in the processor's cache, and the largest is what a big heap affords.
_SPARSE_NURSERY, _SMALLEST_NURSERY, _LARGEST_NURSERY = 64 << 10, 128 << 10, 4 << 20
SMALLEST_OLD_BUDGET = 16 << 10
_SMALLEST_GROWTH, _GROWTH_FOR_EFFORT = 64 << 10, 8
_PAID_BY_A_STORE = 128
_MOST_REPRIEVE = 512 << 10


@unchecked
def _nursery(heap: Context) -> Any:
    return min(max(heap.old_size >> 1, _SMALLEST_NURSERY), _LARGEST_NURSERY)


@unchecked
def young_budget(heap: Context, rescanned: int) -> Any:
    """How much may be allocated before the next collection, which will rescan these bytes."""
    # Whatever survives becomes old, so the nursery takes little more than the old may yet grow by.
    room = max(heap.old_budget - heap.old_size, heap.old_size >> 3, _SMALLEST_NURSERY)
    return 2 * rescanned + (_SPARSE_NURSERY if heap.sparse else min(_nursery(heap), room))


@unchecked
def unpaid(size: int) -> Any:
    """The part of rescanning an object that is more than the store into it has paid for."""
    return max(size - _PAID_BY_A_STORE, 0)


@unchecked
def reprieve(survived: int) -> Any:
    """Where much outlives the nursery, it is given longer to die, as if it were to be rescanned."""
    return min(max(2 * survived - _SMALLEST_NURSERY, 0), _MOST_REPRIEVE)


@unchecked
def weight(heap: Context, size: int) -> Any:
    """Large objects are collected soon, so that their memory is reused while it is in the cache."""
    return size * (_nursery(heap) // _SMALLEST_NURSERY) if size > LARGE else size


@unchecked
def old_budget(before: int, alive: int, effort: int) -> Any:
    """How large the old objects may grow, after a major collection has left `alive` of `before`.

    Where none had died, the next can wait longer. Where tracing is cheap, it comes soon.
    """
    growth = (alive if alive >= before else alive >> 1) + _SMALLEST_GROWTH
    return alive + min(growth, _GROWTH_FOR_EFFORT * effort + SMALLEST_OLD_BUDGET)
