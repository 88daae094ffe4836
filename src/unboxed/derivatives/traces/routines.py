"""Formulas for the other routines of NumPy that do not take arrays of objects."""

from __future__ import annotations

import functools
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from unboxed.derivatives.traces import reductions
from unboxed.derivatives.traces.numbers import value_of, values_of

FORMULAS: dict[Any, Any] = dict(reductions.FORMULAS)


def _for(routine: Any) -> Callable[[Any], Any]:
    return lambda formula: FORMULAS.setdefault(routine, formula)


def _as_constant(routine: Any, a: Any, *args: Any, out: Any = None, **keywords: Any) -> Any:
    found = routine(values_of(a), *args, **keywords)
    if out is not None:
        out[...] = found
    return found


def _with_objects(routine: Any, first: Any, *args: Any, **keywords: Any) -> Any:
    """For one whose result has the dtype of its first array."""
    return routine(np.asarray(first, object), *args, **keywords)


FORMULAS |= {f: functools.partial(_as_constant, f) for f in (np.round, np.fix)}
FORMULAS |= {f: functools.partial(_with_objects, f) for f in (np.insert, np.ediff1d, np.polyint)}


@_for(np.average)
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, keepdims: bool = False
) -> Any:
    given = np.ones(a.shape) if weights is None else weights
    spread = reductions.spread_weights(given, a, np.atleast_1d(axis).tolist())
    found = (a * spread).sum(axis) / spread.sum(axis)
    return (found, spread.sum(axis)) if returned else found


@_for(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    values, most = values_of(x), np.finfo(float).max
    highest, lowest = most if posinf is None else posinf, -most if neginf is None else neginf
    others = np.where(np.isnan(values), nan, np.where(values > 0, highest, lowest))
    return np.where(np.isfinite(values), x, others)


@_for(np.kaiser)
def _kaiser(M: int, beta: Any) -> Any:
    def bessel(square: Any) -> Any:
        total = term = 1.0
        for at in range(1, 20 + 2 * int(abs(value_of(beta)))):
            term = term * square / (4 * at * at)
            total = total + term
        return total

    places = np.linspace(-1, 1, M) if M > 1 else np.zeros(M)
    return bessel(beta * beta * (1 - places * places)) / bessel(beta * beta)


@_for(np.linspace)
def _linspace(
    start: Any, stop: Any, num: int = 50, endpoint: Any = True, retstep: Any = False,
    dtype: Any = None, axis: int = 0,
) -> Any:  # fmt: skip
    step = np.asarray((stop - start) / max(num - bool(endpoint), 1), object)
    found = np.moveaxis(start + np.multiply.outer(np.arange(num), step), 0, axis)
    return (found, step if num > bool(endpoint) else math.nan) if retstep else found


@_for(np.logspace)
def _logspace(
    start: Any, stop: Any, num: int = 50, endpoint: Any = True, base: Any = 10.0,
    dtype: Any = None, axis: int = 0,
) -> Any:  # fmt: skip
    start, stop, base = np.broadcast_arrays(start, stop, base)
    return np.moveaxis(base ** _linspace(start, stop, num, endpoint), 0, axis)


@_for(np.geomspace)
def _geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: Any = True, dtype: Any = None, axis: int = 0
) -> Any:
    return np.moveaxis(start * _logspace(0, 1, num, endpoint, stop / start), 0, axis)


@_for(operator.getitem)
def _grid(grid: Any, key: Any) -> Any:
    """`np.r_` and its kin."""

    def spaced(part: Any) -> Any:
        if not isinstance(part, slice):
            return part
        start, step = 0.0 if part.start is None else part.start, part.step
        if isinstance(step, complex):
            return _linspace(start, part.stop, int(abs(step)))
        step = 1 if step is None else step
        return start + step * np.arange(len(np.arange(*map(value_of, (start, part.stop, step)))))

    parts = tuple(map(spaced, key if isinstance(key, tuple) else (key,)))
    if grid is np.mgrid or grid is np.ogrid:
        return np.meshgrid(*parts, indexing="ij", sparse=grid is np.ogrid)
    return grid[tuple(part if isinstance(part, str) else np.asarray(part) for part in parts)]


@_for(np.interp)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    if period is not None:
        x, xp, period = x % abs(period), xp % abs(period), abs(period)
        order = np.argsort(values_of(xp))
        xp, fp = xp[order], fp[order[[-1, *range(len(order)), 0]]]
        xp = np.concatenate([xp[-1:] - period, xp, xp[:1] + period])
    knots = values_of(xp)

    def one(place: Any) -> Any:
        high = np.searchsorted(knots, value_of(place), "right")
        if high == 0:
            return fp[0] if left is None else left
        if high == len(xp):
            return fp[-1] if right is None or place == knots[-1] else right
        share = (place - xp[high - 1]) / (xp[high] - xp[high - 1])
        return fp[high - 1] + share * (fp[high] - fp[high - 1])

    return np.frompyfunc(one, 1, 1)(x)


