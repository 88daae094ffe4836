"""Loads and stores the globals, cells and class attributes that are not compiled in."""

from __future__ import annotations

import sys
from types import CellType, FunctionType
from typing import Any

from unboxed.frontend.registry import Known, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.host import Mismatch, read_binding
from unboxed.ir import ops
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import (
    checked,
    class_at,
    fill_loads,
    from_python,
    is_unchanged,
    may_be_bool,
    pairs,
    to_python,
)
from unboxed.lib.boundary.functions import CallLessons
from unboxed.lib.boundary.values import borrowed_attribute, tuple_slot
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.guards import watch_flag
from unboxed.runtime.likeness import part, real_function
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, allocate, context, field, initialise, load
from unboxed.runtime.reflection import (
    UNSET,
    fatal,
    field_names,
    field_type,
    gathered,
    is_written,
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
def _current(name: Known) -> Any:
    if _holder_class(name) is dict:
        return c.PyDict_GetItem(_holder(name), _key(name))
    if _holder_class(name) is CellType:
        return part(_holder(name), "cell_contents")
    return borrowed_attribute(_holder(name), _key(name))


@intrinsic
def output_shares_globals(t: Translator) -> Value:
    """Whether `sys.stdout.write` is written in a module whose variables the program has copied."""
    t.read(t.program.globals.root.shape)
    scope = getattr(read_binding(type(sys.stdout), "write"), "__globals__", None)
    shares = any(binding.holder is scope for binding in t.program.variables.values())
    return t.constant(shares and isinstance(t.program.lessons, CallLessons))


@unchecked
def _require_separate_output() -> None:
    stream = c.PySys_GetObject("stdout")
    write = NULL if stream == NULL else c.PyType_Lookup(class_at(stream), python_object("write"))
    if write != NULL and class_at(write) == python_object(FunctionType):
        for name in unroll(field_names(_globals_type())):
            if _holder_class(name) is dict and _holder(name) == part(write, "__globals__"):
                fatal(Mismatch, "`sys.stdout` has become a stream that shares the call's globals")


@unchecked
def load_variables(start: int) -> None:
    """Read them all, and then fill every object that has been brought in since `start`."""
    for check in unroll(gathered("conditions")):  # on state of Python's that a library relies on
        check()
    kind = _globals_type()
    if len(field_names(kind)):
        if len(gathered("prints")) and not output_shares_globals():
            _require_separate_output()
        variables = allocate(kind)
        for name in unroll(field_names(kind)):
            if _is_of_stand_in(name):  # the real function is met somewhere in what came before
                fill_loads(start)
                start = pairs()
            initialise(variables, name, from_python(field_type(kind, name), _current(name)))
            if may_be_bool(field_type(kind, name)) and _holder_class(name) is dict:
                watch_flag(context(), _holder(name), _key(name), _current(name))
        context().globals = bitcast(variables, Address)
    fill_loads(start)


@unchecked
def store_variables() -> None:
    kind = _globals_type()
    for name in unroll(field_names(kind)):
        if is_written(kind, name):
            value = field(bitcast(context().globals, kind), name)
            if not is_unchanged(value, _current(name)):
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
