"""What shows of NumPy's inner workings: the zero that wins a tie, wild casts, and bases."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from oracle import agree, shown

import unboxed

pytestmark = pytest.mark.thorough
ZEROS = [
    np.where(np.random.default_rng(size).random((3, size)) < 0.5, 0.0, -0.0)
    for size in (1, 2, 5, 19, 70)
]


def ties(a):
    row = a[1]
    return row.max(), (row[::-1] * 2).min(), a.max(axis=0), np.sort(row), np.fmax(row, a[0])


@pytest.mark.parametrize("nogil", [False, True])
def test_the_zero_that_wins_is_numpys(nogil):
    compiled = unboxed.jit(ties, nogil=nogil)
    for a in ZEROS:
        assert shown(compiled(a)) == shown(ties(a))


def test_threads_choose_the_same_zero():
    def highest(a):
        found = np.empty(len(a))
        for at in unboxed.prange(len(a)):
            found[at] = a[at].max()
        return found

    agree(highest, *((np.tile(a, (40, 1)),) for a in ZEROS))


def test_derivatives_choose_the_same_zero():
    def highest(row):
        return row.max()

    for a in ZEROS:
        value, slopes = unboxed.value_and_grad(highest)(a[0])
        assert np.signbit(value) == np.signbit(a[0].max()) and slopes.sum() == 1


def test_a_cast_that_depends_on_an_items_place_ends_the_call():
    def cast(a):
        return a.astype(np.uint32), np.uint32(a[0] * 4)

    agree(cast, (np.linspace(4e9, -2e9, 40),))
    with pytest.raises(OverflowError, match="clip it"):
        unboxed.jit(cast)(np.full(40, 5e9))


def bases(array):
    return [] if array is None else [type(array), *bases(array.base)]


def test_a_sliding_window_has_the_bases_that_it_does_in_numpy():
    def windows(a):
        whole = sliding_window_view(a, 3)
        return whole, whole[1:], a[1:]

    a = np.arange(6.0)
    for found, expected in zip(unboxed.jit(windows)(a), windows(a), strict=True):
        assert (shown(found), bases(found)) == (shown(expected), bases(expected))
        assert np.shares_memory(found, a) and found.flags.writeable == expected.flags.writeable
