"""The converter for dicts, and the part of it that serves sets too."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import observer_for, unchecked
from unboxed.layouts.heap import MEMORY
from unboxed.lib.boundary.core import (
    ObjectConverter,
    checked,
    converter,
    from_python,
    is_unchanged,
    mismatch,
    own,
    replace_contents,
    to_python,
)
from unboxed.lib.boundary.objects import list_item
from unboxed.lib.boundary.pairs import complete_keys
from unboxed.lib.containers import tables
from unboxed.runtime import c
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import (
    context,
    get_item,
    initialise,
    initialise_item,
    length,
    load,
    scratch,
    set_item,
    store,
)
from unboxed.runtime.reflection import (
    comptime,
    field_type,
    is_written,
    pack,
    type_of,
)
from unboxed.types import INT, ITEMS, Type, widen
from unboxed.types.machine import Address, Buffer


def observe_table(observer: Observer, table: Any, pairs: Any, place: Place) -> Type:
    kind, new = observer.container(table, place)
    entries = observer.instance_at((kind.cls, *place), Buffer)
    for name in tables.COUNTERS:
        widen(kind.field(name), INT)
    widen(kind.field("_entries"), entries)
    widen(kind.field("_slots"), MEMORY)
    observer.hold(
        entries, ITEMS, ((0, key, value) for key, value in pairs) if new else (), (*place, ITEMS)
    )
    return kind


@observer_for(dict)
def _observe_dict(observer: Observer, table: dict[Any, Any], place: Place) -> Type:
    return observe_table(observer, table, table.items(), place)


@converter()
class TableConverter(ObjectConverter):
    """Entries are loaded with no hashes, and indexed once their keys are complete."""

    hashes = True

    def create(kind: Any, python: Address) -> Any:
        return tables.new_table(kind)

    def finish(native: Any) -> None:
        if native._size == 0 and native._used > native._first:
            tables.index_new_entries(native)

    def reload(native: Any, python: Address) -> None:
        """A loop over the table must carry on from the same entry if the keys are the same."""
        context().sync_work += native._size >> 1
        if not (_reload_values if isinstance(native, dict) else _has_members)(native, python):
            removals = native._removals
            replace_contents(native, python)
            native._removals = removals + 1

    def may_change(kind: Any) -> Any:
        return is_written(kind, "_size") or is_written(field_type(kind, "_entries"), ITEMS)


@unchecked
def _reload_values(table: Any, python: Address) -> bool:
    """Gives False, having done part of the work, if the keys or their order have changed."""
    if c.PyDict_Size(python) != table._size:
        return False
    keys, number = own(checked(c.PyObject_GetIter(python))), tables.next_entry(table, table._first)
    while number < table._used:
        python_key = c.PyIter_Next(keys._object)
        c.Py_DecRef(python_key)
        code, key, value = get_item(table._entries, number)
        if not is_unchanged(key, python_key):
            return False
        found = c.PyDict_GetItem(python, python_key)
        if not is_unchanged(value, found):
            kind = field_type(field_type(type_of(table._entries), ITEMS), "2")
            set_item(table._entries, number, pack(code, key, from_python(kind, found)))
        number = tables.next_entry(table, number + 1)
    return True


@unchecked
def _has_members(table: Any, python: Address) -> bool:
    if c.PySet_Size(python) != table._size:
        return False
    for member in table:
        item = to_python(member)
        found = c.PySet_Contains(python, item)
        c.Py_DecRef(item)
        if cast(checked(found), int) == 0:
            return False
    return True


@unchecked
def load_entry(table: Any, key: Address, value: Address) -> None:
    """Append to a table that has room, and whose index is made later."""
    entries = table._entries
    kind = field_type(type_of(entries), ITEMS)
    if _is_never(kind) or table._used == length(entries):
        mismatch()
    entry = pack(
        0, from_python(field_type(kind, "1"), key), from_python(field_type(kind, "2"), value)
    )
    initialise_item(entries, table._used, entry)
    initialise(table, "_used", table._used + 1)


_is_never = comptime(lambda kind: not kind.members)


@converter(dict)
class DictConverter(TableConverter):
    def fill(native: Any, python: Address) -> None:
        tables.make_room(native, c.PyDict_Size(python))
        cursor = scratch(24)
        store(cursor, 0)
        while cast(c.PyDict_Next(python, cursor, cursor + 8, cursor + 16), int):
            load_entry(native, load(cursor + 8, Address), load(cursor + 16, Address))

    def shell(native: Any) -> Any:
        return c.PyDict_New()

    def update(native: Any, python: Address) -> None:
        """Leave the keys that are still in order alone, and enter the rest again."""
        cursor, number = scratch(24), tables.next_entry(native, native._first)
        store(cursor, 0)
        stale = checked(c.PyList_New(0))
        while cast(c.PyDict_Next(python, cursor, cursor + 8, cursor + 16), int):
            key = load(cursor + 8, Address)
            if number < native._used and is_unchanged(get_item(native._entries, number)[1], key):
                value = get_item(native._entries, number)[2]
                if not is_unchanged(value, load(cursor + 16, Address)):
                    put_item(python, key, value)
                number = tables.next_entry(native, number + 1)
            else:
                checked(c.PyList_Append(stale, key))
        for at in range(load(stale + c.SIZE_AT, int)):
            checked(c.PyDict_DelItem(python, list_item(stale, at)))
        c.Py_DecRef(stale)
        while number < native._used:
            key = to_python(get_item(native._entries, number)[1])
            complete_keys()
            put_item(python, key, get_item(native._entries, number)[2])
            c.Py_DecRef(key)
            number = tables.next_entry(native, number + 1)


@unchecked
def put_item(python: Address, key: Address, value: Any) -> None:
    item = to_python(value)
    status = c.PyDict_SetItem(python, key, item)
    c.Py_DecRef(item)
    checked(status)
