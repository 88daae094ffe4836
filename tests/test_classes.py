import abc
import collections
import dataclasses
import functools
import heapq
import numbers
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

import pytest
from oracle import agree

import unboxed

T = TypeVar("T")


@dataclass(order=True, slots=True, unsafe_hash=True)
class Job:
    made: ClassVar[int] = 0
    rank: int
    scale: InitVar[int] = 1
    _: KW_ONLY
    tags: list = field(default_factory=list, compare=False)
    cost: int = field(init=False, repr=False)

    def __post_init__(self, scale):
        self.cost = self.rank * scale


@dataclass(frozen=True)
class Ratio:
    top: int
    bottom: int = 1

    def __post_init__(self):
        if self.bottom < 0:
            object.__setattr__(self, "top", -self.top)
            object.__setattr__(self, "bottom", -self.bottom)


@dataclass
class Ring:
    value: int
    after: "Ring | None" = None


def test_dataclass_options():
    def use(rank):
        job, ratio, ring = Job(rank, 3, tags=["a"]), Ratio(rank, -2), Ring(1)
        ring.after = Ring(2, ring)
        other = dataclasses.replace(job, rank=2, scale=5)
        tests = job < other, job == other, {job: 1}.get(Job(rank)), ratio == Ratio(-rank, 2)
        return repr(job), other.cost, other.tags is job.tags, tests, repr(ring), repr(ratio)

    agree(use, (1,), (2,))


def test_dataclasses_as_tuples_and_dicts():
    def use(job):
        rings = Ring(1, None)
        return dataclasses.astuple(job), dataclasses.asdict(Ratio(1)), dataclasses.asdict(rings)

    agree(use, (Job(1, tags=[Ratio(1, 2), (3, 4.0)]),))


class Span(NamedTuple):
    start: int
    stop: float = 9.5

    def size(self):
        return self.stop - self.start


class Tree(NamedTuple):
    value: int
    left: "Tree | None" = None


Pair = collections.namedtuple("Pair", "a b", defaults=["b"])


def test_named_tuples():
    def use(span, items):
        start, stop = moved = span._replace(start=2)
        made = Pair._make(items), Pair(1), Span._fields, span._asdict()
        return (
            repr(moved),
            start + stop,
            span.size(),
            span[-1],
            span < moved,
            span == (1, 9.5),
            made,
        )

    agree(use, (Span(1), [1, 2]), (Span(3, 4.0), [1, 2, 3]))


def test_recursive_named_tuples():
    def use(depth):
        tree = Tree(0)
        for value in range(depth):
            tree = Tree(value, tree)
        value, left = tree
        return tree, repr(tree), left, len(tree), tree[0], tree == Tree(0), (0, None) == tree

    agree(use, (0,), (3,))


class Positive:
    def __get__(self, owner, cls):
        return owner._size

    def __set__(self, owner, value):
        if value <= 0:
            raise ValueError("not positive")
        owner._size = value


@functools.total_ordering
class Shape(abc.ABC):
    count = 0
    size = Positive()

    def __init__(self, size):
        self.size = size
        Shape.count += 1

    @abc.abstractmethod
    def area(self): ...

    @classmethod
    def unit(cls):
        return cls(cls.one())

    @staticmethod
    def one():
        return 1

    @property
    def double(self):
        return 2 * self.size

    @double.setter
    def double(self, value):
        self.size = value // 2

    @functools.cached_property
    def first_area(self):
        return self.area()

    def __eq__(self, other):
        return self.area() == other.area()

    def __lt__(self, other):
        return self.area() < other.area()


class Square(Shape):
    def __init__(self, size):
        if size > 100:
            size = 100
        super().__init__(size)

    def area(self):
        return self.size**2


def test_members_of_classes():
    def use(size):
        before, square = Shape.count, Square(size)
        first = square.first_area
        square.double = 6
        orders = square >= Square.unit(), square <= Square(3), square > Square(9)
        return first, square.first_area, square.double, orders, Shape.count - before

    agree(use, (2,), (200,), (0,))
    agree(lambda: Shape(1))


class Slotted:
    __slots__ = ("a", "b")

    def __init__(self):
        self.a = 1


class Proxy:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


def test_slots_and_missing_attributes():
    def use(step):
        slotted = Slotted()
        if step == 1:
            slotted.c = 1
        if step > 1:
            slotted.b = step
        if step == 3:
            del slotted.a
        return Proxy(slotted).b, hasattr(slotted, "a"), getattr(slotted, "a", None)

    agree(use, (0,), (1,), (2,), (3,))


class Box(Generic[T]):
    def __init__(self, item: T):
        self.item = item


Ident = typing.NewType("Ident", int)


class Movie(typing.TypedDict):
    year: int


def test_typing_never_converts():
    def use(n):
        number, text = Box[int](n), Box("s")
        either = isinstance(n, typing.Union[int, str])  # noqa: UP007
        return number.item + 1, text.item + "!", typing.cast(list[str], Ident(n)), either

    agree(use, (1.5,))
    agree(lambda: Movie(year=1))


@typing.runtime_checkable
class Measured(Protocol):
    b: int


class Squares(Sequence):
    def __len__(self):
        return 4

    def __getitem__(self, at):
        if at >= 4:
            raise IndexError(at)
        return at * at


