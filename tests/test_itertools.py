"""`itertools` and `operator`."""

import itertools
import operator
import sys
from dataclasses import dataclass
from itertools import (
    accumulate,
    chain,
    combinations,
    combinations_with_replacement,
    count,
    groupby,
    islice,
    permutations,
    product,
)

import pytest
from oracle import agree, refusal

LISTS = [([3, 1, 1, 4, 0, 5, 5, 2],), ([],), ([7],)]


def test_endless_iterators():
    def run(items):
        counted = list(zip(items, count(10, 0.5), count(), strict=False))
        cycled = list(islice(itertools.cycle(items), 11))
        return counted, cycled, list(itertools.repeat("a", len(items) - 2))

    agree(run, *LISTS)


def test_selecting():
    def run(items):
        return (
            list(itertools.compress("abcdef", items)),
            list(itertools.filterfalse(lambda n: n % 2, items)),
            list(itertools.dropwhile(lambda n: n % 2, items)),
            list(itertools.takewhile(bool, items)),
            list(itertools.pairwise(items)),
        )

    agree(run, *LISTS)


def test_combining():
    def run(items):
        return (
            list(accumulate(items, max, initial=2)),
            list(chain(items, "ab", range(2))),
            list(chain.from_iterable([n] * n for n in items)),
            list(itertools.starmap(operator.mul, enumerate(items))),
            list(itertools.zip_longest(items, "abc", fillvalue=0.5)),
        )

    agree(run, *LISTS)


def test_islice_takes_just_what_cpython_takes():
    def run(start, stop, step):
        source = iter(range(9))
        return list(islice(source, start, stop, step)), list(source)

    agree(run, *product((0, 2, 6, 12, -1), (0, 5, 20), (1, 3, 0, 2**62)))


def test_groupby_and_tee():
    def run(items):
        runs = [(key, len(list(group))) for key, group in groupby(items)]
        stale = [list(group) for _, group in list(groupby(items, key=lambda n: n > 2))]
        first, second = itertools.tee(iter(items))
        next(second, None)
        return runs, stale, list(zip(first, second, strict=False)), list(first)

    agree(run, *LISTS)


def test_combinatorics_of_any_length():
    def run(size, r):
        items = list(range(size))
        return (
            list(combinations(items, r)),
            list(combinations_with_replacement(items, r)),
            list(permutations(items, r)),
            list(product(items, repeat=r)),
        )

    agree(run, *product(range(5), range(-1, 5)))


def test_combinatorics_of_constant_length():
    def run(items):
        pairs = [a * b for a, b in combinations(items, 2)]
        labels = [word * n for word, n in product("ab", items)]
        return pairs, labels, list(permutations((1, 2, 3)))

    agree(run, *LISTS)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="new in 3.12")
def test_batched():
    agree(lambda n: list(itertools.batched("abcdefg", n)), (0,), (1,), (3,), (7,))


@dataclass
class Point:
    x: int
    name: str


SECOND = operator.itemgetter(1)


def test_operator():
    def run(a, b):
        items = [a, b]
        operator.iadd(items, [a])
        operator.setitem(items, 0, operator.floordiv(a, b))
        tests = operator.lt(a, b), operator.not_(a), operator.contains(items, 2)
        found = operator.countOf(items, a), operator.indexOf(items, b), operator.is_(a, None)
        return operator.concat(items, [operator.neg(a)]), tests, found, operator.pow(a, 2)

    agree(run, (7, 2), (1, 0))


def test_getters():
    def run(rows, at):
        points = [Point(*row) for row in rows]
        return (
            sorted(rows, key=operator.itemgetter(1, 0)),
            SECOND(rows[0]).upper(),
            operator.itemgetter(at)(rows),
            max(points, key=operator.attrgetter("x")),
            operator.attrgetter("name", "x.real")(points[0]),
            operator.methodcaller("split", "b", maxsplit=1)(rows[0][1]),
        )

    agree(run, ([(2, "abcbd"), (5, "a")], 1))


def test_identity_of_strings_is_refused():
    assert "identity" in str(refusal(lambda a: operator.is_(a, a + ""), "text"))
