"""Runs of numbers and strings, on their way to and from a function of CPython that keeps none."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import unchecked
from unboxed.lib.boundary.core import checked, from_python, own, release, to_python
from unboxed.lib.containers.crossing import listed, listed_count, listed_item
from unboxed.runtime import c
from unboxed.types.machine import Address


@unchecked
def python_list(values: Any) -> Any:
    """An argument for `call_python`."""
    items = own(checked(c.PyList_New(0)))
    for value in values:
        item = to_python(value)
        status = c.PyList_Append(items._object, item)
        c.Py_DecRef(item)
        checked(status)
    return items


@unchecked
def list_from(python: Address, kind: Any, read: Any = from_python) -> Any:
    """`read(kind, item)` for each item of a borrowed iterable."""
    items, values = own(listed(python)), []
    for at in range(listed_count(items._object)):
        values.append(read(kind, listed_item(items._object, at)))
    release(items)
    return values


@unchecked
def take_list(python: Address, kind: Any, read: Any = from_python) -> Any:
    """As `list_from`, using up a new reference."""
    try:
        return list_from(python, kind, read)
    finally:
        c.Py_DecRef(python)
