"""`np.random`. Every draw is made by NumPy, so sequences and states are exactly its own."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.errors import CompileError
from unboxed.frontend.registry import implements, intrinsic, model
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.modules.numpy.crossing import GENERATORS
from unboxed.lib.modules.numpy.delegation import delegate_call

_DRAWS = """
    beta binomial chisquare choice dirichlet exponential gamma geometric integers laplace lognormal
    multinomial multivariate_normal normal permutation poisson rand randint randn random
    random_sample seed shuffle standard_normal triangular uniform logistic negative_binomial pareto
    rayleigh standard_cauchy standard_exponential standard_gamma standard_t vonmises weibull zipf
"""


def _draw(name: str, function: Any, trial: Any) -> Any:
    def expand(t: Translator, /, *args: Value, **keywords: Value) -> Value:
        given = (member for value in (*args, *keywords.values()) for member in value.type.members)
        if name == "shuffle" and any(member.cls in (list, range) for member in given):
            raise CompileError(
                "shuffling a list with NumPy is not supported", "shuffle an array instead."
            )
        return delegate_call(t, function, trial, list(args), keywords)

    expand.__name__ = name
    return intrinsic(expand)


@model(*GENERATORS)
class GeneratorMethods:
    pass


for _maker in (np.random.default_rng, np.random.RandomState):
    implements(_maker)(_draw(_maker.__name__, _maker, _maker))

_spare = np.random.RandomState(0)  # trial calls must not move the global state
for _name in _DRAWS.split():
    setattr(GeneratorMethods, _name, _draw(_name, _name, _name))
    if _function := getattr(np.random, _name, None):
        implements(_function)(_draw(_name, _function, getattr(_spare, _name)))
