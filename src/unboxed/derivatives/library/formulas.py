"""Plain formulas for the routines that NumPy computes. They give only the derivatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from unboxed.derivatives.library import marks
from unboxed.frontend.registry import Known
from unboxed.runtime.reflection import comptime, unroll

#: Each formula, and a pattern for its arguments: the rank of an array, `0` for a float, `i` for an
#: int and `t` for a text.
FORMULAS: dict[Any, tuple[Callable[..., Any], str]] = {}


def _for(routine: Any, pattern: str) -> Callable[[Any], Any]:
    def declare(formula: Any) -> Any:
        FORMULAS[routine] = formula, pattern
        return formula

    return declare


def _eliminate(matrix: Any, columns: Any, order: int = 0) -> Any:
    """The solution and the determinant, by Gauss and Jordan's method.

    The determinant of a singular matrix has the right derivatives up to that `order`.
    """
    size, determinant = len(matrix), 1.0
    rows = np.empty((size, size + columns.shape[1]))
    rows[:, :size], rows[:, size:] = matrix, columns
    for at in range(size):
        best = at
        for row in range(at + 1, size):
            best = row if abs(rows[row, at]) > abs(rows[best, at]) else best
        pivot = rows[best, at]
        if pivot == 0 and columns.shape[1] == 0:
            return rows[:, size:], determinant * _by_minors(rows[at:, at:], order)
        determinant *= float(pivot if best == at else -pivot)
        for column in range(at, rows.shape[1]):
            rows[best, column], rows[at, column] = rows[at, column], rows[best, column] / pivot
        for row in range(size):
            factor = rows[row, at]
            for column in range(at + 1, rows.shape[1] if row != at else 0):
                rows[row, column] -= factor * rows[at, column]
    return rows[:, size:], determinant


def _by_minors(matrix: Any, order: int) -> float:
    """The first column is zero, so each of its items uses up one order."""
    total, size = 0.0, len(matrix)
    for row in range(size if order else 0):
        minor = np.empty((size - 1, size - 1))
        minor[:row], minor[row:] = matrix[:row, 1:], matrix[row + 1 :, 1:]
        rest = _eliminate(minor, np.empty((size - 1, 0)), order - 1)[1]
        total += float(matrix[row, 0]) * (-rest if row % 2 else rest)
    return total


@_for(np.linalg.solve, "2[12]")
def _solve(a: Any, b: Any) -> Any:
    return _eliminate(a, b if b.ndim == 2 else b[:, None])[0]


@_for(np.linalg.inv, "2")
def _inverse(a: Any) -> Any:
    return _eliminate(a, np.eye(len(a)))[0]


@_for(np.linalg.det, "2")
def _determinant(a: Any) -> Any:
    return _eliminate(a, np.empty((len(a), 0)), marks.order(0, float(a.sum())))[1]


@_for(np.linalg.cholesky, "2")
def _cholesky(a: Any) -> Any:
    lower = np.zeros(a.shape)
    for row in range(len(a)):
        for column in range(row + 1):
            rest = np.float64(a[row, column])
            for at in range(column):
                rest -= lower[row, at] * lower[column, at]
            lower[row, column] = np.sqrt(rest) if row == column else rest / lower[column, column]
    return lower


@_for(np.linalg.matrix_power, "2i")
def _matrix_power(a: Any, n: Any) -> Any:
    factor, power = np.empty(a.shape), np.eye(len(a))
    factor[:] = a
    if n < 0:
        factor[:] = _inverse(a)
    for _ in range(abs(n)):
        power = power @ factor
    return power


@_for(np.convolve, "11t?")
def _convolve(a: Any, v: Any, mode: Known = "full") -> Any:
    full, least = np.zeros(len(a) + len(v) - 1), min(len(a), len(v))
    for i in range(len(a)):
        for j in range(len(v)):
            full[i + j] += a[i] * v[j]
    if mode == "same":
        return full[(least - 1) // 2 :][: max(len(a), len(v))]
    return full[least - 1 : len(full) - least + 1] if mode == "valid" else full


@_for(np.correlate, "11t?")
def _correlate(a: Any, v: Any, mode: Known = "valid") -> Any:
    if len(a) < len(v):
        return _convolve(v, a[::-1], mode)[::-1]
    return _convolve(a, v[::-1], mode)


@_for(np.cov, "[12]")
def _covariance(m: Any) -> Any:
    rows = m if m.ndim == 2 else m[None, :]
    centred = rows - rows.mean(axis=1)[:, None]
    return centred @ centred.T / (rows.shape[1] - 1)


@_for(np.corrcoef, "2|11")
def _correlations(x: Any, y: Any = None) -> Any:
    covariance = _covariance(x if y is None else np.vstack((x, y)))
    spread = np.sqrt(np.diagonal(covariance))
    return covariance / spread / spread[:, None]


@_for(np.quantile, "1[0i]")
def _quantile(a: Any, q: Any) -> Any:
    ordered, place = np.sort(a), float(q) * (len(a) - 1)
    low = int(place)
    return ordered[low] + (place - low) * (ordered[min(low + 1, len(a) - 1)] - ordered[low])


@_for(np.percentile, "1[0i]")
def _percentile(a: Any, q: Any) -> Any:
    return _quantile(a, q / 100)


@_for(np.median, "[1-9]")
def _median(a: Any) -> Any:
    return _quantile(a.ravel(), 0.5) if a.size else np.nan


def _on_numbers(reduction: Any) -> Callable[[Any], Any]:
    def formula(a: Any) -> Any:
        numbers = a[~np.isnan(a)]
        return reduction(numbers) if len(numbers) else np.nan

    return formula


for _name in ("sum", "mean", "var", "std", "max", "min", "median"):
    _for(getattr(np, f"nan{_name}"), "[1-9]")(_on_numbers(getattr(np, _name)))


@_for(np.nan_to_num, r"\d")
def _nan_to_num(x: Any) -> Any:
    return np.where(np.isfinite(x), x, 0.0)


@_for(np.sinc, r"\d")
def _sinc(x: Any) -> Any:
    angle = np.pi * x
    square = angle * angle
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
    return np.where(square < 1e-4, series, np.sin(angle) / angle)


@_for(np.polyval, r"1\d")
def _polyval(p: Any, x: Any) -> Any:
    total = np.zeros(np.size(x))
    for coefficient in p:
        total = total * np.ravel(x) + coefficient
    return total


@_for(np.vander, "1i?")
def _vander(x: Any, N: Any = None) -> Any:
    powers = np.ones((len(x), len(x) if N is None else N))
    for at in range(powers.shape[1] - 2, -1, -1):
        powers[:, at] = powers[:, at + 1] * x
    return powers


@_for(np.interp, "[0-9]11")
def _interp(x: Any, xp: Any, fp: Any) -> Any:
    places = np.ravel(x)
    found = np.empty(len(places))
    for at, place in enumerate(places):
        high = int(np.searchsorted(xp, place, "right"))
        low = max(high - 1, 0)
        found[at] = fp[low]
        if 0 < high < len(xp):
            found[at] += (place - xp[low]) / (xp[high] - xp[low]) * (fp[high] - fp[low])
    return found


@_for(np.gradient, "10?")
def _gradient(f: Any, step: Any = 1.0, /) -> Any:
    return np.concatenate((f[1:2] - f[:1], (f[2:] - f[:-2]) / 2, f[-1:] - f[-2:-1])) / step


@_for(np.trapezoid, "11?")
def _trapezoid(y: Any, x: Any = None) -> Any:
    return ((y[1:] + y[:-1]) / 2 * (1.0 if x is None else x[1:] - x[:-1])).sum()


@_for(np.logspace, "[0i][0i]i?")
def _logspace(start: Any, stop: Any, num: Any = 50) -> Any:
    return 10.0 ** (start + (stop - start) * np.arange(num) / max(num - 1, 1))


@_for(np.geomspace, "[0i][0i]i?")
def _geomspace(start: Any, stop: Any, num: Any = 50) -> Any:
    return start * (stop / start) ** (np.arange(num) / max(num - 1, 1))


@_for(np.bincount, "11")
def _bincount(x: Any, /, weights: Any) -> Any:
    totals = np.zeros(int(x.max()) + 1 if len(x) else 0)
    for at in range(len(x)):
        totals[x[at]] += weights[at]
    return totals


@_for(np.kron, "11|22")
def _kron(a: Any, b: Any) -> Any:
    return np.outer(a, b) if a.ndim == 1 else a[:, None, :, None] * b[None, :, None, :]


@_for(np.tensordot, "[1-9][1-9]i?")
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    shared = 1
    for at in unroll(b.ndim):
        shared *= b.shape[at] if at < axes else 1
    return a.reshape(a.size // max(shared, 1), shared) @ b.reshape(shared, b.size // max(shared, 1))


@comptime
def _axes(subscripts: str, operand: int) -> tuple[int, ...]:
    """The number of each letter of an operand. The result's letters are numbered first."""
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    letters = given.replace(",", "")
    wanted = wanted if arrow else "".join(sorted(c for c in letters if letters.count(c) == 1))
    order = list(dict.fromkeys(wanted + letters))
    return tuple(map(order.index, [*given.split(","), wanted][operand]))


@_for(np.einsum, "t[1-9]+[i?]?")
def _einsum(subscripts: Known, *operands: Any, optimize: Any = False) -> Any:
    extents, kept, count = [1] * len(subscripts), len(_axes(subscripts, -1)), 0
    for n in unroll(len(operands)):
        for at in unroll(operands[n].ndim):
            letter = _axes(subscripts, n)[at]
            count = max(count, letter + 1)
            if operands[n].shape[at] != 1:
                extents[letter] = operands[n].shape[at]
    size, terms, index = 1, 1, [0] * count
    for letter in range(count):
        size, terms = (
            (size * extents[letter], terms) if letter < kept else (size, terms * extents[letter])
        )
    totals = np.zeros(size)
    for turn in range(size * terms):
        rest, product = turn, 1.0
        for letter in range(count - 1, -1, -1):
            rest, index[letter] = divmod(rest, extents[letter])
        for n in unroll(len(operands)):
            place: Any = ()
            for at in unroll(operands[n].ndim):
                place = (*place, index[_axes(subscripts, n)[at]] % operands[n].shape[at])
            product *= float(operands[n][place])
        totals[turn // terms] += product
    return totals
