"""Vectors and pointers at the boundary. A vector is copied, and a pointer crosses as its buffer."""

from __future__ import annotations

from typing import Any

from unboxed import simd
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import Known, intrinsic, observer_for, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Value, static
from unboxed.lib.boundary.core import ValueConverter, checked, class_at, converter, from_python
from unboxed.lib.boundary.values import (
    RecordConverter,
    blank_object,
    borrowed_attribute,
    put_attribute,
)
from unboxed.lib.modules.simd.buffers import stored_as
from unboxed.lib.modules.simd.operations import cast, replaces
from unboxed.runtime import c, machine
from unboxed.runtime.c import python_object
from unboxed.runtime.memory import NULL, load, scratch
from unboxed.runtime.reflection import comptime, field_type
from unboxed.types import NONE, Record, Static, Type
from unboxed.types.machine import Address
from unboxed.types.simd import SCALARS, vector_type
from unboxed.types.vectors import Vector

_POINTER_FIELDS = ("_source", "_offset", "_path_static", "_space_static")

_static = comptime(lambda kind, name: kind.items[kind.names.index(name)].value)
_size = comptime(lambda lane, width: lane.size * width)


@replaces(simd.Pointer)
def _make_pointer(t: Translator, source: Value, offset: Value, *known: Value) -> Value:
    fields = [source, offset, *(static(t.known(value)) for value in known)]
    return t.make_record(simd.Pointer, **dict(zip(_POINTER_FIELDS, fields, strict=True)))


@replaces(simd.Record)
def _make_record(t: Translator, pointer: Value) -> Value:
    return t.make_record(simd.Record, _pointer=pointer)


@observer_for(simd.Vector)
def _observe_vector(observer: Observer, vector: simd.Vector, place: Place) -> Type:
    return vector_type(vector.lane, vector.width)


@observer_for(simd.Pointer)
def _observe_pointer(observer: Observer, pointer: simd.Pointer, place: Place) -> Type:
    data = (observer.type_of(getattr(pointer, n), (*place, n)) for n in _POINTER_FIELDS[:2])
    fields = *data, Static(pointer._path_static), Static(pointer.space)
    return Record(simd.Pointer, _POINTER_FIELDS, fields)


@observer_for(simd.Record)
def _observe_record(observer: Observer, record: simd.Record, place: Place) -> Type:
    return Record(simd.Record, ("_pointer",), (observer.type_of(record._pointer, place),))


@unchecked
def _slot(python: Address, name: Known) -> Any:
    return borrowed_attribute(python, python_object(name))


@intrinsic
def _load_raw(t: Translator, address: Value, lane: Value, width: Value) -> Value:
    stored = t.emit(ops.LOAD, Vector(stored_as(t.known(lane)), t.known(width)), address, NOTHING)
    return cast(t, stored, SCALARS[t.known(lane)])


@intrinsic
def _store_raw(t: Translator, address: Value, lane: Value, raw: Value) -> None:
    t.emit(ops.STORE, NONE, address, cast(t, raw, stored_as(t.known(lane))), NOTHING)


@converter(simd.Vector)
class VectorConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> Any:
        lane, width = _static(kind, "_lane_static"), _static(kind, "_width_static")
        if class_at(python) != python_object(simd.Vector):
            return False
        raw = _slot(python, "_raw")
        return (
            _slot(python, "_lane_static") == python_object(lane)
            and raw != NULL
            and class_at(raw) == python_object(bytes)
            and load(raw + c.SIZE_AT, int) == _size(lane, width)
        )

    def load(kind: Any, python: Address) -> Any:
        lane, width = _static(kind, "_lane_static"), _static(kind, "_width_static")
        return simd.Vector(lane, width, _load_raw(_slot(python, "_raw") + c.BYTES_AT, lane, width))

    def is_same(vector: Any, python: Address) -> Any:
        size = _size(vector.lane, vector.width)
        mine = scratch(size)
        _store_raw(mine, vector.lane, vector._raw)
        return machine.cast(c.memcmp(mine, _slot(python, "_raw") + c.BYTES_AT, size), int) == 0

    def export(vector: Any) -> Any:
        python = checked(blank_object(simd.Vector))
        put_attribute(python, python_object("_lane_static"), vector.lane)
        put_attribute(python, python_object("_width_static"), vector.width)
        raw = checked(c.PyBytes_FromStringAndSize(NULL, _size(vector.lane, vector.width)))
        _store_raw(raw + c.BYTES_AT, vector.lane, vector._raw)
        c.PyObject_GenericSetAttr(python, python_object("_raw"), raw)
        c.Py_DecRef(raw)
        return python


@converter(simd.Pointer)
class PointerConverter(RecordConverter):
    def accepts(kind: Any, python: Address) -> Any:
        if class_at(python) != python_object(simd.Pointer):
            return False
        return _has(kind, python, "_path_static") and _has(kind, python, "_space_static")

    def load(kind: Any, python: Address) -> Any:
        return simd.Pointer(
            from_python(field_type(kind, "_source"), _slot(python, "_source")),
            from_python(field_type(kind, "_offset"), _slot(python, "_offset")),
            _static(kind, "_path_static"),
            _static(kind, "_space_static"),
        )


@unchecked
def _has(kind: Any, python: Address, name: Known) -> Any:
    found, wanted = _slot(python, name), python_object(_static(kind, name))
    if found == wanted or found == NULL:
        return found == wanted
    return machine.cast(c.PyObject_RichCompareBool(found, wanted, c.Py_EQ), int) == 1


converter(simd.Record)(RecordConverter)
