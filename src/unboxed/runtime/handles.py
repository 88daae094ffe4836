"""Keeps a call's heap alive for as long as Python holds something that lives in it.

The handle of a generator is a built-in function that takes one step. Its `self` is a capsule that
pins the native generator, and the context is freed with the last pin.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, outlined, unchecked
from unboxed.layouts.heap import Context, Home, Process, Variant
from unboxed.runtime import c, residents  # noqa: F401  (which declares shared functions)
from unboxed.runtime.blocks import clear_lines
from unboxed.runtime.c import call_address, shared
from unboxed.runtime.contexts import context_or_null, free_context
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, offset, symbol
from unboxed.runtime.signals import chain_to_handled
from unboxed.runtime.stacks import has_room, peek, pop, push_in_room, put, size_of
from unboxed.types.machine import Address, Struct

_TAKES_ONE_ARGUMENT = 8


class MethodDefinition(Struct):
    name: Address
    function: Address
    flags: int
    doc: Address


@inlined
@unchecked
def run_variant(context: Context, variant: Variant, callee: Address, arguments: Address) -> Any:
    context.variant, context.callee, context.globals = bitcast(variant, Address), callee, NULL
    return _run(context, variant.entry, arguments)


@inlined
@unchecked
def _run(context: Context, entry: Address, arguments: Address) -> Any:
    context.stack_limit = bitcast(-1, Address)  # the first check works out this thread's limit
    context.check_signals = symbol("unboxed_check_signals")
    context.report = context.handled = NULL
    context.overruled = context.has_reported = 0
    result = call_address(entry, Address, context, arguments)
    if context.unfinished:
        result = _report_unfinished(context, result)
    if result == NULL:
        chain_to_handled()
    return result


@cold
@unchecked
def _report_unfinished(context: Context, result: Address) -> Any:
    """Those that a generator of Python's may yet finish are judged when it ends."""
    if context.table != NULL and context.pinned.size > int(result == NULL):
        return result
    context.unfinished = 0
    if result == NULL and not _has_ended_quietly():
        return result
    c.Py_DecRef(result)
    c.PyErr_SetString(
        NotImplementedError,
        "a generator was dropped inside `with` or `try ... finally`, so its clean-up has not run. "
        "Call its `close()`, or make it in the `for` statement that uses it.",
    )
    return NULL


@unchecked
def _has_ended_quietly() -> Any:
    """Any other error is the one to report."""
    cls = c.PyErr_Occurred()
    return cls == c.python_object(StopIteration) or cls == c.python_object(GeneratorExit)


@cold
@unchecked
def run_in_own_context(
    process: Process, table: Address, variant: Variant, callee: Address, arguments: Address
) -> Any:
    if (memory := context_or_null(process, 0, True)) == NULL:
        return c.PyErr_NoMemory()
    context = bitcast(memory, Context)
    c.Py_IncRef(table)
    context.table, context.running = table, 1
    result = run_variant(context, variant, callee, arguments)
    context.running = 0
    _free_if_unused(context)
    return result


@unchecked
def _free_if_unused(context: Context) -> None:
    if not context.running and not context.pinned.size:
        table, context.running = context.table, 1
        free_context(context)
        c.Py_DecRef(table)


@outlined
@unchecked
def run_at_home(process: Process, variant: Variant, callee: Address, arguments: Address) -> Any:
    home = bitcast(variant.home, Home)
    if home.running:
        c.PyErr_SetString(
            RuntimeError, "a compiled call is using the instances of this `jit` class"
        )
        return NULL
    if home.context == NULL:
        home.context = _context_for_home(process)
        if home.context == NULL:
            return c.PyErr_NoMemory()
    context = bitcast(home.context, Context)
    home.running, context.variant, context.callee = 1, bitcast(variant, Address), callee
    result = _run(context, variant.entry, arguments)
    home.running = 0
    return result


@cold
@unchecked
def _context_for_home(process: Process) -> Any:
    memory = context_or_null(process, 0, False)
    context = bitcast(memory, Context)
    if memory != NULL and process.spare_chunk != NULL and has_room(context.chunks, 1):
        push_in_room(context.chunks, process.spare_chunk)
        process.spare_chunk = NULL
        clear_lines(context, 0)
    return memory


@shared
@cold
def free_home(context: Context) -> None:
    """One chunk is kept, or a class whose instances live one at a time would fault it in anew."""
    process = bitcast(context.process, Process)
    chunk = pop(context.chunks) if context.chunks.size else NULL
    free_context(context)
    c.free(process.spare_chunk)
    process.spare_chunk = chunk


@shared
@cold
def new_handle(context: Context, native: Address) -> Address:
    process = bitcast(context.process, Process)
    if not has_room(context.pinned, 1):
        return c.PyErr_NoMemory()  # type: ignore[no-any-return]
    if process.step_method == NULL:
        if (memory := c.calloc(1, size_of(MethodDefinition))) == NULL:
            return c.PyErr_NoMemory()  # type: ignore[no-any-return]
        method = bitcast(memory, MethodDefinition)
        method.name, method.function = offset("step", c.TEXT_AT), symbol("unboxed_step_handle")
        method.flags, process.step_method = _TAKES_ONE_ARGUMENT, bitcast(method, Address)
    capsule = c.PyCapsule_New(native, NULL, symbol("unboxed_drop_handle"))
    if capsule == NULL:
        return NULL  # type: ignore[no-any-return]
    c.PyCapsule_SetContext(capsule, context)
    push_in_room(context.pinned, native)
    handle: Address = c.PyCFunction_NewEx(process.step_method, capsule, NULL)
    c.Py_DecRef(capsule)
    return handle


@shared
def step_handle(capsule: Address, thrown: Address) -> Address:
    context = bitcast(c.PyCapsule_GetContext(capsule), Context)
    if context.running:
        c.PyErr_SetString(RuntimeError, "the compiled call that made this generator is running")
        return NULL  # type: ignore[no-any-return]
    context.running, context.callee = 1, thrown
    resume = bitcast(context.variant, Variant).resume
    result: Address = _run(context, resume, c.PyCapsule_GetPointer(capsule, NULL))
    context.running = 0
    return result


@shared
@cold
def drop_handle(capsule: Address) -> None:
    context = bitcast(c.PyCapsule_GetContext(capsule), Context)
    native, at = c.PyCapsule_GetPointer(capsule, NULL), context.pinned.size - 1
    while peek(context.pinned, at) != native:
        at -= 1
    put(context.pinned, at, pop(context.pinned))
    _free_if_unused(context)
