"""Each kind of program that compiles has the right derivative."""

import ctypes
import heapq
import math
from collections import deque
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pytest
from slopes import check, close, differences

import unboxed
from unboxed import simd

POINTS = [0.7, -1.3, 0.4, 2.1], [1.9, 0.2, -0.6, 0.3]


def loops_of_any_length(x):
    before = x[0] * x[1]
    y, total = x[2], 0  # an int at first
    while abs(y) < 50.0:
        y = y * 1.7 + x[3] * x[3]
        total += math.sin(y) * x[0]
    best = -math.inf
    for i in range(len(x)):
        if x[i] < 0.0:
            continue
        if x[i] * x[i - 1] > best:
            best = x[i] * x[i - 1]
    for i in range(10**15):
        for j in range(len(x)):
            if total > 3.0 + i * x[j]:
                break
            total = total * 0.5 + abs(x[j]) + 1.0
        else:
            continue
        return before * total + best


def overwritten_arrays(x):
    v, w = x.copy(), np.ones(len(x))
    for turn in range(3):
        for i in range(len(v)):
            v[i] = v[i] * x[turn]
            w[i] *= v[i - 1]
        v[1:] += w[:-1]
        v, w = w[::-1], v
    grid = np.zeros((2, 4))
    grid[0], grid[1, ::2] = v, w[:2]
    x[0] = x[1] * x[0]
    return np.sin(grid.T).sum() + x[0]


def power(x, n):
    if n == 0:
        return 1
    half = power(x, n // 2)
    return half * half * x if n % 2 else half * half


@dataclass
class Branch:
    weight: float
    children: list = field(default_factory=list)

    def total(self):
        self.weight *= 0.9
        return self.weight * sum(child.total() for child in self.children) + math.cos(self.weight)


def recursion(x):
    leaf = Branch(x[3])
    tree = Branch(x[0], [Branch(x[1], [leaf, leaf]), Branch(x[2]), leaf])
    return power(x[0], 5) + tree.total() * tree.total()


class Found(Exception):
    def __init__(self, value):
        self.value = value


def risky(cells, x):
    cells[0] *= x
    if x > 1.0:
        raise Found(cells[0] * x)
    cells[1] += math.sqrt(x) * cells[0]
    return cells[1]


def exceptions(x):
    cells, total = [x[0], x[1]], 0.0
    for value in x:
        try:
            total += risky(cells, value)
        except ValueError:
            total *= cells[0]
        except Found as found:
            total += found.value * total
        finally:
            cells[1] *= 1.5
    return total + cells[1]


def containers(x):
    items, table, queue = [], {"none": 0}, deque()
    for at, value in enumerate(x):
        items.append(value * at)
        items.insert(0, items[-1] * value)
        table[str(at % 2)] = table.get(str(at % 2), 1.0) * value
        queue.appendleft((value, at))
    items.sort()
    heap = [a * b for a, b in queue]
    heapq.heapify(heap)
    del items[2]
    return items.pop() * sum(table.values()) + items[1] + heapq.heappop(heap) * max(items[::2])


class Shape(Protocol):
    def area(self) -> float: ...


@dataclass(frozen=True)
class Disc:
    radius: float

    def area(self):
        return math.pi * self.radius**2


@dataclass(frozen=True)
class Polygon:
    sides: int
    lengths: np.ndarray

    def area(self):
        return self.lengths[0] * self.lengths[1] * self.sides


class Group:
    def __init__(self, shapes, scale=None):
        self.shapes, self.scale = shapes, scale

    def area(self):
        inner = sum(shape.area() for shape in self.shapes)
        return inner if self.scale is None else inner * self.scale


def unions_and_protocols(x):
    shapes = [Disc(x[0]), Polygon(3, x[1:]), Disc(2), Group([Disc(x[3])], x[2])]
    shapes.append(Group(shapes[:2]))
    shapes[0] = Polygon(4, x * x)
    return math.prod(shape.area() for shape in shapes)


def smoothed(values, rate):
    level = 0.0
    for value in values:
        for _ in range(2):
            level += rate * (value - level)
            rate = (yield level) or rate


def closures_and_generators(x):
    total = x[0]

    def gather(value):
        nonlocal total
        total = math.tanh(total * value) + value

    streams = [smoothed(x, x[2]), smoothed(x[::-1], 0.5)]
    for a, b in zip(*streams, strict=True):
        gather(a * b)
    scalers = [lambda v, k=k: v * k for k in x]
    return sum(scale(total) for scale in scalers)


class Body(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int), ("mass", ctypes.c_double), ("at", ctypes.c_double * 2))


