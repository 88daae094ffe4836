"""The wider reaches of NumPy: keywords, grids, structures, and functions that take functions."""

import math

import numpy as np
import pytest
from numpy_support import normal, same, same_results
from oracle import refusal

import unboxed

BODY = np.dtype([("at", np.float64, (3,)), ("count", np.int32)])


@pytest.mark.thorough
def test_a_keyword_that_native_code_lacks_goes_to_numpy():
    def keywords(a, out):
        assert np.divide(a, a[0], out=out, where=a > 0) is out
        return a.sum(where=a > 0), a.argmax(axis=1, keepdims=True), np.diff(a, prepend=0)

    same(
        keywords, lambda: (normal(3, 4), np.zeros((3, 4))), lambda: (normal(3, 4), np.zeros((2, 4)))
    )


@pytest.mark.thorough
def test_the_library_takes_a_union_of_layouts():
    def either_way(m, v, n):
        return np.linalg.norm(m), np.diff(v, n), np.tile(v, (n, 1)), np.fmax(v[0], -v[0])

    same(either_way, lambda: (np.ones((2, 3)), np.arange(6, dtype="f4")[::2], 1))


@pytest.mark.thorough
def test_results_from_numpy_keep_their_order_in_memory():
    def routines(a):
        return np.pad(a, 1), np.frexp(a), np.r_[a[0], 0.0], np.select([a > 1, a > 0], [a, -a])

    same_results(routines, lambda: (normal(3, 4).T,))


def test_new_arrays_are_not_views():
    results = unboxed.jit(lambda a: (a.sum(axis=0), a.T.ravel(), np.repeat(a, 2)))(normal(3, 4))
    assert all(result.base is None for result in results)


def test_fields_that_hold_arrays():
    def move(bodies):
        bodies[0] = [1, 2, 3], 4
        bodies[1]["at"] += bodies[0]["at"]
        return bodies["at"] * 2, bodies[::-1].copy()["at"], bodies[0] == bodies[1]

    def outcome(function):
        bodies = np.ones(2, BODY)
        return repr((function(bodies), bodies))

    assert outcome(unboxed.jit(move)) == outcome(move)


def clamp(x):
    return 0 if x < 0 else math.sqrt(x)


CLAMP = np.vectorize(clamp)


@pytest.mark.thorough
def test_functions_that_take_functions():
    def apply(a):
        rows = np.apply_along_axis(lambda row, k: row[:2] * k, 0, a, 2)
        return CLAMP(a), np.vectorize(max)(a, 0.5), rows, np.fromfunction(np.add, a.shape)

    same(apply, lambda: (abs(normal(3, 4)),), lambda: (-normal(3, 4).T,), lambda: (normal(0, 2),))


@pytest.mark.thorough
def test_grids_and_windows():
    def make(a, n):
        windows = np.lib.stride_tricks.sliding_window_view(a, n)
        return np.mgrid[0:n, -1:1:3j], np.meshgrid(a, a[:2], a[:1]), windows, np.hsplit(a, n)

    same(make, *(lambda n=n: (normal(6), n) for n in (2, 4, 7)))


def test_a_list_of_arrays_that_may_be_ragged_is_refused():
    assert (
        "any length" in refusal(lambda all_: np.linalg.multi_dot(all_), [normal(2, 2)] * 3).reason
    )


def numerics(a, b):
    """Large enough that NumPy would be called, if it could be."""
    norms = np.linalg.norm(a, np.inf) + np.linalg.norm(b[0], 3) + np.linalg.norm(a, "fro")
    stacked = (np.stack((a, a)) @ b).sum() + np.cross(a[:, :3], b[0, :3]).max()
    waves = (np.exp(-a * a) * b).sum() + np.tanh(a).argmax() + np.average(a, weights=b * b)
    return norms + stacked + waves + np.trace(a @ b) + a[b > 0].std() + np.diff(a).cumsum()[-1]


def asks_python_only_of_zeros(function, *args):
    """Only NumPy knows which of 0.0 and -0.0 it picks on this processor."""
    code = unboxed.code(function, *args, stage="ir")
    return code.count("Vectorcall") == code.count("symbol[<signs_after>]")


@pytest.mark.thorough
def test_common_numerics_are_native_where_python_is_out_of_reach():
    def in_parallel(a, b, out):
        for at in unboxed.prange(len(out)):
            out[at] = numerics(a, b)

    a, b, out = normal(40, 40), normal(40, 40, 1)[:, :, 0].copy(), np.zeros(3)
    unboxed.jit(in_parallel)(a, b, out)
    assert asks_python_only_of_zeros(in_parallel, a, b, out)
    np.testing.assert_allclose(out, numerics(a, b), rtol=1e-12)


@pytest.mark.thorough
def test_sorting_is_native_where_python_is_out_of_reach():
    def order(a):
        ordered = np.sort(a, axis=0)
        return ordered, a.argsort(kind="stable"), np.searchsorted(ordered[:, 0], a, side="right")

    def in_parallel(a):
        for _ in unboxed.prange(1):
            pass
        return order(a)

    def ties(*shape):
        return np.where(normal(*shape) > 1, np.nan, abs(normal(*shape) * 9).round())

    same_results(in_parallel, *(lambda n=n: (ties(n, n + 1),) for n in (0, 1, 5, 70)))
    assert asks_python_only_of_zeros(in_parallel, ties(2, 2))


def test_shapes_and_indexes_of_unknown_length():
    def mark(sizes, at):
        grid = np.zeros(sizes, int)
        grid[tuple(at)] += 7
        return grid, grid[tuple(at)]

    calls = [([3], [1]), ([2, 3], [1, -1]), ([1, 2, 2], [0, 1, 0]), ([2, 3], [2, 0]), ([-1], [0])]
    same(mark, *(lambda call=call: call for call in calls))
    for call in (([2, 3], [1]), ([1] * 4, [0] * 4)):
        with pytest.raises(NotImplementedError):
            unboxed.jit(mark)(*call)
