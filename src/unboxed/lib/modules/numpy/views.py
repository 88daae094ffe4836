"""`ndarray`: an inline view of memory that `_owner` keeps alive.

The dtype and the rank are part of the type. So is `_packed_static`, which says that the items of
the last axis are adjacent, so that LLVM sees a constant stride and can vectorise. A view of rank
zero, a *cell*, is how the library names one item.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined, replaceable, unchecked
from unboxed.layouts.heap import DATA_AT, Memory
from unboxed.lib.modules.numpy.dtypes import fail, item_class, item_size
from unboxed.lib.modules.numpy.forms import noted, with_form
from unboxed.lib.modules.numpy.tuples import picked, product, replaced
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.machine import bitcast, cast, exactly, llvm, overflows
from unboxed.runtime.memory import NULL, allocate_items, load, offset, record, store
from unboxed.runtime.reflection import is_known, unroll, unsupported
from unboxed.types.machine import U8

#: The bits of an array's standing: it has a base, and a sliding window is it or its base.
VIEW, WINDOW = 1, 2


@inlined
def is_view(array: Any) -> Any:
    return cast(array._standing, int) != 0


@inlined
def derived(base: Any) -> Any:
    """The standing of a view."""
    return cast(base._standing, int) | VIEW


@inlined
def make_array(
    owner: Any,
    data: Any,
    dtype: Any,
    shape: Any,
    strides: Any,
    packed: Known,
    writeable: bool,
    standing: int,
) -> Any:
    """An array that is not a view stands for its owner, and keeps that identity in Python.

    `packed` is no constant if it comes from a union of arrays, and then promises nothing.
    """
    return record(
        np.ndarray,
        _dtype_static=dtype,
        _rank_static=len(shape),
        _packed_static=is_known(packed) and packed and len(shape) > 0,
        _owner=owner,
        _data=data,
        shape=shape,
        strides=strides,
        _writeable=writeable,
        _standing=cast(standing, U8),
    )


@inlined
def view(base: Any, data: Any, shape: Any, strides: Any, packed: Known = False) -> Any:
    dtype = base._dtype_static
    writeable, standing = base._writeable, derived(base)
    return make_array(base._owner, data, dtype, shape, strides, packed, writeable, standing)


@inlined
def reshaped_new(new: Any, shape: Any, strides: Any, packed: Known) -> Any:
    """All of a new array in another shape, which stands for its memory in place of the first."""
    dtype = new._dtype_static
    return noted(make_array(new._owner, new._data, dtype, shape, strides, packed, True, False))


@inlined
def cell(base: Any, distance: int) -> Any:
    return view(base, base._data + distance, (), ())


@inlined
def lane(start: Any, count: int, step: int) -> Any:
    """The items that begin at the first of `start`, as an array of rank one."""
    return view(start, start._data, (count,), (step,))


@inlined
def stride(array: Any, axis: Known) -> Any:
    if array._packed_static and axis == array._rank_static - 1:
        return item_size(array._dtype_static)
    return array.strides[axis]


@inlined
def distance(array: Any, axis: Known, count: int) -> Any:
    return exactly("mul", count, stride(array, axis))


@inlined
def cell_at(row: Any, at: int) -> Any:
    return cell(row, distance(row, 0, at))


@inlined
def section(array: Any, axis: int, start: int, count: int) -> Any:
    """Part of one axis, which the caller has checked."""
    data = array._data + exactly("mul", start, picked(array.strides, axis))
    shape = replaced(array.shape, axis, count)
    return view(array, data, shape, array.strides, array._packed_static)


@inlined
def read(source: Any) -> Any:
    """An array's first item. That of a structured array is a view too, as in NumPy."""
    dtype = source._dtype_static
    if item_class(dtype) is np.void:
        return record(np.void, _dtype_static=dtype, _cell=cell(source, 0))
    if item_class(dtype) is np.bool_:  # any byte but zero is true
        return cast(load(source._data, np.uint8, "array", source._owner), np.bool_)
    return load(source._data, item_class(dtype), "array", source._owner)


