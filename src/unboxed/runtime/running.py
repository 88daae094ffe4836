"""Runs an entry point in the context that its variant needs.

That is a borrowed one, one that its generators will keep, or the home of a `jit` class.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import cold, inlined, outlined, unchecked
from unboxed.layouts.heap import Context, Home, Process, Variant
from unboxed.runtime import c
from unboxed.runtime.c import call_address, shared
from unboxed.runtime.contexts import context_or_null, free_context, reset_context
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, symbol
from unboxed.runtime.signals import chain_to_handled
from unboxed.types.machine import Address

# A context whose tables have grown past this many words is not worth keeping.
_SMALL = 1024


@inlined
@unchecked
def run_variant(context: Context, variant: Variant, callee: Address, arguments: Address) -> Any:
    context.variant, context.callee, context.globals = bitcast(variant, Address), callee, NULL
    return run_entry(context, variant.entry, arguments)


@inlined
@unchecked
def run_entry(context: Context, entry: Address, arguments: Address) -> Any:
    context.stack_limit = bitcast(-1, Address)  # the first check works out this thread's limit
    context.check_signals = symbol("unboxed_check_signals")
    context.report = context.handled = NULL
    context.overruled = context.has_reported = 0
    result = call_address(entry, Address, context, arguments)
    if context.unfinished:
        result = _report_unfinished(context, result)
    if result == NULL and c.PyErr_Occurred() != NULL:
        chain_to_handled()
    return result


@cold
@unchecked
def _report_unfinished(context: Context, result: Address) -> Any:
    """Those that a generator of Python's may yet finish are judged when it ends."""
    if context.table != NULL and context.pinned.size > int(result == NULL):
        return result
    context.unfinished = 0
    if bitcast(result, int) == host.MISMATCH or (result == NULL and not _has_ended_quietly()):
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
    is_over = cls == NULL or cls == c.python_object(StopIteration)
    return is_over or cls == c.python_object(GeneratorExit)


@outlined
@unchecked
def run_in_own_context(
    process: Process, table: Address, variant: Variant, callee: Address, arguments: Address
) -> Any:
    memory, process.spare_sparse = process.spare_sparse, NULL
    if memory == NULL and (memory := context_or_null(process, 0, True)) == NULL:
        return c.PyErr_NoMemory()
    context = bitcast(memory, Context)
    c.Py_IncRef(table)
    context.table, context.running = table, 1
    result = run_variant(context, variant, callee, arguments)
    context.running = 0
    release_if_unused(context)
    return result


@shared
def release_if_unused(context: Context) -> None:
    if not context.running and not context.pinned.size:
        process, table, context.running = bitcast(context.process, Process), context.table, 1
        reset_context(context)
        if process.spare_sparse == NULL and is_small(context):
            process.spare_sparse, context.unfinished = bitcast(context, Address), 0
        else:
            free_context(context)
        c.Py_DecRef(table)


@unchecked
def is_small(context: Context) -> Any:
    """Whether it may wait for the next that is needed, so that one need not be made."""
    tables = context.crossed.capacity + context.pinned.capacity + context.foreign.capacity
    return tables + context.large.capacity < _SMALL and not context.grey.capacity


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
        home.context, process.spare_home = process.spare_home, NULL
        if home.context == NULL:
            home.context = context_or_null(process, 0, False)
        if home.context == NULL:
            return c.PyErr_NoMemory()
    context = bitcast(home.context, Context)
    home.running, context.variant, context.callee = 1, bitcast(variant, Address), callee
    result = run_entry(context, variant.entry, arguments)
    home.running = 0
    return result


@shared
def free_home(context: Context) -> None:
    """One small heap is kept, for a class whose instances live one at a time."""
    process = bitcast(context.process, Process)
    context.globals = NULL
    if is_small(context) and context.chunks.size <= 1 and not context.large.size:
        context.kept_chunks = 1
        reset_context(context)
        context.kept_chunks, context.kinds = 0, NULL
        context.settled = context.filled = context.python_leads = context.sync_work = 0
        if process.spare_home == NULL:
            process.spare_home = bitcast(context, Address)
            return
    free_context(context)
