"""Finds all that some objects lead to, whatever their types, as the collector does."""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.library.tables import enter, entry_of, subject_at
from unboxed.frontend.registry import cold, unchecked
from unboxed.layouts.heap import DATA_AT, KIND_AT, Kind
from unboxed.layouts.shadows import ANY, HELD
from unboxed.lib.boundary.core import has_kind
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import context, load
from unboxed.runtime.stacks import load_int, size_of
from unboxed.types import STR
from unboxed.types.machine import U16, Address


@cold
@unchecked
def visit(reached: Any, pointer: Any, skipped: Any) -> None:
    key = bitcast(pointer, int)
    if key and entry_of(reached, key) < 0 and entry_of(skipped, key) < 0:
        if not has_kind(bitcast(pointer, Address), STR):
            enter(reached, key, pointer, pointer)


@cold
@unchecked
def follow(reached: Any, roots: Any, skipped: Any) -> None:
    while roots is not None:
        visit(reached, bitcast(roots, HELD).value, skipped)
        roots = bitcast(roots, HELD).rest
    done = 0
    while done < reached.count:
        kind, first, count = items_of(subject_at(reached, done))
        for number in range(count * kind.pointers):
            visit(reached, load(pointer_slot(kind, first, number), ANY), skipped)
        done += 1


@unchecked
def items_of(pointer: Any) -> Any:
    """An object's kind, the address of its first item, and their number. A plain one has one."""
    start = bitcast(pointer, Address)
    kind = bitcast(context().kinds + load_int(start + KIND_AT, U16) * size_of(Kind), Kind)
    return (kind, start + DATA_AT, load(start, int)) if kind.stride else (kind, start, 1)


@unchecked
def pointer_slot(kind: Any, first: Address, number: int) -> Any:
    within = load(kind.offsets + 8 * (number % kind.pointers), int)
    return first + (number // kind.pointers * kind.stride + within)
