"""`int`, `bool` and `float`, and the builtins that work on them."""

import math
import random
from dataclasses import dataclass
from itertools import product

import pytest
from numbers_support import FLOATS, INTS, each_of, some_floats, some_ints, sweep
from oracle import agree

import unboxed

INT_PAIRS = [*product(INTS, INTS), *zip(some_ints(600), some_ints(600, 1), strict=True)]
FLOAT_PAIRS = [*product(FLOATS, FLOATS), *zip(some_floats(2000), some_floats(2000, 1), strict=True)]


def arithmetic(which, a, b):
    if which == 0:
        return a + b
    if which == 1:
        return a - b
    if which == 2:
        return a * b
    if which == 3:
        return a / b
    if which == 4:
        return a // b
    if which == 5:
        return a % b
    if which == 6:
        return divmod(a, b)
    if which == 7:
        return min(a, b), max(a, b)
    return (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * (a > b) + 32 * (a >= b)


@pytest.mark.parametrize(
    "pairs",
    [INT_PAIRS, FLOAT_PAIRS, [*product(INTS, FLOATS), *product(FLOATS, INTS)]],
    ids=["ints", "floats", "mixed"],
)
def test_arithmetic(pairs):
    sweep(arithmetic, each_of(9, pairs))


def test_shifts_powers_and_rounding_of_ints():
    def apply(which, a, n):
        if which == 0:
            return a << n
        if which == 1:
            return a >> n
        if which == 2:
            return a**n
        if which == 3:
            return round(a, n)
        if which == 4:
            return a**3
        return (a & n) ^ (a | ~n)

    sweep(apply, each_of(6, product(INTS + some_ints(20), range(-22, 68))))


def test_division_by_constants_and_methods_of_ints():
    def apply(a):
        quotients = a // 7, a % 7, a // 8, a % 8, a // -3, a % -3, a // 1, a % 1000000007
        methods = a.bit_length(), a.bit_count(), a.real, a.imag, a.numerator, a.denominator
        return quotients, divmod(a, 10), methods, a.as_integer_ratio(), a.conjugate(), round(a)

    sweep(apply, [(a,) for a in [*INTS, *some_ints(500), True, False]])


def test_one_wide_operation_is_exact():
    def apply(which, a, b, m):
        if which == 0:
            return a * b % m
        if which == 1:
            return a * b // m
        if which == 2:
            return (a + b) % m
        if which == 3:
            return (a - b) // m
        if which == 4:
            return a * b >> (m & 127)
        if which == 5:
            return a * b & m
        if which == 6:
            return (a << (b & 63)) % m
        if which == 7:
            return a * b & 0xFFFFFFFF
        if which == 8:
            return a * b < m - a, a + b == m, a * a >= b * m
        return pow(a, b, m)

    rng, values = random.Random(2), INTS + some_ints(30)
    sweep(apply, each_of(10, (rng.choices(values, k=3) for _ in range(3000))))


def test_nested_operations_are_exact_within_128_bits():
    def apply(which, a, b, c, m):
        if which == 0:
            return (a * b + c) % m
        if which == 1:
            return (a * (b >> 32) - c * c) // m
        if which == 2:
            return (a * b * c + (a << 70) - b) & 0xFFFFFFFFFF
        if which == 3:
            return ((a >> 30) * (b >> 20) * (c >> 20)) % m
        return (a + (b & 255) * (c or 0.5) - 1) % m

    rng, values = random.Random(6), INTS + some_ints(30)
    sweep(apply, each_of(5, (rng.choices(values, k=4) for _ in range(2000))))
    with pytest.raises(unboxed.IntegerOverflow):
        unboxed.jit(lambda a: a * a * a % 7)(2**50)


def test_constant_powers_of_floats_are_those_of_libm():
    def powers(which, x):
        if which == 0:
            return x**2
        if which == 1:
            return x**3.0
        if which == 2:
            return pow(x, 8)
        if which == 3:
            return x**-2
        if which == 4:
            return abs(x) ** 0.5
        if which == 5:
            return abs(x) ** -1.5
        if which == 6:
            return x**-1
        return math.pow(x, 2.5)

    rng = random.Random(3)
    awkward = [x for x in (rng.random() for _ in range(100_000)) if x**2 != x * x]
    sweep(powers, each_of(8, [(x,) for x in FLOATS + awkward + some_floats(4000)]))


def test_powers_of_floats():
    def power(a, b):
        return a**b

    sweep(power, [(a, b) for a, b in FLOAT_PAIRS if not -math.inf < a < 0 or b in (2.0, -1.0)])
    with pytest.raises(ValueError, match="complex"):
        unboxed.jit(power)(-8.0, 0.5)


def test_rounding_and_methods_of_floats():
    def apply(which, x, digits):
        if which == 0:
            return round(x)
        if which == 1:
            return round(x, digits), round(x, ndigits=2)
        if which == 2:
            return x.as_integer_ratio()
        if which == 3:
            return int(x)
        return x.is_integer(), x.real, x.imag, x.conjugate(), -x, abs(x), x < float("inf")

    rng = random.Random(4)
    values = FLOATS * 10 + some_floats(5000) + [5.0 * n for n in range(-200, 200)]
    sweep(apply, each_of(5, [(x, rng.choice((0, -1, 2, rng.randint(-4, 25)))) for x in values]))


def test_sum_rounds_as_this_version_does():
    def total(items):
        return sum(items), sum(items, 0.1), sum(iter(items), True)

    rng, pool = random.Random(5), [*FLOATS, *some_floats(200), *range(-20, 20), True, 2**53 + 1]
    lists = [[0.1, 1, True], [1e100, 1.0, -1e100], [0.1] * 10, [-0.0], []]
    sweep(total, [(items,) for items in lists + [rng.choices(pool, k=8) for _ in range(1500)]])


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
