"""The library calls the methods of the user's classes where CPython does, or it refuses."""

import bisect
import contextlib
import copy
import dataclasses
import enum
import functools
import heapq
import itertools
import operator
import queue
import types
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Generator, Iterator
from typing import NamedTuple

import pytest
from oracle import agree, refusal

import unboxed

pytestmark = pytest.mark.thorough


class Pair:
    def __init__(self):
        self.first, self.second = 1, 2


def test_a_loop_over_vars_sees_what_its_body_does():
    def walk(pair, grows):
        seen = []
        for name, value in vars(pair).items():
            seen.append((name, value))
            pair.second = 10
            if grows:
                pair.third = 3
        lazy = zip(pair.__dict__, vars(pair).values(), strict=True)
        pair.first = 5
        return seen, list(lazy), sum(vars(pair).values()), "".join(vars(pair).keys())

    agree(walk, (Pair(), False), (Pair(), True))


def test_a_view_of_vars_cannot_be_kept():
    assert "only be read" in refusal(lambda pair: [vars(pair).values()], Pair()).reason
    assert "only be read" in refusal(lambda pair: [vars(pair).get], Pair()).reason


class Absent:
    def __get__(self, owner, cls=None):
        raise AttributeError


class Sparse:
    described = Absent()

    @functools.cached_property
    def failing(self):
        raise AttributeError

    @functools.cached_property
    def cached(self):
        return 1


class Side(enum.Enum):
    LEFT, RIGHT = 1, 2


Side.LEFT.note = 3


def test_hasattr_runs_a_descriptor():
    def probe(sparse, side):
        found = [hasattr(sparse, "described"), hasattr(sparse, "failing"), hasattr(side, "note")]
        return found, hasattr(sparse, "cached"), getattr(sparse, "described", 7)

    agree(probe, (Sparse(), Side.LEFT), (Sparse(), Side.RIGHT))


class Countdown:
    def __init__(self):
        self.left = 3

    def __iter__(self):
        return self

    def __next__(self):
        self.left -= 1
        if self.left < 0:
            raise StopIteration("done")
        return self.left


class Coroutine(Countdown):
    def send(self, value):
        return value * 2

    def throw(self, error):
        return -1

    def close(self):
        self.left = 99


def test_yield_from_speaks_to_an_iterator_of_any_class():
    def relay(source):
        yield (yield from source)

    def drive(source, how):
        outer = relay(source)
        first = next(outer)
        if how == "send":
            return outer.send(4), list(outer)
        if how == "throw":
            return outer.throw(KeyError()), list(outer)
        return outer.close() if how == "close" else [first, *outer]

    ways = ("send", "throw", "close", "next")
    agree(drive, *((cls(), how) for cls in (Countdown, Coroutine) for how in ways))


def echo():
    yield (yield (yield 1))


@pytest.mark.thorough
@pytest.mark.parametrize("make", [lambda: iter([1, 2, 3]), lambda: heapq.merge([1, 3], [2]), echo])
def test_yield_from_leaves_its_iterator_as_cpython_does(make):
    def relay(source):
        yield from source

    def drive(how):
        source = make()
        outer = relay(source)
        next(outer)
        try:
            got = outer.send(4) if how == 0 else outer.close() if how else outer.throw(KeyError())
        except (AttributeError, KeyError):
            got = "raised"
        return got, list(source)

    agree(drive, (0,), (1,), (None,))


@pytest.mark.thorough
def test_what_a_running_generator_refuses_is_not_kept():
    def selfish(box):
        with contextlib.suppress(ValueError):
            box[0].throw(KeyError())
        with contextlib.suppress(ValueError):
            box[0].send(4)
        yield (yield 1)

    def drive():
        box = []
        box.append(selfish(box))
        return list(box[0])

    agree(drive)


def test_only_a_generator_can_be_closed():
    assert "not a generator" in str(refusal(lambda: iter([1]).close()))


@contextlib.contextmanager
def managed(log, replaces):
    try:
        yield
    finally:
        log.append("left")
        if replaces:
            raise StopIteration


def test_stop_iteration_passes_through_a_context_manager():
    def first(items, log, replaces):
        try:
            with managed(log, replaces):
                return next(iter(items))
        except StopIteration:
            return None

    agree(first, ([1], [], False), ([], [], False), ([], [], True))


class Scaled(list):
    _rank = 0

    def __init__(self, rank):
        self._rank = rank

    def insert(self, at, item):
        super().insert(at, 10 * item)

    def count(self, item):
        return -self._rank


class Doubled(dict):
    def items(self):
        return [(key, 2 * self[key]) for key in self]


def test_the_library_calls_what_a_subclass_of_a_container_adds():
    def use():
        rows, counts = [Scaled(2), Scaled(1)], Counter("a")
        bisect.insort(rows[0], 1)
        counts.update(Doubled(a=1))
        ranks = list(map(operator.attrgetter("_rank"), rows))
        return rows, counts, ranks, list(map(operator.methodcaller("count", 1), rows))

    agree(use)


@dataclasses.dataclass
class Holder:
    held: object


def test_asdict_enters_every_kind_of_dict():
    agree(lambda: dataclasses.asdict(Holder(OrderedDict(a=Holder(1)))))
    agree(lambda: dataclasses.astuple(Holder(defaultdict(int, a=Holder(1)))))


def test_an_ordered_dict_takes_an_equal_key_of_another_class():
    def rekey(table):
        table[1.0] = table.pop(1)

    agree(rekey, (OrderedDict({1: 2}),))


class Single:
    def __new__(cls):
        return super().__new__(cls)


class Interval(NamedTuple):
    low: int
    high: int

    def __len__(self):
        return self.high - self.low


def test_a_hook_that_the_library_would_pass_over_is_refused():
    assert "copying" in refusal(lambda: copy.copy(Single())).reason
    assert "`__len__`" in refusal(lambda span: span == (1, 5), Interval(1, 5)).reason
    assert "`__len__`" in refusal(lambda: Interval(1, 5) == (1, 5)).reason


@pytest.mark.parametrize(
    "ask",
    [
        lambda: isinstance(iter([1]), types.GeneratorType),
        lambda: isinstance(itertools.islice([1], 1), Generator),
        lambda: isinstance(itertools.islice([1], 1), itertools.islice),
        lambda: isinstance(queue.LifoQueue(), queue.Queue),
        lambda: hasattr(iter([1]), "close"),
    ],
)
def test_what_stands_in_for_a_built_in_does_not_pass_for_it(ask):
    assert "cannot tell" in refusal(ask).reason


def test_an_iterator_is_still_known_to_be_one():
    agree(lambda: (isinstance(iter([1]), Iterator), isinstance((n for n in [1]), Generator)))


class Broken:
    def __iter__(self):
        return [1]


def test_iter_must_be_given_an_iterator():
    agree(lambda: list(Broken()))


def test_assigning_what_a_built_in_computes_is_refused():
    def reword():
        error = StopIteration(1)
        error.args = (2,)

    assert "assigning `StopIteration.args`" in refusal(reword).reason


class Twice(dict):
    def __getitem__(self, key):
        return 2 * super().__getitem__(key)


class Row(list):
    def total(self):
        return self[0] * self.factor


def test_a_derivative_keeps_the_class_of_a_container():
    found = unboxed.grad(lambda table: table["a"] * table["a"])(Twice(a=1.0))
    assert (type(found), dict.get(found, "a")) == (Twice, 8.0)
    row = Row([2.0])
    row.factor = 3.0
    first, second = unboxed.grad(lambda rows: rows[1].total())([row, row])
    assert (first, first.factor, first is second) == ([3.0], 2.0, True)
