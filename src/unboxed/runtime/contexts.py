"""Makes, clears and frees the context that a call runs in."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, outlined, unchecked
from unboxed.layouts.heap import Context, Process, Stack
from unboxed.runtime import c
from unboxed.runtime.blocks import BLOCK, BLOCKS_IN_A_CHUNK
from unboxed.runtime.collector import empty_heap, release_foreigns
from unboxed.runtime.crossing import forget_pairs
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, field, initialise
from unboxed.runtime.reflection import unroll
from unboxed.runtime.stacks import WORD, pop, size_of
from unboxed.types.classes import annotations_of
from unboxed.types.machine import Address

# The first few contexts keep memory for their next call. Deep nesting and many threads make more.
_FAVOURED_CONTEXTS = 4
_KEPT_CHUNKS = 32
# After a call that has used more than this, it is worth having the system take its memory back.
_CHUNK, _LARGE_CALL = BLOCKS_IN_A_CHUNK * BLOCK, 128 << 20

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
        reset_context(context)
    context.next_idle, process.idle_contexts = process.idle_contexts, bitcast(context, Address)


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
    reset_context(context)
    for name in unroll(_STACKS):
        c.free(field(context, name).items)
    c.free(context)


@outlined
@unchecked
def reset_context(context: Context) -> None:
    context.needs_reset = 0
    was_large = _is_large(context)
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
    if was_large:
        _give_back(context)


@unchecked
def _is_large(context: Context) -> Any:
    tables = context.crossed.capacity + context.grey.capacity + context.remembered.capacity
    return context.chunks.size * _CHUNK + context.old_size + tables * WORD > _LARGE_CALL


@cold
@unchecked
def _give_back(context: Context) -> None:
    """Unless it is asked, `malloc` keeps all that lies below something which is still in use."""
    for name in unroll(_STACKS):
        _free_if_empty(field(context, name))
    c.malloc_trim(0)


@cold
@unchecked
def _free_if_empty(stack: Stack) -> None:
    if not stack.size:
        c.free(stack.items)
        stack.items, stack.capacity = NULL, 0
