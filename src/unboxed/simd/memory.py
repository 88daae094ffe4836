"""The masked operations. Each takes a buffer, whose bounds it checks, or a pointer.

A lane that is off is neither checked nor touched, and an operation that raises has no effect.
"""

from __future__ import annotations

import operator
from typing import Any

from unboxed.simd import buffers, lanes
from unboxed.simd.lanes import Known, bool_, uint64
from unboxed.simd.pointers import (
    Pointer,
    is_many,
    lane_of,
    pointer,
    read_lanes,
    step_of,
    write_lanes,
)
from unboxed.simd.vectors import (
    Vector,
    arange,
    as_mask,
    as_vector,
    matched,
    positions,
    select,
    splat,
)

# Which of the adjacent items from a start are reached: all, those whose lanes are on, or as many.
_ALL, _SOME, _PACKED = range(3)


def load(
    source: Any, start: Any, width: Known = None, mask: Any = None, fill: Any = None
) -> Vector:
    """Lane k is `source[start + k]`. It takes a width or a mask; lanes that are off get `fill`."""
    if width is None and mask is None:
        raise TypeError("`load` needs a width or a mask")
    on = as_mask(mask) if width is None else _mask(mask, lanes.checked_width(width))
    return _fill(_read_run(source, operator.index(start), on, _reach(mask)), on, fill)


def store(target: Any, start: Any, values: Any, mask: Any = None) -> None:
    """`target[start + k]` becomes lane k."""
    _write_run(target, operator.index(start), values, _mask_of(values, mask), _reach(mask))


def expand(source: Any, start: Any, mask: Any, fill: Any = None) -> Vector:
    """The items from `start` on go, in order, to the lanes that are on."""
    on = as_mask(mask)
    return _fill(_read_run(source, operator.index(start), on, _PACKED), on, fill)


def compress(target: Any, start: Any, values: Any, mask: Any) -> Any:
    """The lanes that are on go, in order, to the items from `start` on. Gives their number."""
    on = as_mask(mask)
    _write_run(target, operator.index(start), values, on, _PACKED)
    return on.sum()


def gather(source: Any, indices: Any, mask: Any = None, fill: Any = None) -> Vector:
    """Lane k is `source[indices[k]]`. For a vector of pointers, `indices` may be one int."""
    places, on = _places(source, indices, mask)
    return _fill(read_lanes(places, on), on, fill)


def scatter(target: Any, indices: Any, values: Any, mask: Any = None) -> None:
    """`target[indices[k]]` becomes lane k. Of lanes with one index, the last wins."""
    places, on = _places(target, indices, mask)
    write_lanes(places, values, on)


def _mask(mask: Any, width: Known) -> Vector:
    return splat(True, width) if mask is None else matched(as_mask(mask), bool_, width)


def _mask_of(values: Any, mask: Any) -> Vector:
    return splat(True, as_vector(values).width) if mask is None else as_mask(mask)


def _reach(mask: Any) -> int:
    return _ALL if mask is None else _SOME


def _fill(loaded: Vector, mask: Vector, fill: Any) -> Vector:
    return loaded if fill is None else select(mask, loaded, fill)


def _places(source: Any, indices: Any, mask: Any) -> tuple[Pointer, Vector]:
    if isinstance(source, Pointer):
        places = source + indices
        return places, _mask(mask, as_vector(places._offset).width)
    on = _mask(mask, as_vector(indices).width)
    return pointer(source) + positions(indices, buffers.length_of(source), on), on


def _first(source: Any) -> Pointer:
    if not isinstance(source, Pointer):
        return pointer(source)
    if is_many(source):
        raise TypeError("only `gather` and `scatter` take a vector of pointers")
    return source


def _is_dense(first: Pointer) -> bool:
    return step_of(first) == lanes.size_of(lane_of(first))


def _is_inside(source: Any, start: int, mask: Vector, reach: Known) -> Any:
    """Whether no lane that is on has an index that is negative or too large."""
    if isinstance(source, Pointer):
        return True
    length = buffers.length_of(source)
    count = mask.sum() if reach == _PACKED else mask.width
    if 0 <= start < max(length - count + 1, 0):  # which LLVM makes one comparison
        return True
    indices = (arange(mask.width) + start).astype(uint64)
    return reach == _SOME and ((indices < length) | ~mask).all()


def _indices(start: int, mask: Vector, reach: Known) -> Any:
    indices = arange(mask.width)
    if reach == _PACKED:
        taken = 0
        for at in range(mask.width):
            indices = indices.replace(at, taken)
            taken += mask[at]
    return indices + start


def _read_run(source: Any, start: int, mask: Vector, reach: Known) -> Vector:
    first = _first(source)
    if not _is_dense(first):
        return gather(source, _indices(start, mask, reach), mask)
    if _is_inside(source, start, mask, reach):
        return read_lanes(first + start, mask, reach == _PACKED)
    return read_from_end(source, start, mask, reach)


def _write_run(target: Any, start: int, values: Any, mask: Vector, reach: Known) -> None:
    first = _first(target)
    given = matched(values, lane_of(first), mask.width)
    if not _is_dense(first):
        scatter(target, _indices(start, mask, reach), given, mask)
    elif _is_inside(target, start, mask, reach):
        write_lanes(first + start, given, mask, reach == _PACKED)
    else:
        write_from_end(target, start, given, mask, reach)


def read_from_end(source: Any, start: int, mask: Vector, reach: Known) -> Vector:
    """The rare case of a negative index, or of one that raises."""
    return gather(source, _indices(start, mask, reach), mask)


def write_from_end(target: Any, start: int, values: Vector, mask: Vector, reach: Known) -> None:
    scatter(target, _indices(start, mask, reach), values, mask)
