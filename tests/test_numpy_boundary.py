"""Arrays cross without a copy, in any layout, and what comes back keeps its aliasing."""

import gc
import weakref

import numpy as np
import pytest
from numpy_support import POINT, normal, same
from oracle import refusal

import unboxed


def unaligned():
    array = np.zeros(12 * 8 + 1, np.uint8)[1:].view(np.float64).reshape(3, 4)
    array[...] = normal(3, 4)
    return array


def read_only():
    array = normal(3, 4)
    array.flags.writeable = False
    return array


LAYOUTS = [
    lambda: normal(3, 4)[::-1, ::-1],
    lambda: normal(3, 4),
    lambda: normal(6, 8)[1::2, ::3],
    lambda: np.asfortranarray(normal(3, 4)),
    lambda: np.lib.stride_tricks.as_strided(normal(4), (3, 4), (0, 8)),
    lambda: np.broadcast_to(1.5, (3, 4)),
    lambda: normal(3, 4)[:, :1],
    lambda: np.zeros((0, 4)),
    lambda: np.zeros((3, 0)),
    unaligned,
    read_only,
]


def test_every_layout_is_read_and_written_in_place():
    def visit(a):
        total = 0.0
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                total += a[i, j] * (i + 2 * j)
                a[i, -1 - j] += 1
        return total

    same(visit, *(lambda make=make: (make(),) for make in reversed(LAYOUTS)))


def test_every_layout_takes_part_in_array_operations():
    def operate(a):
        return a * 2, a.sum(), a.T, a.ravel(), a.flags.c_contiguous

    same(operate, *(lambda make=make: (make(),) for make in LAYOUTS))


def test_ranks_from_zero_up():
    def bump(a):
        a += 1
        return a[()], a.shape, a.ndim, a.size

    same(bump, lambda: (np.array(2.5),), lambda: (np.ones((2, 1, 3, 2), np.int16)[::-1],))


def test_arguments_that_overlap_see_each_others_writes():
    def shift(a, b):
        for i in range(len(a)):
            a[i] += b[i]

    def overlapping():
        whole = np.arange(300.0)
        return whole[1:], whole[:-1]

    same(shift, overlapping)


def test_an_argument_comes_back_as_itself_and_a_view_keeps_it_alive():
    compiled = unboxed.jit(lambda a: (a, a[:], a[::-2], a is a, a[:] is a))
    array = np.arange(6.0)
    itself, whole, part, *identities = compiled(array)
    assert itself is array and whole is not array and identities == [True, False]
    assert whole.base is array and part.base is array
    alive = weakref.ref(array)
    del array, itself, whole
    gc.collect()
    assert part.tolist() == [5.0, 3.0, 1.0] and alive() is not None
    del part
    assert alive() is None


@pytest.mark.parametrize("stress", [False, True])
def test_new_arrays_keep_their_aliasing_and_outlive_the_call(stress, monkeypatch):
    def make(size):
        array = np.zeros(size)
        for turn in range(3):
            array[:] = array + np.full(size, turn)
        return array, array, array[::-1], np.ones(size)[1:]

    if stress:
        monkeypatch.setenv("UNBOXED_GC_STRESS", "1")
    compiled = unboxed.jit(make)
    for size in (4, 50_000):
        array, again, backwards, tail = compiled(size)
        compiled(size + 1)
        assert array is again and np.shares_memory(array, backwards)
        array[0] = 7.0
        del array, again
        gc.collect()
        assert backwards[-1] == 7.0 and backwards[0] == 3.0 and tail.sum() == size - 1


def test_arrays_in_objects_and_lists():
    class Layer:
        def __init__(self):
            self.weights, self.history = np.ones(2), [np.zeros(2)]

    def step(layer):
        layer.history.append(layer.weights)
        layer.weights = layer.weights * 2

    layer = Layer()
    first, weights = layer.history[0], layer.weights
    unboxed.jit(step)(layer)
    assert layer.history[0] is first and layer.history[1] is weights
    assert layer.weights.tolist() == [2.0, 2.0]


def test_structured_arrays():
    def update(points):
        points[0]["x"] = 7
        points["count"] += 1
        made = np.zeros(3, POINT)
        made[0], made[1] = (0.5, 2), points[1]
        return made, points[0], points[points["count"] > 3], points.tolist(), str(points[1])

    same(update, lambda: (np.array([(1.5, 2), (3, 4)], POINT),))


def test_an_error_from_numpy_holds_no_lent_array():
    with pytest.raises(np.linalg.LinAlgError) as caught:
        unboxed.jit(lambda size: np.linalg.inv(np.zeros((size, size))))(2)
    assert not [entry for entry in caught.traceback if "linalg" in str(entry.path)]


@pytest.mark.parametrize("dtype", [np.complex128, np.float16, object, ">f8", "U3"])
def test_other_dtypes_are_refused(dtype):
    assert "dtype" in refusal(lambda a: a[0], np.zeros(2, dtype)).reason


def test_a_new_array_owns_its_memory_at_any_size():
    compiled = unboxed.jit(lambda size: np.arange(size) * 2.0)
    for size in (4, 50_000):
        array = compiled(size)
        assert array.base is None and array.flags.owndata and array[1:].base is array
        array.resize(3 * size, refcheck=False)
        assert array[size - 1] == 2 * size - 2 and not array[size:].any()


@pytest.mark.parametrize("action", ["raise", "call"])
def test_an_error_state_that_is_not_quiet_is_refused(action):
    compiled = unboxed.jit(lambda a: a[0] / a[1])
    with np.errstate(all="ignore"):
        assert compiled(np.arange(2.0)[::-1]) == np.inf
    for kind in ("divide", "over", "under", "invalid"):
        with np.errstate(**{kind: action}), pytest.raises(unboxed.CompileError, match="seterr"):
            compiled(np.arange(2.0)[::-1])
