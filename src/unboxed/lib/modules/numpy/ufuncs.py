"""How a ufunc runs: on scalars inline, and on arrays through one walk.

NumPy picks the classes of the operands and the result when compiling. A *kernel* then computes one
result from operands that have been converted to those classes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from unboxed.errors import CompileError
from unboxed.frontend.registry import implements, inlined, intrinsic, outlined
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.modules.numpy.casts import cast_to, weakened
from unboxed.lib.modules.numpy.copying import apart_from, is_same_place
from unboxed.lib.modules.numpy.declaring import converting
from unboxed.lib.modules.numpy.delegation import is_worth_a_call, rejected, run
from unboxed.lib.modules.numpy.dtypes import (
    as_dtype,
    by_type,
    dtype_in,
    dtype_of,
    item_class,
    rank_of,
    supported,
)
from unboxed.lib.modules.numpy.nesting import as_operand
from unboxed.lib.modules.numpy.tuples import mapped, paired, product
from unboxed.lib.modules.numpy.views import check_writeable, read, write
from unboxed.lib.modules.numpy.walking import (
    check_stretches,
    common_shape,
    highest_rank,
    new_like,
    value_of,
    walk,
)
from unboxed.runtime.machine import cast
from unboxed.runtime.reflection import comptime, unsupported
from unboxed.types import Static, Type
from unboxed.types.machine import I128

COMPARISONS: dict[str, Any] = {
    "eq": np.equal, "ne": np.not_equal, "lt": np.less,
    "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
}  # fmt: skip

_KERNELS: dict[Any, Any] = {}
#: For a ufunc that NumPy has vectorised and libm has not, the size from which NumPy's loop runs.
_HANDED_OVER: dict[Any, int] = {}

_hands_over_from = comptime(_HANDED_OVER.get)
_can_store = comptime(lambda cls, dtype: np.can_cast(cls, dtype, "same_kind"))


@comptime
def kernel_of(ufunc: Any) -> Any:
    return _KERNELS.get(ufunc, _no_kernel)


def _no_kernel(*operands: Any) -> Any:
    unsupported("this ufunc")


def kernel(*ufuncs: Any, hands_over_from: int | None = None) -> Callable[[Any], Any]:
    """Declare ufuncs, for scalars and arrays alike, by what they do to one set of operands."""

    def declare(function: Any) -> Any:
        for ufunc in ufuncs:
            _KERNELS[ufunc] = function
            if hands_over_from is not None:
                _HANDED_OVER[ufunc] = hands_over_from
            implements(ufunc)(converting(_entry(ufunc), ufunc.nin, as_operand))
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
def _prepared(operand: Any, cls: Any) -> Any:
    """Whatever is the same at every position is read and converted once."""
    return operand if rank_of(operand) else weakened(value_of(operand), cls)


@inlined
def _converted(operand: Any, cls: Any) -> Any:
    return cast_to(value_of(operand), cls)


@inlined
def _computed(ufunc: Any, loop: Any, operands: Any) -> Any:
    return cast(kernel_of(ufunc)(*paired(_converted, operands, loop[:-1])), loop[-1])


@inlined
def _store(cells: Any, ufunc: Any, loop: Any) -> None:
    result = _computed(ufunc, loop, cells[1:])
    write(cells[0], cast_to(result, item_class(cells[0]._dtype_static)))


@inlined
def _update(cells: Any, ufunc: Any, loop: Any) -> None:
    _store((cells[0], *cells), ufunc, loop)


@inlined
def _is_handed_over(ufunc: Any, shape: Any) -> Any:
    return _hands_over_from(ufunc) is not None and is_worth_a_call(
        product(shape), _hands_over_from(ufunc)
    )


@inlined
def apply(ufunc: Any, *operands: Any) -> Any:
    loop = loop_of(ufunc, *operands)
    if loop is None:
        return rejected(ufunc, *operands)
    if highest_rank(*operands) == 0:
        return cast(kernel_of(ufunc)(*paired(_prepared, operands, loop[:-1])), loop[-1])
    return _apply_to_arrays(ufunc, loop, operands)


@outlined
def _apply_to_arrays(ufunc: Any, loop: Any, operands: Any) -> Any:
    prepared, shape = paired(_prepared, operands, loop[:-1]), common_shape(operands)
    result = new_like(shape, as_dtype(loop[-1]), operands)
    if _is_handed_over(ufunc, shape):
        run(ufunc, *operands, result)
    else:
        walk(_store, shape, (result, *prepared), ufunc, loop)
    return result


@inlined
def _safe_from(operand: Any, out: Any) -> Any:
    if rank_of(operand) == 0 or is_same_place(operand, out):
        return operand
    return apart_from(operand, out)


@inlined
def _checked_loop(ufunc: Any, out: Any, operands: Any) -> Any:
    if not isinstance(out, np.ndarray):
        if isinstance(out, tuple):
            unsupported("a tuple for `out`")
        raise TypeError("return arrays must be of ArrayType")
    check_writeable(out)
    loop = loop_of(ufunc, *operands)
    if loop is None or not _can_store(loop[-1], dtype_of(out)):
        return rejected(ufunc, *operands, out)
    return loop


@outlined
def apply_into(ufunc: Any, out: Any, *operands: Any) -> Any:
    loop = _checked_loop(ufunc, out, operands)
    prepared = paired(_prepared, operands, loop[:-1])
    check_stretches(common_shape(operands), out.shape)
    if _is_handed_over(ufunc, out.shape):
        run(ufunc, *operands, out)
    else:
        walk(_store, out.shape, (out, *mapped(_safe_from, prepared, out)), ufunc, loop)
    return out


@outlined
def apply_in_place(ufunc: Any, array: Any, other: Any) -> Any:
    """Reads and writes through one pointer, where LLVM would not vectorise two equal ones."""
    loop = _checked_loop(ufunc, array, (array, other))
    prepared = _prepared(other, loop[1])
    check_stretches(common_shape((other,)), array.shape)
    if _is_handed_over(ufunc, array.shape):
        run(ufunc, array, other, array)
    else:
        walk(_update, array.shape, (array, _safe_from(prepared, array)), ufunc, loop)
    return array


@inlined
def combine_into(cells: Any, ufunc: Any) -> None:
    """One step of a reduction, in the class of the total."""
    total = read(cells[0])
    write(cells[0], combined(ufunc, total, read(cells[1])))


@inlined
def combined(ufunc: Any, total: Any, item: Any) -> Any:
    return cast(kernel_of(ufunc)(total, cast_to(item, type(total))), type(total))


class _Quiet:
    """`np.errstate` that asks for no exceptions, which is how compiled arithmetic always runs."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: Any) -> None:
        pass


@implements(np.errstate)
@intrinsic
def errstate(t: Translator, /, **actions: Value) -> Value:
    if any(t.known(action) not in ("ignore", "warn") for action in actions.values()):
        raise CompileError(
            "`np.errstate` is supported only with 'ignore' and 'warn'",
            "test the results with `np.isfinite` instead.",
        )
    return t.call(static(_Quiet), [])
