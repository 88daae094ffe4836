"""`prange`: what it computes. Uncompiled it is `range`, so CPython is the oracle."""

import math
import random
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import agree, load, refusal

import unboxed
from unboxed import prange


@pytest.fixture(autouse=True)
def three_threads():
    unboxed.set_num_threads(3)
    yield
    unboxed.set_num_threads(None)


def teams(function, *args):
    """How many of the function's loops go to the threads."""
    return unboxed.code(function, *args, stage="ir").count("symbol[unboxed_start_team]")


def agree_in_parallel(function, *calls, loops=1):
    agree(function, *calls)
    assert teams(function, *calls[0]) == loops


@dataclass(frozen=True)
class Vec:
    x: float
    y: float

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)


class Node:
    def __init__(self, left, right, value):
        self.left, self.right, self.value = left, right, value

    def total(self):
        return self.value + (self.left.total() + self.right.total() if self.left else 0)


def tree(depth, value):
    if depth == 0:
        return Node(None, None, value)
    return Node(tree(depth - 1, value + 1), tree(depth - 1, value * 2 % 97), value)


def test_totals_of_every_kind():
    def totals(start, stop, step):
        added, taken, product, low, high = 0, 5, 1, 10**9, -(10**9)
        mixed, ored, anded, every, some, halves, divisor = 7, 0, -1, True, False, 0, 0
        best, best_at, last, i = -1, None, None, "none"
        for i in prange(start, stop, step):
            value = i * 7919 % 1009
            added += value
            taken = taken - value + 1
            product *= -1 if value % 3 == 0 else 1
            low, unused = min(value, 10**6), value
            high = max(value, high)
            mixed ^= value
            ored |= 1 << value % 40
            anded &= ~(1 << value % 31)
            every = every and value != 500
            some = some or value == 17
            halves += 0.5
            divisor = math.gcd(divisor, 6 * value)
            if value % 100 > best:
                best, best_at = value % 100, i
            if value < 50:
                continue
            last = unused
        else:
            added += 1
        folded = added, taken, product, low, high, mixed, ored, anded, every, some, halves, divisor
        return folded, best, best_at, last, i

    spans = [(0, 1000, 1), (0, 0, 1), (5, 6, 1), (900, -900, -7), (0, 300_000, 3), (1, 2, 0)]
    agree_in_parallel(totals, *spans)


@pytest.mark.thorough
def test_a_float_total_is_the_same_on_any_number_of_threads():
    @unboxed.jit
    def harmonic(n):
        total = 0.0
        for i in prange(1, n):
            total += 1 / i
        return total, sum(1 / i for i in prange(1, n))

    results = set()
    for count in (1, 2, 3, 7):
        unboxed.set_num_threads(count)
        results.add(harmonic(100_000))
    assert len(results) == 1
    assert results.pop() == pytest.approx(harmonic.__wrapped__(100_000), rel=1e-13)


@pytest.mark.thorough
def test_an_int_total_is_exact_or_overflows():
    @unboxed.jit
    def total_of(values):
        total = 0
        for i in prange(len(values)):
            total += values[i]
        return total

    assert total_of([2**62, 2**62 - 1]) == 2**63 - 1
    with pytest.raises(unboxed.IntegerOverflow):
        total_of([2**53] * 1024)


@pytest.mark.thorough
def test_totals_that_are_not_plain_numbers():
    def totals(rows, sums):
        where, text, small, positive = Vec(0.0, 1.0), "", np.int64(0), 0
        for i in prange(len(rows)):
            sums += rows[i]
            where = where + Vec(float(i), 0.5)
            text += str(i % 10)
            small += rows[i, 0]
            positive += rows[i, 1] > 0
        return where, text, small, positive

    rows = np.arange(3000).reshape(-1, 3).astype(np.int8)
    agree_in_parallel(totals, (rows, np.ones(3)), (rows[:0], np.ones(3)))


def test_stores_at_the_loops_own_place():
    def fill(grid, flat, points, width):
        for row in prange(len(grid)):
            points[row].value += row
            for column in range(width):
                grid[row, column] += row * column
                flat[row * width + column] += 1

    points = [Node(None, None, n) for n in range(40)]
    agree_in_parallel(fill, (np.ones((40, 9)), [0] * 360, points, 9))


def test_bodies_allocate_and_keep_what_they_store():
    def forest(n, depth, rounds):
        shared, trees, names, seen = tree(2, 1), [None] * n, [""] * n, 0
        for _ in range(rounds):
            for i in prange(n):
                made = Node(tree(depth, i), shared, i)
                trees[i] = made
                counts = {}
                for k in range(20):
                    counts[k % 7] = counts.get(k % 7, 0) + tree(depth, k).total()
                names[i] = f"{i}:{sum(counts.values())}"
                seen += made.total()
            for one in trees:
                one.left = tree(1, seen % 50)
        return seen, [one.total() for one in trees], names

    agree_in_parallel(forest, (40, 6, 2), (300, 0, 3))


