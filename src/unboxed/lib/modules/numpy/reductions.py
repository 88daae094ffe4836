"""Reductions and running totals along axes, for any ufunc."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, cold, inlined, model, outlined, outside, unchecked
from unboxed.lib.modules.numpy.casts import cast_to, stored
from unboxed.lib.modules.numpy.copying import copy_into, fill_new, flattened
from unboxed.lib.modules.numpy.creation import as_fixed
from unboxed.lib.modules.numpy.declaring import array_function
from unboxed.lib.modules.numpy.delegation import delegate, is_worth_a_call, run
from unboxed.lib.modules.numpy.dtypes import as_dtype, asks_numpy, item_class
from unboxed.lib.modules.numpy.formulas import is_deferred
from unboxed.lib.modules.numpy.gathering import as_index_array
from unboxed.lib.modules.numpy.nesting import as_operand, asarray
from unboxed.lib.modules.numpy.settings import BUFFER_SIZE
from unboxed.lib.modules.numpy.shapes import axis_set, reduced_count
from unboxed.lib.modules.numpy.streams import flat_copy, stream_into, streamed
from unboxed.lib.modules.numpy.summation import (
    is_pairwise,
    pairwise,
    part_of,
    reduce_run,
)
from unboxed.lib.modules.numpy.tuples import (
    counting,
    mapped,
    picked,
    product,
    repeated,
    replaced,
    split,
    without,
)
from unboxed.lib.modules.numpy.ufuncs import apply, combine_into, combined, has_kernel
from unboxed.lib.modules.numpy.views import (
    as_axis,
    cell,
    lane,
    new_array,
    read,
    read_at,
    reshaped_new,
    section,
    unwrapped,
    view,
    write,
    write_at,
)
from unboxed.lib.modules.numpy.walking import new_like, plan, row_distance, steps_of, walk
from unboxed.lib.modules.numpy.zeros import give_signs, signed, signs_of_ties
from unboxed.runtime.machine import cast, select
from unboxed.runtime.polling import in_blocks
from unboxed.runtime.reflection import MISSING, comptime, is_fixed, is_known, unroll, unsupported

# From this many items, NumPy finds an extreme faster, the cost of the call included.
_VECTORISED_FROM = 16384

total_dtype = asks_numpy(
    lambda ufunc, items, dtype: ufunc.reduce(np.ones(1, items), dtype=dtype).dtype
)
_identity = comptime(lambda ufunc: ufunc.identity)
_is_idempotent = comptime(lambda ufunc: ufunc in (np.maximum, np.minimum, np.fmax, np.fmin))


@inlined
def _kept_shape(array: Any, axes: int) -> Any:
    shape: Any = ()
    for axis in unroll(array._rank_static):
        shape = (*shape, select(axes >> axis & 1 != 0, 1, array.shape[axis]))
    return shape


@inlined
def _without_axes(totals: Any, axis: Any, axes: int) -> Any:
    """Totals that have kept the reduced axes, with those taken out."""
    if axis is None or totals._rank_static == 0:
        return read(totals)
    count = len(as_fixed(axis))
    shape, strides = without(totals.shape, axes, count), without(totals.strides, axes, count)
    return unwrapped(reshaped_new(totals, shape, strides, len(shape) == 1))


@inlined
def _start(ufunc: Any, cls: Any, initial: Any, count: int) -> Any:
    """What a total starts from, or None if that is the first item."""
    if initial is not MISSING and initial is not None:
        return stored(initial, cls)
    if _identity(ufunc) is not None:
        return cast(_identity(ufunc), cls)
    if not _is_idempotent(ufunc):
        unsupported("reducing with {}", ufunc)
    if count == 0:
        raise ValueError("zero-size array to a reduction operation which has no identity")
    return None


@inlined
def _has_two_zeros(ufunc: Any, cls: Any) -> Any:
    """Whether 0.0 or -0.0 wins depends on NumPy's code for this processor, so it is asked."""
    return _is_idempotent(ufunc) and issubclass(cls, np.floating)


@inlined
def _may_be_other_zero(ufunc: Any, total: Any) -> Any:
    """`maximum` and `minimum` take -0.0 as the lesser, so the loser shows that there was no tie."""
    if not _has_two_zeros(ufunc, type(total)):
        return False
    is_ordered = ufunc is np.maximum or ufunc is np.minimum
    return total == 0 and not (is_ordered and np.signbit(total) == (ufunc is np.maximum))


@inlined
def _settled(ufunc: Any, zero: Any, array: Any, start: Any) -> Any:
    signs = _signs_of_total(ufunc, array, start)
    return zero if signs is None else signed(zero, signs.__item__(0))


@cold
@outside("inert")
def _signs_of_total(ufunc: Any, array: Any, start: Any) -> Any:
    items = flat_copy(array) if is_deferred(array) else array
    return signs_of_ties(ufunc, "reduce", (0, None, None, False, start), start, items)


