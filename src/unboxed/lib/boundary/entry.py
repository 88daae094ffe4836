"""The entry point of a compiled program: loads its inputs, runs it, and hands back what it did."""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import Known, cold, inlined, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value, boolean, static
from unboxed.layouts.heap import KINDS_SYMBOL, Context, Failure
from unboxed.lib.boundary.core import (
    checked,
    finish_exports,
    finish_loads,
    from_python,
    is_unchanged,
    pairs,
    to_python,
    write_back,
)
from unboxed.lib.boundary.values import borrowed_attribute
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, allocate, context, field, initialise, load, symbol
from unboxed.runtime.reflection import UNSET, build, field_names, field_type, is_written, unroll
from unboxed.runtime.unwinding import python_exception, raise_in_python
from unboxed.types import POINTER, Static
from unboxed.types.machine import Address


@unchecked
def enter(state: Context, arguments: Address, function: Any, kinds: Any, keywords: Known) -> Any:
    """Gives the result, or null with an error set, or MISMATCH if nothing has run."""
    state.kinds = symbol(KINDS_SYMBOL)
    try:
        values = build(kinds, _load_argument, arguments)
        _load_globals()
        finish_loads(0)
    except BaseException as error:
        if isinstance(error, Failure) and error._class == python_object(host.Mismatch):
            return bitcast(host.MISMATCH, Address)
        return _abandon(error)
    loaded = state.filled = pairs()
    try:
        result = _call(function, values, keywords)
    except BaseException as error:
        return _raise(error, loaded)
    try:
        python = to_python(result)
        _publish(loaded)
    except BaseException as error:
        return _abandon(error)
    return python


@inlined
@unchecked
def _load_argument(kind: Any, name: Known, at: int, arguments: Address) -> Any:
    return from_python(kind, load(arguments + 8 * at, Address))


@intrinsic
def _call(t: Translator, function: Value, values: Value, keywords: Value) -> Value:
    names, args = t.known(keywords).split(), t.parts(values)
    count = len(args) - len(names)
    return t.call(function, args[:count], dict(zip(names, args[count:], strict=True)))


@unchecked
def _publish(loaded: int) -> None:
    _store_globals()
    write_back(loaded)
    finish_exports(loaded)


@cold
@unchecked
def _raise(error: Any, loaded: int) -> Any:
    """Raise in Python, after writing back what the program had changed by then."""
    traced = context().traced == bitcast(error, Address)
    try:
        python = python_exception(error) if isinstance(error, Failure) else to_python(error)
        _publish(loaded)
    except BaseException as second:
        return _abandon(second)
    raise_in_python(context(), python, int(traced))
    return NULL


@unchecked
def _abandon(error: Any) -> Any:
    """Raise an error of the conversion itself. Only a key's `__hash__` can raise the user's own."""
    if isinstance(error, Failure):
        raise_in_python(context(), python_exception(error), 0)
    else:
        c.PyErr_SetString(
            RuntimeError, "`__hash__` raised an exception while the arguments were converted"
        )
    return NULL


@intrinsic
def _globals_type(t: Translator) -> Value:
    return static(t.program.globals)


@intrinsic
def _holder(t: Translator, field_name: Value) -> Value:
    """What holds a variable global, its name there, and whether that is a dict."""
    binding = t.program.variables[t.known(field_name)]
    holder = t.emit(ops.SYMBOL, POINTER, attr=Static(binding.holder))
    name = python_object.expand(t, t.constant(binding.name))
    return t.make_tuple([holder, name, boolean(isinstance(binding.holder, dict))])


@unchecked
def _current(name: Known) -> Any:
    holder, key, is_dict = _holder(name)
    return c.PyDict_GetItem(holder, key) if is_dict else borrowed_attribute(holder, key)


@unchecked
def _load_globals() -> None:
    kind = _globals_type()
    if len(field_names(kind)):
        variables = allocate(kind)
        for name in unroll(field_names(kind)):
            initialise(variables, name, from_python(field_type(kind, name), _current(name)))
        context().globals = bitcast(variables, Address)


@unchecked
def _store_globals() -> None:
    kind = _globals_type()
    for name in unroll(field_names(kind)):
        if is_written(kind, name):
            value = field(bitcast(context().globals, kind), name)
            if not is_unchanged(value, _current(name)):
                _store_global(name, NULL if value is UNSET else to_python(value))


@unchecked
def _store_global(name: Known, python: Address) -> None:
    holder, key, is_dict = _holder(name)
    if not is_dict:
        status = c.PyObject_SetAttr(holder, key, python)
    else:
        status = (
            c.PyDict_DelItem(holder, key)
            if python == NULL
            else c.PyDict_SetItem(holder, key, python)
        )
    c.Py_DecRef(python)
    checked(status)
