"""`itertools` and `operator`."""

import operator
from dataclasses import dataclass
from itertools import (
    combinations,
    permutations,
    product,
)

from oracle import agree, refusal

LISTS = [([3, 1, 1, 4, 0, 5, 5, 2],), ([],), ([7],)]


def test_combinatorics_of_constant_length():
    def run(items):
        pairs = [a * b for a, b in combinations(items, 2)]
        labels = [word * n for word, n in product("ab", items)]
        return pairs, labels, list(permutations((1, 2, 3)))

    agree(run, *LISTS)


@dataclass
class Point:
    x: int
    name: str


SECOND = operator.itemgetter(1)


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
