"""Making, indexing and combining arrays."""

import numpy as np
import pytest
from numpy_support import normal, same, same_errors, same_results
from oracle import refusal

import unboxed


def test_creation():
    def create(n, x):
        filled = np.zeros((n, 2), int), np.full((2, n), x, "f4"), np.eye(n, 2, -1)
        ranges = np.arange(n), np.arange(1, x, 0.1), np.arange(n, -3, -2, dtype=np.int8)
        spaced = np.linspace(0, x, n), np.linspace(1, 9, n, endpoint=False, dtype=int)
        return filled, ranges, spaced, np.full_like(np.zeros((2, n), order="F"), 7)

    same_results(create, lambda: (0, 0.5), lambda: (1, 1.0), lambda: (5, 2.3))


def test_the_items_of_a_sequence_decide_the_dtype():
    def convert(rows):
        return np.array(rows)

    mixed = [[[1, 2.5], [3, 4]], [[1, 2], [3, 4]], [[1.0], [2, 3]], [[], []]]
    same(convert, *(lambda rows=rows: (rows,) for rows in mixed))
    same_results(lambda v: (np.array([v, v]), np.array((True, v[0]))), lambda: (normal(2),))


def test_a_sequence_whose_emptiness_changes_the_dtype_is_an_error():
    compiled = unboxed.jit(lambda n: np.array([at for at in range(n)]))
    assert compiled(2).tolist() == [0, 1]
    with pytest.raises(ValueError, match="is empty"):
        compiled(0)


def test_reshaping_gives_a_view_exactly_when_numpy_does():
    def reshape(a, shape):
        result = a.reshape(shape)
        result[0, 0, 0] = 99.0
        return result

    sources = [
        lambda: normal(4, 6).T,
        lambda: normal(4, 12)[:, ::2],
        lambda: normal(4, 8)[:, :6],
        lambda: normal(24, 2)[::-1, :1],
    ]
    shapes = [(2, 2, 6), (2, -1, 3), (1, 24, 1), (6, 2, 2), (3, 2, 4), (5, -1, 1), (-1, -1, 2)]
    same(reshape, *(lambda s=s, shape=shape: (s(), shape) for s in sources for shape in shapes))


def test_broadcasting_keeps_numpys_layout():
    def combine(a, b):
        return a * b

    pairs = [
        lambda: (normal(4, 3).T, normal(3, 4)),
        lambda: (normal(4, 3).T, normal(3, 1)),
        lambda: (normal(3, 4), normal(1, 4)),
        lambda: (normal(3, 1), normal(1, 4)),
        lambda: (normal(3, 4), normal(2, 4)),
        lambda: (normal(2, 3, 4).transpose(1, 2, 0), normal(2, 4).T),
    ]
    same(combine, *pairs)


def test_overlap_acts_as_if_the_source_were_copied():
    def shuffle(v, m):
        v[1:] = v[:-1]
        v[::-1] += v
        np.multiply(v[:-2], v[2:], out=v[1:-1])
        v[[2, 1, 0]] = v[:3]
        m += m.T
        m[:] = m[0]

    same_results(shuffle, lambda: (normal(70), normal(3, 3)))


def test_index_arrays():
    def select(a, rows):
        taken = a[:, rows], a[0, :, rows]
        masked = a[a > 0], a[a[:, 0, 0] > 0]
        a[:, rows, rows] = [1, 2]
        a[a > 0] = 0
        return taken, masked

    rows = ([0, -1], [1, 1], [0, 3])
    same(select, *(lambda r=r: (normal(2, 3, 4), np.array(r)) for r in rows))


def test_errors():
    def fail(case, a):
        if case == 0:
            return a[3, 0]
        if case == 1:
            return a[0, 0, 0]
        if case == 2:
            return a[1.0]
        if case == 3:
            return a[a[0] > 0]
        if case == 4:
            a[0] = a[:, 0]
        if case == 5:
            a[0, 0] = [1.0, 2.0]
        if case == 6:
            np.broadcast_to(a, (2, 3, 4))[0] = 1
        if case == 7:
            return a.sum(axis=2)
        if case == 8:
            return a[:0].max()
        if case == 9:
            return np.zeros((2, -1))
        return bool(a) if case == 10 else np.empty((2**40, 2**40))

    same_errors(fail, 12, normal(3, 4))


def test_conversions():
    def convert(a):
        cast = a.T.astype(np.int8), a.view(np.int64)
        return cast, a.tolist(), a.item(1), list(a.flat), f"{a}", np.finfo(a.dtype).eps

    same_results(convert, lambda: (normal(2, 3) * 200,))


def test_lists_written_in_the_call_give_a_rank_or_a_dtype():
    def make(n):
        points = np.zeros([n], dtype=[("x", "f8"), ("id", np.int32)])
        return points, np.ones([n, 2]).reshape([-1, 1]).squeeze()

    same_results(make, lambda: (2,))


def test_what_leaves_the_rank_unknown_is_refused():
    assert "axes" in refusal(lambda axes: np.eye(2).transpose(axes), [1, 0]).reason


def ever_deeper(n):
    array = np.zeros(2)
    for _ in range(n):
        array = array[None]
    return array


def test_a_rank_that_grows_without_end_is_refused():
    assert "kinds of ndarray" in refusal(ever_deeper, 3).reason
