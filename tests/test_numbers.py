"""The limits of `int` and `float`, and the builtins that work on numbers of any class."""

from dataclasses import dataclass

import pytest
from oracle import agree

import unboxed


def test_nested_operations_overflow_beyond_128_bits():
    with pytest.raises(unboxed.IntegerOverflow):
        unboxed.jit(lambda a: a * a * a % 7)(2**50)


def test_a_complex_power_of_floats_is_an_error():
    with pytest.raises(ValueError, match="complex"):
        unboxed.jit(lambda a, b: a**b)(-8.0, 0.5)


@dataclass
class Number:
    value: object

    def __index__(self):
        return self.value

    def __round__(self, digits=None):
        return digits

    def __pow__(self, exponent, modulus=None):
        return exponent, modulus

    def __divmod__(self, other):
        return other


def test_builtins_use_special_methods():
    def apply(n):
        return round(n), round(n, 2), pow(n, 2), pow(n, 2, 5), divmod(n, 3), int(n), float(n)

    agree(apply, (Number(2.5),), (Number(3),), (None,))


def test_map_and_filter():
    def apply(items):
        halves = map(lambda a, b: a / b, range(9), items)
        found = []
        for _ in range(len(items) + 1):
            try:
                found.append(next(halves, None))
            except ZeroDivisionError:
                found.append(-1)
        odd = filter(lambda n: n % 2, map(abs, items))
        return found, list(odd), list(filter(None, items)), sum(map(int, "123"))

    agree(apply, ([1, 0, -3, 4],), ([],))


def test_a_map_can_be_returned():
    squares = unboxed.jit(lambda n: map(lambda k: k * k, filter(None, range(n))))
    assert list(squares(4)) == [1, 4, 9]


def test_stop_iteration_ends_a_map():
    def apply(items):
        source = iter(items)
        return list(map(lambda n: n + next(source), range(5)))

    agree(apply, ([1, 2],))
