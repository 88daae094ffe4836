"""A `prange` loop has threads only if its turns prove, as it starts, to keep apart.

Each case gives arguments for which they do, and then others for which they do not.
"""

import array
import ctypes
import itertools
import random

import numpy as np
import pytest
from oracle import shown
from test_races import pytestmark, three_threads, uses_threads  # noqa: F401

import unboxed
from unboxed import prange, simd

N = 24
CASES = []


def case(apart, meeting, marks=pytest.mark.thorough):
    def note(function):
        CASES.append(pytest.param(function, apart, meeting, marks=marks, id=function.__name__))
        return function

    return note


def line(size=N * N):
    return np.arange(float(size))


def square():
    return line().reshape(N, N)


def lists():
    return [[float(i)] * N for i in range(N)]


def twice(items):
    return [*items[:-1], items[2]]


def shifted(whole, by):
    return whole[by:], whole[:-by]


class Body:
    def __init__(self, at):
        self.x, self.speed, self.place = float(at), 0.0, np.full(3, float(at))


def bodies():
    made = [Body(at) for at in range(N)]
    return random.Random(1).sample(made, N)


def with_first(items):
    return items, items[0]


@case(
    lambda: [([0] * (N * N), N, N), ([0] * (N * N), N, 3)],
    lambda: [([0] * (N * N), N - 1, N), ([0] * (N * N), 0, 1)],
    marks=(),
)
def runs(flat, width, count):
    for i in prange(N):
        for j in range(count):
            flat[i * width + j] += i


@case(lambda: [(lists(),)], lambda: [([[0.0] * N] * N,), (twice(lists()),)])
def rows(grid):
    for i in prange(N):
        for j in range(len(grid[i])):
            grid[i][j] += i


@case(
    lambda: [(lists(), lists()), (lists(), [[0.0] * N] * N)],
    lambda: [(grid := lists(), grid), (grid := lists(), grid[::-1])],
)
def stencil(new, old):
    for i in prange(1, N - 1):
        for j in range(N):
            new[i][j] = old[i - 1][j] + old[i + 1][j - 1]


@case(lambda: [(lists(),), ([[0.0] * N] * N,)], lambda: [])
def columns(grid):
    for i in prange(N):
        for row in grid:
            row[i] += i


@case(
    lambda: [(bodies(), Body(0))],
    lambda: [(twice(bodies()), Body(0)), with_first(bodies())],
)
def pulled(items, sun):
    for i in prange(len(items)):
        for other in items:
            items[i].speed += other.x + sun.speed


@case(
    lambda: [(bodies(), line(N))],
    lambda: [(twice(bodies()), line(N)), (items := bodies(), items[3].place)],
)
def arrays_in_objects(items, out):
    for i in prange(len(items)):
        for k in range(3):
            items[i].place[k] += out[k]


@case(
    lambda: [(list(square()),)],
    lambda: [([whole[at : at + N] for whole in [line()] for at in range(N)],)],
)
def views_in_a_list(views):
    for i in prange(N):
        views[i][:] = views[i] + 1.0


@case(lambda: [(square(), 2, 1)], lambda: [(square(), 2, 2), (square(), N - 1, -1)])
def spelt_differently(u, t, s):
    for i in prange(1, N):
        u[t, i] = u[s, i - 1] + 1


@case(lambda: [(lists(), 2, 1)], lambda: [(lists(), 2, 2), (twice(lists()), 2, -1)])
def spelt_differently_in_lists(u, t, s):
    for i in prange(1, N):
        u[t][i] = u[s][i - 1] + 1


@case(lambda: [(line(N), 0, N), (line(N), -3, N - 3)], lambda: [(line(N), 3, N + 3)])
def from_the_end(out, by, count):
    for i in prange(count):
        out[i - by] += i


@case(
    lambda: [shifted(memoryview(array.array("d", line(2 * N))), N)],
    lambda: [shifted(memoryview(array.array("d", line(2 * N))), 5)],
)
def memory_views(new, old):
    for i in prange(N):
        new[i] = old[i] + 1


def laid_over(whole, at):
    return (ctypes.c_double * N).from_buffer(whole, 8 * at), whole


@case(lambda: [laid_over(line(), N), laid_over(line(), 0)], lambda: [laid_over(line(), 1)])
def c_array_over_numpy(new, old):
    for i in prange(N):
        new[i] = old[i] + 1


