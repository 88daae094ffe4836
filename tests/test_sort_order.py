"""Sorting objects makes CPython's comparisons, so even a partial order gives CPython's result."""

import heapq
import itertools
import random
from typing import NamedTuple

import pytest
from oracle import agree


class Logged:
    def __init__(self, value, log):
        self.value, self.log = value, log

    def __lt__(self, other):
        self.log[0] = (self.log[0] * 31 + self.value * 7 + other.value) % 1_000_000_007
        self.log[1] -= 1
        if self.log[1] == 0:
            raise KeyError
        return self.value + self.log[2] < other.value


def sort_logged(values, allowed, slack):
    log = [0, allowed, slack]
    items = [Logged(value, log) for value in values]
    try:
        items.sort()
    except KeyError:
        log.append(-1)
    return log, [item.value for item in items]


def test_the_comparisons_and_the_result_are_those_of_cpython():
    rng, calls = random.Random(2), []
    for _ in range(60):
        values = []
        for _ in range(rng.randint(1, 8)):
            low, run = rng.randrange(300), rng.choice([3, 40, 200])
            part = [low + rng.randrange(rng.choice([4, 400])) for _ in range(run)]
            values += rng.choice([part, sorted(part), sorted(part, reverse=True)])
        calls.append((values, rng.choice([-1, -1, rng.randrange(1, 2000)]), rng.choice([0, 0, 9])))
    agree(sort_logged, *calls)


def test_a_type_error_leaves_the_list_as_cpython_does():
    def sort_mixed(items, pairs, reverse):
        try:
            items.sort(reverse=reverse)
        except TypeError:
            pairs.sort(key=lambda pair: (pair[0] // 9, pair[1]))

    rng, calls = random.Random(3), []
    for size in (2, 5, 30, 200):
        items = [rng.randrange(50) for _ in range(size)]
        items.insert(rng.randrange(size + 1), None)
        calls += [(items, [(rng.randrange(50), item) for item in items], flag) for flag in (0, 1)]
    agree(sort_mixed, *calls)


def test_sorting_by_rank_on_keys_of_every_shape():
    def sort(rows, descending):
        numbers = sorted((row[0] for row in rows), reverse=descending)
        return numbers, sorted(rows, key=lambda row: row[:4], reverse=descending)

    rng = random.Random(5)
    ints = [(0,), range(3), range(-(2**63), 2**63, 2**61 - 1), [-(2**63), 2**63 - 1, *range(900)]]
    floats = [(1.0,), (0.0, -0.0, 1e-320, -1e308, float("inf")), [1 + n / 2**52 for n in range(9)]]
    letters = ["a", "a\0", "abcdefgh\xff", "aāĂ", "a😀ā"]

    def row(at, whole, real, alphabet):
        text = "shared " * rng.randrange(3) + "".join(rng.choices(alphabet, k=rng.randrange(12)))
        return rng.choice(whole), (text, rng.random() < 0.5), rng.choice(real), text[::-1], at

    cases = itertools.product(ints, floats, letters)
    lists = [[row(at, *case) for at in range(rng.choice((2, 9, 300)))] for case in cases]
    agree(sort, *[(rows, at % 2 == 0) for at, rows in enumerate(lists)])


@pytest.mark.thorough
def test_a_named_tuple_with_its_own_order_is_not_ranked():
    class Backwards(NamedTuple):
        number: int

        def __lt__(self, other):
            return self.number > other.number

    def order(numbers):
        items = [(0, Backwards(number)) for number in numbers]
        heap = items[:]
        heapq.heapify(heap)
        return sorted(items), heap

    agree(order, (list(range(40)),))
