"""Making one array out of several, or out of copies of one."""

from __future__ import annotations

import contextlib
import operator
from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined, intrinsic
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, boolean
from unboxed.lib.containers.ranges import slice_bounds
from unboxed.lib.containers.sequences import one_by_one
from unboxed.lib.modules.numpy.casts import is_number, maybe_wrapped
from unboxed.lib.modules.numpy.copying import copied_alike, copy_into, flattened
from unboxed.lib.modules.numpy.creation import as_fixed
from unboxed.lib.modules.numpy.declaring import array_function
from unboxed.lib.modules.numpy.delegation import delegate
from unboxed.lib.modules.numpy.dtypes import item_class, promoted, static_field
from unboxed.lib.modules.numpy.nesting import as_array_argument, as_operand, asarray, at_least
from unboxed.lib.modules.numpy.orders import NO_VOTES, is_settled, new_elected, room_for_copy, voted
from unboxed.lib.modules.numpy.shapes import atleast_1d, atleast_2d, expand_dims
from unboxed.lib.modules.numpy.tuples import (
    are_equal,
    inserted,
    mapped,
    paired,
    picked,
    product,
    repeated,
    replaced,
    split,
)
from unboxed.lib.modules.numpy.views import (
    as_axis,
    check_size,
    dense_strides,
    new_array,
    reshaped_new,
    section,
    view,
)
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.reflection import (
    comptime,
    has_special,
    is_fixed,
    is_known,
    unroll,
    unsupported,
)


@inlined
def _map(function: Any, sequence: Any, *shared: Any) -> Any:
    """`function(item, *shared)` for each item, in a fixed tuple or else a list."""
    if is_fixed(sequence):
        return mapped(function, sequence, *shared)
    if not has_special(sequence, "__getitem__"):
        raise TypeError("arrays to join must be passed as a sequence")
    if isinstance(sequence, dict):
        unsupported("joining the keys of {}", sequence)
    return [function(item, *shared) for item in sequence]


@inlined
def _each(function: Any, sequence: Any, *shared: Any) -> Any:
    """As `_map`, with each item made an array."""
    return _map(_prepared, sequence, function, *shared)


@inlined
def _prepared(item: Any, function: Any, *shared: Any) -> Any:
    return split(function, split(as_array_argument, item), *shared)


def _join(arrays: Any, axis: Any) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    return split(_join_like, arrays[0], arrays, axis)


def _join_like(first: Any, arrays: Any, axis: Any) -> Any:
    if first._rank_static == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    at, total = as_axis(axis, first._rank_static), 0
    witness: Any = np.empty(0, first._dtype_static)
    for array in one_by_one(arrays):
        total += split(_extent_beside, array, first, at)
        witness = split(_promoting, witness, array)
    shape = replaced(first.shape, at, total)
    return split(_copy_all, witness, shape, at, arrays)


def _promoting(witness: Any, array: Any) -> Any:
    """The dtype of the result is carried as the type of an empty array, which may be a union."""
    dtype = promoted(witness, array)
    return witness if dtype == witness._dtype_static else np.empty(0, dtype)


def _extent_beside(array: Any, first: Any, axis: int) -> Any:
    if not are_equal(replaced(array.shape, axis, 0), replaced(first.shape, axis, 0)):
        raise ValueError("the input arrays must match in every dimension but the one joined")
    return picked(array.shape, axis)


def _copy_all(witness: Any, shape: Any, axis: int, arrays: Any) -> Any:
    result, start = _room_for(shape, witness._dtype_static, arrays), 0
    for array in one_by_one(arrays):
        start += split(_copy_one, result, axis, start, array)
    return result


def _room_for(shape: Any, dtype: Any, arrays: Any) -> Any:
    packed, ballot = _are_packed(arrays if is_fixed(arrays) else (arrays[0],)), NO_VOTES
    if not is_settled(len(shape), packed):
        for array in one_by_one(arrays):
            ballot = voted(ballot, array.shape, array.strides)
    return new_elected(shape, dtype, ballot, packed)


@intrinsic
def _are_packed(t: Translator, arrays: Value) -> Value:
    kinds = [member for array in t.parts(arrays) for member in array.type.members]
    return boolean(all(static_field(kind, "_packed_static") for kind in kinds))


