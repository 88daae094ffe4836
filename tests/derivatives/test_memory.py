"""Floats beside other data, in memory that is shared, copied whole or changed behind their back."""

import ctypes
import math
import random
from dataclasses import dataclass

import numpy as np
import pytest
from slopes import check, close, differences

import unboxed
from unboxed import grad, jvp, value_and_grad, vjp

pytestmark = pytest.mark.thorough


class Body(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int),
        ("mass", ctypes.c_double),
        ("spin", ctypes.c_float),
        ("at", ctypes.c_double * 2),
    )


def test_whole_records():
    def of_ctypes(bodies):
        bodies[1] = bodies[0]
        return bodies[1].mass * bodies[0].at[1] * bodies[1].count * bodies[1].spin

    def of_numpy(rows):
        rows[1] = rows[0]
        return (rows["mass"] * rows["count"]).sum() * rows[1]["at"][1]

    first, second = grad(of_ctypes)((Body * 2)(Body(2, 3.0, 1.5, (1.0, 5.0)), Body(0, 7.0)))
    assert (first.count, first.mass, first.spin, first.at[:], second.mass) == (2, 15, 30, [0, 9], 0)
    dtype = [("count", "i4"), ("mass", "f8"), ("at", "f4", 2)]
    found = grad(of_numpy)(np.array([(2, 3.0, (1, 2)), (4, 5.0, (3, 4))], dtype))
    assert (found["mass"].tolist(), found["at"].tolist()) == ([8, 0], [[0, 12], [0, 0]])


@dataclass
class Mesh:
    heights: np.ndarray
    faces: np.ndarray


def test_ints_beside_floats_are_not_their_bits():
    def f(mesh, scratch, table):
        scratch[:] = mesh.heights * table.pop("scale")
        return scratch[mesh.faces[1]] * mesh.heights[mesh.faces[0]]

    found = grad(f)(Mesh(np.arange(3.0), np.array([2, 1])), np.zeros(3), {"scale": 2.0})
    assert found.heights.tolist() == [0, 4, 2]


def test_structured_tangents():
    def f(pair, table):
        return {"made": (pair[0] * table["x"][0], pair[1])}

    found = jvp(f, ((2.0, "text"), {"x": [5.0, 6.0]}), ((1.0, None), {"x": [1.0, 0.0]}))
    assert found == ({"made": (10.0, "text")}, {"made": (7.0, "text")})
    with pytest.raises(TypeError, match="in a set"):
        jvp(lambda x: {2 * x}, (1.0,), (1.0,))


def cleared(x):
    array = np.full(2, x)
    ctypes.memset((ctypes.c_double * 2).from_buffer(array), 0, 8)
    return array.sum()


def through_a_pointer(x):
    cell = ctypes.c_double(x)
    ctypes.pointer(cell)[0] = 1.0
    return cell.value + x


class Bits(ctypes.Union):
    _fields_ = (("real", ctypes.c_double), ("low", ctypes.c_int32))


def through_a_union(x):
    bits = Bits(x)
    bits.low = 0
    return bits.real


OVERLAPPING = np.dtype({"names": ["real", "bits"], "formats": ["f8", "i8"], "offsets": [0, 0]})


def through_a_field(x):
    rows = np.zeros(1, OVERLAPPING)
    rows["real"][0] = x
    rows["bits"][0] += 1
    return rows["real"][0]


@pytest.mark.parametrize("function", [cleared, through_a_pointer, through_a_union, through_a_field])
def test_a_float_that_is_changed_as_bytes_is_refused(function):
    with pytest.raises(unboxed.CompileError, match="no derivative"):
        grad(function)(1.5)


class Found(Exception):
    def __init__(self, value):
        self.value = value


def leaves_by_a_handler(x):
    items, total = [x[0], x[1], x[2]], x[3]
    try:
        for at in range(20):
            try:
                items[1:2] = items[:1]
                if math.sin(total) > 0.9:
                    raise Found(items[at % 3])
                total = math.log(total + 3.0) * items[0]
            except Found as found:
                total = found.value
    except ValueError:
        total *= 2.0
    return total


