"""Converters for objects of the user's classes, for lists, and for tuples on the heap."""

from __future__ import annotations

import types
from typing import Any

from unboxed import host
from unboxed.frontend.observer import LINKS, Observer, Place
from unboxed.frontend.registry import Known, cold, inlined, observer_for, unchecked
from unboxed.lib.boundary.core import (
    ObjectConverter,
    assign,
    checked,
    claim_dict,
    converter,
    from_python,
    is_unchanged,
    replace_contents,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.pairs import any_may_change, complete_keys
from unboxed.lib.boundary.ranks import attribute_names, drop_rank, visit_in_order, visit_moved
from unboxed.lib.boundary.values import (
    blank_object,
    borrowed_attribute,
    call_host,
    dict_of,
    has_dict,
    is_tuple,
    put_attribute,
    tuple_slot,
)
from unboxed.lib.chaining import reload_link
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import (
    NULL,
    allocate,
    allocate_items,
    context,
    field,
    get_item,
    initialise,
    initialise_item,
    length,
    load,
    set_item,
    store,
)
from unboxed.runtime.reflection import (
    UNSET,
    comptime,
    field_names,
    field_type,
    gathered,
    is_written,
    type_of,
    unroll,
)
from unboxed.types import INT, ITEMS, Instance, Type, widen
from unboxed.types.machine import Address, Buffer


def _python_name(kind: Type, name: str) -> str:
    return "args" if name == "_args" and issubclass(kind.cls, BaseException) else name


def _is_in_dict(kind: Type, name: str) -> bool:
    descriptor = getattr(kind.cls, _python_name(kind, name), None)
    return not isinstance(descriptor, types.MemberDescriptorType | types.GetSetDescriptorType)


python_name, is_in_dict = comptime(_python_name), comptime(_is_in_dict)
_with_dicts = comptime(
    lambda kinds: tuple(k for k in kinds if k.cls is dict or k.cls.__dictoffset__ != 0)
)
_is_link = comptime(LINKS.__contains__)
_attribute = comptime(lambda kind, name: f"`{kind}.{name}`")


@unchecked
def _own_dict(kind: Any, python: Address) -> Any:
    """The dict to copy an object's attributes from."""
    table = dict_of(kind, python)
    if has_dict(kind) and any_may_change(_with_dicts(gathered("loaded"))) and load(table, int) > 1:
        claim_dict(python, table)
    return table


@unchecked
def stored_attribute(kind: Any, name: Known, at: int, python: Address, table: Address) -> Any:
    """What the object itself holds under a name, borrowed, or null."""
    if is_tuple(kind):
        return load(tuple_slot(python, at), Address) if at < load(python + c.SIZE_AT, int) else NULL
    if not is_in_dict(kind, name):
        return borrowed_attribute(python, python_object(python_name(kind, name)))
    return c.PyDict_GetItemWithError(table, python_object(name)) if has_dict(kind) else NULL


@cold
@unchecked
def _forget(python: Address, name: Address) -> None:
    if cast(c.PyObject_GenericSetAttr(python, name, NULL), int):
        c.PyErr_Clear()


@inlined
def _make_way(native: Any, name: Known, python: Address) -> None:
    _forget(python, python_object(name))


@unchecked
def _replace_in_tuple(python: Address, at: int, value: Any) -> None:
    old = load(tuple_slot(python, at), Address)
    store(tuple_slot(python, at), to_python(value))
    c.Py_DecRef(old)


@inlined
@unchecked
def _write_back_field(native: Any, name: Known, at: Known, python: Address, table: Address) -> None:
    kind = type_of(native)
    if is_written(kind, name):
        value, key = field(native, name), python_object(python_name(kind, name))
        if is_unchanged(value, stored_attribute(kind, name, at, python, table)):
            pass
        elif value is not UNSET:
            put_attribute(python, key, value)
        elif not _is_link(name):  # a link that was never set is Python's to keep
            checked(c.PyObject_GenericSetAttr(python, key, NULL))


@inlined
@unchecked
def _export_field(native: Any, name: Known, at: Known, python: Address) -> None:
    kind, value = type_of(native), field(native, name)
    if value is UNSET:
        # A new object may have been filled once already, for a signal handler to see.
        is_stale = is_written(kind, name) and not isinstance(native, BaseException)
        if is_stale and context().has_reported:
            _forget(python, python_object(name))
    elif is_tuple(kind):
        _replace_in_tuple(python, at, value)
    else:
        put_attribute(python, python_object(python_name(kind, name)), value)


@converter(Instance)
class InstanceConverter(ObjectConverter):
    def create(kind: Any, python: Address) -> Any:
        return allocate(kind)

    def fill(native: Any, python: Address) -> None:
        kind = type_of(native)
        names, table = attribute_names(kind), _own_dict(kind, python)
        for at in unroll(len(names)):
            found = stored_attribute(kind, names[at], at, python, table)
            initialise(native, names[at], from_python(field_type(kind, names[at]), found))

    def reload(native: Any, python: Address) -> None:
        kind = type_of(native)
        names, table = attribute_names(kind), _own_dict(kind, python)
        for at in unroll(len(names)):
            found = stored_attribute(kind, names[at], at, python, table)
            if is_unchanged(field(native, names[at]), found):
                pass
            elif _is_link(names[at]):
                reload_link(native, names[at], found)
            else:
                context().reading = python_object(_attribute(kind, names[at]))
                assign(native, names[at], from_python(field_type(kind, names[at]), found))
                context().reading = NULL

    def shell(native: Any) -> Any:
        if isinstance(native, BaseException | types.SimpleNamespace):
            return blank_object(type(native), type(native))
        if isinstance(native, tuple):
            return call_host(host.blank_tuple, type(native), to_python(_field_count(type(native))))
        return blank_object(type(native))

    def may_change(kind: Any) -> bool:
        for name in unroll(field_names(kind)):
            if is_written(kind, name):
                return True
        return False

    def write_back(native: Any, python: Address) -> None:
        visit_moved(_make_way, native, python)
        visit_in_order(_write_back_field, native, python, dict_of(type_of(native), python))
        visit_moved(drop_rank, native)

    def update(native: Any, python: Address) -> None:
        visit_moved(_make_way, native, python)
        visit_in_order(_export_field, native, python)
        visit_moved(drop_rank, native)
        if _derives_attributes(type_of(native)):
            complete_keys()
            call_python(host.derive_attributes, None, python)


_derives_attributes = comptime(
    lambda kind: issubclass(
        kind.cls, (SystemExit, StopIteration, OSError, UnicodeError, SyntaxError)
    )
)
_field_count = comptime(lambda cls: len(cls._fields))


@converter(tuple)
class TupleConverter(ObjectConverter):
    def create(kind: Any, python: Address) -> Any:
        return allocate_items(kind, load(python + c.SIZE_AT, int))

    def fill(native: Any, python: Address) -> None:
        item = field_type(type_of(native), ITEMS)
        for at in range(length(native)):
            initialise_item(native, at, from_python(item, load(tuple_slot(python, at), Address)))

    def shell(native: Any) -> Any:
        return c.PyTuple_New(length(native))

    def may_change(kind: Any) -> bool:
        return False

    def update(native: Any, python: Address) -> None:
        for at in range(length(native)):
            _replace_in_tuple(python, at, get_item(native, at))


@observer_for(list)
def _observe_list(observer: Observer, items: list[Any], place: Place) -> Type:
    kind, new = observer.container(items, place)
    buffer = observer.instance_at((kind.cls, *place), Buffer)
    widen(kind.field("_size"), INT)
    widen(kind.field("_items"), buffer)
    observer.hold(buffer, ITEMS, items if new else (), (*place, ITEMS))
    return kind


@unchecked
def list_item(python: Address, at: int) -> Any:
    if at >= load(python + c.SIZE_AT, int):
        return NULL
    return load(load(python + c.LIST_ITEMS_AT, Address) + 8 * at, Address)


@converter(list)
class ListConverter(ObjectConverter):
    def create(kind: Any, python: Address) -> Any:
        size = load(python + c.SIZE_AT, int)
        return allocate(kind, _size=size, _items=allocate_items(field_type(kind, "_items"), size))

    def fill(native: Any, python: Address) -> None:
        items = native._items
        for at in range(native._size):
            initialise_item(
                items, at, from_python(field_type(type_of(items), ITEMS), list_item(python, at))
            )

    def reload(native: Any, python: Address) -> None:
        context().sync_work += native._size >> 4
        if native._size != load(python + c.SIZE_AT, int):
            return replace_contents(native, python)
        items = native._items
        for at in range(native._size):
            found = list_item(python, at)
            if not is_unchanged(get_item(items, at), found):
                set_item(items, at, from_python(field_type(type_of(items), ITEMS), found))

    def shell(native: Any) -> Any:
        return c.PyList_New(0)

    def may_change(kind: Any) -> Any:
        return (
            is_written(kind, "_size")
            or is_written(kind, "_items")
            or is_written(field_type(kind, "_items"), ITEMS)
        )

    def update(native: Any, python: Address) -> None:
        for at in range(native._size):
            value, old = get_item(native._items, at), list_item(python, at)
            if old == NULL:
                item = to_python(value)
                status = c.PyList_Append(python, item)
                c.Py_DecRef(item)
                checked(status)
            elif not is_unchanged(value, old):
                checked(c.PyList_SetItem(python, at, to_python(value)))
        if load(python + c.SIZE_AT, int) > native._size:
            checked(c.PyList_SetSlice(python, native._size, load(python + c.SIZE_AT, int), NULL))
