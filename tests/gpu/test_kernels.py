"""What a kernel may contain and be given, on both devices and against CPython."""

import array
import ctypes
import enum
import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from oracle import load

import unboxed
from unboxed import cuda

from .support import agree, in_python, refusal

thorough = pytest.mark.thorough
rays = load("benchmarks/workloads/raytrace.py")
EYE = rays.Vec(0.1371, 2.2193, -5.0717)


def render(pixel, scene, picture):
    row, column = pixel
    n = picture.shape[1]
    direction = rays.Vec((column + 0.5) / n - 0.5, 0.1537 - (row + 0.5) / n, 0.9).unit()
    colour = scene.trace(rays.Ray(EYE, direction))
    picture[row, column, 0] = colour.x
    picture[row, column, 1] = colour.y
    picture[row, column, 2] = colour.z


def test_the_ray_tracer_renders_through_one_kernel(device):
    scene, expected, found = rays.build_scene(), np.zeros((18, 24, 3)), np.zeros((18, 24, 3))
    in_python(render, (18, 24), scene, expected)
    cuda.launch(render, (18, 24), scene, found, device=device)
    # A GPU's `pow` may differ in the last places.
    np.testing.assert_allclose(found, expected, rtol=0 if device == "cpu" else 1e-14)


class Mode(enum.Enum):
    PLAIN, TWICE = 1, 2


class Tally:
    def __init__(self):
        self.total = 0

    def add(self, amount):
        self.total += amount


@dataclass
class Node:
    value: int | float
    name: str
    left: "Node | None" = None
    right: "Node | None" = None


def visit(node, tally, depth):
    if node is not None and depth:
        tally.add(node.value * (2 if node.name == "root" else 1))
        visit(node.left, tally, depth - 1)
        visit(node.right, tally, depth - 1)


def squares(count):
    for number in range(count):
        yield number * number


WEIGHTS = [0.5, 1.5, 2.5]
SCALE = (3, 5, 7)


@thorough
def test_values_objects_closures_and_recursion(device):
    offsets = {"a": 10, "b": 20}

    def kernel(at, tree, mixed, mode, out):
        tally = Tally()
        visit(tree, tally, at)
        shift = lambda x: x + at + offsets["ab"[at % 2]]  # noqa: E731
        match mixed[at % len(mixed)]:
            case None:
                extra = -1
            case (a, b):
                extra = a * b
            case np.ndarray() as row:
                extra = row[-1]
            case other:
                extra = other
        out[at, 0] = tally.total * mode.value
        out[at, 1] = shift(extra) + WEIGHTS[at % 3] * SCALE[at % 3] + sum(squares(at))

    leaf = Node(2.5, "leaf")
    tree = Node(1, "root", leaf, Node(3, "inner", leaf))
    leaf.right = tree  # a cycle, and a node with two parents
    mixed = [1, 2.5, None, (3, 4), np.arange(5.0)[::-2]]
    agree(device, kernel, 7, tree, mixed, Mode.TWICE, np.zeros((7, 2)))
    WEIGHTS[1], offsets["b"] = 8.0, -4
    agree(device, kernel, 7, tree, mixed, Mode.PLAIN, np.zeros((7, 2)))


def number_cell(index, out):
    out[index] += 1 + index[0] * 1000 + index[-1]


@thorough
@pytest.mark.parametrize("sizes", [[(5,), (0,)], [(3, 300), (70, 1), (1, 4100)], [(70, 2, 3)]])
def test_each_index_is_visited_once(device, sizes):
    for size in sizes:
        agree(device, number_cell, size, np.zeros(size, np.int64))


class Particle(ctypes.Structure):
    _fields_ = (("mass", ctypes.c_double), ("at", ctypes.c_float * 2), ("kind", ctypes.c_int, 3))


@thorough
def test_ctypes_records_and_python_arrays(device):
    def kernel(at, particles, origin, out):
        spare = Particle(2.0)
        spare.at[at % 2] = origin.at[1]
        particles[at].mass = spare.mass * at + origin.mass
        particles[at].at[0] = spare.at[0]
        particles[at].kind = at - 2
        out[at] += particles[at].mass

    origin = Particle(0.25, (1.0, 2.0))
    agree(device, kernel, 5, (Particle * 5)(), origin, array.array("d", range(5)))


