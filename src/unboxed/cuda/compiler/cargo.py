"""What a kernel is given: the kinds of object that it can reach, and where each has pointers.

The *table* starts with the number of kinds, and the place of each one's row and of the packet's:

    size, stride        the bytes of its fields, and of each item if it is a sequence
    count, pointers     those to follow, in its fields or in each item: an offset, and whether
                        it is to the owner of an array, whose bytes go with the other arrays'
    count, views        the pointers into arrays: an offset, its owner's, the alignment that it
                        needs, and a count of the tags that must match, each an offset and a value
"""

from __future__ import annotations

import array
import ctypes
from collections.abc import Iterator
from typing import Any, NoReturn

from unboxed.cuda import protocol
from unboxed.cuda.arrays import alignment_of
from unboxed.cuda.compiler import refusals
from unboxed.errors import CompileError
from unboxed.ir import ops
from unboxed.ir.nodes import Function
from unboxed.layouts import heap
from unboxed.layouts.declarations import RECORDS, is_c_class, own_fields
from unboxed.layouts.engine import Form, Layouts, align_up
from unboxed.types import ITEMS, STR, Instance, Pointer, Record, Static, Type, Union

Tags = tuple[int, ...]


class Cargo:
    def __init__(self, root: Function, variables: Instance, layouts: Layouts) -> None:
        self._layouts = layouts
        instrs = [path[-1] for path in refusals.paths(root)]
        self._read = {(instr.args[0].type, instr.attr) for instr in instrs if instr.op is ops.GET}
        task = root.params[0].type
        #: Whether every item of every array lies at a multiple of its size.
        self.is_aligned = all(map(_alignment, {task, *(instr.type for instr in instrs)}))
        #: Their order gives the numbers that the device has in headers.
        self.kinds: list[Instance] = list(heap.FIXED_KINDS)
        self.has_globals = any(owner == variables for owner, _ in self._read)
        self.packet_size = protocol.TASK_AT + align_up(layouts.of(task).size, 8)
        if self.packet_size > protocol.MOST_PACKET_BYTES:
            raise CompileError(
                f"a kernel's arguments take {self.packet_size} bytes, and at most "
                f"{protocol.MOST_PACKET_BYTES} fit",
                "put some of them in a list or an array.",
            )
        fields = [(task, protocol.TASK_AT)]
        fields += [(variables, 8 * protocol.GLOBALS_WORD)] * self.has_globals
        packet = self._row(self.packet_size, 0, fields)
        rows = [self._row_for(kind) for kind in self.kinds] + [packet]  # the kinds grow meanwhile
        self.table = [len(self.kinds)]
        start = 1 + len(rows)
        for row in rows:
            self.table.append(start)
            start += len(row)
        self.table += [word for row in rows for word in row]

    def _row_for(self, kind: Instance) -> list[int]:
        contents = self._layouts.contents(kind)
        if ITEMS in kind.fields:
            item = kind.field(ITEMS).type
            return self._row(
                contents.size + (kind is STR), self._layouts.of(item).size, [(item, 0)]
            )
        if kind.cls is bytearray:
            _refuse(kind)
        parts = (part for name, part in contents.parts.items() if (kind, name) in self._read)
        return self._row(contents.size, 0, [(part.type, part.offset) for part in parts])

    def _row(self, size: int, stride: int, fields: list[tuple[Type, int]]) -> list[int]:
        pointers: list[int] = []
        views: list[tuple[int, ...]] = []
        for held, start in fields:
            layout = self._layouts.of(held)
            pointers += [start + offset for offset in layout.pointer_offsets]
            views += self._views(held, [start + leaf.offset for leaf in layout.leaves], ())
        owners = {view[1] for view in views}
        marked = [word for offset in pointers for word in (offset, int(offset in owners))]
        return [size, stride, len(pointers), *marked, len(views), *(n for v in views for n in v)]

    def _views(self, held: Type, offsets: list[int], tags: Tags) -> Iterator[tuple[int, ...]]:
        """`offsets` say where its leaves are, since a union spreads its members over its slots."""
        layout = self._layouts.of(held)
        if isinstance(held, Instance) and held not in self.kinds:
            self.kinds.append(held)
        owners = [p for p in layout.parts.values() if p.type in (heap.MEMORY, heap.FOREIGN)]
        if isinstance(held, Record) and not _can_travel(held, [part.type for part in owners]):
            _refuse(held)
        for part in layout.parts.values():
            inner, guarded = [offsets[at] for at in part.leaves], tags
            if layout.form is Form.TAGGED:
                guarded += (offsets[layout.selector], held.members.index(part.type) & 0xFF)
            if isinstance(part.type, Pointer):
                needed = _alignment(held) if self.is_aligned else 1
                yield inner[0], offsets[owners[0].leaves[0]], needed, len(tags) // 2, *tags
            else:
                yield from self._views(part.type, inner, guarded)


def _can_travel(held: Record, owners: list[Type]) -> bool:
    if is_c_class(held.cls):
        return not any(map(_is_c_pointer, _c_parts(held.cls)))
    if heap.FOREIGN in owners:
        return held.cls is array.array
    return bool(owners) or not any(isinstance(item, Pointer) for item in held.items)


def _refuse(held: Type) -> NoReturn:
    what = ", as it holds pointers into the host's memory" * is_c_class(held.cls)
    raise CompileError(
        f"a kernel cannot be given a `{held}`{what}",
        "pass the data as a NumPy array, an `array.array` or a ctypes array.",
    )


def _c_parts(cls: Any) -> Iterator[Any]:
    yield cls
    if issubclass(cls, RECORDS):
        for _, held, _ in (field for base in cls.__mro__ for field in own_fields(base)):
            yield from _c_parts(held)
    elif issubclass(cls, ctypes.Array):
        yield from _c_parts(cls._type_)


def _is_c_pointer(cls: Any) -> bool:
    if issubclass(cls, ctypes._SimpleCData):
        return cls._type_ in "PzZO"
    return not issubclass(cls, (*RECORDS, ctypes.Array))


def _alignment(held: Type) -> int:
    """What the addresses in a value must be multiples of, or 0 if it has packed structures."""
    if is_c_class(held.cls) and isinstance(held, Record):
        is_packed = any(getattr(cls, "_pack_", 0) for cls in _c_parts(held.cls))
        return 0 if is_packed else ctypes.alignment(held.cls)
    if isinstance(held, Record | Union):
        inner = [_alignment(t) for t in (held.items if isinstance(held, Record) else held.members)]
        return max(inner, default=1) if all(inner) else 0
    if isinstance(held, Static) and held.cls.__module__.startswith("numpy.dtype"):
        return alignment_of(held.value)
    return 1
