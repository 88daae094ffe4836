"""`statistics`, on ints and floats. Means, medians and modes are native. The measures of spread
need fractions of any size, so they call CPython and take as long as they do there."""

from __future__ import annotations

import math
import operator
import statistics
import sys
from typing import Any

from unboxed.frontend.registry import implements
from unboxed.lib.hints import length_or_none
from unboxed.lib.modules.math.sums import add_exactly, round_partials, sumprod
from unboxed.lib.numbers.integers import is_float_too
from unboxed.lib.numbers.precise import is_clear_of_ties, ordered_sum, two_product
from unboxed.lib.numbers.shared import call_on_numbers
from unboxed.runtime.machine import overflows
from unboxed.runtime.reflection import unsupported
from unboxed.types import FLOAT, INT, union_of

_NUMBER = union_of([INT, FLOAT])
_WEIGHS_PRECISELY = sys.version_info >= (3, 12)
_MARGIN = 1.0 + 2.0**-40
# Between these, no step of finding a mean overflows or underflows.
_TINY, _HUGE = 2.0**-800, 2.0**800


def _number(value: Any) -> Any:
    if value is None or isinstance(value, str):
        raise TypeError("can't convert this type to numerator/denominator")
    if not (type(value) is int or type(value) is float or type(value) is bool):
        unsupported("statistics of values of type {}", value)
    return value


def _numbers(data: Any) -> Any:
    return [_number(value) for value in data]


@implements(statistics.mean)
def mean(data: Any) -> Any:
    """The exact mean, rounded once. That of ints is an int if it can be."""
    numbers, total = _numbers(data), 0
    if not numbers:
        raise statistics.StatisticsError("mean requires at least one data point")
    for number in numbers:
        if isinstance(number, float):
            return _mean_of_floats(numbers)
        if overflows("add", total, +number):
            return call_on_numbers(statistics.mean, _NUMBER, numbers)
        total += number
    return total / len(numbers) if total % len(numbers) else total // len(numbers)


def _mean_of_floats(numbers: Any) -> Any:
    partials: list[float] = []
    for number in numbers:
        is_exact = isinstance(number, float) or is_float_too(+number)
        if not (is_exact and add_exactly(partials, float(number))):
            return call_on_numbers(statistics.mean, float, numbers)
    count = float(len(numbers))
    estimate = round_partials(partials) / count
    if _TINY < abs(estimate) < _HUGE:
        for part in two_product(estimate, -count):
            add_exactly(partials, part)
        left = round_partials(partials)
        correction = left / count
        is_exact = len(partials) < 2 and two_product(correction, count) == (left, 0.0)
        result, lost = ordered_sum(estimate, correction)
        if is_exact or is_clear_of_ties(result, lost, _MARGIN):
            return result
    return call_on_numbers(statistics.mean, float, numbers)


@implements(statistics.fmean)
def fmean(data: Any, weights: Any = None) -> Any:
    if weights is not None:
        return _weighted_mean(list(data), list(weights))
    if (count := length_or_none(data)) is not None:
        return _divided(math.fsum(data), count)
    numbers = [item for item in data]
    return _divided(math.fsum(numbers), len(numbers))


def _divided(total: float, count: int) -> float:
    if not count:
        raise statistics.StatisticsError("fmean requires at least one data point")
    return total / count


def _weighted_mean(numbers: Any, weights: Any) -> Any:
    if len(numbers) != len(weights):
        raise statistics.StatisticsError("data and weights must be the same length")
    total = _sum_of_products(numbers, weights)
    if not (weight := math.fsum(weights)):
        raise statistics.StatisticsError("sum of weights must be non-zero")
    return total / weight


def _sum_of_products(a: Any, b: Any) -> Any:
    return sumprod(a, b) if _WEIGHS_PRECISELY else math.fsum(map(operator.mul, a, b))


def _in_order(data: Any) -> Any:
    items = sorted(data)
    if not items:
        raise statistics.StatisticsError("no median for empty data")
    return items


@implements(statistics.median)
def median(data: Any) -> Any:
    items = _in_order(data)
    middle = len(items) // 2
    return items[middle] if len(items) % 2 else (items[middle - 1] + items[middle]) / 2


@implements(statistics.median_low)
def median_low(data: Any) -> Any:
    items = _in_order(data)
    return items[(len(items) - 1) // 2]


@implements(statistics.median_high)
def median_high(data: Any) -> Any:
    items = _in_order(data)
    return items[len(items) // 2]


@implements(statistics.multimode)
def multimode(data: Any) -> Any:
    counts: dict[Any, int] = {}
    for item in data:
        counts[item] = counts.get(item, 0) + 1
    most = max(counts.values(), default=0)
    return [item for item, count in counts.items() if count == most]


@implements(statistics.mode)
def mode(data: Any) -> Any:
    for item in multimode(data):
        return item
    raise statistics.StatisticsError("no mode for empty data")


def _declare_spread(original: Any, result: Any, of_sample: bool) -> None:
    def measure(data: Any, centre: Any) -> Any:
        numbers = _numbers(data)
        if len(numbers) <= of_sample:
            raise statistics.StatisticsError("there are too few data points")
        return call_on_numbers(
            original, result, numbers, None if centre is None else _number(centre)
        )

    if of_sample:
        implements(original)(lambda data, xbar=None: measure(data, xbar))
    else:
        implements(original)(lambda data, mu=None: measure(data, mu))


_declare_spread(statistics.variance, _NUMBER, of_sample=True)
_declare_spread(statistics.pvariance, _NUMBER, of_sample=False)
_declare_spread(statistics.stdev, float, of_sample=True)
_declare_spread(statistics.pstdev, float, of_sample=False)


@implements(statistics.geometric_mean)
def geometric_mean(data: Any) -> Any:
    return call_on_numbers(statistics.geometric_mean, float, _numbers(data))


@implements(statistics.harmonic_mean)
def harmonic_mean(data: Any) -> Any:
    return call_on_numbers(statistics.harmonic_mean, _NUMBER, _numbers(data))
