"""Choosing, bounding and rounding items, and finding where they are."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.lib.containers.options import as_c_int
from unboxed.lib.modules.numpy.arrays import unravelled
from unboxed.lib.modules.numpy.casts import maybe_wrapped, weakened
from unboxed.lib.modules.numpy.copying import flattened
from unboxed.lib.modules.numpy.creation import as_extents
from unboxed.lib.modules.numpy.declaring import ArrayFunctions, array_function, converting
from unboxed.lib.modules.numpy.delegation import delegate, is_worth_a_call
from unboxed.lib.modules.numpy.dtypes import (
    as_dtype,
    dtype_of,
    item_class,
    kind_of,
    limits_of,
    promoted,
    rank_of,
)
from unboxed.lib.modules.numpy.evaluation import materialised
from unboxed.lib.modules.numpy.formulas import deferred, is_deferred
from unboxed.lib.modules.numpy.gathering import count_true, true_distances
from unboxed.lib.modules.numpy.kernels import is_nan
from unboxed.lib.modules.numpy.nesting import as_operand, asarray
from unboxed.lib.modules.numpy.streams import count_chosen
from unboxed.lib.modules.numpy.tuples import counting, mapped, picked, product, removed, split
from unboxed.lib.modules.numpy.views import (
    as_axis,
    cell,
    lane,
    new_array,
    read,
    read_at,
    reshaped_new,
    unwrapped,
    view,
    write,
    write_at,
)
from unboxed.lib.modules.numpy.walking import walk
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.machine import cast, compare, select
from unboxed.runtime.reflection import MISSING, comptime, fatal, unroll, unsupported

# From this many items, NumPy's vectorised search repays the cost of calling it.
_VECTORISED_FROM = 1024
# `int` until NumPy 2.3, and `np.intp` since.
_COUNT = type(np.count_nonzero([1]))


@comptime
def _greatest(dtype: Any) -> Any:
    """That of `uint64` is no `int`, and is given as the one that wraps to it."""
    kind = np.dtype(dtype)
    return math.inf if kind.kind == "f" else -1 if kind.kind == "u" else np.iinfo(kind).max


@inlined
def _either(condition: Any, x: Any, y: Any) -> Any:
    return select(cast(condition, bool), x, y)


@inlined
def chosen(condition: Any, x: Any, y: Any) -> Any:
    cls = item_class(promoted(x, y))
    operands = condition, maybe_wrapped(x, cls, np.where), maybe_wrapped(y, cls, np.where)
    return deferred(_either, (np.bool_, cls, cls, cls), operands)


@array_function(np.where, operands=3)
def where(condition: Any, x: Any = MISSING, y: Any = MISSING, /) -> Any:
    if x is MISSING:
        return nonzero(asarray(condition))
    if y is MISSING:
        raise ValueError("either both or neither of x and y should be given")
    return materialised(chosen(condition, x, y))


@inlined
def _bounded(item: Any, low: Any, high: Any) -> Any:
    item = select(compare("lt", item, low) | is_nan(low), low, item)
    return select(compare("gt", item, high) | is_nan(high), high, item)


@inlined
def clipped(a: Any, low: Any, high: Any) -> Any:
    cls = item_class(promoted(a, low, high))
    return deferred(_bounded, (cls, cls, cls, cls), (a, _lower(low, a), _upper(high, a, cls)))


@array_function(np.clip, operands=1)
def clip(
    a: Any,
    a_min: Any = MISSING,
    a_max: Any = MISSING,
    *,
    min: Any = None,
    max: Any = None,
    out: Any = None,
) -> Any:
    if a_min is MISSING and a_max is MISSING:
        return _clip(a, min, max, out=out)
    if a_min is MISSING or a_max is MISSING:
        raise TypeError("clip() needs both or neither of `a_min` and `a_max`")
    if min is not None or max is not None:
        raise ValueError("clip() takes `min` and `max`, or `a_min` and `a_max`, but not both")
    return _clip(a, a_min, a_max, out=out)


def _clip(a: Any, min: Any = None, max: Any = None, *, out: Any = None) -> Any:
    array = a if isinstance(a, np.ndarray) else item_class(dtype_of(a))(a)
    result = split(_clipped, array, _bound(min), _bound(max))
    return result if out is None else np.maximum(result, result, out)  # a ufunc's checks and casts


ArrayFunctions.clip = converting(_clip, 1, as_operand, np.clip)  # type: ignore[attr-defined]


@inlined
def _bound(given: Any) -> Any:
    return None if given is None else as_operand(given)


@inlined
def _is_weak_for(given: Any, a: Any) -> Any:
    return type(given) is int and issubclass(item_class(dtype_of(a)), np.integer)


def _lower(given: Any, a: Any) -> Any:
    """A Python int beyond the range of an integer array's dtype does not bound it."""
    if _is_weak_for(given, a):
        return max(given, limits_of(item_class(dtype_of(a)))[0])
    return given


def _upper(given: Any, a: Any, cls: Any) -> Any:
    """Nor does it bound the lower bound, whose class may be wider."""
    if not _is_weak_for(given, a):
        return given
    if np.int64(given) >= cast(_greatest(dtype_of(a)), item_class(dtype_of(a))):
        return cast(_greatest(cls), cls)
    return weakened(given, cls)


