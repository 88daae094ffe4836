"""Where the library or a pass takes a short way for usual values, the edges of that way agree."""

import math
import random
from collections import defaultdict

import pytest
from oracle import agree


def test_division_by_a_constant_on_both_sides_of_zero():
    def divide(n):
        return divmod(n, 10), n // 3, n % 7, n // (2**63 - 1), n % (2**63 - 1), "abc"[n % 3]

    agree(divide, *[(n,) for n in (*range(-21, 22), -(2**63), 1 - 2**63, 2**63 - 1)])


def test_floats_that_need_more_than_fifteen_digits():
    def texts(values):
        return [repr(value) for value in values]

    rng = random.Random(1)
    edges = [2.0**n for n in range(-15, 48)] + [10.0**n for n in range(-5, 16)]
    near = [math.nextafter(edge, to) for edge in edges for to in (0, edge, math.inf)]
    ties = [10.0**n + part / 2**bits for n in (11, 12, 13) for bits in (4, 6) for part in range(64)]
    spread = [rng.choice((-1, 1)) * 10 ** rng.uniform(-5, 15) for _ in range(5000)]
    agree(texts, (near + ties + spread,))


@pytest.mark.thorough
def test_strings_about_as_long_as_a_word():
    def build(a, b, n):
        made = [a + b, f"{a}{n}{b}", (a + b)[::-1], (b + a)[1::2], str(n), f"{n:05}"]
        return made, [text in {"".join(list(text))} for text in made]

    parts = ["", "\0", "a\xff", "abc", "abcd", "1234567", "ā"]
    numbers = [0, 10, -10, 99999, 9999999, 10000000, -999999]
    agree(build, *[(a, b, n) for a in parts for b, n in zip(parts, numbers, strict=True)])


@pytest.mark.thorough
def test_an_int_from_one_character():
    def parse(text):
        return int(text)

    agree(parse, *[(text,) for text in (*"/09:a \0٣\u0135", "", "12", "1\0")])


@pytest.mark.thorough
def test_an_index_under_a_test_is_left_alone_on_the_other_turns():
    def shift(source, out, by, limit):
        total = 0.0
        for at in range(len(out)):
            if at >= by:
                out[at] = source[at - by] * 2.0
        for at in range(len(out)):
            if at < limit:
                total += source[at]
        return total

    cases = [(5, 95, 5), (5, 10**12, 0), (5, 94, 0), (5, 95, 6), (200, -3, -1), (0, 2**63 - 1, 0)]
    agree(shift, *[([n + 0.5 for n in range(size)], [0.0] * 100, *rest) for size, *rest in cases])


@pytest.mark.thorough
def test_a_search_is_not_reused_once_an_alias_a_factory_or_the_key_has_changed_it():
    class Key:
        def __init__(self, number):
            self.number = number

        def __hash__(self):
            return self.number % 4

        def __eq__(self, other):
            return self.number == other.number

    def tally(numbers):
        def grow():
            for _ in range(20):
                grown[len(grown) + 1000] = 0
            return 5

        counts, grown, seen = {}, defaultdict(grow), []
        alias, fixed, key = counts, {Key(n): n for n in range(9)}, Key(0)
        for n in numbers:
            counts[n] = counts.get(n, 0) + (alias.pop(n, 7) if n % 3 == 0 else 1)
            grown[n] += grown[n + 1] + grown[n]
            seen.append(fixed.get(key, -1))
            key.number = n
            seen.append(fixed.get(key, -1))
        return counts, dict(grown), seen

    agree(tally, ([n * n % 37 for n in range(200)],))
