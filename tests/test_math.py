"""`math`, to the last bit."""

import math
import random
import sys
from itertools import product

import pytest
from numbers_support import FLOATS, INTS, each_of, some_floats, some_ints, sweep
from oracle import agree


def chooser(names):
    """One function that calls any of these, so that one compilation serves them all."""
    functions = tuple(getattr(math, name) for name in names.split())

    def call(which, *args):
        return functions[which](*args)

    return call, len(functions)


@pytest.mark.parametrize(
    "names",
    [
        "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc gamma lgamma",
        "exp exp2 expm1 log log2 log10 log1p sqrt cbrt fabs degrees radians ulp",
        "floor ceil trunc isfinite isinf isnan modf frexp",
    ],
)
def test_functions_of_one_float(names):
    call, count = chooser(names)
    sweep(
        call, each_of(count, [(x,) for x in FLOATS + some_floats(1000) + [*map(float, range(30))]])
    )


def test_functions_of_two_floats():
    call, count = chooser("pow atan2 copysign fmod remainder nextafter hypot log isclose")
    pairs = [*product(FLOATS, FLOATS), *zip(some_floats(2000), some_floats(2000, 1), strict=True)]
    sweep(call, each_of(count, pairs))


def test_functions_of_ints():
    call, count = chooser("gcd lcm comb perm")
    small = [*product(range(-1, 70), repeat=2), *product(INTS, (0, 1, 2, 3))]
    sweep(call, each_of(count, small))
    sweep(call, each_of(2, product(INTS + some_ints(30), repeat=2)))

    def others(which, n):
        if which == 0:
            return math.isqrt(n)
        if which == 1:
            return math.factorial(n % 25 - 1)
        if which == 2:
            return math.gcd(n, 12, 18) + math.gcd() + math.lcm(n, 7, 0) + math.lcm()
        if which == 3:
            return math.ldexp(0.75, n)
        return math.log(n) + math.sqrt(n) + math.floor(n)

    squares = [n * n + gap for n in some_ints(300) if abs(n) < 3037000500 for gap in (-1, 0, 1)]
    sweep(others, each_of(5, [(n,) for n in INTS + squares + [3037000499**2 - 1]]))


def test_wrong_types_raise():
    def call(which, value):
        if which == 0:
            return math.sqrt(value)
        return math.gcd(value, 2) if which == 1 else math.factorial(value)

    agree(call, *each_of(3, [(None,), (4.0,)]))


def test_sums_and_norms():
    def call(which, p, q):
        if which == 0:
            return math.fsum(p)
        if which == 1:
            return math.hypot(*p)
        if which == 2:
            return math.dist(p, q)
        if which == 3:
            return math.dist((p[0], p[1], 1), (q[0], 2, q[1]))
        return math.prod(p, start=2)

    rng, pool = random.Random(1), FLOATS + some_floats(300)
    rows = [(rng.choices(pool, k=n), rng.choices(pool, k=n)) for n in [2, 3, 5, 9] * 400]
    rows += [([1e16, 1.0, 1e-100], []), ([1e100, 1.0, -1e100], [0.0]), ([0.0, -0.0], [0.0, 0.0])]
    sweep(call, each_of(5, rows))


@pytest.mark.skipif(sys.version_info < (3, 12), reason="new in 3.12")
def test_sumprod():
    def call(p, q):
        return math.sumprod(p, q), math.nextafter(1.0, 2.0, steps=len(p))

    rng, pool = random.Random(2), [*FLOATS, *some_floats(200), *range(-40, 40), True]
    rows = [(rng.choices(pool, k=n), rng.choices(pool, k=n)) for n in [0, 1, 3, 7] * 300]
    sweep(call, [([1, 0.5, True], [1, 0.5, True, 2]), *rows])


@pytest.mark.skipif(sys.version_info < (3, 13), reason="new in 3.13")
def test_fma():
    sweep(lambda a, b, c: math.fma(a, b, c), product(FLOATS[::2] + FLOATS[-2:], repeat=3))
