"""Gives a ctypes class exactly the layout that C gives a record.

ctypes' own rules are used where they come to the same. They cannot say all that C can, and for
bit-fields they change between versions. So any other class is made as plain storage of the right
size, and each field is a descriptor borrowed from a packed structure that has it at that offset.
"""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from unboxed.layouts.bits import get_bits, put_bits
from unboxed.layouts.c import CField, CLayout

INTEGERS: dict[tuple[int, bool], Any] = {
    (bits // 8, signed): getattr(ctypes, f"c_{'' if signed else 'u'}int{bits}")
    for bits in (8, 16, 32, 64)
    for signed in (True, False)
}
_UNITS = (ctypes.c_longdouble, ctypes.c_uint64, ctypes.c_uint32, ctypes.c_uint16, ctypes.c_uint8)


class Member(NamedTuple):
    field: CField
    cls: Any
    #: Where it starts, in bits.
    position: int


def set_fields(
    cls: Any, members: Sequence[Member], promoted: Sequence[Member], layout: CLayout
) -> None:
    """`promoted` are the fields of anonymous members, at their positions in this record."""
    fields: list[Any] = [(member.field.name, member.cls) for member in members]
    if _ctypes_agrees(cls, members, layout):
        cls._anonymous_ = tuple(member.field.name for member in members if member.field.anonymous)
        cls._fields_ = fields
        return
    unit = next(u for u in _UNITS if not layout.align % ctypes.sizeof(u))
    storage = unit * (layout.size // ctypes.sizeof(unit))
    declared: list[Any] = [(name, ctypes.c_char * 0) for name, _ in fields[:-1]]
    declared.append((fields[-1][0] if fields else "_0", storage))
    cls._fields_ = declared
    placed = []
    for index, (field, held, position) in enumerate([*members, *promoted]):
        slot = _unit_of(held, position, field.width, layout.size)
        if slot is None:
            setattr(cls, field.name, _wide_bits(held, position, field.width or 0))
        else:
            setattr(cls, field.name, _descriptor(index, field.name, *slot))
            placed.append((field.name, *slot))
    # ctypes has laid the class out, and from now on reads only the names from this list.
    declared[:] = [
        (f.name, held, f.width)[: 3 if f.width else 2] for f, held, _ in members
    ] or declared
    cls._placed_ = tuple(placed)


def _ctypes_agrees(cls: Any, members: Sequence[Member], layout: CLayout) -> bool:
    if any(member.field.width for member in members) or len(members) != len(layout.positions):
        return False
    if any(member.field.anonymous and hasattr(member.cls, "_placed_") for member in members):
        return False
    fields = [(member.field.name, member.cls) for member in members]
    trial = type(cls)("trial", cls.__bases__, {"_fields_": fields})
    found = ctypes.sizeof(trial), ctypes.alignment(trial)
    return found == (layout.size, layout.align) and all(
        8 * vars(trial)[member.field.name].offset == member.position for member in members
    )


def _is_signed(cls: Any) -> bool:
    return bool(cls(-1).value < 0)


def _unit_of(
    cls: Any, position: int, width: int | None, room: int
) -> tuple[Any, int, int, int] | None:
    """The class, the offset, the shift and the width of one load that stays inside the record."""
    if not width:
        return cls, position // 8, 0, 0
    for size in (1, 2, 4, 8):
        offset = min(position // 8, room - size)
        if offset >= 0 and position + width <= 8 * (offset + size):
            return INTEGERS[size, _is_signed(cls)], offset, position - 8 * offset, width
    return None


def _descriptor(index: int, name: str, cls: Any, offset: int, shift: int, width: int) -> Any:
    # ctypes files what a field keeps alive under its index, so no two may share one.
    fields: list[Any] = [("", ctypes.c_char * 0)] * (0 if width else index)
    fields += [("", ctypes.c_char * offset), *[("", cls, shift)] * bool(shift)]
    fields.append((name, cls, width) if width else (name, cls))
    options = {"_pack_": 1, "_layout_": "ms", "_fields_": fields}
    metaclass: Any = type(ctypes.Structure)
    return vars(metaclass("packed", (ctypes.Structure,), options))[name]


def _wide_bits(cls: Any, position: int, width: int) -> property:
    """A bit-field of a packed record, which no one load can read."""
    signed = _is_signed(cls)

    def read(record: Any) -> int:
        return get_bits(record, position, width, signed)

    def write(record: Any, value: int) -> None:
        put_bits(record, position, width, operator.index(value))

    return property(read, write)
