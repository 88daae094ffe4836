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


def test_storing_checks_and_casting_wraps():
    def store(how, value):
        signed, unsigned = np.zeros(1, np.int8), np.zeros(1, np.uint8)
        if how == 0:
            signed[0] = value
        elif how == 1:
            unsigned[0] = value
        else:
            return np.int8(value), np.float32(value), np.bool_(value)
        return signed[0], unsigned[0]

    values = [-1, 200, 2.7, -0.5, 300.0, math.nan, math.inf, np.int64(300), np.int64(-1)]
    same(store, *(lambda call=call: call for call in itertools.product(range(3), values)))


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


def test_ufuncs_of_scalars():
    def apply(x, y):
        signs = np.sign(x), np.abs(x), np.signbit(x), np.copysign(x, y), np.heaviside(x, y)
        rounded = np.floor(x), np.ceil(x), np.rint(x), np.trunc(x), np.fmod(x, y)
        tests = np.isnan(x), np.isinf(x), np.isfinite(x), np.logical_xor(x, y)
        bounds = np.maximum(x, y + 1), np.minimum(x, y + 1), np.fmax(x, y + 1)
        return signs, rounded, tests, bounds, np.sqrt(x), np.radians(x), np.reciprocal(x)

    pairs = itertools.product(edges(float), repeat=2)
    same_results(apply, *(lambda pair=pair: pair for pair in pairs))
    same_results(lambda a, b: (np.gcd(a, b), np.lcm(a, b), np.add(a, b)), lambda: (-12, 18))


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
