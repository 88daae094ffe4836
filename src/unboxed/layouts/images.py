"""ctypes objects as bytes and relocations, so that they can be made again in another process.

A relocation is a target and a signed byte offset. It is never a path of fields, which through a
union would be ambiguous.
"""

from __future__ import annotations

import bisect
import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

from unboxed.layouts.declarations import RECORDS, CData, own_fields

WORD = ctypes.sizeof(ctypes.c_void_p)

#: For the address of each pointer that a C initialiser has set: the object that it is in, what it
#: was set to, and the object that this was worked out from. Both last for ever, as they do in C.
ANCHORS: dict[int, tuple[Any, int, Any]] = {}


class StrayPointer(Exception):
    """A pointer leads to memory that no known object owns."""


class Relocation(NamedTuple):
    at: int
    target: Any
    offset: int


class Images:
    """The *wholes* that have been met: `bytes`, and ctypes objects that own their memory."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._wholes: dict[int, Any] = {}
        self._seen: dict[int, Any] = {}

    def meet(self, value: Any) -> None:
        """Take in a ctypes object, and all that ctypes keeps alive for it."""
        work = [value]
        while work:
            found = work.pop()
            if id(found) in self._seen:
                continue
            self._seen[id(found)] = found
            if isinstance(found, dict | tuple):
                work += found.values() if isinstance(found, dict) else found
            elif isinstance(found, memoryview):
                work.append(found.obj)
            elif isinstance(found, CData):
                work += [found._b_base_, found._objects]
            is_whole = isinstance(found, CData) and found._b_needsfree_
            if is_whole or isinstance(found, bytes | bytearray):
                self._wholes[_start_of(found)] = found
                bisect.insort(self._starts, _start_of(found))

    def place_of(self, value: Any) -> tuple[Any, int]:
        """The whole that a ctypes object lies in, and how far along."""
        self.meet(value)
        return self._locate(ctypes.addressof(value))

    def relocations(self, whole: Any) -> list[Relocation]:
        found: list[Relocation] = []
        image, start = image_of(whole), _start_of(whole)
        for at, is_certain in sorted(set(_pointer_places(type(whole), 0, True))):
            address = int.from_bytes(image[at : at + WORD], "little")
            if not address or (found and at < found[-1].at + WORD):
                continue
            try:
                found.append(Relocation(at, *self._follow(start + at, address)))
            except StrayPointer:
                if is_certain:
                    raise
        return found

    def _follow(self, slot: int, address: int) -> tuple[Any, int]:
        if slot not in ANCHORS or address != ANCHORS[slot][1]:
            return self._locate(address)
        base = ANCHORS[slot][2]
        whole, offset = self.place_of(base)
        return whole, offset + address - ctypes.addressof(base)

    def _locate(self, address: int) -> tuple[Any, int]:
        if at := bisect.bisect_right(self._starts, address):
            whole = self._wholes[start := self._starts[at - 1]]
            size = ctypes.sizeof(whole) if isinstance(whole, CData) else len(whole)
            if address <= start + size:  # a pointer may stand just after its object
                return whole, address - start
        raise StrayPointer


def image_of(whole: Any) -> bytes:
    if isinstance(whole, CData):
        return ctypes.string_at(ctypes.addressof(whole), ctypes.sizeof(whole))
    return bytes(whole) + b"\0"


def _start_of(whole: Any) -> int:
    if isinstance(whole, bytes):
        return ctypes.cast(ctypes.c_char_p(whole), ctypes.c_void_p).value or 0
    if isinstance(whole, bytearray):
        whole = (ctypes.c_char * 0).from_buffer(whole)
    return ctypes.addressof(whole)


def _pointer_places(cls: Any, at: int, certain: bool) -> Iterator[tuple[int, bool]]:
    """Where a pointer may be, and whether it must be one, which in a union it need not."""
    if issubclass(cls, ctypes.Array):
        inner = list(_pointer_places(cls._type_, at, certain))
        for index in range(cls._length_ if inner else 0):
            step = index * ctypes.sizeof(cls._type_)
            yield from ((offset + step, is_certain) for offset, is_certain in inner)
    elif issubclass(cls, RECORDS):
        certain = certain and issubclass(cls, ctypes.Structure)
        for base in cls.__mro__:
            for name, held, width in own_fields(base):
                if width is None:
                    yield from _pointer_places(held, at + vars(base)[name].offset, certain)
    elif issubclass(cls, CData):
        if not issubclass(cls, ctypes._SimpleCData) or cls._type_ in "PzZO":
            yield at, certain
