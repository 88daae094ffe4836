"""Python values as static data: any graph of them, with its sharing and its cycles.

A pointer is a symbol and a byte offset, so the data holds no address from this process.
"""

from __future__ import annotations

import ctypes
import struct
from collections import deque
from collections.abc import Iterator
from typing import Any

from unboxed.backend.data import ModuleData, number, zero
from unboxed.errors import CompileError
from unboxed.layouts import heap
from unboxed.layouts.engine import Form, Leaf
from unboxed.types import STR, Instance, Marker, Record, Scalar, Static, Type, Union

_C_POINTERS = (ctypes._Pointer, ctypes.c_void_p, ctypes.c_char_p)
_C_DATA = (ctypes.Structure, ctypes.Union, ctypes.Array, ctypes._SimpleCData, ctypes._Pointer)
_WORD = ctypes.sizeof(ctypes.c_void_p)


def address(symbol: str, offset: int) -> str:
    return f"getelementptr inbounds (i8, ptr {symbol}, i64 {offset})" if offset else symbol


class Constants:
    def __init__(self, data: ModuleData) -> None:
        self._data, self._layouts = data, data.layouts
        self._symbols: dict[int, tuple[object, str]] = {}
        self._unwritten: deque[tuple[str, object, Instance]] = deque()

    def operands(self, value: object, held: Type) -> list[str]:
        """The leaves of a value, with all that it points to defined as constants."""
        leaves = self._leaves(value, held)
        while self._unwritten:  # a queue, so that a long chain needs no deep recursion
            symbol, owner, instance = self._unwritten.popleft()
            layout = self._layouts.contents(instance)
            fields = [
                operand
                for name, variable in instance.fields.items()
                for operand in self._leaves(getattr(owner, name, Marker.UNSET), variable.type)
            ]
            header = f"i64 {self._data.header(instance, heap.MARKS)}"
            self._data.define(symbol, [header, *self._data.fields(layout, fields)])
        return leaves

    def _leaves(self, value: Any, held: Type) -> list[str]:
        if isinstance(held, Union):
            return self._union(value, held)
        if not _is_of(value, held, exactly=False):
            raise _misfit(value, held)
        if isinstance(held, Scalar):
            if held.kind == "int" and not -(1 << held.bits - 1) <= value < 1 << held.bits - 1:
                raise _misfit(value, held)
            return [
                number(
                    held,
                    ctypes.c_float(value).value
                    if held.bits == 32 and held.kind == "float"
                    else value,
                )
            ]
        if isinstance(held, Record):
            items = value if isinstance(value, tuple) else [getattr(value, n) for n in held.names]
            pairs = zip(items, held.items, strict=True)
            return [operand for item, kind in pairs for operand in self._leaves(item, kind)]
        if held is STR:
            return [self._data.string(value)]
        if not isinstance(held, Instance):
            return []
        if held.cls.__module__ == "builtins":
            raise CompileError(f"a {held} cannot be a constant", "use a tuple or a ctypes array.")
        if id(value) not in self._symbols:
            self._unwritten.append((self._name(value), value, held))
        return [address(self._symbols[id(value)][1], heap.HEADER)]

    def _name(self, value: object) -> str:
        self._symbols[id(value)] = value, f"@constant.{len(self._symbols)}"
        return self._symbols[id(value)][1]

    def _union(self, value: object, held: Union) -> list[str]:
        fitting = (
            m for exactly in (True, False) for m in held.members if _is_of(value, m, exactly)
        )
        member = next(fitting, None)
        if member is None:
            raise _misfit(value, held)
        layout = self._layouts.of(held)
        slots = [zero(leaf.llvm) for leaf in layout.leaves]
        own = zip(self._layouts.of(member).leaves, self._leaves(value, member), strict=True)
        for at, (leaf, operand) in zip(layout.parts[member].leaves, own, strict=True):
            slots[at] = operand if leaf.llvm == layout.leaves[at].llvm else _bits(operand, leaf)
        if layout.form is Form.TAGGED:
            slots[layout.selector] = str(held.members.index(member))
        return slots

    def c_data(self, value: Any) -> str:
        """The address of a copy of a ctypes object, and of all that its pointers keep alive."""
        objects = list(_kept_alive(value))
        new = [whole for whole in objects if id(whole) not in self._symbols]
        for whole in new:
            self._name(whole)
        for whole in new:
            image, fields, done = _image(whole), [], 0
            for offset, certain in sorted(set(_pointer_places(type(whole), 0, True))):
                target = int.from_bytes(image[offset : offset + _WORD], "little")
                if offset >= done and (place := self._locate(target)):
                    fields += [self._data.raw(image[done:offset]), f"ptr {place}"]
                    done = offset + _WORD
                elif target and certain:
                    raise CompileError(
                        f"a pointer in this {type(whole).__name__} leads outside the constants",
                        "make it with `ctypes.pointer`, so that its target is known.",
                    )
            align = max(heap.HEADER, ctypes.alignment(whole) if isinstance(whole, _C_DATA) else 1)
            self._data.define(
                self._symbols[id(whole)][1],
                [*fields, self._data.raw(image[done:])],
                align,
                writable=True,
            )
        return self._locate(ctypes.addressof(value)) or ""

    def _locate(self, target: int) -> str | None:
        wholes = [pair for pair in self._symbols.values() if isinstance(pair[0], (*_C_DATA, bytes))]
        for past_end in (0, 1):  # a pointer may stand just after its object
            for whole, symbol in wholes:
                if 0 <= (offset := target - _start(whole)) < len(_image(whole)) + past_end:
                    return address(symbol, offset)
        return None


