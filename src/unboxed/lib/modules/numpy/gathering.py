"""Indexing by arrays of integers or booleans.

The index arrays become one array of checked distances in bytes. Each distance moves `rest`, the
view of the axes that are left, to one part of the result.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined, outlined, unchecked
from unboxed.lib.modules.numpy.casts import cast_to, is_number
from unboxed.lib.modules.numpy.copying import apart_from, fitted, flattened, put
from unboxed.lib.modules.numpy.dtypes import as_dtype, dtype_of, item_class, kind_of
from unboxed.lib.modules.numpy.nesting import as_items, asarray, holds_only_ints
from unboxed.lib.modules.numpy.orders import strides_of_copy
from unboxed.lib.modules.numpy.streams import flat_copy, selection
from unboxed.lib.modules.numpy.tuples import mapped, product, repeated
from unboxed.lib.modules.numpy.views import (
    cell,
    dense_strides,
    new_array,
    new_strided,
    read,
    read_at,
    reshaped_new,
    section,
    unwrapped,
    view,
    write,
    write_at,
)
from unboxed.lib.modules.numpy.walking import (
    are_rows_packed,
    common_shape,
    new_like,
    row_distance,
    steps_of,
    strides_like,
    value_of,
    walk,
)
from unboxed.runtime import machine
from unboxed.runtime.machine import cast, position
from unboxed.runtime.reflection import unroll

OUT_OF_BOUNDS = "index is out of bounds for its axis"


def as_index_array(sequence: Any) -> Any:
    """An empty list is an empty array of integers here, though not in `np.array`."""
    return asarray(sequence, np.intp) if holds_only_ints(sequence) else asarray(sequence)


@unchecked
def count_true(flags: Any) -> Any:
    count = 0
    for at in range(flags.shape[0]):
        count += cast(cast(read_at(flags, at), bool), int)
    return count


@outlined
@unchecked
def true_distances(mask: Any, strides: Any) -> Any:
    """Where each true item would lie, in an array with these strides."""
    flags, count = flattened(mask), mask.shape[-1]
    # Every position is written and only the true ones are kept, so there is no branch to miss.
    room, kept = new_array((count_true(flags) + 1, 1), as_dtype(np.intp)), 0
    result = view(room, room._data, room.shape[:1], (8,), True)
    for row in range(product(mask.shape[:-1]) if count else 0):
        start = row_distance(strides, mask.shape, row)
        for at in range(count):
            write_at(result, kept, start + at * strides[-1])
            kept += cast(cast(read_at(flags, row * count + at), bool), int)
    reshaped_new(room, (kept, 1), (8, 8), True)  # the array that NumPy's `nonzero` makes
    return section(result, 0, 0, kept)


@inlined
def check_mask(mask: Any, shape: Any) -> None:
    for axis in unroll(len(shape)):
        if (mask.shape[axis] != shape[axis]) & (mask.shape[axis] != 0):
            raise IndexError("boolean index did not match the indexed array")


@inlined
def _is_mask(index: Any) -> Any:
    return kind_of(dtype_of(index)) == "b"


@inlined
def _positions(part: Any) -> Any:
    """An index array, or for a mask the distances themselves."""
    index, shape, strides = part
    if not _is_mask(index):
        return index
    check_mask(index, shape)
    return true_distances(index, strides)


@inlined
@unchecked
def _distance(at: Any, extent: int, stride: int) -> Any:
    return position(cast(at, int), extent, OUT_OF_BOUNDS) * stride


@inlined
@unchecked
def _add_distance(cells: Any, extent: Any, stride: int) -> None:
    at = cast(read(cells[1]), int) if extent is None else _distance(read(cells[1]), extent, stride)
    write(cells[0], cast(value_of(cells[2]), int) + at)


def _distances(parts: Any, indexes: Any) -> Any:
    if len(parts) == 1 and _is_mask(parts[0][0]):
        return indexes[0]
    total = new_array(common_shape(indexes, IndexError), as_dtype(np.intp))
    for at in unroll(len(parts)):
        index, shape, strides = parts[at]
        extent = None if _is_mask(index) else shape[0]
        operands = total, indexes[at], total if at else 0
        walk(_add_distance, total.shape, operands, extent, strides[0])
    return total


@inlined
def _before(distances: Any, rest: Any) -> Any:
    """The distances, with an axis of one item for each axis of `rest`."""
    shape = (*distances.shape, *repeated(1, rest._rank_static))
    return view(distances, distances._data, shape, (*distances.strides, *rest.strides))


@inlined
def _swapped(items: Any, first: Known, second: Known) -> Any:
    """The items, with a first run of them and the run after it exchanged."""
    return (*items[first : first + second], *items[:first], *items[first + second :])


@inlined
def _fetch(cells: Any) -> None:
    put(cells[0], read(cell(cells[1], cast(read(cells[2]), int))), cast_to)


@inlined
def _take(cells: Any, first: Any, extent: int, stride: int) -> None:
    put(cells[0], read(cell(first, _distance(read(cells[1]), extent, stride))), cast_to)


@inlined
def _send(cells: Any) -> None:
    put(cell(cells[1], cast(read(cells[2]), int)), value_of(cells[0]), cast_to)


@inlined
def _is_one_mask(rest: Any, parts: Any) -> Any:
    return len(parts) == 1 and rest._rank_static == 0 and _is_mask(parts[0][0])


@inlined
def _masked(rest: Any, part: Any) -> Any:
    """The array that a lone mask applies to."""
    mask, shape, strides = part
    check_mask(mask, shape)
    return view(rest, rest._data, mask.shape, strides)


@inlined
def _room_for_parts(shape: Any, indexes: Any, rest: Any) -> Any:
    """Each part lies as a copy of `rest` would. Single items follow the index arrays' order."""
    dtype, rank = rest._dtype_static, rest._rank_static
    outer = strides_like(shape, dtype, indexes)
    if product(rest.shape) != 1:
        outer = dense_strides(shape, machine.mul(rest.itemsize, product(rest.shape)))
    packed = rank == 1 or rest._packed_static or (rank == 0 and are_rows_packed(*indexes))
    strides = (*outer, *strides_of_copy(rest, dtype))
    return new_strided((*shape, *rest.shape), dtype, strides, packed)


