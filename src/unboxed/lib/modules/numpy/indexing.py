"""`array[index]`, for reading and for assignment.

An index of integers alone is a bounds check for each axis and one access. Slices, `None` and `...`
make a view. Arrays in an index go on to `gathering`.
"""

from __future__ import annotations

import types
import warnings
from typing import Any

import numpy as np

from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, inlined, intrinsic, model
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, integer, static
from unboxed.lib.containers.ranges import Sequence, slice_bounds
from unboxed.lib.modules.numpy.casts import cast_to, is_number
from unboxed.lib.modules.numpy.copying import assign, copy_into, field_count, field_view, put
from unboxed.lib.modules.numpy.dtypes import by_type, dtype_in, item_class, rank_in, rank_of
from unboxed.lib.modules.numpy.gathering import (
    OUT_OF_BOUNDS,
    as_index_array,
    as_scattered,
    check_mask,
    gather,
    scatter,
)
from unboxed.lib.modules.numpy.nesting import as_items, at_least
from unboxed.lib.modules.numpy.tuples import leading, product, split
from unboxed.lib.modules.numpy.views import (
    cell,
    check_writeable,
    distance,
    read,
    stride,
    unwrapped,
    view,
)
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime import machine
from unboxed.runtime.machine import exactly, position
from unboxed.runtime.reflection import comptime, fatal, is_known, unroll, unsupported
from unboxed.types import STR, Record, Type


def _is_integer(held: Type) -> bool:
    return all(
        issubclass(member.cls, int | np.integer) and member.cls is not bool
        for member in held.members
    )


@inlined
def _one_for_each_axis(index: Any, rank: Known) -> Any:
    """The length of the tuple decides the type of the result, and is nearly always the rank."""
    if len(index) != rank:
        fatal(NotImplementedError, "a tuple of unknown length must have one index for each axis")
    return leading(index, rank)


def _dispatch(t: Translator, function: Any, array: Value, index: Value, *rest: Value) -> Value:
    """`function(array, parts, *rest)`, where no part is a list, nor a union but of integers."""

    def with_parts(done: list[Value], parts: list[Value]) -> Value:
        if not parts:
            return t.call(static(function), [array, t.make_tuple(done), *rest])
        part, *others = parts
        if _is_integer(part.type):
            return with_parts([*done, part], others)
        if len(part.type.members) > 1:
            return t.split(part, lambda member: with_parts(done, [member, *others]))
        if issubclass(part.type.cls, list | tuple | range | bool | np.bool_):
            return with_parts(done, [t.call(static(as_index_array), [part]), *others])
        return with_parts([*done, part], others)

    def with_index(one: Value) -> Value:
        if one.type == STR and dtype_in(array.type).names:
            field = t.call(static(field_view), [array, one])
            return _dispatch(t, function, field, static(...), *rest)
        if not issubclass(one.type.cls, tuple):
            return with_parts([], [one])
        if not isinstance(one.type, Record):
            one = t.call(static(_one_for_each_axis), [one, integer(rank_in(array.type))])
        return with_parts([], list(t.parts(one)))

    return with_parts([], [index]) if _is_integer(index.type) else t.split(index, with_index)


def _axes_taken(part: Type) -> int:
    if part.cls in (types.NoneType, types.EllipsisType):
        return 0
    return rank_in(part) if part.cls is np.ndarray and dtype_in(part).kind == "b" else 1


@by_type
def _kind(array: Type, parts: Record) -> str:
    """What an index selects: an "item", a "view", a "copy", or nothing as it is "invalid"."""
    classes = [part.cls for part in parts.items if not _is_integer(part)]
    if not classes and len(parts.items) == rank_in(array):
        return "item"
    for part in parts.items:
        if part.cls is np.ndarray and dtype_in(part).kind not in "iub":
            return "invalid"
        if part.cls is not np.ndarray and part.cls in classes and _is_index(part.cls):
            raise CompileError(
                f"indexing an array with {part} is not supported", "convert it with `int`."
            )
    if (
        not {*classes} <= {slice, np.ndarray, types.NoneType, types.EllipsisType}
        or classes.count(types.EllipsisType) > 1
        or sum(map(_axes_taken, parts.items)) > rank_in(array)
    ):
        return "invalid"
    return "copy" if np.ndarray in classes else "view"


def _is_index(cls: type) -> bool:
    return hasattr(cls, "__index__") or (hasattr(cls, "__len__") and cls is not str)


_axes_left = by_type(lambda array, parts: rank_in(array) - sum(map(_axes_taken, parts.items)))
_axes_for = by_type(_axes_taken)


@by_type
def _is_lone_mask(array: Type, parts: Record) -> bool:
    masks = [p for p in parts.items if p.cls is np.ndarray and dtype_in(p).kind == "b"]
    return len(masks) == len(parts.items) == 1 and rank_in(masks[0]) == rank_in(array)


@by_type
def _place(array: Type, parts: Record) -> int:
    """How many axes of the result come before those of the index arrays. Beside an array an
    integer counts as one too, and if they are not all adjacent their axes come first."""
    places = [at for at, p in enumerate(parts.items) if p.cls is np.ndarray or _is_integer(p)]
    if places[-1] - places[0] >= len(places):
        return 0
    left = rank_in(array) - sum(map(_axes_taken, parts.items))
    return sum(left if part.cls is types.EllipsisType else 1 for part in parts.items[: places[0]])


@inlined
def _item(array: Any, parts: Any) -> Any:
    total = 0
    for axis in unroll(len(parts)):
        at = position(as_index(parts[axis]), array.shape[axis], OUT_OF_BOUNDS)
        total = exactly("add", distance(array, axis, at), total)
    return cell(array, total)