def _is_of(value: object, held: Type, exactly: bool) -> bool:
    if isinstance(held, Static):
        return value is held.value
    if isinstance(held, Scalar) and not exactly:  # a sealed type stores numbers as C does
        return (
            isinstance(value, int | float if held.kind == "float" else int)
            or type(value) is held.cls
        )
    fixed = isinstance(held, Record) and isinstance(value, tuple)
    return type(value) is held.cls and not (fixed and len(value) != len(held.items))  # type: ignore[arg-type, attr-defined]


def _misfit(value: object, held: Type) -> CompileError:
    what = "a field that is not set" if value is Marker.UNSET else f"this {type(value).__name__}"
    return CompileError(f"{what} cannot be stored as {held}", "make the value fit its annotation.")


def _bits(operand: str, leaf: Leaf) -> str:
    """A number as the integer that a slot shared between members holds."""
    if leaf.llvm.startswith("i"):
        return str(int(operand) % (1 << 8 * leaf.size))
    if leaf.llvm == "half":
        return str(int(operand[3:], 16))
    (value,) = struct.unpack(">d", bytes.fromhex(operand[2:]))
    return str(int.from_bytes(struct.pack(">d" if leaf.size == 8 else ">f", value)))


def _kept_alive(value: Any) -> Iterator[Any]:
    """The outermost ctypes objects, and the bytes, that a ctypes object depends on."""
    seen, work = set(), [value]
    while work:
        found = work.pop()
        if id(found) in seen:
            continue
        seen.add(id(found))
        if isinstance(found, dict | tuple):
            work += found.values() if isinstance(found, dict) else found
        elif isinstance(found, _C_DATA) and found._b_base_ is not None:
            work.append(found._b_base_)
        elif isinstance(found, (*_C_DATA, bytes)):
            work.append(getattr(found, "_objects", None))
            yield found


def _start(whole: Any) -> int:
    return (
        ctypes.cast(ctypes.c_char_p(whole), ctypes.c_void_p).value or 0
        if isinstance(whole, bytes)
        else ctypes.addressof(whole)
    )


def _image(whole: Any) -> bytes:
    return (
        whole + b"\0"
        if isinstance(whole, bytes)
        else ctypes.string_at(_start(whole), ctypes.sizeof(whole))
    )


def _pointer_places(cls: Any, at: int, certain: bool) -> Iterator[tuple[int, bool]]:
    """Where a pointer may be, and whether it must be one, which in a union it need not."""
    if issubclass(cls, _C_POINTERS):
        yield at, certain
    elif issubclass(cls, ctypes.Array):
        item: Any = cls._type_
        inner = list(_pointer_places(item, at, certain))
        for index in range(len(cls()) if inner else 0):
            yield from ((offset + index * ctypes.sizeof(item), sure) for offset, sure in inner)
    elif issubclass(cls, ctypes.Structure | ctypes.Union):
        certain = certain and issubclass(cls, ctypes.Structure)
        for name, held, *_ in (f for base in cls.__mro__ for f in vars(base).get("_fields_", ())):
            yield from _pointer_places(held, at + getattr(cls, name).offset, certain)
