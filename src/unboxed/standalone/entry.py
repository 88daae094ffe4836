"""The functions that C calls. These are compiled, and `call` once for each export."""

from __future__ import annotations

import contextlib
from types import NoneType
from typing import Any

from unboxed.frontend.lookup import is_builtin, is_stand_in
from unboxed.frontend.program import instances_in
from unboxed.frontend.registry import Known, inlined, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import graph
from unboxed.ir.nodes import Value
from unboxed.layouts.heap import KINDS_SYMBOL, Context
from unboxed.lib.boundary.entry import call_with
from unboxed.lib.boundary.variables import has_variables
from unboxed.runtime import c
from unboxed.runtime.c import extern
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, offset, scratch, store, symbol
from unboxed.runtime.reflection import build, comptime, type_of, unroll
from unboxed.standalone import protocols  # noqa: F401  (declares their methods)
from unboxed.standalone.crossing import fact, read, text_at, write, write_back
from unboxed.standalone.exports import is_by_pointer
from unboxed.standalone.failures import Status, report
from unboxed.standalone.handles import release_handle
from unboxed.standalone.state import free_results, state_of
from unboxed.standalone.variables import make_variables
from unboxed.types import Instance, Type
from unboxed.types.machine import I32, Address

open_context = extern("unboxed_open_context", Address)
close_context = extern("unboxed_close_context")
forget_objects = extern("unboxed_forget_objects")
start_library = extern("unboxed_start", int)

_BUSY = Status.BUSY.value

_shape = comptime(lambda export, at: list(export.parameters.values())[at])
_parameter = comptime(lambda export, at: list(export.parameters)[at])
_is_by_pointer = comptime(is_by_pointer)
_is_null = comptime(lambda export, at: f"`{list(export.parameters)[at]}` is a null pointer")


@unchecked
def open_library() -> Any:
    library = open_context()
    if library == NULL or start_library(library):
        return library
    close_context(library)
    return NULL


@unchecked
def start(library: Context) -> int:
    library.kinds = symbol(KINDS_SYMBOL)
    _begin(library)
    try:
        make_variables()
    except BaseException:
        return 0
    return 1


@unchecked
def close_library(library: Address) -> None:
    if library != NULL:
        close_context(library)


@unchecked
def error_class(library: Context) -> Any:
    return _or_empty(state_of(library).error_class)


@unchecked
def error_message(library: Context) -> Any:
    return _or_empty(state_of(library).error_message)


@unchecked
def _or_empty(text: Address) -> Any:
    return offset("", c.TEXT_AT) if text == NULL else text


@unchecked
def release(library: Context, shape: Any, handle: int) -> None:
    release_handle(handle)


@inlined
@unchecked
def _begin(library: Context) -> None:
    library.stack_limit = bitcast(-1, Address)  # the first check works out this thread's limit


@unchecked
def call(library: Context, export: Any, arguments: Any, result: Any) -> Any:
    """`result` is where the result goes, and is None for a function that has none."""
    state = state_of(library)
    if state.running:  # the collector could not find the roots of the call that is waiting
        return cast(_BUSY, I32)
    state.running = 1
    status = _run(library, export, arguments, result)
    if state.held:
        release_handle(state.held)
        state.held = 0
    if not has_variables():
        forget_objects(library)
    state.running = 0
    return status


@inlined
@unchecked
def _run(library: Context, export: Any, arguments: Any, result: Any) -> Any:
    _begin(library)
    try:
        values = build(type_of(arguments), _read_argument, export, arguments)
        try:
            value = call_with(fact(export, "callee"), values, fact(export, "keywords"))
        except BaseException:
            _write_back_quietly(export, arguments, values)
            raise
        _write_back(export, arguments, values)
        free_results(library)  # only now, since an argument may have been one of them
        if result is not None and result != NULL:
            write(fact(export, "result"), result, value)
    except BaseException as error:
        return cast(report(error), I32)
    return cast(0, I32)


@inlined
@unchecked
def _read_argument(kind: Any, name: Known, at: Known, export: Any, arguments: Any) -> Any:
    shape, given = _shape(export, at), arguments[at]
    if not _is_by_pointer(shape):
        address = scratch(fact(shape, "size"))
        store(address, given)
        return read(shape, address)
    if given == NULL:
        if fact(shape, "form") == "optional" or fact(shape, "cls") is NoneType:
            return None
        raise ValueError(_is_null(export, at))
    return text_at(given, c.strlen(given)) if fact(shape, "cls") is str else read(shape, given)


@inlined
@unchecked
def _write_back(export: Any, arguments: Any, values: Any) -> None:
    for at in unroll(len(values)):
        _note_changes(export, _parameter(export, at), values[at])
        if _may_differ(_shape(export, at), values[at]):
            write_back(_shape(export, at), arguments[at], values[at], _parameter(export, at))


@inlined
@unchecked
def _write_back_quietly(export: Any, arguments: Any, values: Any) -> None:
    """The call's own error is not hidden by a change that cannot be written."""
    for at in unroll(len(values)):
        if _may_differ(_shape(export, at), values[at]):
            with contextlib.suppress(ValueError):
                write_back(_shape(export, at), arguments[at], values[at], _parameter(export, at))


@intrinsic
def _may_differ(t: Translator, shape: Value, value: Value) -> Value:
    known = t.known(shape)
    if known.cls is list and known.must_be_unchanged:
        return t.constant(False)
    if known.cls is not list:
        return t.constant(known.is_mutable or known.is_mapping)
    return t.constant(_is_written(t, value.type))


@intrinsic
def _note_changes(t: Translator, export: Value, name: Value, value: Value) -> None:
    known, parameter = t.known(export), t.known(name)
    shape = known.parameters[parameter]
    # A mapping is compared with what it was, and so are the lists in it.
    if shape.must_be_unchanged and not shape.is_mapping and _is_written(t, value.type):
        known.changed.append(parameter)


def _is_written(t: Translator, held: Type) -> bool:
    """Whether the program can change a list in this, or the buffer that it has its items in."""

    def parts(owner: Instance) -> list[Instance]:
        t.read(owner.root.shape)
        return [part for field in owner.fields.values() for part in copies_in(t.read(field))]

    def copies_in(whole: Type) -> list[Instance]:
        """An object of the user's is a handle, which C shares."""
        return [one for one in instances_in(whole) if is_builtin(one.cls) or is_stand_in(one.cls)]

    owners = graph.postorder(copies_in(held), parts)
    return any(field.written for owner in owners for field in owner.fields.values())
