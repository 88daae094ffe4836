"""Loops whose way back is counted, unguarded or vectorised still give the right derivative."""

import math

import numpy as np
import pytest
from slopes import check

import unboxed


class Term:
    def __init__(self, weight, is_used):
        self.weight, self.is_used = weight, is_used


def over_objects(x, weights):
    total = 0.0
    for at, term in enumerate([Term(w, math.isfinite(w)) for w in weights]):
        product = x[at] * term.weight * x[at] * x[0]
        total += product if term.is_used else 0.0
    return total


def over_arrays(x, weights):
    products = np.empty(len(x))
    for at in range(len(x)):
        products[at] = x[at] * weights[at] * x[at] * x[0]
    return products[np.isfinite(weights)].sum()


def by_recursion(x, weights, at=0):
    if at == len(x):
        return 0.0
    product = x[at] * weights[at] * x[at] * x[0]
    return by_recursion(x, weights, at + 1) + (product if math.isfinite(weights[at]) else 0.0)


@pytest.mark.thorough
@pytest.mark.parametrize("function", [over_objects, over_arrays, by_recursion])
def test_an_unused_product_that_is_not_finite_adds_nothing(function):
    x, weights = np.linspace(0.5, 2.0, 70), np.linspace(-1.0, 3.0, 70)
    weights[[3, 40, 69]] = np.inf, np.nan, -np.inf
    used = np.where(np.isfinite(weights), weights, 0.0)
    expected = 2 * x * used * x[0]
    expected[0] += (x * used * x).sum()
    np.testing.assert_allclose(unboxed.grad(function)(x, weights), expected, rtol=1e-12)


def zipped_lists(x):
    rows, total = [[float(v) * (n + 1) for v in x[: 3 * n]] for n in range(5)], 0.0
    for row, other in zip(rows, rows[::-1], strict=True):
        total += sum(a * b for a, b in zip(row, other, strict=False))
        for at, (a, b) in enumerate(zip(other, row[1:], strict=False)):
            total += math.sin(a * at) * b
        rows[0].append(total)
    return total


def counted_in_other_ways(x):
    items, total = [float(v) for v in x], 1.0
    for first in (len(items) - 1, 4, 0, -1):
        at = first
        while at >= 0:
            total += math.cos(total) * items[at]
            at -= 3
        while at + 1 <= first:
            at += 1
            total += items[at] * items[first]
        total *= 1.0 + 0.01 * at
    return total


def overlapping_views(x):
    u, v = x.copy(), np.zeros(len(x))
    for _ in range(3):
        v[1:-1] += x[1:-1] ** 2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u = u + 0.1 * v * u[::-1]
    return (u[1:] * u[:-1]).sum()


def one_item_on_every_turn(x):
    out = np.empty(len(x))
    for at in range(len(x)):
        out[at] = x[at] * x[0] + x[7] * x[at] * x[at]
    return out @ x


def filled_and_then_changed(x):
    total = 0.0
    for step in range(3):
        new = np.empty(len(x))
        for at in range(len(x)):
            new[at] = x[at] * step
            if at % 5 == 4:
                total += new[at - 1] * new[at]
                new[at - 1] = total
        total += (new * new).sum() * 1e-3
    return total


@pytest.mark.thorough
@pytest.mark.parametrize(
    "function",
    [
        zipped_lists,
        counted_in_other_ways,
        overlapping_views,
        one_item_on_every_turn,
        filled_and_then_changed,
    ],
)
def test_the_way_back_agrees_with_differences(function):
    check(function, *(0.3 * np.sin(np.arange(size) ** 2.0 + 1) for size in (13, 150)))
