"""`np.array` and `np.asarray`: arrays from numbers, and from sequences nested to any depth.

The rank and the dtype come from the type of the sequence. Where that allows several dtypes, as a
`list[int | float]` does, the items are scanned, and the result is a union of arrays.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator
from types import NoneType
from typing import Any

import numpy as np

from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, inlined, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.containers.sequences import one_by_one
from unboxed.lib.modules.numpy.casts import cast_to, is_number, stored
from unboxed.lib.modules.numpy.copying import copied_alike, copy_into, put
from unboxed.lib.modules.numpy.dtypes import (
    CLASSES,
    as_dtype,
    dtype_in,
    dtype_of,
    item_class,
    rank_in,
    supported,
)
from unboxed.lib.modules.numpy.tuples import are_equal, repeated, split
from unboxed.lib.modules.numpy.views import distance, new_array, view
from unboxed.runtime.reflection import comptime, fatal, is_known, unroll, unsupported
from unboxed.types import ITEMS, Instance, Record, Type

_SEQUENCES = (list, tuple, range)
_DEEPEST = 8
_OBJECT = np.dtype(object)


def _item_types(t: Translator, sequence: Type) -> list[Type]:
    if isinstance(sequence, Record):
        return list(sequence.items)
    assert isinstance(sequence, Instance)
    holders = t.read(sequence.field("_items")).members if sequence.cls is list else (sequence,)
    return [t.read(holder.field(ITEMS)) for holder in holders if isinstance(holder, Instance)]


def holds_arrays(t: Translator, held: Type) -> bool:
    lists = (member for member in held.members if member.cls is list)
    return any(m.cls is np.ndarray for one in lists for i in _item_types(t, one) for m in i.members)


def _leaves(t: Translator, held: Type, wanted: Any, depth: int) -> Iterator[tuple[int, Any]]:
    """The rank and the dtype that each innermost value suggests. An empty list has no dtype."""
    for member in held.members:
        is_structure = wanted is not None and wanted.names and issubclass(member.cls, tuple)
        if member.cls is range:
            yield depth + 1, supported(int)
        elif issubclass(member.cls, _SEQUENCES) and not is_structure and depth < _DEEPEST:
            yield depth + 1, None
            for item in _item_types(t, member):
                yield from _leaves(t, item, wanted, depth + 1)
        elif member.cls in (int, float, bool, np.ndarray, np.void, *CLASSES):
            yield depth + rank_in(member), dtype_in(member)
        elif is_structure or (wanted is not None and member.cls in (str, NoneType)):
            yield depth, wanted
        elif member.cls is NoneType:
            yield depth, _OBJECT
        else:
            raise CompileError(
                f"an array made from {member} is not supported",
                "make it from numbers, arrays, lists, tuples or ranges.",
            )


@primitive
def _survey(t: Translator, value: Value, dtype: Value) -> Value:
    """The rank of the array that a value makes, its items' dtypes, and whether one may be None."""
    leaves = list(_leaves(t, value.type, t.known(dtype), 0))
    rank = max(depth for depth, _ in leaves)
    found = dict.fromkeys(dtype for _, dtype in leaves if dtype is not None)
    return t.constant((rank, tuple(d for d in found if d is not _OBJECT), _OBJECT in found))


@inlined
def holds_only_ints(sequence: Any) -> Any:
    dtypes = _survey(sequence, None)[1]
    return len(dtypes) == 0 or (len(dtypes) == 1 and dtypes[0] is as_dtype(int))


@comptime
def _outcomes(dtypes: tuple[Any, ...]) -> tuple[tuple[Any, int], ...]:
    """Each dtype that a mix of these may promote to, with a bit set for each mix that does."""
    if len(dtypes) > 5:
        raise CompileError("this sequence holds too many types of number", "pass `dtype`.")
    found: dict[Any, int] = {}
    for mix in range(1, 1 << len(dtypes)):
        present = itertools.compress(dtypes, (mix >> at & 1 for at in itertools.count()))
        dtype = supported(np.result_type(*present))
        found[dtype] = found.get(dtype, 0) | 1 << mix
    return tuple(found.items())


_bit_for = comptime(lambda dtype, dtypes: 1 << dtypes.index(dtype))


def _mix(value: Any, dtypes: Any) -> Any:
    if value is None:  # which the types often allow and the program never does, so not a refusal
        fatal(TypeError, "an array of None is not supported")
    if not isinstance(value, _SEQUENCES):
        return _bit_for(dtype_of(value), dtypes)
    mix = 0
    for item in one_by_one(value):
        mix |= split(_mix, item, dtypes)
    return mix


