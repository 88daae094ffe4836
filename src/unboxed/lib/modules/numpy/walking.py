"""Broadcasting, and the one loop that visits the items of several arrays together.

An *operand* is an array, or a number that stands at every position. Axes are ordered and merged as
NumPy's iterator does it, because that decides the layout of results and the order of sums.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import cold, inlined, outlined, primitive, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Const, Value
from unboxed.lib.modules.numpy.dtypes import (
    by_type,
    dtype_of,
    item_size,
    rank_in,
    rank_of,
    static_field,
)
from unboxed.lib.modules.numpy.tuples import (
    counting,
    inserted,
    mapped,
    paired,
    permuted,
    picked,
    product,
    removed,
    repeated,
    replaced,
)
from unboxed.lib.modules.numpy.views import cell, dense_strides, lane, new_strided, read
from unboxed.runtime.machine import llvm, select
from unboxed.runtime.polling import BLOCK, poll
from unboxed.runtime.reflection import unroll
from unboxed.types import Record, Static

highest_rank = by_type(lambda *operands: max(map(rank_in, operands), default=0))
are_rows_packed = by_type(
    lambda *operands: all(rank_in(o) < 2 or static_field(o, "_packed_static") for o in operands)
)


@inlined
def value_of(operand: Any) -> Any:
    return read(operand) if isinstance(operand, np.ndarray) else operand


@inlined
def shape_of(operand: Any) -> Any:
    return operand.shape if isinstance(operand, np.ndarray) else ()


@inlined
def common_shape(operands: Any, error: Any = ValueError) -> Any:
    shape: Any = ()
    for operand in unroll(operands):
        shape = _broadcast(shape, shape_of(operand), error)
    return shape


@inlined
def _broadcast(a: Any, b: Any, error: Any) -> Any:
    if len(a) < len(b):
        return _broadcast(b, a, error)
    if len(b) == 0:
        return a
    return paired(_common_extent, a, (*repeated(1, len(a) - len(b)), *b), error)


@inlined
def _common_extent(a: int, b: int, error: Any) -> Any:
    if (a != b) & (a != 1) & (b != 1):
        raise error("operands could not be broadcast together")
    return select(a == 1, b, a)


@inlined
def check_stretches(given: Any, shape: Any) -> None:
    """Raise unless broadcasting takes the shape `given` to `shape`."""
    fits = len(given) <= len(shape)
    for axis in unroll(len(given) if fits else 0):
        fits &= (given[-1 - axis] == shape[-1 - axis]) | (given[-1 - axis] == 1)
    if not fits:
        raise ValueError("could not broadcast the input to the shape of the output")


@inlined
def steps_of(operand: Any, shape: Any) -> Any:
    """An operand's strides once it is broadcast to `shape`. An axis of one item has none."""
    if rank_of(operand) == 0:
        return repeated(0, len(shape))
    leading = repeated(0, len(shape) - operand._rank_static)
    return (*leading, *paired(_step, operand.shape, operand.strides))


def _step(extent: int, stride: int) -> Any:
    return select(extent == 1, 0, stride)


@unchecked
def memory_order(steps: Any) -> Any:
    """The axes from the outermost to the innermost. Where operands disagree, C order stands."""
    rank = len(steps[0])
    order: Any = (rank - 1,)
    for done in unroll(rank - 1):
        axis, place, settled = rank - 2 - done, 0, False
        for at in unroll(len(order)):
            inside, outside = False, False
            for strides in unroll(steps):
                mine, other = mapped(_magnitude, permuted(strides, (axis, order[at])))
                inside |= (mine != 0) & (mine < other)
                outside |= (other != 0) & (mine >= other)
            settled |= outside
            place = select(inside & (not settled), at + 1, place)
        order = inserted(order, place, axis)
    return order


def _magnitude(step: int) -> Any:
    return llvm("abs", step)


@outlined
def _strides_like(shape: Any, size: int, steps: Any, packed: bool) -> Any:
    return strides_in_order(shape, size, memory_order(steps), packed)


@inlined
def strides_in_order(shape: Any, size: int, order: Any, packed: bool) -> Any:
    """Those of a new array with its axes in this order. A packed one has its last axis inside."""
    if packed:
        last, place = len(shape) - 1, 0
        for at in unroll(len(shape)):
            place = select(order[at] == last, at, place)
        order = (*removed(order, place), last)
    dense = dense_strides(permuted(shape, order), size)
    strides = dense
    for at in unroll(len(shape)):
        strides = replaced(strides, order[at], dense[at])
    return strides


@inlined
def strides_like(shape: Any, dtype: Any, operands: Any) -> Any:
    """Those of a result whose axes lie in memory as those of the operands do: NumPy's order "K"."""
    packed = are_rows_packed(*operands)
    if len(shape) < 2 or (len(shape) == 2 and packed):
        return dense_strides(shape, item_size(dtype))
    return _strides_like(shape, item_size(dtype), mapped(steps_of, operands, shape), packed)


def new_like(shape: Any, dtype: Any, operands: Any) -> Any:
    strides = strides_like(shape, dtype, operands)
    return new_strided(shape, dtype, strides, are_rows_packed(*operands))