@unchecked
def _holds_zero(totals: Any) -> Any:
    found = False
    for at in range(totals.size):
        found |= bool(read(cell(totals, at * totals.itemsize)) == 0)
    return found


def reduce(
    ufunc: Any,
    array: Any,
    axis: Any = None,
    dtype: Known = None,
    keepdims: Known = False,
    initial: Any = MISSING,
) -> Any:
    if not is_known(keepdims):
        unsupported("`keepdims` that is not a constant")
    if initial is None and not _is_idempotent(ufunc):  # the first item, in place of the identity
        return delegate("reduce", ufunc, array, axis, dtype, None, keepdims, None)
    kind, axes = as_dtype(total_dtype(ufunc, array._dtype_static, dtype)), axis_set(array, axis)
    start = _start(ufunc, item_class(kind), initial, reduced_count(array, axes))
    if is_deferred(array) and axis is None:
        total = streamed(ufunc, start, array, item_class(kind))
        return _settled(ufunc, total, array, start) if _may_be_other_zero(ufunc, total) else total
    if array._rank_static == 1 and not keepdims and not isinstance(axis, tuple):
        is_extreme = initial is MISSING and _is_idempotent(ufunc)
        if is_extreme and is_worth_a_call(array.size, _VECTORISED_FROM):
            return delegate("reduce", ufunc, array)
        first = cast_to(read(array), item_class(kind)) if start is None else start
        total = reduce_run(ufunc, first, array)
        return _settled(ufunc, total, array, start) if _may_be_other_zero(ufunc, total) else total
    shape = _kept_shape(array, axes)
    totals = new_like(shape, kind, (array,))
    if start is None:
        copy_into(totals, view(array, array._data, shape, array.strides))
    else:
        fill_new(totals, start)
    if is_deferred(array):
        stream_into(ufunc, totals, array, as_axis(axis, array._rank_static))
    else:
        _reduce_into(ufunc, totals, array)
    if _has_two_zeros(ufunc, item_class(kind)) and _holds_zero(totals):
        options = axis, None, None, False, start
        give_signs(totals, signs_of_ties(ufunc, "reduce", options, start, array))
    return unwrapped(totals) if keepdims else _without_axes(totals, axis, axes)


@outlined
@unchecked
def _reduce_into(ufunc: Any, totals: Any, array: Any) -> None:
    if array._rank_static == 0:
        combine_into((totals, array), ufunc)
        return
    shape, (targets, steps) = plan(array.shape, mapped(steps_of, (totals, array), array.shape))
    if product(shape) == 0:
        return
    if targets[-1] != 0:
        walk(combine_into, array.shape, (totals, array), ufunc)
        return
    if is_pairwise(ufunc, item_class(totals._dtype_static)):
        block, period = _blocks(shape, targets, steps)
        if block > shape[-1] and period > shape[-1]:
            _sum_gathered(totals, array, shape, targets, steps, block, period)
            return
    for rows in in_blocks(product(shape[:-1])):
        for row in rows:
            target = cell(totals, row_distance(targets, shape, row))
            items = lane(cell(array, row_distance(steps, shape, row)), shape[-1], steps[-1])
            write(target, reduce_run(ufunc, read(target), items))


