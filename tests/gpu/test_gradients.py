"""`grad` through a launch, on each device, against finite differences of CPython's loop."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

import unboxed
from unboxed import cuda
from unboxed.cuda import driver

from .support import in_python

WAYS = {
    "python": in_python,
    "cpu": lambda kernel, size, *args: cuda.launch(kernel, size, *args, device="cpu"),
    "blocks": lambda kernel, size, *args: cuda.launch(kernel, size, *args, device="cpu", block=4),
    "cuda": lambda kernel, size, *args: cuda.launch(kernel, size, *args),
}


@pytest.fixture(params=["cuda", "cpu", pytest.param("blocks", marks=pytest.mark.thorough)])
def launch(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return WAYS[request.param]


def slopes(function, x, step=1e-6):
    return [(function(x + d) - function(x - d)) / (2 * step) for d in step * np.eye(len(x))]


def check(loss, launch, x, tolerance=1e-6, step=1e-6):
    value, found = unboxed.value_and_grad(loss)(x, launch)
    assert value == pytest.approx(loss(x, in_python), rel=tolerance)
    expected = slopes(lambda y: loss(y, in_python), x, step)
    assert np.any(expected)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


X = np.linspace(0.3, 1.7, 9)


def gather(i, table, where, scale, out, total):
    out[i] = math.sin(table[where[i]] * scale) * table[0] + out[i] ** 2
    cuda.atomic_add(total, 0, out[i] * scale)


def gathered(x, launch):
    out, total = np.full(40, x[2]), np.zeros(1)
    launch(gather, 40, x, np.arange(40) * 7 % 5, x[1] * x[8], out, total)
    return float(out.sum() + total[0] ** 2 / 100)


def test_threads_that_share_inputs_and_a_total(launch, monkeypatch):
    loaded, load = [], driver.Device._load
    monkeypatch.setattr(driver.Device, "_load", lambda *a: loaded.append(a[1]) or load(*a))
    check(gathered, launch, X)
    if launch is WAYS["cuda"]:
        assert ".add.f64" in next(ptx for ptx in loaded if "atom" in ptx and ".exch.b64" in ptx)


@dataclass(frozen=True)
class Wave:
    pace: float

    def at(self, t):
        return t if type(self.pace) is int else math.cos(self.pace * t)


class Ramp:
    def __init__(self, weights, rest):
        self.weights, self.rest = weights, rest

    def at(self, t):
        return self.weights[0] * t + (0.0 if self.rest is None else self.rest.at(t * t))


def painted(x, launch):
    shared = Ramp(x[4:6], None)
    shapes = [Wave(float(x[0])), Ramp(x[1:3], shared), shared, Wave(2)]
    gain, picture = float(x[3]), np.zeros((3, 4))

    def paint(pixel, shapes):
        picture[pixel] += gain * sum(shape.at(0.2 * pixel[0] + 0.1 * pixel[1]) for shape in shapes)

    launch(paint, picture.shape, shapes)
    return float((picture * picture).sum())


@pytest.mark.thorough
def test_objects_unions_recursion_generators_and_closures(gpu):
    check(painted, WAYS["cuda"], X)


BODY = np.dtype([("mass", "f8"), ("count", "i4"), ("charge", "f4")])


def weigh(i, bodies, out):
    out[i] = bodies[i]["mass"] * bodies[i]["count"] * bodies[0]["charge"]


def weighed(x, launch):
    bodies, out = np.zeros(9, BODY), np.zeros(9)
    for i in range(9):
        bodies[i]["mass"], bodies[i]["count"], bodies[i]["charge"] = x[i], i, x[2]
    for size in (9, 0):
        launch(weigh, size, bodies, out)
    return float(out.sum())


@pytest.mark.thorough
def test_structured_arrays_and_an_empty_launch(gpu):
    check(weighed, WAYS["cuda"], X, tolerance=1e-4, step=1e-2)


def relax(i, whole, inner, turns):
    window = cuda.local(3, np.float64)
    for at in range(3):
        window[at] = inner[i] * at
    while turns[i] > 0:
        inner[i] = math.sqrt(whole[i + 1] ** 2 + 0.001 * window[turns[i] % 3])
        turns[i] -= 1


def relaxed(x, launch):
    """Views overlap, a launch changes its own inputs, and one thread's tape has to grow."""
    y, total = x * 1.0, 0.0
    for _ in range(2):
        turns = np.arange(7) ** 4
        total += y[turns[1]] * y[3] * x[turns[1]]
        launch(relax, 7, y, y[1:-1], turns)
    return float(total + (y * x).sum())