@outlined
def gather(rest: Any, parts: Any, place: Known) -> Any:
    if _is_one_mask(rest, parts):
        return flat_copy(selection(_masked(rest, parts[0]), parts[0][0]))
    if len(parts) == 1 and rest._rank_static == 0:
        index, (extent,), (stride,) = parts[0]
        result = new_like(index.shape, rest._dtype_static, (index,))
        walk(_take, index.shape, (result, index), rest, extent, stride)
        return unwrapped(result)
    indexes = mapped(_positions, parts)
    distances = _distances(parts, indexes)
    result = _room_for_parts(distances.shape, indexes, rest)
    walk(_fetch, result.shape, (result, rest, _before(distances, rest)))
    if place == 0 or distances._rank_static == 0:
        return unwrapped(result)
    rank = distances._rank_static
    shape, strides = _swapped(result.shape, rank, place), _swapped(result.strides, rank, place)
    return view(result, result._data, shape, strides)


@inlined
def as_scattered(value: Any, dtype: Any) -> Any:
    """Through an index array, NumPy's scalars are cast as arrays are, and so need not fit."""
    if isinstance(value, (np.number, np.bool_)) and item_class(dtype) is not np.void:
        return cast_to(value, item_class(dtype))
    return as_items(value, dtype)


@inlined
def _set_where(cells: Any, value: Any) -> None:
    if read(cells[1]):
        write(cells[0], value)


@outlined
def scatter(rest: Any, parts: Any, place: Known, items: Any) -> None:
    if _is_one_mask(rest, parts) and is_number(items):
        mask, target = parts[0][0], _masked(rest, parts[0])
        walk(_set_where, mask.shape, (target, apart_from(mask, target)), items)
        return
    indexes = mapped(_positions, parts)
    shape = (*common_shape(indexes, IndexError), *rest.shape)
    rank = len(shape) - rest._rank_static
    if not is_number(items):
        shown = _swapped(shape, rank, place)
        source = apart_from(fitted(items, shown), _whole(rest, parts))
        items = view(source, source._data, shape, _swapped(steps_of(source, shown), place, rank))
    walk(_send, shape, (items, rest, _before(_distances(parts, indexes), rest)))


@inlined
def _whole(rest: Any, parts: Any) -> Any:
    """All that the index arrays can reach."""
    shape, strides = rest.shape, rest.strides
    for part in unroll(parts):
        shape, strides = (*shape, *part[1]), (*strides, *part[2])
    return view(rest, rest._data, shape, strides)
