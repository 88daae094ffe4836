"""Growable runs of addresses, for the runtime's own bookkeeping."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, unchecked
from unboxed.layouts.heap import Stack
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.reflection import comptime
from unboxed.types.classes import annotations_of
from unboxed.types.machine import Address

WORD = 8


@comptime
def size_of(struct: type) -> int:
    return WORD * len(annotations_of(struct))


@unchecked
def required(memory: Address) -> Address:
    """The collector cannot stop half way, so it has no way to report that its tables are full."""
    if memory == NULL:
        c.Py_FatalError("unboxed: no memory is left for the collector's own tables")
    return memory


@unchecked
def new_struct(struct: Any) -> Any:
    return bitcast(required(c.calloc(1, size_of(struct))), struct)


@inlined
@unchecked
def push(stack: Stack, item: Address) -> None:
    if stack.size == stack.capacity:
        _grow(stack)
    put(stack, stack.size, item)
    stack.size += 1


@cold
@unchecked
def _grow(stack: Stack) -> None:
    stack.capacity = 2 * stack.capacity + 64
    stack.items = required(c.realloc(stack.items, stack.capacity * WORD))


@unchecked
def pop(stack: Stack) -> Any:
    stack.size -= 1
    return peek(stack, stack.size)


@unchecked
def peek(stack: Stack, at: int) -> Any:
    return load(stack.items + at * WORD, Address, "stack")


@unchecked
def put(stack: Stack, at: int, item: Address) -> None:
    store(stack.items + at * WORD, item, "stack")


def load_int(address: Address, width: Any) -> Any:
    return cast(load(address, width), int)