@inlined
def _clipped(a: Any, low: Any, high: Any) -> Any:
    if low is None:
        return np.positive(a) if high is None else np.minimum(a, _upper(high, a, a.dtype.type))
    if high is None:
        return np.maximum(a, _lower(low, a))
    return unwrapped(materialised(clipped(a, low, high)))


@array_function(np.round, np.around, method="round", operands=1)
def round_(a: Any, decimals: Any = 0) -> Any:
    items, places = a if rank_of(a) else item_class(dtype_of(a))(a), as_c_int(decimals)
    if kind_of(dtype_of(a)) == "b":
        unsupported("rounding booleans")
    if kind_of(dtype_of(a)) != "f":
        return delegate(np.round, items, places) if places < 0 else items.copy()
    if places == 0:
        return np.rint(items)
    scale = _power_of_ten(abs(places))
    return np.rint(items * scale) / scale if places > 0 else np.rint(items / scale) * scale


def _power_of_ten(exponent: int) -> float:
    """By repeated multiplication, as NumPy finds it."""
    scale = 1.0
    for _ in range(min(exponent, 400)):
        scale *= 10.0
    return scale


@array_function(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return true_distances(flattened(a), (1,))


@array_function(np.nonzero, method="nonzero")
def nonzero(a: Any) -> Any:
    if a._rank_static == 0:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    if a._rank_static == 1:
        return (true_distances(a, (1,)),)
    return mapped(_column, counting(a._rank_static), _true_positions(a))


@outlined
@unchecked
def _true_positions(a: Any) -> Any:
    """One row for each true item. As in `true_distances`, the others are written over."""
    flags, rank, count = flattened(a), a._rank_static, a.shape[-1]
    table, kept = new_array((count_true(flags) + 1, rank), as_dtype(np.intp)), 0
    for row in range(product(a.shape[:-1]) if count else 0):
        outer = unravelled(row, a.shape[:-1])
        for at in range(count):
            for axis in unroll(rank):
                write_at(table.__item__(kept), axis, (*outer, at)[axis])
            kept += cast(cast(read_at(flags, row * count + at), bool), int)
    return reshaped_new(table, (kept, rank), table.strides, True)


@inlined
def _column(at: int, table: Any) -> Any:
    return lane(cell(table, at * table.itemsize), table.shape[0], table.strides[0])


@array_function(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.stack(nonzero(a)).T if a._rank_static else delegate(np.argwhere, a)


@array_function(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None) -> Any:
    if is_deferred(a):
        return _COUNT(count_chosen(a))
    if axis is None:
        return _COUNT(count_true(flattened(a)))
    return a.sum(axis) if kind_of(a._dtype_static) == "b" else a.astype(np.bool_).sum(axis)


@array_function(np.take, method="take")
def take(a: Any, indices: Any, axis: Any = None) -> Any:
    if axis is None and kind_of(dtype_of(asarray(indices))) == "i":
        return flattened(a)[asarray(indices)]
    return delegate(np.take, a, indices, axis)


@array_function(np.unravel_index, operands=1)
def unravel_index(indices: Any, shape: Any) -> Any:
    extents = as_extents(shape)
    if rank_of(indices):
        return delegate(np.unravel_index, indices, extents)
    if not 0 <= as_index(indices) < product(extents):
        raise ValueError("index is out of bounds for the shape")
    if min((0, *extents)) < 0:
        fatal(ValueError, "`np.unravel_index` with negative extents is not supported")
    return unravelled(np.intp(indices), extents)


@outlined
@unchecked
def _first_best(row: Any, beats: Any) -> Any:
    """The first NaN wins, if there is one."""
    best, found = read(row), 0
    for at in range(row.shape[0]):
        item = read_at(row, at)
        if is_nan(item):
            return np.intp(at)
        if beats(item, best):
            best, found = item, at
    return np.intp(found)


@inlined
def _store_best(cells: Any, count: int, step: int, beats: Any) -> None:
    write(cells[0], _first_best(lane(cells[1], count, step), beats))


def _searching(original: Any, beats: Any) -> Any:
    name = original.__name__

    def search(a: Any, axis: Any = None) -> Any:
        if axis is None or a._rank_static == 0:
            return search(flattened(a), 0 if axis is None else axis)
        at = as_axis(axis, a._rank_static)
        count, step = picked(a.shape, at), picked(a.strides, at)
        if count == 0:
            raise ValueError("attempt to get the position of the best of an empty sequence")
        if is_worth_a_call(count, _VECTORISED_FROM) and step == a.itemsize:
            return delegate(name, a, at if a._rank_static > 1 else None)
        if a._rank_static == 1:
            return _first_best(a, beats)
        starts = view(a, a._data, removed(a.shape, at), removed(a.strides, at))
        result = new_array(starts.shape, as_dtype(np.intp))
        walk(_store_best, result.shape, (result, starts), count, step, beats)
        return result

    search.__name__ = name
    return array_function(original, method=name)(search)


_searching(np.argmax, np.greater)
_searching(np.argmin, np.less)
