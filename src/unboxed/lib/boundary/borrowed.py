"""Reads a list or a dict where Python has it, so that a short call need not copy it all.

The native object has only a size and the Python object's address. Each function here takes the
place of one that would use the copy, in the programs that `borrowing` chooses.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined, unchecked
from unboxed.lib.boundary.core import from_python, mismatch, to_python
from unboxed.lib.boundary.dicts import DictConverter
from unboxed.lib.boundary.objects import ListConverter, list_item
from unboxed.lib.boundary.pairs import fill_loads, finish_loads, pairs
from unboxed.lib.boundary.variables import holds_written_variable
from unboxed.lib.containers.dicts import DictMethods
from unboxed.lib.containers.lists import ListMethods
from unboxed.lib.containers.tables import missing_key
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime import c
from unboxed.runtime.machine import position
from unboxed.runtime.memory import NULL, allocate, context, load
from unboxed.runtime.reflection import field_type, gather, raise_pending, type_of
from unboxed.types import ITEMS
from unboxed.types.machine import Address


@unchecked
def _create(kind: Any, python: Address) -> Any:
    """A list and a dict keep their sizes in the same place. The pair keeps it alive."""
    gather("borrowed", kind)
    if holds_written_variable(python):  # as `globals()` does, whose items would be out of date
        mismatch()
    return allocate(kind, _size=load(python + c.SIZE_AT, int), _python=python)


def _copy_nothing(native: Any, python: Address) -> None:
    pass


def _index_nothing(native: Any) -> None:
    pass


def _never_changes(kind: Any) -> bool:
    return False


@outlined
@unchecked
def _bring_in(kind: Any, python: Address) -> Any:
    """As if it had come with the arguments. One of another type has the call start again."""
    start, state = pairs(), context()
    value = from_python(kind, python)
    fill_loads(start)
    finish_loads(start)
    state.settled = state.filled = pairs()
    return value


@unchecked
def _item_at(items: Any, index: Any) -> Any:
    at = position(as_index(index), items._size, "list index out of range")
    kind = field_type(field_type(type_of(items), "_items"), ITEMS)
    return _bring_in(kind, list_item(items._python, at))


@unchecked
def _look_up(table: Any, key: Any) -> Any:
    python = to_python(key)
    found = c.PyDict_GetItemWithError(table._python, python)
    c.Py_DecRef(python)
    if found == NULL and c.PyErr_Occurred() != NULL:
        raise_pending()
    return found


@unchecked
def _value_from(table: Any, python: Address) -> Any:
    entry = field_type(field_type(type_of(table), "_entries"), ITEMS)
    return _bring_in(field_type(entry, "2"), python)


def _contains(table: Any, key: Any) -> Any:
    return _look_up(table, key) != NULL


def _value_for(table: Any, key: Any) -> Any:
    found = _look_up(table, key)
    return missing_key(key) if found == NULL else _value_from(table, found)


def _get(table: Any, key: Any, default: Any) -> Any:
    found = _look_up(table, key)
    return default if found == NULL else _value_from(table, found)


#: The methods that a program may call on what is borrowed, and then the steps of conversion.
READERS: dict[Any, Any] = {
    ListMethods.__getitem__: _item_at,
    DictMethods.__contains__: _contains,
    DictMethods.__getitem__: _value_for,
    DictMethods.get: _get,
}
STEPS: dict[Any, Any] = {
    **dict.fromkeys((ListConverter.create, DictConverter.create), _create),
    **dict.fromkeys((ListConverter.fill, DictConverter.fill), _copy_nothing),
    **dict.fromkeys((ListConverter.update, DictConverter.update), _copy_nothing),
    **dict.fromkeys((ListConverter.may_change, DictConverter.may_change), _never_changes),
    DictConverter.finish: _index_nothing,
}
