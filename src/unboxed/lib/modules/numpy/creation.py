"""Making arrays from a shape, a range or a pattern."""

from __future__ import annotations

import builtins
import math
from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, implements, inlined
from unboxed.lib import iteration
from unboxed.lib.modules.numpy.casts import cast_to, is_number, stored, weakened
from unboxed.lib.modules.numpy.copying import copied_alike, copy_into, fill_new, fitted
from unboxed.lib.modules.numpy.declaring import array_function
from unboxed.lib.modules.numpy.delegation import delegate
from unboxed.lib.modules.numpy.dtypes import (
    as_dtype,
    by_type,
    dtype_in,
    dtype_of,
    item_class,
    item_size,
    kind_of,
    promoted,
    supported,
)
from unboxed.lib.modules.numpy.nesting import as_operand, asarray, at_least
from unboxed.lib.modules.numpy.orders import NO_VOTES, new_elected, room_for_copy, voted
from unboxed.lib.modules.numpy.tuples import mapped, repeated, split
from unboxed.lib.modules.numpy.views import (
    dense_strides,
    new_array,
    new_strided,
    read_at,
    view,
    write_at,
)
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime import c, machine
from unboxed.runtime.machine import cast, llvm
from unboxed.runtime.reflection import DONE, is_fixed, is_known, unsupported


@inlined
def as_fixed(given: Any) -> Any:
    """A shape, or a list of axes. Its length is the rank, and so must be part of its type."""
    if isinstance(given, (tuple, list, range)) and not is_fixed(given):
        unsupported("a shape or a list of axes that is not a tuple of fixed length")
    if isinstance(given, np.ndarray) and given.ndim:
        unsupported("a shape or a list of axes that is an array")
    return given if isinstance(given, tuple) else (given,)


@inlined
def as_extents(given: Any) -> Any:
    return mapped(_as_extent, as_fixed(given))


@inlined
def _as_extent(extent: Any) -> Any:
    if isinstance(extent, bool):
        raise TypeError("an integer is required")
    return as_index(extent)


@array_function(np.empty, arrays=0)
def empty(shape: Any, dtype: Known = None, order: Known = "C") -> Any:
    extents, kind = as_extents(shape), as_dtype(dtype)
    if not is_known(order) or (order != "C" and order != "F"):
        unsupported("the order {!r}", order)
    if order == "C" or len(extents) < 2:
        return new_array(extents, kind)
    return new_strided(extents, kind, dense_strides(extents[::-1], item_size(kind))[::-1], False)


@inlined
def _cleared(array: Any) -> Any:
    if item_class(array._dtype_static) is np.void:
        c.memset(array._data, 0, array.nbytes)  # so that its padding is cleared too
        return array
    return fill_new(array, 0)


@array_function(np.zeros, arrays=0)
def zeros(shape: Any, dtype: Known = None, order: Known = "C") -> Any:
    return _cleared(empty(shape, dtype, order))


@array_function(np.ones, arrays=0)
def ones(shape: Any, dtype: Known = None, order: Known = "C") -> Any:
    return fill_new(empty(shape, dtype, order), 1)


@inlined
def _filled(array: Any, value: Any) -> Any:
    if not is_number(value):
        return copy_into(array, fitted(value, array.shape))
    is_weak = type(value) is int and item_class(array._dtype_static) is not np.void
    return fill_new(array, weakened(value, item_class(array._dtype_static)) if is_weak else value)


@array_function(np.full, arrays=0)
def full(shape: Any, fill_value: Any, dtype: Known = None) -> Any:
    if dtype is None:
        return split(_full, shape, as_operand(fill_value))
    return split(_filled, empty(shape, dtype), _fill_operand(fill_value, as_dtype(dtype)))


def _full(shape: Any, value: Any) -> Any:
    return _filled(empty(shape, dtype_of(value)), value)


@inlined
def _fill_operand(value: Any, dtype: Any) -> Any:
    return asarray(value, dtype) if value is None else as_operand(value)


@array_function(np.empty_like)
def empty_like(prototype: Any, dtype: Known = None, *, shape: Any = None) -> Any:
    kind = prototype._dtype_static if dtype is None else as_dtype(dtype)
    if shape is None:
        return room_for_copy(prototype, kind)
    extents = as_extents(shape)
    if len(extents) != prototype._rank_static:
        return empty(extents, kind)
    # An axis of one item may now be longer, so its stride counts unless there are no gaps.
    twos, flags = repeated(2, len(extents)), prototype.flags
    strides = dense_strides(twos, 1)[::-1] if flags.f_contiguous else prototype.strides
    ballot = NO_VOTES if flags.c_contiguous else voted(NO_VOTES, twos, strides)
    return new_elected(extents, kind, ballot, prototype._packed_static)