@case(lambda: [shifted(line(2 * N), N)], lambda: [shifted(line(2 * N), 1)])
def raw_pointers(new, old):
    target, source = simd.pointer(new), simd.pointer(old)
    for i in prange(N):
        target[i] = source[i] + 1


@case(
    lambda: [(line(), line(), True), (whole := line(), whole, False)],
    lambda: [(whole := line(), whole, True)],
)
def chosen_inside(out, other, flag):
    spare = np.zeros(N)
    for i in prange(1, N):
        source = other if flag else spare
        out[i] = source[i - 1]


def strided(*strides):
    return np.lib.stride_tricks.as_strided(line(), (N, N), strides)


@case(lambda: [(square(),), (square().T,), (square()[::-1],)], lambda: [(strided(8, 8),)])
def items_of_a_grid(u):
    for i in prange(N):
        for j in range(1, N):
            u[i, j] += u[i, j - 1]


@case(lambda: [(square(), line(N)), (square().T, line(N))], lambda: [(u := square(), u[2])])
def whole_rows(u, more):
    for i in prange(N):
        u[i] = u[i] * 2.0 + more
        u[i, 1:] += u[i].sum()


@case(lambda: [(line(), 7, 7), (line(), 7, 4)], lambda: [(line(), 7, 8)])
def slices(out, step, size):
    for start in prange(0, len(out), step):
        out[start : start + size] = np.full(len(out[start : start + size]), start)