@thorough
def test_packed_structures_are_reached_a_byte_at_a_time(device):
    def kernel(at, records):
        records[at]["x"] = records[at]["flag"] + 0.5

    records = np.zeros(4, [("flag", "u1"), ("x", "f8")])
    records["flag"] = 1, 2, 3, 4
    agree(device, kernel, 4, records)


@thorough
def test_numbers(device):
    def kernel(at, xs, floats, ints):
        x, n = float(xs[at]), at - 3
        floats[at, 0] = math.sin(x) + math.exp(-x) * math.log(x) + math.atan2(x, 2) + x**0.3
        floats[at, 1] = math.hypot(x, 1.0) + x % 0.7 + math.ldexp(*math.frexp(x)) + n / 7
        floats[at, 2] = abs(complex(x, 1) * 1j) + np.tanh(xs[at]) + math.gamma(x) + round(x, 2)
        ints[at, 0] = n // 2 + n % 3 + round(x) + math.floor(x) + n**2 + math.gcd(n, 12)
        ints[at, 1] = pow(at + 2, 61, 1_000_003) + (at + 5) * (1 << 60) % 97 + math.isqrt(at)

    xs = np.linspace(0.3, 9.0, 8, dtype=np.float32)
    expected, found = ((np.zeros((8, 3)), np.zeros((8, 2), np.int64)) for _ in range(2))
    in_python(kernel, 8, xs, *expected)
    cuda.launch(kernel, 8, xs, *found, device=device)
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-6)
    assert found[1].tolist() == expected[1].tolist()


@thorough
def test_a_rare_case_of_the_library_still_raises_as_cpython_does(device):
    def kernel(at, xs):
        xs[at] = math.gamma(xs[at]) + math.hypot(xs[at] * 1e-200, 1e-200)

    agree(device, kernel, 2, np.array([1.0, 4.0]))
    with pytest.raises(ValueError, match="thread 1"):
        cuda.launch(kernel, 2, np.array([1.0, 0.0]), device=device)


@thorough
def test_rows_and_small_arrays(device):
    def kernel(at, table, weights, out):
        counts = cuda.local(3, np.int64)
        for item in table[at]:
            counts[int(item) % 3] += 1
        out[at, :3] = counts[0], counts[1], counts[2]
        out[at, 3:] = table[at].sum() + table[at].max() + weights[at % 2]
        out[at, 3:] += weights * 2
        out[at, 1:3] = table[at, :2]

    table, weights = np.arange(24.0).reshape(4, 6) ** 2, np.array([0.5, 1.5])
    expected, found = np.zeros((4, 5)), np.zeros((4, 5))
    in_python(kernel, 4, table, weights, expected)
    cuda.launch(kernel, 4, table, cuda.constant(weights), found, device=device)
    assert found.tolist() == expected.tolist()


@thorough
def test_searching_a_string(device):
    def kernel(at, words, out):
        out[at] = ("b" in words[at]) + 10 * words[at].find("a") + 100 * words[at].count("ab")

    agree(device, kernel, 4, ["abab", "", "héé", "bĀé"], np.zeros(4, np.int64))


class Scaler(NamedTuple):
    factor: float

    def apply(self, at, out):
        out[at] = at * self.factor


@thorough
def test_any_callable_is_a_kernel(device):
    agree(device, Scaler(1.5).apply, 3, np.zeros(3))
    agree(device, functools.partial(Scaler.apply, Scaler(2.5)), np.int32(3), np.zeros(3))
    agree(device, unboxed.jit(number_cell), (2, 2), np.zeros((2, 2)))


def halve(at, values, divisors=(2,)):
    values[at] /= divisors[0]


@thorough
def test_compiled_code_can_launch(device):
    @unboxed.jit
    def halved(count, device):
        values = np.arange(count) + 4.0
        for _ in range(2):
            cuda.launch(halve, count, values, cuda.constant(np.full(1, 2)), device=device)
        try:
            cuda.launch(halve, count + 1, values[:], device=device)
        except IndexError:
            return values.tolist()

    assert halved(3, device) == [0.5, 0.625, 0.75]


