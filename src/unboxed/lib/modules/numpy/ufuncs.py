"""How a ufunc runs: on scalars inline, and on arrays through one walk.

NumPy picks the classes of the operands and the result when compiling. A *kernel* then computes one
result from operands that have been converted to those classes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from unboxed.errors import CompileError
from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import Known, implements, inlined, outlined
from unboxed.lib.modules.numpy.casts import cast_to
from unboxed.lib.modules.numpy.declaring import converting
from unboxed.lib.modules.numpy.delegation import is_worth_a_call, rejected, run
from unboxed.lib.modules.numpy.dtypes import (
    by_type,
    dtype_in,
    dtype_of,
    rank_in,
    supported,
)
from unboxed.lib.modules.numpy.evaluation import (
    materialised,
    overwrite,
    room_for,
    store_item,
    update_item,
)
from unboxed.lib.modules.numpy.formulas import deferred, prepared
from unboxed.lib.modules.numpy.nesting import as_operand
from unboxed.lib.modules.numpy.tuples import mapped, paired, product
from unboxed.lib.modules.numpy.views import check_writeable, read, write
from unboxed.lib.modules.numpy.walking import check_stretches, highest_rank
from unboxed.lib.modules.numpy.zeros import evaluated, give_signs, signs_of_ties
from unboxed.runtime.machine import cast
from unboxed.runtime.reflection import comptime, unsupported
from unboxed.types import Static, Type
from unboxed.types.machine import I128

COMPARISONS: dict[str, Any] = {
    "eq": np.equal, "ne": np.not_equal, "lt": np.less,
    "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
}  # fmt: skip

KERNELS: dict[Any, Any] = {}
#: Kernels that are used in place of those when the last operand is one number.
WITH_A_NUMBER: dict[Any, Any] = {}
#: The kernels that cost far more than a load, and so must not run more often than they need to.
SLOW_KERNELS: set[Any] = set()
#: For a ufunc that NumPy has vectorised and libm has not, the size from which NumPy's loop runs.
_HANDED_OVER: dict[Any, int] = {}

has_kernel = comptime(KERNELS.__contains__)
_hands_over_from = comptime(_HANDED_OVER.get)
_can_store = comptime(lambda cls, dtype: np.can_cast(cls, dtype, "same_kind"))


@comptime
def kernel_of(ufunc: Any) -> Any:
    return KERNELS.get(ufunc, _no_kernel)


@by_type
def _kernel_for(ufunc: Static, *operands: Type) -> Any:
    special = None if rank_in(operands[-1]) else WITH_A_NUMBER.get(ufunc.value)
    return special or KERNELS.get(ufunc.value, _no_kernel)


def _no_kernel(*operands: Any) -> Any:
    unsupported("this ufunc")


def kernel(
    *ufuncs: Any, slow: bool = False, hands_over_from: int | None = None
) -> Callable[[Any], Any]:
    """Declare ufuncs, for scalars and arrays alike, by what they do to one set of operands."""

    def declare(function: Any) -> Any:
        if slow or hands_over_from is not None:
            SLOW_KERNELS.add(function)
        for ufunc in ufuncs:
            KERNELS[ufunc] = function
            if hands_over_from is not None:
                _HANDED_OVER[ufunc] = hands_over_from
            implements(ufunc)(converting(_entry(ufunc), ufunc.nin, as_operand, ufunc))
        return function

    return declare


def _entry(ufunc: Any) -> Any:
    def unary(x: Any, /, out: Any = None) -> Any:
        return apply(ufunc, x) if out is None else apply_into(ufunc, out, x)

    def binary(x: Any, y: Any, /, out: Any = None) -> Any:
        return apply(ufunc, x, y) if out is None else apply_into(ufunc, out, x, y)

    entry: Any = unary if ufunc.nin == 1 else binary
    entry.__name__ = entry.__qualname__ = ufunc.__name__
    return inlined(entry)


@by_type
def loop_of(ufunc: Static, *operands: Type) -> tuple[type, ...] | None:
    """The classes of the operands and then the result, or None if NumPy has no such loop."""
    dtypes = [dtype_in(operand) for operand in operands]
    if ufunc.value in COMPARISONS.values() and all(dtype.kind in "iu" for dtype in dtypes):
        common = np.result_type(*dtypes)  # integers compare by value, whatever their classes
        exact = common.type if common.kind in "iu" else I128
        return exact, exact, np.bool_
    if any(dtype.names for dtype in dtypes):
        raise CompileError(
            f"`{ufunc.value.__name__}` of structures is not supported", "apply it to each field."
        )
    weak = [o.cls if o.cls in (int, float) else d for o, d in zip(operands, dtypes, strict=True)]
    try:
        loop = ufunc.value.resolve_dtypes((*(weak if len(weak) > 1 else dtypes), None))
    except TypeError:
        return None
    return tuple(supported(dtype).type for dtype in loop)


@inlined
def _is_handed_over(ufunc: Any, shape: Any) -> Any:
    least = _hands_over_from(ufunc)
    return least is not None and is_worth_a_call(product(shape), least)


@inlined
def apply(ufunc: Any, *operands: Any, is_operator: Known = False) -> Any:
    """An operator between NumPy's scalars takes none of the ufunc's short cuts."""
    loop = loop_of(ufunc, *operands)
    if loop is None:
        return rejected(ufunc, *operands)
    if highest_rank(*operands) == 0:
        compute = kernel_of(ufunc) if is_operator else _kernel_for(ufunc, *operands)
        return cast(compute(*paired(prepared, operands, loop[:-1])), loop[-1])
    return _apply_to_arrays(ufunc, loop, operands)


@outlined
def _apply_to_arrays(ufunc: Any, loop: Any, operands: Any) -> Any:
    array = deferred(_kernel_for(ufunc, *operands), loop, operands)
    if _is_handed_over(ufunc, array.shape):
        result = room_for(array)
        run(ufunc, *operands, result)
        return result
    result = materialised(array)
    if _may_tie(ufunc, loop):
        give_signs(result, signs_of_ties(ufunc, "__call__", (), None, *operands))
    return result


@inlined
def _may_tie(ufunc: Any, loop: Any) -> Any:
    is_extreme = ufunc is np.fmax or ufunc is np.fmin
    return is_extreme and issubclass(loop[-1], np.floating) and is_isolated()


@inlined
def postponed(ufunc: Any, *operands: Any) -> Any:
    """As `apply` to arrays, except that the operands and the result may be deferred."""
    loop = loop_of(ufunc, *operands)
    if loop is None:
        return rejected(ufunc, *mapped(evaluated, operands))
    if _may_tie(ufunc, loop):
        return _apply_to_arrays(ufunc, loop, mapped(evaluated, operands))
    compute = _kernel_for(ufunc, *operands)
    if ufunc is np.power and not issubclass(loop[-1], np.floating):
        return materialised(deferred(compute, loop, operands))  # as it may raise
    return deferred(compute, loop, operands, None if _hands_over_from(ufunc) is None else ufunc)


@inlined
def _checked_loop(ufunc: Any, out: Any, operands: Any) -> Any:
    if not isinstance(out, np.ndarray):
        if isinstance(out, tuple):
            unsupported("a tuple for `out`")
        raise TypeError("return arrays must be of ArrayType")
    check_writeable(out)
    loop = loop_of(ufunc, *operands)
    if loop is None or not _can_store(loop[-1], dtype_of(out)):
        return rejected(ufunc, *mapped(evaluated, operands), out)
    return loop


@outlined
def apply_into(ufunc: Any, out: Any, *operands: Any) -> Any:
    array = deferred(_kernel_for(ufunc, *operands), _checked_loop(ufunc, out, operands), operands)
    check_stretches(array.shape, out.shape)
    if _is_handed_over(ufunc, out.shape):
        run(ufunc, *operands, out)
    else:
        overwrite(store_item, out, array._leaves, array._formula_static)
    return out


@outlined
def apply_in_place(ufunc: Any, target: Any, other: Any) -> Any:
    if target._rank_static == 0:
        return apply_into(ufunc, target, target, other)
    array = deferred(
        _kernel_for(ufunc, other), _checked_loop(ufunc, target, (target, other)), (target, other)
    )
    check_stretches(array.shape, target.shape)
    if _is_handed_over(ufunc, target.shape):
        run(ufunc, target, other, target)
    else:
        overwrite(update_item, target, array._leaves[1:], array._formula_static)
    return target


@inlined
def combine_into(cells: Any, ufunc: Any) -> None:
    """One step of a reduction, in the class of the total."""
    total = read(cells[0])
    write(cells[0], combined(ufunc, total, read(cells[1])))


@inlined
def combined(ufunc: Any, total: Any, item: Any) -> Any:
    return cast(kernel_of(ufunc)(total, cast_to(item, type(total))), type(total))
