"""The slots and the hook of a `jit` class, by which an instance stands in for its native twin.

While it does, it holds none of its fields.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import Known, inlined, outlined, unchecked
from unboxed.layouts.heap import Home
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object, shared
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, scratch, store
from unboxed.runtime.reflection import UNSET, unroll
from unboxed.runtime.stacks import WORD
from unboxed.runtime.unwinding import take_error
from unboxed.types.machine import Address

# Where a class keeps its function for setting attributes, and its bases.
_SET_AT, _BASES_AT = 152, 336

_generic_attribute = extern("PyObject_GenericGetAttr", Address)


@unchecked
def _find(table: Known, key: Address) -> Address:
    """What a table of `host.Resident` holds, or null. At exit, the class may have been emptied."""
    found = c.PyType_Lookup(python_object(host.Resident), python_object(table))
    return NULL if found == NULL or key == NULL else c.PyDict_GetItemWithError(found, key)  # type: ignore[no-any-return]


@outlined
@unchecked
def _home_of(instance: Address, name: Address) -> Any:
    """The record of its home. Null if the instance is not away, or no home has such a field."""
    if (place := _find("names", name)) == NULL:
        return NULL
    home = c.PyLong_AsVoidPtr(place)
    if bitcast(home, Home).last_handle == instance:
        return home
    key = c.PyLong_FromLongLong(bitcast(instance, int))
    owner = _find("homes", key)
    place = NULL if owner == NULL else c.PyObject_GetAttr(owner, python_object("place"))
    home = NULL if place == NULL else c.PyLong_AsVoidPtr(place)
    c.Py_DecRef(key)
    c.Py_DecRef(place)
    return home


@unchecked
def _access(home: Address, instance: Address, name: Address, given: Address) -> Address:
    """What the port of a handle's home gives. If null, Python finds out what else to do."""
    result: Address = NULL
    if home != NULL:
        port = bitcast(home, Home).access
        result = c.PyObject_Vectorcall(port, _vector(instance, name, given), 3, NULL)
    if result == NULL:
        c.PyErr_Clear()
    elif result == python_object(UNSET):
        c.Py_DecRef(result)
        return NULL  # type: ignore[no-any-return]
    return result


@inlined
@unchecked
def _vector(*objects: Any) -> Any:
    vector = scratch(len(objects) * WORD)
    for at in unroll(len(objects)):
        store(vector + at * WORD, objects[at])
    return vector


@shared
def resident_assign(hook: Address, arguments: Address, flags: int, keywords: Address) -> Address:
    """The vectorcall function of `bridge.resident.classes.Assigning`."""
    count = flags & host.ARGUMENT_COUNT
    if count == 3 and keywords == NULL:
        instance, name = load(arguments, Address), load(arguments + WORD, Address)
        value = load(arguments + 2 * WORD, Address)
        if _is_routine(hook, instance, name, value):
            if (done := _access(_home_of(instance, name), instance, name, value)) != NULL:
                return done
    method = c.PyObject_GetAttr(hook, python_object("assign"))
    result: Address = NULL
    if method != NULL:
        result = c.PyObject_Vectorcall(method, arguments, count, keywords)
    c.Py_DecRef(method)
    return result


@unchecked
def _is_routine(hook: Address, instance: Address, name: Address, value: Address) -> Any:
    cls = load(instance + c.TYPE_AT, Address)
    is_text = load(name + c.TYPE_AT, Address) == python_object(str)
    if cls != load(hook + host.CALLEE_AT, Address) or not is_text:
        return False
    bases, plain = load(cls + _BASES_AT, Address), load(python_object(object) + _SET_AT, Address)
    for at in range(load(bases + c.SIZE_AT, int)):  # one may have been given a `__setattr__` since
        if load(load(bases + (c.TUPLE_ITEMS_AT + WORD * at), Address) + _SET_AT, Address) != plain:
            return False
    taken = c.PyDict_GetItemWithError(load(load(hook + host.VARIANTS_AT, Address), Address), name)
    return (
        taken != NULL and cast(c.PySet_Contains(taken, load(value + c.TYPE_AT, Address)), int) > 0
    )


@shared
def resident_attribute(instance: Address, name: Address) -> Address:
    home, error = _home_of(instance, name), NULL
    is_ordinary = home == NULL
    for whole in unroll(host.NEED_ALL_FIELDS):
        is_ordinary = is_ordinary and name != python_object(whole)
    if is_ordinary:
        found: Address = _generic_attribute(instance, name)
        if found != NULL:
            return found
        error = take_error()
    elif (value := _access(home, instance, name, python_object(UNSET))) != NULL:
        return value
    vector = _vector(instance, name, python_object(None) if error == NULL else error)
    result: Address = c.PyObject_Vectorcall(host.resident_attribute, vector, 3, NULL)
    c.Py_DecRef(error)
    return result


@shared
def resident_dies(instance: Address) -> None:
    if c.Py_IsInitialized() == 0:
        return  # at exit, the function that this calls may have been freed
    saved = scratch(4 * WORD)
    c.PyErr_Fetch(saved, saved + WORD, saved + 2 * WORD)
    store(saved + 3 * WORD, instance)
    result = c.PyObject_Vectorcall(host.resident_dies, saved + 3 * WORD, 1, NULL)
    if result == NULL:
        c.PyErr_WriteUnraisable(NULL)
    c.Py_DecRef(result)
    c.PyErr_Restore(
        load(saved, Address), load(saved + WORD, Address), load(saved + 2 * WORD, Address)
    )
