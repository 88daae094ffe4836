"""The arithmetic that is traced in a call of NumPy is the same function, near that point."""

import operator
import warnings

import numpy as np
import pytest
from numpy import linalg

from unboxed.derivatives.traces import numbers
from unboxed.derivatives.traces.calls import (
    _Call,
    _floats_in,
    _is_floats,
    _mapped,
    can_trace,
    trace_call,
)
from unboxed.lib.modules.numpy import routines

_rng = np.random.default_rng(2)
v, w, m, tall, cube = (_rng.uniform(0.1, 0.9, s) for s in (5, 5, (3, 3), (5, 3), (2, 3, 3)))
spd, mask, holed = cube + 3 * np.eye(3), np.array([1, 0, 1], bool), np.where(m > 0.6, np.nan, m)
real, at = m * 0.1 + np.diag([1.0, 2.0, 3.0]), np.array([0, 2, 1])
rng, legacy = np.random.default_rng(3), np.random.RandomState(3)


def call(routine, *args, target=-1, **keywords):
    name = getattr(routine, "__name__", routine)
    return pytest.param(routine, " ".join(keywords), target, (*args, *keywords.values()), id=name)


CALLS = [
    *(call(f, spd) for f in (linalg.inv, linalg.det, linalg.slogdet, linalg.cholesky, linalg.qr)),
    *(call(f, cube) for f in (linalg.eigh, linalg.eigvalsh, linalg.svd, linalg.svdvals)),
    call(linalg.pinv, spd),
    call(linalg.eig, real), call(linalg.eigvals, real), call(linalg.eigh, m, "U"),
    call(linalg.svd, tall, False), call(linalg.svd, tall.T, full_matrices=False),
    call(linalg.svd, m, hermitian=True), call(linalg.qr, tall.T), call(linalg.qr, tall, "r"),
    call(linalg.cholesky, spd, upper=True), call(linalg.pinv, tall), call(linalg.pinv, tall.T),
    call(linalg.det, np.array([[0.0, 1.0], [0.0, 2.0]])), call(linalg.det, np.zeros((2, 2))),
    call(linalg.lstsq, tall, v), call(linalg.lstsq, tall.T, m), call(linalg.solve, spd, m),
    call(linalg.solve, spd, v[:3]), call(linalg.matrix_power, spd, -2),
    call(linalg.tensorsolve, m.reshape(3, 1, 3), v[:3, None]), call(linalg.multi_dot, (tall, m, m)),
    *(call(linalg.norm, m, p) for p in (2, -2, "nuc", 1, np.inf, "fro")),
    call(linalg.norm, cube, 3, 1), call(linalg.norm, cube, 2, (2, 0)), call(linalg.cond, cube),
    call(linalg.cond, m, 1), call(linalg.matrix_norm, cube), call(linalg.vector_norm, m, ord=2.5),
    call(np.polyfit, v, w, 2), call(np.polyfit, v, tall, 1, w=w, cov=True),
    call(np.polyfit, v, w, 1, full=True),
    *(call(f, v, w[:3]) for f in (np.polyadd, np.polysub, np.polymul, np.convolve, np.correlate)),
    *(call(f, v, w) for f in (np.union1d, np.setxor1d, np.setdiff1d, np.ediff1d, np.polyval)),
    call(np.polyder, v), call(np.polyint, v, 1, 0.5), call(np.vander, v, 3, True),
    *(call(f, holed, axis=0) for f in (np.nansum, np.nanprod, np.nanmean, np.nanvar, np.nanstd)),
    *(call(f, holed, 1) for f in (np.nanmax, np.nanmin, np.nanmedian, np.nancumsum, np.nancumprod)),
    call(np.nanpercentile, holed, 30.0, 0), call(np.nan_to_num, holed, nan=0.5),
    call(np.median, cube, (0, 2)), call(np.quantile, cube, v, 1, keepdims=True),
    call(np.quantile, v, 0.43, method="hazen"), call(np.percentile, v, 30, method="midpoint"),
    call(np.quantile, tall, 0.4, 0, weights=w, method="inverted_cdf"),
    *(call(f, m, 1, where=mask) for f in (np.sum, np.mean, np.prod, np.var, np.std)),
    call(np.max, m, 0, where=mask, initial=0.5),
    call(np.sum, m, axis=0, out=v[:3].copy(), target=2),
    call(np.average, cube, 1, v[:3]), call(np.average, m, returned=True),
    call(np.cumsum, m, axis=0, dtype=np.float64), call(np.trace, cube, axis1=1, axis2=2),
    call(np.cov, tall, rowvar=False, aweights=w), call(np.cov, v, w, bias=True),
    call(np.corrcoef, tall, rowvar=False), call(np.gradient, m), call(np.gradient, m, 0.5, axis=1),
    call(np.gradient, tall, np.sort(v), axis=0, edge_order=2), call(np.trapezoid, tall, v, axis=0),
    call(np.interp, m, np.sort(v), w, 0.3, 0.4), call(np.interp, m * 3, v, w, period=1.1),
    call(np.histogram, v, 3, weights=w), call(np.histogram, v, np.sort(w), density=True),
    call(np.histogram2d, v, w, 2, weights=v), call(np.histogram_bin_edges, v, 4, (0.0, 1.0)),
    call(np.bincount, np.array([0, 1, 1, 3, 0]), w, 6), call(np.kaiser, 5, 2.5),
    call(np.linspace, v, w, 3, False, True), call(np.logspace, v, 1.5, 3, base=2.5, axis=1),
    call(np.geomspace, v, w, 4, False), call(np.unwrap, v * 20, period=5.0), call(np.fix, v * 9),
    call(np.einsum, "...ij,jk->...ki", cube, m), call(np.tensordot, cube, m, ((1, 2), (1, 0))),
    call(np.kron, cube, v), call(np.dot, cube, m), call(np.inner, m, cube),
    call(np.vecdot, m, cube),
    call(np.unique, m, axis=0), call(np.unique, v, return_counts=True), call(np.diagflat, m),
    call(np.partition, tall, 2, 0), call("partition", tall, 1, target=0), call(np.round, m, 1),
    *(call(np.pad, m, (1, 2), mode) for mode in ("mean", "median", "maximum", "linear_ramp")),
    call(np.pad, m, 2, "reflect", reflect_type="odd"),
    call(np.pad, m, 1, constant_values=(0.1, 0.2)),
    call(np.select, (v > 0.5, w > 0.5), (v, w), 0.5),
    call(np.choose, np.array([1, 0] * 2 + [1]), (v, w)),
    call(np.compress, mask, m, 0), call(np.extract, m > 0.5, m), call(np.fft.fftshift, m),
    call(np.fft.fftfreq, 4, 0.5), call(np.fft.rfftfreq, 4, 0.5), call(np.insert, v, 1, (0.5, 0.6)),
    call(operator.getitem, np.r_, (v, 0.5, slice(0.1, 0.9, 3j))),
    call(operator.getitem, np.c_, (v, w)),
    call(operator.getitem, np.mgrid, (slice(0.1, 0.95, 0.3), slice(0.2, 0.5, 2j))),
    call(np.copyto, m, v[:3], "same_kind", mask, target=0),
    call(np.putmask, v, v > 0.5, w, target=0),
    call(np.put, v, np.array([1, 1, 3]), w[:3], target=0),
    call(operator.imatmul, tall, m, target=0),
    call("at", np.multiply, v, np.array([1, 1]), w[:2], target=1),
    call("reduceat", np.add, v, np.array([0, 3])), call("reduce", np.logaddexp, m, 1),
    call(np.divide, m, v[:3], out=m * 2, where=mask, target=2),
    *(
        call(f, *[1 + v if f is np.arccosh else v, w][: f.nin], dtype=np.float64)
        for f in numbers._UFUNCS
        if f not in (np.ldexp, np.frexp, np.spacing)
    ),
    call(np.ldexp, v, 3), call(np.frexp, v * 7),
    *(call(name, rng, v, w) for name in ("normal", "laplace", "logistic", "lognormal")),
    *(call(name, rng, 1.5, 3) for name in ("exponential", "rayleigh", "weibull", "pareto")),
    call("uniform", rng, 0.5, 1 + v), call("triangular", rng, 0.0, v, 1.5), call(legacy.normal, v),
    call("choice", rng, v, 3), call("permutation", rng, m), call("shuffle", rng, v, target=1),
    call("multivariate_normal", rng, v[:3], spd[0], 2, check_valid="ignore", method="cholesky"),
    call("multivariate_normal", rng, v[:3], spd[0], check_valid="ignore"),
    call("multivariate_normal", legacy, v[:3], spd[0], 2, "ignore"),
    call(np.delete, m, 1, 0), call(np.resize, m, (2, 7)), call(np.take_along_axis, v, at, 0),
    call(np.tril, m), call(np.triu, cube, 1), call(np.fft.ifftshift, m), call(np.sinc, v),
    call(np.intersect1d, v, v), call(np.nanquantile, holed, v[:2], 1), call(np.repeat, v[:3], at),
    call(np.diff, m, 2, 0, append=m), call(np.polyint, v, 2, w[:2]), call(np.ediff1d, v, 0.5, w),
    call(np.cov, m, m, ddof=0, fweights=at + 1), call(np.corrcoef, m, v[:3]),
    call(np.gradient, m, 0.5, np.sort(v[:3])), call(np.average, cube, (2, 0), m[:, :2]),
    call(np.var, m, 0, mean=v[None, :3]), call(np.cross, m, m.T, axis=0),
    call(linalg.norm, cube, None, (1, 2), True), call(linalg.cond, tall, -2),
    call(linalg.matrix_power, cube, 0), call(linalg.pinv, spd, hermitian=True),
    call(np.histogram, m, 4, (0.2, 0.8), True, m), call(np.histogram2d, v, w, (2, 3), density=True),
    call(np.pad, m, 2, "linear_ramp", end_values=(0.3, 0.7)),
    call(np.pad, m, 2, "mean", stat_length=2), call("reduceat", np.maximum, v, at),
    *(call(np.quantile, v, w, method=how) for how in ("weibull", "median_unbiased", "nearest")),
    *(call(draw, v) for draw in (legacy.lognormal, legacy.rayleigh, legacy.weibull)),
    call("multivariate_normal", rng, v[:3], -spd[0], check_valid="ignore", method="eigh"),
]  # fmt: skip
#: These give floats only from ints, or none at all.
WITHOUT_DERIVATIVES = """
    argpartition array_equiv bartlett blackman diag_indices diag_indices_from digitize hamming
    hanning indices isin isneginf isposinf lexsort linalg.matrix_rank nanargmax nanargmin packbits
    ravel_multi_index tri tril_indices tril_indices_from triu_indices triu_indices_from unpackbits
"""

