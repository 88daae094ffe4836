"""What a module holds besides its functions: declarations, static data, kinds and metadata.

None of it is an address in this process. CPython, libm and Python objects are named imports.
"""

from __future__ import annotations

import functools
import json
import struct
from typing import Any

from unboxed.backend.linker import OBJECT_PREFIX
from unboxed.ir.nodes import Fault, Site
from unboxed.layouts import heap
from unboxed.layouts.engine import Layout, Layouts
from unboxed.layouts.hashing import hash_of_text
from unboxed.layouts.heap import CHARACTERS_SYMBOL, KINDS_SYMBOL
from unboxed.types import ITEMS, STR, Instance, Scalar, Static

#: The region of all that the runtime, or a handler that it runs, may change.
OUTSIDE = "outside"
_CODECS = ("latin-1", "utf-16-le", "utf-32-le")
_ESCAPES = {b: f"\\{b:02X}" for b in range(256) if not 32 <= b < 127 or b in b'"\\'}


def quoted(data: bytes | str) -> str:
    """Text for LLVM, in which nothing that a user wrote can be anything but text."""
    raw = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return f'"{raw.decode("latin-1").translate(_ESCAPES)}"'


def zero(llvm: str) -> str:
    if llvm.startswith("<"):
        return "zeroinitializer"
    return "null" if llvm.startswith("ptr") else "0" if llvm.startswith("i") else "0.0"


def number(scalar: Scalar, value: Any) -> str:
    if scalar.kind != "float":
        return str(int(value))
    if scalar.bits == 16:
        return f"0xH{struct.pack('>e', value).hex()}"
    return f"0x{struct.pack('>d', value).hex()}"


