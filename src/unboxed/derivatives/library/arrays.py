"""The floats of an array, in C order. A structured array gives those of each field in turn."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.derivatives.library import floats
from unboxed.derivatives.library.extents import view_of_array
from unboxed.derivatives.library.tables import enter, mixed
from unboxed.frontend.registry import Known, inlined
from unboxed.layouts.heap import DATA_AT, Memory
from unboxed.lib.modules.numpy.copying import copy_into
from unboxed.lib.modules.numpy.tuples import product
from unboxed.lib.modules.numpy.views import (
    cell,
    dense_strides,
    lane,
    make_array,
    new_array,
    read_at,
    stride,
    write_at,
)
from unboxed.lib.modules.numpy.walking import row_distance
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import offset
from unboxed.runtime.reflection import comptime, type_of, unroll

__all__ = ["block", "copy", "flatten", "visit"]

_has_floats = comptime(lambda dtype: dtype.kind == "f")
_names = comptime(lambda dtype: dtype.names or ())
_only_counts = comptime(lambda action: action is floats.same)


def _key(array: Any) -> Any:
    key = mixed(bitcast(array._data, int), array.itemsize)
    for number in unroll((*array.shape, *array.strides)):
        key = mixed(key, number)
    return key


def copy(array: Any, action: Any, cursor: Any, alone: Known) -> Any:
    known = None if alone else cursor.known(_key(array))
    if known is not None:
        memory, strides = bitcast(known, Memory), dense_strides(array.shape, array.itemsize)
        data = offset(memory, DATA_AT)
        return make_array(memory, data, array.dtype, array.shape, strides, True, True, False)
    twin = new_array(array.shape, array.dtype)
    if not alone:
        enter(cursor.seen, _key(array), view_of_array(array), twin._owner)
    _each(array, twin, action, cursor)
    return twin


def _is_new(array: Any, cursor: Any, alone: Known) -> Any:
    if alone:
        return True
    if cursor.known(_key(array)) is not None:
        return False
    enter(cursor.seen, _key(array), array._owner, array._owner)
    return True


def visit(array: Any, action: Any, cursor: Any, alone: Known) -> None:
    if _is_new(array, cursor, alone):
        _each(array, None, action, cursor)


def flatten(like: Any, given: Any, cursor: Any, alone: Known) -> None:
    tangent = np.asarray(given, like.dtype if len(_names(like.dtype)) else float)
    if tangent.ndim != like.ndim or tangent.shape != like.shape:
        raise ValueError("a tangent must have the shape of its primal")
    if _is_new(like, cursor, alone) and (_has_floats(like.dtype) or len(_names(like.dtype))):
        _each(tangent, None, floats.write, cursor)


@inlined
def rows_of(array: Any) -> Any:
    """The number of items in a row, and of rows."""
    count = array.shape[-1] if array.ndim else 1
    return count, product(array.shape[:-1]) if count else 0


@inlined
def row_of(array: Any, row: int) -> Any:
    if array.ndim == 0:
        return lane(array, 1, 0)
    start = cell(array, row_distance(array.strides, array.shape, row))
    return lane(start, array.shape[-1], stride(array, array.ndim - 1))


def _each(array: Any, twin: Any, action: Any, cursor: Any) -> None:
    for name in unroll(_names(array.dtype)):
        _each(array[name], None if twin is None else twin[name], action, cursor)
    if not _has_floats(array.dtype):
        if twin is not None and not len(_names(array.dtype)):
            copy_into(twin, array)
        return
    first, (count, rows) = cursor.take(array.size), rows_of(array)
    if twin is None and _only_counts(action):
        return
    for row in range(rows):
        items, start = row_of(array, row), first + row * count
        twins = None if twin is None else row_of(twin, row)
        for at in range(count):
            item = read_at(items, at)
            result = action(cast(item, float), cursor, start + at)
            if twins is not None:
                write_at(twins, at, cast(result, type_of(item)))


def block(rows: Any, columns: Any, cursor: Any, first: int, width: int) -> Any:
    """The derivatives of one float or array by another, out of a matrix that has them all."""
    height, count = np.size(rows), np.size(columns)
    found = np.empty((height, count), np.result_type(rows, columns))
    for row in range(height):
        for column in range(count):
            found[row, column] = floats.read(0.0, cursor, first + row * width + column)
    return found.reshape(np.shape(rows) + np.shape(columns))
