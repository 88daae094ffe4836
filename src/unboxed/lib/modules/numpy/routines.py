"""Functions that run in NumPy itself, at its speed. Each returns new values and has no effects."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.registry import Known, implements, inlined, intrinsic, model, replacement_for
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.modules.numpy.declaring import displays_as_tuples
from unboxed.lib.modules.numpy.delegation import delegate, delegate_call, run
from unboxed.lib.modules.numpy.gathering import as_index_array
from unboxed.lib.modules.numpy.nesting import asarray, holds_arrays
from unboxed.lib.modules.numpy.tuples import mapped
from unboxed.runtime.reflection import is_fixed

_NAMES = """
    argpartition array_equiv bartlett bincount blackman compress convolve corrcoef correlate cov
    delete diag_indices diag_indices_from diagflat digitize ediff1d extract fix geomspace gradient
    hamming hanning histogram histogram2d histogram_bin_edges indices insert interp intersect1d isin
    isneginf isposinf kaiser kron lexsort logspace median nan_to_num nanargmax nanargmin nancumprod
    nancumsum nanmax nanmean nanmedian nanmin nanpercentile nanprod nanquantile nanstd nansum nanvar
    packbits pad partition percentile polyadd polyder polyfit polyint polymul polysub polyval
    quantile resize setdiff1d setxor1d sinc take_along_axis tensordot trapezoid tri tril
    tril_indices tril_indices_from triu triu_indices triu_indices_from union1d unique unpackbits
    unwrap vander fft.fftfreq fft.fftshift fft.ifftshift fft.rfftfreq linalg.cholesky linalg.cond
    linalg.det linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh linalg.inv linalg.lstsq
    linalg.matrix_norm linalg.matrix_rank linalg.pinv linalg.qr linalg.slogdet linalg.solve
    linalg.svd linalg.svdvals linalg.tensorsolve linalg.vector_norm
"""
# Their lists may hold arrays of different shapes.
_WITH_SEQUENCES = """
    choose linalg.multi_dot ravel_multi_index select
"""


def _delegated(function: Any, has_sequences: bool) -> Any:
    def expand(t: Translator, /, *args: Value, **keywords: Value) -> Value:
        t.may_write_arrays()  # some have an option to work in place
        given = displays_as_tuples(t, args)
        if has_sequences and any(holds_arrays(t, v.type) for v in (*given, *keywords.values())):
            raise CompileError(
                f"`np.{function.__name__}` with a list of arrays of any length is not supported",
                "write the list in the call, or pass a tuple.",
            )
        return delegate_call(t, function, function, given, keywords)

    expand.__name__ = function.__name__
    return intrinsic(expand)


for _name in (_NAMES + _WITH_SEQUENCES).split():
    _function = operator.attrgetter(_name)(np)
    implements(_function)(_delegated(_function, _name in _WITH_SEQUENCES.split()))


@model(np.ufunc)
class OtherUfuncs:
    """Those that have no kernel, such as `np.frexp` and SciPy's special functions."""

    @intrinsic
    def __call__(t: Any, ufunc: Value, /, *args: Value, **keywords: Value) -> Value:
        function = t.known(ufunc)
        if len(args) > function.nin or all("O" in loop for loop in function.types):
            raise CompileError(
                f"this call of `{function.__name__}` is not supported",
                "name `out`, and write a plain function in place of `np.frompyfunc`.",
            )
        return delegate_call(t, function, function, list(args), keywords)

    def reduceat(self: Any, array: Any, indices: Any, axis: Any = 0) -> Any:
        return delegate("reduceat", self, array, indices, axis)


_GRIDS = (np.r_, np.c_, np.mgrid, np.ogrid)
registry.STATIC_CLASSES += map(type, _GRIDS)


@model(*map(type, _GRIDS))
class GridMethods:
    def __getitem__(self: Any, key: Any) -> Any:
        parts = mapped(_without_list, key) if is_fixed(key) else _without_list(key)
        return delegate(operator.getitem, self, parts)


@inlined
def _without_list(part: Any) -> Any:
    return asarray(part) if isinstance(part, (list, range)) else part


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Known = "same_kind", where: Known = True) -> None:
    are_alike = (
        isinstance(dst, np.ndarray) and isinstance(src, np.ndarray) and dst.dtype == src.dtype
    )
    if are_alike and where is True and casting == "same_kind":
        dst[...] = src
    else:
        run(np.copyto, _target(dst), _without_list(src), casting, _without_list(where))


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    run(np.putmask, _target(a), _without_list(mask), _items_for(a, values))


@implements(np.put)
def put(a: Any, ind: Any, v: Any) -> None:
    run(np.put, _target(a), as_index_array(ind) if isinstance(ind, list) else ind, _items_for(a, v))


@inlined
def _target(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        raise TypeError("the first argument must be an array")
    return array


@inlined
def _items_for(array: Any, values: Any) -> Any:
    return asarray(values, array.dtype) if isinstance(values, (list, range)) else values


@model(np.ndarray)
class RoutineMethods:
    argpartition, choose, put = map(replacement_for, (np.argpartition, np.choose, np.put))

    def compress(self: Any, condition: Any, axis: Any = None) -> Any:
        return np.compress(condition, self, axis)

    def partition(self: Any, kth: Any, axis: Any = -1) -> None:
        run("partition", self, _without_list(kth), axis)
