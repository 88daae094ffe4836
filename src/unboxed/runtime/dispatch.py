"""The path from CPython into compiled code: one vectorcall function for every `jit` function.

It tries the function's variants in turn. If none takes the arguments, Python supplies another.
`bridge.native` builds the records that are read here.
"""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import cold, inlined, unchecked
from unboxed.layouts.heap import Context, Process, Variant
from unboxed.runtime import c
from unboxed.runtime.c import python_object, shared
from unboxed.runtime.contexts import return_context, take_context
from unboxed.runtime.guards import guards_hold
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.running import run_at_home, run_in_own_context, run_variant
from unboxed.runtime.stacks import size_of
from unboxed.types.machine import Address


@shared
def vectorcall(function: Address, arguments: Address, flags: int, keywords: Address) -> Address:
    count = flags & host.ARGUMENT_COUNT
    result: Address = _dispatch(function, arguments, count, keywords)
    if bitcast(result, int) == host.MISMATCH:
        result = _add_variants(function, arguments, count, keywords)
    return result


@cold
@unchecked
def _add_variants(function: Address, arguments: Address, count: int, keywords: Address) -> Any:
    """The attempts never run out without raising."""
    method = c.PyObject_GetAttr(function, python_object("_attempts"))
    attempts = NULL if method == NULL else c.PyObject_Vectorcall(method, arguments, count, keywords)
    c.Py_DecRef(method)
    result = NULL
    while attempts != NULL and (step := c.PyIter_Next(attempts)) != NULL:
        c.Py_DecRef(step)
        result = _dispatch(function, arguments, count, keywords)
        if bitcast(result, int) != host.MISMATCH:
            break
        result = NULL
    c.Py_DecRef(attempts)
    return result


@inlined
@unchecked
def _dispatch(function: Address, arguments: Address, count: int, keywords: Address) -> Any:
    # Python may replace the table during the call, and the code is unloaded when the old one dies.
    table = load(load(function + host.VARIANTS_AT, Address), Address)
    store(table, load(table, int) + 1)
    variant = bitcast(load(table + c.TUPLE_ITEMS_AT, Address) + c.BYTES_AT, Variant)
    result = bitcast(host.MISMATCH, Address)
    while bitcast(result, int) == host.MISMATCH and variant.entry != NULL:
        if variant.count == count and _same_keywords(variant.keywords, keywords):
            if guards_hold(variant):
                result = _run(function, table, variant, arguments)
        variant = bitcast(bitcast(variant, Address) + size_of(Variant), Variant)
    if load(table, int) == 1:
        c.Py_DecRef(table)
    else:
        store(table, load(table, int) - 1)
    return result


@inlined
@unchecked
def _run(function: Address, table: Address, variant: Variant, arguments: Address) -> Any:
    process = bitcast(load(function + host.PROCESS_AT, Address), Process)
    callee = load(function + host.CALLEE_AT, Address)
    if variant.home != NULL:
        return run_at_home(process, variant, callee, arguments)
    if variant.resume != NULL:
        return run_in_own_context(process, table, variant, callee, arguments)
    if (taken := take_context(process)) == NULL:
        return c.PyErr_NoMemory()
    context = bitcast(taken, Context)
    result = run_variant(context, variant, callee, arguments)
    return_context(process, context)
    return result


@unchecked
def _same_keywords(expected: Address, given: Address) -> Any:
    if given == expected:
        return True
    if expected == NULL:
        return load(given + c.SIZE_AT, int) == 0
    return given != NULL and cast(c.PyObject_RichCompareBool(expected, given, c.Py_EQ), int) == 1