def _ragged() -> Any:
    raise ValueError("setting an array element with a sequence: the shape is inhomogeneous")


def _undecided() -> Any:
    fatal(
        ValueError,
        "the dtype or the rank of this array differs from the one compiled for it, because a "
        "sequence is empty or less deeply nested; use `np.zeros`, or pass `dtype` for a flat list",
    )


def _shape(value: Any, rank: Known) -> Any:
    """The shape that the first item at each depth suggests."""
    if rank == 0:
        return ()
    if isinstance(value, np.ndarray):
        return value.shape if value.ndim == rank else _undecided()
    if not isinstance(value, _SEQUENCES):
        return _undecided()
    if rank == 1:
        return (len(value),)
    if len(value) == 0:
        return _undecided()
    return (len(value), *split(_shape, value[0], rank - 1))


@inlined
def _fill(target: Any, value: Any) -> None:
    if isinstance(value, np.ndarray):
        if not are_equal(value.shape, target.shape):
            _ragged()
        copy_into(target, value)
    elif target._rank_static > 0:
        _fill_rows(target, value)
    elif isinstance(value, _SEQUENCES) and item_class(target._dtype_static) is not np.void:
        _ragged()
    else:
        put(target, value)


def _fill_rows(target: Any, rows: Any) -> None:
    if not isinstance(rows, _SEQUENCES) or len(rows) != target.shape[0]:
        _ragged()
    data = target._data
    for row in one_by_one(rows):
        split(_fill, view(target, data, target.shape[1:], target.strides[1:], True), row)
        data += distance(target, 0, 1)


def _build(value: Any, shape: Any, dtype: Any) -> Any:
    result = new_array(shape, dtype)
    if isinstance(value, np.generic):
        put(result, value, cast_to)
    else:
        _fill(result, value)
    return result


def _from_nested(value: Any, dtype: Any) -> Any:
    if isinstance(value, deque):
        return _from_nested(list(value), dtype)
    rank, dtypes, may_hold_none = _survey(value, dtype)
    mix = _mix(value, dtypes) if may_hold_none else 0
    shape = _shape(value, rank)
    if dtype is not None or len(dtypes) == 0:
        return _build(value, shape, as_dtype(dtype))
    if len(dtypes) == 1 and dtypes[0] is as_dtype(float):
        return _build(value, shape, dtypes[0])
    mix = mix or _mix(value, dtypes)
    for outcome, mixes in unroll(_outcomes(dtypes)):
        if mixes >> mix & 1 or (mix == 0 and outcome is as_dtype(float)):
            return _build(value, shape, outcome)
    return _undecided()


@inlined
def asarray(a: Any, dtype: Known = None) -> Any:
    return split(_as_array, a, None if dtype is None else as_dtype(dtype))


@inlined
def _as_array(value: Any, dtype: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return _from_nested(value, dtype)
    return value if dtype is None or dtype == dtype_of(value) else copied_alike(value, dtype)


def array(
    object: Any, dtype: Known = None, *, copy: Known = True, order: Known = "K", ndmin: Known = 0
) -> Any:
    if copy is not True and (copy is not None or order != "K"):
        unsupported("`np.array` with `copy={}`", copy)
    make = _as_array if copy is None else _new_copy
    made = split(make, object, None if dtype is None else as_dtype(dtype))
    return split(at_least, made if is_known(order) and order == "K" else made.copy(order), ndmin)


def _new_copy(value: Any, dtype: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return _from_nested(value, dtype)
    return copied_alike(value, dtype_of(value) if dtype is None else dtype)


@inlined
def at_least(array: Any, rank: Known) -> Any:
    """The array, with leading axes of one item if it has too few."""
    extra = rank - array._rank_static
    if extra <= 0:
        return array
    shape, strides = (*repeated(1, extra), *array.shape), (*repeated(0, extra), *array.strides)
    return view(array, array._data, shape, strides, array._packed_static or array._rank_static == 0)


@inlined
def as_operand(value: Any) -> Any:
    """Numbers stay as they are, so that Python's stay weak."""
    return value if is_number(value) else asarray(value)


@inlined
def as_array_argument(value: Any) -> Any:
    return asarray(as_operand(value))


@inlined
def as_items(value: Any, dtype: Any) -> Any:
    """A value that is to be assigned, as an operand."""
    if isinstance(value, np.ndarray):
        return value
    if is_number(value) and item_class(dtype) is not np.void:
        return stored(value, item_class(dtype))
    return _from_nested(value, dtype)
