"""The two slots that a `jit` class is given, so that an instance can stand in for its native twin.

While it does, each of its fields holds the marker UNSET.
"""

from __future__ import annotations

from unboxed import host
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object, shared
from unboxed.runtime.memory import NULL, load, scratch, store
from unboxed.runtime.reflection import UNSET, unroll
from unboxed.runtime.stacks import WORD
from unboxed.runtime.unwinding import take_error
from unboxed.types.machine import Address

_generic_attribute = extern("PyObject_GenericGetAttr", Address)
_report_unraisable = extern("PyErr_WriteUnraisable")


@shared
def resident_attribute(instance: Address, name: Address) -> Address:
    found: Address = _generic_attribute(instance, name)
    is_ordinary = found != NULL and found != python_object(UNSET)
    for whole in unroll(host.NEED_ALL_FIELDS):
        is_ordinary = is_ordinary and name != python_object(whole)
    if is_ordinary:
        return found
    error = take_error() if found == NULL else NULL
    vector = scratch(3 * WORD)
    store(vector, instance)
    store(vector + WORD, name)
    store(vector + 2 * WORD, python_object(None) if error == NULL else error)
    result: Address = c.PyObject_Vectorcall(host.resident_attribute, vector, 3, NULL)
    c.Py_DecRef(found)
    c.Py_DecRef(error)
    return result


@shared
def resident_dies(instance: Address) -> None:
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
