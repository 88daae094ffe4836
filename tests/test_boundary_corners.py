"""Data that a plain copy across the boundary would lose, duplicate or leak."""

import abc
import contextlib
import gc
import signal
import sys
import weakref
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import agree, refusal

import unboxed


class Plain:
    def __init__(self):
        self.x = 1


def test_a_returned_generator_lets_go_of_its_arguments():
    @unboxed.jit
    def items(a):
        yield from a

    a = np.ones(3)
    list(items(a))
    gc.collect()
    before = sys.getrefcount(a)
    for _ in range(20):
        list(items(a))
        next(items(a))
    gc.collect()
    assert sys.getrefcount(a) <= before


def test_defaults_and_code_are_those_of_the_function():
    @unboxed.jit
    def f(y=1, *, z=2):
        return y, z

    assert f() == (1, 2)
    f.__defaults__, f.__kwdefaults__ = (8,), {"z": 9}
    assert f() == (8, 9)
    f.__code__ = (lambda y, *, z: y + z).__code__
    assert f() == 17


@dataclass(frozen=True)
class Frozen:
    n: int


class Pair(namedtuple("Pair", "a b")):
    pass


@dataclass(frozen=True)
class Unit:
    scale: int


METRE = Unit(1)
object.__setattr__(METRE, "symbol", "m")


def test_values_keep_attributes_besides_their_fields():
    @unboxed.jit
    def turn(a, b):
        a.reverse()
        b.reverse()
        return METRE

    frozen, pairs = [Frozen(1), Frozen(2)], [Pair(1, 2), Pair(3, 4)]
    object.__setattr__(frozen[1], "extra", 5)
    pairs[1].extra = 6
    assert turn(frozen, pairs).symbol == "m"
    assert (frozen[0].extra, pairs[0].extra) == (5, 6)


def test_a_dict_of_attributes_is_never_changed_in_two_copies():
    @unboxed.jit
    def write(a, b, tables):
        a.x = 5
        return b.x + tables[0]["x"]

    a, b = Plain(), Plain()
    held = vars(a)
    assert write(a, a, [{"x": 1}]) == 6 and held == {"x": 5}
    with pytest.raises(TypeError, match="__dict__"):
        write(a, b, [held])
    b.__dict__ = held
    with pytest.raises(TypeError, match="__dict__"):
        write(a, b, [{"x": 1}])
    assert unboxed.jit(lambda a, b, table: a.x + b.x + table["x"])(a, b, held) == 15


def test_a_weak_reference_lives_while_another_instance_holds_its_object():
    @unboxed.jit
    class Link:
        def link(self, other):
            self.next = other

    a, b = Link(), Link()
    a.link(b)
    watch = weakref.ref(b)
    del b
    assert watch() is a.next
    a.link(Link())
    del a
    gc.collect()
    assert watch() is None


store = []


@unboxed.python
def keep(items) -> None:
    store[:] = [items]


@unboxed.python
def fetch() -> list[int]:
    return store[0]


class Counter:
    count = 1
    label: str | None

    def __init__(self):
        self.label = None

    @unboxed.python
    def step(self, spoil) -> int:
        self.count += 1
        self.label = b"" if spoil == 1 else "stepped"
        return 0.5 if spoil == 2 else 0


class Coded(KeyError):
    def __init__(self, text, code):
        super().__init__(text, code)
        self.code = code
        self.parts = []


@unboxed.python
def fail(system) -> int:
    raise OSError(2, "gone") if system else Coded("a", 3)


def meet_python(counter, spoil):
    mine = [1]
    keep(mine)
    fetch().append(3)
    counter.step(spoil)
    try:
        fail(False)
    except Coded as error:
        coded = error.args, error.parts if spoil == 3 else error.code
    try:
        fail(True)
    except OSError as error:
        number = error.errno
    return mine, counter.count, counter.label, coded, number


def test_what_python_leaves_is_read_back_or_named():
    agree(meet_python, (Counter(), 0))
    compiled = unboxed.jit(meet_python)
    for spoil, message in (
        (1, r"`bytes` in `Counter.label`, where compiled code expects `None` or `str`"),
        (2, r"`float` in the result of `Counter.step`, where compiled code expects `int`"),
        (3, "cannot read `parts`"),
    ):
        with pytest.raises(TypeError, match=message):
            compiled(Counter(), spoil)


stop = False


def test_a_loop_that_waits_for_a_handlers_flag_ends():
    @unboxed.jit
    def spin(n, owner):
        while not (stop or owner.x) and n:
            n = n * 5 % 1_000_003
        return n

    owner = Plain()
    before = signal.getsignal(signal.SIGVTALRM)
    try:
        # The global is compiled in at first, and is read on each call once it has been rebound.
        for table, name in ((globals(), "stop"), (vars(owner), "x"), (globals(), "stop")):
            owner.x = globals()["stop"] = False
            spin(0, owner)
            signal.signal(signal.SIGVTALRM, lambda *_, t=table, n=name: t.update({n: True}))
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            with pytest.raises(RuntimeError, match="signal handler"):
                spin(1, owner)
            assert spin(1, owner) == 1
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_a_class_may_be_renamed_or_registered_after_compiling():
    class Base(abc.ABC):  # noqa: B024
        pass

    class Thing:
        pass

    compiled = unboxed.jit(lambda a: (isinstance(a, Base), type(a).__name__))
    assert compiled(Thing()) == (False, "Thing")
    Base.register(Thing)
    assert compiled(Thing()) == (True, "Thing")
    Thing.__name__ = "Renamed"
    assert compiled(Thing()) == (True, "Renamed")


written = [0]


class Tee:
    def write(self, text):
        written[0] += len(text)


def test_a_stream_that_shares_globals_sees_them_and_is_seen():
    @unboxed.jit
    def report():
        written[:] = [100, 5]
        print("x")
        written[0] += 10

    report()
    assert written == [110, 5]
    with contextlib.redirect_stdout(Tee()):
        report()
    assert written == [112, 5]


def test_arguments_that_cannot_cross_are_told_what_to_be():
    for value, fix in (
        (iter([1]), "list(...)"),
        ({}.values(), "list(...)"),
        ((n for n in ()), "list(...)"),
        (memoryview(b"abcd").cast("B", (2, 2)), "asarray"),
        ([].append, "lambda"),
    ):
        assert fix in refusal(lambda x: x, value).fix
