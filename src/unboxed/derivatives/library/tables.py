"""A table from ints to objects of any type, in the order that they were entered."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined, unchecked
from unboxed.layouts.shadows import ANY
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import allocate, allocate_items, get_item, initialise_item, length
from unboxed.types import INT, ITEMS, Instance


class Numbers:
    """The keys of a table, or its index."""


class Objects:
    """The values of a table, or what its keys stand for."""


class Box:
    """Gives any value an address, and a place where the collector can find its pointers."""


class Table:
    """`slots` holds one more than the number of each entry."""


NUMBERS, OBJECTS = Instance(Numbers).seal({ITEMS: INT}), Instance(Objects).seal({ITEMS: ANY})
TABLE = Instance(Table).seal(
    {"count": INT, "slots": NUMBERS, "keys": NUMBERS, "subjects": OBJECTS, "values": OBJECTS}
)
_SCATTER = 0x5851F42D4C957F2D


@outlined
@unchecked
def new_table(room: int = 4) -> Any:
    slots = allocate_items(NUMBERS, 2 * room)
    for at in range(2 * room):
        initialise_item(slots, at, 0)
    return allocate(
        TABLE,
        count=0,
        slots=slots,
        keys=allocate_items(NUMBERS, room),
        subjects=allocate_items(OBJECTS, room),
        values=allocate_items(OBJECTS, room),
    )


@unchecked
def mixed(key: int, more: int) -> int:
    return (key ^ key >> 29) * _SCATTER + more


@unchecked
def _slot(table: Any, key: int) -> Any:
    last = length(table.slots) - 1
    at = key * _SCATTER >> 32 & last
    while (entry := get_item(table.slots, at)) and get_item(table.keys, entry - 1) != key:
        at = at + 1 & last
    return at


@outlined
@unchecked
def entry_of(table: Any, key: int) -> Any:
    """The number of the key's entry, or -1."""
    return get_item(table.slots, _slot(table, key)) - 1


@unchecked
def value_at(table: Any, entry: int) -> Any:
    return get_item(table.values, entry)


@unchecked
def subject_at(table: Any, entry: int) -> Any:
    return get_item(table.subjects, entry)


def enter(table: Any, key: int, subject: Any, value: Any) -> None:
    """`subject` is kept alive, so that a key which is its address stays its own."""
    _enter(table, key, bitcast(subject, ANY), bitcast(value, ANY))


@outlined
@unchecked
def _enter(table: Any, key: int, subject: Any, value: Any) -> None:
    if table.count == length(table.keys):
        larger = new_table(2 * table.count)
        for at in range(table.count):
            _append(larger, get_item(table.keys, at), subject_at(table, at), value_at(table, at))
        table.slots, table.keys = larger.slots, larger.keys
        table.subjects, table.values = larger.subjects, larger.values
    _append(table, key, subject, value)


@unchecked
def _append(table: Any, key: int, subject: Any, value: Any) -> None:
    initialise_item(table.keys, table.count, key)
    initialise_item(table.subjects, table.count, subject)
    initialise_item(table.values, table.count, value)
    table.count += 1
    initialise_item(table.slots, _slot(table, key), table.count)
