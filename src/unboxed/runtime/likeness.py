"""Matches the stand-ins of `lib.boundary.functions` with the real functions of one call."""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import Known, unchecked
from unboxed.layouts.heap import Context
from unboxed.runtime import c
from unboxed.runtime.c import shared
from unboxed.runtime.memory import NULL, load
from unboxed.runtime.reflection import comptime, unroll
from unboxed.runtime.stacks import has_room, peek, push_in_room
from unboxed.types.machine import Address

_SHARED_PARTS = ("__code__", "__globals__", "__name__", "__qualname__", "__doc__", "__kwdefaults__")
_offset = comptime(lambda name: host.OFFSETS[name])


@unchecked
def part(python: Address, name: Known) -> Any:
    """A borrowed field of a function or a cell, or null."""
    return load(python + _offset(name), Address)


@shared
def match_stand_in(context: Context, stand_in: Address, python: Address) -> int:
    """Whether the stand-in can be this object for the rest of the call. They match one to one."""
    for at in range(context.stand_ins.size // 2):
        has_stand_in = peek(context.stand_ins, 2 * at) == stand_in
        has_python = peek(context.stand_ins, 2 * at + 1) == python
        if has_stand_in or has_python:
            return int(has_stand_in and has_python)
    if not (_is_alike(stand_in, python) and has_room(context.stand_ins, 2)):
        return 0
    c.Py_IncRef(python)
    context.needs_reset = 1
    push_in_room(context.stand_ins, stand_in)
    push_in_room(context.stand_ins, python)
    return 1


@shared
def real_function(context: Context, stand_in: Address) -> Address:
    """A stand-in that has no match cannot be reached in this call, so it stands for itself."""
    for at in range(context.stand_ins.size // 2):
        if peek(context.stand_ins, 2 * at) == stand_in:
            return peek(context.stand_ins, 2 * at + 1)  # type: ignore[no-any-return]
    return stand_in


@unchecked
def _is_alike(stand_in: Address, python: Address) -> Any:
    if load(python + c.TYPE_AT, Address) != load(stand_in + c.TYPE_AT, Address):
        return False
    for name in unroll(_SHARED_PARTS):
        if part(stand_in, name) != part(python, name):
            return False
    if part(python, "__dict__") != NULL and c.PyDict_Size(part(python, "__dict__")):
        return False
    return _same_items(part(stand_in, "__defaults__"), part(python, "__defaults__"))


@unchecked
def _same_items(a: Address, b: Address) -> Any:
    if a == NULL or b == NULL or load(a + c.SIZE_AT, int) != load(b + c.SIZE_AT, int):
        return a == b
    for at in range(load(a + c.SIZE_AT, int)):
        slot = c.TUPLE_ITEMS_AT + 8 * at
        if load(a + slot, Address) != load(b + slot, Address):
            return False
    return True