STEPS = {
    numbers.CONSTANT: lambda a, b, c: c,
    numbers.SHIFT: lambda a, b, c: a + c,
    numbers.SCALE: lambda a, b, c: a * c,
    numbers.POWER: lambda a, b, c: a**c,
}
UFUNCS = dict(
    enumerate("add subtract multiply divide arctan2 exp log sin cos".split(), numbers.ADD)
)


def nudged(args, by):
    def moved(x):
        return x + by * np.cos(np.nan_to_num(x, posinf=0, neginf=0) * 99) if _is_floats(x) else x

    return _mapped(moved, args)


def repeated(trace, inputs):
    results = list(inputs)
    for (how, a, b), constant in zip(trace[0].reshape(-1, 3), trace[1], strict=True):
        operands = results[a], results[b]
        ufunc = getattr(np, UFUNCS.get(how, "add"))
        results.append(
            STEPS[how](*operands, constant) if how in STEPS else ufunc(*operands[: ufunc.nin])
        )
    return np.array(results)[trace[2]]


@pytest.mark.thorough
@pytest.mark.parametrize(("routine", "names", "target", "args"), CALLS)
def test_a_trace_holds_nearby(routine, names, target, args):
    """With two corrections, it is right to the second order, so its error is of the third."""
    trace, near = trace_call(routine, names, target, [2] * len(args), *args), nudged(args, 1e-5)
    with np.errstate(all="ignore"):
        expected = _floats_in(_Call(routine, names.split(), target, near).expected())
        found = repeated(trace, _floats_in(near))
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-11)


