"""Functions that take a function of the user's, which is compiled along with them."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known
from unboxed.lib.modules.numpy.arrays import ndindex
from unboxed.lib.modules.numpy.creation import as_extents
from unboxed.lib.modules.numpy.declaring import array_function
from unboxed.lib.modules.numpy.nesting import as_array_argument
from unboxed.lib.modules.numpy.tuples import (
    counting,
    mapped,
    picked,
    repeated,
    replaced,
    split,
)
from unboxed.lib.modules.numpy.views import as_axis, new_array
from unboxed.runtime.reflection import unsupported


@array_function(np.fromfunction, arrays=0)
def fromfunction(function: Any, shape: Any, *, dtype: Known = float) -> Any:
    if not isinstance(shape, tuple):
        raise TypeError("the shape is not iterable")
    extents = as_extents(shape)
    return function(*mapped(_coordinates, counting(len(extents)), extents, dtype))


def _coordinates(axis: int, shape: Any, dtype: Any) -> Any:
    result, count = new_array(shape, np.dtype(dtype)), picked(shape, axis)
    result[...] = np.arange(count, dtype=dtype).reshape(
        replaced(repeated(1, len(shape)), axis, count)
    )
    return result


@array_function(np.apply_along_axis, arrays=0)
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any) -> Any:
    return split(_apply_along, func1d, axis, as_array_argument(arr), args)


def _apply_along(function: Any, axis: Any, array: Any, args: Any) -> Any:
    at = as_axis(axis, array._rank_static)
    rows = np.moveaxis(array, at, -1)
    if 0 in rows.shape[:-1]:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    first = as_array_argument(function(rows[(*repeated(0, rows.ndim - 1), ...)], *args))
    return split(_apply_to_rest, function, at, rows, first, args)


def _apply_to_rest(function: Any, axis: int, rows: Any, first: Any, args: Any) -> Any:
    """The first result decides the shape and the dtype."""
    if first.ndim > 1:
        unsupported("`np.apply_along_axis` with results of rank {}", first.ndim)
    results, is_first = new_array((*rows.shape[:-1], *first.shape), first.dtype), True
    for index in ndindex(rows.shape[:-1]):
        results[(*index, ...)] = first if is_first else function(rows[(*index, ...)], *args)
        is_first = False
    return np.moveaxis(results, -1, axis) if first.ndim else results[...]
