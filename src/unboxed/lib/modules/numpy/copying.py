"""Moving items between arrays, with casting, broadcasting and care for overlap."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined, outlined, unchecked
from unboxed.lib.modules.numpy.casts import cast_to, stored
from unboxed.lib.modules.numpy.dtypes import asks_numpy, canonical, dtype_of, item_class, item_size
from unboxed.lib.modules.numpy.orders import room_for_copy
from unboxed.lib.modules.numpy.tuples import are_equal, product
from unboxed.lib.modules.numpy.views import (
    cell_at,
    dense_strides,
    derived,
    is_contiguous,
    make_array,
    may_overlap,
    new_array,
    read,
    reshaped_new,
    retyped,
    view,
    write,
)
from unboxed.lib.modules.numpy.walking import check_stretches, value_of, walk
from unboxed.runtime.memory import field
from unboxed.runtime.reflection import comptime, fatal, unroll, unsupported

field_count = comptime(lambda dtype: len(dtype.names))


@comptime
def _has_overlaps(dtype: Any) -> bool:
    spans = sorted((dtype.fields[name][1], dtype[name].itemsize) for name in dtype.names or ())
    return any(start + size > later for (start, size), (later, _) in itertools.pairwise(spans))


@asks_numpy
def _field(dtype: Any, key: Any) -> Any:
    name = dtype.names[key if isinstance(key, int) else dtype.names.index(key)]
    return canonical(dtype[name].base), dtype.fields[name][1], dtype[name].shape


@inlined
def field_view(array: Any, key: Known) -> Any:
    """One field of a structured array, by its name or its number. It may have axes of its own."""
    dtype, start, extents = _field(array._dtype_static, key)
    data, shape = array._data + start, (*array.shape, *extents)
    data = retyped(data) if _has_overlaps(array._dtype_static) else data
    strides = (*array.strides, *dense_strides(extents, item_size(dtype)))
    packed = len(extents) > 0
    return make_array(
        array._owner, data, dtype, shape, strides, packed, array._writeable, derived(array)
    )


@inlined
def put(target: Any, value: Any, convert: Any = stored) -> None:
    """Set one cell. A structure is set field by field, in order."""
    cls = item_class(target._dtype_static)
    if cls is not np.void:
        if isinstance(value, np.void):
            unsupported("converting a structure to a number")
        write(target, convert(value, cls))
        return
    count = field_count(target._dtype_static)
    if isinstance(value, np.void) and field_count(dtype_of(value)) != count:
        raise TypeError("cannot cast between structures with different numbers of fields")
    if isinstance(value, tuple) and len(value) != count:
        raise ValueError("could not assign a tuple to a structure with another number of fields")
    for at in unroll(count):
        place = field_view(target, at)
        if isinstance(value, np.void):
            _put_field(place, field_view(field(value, "_cell"), at))
        elif place._rank_static:
            place[...] = value[at] if isinstance(value, tuple) else value
        else:
            put(place, value[at] if isinstance(value, tuple) else value, convert)


@inlined
def _put_field(target: Any, source: Any) -> None:
    if not are_equal(target.shape, source.shape):
        fatal(NotImplementedError, "converting between fields of different shapes is not supported")
    if target._rank_static:
        copy_into(target, source)
    else:
        put(target, read(source), cast_to)


@inlined
def _move(cells: Any) -> None:
    put(cells[0], value_of(cells[1]), cast_to)


@inlined
def copy_into(target: Any, source: Any) -> Any:
    """The operand `source` must broadcast to the target, and not overlap it."""
    walk(_move, target.shape, (target, source))
    return target


@inlined
def fill_new(array: Any, value: Any) -> Any:
    """A new array fills its memory, so whatever its rank and order it can be set as one run."""
    size = item_size(array._dtype_static)
    _fill_run(view(array, array._data, (product(array.shape),), (size,), True), value)
    return array


@outlined
@unchecked
def _fill_run(row: Any, value: Any) -> None:
    for at in range(row.shape[0]):
        put(cell_at(row, at), value, cast_to)


def copied(array: Any, dtype: Any) -> Any:
    """A copy in C order."""
    return copy_into(new_array(array.shape, dtype), array)


def copied_alike(array: Any, dtype: Any) -> Any:
    """A copy whose axes lie in the same order as the original's."""
    return copy_into(room_for_copy(array, dtype), array)


@inlined
def flattened(array: Any) -> Any:
    """The items in C order with no gaps: a view if they lie so already, and otherwise a copy."""
    shape, strides = (product(array.shape),), (item_size(array._dtype_static),)
    if is_contiguous(array):
        return view(array, array._data, shape, strides, True)
    return reshaped_new(copied(array, array._dtype_static), shape, strides, True)


@inlined
def is_same_place(a: Any, b: Any) -> Any:
    """Whether each item of one array is the item at the same position in the other."""
    if a._dtype_static is not b._dtype_static:
        return False
    return (a._data == b._data) & are_equal(a.shape, b.shape) & are_equal(a.strides, b.strides)


@inlined
def apart_from(operand: Any, target: Any) -> Any:
    """The operand, or a copy of it if writing to `target` might change it."""
    if isinstance(operand, np.ndarray) and may_overlap(operand, target):
        copy = copied(operand, dtype_of(operand))
        return view(copy, copy._data, copy.shape, copy.strides, field(operand, "_packed_static"))
    return operand


@inlined
def fitted(source: Any, shape: Any) -> Any:
    """An array that is to be assigned to `shape`, less any leading axes of one item."""
    extra = source._rank_static - len(shape)
    if extra > 0:
        if product(source.shape[:extra]) != 1:
            raise ValueError("could not broadcast the input to the shape of the output")
        source = view(source, source._data, source.shape[extra:], source.strides[extra:])
    check_stretches(source.shape, shape)
    return source


def assign(target: Any, source: Any) -> None:
    """As if the source were read in full before anything is written."""
    source = fitted(source, target.shape)
    if not is_same_place(target, source):
        copy_into(target, apart_from(source, target))
