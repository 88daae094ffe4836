"""Python values as static data: any graph of them, with its sharing and its cycles.

A pointer is a symbol and a byte offset, so the data holds no address from this process.
"""

from __future__ import annotations

import ctypes
import struct
import sys
import types
from collections import deque
from collections.abc import Hashable
from typing import Any

from unboxed.backend.data import ModuleData, number, zero
from unboxed.errors import CompileError
from unboxed.layouts import heap
from unboxed.layouts.c import c_layout
from unboxed.layouts.declarations import CData, declaration_of, declared_triple, is_c_class
from unboxed.layouts.engine import Form, Leaf
from unboxed.layouts.images import WORD, Images, StrayPointer, image_of
from unboxed.layouts.places import has_same_bytes
from unboxed.layouts.target import target_for
from unboxed.lowering.types import Types, item_type
from unboxed.types import STR, Existential, Instance, Marker, Record, Scalar, Static, Type, Union
from unboxed.types.annotations import Container
from unboxed.types.enums import Enumerated


def address(symbol: str, offset: int) -> str:
    return f"getelementptr (i8, ptr {symbol}, i64 {offset})" if offset else symbol


class Constants:
    def __init__(self, data: ModuleData, known: Types) -> None:
        self._data, self._layouts, self._types = data, data.layouts, known
        self._images = Images()
        #: Each object is kept, so that its id stays its own.
        self._symbols: dict[Hashable, tuple[object, str]] = {}
        self._arrays: dict[int, tuple[Any, Any]] = {}
        #: A queue, so that a long chain needs no deep recursion. A C image has no type.
        self._unwritten: deque[tuple[str, Any, Instance | None]] = deque()

    def operands(self, value: object, held: Type) -> list[str]:
        """The leaves of a value, with all that it points to defined as constants."""
        before, definitions = len(self._symbols), []
        try:
            leaves = self._leaves(value, held)
            while self._unwritten:
                symbol, owner, instance = self._unwritten.popleft()
                definition = self._object(owner, instance) if instance else self._image(owner)
                definitions.append((symbol, *definition))
        except CompileError:  # the module is left as it was
            self._symbols = dict(list(self._symbols.items())[:before])
            self._unwritten.clear()
            raise
        for arguments in definitions:
            self._data.define(*arguments)
        return leaves

    def as_c_data(self, value: Any) -> Any:
        """A NumPy array as the ctypes array of its shape. Views of one array lie in one copy."""
        numpy = sys.modules.get("numpy")
        if not (numpy and isinstance(value, numpy.ndarray)):
            return value
        root = value
        while isinstance(root.base, numpy.ndarray):
            root = root.base
        try:
            cls = numpy.ctypeslib.as_ctypes_type(value.dtype)
        except NotImplementedError:
            raise CompileError(
                f"an array of {value.dtype} cannot be a constant", "use a dtype that C has."
            ) from None
        if not (value.flags.c_contiguous and root.flags.forc):
            raise CompileError("this array is not in C order, or has gaps", "pass a copy of it.")
        if id(root) not in self._arrays:
            whole = (ctypes.c_ubyte * root.nbytes).from_buffer_copy(root.tobytes("A"))
            self._arrays[id(root)] = root, whole
        for extent in reversed(value.shape or (1,)):
            cls *= extent
        start = value.ctypes.data - root.ctypes.data if value.size else 0
        return cls.from_buffer(self._arrays[id(root)][1], start)

    def _symbol(self, value: object, instance: Instance | None) -> str:
        # A container that is met under two annotations is stored once for each.
        key = id(value), instance.describe(8) if isinstance(instance, Container) else ""
        if key not in self._symbols:
            self._symbols[key] = value, f"@constant.{len(self._symbols)}"
            self._unwritten.append((self._symbols[key][1], value, instance))
        return self._symbols[key][1]

    def _object(self, owner: Any, instance: Instance) -> tuple[list[str], int, bool]:
        """Its fields, its alignment, and whether it can be written to."""
        fields = [f"i64 {self._data.header(instance, heap.MARKS)}"]
        if isinstance(instance, Container):
            held = item_type(instance)
            fields.append(f"i64 {len(owner)}")
            for item in owner.items() if isinstance(owner, dict) else owner:
                fields += self._data.fields(self._layouts.of(held), self._leaves(item, held))
            return fields, heap.HEADER, False
        operands = [
            operand
            for name, variable in instance.fields.items()
            for operand in self._leaves(getattr(owner, name, Marker.UNSET), variable.type)
        ]
        fields += self._data.fields(self._layouts.contents(instance), operands)
        return fields, heap.HEADER, not instance.frozen

    def _image(self, whole: Any) -> tuple[list[str], int, bool]:
        align, target = heap.HEADER, self._layouts.target
        if isinstance(whole, CData):
            made_for = target_for(declared_triple(type(whole)))
            if not has_same_bytes(declaration_of(type(whole)), made_for, target):
                raise CompileError(
                    f"the bytes of this {type(whole).__name__} differ on {target.triple}",
                    "make it with `unboxed.c.declare`, for that target.",
                )
            align = max(align, c_layout(declaration_of(type(whole)), made_for).align)
        image, fields, done = image_of(whole), [], 0
        try:
            for at, other, offset in self._images.relocations(whole):
                place = address(self._symbol(other, None), offset)
                fields += [self._data.raw(image[done:at]), f"ptr {place}"]
                done = at + WORD
        except StrayPointer:
            raise _stray(whole) from None
        return [*fields, self._data.raw(image[done:])], align, True

    def _leaves(self, value: Any, held: Type) -> list[str]:
        if isinstance(held, Union):
            return self._union(value, held)
        if not _is_of(value, held, exactly=False):
            raise _misfit(value, held)
        if isinstance(held, Existential):
            return self._existential(value, held)
        if isinstance(held, Scalar):
            return [_number(value, held)]
        if is_c_class(held.cls):  # its owner, its bytes, and whether they are borrowed
            return [self._data.no_object(), self._c_address(value), "0"]
        if isinstance(held, Record):
            items = value if isinstance(value, tuple) else [getattr(value, n) for n in held.names]
            pairs = zip(items, held.items, strict=True)
            return [operand for item, kind in pairs for operand in self._leaves(item, kind)]
        if held is STR:
            return [self._data.string(value)]
        if isinstance(held, Instance):
            return [address(self._symbol(value, held), heap.HEADER)]
        return []

    def _c_address(self, value: Any) -> str:
        try:
            whole, offset = self._images.place_of(value)
        except StrayPointer:
            raise _stray(value) from None
        return address(self._symbol(whole, None), offset)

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

    def _existential(self, value: object, whole: Existential) -> list[str]:
        value = self.as_c_data(value)
        held = self._types.of(type(value))
        if isinstance(held, Existential):
            raise CompileError(
                f"a {type(value).__name__} has no layout, so it cannot be a constant",
                "use an object of a plain class, a container or a ctypes array.",
            )
        stored = self._types.stored(whole, held)
        inside = self._leaves(value, held) if stored is held else [self._boxed(value, stored)]
        slots = [zero(leaf.llvm) for leaf in self._layouts.of(whole).leaves]
        slots[:2] = self._data.string(held.describe(8)), str(self._types.witness(held))
        places = self._layouts.payload(whole, stored) or ()
        for (at, shift), leaf, operand in zip(
            places, self._layouts.of(stored).leaves, inside, strict=True
        ):
            bits = operand if leaf.collected else _bits(operand, leaf)
            slots[at] = str(int(slots[at]) | int(bits) << shift) if shift else bits
        return slots

    def _boxed(self, value: object, box: Any) -> str:
        return address(self._symbol(types.SimpleNamespace(value=value), box), heap.HEADER)


