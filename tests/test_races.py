"""`prange` loops whose turns may meet in memory give what `range` gives, or are refused."""

import array
import ctypes
import os

import numpy as np
import pytest
from oracle import outcome, refusal

import unboxed
from unboxed import prange, simd

SIZE = 48
TABLE = np.zeros(SIZE)


pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def three_threads():
    unboxed.set_num_threads(3)
    yield
    unboxed.set_num_threads(None)


def uses_threads(function, *args):
    """A forked child has one thread, until a loop starts a team."""
    compiled = unboxed.jit(function)
    compiled(*args)
    if (child := os.fork()) == 0:
        try:
            compiled(*args)
        finally:
            os._exit(len(os.listdir("/proc/self/task")))
    return {1: False, 3: True}[os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]


def line():
    return np.arange(float(SIZE))


def square():
    return np.arange(float(SIZE * SIZE)).reshape(SIZE, SIZE)


def lagged(new, old):
    for i in prange(1, len(new)):
        new[i] = old[i - 1] + 1


def doubled(new, old):
    for i in prange(len(new)):
        new[i] = 2 * old[i]


def test_arrays_that_overlap_are_found_when_the_loop_starts():
    whole = np.zeros(2 * SIZE)
    assert uses_threads(lagged, whole[:SIZE], whole[SIZE:])
    assert not uses_threads(lagged, whole, whole)
    assert whole.tolist() == list(range(2 * SIZE))
    assert not uses_threads(lagged, whole[5:], whole[:-5])
    assert uses_threads(doubled, whole, whole)
    assert not uses_threads(doubled, whole[1:], whole[:-1])


@pytest.mark.thorough
@pytest.mark.parametrize(
    "make", [list, lambda v: array.array("d", v), lambda v: (ctypes.c_double * SIZE)(*v)]
)
def test_other_sequences_that_are_the_same_are_found_too(make):
    first, second = make(line().tolist()), make(line().tolist())
    assert uses_threads(lagged, first, second)
    assert not uses_threads(lagged, first, first)


@pytest.mark.thorough
def test_an_argument_may_be_a_global_and_a_step_may_be_too_short():
    def from_table(out):
        for i in prange(1, SIZE):
            out[i] = 0 * TABLE[i - 1]

    def stepped(a, start, step):
        for i in prange(start, SIZE - 3, step):
            a[i] = a[i + 2] + 1

    assert uses_threads(from_table, line())
    assert not uses_threads(from_table, TABLE)
    assert not uses_threads(stepped, line(), 0, 2)
    assert not uses_threads(stepped, line(), -SIZE, 3)
    assert uses_threads(stepped, np.zeros(SIZE), 0, 3)


@pytest.mark.thorough
def test_negative_items_matter_only_as_indexes():
    def total(n):
        return sum(i * i for i in prange(-n, n))

    assert uses_threads(total, SIZE)


def apart(u, rows, flat):
    for t in range(3):
        for i in prange(1, SIZE):
            u[t + 1, i] = u[t, i - 1]
            rows[t + 1][i] = rows[t][i - 1]
    for i in prange(SIZE):
        for j in range(SIZE):
            u[i, 3] += u[j, 0]
    for i in prange(SIZE):
        old, new = (u[0], u[1]) if len(rows) > 2 else (u[1], u[0])
        new[i] = old[i - 1]
    for j in prange(SIZE):
        u[:, j] *= 2
    for i in prange(2, SIZE):
        for j in range(i * i, len(flat), i):
            flat[j] = 0
    for i in prange(u.size):
        u[i // SIZE, i % SIZE] = i
    for i in prange(0, len(flat), 8):
        simd.store(flat, i, simd.load(flat, i, 8) * 2.0)


def meeting(a, u, order):
    for i in prange(SIZE):
        a[i] = a[0] + a[SIZE - 1 - i]
    for i in prange(SIZE):
        a[order[i]] = i
    for i in prange(SIZE):
        a[i % 7] = i
    for i in prange(SIZE - 4):
        simd.store(a, i, simd.splat(float(i), 4))
    for i in prange(SIZE):
        for j in range(SIZE):
            u[i, j] += u[5, j]


@pytest.mark.thorough
def test_only_loops_whose_turns_cannot_meet_have_threads():
    for function, args, teams in [
        (apart, (square(), square().tolist(), square().ravel()), 7),
        (meeting, (line(), square(), [0, 1] * SIZE), 0),
    ]:
        assert outcome(unboxed.jit(function), args, {}) == outcome(function, args, {})
        text = unboxed.code(function, *args, stage="ir")
        assert text.count("symbol[unboxed_start_team]") == teams


def reads_the_row_above(u):
    for i in prange(1, SIZE):
        for j in range(SIZE):
            u[i, j] = u[i - 1, j]  # here


def reads_through_a_variable(u):
    row = u[0]
    for i in prange(1, SIZE):
        before = i - 1
        row[i] = row[before]  # here


def leaves_one_turn_out(u):
    for i in prange(SIZE):
        if i == 3:
            continue
        u[0, 0] += 1  # here


@pytest.mark.parametrize(
    "function", [reads_the_row_above, reads_through_a_variable, leaves_one_turn_out]
)
def test_a_certain_race_is_refused(function):
    error = refusal(function, square())
    assert "race" in error.reason
    assert error.span.text.endswith("# here")
