"""Closures on their way to Python.

Each is rebuilt as a `jit` function over real cells, so it needs no native memory between calls.
"""

from __future__ import annotations

from functools import WRAPPER_ASSIGNMENTS
from types import CellType, CodeType, FunctionType
from typing import Any

from unboxed import host
from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, outlined, unchecked
from unboxed.lib.boundary.core import (
    ObjectConverter,
    ValueConverter,
    checked,
    class_at,
    converter,
    from_python,
    is_unchanged,
    new_reference,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.dicts import put_item
from unboxed.lib.boundary.values import borrowed_attribute, put_attribute, tuple_slot
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_global, python_object
from unboxed.runtime.likeness import part
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, allocate, context, field, initialise, load, store
from unboxed.runtime.reflection import (
    UNSET,
    comptime,
    field_type,
    is_written,
    pack,
    type_of,
    unroll,
)
from unboxed.syntax.source import Source
from unboxed.types.machine import I32, Address

_new_function, _copy_dict = extern("PyFunction_New", Address), extern("PyDict_Copy", Address)
_set_dict = extern("PyObject_GenericSetDict", I32)
_FUNCTION_AT, _VARIANTS_AT = (
    host.slot_offset(vars(host.Attributes)[name]) for name in ("_function", "_variants")
)
_CLOSURE_AT, _KEYWORD_DEFAULTS_AT = host.OFFSETS["__closure__"], host.OFFSETS["__kwdefaults__"]
# What `jit` copies from a function, and which may differ among those that have the same code.
_OWN_ATTRIBUTES = tuple(n for n in WRAPPER_ASSIGNMENTS if n in ("__module__", "__annotations__"))
# No address has bits this high, so they can say which code inside a function is meant.
_NUMBER_AT = 52


@converter(CellType)
class CellConverter(ObjectConverter):
    def create(kind: Any, python: Address) -> Any:
        return allocate(kind)

    def fill(native: Any, python: Address) -> None:
        kind = field_type(type_of(native), "value")
        initialise(native, "value", from_python(kind, part(python, "cell_contents")))

    def shell(native: Any) -> Any:
        return c.PyCell_New(NULL)

    def may_change(kind: Any) -> Any:
        return is_written(kind, "value")

    def update(native: Any, python: Address) -> None:
        value = field(native, "value")
        if not is_unchanged(value, part(python, "cell_contents")):
            item = NULL if value is UNSET else to_python(value)
            c.PyCell_Set(python, item)
            c.Py_DecRef(item)


@converter(FunctionType)
class ClosureConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> bool:
        return False

    def export(closure: Any) -> Any:
        kind = type_of(closure)
        outer = to_python(_outer(kind))
        c.Py_DecRef(outer)
        model, function = _model_for(outer, _code_number(kind)), NULL
        try:
            code = load(tuple_slot(model, 0), Address)
            function = checked(_new_function(code, part(outer, "__globals__")))
            _add_cells(closure, function, outer)
            _add_defaults(closure, function)
            return _wrap(function, load(tuple_slot(model, 1), Address))
        finally:
            c.Py_DecRef(function)
            c.Py_DecRef(model)


@outlined
@unchecked
def _model_for(outer: Address, number: int) -> Any:
    """What `bridge.returned.closure_model` gives, as a new reference."""
    key = bitcast(part(outer, "__code__"), int) ^ number << _NUMBER_AT
    python_key = to_python(key)
    model = c.PyDict_GetItemWithError(python_global(host, "CLOSURE_MODELS"), python_key)
    c.Py_DecRef(python_key)
    if model == NULL:
        return call_python(host.ask_bridge, Address, "closure_model", outer, number, key)
    return new_reference(model)


@unchecked
def _add_cells(closure: Any, function: Address, outer: Address) -> None:
    kind = type_of(closure)
    if len(_free_names(kind)):
        cells = checked(c.PyTuple_New(len(_free_names(kind))))
        store(function + _CLOSURE_AT, cells)
        for at in unroll(len(_free_names(kind))):
            store(tuple_slot(cells, at), _cell(closure, _free_names(kind)[at], function, outer))


@unchecked
def _cell(closure: Any, name: Known, function: Address, outer: Address) -> Any:
    kind = type_of(closure)
    if _field_for(kind, name, "captured") is None:
        if _place_in_outer(kind, name) is None:  # so it is the function's own name
            return checked(c.PyCell_New(function))
        slot = tuple_slot(part(outer, "__closure__"), _place_in_outer(kind, name))
        return new_reference(load(slot, Address))
    value = field(closure, _field_for(kind, name, "captured"))
    if _is_cell(kind, name):
        return to_python(value)
    contents = NULL if value is UNSET else to_python(value)
    cell = c.PyCell_New(contents)
    c.Py_DecRef(contents)
    return checked(cell)


@unchecked
def _add_defaults(closure: Any, function: Address) -> None:
    kind = type_of(closure)
    values: Any = ()
    for name in unroll(_with_defaults(kind, False)):
        values = pack(*values, field(closure, _field_for(kind, name, "default")))
    if len(values):
        put_attribute(function, python_object("__defaults__"), values)
    if len(_with_defaults(kind, True)):
        table = checked(c.PyDict_New())
        store(function + _KEYWORD_DEFAULTS_AT, table)
        for name in unroll(_with_defaults(kind, True)):
            put_item(table, python_object(name), field(closure, _field_for(kind, name, "default")))


@outlined
@unchecked
def _wrap(function: Address, model: Address) -> Any:
    """What `jit` gives, as it is once it has been called."""
    wrapper, table = checked(c.PyType_GenericAlloc(class_at(model), 0)), NULL
    for at in unroll((_VARIANTS_AT, host.VECTORCALL_AT, host.VARIANTS_AT)):
        store(wrapper + at, load(model + at, Address))
    c.Py_IncRef(load(wrapper + _VARIANTS_AT, Address))
    store(wrapper + _FUNCTION_AT, new_reference(function))
    store(wrapper + host.CALLEE_AT, function)
    store(wrapper + host.PROCESS_AT, context().process)
    try:
        shared = checked(c.PyObject_GenericGetDict(model, NULL))
        c.Py_DecRef(shared)
        table = checked(_copy_dict(shared))
        checked(c.PyDict_SetItem(table, python_object("__wrapped__"), function))
        for name in unroll(_OWN_ATTRIBUTES):
            value = borrowed_attribute(function, python_object(name))
            checked(c.PyDict_SetItem(table, python_object(name), checked(value)))
        checked(_set_dict(wrapper, table, NULL))
        return new_reference(wrapper)
    finally:
        c.Py_DecRef(table)
        c.Py_DecRef(wrapper)


def _source(kind: Any) -> Source:
    source: Source = kind.items[0].value
    if source.is_library:
        raise CompileError(
            "passing this function of the library to Python is not supported",
            "wrap it in a `lambda` or a `def`.",
        )
    return source


_outer = comptime(lambda kind: _source(kind).function)


_is_cell = comptime(lambda kind, name: _renamed(kind, name, "captured") in _source(kind).cells)
_free_names = comptime(lambda kind: _code_of(kind).co_freevars)


def _renamed(kind: Any, name: str, role: str) -> str | None:
    """The front end may have added a suffix to a variable's name."""
    fields = (whole.rpartition(".") for whole in reversed(kind.names[1:]))
    return next((own for own, _, r in fields if (own.partition(".")[0], r) == (name, role)), None)


@comptime
def _field_for(kind: Any, name: str, role: str) -> str | None:
    return (own := _renamed(kind, name, role)) and f"{own}.{role}"


@comptime
def _place_in_outer(kind: Any, name: str) -> int | None:
    names = _source(kind).function.__code__.co_freevars
    return names.index(name) if name in names else None


@comptime
def _with_defaults(kind: Any, keyword_only: bool) -> tuple[str, ...]:
    code = _code_of(kind)
    names, count = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], code.co_argcount
    chosen = names[count:] if keyword_only else names[:count]
    return tuple(name for name in chosen if _renamed(kind, name, "default"))


def _code_of(kind: Any) -> CodeType:
    return list(host.nested_code(_source(kind).function.__code__))[_number_of(kind)]


def _number_of(kind: Any) -> int:
    """Which of the code objects inside the outermost function CPython made for this closure."""
    source = _source(kind)
    node = source.node
    line = min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))])
    first, last = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    for number, code in enumerate(host.nested_code(source.function.__code__)):
        starts = [(row, column) for row, _, column, end in code.co_positions() if end]
        is_inside = bool(starts) and all(first < start < last for start in starts)
        if number and (code.co_name, code.co_firstlineno) == (source.name, line):
            if is_inside or source.name != "<lambda>":
                return number
    raise CompileError("this lambda cannot be passed to Python", "make it a `def`.")


_code_number = comptime(_number_of)
