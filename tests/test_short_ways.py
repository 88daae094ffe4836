"""Where the library or a pass takes a short way for usual values, the edges of that way agree."""

import itertools
import math
import random
import re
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


@pytest.mark.thorough
def test_words_that_are_not_numbers():
    def attempt(convert, text):
        try:
            return repr(convert(text))
        except ValueError as error:
            return error.args

    def parse(texts):
        return [(attempt(int, text), attempt(float, text)) for text in texts]

    pieces = ["", *"07+-.e_ '\"\\\n\x1c\x7f\0x٣", "inf", "NaN", "Infinity", "nano"]
    texts = ["".join(parts) for parts in itertools.product(pieces, repeat=3)]
    agree(parse, (texts + ["x" * n for n in (100, 101, 300)] + ["9" * 30 + "x", "0" * 700],))


@pytest.mark.thorough
def test_vectors_divided_by_a_constant():
    def divide(values, out):
        for at in range(len(values)):
            out[at] = values[at] // 3 + values[at] % 49 + values[at] // 1_000_003

    rng = random.Random(1)
    starts = [0, 2**51 - 200, 2**52, *(rng.randrange(2**31) * 1_000_003 for _ in range(40))]
    values = [sign * (start + n) for start in starts for sign in (1, -1) for n in range(-64, 200)]
    agree(divide, (values, [0] * len(values)))


@pytest.mark.thorough
def test_dict_displays_that_gain_and_lose_keys():
    def change(n):
        tables = [
            {0: 1},
            {0: 1, 1: "a"},
            {0: 1, 0.0 * n: 2, n: 3},
            {0: 1, 1: 2, 2: 3, 3: 4, 4: None},
        ]
        for table in tables[:]:
            for key in range(n):
                tables.append(table.copy())
                del table[next(iter(table))]
                table[key + 9] = key
                tables[-1][-1] = key in table
            tables.append({**table})
            table.clear()
            table.update(dict.fromkeys(range(n)))
        return tables

    agree(change, (0,), (1,), (2,), (12,))


@pytest.mark.thorough
def test_the_groups_of_a_match():
    def describe(text, number):
        found = re.compile(r"(?P<word>[a-zé😀]+)?(?=(\d*))(\d)?").finditer(text, 1)
        return [
            (m.group(), m.groups(0), m.lastindex, m.string, m["word"], m[number], m.span(number))
            for m in found
        ]

    agree(describe, *[(text, n) for text in ("", "-ab12 é 😀z7") for n in range(-1, 5)])


@pytest.mark.thorough
def test_a_group_that_is_neither_a_number_nor_a_name():
    def text_of(pattern, group):
        return re.match(pattern, "a")[group]

    def last(text):
        found = re.match("(?P<word>a)|b", text)
        return found.group(found.lastgroup), found.end(found.lastindex)

    groups = None, 1.0, [1], True
    agree(text_of, *itertools.product(["(a)", "(?P<word>a)"], groups))
    agree(last, ("a",), ("b",))
