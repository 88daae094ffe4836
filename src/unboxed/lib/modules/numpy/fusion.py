"""The operations that take or give deferred arrays, and so fuse into one loop.

Each form declines what it is not sure of. Its operands are then evaluated for the plain operation.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.fusing import INSISTS, WRITERS, Form, fuses, is_deferred
from unboxed.frontend.registry import inlined
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import NOTHING, Const, Value, boolean, static
from unboxed.lib.modules.numpy import selection as choosing
from unboxed.lib.modules.numpy import statistics  # noqa: F401  (declares the reductions)
from unboxed.lib.modules.numpy.arrays import ArrayMethods
from unboxed.lib.modules.numpy.copying import is_same_place
from unboxed.lib.modules.numpy.declaring import ArrayFunctions
from unboxed.lib.modules.numpy.dtypes import CLASSES, as_dtype, dtype_in, item_class, rank_in
from unboxed.lib.modules.numpy.evaluation import overwrite, store_item
from unboxed.lib.modules.numpy.formulas import (
    Formula,
    deferred,
    formula_in,
    formula_of,
    has_stages,
    item_of,
    leaves_of,
    with_strides,
)
from unboxed.lib.modules.numpy.gathering import as_scattered, check_mask
from unboxed.lib.modules.numpy.indexing import ArrayIndexing
from unboxed.lib.modules.numpy.operators import ARITHMETIC, UNARY, InPlaceOperators, Operators
from unboxed.lib.modules.numpy.orders import strides_of_copy
from unboxed.lib.modules.numpy.products import ProductOperators
from unboxed.lib.modules.numpy.streams import evaluated, is_selection, selection
from unboxed.lib.modules.numpy.temporaries import may_reuse, reusing
from unboxed.lib.modules.numpy.tuples import are_equal
from unboxed.lib.modules.numpy.ufuncs import (
    COMPARISONS,
    KERNELS,
    SLOW_KERNELS,
    apply_in_place,
    kernel_of,
    postponed,
)
from unboxed.lib.modules.numpy.views import check_writeable, write
from unboxed.lib.modules.numpy.walking import check_stretches
from unboxed.runtime.reflection import comptime, type_of
from unboxed.types import INT, NONE, Record, Type

# Beyond this a loop runs out of registers, and takes long to compile.
_MOST_NODES = 48
# Each may be a stage, whose buffers are on the stack.
_MOST_SLOW_NODES = 4
_NO = boolean(False)


def _is_number(held: Type) -> bool:
    return held.cls in (bool, int, float, *CLASSES)


def _is_array(held: Type) -> bool:
    return held.cls is np.ndarray and rank_in(held) > 0 and dtype_in(held).names is None


def _is_mask_for(mask: Value, array: Value) -> bool:
    are_arrays = _is_array(mask.type) and _is_array(array.type)
    return (
        are_arrays and dtype_in(mask.type).kind == "b" and rank_in(mask.type) == rank_in(array.type)
    )


def _parts(t: Translator, *operands: Value, rank: int = 0) -> list[Value]:
    """The operands, with those evaluated that are better computed once than in the larger loop."""
    arrays = [operand for operand in operands if _is_array(operand.type)]
    rank = max(rank, *(rank_in(array.type) for array in arrays))
    may_stretch = rank > 1 and len(arrays) > 1

    def fits(held: Type) -> bool:
        if not is_deferred(held):
            return True
        if is_selection(held) or rank_in(held) < rank:
            return False
        nodes = list(formula_in(held))
        slow = sum(isinstance(node, Formula) and node.kernel in SLOW_KERNELS for node in nodes)
        return len(nodes) <= _MOST_NODES and slow <= (0 if may_stretch else _MOST_SLOW_NODES)

    return [v if fits(v.type) else t.call(static(evaluated), [v]) for v in operands]


def _elementwise(t: Translator, function: Any, *operands: Value, first: Any = None) -> Value | None:
    kinds = [operand.type for operand in operands]
    if not any(map(_is_array, kinds)) or not all(_is_array(k) or _is_number(k) for k in kinds):
        return None
    return t.call(static(function), [*([static(first)] if first else []), *_parts(t, *operands)])


def _ufunc(ufunc: Any) -> Form:
    def form(t: Translator, /, *operands: Value) -> Value | None:
        is_plain = len(operands) == ufunc.nin
        return _elementwise(t, postponed, *operands, first=ufunc) if is_plain else None

    return form


def _power(t: Translator, base: Value, exponent: Value, /) -> Value | None:
    """Which of `**`'s short cuts applies must be known now."""
    if not _is_array(base.type) or exponent.type.cls not in (int, float):
        return _ufunc(np.power)(t, base, exponent)
    if not isinstance(exponent, Const):
        return None
    is_float = dtype_in(base.type).kind == "f"
    if exponent.value == 2 and (is_float or exponent.type.cls is int):
        return _ufunc(np.square)(t, base)
    if exponent.value == 0.5 and is_float:
        return _ufunc(np.sqrt)(t, base)
    return _ufunc(np.power)(t, base, exponent)


def _in_place(ufunc: Any) -> Form:
    def form(t: Translator, array: Value, other: Value, /) -> Value | None:
        if not _is_array(array.type) or KERNELS[ufunc] in SLOW_KERNELS:
            return None
        return t.call(static(apply_in_place), [static(ufunc), *_parts(t, array, other)])

    return form


def _where(t: Translator, condition: Value, x: Value, y: Value, /) -> Value | None:
    return _elementwise(t, choosing.chosen, condition, x, y)


def _clip(t: Translator, a: Value, low: Value, high: Value, /) -> Value | None:
    return _elementwise(t, choosing.clipped, a, low, high) if _is_array(a.type) else None