def _copy_one(result: Any, axis: int, start: int, array: Any) -> Any:
    if array._rank_static != result._rank_static:
        raise ValueError("all the input arrays must have same number of dimensions")
    copy_into(section(result, axis, start, picked(array.shape, axis)), array)
    return picked(array.shape, axis)


@array_function(np.concatenate, arrays=0)
def concatenate(arrays: Any, /, axis: Any = 0) -> Any:
    if axis is not None:
        return _join(_each(asarray, arrays), axis)
    items, witness = _map(as_operand, arrays), np.empty(0, bool)
    for item in one_by_one(items):
        if type(item) is not int and type(item) is not float:
            witness = split(_promoting, witness, asarray(item))
    return _join(_map(_flat_beside, items, witness), 0)


@inlined
def _flat_beside(item: Any, witness: Any) -> Any:
    return split(_flat_operand, item, witness)


def _flat_operand(item: Any, witness: Any) -> Any:
    """Only when arrays are joined without an axis are Python's numbers weak."""
    if type(item) is not int and type(item) is not float:
        return flattened(asarray(item))
    dtype = promoted(witness, item)
    return flattened(asarray(maybe_wrapped(item, item_class(dtype), np.concatenate), dtype))


@array_function(np.stack, arrays=0)
def stack(arrays: Any, axis: Any = 0) -> Any:
    return _join(_each(expand_dims, arrays, as_index(axis)), axis)


def _as_columns(array: Any) -> Any:
    return array if array._rank_static >= 2 else atleast_1d(array)[:, None]


@array_function(np.vstack, arrays=0)
def vstack(tup: Any) -> Any:
    return _join(_each(atleast_2d, tup), 0)


@array_function(np.hstack, arrays=0)
def hstack(tup: Any) -> Any:
    arrays = _each(atleast_1d, tup)
    return _join(arrays, 1 if len(arrays) and arrays[0].ndim > 1 else 0)


@array_function(np.column_stack, arrays=0)
def column_stack(tup: Any) -> Any:
    return _join(_each(_as_columns, tup), 1)


@array_function(np.atleast_3d)
def _as_layers(array: Any, /) -> Any:
    return array if array._rank_static >= 3 else at_least(array, 2)[..., None]


@array_function(np.dstack, arrays=0)
def dstack(tup: Any) -> Any:
    return _join(_each(_as_layers, tup), 2)


@array_function(np.append, arrays=2)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate((arr, values), axis)


