"""How a C function's arguments and result travel, as the LLVM types that make LLVM do the same.

LLVM knows which registers a convention uses, but not how C's records are cut up to fill them. This
is that half, for x86-64 System V and for AAPCS64 with Apple's changes. Where compilers differ, as
they do over flexible arrays and unnamed bit-fields, it follows clang.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, replace
from typing import NamedTuple

from unboxed.errors import CompileError
from unboxed.layouts.c import CArray, CField, CRecord, CScalar, CType, c_layout, scalar_on
from unboxed.layouts.target import Target

_WORD = 8
_GENERAL_REGISTERS, _VECTOR_REGISTERS = 6, 8
_FLOATS = ("float", "double", "fp128")


@dataclass(frozen=True)
class CPrototype:
    result: CType | None
    arguments: tuple[CType, ...]

    def __repr__(self) -> str:
        result = self.result.name if self.result else "void"
        return f"{result} ({', '.join(held.name for held in self.arguments)})"


class Piece(NamedTuple):
    """One LLVM parameter, which holds a value's bytes from `offset` on."""

    llvm: str
    offset: int = 0
    attributes: str = ""


class Passing(NamedTuple):
    pieces: tuple[Piece, ...]
    #: Whether the one piece is the address of a copy.
    indirect: bool = False


class Convention(NamedTuple):
    result: Passing
    arguments: tuple[Passing, ...]


_NOTHING = Passing(())


def has_convention(target: Target) -> bool:
    is_known = target.triple.startswith(("x86_64", "aarch64", "arm64"))
    return is_known and "windows" not in target.triple


def convention_of(prototype: CPrototype, target: Target) -> Convention:
    if not has_convention(target):
        raise CompileError(
            f"C functions cannot be called on {target.triple}",
            "use x86-64 or AArch64, under Linux or macOS.",
        )
    return (_system_v if target.triple.startswith("x86_64") else _aapcs)(prototype, target)


def _scalar(held: CScalar, target: Target, extends: bool) -> Passing:
    is_extended = extends and held.llvm in ("i8", "i16")
    how = "signext" if held.signed else "zeroext"
    return Passing((Piece(scalar_on(held, target)[0], 0, how if is_extended else ""),))


def _in_memory(attribute: str, held: CType, target: Target, least_align: int = 1) -> Passing:
    layout = c_layout(held, target)
    attributes = f"{attribute}([{layout.size} x i8]) align {max(layout.align, least_align)}"
    return Passing((Piece("ptr", 0, attributes),), indirect=True)


def _is_padding(field: CField) -> bool:
    return field.width is not None and not field.name


class _Class(enum.IntEnum):
    """What a word of a System V value holds. Of two that share a word, the greater mostly wins."""

    NONE = 0
    VECTOR = 1
    X87 = 2
    X87_UPPER = 3
    GENERAL = 4
    MEMORY = 5


_Words = tuple[_Class, _Class]
_IN_MEMORY = (_Class.MEMORY, _Class.MEMORY)


def _system_v(prototype: CPrototype, target: Target) -> Convention:
    result, general, vector = _NOTHING, _GENERAL_REGISTERS, _VECTOR_REGISTERS
    if held := prototype.result:
        words = _classify(held, 0, target)
        if words == _IN_MEMORY:
            result, general = _in_memory("sret", held, target), general - 1
        else:
            result = _in_registers(held, words, target)
    arguments = []
    for held in prototype.arguments:
        words = _classify(held, 0, target)
        needed = words.count(_Class.GENERAL), words.count(_Class.VECTOR)
        fits = needed[0] <= general and needed[1] <= vector
        if fits:
            general, vector = general - needed[0], vector - needed[1]
        if isinstance(held, CScalar) or (fits and words[0] not in (_Class.MEMORY, _Class.X87)):
            arguments.append(_in_registers(held, words, target))
        else:
            arguments.append(_in_memory("byval", held, target, _WORD))
    return Convention(result, tuple(arguments))


def _in_registers(held: CType, words: _Words, target: Target) -> Passing:
    if isinstance(held, CScalar):
        return _scalar(held, target, extends=True)
    types = {_Class.GENERAL: "i64", _Class.VECTOR: "double", _Class.X87: "x86_fp80"}
    return Passing(tuple(Piece(types[c], _WORD * at) for at, c in enumerate(words) if c in types))