@unchecked
def _blocks(shape: Any, targets: Any, steps: Any) -> Any:
    """NumPy gathers short rows into its buffer, and sums each bufferful pairwise.

    Gives the number of items in a bufferful, and the period at which it starts a new one anyway.
    """
    core, size, follows, going = shape[-1], shape[-1], 0, True
    for done in unroll(len(shape) - 1):
        axis = len(shape) - 2 - done
        if going and shape[axis] > 1:
            merges = size > shape[-1] and steps[axis] == follows
            going = targets[axis] == 0 and (merges or size < BUFFER_SIZE)
            if going:
                core = core if merges else size
                size, follows = size * shape[axis], steps[axis] * shape[axis]
    return max(BUFFER_SIZE // core, 1) * core, size


@cold
@unchecked
def _sum_gathered(
    totals: Any, array: Any, shape: Any, targets: Any, steps: Any, block: int, period: int
) -> None:
    buffer, count = new_array((min(block, period),), totals._dtype_static), shape[-1]
    cls, held, seen = item_class(totals._dtype_static), 0, 0
    for row in range(product(shape[:-1])):
        items = lane(cell(array, row_distance(steps, shape, row)), count, steps[-1])
        for at in range(count):
            write_at(buffer, held + at, cast_to(read_at(items, at), cls))
        held, seen = held + count, seen + count
        if held == block or seen == period:
            target = cell(totals, row_distance(targets, shape, row))
            write(target, read(target) + pairwise(part_of(buffer, 0, held), cls))
            held, seen = 0, seen % period


def _arithmetic(ufunc: Any, original: Any) -> Any:
    def total(
        a: Any,
        axis: Any = None,
        dtype: Known = None,
        *,
        keepdims: Known = False,
        initial: Any = MISSING,
    ) -> Any:
        return reduce(ufunc, a, axis, dtype, keepdims, initial)

    total.__name__ = original.__name__
    return array_function(original, method=original.__name__)(total)


def _selecting(ufunc: Any, *originals: Any) -> Any:
    def total(a: Any, axis: Any = None, *, keepdims: Known = False, initial: Any = MISSING) -> Any:
        return reduce(ufunc, a, axis, None, keepdims, initial)

    total.__name__ = originals[0].__name__
    return array_function(*originals, method=originals[0].__name__)(total)


_arithmetic(np.add, np.sum)
_arithmetic(np.multiply, np.prod)
_selecting(np.maximum, np.max, np.amax)
_selecting(np.minimum, np.min, np.amin)
_selecting(np.logical_or, np.any)
_selecting(np.logical_and, np.all)


@inlined
def along(action: Any, axis: int, arrays: Any, *shared: Any) -> None:
    """`action(lanes, *shared)` for each run along one axis, in arrays of one shape."""
    first = arrays[0]
    count, steps = picked(first.shape, axis), mapped(_stride_of, arrays, axis)
    if first._rank_static == 1:
        action(arrays, *shared)
    elif count > 0:
        starts = mapped(section, arrays, axis, 0, 1)
        walk(_on_lanes, replaced(first.shape, axis, 1), starts, action, count, steps, *shared)


def _stride_of(array: Any, axis: int) -> Any:
    return picked(array.strides, axis)


def _on_lanes(cells: Any, action: Any, count: int, steps: Any, *shared: Any) -> None:
    lanes: Any = ()
    for at in unroll(len(cells)):
        lanes = (*lanes, lane(cells[at], count, steps[at]))
    action(lanes, *shared)


@unchecked
def _run_totals(lanes: Any, ufunc: Any) -> None:
    row = lanes[0]
    if row.shape[0] > 0:
        total = read(row)
        for at in range(1, row.shape[0]):
            total = combined(ufunc, total, read_at(row, at))
            write_at(row, at, total)


def accumulate(ufunc: Any, array: Any, axis: Any, dtype: Known = None) -> Any:
    if axis is None or array._rank_static == 0:
        return accumulate(ufunc, flattened(array), 0 if axis is None else axis, dtype)
    at = as_axis(axis, array._rank_static)
    kind = as_dtype(total_dtype(ufunc, array._dtype_static, dtype))
    result = copy_into(new_like(array.shape, kind, (array,)), array)
    along(_run_totals, at, (result,), ufunc)
    return result


@array_function(np.cumsum, method="cumsum")
def cumsum(a: Any, axis: Any = None, dtype: Known = None) -> Any:
    return accumulate(np.add, a, axis, dtype)


@array_function(np.cumprod, method="cumprod")
def cumprod(a: Any, axis: Any = None, dtype: Known = None) -> Any:
    return accumulate(np.multiply, a, axis, dtype)


def _outer(ufunc: Any, a: Any, b: Any) -> Any:
    extra = b._rank_static
    columns = view(a, a._data, (*a.shape, *repeated(1, extra)), (*a.strides, *b.strides), extra > 0)
    return apply(ufunc, columns, b)


def _as_index(part: Any) -> Any:
    return as_index_array(part) if isinstance(part, list) else part


@model(np.ufunc)
class UfuncMethods:
    def reduce(
        self: Any, array: Any, axis: Any = 0, dtype: Known = None, *, keepdims: Known = False
    ) -> Any:
        if not has_kernel(self) or (_identity(self) is None and not _is_idempotent(self)):
            return delegate("reduce", self, asarray(array), axis, dtype, None, keepdims)
        return split(reduce, self, asarray(array), axis, dtype, keepdims)

    def accumulate(self: Any, array: Any, axis: Any = 0) -> Any:
        if np.ndim(array) == 0:
            raise TypeError("cannot accumulate on a scalar")
        axes = counting(np.ndim(array)) if axis is None else as_fixed(axis)
        if len(axes) != 1:
            raise ValueError("accumulate does not allow multiple axes")
        return split(accumulate, self, asarray(array), axes[0])

    def at(self: Any, a: Any, indices: Any, b: Any, /) -> None:
        if not isinstance(indices, (int, list, np.integer, np.ndarray)) and not is_fixed(indices):
            unsupported("`at` with an index of type {}", indices)
        parts = mapped(_as_index, indices) if is_fixed(indices) else _as_index(indices)
        run("at", self, a, parts, as_operand(b))

    def outer(self: Any, a: Any, b: Any, /) -> Any:
        return split(_outer, self, asarray(a), asarray(b))
