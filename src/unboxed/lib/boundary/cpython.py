"""Calls a Python function from library code, for cold paths that must match CPython exactly."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import Known, outlined, outside, unchecked
from unboxed.layouts.heap import Foreign, machine_type
from unboxed.lib.boundary.core import checked, from_python, new_reference, to_python
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.memory import NULL, context, load, scratch, store
from unboxed.runtime.reflection import comptime, unroll
from unboxed.runtime.signals import call_listening
from unboxed.runtime.unwinding import python_text
from unboxed.types import Type
from unboxed.types.machine import Address

_as_type = comptime(lambda named: named if isinstance(named, Type) else machine_type(named))


@outlined
@unchecked
@outside("python")
def call_python(function: Known, result: Any, *args: Any) -> Any:
    """`function(*args)`, which must give a value of the class or type `result`.

    A string names a method of the first argument. The arguments and the result must be values
    with no identity, such as numbers and strings. An `Address` is a borrowed object as an argument,
    and a new reference as the result.
    """
    vector = scratch(8 * len(args) + 8)
    for at in unroll(len(args)):
        store(vector + 8 * at, _argument(args[at]))
    returned = _call(function, vector, len(args))
    for at in unroll(len(args)):
        c.Py_DecRef(load(vector + 8 * at, Address))
    if result is Address:
        return checked(returned)
    checked(returned)
    try:
        return from_python(_as_type(result), returned)
    finally:
        c.Py_DecRef(returned)


@unchecked
def call_method(name: Known, *python: Address) -> Any:
    """Call a method of the first object. All are borrowed, and the result is a new reference.

    Unlike `call_python`, this converts nothing and does not listen for signal handlers.
    """
    vector = scratch(8 * len(python))
    for at in unroll(len(python)):
        store(vector + 8 * at, python[at])
    return checked(c.PyObject_VectorcallMethod(python_object(name), vector, len(python), NULL))


@unchecked
def _call(function: Known, vector: Address, count: int) -> Any:
    if isinstance(function, str):
        method = c.PyObject_GetAttr(load(vector, Address), python_object(function))
        returned = NULL if method == NULL else _call(method, vector + 8, count - 1)
        c.Py_DecRef(method)
        return returned
    if is_isolated():
        return c.PyObject_Vectorcall(function, vector, count, NULL)
    callee = function if isinstance(function, Address) else python_object(function)
    return call_listening(context(), callee, vector, count)


@unchecked
def _argument(value: Any) -> Any:
    if isinstance(value, Foreign):
        return new_reference(value._object)
    if type(value) is str:  # a long one would be paired, and so be kept until the call ends
        return checked(python_text(value))
    return new_reference(value) if isinstance(value, Address) else to_python(value)
