"""What `benchmarks.interfaces` calls. With `UNBOXED_DISABLE=1` it is all plain Python."""

import functools

import numpy as np

import unboxed
from unboxed import jit, simd

TABLE: list[int] = []
calls = 0


@jit
def scale(x, factor=2, *, shift=0):
    return x * factor + shift


@jit
def total(*numbers):
    return sum(numbers)


@jit
def apply(function, x):
    return function(x)


def double(x):
    return 2 * x


@jit
def checked(x):
    if x < 0:
        raise ValueError("negative")
    return x


def failure_of(function, x):
    try:
        return function(x)
    except ValueError as error:
        return error.args


class Counter:
    def __init__(self):
        self.count = 0

    @jit
    def add(self, amount):
        self.count += amount
        return amount


@jit
class Stock:
    def __init__(self, size: int):
        self.prices = [float(at) for at in range(size)]
        self.sold = 0

    def price(self, at):
        return self.prices[at]

    def __getitem__(self, at):
        return self.prices[at]

    def value(self):
        return sum(price * 1.5 for price in self.prices)


@jit
def first_price(stock):
    return stock.prices[0]


@jit
def squares(size):
    for number in range(size):
        yield number * number


@jit
def adder(amount):
    return lambda x: x + amount


@jit
def count_call():
    global calls
    calls += 1


@jit
def look_up(at):
    return TABLE[at]


@functools.cache
def triangle(n):
    return n * (n + 1) // 2


@jit
def cached(n):
    return triangle(n)


@unboxed.python
def interpreted(x: int) -> int:
    return x + 1


@jit
def call_back(times):
    result = 0
    for _ in range(times):
        result = interpreted(result)
    return result


def bowl(x):
    return x * x + 3.0 * x


def energy(values):
    result = 0.0
    for at in range(len(values)):
        result += values[at] * values[at]
    return result


def residuals(line, values):
    return np.array([line[0] * value + line[1] * line[1] for value in values])


def misfit(line, values):
    return energy(residuals(line, values))


slope, forces = unboxed.grad(bowl), unboxed.grad(energy)
jacobian, curvature = unboxed.jacfwd(residuals), unboxed.hessian(misfit)


@jit(nogil=True)
def energy_without_gil(values):
    return energy(values)


@jit
def count_large(values):
    count = 0
    for at in range(0, len(values), 8):
        lanes = simd.load(values, at, mask=simd.arange(8) + at < len(values))
        count += (lanes > 9.0).sum()
    return count


def count_large_in_turn(values):
    return sum(value > 9.0 for value in values)


def halve(at, source, target):
    target[at] = source[at] / 2


def halve_all(source, target):
    for at in range(len(source)):
        halve(at, source, target)


def inputs(size):
    TABLE[:] = range(size)
    for n in range(size):
        triangle(n)
    return {
        "size": size,
        "counter": Counter(),
        "stock": Stock(size),
        "add_one": adder(1),
        "values": np.arange(float(size)),
        "line": np.array([0.5, 2.0]),
        "halves": np.zeros(size),
    }
