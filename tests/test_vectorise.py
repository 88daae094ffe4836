"""Vectorised loops give CPython's results, and its effects up to the turn that raises."""

import ctypes
import mmap
import platform
import random
import types
from array import array
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import agree

import unboxed
from unboxed.bridge.compiler import Call, compile_call

SIZES = (0, 5, 9, 16, 33, 100, 600)


def vectorised(function, *args):
    return "_lanes" in unboxed.code(function, *args, stage="ir")


def obstacles(function, *args):
    module = compile_call(Call(function, args, {})).optimise(until="loops")
    return [why for f in module.functions for _, why in f.remarks]


def ints(rng, size, low=-50, high=50):
    return [rng.randrange(low, high) for _ in range(size)]


def floats(rng, size):
    return [rng.choice([0.0, -0.0, 1.5, rng.uniform(-9, 9)]) for _ in range(size)]


def statistics(xs):
    total = positive = mixed = 0
    for x in xs:
        total += x * x - 3
        if x > 0:
            positive += 1
            mixed ^= x
    return total, positive, mixed


def extremes(xs):
    best, at, least = -1e9, -1, 1e9
    for i, x in enumerate(xs):
        if x > best:
            best, at = x, i
        least = min(least, x)
    return best, at, least


def search(xs, wanted):
    for i in range(len(xs)):
        if xs[i] == wanted:
            return i
    return -1


def dot(xs, ys):
    return sum(x * y for x, y in zip(xs, ys, strict=False))


def divide(out, xs, ys):
    for i in range(len(xs)):
        out[i] = xs[i] / ys[i]


def floor_divide(out, xs, ys):
    for i in range(len(xs)):
        out[i] = xs[i] // ys[i] + xs[i] % 7


def gather(out, table, index):
    for i in range(len(index)):
        if index[i] % 3:
            out[i] = table[index[i]] + 1


def scatter(table, xs, index):
    for i in range(len(index)):
        if xs[i] > 0:
            table[index[i]] = xs[i]


def shifted_add(target, source, shift):
    for i in range(40, len(target) - 40):
        target[i] = source[i + shift] + 1


def twice(xs, ys):
    for i in range(len(xs)):
        if xs[i] < 0:
            xs[i] = -xs[i]
        ys[i] = xs[i] + ys[i]


def backwards(out, xs):
    for i in range(len(xs) - 1, 0, -2):
        out[i] = xs[i] + xs[len(xs) - 1 - i]


@dataclass(frozen=True)
class Sample:
    weight: float
    count: int
    kept: bool


def rescale(samples):
    for i in range(len(samples)):
        if samples[i].kept:
            samples[i] = Sample(samples[i].weight * 0.5, samples[i].count + 1, i % 2 == 0)


def replace_some(samples, index):
    for i in range(len(index)):
        samples[index[i]] = Sample(i * 0.5, i, i % 3 == 0)
    return [Sample(s.weight + 1, s.count, False) for s in samples if s.kept]


def repeat(items, times):
    return tuple(items) * times  # which gathers through an index that needs no check


def halve(out, xs):
    for i in range(len(xs)):
        out[i] = xs[i] / 2


def adjoint(out, xs):
    for j in range(len(xs) - 2, 0, -1):
        out[j + 1] += xs[j]
        out[j] -= 2.0 * xs[j]
        out[j - 1] += xs[j]


def edges(out, xs):
    for i in range(len(out)):
        out[i] = xs[i - 1] + (xs[i + 2] if i < len(out) - 2 else 0)


def closing_in(xs, step):
    low, high, count = 0, len(xs) - 1, 0
    while low <= high:
        count += xs[low] > xs[high]
        low += step
    return count


def differences(out, xs):
    before, last, at = 0.5, 0.0, -1
    for i, x in enumerate(xs):
        out[i] = x - before
        before = x
        if x > 1.0:
            last, at = x, i
    return before, last, at


def pack(out, xs):
    kept = 0
    for x in xs:
        if x > 0:
            out[kept] = x
            kept += 1
    return kept


def comprehensions(xs, ys):
    return [x * y for x, y in zip(xs, ys, strict=True)], [x + 1 for x in reversed(xs) if x % 3]


def builtin_extremes(xs):
    return min(xs), max(abs(x) for x in xs)


def rectify(out, xs):
    total = 0
    for i in range(len(xs)):
        out[i] = max(xs[i], 0.0)
        if xs[i] > 2:
            total += xs[i]
    return total


