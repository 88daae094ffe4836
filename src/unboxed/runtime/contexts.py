"""Makes, clears and frees the context that a call runs in."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, outlined, unchecked
from unboxed.layouts.heap import Context, Process, Stack
from unboxed.runtime import c
from unboxed.runtime.collector import empty_heap, release_foreigns
from unboxed.runtime.crossing import forget_pairs
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, field, initialise
from unboxed.runtime.reflection import comptime, unroll
from unboxed.runtime.stacks import new_struct, pop
from unboxed.types.classes import annotations_of
from unboxed.types.machine import Address

# The first few contexts keep memory for their next call. Deep nesting and many threads make more.
_FAVOURED_CONTEXTS = 4
_KEPT_CHUNKS = 32

_stack_names = comptime(
    lambda: tuple(name for name, held in annotations_of(Context).items() if held is Stack)
)


@inlined
@unchecked
def take_context(process: Process) -> Any:
    """A call that starts while another is waiting on Python gets a context of its own."""
    if process.idle_contexts == NULL:
        process.contexts += 1
        kept = _KEPT_CHUNKS if process.contexts <= _FAVOURED_CONTEXTS else 0
        return new_context(process, kept, False)
    context = bitcast(process.idle_contexts, Context)
    process.idle_contexts = context.next_idle
    return context


@inlined
@unchecked
def return_context(process: Process, context: Context) -> None:
    if context.needs_reset:
        _reset(context)
    context.next_idle, process.idle_contexts = process.idle_contexts, bitcast(context, Address)


@cold
@unchecked
def new_context(process: Process, kept_chunks: int, sparse: bool) -> Any:
    context = new_struct(Context)
    for name in unroll(_stack_names()):
        initialise(context, name, new_struct(Stack))
    context.process, context.stress = bitcast(process, Address), process.stress
    context.kept_chunks, context.sparse = kept_chunks, int(sparse)
    empty_heap(context)
    return context


@cold
@unchecked
def free_context(context: Context) -> None:
    context.refilled = 1
    _reset(context)
    for name in unroll(_stack_names()):
        c.free(field(context, name).items)
        c.free(field(context, name))
    c.free(context)


@outlined
@unchecked
def _reset(context: Context) -> None:
    context.needs_reset = 0
    if context.refilled:
        empty_heap(context)
    else:
        release_foreigns(context)
    if context.crossed.size:
        forget_pairs(context)
    while context.stand_ins.size:
        c.Py_DecRef(pop(context.stand_ins))
        pop(context.stand_ins)
    if context.held != NULL:
        held, context.held = context.held, NULL
        c.Py_DecRef(held)
