"""The scalar rules of NumPy 2, which are also those of each item of an array operation."""

import itertools
import math

import numpy as np
import pytest
from numpy_support import same, same_errors, same_results


def edges(cls):
    if cls is bool or cls is np.bool_:
        return [cls(False), cls(True)]
    if cls is int:
        return [0, 1, -1, 2, 7, 64, 200, -(2**40)]
    if issubclass(cls, np.integer):
        least, most = np.iinfo(cls).min, np.iinfo(cls).max
        return [cls(n) for n in (0, 1, 2, 7, 65, max(least, -1), least, most)]
    return [cls(n) for n in (0.0, -0.0, 1.0, -2.5, 0.1, 3e38, math.inf, -math.inf, math.nan)]


def operate(how, a, b):
    if how == 0:
        return a + b, a * b
    if how == 1:
        return a - b
    if how == 2:
        return a / b
    if how == 3:
        return divmod(a, b)
    if how == 4:
        return a < b, a <= b, a == b, a != b, a >= b, a > b
    if how == 5:
        return a & b, a | b, a ^ b, a << b, a >> b
    return a**b if b in (0, 1, 2, -1) else -a


@pytest.mark.parametrize(
    "classes",
    [
        (np.uint8, int),
        (int, np.int64),
        (np.uint64, np.int64),
        (np.bool_, bool),
        (np.float32, float),
        (float, np.float64),
    ],
    ids=lambda classes: "-".join(cls.__name__ for cls in classes),
)
def test_operators(classes):
    calls = itertools.product(range(7), *map(edges, classes))
    same(operate, *(lambda call=call: call for call in calls))


def test_scalars_among_pythons_functions():
    def mix(x, n):
        numbers = round(x), round(x, 1), round(n), int(x), float(n), abs(x), math.floor(x), ~n
        others = n * [0], [0] * n, x == None, {3: "found"}.get(n), f"{x:.2f} {n} {x!r}"  # noqa: E711
        return numbers, others, x.item(), n.dtype, (x > 0).any(), max(x, 1), sum([n, n])

    same_results(mix, lambda: (np.float64(-2.55), np.int32(3)))


def test_a_scalar_defers_to_a_users_operator():
    class Scaled:
        def __rmul__(self, factor):
            return factor

    same_results(lambda x: x * Scaled(), lambda: (np.float64(2.0),))


def test_errors():
    def fail(case, a):
        if case == 0:
            return a[0] + None
        if case == 1:
            return np.uint8(a[0] * 0 + 1) + 256
        if case == 2:
            a += 0.5
        if case == 3:
            return -(a > 0)
        return a**-1 if case == 4 else (a / 2) & 1

    same_errors(fail, 6, np.arange(3))
