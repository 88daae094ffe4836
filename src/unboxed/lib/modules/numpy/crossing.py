"""Arrays and NumPy scalars at the boundary. An array from Python is shared, never copied."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed import host
from unboxed.errors import CompileError
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import observer_for, unchecked
from unboxed.layouts.heap import HEADER, KIND_AT, MEMORY, Foreign, Memory
from unboxed.lib.boundary.core import (
    ValueConverter,
    checked,
    class_at,
    class_of,
    converter,
    new_reference,
    own,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.numpy.arrays import canonical, item_size, view
from unboxed.lib.modules.numpy.creation import DATA_AT
from unboxed.lib.modules.numpy.scalars import CLASSES
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.collector import give_away
from unboxed.runtime.crossing import pair, partner
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, context, kind_number, length, load, offset, store
from unboxed.runtime.reflection import comptime, pack, unroll
from unboxed.runtime.stacks import load_int
from unboxed.types import BOOL, INT, POINTER, Record, Static, Type, tuple_of
from unboxed.types.machine import I32, U16, Address

# Where NumPy keeps the fields of an array, and the value of a scalar.
_DATA_AT, _RANK_AT, _SHAPE_AT, _STRIDES_AT, _DTYPE_AT, _FLAGS_AT = 16, 24, 32, 40, 56, 64
_WRITEABLE = 0x400
_VALUE_AT = 16

_static = comptime(lambda kind, name: kind.items[kind.names.index(name)].value)


@observer_for(np.ndarray)
def _observe_array(observer: Observer, array: Any, place: Place) -> Type:
    if array.dtype.type not in CLASSES or not array.dtype.isnative:
        raise CompileError(
            f"an array of dtype {array.dtype} is not supported", "convert it with `astype`."
        )
    extents = tuple_of([INT] * array.ndim)
    fields = {
        "_dtype_static": Static(canonical(array.dtype)),
        "_rank_static": Static(array.ndim),
        "_packed_static": Static(array.ndim > 0 and array.strides[-1] == array.itemsize),
        "_owner": MEMORY,
        "_data": POINTER,
        "shape": extents,
        "strides": extents,
        "_writeable": BOOL,
    }
    return Record(np.ndarray, tuple(fields), tuple(fields.values()))


@unchecked
def _extents(python: Address, at: int, kind: Any) -> Any:
    extents: Any = ()
    for axis in unroll(_static(kind, "_rank_static")):
        extents = pack(*extents, load(load(python + at, Address) + 8 * axis, int))
    return extents


@converter(np.ndarray)
class ArrayConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> Any:
        dtype = _static(kind, "_dtype_static")
        if class_at(python) != python_object(np.ndarray) or load_int(
            python + _RANK_AT, I32
        ) != _static(kind, "_rank_static"):
            return False
        strides, found = _extents(python, _STRIDES_AT, kind), load(python + _DTYPE_AT, Address)
        if _static(kind, "_packed_static") and strides[-1] != item_size(dtype):
            return False
        return (
            found == python_object(dtype)
            or cast(c.PyObject_RichCompareBool(found, dtype, c.Py_EQ), int) == 1
        )

    def load(kind: Any, python: Address) -> Any:
        # The collector goes by an object's header, so a `Foreign` can stand where a `Memory` does.
        return view(
            bitcast(own(new_reference(python)), Memory),
            load(python + _DATA_AT, Address),
            _static(kind, "_dtype_static"),
            _extents(python, _SHAPE_AT, kind),
            _extents(python, _STRIDES_AT, kind),
            _static(kind, "_packed_static"),
            load_int(python + _FLAGS_AT, I32) & _WRITEABLE != 0,
        )

    def export(array: Any) -> Any:
        owner, data = _python_owner(array._owner, array._data)
        details = (
            array._dtype_static,
            bitcast(data, int),
            array.shape,
            array.strides,
            array._writeable,
        )
        return call_python(host.array_view, Address, owner, *details)


@unchecked
def _python_owner(memory: Any, data: Address) -> Any:
    """What keeps an array's memory alive after the call, and where `data` is then."""
    if load_int(offset(memory, KIND_AT), U16) == kind_number(Foreign):
        return bitcast(memory, Foreign)._object, data
    owner = partner(context(), bitcast(memory, Address))
    if owner == NULL:
        if give_away(context(), memory, length(memory)):
            owner = call_python(host.NativeMemory, Address, bitcast(memory, int) - HEADER)
        else:
            owner = checked(
                c.PyByteArray_FromStringAndSize(offset(memory, DATA_AT), length(memory))
            )
        pair(context(), memory, owner)
    if class_at(owner) == python_object(bytearray):
        return owner, c.PyByteArray_AsString(owner) + (data - offset(memory, DATA_AT))
    return owner, data


@converter(*CLASSES)
class ScalarConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        return load(python + _VALUE_AT, class_of(kind))

    def export(value: Any) -> Any:
        if isinstance(value, np.bool_):
            return new_reference(python_object(np.True_) if value else python_object(np.False_))
        python = checked(c.PyType_GenericAlloc(type(value), 0))
        store(python + _VALUE_AT, value)
        return python
