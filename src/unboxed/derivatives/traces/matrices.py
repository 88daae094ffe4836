"""Linear algebra on arrays of `Number`.

A solution or a decomposition starts from LAPACK's answer, as a constant, and is corrected by its
residual. That leaves its value as it is, and each correction makes one more derivative right.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unboxed.derivatives.traces.numbers import arbitrary, log, order_of, value_of, values_of

FORMULAS: dict[Any, Any] = {}
_EPSILON = np.finfo(float).eps


def _for(routine: Any) -> Callable[[Any], Any]:
    return lambda formula: FORMULAS.setdefault(routine, formula)


def _stacked(formula: Any) -> Any:
    """A function of one matrix, applied to each of a stack."""

    def for_each(a: Any, *args: Any, **keywords: Any) -> Any:
        if a.ndim == 2:
            return formula(a, *args, **keywords)
        found = [for_each(matrix, *args, **keywords) for matrix in a]
        is_tuple = found and isinstance(found[0], tuple)
        return tuple(map(np.array, zip(*found, strict=True))) if is_tuple else np.array(found)

    return for_each


def _symmetric(a: Any, is_lower: bool = True) -> Any:
    """The matrix of which LAPACK reads one triangle."""
    return np.where(np.tri(len(a), dtype=bool) == is_lower, a, a.T)


def _completed(columns: Any, count: int, source: Any) -> Any:
    rest = np.full((len(columns), count - columns.shape[1]), arbitrary(source), object)
    return np.hstack([columns, rest])


def _normalised(columns: Any) -> Any:
    return columns / (columns * columns).sum(axis=0) ** 0.5


@_for(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    columns = b[:, None] if b.ndim == 1 else b
    inverse, found = np.linalg.inv(values_of(a)), np.linalg.solve(values_of(a), values_of(columns))
    for _ in range(order_of(a, b)):
        found = found + inverse @ (columns - a @ found)
    return found[..., 0] if b.ndim == 1 else found


@_for(np.linalg.inv)
def _inverse(a: Any) -> Any:
    return solve(a, np.eye(a.shape[-1]))


@_for(np.linalg.tensorsolve)
def _tensorsolve(a: Any, b: Any, axes: Any = ()) -> Any:
    moved = np.moveaxis(a, axes or (), range(-len(axes or ()), 0))
    return solve(moved.reshape(b.size, b.size), b.ravel())


@_for(np.linalg.matrix_power)
def _matrix_power(a: Any, n: int) -> Any:
    identity = np.broadcast_to(np.eye(a.shape[-1]), a.shape)
    return functools.reduce(np.matmul, [a if n > 0 else _inverse(a)] * abs(n)) if n else identity


def _factors(a: Any) -> list[Any]:
    """Numbers whose product is the determinant."""
    found: list[Any] = []
    while len(a):
        row, column = np.unravel_index(np.abs(values_of(a)).argmax(), a.shape)
        if not (pivot := a[row, column]):
            return [*found, _by_minors(a) if len(a) <= order_of(a) else 0.0]
        found.append(pivot * (-1.0) ** (row + column))
        above, beside = np.delete(a[row], column), np.delete(a[:, column], row)
        a = np.delete(np.delete(a, row, 0), column, 1) - np.outer(beside / pivot, above)
    return found


def _by_minors(a: Any) -> Any:
    terms = ((-1) ** at * a[0, at] * _by_minors(np.delete(a[1:], at, 1)) for at in range(len(a)))
    return sum(terms) if len(a) else 1.0


FORMULAS[np.linalg.det] = _stacked(lambda a: math.prod(_factors(a)))


@_for(np.linalg.slogdet)
@_stacked
def _log_determinant(a: Any) -> Any:
    return np.linalg.slogdet(values_of(a))[0], sum(log(abs(factor)) for factor in _factors(a))


@_for(np.linalg.cholesky)
@_stacked
def cholesky(a: Any, upper: bool = False) -> Any:
    whole, lower = _symmetric(a, not upper), np.zeros(a.shape, object)
    for at in range(len(a)):
        column = whole[at:, at] - (lower[at:, :at] * lower[at, :at]).sum(axis=1)
        lower[at:, at] = column / column[0] ** 0.5
    return lower.T if upper else lower


@_for(np.linalg.qr)
@_stacked
def _qr(a: Any, mode: str = "reduced") -> Any:
    signs = np.where(np.linalg.qr(values_of(a)).R.diagonal() < 0, -1.0, 1.0)
    q = np.array(a[:, : len(signs)], object)
    for at in range(len(signs)):
        for _ in range(2 if at else 0):  # which makes it orthogonal in floats too
            q[:, at] = q[:, at] - q[:, :at] @ (q[:, at] @ q[:, :at])
        q[:, at] = _normalised(q[:, at]) * signs[at]
    r = np.where(np.tri(a.shape[1], len(signs), dtype=bool).T, q.T @ a, 0.0)
    complete = _completed(q, len(a), a), np.vstack([r, np.zeros((len(a) - len(r), a.shape[1]))])
    return {"reduced": (q, r), "r": r, "complete": complete}[mode]


def _corrected(a: Any, values: Any, basis: Any, count: int, has_vectors: bool) -> Any:
    """The first few eigenvalues and vectors, from all those of the matrix as a constant."""
    change, own = np.linalg.inv(basis) @ a @ basis - np.diag(values), np.eye(len(a), count)
    gaps, mix = np.where(own, 1.0, values[:count] - values[:, None]), own
    for turn in range(order_of(a)):
        moved = change @ mix if turn else change[:, :count]
        if has_vectors or turn + 1 < order_of(a):
            mix = np.where(own, 1.0, (moved - mix * moved.diagonal()) / gaps)
    return values[:count] + moved.diagonal(), _normalised(basis @ mix)


def _eigen(a: Any, decompose: Any, has_vectors: bool) -> Any:
    values, basis = decompose(values_of(a))
    found = _corrected(a, values, basis, len(a), has_vectors) if order_of(a) else (values, basis)
    return found if has_vectors else found[0]


@_for(np.linalg.eigh)
@_stacked
def eigh(a: Any, UPLO: str = "L", has_vectors: bool = True) -> Any:
    decompose = functools.partial(np.linalg.eigh, UPLO=UPLO)
    return _eigen(_symmetric(a, UPLO.upper() == "L"), decompose, has_vectors)


FORMULAS[np.linalg.eigvalsh] = functools.partial(eigh, has_vectors=False)
FORMULAS[np.linalg.eig] = _stacked(lambda a: _eigen(a, np.linalg.eig, True))
FORMULAS[np.linalg.eigvals] = _stacked(lambda a: _eigen(a, np.linalg.eig, False))


@_for(np.linalg.svd)
@_stacked
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    """The singular values are the positive eigenvalues of the matrix `[[0, a], [a.T, 0]]`."""
    a = _symmetric(a) if hermitian else a
    (height, width), count = a.shape, min(a.shape)
    u, s, vt = np.linalg.svd(values_of(a), True, True, hermitian)
    if not order_of(a):
        return (u, s, vt) if compute_uv else s
    apart = np.block([[u, np.zeros(a.shape)], [np.zeros(a.shape).T, vt.T]])
    left, right = apart[:, :count], apart[:, height : height + count]
    rest = apart[:, count:height], apart[:, height + count :]
    basis = np.hstack([left + right, left - right, *rest])
    whole = np.block([[np.zeros((height, height)), a], [a.T, np.zeros((width, width))]])
    known = np.concatenate([s, -s, np.zeros(abs(height - width))])
    values, vectors = _corrected(whole, known, basis, count, compute_uv)
    if not compute_uv:
        return values
    u, v = _normalised(vectors[:height]), _normalised(vectors[height:])
    if full_matrices:
        u, v = _completed(u, height, a), _completed(v, width, a)
    return u, values, v.T


@_for(np.linalg.svdvals)
def _singular_values(x: Any) -> Any:
    return svd(x, compute_uv=False)


@_for(np.linalg.pinv)
@_stacked
def _pseudo_inverse(a: Any, rcond: Any = None, hermitian: Any = False, rtol: Any = 1e-15) -> Any:
    """Its rank is taken to stay as it is."""
    a = _symmetric(a) if hermitian else a
    u, s, vt = np.linalg.svd(values_of(a), False)
    least = value_of(rtol if rcond is None else rcond)
    kept = s > s.max(initial=0) * (max(a.shape) * _EPSILON if least is None else least)
    columns, rows = a @ (vt[kept].T / s[kept]), (u[:, kept] / s[kept]).T @ a
    return rows.T @ solve(columns.T @ a @ rows.T, columns.T)


@_for(np.linalg.lstsq)
def _least_squares(a: Any, b: Any, rcond: Any = None) -> Any:
    found = _pseudo_inverse(a, rtol=_EPSILON if rcond is not None and rcond < 0 else rcond) @ b
    _, residuals, rank, _ = np.linalg.lstsq(values_of(a), values_of(b), value_of(rcond))
    errors = ((a @ found - b) ** 2).sum(axis=0) if residuals.size else residuals
    return found, errors, rank, _singular_values(a)


@_for(np.polyfit)
def _polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: Any = False, w: Any = None, cov: Any = False
) -> Any:
    weights = np.ones(len(x)) if w is None else w
    powers, wanted = np.vander(x, deg + 1) * weights[:, None], (y.T * weights).T
    scale = (powers * powers).sum(axis=0) ** 0.5
    rcond = len(x) * _EPSILON if rcond is None else rcond
    found, errors, rank, singular = _least_squares(powers / scale, wanted, rcond)
    found = (found.T / scale).T
    if full or not cov:
        return (found, errors, rank, singular, rcond) if full else found
    spread = _inverse((powers / scale).T @ (powers / scale)) / np.outer(scale, scale)
    factor = 1.0 if cov == "unscaled" else errors / (len(x) - deg - 1)
    return found, spread * factor if y.ndim == 1 else spread[..., None] * factor


@_for(np.linalg.matrix_norm)
@_stacked
def _matrix_norm(x: Any, ord: Any = "fro", keepdims: bool = False) -> Any:
    if ord not in (2, -2, "nuc"):
        return np.linalg.norm(x, ord) if ord not in (None, "fro", "f") else _vector_norm(x)
    values = _singular_values(x)
    return values.sum() if ord == "nuc" else values[0 if ord == 2 else -1]


@_for(np.linalg.vector_norm)
def _vector_norm(x: Any, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axis)
    return (values_of(x) != 0).sum(axis) if ord == 0 else (abs(x) ** ord).sum(axis) ** (1 / ord)


@_for(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis).tolist()
    if ord is None or len(axes) == 1:
        return _vector_norm(x, tuple(axes), ord=2 if ord is None else ord)
    return _matrix_norm(np.moveaxis(x, axes, (-2, -1)), ord)


@_for(np.linalg.cond)
def _condition(x: Any, p: Any = None) -> Any:
    if p in (None, 2, -2):
        return _matrix_norm(x, p or 2) / _matrix_norm(x, -(p or 2))
    return _matrix_norm(x, p) * _matrix_norm(_inverse(x), p)