@inlined
def _select(array: Any, parts: Any) -> Any:
    """The view that the plain parts select, and each array part with the axes that it takes."""
    data, axis, packed = array._data, 0, False
    shape: Any = ()
    strides: Any = ()
    arrays: Any = ()
    left = _axes_left(array, parts)
    for part in unroll((*parts, ...)):
        if part is None:
            shape, strides, packed = (*shape, 1), (*strides, 0), True
        elif part is ...:
            if left:
                shape = (*shape, *array.shape[axis : axis + left])
                strides = (*strides, *array.strides[axis : axis + left])
                axis, left = axis + left, 0
                packed = array._packed_static and axis == array._rank_static
        elif isinstance(part, slice):
            start, count, step = slice_bounds(part, array.shape[axis])
            data += distance(array, axis, start if count else 0)
            shape = (*shape, count)
            strides = (*strides, machine.mul(stride(array, axis), step if count > 1 else 1))
            axis += 1
            packed = array._packed_static and axis == array._rank_static and part.step is None
        elif isinstance(part, np.ndarray) and _axes_for(part) == 0:  # a flag masks a new axis
            arrays = (*arrays, (at_least(part, 1), (1,), (0,)))
        elif isinstance(part, np.ndarray):
            end = axis + _axes_for(part)
            arrays = (*arrays, (part, array.shape[axis:end], array.strides[axis:end]))
            axis = end
        else:
            data += distance(
                array, axis, position(as_index(part), array.shape[axis], OUT_OF_BOUNDS)
            )
            axis += 1
    return view(array, data, shape, strides, packed), arrays


@inlined
def _check_valid(array: Any, parts: Any) -> None:
    if _kind(array, parts) == "invalid":
        raise IndexError("too many indices for the array, or one of a type that cannot index it")


@inlined
def _get(array: Any, parts: Any) -> Any:
    if _kind(array, parts) == "item":
        return read(_item(array, parts))
    _check_valid(array, parts)
    selected, arrays = _select(array, parts)
    return gather(selected, arrays, _place(array, parts)) if len(arrays) else selected


@inlined
def _set(array: Any, parts: Any, value: Any) -> None:
    check_writeable(array)
    if _kind(array, parts) == "item":
        split(_set_item, _item(array, parts), value)
        return
    _check_valid(array, parts)
    selected, arrays = _select(array, parts)
    if len(arrays) == 0:
        split(_set_view, selected, split(as_items, value, array._dtype_static))
        return
    if _is_lone_mask(array, parts):
        check_mask(arrays[0][0], arrays[0][1])
    items = split(as_scattered, value, array._dtype_static)
    if _is_lone_mask(array, parts) and rank_of(items) > 1:
        raise TypeError("boolean array indexing assignment requires a 0 or 1-dimensional input")
    split(scatter, selected, arrays, _place(array, parts), items)


@inlined
def _set_view(target: Any, items: Any) -> None:
    if is_number(items):
        copy_into(target, items)
    else:
        assign(target, items)


@comptime
def is_scalar_at_any_rank() -> bool:
    """Whether this NumPy still lets an array of one item, of any rank, stand for a number."""
    with warnings.catch_warnings(action="ignore"):
        try:
            np.zeros(1)[0] = np.zeros(1)
        except ValueError:
            return False
    return True


@inlined
def _set_item(target: Any, value: Any) -> None:
    if not isinstance(value, np.ndarray):
        put(target, value)
    elif value.ndim == 0 or (is_scalar_at_any_rank() and product(value.shape) == 1):
        put(target, read(value), cast_to)
    elif item_class(target._dtype_static) is np.bool_:
        put(target, bool(value))
    else:
        raise ValueError("setting an array element with a sequence.")


@model(np.ndarray)
class ArrayIndexing(Sequence):
    __getitem__ = intrinsic(lambda t, array, index: _dispatch(t, _get, array, index))
    __setitem__ = intrinsic(lambda t, array, index, value: _dispatch(t, _set, array, index, value))

    def __len__(self: Any) -> Any:
        if self._rank_static == 0:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    @inlined
    def __item__(self: Any, at: int) -> Any:
        data = self._data + distance(self, 0, at)
        return unwrapped(view(self, data, self.shape[1:], self.strides[1:], self._packed_static))

    def __delitem__(self: Any, index: Any) -> None:
        raise ValueError("cannot delete array elements")


@inlined
def _field_of(structure: Any, key: Known) -> Any:
    if not is_known(key):
        unsupported("choosing a field by a name or number that is not a constant")
    return field_view(structure._cell, key)


@model(np.void)
class StructureMethods:
    """One item of a structured array."""

    dtype = property(lambda self: self._dtype_static)

    @inlined
    def __getitem__(self: Any, key: Known) -> Any:
        return unwrapped(_field_of(self, key))

    @inlined
    def __setitem__(self: Any, key: Known, value: Any) -> None:
        check_writeable(self._cell)
        place = _field_of(self, key)
        if place._rank_static:
            place[...] = value
        else:
            split(_set_item, place, value)

    def __len__(self: Any) -> Any:
        return field_count(self._dtype_static)

    def __iter__(self: Any) -> Any:
        for at in unroll(len(self)):
            yield self[at]

    def copy(self: Any) -> Any:
        return read(self._cell.copy())

    def item(self: Any) -> Any:
        items: Any = ()
        for at in unroll(len(self)):
            if isinstance(self[at], np.ndarray):
                unsupported("`item` of a structure that holds an array")
            items = (*items, self[at].item())
        return items

    tolist = item
