"""Sorting and binary search. Long runs are left to NumPy, where it can be called. NaNs go last."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import Known, inlined, model, unchecked
from unboxed.lib.containers.sorting import merge_sort
from unboxed.lib.modules.numpy.casts import cast_to
from unboxed.lib.modules.numpy.copying import copied_alike, flattened
from unboxed.lib.modules.numpy.declaring import array_function
from unboxed.lib.modules.numpy.delegation import delegate, run
from unboxed.lib.modules.numpy.dtypes import as_dtype, item_class, promoted
from unboxed.lib.modules.numpy.kernels import is_nan
from unboxed.lib.modules.numpy.reductions import along
from unboxed.lib.modules.numpy.tuples import picked
from unboxed.lib.modules.numpy.views import (
    as_axis,
    check_writeable,
    new_array,
    read,
    read_at,
    write,
    write_at,
)
from unboxed.lib.modules.numpy.walking import walk
from unboxed.lib.modules.numpy.zeros import give_signs, signs_of_ties
from unboxed.runtime.machine import cast, compare
from unboxed.runtime.memory import allocate_items, get_item, initialise_item
from unboxed.runtime.reflection import is_known
from unboxed.types.machine import Buffer

_LONGEST_SORTED_HERE = 16


@inlined
def _precedes(a: Any, b: Any) -> Any:
    return compare("lt", a, b) | (is_nan(b) & (not is_nan(a)))


@unchecked
def _insertion_sort(lanes: Any) -> None:
    row = lanes[0]
    for end in range(1, row.shape[0]):
        item, at = read_at(row, end), end
        while at > 0 and _precedes(item, read_at(row, at - 1)):
            write_at(row, at, read_at(row, at - 1))
            at -= 1
        write_at(row, at, item)


@unchecked
def _merge_sort(lanes: Any) -> None:
    """Sorts the first lane. If there is a second, that gets the order in its place."""
    row, count = lanes[0], lanes[0].shape[0]
    entries = allocate_items(Buffer, count)
    for at in range(count):
        initialise_item(entries, at, (read_at(row, at), at if len(lanes) > 1 else None))
    if count > 1:
        merge_sort(entries, count, _has_lesser_item)
    for at in range(count):
        write_at(lanes[-1], at, get_item(entries, at)[len(lanes) - 1])


@inlined
def _has_lesser_item(a: Any, b: Any) -> Any:
    return _precedes(a[0], b[0])


@inlined
def _must_be_native(array: Any) -> Any:
    return is_isolated() and item_class(array._dtype_static) is not np.void


@inlined
def _is_short(array: Any, axis: int, kind: Any) -> Any:
    is_plain = kind is None and item_class(array._dtype_static) is not np.void
    return is_plain and picked(array.shape, axis) <= _LONGEST_SORTED_HERE


@inlined
def _sort_here(sort_lane: Any, array: Any, axis: int, kind: Known) -> None:
    """NumPy's own sort is not stable, which shows only in where it leaves 0.0 and -0.0."""
    signs = None
    if kind is None and issubclass(item_class(array._dtype_static), np.floating):
        signs = signs_of_ties(np.sort, "__call__", (axis,), None, array)
    along(sort_lane, axis, (array,))
    give_signs(array, signs)


@model(np.ndarray)
class ArraySorting:
    def sort(self: Any, axis: Any = -1, kind: Known = None, order: Known = None) -> None:
        at = as_axis(axis, self._rank_static)
        check_writeable(self)
        if order is None and _is_short(self, at, kind):
            _sort_here(_insertion_sort, self, at, kind)
        elif order is None and _must_be_native(self) and (kind is None or kind == "stable"):
            _sort_here(_merge_sort, self, at, kind)
        else:
            run("sort", self, at, kind, order)


@array_function(np.sort)
def sort(a: Any, axis: Any = -1, kind: Known = None) -> Any:
    result = a.flatten() if axis is None else copied_alike(a, a._dtype_static)
    result.sort(-1 if axis is None else axis, kind)
    return result


@unchecked
def _rank_distinct(row: Any, order: Any) -> bool:
    """Fill in the order, unless two items tie: NumPy's default sort breaks ties in its own way."""
    for at in range(row.shape[0]):
        item, before, after = read_at(row, at), 0, 0
        for other in range(row.shape[0]):
            before += cast(_precedes(read_at(row, other), item), int)
            after += cast(_precedes(item, read_at(row, other)), int)
        if before + after + 1 != row.shape[0]:
            return False
        write_at(order, before, at)
    return True


@array_function(np.argsort, method="argsort")
def argsort(a: Any, axis: Any = -1, kind: Known = None) -> Any:
    if axis is None:
        return argsort(flattened(a), -1, kind)
    if a._rank_static > 0 and _must_be_native(a) and kind == "stable":
        order = new_array(a.shape, as_dtype(np.intp))
        along(_merge_sort, as_axis(axis, a._rank_static), (a, order))
        return order
    if a._rank_static == 1 and _is_short(a, as_axis(axis, 1), kind):
        order = new_array(a.shape, as_dtype(np.intp))
        if _rank_distinct(a, order):
            return order
    return delegate("argsort", a, -1 if a._rank_static == 1 else axis, kind)


@array_function(np.searchsorted, arrays=2, method="searchsorted")
def searchsorted(a: Any, v: Any, side: Known = "left") -> Any:
    is_plain = is_known(side) and (side == "left" or side == "right")
    if not is_plain or a._rank_static != 1 or np.void in (a.dtype.type, v.dtype.type):
        return delegate(np.searchsorted, a, v, side)
    if v._rank_static == 0:
        return _place_of(read(v), a, side == "left")
    if not is_isolated():
        return delegate(np.searchsorted, a, v, side)
    places = new_array(v.shape, as_dtype(np.intp))
    walk(_store_place, v.shape, (places, v), a, side == "left")
    return places


def _store_place(cells: Any, a: Any, goes_left: bool) -> None:
    write(cells[0], _place_of(read(cells[1]), a, goes_left))


@inlined
def _place_of(value: Any, a: Any, goes_left: bool) -> Any:
    cls = item_class(promoted(a, value))
    wanted, low, high = cast_to(value, cls), 0, len(a)
    while low < high:
        middle = low + (high - low) // 2
        item = cast_to(read_at(a, middle), cls)
        if _precedes(item, wanted) if goes_left else not _precedes(wanted, item):
            low = middle + 1
        else:
            high = middle
    return np.intp(low)
