"""Views that rearrange an array's axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, implements, inlined, model, unchecked
from unboxed.lib.containers.options import as_c_int
from unboxed.lib.modules.numpy.copying import copied, copy_into, flattened
from unboxed.lib.modules.numpy.creation import as_extents, as_fixed, diagonal_of, zeros
from unboxed.lib.modules.numpy.declaring import array_function, converting
from unboxed.lib.modules.numpy.delegation import delegate
from unboxed.lib.modules.numpy.dtypes import item_size
from unboxed.lib.modules.numpy.gathering import as_index_array
from unboxed.lib.modules.numpy.nesting import asarray, at_least
from unboxed.lib.modules.numpy.tuples import (
    counting,
    mapped,
    permuted,
    picked,
    product,
    repeated,
    replaced,
    spread,
    without,
)
from unboxed.lib.modules.numpy.views import (
    WINDOW,
    as_axis,
    check_writeable,
    dense_strides,
    derived,
    is_contiguous,
    make_array,
    new_array,
    reshaped_new,
    unwrapped,
    view,
)
from unboxed.lib.modules.numpy.walking import check_stretches, steps_of
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.machine import overflows, select
from unboxed.runtime.reflection import gather, is_known, type_of, unroll, unsupported


@inlined
def _read_only(array: Any, shape: Any, strides: Any, is_window: Known = False) -> Any:
    dtype, standing = array._dtype_static, WINDOW if is_window else derived(array)
    return make_array(array._owner, array._data, dtype, shape, strides, False, False, standing)


@inlined
def as_axes(given: Any, rank: Known) -> Any:
    """Checked axes, and a set of them in bits."""
    axes, seen = mapped(as_axis, as_fixed(given), rank), 0
    for axis in unroll(axes):
        if seen >> axis & 1:
            raise ValueError("repeated axis")
        seen |= 1 << axis
    return axes, seen


@inlined
def axis_set(array: Any, axis: Any) -> Any:
    """The axes that are to be taken out, in bits. A lone number may name the axis of a scalar."""
    if axis is None:
        return -1
    if isinstance(axis, list):
        raise TypeError("'list' object cannot be interpreted as an integer")
    return as_axes(axis, array._rank_static or (0 if isinstance(axis, tuple) else 1))[1]


@inlined
def reduced_count(array: Any, axes: int) -> Any:
    count = 1
    for axis in unroll(array._rank_static):
        count *= select(axes >> axis & 1 != 0, array.shape[axis], 1)
    return count


@inlined
def _reordered(array: Any, order: Any) -> Any:
    return view(array, array._data, permuted(array.shape, order), permuted(array.strides, order))


@array_function(np.transpose)
@inlined
def transpose(a: Any, axes: Any = None) -> Any:
    if axes is None:
        packed = a._packed_static and a._rank_static == 1
        return view(a, a._data, a.shape[::-1], a.strides[::-1], packed)
    if len(as_extents(axes)) != a._rank_static:
        raise ValueError("axes don't match array")
    return _reordered(a, as_axes(axes, a._rank_static)[0])


@array_function(np.swapaxes, method="swapaxes")
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    one, other = as_axis(axis1, a._rank_static), as_axis(axis2, a._rank_static)
    return _reordered(a, replaced(replaced(counting(a._rank_static), one, other), other, one))


@array_function(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Any:
    if x._rank_static < 2:
        raise ValueError("matrix transpose with ndim < 2 is undefined")
    return swapaxes(x, -1, -2)


@array_function(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Any:
    windows, shape, strides = as_extents(window_shape), x.shape, x.strides
    axes = counting(x._rank_static) if axis is None else as_fixed(axis)
    if min((0, *windows)) < 0:
        raise ValueError("a window cannot be negative")
    if len(axes) != len(windows):
        raise ValueError("there must be one window for each axis")
    for at in unroll(len(windows)):
        along = as_axis(axes[at], x._rank_static)
        if windows[at] > picked(shape, along):
            raise ValueError("a window cannot be larger than the array")
        shape = replaced(shape, along, picked(shape, along) - windows[at] + 1)
        strides = (*strides, picked(x.strides, along))
    gather("windows", type_of(None))
    return _read_only(x, (*shape, *windows), strides, True)


@array_function(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    rank = a._rank_static
    (olds, taken), (news, placed) = as_axes(source, rank), as_axes(destination, rank)
    if len(olds) != len(news) or len(olds) > rank:
        raise ValueError("`source` and `destination` must have the same number of axes")
    order = spread(without(counting(rank), taken, len(olds)), placed, len(news), 0)
    for at in unroll(len(olds)):
        order = replaced(order, news[at], olds[at])
    return _reordered(a, order)


def _resolved(shape: Any, size: int) -> Any:
    """The shape, with the extent that was left open worked out."""
    known, unknown = 1, -1
    for axis in unroll(len(shape)):
        if shape[axis] < 0 and unknown >= 0:
            raise ValueError("can only specify one unknown dimension")
        if shape[axis] < 0:
            unknown = axis
        elif overflows("mul", known, shape[axis]):
            raise ValueError("cannot reshape the array into this shape")
        else:
            known *= shape[axis]
    if (known == 0 or size % known != 0) if unknown >= 0 else known != size:
        raise ValueError("cannot reshape the array into this shape")
    return replaced(shape, unknown, size // known) if unknown >= 0 else shape


@unchecked
def _restrided(old_shape: Any, old_strides: Any, shape: Any, size: int) -> Any:
    """Whether the same items can have a new shape where they lie, and with what strides.

    New axes are cut, from the last, out of runs of old axes that step evenly through memory.
    """
    strides: Any = ()
    old, left, step, possible = len(old_shape), 1, size, True
    for extent in unroll(shape[::-1]):
        while possible and left % extent != 0:
            old -= 1
            more, stride = picked(old_shape, old), picked(old_strides, old)
            if left == 1:
                step = stride
            possible = more == 1 or stride == step * left
            left *= more
        strides = (step, *strides)
        left, step = left // extent, step * extent
    return possible, strides


@array_function(np.reshape)
def reshape(a: Any, /, shape: Any, order: Known = "C") -> Any:
    if not is_known(order) or order != "C":
        return transpose(_reshaped(_in_order(a, order), as_extents(shape)[::-1], order == "F"))
    return _reshaped(a, shape, False)


def _reshaped(a: Any, shape: Any, is_transposed: Known) -> Any:
    wanted, size = _resolved(as_extents(shape), product(a.shape)), item_size(a._dtype_static)
    if is_contiguous(a):
        return view(a, a._data, wanted, dense_strides(wanted, size), a._packed_static)
    if a._rank_static > 0:
        possible, strides = _restrided(a.shape, a.strides, wanted, size)
        # A packed array stays packed, unless its last axis has one item and so any stride.
        if possible and (not a._packed_static or strides[-1:] == (size,)):
            return view(a, a._data, wanted, strides, a._packed_static)
        if possible:
            return view(a, a._data, wanted, strides)
    copy = copied(a, a._dtype_static)
    if is_transposed:
        reshaped_new(copy, copy.shape[::-1], copy.strides[::-1], False)
    return view(copy, copy._data, wanted, dense_strides(wanted, size), a._packed_static)


@inlined
def _in_order(array: Any, order: Known) -> Any:
    if not is_known(order) or (order != "C" and order != "F"):
        unsupported("the order {!r}", order)
    return array if order == "C" else transpose(array)


@array_function(np.ravel, method="ravel")
def ravel(a: Any, order: Known = "C") -> Any:
    return flattened(_in_order(a, order))


@model(np.ndarray)
class ArrayShapes:
    T = property(inlined(lambda self: transpose(self)))

    mT = property(lambda self: matrix_transpose(self))

    def flatten(self: Any, order: Known = "C") -> Any:
        items = _in_order(self, order)
        result = new_array((product(items.shape),), self._dtype_static)
        strides = dense_strides(items.shape, item_size(self._dtype_static))
        copy_into(view(result, result._data, items.shape, strides, True), items)
        return result

    @converting
    def reshape(self: Any, shape: Any, *more: Any, order: Known = "C") -> Any:
        return reshape(self, (shape, *more) if len(more) else shape, order)

    @converting
    def transpose(self: Any, axes: Any = None, *more: Any) -> Any:
        return transpose(self, (axes, *more) if len(more) else axes)


@array_function(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    count = len(as_fixed(axis))
    places = as_axes(axis, a._rank_static + count)[1]
    shape, strides = spread(a.shape, places, count, 1), spread(a.strides, places, count, 0)
    return view(a, a._data, shape, strides, a._packed_static)


def _squeezed(array: Any) -> Any:
    """The rank depends on the shape, so the result is a union of arrays."""
    for axis in unroll(array._rank_static):
        if array.shape[axis] == 1:
            return _squeezed(squeeze(array, axis))
    return array


@array_function(np.squeeze, method="squeeze")
def squeeze(a: Any, axis: Any = None) -> Any:
    if axis is None:
        return _squeezed(a)
    axes, count = axis_set(a, axis), len(as_fixed(axis))
    if reduced_count(a, axes) != 1:
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    if a._rank_static == 0 or count == 0:
        return a
    return view(a, a._data, without(a.shape, axes, count), without(a.strides, axes, count))


@array_function(np.atleast_1d)
def atleast_1d(a: Any, /) -> Any:
    return at_least(a, 1)


@array_function(np.atleast_2d)
def atleast_2d(a: Any, /) -> Any:
    return at_least(a, 2)


@array_function(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Any:
    wanted, size = as_extents(shape), 1
    for extent in unroll(wanted):
        if extent < 0 or overflows("mul", size, extent):
            raise ValueError("this shape cannot be broadcast to")
        size *= extent
    check_stretches(array.shape, wanted)
    return _read_only(array, wanted, steps_of(array, wanted))


@array_function(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    flipped = -1 if axis is None else as_axes(axis, m._rank_static)[1]
    data, strides = m._data, m.strides
    for at in unroll(m._rank_static):
        if flipped >> at & 1 and m.shape[at] > 1:
            data += (m.shape[at] - 1) * m.strides[at]
            strides = replaced(strides, at, -m.strides[at])
    return unwrapped(view(m, data, m.shape, strides))


@array_function(np.flipud)
def flipud(m: Any) -> Any:
    if m._rank_static < 1:
        raise ValueError("Input must be >= 1-d.")
    return m[::-1]


@array_function(np.fliplr)
def fliplr(m: Any) -> Any:
    if m._rank_static < 2:
        raise ValueError("Input must be >= 2-d.")
    return m[:, ::-1]


@array_function(np.rot90)
def rot90(m: Any, k: Any = 1) -> Any:
    if m._rank_static < 2:
        raise ValueError("Axes=(0, 1) out of range for the array.")
    turns = k % 4
    if turns == 0:
        return view(m, m._data, m.shape, m.strides)
    if turns == 2:
        return flip(m, (0, 1))
    return swapaxes(flip(m, 1), 0, 1) if turns == 1 else flip(swapaxes(m, 0, 1), 1)


@inlined
def _check_matrix(array: Any) -> None:
    if array._rank_static < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    if array._rank_static > 2:
        unsupported("the diagonal of an array of rank {}", array._rank_static)


@array_function(np.diagonal, method="diagonal")
def diagonal(a: Any, offset: Any = 0) -> Any:
    _check_matrix(a)
    found = diagonal_of(a, as_c_int(offset))
    return _read_only(found, found.shape, found.strides)


@array_function(np.trace, method="trace")
def trace(a: Any, offset: Any = 0) -> Any:
    return diagonal(a, offset).sum()


@array_function(np.diag)
def diag(v: Any, k: Any = 0) -> Any:
    if v._rank_static == 2:
        return diagonal(v, k)
    if v._rank_static != 1:
        raise ValueError("Input must be 1- or 2-d.")
    size = len(v) + abs(as_index(k))
    result = zeros((size, size), v._dtype_static)
    copy_into(diagonal_of(result, as_index(k)), v)
    return result


@array_function(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    _check_matrix(a)
    check_writeable(a)
    places, items = diagonal_of(a, 0), asarray(val, a.dtype).flat
    for at in range(len(places) if len(items) else 0):
        places[at] = items[at % len(items)]


@array_function(np.shape)
def shape(a: Any) -> Any:
    return a.shape


@array_function(np.ndim)
def ndim(a: Any) -> Any:
    return a._rank_static


@array_function(np.size)
def size(a: Any, axis: Any = None) -> Any:
    if isinstance(axis, (tuple, list)):  # which only newer versions of NumPy take
        return delegate(np.size, a, axis)
    return product(a.shape) if axis is None else a.shape[as_axis(axis, a._rank_static)]


@implements(np.ix_)
def ix_(*sequences: Any) -> Any:
    grid: Any = ()
    for at in unroll(len(sequences)):
        index = sequences[at]
        index = index if isinstance(index, np.ndarray) else as_index_array(index)
        if index.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        positions = index.nonzero()[0] if index.dtype == np.bool_ else index
        shape = (*repeated(1, at), len(positions), *repeated(1, len(sequences) - at - 1))
        grid = (*grid, positions.reshape(shape))
    return grid
