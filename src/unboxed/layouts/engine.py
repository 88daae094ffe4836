"""The layout of a solved type, as a pure function of that type and a target.

A value is a flat run of scalar *leaves*. In registers it is those scalars, and in memory each has
an offset. A boxed value is one pointer leaf, and `contents` lays out what it points to.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from unboxed.layouts.target import Target
from unboxed.types import (
    INT,
    ITEMS,
    UNSET,
    Existential,
    Instance,
    Pointer,
    Record,
    Scalar,
    Type,
    Union,
)
from unboxed.types.vectors import Vector

# An open existential holds this many pointers and plain bytes. A larger value goes out of line.
EXISTENTIAL_POINTERS = 1
EXISTENTIAL_BYTES = 24


class SizedExistential(Existential):
    """An open existential with a chosen number of plain bytes."""

    def __init__(self, cls: type, capacity: int) -> None:
        super().__init__(cls)
        self.capacity = capacity
        self.key = (Existential, (cls, capacity))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Existential) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)


def capacity_of(existential: Existential) -> int:
    return existential.capacity if isinstance(existential, SizedExistential) else EXISTENTIAL_BYTES


@dataclass(frozen=True)
class Leaf:
    llvm: str
    size: int
    align: int
    offset: int = 0
    collected: bool = False
    nonnull: bool = False
    #: For a union's tag, how many values it takes.
    choices: int = 0


@dataclass(frozen=True)
class Part:
    """A field of a record or a member of a union, with the parent's leaves that hold its own."""

    type: Type
    offset: int
    leaves: tuple[int, ...]


class Form(enum.Enum):
    """How a union tells its members apart."""

    TAGGED = "a tag follows the payload"
    NULLABLE = "a pointer that the one real member never leaves null is null for the other"
    BOXED = "one pointer, whose header names the class; null is the member that has no data"


@dataclass(frozen=True)
class Layout:
    size: int
    align: int
    leaves: tuple[Leaf, ...]
    parts: dict[str | Type, Part] = field(default_factory=dict)
    form: Form | None = None
    #: The leaf that tells a union's members apart.
    selector: int = 0

    @property
    def pointer_offsets(self) -> tuple[int, ...]:
        return tuple(leaf.offset for leaf in self.leaves if leaf.collected)