@inlined
def _converted(dtype: Any, array: Any) -> Any:
    cls = item_class(as_dtype(dtype))
    result = deferred(kernel_of(np.positive), (cls, cls), (array,))
    return with_strides(result, strides_of_copy(array, result._dtype_static))


def _astype(t: Translator, array: Value, dtype: Value, /) -> Value | None:
    is_plain = isinstance(dtype, Const) and dtype.value in (bool, int, float, *CLASSES)
    return _elementwise(t, _converted, array, first=dtype.value) if is_plain else None  # type: ignore[attr-defined]


@inlined
def _selected(array: Any, mask: Any) -> Any:
    check_mask(mask, array.shape)
    return selection(array, mask)


def _get_item(t: Translator, array: Value, index: Value, /) -> Value | None:
    """Items are chosen one by one, which leaves no block for a stage to work on."""
    if not _is_mask_for(index, array):
        return None
    parts = _parts(t, array, index)
    ready = [t.call(static(evaluated), [v]) if has_stages(formula_in(v.type)) else v for v in parts]
    return t.call(static(_selected), ready)


@inlined
def _assign(array: Any, index: Any, source: Any) -> None:
    check_writeable(array)
    target = array[index]
    check_stretches(source.shape, target.shape)
    overwrite(store_item, target, leaves_of(source), formula_of(source))


@inlined
def _store_if(cells: Any, formula: Any, value: Any) -> None:
    if item_of(formula, cells[1:]):
        write(cells[0], value)


@inlined
def _replace_if(cells: Any, formula: Any, value: Any) -> None:
    """As in `update_item`, the first leaf is the target."""
    if item_of(formula, cells):
        write(cells[0], value)


_is_tested_itself = comptime(
    lambda array, leaves, formula: leaves.items[0] == array and not has_stages(formula)
)


@inlined
def _assign_where(array: Any, mask: Any, value: Any) -> None:
    check_writeable(array)
    check_mask(mask, array.shape)
    item = as_scattered(value, array._dtype_static)
    if not are_equal(array.shape, mask.shape):
        return
    leaves, formula = leaves_of(mask), formula_of(mask)
    if _is_tested_itself(type_of(array), type_of(leaves), formula):
        if is_same_place(leaves[0], array):
            return overwrite(_replace_if, array, leaves[1:], formula, item)
    overwrite(_store_if, array, leaves, formula, item)


def _rank_after(array: Type, index: Type) -> int:
    """The rank of the view that an index gives, or 0 if it may give anything else."""
    is_tuple = isinstance(index, Record) and index.cls is tuple
    parts = index.items if isinstance(index, Record) and is_tuple else (index,)
    numbers = sum(all(m.cls in (int, np.intp) for m in part.members) for part in parts)
    ranges = sum(len(p.members) == 1 and p.cls in (slice, type(...)) for p in parts)
    return max(rank_in(array) - numbers, 0) if numbers + ranges == len(parts) else 0


def _set_item(t: Translator, array: Value, index: Value, value: Value, /) -> Value | None:
    if _is_mask_for(index, array) and _is_number(value.type):
        return t.call(static(_assign_where), [*_parts(t, array, index), value])
    if not _is_array(array.type) or not is_deferred(value.type):
        return None
    if rank_in(value.type) != _rank_after(array.type, index.type):
        return None
    return t.call(static(_assign), [array, index, *_parts(t, value)])


def _reduction(function: Any, takes_axis: bool = False) -> Form:
    """`reduce` itself takes a deferred array."""

    def form(
        t: Translator, array: Value, /, axis: Value = NOTHING, *, keepdims: Value = _NO
    ) -> Value | None:
        if not is_deferred(array.type):
            return None
        if axis.type == NONE and isinstance(keepdims, Const) and keepdims.value is False:
            return t.call(static(function), [array])
        if takes_axis and axis.type is INT and rank_in(array.type) > 1:
            return t.call(static(function), [array, axis], {"keepdims": keepdims})
        return None

    return form


def _count_nonzero(t: Translator, array: Value, /) -> Value | None:
    is_mask = _is_array(array.type) and dtype_in(array.type).kind == "b"
    return _reduction(np.count_nonzero)(t, array) if is_mask else None


for _one in KERNELS:
    fuses(_one, _ufunc(_one), _one.__name__)
for _name, _one in {**ARITHMETIC, **COMPARISONS}.items():
    fuses(_name, _power if _name == "pow" else reusing(_ufunc(_one)))
INSISTS.append(may_reuse)
for _name, _one in ARITHMETIC.items():
    fuses(f"i{_name}", _in_place(_one))
for _name in (*ARITHMETIC, "matmul"):
    _model = ProductOperators if _name == "matmul" else InPlaceOperators
    WRITERS.extend(getattr(cls, f"__i{_name}__") for cls in (np.ndarray, _model))
for _name, _one in UNARY.items():
    fuses(getattr(Operators, f"__{_name}__"), _ufunc(_one))
for _name in ("sum", "prod", "max", "min", "any", "all", "mean"):
    for _one in (getattr(np, _name), getattr(ArrayFunctions, _name)):
        fuses(_one, _reduction(_one, _name not in ("max", "min")), _name)
fuses(np.count_nonzero, _count_nonzero, "count_nonzero")
fuses(abs, _ufunc(np.absolute), "abs")
fuses(np.where, _where, "where")
fuses(np.clip, _clip, "clip")
fuses(vars(ArrayFunctions)["clip"], _clip)
fuses(ArrayMethods.astype, _astype, "astype")
fuses(ArrayIndexing.__getitem__, _get_item)
fuses(ArrayIndexing.__setitem__, _set_item)