class ModuleData:
    def __init__(self, layouts: Layouts, defined: set[str]) -> None:
        self.layouts = layouts
        self._defined = defined | {KINDS_SYMBOL}
        #: The Python objects that the code refers to, in the order of their import names.
        self.objects: list[Any] = []
        self._object_symbols: dict[Static, str] = {}
        self._kinds: dict[Instance, int] = {
            fixed: at + 1 for at, fixed in enumerate(heap.FIXED_KINDS)
        }
        self._numbers: dict[int, int] = {}
        self._declarations: dict[str, str] = {}
        self._globals: dict[str, str] = {}
        self._defined_data: list[str] = []
        self._metadata: dict[str, str] = {}
        self._origins: dict[tuple[Fault | None, Site | None], str] = {}

    def text(self) -> str:
        kinds = self._kind_table()
        lines = [text for name, text in self._declarations.items() if name not in self._defined]
        lines.append(kinds)
        lines += self.definitions()
        lines += [f"{name} = !{{{body}}}" for body, name in self._metadata.items()]
        return "\n".join(lines)

    def function(self, name: str, result: str, params: list[str], attributes: str = "") -> str:
        self._declarations[name] = f"declare {result} @{name}({', '.join(params)}) {attributes}"
        return f"@{name}"

    def symbol(self, name: str | Static) -> str:
        """The address of a named import, or of a Python object."""
        if isinstance(name, Static):
            if name not in self._object_symbols:
                self._object_symbols[name] = f"{OBJECT_PREFIX}{len(self.objects)}"
                self.objects.append(name.value)
            name = self._object_symbols[name]
        if name == CHARACTERS_SYMBOL:
            return self._characters
        self._declarations.setdefault(name, f"@{name} = external global [0 x i8]")
        return f"@{name}"

    def metadata(self, body: str) -> str:
        return self._metadata.setdefault(body, f"!{len(self._metadata)}")

    def loop(self, *hints: str) -> str:
        """Marks the branch that closes a loop with hints for LLVM."""
        nodes = ", ".join(
            self.metadata(f'!"llvm.loop.{hint}"' + (", i32 1" * (hint == "isvectorized")))
            for hint in hints
        )
        return f", !llvm.loop {self.metadata(f'!{len(self._metadata)}, {nodes}')}"

    def region(self, name: str | Instance, is_private: bool = False) -> str:
        """Marks an access, so that LLVM knows it cannot touch memory of any other region.

        A sequence's type names the region of its items. Unless only compiled code can reach a
        region, it lies within OUTSIDE.
        """
        if isinstance(name, Instance):
            is_private = not name.shape.sealed
            name = f"{self.kind(name)}.items" if is_private else "bytes"
        parent = self.metadata('!"unboxed"')
        if not is_private and name != OUTSIDE:
            parent = self.metadata(f"!{quoted(OUTSIDE)}, {parent}, i64 0")
        node = self.metadata(f"!{quoted(name)}, {parent}, i64 0")
        return f", !tbaa {self.metadata(f'{node}, {node}, i64 0')}"

    def kind(self, instance: Instance) -> int:
        if instance.unique not in self._numbers:
            self._numbers[instance.unique] = self._kinds.setdefault(instance, len(self._kinds) + 1)
        return self._numbers[instance.unique]

    def header(self, instance: Instance, flags: int = 0, width: int = 0) -> int:
        fields = (
            (flags, heap.FLAGS_AT),
            (width, heap.WIDTH_AT),
            (self.kind(instance), heap.KIND_AT),
        )
        return sum(value << 8 * (heap.HEADER + offset) for value, offset in fields)

    def fixed_size(self, instance: Instance) -> int:
        """The bytes of an object before its items, if any. A string has a terminator as well."""
        return heap.HEADER + self.layouts.contents(instance).size + (instance is STR)

    def _constant(self, fields: list[str]) -> str:
        return self._globals.setdefault(_packed(fields), f"@data.{len(self._globals)}")

    def define(
        self, symbol: str, fields: list[str], align: int = heap.HEADER, writable: bool = False
    ) -> None:
        """Static data that has an identity, so that it is never shared with an equal twin."""
        kind = "global" if writable else "constant"
        self._defined_data.append(f"{symbol} = private {kind} {_packed(fields)}, align {align}")

    def definitions(self) -> list[str]:
        shared = (
            f"{name} = private unnamed_addr constant {body}, align 8"
            for body, name in self._globals.items()
        )
        return [*shared, *self._defined_data]

    def _boxed(self, header: int, fields: list[str]) -> str:
        start = self._constant([f"i64 {header}", *fields])
        return f"getelementptr inbounds (i8, ptr {start}, i64 {heap.HEADER})"

    def fields(self, layout: Layout, operands: list[str]) -> list[str]:
        fields, size = [], 0
        for leaf, operand in zip(layout.leaves, operands, strict=True):
            stored = "i8" if leaf.llvm == "i1" else leaf.llvm
            fields += [*_padding(leaf.offset - size), f"{stored} {operand}"]
            size = leaf.offset + leaf.size
        return fields + _padding(layout.size - size)

    def raw(self, data: bytes) -> str:
        return f"[{len(data)} x i8] c{quoted(data)}"

    def string(self, text: str) -> str:
        """Equal constants are one object. Like every string, it is as narrow as it can be."""
        widest = ord(max(text, default="\0"))
        width = (widest > 0xFF) + (widest > 0xFFFF)
        data = text.encode(_CODECS[width], "surrogatepass")
        padded = data + bytes(8 - len(data) % 8)
        header = self._string_header(len(data), padded, width)
        return self._boxed(header, [f"i64 {len(data)}", self.raw(padded)])

    def _string_header(self, size: int, padded: bytes, width: int) -> int:
        hashed = hash_of_text(size, padded) << 8 * (heap.HEADER + heap.HASH_AT)
        return self.header(STR, heap.MARKS, width) | hashed

    @functools.cached_property
    def _characters(self) -> str:
        headers = (self._string_header(1, code.to_bytes(8, "little"), 0) for code in range(256))
        words = (word for code, header in enumerate(headers) for word in (header, 1, code))
        return self._constant([f"i64 {word}" for word in words])

    def no_object(self) -> str:
        """Stands in for a null pointer whose header is read. No class has its kind."""
        return self._boxed(heap.MARKS, [])

    def origin(self, fault: Fault | None, site: Site | None) -> str:
        """The record that says which exception starts at a place, and which lines that is."""
        if fault is None and site is None:
            return "null"
        if (fault, site) not in self._origins:
            frames = []
            link = site
            while link:
                frames.append(link[:3])
                link = link.caller
            place = (
                self._constant([self.raw(json.dumps(frames).encode() + b"\0")])
                if frames
                else "null"
            )
            self._origins[fault, site] = self._constant(
                [f"ptr {self._failure(fault)}", f"ptr {place}"]
            )
        return self._origins[fault, site]

    def _failure(self, fault: Fault | None) -> str:
        if fault is None:
            return "null"
        cls = self.symbol(Static(fault.cls)) if fault.cls else "null"
        given = {"_class": cls, "_message": self.string(fault.message), "_fatal": int(fault.fatal)}
        operands = [str(given.get(name, "null")) for name in heap.FAILURE.fields]
        fields = self.fields(self.layouts.contents(heap.FAILURE), operands)
        return self._boxed(self.header(heap.FAILURE, heap.MARKS), fields)

    def _kind_table(self) -> str:
        record = heap.machine_type(heap.Kind)
        assert isinstance(record, Instance)
        layout = self.layouts.contents(record)
        rows = [["0", "0", "0", "null"]]
        for instance in self._kinds:
            item = self.layouts.item(instance) if ITEMS in instance.fields else None
            offsets = (item or self.layouts.contents(instance)).pointer_offsets
            table = self._constant([f"i64 {offset}" for offset in offsets]) if offsets else "null"
            rows.append(
                [
                    str(self.fixed_size(instance)),
                    str(item.size if item else 0),
                    str(len(offsets)),
                    table,
                ]
            )
        name = self._constant([field for row in rows for field in self.fields(layout, row)])
        return f"@{KINDS_SYMBOL} = private alias i8, ptr {name}"


def _packed(fields: list[str]) -> str:
    types = (
        field[: field.index("]") + 1] if field[0] == "[" else field.split()[0] for field in fields
    )
    return f"<{{{', '.join(types)}}}> <{{{', '.join(fields)}}}>"


def _padding(size: int) -> list[str]:
    return [f"[{size} x i8] zeroinitializer"] if size else []
