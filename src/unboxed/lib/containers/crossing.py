"""Sets, ranges and slices as constants, and on their way to and from Python."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import Known, constant_for, observer_for, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import (
    ValueConverter,
    checked,
    class_at,
    converter,
    from_python,
    is_unchanged,
    to_python,
)
from unboxed.lib.boundary.cpython import call_method, call_python
from unboxed.lib.boundary.dicts import TableConverter, load_entry, observe_table
from unboxed.lib.boundary.pairs import complete_keys
from unboxed.lib.boundary.values import RecordConverter, borrowed_attribute
from unboxed.lib.containers import tables
from unboxed.lib.containers.dicts import ITEMS, KEYS, VALUES
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object
from unboxed.runtime.memory import NULL, get_item, initialise, load, record
from unboxed.runtime.reflection import comptime, field_type, unroll
from unboxed.types import INT, Record, Static, Type, widen
from unboxed.types.machine import I32, Address

PyFrozenSet_New = extern("PyFrozenSet_New", Address)
PySequence_List = extern("PySequence_List", Address)
PySet_Add = extern("PySet_Add", I32)
PySet_Discard = extern("PySet_Discard", I32)
PySet_New = extern("PySet_New", Address)

_BOUNDS = ("start", "stop", "step")


@unchecked
def listed(python: Address) -> Any:
    """A new Python list of an iterable's items, which the caller must drop."""
    return checked(PySequence_List(python))


@unchecked
def listed_count(items: Address) -> Any:
    return load(items + c.SIZE_AT, int)


@unchecked
def listed_item(items: Address, at: int) -> Any:
    return load(load(items + c.LIST_ITEMS_AT, Address) + 8 * at, Address)


@observer_for(set, frozenset)
def _observe_set(observer: Observer, members: Any, place: Place) -> Type:
    kind = observe_table(observer, members, ((member, None) for member in members), place)
    if isinstance(members, frozenset):
        widen(kind.field("_hash"), INT)  # type: ignore[attr-defined]
    return kind


@unchecked
def _add_members(native: Any, number: int, python: Address) -> None:
    while (number := tables.next_entry(native, number)) < native._used:
        member = to_python(get_item(native._entries, number)[1])
        complete_keys()
        status = PySet_Add(python, member)
        c.Py_DecRef(member)
        checked(status)
        number += 1


@converter(set)
class SetConverter(TableConverter):
    def fill(native: Any, python: Address) -> None:
        members = listed(python)
        try:
            tables.make_room(native, listed_count(members))
            for at in range(listed_count(members)):
                load_entry(native, listed_item(members, at), python_object(None))
        finally:
            c.Py_DecRef(members)

    def shell(native: Any) -> Any:
        return PySet_New(NULL)

    def update(native: Any, python: Address) -> None:
        """The members that came in, and have stayed, are still first and in the same order."""
        members, number = listed(python), native._first
        try:
            for at in range(listed_count(members)):
                old = listed_item(members, at)
                if number < native._used and is_unchanged(
                    get_item(native._entries, number)[1], old
                ):
                    number = tables.next_entry(native, number + 1)
                else:
                    checked(PySet_Discard(python, old))
        finally:
            c.Py_DecRef(members)
        _add_members(native, number, python)


@converter(frozenset)
class FrozenSetConverter(SetConverter):
    def create(kind: Any, python: Address) -> Any:
        native = SetConverter.create(kind, python)
        initialise(native, "_hash", 0)
        return native

    def shell(native: Any) -> Any:
        """It is filled at once, since CPython allows that only while nothing else holds it."""
        python = checked(PyFrozenSet_New(NULL))
        _add_members(native, 0, python)
        return python

    def may_change(kind: Any) -> bool:
        return False

    def update(native: Any, python: Address) -> None:
        pass

    reload = update


@converter(*KEYS, *VALUES, *ITEMS)
class ViewConverter(ValueConverter):
    """A view goes out as a view of its dict's twin. None comes in."""

    def accepts(kind: Any, python: Address) -> bool:
        return False

    def export(view: Any) -> Any:
        table = to_python(view._table)
        python = call_method(_view_method(type(view)), table)
        c.Py_DecRef(table)
        return python


_view_method = comptime(lambda cls: cls.__name__.partition("_")[2])


@constant_for(range, slice)
def _constant_span(t: Translator, span: Any) -> Value:
    return t.call(static(type(span)), [t.constant(getattr(span, name)) for name in _BOUNDS])


@observer_for(slice)
def _observe_slice(observer: Observer, part: slice, place: Place) -> Type:
    bounds = (observer.type_of(getattr(part, name), (*place, name)) for name in _BOUNDS)
    return Record(slice, _BOUNDS, tuple(bounds))


@observer_for(range)
def _observe_range(observer: Observer, span: range, place: Place) -> Type:
    return Record(range, (*_BOUNDS, "_unit_static"), (INT, INT, INT, Static(int(span.step == 1))))


@converter(slice)
class SliceConverter(RecordConverter):
    def export(span: Any) -> Any:
        return call_python(type(span), Address, span.start, span.stop, span.step)


_unit_of = comptime(lambda kind: kind.items[-1].value)


@unchecked
def _bound(kind: Any, python: Address, name: Known) -> Any:
    return from_python(field_type(kind, name), borrowed_attribute(python, python_object(name)))


@converter(range)
class RangeConverter(ValueConverter):
    export = SliceConverter.export

    def accepts(kind: Any, python: Address) -> Any:
        if class_at(python) != python_object(range):
            return False
        return _unit_of(kind) == 0 or _unit_of(kind) == _bound(kind, python, "step")

    def load(kind: Any, python: Address) -> Any:
        start, stop = _bound(kind, python, "start"), _bound(kind, python, "stop")
        step = _bound(kind, python, "step")
        return record(range, start=start, stop=stop, step=step, _unit_static=_unit_of(kind))

    def is_same(span: Any, python: Address) -> bool:
        for name in unroll(_BOUNDS):
            if not is_unchanged(
                getattr(span, name), borrowed_attribute(python, python_object(name))
            ):
                return False
        return True