def _classify(held: CType, offset: int, target: Target) -> _Words:
    """The classes of the two words of a value, as far as the part at `offset` decides them."""
    layout = c_layout(held, target)
    if layout.size > 2 * _WORD or offset % layout.align:
        return _IN_MEMORY
    if isinstance(held, CScalar):
        llvm = scalar_on(held, target)[0]
        if llvm == "x86_fp80":
            return _Class.X87, _Class.X87_UPPER
        kind = _Class.VECTOR if llvm in _FLOATS else _Class.GENERAL
        return _covering(kind, 8 * offset, 8 * layout.size)
    if isinstance(held, CArray):
        step = c_layout(held.item, target).size
        parts = [_classify(held.item, offset + at * step, target) for at in range(held.count)]
        return _IN_MEMORY if held.flexible else _merged(parts)
    return _merged(
        [
            _classify(field.type, offset + position // 8, target)
            if field.width is None
            else _covering(_Class.GENERAL, 8 * offset + position, field.width)
            for field, position in zip(held.fields, layout.positions, strict=True)
            if not _is_padding(field)
        ]
    )


def _covering(kind: _Class, bit: int, width: int) -> _Words:
    return kind if bit < 64 else _Class.NONE, kind if bit + width > 64 else _Class.NONE


def _merged(parts: list[_Words]) -> _Words:
    low = high = _Class.NONE
    for part in parts:
        low, high = _merge(low, part[0]), _merge(high, part[1])
    is_split = high is _Class.X87_UPPER and low is not _Class.X87
    return _IN_MEMORY if is_split or _Class.MEMORY in (low, high) else (low, high)


def _merge(a: _Class, b: _Class) -> _Class:
    clashes = a is not b and min(a, b) is not _Class.NONE and max(a, b) < _Class.GENERAL
    return _Class.MEMORY if clashes else max(a, b)


def _aapcs(prototype: CPrototype, target: Target) -> Convention:
    result = _aapcs_value(prototype.result, target, True) if prototype.result else _NOTHING
    return Convention(result, tuple(_aapcs_value(a, target, False) for a in prototype.arguments))


def _aapcs_value(held: CType, target: Target, is_result: bool) -> Passing:
    is_apple, layout = "apple" in target.triple, c_layout(held, target)
    if isinstance(held, CScalar):
        return _scalar(held, target, extends=is_apple)
    if not layout.size or _is_empty(held):
        return _NOTHING
    # Linux goes by what the members ask for, and leaves out an attribute of the record itself.
    members = replace(held, align=0) if isinstance(held, CRecord) and not is_apple else held
    is_paired = c_layout(members, target).align >= 2 * _WORD
    if floats := _homogeneous(held, target):
        on_stack = "" if is_apple or is_result else f"alignstack({16 if is_paired else 8})"
        return Passing((Piece(f"[{floats[1]} x {floats[0]}]", 0, on_stack),))
    if layout.size > 2 * _WORD:
        copy = Passing((Piece("ptr"),), indirect=True)
        return _in_memory("sret", held, target) if is_result else copy
    llvm = "i128" if is_paired else "i64" if layout.size <= _WORD else "[2 x i64]"
    return Passing((Piece(llvm),))


def _is_empty(held: CType) -> bool:
    if isinstance(held, CArray):
        return not held.flexible and (not held.count or _is_empty(held.item))
    return isinstance(held, CRecord) and all(
        _is_padding(field) or _is_empty(field.type) for field in held.fields
    )


def _homogeneous(held: CType, target: Target) -> tuple[str, int] | None:
    """The type and the count of the floats, if it is up to four of one kind with no padding."""
    if isinstance(held, CScalar):
        llvm = scalar_on(held, target)[0]
        return (llvm, 1) if llvm in _FLOATS else None
    if isinstance(held, CArray):
        parts = [_homogeneous(held.item, target)] * min(held.count, 5)
    else:
        parts = [_homogeneous(field.type, target) for field in held.fields if _counts(field)]
    found = [part for part in parts if part]
    if len(found) < len(parts) or len({llvm for llvm, _ in found}) != 1:
        return None
    is_union, llvm = isinstance(held, CRecord) and held.is_union, found[0][0]
    count = max(n for _, n in found) if is_union else sum(n for _, n in found)
    each = 16 if llvm == "fp128" else target.scalars[llvm][0]
    return (llvm, count) if count <= 4 and count * each == c_layout(held, target).size else None


def _counts(field: CField) -> bool:
    """An empty record and a bit-field of no width are passed over. An empty array is not."""
    held = field.type
    while isinstance(held, CArray) and held.count:
        held = held.item
    return field.width != 0 and not (isinstance(held, CRecord) and _is_empty(held))
