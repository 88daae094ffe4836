"""C or an installed package may have kept hold of a primal since an earlier call, out of sight.

It would then not see a write to the copy, and the function would not see its write to the original.
`copies` forbids the first, and this finds the second.
"""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.library.extents import VIEW
from unboxed.derivatives.library.reaching import items_of
from unboxed.derivatives.library.tables import mixed, subject_at
from unboxed.frontend.registry import cold, unchecked
from unboxed.layouts.heap import HEADER
from unboxed.lib.boundary.core import has_kind
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import get_item, length
from unboxed.runtime.stacks import load_int
from unboxed.types.machine import U8, Address


@cold
@unchecked
def digest_of(objects: Any) -> int:
    """A word that changes when any object or view in a table does."""
    total = 0
    for at in range(objects.count):
        pointer = subject_at(objects, at)
        start = bitcast(pointer, Address)
        if has_kind(start, VIEW):
            form = bitcast(pointer, VIEW).form
            total = _mix_axis(total, form, 2, bitcast(get_item(form, 0), Address))
        else:
            kind, first, count = items_of(pointer)
            size = count * kind.stride if kind.stride else kind.size - HEADER
            total = _mix_bytes(total, first, size)
    return total


@unchecked
def _mix_axis(total: int, form: Any, at: int, start: Address) -> int:
    if at == length(form):
        return _mix_bytes(total, start, get_item(form, 1))
    for number in range(get_item(form, at)):
        total = _mix_axis(total, form, at + 2, start + number * get_item(form, at + 1))
    return total


@unchecked
def _mix_bytes(total: int, start: Address, size: int) -> int:
    for at in range(size):
        total = mixed(total, load_int(start + at, U8))
    return total