@array_function(np.zeros_like)
def zeros_like(a: Any, dtype: Known = None, *, shape: Any = None) -> Any:
    return _cleared(empty_like(a, dtype, shape=shape))


@array_function(np.ones_like)
def ones_like(a: Any, dtype: Known = None, *, shape: Any = None) -> Any:
    return fill_new(empty_like(a, dtype, shape=shape), 1)


@array_function(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Known = None, *, shape: Any = None) -> Any:
    result = empty_like(a, dtype, shape=shape)
    return split(_filled, result, _fill_operand(fill_value, result._dtype_static))


@array_function(np.copy)
def copy(a: Any) -> Any:
    return copied_alike(a, a._dtype_static)


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Known = None) -> Any:
    array = split(at_least, asarray(a, dtype), 1)
    return array if array.flags.c_contiguous else array.copy()


@array_function(np.asfortranarray)
def asfortranarray(a: Any) -> Any:
    return at_least(a, 1) if a.flags.f_contiguous else a.copy("F")


@implements(np.fromiter)
def fromiter(iter: Any, dtype: Known, count: Any = -1) -> Any:
    wanted, source = as_index(count), builtins.iter(iter)
    items: Any = []
    while (wanted == -1 or len(items) < wanted) and (item := iteration.step(source)) is not DONE:
        items.append(item)
    if len(items) < wanted:
        raise ValueError("iterator too short")
    return asarray(items, dtype)


_range_dtype = by_type(lambda *bounds: supported(np.result_type(np.intp, *map(dtype_in, bounds))))


@array_function(np.arange, arrays=0)
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Known = None) -> Any:
    if stop is None:
        return arange(0, start, step, dtype)
    if step is None:
        return arange(start, stop, 1, dtype)
    if start is None:
        raise TypeError("arange() requires stop to be specified.")
    if not (is_number(start) and is_number(stop) and is_number(step)):
        unsupported("`np.arange` of {}, {} and {}", start, stop, step)
    kind = _range_dtype(start, stop, step) if dtype is None else as_dtype(dtype)
    if kind_of(kind) == "b":
        unsupported("`np.arange` of booleans")
    result, cls = new_array((_range_length(stop - start, step),), kind), item_class(kind)
    if len(result) > 0:
        write_at(result, 0, stored(start, cls))
    if len(result) > 1:
        first, second = read_at(result, 0), stored(start + step, cls)
        delta = machine.sub(second, first)
        write_at(result, 1, second)
        for at in range(2, len(result)):
            write_at(result, at, machine.add(first, machine.mul(cast(at, cls), delta)))
    return result


def _range_length(span: Any, step: Any) -> Any:
    steps = float(span / step)
    if steps == 0.0 and span != 0:  # the quotient has underflowed
        return int(llvm("copysign", 1.0, steps) > 0.0)
    if not abs(steps) < 2.0**63:
        raise ValueError("arange: cannot compute length")
    return max(steps.__ceil__(), 0)


@array_function(np.linspace, operands=2)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Known = False,
    dtype: Known = None,
) -> Any:
    if not is_number(start) or not is_number(stop):
        return delegate(np.linspace, start, stop, num, 1 if endpoint else 0, retstep, dtype)
    count = as_index(num)
    if count < 0:
        raise ValueError("Number of samples must be non-negative.")
    result = new_array((count,), promoted(start, stop, 1.0))
    cls, gaps = item_class(result._dtype_static), count - 1 if endpoint else count
    first, last = cast_to(start, cls), cast_to(stop, cls)
    span = last - first
    step = span / gaps if gaps > 0 else cls(math.nan)
    for at in range(count):
        turn = cast(at, cls)
        rise = turn * span if gaps <= 0 else turn / gaps * span if step == 0 else turn * step
        write_at(result, at, rise + first)
    if endpoint and count > 1:
        write_at(result, count - 1, last)
    if gaps > 0:  # NumPy works in a reshaped view
        result = result[...]
    if dtype is not None:
        if np.issubdtype(dtype, np.integer):
            np.floor(result, result)
        result = result.astype(dtype, copy=False)
    return (result, step if gaps > 0 else math.nan) if retstep else result


@inlined
def diagonal_of(matrix: Any, k: int) -> Any:
    rows, columns = matrix.shape
    count = max(min(rows + min(k, 0), columns - max(k, 0)), 0)
    start = (k * matrix.strides[1] if k >= 0 else -k * matrix.strides[0]) if count else 0
    return view(matrix, matrix._data + start, (count,), (matrix.strides[0] + matrix.strides[1],))


@array_function(np.eye, arrays=0)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Known = None) -> Any:
    result = zeros((N, N if M is None else M), dtype)
    copy_into(diagonal_of(result, as_index(k)), 1)
    return result


@array_function(np.identity, arrays=0)
def identity(n: Any, dtype: Known = None) -> Any:
    return eye(n, None, 0, dtype)
