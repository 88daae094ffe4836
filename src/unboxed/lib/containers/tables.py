"""The hash table behind `dict` and `set`.

`_entries` holds (code, key, value) in the order of insertion. Those from `_first` up to `_used` are
taken, and a removed one among them has the code REMOVED. `_removals` and `_size` together tell that
the keys have changed.

`_slots` is an index of 32-bit words. A word holds an entry's number in its low bits and the rest of
its code above them, so a search that fails seldom reads an entry. Ints that are close start at
slots that are close, which suits the cache, and a collision goes on by a stride that depends on the
whole code. The index is never more than half full, and `_room` counts the insertions left.

A search gives an entry's number, or else the complement of a slot that the key could take.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import (
    brief,
    cold,
    helper,
    inlined,
    inlined_late,
    outlined,
    unchecked,
)
from unboxed.layouts.heap import Memory
from unboxed.lib.iteration import same_or_equal
from unboxed.runtime import c
from unboxed.runtime.machine import cast, llvm, toss
from unboxed.runtime.memory import (
    allocate,
    allocate_items,
    clear_items,
    copy_items,
    get_item,
    initialise,
    initialise_item,
    length,
    load,
    offset,
    set_item,
    store,
)
from unboxed.runtime.polling import BLOCK, poll_between_blocks
from unboxed.runtime.reflection import comptime, pack, type_of
from unboxed.types.machine import U32, Buffer

#: The fields of a table that are ints.
COUNTERS = ("_size", "_first", "_used", "_room", "_removals")

REMOVED = 0
# Every code has this bit, so a slot without it is EMPTY, or VACATED and searches carry on past it.
_TAKEN = 1 << 31
_EMPTY, _VACATED = 0, 1
_MULTIPLIER = -0x61C8864680B583EB
_SLOTS_AT = 8
_MOST_ENTRIES = 1 << 30
# While a table fits in the cache, fewer collisions are worth more than its memory.
_SMALL, _LARGE = 64, 4096


def new_table(kind: Any) -> Any:
    entries, slots = allocate_items(Buffer, 0), _no_slots()
    return allocate(
        kind, _size=0, _first=0, _used=0, _room=0, _removals=0, _entries=entries, _slots=slots
    )


@inlined
def _no_slots() -> Any:
    slots = allocate_items(Memory, 4)
    _write(slots, 0, _EMPTY)
    return slots


@outlined
@unchecked
def _slots_for(capacity: int, may_stop: bool) -> Any:
    count = (4 if _SMALL <= capacity <= _LARGE else 2) << 64 - llvm("ctlz", capacity - 1)
    slots = allocate_items(Memory, 4 * count)
    for start in range(0, count, BLOCK):
        if may_stop:
            poll_between_blocks(start)
        c.memset(offset(slots, _SLOTS_AT + 4 * start), _EMPTY, 4 * min(count, BLOCK))
    return slots


@inlined
@unchecked
def spread(key: Any) -> Any:
    """The key's code: the low bits of its hash, offset by a mixture of any high ones."""
    code = hash(key)
    return code + ((code + (1 << 30) >> 31) * _MULTIPLIER >> 33) & _TAKEN - 1 | _TAKEN


@unchecked
def _next_slot(at: int, code: int, mask: int) -> Any:
    return at + (code * _MULTIPLIER >> 33 | 1) & mask


@unchecked
def _mask(slots: Any) -> Any:
    return (length(slots) >> 2) - 1


@unchecked
def _read(slots: Any, at: int) -> Any:
    return cast(load(offset(slots, _SLOTS_AT + 4 * at), U32, "slots", slots), int)


@unchecked
def _write(slots: Any, at: int, word: int) -> None:
    store(offset(slots, _SLOTS_AT + 4 * at), cast(word, U32), "slots", slots)


@brief
def find(table: Any, key: Any, code: int) -> Any:
    slots, removals = table._slots, table._removals
    mask = _mask(slots)
    at, vacated = code & mask, -1
    while (word := _read(slots, at)) != _EMPTY:
        vacated = toss(word == _VACATED, at, vacated)
        at = _next_slot(at, code, mask)
        if word ^ code <= mask:
            entry = get_item(table._entries, word & mask)
            if entry[0] == code:
                equal = same_or_equal(entry[1], key)
                if table._slots is not slots or table._removals != removals:
                    # The key's own `__eq__` has changed the table.
                    slots, removals = table._slots, table._removals
                    mask = _mask(slots)
                    at, vacated = code & mask, -1
                elif equal:
                    return word & mask
    return ~toss(vacated < 0, at, vacated)


