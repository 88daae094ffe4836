"""The rarer kinds of argument and result, and numbers that CPython computes."""

import array
import cmath
import ctypes
import statistics
from dataclasses import dataclass

import numpy as np
import pytest
from slopes import close, differences

from unboxed import CompileError, grad, hessian, jacfwd, jacrev, jit, jvp, vjp

pytestmark = pytest.mark.thorough


@dataclass(eq=False)
class Link:
    following: "Link | None"
    weight: float


def chain(weights):
    first = None
    for weight in reversed(weights):
        first = Link(first, weight)
    return first


def weights_of(link):
    found = []
    while link is not None:
        found.append(link.weight)
        link = link.following
    return found


def squares(link):
    return sum(weight * weight for weight in weights_of(link))


def test_a_chain_may_have_any_length():
    weights = [float(at % 7) for at in range(100_000)]
    assert weights_of(grad(squares)(chain(weights))) == [2 * weight for weight in weights]
    direction = [float(at % 3) for at in range(100_000)]
    expected = sum(2 * a * b for a, b in zip(weights, direction, strict=True))
    assert jvp(squares, (chain(weights),), (chain(direction),))[1] == expected


def wave(z):
    return cmath.exp(z) * z + cmath.sqrt(z) / cmath.sin(z) + cmath.log(z) * z**2.5 + cmath.atan(z)


def test_complex_numbers_follow_jax():
    z, slope = 0.5 + 0.25j, (wave(0.500001 + 0.25j) - wave(0.499999 + 0.25j)) / 2e-6
    assert grad(lambda z: z.real * 2 + z.imag * 3)(z) == 2 - 3j
    close(jvp(wave, (z,), (1 + 2j,))[1], slope * (1 + 2j))
    close(vjp(lambda z: z * z, z)[1](1 + 2j)[0], 2 * z * (1 + 2j))
    assert jacfwd(lambda x: complex(x, 3 * x))(1.0) == 1 + 3j


def mixed(z, x):
    return z * z * x[1], x * z.real + z.imag


def test_complex_jacobians():
    z, x = 0.5 + 0.25j, np.array([2.0, 3.0])
    (by_z, by_x), (array_by_z, _) = jacfwd(mixed, (0, 1))(z, x)
    assert by_z == 6 * z and by_x.tolist() == [0, z * z] and array_by_z.tolist() == [2 - 1j, 3 - 1j]
    assert jit(lambda z, x: jacrev(mixed)(z, x)[1][1])(z, x) == 3 - 1j
    with pytest.raises(ValueError, match="holomorphic"):
        jacfwd(lambda z: z.conjugate())(z)
    with pytest.raises(CompileError, match="ComplexArray"):
        hessian(lambda z: np.full(2, z.real))(z)


def product(parts):
    items, again, scale = parts
    items[0] *= scale.value
    return again[0] * items[1]


def test_buffers_and_c_scalars():
    items = array.array("d", [2.0, 3.0])
    first, second, scale = grad(product)((items, items, ctypes.c_double(5.0)))
    assert first is second and (first.tolist(), scale.value) == ([15.0, 10.0], 6.0)
    assert items.tolist() == [2.0, 3.0]


def grown(x, count):
    items = array.array("d", [x, 2.0])
    items[1] *= items[0]
    return items[1] * count


def test_a_buffer_that_is_made_inside():
    assert grad(grown)(3.0, 2) == 4.0
    with pytest.raises(CompileError, match="no derivative"):
        grad(lambda items: (items.append(items[0]), items[-1])[1])(array.array("d", [1.0]))


def summaries(x):
    data = [x, 2.0, 5]
    means = statistics.mean(data), statistics.geometric_mean(data), statistics.harmonic_mean(data)
    return *means, statistics.stdev(data), statistics.pvariance(data, 3 * x)


def test_statistics_that_cpython_computes():
    close(
        jvp(summaries, (0.7,), (1.0,))[1], differences(lambda x: summaries(x.item()), np.array(0.7))
    )
