"""Means, spreads and norms, computed by the same steps as NumPy so that they round alike."""

from __future__ import annotations

import math
from types import NoneType
from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined
from unboxed.lib.modules.numpy.copying import flattened
from unboxed.lib.modules.numpy.declaring import array_function
from unboxed.lib.modules.numpy.delegation import delegate
from unboxed.lib.modules.numpy.dtypes import as_dtype, dtype_of, item_class, kind_of, promoted
from unboxed.lib.modules.numpy.nesting import asarray
from unboxed.lib.modules.numpy.reductions import reduce
from unboxed.lib.modules.numpy.shapes import as_axes, atleast_1d, axis_set, reduced_count
from unboxed.lib.modules.numpy.tuples import split
from unboxed.lib.modules.numpy.ufuncs import postponed
from unboxed.runtime.reflection import is_known


@inlined
def _float_dtype(array: Any, dtype: Known) -> Any:
    if dtype is not None:
        return as_dtype(dtype)
    return array._dtype_static if kind_of(array._dtype_static) == "f" else as_dtype(float)


@inlined
def _divided(total: Any, count: Any) -> Any:
    """The quotient is found in float64, and keeps the dtype of the total."""
    return (total / np.float64(count)).astype(dtype_of(total), copy=False)


@array_function(np.mean, method="mean")
def mean(a: Any, axis: Any = None, dtype: Known = None, *, keepdims: Known = False) -> Any:
    if a._rank_static == 0 and axis is not None:  # which `sum` lets pass
        as_axes(axis, 0)
    total = reduce(np.add, a, axis, _float_dtype(a, dtype), keepdims)
    return _divided(total, reduced_count(a, axis_set(a, axis)))


@array_function(np.var, method="var")
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Known = False) -> Any:
    centre = mean(a, axis, keepdims=a._rank_static > 1 and axis is not None)
    is_whole = a._rank_static > 0 and axis is None and not keepdims
    if is_whole or (a._rank_static > 1 and type(axis) is int):
        squares = postponed(np.square, postponed(np.subtract, a, centre))
    else:
        squares = asarray(a - centre)
        squares *= squares
    total = reduce(np.add, squares, axis, None, keepdims)
    return _divided(total, max(reduced_count(a, axis_set(a, axis)) - ddof, 0))


@array_function(np.std, method="std")
def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Known = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


@array_function(np.average)
def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return mean(a, axis)
    return split(_weighted, a, axis, asarray(weights))


def _weighted(a: Any, axis: Any, weights: Any) -> Any:
    if a._rank_static != weights._rank_static or isinstance(axis, tuple):
        return delegate(np.average, a, axis, weights)
    if axis is not None:
        as_axes(axis, a._rank_static)
    if a.shape != weights.shape:
        raise (TypeError if axis is None else ValueError)("the shapes of a and weights differ")
    dtype = promoted(a, weights, 1.0 if kind_of(a._dtype_static) == "f" else np.float64(1))
    scale = reduce(np.add, weights, axis, dtype)
    if np.any(scale == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return (a.astype(dtype, copy=False) * weights.astype(dtype, copy=False)).sum(axis) / scale


@array_function(np.ptp)
def ptp(a: Any, axis: Any = None) -> Any:
    return a.max(axis) - a.min(axis)


@array_function(np.linalg.norm)
@inlined  # so that a constant `ord` rules out the call of NumPy
def norm(x: Any, ord: Known = None, axis: Any = None, keepdims: Known = False) -> Any:
    x = x.astype(_float_dtype(x, None), copy=False)
    if axis is None and not keepdims and _is_euclidean(ord, x._rank_static):
        items = flattened(x.T if x._rank_static == 2 and x.flags.f_contiguous else x)
        return np.sqrt(items.dot(items))
    is_vector = isinstance(axis, (int, np.integer)) or (axis is None and x._rank_static == 1)
    if is_vector and isinstance(ord, (int, float, NoneType)):
        as_axes(0 if axis is None else axis, x._rank_static)
        return _vector_norm(atleast_1d(x), ord, axis, keepdims)
    if axis is None and not keepdims and x._rank_static == 2 and isinstance(ord, (int, float)):
        if ord == 1 or ord == math.inf:
            return reduce(np.maximum, abs(x).sum(0 if ord == 1 else 1), None, None, False, 0)
    return delegate(np.linalg.norm, x, ord, axis, keepdims)


@inlined
def _is_euclidean(ord: Known, rank: Known) -> Any:
    return ord is None or (is_known(ord) and ord == ("fro" if rank == 2 else 2) and 0 < rank < 3)


def _vector_norm(x: Any, ord: Known, axis: Any, keepdims: Known) -> Any:
    if ord is None or ord == 2:
        return np.sqrt(reduce(np.add, x * x, axis, None, keepdims))
    if ord == 1:
        return reduce(np.add, abs(x), axis, None, keepdims)
    if ord == 0:
        return reduce(np.add, (x != 0).astype(x.dtype), axis, None, keepdims)
    if not is_known(ord) and ord == math.inf:
        return reduce(np.maximum, abs(x), axis, None, keepdims, 0)
    if not is_known(ord) and ord == -math.inf:
        return reduce(np.minimum, abs(x), axis, None, keepdims)
    total = reduce(np.add, abs(x) ** ord, axis, None, keepdims)
    return total ** (1 / item_class(x._dtype_static)(ord))


@array_function(np.isclose, operands=2)
def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Known = False) -> Any:
    is_whole = kind_of(dtype_of(b)) != "f"
    y = (b.astype(float) if isinstance(b, np.ndarray) else b * 1.0) if is_whole else b
    close = (abs(a - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (a == y)
    close = close | np.isnan(a) & np.isnan(y) if equal_nan else close
    return close[...] if isinstance(close, np.ndarray) else close  # NumPy's too is a view


@array_function(np.allclose, operands=2)
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Known = False) -> Any:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@array_function(np.array_equal, arrays=2)
def array_equal(a1: Any, a2: Any) -> Any:
    return a1.shape == a2.shape and bool(np.all(a1 == a2))