@inlined_late
@unchecked
def search(table: Any, key: Any) -> Any:
    """What `find` gives, and the key's code."""
    code = spread(key)
    return find(table, key, code), code


@inlined
def locate(table: Any, key: Any) -> Any:
    return search(table, key)[0]


@inlined
def value_at(table: Any, number: int) -> Any:
    return get_item(table._entries, number)[2]


@inlined
def replace_value(table: Any, number: int, value: Any) -> None:
    code, key, _ = get_item(table._entries, number)
    set_item(table._entries, number, pack(code, key, value))


@outlined
@unchecked
def _index(slots: Any, code: int, number: int) -> None:
    mask = _mask(slots)
    at = code & mask
    while _read(slots, at) >= _TAKEN:
        at = _next_slot(at, code, mask)
    _write(slots, at, code & ~mask | number)


@outlined
@unchecked
def _vacate(slots: Any, code: int, number: int) -> None:
    mask = _mask(slots)
    at = code & mask
    while _read(slots, at) != code & ~mask | number:
        at = _next_slot(at, code, mask)
    _write(slots, at, _VACATED)


@inlined_late
@unchecked
def insert(table: Any, key: Any, code: int, value: Any, missed: int = 0) -> None:
    """Add an entry for a key that the table does not have. `missed` is what a search gave."""
    if table._room == 0:
        resize(table, 2 * table._size, 0, missed < 0)  # or else the key is only being moved
        missed = 0
    number, slots = table._used, table._slots
    set_item(table._entries, number, pack(code, key, value))
    if missed < 0 and _read(slots, ~missed) < _TAKEN:  # a key's `__eq__` may have filled it
        _write(slots, ~missed, code & ~_mask(slots) | number)
    else:
        _index(slots, code, number)
    table._used, table._size, table._room = number + 1, table._size + 1, table._room - 1


@unchecked
def insert_first(table: Any, key: Any, code: int, value: Any) -> None:
    """As `insert`, but ahead of all the other entries."""
    if table._room == 0 or table._first == 0:
        resize(table, 3 * table._size + 2, table._size + 1, False)
    number = table._first - 1
    set_item(table._entries, number, pack(code, key, value))
    _index(table._slots, code, number)
    table._first, table._size, table._room = number, table._size + 1, table._room - 1


@inlined
def put(table: Any, key: Any, found: Any, value: Any) -> None:
    """`found` is what `search` gave."""
    number, code = found
    if number < 0:
        insert(table, key, code, value, number)
    else:
        replace_value(table, number, value)


@helper
@outlined
@unchecked
def start_with_room(table: Any, count: int) -> None:
    """A dict display is mostly a record, which gains no keys, so it has no room to spare."""
    entries, slots = allocate_items(table._entries, count), _slots_for(count, False)
    table._entries, table._slots, table._room = entries, slots, count


@inlined
def expect(table: Any, count: int) -> None:
    """Prepare for some keys. Many may be alike, so there is room for only so many."""
    if table._size == 0 and count > table._room:
        resize(table, min(2 * count, _SMALL), 0, False)


@outlined
@unchecked
def resize(table: Any, size: int, first: int, may_stop: bool) -> None:
    """Rebuild the table with room for `size` entries, of which the live ones start at `first`.

    If Ctrl-C stops it, the table is as it was.
    """
    capacity = _capacity(size)
    entries, slots = allocate_items(table._entries, capacity), _slots_for(capacity, may_stop)
    old, used = table._entries, first
    for number in range(table._first, table._used):
        if may_stop:
            poll_between_blocks(number)
        entry = get_item(old, number)
        if entry[0] != REMOVED:
            initialise_item(entries, used, entry)
            _index(slots, entry[0], used)
            used += 1
    table._entries, table._slots = entries, slots
    table._first, table._used, table._room = first, used, capacity - used


@unchecked
def _capacity(size: int) -> Any:
    if size > _MOST_ENTRIES:
        raise MemoryError("a dict or a set has too many entries")
    return max(size, 8)


@unchecked
def make_room(table: Any, size: int) -> None:
    """Give a new table room for entries that `index_new_entries` will index."""
    initialise(table, "_entries", allocate_items(table._entries, _capacity(size)))
    initialise(table, "_first", 0)
    initialise(table, "_removals", 0)


