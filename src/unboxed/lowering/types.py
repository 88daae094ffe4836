"""The types that a module's code and constants share, and the ids and boxes of existentials."""

from __future__ import annotations

import collections
import zlib
from typing import Any

from unboxed.errors import CompileError
from unboxed.layouts.engine import EXISTENTIAL_POINTERS, Layouts, capacity_of
from unboxed.types import INT, ITEMS, Existential, Instance, Scalar, Type, tuple_of
from unboxed.types.annotations import ANYTHING, Container, Sealer
from unboxed.types.machine import U8

_GPUS = ("nvptx", "amdgcn", "spirv")


class Types:
    def __init__(self, layouts: Layouts) -> None:
        self._layouts, self._sealer = layouts, Sealer()
        self._sealed: dict[Any, Type] = {}
        self._witnesses: dict[int, tuple[type, str]] = {}
        self._boxes: dict[Type, Instance] = {}

    def of(self, annotation: Any) -> Type:
        if isinstance(annotation, Type):
            return annotation
        if annotation not in self._sealed:
            self._sealed[annotation] = self._sealer.type_of(annotation)
        return self._sealed[annotation]

    def witness(self, held: Type) -> int:
        name = f"{held.cls.__module__}.{held.describe(8)}"
        number = zlib.crc32(name.encode()) >> 1 or 1
        if (first := self._witnesses.setdefault(number, (held.cls, name))) != (held.cls, name):
            raise CompileError(f"the classes {name} and {first[1]} have one id", "rename one.")
        return number

    def stored(self, whole: Existential, held: Type) -> Type:
        """What the payload takes: the value itself, or else a box whose `value` it is."""
        if self._layouts.payload(whole, held) is not None:
            return held
        if self._layouts.target.triple.startswith(_GPUS):
            raise CompileError(
                f"{self._excess(whole, held)}, and a GPU has no heap to box it on",
                "raise the capacity, or make the value smaller.",
            )
        return self._boxes.setdefault(held, Instance(held.cls, frozen=True).seal({"value": held}))

    def _excess(self, whole: Existential, held: Type) -> str:
        layout = self._layouts.of(held)
        size, room = f"{layout.size} bytes", str(capacity_of(whole))
        plain = sum(leaf.size for leaf in layout.leaves if not leaf.collected)
        if len(layout.pointer_offsets) > EXISTENTIAL_POINTERS:
            size += f" with {len(layout.pointer_offsets)} pointers"
            room += f" and room for {EXISTENTIAL_POINTERS} pointer"
        elif plain != layout.size:
            size += f", of which {plain} are plain data"
        return f"{held} takes {size}, but the payload of {whole} has {room}"


def item_type(container: Container) -> Type:
    """A mapping's items are its pairs. What the annotation leaves out may be anything."""
    given = container.arguments
    if container.cls in (bytes, bytearray):
        return Scalar.by_class[U8]
    if issubclass(container.cls, dict):
        last = INT if container.cls is collections.Counter else ANYTHING
        return tuple_of(given if len(given) == 2 else (*(given or [ANYTHING]), last))
    return given[0] if given else ANYTHING


def as_sequence(container: Container) -> Instance:
    """A container's box holds its length and then its items, as the compiler's own tuples do."""
    return Instance(container.cls, frozen=True).seal({ITEMS: item_type(container)})
