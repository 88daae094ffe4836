"""Runs a formula over its leaves, into a new array or over an old one.

Where NumPy has vector code for a kernel and libm has not, the formula runs in *stages*, a block at
a time: the operands go into buffers, NumPy's inner loop is called, and its results become a leaf.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import inlined, intrinsic, outlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, integer, static
from unboxed.lib.modules.numpy.casts import cast_to
from unboxed.lib.modules.numpy.copying import copy_into, is_same_place, put
from unboxed.lib.modules.numpy.dtypes import as_dtype, canonical, rank_of
from unboxed.lib.modules.numpy.formulas import Formula, has_stages, item_of, shared_formula
from unboxed.lib.modules.numpy.tuples import mapped, paired, product
from unboxed.lib.modules.numpy.views import (
    lane,
    may_overlap,
    may_overlap_itself,
    new_array,
    new_strided,
    on_stack,
    view,
)
from unboxed.lib.modules.numpy.walking import lane_from, plan, steps_of, walk
from unboxed.runtime.c import call_address, python_object
from unboxed.runtime.memory import NULL, load, scratch, store
from unboxed.runtime.reflection import comptime, pack, unroll
from unboxed.types import Type
from unboxed.types.machine import Address

_BLOCK = 512
# Where a ufunc keeps its table of inner loops, and the table of their last arguments.
_LOOPS_AT, _LOOP_DATA_AT = 32, 40

_has_stages = comptime(has_stages)


@inlined
def store_item(cells: Any, formula: Any) -> None:
    put(cells[0], item_of(formula, cells[1:]), cast_to)


@inlined
def update_item(cells: Any, formula: Any) -> None:
    """Reads and writes the first leaf through one pointer: two equal ones would not vectorise."""
    put(cells[0], item_of(formula, cells), cast_to)


@inlined
def evaluate(action: Any, target: Any, leaves: Any, formula: Any, *shared: Any) -> None:
    """`action(cells, formula, *shared)` at each position, where the target's cell comes first."""
    how = _walk_in_stages if _has_stages(formula) and not is_isolated() else walk
    how(action, target.shape, pack(target, *leaves), formula, *shared)


@inlined
def room_for(array: Any) -> Any:
    return new_strided(array.shape, array._dtype_static, array.strides, array._packed_static)


@inlined
def materialised(array: Any) -> Any:
    result = room_for(array)
    evaluate(store_item, result, array._leaves, array._formula_static)
    return result


@unchecked
def _is_disturbed(leaves: Any, target: Any) -> Any:
    """Whether writing one item of the target may change what is read for another."""
    disturbed = may_overlap_itself(target)
    for leaf in unroll(leaves):
        if isinstance(leaf, np.ndarray):
            disturbed |= may_overlap(leaf, target) & (not is_same_place(leaf, target))
    return disturbed


@outlined
def overwrite(action: Any, target: Any, leaves: Any, formula: Any, *shared: Any) -> None:
    """`evaluate`, as if every leaf were read before anything is written."""
    place = view(target, target._data, target.shape, target.strides, target._packed_static)
    is_disturbed = _is_disturbed(leaves, target)
    if is_disturbed:
        copy = new_array(target.shape, target._dtype_static)
        place = view(copy, copy._data, copy.shape, copy.strides, target._packed_static)
        if action is not store_item:
            copy_into(place, target)
    evaluate(action, place, leaves, formula, *shared)
    if is_disturbed:
        copy_into(target, place)


@outlined
@unchecked
def _walk_in_stages(action: Any, shape: Any, operands: Any, formula: Any, *shared: Any) -> None:
    shape, steps = plan(shape, mapped(steps_of, operands, shape))
    first = 0 if action is update_item else 1
    for row in range(product(shape[:-1]) if shape[-1] else 0):
        for column in range(0, shape[-1], _BLOCK):
            count = min(_BLOCK, shape[-1] - column)
            lanes = paired(lane_from, operands, steps, shape, row, column, count)
            rest, leaves = _run_stages(formula, lanes[first:], count)
            walk(action, (count,), pack(*lanes[:first], *leaves), rest, *shared)


@intrinsic
def _run_stages(t: Translator, whole: Value, lanes: Value, count: Value) -> Value:
    """Gives the formula that is left, and its leaves."""
    unread = iter(t.parts(lanes))

    def room() -> Value:
        return t.call(static(scratch), [integer(8 * _BLOCK)])

    def rest_of(part: Formula | Type) -> tuple[Formula | Type, list[Value]]:
        if not isinstance(part, Formula):
            leaf = next(unread)
            return leaf.type, [leaf]
        parts = [rest_of(operand) for operand in part.parts]
        if part.ufunc is None:
            leaves = [leaf for _, some in parts for leaf in some]
            return shared_formula(part.kernel, part.loop, tuple(f for f, _ in parts), None), leaves
        operands = [
            t.call(static(_buffered), [room(), static(cls), count, static(rest), t.pack(some)])
            for (rest, some), cls in zip(parts, part.loop, strict=False)
        ]
        codes = "".join(np.dtype(cls).char for cls in part.loop)
        number = integer(part.ufunc.types.index(f"{codes[:-1]}->{codes[-1]}"))
        result = t.call(static(on_stack), [room(), count, static(canonical(part.loop[-1]))])
        t.call(static(_call_loop), [static(part.ufunc), number, t.pack([*operands, result])])
        return result.type, [result]

    rest, leaves = rest_of(t.known(whole))
    return t.pack([static(rest), t.pack(leaves)])


@inlined
def _buffered(room: Address, cls: Any, count: int, formula: Any, leaves: Any) -> Any:
    """A lone number is given no stride, by which NumPy knows to take its short cuts."""
    is_number = len(leaves) == 1 and rank_of(leaves[0]) == 0
    buffer = on_stack(room, 1 if is_number else count, as_dtype(cls))
    walk(store_item, buffer.shape, pack(buffer, *leaves), formula)
    return lane(buffer, count, 0) if is_number else buffer


@outlined
@unchecked
def _call_loop(ufunc: Any, number: int, lanes: Any) -> None:
    starts, steps, count = scratch(8 * len(lanes)), scratch(8 * len(lanes)), scratch(8)
    for at in unroll(len(lanes)):
        store(starts + 8 * at, lanes[at]._data)
        store(steps + 8 * at, lanes[at].strides[0])
    store(count, lanes[-1].shape[0])
    loops = load(python_object(ufunc) + _LOOPS_AT, Address)
    extras = load(python_object(ufunc) + _LOOP_DATA_AT, Address)
    extra = NULL if extras == NULL else load(extras + 8 * number, Address)
    call_address(load(loops + 8 * number, Address), None, starts, count, steps, extra)
