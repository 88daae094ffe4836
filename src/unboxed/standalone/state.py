"""An open library: one context that lives until it is closed, and what C has been given from it."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined, unchecked
from unboxed.layouts.heap import Context, Stack
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context
from unboxed.runtime.stacks import has_room, pop, push_in_room
from unboxed.types.machine import Address, Struct


class NeedsPython(Exception):
    """A call has reached a case that the library leaves to CPython."""


class Unbuildable(Exception):
    """A global holds something, which the message names, that opening a library cannot make."""


class State(Struct):
    #: C strings that describe the last call's error, or null.
    error_class: Address
    error_message: Address
    #: The memory of the last call's strings and arrays.
    results: Stack
    #: The latest handle for each place among the pinned objects, and the places that are empty.
    handles: Stack
    free_handles: Stack
    #: The handle of what keeps alive the ctypes objects whose addresses this call has taken.
    held: int
    #: Whether a call has begun and not ended, as it has when C's methods of a Protocol run.
    running: int


@unchecked
def state_of(library: Context) -> Any:
    return bitcast(library.callee, State)


@outlined
@unchecked
def result_memory(size: int) -> Any:
    """Zeroed memory that C may read until its next call."""
    results = state_of(context()).results
    memory = c.calloc(1, size + 1) if has_room(results, 1) else NULL
    if memory == NULL:
        raise MemoryError("there is no memory for the result")
    push_in_room(results, memory)
    return memory


@outlined
@unchecked
def free_results(library: Context) -> None:
    state = state_of(library)
    state.error_class = state.error_message = NULL
    while state.results.size:
        c.free(pop(state.results))
