"""Values whose identity or lifetime shows, though compiled code holds only a copy."""

import enum
import functools
import math
import sys
from dataclasses import dataclass

import pytest
from oracle import agree

import unboxed


@dataclass(frozen=True)
class Point:
    x: float
    y: float


def test_frozen_dataclasses_that_hold_a_nan_are_not_guessed_to_be_distinct():
    def equal(a, b):
        return a == b

    odd = Point(math.nan, 1.0)
    agree(equal, (odd, Point(math.nan, 2.0)), (odd, Point(1.0, 1.0)), (Point(1.0, 2.0),) * 2)
    with pytest.raises(NotImplementedError, match="one object"):
        unboxed.jit(equal)(odd, odd)


@dataclass
class Reading:
    value: float


@pytest.mark.thorough
def test_other_dataclasses_that_hold_one_nan():
    def equal(a, b):
        return a == b

    odd, other = Reading(math.nan), Reading(math.nan)
    agree(equal, (odd, odd), (odd, Reading(1.0)))
    if odd == other:  # before 3.13
        with pytest.raises(NotImplementedError, match="one object"):
            unboxed.jit(equal)(odd, other)
    else:
        agree(equal, (odd, other))


@pytest.mark.thorough
def test_an_array_is_found_in_a_list_by_its_identity():
    np = pytest.importorskip("numpy")
    agree(lambda a: (a in [a], [a, a + 1].index(a), (a, 1) == (a, 1)), (np.zeros(3),))


@pytest.mark.thorough
def test_an_attribute_that_is_made_for_the_asking_outlives_its_conversion():
    @dataclass(frozen=True)
    class Span:
        ends: tuple

    span = Span((1, 2))
    object.__delattr__(span, "ends")
    Span.ends = property(lambda _: (str(10**30), [float(n) for n in range(300)]))
    assert unboxed.jit(lambda span: span.ends)(span) == span.ends


class Hidden:
    def __init__(self):
        self.__bytes__ = self.__reversed__ = self.__float__ = self.__floor__ = lambda: None

    def __bytes__(self):
        return b"a"

    def __reversed__(self):
        return iter([1])

    def __float__(self):
        return 2.5

    def __floor__(self):
        return 3


@pytest.mark.thorough
def test_an_attribute_does_not_hide_a_special_method():
    def asked():
        it = Hidden()
        return bytes(it), [*reversed(it)], float(it), math.floor(it), math.floor(2.5), pow(2, 3, 5)

    agree(asked)


class Access(enum.Flag):
    READ = 1
    WRITE = 2


@pytest.mark.thorough
def test_a_flag_class_holds_its_members():
    agree(lambda n: (Access(1) in Access, [*iter(Access)], n in Access), (1,), (3,), (8,), ("r",))


@pytest.mark.skipif(sys.version_info < (3, 14), reason="it is new in 3.14")
def test_a_placeholder_is_filled_in():
    gap = functools.Placeholder
    known = functools.partial(pow, gap, 2)

    def filled(n):
        return known(n), functools.partial(max, gap, gap, 3)(n, 1, 2)

    agree(filled, (5,))
    agree(lambda: known())