RECORD = np.dtype([("count", "i4"), ("mass", "f8")])


def records(x):
    bodies, rows = (Body * 2)(), np.zeros(2, RECORD)
    for at, value in enumerate(x):
        body = bodies[at % 2]
        body.count += 1
        body.mass += value * body.count
        body.at[at // 2] = body.mass * value
        rows[at % 2]["count"] += 2
        rows[at % 2]["mass"] += body.mass * rows[at % 2]["count"]
    return bodies[0].at[1] * bodies[1].mass + rows["mass"].prod()


def masked_gather_and_scatter(x):
    index, out = np.array([3, 0, 0, 2, 3]), np.ones(4)
    for i in range(len(index)):
        if x[index[i]] > 0.25:
            out[index[i - 1]] += x[index[i]] * out[index[i]]
    out[index[:2]] = x[x > -1.0].sum()
    return (out[index] ** 2).sum()


def parallel(x):
    out, total = np.empty(40), 0.0
    for i in unboxed.prange(40):
        out[i] = math.sin(i * x[i % 4])
        total += out[i] * x[0]
    return total * out[7]


def array_expressions(x):
    m = np.outer(x, x[::-1]) + np.eye(4)
    y = np.tanh(m @ x) * np.exp(-x) / (1 + x**2)
    z = np.where(x > 0.0, np.sqrt(np.abs(x)), np.maximum(y, -0.1))
    spread = np.concatenate((np.cumsum(y), np.sort(z), np.diff(x))).std()
    return np.linalg.norm(m.mean(axis=0)) + z.dot(y) + m.max() + spread + np.logaddexp(x, y).min()


def vectors(x):
    out = np.zeros(4)
    lanes = simd.load(x, 0, width=4)
    simd.store(out, 0, lanes * lanes, mask=lanes > 0.25)
    return out[0] * out[3] + (lanes * simd.load(out, 0, width=4)).sum()


def complex_numbers(x):
    z = complex(x[0], x[1])
    return abs(z * z + complex(x[2], x[3]) / z)


QUICK = [loops_of_any_length, recursion, exceptions, unions_and_protocols]
SLOW = [containers, closures_and_generators, records, masked_gather_and_scatter, parallel]
SLOW += [overwritten_arrays, array_expressions, vectors, complex_numbers]


@pytest.mark.parametrize("program", QUICK)
def test_reverse_mode(program):
    check(program, *POINTS)


@pytest.mark.thorough
@pytest.mark.parametrize("program", QUICK + SLOW)
def test_both_modes(program):
    check(program, *POINTS, forward=True)


@pytest.mark.thorough
def test_lanes_are_added_in_the_same_order_under_a_derivative():
    def total(x):
        return simd.load(x, 0, width=3).sum()

    x = np.array([1e16, 1.0, -1e16])
    assert unboxed.value_and_grad(total)(x)[0] == total(x) == 1.0


def every_function_of_math(x):
    a, b = x
    return np.array([
        math.sin(a), math.cos(a), math.tan(a), math.asin(a), math.acos(a), math.atan(b),
        math.sinh(b), math.cosh(b), math.tanh(b), math.asinh(b), math.acosh(b), math.atanh(a),
        math.exp(a), math.exp2(a), math.expm1(a), math.log(b), math.log(b, a), math.log2(b),
        math.log10(b), math.log1p(a), math.sqrt(b), math.cbrt(-b), math.pow(a, b), math.erf(a),
        math.erfc(a), math.gamma(b), math.gamma(-a), math.lgamma(b), math.lgamma(-a),
        math.atan2(a, b), math.hypot(a, b, a), math.dist([a, b], [b, 1.0]), math.fabs(-a),
        math.copysign(a, -b), math.fmod(7 * b, a), math.remainder(7 * b, a), math.modf(b + a)[0],
        math.frexp(b + a)[0], math.ldexp(a, 3), math.fsum([a, 1e-30, a * b]), math.degrees(a),
        math.radians(a), math.nextafter(a, b), a**2, b**-1.5, b**0.5, a**3, 2**b, 7 * b % -a,
        divmod(7 * b, a)[1], b // a, round(a, 1), math.floor(a) * b, min(a, b),
    ])  # fmt: skip


@pytest.mark.thorough
def test_math():
    jacobian = unboxed.jacfwd(every_function_of_math)
    for point in ([0.37, 1.61], [0.81, 3.0], [0.33, 2.0]):
        close(jacobian(np.array(point)), differences(every_function_of_math, np.array(point)), 1e-5)
