"""Loads and stores the globals, cells and class attributes that are not compiled in."""

from __future__ import annotations

import sys
from types import CellType, FunctionType
from typing import Any

from unboxed.frontend.registry import Known, cold, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.host import Mismatch, is_installed, read_binding
from unboxed.ir import ops
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import (
    checked,
    class_at,
    from_python,
    is_unchanged,
    new_reference,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.functions import CallLessons
from unboxed.lib.boundary.pairs import fill_loads, pairs
from unboxed.lib.boundary.values import borrowed_attribute, tuple_slot
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.likeness import part, real_function
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, allocate, context, field, initialise, load, store
from unboxed.runtime.reflection import (
    UNSET,
    fatal,
    field_names,
    field_type,
    gathered,
    unroll,
)
from unboxed.types import POINTER, Static
from unboxed.types.machine import Address


@intrinsic
def _globals_type(t: Translator) -> Value:
    return static(t.program.globals)


@intrinsic
def _holder_class(t: Translator, name: Value) -> Value:
    holder = t.program.variables[t.known(name)].holder
    return static(dict if isinstance(holder, dict) else type(holder))


@intrinsic
def _key(t: Translator, name: Value) -> Value:
    return python_object.expand(t, t.constant(t.program.variables[t.known(name)].name))  # type: ignore[no-any-return]


def _stand_in_for(t: Translator, name: Value) -> Any:
    lessons, holder = t.program.lessons, t.program.variables[t.known(name)].holder
    return lessons.cell_owner(holder) if isinstance(lessons, CallLessons) else None


@intrinsic
def _is_of_stand_in(t: Translator, name: Value) -> Value:
    return t.constant(_stand_in_for(t, name) is not None)


@intrinsic
def _holder(t: Translator, name: Value) -> Value:
    if found := _stand_in_for(t, name):
        return t.call(static(_real_cell), [static(found[0]), t.constant(found[1])])
    return t.emit(ops.SYMBOL, POINTER, attr=Static(t.program.variables[t.known(name)].holder))


@unchecked
def _real_cell(stand_in: Any, at: int) -> Any:
    function = real_function(context(), python_object(stand_in))
    return load(tuple_slot(part(function, "__closure__"), at), Address)


@unchecked
def current_value(name: Known) -> Any:
    if _holder_class(name) is dict:
        return c.PyDict_GetItemWithError(_holder(name), _key(name))
    if _holder_class(name) is CellType:
        return part(_holder(name), "cell_contents")
    return borrowed_attribute(_holder(name), _key(name))


def users_writer(cls: type) -> FunctionType | None:
    """A stream's `write`, if that is the user's own code, and so may reach the call's data."""
    write = read_binding(cls, "write")
    return write if isinstance(write, FunctionType) and not is_installed(write) else None


@intrinsic
def output_is_users(t: Translator) -> Value:
    is_users = users_writer(type(sys.stdout)) is not None
    return t.constant(is_users and isinstance(t.program.lessons, CallLessons))


@cold
@unchecked
def _require_installed_output() -> None:
    stream = c.PySys_GetObject("stdout")
    write = NULL if stream == NULL else c.PyType_Lookup(class_at(stream), python_object("write"))
    if write != NULL and class_at(write) == python_object(FunctionType):
        if not call_python(is_installed, bool, write):
            fatal(Mismatch, "`sys.stdout` has become a stream that may use the call's data")


@unchecked
def has_variables() -> bool:
    return len(field_names(_globals_type())) > 0


@intrinsic
def variable_types(t: Translator) -> Value:
    owner = t.known(_globals_type.expand(t))
    t.read(owner.root.shape)
    return t.constant(tuple(t.read(variable) for variable in owner.fields.values()))


@intrinsic
def written_variables(t: Translator) -> Value:
    owner = t.program.globals
    t.read(owner.root.shape)
    return t.constant(tuple(name for name, variable in owner.fields.items() if variable.written))


@unchecked
def list_variables(first: Known) -> Any:
    """A new tuple of a string and then what Python has in each variable."""
    names = field_names(_globals_type())
    values = checked(c.PyTuple_New(1 + len(names)))
    store(tuple_slot(values, 0), new_reference(python_object(first)))
    for at in unroll(len(names)):
        found = current_value(names[at])
        value = python_object(UNSET) if found == NULL else found
        store(tuple_slot(values, 1 + at), new_reference(value))
    return values


@unchecked
def load_variables(start: int) -> None:
    """Read them all, and then fill every object that has been brought in since `start`."""
    for check in unroll(gathered("conditions")):  # on state of Python's that a library relies on
        check()
    kind = _globals_type()
    if len(gathered("prints")) and not output_is_users():
        _require_installed_output()
    if has_variables():
        variables = allocate(kind)
        for name in unroll(field_names(kind)):
            if _is_of_stand_in(name):  # the real function is met somewhere in what came before
                fill_loads(start)
                start = pairs()
            initialise(variables, name, from_python(field_type(kind, name), current_value(name)))
        context().globals = bitcast(variables, Address)
    fill_loads(start)


@unchecked
def holds_written_variable(python: Address) -> bool:
    for name in unroll(written_variables()):
        if _holder_class(name) is dict and _holder(name) == python:
            return True
    return False


@unchecked
def store_variables() -> None:
    kind = _globals_type()
    for name in unroll(written_variables()):
        value = field(bitcast(context().globals, kind), name)
        if not is_unchanged(value, current_value(name)):
            _store(name, NULL if value is UNSET else to_python(value))


@unchecked
def _store(name: Known, python: Address) -> None:
    if _holder_class(name) is not dict:
        status = c.PyObject_SetAttr(_holder(name), _key(name), python)
    elif python == NULL:
        status = c.PyDict_DelItem(_holder(name), _key(name))
    else:
        status = c.PyDict_SetItem(_holder(name), _key(name), python)
    c.Py_DecRef(python)
    checked(status)
