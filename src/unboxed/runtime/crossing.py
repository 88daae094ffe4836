"""The identity map of a call: which native object stands for which Python object.

`crossed` lists the pairs in order, and keeps both sides alive. A native object has the number of
its pair in its header, unless it is a constant or of a fixed kind, as a string is. Any other
address is found through `partners`, an open-addressed table. That is built only when something is
looked up, and its `size` says how much of `crossed` it covers.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.layouts.heap import FIXED_KINDS, FLAGS_AT, HASH_AT, KIND_AT, MARKS, Context, Stack
from unboxed.runtime import c
from unboxed.runtime.c import shared
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.reflection import fatal
from unboxed.runtime.stacks import WORD, has_room, load_int, peek, pop, push_in_room, put
from unboxed.types.machine import U8, U16, U32, Address

_SMALLEST = 32
_NO_ROOM = -1
# A pair's number wraps round, to fit the three bytes of a header that are free.
_NUMBERS = 1 << 24
_LAST_FIXED_KIND = len(FIXED_KINDS)


@inlined
@unchecked
def partner(context: Context, native: Address) -> Any:
    """The Python object that a native one is paired with, or null."""
    return _checked(find_partner(context, native))


@inlined
@unchecked
def native_partner(context: Context, python: Address) -> Any:
    return _checked(find_in_index(context, python)) if context.crossed.size else NULL


@inlined
@unchecked
def _checked(found: Address) -> Any:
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
def find_in_index(context: Context, address: Address) -> Address:
    table = context.partners
    if table.size < context.crossed.size and not _index_new_pairs(context):
        return bitcast(_NO_ROOM, Address)  # type: ignore[no-any-return]
    return peek(table, _slot(table, address) + 1) if table.size else NULL  # type: ignore[no-any-return]


@shared
def find_partner(context: Context, native: Address) -> Address:
    if not _can_be_numbered(native):
        return find_in_index(context, native)  # type: ignore[no-any-return]
    at = place_by_number(context.crossed, native, 2)
    return NULL if at < 0 else peek(context.crossed, at + 1)  # type: ignore[no-any-return]


@inlined
@unchecked
def place_by_number(stack: Stack, native: Address, stride: int) -> Any:
    """Where a stack has an object, going by the number in its header. Or -1."""
    at = stride * (load_int(native + HASH_AT, U32) & _NUMBERS - 1)
    while at < stack.size:
        if peek(stack, at) == native:
            return at
        at += stride * _NUMBERS
    return -1


@inlined
@unchecked
def give_number(native: Address, number: int) -> None:
    others = load_int(native + HASH_AT, U32) & -_NUMBERS
    store(native + HASH_AT, cast(others | number & _NUMBERS - 1, U32))


@unchecked
def _can_be_numbered(native: Address) -> Any:
    is_constant = load_int(native + FLAGS_AT, U8) == MARKS
    return not is_constant and load_int(native + KIND_AT, U16) > _LAST_FIXED_KIND


@unchecked
def _place_pair(crossed: Stack, at: int, native: Address, python: Address) -> None:
    put(crossed, at, native)
    put(crossed, at + 1, python)
    if _can_be_numbered(native):
        give_number(native, at >> 1)


@shared
def record_pair(context: Context, native: Address, python: Address) -> int:
    """Gives zero if there is no room for the next one, so that this one is not lost."""
    context.needs_reset = 1
    if has_room(context.crossed, 2):
        _place_pair(context.crossed, context.crossed.size, native, python)
        context.crossed.size += 2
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
    if not _can_be_numbered(native):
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
            _place_pair(crossed, kept, peek(crossed, 2 * at), peek(crossed, 2 * at + 1))
            kept += 2
    if kept < crossed.size:
        crossed.size = context.settled = context.filled = kept
        _clear_index(context.partners)


@outlined
@unchecked
def _index_new_pairs(context: Context) -> bool:
    table, crossed = context.partners, context.crossed
    if 4 * crossed.size > 3 * table.capacity:
        c.free(table.items)
        table.size, table.capacity = 0, _SMALLEST
        while 2 * table.capacity < 3 * crossed.size:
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
    while context.crossed.size:
        c.Py_DecRef(pop(context.crossed))
        pop(context.crossed)
