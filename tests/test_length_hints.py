"""A user's iterable is asked for its length exactly where CPython asks."""

import heapq
import itertools
import math
import operator
import statistics

import pytest
from oracle import agree


class Steps:
    def __init__(self, log, hint):
        self.log, self.hint, self.at = log, hint, 0

    def __iter__(self):
        return self

    def __next__(self):
        self.at += 1
        if self.at > 2:
            raise StopIteration
        self.log.append("next")
        return self.at

    def __length_hint__(self):
        self.log.append("hint")
        return self.hint


class Pair:
    def __init__(self, size, hint=2):
        self.log, self.size, self.hint = [], size, hint

    def __iter__(self):
        self.log.append("iter")
        return Steps(self.log, self.hint)

    def __len__(self):
        self.log.append("len")
        if self.size == 9:
            raise TypeError
        return self.size


PAIRS = [(Pair(2),), (Pair(-1),), (Pair(9),), (Pair(2, -1),), (Pair(1 << 60),)]


def test_making_a_list_asks_for_the_length():
    agree(lambda pair: list(pair), *PAIRS)


def consumed(pair):
    items = [0, 0]
    items[:1] = pair
    items += pair
    first, *rest = pair
    return [
        (items, first, rest, tuple(pair), sorted(pair), [*pair], (0, *pair), max(*pair)),
        (bytes(pair), bytearray(pair), dict([pair]), math.dist(pair, (1, 2))),
        (list(itertools.combinations(pair, 1)), heapq.nsmallest(2, pair)),
        (statistics.fmean(pair), operator.length_hint(pair), list(iter(pair))),
    ]


@pytest.mark.thorough
def test_each_consumer_asks_as_cpython_does():
    agree(consumed, *PAIRS)
