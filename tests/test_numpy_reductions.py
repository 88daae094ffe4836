"""Reductions, products, sorting, and the routines that run in NumPy."""

import json

import numpy as np
from numpy_support import normal, same, same_results
from oracle import ROOT, load

import unboxed


def test_sums_round_exactly_as_numpys_do():
    def total(a, axis):
        return a.sum(), a.sum(axis), a.sum(axis=(1, 2))

    views = [
        lambda a: a.T,
        lambda a: a,
        lambda a: a[:, 1:],
        lambda a: a[:, :, 1:],
        lambda a: a[::-1, 2:, ::2],
        lambda a: a.transpose(1, 0, 2),
    ]
    calls = [(view, axis) for view in views for axis in (0, 1, -1)]
    same_results(
        total, *(lambda v=v, axis=axis: (v(normal(23, 31, 29)), axis) for v, axis in calls)
    )


def test_sums_of_every_length():
    def total(a):
        return a.sum(), a.sum(dtype=np.float32), a.view(np.int64).mean()

    sizes = (0, 1, 7, 8, 9, 127, 128, 129, 1000, 8193, 20011)
    same_results(total, *(lambda size=size: (normal(size),) for size in sizes))


def test_statistics():
    def describe(a, axis):
        return a.mean(axis), a.std(axis, ddof=1)

    same_results(describe, lambda: (normal(30, 40), 0), lambda: (normal(30, 40), 1))


def test_extremes_and_nans():
    def extremes(a, axis):
        return a.max(axis), a[0].min(), a.argmin(axis)

    def with_nan():
        array = normal(3, 40)
        array[1, 17] = np.nan
        return array

    arrays = [lambda: normal(3, 4).round(), lambda: normal(2, 1500), with_nan, lambda: normal(0, 2)]
    same(extremes, *(lambda a=a, axis=axis: (a() + 0.0, axis) for a in arrays for axis in (0, 1)))


def test_small_integers_widen():
    def totals(a):
        return a[0].sum(), a[1].prod(), a.cumsum(axis=0), (a[0] > 9).all()

    same_results(totals, lambda: (np.array([[250, 3], [128, 77]], np.uint8),))


def test_products():
    def multiply(a, b):
        return a @ b, a[0] @ b, a.dot(b[:, 0]), np.linalg.norm(a[0])

    def whole(*shape):  # so that the order of the sums cannot show
        return normal(*shape).round() + 9

    shapes = [(2, 3, 3, 4), (3, 37, 37, 2), (20, 30, 30, 40), (1, 3000, 3000, 1), (2, 3, 2, 3)]
    same(multiply, *(lambda s=s: (whole(*s[:2]), whole(*s[2:])) for s in shapes))


def test_transcendental_functions_are_close_at_any_size():
    def wave(x):
        return np.exp(x), np.arctan2(x, 2)

    compiled = unboxed.jit(wave)
    for size in (5, 5000):
        np.testing.assert_allclose(compiled(normal(size)), wave(normal(size)), rtol=1e-12)


def test_sorting_breaks_ties_as_numpy_does():
    def order(a):
        return np.sort(a), a.argsort(), a.argsort(kind="stable"), np.sort(a).searchsorted(1.0)

    def ties(size):
        return np.append(abs(normal(size)).round(), np.nan)

    same_results(order, lambda: (normal(9),), *(lambda n=n: (ties(n),) for n in (0, 12, 200)))


def test_routines_that_run_in_numpy():
    def routines(a):
        return np.linalg.solve(a, a[0]), np.median(a), np.unique(a, return_counts=True)

    same(routines, lambda: (normal(3, 3),), lambda: (np.ones((2, 2)),))


def test_random_draws_move_numpys_own_state():
    def draw(generator, seed):
        np.random.seed(seed)
        made = np.random.default_rng(seed)
        return generator.random(), made.integers(1, seed + 9, 3), np.random.randn(2), made.normal()

    compiled, mine, theirs = unboxed.jit(draw), np.random.default_rng(1), np.random.default_rng(1)
    for seed in (1, 2):
        found = compiled(mine, seed), np.random.rand()
        assert repr(found) == repr((draw(theirs, seed), np.random.rand()))


def test_the_masked_gather_workload():
    sizes = json.loads((ROOT / "benchmarks/workloads/sizes.json").read_text())
    size, expected = sizes["masked_gather"]["small"]
    assert unboxed.jit(load("benchmarks/workloads/masked_gather.py").run)(size) == expected


def test_zeros_of_both_signs_go_where_numpy_puts_them():
    def extremes(a):
        return a[0].max(), (a * 1.0).min(), a.max(axis=0), np.sort(a[0])

    def zeros(size):
        return np.copysign(0.0, normal(3, size))

    same_results(extremes, *(lambda size=size: (zeros(size),) for size in (2, 3, 5, 9, 16, 40)))
