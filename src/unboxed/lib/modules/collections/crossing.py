"""The collections on their way to and from Python."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import observer_for, unchecked
from unboxed.lib.boundary.core import (
    ObjectConverter,
    checked,
    converter,
    from_python,
    is_unchanged,
    replace_contents,
    to_python,
)
from unboxed.lib.boundary.cpython import call_method, call_python
from unboxed.lib.boundary.dicts import DictConverter, observe_table
from unboxed.lib.boundary.values import borrowed_attribute, put_attribute
from unboxed.lib.containers.crossing import listed, listed_count, listed_item
from unboxed.lib.modules.collections.deques import COUNTERS, item_at, new_deque
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object
from unboxed.runtime.memory import initialise, initialise_item, length
from unboxed.runtime.reflection import field_type, is_written, type_of
from unboxed.types import INT, ITEMS, Type, widen
from unboxed.types.machine import Address, Buffer

PyLong_AsLongLong = extern("PyLong_AsLongLong", int)


@observer_for(Counter, OrderedDict, defaultdict)
def _observe_mapping(observer: Observer, table: Any, place: Place) -> Type:
    kind: Any = observe_table(observer, table, table.items(), place)
    if isinstance(table, defaultdict):
        observer.hold(kind, "_factory", [table.default_factory], (*place, "_factory"))
    return kind  # type: ignore[no-any-return]


@converter(Counter)
class CounterConverter(DictConverter):
    def shell(native: Any) -> Any:
        return c.PyObject_CallNoArgs(type(native))


@unchecked
def _factory_of(python: Address) -> Any:
    return borrowed_attribute(python, python_object("default_factory"))


@converter(defaultdict)
class DefaultDictConverter(CounterConverter):
    def fill(native: Any, python: Address) -> None:
        kind = field_type(type_of(native), "_factory")
        initialise(native, "_factory", from_python(kind, _factory_of(python)))
        DictConverter.fill(native, python)

    def reload(native: Any, python: Address) -> None:
        kind = field_type(type_of(native), "_factory")
        native._factory = from_python(kind, _factory_of(python))
        DictConverter.reload(native, python)

    def may_change(kind: Any) -> Any:
        return DictConverter.may_change(kind) or is_written(kind, "_factory")

    def update(native: Any, python: Address) -> None:
        if not is_unchanged(native._factory, _factory_of(python)):
            put_attribute(python, python_object("default_factory"), native._factory)
        DictConverter.update(native, python)


@unchecked
def _same_keys(a: Address, b: Address) -> Any:
    """The very same objects, since an equal key may have taken another's place."""
    first, second = listed(a), listed(b)
    same = listed_count(first) == listed_count(second)
    for at in range(listed_count(first) if same else 0):
        same = same and listed_item(first, at) == listed_item(second, at)
    c.Py_DecRef(first)
    c.Py_DecRef(second)
    return same


@converter(OrderedDict)
class OrderedDictConverter(CounterConverter):
    """CPython keeps the order apart from the dict, so the work is done on a plain copy."""

    def fill(native: Any, python: Address) -> None:
        plain = call_python(dict, Address, python)
        try:
            DictConverter.fill(native, plain)
        finally:
            c.Py_DecRef(plain)

    def update(native: Any, python: Address) -> None:
        plain = call_python(dict, Address, python)
        try:
            DictConverter.update(native, plain)
            if not _same_keys(python, plain):
                c.Py_DecRef(call_method("clear", python))
            c.Py_DecRef(call_method("update", python, plain))
        finally:
            c.Py_DecRef(plain)


@observer_for(deque)
def _observe_deque(observer: Observer, items: deque[Any], place: Place) -> Type:
    kind, new = observer.container(items, place)
    buffer = observer.instance_at((deque, *place), Buffer)
    for name in COUNTERS:
        widen(kind.field(name), INT)
    widen(kind.field("_items"), buffer)
    observer.hold(buffer, ITEMS, items if new else (), (*place, ITEMS))
    return kind


@unchecked
def _holds_the_same(native: Any, python: Address) -> Any:
    items, at = listed(python), 0
    same = listed_count(items) == native._size
    while same and at < native._size:
        same, at = is_unchanged(item_at(native, at), listed_item(items, at)), at + 1
    c.Py_DecRef(items)
    return same


@converter(deque)
class DequeConverter(ObjectConverter):
    def create(kind: Any, python: Address) -> Any:
        size = checked(c.PyObject_Size(python))
        limit = checked(c.PyObject_GetAttr(python, python_object("maxlen")))
        bound = -1 if limit == python_object(None) else PyLong_AsLongLong(limit)
        c.Py_DecRef(limit)
        return new_deque(kind, size, bound)

    def fill(native: Any, python: Address) -> None:
        kind, items = field_type(type_of(native._items), ITEMS), listed(python)
        try:
            size = min(listed_count(items), length(native._items))
            for at in range(size):
                initialise_item(native._items, at, from_python(kind, listed_item(items, at)))
            initialise(native, "_head", 0)
            initialise(native, "_size", size)
        finally:
            c.Py_DecRef(items)

    def reload(native: Any, python: Address) -> None:
        """A loop over the deque carries on if nothing has changed, and otherwise stops."""
        if not _holds_the_same(native, python):
            changes = native._changes
            replace_contents(native, python)
            native._changes = changes + 1

    def shell(native: Any) -> Any:
        return call_python(deque, Address, (), native.maxlen)

    def may_change(kind: Any) -> Any:
        return is_written(kind, "_size") or is_written(field_type(kind, "_items"), ITEMS)

    def update(native: Any, python: Address) -> None:
        if _holds_the_same(native, python):
            return
        items = checked(c.PyList_New(native._size))
        try:
            for at in range(native._size):
                c.PyList_SetItem(items, at, to_python(item_at(native, at)))
            c.Py_DecRef(call_method("clear", python))
            c.Py_DecRef(call_method("extend", python, items))
        finally:
            c.Py_DecRef(items)