@_for(np.gradient)
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """Each is the slope of the parabola through three points, or of a line at an edge."""
    axes = range(f.ndim) if axis is None else np.atleast_1d(axis).tolist()
    found = []
    for along, spacing in zip(axes, (spacings or (1.0,)) * len(axes), strict=False):
        y = np.moveaxis(f, along, -1)
        x = spacing if np.ndim(spacing) else spacing * np.arange(y.shape[-1])
        gaps = x[1:] - x[:-1]
        slopes = (y[..., 1:] - y[..., :-1]) / gaps
        bends = (slopes[..., 1:] - slopes[..., :-1]) / (gaps[1:] + gaps[:-1])
        first, last = slopes[..., :1], slopes[..., -1:]
        if edge_order == 2:
            first, last = first - bends[..., :1] * gaps[0], last + bends[..., -1:] * gaps[-1]
        whole = np.concatenate([first, slopes[..., :-1] + bends * gaps[:-1], last], -1)
        found.append(np.moveaxis(whole, -1, along))
    return found


@_for(np.cov)
def _covariance(
    m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None,
    fweights: Any = None, aweights: Any = None, dtype: Any = None,
) -> Any:  # fmt: skip
    rows = np.vstack([v if rowvar else v.T for v in (m, y) if v is not None])
    counts, shares = (np.ones(rows.shape[1]) if w is None else w for w in (fweights, aweights))
    weights, lost = counts * shares, int(not bias) if ddof is None else ddof
    centred = rows - (rows @ weights / weights.sum())[:, None]
    freedom = weights.sum() - lost * (weights @ shares) / weights.sum()
    return (centred * weights) @ centred.T / freedom


@_for(np.corrcoef)
def _correlations(x: Any, y: Any = None, rowvar: Any = True, dtype: Any = None) -> Any:
    covariance = _covariance(x, y, rowvar)
    spread = covariance.diagonal() ** 0.5
    return covariance / spread / spread[:, None]


@_for(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    totals = np.zeros(len(np.bincount(x, minlength=minlength)), object)
    np.add.at(totals, x, weights)
    return totals


def _plain(bins: Any) -> Any:
    return bins if bins is None or isinstance(bins, str | int) else values_of(bins)


@_for(np.histogram_bin_edges)
def _edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if np.ndim(bins):
        return np.asarray(bins)
    count = len(np.histogram_bin_edges(values_of(a), _plain(bins), _plain(range)))
    low, high = range if range is not None else (a.min(), a.max()) if a.size else (0.0, 1.0)
    if low == high:
        low, high = low - 0.5, high + 0.5
    return np.append(_linspace(low, high, count - 1, False), high)


def _binned(samples: Any, edges: Any, density: Any, weights: Any) -> Any:
    totals, places = np.zeros([len(limits) + 1 for limits in edges], object), []
    for items, limits in zip(map(values_of, samples), map(values_of, edges), strict=True):
        places.append((np.searchsorted(limits, items, "right") - (items == limits[-1])).ravel())
    np.add.at(totals, tuple(places), 1.0 if weights is None else weights.ravel())
    totals = totals[(slice(1, -1),) * len(edges)]
    areas = functools.reduce(np.multiply.outer, map(np.diff, edges))
    return totals / areas / totals.sum() if density else totals, *edges


@_for(np.histogram)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    return _binned([a], [_edges(a, bins, range)], density, weights)


@_for(np.histogram2d)
def _histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    each = bins if hasattr(bins, "__len__") and len(bins) == 2 else (bins, bins)
    edges = list(map(_edges, (x, y), each, (None, None) if range is None else range))
    return _binned([x, y], edges, density, weights)


@_for(np.unique)
def _unique(ar: Any, *flags: Any, **options: Any) -> Any:
    given = inspect.signature(np.unique).bind(ar, *flags, **options).arguments
    given["ar"] = values_of(ar)
    found, given["return_index"] = np.unique(**given), True
    firsts = np.unique(**given)[1]
    items = np.take(ar, firsts, given.get("axis"))
    return (items, *found[1:]) if isinstance(found, tuple) else items


@_for(np.partition)
@_for("partition")
def _partition(a: Any, kth: Any, axis: Any = -1, kind: str = "introselect") -> Any:
    """NumPy leaves floats in another order than objects. Like the method, this works in place."""
    a, axis = (a.ravel(), 0) if axis is None else (a, axis)
    wanted = np.partition(values_of(a), kth, axis)
    ranks = np.argsort(np.argsort(wanted, axis, kind="stable"), axis)
    order = np.take_along_axis(np.argsort(values_of(a), axis, kind="stable"), ranks, axis)
    a[...] = np.take_along_axis(a, order, axis)
    return a


@_for(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if mode not in ("mean", "median", "linear_ramp"):
        return np.pad(np.asarray(array, object), pad_width, mode, **options)
    widths, found = np.broadcast_to(pad_width, (array.ndim, 2)), array
    (option,) = options.values() or [0.0 if mode == "linear_ramp" else None]
    for axis, given in enumerate(np.broadcast_to(np.asarray(option, object), widths.shape)):
        items, sides = np.moveaxis(found, axis, 0), []
        for inward, width, own in zip((items, items[::-1]), widths[axis], given, strict=True):
            if mode == "linear_ramp":
                sides.append(_linspace(own, inward[0], width, False))
            else:
                level = FORMULAS[getattr(np, mode)](inward[:own], 0).reshape(items.shape[1:])
                sides.append(np.broadcast_to(level, (width, *level.shape)))
        found = np.moveaxis(np.concatenate([sides[0], items, sides[1][::-1]]), 0, axis)
    return found


@_for(np.unwrap)
def _unwrap(p: Any, discont: Any = None, axis: int = -1, period: Any = 2 * np.pi) -> Any:
    values, length = values_of(p), value_of(period)
    turns = (np.unwrap(values, value_of(discont), axis, period=length) - values) / length
    return p + np.rint(turns) * period