def test_exceptions_that_leave_a_loop():
    check(leaves_by_a_handler, [0.7, -1.3, 0.4, 2.1], [1.9, 0.2, -0.6, 0.3], [-9.0, 1.0, 1.0, 1.0])


LEVEL = 0.5


def noisy(x, steps):
    global LEVEL
    for _ in range(steps):
        x = math.sin(x * LEVEL + random.random())
        LEVEL = LEVEL * 0.9 + 0.1 * x
    return x + LEVEL


def test_a_checkpoint_restores_globals_and_random(monkeypatch):
    def run(function, x):
        monkeypatch.setitem(globals(), "LEVEL", 0.5)
        random.seed(1)
        return function(x, 40), LEVEL, random.random()

    monkeypatch.setenv("UNBOXED_TAPE_BUDGET", "10")
    (value, slope), *after = run(value_and_grad(noisy), 0.3)
    assert (value, *after) == run(noisy, 0.3)
    close(slope, (run(noisy, 0.300001)[0] - run(noisy, 0.299999)[0]) / 2e-6, 1e-8)


@unboxed.jit
class Spring:
    def __init__(self, stiffness):
        self.stiffness, self.calls = stiffness, 0

    def energy(self, x):
        self.calls += 1
        return self.stiffness * x * x


def test_instances_of_jit_classes():
    spring = Spring(3.0)
    assert grad(spring.energy)(2.0) == 12.0 and spring.calls == 1
    assert grad(Spring.energy)(spring, 2.0).stiffness == 4.0 and spring.calls == 1
    _, pullback = vjp(spring.energy, 2.0)
    spring.stiffness = 10.0
    assert pullback(1.0) == (12.0,)


def test_closures_of_one_definition_share_their_code():
    def scaling(by):
        return lambda x: by * x * x

    assert [grad(scaling(by / 2))(1.0) for by in range(5)] == list(range(5))
    assert len(grad(scaling(0.0))._run._variants.all) <= 2
    assert grad(grad(noisy)) is grad(grad(noisy))


def chained(x, steps):
    table, level = {0: x[0], 1: x[1]}, x[0]
    for step in range(steps):
        try:
            level = math.sin(level * table[step % 2])
        finally:
            level += x[1]
    return level


def test_a_second_derivative_does_not_depend_on_the_budget(monkeypatch):
    x, gradient = np.array([0.3, 0.7]), grad(chained)
    monkeypatch.setenv("UNBOXED_TAPE_BUDGET", "0")
    found = grad(lambda x, steps: gradient(x, steps)[0])(x, 40)
    close(found, differences(gradient, x, 40)[0])


@dataclass
class Chain:
    value: float
    following: "Chain | None" = None


def test_a_checkpoint_takes_no_constant_for_a_shadow(monkeypatch):
    def f(x, steps, link, constant):
        for _ in range(steps):
            link = constant.following or Chain(x, link)
            x = math.sin(x)
        return x * link.value

    monkeypatch.setenv("UNBOXED_TAPE_BUDGET", "0")
    rest = 20, Chain(1.0, Chain(2.0)), Chain(3.0, Chain(4.0))
    close(grad(f)(0.3, *rest), (f(0.300001, *rest) - f(0.299999, *rest)) / 2e-6)
    assert rest[2] == Chain(3.0, Chain(4.0))


def test_a_constant_gets_its_shadow_after_a_checkpoint(monkeypatch):
    def f(x, steps, cells):
        for _ in range(steps):
            x = math.sin(x)
        cells[0] *= x
        return cells[0] * cells[steps % 2]

    monkeypatch.setenv("UNBOXED_TAPE_BUDGET", "0")
    expected = (f(0.300001, 40, [2.0, 3.0]) - f(0.299999, 40, [2.0, 3.0])) / 2e-6
    close(grad(f)(0.3, 40, [2.0, 3.0]), expected)
