"""The floats of a ctypes object, in the order of its fields, or of an `array.array`."""

from __future__ import annotations

import array
import ctypes
import zlib
from typing import Any

from unboxed.derivatives.library.floats import write
from unboxed.derivatives.library.tables import Box, enter, mixed
from unboxed.frontend.registry import Known, inlined, outlined, outside, unchecked
from unboxed.layouts.shadows import ANY, HELD
from unboxed.lib.modules.ctypes.classes import slots
from unboxed.lib.modules.ctypes.links import hold_like, holds_pointers
from unboxed.lib.modules.ctypes.values import CFloat
from unboxed.lib.modules.ctypes.views import native_blank, size_of
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import allocate, load, store
from unboxed.runtime.reflection import comptime, type_of, unroll
from unboxed.types.machine import U8

#: Constant offsets tell the analysis of overlaps more than a loop's do.
_FEW = 8
_FLOATS = {"d": float, "f": CFloat}

_names = comptime(
    lambda cls: tuple(
        entry[0] for base in reversed(cls.__mro__) for entry in vars(base).get("_fields_", ())
    )
)


def _has_floats(cls: Any) -> bool:
    """Those in a union, or in the other byte order, are only bytes."""
    if not isinstance(cls, type) or hasattr(cls, "_swappedbytes_"):
        return False
    if issubclass(cls, ctypes.Array):
        return _has_floats(cls._type_)
    if issubclass(cls, ctypes.Structure):
        return any(_has_floats(held) for _, held, _ in _pieces(cls))
    return getattr(cls, "_type_", "") in _FLOATS


def _pieces(cls: Any) -> tuple[tuple[int, Any, int], ...]:
    """The offset, class and size of each field that has floats, and of the gaps, with no class."""
    declared = (base for base in reversed(cls.__mro__) if "_fields_" in vars(base))
    fields = (slots(base)[entry[0]] for base in declared for entry in vars(base)["_fields_"])
    found, end = [], 0
    for slot in (slot for slot in fields if _has_floats(slot.cls)):
        size = ctypes.sizeof(slot.cls)
        found += [(end, None, slot.offset - end), (slot.offset, slot.cls, size)]
        end = slot.offset + size
    return tuple(piece for piece in (*found, (end, None, ctypes.sizeof(cls) - end)) if piece[2])


has_floats = comptime(_has_floats)
_count_pieces = comptime(lambda cls: len(_pieces(cls)))
_piece = comptime(lambda cls, number, part: _pieces(cls)[number][part])
_machine_type = comptime(lambda cls: _FLOATS[cls._type_])


@inlined
def assign(value: Any, cls: Any, parent: Any, at: Any) -> None:
    """Copy a whole record, moving its floats as floats. The two places may overlap."""
    if holds_pointers(cls):
        hold_like(parent, at, size_of(cls), value)
    spare = native_blank(cls)
    _move(cls, size_of(cls), spare._c_owner, spare._c_data, value._c_owner, value._c_data)
    _move(cls, size_of(cls), parent._c_owner, at, spare._c_owner, spare._c_data)


@inlined
@unchecked
def _move(cls: Any, size: Known, target: Any, to: Any, source: Any, start: Any) -> None:
    if cls is None:
        for at in unroll(size) if size <= _FEW else range(size):
            store(to + at, load(start + at, U8, None, source), None, target)
    elif issubclass(cls, ctypes.Array):
        for item in unroll(cls._length_) if cls._length_ <= _FEW else range(cls._length_):
            at = item * size_of(cls._type_)
            _move(cls._type_, 0, target, to + at, source, start + at)
    elif issubclass(cls, ctypes.Structure):
        for n in unroll(_count_pieces(cls)):
            at = _piece(cls, n, 0)
            _move(_piece(cls, n, 1), _piece(cls, n, 2), target, to + at, source, start + at)
    else:
        store(to, load(start, _machine_type(cls), None, source), None, target)


def copy(record: Any, action: Any, cursor: Any, alone: Known) -> Any:
    if alone:
        return _copied(record, action, cursor)
    box = allocate(Box, twin=record)
    known = cursor.known(_key(record))
    if known is not None:
        return bitcast(known, type_of(box)).twin
    box.twin = _copied(record, action, cursor)
    enter(cursor.seen, _key(record), box, box)
    return box.twin


def flatten(like: Any, given: Any, cursor: Any, alone: Known) -> None:
    if isinstance(like, array.array) and (len(like), like.typecode) != (len(given), given.typecode):
        raise TypeError("a tangent must have the length and type code of its primal")
    if alone or cursor.known(_key(like)) is None:
        _copied(given, write, cursor)
        enter(cursor.seen, _key(like), cursor.buffer, cursor.buffer)


_number_for = comptime(lambda kind: zlib.crc32(kind.describe(2).encode()))


def _is_buffer(record: Any) -> Any:
    return isinstance(record, array.array)


def _key(record: Any) -> Any:
    start = record._python if _is_buffer(record) else record._c_data
    return mixed(bitcast(start, int), _number_for(type_of(record)))


def _owner(record: Any) -> Any:
    return record._owner if _is_buffer(record) else record._c_owner


@outside("inert")  # or else all C objects would seem to overlap
@outlined
def _linked(rest: Any, owner: Any) -> Any:
    return bitcast(allocate(HELD, value=bitcast(owner, ANY), rest=rest), ANY)


def _copied(record: Any, action: Any, cursor: Any) -> Any:
    if isinstance(record, array.array):
        twin = array.array(record.typecode, bytes(len(record) * record.itemsize))
    else:
        twin = type(record)()
    cursor.owners = _linked(_linked(cursor.owners, _owner(twin)), _owner(record))
    _fill(twin, record, action, cursor)
    return twin


def _fill(twin: Any, record: Any, action: Any, cursor: Any) -> None:
    if isinstance(record, ctypes._SimpleCData):
        twin.value = _scalar(record.value, action, cursor)
    elif isinstance(record, (ctypes.Array, array.array)):
        for at in range(len(record)):
            if isinstance(record[at], (ctypes.Structure, ctypes.Array)):
                _fill(twin[at], record[at], action, cursor)
            else:
                twin[at] = _scalar(record[at], action, cursor)
    else:
        for name in unroll(_names(type(record))):
            if isinstance(getattr(record, name), (ctypes.Structure, ctypes.Array)):
                _fill(getattr(twin, name), getattr(record, name), action, cursor)
            else:
                setattr(twin, name, _scalar(getattr(record, name), action, cursor))


def _scalar(value: Any, action: Any, cursor: Any) -> Any:
    return action(value, cursor, cursor.take(1)) if isinstance(value, float) else value
