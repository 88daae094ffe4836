"""Reductions of arrays of `Number`. Each is written for one lane, which `_along_axes` finds."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unboxed.derivatives.traces.numbers import value_of, values_of

#: For the continuous quantiles, by how much the rank's slope exceeds the number of items.
_SLOPES = {"median_unbiased": 1 / 3, "normal_unbiased": 1 / 4, "linear": -1, "weibull": 1}
_SLOPES |= {"interpolated_inverted_cdf": 0, "hazen": 0}


def _along_axes(routine: Any, reduce: Callable[..., Any]) -> Any:
    """Deals with `axis`, `where`, `out` and NaN. `reduce` is given the options that it names."""
    names, skips_nan = list(inspect.signature(reduce).parameters)[1:], "nan" in routine.__name__

    def formula(*args: Any, **keywords: Any) -> Any:
        given = inspect.signature(routine).bind(*args, **keywords).arguments
        a, axis = np.asarray(given["a"], object), given.get("axis")
        axes = range(a.ndim) if axis is None else np.atleast_1d(axis).tolist()

        def lanes(items: Any) -> Any:
            moved = np.moveaxis(np.broadcast_to(items, a.shape), axes, range(-len(axes), 0))
            return moved.reshape(math.prod(moved.shape[: a.ndim - len(axes)]), -1)

        if given.get("weights") is not None:
            given["weights"] = spread_weights(given["weights"], a, axes)
        masks = lanes(given.get("where", True) & ~(np.isnan(values_of(a)) & skips_nan))
        options, found = {name: given[name] for name in names if given.get(name) is not None}, []
        spread = {name: lanes(options[name]) for name in ("weights", "mean") if name in options}
        for at, (lane, mask) in enumerate(zip(lanes(a), masks, strict=True)):
            own = {name: items[at][mask] for name, items in spread.items()}
            found.append(reduce(lane[mask], **options | own))
        result = np.moveaxis(np.array(found, object), 0, -1)
        if given.get("out") is not None:
            given["out"].flat = result
        return result

    return formula


def spread_weights(weights: Any, a: Any, axes: Any) -> Any:
    if weights.shape == a.shape:
        return weights
    whole = weights[(..., *[None] * (a.ndim - len(axes)))]
    return np.broadcast_to(np.moveaxis(whole, range(len(axes)), axes), a.shape)


def _sum(lane: Any, initial: Any = 0.0) -> Any:
    return sum(lane, initial)


def _product(lane: Any, initial: Any = 1.0) -> Any:
    return math.prod(lane, start=initial)


def _mean(lane: Any) -> Any:
    return _sum(lane) / np.float64(len(lane))


def _variance(lane: Any, ddof: Any = 0, correction: Any = 0, mean: Any = None) -> Any:
    centred = lane - (_mean(lane) if mean is None else mean)
    return _sum(centred * centred) / (np.float64(len(lane)) - ddof - correction)


def _deviation(lane: Any, ddof: Any = 0, correction: Any = 0, mean: Any = None) -> Any:
    return _variance(lane, ddof, correction, mean) ** 0.5


def _extreme(pick: Any) -> Any:
    def reduce(lane: Any, initial: Any = None) -> Any:
        items = [*lane, *[initial] * (initial is not None)]
        return items[pick(values_of(items))] if items else math.nan

    return reduce


def _quantile(lane: Any, q: Any, method: Any = "linear", weights: Any = None) -> Any:
    """NumPy finds the quantile of the ranks, which says what to mix."""
    order, last = np.argsort(values_of(lane), kind="stable"), len(lane) - 1
    if last < 0 or np.isnan(value_of(lane[order[-1]])):
        return np.full(np.shape(q), math.nan)[()]
    more = {} if weights is None else {"weights": values_of(weights)[order]}

    def mixed(share: Any) -> Any:
        rank = np.quantile(np.arange(last + 1.0), value_of(share), method=method, **more)
        low = max(min(int(rank), last - 1), 0)
        if method in _SLOPES and (0 < rank < last or method == "linear"):
            rank = rank + (share - value_of(share)) * (len(lane) + _SLOPES[method])
        below, above = lane[order[low]], lane[order[min(low + 1, last)]]
        return below + (rank - low) * (above - below)

    return np.frompyfunc(mixed, 1, 1)(q)


def _percentile(lane: Any, q: Any, method: Any = "linear", weights: Any = None) -> Any:
    return _quantile(lane, q / 100, method, weights)


_BY_NAME: dict[str, Any] = {"sum": _sum, "prod": _product, "mean": _mean, "var": _variance}
_BY_NAME |= {"std": _deviation, "max": _extreme(np.argmax), "min": _extreme(np.argmin)}
_BY_NAME |= {"median": lambda lane: _quantile(lane, 0.5)}
_BY_NAME |= {"quantile": _quantile, "percentile": _percentile}
FORMULAS = {
    routine: _along_axes(routine, reduce)
    for name, reduce in _BY_NAME.items()
    for routine in (getattr(np, name), getattr(np, f"nan{name}"))
}
