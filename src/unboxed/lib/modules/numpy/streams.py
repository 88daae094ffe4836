"""Reduces or compresses a deferred array, whose items pass through a small buffer in order.

A *selection* is a deferred `array[mask]`. A *stream* holds what is needed to compute the items of
either kind, and a *position* says how far through the leaves it has come.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend import fusing
from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import helper, inlined, outlined, unchecked
from unboxed.lib.modules.numpy.casts import cast_to
from unboxed.lib.modules.numpy.copying import put
from unboxed.lib.modules.numpy.dtypes import by_type, item_size
from unboxed.lib.modules.numpy.evaluation import evaluate, materialised, store_item
from unboxed.lib.modules.numpy.formulas import (
    formula_of,
    is_deferred,
    item_of,
    leaves_of,
)
from unboxed.lib.modules.numpy.settings import BUFFER_SIZE
from unboxed.lib.modules.numpy.summation import (
    first_half,
    is_pairwise,
    is_settled,
    pairwise,
    part_of,
    reduce_run,
)
from unboxed.lib.modules.numpy.tuples import mapped, paired, permuted, picked, product
from unboxed.lib.modules.numpy.ufuncs import combine_into
from unboxed.lib.modules.numpy.views import (
    cell_at,
    new_array,
    on_stack,
    read,
    read_at,
    view,
    write_at,
)
from unboxed.lib.modules.numpy.walking import (
    lane_from,
    memory_order,
    merged,
    steps_of,
    strided_cell,
)
from unboxed.runtime import machine
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import record, scratch
from unboxed.runtime.reflection import pack, type_of
from unboxed.types import Record, Type

# So many items stay in the nearest cache, between being computed and being reduced.
_CHUNK = 1024


class _Stream:
    pass


def is_selection(held: Type) -> bool:
    return isinstance(held, Record) and fusing.is_deferred(held) and "_mask" in held.names


_is_selection = by_type(is_selection)


@inlined
def selection(array: Any, mask: Any) -> Any:
    """The mask must have the array's shape, or no items."""
    return record(
        np.ndarray,
        _dtype_static=array._dtype_static,
        _rank_static=1,
        _formula_static=type_of(pack(array, mask)),
        _source=array,
        _mask=mask,
        shape=(count_chosen(mask),),
    )


@inlined
def count_chosen(mask: Any) -> Any:
    return cast(streamed(np.add, np.intp(0), mask), int)


@helper
@inlined
def evaluated(operand: Any) -> Any:
    if _is_selection(operand):
        return flat_copy(operand)
    return materialised(operand) if is_deferred(operand) else operand


@outlined
def flat_copy(array: Any) -> Any:
    result = new_array((product(array.shape),), array._dtype_static)
    _fill(result, _stream(array), 0)
    return result


@inlined
def _stream(array: Any) -> Any:
    """A selection goes in C order, and anything else in the order that it would lie in memory."""
    is_masked = _is_selection(array)
    source = array._source if is_masked else array
    leaves = pack(*leaves_of(source), *(leaves_of(array._mask) if is_masked else ()))
    shape, steps = source.shape, mapped(steps_of, leaves, source.shape)
    if len(shape) > 1:
        if not is_masked:
            order = memory_order((steps_of(source, shape),))
            shape, steps = permuted(shape, order), mapped(permuted, steps, order)
        shape, steps = merged(shape, steps)
    return record(
        _Stream,
        _formula_static=formula_of(source),
        _mask_static=formula_of(array._mask) if is_masked else None,
        _split_static=len(leaves_of(source)),
        _leaves=leaves,
        _shape=shape,
        _steps=steps,
    )


@outlined
@unchecked
def _fill(buffer: Any, stream: Any, position: int) -> Any:
    """Compute as many items as the buffer holds, and give the position after them."""
    shape, filled, wanted = stream._shape, 0, buffer.shape[0]
    while filled < wanted and position < product(shape):
        row = position // shape[-1] if len(shape) > 1 else 0
        column = position - row * shape[-1]
        count = shape[-1] - column
        if stream._mask_static is None:
            count = min(count, wanted - filled)
        lanes = paired(lane_from, stream._leaves, stream._steps, shape, row, column, count)
        if stream._mask_static is None:
            evaluate(store_item, part_of(buffer, filled, count), lanes, stream._formula_static)
            filled += count
        else:
            filled, count = _fill_chosen(buffer, filled, stream, lanes, count)
        position += count
    return position


