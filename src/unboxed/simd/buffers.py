"""CPython's way to a buffer's bytes. The compiler replaces each public function here.

Every space is ordinary memory. Unlike the machine, this checks each access through a pointer.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import itertools
import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from unboxed.simd import emulation, items
from unboxed.simd.lanes import LaneType, bool_

NOT_A_BUFFER = "expected an array, a ctypes object or another buffer, not '{}'"
HAS_GAPS = "a buffer of more than one dimension must be contiguous, in C's order"
NO_LENGTH = "a ctypes pointer has no length to check; pass `simd.pointer` of it"
NULL_POINTER = "NULL pointer access"
READ_ONLY = "the buffer is read-only"

C_DATA: Any = ctypes.Array.__base__
_WITH_STRIDES = 0x18


class _View(ctypes.Structure):
    """CPython's `Py_buffer`. A `memoryview` would not give its address."""

    _fields_ = (
        *((name, ctypes.c_ssize_t) for name in ("start", "owner", "size", "item_size")),
        *((name, ctypes.c_int) for name in ("read_only", "rank")),
        *((name, ctypes.POINTER(ctypes.c_ssize_t)) for name in ("format", "shape", "strides")),
        *((name, ctypes.c_void_p) for name in ("suboffsets", "internal")),
    )


_get_buffer, _release, _is_contiguous = (
    ctypes.pythonapi[name]
    for name in ("PyObject_GetBuffer", "PyBuffer_Release", "PyBuffer_IsContiguous")
)


class _Span(NamedTuple):
    start: int
    step: int
    #: None where it is not known.
    length: int | None
    is_writeable: bool


@contextlib.contextmanager
def _opened(source: Any) -> Iterator[_Span]:
    size = items.size_of(item_of(source))
    if isinstance(source, ctypes._Pointer):
        if not (start := ctypes.c_void_p.from_buffer(source).value):
            raise ValueError(NULL_POINTER)
        yield _Span(start, size, None, True)
        return
    view = _View()
    _get_buffer(ctypes.py_object(source), ctypes.byref(view), _WITH_STRIDES)
    try:
        is_dense = _is_contiguous(ctypes.byref(view), ord("C"))
        if not is_dense and view.rank > 1:
            raise ValueError(HAS_GAPS)
        step = size if is_dense else view.strides[0]
        yield _Span(view.start, step, math.prod(view.shape[: view.rank]), not view.read_only)
    finally:
        _release(ctypes.byref(view))


def _addresses(span: _Span, item: Any, offsets: list[int], lane: LaneType) -> list[int]:
    if span.length is not None:
        reach = (span.length - 1) * span.step
        low, high = min(reach, 0), max(reach, 0) + items.size_of(item) - lane.size
        if not all(span.length and low <= offset <= high for offset in offsets):
            raise IndexError("a pointer reaches outside its buffer")
    return [span.start + offset for offset in offsets]


def _offsets(offset: int | bytes, lane: LaneType, mask: bytes, packed: bool) -> list[int]:
    """Where each lane that is on lies."""
    if isinstance(offset, bytes):
        return list(itertools.compress(array.array("q", offset), mask))
    adjacent = itertools.count(offset, lane.size)
    return list(itertools.compress(adjacent, b"\1" * sum(mask) if packed else mask))


def as_source(buffer: Any) -> Any:
    """The buffer, in a form that can cross into compiled code."""
    with _opened(buffer):
        is_known = isinstance(buffer, C_DATA | array.array | bytes | bytearray | memoryview)
        return buffer if is_known or hasattr(buffer, "dtype") else memoryview(buffer)


def item_of(source: Any) -> Any:
    if isinstance(source, C_DATA):
        return items.item_of_c_class(type(source))
    numpy: Any = sys.modules.get("numpy")
    if numpy and isinstance(source, numpy.ndarray):
        return source.dtype
    if not (numpy and isinstance(source, numpy.generic)):
        with contextlib.suppress(TypeError):
            source = memoryview(source)
    if not isinstance(source, memoryview):
        raise TypeError(NOT_A_BUFFER.format(type(source).__name__))
    return items.item_of_code(source.format)


def step_of(source: Any) -> int:
    with _opened(source) as span:
        return span.step


def length_of(source: Any) -> int:
    with _opened(source) as span:
        if span.length is None:
            raise TypeError(NO_LENGTH)
        return span.length


def read(source: Any, space: int, offset: int, lane: LaneType) -> Any:
    return emulation.lane_at(lane, read_lanes(source, space, offset, lane, b"\1", False), 0)


def write(source: Any, space: int, offset: int, lane: LaneType, value: Any) -> None:
    write_lanes(source, space, offset, lane, b"\1", False, emulation.fitted(value, lane))


def read_lanes(
    source: Any, space: int, offset: Any, lane: LaneType, mask: bytes, packed: bool
) -> bytes:
    with _opened(source) as span:
        found = iter(_addresses(span, item_of(source), _offsets(offset, lane, mask, packed), lane))
        raw = b"".join(
            ctypes.string_at(next(found), lane.size) if on else bytes(lane.size) for on in mask
        )
    return bytes(map(bool, raw)) if lane is bool_ else raw


def write_lanes(
    source: Any, space: int, offset: Any, lane: LaneType, mask: bytes, packed: bool, raw: bytes
) -> None:
    with _opened(source) as span:
        if not span.is_writeable:
            raise ValueError(READ_ONLY)
        found = _addresses(span, item_of(source), _offsets(offset, lane, mask, packed), lane)
        starts = itertools.compress(itertools.count(0, lane.size), mask)
        for address, start in zip(found, starts, strict=True):
            ctypes.memmove(address, raw[start : start + lane.size], lane.size)
