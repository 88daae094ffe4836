"""`dot`, `@` and their kin. Small products are computed here, and large ones by NumPy's BLAS."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, implements, inlined, model, outlined, unchecked
from unboxed.lib.modules.numpy.casts import cast_to
from unboxed.lib.modules.numpy.copying import flattened
from unboxed.lib.modules.numpy.creation import zeros
from unboxed.lib.modules.numpy.declaring import array_function
from unboxed.lib.modules.numpy.delegation import delegate, is_worth_a_call, run
from unboxed.lib.modules.numpy.dtypes import item_class, promoted
from unboxed.lib.modules.numpy.summation import folded
from unboxed.lib.modules.numpy.tuples import counting, mapped, paired, repeated
from unboxed.lib.modules.numpy.views import new_array, read, read_at, write_at
from unboxed.runtime import machine
from unboxed.runtime.machine import cast
from unboxed.runtime.reflection import fatal, unsupported

# From this many multiplications of floats, BLAS repays the cost of calling NumPy.
_BLAS_FROM = 2048
_LANES = 8


@inlined
@unchecked
def _term(lane: int, start: int, a: Any, b: Any, cls: Any) -> Any:
    return cast_to(read_at(a, start + lane), cls) * cast_to(read_at(b, start + lane), cls)


@inlined
@unchecked
def _inner(a: Any, b: Any, cls: Any) -> Any:
    total, done = cast(0, cls), 0
    if issubclass(cls, np.floating) and a.shape[0] >= 2 * _LANES:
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
    if issubclass(cls, np.floating) and is_worth_a_call(work, _BLAS_FROM):
        result = new_array(shape, dtype)
        run(np.matmul, a, b, result)
        return result if len(shape) else read(result)
    if len(shape) == 0:
        return _inner(a, b, cls)
    result = zeros(shape, dtype)
    if a._rank_static == 1:
        _add_rows(result, a, b, cls)
        return result
    for row in range(a.shape[0]):
        if b._rank_static == 1:
            write_at(result, row, _inner(a.__item__(row), b, cls))
        else:
            _add_rows(result.__item__(row), a.__item__(row), b, cls)
    return result


@array_function(np.dot, arrays=2, method="dot")
def dot(a: Any, b: Any) -> Any:
    if a._rank_static == 0 or b._rank_static == 0:
        return a * b
    return delegate(np.dot, a, b) if a._rank_static > 2 or b._rank_static > 2 else _product(a, b)


@array_function(np.matmul, arrays=2)
def matmul(a: Any, b: Any, /) -> Any:
    if a._rank_static == 0 or b._rank_static == 0:
        raise ValueError("matmul: an operand does not have enough dimensions")
    if a._rank_static > 2 or b._rank_static > 2:
        return delegate(np.matmul, a, b)
    return _product(a, b)


@model(np.ndarray)
class ProductOperators:
    def __matmul__(self: Any, other: Any) -> Any:
        return np.matmul(self, other)

    def __rmatmul__(self: Any, other: Any) -> Any:
        return np.matmul(other, self)

    def __imatmul__(self: Any, other: Any) -> Any:
        unsupported("`@=` on an array")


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
    if a._rank_static != 1 or b._rank_static != 1:
        unsupported("`np.cross` of anything but two vectors")
    if len(a) == 2 or len(b) == 2:
        fatal(ValueError, "`np.cross` of vectors of two items is not supported")
    if len(a) != 3 or len(b) != 3:
        raise ValueError("incompatible dimensions for cross product")
    result = new_array((3,), promoted(a, b))
    for at in range(3):
        one, other = (at + 1) % 3, (at + 2) % 3
        write_at(result, at, a[one] * b[other] - a[other] * b[one])
    return result


@array_function(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    is_square = a._rank_static >= 2 and a.shape[-1] == a.shape[-2]
    if is_square and isinstance(n, (int, np.integer)) and n == 1:
        return a
    if n < 0:  # an inverse holds floats, so this call has a type of its own
        return matrix_power(np.linalg.inv(a), -n)
    return delegate(np.linalg.matrix_power, a, n)


@implements(np.einsum)
def einsum(subscripts: Known, first: Any, second: Any, /, *more: Any) -> Any:
    """With one operand the result may be a view, which is why two are required."""
    return delegate(np.einsum, subscripts, first, second, *more)
