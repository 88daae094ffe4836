"""`ndarray`: an inline view of memory that `_owner` keeps alive.

The dtype and the rank are part of the type. So is `_packed_static`, which says that the last axis
has no gaps, so that LLVM sees a constant stride and can vectorise.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined, model
from unboxed.lib.containers.ranges import Sequence, slice_bounds
from unboxed.lib.modules.numpy.scalars import converted
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.machine import exactly, position
from unboxed.runtime.memory import load, record, store
from unboxed.runtime.reflection import comptime, is_fixed, pack, unroll, unsupported

_dtypes: dict[np.dtype[Any], np.dtype[Any]] = {}


def canonical(dtype: Any) -> Any:
    """The one object that stands for all dtypes that are equal to this one."""
    found = np.dtype(dtype)
    return _dtypes.setdefault(found, found)


as_dtype = comptime(canonical)
item_size = comptime(lambda dtype: dtype.itemsize)
item_class = comptime(lambda dtype: dtype.type)


@inlined
def view(
    owner: Any, data: Any, dtype: Any, shape: Any, strides: Any, packed: Known, writeable: bool
) -> Any:
    return record(
        np.ndarray,
        _dtype_static=dtype,
        _rank_static=len(shape),
        _packed_static=packed,
        _owner=owner,
        _data=data,
        shape=shape,
        strides=strides,
        _writeable=writeable,
    )


@inlined
def stride(array: Any, axis: Known) -> Any:
    if array._packed_static and axis == array._rank_static - 1:
        return item_size(array._dtype_static)
    return array.strides[axis]


@inlined
def step_along(array: Any, data: Any, axis: Known, count: int) -> Any:
    return data + exactly("mul", count, stride(array, axis))


@inlined
def read(array: Any, data: Any) -> Any:
    return load(data, item_class(array._dtype_static), "array", array._owner)


@inlined
def write(array: Any, data: Any, value: Any) -> None:
    store(data, value, "array", array._owner)


@inlined
def _subview(array: Any, index: Any) -> Any:
    """What a basic index selects, as a view. It has rank zero for a single item."""
    indices = index if isinstance(index, tuple) else (index,)
    if not is_fixed(indices):
        unsupported("indexing an array with a tuple of unknown length")
    if len(indices) > array._rank_static:
        raise IndexError("too many indices for array")
    data, packed = array._data, False
    shape: Any = ()
    strides: Any = ()
    for axis in unroll(array._rank_static):
        part = indices[axis] if axis < len(indices) else slice(None)
        if isinstance(part, slice):
            start, count, step = slice_bounds(part, array.shape[axis])
            data = step_along(array, data, axis, start if count else 0)
            shape, strides = (
                pack(*shape, count),
                pack(*strides, stride(array, axis) * (step if count else 1)),
            )
            packed = array._packed_static and axis == array._rank_static - 1 and part.step is None
        elif isinstance(part, (int, np.integer)) and not isinstance(part, bool):
            at = position(as_index(part), array.shape[axis], "index is out of bounds for its axis")
            data = step_along(array, data, axis, at)
        else:
            unsupported("indexing an array with {}", part)
    return view(array._owner, data, array._dtype_static, shape, strides, packed, array._writeable)


@inlined
def fill(array: Any, value: Any) -> None:
    if array._rank_static == 0:
        write(array, array._data, value)
    else:
        for at in range(array.shape[0]):
            fill(_subview(array, at), value)


def copy_into(target: Any, source: Any) -> None:
    """Copy between arrays of one shape and dtype that do not overlap."""
    if target._rank_static == 0:
        write(target, target._data, read(source, source._data))
    else:
        for at in range(target.shape[0]):
            copy_into(_subview(target, at), _subview(source, at))


@model(np.ndarray)
class ArrayMethods(Sequence):
    __hash__ = None  # type: ignore[assignment]

    @property
    def ndim(self: Any) -> Any:
        return self._rank_static

    @property
    def dtype(self: Any) -> Any:
        return self._dtype_static

    @property
    def size(self: Any) -> Any:
        count = 1
        for extent in unroll(self.shape):
            count *= extent
        return count

    def __len__(self: Any) -> Any:
        if self._rank_static == 0:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    @inlined
    def __getitem__(self: Any, index: Any) -> Any:
        part = _subview(self, index)
        return read(part, part._data) if part._rank_static == 0 else part

    __item__ = __getitem__

    @inlined
    def __setitem__(self: Any, index: Any, value: Any) -> None:
        if not self._writeable:
            raise ValueError("assignment destination is read-only")
        fill(_subview(self, index), converted(value, item_class(self._dtype_static)))
