"""Raw pointers into buffers. The address space, like the item, is part of a pointer's type."""

from __future__ import annotations

import operator
from typing import Any

from unboxed.simd import buffers, items, lanes
from unboxed.simd.lanes import Known, LaneType, int64
from unboxed.simd.vectors import Vector, matched, splat


class Pointer:
    """A place in a buffer, or a vector of places. Compiled code does not check its bounds."""

    __slots__ = ("_offset", "_path_static", "_source", "_space_static")
    __array_ufunc__ = None

    def __init__(self, source: Any, offset: Any, path: str, space: int) -> None:
        """`offset` is in bytes, and is an int or a vector of them."""
        self._source, self._offset = source, offset
        self._path_static, self._space_static = path, space

    def __reduce__(self) -> Any:
        return Pointer, (self._source, self._offset, self._path_static, self.space)

    def __iter__(self) -> Any:
        raise TypeError("a pointer has no end, so it is not iterable")

    @property
    def space(self) -> int:
        return self._space_static

    def cast(self, space: Known) -> Pointer:
        """The same place in another address space."""
        return Pointer(self._source, self._offset, self._path_static, items.checked_space(space))

    def field(self, name: Known) -> Pointer:
        """A pointer to one field of each record."""
        distance = items.offset_of(buffers.item_of(self._source), self._path_static, name)
        return _inside(self, name, distance)

    def __add__(self, count: Any) -> Pointer:
        offset = self._offset + _as_count(count) * step_of(self)
        return Pointer(self._source, offset, self._path_static, self.space)

    __radd__ = __add__

    def __sub__(self, count: Any) -> Pointer:
        return self.__add__(-_as_count(count))

    def __getitem__(self, index: Any) -> Any:
        return _value_at(self + index)

    def __setitem__(self, index: Any, value: Any) -> None:
        _assign(self + index, value)

    def __repr__(self) -> str:
        return f"<simd.Pointer in space {self.space} at byte {self._offset}>"


class Record:
    """The record that a pointer leads to. Its fields are read and written in place."""

    __slots__ = ("_pointer",)
    _pointer: Pointer

    def __init__(self, pointer: Pointer) -> None:
        object.__setattr__(self, "_pointer", pointer)

    def __reduce__(self) -> Any:
        return Record, (self._pointer,)

    def __getitem__(self, name: Known) -> Any:
        return _value_at(self._pointer.field(name))

    def __setitem__(self, name: Known, value: Any) -> None:
        _assign(self._pointer.field(name), value)

    __getattr__, __setattr__ = __getitem__, __setitem__


def pointer(buffer: Any, space: Known = 0) -> Pointer:
    """A pointer to the first item of a buffer, which it keeps alive."""
    if isinstance(buffer, Pointer):
        return buffer.cast(space)
    return Pointer(buffers.as_source(buffer), 0, "", items.checked_space(space))


def _inside(place: Pointer, name: Known, distance: int) -> Pointer:
    path = items.extended(place._path_static, name)
    return Pointer(place._source, place._offset + distance, path, place.space)


def _as_count(count: Any) -> Any:
    if not isinstance(count, Vector):
        return operator.index(count)
    lanes.require("index", count.lane)
    return count.astype(int64)


def step_of(place: Pointer) -> int:
    """The bytes from one item to the next."""
    inner = items.inner_step(buffers.item_of(place._source), place._path_static)
    return buffers.step_of(place._source) if inner is None else inner


def lane_of(place: Pointer) -> LaneType:
    return items.lane_at(buffers.item_of(place._source), place._path_static)


def is_many(place: Pointer) -> bool:
    return isinstance(place._offset, Vector)


def _value_at(place: Pointer) -> Any:
    item, offset = buffers.item_of(place._source), place._offset
    if items.is_record(item, place._path_static):
        return Record(place)
    if items.is_array(item, place._path_static):
        return _inside(place, "", 0)
    if isinstance(offset, Vector):
        return read_lanes(place, splat(True, offset.width))
    return buffers.read(place._source, place.space, offset, lane_of(place))


def _assign(place: Pointer, value: Any) -> None:
    offset = place._offset
    if isinstance(offset, Vector):
        write_lanes(place, value, splat(True, offset.width))
    else:
        buffers.write(place._source, place.space, offset, lane_of(place), value)


def _raw_offset(place: Pointer, mask: Vector) -> Any:
    offset = place._offset
    return matched(offset, int64, mask.width)._raw if isinstance(offset, Vector) else offset


def read_lanes(place: Pointer, mask: Vector, packed: Known = False) -> Vector:
    """From each of many places, or from adjacent items. If `packed`, only active lanes have one."""
    lane, offset = lane_of(place), _raw_offset(place, mask)
    raw = buffers.read_lanes(place._source, place.space, offset, lane, mask._raw, packed)
    return Vector(lane, mask.width, raw)


def write_lanes(place: Pointer, values: Any, mask: Vector, packed: Known = False) -> None:
    lane, offset = lane_of(place), _raw_offset(place, mask)
    raw = matched(values, lane, mask.width)._raw
    buffers.write_lanes(place._source, place.space, offset, lane, mask._raw, packed, raw)