@array_function(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if not isinstance(shift, (int, np.integer)) or isinstance(axis, (tuple, list)):
        return delegate(np.roll, a, shift, axis)
    if axis is None:
        return roll(flattened(a), shift, 0).reshape(a.shape)
    at, result = as_axis(axis, a._rank_static), room_for_copy(a, a._dtype_static)
    count = picked(a.shape, at)
    moved = as_index(shift) % max(count, 1)
    copy_into(section(result, at, moved, count - moved), section(a, at, 0, count - moved))
    copy_into(section(result, at, 0, moved), section(a, at, count - moved, moved))
    return result


def _stretched(array: Any, axis: int, count: int, after: Known) -> Any:
    """A copy in which one axis is `count` times as long, by repeating its items or all of it."""
    if count < 0 and picked(array.shape, axis):
        raise ValueError("negative dimensions are not allowed")
    count = max(count, 0)
    shape, strides = (
        inserted(array.shape, axis + after, count),
        inserted(array.strides, axis + after, 0),
    )
    copy = copy_into(
        new_array(shape, array._dtype_static), view(array, array._data, shape, strides)
    )
    joined = replaced(array.shape, axis, picked(array.shape, axis) * count)
    return reshaped_new(copy, joined, dense_strides(joined, array.itemsize), True)


@array_function(np.repeat, method="repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    if not isinstance(repeats, (int, np.integer)):
        return delegate(np.repeat, a, repeats, axis)
    if axis is None or a._rank_static == 0:
        return repeat(flattened(a), repeats, 0 if axis is None else axis)
    return _stretched(a, as_axis(axis, a._rank_static), as_index(repeats), 1)


@array_function(np.tile, arrays=0)
def tile(A: Any, reps: Any) -> Any:
    counts = mapped(_as_count, as_fixed(reps))
    return split(_tiled, as_array_argument(A), counts, isinstance(A, np.ndarray))


@inlined
def _as_count(count: Any) -> Any:
    if isinstance(count, (float, np.floating)):  # NumPy takes 1.0, and no other
        unsupported("a float for a number of tiles")
    return as_index(count)


def _tiled(A: Any, counts: Any, is_given: bool) -> Any:
    """The result is a view of the array that NumPy's last repetition makes, or else of `A`."""
    if are_equal(counts, repeated(1, len(counts))):
        return at_least(copied_alike(A, A._dtype_static) if is_given else A[...], len(counts))
    result = source = at_least(A, len(counts))
    skipped, run = source._rank_static - len(counts), 1
    if source.size == 0:
        shape = paired(operator.mul, source.shape, (*repeated(1, skipped), *counts))
        check_size(shape, A.itemsize)
        return view(source, source._data, shape, dense_strides(shape, A.itemsize), True)
    for at in unroll(len(counts)):
        result = _stretched(result, skipped + at, counts[at], 0)
        run = run if counts[at] == 1 else product(source.shape[skipped + at :])
    reshaped_new(result, (result.size // run, run), (run * A.itemsize, A.itemsize), True)
    return result[...]


@array_function(np.meshgrid, arrays=0)
def meshgrid(*xi: Any, indexing: Known = "xy") -> Any:
    if not is_known(indexing):
        unsupported("`indexing` that is not a constant")
    if indexing != "xy" and indexing != "ij":
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    if indexing == "xy" and len(xi) > 1:
        grids = meshgrid(xi[1], xi[0], *xi[2:], indexing="ij")
        return (grids[1], grids[0], *grids[2:])
    axes = _each(flattened, xi)
    shape = mapped(len, axes)
    results: Any = ()
    for at in unroll(len(axes)):
        items = axes[at].reshape((shape[at], *repeated(1, len(axes) - at - 1)))
        results = (*results, copy_into(new_array(shape, items._dtype_static), items))
    return results


@array_function(np.diff, arrays=0)
def diff(a: Any, n: Known = 1, axis: Any = -1) -> Any:
    return a if n == 0 else split(_differences, as_array_argument(a), n, axis)


def _differences(a: Any, n: Any, axis: Any) -> Any:
    if n < 0 or a._rank_static == 0:
        raise ValueError("diff needs an order of 0 or more, and at least one dimension")
    at = as_axis(axis, a._rank_static)
    for _ in range(n):
        count = max(picked(a.shape, at) - 1, 0)
        later, earlier = section(a, at, min(count, 1), count), section(a, at, 0, count)
        a = later != earlier if item_class(a._dtype_static) is np.bool_ else later - earlier
    return a


@comptime
def _checks_its_axis() -> bool:
    """Older versions of `array_split` just index the shape with it."""
    with contextlib.suppress(IndexError):
        try:
            np.array_split(np.ones(1), 1, 1)
        except np.exceptions.AxisError:
            return True
    return False


@inlined
def _is_count(given: Any) -> Any:
    return is_number(given) or (isinstance(given, np.ndarray) and given.ndim == 0)


@array_function(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    count = ary.shape[as_axis(axis, ary._rank_static) if _checks_its_axis() else axis]
    at = as_axis(axis, ary._rank_static)
    if _is_count(indices_or_sections):
        parts = int(indices_or_sections)
        if parts <= 0:
            raise ValueError("number sections must be larger than 0.")
        cuts = [n * (count // parts) + min(n, count % parts) for n in range(parts + 1)]
    else:
        cuts = [0, *[as_index(cut) for cut in indices_or_sections], count]
    bounds = [slice_bounds(slice(cuts[n], cuts[n + 1]), count) for n in range(len(cuts) - 1)]
    return [section(ary, at, start if size else 0, size) for start, size, _ in bounds]


@array_function(np.split)
def split_(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    if _is_count(indices_or_sections) and ary.shape[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


@array_function(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    if ary._rank_static == 0:
        raise ValueError("hsplit only works on arrays of 1 or more dimensions")
    return split_(ary, indices_or_sections, min(ary._rank_static - 1, 1))


@array_function(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if ary._rank_static < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split_(ary, indices_or_sections, 0)
