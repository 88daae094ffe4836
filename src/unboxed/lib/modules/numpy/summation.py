"""Reduces one run of items. Floats are added pairwise, in exactly the order that NumPy uses."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import cold, inlined, outlined, replaceable, unchecked
from unboxed.lib.modules.numpy.casts import cast_to
from unboxed.lib.modules.numpy.dtypes import item_class, item_size
from unboxed.lib.modules.numpy.settings import BUFFER_SIZE
from unboxed.lib.modules.numpy.tuples import counting, mapped, paired
from unboxed.lib.modules.numpy.ufuncs import combined
from unboxed.lib.modules.numpy.views import cell_at, read_at, view
from unboxed.passes.parallel.marks import SHARES
from unboxed.runtime import machine
from unboxed.runtime.machine import bitcast, cast, llvm
from unboxed.runtime.polling import poll
from unboxed.runtime.reflection import gathered

_LANES, _LARGEST_LEAF = 8, 128
# `any` and `all` look this far ahead before they ask whether the answer is known.
_LOOKAHEAD = 1024


@inlined
def part_of(row: Any, start: int, count: int) -> Any:
    return view(row, cell_at(row, start)._data, (count,), row.strides, row._packed_static)


@inlined
def is_pairwise(ufunc: Any, cls: Any) -> Any:
    return ufunc is np.add and issubclass(cls, np.floating)


@inlined
def is_settled(ufunc: Any, total: Any) -> Any:
    """Whether no further item can change the total."""
    is_logical = ufunc is np.logical_or or ufunc is np.logical_and
    return is_logical and bool(total) == (ufunc is np.logical_or)


@inlined
def reduce_run(ufunc: Any, total: Any, row: Any) -> Any:
    """A run with no gaps gets code of its own, which LLVM can vectorise."""
    if row._packed_static or row.strides[0] == item_size(row._dtype_static):
        how = _reduce_apart if len(gathered(SHARES)) else _reduce_packed
        return how(ufunc, total, view(row, row._data, row.shape, row.strides, True))
    return _reduce_strided(ufunc, total, row)


@unchecked
def _reduce_packed(ufunc: Any, total: Any, row: Any) -> Any:
    return _reduce(ufunc, total, row)


@outlined
@unchecked
def _reduce_apart(ufunc: Any, total: Any, row: Any) -> Any:
    """A call shows a `prange` loop that no more than this row is read."""
    return _reduce(ufunc, total, row)


@cold
@unchecked
def _reduce_strided(ufunc: Any, total: Any, row: Any) -> Any:
    return _reduce(ufunc, total, row)


@inlined
@unchecked
def _reduce(ufunc: Any, total: Any, row: Any) -> Any:
    count, start = row.shape[0], 0
    if is_pairwise(ufunc, type(total)):
        block = BUFFER_SIZE if is_buffered(row, type(total)) else count
        while start < count:
            part = part_of(row, start, min(block, count - start))
            total, start = machine.add(total, pairwise(part, type(total))), start + block
    elif ufunc is np.logical_or or ufunc is np.logical_and:
        while start < count and not is_settled(ufunc, total):
            part = part_of(row, start, min(_LOOKAHEAD, count - start))
            total, start = _in_order(ufunc, total, part), start + _LOOKAHEAD
    else:
        total = _in_order(ufunc, total, row)
    return total


@inlined
def is_buffered(array: Any, cls: Any) -> Any:
    """NumPy reads items through its buffer if they need converting, or are not aligned."""
    if item_class(array._dtype_static) is not cls:
        return True
    return (bitcast(array._data, int) | array.strides[-1]) & (array.itemsize - 1) != 0


@inlined
@unchecked
def _in_order(ufunc: Any, total: Any, row: Any) -> Any:
    for at in range(row.shape[0]):
        if isinstance(total, np.floating) and (ufunc is np.maximum or ufunc is np.minimum):
            item = cast_to(read_at(row, at), type(total))
            total = llvm("maximum" if ufunc is np.maximum else "minimum", total, item)
        else:
            total = combined(ufunc, total, read_at(row, at))
    return total


@inlined
def _item(at: int, row: Any, cls: Any) -> Any:
    return cast_to(read_at(row, at), cls)


@inlined
@unchecked
def _lane_item(lane: int, start: int, row: Any, cls: Any) -> Any:
    return _item(start + lane, row, cls)


@inlined
@unchecked
@replaceable("pairwise sum")
def pairwise(row: Any, cls: Any) -> Any:
    if row.shape[0] >= _LANES:
        return _halves(row, cls)
    total = cast(-0.0, cls)
    for at in range(row.shape[0]):
        total = machine.add(total, _item(at, row, cls))
    return total


@inlined
@unchecked
def first_half(count: int) -> Any:
    return count // 2 // _LANES * _LANES


@outlined
@unchecked
def _halves(row: Any, cls: Any) -> Any:
    count = row.shape[0]
    if count > _LARGEST_LEAF:
        if not is_isolated():
            poll(_LANES)
        half = first_half(count)
        first = _halves(part_of(row, 0, half), cls)
        return machine.add(first, _halves(part_of(row, half, count - half), cls))
    sums = mapped(_item, counting(_LANES), row, cls)
    for turn in range(1, count // _LANES):
        items = mapped(_lane_item, counting(_LANES), turn * _LANES, row, cls)
        sums = paired(machine.add, sums, items)
    total = folded(sums)
    for at in range(count // _LANES * _LANES, count):
        total = machine.add(total, _item(at, row, cls))
    return total


@inlined
def folded(sums: Any) -> Any:
    """Adds neighbours, and then neighbouring sums, until one is left."""
    return sums[0] if len(sums) == 1 else folded(paired(machine.add, sums[::2], sums[1::2]))