@inlined
@unchecked
def _fill_chosen(buffer: Any, filled: int, stream: Any, lanes: Any, count: int) -> Any:
    """Every item is written and only the chosen are kept, so there is no branch to miss."""
    at, split = 0, stream._split_static
    while at < count and filled < buffer.shape[0]:
        cells = paired(strided_cell, lanes, stream._steps, at)
        put(cell_at(buffer, filled), item_of(stream._formula_static, cells[:split]), cast_to)
        filled, at = filled + cast(item_of(stream._mask_static, cells[split:]), int), at + 1
    return filled, at


@inlined
def _buffer_for(array: Any, room: Any) -> Any:
    if is_isolated():  # derivatives and devices know only the heap's memory
        new = new_array((min(product(array.shape), _CHUNK),), array._dtype_static)
        return part_of(new, 0, len(new))
    return on_stack(room, _CHUNK, array._dtype_static)


@outlined
@unchecked
def streamed(ufunc: Any, total: Any, array: Any, cls: Any = None) -> Any:
    """Reduce all items. Without a `total` to start from, the first is taken, as a `cls`."""
    buffer = _buffer_for(array, None if is_isolated() else scratch(8 * _CHUNK))
    stream = _stream(array)
    if total is None:
        _fill(part_of(buffer, 0, 1), stream, 0)
        total = cast_to(read(buffer), cls)
    return _reduce_next(ufunc, total, buffer, stream, 0, product(array.shape))


@inlined
@unchecked
def _reduce_next(
    ufunc: Any, total: Any, buffer: Any, stream: Any, position: int, count: int
) -> Any:
    is_summed, is_converted = is_pairwise(ufunc, type(total)), buffer.dtype.type is not type(total)
    block = _CHUNK if not is_summed else BUFFER_SIZE if is_converted else count
    while count > 0 and not is_settled(ufunc, total):
        size = min(block, count)
        if is_summed:
            more, position = _sum(buffer, stream, position, size, type(total))
            total = machine.add(total, more)
        else:
            position = _fill(part_of(buffer, 0, size), stream, position)
            total = reduce_run(ufunc, total, part_of(buffer, 0, size))
        count -= size
    return total


@outlined
@unchecked
def stream_into(ufunc: Any, totals: Any, array: Any, axis: int) -> None:
    """Reduce along one axis, into new totals whose axes lie in the same order as the array's."""
    buffer = _buffer_for(array, None if is_isolated() else scratch(8 * _CHUNK))
    stream, size, width = _stream(array), product(array.shape), picked(array.shape, axis)
    inner = picked(array.strides, axis) // item_size(array._dtype_static)
    row = view(totals, totals._data, (product(totals.shape),), (totals.itemsize,), True)
    if size == 0:
        return
    if inner == 1 and width > _CHUNK:
        for at in range(len(row)):
            write_at(
                row, at, _reduce_next(ufunc, read_at(row, at), buffer, stream, at * width, width)
            )
        return
    block = _CHUNK // width * width if inner == 1 else _CHUNK
    for position in range(0, size, block):
        items = part_of(buffer, 0, min(block, size - position))
        _fill(items, stream, position)
        if inner == 1:
            _reduce_runs(ufunc, part_of(row, position // width, len(items) // width), items, width)
        else:
            _combine_runs(ufunc, row, items, position, width, inner)


@outlined
@unchecked
def _reduce_runs(ufunc: Any, totals: Any, items: Any, width: int) -> None:
    for at in range(len(totals)):
        run = part_of(items, at * width, width)
        write_at(totals, at, reduce_run(ufunc, read_at(totals, at), run))


@outlined
@unchecked
def _combine_runs(
    ufunc: Any, totals: Any, items: Any, position: int, width: int, inner: int
) -> None:
    """Each run of `inner` items goes to as many totals, which change after `width` runs."""
    column, turn, done = position % inner, position // inner % width, 0
    start = position // (inner * width) * inner
    while done < len(items):
        count = min(inner - column, len(items) - done)
        for at in range(count):
            combine_into((cell_at(totals, start + column + at), cell_at(items, done + at)), ufunc)
        column, turn, done = 0, turn + 1, done + count
        if turn == width:
            start, turn = start + inner, 0


@outlined
@unchecked
def _sum(buffer: Any, stream: Any, position: int, count: int, cls: Any) -> Any:
    """The top of the tree that `pairwise` would make of all the items."""
    if count <= _CHUNK:
        position = _fill(part_of(buffer, 0, count), stream, position)
        return pairwise(part_of(buffer, 0, count), cls), position
    first, position = _sum(buffer, stream, position, first_half(count), cls)
    second, position = _sum(buffer, stream, position, count - first_half(count), cls)
    return machine.add(first, second), position
