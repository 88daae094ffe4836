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
from unboxed.runtime.reflection import unroll
from unboxed.runtime.stacks import pop, required, size_of
from unboxed.types.classes import annotations_of
from unboxed.types.machine import Address

# The first few contexts keep memory for their next call. Deep nesting and many threads make more.
_FAVOURED_CONTEXTS = 4
_KEPT_CHUNKS = 32

_STACKS = tuple(name for name, held in annotations_of(Context).items() if held is Stack)


@inlined
@unchecked
def take_context(process: Process) -> Any:
    """A call that starts while another is waiting on Python gets a context of its own, or null."""
    if process.idle_contexts == NULL:
        process.contexts += 1
        kept = _KEPT_CHUNKS if process.contexts <= _FAVOURED_CONTEXTS else 0
        return context_or_null(process, kept, False)
    context = process.idle_contexts
    process.idle_contexts = bitcast(context, Context).next_idle
    return context


@inlined
@unchecked
def return_context(process: Process, context: Context) -> None:
    if context.needs_reset:
        _reset(context)
    context.next_idle, process.idle_contexts = process.idle_contexts, bitcast(context, Address)


@unchecked
def new_context(process: Process, kept_chunks: int, sparse: bool) -> Any:
    """For a caller that has no way to stop half way."""
    return bitcast(required(context_or_null(process, kept_chunks, sparse)), Context)


@cold
@unchecked
def context_or_null(process: Process, kept_chunks: int, sparse: bool) -> Any:
    """The address of a new one, unless there is no memory. Its stacks lie behind it."""
    memory = c.calloc(1, size_of(Context) + len(_STACKS) * size_of(Stack))
    if memory == NULL:
        return memory
    context, stack = bitcast(memory, Context), memory + size_of(Context)
    for name in unroll(_STACKS):
        initialise(context, name, bitcast(stack, Stack))
        stack += size_of(Stack)
    context.process, context.stress = bitcast(process, Address), process.stress
    context.kept_chunks, context.sparse = kept_chunks, int(sparse)
    empty_heap(context)
    return memory


@cold
@unchecked
def free_context(context: Context) -> None:
    context.refilled = 1
    _reset(context)
    for name in unroll(_STACKS):
        c.free(field(context, name).items)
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
