"""A random draw, as a function of its parameters while the generator's bits stay the same.

The shape of a gamma distribution, and of those that are drawn from one, decides how many bits are
used. It is given to NumPy as it is, and so cannot vary.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from unboxed.derivatives.traces import matrices
from unboxed.derivatives.traces.numbers import numbers_in, on_numbers, values_of

_GENERATORS = (np.random.Generator, np.random.RandomState)
_exp = on_numbers(np.exp)


def generator_of(routine: Any, args: Sequence[Any]) -> Any:
    owner = args[0] if isinstance(routine, str) else getattr(routine, "__self__", None)
    return owner if isinstance(owner, _GENERATORS) else None


@contextlib.contextmanager
def rewound(generator: Any) -> Iterator[None]:
    """What is drawn meanwhile will be drawn again."""
    with contextlib.ExitStack() as undo:
        if isinstance(generator, np.random.Generator):
            undo.callback(setattr, generator.bit_generator, "state", generator.bit_generator.state)
        elif generator is not None:
            undo.callback(generator.set_state, generator.get_state(legacy=False))
        yield


def formula_for(routine: Any, generator: Any) -> Any:
    name = routine if isinstance(routine, str) else routine.__name__
    if name not in _DRAWS:
        return routine
    formula = functools.partial(_DRAWS[name], getattr(generator, name))
    if isinstance(routine, str):
        return lambda _generator, *args, **keywords: formula(*args, **keywords)
    return formula


def _size(size: Any, *parameters: Any) -> Any:
    return np.broadcast_shapes(*map(np.shape, parameters)) if size is None else size


def _shifted(draw: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return loc + scale * draw(0.0, 1.0, _size(size, loc, scale))


def _scaled(draw: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return scale * draw(1.0, _size(size, scale))


def _uniform(draw: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return _shifted(draw, low, high - low, size)


def _lognormal(draw: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return _exp(mean + sigma * np.log(draw(0.0, 1.0, _size(size, mean, sigma))))


def _gamma(draw: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return scale * draw(shape, 1.0, _size(size, shape, scale))


def _weibull(draw: Any, a: Any, size: Any = None) -> Any:
    return _exp(np.log(draw(1.0, _size(size, a))) / a)


def _pareto(draw: Any, a: Any, size: Any = None) -> Any:
    return _exp(np.log1p(draw(1.0, _size(size, a))) / a) - 1


def _von_mises(draw: Any, mu: Any, kappa: Any, size: Any = None) -> Any:
    return draw(values_of(mu), kappa, size) + (mu - values_of(mu))


def _triangular(draw: Any, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
    def inverse(share: float, left: Any, mode: Any, right: Any) -> Any:
        if share <= (mode - left) / (right - left):
            return left + (share * (mode - left) * (right - left)) ** 0.5
        return right - ((1 - share) * (right - mode) * (right - left)) ** 0.5

    shares = draw.__self__.random(_size(size, left, mode, right))
    return np.frompyfunc(inverse, 4, 1)(shares, left, mode, right)


def _choice(
    draw: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None, *rest: Any, **more: Any
) -> Any:
    return draw(a, size, replace, None if p is None else values_of(p), *rest, **more)


def _multivariate_normal(
    draw: Any, mean: Any, cov: Any, size: Any = None, *checks: Any, **options: Any
) -> Any:
    if not numbers_in(cov):
        return mean + draw(np.zeros(len(mean)), cov, size, *checks, **options)
    shape = () if size is None else np.atleast_1d(size)
    noise = draw.__self__.standard_normal((*shape, len(mean)))
    if options.get("method") == "cholesky":
        return mean + noise @ matrices.cholesky(cov).T
    if options.get("method") == "eigh":
        values, vectors = matrices.eigh(cov)
    else:
        left, values, right = matrices.svd(cov)
        vectors = left if isinstance(draw.__self__, np.random.Generator) else right.T
    return mean + noise @ (vectors * abs(values) ** 0.5).T


_DRAWS: dict[str, Any] = {
    **dict.fromkeys(("normal", "laplace", "logistic"), _shifted),
    **dict.fromkeys(("exponential", "rayleigh"), _scaled),
    "uniform": _uniform,
    "lognormal": _lognormal,
    "gamma": _gamma,
    "weibull": _weibull,
    "pareto": _pareto,
    "vonmises": _von_mises,
    "triangular": _triangular,
    "choice": _choice,
    "multivariate_normal": _multivariate_normal,
}