@pytest.mark.thorough
def test_comprehensions_and_generator_expressions():
    def gathered(n):
        rows = [[i] * (i % 3) for i in unboxed.prange(n) if i % 5]
        pairs = {i % 50: j for i in prange(n) for j in range(i % 4)}
        return (
            rows,
            pairs,
            sum(i * i for i in prange(n)),
            sum((Vec(1.0, 2.0) for i in prange(n) if i > 3), Vec(0.0, 0.0)),
            max((i for i in prange(n) if i % 2), key=lambda i: i % 17, default=None),
            sorted(-i for i in prange(n)),
        )

    agree_in_parallel(gathered, (700,), (0,), (3,), loops=6)


@pytest.mark.thorough
def test_a_nan_wins_only_where_it_would_in_order():
    def extremes(xs):
        low = xs[0]
        for i in prange(len(xs)):
            low = min(low, xs[i])
        span = len(xs)
        return low, max(xs[i] for i in prange(span)), min(prange(span), key=lambda i: xs[i])

    def total_last(xs):
        high = 0
        for i in prange(len(xs)):
            high = max(xs[i], high)
        return high

    numbers = [math.nan if n % 4 == 0 else float(n * 37 % 101 + n % 4) for n in range(512)]
    agree_in_parallel(extremes, (numbers,), ([0.5, *numbers[1:]],), ([math.nan] * 3,), loops=2)
    agree_in_parallel(total_last, (numbers[1:4],))
    with pytest.raises(RuntimeError, match="Put the total first"):
        unboxed.jit(total_last)(numbers)


@pytest.mark.thorough
def test_nested_loops():
    def table(n):
        total, rows = 0, [None] * n
        for i in prange(n):
            row = [None] * n
            for j in prange(n):
                row[j] = (str(i), [j])
                total += i * j
            rows[i] = row
        return total, rows

    agree_in_parallel(table, (30,), (1,), loops=2)


class Rejected(Exception):
    pass


def test_the_earliest_turns_exception_wins():
    def scan(out, bad):
        for i in prange(len(out)):
            if i >= bad:
                raise Rejected(i, [i])
            out[i] = tree(3, i).total()

    compiled = unboxed.jit(scan)
    for bad in (0, 1, 333, 700, 999):
        out = np.zeros(1000)
        with pytest.raises(Rejected) as caught:
            compiled(out, bad)
        assert caught.value.args == (bad, [bad])
        assert out[:bad].all() and not out[bad:].any()
        assert [entry.name for entry in caught.traceback].count("scan") == 1
    assert teams(scan, out, 0) == 1


@pytest.mark.thorough
def test_an_exception_stops_later_turns_that_would_never_end():
    def stuck(n, divisor):
        total = 0
        for i in prange(n):
            x = 1
            while i > 0 and x > 0:
                x = x % 5 + 1
            total += sum(k % 7 for k in range(2_000_000)) // divisor
        return total

    agree_in_parallel(stuck, (8, 0))


@pytest.mark.thorough
def test_handlers_inside_and_outside_a_loop():
    def guarded(values):
        total, errors = 0, 0
        for i in prange(len(values)):
            try:
                total += 100 // values[i]
            except ZeroDivisionError:
                errors += 1
        try:
            for i in prange(len(values)):
                total += 100 // values[i]
        except ZeroDivisionError:
            return total, errors
        return -total

    agree_in_parallel(guarded, (list(range(-99, 99)),), (list(range(1, 99)),))


@pytest.mark.thorough
def test_library_code_that_needs_cpython_takes_the_gil():
    def described(values, sizes):
        texts, huge = [""] * len(values), 0
        for i in prange(len(values)):
            texts[i] = f"{values[i] / 7} {round(float(values[i]) / 7, 30)} {'ß'.upper()}"
            try:
                abs(complex(sizes[i], sizes[i]))
            except OverflowError:
                huge += 1
            if values[i] < 0:
                texts[i] = str(float("x" * i)) if values[i] == -1 else str(complex("j" * i))
        return texts, huge

    values, sizes = np.arange(500.0), [1.0, 1.7e308] * 250
    spoilt = [np.where(values >= at, bad, values) for at, bad in ((3, -1), (499, -1), (300, -2))]
    agree_in_parallel(described, *((given, sizes) for given in (values, *spoilt, values)))


@pytest.mark.thorough
def test_runaway_recursion_in_any_thread():
    def endless(n):
        return endless(n + 1) + 1 if n else 0

    def run(start):
        return sum(endless(int(i >= start)) for i in prange(64))

    agree_in_parallel(run, (0,), (63,), (64,))


@pytest.mark.thorough
def test_two_lists_of_objects_are_told_apart_when_the_loop_starts():
    def smoothed(old, same):
        new = old if same else old[:]
        for _ in range(3):
            for i in prange(len(old)):
                new[i] = old[i - 1][-4:] + old[i][-4:]
            old, new = new, old
        return old, list(prange(3))

    words = [str(n) for n in range(400)]
    agree_in_parallel(smoothed, (words, False), (words, True))


