"""Ways of writing that are common in other people's code."""

import copy
import itertools
import operator
import random
import re
import types

import numpy as np
import pytest
from oracle import agree

import unboxed

find_digit, listed, pick = re.compile(r"\d").search, ", ".join, random.Random(5).randrange
GOLDEN = 0x9E3779B97F4A7C15


def test_a_method_of_a_built_in_class_comes_from_python_as_a_value():
    def tidy(words, key, size=str.__len__, table=dict.fromkeys):
        kept = [word for word in words if not find_digit(word)]
        return listed(sorted(kept, key=key)), size(words[0]), table(kept), 0 <= pick(9) < 9

    agree(tidy, (["b", "C", "a1", "A"], str.lower))


def test_a_template_that_is_built_takes_any_number_of_arguments():
    def table(row, count):
        braces, signs = "|".join(["{:>4}"] * count), "%s " * count
        return braces.format(*row), signs % tuple(row), (b"%r" * count) % tuple(row)

    agree(table, *[(["a", 2, 1.5, np.int8(3)], count) for count in (4, 3, 5)])


def test_copies_of_an_iterator_may_be_counted_when_running():
    def windows(items, count):
        copies = itertools.tee(items, count)
        return list(zip(*[itertools.islice(it, at, None) for at, it in enumerate(copies)]))  # noqa: B905

    agree(windows, *[([1, 2, 3, 4], count) for count in (-1, 0, 1, 3)])


def test_a_built_in_function_may_share_a_table_with_numbers():
    def compare(name):
        scope = {"add": operator.add, "one": 1}
        try:
            raise ValueError(scope[name] == 1).with_traceback(None)
        except ValueError as error:
            return error.args, 0 < scope[name]

    agree(compare, ("add",), ("one",))


def mixed(a, b):
    return (
        (a * 6364136223846793005 + b) % 2**63,
        (a * GOLDEN + b) & 0xFFFFFFFF,
        (a * GOLDEN) >> 70,
        (a + 10**20) % 1000,
        a * b < 10**20,
        -(10**30) <= a * b,
        a * b // 10**25,
        a * b & 1 << 62 | 1,
    )


def test_a_large_constant_takes_part_in_exact_arithmetic():
    edges = [0, 1, -1, 12345, -(2**40), 2**61 + 3, -(2**61)]
    agree(mixed, *itertools.product(edges, [*edges, 2**63 - 1, -(2**63)]))
    masked = unboxed.jit(lambda a, b: a * b & 0xFFFFFFFFFFFFFFFF)
    assert masked(2**62 + 1, 4) == 4
    with pytest.raises(unboxed.IntegerOverflow):
        masked(2**62, 2)


def test_an_array_is_masked_by_a_test_of_itself():
    def clamp(a, b):
        a[a > 2] = 1
        a[a[::-1] < b] = 7
        b[(b > 0) & (a > b)] = -1
        b[b - b[::-1] > 0] = 5

    agree(clamp, (np.arange(70.0) % 5, np.arange(70.0) % 3))


def test_the_base_of_a_slice_is_the_array_that_it_was_cut_from():
    def cut(count):
        whole = np.arange(count)
        return whole[1:], whole, np.arange(6.0).reshape(2, 3)

    part, whole, table = unboxed.jit(cut)(4)
    assert part.base is whole and whole.base is None and whole.tolist() == [0, 1, 2, 3]
    assert table.base.tolist() == [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]


def test_maps_over_different_numbers_of_iterables_may_meet():
    def combined(a, b):
        return list(map(max, a, b) if b else map(str, a))

    agree(combined, ([1, 5], [3, 4, 0]), ([1, 5], []))


class Options:
    def __init__(self, **given):
        self.first = 0
        for name, value in given.items():
            setattr(self, name, value)

    def __repr__(self):
        return str(dict(vars(self)))


class Either(Options):
    def __init__(self, flag):
        if flag:
            self.x, self.y = 1, 2
        else:
            self.y, self.x = 3, 4


def test_each_object_keeps_the_order_of_its_attributes():
    def make(given):
        made = [Options(b=1, a=2), Options(a=1, b=2), Either(True), Either(False), Options(b=5)]
        made += [types.SimpleNamespace(x=1, y=2), types.SimpleNamespace(key=0, x=3)]
        made[0].b = given.b = given.a = made[4].a = 7
        del made[1].a
        made[1].a = 8
        return made, repr(made), copy.copy(made[1])

    agree(make, (Options(),))