def _is_of(value: Any, held: Type, exactly: bool) -> bool:
    if isinstance(held, Static):
        return value is held.value
    if isinstance(held, Existential):
        return not exactly and value is not Marker.UNSET
    if type(value) is held.cls:
        is_fixed = isinstance(held, Record) and isinstance(value, tuple)
        return not is_fixed or len(value) == len(held.items)  # type: ignore[attr-defined]
    if exactly or not isinstance(held, Scalar) or isinstance(held, Enumerated):
        return False
    # A sealed type stores numbers as C does.
    return isinstance(value, int | float if held.kind == "float" else int)


def _number(value: Any, held: Scalar) -> str:
    if isinstance(held, Enumerated):
        return str(held.code(value))
    if isinstance(value, CData):
        value = ord(value.value) if isinstance(value.value, bytes | str) else value.value
    least = -(1 << held.bits - 1) if held.kind == "int" else 0
    try:
        if held.kind == "float":
            return number(held, ctypes.c_float(value).value if held.bits == 32 else value)
        if least <= int(value) < least + (1 << held.bits):
            return number(held, value)
    except (OverflowError, struct.error):
        pass
    raise _misfit(value, held)


def _misfit(value: object, held: Type) -> CompileError:
    what = "a field that is not set" if value is Marker.UNSET else f"this {type(value).__name__}"
    return CompileError(f"{what} cannot be stored as {held}", "make the value fit its annotation.")


def _stray(value: object) -> CompileError:
    return CompileError(
        f"this {type(value).__name__} leads to memory outside the constants",
        "make its pointers with `ctypes.pointer`, so that their targets are known.",
    )


def _bits(operand: str, leaf: Leaf) -> str:
    """A leaf as the integer that a slot shared between members holds."""
    if leaf.llvm == "ptr":
        return f"ptrtoint (ptr {operand} to i{8 * leaf.size})"
    if leaf.llvm.startswith("i"):
        return str(int(operand) % (1 << 8 * leaf.size))
    if operand == zero(leaf.llvm):
        return "0"
    if leaf.llvm == "half":
        return str(int(operand[3:], 16))
    (value,) = struct.unpack(">d", bytes.fromhex(operand[2:]))
    return str(int.from_bytes(struct.pack(">d" if leaf.size == 8 else ">f", value)))