@unchecked
def index_new_entries(table: Any) -> None:
    entries = table._entries
    slots = _slots_for(length(entries), False)
    for number in range(table._used):
        _, key, value = get_item(entries, number)
        code = spread(key)
        initialise_item(entries, number, pack(code, key, value))
        _index(slots, code, number)
    initialise(table, "_slots", slots)
    initialise(table, "_size", table._used)
    initialise(table, "_room", length(entries) - table._used)


@inlined
def _blank(entries: Any, number: int, like: Any) -> None:
    """Mark an entry as removed, and let go of what it points to."""
    initialise_item(entries, number, pack(REMOVED, like[1], like[2]))
    clear_items(entries, number, 1)


@unchecked
def remove(table: Any, number: int) -> Any:
    """Remove an entry, and give it. The first and the last that are taken are always live."""
    code, key, value = get_item(table._entries, number)
    _vacate(table._slots, code, number)
    _blank(table._entries, number, pack(code, key, value))
    table._size, table._removals = table._size - 1, table._removals + 1
    if number == table._first:
        table._first = next_entry(table, number + 1)
    elif number == table._used - 1:
        table._used = previous_entry(table, number - 1) + 1
    if table._used - table._first > 8 * table._size + _SMALL:
        table._room = 0  # so that the next insertion closes the gaps, which every loop crosses
    return pack(code, key, value)


@unchecked
def clear(table: Any) -> None:
    """A small table keeps its memory, since it is likely to be filled again."""
    if table._size == 0:
        return
    if length(table._entries) < _SMALL:
        clear_items(table._entries, 0, length(table._entries))
        for at in range(_mask(table._slots) + 1):
            _write(table._slots, at, _EMPTY)
    else:
        table._entries, table._slots = allocate_items(table._entries, 0), _no_slots()
    table._size = table._first = table._used = 0
    table._room, table._removals = length(table._entries), table._removals + 1


def copy_table(table: Any) -> Any:
    """A table of the same type with the same entries."""
    return filled_from(new_table(table), table)


@inlined
def filled_from(table: Any, source: Any) -> Any:
    """Give an empty table the entries of another."""
    if source._size:
        _adopt(table, source)
    return table


@inlined
def absorb(table: Any, source: Any) -> bool:
    """Prepare to add the entries of another table. Says whether that has already been done."""
    if table._size == 0:
        filled_from(table, source)
        return True
    if source._size > table._size and source._size > table._room:
        resize(table, table._size + source._size, 0, True)
        table._removals += 1  # the entries have new numbers
    return False


@outlined
@unchecked
def _adopt(table: Any, source: Any) -> None:
    old, slots = source._entries, source._slots
    is_sparse = 4 * source._size < length(old)  # then the copy is packed, and indexed afresh
    entries = allocate_items(table._entries, source._size if is_sparse else length(old))
    start = source._first
    used = table._first = 0 if is_sparse else start
    if _are_alike(type_of(old), type_of(entries)) and not is_sparse:
        copy_items(entries, used, old, used, source._used - used)
        used = start = source._used
    for number in range(start, source._used):
        entry = get_item(old, number)
        if entry[0] != REMOVED:
            initialise_item(entries, used, entry)
            used += 1
        elif not is_sparse:
            _blank(entries, used, get_item(old, source._first))
            used += 1
    table._entries, table._used, table._size = entries, used, source._size
    if is_sparse:
        resize(table, used, 0, False)
    else:
        table._slots, table._room = _copy_slots(slots), source._room


_are_alike = comptime(lambda a, b: a == b)


@outlined
def _copy_slots(slots: Any) -> Any:
    copy = allocate_items(Memory, length(slots))
    copy_items(copy, 0, slots, 0, length(slots))
    return copy


@inlined
@unchecked
def next_entry(table: Any, number: int) -> Any:
    """The first live entry from `number` on, or else a number that is at least `_used`."""
    number = max(number, table._first)
    if number < table._used and get_item(table._entries, number)[0] == REMOVED:
        return _skip_removed(table._entries, number, table._used, 1)
    return number


@inlined
@unchecked
def previous_entry(table: Any, number: int) -> Any:
    """The last live entry up to `number`, or else a number that is below `_first`."""
    number = min(number, table._used - 1)
    if number >= table._first and get_item(table._entries, number)[0] == REMOVED:
        return _skip_removed(table._entries, number, table._first - 1, -1)
    return number


@outlined
@unchecked
def _skip_removed(entries: Any, number: int, end: int, step: int) -> Any:
    """Apart, so that a loop over a table has no inner loop to set up on every turn."""
    while number != end and get_item(entries, number)[0] == REMOVED:
        number += step
    return number


@cold
def missing_key(key: Any) -> Any:
    raise KeyError(key)