def align_up(size: int, align: int) -> int:
    return -(-size // align) * align


def llvm_scalar(scalar: Scalar) -> str:
    if scalar.kind == "float":
        return {16: "half", 32: "float", 64: "double"}[scalar.bits]
    return f"i{scalar.bits}"


class Layouts:
    """The engine for one target. It remembers its answers, so types must be solved first."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._values: dict[Type | int, Layout] = {}
        self._contents: dict[int, Layout] = {}

    def of(self, type_: Type) -> Layout:
        """How a value is stored in a register, a field or an item."""
        key = type_.unique if isinstance(type_, Instance) else type_
        layout = self._values.get(key)
        if layout is None:
            layout = self._values[key] = self._value(type_)
        return layout

    def contents(self, instance: Instance) -> Layout:
        """What the box holds. A sequence holds its length, and its items follow at `items_at`."""
        layout = self._contents.get(instance.unique)
        if layout is None:
            fields = [(name, variable.type) for name, variable in instance.fields.items()]
            if ITEMS in instance.fields:
                fields = [("length", INT)]
            layout = self._contents[instance.unique] = self._struct(fields)
        return layout

    def item(self, sequence: Instance) -> Layout:
        return self.of(sequence.field(ITEMS).type)

    def items_at(self, sequence: Instance) -> int:
        return self.contents(sequence).size

    def payload(self, existential: Existential, held: Type) -> list[tuple[int, int]] | None:
        """For each leaf of a value, the existential's leaf that takes it and how many bits up, or
        None if they do not fit. Plain leaves go largest first, so they need no padding."""
        leaves, places = self.of(held).leaves, {}
        pointers = used = 0
        for index, leaf in sorted(enumerate(leaves), key=lambda pair: -pair[1].size):
            if leaf.collected:
                places[index], pointers = (2 + pointers, 0), pointers + 1
            else:
                places[index] = 2 + EXISTENTIAL_POINTERS + used // 8, 8 * (used % 8)
                used += leaf.size
        are_scalars = all(leaf.size <= 8 and not leaf.llvm.startswith("<") for leaf in leaves)
        if pointers > EXISTENTIAL_POINTERS or used > capacity_of(existential) or not are_scalars:
            return None
        return [places[index] for index in range(len(leaves))]

    def _leaf(self, llvm: str, collected: bool = False, nonnull: bool = False) -> Leaf:
        size, align = self.target.scalars[llvm.partition(" ")[0]]
        return Leaf(llvm, size, align, 0, collected, nonnull)

    def _bits(self, size: int) -> Leaf:
        """An int of this many bytes. A vector's size may be one that no scalar has."""
        llvm = f"i{8 * size}"
        return self._leaf(llvm) if llvm in self.target.scalars else Leaf(llvm, size, 1)

    def _value(self, type_: Type) -> Layout:
        match type_:
            case Scalar():
                return _packed([self._leaf(llvm_scalar(type_))])
            case Pointer():
                return _packed(
                    [self._leaf(f"ptr addrspace({type_.space})" if type_.space else "ptr")]
                )
            case Vector():
                (lane,) = self.of(type_.lane).leaves
                size = -(-type_.count // 8) if lane.llvm == "i1" else type_.count * lane.size
                return _packed([Leaf(f"<{type_.count} x {lane.llvm}>", size, lane.align)])
            case Instance():
                return _packed([self._leaf("ptr", type_.collected, nonnull=type_.collected)])
            case Record():
                return self._struct(zip(type_.names, type_.items, strict=True))
            case Existential():
                descriptor, witness = self._leaf("ptr"), self._leaf("i32")
                pointers = [self._leaf("ptr", collected=True)] * EXISTENTIAL_POINTERS
                left = range(capacity_of(type_), 0, -8)
                words = [self._leaf("i64" if size > 4 else "i32") for size in left]
                return _packed([descriptor, witness, *pointers, *words])
            case Union() if type_.members:
                return self._union(type_.members)
        return _packed([])

    def _struct(self, fields: Iterable[tuple[str, Type]]) -> Layout:
        leaves: list[Leaf] = []
        parts: dict[str | Type, Part] = {}
        size, align = 0, 1
        for name, held in fields:
            inner = self.of(held)
            offset = align_up(size, inner.align)
            parts[name] = Part(
                held, offset, tuple(range(len(leaves), len(leaves) + len(inner.leaves)))
            )
            leaves += [replace(leaf, offset=offset + leaf.offset) for leaf in inner.leaves]
            size, align = offset + inner.size, max(align, inner.align)
        return Layout(align_up(size, align), align, tuple(leaves), parts)

    def _union(self, members: tuple[Type, ...]) -> Layout:
        empty = [member for member in members if not self.of(member).leaves]
        real = [member for member in members if self.of(member).leaves]
        # Zeroed memory must read as unset, so no other member may take the null pointer from it.
        if len(empty) <= 1 and (UNSET not in members or empty == [UNSET]):
            absent: dict[str | Type, Part] = {member: Part(member, 0, ()) for member in empty}
            if all(isinstance(member, Instance) and member.collected for member in real):
                pointer = _packed([self._leaf("ptr", collected=True, nonnull=not empty)])
                parts = absent | {member: Part(member, 0, (0,)) for member in real}
                return replace(pointer, parts=parts, form=Form.BOXED)
            inner = self.of(real[0])
            spare = [index for index, leaf in enumerate(inner.leaves) if leaf.nonnull]
            if len(real) == 1 and spare:
                leaves = tuple(replace(leaf, nonnull=False) for leaf in inner.leaves)
                parts = absent | {real[0]: Part(real[0], 0, tuple(range(len(leaves))))}
                return Layout(inner.size, inner.align, leaves, parts, Form.NULLABLE, spare[0])
        return self._tagged(members)

    def _tagged(self, members: tuple[Type, ...]) -> Layout:
        """Pointers share slots with pointers and plain bits with plain bits, so the collector
        needs no tag. Plain leaves go largest first, which keeps like with like."""
        layouts = [self.of(member) for member in members]
        pointers = max(len(layout.pointer_offsets) for layout in layouts)
        slots = [self._leaf("ptr", collected=True)] * pointers
        parts: dict[str | Type, Part] = {}
        for member, layout in zip(members, layouts, strict=True):
            places = {}
            next_slot = {True: 0, False: pointers}
            for index, leaf in sorted(enumerate(layout.leaves), key=lambda pair: -pair[1].size):
                slot = places[index] = next_slot[leaf.collected]
                next_slot[leaf.collected] += 1
                if slot == len(slots):
                    slots.append(Leaf(leaf.llvm, leaf.size, leaf.align))
                elif slots[slot].llvm != leaf.llvm:
                    slots[slot] = self._bits(max(leaf.size, slots[slot].size))
            parts[member] = Part(member, 0, tuple(places[index] for index in sorted(places)))
        tag = replace(self._leaf("i8" if len(members) <= 128 else "i32"), choices=len(members))
        return replace(_packed([*slots, tag]), parts=parts, form=Form.TAGGED, selector=len(slots))


def _packed(leaves: list[Leaf]) -> Layout:
    """Leaves in order, each at its natural alignment."""
    placed, size = [], 0
    for leaf in leaves:
        placed.append(replace(leaf, offset=align_up(size, leaf.align)))
        size = placed[-1].offset + leaf.size
    align = max((leaf.align for leaf in leaves), default=1)
    return Layout(align_up(size, align), align, tuple(placed))
