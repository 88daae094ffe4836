"""`fastmath=True` reorders the user's own float arithmetic, and nothing else."""

import math
import platform
import random

import numpy as np
import pytest
from oracle import outcome

import unboxed

# In order, each 1.0 is lost. In lanes, most are added to each other first.
LOSSY = [2.0**53] + [1.0] * 999


def fast(function):
    return unboxed.jit(function, fastmath=True)


def total(xs):
    result = 0.0
    for x in xs:
        result += x
    return result


def reductions(xs, ys, items):
    dot, product, positive = 0, 1.0, 0
    for i in range(len(xs)):
        dot += xs[i] * ys[i]
    for x in xs:
        product *= 1.0 + x / 64
    for y in ys:
        if y > 0:
            positive += y
    return dot, product, positive, sum(items), sum(x * x for x in items), sum(xs)


def test_sums_dots_and_products_vectorise():
    rng, compiled = np.random.default_rng(1), fast(reductions)
    for size in (1000, 100, 33, 9, 1):
        xs, ys = rng.uniform(-1, 1, (2, size))
        args = xs, ys, xs.tolist()
        assert compiled(*args) == pytest.approx(reductions(*args), abs=1e-11)
    text = unboxed.code(compiled, *args, stage="ir")
    assert text.count("reduce[add]") >= 5 and "reduce[mul]" in text


def test_a_sum_keeps_infinities_nans_and_the_sign_of_zero():
    compiled = fast(lambda xs: sum(xs, -0.0))
    for odd in ([math.inf], [math.nan], [math.inf, -math.inf], [-0.0]):
        xs = [-0.0] * 70 + odd + [-0.0] * 70
        assert repr(compiled(xs)) == repr(sum(xs, -0.0))


def test_a_result_does_not_depend_on_where_the_array_lies():
    compiled, xs, room = fast(total), np.random.default_rng(2).normal(size=2000), np.zeros(2008)
    results = set()
    for start in range(8):
        room[start : start + 2000] = xs
        results.add(compiled(room[start : start + 2000]))
    assert len(results) == 1


exact_total, fast_total = unboxed.jit(total), fast(total)


def three_totals(xs):
    return total(xs), exact_total(xs), fast_total(xs)


@pytest.mark.parametrize("fastmath", [False, True])
def test_a_helper_follows_its_caller_and_a_jit_function_keeps_its_own_option(fastmath):
    results = unboxed.jit(three_totals, fastmath=fastmath)(LOSSY)
    assert [result != total(LOSSY) for result in results] == [fastmath, False, True]


def library(xs, a, b):
    return math.fsum(xs), divmod(a, b), round(a, 3), f"{a:.17f}", math.hypot(a, b), math.lgamma(b)


@pytest.mark.thorough
def test_the_library_stays_exact():
    rng, compiled = random.Random(3), fast(library)
    for _ in range(200):
        args = LOSSY, rng.uniform(-99, 99), rng.uniform(0.1, 9)
        assert compiled(*args) == library(*args)


def mapper(function):
    def apply(out, xs):
        for i in range(len(xs)):
            out[i] = function(xs[i])

    return apply


def spread(rng, low, high):
    return np.exp(rng.uniform(math.log(low), math.log(high), 20_000))


def angles(rng):
    near_zeros = rng.integers(1, 600_000, 20_000) * (math.pi / 2)
    return [rng.uniform(-9, 9, 20_000), spread(rng, 1e-300, 1e7), near_zeros]


# Each function, its bound in units of the last place, and where to try it.
BOUNDS = {
    math.exp: (2, lambda rng: [rng.uniform(-760, 709.7, 20_000), rng.uniform(-2, 2, 20_000)]),
    math.log: (2, lambda rng: [spread(rng, 1e-320, 1e308), rng.uniform(0.5, 2, 20_000)]),
    math.sin: (4, angles),
    math.cos: (4, angles),
}
ODD = (0.0, -0.0, -1e300, 5e-324, 1e300, math.inf, -math.inf, math.nan)


@pytest.mark.parametrize("cpu", ["", pytest.param("x86-64", marks=pytest.mark.thorough)])
@pytest.mark.parametrize("function", BOUNDS, ids=lambda function: function.__name__)
def test_vector_math_is_within_its_bound_and_raises_as_python_does(function, cpu, monkeypatch):
    if cpu and platform.machine() != "x86_64":
        pytest.skip("it names an x86-64 processor")
    monkeypatch.setenv("UNBOXED_CPU", cpu)
    (bound, places), plain = BOUNDS[function], mapper(function)
    compiled, xs = fast(plain), np.concatenate(places(np.random.default_rng(4)))
    out, expected = np.zeros(len(xs)), np.array([*map(function, xs)])
    compiled(out, xs)
    errors = abs(out - expected) / np.spacing(abs(expected))
    assert 0 < errors.max() <= bound
    for odd in ODD:
        xs = np.full(99, 1.0 if function is math.log else 0.0)  # whose results are exact
        xs[50] = odd
        args = np.full(99, 7.0), xs
        assert outcome(compiled, args, {}) == outcome(plain, args, {}), odd


def quotients(out, xs, ys):
    for i in range(len(xs)):
        out[i] = int(xs[i] / (ys[i] - 1.0))


def test_no_check_is_removed():
    compiled = fast(quotients)
    for odd in (1.0, math.nan, math.inf):
        for xs, ys in ([odd, 2.0], [2.0, odd]):
            args = [0] * 99, [1.0] * 50 + [xs] * 49, [2.0] * 50 + [ys] * 49
            assert outcome(compiled, args, {}) == outcome(quotients, args, {})
