"""Keeps alive what stored pointers point to.

ctypes keeps such things in a dict that belongs to the outermost object, and shares that dict when
an object is copied. We add to the same dict, so what compiled code links stays linked in Python.
"""

from __future__ import annotations

import ctypes
from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.layouts.heap import KIND_AT, Foreign
from unboxed.lib.boundary.core import checked, class_at, new_reference, own, to_python
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.ctypes import classes
from unboxed.lib.modules.ctypes.lengths import room_for
from unboxed.lib.modules.ctypes.views import at_address, link, make_view
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import bitcast, mul, shl
from unboxed.runtime.memory import NULL, context, keep, kind_number, load, offset, store
from unboxed.runtime.reflection import comptime, fatal
from unboxed.runtime.stacks import load_int
from unboxed.types.machine import U16, Address

# Where a ctypes object has the object that it is part of, its index there, and what it keeps alive.
_BASE_AT, _INDEX_AT, _OBJECTS_AT = 32, 56, 64
_ADDRESS_BITS, _POINTER_SIZE = 48, ctypes.sizeof(ctypes.c_void_p)
_HIGH_INDEX, _SCATTER = 1 << 30, 0x9E3779B1


holds_pointers = comptime(classes.holds_pointers)


@unchecked
def is_foreign(owner: Any) -> Any:
    return load_int(offset(owner, KIND_AT), U16) == kind_number(Foreign)


@inlined
@unchecked
def python_owner(value: Any) -> Any:
    """The Python object that keeps the bytes of `value` alive, and in their place."""
    link()
    if not is_foreign(value._c_owner):
        fatal(BufferError, "the address of a buffer that compiled code owns cannot be kept")
    return bitcast(value._c_owner, Foreign)._object


@inlined
@unchecked
def hold_for_call(value: Any) -> None:
    """In CPython a variable may hold it long after its last use, which is all that we go by."""
    _hold_for_call(python_owner(value))
    keep(value)


@inlined
@unchecked
def hold_target(parent: Any, at: Address, target: Any) -> None:
    """The pointer at `at` is about to point to what `target` keeps alive."""
    if not isinstance(target, classes.Pointer):
        hold_for_call(target)
    _hold(_holder(parent), at, _POINTER_SIZE, python_owner(target))
    keep(parent)
    keep(target)


@inlined
@unchecked
def hold_like(parent: Any, at: Address, size: int, original: Any) -> None:
    """The bytes at `at` are about to be a copy of `original`, and point where it does."""
    link()
    if not original._c_borrowed:  # or else it keeps nothing alive
        _hold(_holder(parent), at, size, python_owner(original))
    keep(parent)
    keep(original)


@inlined
@unchecked
def hold_bytes(parent: Any, at: Address, text: bytes) -> Any:
    """Gives the address to store."""
    holder = _holder(parent)
    python = to_python(text)
    _hold(holder, at, _POINTER_SIZE, python)
    c.Py_DecRef(python)
    keep(parent)
    return bitcast(python + c.BYTES_AT, int)


@inlined
@unchecked
def _holder(parent: Any) -> Any:
    if parent._c_borrowed:
        fatal(BufferError, "a pointer cannot be stored in a buffer, which keeps nothing alive")
    return python_owner(parent)


@unchecked
def _outermost(python: Address) -> Any:
    while load(python + _BASE_AT, Address) != NULL:
        python = load(python + _BASE_AT, Address)
    return python


@outlined
@unchecked
def _hold(holder: Address, at: Address, size: int, python: Address) -> None:
    """This lets go of whatever we last held for the same bytes."""
    root = _outermost(holder)
    objects = load(root + _OBJECTS_AT, Address)
    if objects == NULL or class_at(objects) != python_object(dict):
        single, objects = objects, checked(c.PyDict_New())
        if single != NULL:
            _file(objects, 0, single)
            c.Py_DecRef(single)
        store(root + _OBJECTS_AT, objects)
    _file(objects, bitcast(at, int) ^ shl(size, _ADDRESS_BITS), python)


@unchecked
def _held() -> Any:
    state = context()
    if state.held == NULL:
        state.held, state.needs_reset = checked(c.PyDict_New()), 1
    return state.held


@outlined
@unchecked
def _hold_for_call(python: Address) -> None:
    _file(_held(), bitcast(python, int), python)


@outlined
@unchecked
def lasting_text(text: bytes) -> Any:
    """A view of a Python copy that lasts for the call. Equal texts have the same copy."""
    copy = own(to_python(text))
    python = checked(c.PyDict_SetDefault(_held(), copy._object, copy._object))
    keep(copy)
    return make_view(ctypes.c_char, own(new_reference(python)), python + c.BYTES_AT, True)


@unchecked
def _file(objects: Address, number: int, python: Address) -> None:
    key = checked(c.PyLong_FromLongLong(number))
    status = c.PyDict_SetItem(objects, key, python)
    c.Py_DecRef(key)
    checked(status)


@unchecked
def child_of(base: Address, cls: Any, data: Address) -> Any:
    """A new Python object that is part of `base`, which keeps alive what is stored through it."""
    child = call_python(at_address, Address, cls, bitcast(data, int))
    store(child + _BASE_AT, new_reference(base))
    # ctypes files what is stored under this index, so it must differ from that of any field.
    index = bitcast(data, int) ^ mul(room_for(cls), _SCATTER)
    store(child + _INDEX_AT, _HIGH_INDEX | index & _HIGH_INDEX - 1)
    return child
