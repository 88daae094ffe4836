"""Growable runs of addresses, for the runtime's own bookkeeping."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, unchecked
from unboxed.layouts.heap import Stack
from unboxed.runtime import c
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.reflection import comptime
from unboxed.types.classes import annotations_of
from unboxed.types.machine import Address

WORD = 8


@comptime
def size_of(struct: type) -> int:
    return WORD * len(annotations_of(struct))


@inlined
@unchecked
def push_in_room(stack: Stack, item: Address) -> None:
    """For a caller that has asked `has_room`."""
    put(stack, stack.size, item)
    stack.size += 1


@inlined
@unchecked
def push(stack: Stack, item: Address) -> None:
    """For an item that may be left out if there is no memory."""
    if has_room(stack, 1):
        push_in_room(stack, item)


@inlined
@unchecked
def has_room(stack: Stack, count: int) -> bool:
    """Whether this many pushes will succeed. The stack grows if it must."""
    return stack.size + count <= stack.capacity or _grow(stack, count)


@cold
@unchecked
def _grow(stack: Stack, count: int) -> bool:
    capacity = 2 * stack.capacity + 64 + count
    items = c.realloc(stack.items, capacity * WORD)
    if items == NULL:
        return False
    stack.items, stack.capacity = items, capacity
    return True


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
