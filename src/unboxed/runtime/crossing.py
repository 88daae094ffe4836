"""The identity map of a call: which native object stands for which Python object.

`crossed` lists the pairs in order, and keeps both sides alive. `partners` is an open-addressed
table from either address of a pair to the other. It is built only when something is looked up, and
its `size` says how much of `crossed` it covers.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.layouts.heap import Context, Stack
from unboxed.runtime import c
from unboxed.runtime.c import shared
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.reflection import fatal
from unboxed.runtime.stacks import WORD, has_room, peek, pop, push_in_room, put
from unboxed.types.machine import Address

_SMALLEST = 32
_NO_ROOM = -1


@inlined
@unchecked
def partner(context: Context, address: Address) -> Any:
    """The other side of a pair, or null."""
    found = find_partner(context, address)
    if bitcast(found, int) == _NO_ROOM:
        exhausted()
    return found


@inlined
@unchecked
def pair(context: Context, native: Any, python: Address) -> None:
    """Record a pair. It takes over one reference to the Python object."""
    if not record_pair(context, native, python):
        exhausted()


@inlined
def exhausted() -> None:
    fatal(MemoryError, "there is no memory to keep track of the objects shared with Python")


@shared
def find_partner(context: Context, address: Address) -> Address:
    table = context.partners
    if table.size < context.crossed.size and not _index_new_pairs(context):
        return bitcast(_NO_ROOM, Address)  # type: ignore[no-any-return]
    return peek(table, _slot(table, address) + 1) if table.size else NULL  # type: ignore[no-any-return]


@shared
def record_pair(context: Context, native: Address, python: Address) -> int:
    """Gives zero if there is no room for the next one, so that this one is not lost."""
    context.needs_reset = 1
    if has_room(context.crossed, 2):
        push_in_room(context.crossed, native)
        push_in_room(context.crossed, python)
    return int(has_room(context.crossed, 2))


@shared
def adopt(context: Context, foreign: Address) -> int:
    """Have the collector drop the reference that a new `Foreign` holds. Fails as a pair does."""
    context.needs_reset = 1
    if has_room(context.foreign, 1):
        push_in_room(context.foreign, foreign)
    return int(has_room(context.foreign, 1))


@shared
def count_referent(python: Address, total: Address) -> int:
    """A visitor for `tp_traverse`. A dict may hide attributes, so it spoils the count."""
    is_dict = load(python + c.TYPE_AT, Address) == c.python_object(dict)
    store(total, load(total, int) + (1 << 32 if is_dict else 1))
    return 0


@unchecked
def _slot(table: Stack, address: Address) -> Any:
    # Objects that were made together are near each other, and so are their slots.
    bits = bitcast(address, int)
    at = (bits >> 4) + (bits >> 12) * 0x9E3779B1
    while True:
        slot = (at & (table.capacity - 1)) * 2
        found = peek(table, slot)
        if found == address or found == NULL:
            return slot
        at += 257


@unchecked
def _enter(table: Stack, native: Address, python: Address) -> None:
    slot = _slot(table, native)
    put(table, slot, native)
    put(table, slot + 1, python)
    slot = _slot(table, python)
    put(table, slot, python)
    put(table, slot + 1, native)


@shared
def close_gaps(context: Context) -> None:
    """Remove the pairs whose native side has been set to null."""
    crossed, kept = context.crossed, 0
    for at in range(crossed.size // 2):
        if peek(crossed, 2 * at) != NULL:
            put(crossed, kept, peek(crossed, 2 * at))
            put(crossed, kept + 1, peek(crossed, 2 * at + 1))
            kept += 2
    if kept < crossed.size:
        crossed.size = context.settled = context.filled = kept
        context.measured = 0
        _clear_index(context.partners)


@outlined
@unchecked
def _index_new_pairs(context: Context) -> bool:
    table, crossed = context.partners, context.crossed
    if 2 * crossed.size > table.capacity:
        c.free(table.items)
        table.size, table.capacity = 0, _SMALLEST
        while table.capacity < 3 * crossed.size:
            table.capacity *= 2
        table.items = c.calloc(table.capacity, 2 * WORD)
        if table.items == NULL:
            table.capacity = 0
            return False
    while table.size < crossed.size:
        _enter(table, peek(crossed, table.size), peek(crossed, table.size + 1))
        table.size += 2
    return True


@unchecked
def _clear_index(table: Stack) -> None:
    if table.capacity > _SMALLEST:
        c.free(table.items)
        table.items, table.capacity = NULL, 0
    elif table.size:
        c.memset(table.items, 0, _SMALLEST * 2 * WORD)
    table.size = 0


@unchecked
def forget_pairs(context: Context) -> None:
    _clear_index(context.partners)
    context.measured = 0
    while context.crossed.size:
        c.Py_DecRef(pop(context.crossed))
        pop(context.crossed)
