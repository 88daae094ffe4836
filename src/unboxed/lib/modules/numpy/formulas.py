"""Deferred arrays: the shape, dtype and layout of a result, and the formula for its items.

A formula is a tree of kernels that is known when compiling. Its *leaves* are the arrays and the
numbers that it reads, from left to right. All checks are made when a deferred array is.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from unboxed.frontend import fusing
from unboxed.frontend.registry import inlined, intrinsic
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.modules.numpy.casts import cast_to, weakened
from unboxed.lib.modules.numpy.dtypes import as_dtype, by_type, item_size, rank_of, static_field
from unboxed.lib.modules.numpy.tuples import paired
from unboxed.lib.modules.numpy.views import check_size
from unboxed.lib.modules.numpy.walking import (
    are_rows_packed,
    common_shape,
    strides_like,
    value_of,
)
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import pack, unroll
from unboxed.types import Type

fusing.ARRAYS.add(np.ndarray)
is_deferred = by_type(fusing.is_deferred)


@dataclass(frozen=True, eq=False)
class Formula:
    kernel: Any
    #: The classes of the operands, and then of the result.
    loop: tuple[type, ...]
    #: For each operand, its formula, or the type of a leaf.
    parts: tuple[Formula | Type, ...]
    #: The ufunc whose own inner loop is faster than the kernel, if there is one.
    ufunc: Any

    def __iter__(self) -> Iterator[Formula | Type]:
        """Itself and all that is below it."""
        yield self
        for part in self.parts:
            yield from part if isinstance(part, Formula) else (part,)


# Equal formulas are one object, so that they share their loops.
shared_formula = functools.cache(Formula)


def has_stages(formula: Formula | Type) -> bool:
    return isinstance(formula, Formula) and bool(
        formula.ufunc or any(map(has_stages, formula.parts))
    )


def formula_in(held: Type) -> Any:
    return static_field(held, "_formula_static") if fusing.is_deferred(held) else held


formula_of = intrinsic(lambda t, operand: static(formula_in(operand.type)))


@inlined
def leaves_of(operand: Any) -> Any:
    return operand._leaves if is_deferred(operand) else pack(operand)


@intrinsic
def _joined(t: Translator, kernel: Value, loop: Value, operands: Value, ufunc: Value) -> Value:
    parts = tuple(formula_in(operand.type) for operand in t.parts(operands))
    classes = tuple(map(t.known, t.parts(loop)))
    return static(shared_formula(t.known(kernel), classes, parts, t.known(ufunc)))


@inlined
def prepared(operand: Any, cls: Any) -> Any:
    """Whatever is the same at every position is read and converted once."""
    return operand if rank_of(operand) else weakened(value_of(operand), cls)


@inlined
def deferred(kernel: Any, loop: Any, operands: Any, ufunc: Any = None) -> Any:
    """What `kernel` gives at each position of the operands, which may be deferred themselves."""
    ready, shape = paired(prepared, operands, loop[:-1]), common_shape(operands)
    dtype = as_dtype(loop[-1])
    leaves: Any = ()
    for operand in unroll(ready):
        leaves = pack(*leaves, *leaves_of(operand))
    if len(shape) > 1:
        check_size(shape, item_size(dtype))
    return record(
        np.ndarray,
        _dtype_static=dtype,
        _rank_static=len(shape),
        _packed_static=are_rows_packed(*operands),
        _formula_static=_joined(kernel, loop, ready, ufunc),
        _leaves=leaves,
        shape=shape,
        strides=strides_like(shape, dtype, operands),
    )


@inlined
def with_strides(array: Any, strides: Any) -> Any:
    return record(
        np.ndarray,
        _dtype_static=array._dtype_static,
        _rank_static=array._rank_static,
        _packed_static=array._packed_static,
        _formula_static=array._formula_static,
        _leaves=array._leaves,
        shape=array.shape,
        strides=strides,
    )


@inlined
def computed(kernel: Any, loop: Any, items: Any) -> Any:
    return cast(kernel(*paired(cast_to, items, loop[:-1])), loop[-1])


@intrinsic
def item_of(t: Translator, formula: Value, cells: Value) -> Value:
    """The formula's value, given a cell or a number for each leaf."""
    leaves = iter(t.parts(cells))

    def item(part: Formula | Type) -> Value:
        if not isinstance(part, Formula):
            return t.call(static(value_of), [next(leaves)])
        items = t.pack([item(operand) for operand in part.parts])
        return t.call(static(computed), [static(part.kernel), t.constant(part.loop), items])

    return item(t.known(formula))