@case(lambda: [(line(), 7, 7)], lambda: [(line(), 7, 8)])
def blocks(out, step, size):
    for block in prange((len(out) + step - 1) // step):
        for at in range(block * step, min(block * step + size, len(out))):
            out[at] += block


@case(lambda: [(square(), N)], lambda: [(strided(8, 8), N)])
def collapsed(u, width):
    for at in prange(N * N):
        u[at // width, at % width] = at


@case(lambda: [(line(), 8)], lambda: [(line(), 7)])
def vectors(out, step):
    for at in prange(0, len(out), step):
        inside = simd.arange(8) + at < len(out)
        simd.store(out, at, simd.load(out, at, mask=inside) + 1.0, mask=inside)


@case(lambda: [(line(), 1)], lambda: [(line(), 2)])
def two_calls(out, gap):
    for i in prange(N):
        bump(out, 2 * i + 2)
        bump(out, 2 * i + 2 + gap)


def bump(out, at):
    for _ in range(at % 3 + 1):
        out[at] += len(f"{at:5}{at:x}{at:o}{at:b}")


@case(lambda: [(line(), N)], lambda: [(line(), 1)])
def edges(out, at):
    for i in prange(N):
        if i == 0:
            out[at] = -1.0
        if i > 0:
            out[i - 1] = i


@case(lambda: [(line(), N)], lambda: [(line(), 0)])
def nested(flat, width):
    for i in prange(N):
        for j in prange(1):
            flat[i * width + j] += 1


def weight(j):
    for limit in range(j):
        if len(f"{limit:5}{j:x}{j:o}{j:b}") > 7:
            return 1.0
    return 2.0


@case(lambda: [(line(), 2)], lambda: [(line(), 1)])
def stores_what_a_call_chooses(out, step):
    for i in prange(N):
        for j in range(2):
            out[i * step + j] = weight(j) if weight(j) else weight(j + 1)


@case(lambda: [(line(), line(), 1, -1)], lambda: [(line(), line(), 0, -1)])
def stores_the_last_of_a_slice(out, table, step, last):
    for i in prange(N):
        out[i * step] = table[: i + 1][last]


@case(lambda: [(strided(8, 8),), (strided(0, 16),)], lambda: [(strided(4, 8),)])
def stores_over_a_part_of_the_same_value(u):
    for i in prange(N):
        u[i, 0] = 0.1


DOUBLES = ctypes.POINTER(ctypes.c_double)


@case(lambda: [laid_over(line(), N)], lambda: [laid_over(line(), 1)])
def c_pointers(items, old):
    new = ctypes.cast(items, DOUBLES)
    for i in prange(N):
        new[i] = old[i] + 2


@case(lambda: [], lambda: [(line(), 1)])
def addresses_as_ints(old, by):
    start = old.ctypes.data + 8 * by
    for i in prange(N):
        ctypes.c_double.from_address(start + 8 * i).value = old[i] + 2


class Box:
    def __init__(self, inside):
        self._data = inside


@case(
    lambda: [([Box(body) for body in bodies()],)],
    lambda: [([Box(body) for body in twice(bodies())],)],
)
def a_field_named_as_an_arrays_is(boxes):
    for i in prange(N):
        for j in range(i):
            boxes[i]._data.x = float(i + j)


@case(lambda: [], lambda: [(line(), Box(line()))])
def a_holder_that_may_be_the_turns_own(out, box):
    for i in prange(1, N):
        holder = box if i == 1 else Box(out)
        out[i] = holder._data[i - 1] + 2


@case(lambda: [], lambda: [(bodies(),)])
def the_item_of_an_earlier_round(items):
    for i in prange(N - 4):
        before = None
        for j in range(i + 3, i - 1, -1):
            if before is not None and j <= i:
                items[i].x = before.x
            before = items[j]


def catch_up(out, at):
    if at > 99:
        catch_up(out, at - 1)
    out[at] += 1


def read_from_end(out, at):
    if at > 99:
        read_from_end(out, at - 1)
    out[at] += 1


@case(lambda: [], lambda: [(line(), 0)])
def calls_a_namesake(out, step):
    for i in prange(N):
        catch_up(out, i * step)
    for i in prange(N):
        read_from_end(out, i * step)


def starts(kind=np.int32, **changes):
    table = np.arange(N + 1, dtype=kind) ** 2 // 5
    for name, entry in changes.items():
        table[int(name[2:])] = entry
    return table


@case(
    lambda: [(line(), starts(), line(N), 0), (line(), starts(np.uint64)[::2], line(N), 0)],
    lambda: [
        (line(), starts(at9=3), line(N), 0),
        (line(), starts(at0=-N * N), line(N), 0),
        (line(), starts(), line(N), 1),
        (whole := line(), starts(), whole, 0),
    ],
)
def sparse_rows(data, starts, scales, ahead):
    for i in prange(len(starts) - 1):
        for j in range(starts[i], starts[i + 1]):
            data[j] *= scales[i] + data[j + ahead]


@case(
    lambda: [([0] * (N * N), starts().tolist(), 1)],
    lambda: [
        ([0] * (N * N), starts().tolist(), 2),
        ([0] * (N * N), starts(at9=3).tolist(), 1),
    ],
)
def sparse_rows_in_lists(out, starts, step):
    for i in prange(N - 1):
        at, stop = starts[i], starts[i + step]
        while at < stop:
            out[at] += i
            at += 1


def with_its_table(at):
    whole = np.zeros(N * N, np.int64)
    whole[at : at + N + 1] = starts()
    return whole, whole[at : at + N + 1]


@case(lambda: [with_its_table(N * N // 2)], lambda: [with_its_table(N * N // 5 - 2)])
def sparse_rows_that_change_their_table(out, starts):
    for i in prange(N):
        for j in range(starts[i], starts[i + 1]):
            out[j] = i


@pytest.mark.parametrize(("function", "apart", "meeting"), CASES)
def test_threads_are_used_only_if_turns_keep_apart(function, apart, meeting):
    assert [uses_threads(function, *args) for args in apart()] == [True] * len(apart())
    assert not any(uses_threads(function, *args) for args in meeting())
    compiled = unboxed.jit(function)
    for ours, theirs in zip(apart() + meeting(), apart() + meeting(), strict=True):
        compiled(*ours), function(*theirs)
        assert contents(ours) == contents(theirs)


def contents(args):
    return shown([list(a) if isinstance(a, memoryview | ctypes.Array) else a for a in args])


@pytest.mark.thorough
def test_no_two_strided_runs_that_meet_are_missed():
    def loop(flat, start, row, step, other, other_row, other_step):
        for i in prange(4):
            for j in range(3):
                flat[start + i * row + j * step] = flat[other + i * other_row + j * other_step] + i

    draw, outcomes = random.Random(8), set()
    for _ in range(120):
        row, step, other_step = (draw.randint(-9, 9) for _ in range(3))
        args = 60, row, step, draw.randint(50, 70), draw.choice([row, row, 5]), other_step
        turns = [
            [{at + i * r + j * s for j in range(3)} for at, r, s in (args[:3], args[3:])]
            for i in range(4)
        ]
        meet = any(a[0] & (b[0] | b[1]) for a, b in itertools.permutations(turns, 2))
        outcomes.add((meet, uses_threads(loop, line(), *args)))
    assert (False, True) in outcomes and (True, True) not in outcomes
