"""Checks that the names which a program was compiled from still hold the same objects."""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.layouts.heap import Variant
from unboxed.runtime import c
from unboxed.runtime.c import shared
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import load
from unboxed.runtime.stacks import load_int, size_of
from unboxed.types.machine import U32, Address, Struct


class Guard(Struct):
    """A binding, and the object that it held when the code was compiled.

    It needs no lookup while the `watched` word equals `stamp`. That word is the binding itself, or
    the version that CPython keeps for a class or a dict.
    """

    watched: Address
    stamp: int
    kind: int
    holder: Address
    name: Address
    expected: Address


@inlined
@unchecked
def guards_hold(variant: Variant) -> bool:
    at = variant.guards
    while at != variant.guards_end:
        guard = bitcast(at, Guard)
        if load(guard.watched, int) != guard.stamp and not _look_up(guard):
            return False
        at += size_of(Guard)
    return True


@outlined
@unchecked
def _look_up(guard: Guard) -> Any:
    if guard.kind == host.WORD_GUARD:
        return False
    if guard.kind == host.CLASS_GUARD:
        found = c.PyType_Lookup(guard.holder, guard.name)
        has_version = load_int(guard.watched, U32) != 0
    else:
        found = c.PyDict_GetItemWithError(guard.holder, guard.name)
        has_version = guard.kind == host.DICT_GUARD
    if found == guard.expected and has_version:
        guard.stamp = load(guard.watched, int)
    return found == guard.expected


@shared
def still_holds(variant: Variant) -> int:
    """For a program that has let Python run."""
    return int(guards_hold(variant))
