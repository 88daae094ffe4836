"""Functions that run in NumPy itself, at its speed. Each returns new values and has no effects."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from unboxed.frontend.registry import implements, intrinsic
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.modules.numpy.delegation import delegate_call

_NAMES = """
    linalg.cholesky linalg.cond linalg.det linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh
    linalg.inv linalg.lstsq linalg.matrix_rank linalg.pinv linalg.qr linalg.slogdet linalg.solve
    linalg.svd argpartition bincount convolve corrcoef correlate cov delete digitize geomspace
    gradient histogram insert interp intersect1d isin kron lexsort logspace median nan_to_num
    nanargmax nanargmin nanmax nanmean nanmedian nanmin nanstd nansum nanvar pad partition
    percentile polyder polyfit polyval quantile resize setdiff1d sinc take_along_axis tensordot
    trapezoid tri tril tril_indices triu triu_indices union1d unique vander
"""


def delegated(function: Any, trial: Any = None) -> Any:
    def expand(t: Translator, /, *args: Value, **keywords: Value) -> Value:
        t.may_write_arrays()  # some have an option to work in place
        return delegate_call(t, function, trial or function, list(args), keywords)

    expand.__name__ = function.__name__
    return intrinsic(expand)


for _function in operator.attrgetter(*_NAMES.split())(np):
    implements(_function)(delegated(_function))
