"""Memory for large objects. Some that has died is kept, since fresh pages each cost a fault."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined, unchecked
from unboxed.layouts.heap import Context
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL
from unboxed.runtime.stacks import has_room, peek, pop, push_in_room, put
from unboxed.types.machine import Address

# Below this size, `malloc` reuses memory well by itself.
_SMALLEST_SPARE = 64 << 10
_MOST_SPARES, _MOST_SPARE_BYTES = 32, 64 << 20
# From this size, the kernel is asked for huge pages, which take far fewer faults to fill.
_SMALLEST_HUGE, _PAGE, _MADV_HUGEPAGE = 4 << 20, 4096, 14


@outlined
@unchecked
def take_large(heap: Context, size: int) -> Any:
    # The newest is the likeliest to be in the cache.
    for at in range(heap.spare.size - 1 if size >= _SMALLEST_SPARE else -1, -1, -1):
        if size <= c.malloc_usable_size(peek(heap.spare, at)) <= size + (size >> 2):
            return _remove(heap, at)
    _drop_outgrown(heap, size)
    start = c.malloc(size)
    if size >= _SMALLEST_HUGE and start != NULL:
        skipped = -bitcast(start, int) & _PAGE - 1
        c.madvise(start + skipped, size - skipped & -_PAGE, _MADV_HUGEPAGE)
    return start


@unchecked
def _drop_outgrown(heap: Context, size: int) -> None:
    """A buffer that keeps growing leaves a trail of smaller ones, which nothing may ask for."""
    for at in range(heap.spare.size - 1 if size >= _SMALLEST_SPARE else -1, -1, -1):
        if c.malloc_usable_size(peek(heap.spare, at)) < size:
            c.free(_remove(heap, at))


@outlined
@unchecked
def free_large(heap: Context, start: Address) -> None:
    size = c.malloc_usable_size(start)
    if not (
        heap.kept_chunks
        and _SMALLEST_SPARE <= size <= _MOST_SPARE_BYTES
        and has_room(heap.spare, 1)
    ):
        c.free(start)
        return
    while heap.spare.size == _MOST_SPARES or heap.spare_bytes + size > _MOST_SPARE_BYTES:
        c.free(_remove(heap, 0))
    push_in_room(heap.spare, start)
    heap.spare_bytes += size


@unchecked
def _remove(heap: Context, at: int) -> Any:
    """The spares stay in order of age."""
    start = peek(heap.spare, at)
    for later in range(at + 1, heap.spare.size):
        put(heap.spare, later - 1, peek(heap.spare, later))
    pop(heap.spare)
    heap.spare_bytes -= c.malloc_usable_size(start)
    return start