@pytest.mark.thorough
@pytest.mark.parametrize(("routine", "names", "target", "args"), CALLS)
def test_a_trace_has_the_slopes_of_finite_differences(routine, names, target, args):
    """This has one correction. Most routines also take negative floats."""

    def in_numpy(point):
        return _floats_in(_Call(routine, names.split(), target, point).expected())

    negated = _mapped(lambda x: -x if _is_floats(x) else x, args)
    is_restricted = routine is np.interp  # whose knots must rise
    for point in [args] if is_restricted else [args, negated]:
        ends = nudged(point, 1e-6), nudged(point, -1e-6)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                expected = np.subtract(*map(in_numpy, ends))
            except (ValueError, np.linalg.LinAlgError):
                assert point is negated
                continue
            trace = trace_call(routine, names, target, [1] * len(point), *point)
            found = np.subtract(*(repeated(trace, _floats_in(end)) for end in ends))
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-12)


def test_every_routine_that_numpy_runs_has_a_call():
    called = [case.values[0] for case in CALLS]
    names = (routines._NAMES + routines._WITH_SEQUENCES).split()
    missing = [name for name in names if operator.attrgetter(name)(np) not in called]
    assert sorted(missing) == WITHOUT_DERIVATIVES.split()


@pytest.mark.thorough
def test_what_cannot_be_traced():
    gamma = "gamma", "", -1, (rng, 2.0, 3.0)
    assert can_trace(*gamma, 2) and not can_trace(*gamma, 1)
    assert not can_trace(np.median, "overwrite_input", -1, (v, True), 0)
