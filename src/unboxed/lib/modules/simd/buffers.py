"""What `simd.buffers` does, on each kind of buffer that compiled code has."""

from __future__ import annotations

import array
import ctypes
from typing import Any

from unboxed import simd
from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, implements, inlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value, static
from unboxed.lib.modules.array import item_address
from unboxed.lib.modules.ctypes.lengths import size_in
from unboxed.lib.modules.ctypes.pointers import address_in
from unboxed.lib.modules.simd.operations import as_number, cast, fitted, replaces, width_of
from unboxed.lib.numbers import memory_views
from unboxed.lib.numbers.buffers import REGION
from unboxed.lib.text.viewed import ViewedBytearray, items_of
from unboxed.lib.text.views import storage_of
from unboxed.runtime.c import TEXT_AT
from unboxed.runtime.memory import NULL, offset, record
from unboxed.runtime.reflection import comptime, for_each_member
from unboxed.simd import buffers, items
from unboxed.types import NONE, Pointer, Type
from unboxed.types.classes import is_ndarray
from unboxed.types.simd import SCALARS
from unboxed.types.vectors import Vector, shaped_like

_BYTE = SCALARS[simd.uint8]
_C_POINTER: Any = ctypes._Pointer

_is_numpy = comptime(is_ndarray)


class _Span:
    """Where a buffer's items are. A `length` of None is not known."""


@replaces(buffers.item_of)
def item_of(t: Translator, source: Value) -> Value:
    cls = source.type.cls
    if issubclass(cls, buffers.C_DATA):
        return static(items.item_of_c_class(cls))
    if cls in (array.array, memoryview):
        return static(items.item_of_code(t.known(t.extract(source, "_variant_static"))))
    if cls in (bytes, bytearray, ViewedBytearray):
        return static(simd.uint8)
    if not t.known(_is_numpy.expand(t, static(cls))):
        if hasattr(cls, "__buffer__"):
            raise CompileError(f"a {source.type} as a buffer is not supported", "pass an array.")
        t.fail(TypeError, buffers.NOT_A_BUFFER.format(cls.__name__))
    return t.extract(source, "_dtype_static")


@inlined
def _span(start: Any, step: int, length: Any, is_writeable: bool, owner: Any, region: Known) -> Any:
    return record(
        _Span,
        start=start,
        step=step,
        length=length,
        is_writeable=is_writeable,
        owner=owner,
        region_static=region,
    )


@inlined
@unchecked
def _span_of(source: Any) -> Any:
    size = items.size_of(item_of(source))
    if _is_numpy(type(source)):
        if source.ndim > 1 and not source.flags.c_contiguous:
            raise ValueError(buffers.HAS_GAPS)
        if source.ndim == 1 and not source._packed_static and len(source) > 1:
            size = source.strides[0]
        return _span(source._data, size, source.size, source._writeable, source._owner, REGION)
    if issubclass(type(source), array.array):
        return _span(item_address(source, 0), size, len(source), True, source._owner, REGION)
    if issubclass(type(source), memoryview):
        start = memory_views.item_address(source, 0)
        step = memory_views.item_address(source, 1) - start if len(source) > 1 else size
        return _span(start, step, len(source), not source.readonly, source._owner, REGION)
    if type(source) is ViewedBytearray:
        return _span(items_of(source), 1, len(source), True, source._owner, REGION)  # type: ignore[attr-defined]
    if isinstance(source, bytes | bytearray):
        text, is_writeable = storage_of(source), isinstance(source, bytearray)
        return _span(offset(text, TEXT_AT), 1, len(source), is_writeable, text, None)
    if not isinstance(source, _C_POINTER):
        length = size_in(source) // size if size else 0
        return _span(source._c_data, size, length, True, source._c_owner, None)
    if address_in(source) == NULL:
        raise ValueError(buffers.NULL_POINTER)
    return _span(address_in(source), size, None, True, source._c_owner, None)


@implements(buffers.as_source)
@inlined
def _as_source(buffer: Any) -> Any:
    for_each_member(_span_of, buffer)
    return buffer


@implements(buffers.step_of)
@inlined
def _step_of(source: Any) -> Any:
    return for_each_member(_span_of, source).step


@implements(buffers.length_of)
@inlined
def _length_of(source: Any) -> Any:
    length = for_each_member(_span_of, source).length
    if length is None:
        raise TypeError(buffers.NO_LENGTH)
    return length


@inlined
def _span_to_write(source: Any) -> Any:
    span = _span_of(source)
    if not span.is_writeable:
        raise ValueError(buffers.READ_ONLY)
    return span


def _access(
    t: Translator, op: ops.Op, result: Type, source: Value, space: Value, at: Value, *rest: Value
) -> Value:
    span = t.call(static(_span_to_write if op.effects & ops.WRITES else _span_of), [source])
    held = Pointer(t.known(space))
    start = t.emit(ops.CAST_SPACE, held, t.extract(span, "start"), attr="buffer")
    # A lane that is off may lie outside the buffer, and so may the first.
    address = t.emit(ops.OFFSET, shaped_like(held, at.type), start, at, attr="anywhere")
    owner, region = t.extract(span, "owner"), t.known(t.extract(span, "region_static"))
    return t.emit(op, result, address, *rest, owner, attr=region)


def stored_as(lane: Any) -> Any:
    """A bool is a byte in memory."""
    return _BYTE if lane is simd.bool_ else SCALARS[lane]


@replaces(buffers.read)
def _read(t: Translator, source: Value, space: Value, at: Value, lane: Value) -> Any:
    stored = _access(t, ops.LOAD, stored_as(t.known(lane)), source, space, at)
    return as_number.expand(t, cast(t, stored, SCALARS[t.known(lane)]))


@replaces(buffers.write)
def _write(
    t: Translator, source: Value, space: Value, at: Value, lane: Value, value: Value
) -> None:
    stored = cast(t, fitted.expand(t, value, lane), stored_as(t.known(lane)))
    _access(t, ops.STORE, NONE, source, space, at, stored)


@replaces(buffers.read_lanes)
def _read_lanes(
    t: Translator, source: Value, space: Value, at: Value, lane: Value, mask: Value, packed: Value
) -> Value:
    op = ops.EXPAND if t.known(packed) else ops.LOAD_LANES
    held = Vector(stored_as(t.known(lane)), width_of(mask))
    return cast(t, _access(t, op, held, source, space, at, mask), SCALARS[t.known(lane)])


@replaces(buffers.write_lanes)
def _write_lanes(
    t: Translator,
    source: Value,
    space: Value,
    at: Value,
    lane: Value,
    mask: Value,
    packed: Value,
    raw: Value,
) -> None:
    op = ops.COMPRESS if t.known(packed) else ops.STORE_LANES
    _access(t, op, NONE, source, space, at, cast(t, raw, stored_as(t.known(lane))), mask)
