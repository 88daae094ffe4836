"""Zero times infinity is zero, in scalar loops, in vector loops and in recursion."""

import math

import pytest

import unboxed

np = pytest.importorskip("numpy")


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