@inlined
def write(target: Any, value: Any) -> None:
    store(target._data, value, "array", target._owner)


@inlined
def read_at(row: Any, at: int) -> Any:
    return read(cell_at(row, at))


@inlined
def write_at(row: Any, at: int, value: Any) -> None:
    write(cell_at(row, at), value)


@inlined
def unwrapped(array: Any) -> Any:
    """A result of rank zero is a scalar."""
    return read(array) if array._rank_static == 0 else array


@inlined
def check_writeable(array: Any) -> None:
    if not array._writeable:
        raise ValueError("assignment destination is read-only")


@inlined
def as_axis(axis: Any, rank: Known) -> Any:
    if isinstance(axis, bool):  # which some of NumPy's functions take, and others reject
        unsupported("a bool for an axis")
    number = as_index(axis)
    if not -rank <= number < rank:
        fail(np.exceptions.AxisError, "axis is out of bounds for the array's dimension")
    return number + rank if number < 0 else number


@inlined
@unchecked
def dense_strides(shape: Any, size: int) -> Any:
    """The strides of C order, for items of `size` bytes."""
    strides: Any = ()
    for extent in unroll(shape[::-1]):
        strides = (size, *strides)
        size *= max(extent, 1)
    return strides


@inlined
def check_size(shape: Any, size: int) -> None:
    bound = size
    for extent in unroll(shape):
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
        if overflows("mul", bound, max(extent, 1)):
            raise ValueError("array is too big")
        bound = exactly("mul", bound, max(extent, 1))


@inlined
def new_strided(shape: Any, dtype: Any, strides: Any, packed: Known) -> Any:
    check_size(shape, item_size(dtype))
    size = exactly("mul", item_size(dtype), product(shape))
    memory = allocate_items(Memory, with_form(size, len(shape)))
    data = offset(memory, DATA_AT)
    return noted(make_array(memory, data, dtype, shape, strides, packed, True, False))


@inlined
@replaceable("retyped")
def retyped(data: Any) -> Any:
    """Derivatives learn from this whose bytes are seen as a second type."""
    return data


@inlined
def on_stack(room: Any, count: int, dtype: Any) -> Any:
    """A buffer in `scratch` memory, which has no owner."""
    strides = (item_size(dtype),)
    return make_array(bitcast(NULL, Memory), room, dtype, (count,), strides, True, True, True)


def new_array(shape: Any, dtype: Any) -> Any:
    """An array in C order, whose items are not yet set."""
    return new_strided(shape, dtype, dense_strides(shape, item_size(dtype)), True)


@unchecked
def is_dense(shape: Any, strides: Any, size: int) -> Any:
    """Whether these are the strides of C order, on every axis where it matters."""
    dense = True
    for axis in unroll(len(shape)):
        dense &= (shape[-1 - axis] == 1) | (strides[-1 - axis] == size)
        size *= shape[-1 - axis]
    return dense | (size == 0)


@inlined
def is_contiguous(array: Any) -> Any:
    if array._rank_static == 1 and array._packed_static:
        return True
    return is_dense(array.shape, array.strides, item_size(array._dtype_static))


@unchecked
def _bounds(array: Any) -> Any:
    low = bitcast(array._data, int)
    high = low + item_size(array._dtype_static)
    for axis in unroll(array._rank_static):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high


def may_overlap(a: Any, b: Any) -> Any:
    (a_low, a_high), (b_low, b_high) = _bounds(a), _bounds(b)
    return (a_low < b_high) & (b_low < a_high)


@unchecked
def may_overlap_itself(array: Any) -> Any:
    """False if each axis steps over all that the axes with shorter steps reach."""
    overlaps = False
    for axis in unroll(array._rank_static):
        step, reach = llvm("abs", stride(array, axis)), item_size(array._dtype_static)
        for other in unroll(array._rank_static):
            if other != axis and llvm("abs", array.strides[other]) <= step:
                reach += (array.shape[other] - 1) * llvm("abs", array.strides[other])
        overlaps |= (array.shape[axis] > 1) & (step < reach)
    return overlaps
