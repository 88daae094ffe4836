"""The table of the `jit` instances that are in native memory, of which a process has one.

It is open-addressed, and has each instance twice: under its handle, and under its native address.
It keeps neither alive. The native one is pinned in the context of its home.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import cold, inlined, inlined_late, outlined, unchecked
from unboxed.layouts.heap import Context, Home, Stack
from unboxed.runtime import c
from unboxed.runtime.c import python_global
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL
from unboxed.runtime.stacks import has_room, pop, push_in_room, put, size_of
from unboxed.types.machine import Address, Struct

_SMALLEST, _SCRAMBLE = 64, 0x9E3779B97F4A7C15 - (1 << 64)


class Entry(Struct):
    key: Address
    other: Address
    home: Home
    #: Its place among the pinned. Only the entry under the native address has this.
    pin: int


@inlined
@unchecked
def _table() -> Any:
    return bitcast(python_global(host, "RESIDENCES") + c.BYTES_AT, Stack)


@inlined
@unchecked
def _first_place(table: Stack, key: Address) -> Any:
    return bitcast(key, int) * _SCRAMBLE >> 32 & table.capacity - 1


@inlined
@unchecked
def _entry_at(table: Stack, at: int) -> Any:
    return bitcast(table.items + at * size_of(Entry), Entry)


@inlined_late
@unchecked
def _search(table: Stack, key: Address) -> Any:
    """The place of a key, or else the empty one where it belongs."""
    at = _first_place(table, key)
    while _entry_at(table, at).key != key and _entry_at(table, at).key != NULL:
        at = at + 1 & table.capacity - 1
    return at


@inlined_late
@unchecked
def entry_for(key: Address) -> Any:
    """None unless this is an instance that is away. An entry moves when the table changes."""
    table = _table()
    if not table.size:
        return None
    entry = _entry_at(table, _search(table, key))
    return None if entry.key == NULL else entry


@unchecked
def enter(home: Home, handle: Address, native: Address) -> bool:
    """False if there is no memory."""
    table, pinned = _table(), bitcast(home.context, Context).pinned
    if not has_room(pinned, 1) or (2 * table.size + 4 > table.capacity and not _grow(table)):
        return False
    _add(table, handle, native, home, 0)
    _add(table, native, handle, home, pinned.size)
    push_in_room(pinned, native)
    home.count += 1
    return True


@outlined
@unchecked
def _add(table: Stack, key: Address, other: Address, home: Home, pin: int) -> None:
    entry = _entry_at(table, _search(table, key))
    entry.key, entry.other, entry.home, entry.pin = key, other, home, pin
    table.size += 1


@cold
@unchecked
def _grow(table: Stack) -> bool:
    old, count, capacity = table.items, table.capacity, max(2 * table.capacity, _SMALLEST)
    if (items := c.calloc(capacity, size_of(Entry))) == NULL:
        return False
    table.items, table.size, table.capacity = items, 0, capacity
    for at in range(count):
        entry = bitcast(old + at * size_of(Entry), Entry)
        if entry.key != NULL:
            _add(table, entry.key, entry.other, entry.home, entry.pin)
    c.free(old)
    return True


@outlined
@unchecked
def leave(native: Address) -> None:
    """Forget an instance that is in the table, and unpin it."""
    table = _table()
    entry = _entry_at(table, _search(table, native))
    handle, home, pin = entry.other, entry.home, entry.pin
    pinned = bitcast(home.context, Context).pinned
    last = pop(pinned)
    put(pinned, pin, last)
    _entry_at(table, _search(table, last)).pin = pin
    home.count -= 1
    _remove(table, native)
    _remove(table, handle)
    if not table.size and table.capacity > _SMALLEST:
        c.free(table.items)
        table.items, table.capacity = NULL, 0


@outlined
@unchecked
def _remove(table: Stack, key: Address) -> None:
    """Each later entry of the run moves back into the gap, if a search for it passes there."""
    gap, mask = _search(table, key), table.capacity - 1
    at = gap + 1 & mask
    while (entry := _entry_at(table, at)).key != NULL:
        if at - _first_place(table, entry.key) & mask >= at - gap & mask:
            c.memcpy(_entry_at(table, gap), entry, size_of(Entry))
            gap = at
        at = at + 1 & mask
    _entry_at(table, gap).key = NULL
    table.size -= 1
