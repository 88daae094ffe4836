"""Array expressions run as one loop, with NumPy's results, errors and aliasing."""

import numpy as np
import pytest
from numpy_support import normal, same, same_errors, same_results

import unboxed

SIZES = (0, 1, 7, 129, 1025, 20011)


def vectors(size):
    return normal(size), normal(size, 1)[:, 0], normal(1, size)[0]


def allocations(function, *args):
    """The arrays that the IR makes, on any path."""
    lines = unboxed.code(function, *args, stage="ir").splitlines()
    return sum(": Memory = new_items" in line for line in lines)


def test_an_expression_allocates_only_its_result():
    def formula(a, b, c, mask):
        return a * b + c[mask].sum()

    def with_mask(size):
        return *vectors(size), normal(size, 2)[:, 1].copy() > 0.3

    same_results(formula, *(lambda size=size: with_mask(size) for size in SIZES))
    assert allocations(formula, *with_mask(5)) == 1


def test_a_reduction_allocates_nothing():
    def totals(a, b, c):
        return np.sum((a - b) ** 2), (a * c)[b > 0].mean(), (np.sqrt(abs(a)) > 1.5).any()

    same_results(totals, *(lambda size=size: vectors(size) for size in SIZES))
    assert allocations(totals, *vectors(5)) == 0


VIEWS = [
    lambda a: a.T,
    lambda a: a,
    lambda a: a[:, 1:, ::2],
    lambda a: a.transpose(1, 0, 2)[::-1],
    lambda a: a[:, :1],
    lambda a: a[:0],
]


@pytest.mark.thorough
def test_sums_follow_the_layout_that_the_temporary_would_have():
    def totals(a):
        return (a * 3.0 - a[0]).sum() if len(a) else 0.0, -a * 2 + 1, a[a > 0].sum()

    same_results(totals, *(lambda view=view: (view(normal(13, 31, 29)),) for view in VIEWS))


@pytest.mark.thorough
def test_each_step_keeps_its_own_dtype():
    def mixed(small, single):
        chosen = np.where(small * 2 > 100, single / 3, small).clip(-1, 120)
        flags = (small > 9).astype(np.int8) - small
        return chosen, flags, (small + small).mean(), (single * 0.1).sum(), (small - 7).max()

    def make(size):
        return (normal(size) * 90).astype(np.int64).astype(np.uint8), normal(size).astype("f4")

    same(mixed, *(lambda size=size: make(size) for size in SIZES))


def test_assignment_reads_everything_first():
    def shift(a, b):
        a[1:] = a[:-1] * 2 + b[1:]
        a += a[::-1] * b
        a[a > b] = 0.5
        return a

    def overlapping():
        whole = normal(301)
        return whole[1:], whole[:-1]

    def repeating():
        return np.lib.stride_tricks.as_strided(normal(4), (4,), (8,)), normal(4)

    same_results(
        shift, lambda: vectors(300)[:2], lambda: (normal(300),) * 2, overlapping, repeating
    )


def test_an_operand_is_read_before_a_later_one_writes():
    def bump(a):
        a += 1
        return a

    def disturbed(a):
        first = a * 2 + bump(a)
        second = a * 2 + np.add(a, 1, a), a * 2 + a.__iadd__(1)
        a[(a.fill(3), slice(None))[1]] = a * 2
        return first, second, a

    same_results(disturbed, lambda: (normal(5),))


def test_errors_come_in_numpys_order():
    def fail(case, a, short, whole):
        if case == 0:
            return (a + short) * a[99]
        if case == 1:
            return a[99] * (a + short)
        if case == 2:
            return whole**-whole + a[99]
        if case == 3:
            return (a * 2)[short > 0].sum()
        if case == 4:
            return (a[:0] * 2).max()
        if case == 5:
            whole += a * 2
        a[1:] = a * 2

    same_errors(fail, 7, normal(4), normal(3), np.arange(4))


@pytest.mark.thorough
def test_other_classes_are_given_whole_arrays():
    class Holder:
        __array_ufunc__ = None

        def __rmul__(self, array):
            return array[1:]

        def sum(self, array):
            return array

    def use(a, scale):
        table = {}
        table[1] = a * scale
        return (a + 1) * Holder(), Holder().sum(a - 1), table[1], (a * 2)[0]

    same_results(use, lambda: (normal(3), 2))


@pytest.mark.thorough
def test_totals_along_an_axis():
    def totals(a, axis):
        return ((a - a[:1]) ** 2).sum(axis), (a > 0).mean(axis=axis, keepdims=True)

    shapes = [(13, 31, 29), (3, 1, 2500), (1100, 3, 1), (2, 0, 3)]
    calls = [(shape, view, axis) for shape in shapes for view in VIEWS for axis in (0, 1, -1, 3)]
    same(totals, *(lambda s=s, v=v, axis=axis: (v(normal(*s)), axis) for s, v, axis in calls))


def test_numpys_own_loops_run_a_block_at_a_time():
    def waves(a, b, c):
        c += np.exp(-a * a) * b
        return np.tanh(np.sin(a) ** 3 + c) - 1, np.log1p(abs(b)).sum()

    compiled = unboxed.jit(waves)
    for size in SIZES:
        mine, theirs = vectors(size), vectors(size)
        for found, wanted in zip(compiled(*mine), waves(*theirs), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-13, atol=1e-15)
    assert allocations(lambda a, b: (np.exp(-a) * np.cos(b)).sum(), *vectors(5)[:2]) == 0