def test_abstract_classes():
    def kinds(value):
        abstract = isinstance(value, Iterable), isinstance(value, Mapping | numbers.Real)
        return abstract, isinstance(value, Measured), isinstance(value, typing.SupportsInt)

    def use():
        full = Slotted()
        full.b = 2
        found = [
            kinds(value) for value in [1, 2.5, "s", [1], {1: 2}, None, Slotted(), full, Crate()]
        ]
        return found, [*Squares()], 4 in Squares()

    agree(use)


def test_tests_of_type_narrow():
    def use(values):
        total = 0
        for value in values:
            if type(value) is Ratio:
                total += value.top
            elif type(value) == str:  # noqa: E721
                total += len(value)
            elif type(value) in (int, float):
                total += value
            elif callable(value):
                total += value(-1)
        return total

    agree(use, ([Ratio(3), "abc", 2, 0.5, True, None, abs],))


class Link:
    def __init__(self, always, sometimes):
        self.always = [always]
        if sometimes:
            self.sometimes = [sometimes]


def test_only_a_field_that_may_be_unset_is_checked():
    def always(links):
        return links[0].always

    def sometimes(links):
        return links[0].sometimes

    links = [Link(1, 0), Link(1, 2)]
    assert "AttributeError" not in unboxed.code(always, links, stage="ir")
    assert "!nonnull" in unboxed.code(always, links, stage="llvm")
    assert "AttributeError" in unboxed.code(sometimes, links, stage="ir")
    agree(sometimes, (links,), (links[::-1],))
    agree(lambda n: Link(1, n).sometimes, (0,), (1,))


class ReadsThroughFallback:
    def __init__(self):
        self.first = self.anything
        self.second = [1]

    def __getattr__(self, name):
        return [0] if name == "second" else self.second


class ReadsThroughBase:
    def __init__(self):
        self.text = self.__str__()
        self.name = "late"

    def __repr__(self):
        return self.name


class Escapes:
    def __init__(self, seen, fails):
        seen.append(self)
        self._args = [1 // fails]


def test_fields_that_are_read_before_the_constructor_sets_them():
    def use(which):
        if which == 0:
            return ReadsThroughFallback().first
        if which == 1:
            return ReadsThroughBase().text
        seen = []
        try:
            Escapes(seen, which - 2)
        except ZeroDivisionError:
            seen.append(None)
        return seen[0]._args

    agree(use, (0,), (1,), (2,), (3,))


class Visitor:
    def __init__(self):
        self.left = self.right = 0

    def visit(self, node):
        return getattr(self, "visit_" + type(node).__name__)(node)

    def visit_int(self, node):
        side = "left" if node < 0 else "right"
        setattr(self, side, getattr(self, side) + node)

    def visit_list(self, node):
        for part in node:
            self.visit(part)


def test_attribute_names_that_are_known_only_when_running():
    def use(tree):
        visitor = Visitor()
        visitor.visit(tree)
        return visitor.left, visitor.right

    agree(use, ([1, [-2, [3]], -4],))
    with pytest.raises(AttributeError):
        unboxed.jit(use)([1.5])


class Interned:
    table: ClassVar[dict] = {}

    def __new__(cls, key):
        if key not in cls.table:
            cls.table[key] = super().__new__(cls)
        return cls.table[key]

    def __init__(self, key):
        self.key = key

    def __setattr__(self, name, value):
        super().__setattr__(name, 2 * value)


def test_new_and_setattr():
    def use(key):
        Interned.table.clear()
        bare = object.__new__(Link)
        return Interned(key) is Interned(key), Interned(key).key, hasattr(bare, "always")

    agree(use, (2,))


class Pile(list):
    def __init__(self, name, items=()):
        super().__init__(items)
        self.name, self._size = name, "mine"

    def append(self, item):
        super().append(2 * item)


class Tally(dict):
    def __missing__(self, key):
        return len(self)


def test_subclasses_of_containers():
    def use(items):
        pile, tally = Pile("p", items), Tally(a=5)
        pile.append(4)
        pile += [1]
        heapq.heappush(pile, 0)
        tally["b"] += 1
        whole = repr(pile), sorted(pile), [9] + pile, pile == items, pile[1:], dict(tally)  # noqa: RUF005
        return whole, pile.name, pile._size, [*tally.items()], tally.get("c"), tally["c"]

    agree(use, ([3, 7],))
    agree(len_of, (Tally(),))


def len_of(sized):
    return len(sized)


class Crate(Measured):
    b = 2


def test_identity_in_a_union_that_also_holds_numbers():
    def use(at):
        slots = [0, [1], [1]]
        return slots[at] is slots[1], slots[at] is slots[at]

    agree(use, (1,), (2,))
    with pytest.raises(NotImplementedError, match="no identity"):
        unboxed.jit(use)(0)


class Dial:
    level = 1

    def __init__(self):
        self.level = 2


def test_a_property_that_is_added_later_hides_the_field(monkeypatch):
    compiled, dial = unboxed.jit(lambda dial: dial.level), Dial()
    assert compiled(dial) == 2
    monkeypatch.setattr(Dial, "level", property(lambda _: 77))
    assert compiled(dial) == 77
