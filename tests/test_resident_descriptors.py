"""Python's other ways to a field work on an instance in native memory, whatever interrupts them."""

import copy
import gc
import inspect
import signal
import sys

import pytest

import unboxed
from unboxed.host import home_of


class Base:
    __slots__ = ("__dict__", "inherited")


def story(decorate):
    @decorate
    class Counter(Base):
        __slots__ = ("count", "inner")

        def __init__(self, inner):
            self.inner, self.count, self.inherited, self.loose = inner, 1, 2, 3

        def total(self):
            self.count += 1
            self.loose += self.inherited
            return self.count + self.loose + (self.inner.total() if self.inner else 0)

    held_early, outer = Counter.count, Counter(inner := Counter(None))
    for step in (
        lambda: object.__getattribute__(inner, "count"),
        lambda: object.__setattr__(inner, "count", 10),
        lambda: held_early.__get__(inner),
        lambda: Base.inherited.__set__(inner, 7),
        lambda: {**object.__getattribute__(inner, "__dict__")},
        lambda: (object.__delattr__(inner, "count"), hasattr(inner, "count")),
    ):
        yield outer.total()
        assert (home_of(inner) is not None) == (decorate is unboxed.jit)
        yield repr(step())


@pytest.mark.thorough
def test_slots_and_the_dict_are_reached_through_their_descriptors():
    assert [*story(unboxed.jit)] == [*story(lambda cls: cls)]


def tally(decorate, has_slots=False):
    class Tally:
        if has_slots:
            __slots__ = ("count", "items")

        def __init__(self, count):
            self.count, self.items = count, [count]

        def bump(self):
            self.count += 1
            return self.count

    return decorate(Tally)


@pytest.mark.thorough
def test_a_dict_that_is_kept_and_a_property_that_is_added():
    def history(cls):
        kept, other = cls(1), cls(5)
        table = vars(kept)
        yield [(name, kept.bump(), dict(table)["count"]) for name in table]
        table["count"] = 50
        yield kept.bump(), other.bump(), inspect.getattr_static(other, "count"), other.bump()
        cls.count = property(lambda _: -1, lambda self, value: self.items.append(value))
        other.count = 3
        yield other.count, other.items

    assert [*history(tally(unboxed.jit))] == [*history(tally(lambda cls: cls))]


@pytest.mark.thorough
@pytest.mark.parametrize("has_slots", [False, True])
def test_no_field_is_lost_wherever_a_handler_raises(has_slots):
    def interrupt(*_):
        if armed:
            armed.clear()
            raise KeyboardInterrupt

    cls, armed = tally(unboxed.jit, has_slots), []
    tallies = [cls(count) for count in range(30)]
    counts = [each.bump() for each in tallies]
    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.0007, 0.0007)
    try:
        for _ in range(500):
            with pytest.raises(KeyboardInterrupt):
                armed.append(True)
                while armed:
                    for at, each in enumerate(tallies):
                        assert each.items == [at]
                        each.__init__(at)
                        each.count = counts[at]
                    copy.copy(tallies[0])
            assert all(each.count - at in (0, 1) for at, each in enumerate(tallies))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.thorough
def test_neither_a_finaliser_nor_a_full_stack_meets_half_an_instance():
    class Litter:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            if seen is not None:
                seen.update((tallies[0].count, tallies[-1].count))
                Litter()

    def descend(depth):
        made, _ = slotted(depth), slotted(0)
        try:
            descend(depth + 1)
        except RecursionError:
            if depth % 2:
                raise
        assert made.count == depth

    cls, slotted, seen = tally(unboxed.jit), tally(unboxed.jit, True), set()
    tallies, last = [cls(count) for count in range(3000)], slotted(7)
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    try:
        Litter()
        gc.set_threshold(5)
        vars(tallies[0])
        gc.collect()
        found, seen = seen, None
        sys.setrecursionlimit(300)
        descend(0)
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)
    assert found == {0, 2999} and copy.copy(last).count == 7