class OutOfRange(Exception):
    pass


def failing(at, values, how, label):
    if at >= 5:
        if how == 0:
            values[at + len(values)] = 0
        elif how == 1:
            values[at] = at * (1 << 62)
        elif how == 2:
            values[at] = math.log(5 - at)
        elif how == 3:
            raise ValueError(f"{label} cannot be {values[at]:.1f}")
        elif how == 4:
            raise OutOfRange(at, label)
        assert how == 5


def test_an_error_names_its_thread_and_its_line(device):
    classes = IndexError, unboxed.IntegerOverflow, ValueError, ValueError, OutOfRange
    errors = []
    for how, cls in enumerate(classes):
        with pytest.raises(cls, match="thread 5") as caught:
            cuda.launch(failing, 300, np.arange(300.0), how, "größe €", device=device)
        assert caught.value.thread_index == 5
        assert caught.traceback[-1].lineno + 1 == failing.__code__.co_firstlineno + 3 + 2 * how
        errors.append(caught.value)
    assert str(errors[3]).startswith("größe € cannot be 5.0")
    assert errors[4].args == (5, "größe €")
    with pytest.raises(AssertionError, match="thread 5"):
        cuda.launch(failing, 300, np.arange(300.0), 6, "", device=device)
    cuda.launch(failing, 300, np.arange(300.0), 5, "", device=device)


def descend(depth):
    return descend(depth - 1) * 3 % 7 + descend(-1 if depth < 0 else 0) if depth else 1


@thorough
def test_endless_recursion_is_an_error(device):
    def kernel(index, out):
        out[index] = descend(index[0] - 2 * index[1])

    out = np.zeros((3, 2))
    with pytest.raises(RecursionError) as caught:
        cuda.launch(kernel, (3, 2), out, device=device)
    assert caught.value.thread_index == (0, 1)
    assert out[0, 0] == 1, "what was written before is kept"


def grown(count):
    items = []
    for number in range(count):
        items.append(number)
    return items


def test_a_heap_allocation_is_refused_at_its_line():
    def kernel(at, out):
        out[at] = len(grown(at))

    error = refusal(kernel, 4, np.zeros(4))
    assert "allocates on the heap" in error.reason
    assert error.span.text == "items.append(number)"
    assert "items = []" in error.reason
    assert error.chain[0].span.text == "out[at] = len(grown(at))"


def _writes_list(at, items):
    items[at] = 1


def _writes_field(at, tally):
    tally.add(at)


def _handles(at, out):
    try:
        out[at] = 1 / at
    except ZeroDivisionError:
        out[at] = 0


def _hashes(at, table, key):
    assert table[key]


def _calls_python(at, out):
    out[at] = unboxed_round(at)


@unboxed.python
def unboxed_round(x: int) -> int:
    return x


def _launches(at, out):
    cuda.launch(halve, 1, out, device="cpu")


_KEY = Tally()


@thorough
@pytest.mark.parametrize(
    ("kernel", "args", "reason"),
    [
        (_writes_list, [[0, 0]], "cannot change a list"),
        (_writes_field, [Tally()], "cannot change a list"),
        (_writes_list, [bytearray(2)], "cannot be given a `bytearray`"),
        (_writes_list, [[cuda.constant(np.zeros(2))]], "an argument of `cuda.launch` itself"),
        (_handles, [np.zeros(2)], "cannot handle an exception"),
        (_hashes, [{_KEY: 1}, _KEY], "default hash"),
        (_calls_python, [np.zeros(2)], "needs Python"),
        (_launches, [np.zeros(2)], "cannot launch another"),
        (lambda at, pointer: pointer[at], [ctypes.pointer(ctypes.c_int())], "holds pointers"),
    ],
)
def test_both_devices_refuse(kernel, args, reason):
    assert reason in refusal(kernel, 2, *args).reason


@thorough
def test_bad_sizes():
    for size, cls in [(-1, ValueError), ((), ValueError), ((1,) * 4, ValueError), (1.5, TypeError)]:
        with pytest.raises(cls):
            cuda.launch(halve, size, np.zeros(1), device="cpu")
