"""`dot`, `@` and their kin. Small products are computed here, and large ones by NumPy's BLAS."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import (
    Known,
    implements,
    inlined,
    model,
    outlined,
    replaceable,
    unchecked,
)
from unboxed.lib.modules.numpy.casts import cast_to
from unboxed.lib.modules.numpy.copying import copied, flattened
from unboxed.lib.modules.numpy.creation import zeros
from unboxed.lib.modules.numpy.declaring import array_function
from unboxed.lib.modules.numpy.delegation import delegate, is_worth_a_call, run
from unboxed.lib.modules.numpy.dtypes import item_class, promoted
from unboxed.lib.modules.numpy.nesting import asarray
from unboxed.lib.modules.numpy.summation import folded
from unboxed.lib.modules.numpy.tuples import counting, mapped, paired, repeated
from unboxed.lib.modules.numpy.views import new_array, read, read_at, view, write_at
from unboxed.lib.modules.numpy.walking import common_shape, walk
from unboxed.runtime import machine
from unboxed.runtime.machine import cast
from unboxed.runtime.polling import poll
from unboxed.runtime.reflection import comptime, fatal, is_known, unroll, unsupported

# From this many multiplications of floats, BLAS repays the cost of calling NumPy.
_BLAS_FROM = 2048
# Two vectors with no gaps are multiplied as fast here, until BLAS would use threads.
_BLAS_FOR_VECTORS_FROM = 1 << 17
_LANES, _TILE = 16, 4
# So many rows of a matrix stay in the cache while all of the result passes by.
_DEPTH = 64


@inlined
@unchecked
def _term(lane: int, start: int, a: Any, b: Any, cls: Any) -> Any:
    return cast_to(read_at(a, start + lane), cls) * cast_to(read_at(b, start + lane), cls)


@inlined
@unchecked
@replaceable("inner product")
def _inner(a: Any, b: Any, cls: Any) -> Any:
    total, done = cast(0, cls), 0
    if issubclass(cls, np.floating) and a.shape[0] >= _LANES:
        total, done = _in_lanes(a, b, cls), a.shape[0] // _LANES * _LANES
    for at in range(done, a.shape[0]):
        total += _term(0, at, a, b, cls)
    return total


@outlined
@unchecked
def _in_lanes(a: Any, b: Any, cls: Any) -> Any:
    """Separate sums, since LLVM will not reorder one."""
    sums = repeated(cast(0, cls), _LANES)
    for turn in range(a.shape[0] // _LANES):
        sums = paired(machine.add, sums, mapped(_term, counting(_LANES), turn * _LANES, a, b, cls))
    return folded(sums)


@inlined
@unchecked
def _add_rows(target: Any, weights: Any, rows: Any, cls: Any) -> None:
    for row in range(weights.shape[0]):
        weight, items = cast_to(read_at(weights, row), cls), rows.__item__(row)
        for at in range(target.shape[0]):
            write_at(target, at, read_at(target, at) + weight * cast_to(read_at(items, at), cls))


@outlined
def _product(a: Any, b: Any) -> Any:
    """The product of vectors and matrices."""
    if a.shape[-1] != b.shape[0]:
        raise ValueError("the shapes of the operands are not aligned")
    dtype, shape = promoted(a, b), (*a.shape[:-1], *b.shape[1:])
    cls, work = item_class(dtype), float(a.size) * (b.shape[1] if b._rank_static == 2 else 1)
    is_plain = len(shape) == 0 and a._packed_static and b._packed_static
    least = _BLAS_FOR_VECTORS_FROM if is_plain else _BLAS_FROM
    if issubclass(cls, np.floating) and is_worth_a_call(work, least):
        result = new_array(shape, dtype)
        run(np.matmul, a, b, result)
        return result if len(shape) else read(result)
    if len(shape) == 0:
        return _inner(a, b, cls)
    result = zeros(shape, dtype)
    if a._rank_static == 1:
        _add_rows(result, a, b, cls)
    elif b._rank_static == 1:
        for row in range(a.shape[0]):
            write_at(result, row, _inner(a.__item__(row), b, cls))
    elif is_isolated() and issubclass(cls, np.floating) and work >= _BLAS_FROM:
        _add_in_tiles(result, a, b if b._packed_static else copied(b, b._dtype_static))
    else:
        _add_product(result, a, b)
    return result


@outlined
@unchecked
def _add_in_tiles(result: Any, a: Any, b: Any) -> None:
    """Adding a few rows of `b` to a few rows of the result at once saves loads and stores."""
    rows, depth = a.shape[0] // _TILE * _TILE, a.shape[1] // _TILE * _TILE
    for start in range(0, depth, _DEPTH):
        for row in range(0, rows, _TILE):
            poll(result.shape[1])
            for at in range(start, min(start + _DEPTH, depth), _TILE):
                _add_tile(result[row:], a[row:, at:], b[at:])
    _add_product(result[:rows], a[:rows, depth:], b[depth:])
    _add_product(result[rows:], a[rows:], b)


@inlined
@unchecked
def _add_tile(result: Any, a: Any, b: Any) -> None:
    cls, places = item_class(result._dtype_static), counting(_TILE)
    weights = mapped(_weights, places, a, cls)
    for column in range(result.shape[1]):
        items = mapped(_item_in, places, column, b, cls)
        for row in unroll(_TILE):
            target, more = result.__item__(row), folded(paired(machine.mul, weights[row], items))
            write_at(target, column, read_at(target, column) + more)


@inlined
def _weights(row: int, a: Any, cls: Any) -> Any:
    return mapped(_item_in, counting(_TILE), row, a.T, cls)


@inlined
def _item_in(row: int, column: int, matrix: Any, cls: Any) -> Any:
    return cast_to(read_at(matrix.__item__(row), column), cls)


@inlined
def _add_product(result: Any, a: Any, b: Any) -> None:
    for row in range(a.shape[0]):
        _add_rows(result.__item__(row), a.__item__(row), b, item_class(result._dtype_static))


@array_function(np.dot, arrays=2, method="dot")
def dot(a: Any, b: Any) -> Any:
    if a._rank_static == 0 or b._rank_static == 0:
        return a * b
    return delegate(np.dot, a, b) if a._rank_static > 2 or b._rank_static > 2 else _product(a, b)


@array_function(np.matmul, arrays=2)
def matmul(a: Any, b: Any, /) -> Any:
    if a._rank_static == 0 or b._rank_static == 0:
        raise ValueError("matmul: an operand does not have enough dimensions")
    if a._rank_static <= 2 and b._rank_static <= 2:
        return _product(a, b)
    return _stacked_product(a, b) if is_isolated() else delegate(np.matmul, a, b)


def _stacked_product(a: Any, b: Any) -> Any:
    if a._rank_static == 1:
        return _stacked_product(a[None], b)[..., 0, :]
    if b._rank_static == 1:
        return _stacked_product(a, b[:, None])[..., 0]
    if a.shape[-1] != b.shape[-2]:
        raise ValueError("the shapes of the operands are not aligned")
    stack = common_shape((_firsts(a), _firsts(b)))
    result = zeros((*stack, a.shape[-2], b.shape[-1]), promoted(a, b))
    walk(_multiply_at, stack, mapped(_firsts, (result, a, b)), result, a, b)
    return result


def _firsts(stack: Any) -> Any:
    """Where each matrix starts."""
    return view(stack, stack._data, stack.shape[:-2], stack.strides[:-2])


def _matrix_at(first: Any, stack: Any) -> Any:
    return view(stack, first._data, stack.shape[-2:], stack.strides[-2:], stack._packed_static)


def _multiply_at(cells: Any, *stacks: Any) -> None:
    _add_product(*paired(_matrix_at, cells, stacks))


@model(np.ndarray)
class ProductOperators:
    def __matmul__(self: Any, other: Any) -> Any:
        return np.matmul(self, other)

    def __rmatmul__(self: Any, other: Any) -> Any:
        return np.matmul(other, self)

    def __imatmul__(self: Any, other: Any) -> Any:
        run(operator.imatmul, self, asarray(other))
        return self


@array_function(np.inner, arrays=2)
def inner(a: Any, b: Any, /) -> Any:
    return delegate(np.inner, a, b) if b._rank_static > 2 else dot(a, b.T)


@array_function(np.vdot, arrays=2)
def vdot(a: Any, b: Any, /) -> Any:
    return _product(flattened(a), flattened(b))


@array_function(np.outer, arrays=2)
def outer(a: Any, b: Any) -> Any:
    return flattened(a)[:, None] * flattened(b)


@array_function(np.cross, arrays=2)
def cross(a: Any, b: Any) -> Any:
    if a._rank_static == 0 or b._rank_static == 0:
        raise ValueError("At least one array has zero dimension")
    if a.shape[-1] == 2 or b.shape[-1] == 2:
        fatal(ValueError, "`np.cross` of vectors of two items is not supported")
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError("incompatible dimensions for cross product")
    result = new_array(common_shape((a, b)), promoted(a, b))
    starts = result[..., 0], a[..., 0], b[..., 0]
    if result._rank_static == 1:
        _cross_at(starts, result, a, b)
    else:
        walk(_cross_at, result.shape[:-1], starts, result, a, b)
    return result


@inlined
def _vector_at(first: Any, stack: Any) -> Any:
    return view(stack, first._data, (3,), stack.strides[-1:], stack._packed_static)


@inlined
def _cross_at(cells: Any, *stacks: Any) -> None:
    result, a, b = paired(_vector_at, cells, stacks)
    for at in unroll(3):
        one, other = (at + 1) % 3, (at + 2) % 3
        write_at(result, at, a[one] * b[other] - a[other] * b[one])


@array_function(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    is_square = a._rank_static >= 2 and a.shape[-1] == a.shape[-2]
    if is_square and isinstance(n, (int, np.integer)) and n == 1:
        return a
    if n < 0:  # an inverse holds floats, so this call has a type of its own
        return matrix_power(np.linalg.inv(a), -n)
    return delegate(np.linalg.matrix_power, a, n)


@implements(np.einsum)
def einsum(subscripts: Known, /, *operands: Any, optimize: Known = False) -> Any:
    if len(operands) == 1 and not (is_known(subscripts) and _sums_something(subscripts)):
        unsupported("`np.einsum` that gives a view")
    return delegate(np.einsum, subscripts, *operands, optimize=optimize)


@comptime
def _sums_something(subscripts: str) -> bool:
    given, arrow, kept = subscripts.partition("->")
    letters = [letter for letter in given if letter.isalpha()]
    return bool({*letters} - {*kept}) if arrow else len({*letters}) < len(letters)