@pytest.mark.thorough
def test_overlaps_loops_and_local_arrays(gpu):
    check(relaxed, WAYS["cuda"], X)


def scale(i, source, factors, target):
    target[i] = source[i] * source[i] * factors[i % 2]


def scaled(x, factors):
    out = np.zeros(len(x), np.float32)
    cuda.launch(scale, len(x), x[::-1], cuda.constant(factors), out)
    return out


@pytest.mark.thorough
def test_a_pullback_can_be_used_twice_and_forward_mode_is_refused(gpu):
    x, factors = X.astype(np.float32), np.array([2.0, 3.0])
    _, pull = unboxed.vjp(scaled, x, factors)
    each = np.resize(factors, 9)
    for weight in (1.0, 2.0):
        by_x, by_factors = pull(np.full(9, weight, np.float32))
        np.testing.assert_allclose(by_x, weight * 2 * x * each[::-1], rtol=1e-6)
        squares = weight * x[::-1] ** 2
        np.testing.assert_allclose(by_factors, [squares[::2].sum(), squares[1::2].sum()], rtol=1e-6)
    with pytest.raises(unboxed.CompileError, match="forward mode"):
        unboxed.jvp(scaled, (x, factors), (x, factors))


TOTAL = np.zeros(9)


def with_barrier(i, x, out):
    cuda.barrier()
    out[i] = x[i]


def with_ticket(i, x, out):
    out[int(cuda.atomic_add(out, 8, 0.5))] = x[i]


def with_global(i, x, out):
    TOTAL[i] = x[i]


def with_maximum(i, x, out):
    cuda.atomic_max(out, 0, x[i])


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (with_barrier, "barriers"),
        (with_ticket, "result of an atomic"),
        (with_global, "a global"),
        (with_maximum, "atomic"),
    ],
)
def test_what_has_no_adjoint_is_refused(gpu, kernel, words):
    def loss(x, kernel):
        out = np.zeros(9)
        cuda.launch(kernel, 8, x, out, block=4)
        return out[0] + TOTAL[0]

    with pytest.raises(unboxed.CompileError, match=words):
        unboxed.grad(loss)(X, kernel)


@unboxed.custom_vjp
def copied(x):
    out = np.zeros(9)
    cuda.launch(with_barrier, 9, x, out, device="cpu", block=4)
    return out


copied.defvjp(lambda x: (unboxed.stop_gradient(copied(x)), None), lambda _, slope: (slope,))


@pytest.mark.thorough
def test_a_rule_stands_in_for_an_adjoint():
    np.testing.assert_allclose(unboxed.grad(lambda x: (copied(x) ** 2).sum())(X), 2 * X)


def energy(x, steps):
    for _ in range(steps):
        x = math.sin(x) * x + 1.0
    return x


def force(i, x, out):
    out[i] = unboxed.grad(energy)(float(x[i]), i)


@pytest.mark.thorough
def test_a_kernel_can_take_a_gradient(device):
    out = np.zeros(9)
    cuda.launch(force, 9, X, out, device=device)
    expected = [slopes(lambda y, i=i: energy(y[0], i), X[i : i + 1])[0] for i in range(9)]
    np.testing.assert_allclose(out, expected, atol=1e-6)
