"""The path from CPython into compiled code: one vectorcall function for every `jit` function.

It tries the function's variants in turn. If none takes the arguments, Python compiles another.
`bridge.native` builds the records that are read here.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import cold, inlined, outlined, unchecked
from unboxed.layouts.heap import Context, Stack
from unboxed.runtime import c
from unboxed.runtime.c import call_address, python_object, shared
from unboxed.runtime.collector import empty_heap
from unboxed.runtime.crossing import forget_pairs
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load
from unboxed.runtime.stacks import new_struct, size_of
from unboxed.types.machine import Address, Struct


class Process(Struct):
    idle_contexts: Address
    stress: int


class Variant(Struct):
    next: Address
    entry: Address
    count: int
    keywords: Address
    guards: Address
    guards_end: Address


class Guard(Struct):
    """A binding, and the object that it held when the code was compiled."""

    kind: int
    holder: Address
    name: Address
    expected: Address


@shared
def vectorcall(function: Address, arguments: Address, flags: int, keywords: Address) -> Address:
    result: Address = _dispatch(function, arguments, flags & host.ARGUMENT_COUNT, keywords)
    if bitcast(result, int) == host.MISMATCH:
        result = _compile(function, arguments, flags, keywords)
    return result


@cold
@unchecked
def _compile(function: Address, arguments: Address, flags: int, keywords: Address) -> Any:
    # Another thread may change a global, or an argument, while this one compiles.
    for _ in range(3):
        method = c.PyObject_GetAttr(function, python_object("_add_variant"))
        if method == NULL:
            return NULL
        outcome = c.PyObject_Vectorcall(method, arguments, flags & host.ARGUMENT_COUNT, keywords)
        c.Py_DecRef(method)
        if outcome == NULL:
            return NULL
        c.Py_DecRef(outcome)
        result = _dispatch(function, arguments, flags & host.ARGUMENT_COUNT, keywords)
        if bitcast(result, int) != host.MISMATCH:
            return result
    c.PyErr_SetString(
        TypeError, "these arguments do not fit the code that was just compiled for them"
    )
    return NULL


@inlined
@unchecked
def _dispatch(function: Address, arguments: Address, count: int, keywords: Address) -> Any:
    process = bitcast(load(function + host.PROCESS_AT, Address), Process)
    link = load(function + host.VARIANTS_AT, Address)
    while link != NULL:
        variant = bitcast(link, Variant)
        if (
            variant.count == count
            and _same_keywords(variant.keywords, keywords)
            and _holds(variant)
        ):
            context = _take_context(process)
            result = call_address(variant.entry, Address, context, arguments)
            if context.needs_reset:
                _reset(context)
            context.next_idle, process.idle_contexts = (
                process.idle_contexts,
                bitcast(context, Address),
            )
            if bitcast(result, int) != host.MISMATCH:
                return result
        link = variant.next
    return bitcast(host.MISMATCH, Address)


@unchecked
def _same_keywords(expected: Address, given: Address) -> Any:
    if given == expected:
        return True
    if expected == NULL:
        return load(given + c.SIZE_AT, int) == 0
    return given != NULL and cast(c.PyObject_RichCompareBool(expected, given, c.Py_EQ), int) == 1


@inlined
@unchecked
def _holds(variant: Variant) -> bool:
    at = variant.guards
    while at != variant.guards_end:
        guard = bitcast(at, Guard)
        if guard.kind == host.WORD_GUARD:
            found = load(guard.holder, Address)
        elif guard.kind == host.DICT_GUARD:
            found = c.PyDict_GetItem(guard.holder, guard.name)
        else:
            found = c.PyType_Lookup(guard.holder, guard.name)
        if found != guard.expected:
            return False
        at += size_of(Guard)
    return True


@inlined
@unchecked
def _take_context(process: Process) -> Any:
    """A call that starts while another is waiting on Python gets a context of its own."""
    if process.idle_contexts == NULL:
        process.idle_contexts = bitcast(_new_context(process.stress), Address)
    context = bitcast(process.idle_contexts, Context)
    process.idle_contexts = context.next_idle
    context.globals = NULL
    context.stack_limit = bitcast(-1, Address)  # the first check works out this thread's limit
    return context


@cold
@unchecked
def _new_context(stress: int) -> Any:
    context = new_struct(Context)
    context.trace, context.crossed, context.partners = (
        new_struct(Stack),
        new_struct(Stack),
        new_struct(Stack),
    )
    context.chunks, context.large, context.foreign = (
        new_struct(Stack),
        new_struct(Stack),
        new_struct(Stack),
    )
    context.remembered, context.grey, context.quarantine = (
        new_struct(Stack),
        new_struct(Stack),
        new_struct(Stack),
    )
    context.stress = stress
    empty_heap(context)
    return context


@outlined
@unchecked
def _reset(context: Context) -> None:
    context.needs_reset = 0
    empty_heap(context)
    forget_pairs(context)
