"""Corners of the language's protocols, and the modules that lean on CPython."""

import copy
import operator
import re
import struct
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from oracle import agree, refusal

import unboxed

pytestmark = pytest.mark.thorough


def guarded(log):
    try:
        yield 1
        yield 2
    finally:
        log.append("closed")


def passing_on(log):
    for item in guarded(log):  # noqa: UP028
        yield item


def test_a_generator_cleans_up_when_it_is_left():
    def use(log):
        for item in guarded(log):
            log.append(item)
            break
        held = guarded(log)
        log.append(next(held))
        held.close()
        try:
            for item in passing_on(log):
                log.append(1 // (item - 1))
        except ZeroDivisionError:
            log.append("caught")
        return list(guarded(log)), len(log)

    agree(use, ([],))
    with pytest.raises(NotImplementedError, match="dropped"):
        unboxed.jit(lambda log: next(guarded(log)))([])


class Stack(list):
    def peek(self):
        return self[-1]


class Tally(dict):
    def __missing__(self, key):
        return 0


def test_subclasses_of_containers_cross_the_boundary():
    def change(stack, tally):
        stack.append(2.5)
        stack.name += "!"
        tally["b"] += 1
        made = Stack([stack])
        made.table = Tally(inner=tally)
        return made

    stack, tally = Stack([1]), Tally(a=1)
    stack.name = "s"
    made = unboxed.jit(change)(stack, tally)
    assert (stack, stack.name, tally) == ([1, 2.5], "s!", {"a": 1, "b": 1})
    assert (type(made), type(made.table)) == (Stack, Tally)
    assert made.peek() is stack and made.table["inner"] is tally


class Opaque:
    __iter__ = __contains__ = __reversed__ = None

    def __len__(self):
        return 1

    def __getitem__(self, at):
        return [1][at]


class Base:
    @property
    def size(self):
        return self._size

    @size.setter
    def size(self, size):
        self._size = size


class Doubling(Base):
    @Base.size.setter
    def size(self, size):
        Base.size.fset(self, 2 * size)


def gather(a, /, b=2, *rest, **named):
    return a, b, rest, named


def test_rare_forms():
    def use(how, items):
        if how < 3:
            thing = Opaque()
            return list(thing) if how == 0 else 1 in thing if how == 1 else list(reversed(thing))
        if how == 3:
            return gather(*items, a=5)
        if how == 4:
            return gather(*items, b=5)
        doubled = Doubling()
        doubled.size = operator.length_hint(items)
        try:
            int("x")
        except ValueError as error:
            return doubled.size, getattr(error, "code", 5), Doubling.__mro__

    agree(use, *((how, items) for how in range(6) for items in ([1], [1, 2, 3])))


def test_a_format_of_struct_may_be_made_when_running():
    def use(numbers):
        data = struct.pack(f"<{len(numbers)}h", *numbers)
        return struct.unpack(f"{len(data)}B", data), struct.unpack_from(
            f"{len(data) - 1}s", data, 1
        )

    agree(use, ([1, -2],), ([1 << 20],), ([],))


WORD = re.compile(r"(?P<letter>\w)(\d+)(x)?")


def test_regular_expressions():
    def use(text, start):
        found = WORD.search(text, 1)
        return (
            (found and (found[2], found.groups(), found.span(), found.groupdict(), repr(found))),
            (
                re.findall(r"\d+", text),
                WORD.findall(text),
                re.findall(start + "(.)(.)", text, re.I),
            ),
            (re.split("( )|x", text), re.subn(r"(\d)", r"\1!", text, count=2)),
            re.sub(r"\d*", lambda match: str(len(match.group())), text),
        )

    agree(use, ("a1 B22 c333", "b"), ("", "b"), ("é7", "("))


class Spot:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __eq__(self, other):
        return self.__dict__ == other.__dict__

    def __repr__(self):
        return ", ".join(f"{name}={value!r}" for name, value in vars(self).items())


def test_an_objects_dict_can_be_read():
    def use(spot):
        spot.z = None
        return spot == Spot(1, "y"), repr(spot), Spot(**vars(Spot(2, 3.5))), "z" in vars(spot)

    turned = Spot(1, "y")
    del turned.x
    turned.x = 1
    agree(use, (Spot(1, "y"),), (turned,))
    assert "only be read" in refusal(lambda spot: vars(spot).update(x=2), turned).reason


def test_a_simple_namespace_is_a_plain_object():
    def use(given):
        given.rate *= 2
        made = SimpleNamespace(rate=given.rate, steps=[given])
        made.steps.append(memoryview(b"abc")[1:] == b"bc")
        return made, repr(made), made != given, copy.copy(given) == given

    agree(use, (SimpleNamespace(rate=0.5, name="a"),))


class Kept:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, owner, cls=None):
        return getattr(owner, self.name)

    def __set__(self, owner, value):
        setattr(owner, self.name, value)


class Visitor:
    depth = Kept()

    def __init__(self, **settings):
        for name, value in settings.items():
            setattr(self, name, value)

    def visit(self, node):
        return getattr(self, f"visit_{type(node).__name__}", lambda _: self.otherwise)(node)

    def visit_int(self, node):
        return node + self.depth


def test_names_that_are_made_when_running():
    agree(lambda nodes: [Visitor(otherwise=0, depth=1).visit(n) for n in nodes], ([1, "a"],))


class Cached:
    def __init__(self, rows):
        self.rows, self.scratch = rows, [0]

    def __deepcopy__(self, memo):
        memo[id(self)] = made = Cached(None)
        made.rows = copy.deepcopy(self.rows, memo)
        return made


def test_a_class_may_copy_itself():
    def use(size):
        one = Cached([[size]])
        one.rows.append(one)
        one.scratch.append(1)
        a, b, row = copy.deepcopy((one, one, one.rows[0]))
        return a is b is a.rows[1], a.rows[0] is row, row is one.rows[0], a.scratch

    agree(use, (3,))


@dataclass
class Pair:
    x: int
    y: int


@pytest.mark.skipif(not hasattr(copy, "replace"), reason="it came with Python 3.13")
def test_copy_replace():
    agree(lambda old: copy.replace(old, y=2.5), (Pair(1, 2),), (namedtuple("Row", "y")(1),), (1,))