@inlined
def plan(shape: Any, steps: Any) -> Any:
    """The same positions in memory order, and in as few rows as possible."""
    return (shape, steps) if len(shape) == 1 else _plan(shape, steps)


@outlined
@unchecked
def _plan(shape: Any, steps: Any) -> Any:
    order = memory_order(steps)
    return merged(permuted(shape, order), mapped(permuted, steps, order))


@unchecked
def merged(shape: Any, steps: Any) -> Any:
    """The same positions in the same order, with the last axis as long as it can be made."""
    last, merging = len(shape) - 1, True
    for done in unroll(last):
        axis, count = last - 1 - done, shape[last]
        continues = True
        for strides in unroll(steps):
            continues &= strides[axis] == strides[last] * count
        merging &= continues | (count == 1) | (shape[axis] == 1)
        if merging:
            if count == 1:
                steps = mapped(permuted, steps, (*counting(last), axis))
            shape = replaced(replaced(shape, last, count * shape[axis]), axis, 1)
    return shape, steps


@inlined
@unchecked
def row_distance(strides: Any, shape: Any, row: int) -> Any:
    """Where a run along the last axis starts, given its number."""
    total = 0
    for done in unroll(len(shape) - 1):
        axis = len(shape) - 2 - done
        total += strides[axis] * (row % shape[axis] if axis else row)
        if axis:
            row //= shape[axis]
    return total


@inlined
def flat_cell(array: Any, at: int) -> Any:
    """The cell at a position in C order."""
    return cell(array, row_distance((*array.strides, 0), (*array.shape, 1), at))


@inlined
def _row_start(operand: Any, strides: Any, shape: Any, row: int) -> Any:
    if isinstance(operand, np.ndarray):
        return cell(operand, row_distance(strides, shape, row))
    return operand


@inlined
@unchecked
def _adjacent(start: Any, at: int) -> Any:
    if isinstance(start, np.ndarray):
        return cell(start, at * item_size(dtype_of(start)))
    return start


@inlined
@unchecked
def strided_cell(start: Any, strides: Any, at: int) -> Any:
    return cell(start, at * strides[-1]) if isinstance(start, np.ndarray) else start


@inlined
@unchecked
def lane_from(leaf: Any, strides: Any, shape: Any, row: int, column: int, count: int) -> Any:
    if not isinstance(leaf, np.ndarray):
        return leaf
    start = cell(leaf, row_distance(strides, shape, row) + column * strides[-1])
    return lane(start, count, strides[-1])


@outlined
@unchecked
def walk(action: Any, shape: Any, operands: Any, *shared: Any) -> None:
    """`action(cells, *shared)` at each position of a shape that every operand broadcasts to."""
    if len(shape) == 0:
        action(operands, *shared)
        return
    if not is_isolated() and product(shape) > BLOCK:
        _walk_in_halves(action, shape, operands, *shared)
        return
    shape, steps = plan(shape, mapped(steps_of, operands, shape))
    count, adjacent = shape[-1], True
    for at in unroll(len(operands)):
        if isinstance(operands[at], np.ndarray):
            adjacent &= steps[at][-1] == item_size(dtype_of(operands[at]))
    rows = product(shape[:-1]) if count else 0
    if not adjacent:
        _walk_strided(action, rows, shape, steps, operands, *shared)
        return
    for row in range(rows):
        starts = paired(_row_start, operands, steps, shape, row)
        for at in range(count):
            action(mapped(_adjacent, starts, at), *shared)


@cold
@unchecked
def _walk_in_halves(action: Any, shape: Any, operands: Any, *shared: Any) -> None:
    """The same positions in the same order, with a poll between one block and the next."""
    steps, outermost = mapped(steps_of, operands, shape), 0
    for axis in unroll(memory_order(steps)[::-1]):
        outermost = select(picked(shape, axis) > 1, axis, outermost)
    extent = picked(shape, outermost)
    half = extent >> 1
    walk(action, replaced(shape, outermost, half), operands, *shared)
    poll(BLOCK >> 4)
    rest = paired(_moved, operands, steps, outermost, half)
    walk(action, replaced(shape, outermost, extent - half), rest, *shared)


@inlined
@unchecked
def _moved(operand: Any, strides: Any, axis: int, count: int) -> Any:
    if not isinstance(operand, np.ndarray):
        return operand
    return _with_data(operand, cell(operand, picked(strides, axis) * count)._data)


@primitive
def _with_data(t: Translator, array: Value, data: Value) -> Value:
    """The array keeps its very type, so that its halves need no code of their own."""
    assert isinstance(array.type, Record)
    fields = {
        name: Const(held, held.value) if isinstance(held, Static) else t.extract(array, name)
        for name, held in zip(array.type.names, array.type.items, strict=True)
    }
    return t.emit(ops.MAKE, array.type, *(fields | {"_data": data}).values())


@cold
@unchecked
def _walk_strided(
    action: Any, rows: int, shape: Any, steps: Any, operands: Any, *shared: Any
) -> None:
    """Optimised for size, as gathering into vectors gains nothing and is slow to compile."""
    for row in range(rows):
        starts = paired(_row_start, operands, steps, shape, row)
        for at in range(shape[-1]):
            action(paired(strided_cell, starts, steps, at), *shared)