def transpose(out, grid):
    for i in range(len(grid)):
        for j in range(grid.shape[1]):
            out[i, j] += grid[j, i]


class Tally:
    def __init__(self):
        self.total = 0

    def add(self, xs):
        for x in xs:
            self.total += 100 // x


def squares(rng, size):
    grid = np.array(floats(rng, min(size, 40) ** 2)).reshape(min(size, 40), min(size, 40))
    return [(grid + 1, grid), (grid, grid)]


def aliased(rng, size):
    return [(xs := ints(rng, size + 80), xs, shift) for shift in (-33, -16, -3, -1, 0, 1, 7)]


# Each kernel, and the calls to make at one size. Some fail part of the way through.
KERNELS = {
    statistics: lambda r, n: [(ints(r, n),), ([*ints(r, n), 2**31, *ints(r, n)],)],
    extremes: lambda r, n: [(floats(r, n),), (sorted(floats(r, n)),), ([np.nan, *floats(r, n)],)],
    search: lambda r, n: [(ints(r, n), wanted) for wanted in (7, 99)],
    dot: lambda r, n: [(ints(r, n), ints(r, n + extra)) for extra in (-3, 0, 3)],
    divide: lambda r, n: [
        ([9.0] * n, floats(r, n), [2.0] * k + floats(r, n - k)) for k in (0, n // 2, n)
    ],
    floor_divide: lambda r, n: [
        ([0] * n, ints(r, n, *span), ints(r, n, *divisors))
        for span, divisors in [((0, 999), (1, 9)), ((-99, 99), (-60, 60)), ((0, 2**60), (1, 99))]
    ],
    gather: lambda r, n: [
        ([0] * n, ints(r, 50), ints(r, n, *span)) for span in [(0, 50), (-2, 50), (0, 51)]
    ],
    scatter: lambda r, n: [([0] * 9, ints(r, n), ints(r, n, 0, k)) for k in (2, 9, 10)],
    shifted_add: aliased,
    twice: lambda r, n: [(ints(r, n), ints(r, n)), (xs := ints(r, n), xs)],
    backwards: lambda r, n: [([0] * n, ints(r, n)), (xs := ints(r, n), xs)],
    rescale: lambda r, n: [([Sample(x, 3, x > 0) for x in floats(r, n)],)],
    replace_some: lambda r, n: [([Sample(0.0, 0, True)] * 70, ints(r, n, 0, k)) for k in (70, 71)],
    repeat: lambda r, n: [(ints(r, n), 3)],
    halve: lambda r, n: [(array("d", [0] * k), array("i", ints(r, n))) for k in (n, n // 2)],
    adjoint: lambda r, n: (
        [(floats(r, n - k), floats(r, n)) for k in (0, 1)] + [(xs := floats(r, n), xs)]
    ),
    edges: lambda r, n: [([0] * n, ints(r, n - k)) for k in (0, 1, 7, n // 2)],
    closing_in: lambda r, n: [(ints(r, n), step) for step in (1, 3, -1, 2**62)],
    differences: lambda r, n: [([0.0] * (n - k), floats(r, n)) for k in (0, 1)],
    pack: lambda r, n: [([0] * size, ints(r, n)) for size in (n, n // 2, n // 3)],
    comprehensions: lambda r, n: [(ints(r, n), ints(r, n + extra)) for extra in (0, 1, -1)],
    builtin_extremes: lambda r, n: [(ints(r, n),), (sorted(ints(r, n)),)],
    rectify: lambda r, n: [(np.zeros(n), np.array(ints(r, n, -9, top), int)) for top in (3, 9)],
    transpose: squares,
    Tally.add: lambda r, n: [(Tally(), [*ints(r, n, 1), last, *ints(r, n, 1)]) for last in (0, 1)],
}


RARER = (halve, closing_in, edges, builtin_extremes, transpose, Tally.add)


@pytest.mark.parametrize(
    "kernel",
    [pytest.param(kernel, marks=[pytest.mark.thorough] * (kernel in RARER)) for kernel in KERNELS],
    ids=lambda kernel: kernel.__name__,
)
def test_kernel(kernel):
    rng = random.Random(5)
    calls = [call for size in reversed(SIZES) for call in KERNELS[kernel](rng, size)]
    assert vectorised(kernel, *calls[0])
    agree(kernel, *calls)


@pytest.mark.thorough
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86-64 processors")
@pytest.mark.parametrize("cpu", ["x86-64", "haswell"])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.__name__)
def test_kernel_without_masks(kernel, cpu, monkeypatch):
    monkeypatch.setenv("UNBOXED_CPU", cpu)
    rng = random.Random(6)
    fresh = types.FunctionType(kernel.__code__, kernel.__globals__)
    agree(fresh, *(call for size in reversed(SIZES) for call in KERNELS[kernel](rng, size)))


def test_long_loops_that_mostly_skip_their_gathers_and_scatters():
    rng, size = random.Random(7), 20_000
    index = [ints(rng, size, 0, 50), [3] * size, [1] * size]
    index.append([*index[0][:9_000], -1, *index[0][:999], 50, *index[0][:9_999]])
    agree(gather, *(([0] * size, ints(rng, 50), each) for each in index))
    agree(scatter, *(([0] * 50, ints(rng, size), each) for each in index))
    agree(scatter, (xs := ints(rng, size), xs, ints(rng, size, 0, size)))


def scaled_gather(out, table, index):
    for i in range(len(index)):
        out[i] = 2 * table[index[i]]


def test_a_loop_over_more_than_the_caches_hold():
    table, index = np.arange(1000.0), np.arange(1 << 22) * 7 % 1000
    out, expected = np.zeros(len(index) + 1)[1:], 2 * table[index]
    index[-100], expected[-100:] = 1000, 0
    with pytest.raises(IndexError):
        unboxed.jit(scaled_gather)(out, table, index)
    assert np.array_equal(out, expected)


def test_a_store_before_an_overflow_happens_and_none_after():
    source, target = [0] * 200, [-1] * 200
    source[93] = 2**63 - 1
    with pytest.raises(unboxed.IntegerOverflow):
        unboxed.jit(shifted_add)(target, source, 0)
    assert target == [-1] * 40 + [1] * 53 + [-1] * 107


def copy_marked(out, source, marks):
    for i in range(len(marks)):
        if marks[i]:
            out[i] = source[i]


def double(out, source):
    for i in range(len(out)):
        out[i] = 2 * source[i]


def half_guarded():
    """An array of two pages, of which the second cannot be touched."""
    whole = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.float64)
    guard = ctypes.c_void_p(whole.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
    return whole


def length_before_zero(pointer):
    for i in range(1_000_000):
        if pointer[i] == 0:
            return i
    return -1


def test_a_search_through_a_raw_pointer_does_not_read_past_its_end():
    whole, compiled = half_guarded(), unboxed.jit(length_before_zero)
    whole[: len(whole) // 2 - 1] = 1.0
    for start in range(40):
        rest = whole[start:]
        for pointer in (
            unboxed.simd.pointer(rest),
            rest.ctypes.data_as(ctypes.POINTER(ctypes.c_double)),
        ):
            assert compiled(pointer) == len(whole) // 2 - 1 - start


def raw_gather(out, pointer, index):
    for i in range(len(index)):
        out[i] = pointer[index[i]] + 1.0


def test_a_gather_through_a_raw_pointer_sees_earlier_stores():
    index, compiled = ints(random.Random(8), 200, 0, 300), unboxed.jit(raw_gather)
    for start in (0, 290, 300):
        got, expected = np.arange(500.0), np.arange(500.0)
        pointer = got.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
        compiled(got[start:], pointer, index)
        raw_gather(expected[start:], expected, index)
        assert np.array_equal(got, expected)
    assert vectorised(raw_gather, got, pointer, index)


def test_a_lane_that_is_masked_off_touches_no_memory():
    whole = half_guarded()
    readable = len(whole) // 2 - 3
    marks = np.arange(len(whole) - 3) < readable
    assert vectorised(copy_marked, whole, whole, marks)
    compiled, out = unboxed.jit(copy_marked), np.zeros(len(marks))
    compiled(whole[3:], np.ones(len(marks)), marks)
    compiled(out, whole[3:], marks)
    assert out.sum() == readable
    compiled = unboxed.jit(double)
    for size in range(8, 80):  # the last, partial turn ends at the guard
        last = whole[: len(whole) // 2][-size:]
        compiled(last, last)
    assert whole[len(whole) // 2 - 1] == 2.0**72


def running(xs):
    for i in range(1, len(xs)):
        xs[i] = xs[i - 1] + 1


def float_total(xs):
    total = 0.0
    for x in xs:
        total += x
    return total


def test_a_loop_that_is_not_vectorised_says_why():
    assert "an earlier one has written" in obstacles(running, [1])[0]
    assert "in order" in obstacles(float_total, [1.0])[0]
