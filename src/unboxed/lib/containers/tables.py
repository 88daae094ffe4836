"""The hash table behind `dict` and `set`.

`_entries` holds (hash, key, value) in the order of insertion, and the first `_used` are taken. A
removed entry has the hash REMOVED. `_slots` is an open-addressed index of 32-bit entry numbers,
counted from one. It is never more than half full, and `_room` counts the insertions left.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.layouts.heap import Memory
from unboxed.lib.iteration import same_or_equal
from unboxed.runtime import c
from unboxed.runtime.machine import cast, llvm
from unboxed.runtime.memory import (
    allocate,
    allocate_items,
    get_item,
    initialise,
    initialise_item,
    length,
    load,
    offset,
    set_item,
    store,
)
from unboxed.runtime.reflection import pack
from unboxed.types.machine import U32, Buffer

REMOVED = -1
_MULTIPLIER = -0x61C8864680B583EB
_SLOTS_AT = 8
_MOST_ENTRIES = 1 << 30


def new_table(kind: Any) -> Any:
    entries = allocate_items(Buffer, 0)
    return allocate(kind, _size=0, _used=0, _room=0, _entries=entries, _slots=empty_slots(1))


@unchecked
def empty_slots(count: int) -> Any:
    slots = allocate_items(Memory, 4 * count)
    c.memset(offset(slots, _SLOTS_AT), 0, 4 * count)
    return slots


@unchecked
def spread(key: Any) -> Any:
    """A hash that is never negative, and whose low bits depend on all of the key's own."""
    code = hash(key)
    return (code ^ code >> 32) * _MULTIPLIER >> 32 & 0x7FFFFFFF


@unchecked
def _slot(slots: Any, at: int) -> Any:
    return offset(slots, _SLOTS_AT + (4 * at & length(slots) - 1))


@unchecked
def find(table: Any, key: Any, code: int) -> Any:
    """The number of the key's entry, or -1."""
    at = code
    while number := cast(load(_slot(table._slots, at), U32, "bytes"), int):
        entries = table._entries
        entry = get_item(entries, number - 1)
        at += 1
        if entry[0] == code:
            equal = same_or_equal(entry[1], key)
            if table._entries is not entries or get_item(entries, number - 1)[0] != code:
                at = code  # the key's own `__eq__` has changed the table
            elif equal:
                return number - 1
    return -1


@unchecked
def _index(slots: Any, code: int, number: int) -> None:
    while cast(load(_slot(slots, code), U32, "bytes"), int):
        code += 1
    store(_slot(slots, code), cast(number + 1, U32), "bytes", slots)


@inlined
@unchecked
def insert(table: Any, key: Any, code: int, value: Any) -> None:
    """Add an entry for a key that the table does not have."""
    if table._room == 0:
        resize(table, 2 * table._size)
    number = table._used
    set_item(table._entries, number, pack(code, key, value))
    _index(table._slots, code, number)
    table._used, table._size, table._room = number + 1, table._size + 1, table._room - 1


@outlined
@unchecked
def resize(table: Any, size: int) -> None:
    """Rebuild the table, without its removed entries, with room for at least `size`."""
    capacity = _capacity(size)
    entries, slots, used = allocate_items(table._entries, capacity), empty_slots(2 * capacity), 0
    for number in range(table._used):
        entry = get_item(table._entries, number)
        if entry[0] != REMOVED:
            set_item(entries, used, entry)
            _index(slots, entry[0], used)
            used += 1
    table._entries, table._slots, table._used, table._room = entries, slots, used, capacity - used


@unchecked
def _capacity(size: int) -> Any:
    if size > _MOST_ENTRIES:
        raise MemoryError("a dict or a set has too many entries")
    return 1 << 64 - llvm("ctlz", max(size, 8) - 1)


@unchecked
def make_room(table: Any, size: int) -> None:
    """Give a new table room for entries that `index_new_entries` will index."""
    initialise(table, "_entries", allocate_items(table._entries, _capacity(size)))


@unchecked
def index_new_entries(table: Any) -> None:
    entries = table._entries
    slots = empty_slots(2 * length(entries))
    for number in range(table._used):
        _, key, value = get_item(entries, number)
        code = spread(key)
        initialise_item(entries, number, pack(code, key, value))
        _index(slots, code, number)
    initialise(table, "_slots", slots)
    initialise(table, "_size", table._used)
    initialise(table, "_room", length(entries) - table._used)


@unchecked
def remove(table: Any, number: int) -> Any:
    """Remove an entry, and give it. Its slot stays, so that searches carry on past it."""
    entry = get_item(table._entries, number)
    set_item(table._entries, number, pack(REMOVED, entry[1], entry[2]))
    table._size -= 1
    return entry


@unchecked
def next_entry(table: Any, number: int) -> int:
    while number < table._used and get_item(table._entries, number)[0] == REMOVED:
        number += 1
    return number


class Walk:
    """A base for the models that walk a table, which they give as `_table`."""

    def __len__(self: Any) -> Any:
        return self._table._size

    def __start__(self: Any) -> Any:
        return next_entry(self._table, 0), self._table._size

    def __more__(self: Any, cursor: Any) -> Any:
        if self._table._size != cursor[1]:
            raise RuntimeError("the size of a dict or a set changed during iteration")
        return cursor[0] < self._table._used

    def __advance__(self: Any, cursor: Any) -> Any:
        return next_entry(self._table, cursor[0] + 1), cursor[1]

    def _entry(self: Any, cursor: Any) -> Any:
        return get_item(self._table._entries, cursor[0])