def test_what_cannot_be_shown_safe_runs_on_one_thread():
    def unsafe(keys, rows, words):
        counts = np.zeros(7)
        for i in prange(len(keys)):
            counts[keys[i]] += 1
        for i in prange(len(rows)):
            rows[i].append(i)
        for i in prange(1, len(words)):
            words[i] = words[i // 2] + "x"
        for i in prange(len(keys)):
            if keys[i] != 3:
                continue
            counts[0] = i
        for i in prange(3):
            print(i, 1 / (i + 1))
        return counts

    agree_in_parallel(unsafe, ([n % 7 for n in range(999)], [[0]] * 99, ["a"] * 99), loops=0)


TALLY = 0


def appends(a, node):
    found = []
    for i in prange(9):
        found.append(i)  # here


def adds_to_an_item(a, node):
    for i in prange(9):
        a[0] += i  # here


def sets_an_item(a, node):
    for i in prange(9):
        a[0] = i % -3 if a[i] else 2  # here


def adds_to_a_nonlocal(a, node):
    total = 0

    def add():
        nonlocal total
        for i in prange(9):
            total += i  # here

    add()


def adds_to_a_row(a, node):
    for i in prange(9):
        for j in range(len(a)):
            a[j] += i  # here


def sets_a_field(a, node):
    for i in prange(9):
        if a[i] > 0:
            node.value += 1  # here


def fills_a_dict(a, node):
    table = {}
    for i in prange(9):
        table[i] = i  # here


def adds_to_a_global(a, node):
    global TALLY
    for i in prange(9):
        TALLY += i  # here


def draws(a, node):
    for i in prange(9):
        a[i] = random.random()  # here


def reads_a_neighbour(a, node):
    for i in prange(1, 9):
        a[i] = a[i - 1] + 1  # here


def carries(a, node):
    x = 1
    for i in prange(9):
        x = x * 2 + i  # here


def reads_a_total(a, node):
    total = 0
    for i in prange(9):
        total += i  # here
        a[i] = total


def breaks(a, node):
    for i in prange(9):
        if a[i]:
            break  # here


@pytest.mark.parametrize(
    "function",
    [
        *(appends, adds_to_an_item, adds_to_a_row, sets_a_field, fills_a_dict, adds_to_a_global),
        *(
            draws,
            reads_a_neighbour,
            carries,
            reads_a_total,
            breaks,
            sets_an_item,
            adds_to_a_nonlocal,
        ),
    ],
)
def test_a_plain_race_is_refused_at_its_line(function):
    error = refusal(function, np.zeros(9), Node(None, None, 0))
    assert "`prange`" in error.reason
    assert error.span.text.endswith("# here")


def test_reading_another_turns_variable_by_stealth_is_an_error():
    @unboxed.jit
    def lagging(out):
        for i in prange(len(out)):
            if i % 2 == 0:
                previous = i
            out[i] = previous

    with pytest.raises(RuntimeError, match="another turn left in `previous`"):
        lagging(np.zeros(500))


@pytest.mark.thorough
def test_the_ray_tracer_runs_in_parallel():
    ray = load("benchmarks/workloads/raytrace.py")

    def render(n):
        scene, eye = ray.build_scene(), ray.Vec(0.1, 2.2, -5.0)
        return [
            scene.trace(ray.Ray(eye, ray.Vec(at % n / n - 0.5, 0.1 - at // n / n, 0.9).unit()))
            for at in prange(n * n)
        ]

    agree_in_parallel(render, (12,))


@pytest.mark.thorough
def test_a_body_may_use_the_library_on_its_own_and_on_shared_data():
    def busy(table, words, matrix, out):
        for i in prange(len(words)):
            mine = random.Random(i)
            letters = sorted(set(words[i].upper()), key=lambda c: -ord(c))
            row = matrix[i] * 2.0 + np.sqrt(matrix[0])
            row[0] = mine.randrange(9) + table[words[i]] + len("".join(letters).split("A"))
            out[i, :] = row + matrix[i] @ matrix[1] + sum(table.values())

    words = [f"w{n}a" for n in range(60)]
    table = {word: n for n, word in enumerate(words)}
    agree_in_parallel(busy, (table, words, np.arange(240.0).reshape(60, 4), np.zeros((60, 4))))


@pytest.mark.thorough
def test_loops_in_heaps_that_outlive_a_call():
    @unboxed.jit
    class Forest:
        def __init__(self, n):
            self.trees = [tree(0, 0)] * n

        def grow(self, depth):
            for i in prange(len(self.trees)):
                self.trees[i] = Node(self.trees[i], tree(depth, i), 1)
            return sum(one.total() for one in self.trees)

    def batches(n):
        for depth in range(3):
            yield [tree(depth, i).total() for i in prange(n)]

    forest, expected = Forest(50), 0
    for depth in range(5):
        expected += sum(1 + tree(depth, i).total() for i in range(50))
        assert forest.grow(depth) == expected
    assert list(unboxed.jit(batches)(40)) == list(batches(40))


@pytest.mark.thorough
def test_loops_in_a_body_are_vectorised():
    def scaled(grid, out):
        for i in prange(len(grid)):
            for j in range(grid.shape[1]):
                out[i, j] = 1000 // grid[i, j]

    grid = np.ones((3, 40), int)
    assert " x i64>" in unboxed.code(scaled, grid, grid, cpu="skylake-avx512")
