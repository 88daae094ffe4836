"""The slots and the hook of a `jit` class, by which an instance stands in for its native twin.

While it does, it holds none of its fields.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import inlined, unchecked
from unboxed.layouts.heap import Home
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object, shared
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, scratch, store
from unboxed.runtime.reflection import UNSET, unroll
from unboxed.runtime.stacks import WORD
from unboxed.runtime.unwinding import take_error
from unboxed.types.machine import I32, Address

# Where a class keeps its function for setting attributes, and its bases.
_SET_AT, _BASES_AT = 152, 336

_generic_attribute = extern("PyObject_GenericGetAttr", Address)
_python_is_running = extern("Py_IsInitialized", I32)
_report_unraisable = extern("PyErr_WriteUnraisable")


@unchecked
def _home_of(instance: Address) -> Address:
    """Borrowed, or null if the instance is not away."""
    homes = c.PyObject_GetAttr(python_object(host.Resident), python_object("homes"))
    key = NULL if homes == NULL else c.PyLong_FromLongLong(bitcast(instance, int))
    owner: Address = NULL if key == NULL else c.PyDict_GetItemWithError(homes, key)
    c.Py_DecRef(homes)
    c.Py_DecRef(key)
    return owner


@unchecked
def _may_be_field(name: Address) -> Any:
    names = c.PyObject_GetAttr(python_object(host.Resident), python_object("names"))
    is_among = names != NULL and cast(c.PySet_Contains(names, name), int) > 0
    c.Py_DecRef(names)
    c.PyErr_Clear()  # at exit, the class may have been emptied
    return is_among


@unchecked
def _access(owner: Address, instance: Address, name: Address, given: Address) -> Address:
    """What the port of a handle's home gives. If null, Python finds out what else to do."""
    place = NULL if owner == NULL else c.PyObject_GetAttr(owner, python_object("place"))
    result: Address = NULL
    if place != NULL:
        port = bitcast(c.PyLong_AsVoidPtr(place), Home).access
        result = c.PyObject_Vectorcall(port, _vector(instance, name, given), 3, NULL)
    c.Py_DecRef(place)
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
            if (done := _access(_home_of(instance), instance, name, value)) != NULL:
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
    owner, error = _home_of(instance) if _may_be_field(name) else NULL, NULL
    is_ordinary = owner == NULL
    for whole in unroll(host.NEED_ALL_FIELDS):
        is_ordinary = is_ordinary and name != python_object(whole)
    if is_ordinary:
        found: Address = _generic_attribute(instance, name)
        if found != NULL:
            return found
        error = take_error()
    elif (value := _access(owner, instance, name, python_object(UNSET))) != NULL:
        return value
    vector = _vector(instance, name, python_object(None) if error == NULL else error)
    result: Address = c.PyObject_Vectorcall(host.resident_attribute, vector, 3, NULL)
    c.Py_DecRef(error)
    return result


@shared
def resident_dies(instance: Address) -> None:
    if _python_is_running() == 0:
        return  # at exit, the function that this calls may have been freed
    saved = scratch(4 * WORD)
    c.PyErr_Fetch(saved, saved + WORD, saved + 2 * WORD)
    store(saved + 3 * WORD, instance)
    result = c.PyObject_Vectorcall(host.resident_dies, saved + 3 * WORD, 1, NULL)
    if result == NULL:
        _report_unraisable(NULL)
    c.Py_DecRef(result)
    c.PyErr_Restore(
        load(saved, Address), load(saved + WORD, Address), load(saved + 2 * WORD, Address)
    )
