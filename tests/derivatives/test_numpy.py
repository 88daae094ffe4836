"""Each NumPy function that compiles has the right derivative, or is refused."""

import numpy as np
import pytest
from slopes import close, differences

import unboxed

# `v` and `w` are vectors of four floats between zero and one, and `m` is a matrix of four by four.
CASES = [
    lambda v, w, m: (np.abs(v - w), np.fabs(v - w), np.copysign(v, v - w), np.sign(v) * w, -v, +v),
    lambda v, w, m: (np.arccos(v), np.arcsin(v), np.arctan(v), np.arctan2(v, w), np.tan(v)),
    lambda v, w, m: (np.arccosh(1 + v), np.arcsinh(v), np.arctanh(v), np.cosh(v), np.sinh(v)),
    lambda v, w, m: (np.exp2(v), np.expm1(v), np.log10(v), np.log1p(v), np.log2(v), np.cbrt(v)),
    lambda v, w, m: (v**w, np.float_power(v, w), v**3, 2**v, v**-1, v**0.5, np.square(v), 1 / v),
    lambda v, w, m: (np.fmod(7 * v, w), 7 * v % w, v // w, np.floor(9 * v), np.rint(9 * v)),
    lambda v, w, m: (np.round(v, 1), np.trunc(9 * v), np.heaviside(v * 0, w), np.reciprocal(v)),
    lambda v, w, m: (np.deg2rad(v), np.rad2deg(v), np.hypot(v, w), np.conj(v), np.real(v)),
    lambda v, w, m: (np.fmax(v, w), np.fmin(v, w), np.minimum(v, w), np.clip(v, w[0], 0.8)),
    lambda v, w, m: (np.append(v, w), np.array_split(v, 3)[0], np.split(v, 2)[1], np.tile(v, 2)),
    lambda v, w, m: (np.column_stack((v, w)), np.vstack((v, w)), np.hstack((v, w)), np.stack((v,))),
    lambda v, w, m: (np.dstack((v, w)), np.repeat(v, 2), np.roll(v, 1), np.flip(m), np.rot90(m)),
    lambda v, w, m: (np.diag(v), np.diag(m), np.trace(m), np.tril(m), np.triu(m), np.ravel(m.T)),
    lambda v, w, m: (np.take(v, [1, 1]), np.broadcast_to(v, (2, 4)), np.asfortranarray(m)),
    lambda v, w, m: (np.arange(v[0], 3.0, w[0]), np.linspace(v[0], w[0], 5), np.full_like(v, w[0])),
    lambda v, w, m: (m.prod(axis=0), np.cumprod(v), m.var(axis=1), m.min(axis=0), np.ptp(v)),
    lambda v, w, m: (np.add.accumulate(v), np.multiply.outer(v, w), np.maximum.reduce(m)),
    lambda v, w, m: (np.inner(v, w), np.vdot(v, w), m @ m, np.cross(v[:3], w[:3])),
    lambda v, w, m: (np.linalg.norm(m), np.linalg.norm(v, 1), np.linalg.norm(m, axis=0)),
    lambda v, w, m: (np.fromiter((x * x for x in v), float), np.sort(m), np.meshgrid(v, w)[0]),
    lambda v, w, m: (np.average(v, weights=w), np.bincount(np.array([0, 1, 1, 2]), v), np.sinc(v)),
    lambda v, w, m: (np.convolve(v, w[:2], "same"), np.correlate(v[:2], w), np.kron(m, m)),
    lambda v, w, m: (np.corrcoef(m), np.cov(v), np.gradient(v), np.trapezoid(v, w)),
    lambda v, w, m: (np.delete(v, 1), np.insert(v, 1, w[0]), np.pad(v, 1, constant_values=2)),
    lambda v, w, m: (np.einsum("ij,j", m, v), np.tensordot(m, v, 1), np.linalg.matrix_power(m, 2)),
    lambda v, w, m: (np.geomspace(v[0], w[0], 4), np.logspace(v[0], w[0], 4), np.vander(v)),
    lambda v, w, m: (np.interp(v, np.sort(w), m[0]), np.polyval(v, w), np.nan_to_num(v)),
    lambda v, w, m: (np.median(v), np.percentile(v, 30), np.nanmean(v), np.nanmax(v)),
    lambda v, w, m: (np.unique(v), v[np.argsort(w)], v[np.digitize(w[0], np.sort(v)) - 1]),
    lambda v, w, m: (np.linalg.solve(m, v), np.linalg.inv(m), np.linalg.det(m)),
    lambda v, w, m: (np.linalg.cholesky(m + 4 * np.eye(4)), m[np.argmax(w)]),
    # These are traced.
    lambda v, w, m: (np.quantile(m.T, v, 1), np.histogram(v, 3, weights=w)[0], np.gradient(m)[1],
                     np.pad(m.T, 1, "mean"), np.select([v > w], [v], w[0]), np.frexp(v)[0]),
]  # fmt: skip


@pytest.mark.thorough
@pytest.mark.parametrize("function", CASES)
def test_the_derivative_is_right(function):
    rng, step = np.random.default_rng(1), 1e-6
    point, direction = ([rng.uniform(0.1, 0.9, shape) for shape in (4, 4, (4, 4))] for _ in "ab")
    ahead, behind = (
        function(*(x + by * d for x, d in zip(point, direction, strict=True)))
        for by in (step, -step)
    )
    for found, a, b in zip(unboxed.jvp(function, point, direction)[1], ahead, behind, strict=True):
        close(found, (a - b) / (2 * step), 1e-5)


def traced(m):
    values, vectors = np.linalg.eigh(m)
    spread = np.linalg.svd(m[:2])[1][0] * np.median(m, axis=0)[1]
    return values[0] * vectors[0, 1] ** 2 + spread


def in_place(m):
    np.add.at(m[0], np.array([1, 1]), m[1, :2])
    np.divide(m[2], m[1], out=m[0], where=m[1] > 0.5)
    rng = np.random.default_rng(5)
    rng.shuffle(m[0])
    return rng.normal(m[0, 0], m[0, 1]) * np.r_[m[0], m[1, 1]][2] * rng.random()


@pytest.mark.thorough
def test_traced_routines():
    m = np.random.default_rng(1).uniform(0.1, 0.9, (3, 3))
    for function in (traced, in_place):
        value, gradient = unboxed.value_and_grad(function)(m)
        assert value == function(m.copy())
        close(gradient, differences(function, m))


@pytest.mark.thorough
def test_ties_singular_matrices_and_floats_that_are_counts():
    def f(m):
        return np.linalg.det(m) + np.partition(m[:, 0], 1).sum() + np.roll(m[0], 1.0)[0]

    gradient = unboxed.grad(f)
    for rows in ([[0, 1], [0, 2]], [[1, 2, 3], [2, 4, 5], [3, 6, 1]], np.zeros((9, 9))):
        m = np.array(rows, float)
        close(gradient(m), differences(f, m))


@pytest.mark.thorough
def test_a_routine_may_hand_back_its_argument():
    def f(v):
        edges = np.sort(v)
        same, counted = np.nan_to_num(v, copy=False), np.histogram(v * 0.9, edges)
        same[0] *= same[1]
        edges[0] *= 3.0
        return v[0] * counted[1][0] + counted[0][0]

    v = np.array([0.7, 0.2, 0.5])
    value, gradient = unboxed.value_and_grad(f)(v)
    assert value == f(v.copy())
    close(gradient, differences(f, v))


@pytest.mark.thorough
def test_a_traced_routine_has_second_derivatives():
    def largest(x):
        return np.linalg.eigvalsh(np.array([[x, 1.0], [1.0, 0.0]]))[1]

    close(unboxed.grad(unboxed.grad(largest))(1.5), 2 / 2.5**3, 1e-12)


@pytest.mark.thorough
def test_the_rest_are_refused_only_if_a_derivative_passes_through():
    def drawn(shape, scale):
        return np.random.default_rng(0).gamma(shape, scale) if shape > 0 else 0.0

    with pytest.raises(unboxed.CompileError, match=r"(?s)`gamma`.*argument 1.*custom_jvp"):
        unboxed.grad(drawn)(-1.0, 3.0)
    close(unboxed.grad(drawn, 1)(2.0, 3.0), drawn(2.0, 1.0))
