"""Functions that take a function of the user's, which is compiled along with them."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, implements, model
from unboxed.lib.modules.numpy.arrays import ndindex
from unboxed.lib.modules.numpy.casts import is_number
from unboxed.lib.modules.numpy.copying import put
from unboxed.lib.modules.numpy.creation import as_extents
from unboxed.lib.modules.numpy.declaring import array_function
from unboxed.lib.modules.numpy.dtypes import dtype_of
from unboxed.lib.modules.numpy.nesting import as_array_argument
from unboxed.lib.modules.numpy.orders import strides_of_copy
from unboxed.lib.modules.numpy.tuples import (
    counting,
    mapped,
    picked,
    repeated,
    replaced,
    split,
)
from unboxed.lib.modules.numpy.views import as_axis, new_array, read, view
from unboxed.lib.modules.numpy.walking import common_shape, new_like, walk
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import fatal, unroll, unsupported


@array_function(np.fromfunction, arrays=0)
def fromfunction(function: Any, shape: Any, *, dtype: Known = float) -> Any:
    if is_number(shape):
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


class _Vectorised:
    """What `np.vectorize` gives in compiled code."""


@implements(np.vectorize)
def vectorize(pyfunc: Any) -> Any:
    return record(_Vectorised, _function=pyfunc)


@model(_Vectorised)
class _VectorisedMethods:
    def __call__(self: Any, *args: Any) -> Any:
        return _call_for_each(self._function, args)


@implements(np.vectorize.__call__)
def _call_vectorised(self: Any, *args: Any) -> Any:
    if self.otypes is not None or self.signature is not None or self.excluded or self.cache:
        fatal(NotImplementedError, "the options of `np.vectorize` are not supported")
    return _call_for_each(self.pyfunc, args)


def _call_for_each(function: Any, args: Any) -> Any:
    return split(_call_on_arrays, function, *mapped(as_array_argument, args))


def _call_on_arrays(function: Any, *arrays: Any) -> Any:
    """A first call, on NumPy's scalars, decides the dtype. The others get Python's numbers."""
    for array in unroll(arrays):
        if array.size == 0:
            raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    return split(_call_like, function, arrays, function(*mapped(read, arrays)))


def _call_like(function: Any, arrays: Any, first: Any) -> Any:
    if not is_number(first):
        fatal(NotImplementedError, "`np.vectorize` is supported only for results that are numbers")
    result = new_like(common_shape(arrays), dtype_of(first), mapped(_as_if_copied, arrays))
    walk(_store_result, result.shape, (result, *arrays), function)
    return result


def _as_if_copied(array: Any) -> Any:
    """NumPy goes through copies, whose order is the result's. This one is never read."""
    strides = strides_of_copy(array, array._dtype_static)
    return view(array, array._data, array.shape, strides, array._packed_static)


def _store_result(cells: Any, function: Any) -> None:
    put(cells[0], function(*mapped(_python_number, cells[1:])))


def _python_number(cell: Any) -> Any:
    return read(cell).item()
