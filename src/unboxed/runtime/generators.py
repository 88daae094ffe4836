"""The slots of a generator that Python holds. `bridge.returned` makes the type.

Each handle pins a native generator in the heap of the call that made it, until the generator
finishes or is dropped. That context is let go with its last pin.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import cold, outlined, unchecked
from unboxed.layouts.heap import Context, Process, Variant
from unboxed.runtime import c
from unboxed.runtime.c import call_address, python_object, shared
from unboxed.runtime.crossing import give_number, place_by_number
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, load, scratch, store
from unboxed.runtime.running import release_if_unused, run_entry
from unboxed.runtime.stacks import WORD, has_room, peek, pop, push_in_room, put
from unboxed.types.machine import Address, Struct


class Handle(Struct):
    """The native fields, from `host.HANDLE_FIELDS_AT` on."""

    state: int
    context: Context
    native: Address
    #: The program's function that gives a native generator's state.
    read_state: Address
    #: Whether another generator may hold this one, and step it.
    is_held: int


@unchecked
def _fields(python: Address) -> Any:
    """With the state up to date, since compiled code may have stepped the generator too."""
    handle = bitcast(python + host.HANDLE_FIELDS_AT, Handle)
    if handle.state == host.UNSTARTED or handle.state == host.SUSPENDED:
        handle.state = call_address(handle.read_state, int, handle.context, handle.native)
        if handle.state == host.FINISHED:
            _finish(handle)
    return handle


@shared
def handle_for(context: Context, native: Address, read_state: Address, is_held: int) -> Address:
    """A new reference. A generator has one handle, however often it goes to Python."""
    if (at := place_by_number(context.pinned, native, 1)) >= 0:
        c.Py_IncRef(peek(context.handles, at))
        return peek(context.handles, at)  # type: ignore[no-any-return]
    process = bitcast(context.process, Process)
    if process.generator_type == NULL:
        name = scratch(WORD)
        store(name, python_object("generator_type"))
        process.generator_type = c.PyObject_Vectorcall(host.ask_bridge, name, 1, NULL)
        if process.generator_type == NULL:
            return NULL  # type: ignore[no-any-return]
    if not (has_room(context.pinned, 1) and has_room(context.handles, 1)):
        return c.PyErr_NoMemory()  # type: ignore[no-any-return]
    python: Address = c.PyType_GenericAlloc(process.generator_type, 0)
    if python != NULL:
        handle = bitcast(python + host.HANDLE_FIELDS_AT, Handle)
        handle.state, handle.context, handle.native = host.UNSTARTED, context, native
        handle.read_state, handle.is_held = read_state, is_held
        give_number(native, context.pinned.size)
        push_in_room(context.pinned, native)
        push_in_room(context.handles, python)
    return python


@shared
@cold
def generator_state(python: Address, _: Address) -> Address:
    return c.PyLong_FromLongLong(_fields(python).state)  # type: ignore[no-any-return]


@shared
def generator_next(python: Address) -> Address:
    return _step(bitcast(python + host.HANDLE_FIELDS_AT, Handle), NULL)  # type: ignore[no-any-return]


@shared
def generator_send(python: Address, value: Address) -> Address:
    handle = _fields(python)
    if handle.state == host.FINISHED:
        return _refuse(python_object(StopIteration), NULL)  # type: ignore[no-any-return]
    if value == python_object(None):
        return _step(handle, value)  # type: ignore[no-any-return]
    if handle.state == host.UNSTARTED:
        reason = python_object("can't send non-None value to a just-started generator")
        return _refuse(python_object(TypeError), reason)  # type: ignore[no-any-return]
    result: Address = NULL
    if (given := c.PyTuple_New(1)) != NULL:
        c.Py_IncRef(value)
        store(given + c.TUPLE_ITEMS_AT, value)
        result = _step(handle, given)
        c.Py_DecRef(given)
    return result


@shared
@cold
def generator_throw(python: Address, error: Address) -> Address:
    handle = _fields(python)
    if handle.state == host.UNSTARTED and not handle.is_held:
        _finish(handle)
    if handle.state == host.FINISHED:
        return _refuse(load(error + c.TYPE_AT, Address), error)  # type: ignore[no-any-return]
    return _step(handle, error)  # type: ignore[no-any-return]


@shared
def generator_dies(python: Address) -> None:
    handle = _fields(python)
    if handle.state == host.SUSPENDED and c.Py_IsInitialized() != 0:
        if not handle.is_held or handle.context.pinned.size == 1:
            _close(python)
    if handle.state == host.SUSPENDED or handle.state == host.UNSTARTED:
        _finish(handle)


@cold
@unchecked
def _close(python: Address) -> None:
    saved = scratch(4 * WORD)
    c.PyErr_Fetch(saved, saved + WORD, saved + 2 * WORD)
    store(saved + 3 * WORD, python)
    result = c.PyObject_VectorcallMethod(python_object("close"), saved + 3 * WORD, 1, NULL)
    if result == NULL:
        c.PyErr_WriteUnraisable(python)
    c.Py_DecRef(result)
    c.PyErr_Restore(
        load(saved, Address), load(saved + WORD, Address), load(saved + 2 * WORD, Address)
    )


@outlined
@unchecked
def _step(handle: Handle, given: Address) -> Any:
    """`lib.boundary.generators.step_generator` says what may be given."""
    if handle.state == host.FINISHED:
        return NULL
    context = handle.context
    if handle.state == host.RUNNING:
        return _refuse(python_object(ValueError), python_object("generator already executing"))
    if context.running:
        reason = python_object("the compiled call that made this generator is running")
        return _refuse(python_object(RuntimeError), reason)
    handle.state, context.running, context.callee = host.RUNNING, 1, given
    result = run_entry(context, bitcast(context.variant, Variant).resume, handle.native)
    handle.state, context.running = host.SUSPENDED, 0
    if result == NULL:
        _finish(handle)
    return result


@unchecked
def _refuse(cls: Address, value: Address) -> Any:
    c.PyErr_SetObject(cls, value)
    return NULL


@outlined
@unchecked
def _finish(handle: Handle) -> None:
    context, at = handle.context, place_by_number(handle.context.pinned, handle.native, 1)
    put(context.pinned, at, pop(context.pinned))
    put(context.handles, at, pop(context.handles))
    give_number(peek(context.pinned, at), at)
    handle.state = host.FINISHED
    release_if_unused(context)
