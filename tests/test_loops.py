"""Loops keep CPython's answers and errors when their checks are hoisted, merged or put off."""

import re

import numpy as np
import pytest
from oracle import agree, load

import unboxed

TOP = 2**63 - 1


def shifted_copy(source, target, start, stop, shift):
    for i in range(start, stop):
        target[i] = source[i + shift] * 2


def test_a_versioned_loop_stops_on_the_turn_that_cpython_does():
    spans = [(0, 9, 0), (0, 9, 1), (0, 9, -1), (-3, 4, 0), (2, 12, -2), (5, 5, 99), (0, 9, -12)]
    agree(shifted_copy, *((list(range(9)), [0] * 9, *span) for span in spans))
    agree(shifted_copy, *((np.arange(9.0), np.zeros(9), *span) for span in spans))


def few_appends():
    squares = []
    for i in range(9):
        squares.append(i * i)
    return squares


def test_a_short_loop_that_grows_a_list_has_all_of_its_turns_and_no_more():
    agree(few_appends)


def guarded_read(rows, k, n):
    total = 0
    for i in range(n):
        if k < len(rows):
            total += rows[k][i]
    return total


def test_a_check_that_never_runs_is_not_hoisted_into_an_error():
    agree(guarded_read, *(([[1, 2, 3]], k, n) for k in (0, -1, 1, TOP, -2) for n in (0, 3, 4)))


def totals(values):
    total = squares = positive = 0
    for value in values:
        total += value
        if value > 0:
            positive += 1
        if -(2**31) < value < 2**31:
            squares -= value * value % 2
    return total, squares, positive


def plain_total(values, total):
    for value in values:
        total += value
    return total


def test_a_sum_is_exact_across_blocks_and_with_large_terms():
    small = list(range(-70_000, 80_000))
    agree(totals, (small,), ([*small, 2**62, -(2**62), 5],), ([TOP, -TOP],))
    agree(plain_total, (small, 0), (small, 2**62), ([2**44] * 70_000, 0), ([TOP, -1, 1], 0))


@pytest.mark.parametrize("args", [([TOP, 1, -5], 0), ([1] * 99, TOP - 50), ([2**62] * 4, 0)])
def test_a_sum_that_overflows_on_the_way_is_an_error(args, compiled=unboxed.jit(plain_total)):  # noqa: B008
    with pytest.raises(unboxed.IntegerOverflow):
        compiled(*args)


def halve_or_triple(n):
    return n // 2 if n % 2 == 0 else 3 * n + 1


def test_an_arm_that_is_not_chosen_cannot_overflow():
    agree(halve_or_triple, (7,), (TOP - 1,), (-(2**63),))
    with pytest.raises(unboxed.IntegerOverflow):
        unboxed.jit(halve_or_triple)(TOP)


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)


def drift(n):
    here = before = Point(0.0, 1.0)
    for i in range(n):
        before, here = here, here + before if i % 3 else here + Point(0.5, 0.25)
    return here.x, before.y


def drift_and_edit(n):
    here = before = Point(0.0, 1.0)
    for i in range(n):
        if i % 2:
            before, here = here, here + before
        before.x += 1.0
    return here.x, before.x


def test_objects_that_a_loop_carries_are_not_allocated():
    agree(drift, (0,), (1,), (20,))
    assert "= new" not in unboxed.code(drift, 1, stage="ir")


def test_carried_objects_that_change_keep_their_aliasing():
    agree(drift_and_edit, (0,), (1,), (9,))


def with_previous(values):
    previous = 0
    for value in values:
        yield previous, value
        previous = value


def neighbours(values):
    return list(with_previous(values))


def test_a_generator_keeps_what_it_carries_round_its_loop():
    agree(neighbours, ([],), ([3, 1, 4],))


def test_a_small_triangle_is_unrolled():
    def solve(lower, right, skipped):
        found, at = [0.0] * 5, 0
        for row in range(5):
            total = right[row]
            for column in range(row + 1):
                if column == skipped:
                    break
                total -= lower[at] * found[column]
                at += 1
            found[row] = total
        return found, at

    lower, right = [0.5 * n for n in range(15)], [1.0, 2.0, 3.0, 4.0, 5.0]
    agree(solve, (lower, right, 9), (lower, right, 2), (lower[:7], right, 9), (lower, right[:3], 0))
    assert unboxed.code(solve, lower, right, 9, stage="ir").count("float = mul") >= 15


@pytest.mark.thorough
def test_the_triangle_of_the_gaussian_mixture_is_within_the_limit_for_unrolling():
    gmm = load("benchmarks/workloads/gradients/gmm.py")
    text = unboxed.code(gmm.loss, gmm.inputs(2), stage="ir")
    assert len(re.findall(r"float(64)? = mul", text)) >= gmm.DIM * (gmm.DIM + 3) // 2


def guarded_neighbours(source, target, turns, back, ahead, bound):
    for i in range(turns):
        if back <= i:
            target[i] += source[i - back]
    for i in range(turns):
        at = i + ahead
        if 0 <= at < bound:
            target[i] -= 2 * source[at]
    for i in range(turns):
        if i + 1 > ahead:
            target[i] += 3 * source[i - back]


def test_an_index_that_a_test_keeps_in_range_is_trusted_no_further():
    shifts = [0, 1, 7, 8, 39, 41, -1, -7, TOP - 99, 99 - TOP]
    calls = [(40, back, ahead, bound) for back in shifts for ahead in shifts for bound in (40, 41)]
    agree(guarded_neighbours, *((list(range(40)), [0] * 40, *call) for call in calls))


def comprehensions(items, stop, step):
    pairs = [(i, x, c) for i, (x, c) in enumerate(zip(items, "abcdefghijkl", strict=False))]
    growing = [items.append(x) if len(items) < 30 else x for x in items]
    return pairs, growing, [60 // (5 - i) for i in range(-3, stop, step)]


def test_a_comprehension_does_not_depend_on_the_room_that_it_starts_with():
    spans = [(4, 1), (-9, -2), (-9, 1), (TOP - 9, 1), (TOP - 9, 4)]
    agree(comprehensions, *((list(range(size)), *span) for size in (1, 20) for span in spans))
