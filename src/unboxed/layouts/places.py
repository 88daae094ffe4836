"""A layout as a tree of named places, which paths walk and diagrams draw."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

from unboxed.layouts.c import CArray, CField, CRecord, CScalar, CType, c_layout, scalar_on
from unboxed.layouts.engine import Form, Layout, Layouts, Leaf, align_up
from unboxed.layouts.target import Target
from unboxed.types import UNSET, Existential, Instance, Record, Type, Union, union_of

TAG = "<tag>"
_LONGEST_NAME = 60

#: The offset, the size, the alignment and the LLVM type of a member of a struct.
Member = tuple[int, int, int, str]


@dataclass(frozen=True)
class Place:
    """A run of bytes. Every offset in a tree is from the same origin."""

    #: A field's name, an item's index, or the class of a union's member.
    step: Hashable
    type: str
    offset: int
    size: int
    parts: tuple[Place, ...] = ()
    #: For an array, how many times its one part repeats.
    count: int | None = None
    #: For a bit-field, its first bit and its width.
    bits: tuple[int, int] | None = None
    notes: tuple[str, ...] = ()

    def moved(self, distance: int) -> Place:
        parts = tuple(part.moved(distance) for part in self.parts)
        return replace(self, offset=self.offset + distance, parts=parts)

    def item(self, index: int) -> Place:
        first = self.parts[0]
        return replace(first.moved(index * first.size), step=index)

    def covering(self, offset: int) -> Iterator[tuple[tuple[Hashable, ...], Place]]:
        """Every innermost place that holds the byte at `offset`, with the path to it."""
        if not self.offset <= offset < self.offset + self.size:
            return
        parts = self.parts
        if self.count is not None:
            parts = (self.item((offset - self.offset) // parts[0].size),)
        if not parts:
            yield (), self
        for part in parts:
            for path, place in part.covering(offset):
                yield (part.step, *path), place


def label(step: Hashable) -> str:
    return step.__name__ if isinstance(step, type) else str(step)


def short_name(held: Type) -> str:
    """As much of a type as fits in a column. A recursive alias could go on for ever."""
    names = (held.describe(levels) for levels in (3, 2, 1))
    return next((name for name in names if len(name) <= _LONGEST_NAME), held.describe(0))


def places_of(layouts: Layouts, held: Type, layout: Layout, step: Hashable = "") -> Place:
    """The places of a value or of a box's contents, whichever `layout` is."""
    return replace(
        _place(layouts, step, held, layout, layout.leaves, 0), offset=0, size=layout.size
    )


def _place(
    layouts: Layouts,
    step: Hashable,
    held: Type,
    layout: Layout,
    leaves: tuple[Leaf, ...],
    offset: int | None,
) -> Place:
    """`leaves` are where the value's own leaves lie. In a tagged union they may lie apart, and then
    the value has no `offset` of its own."""
    end = max((leaf.offset + leaf.size for leaf in leaves), default=0)
    start = min((leaf.offset for leaf in leaves), default=0) if offset is None else offset
    size = layout.size if offset is not None or len(leaves) < 2 else end - start
    shown = union_of(member for member in held.members if member != UNSET)
    notes = ("may be unset",) if UNSET in held.members else ()
    place = Place(step, short_name(shown), start, size, notes=notes)

    def inner(name: Hashable, key: str | Type, at: int | None) -> Place:
        part = layout.parts[key]
        own = tuple(leaves[index] for index in part.leaves)
        return _place(layouts, name, part.type, layouts.of(part.type), own, at)

    if isinstance(held, Existential):
        names = ["<type>", "<witness>", *(f"<payload {n}>" for n in range(len(leaves) - 2))]
        return replace(place, parts=tuple(map(_leaf_place, names, leaves)))
    if isinstance(held, Union) and layout.form is not Form.BOXED:
        at = offset if layout.form is Form.NULLABLE else None
        parts = [inner(m.cls, m, at) for m in held.members if layout.parts[m].leaves]
        if len(parts) == 1 and parts[0].parts:  # no need to say which member is meant
            parts = list(parts[0].parts)
        if layout.form is not Form.NULLABLE and leaves:
            parts.append(_leaf_place(TAG, leaves[layout.selector]))
        elif not any(isinstance(member, Record) for member in held.members):
            return replace(place, notes=(*notes, "pointer"))
        return replace(place, parts=tuple(parts))
    if isinstance(held, Record | Instance) and layout.parts:
        parts = [
            inner(_step(held, name), name, None if offset is None else offset + part.offset)
            for name, part in layout.parts.items()
            if isinstance(name, str)
        ]
        return replace(place, parts=tuple(parts))
    if len(leaves) == 1 and leaves[0].collected:
        nonnull = layout.leaves[0].nonnull and leaves[0].nonnull
        return replace(place, notes=(*notes, "pointer, not null" if nonnull else "pointer"))
    return place


def _step(owner: Type, name: str) -> Hashable:
    return int(name) if owner.cls is tuple else name


def _leaf_place(name: str, leaf: Leaf) -> Place:
    notes = ("pointer",) if leaf.collected else ()
    return Place(name, leaf.llvm, leaf.offset, leaf.size, notes=notes)


def llvm_text(layouts: Layouts, layout: Layout) -> str:
    """An LLVM type that LLVM itself lays out in the same way."""
    if layout.form is None and layout.parts:
        inner = ((part.offset, layouts.of(part.type)) for part in layout.parts.values())
        members = [(at, held.size, held.align, llvm_text(layouts, held)) for at, held in inner]
        return llvm_struct(members, layout.size)
    stored = [
        (leaf.offset, leaf.size, leaf.align, "i8" if leaf.llvm == "i1" else leaf.llvm)
        for leaf in layout.leaves
    ]
    if len(stored) == 1 and stored[0][1] == layout.size:
        return stored[0][3]
    return llvm_struct(stored, layout.size)


def c_places(held: CType, target: Target, step: Hashable = "") -> Place:
    layout = c_layout(held, target)
    place = Place(step, held.name, 0, layout.size)
    if isinstance(held, CArray):
        return replace(place, parts=(c_places(held.item, target, 0),), count=held.count)
    if isinstance(held, CRecord):
        placed = zip(held.fields, layout.positions, strict=True)
        parts = (_c_field(field, at, target) for field, at in placed if field.name)
        return replace(place, parts=tuple(parts))
    return place


def has_same_bytes(held: CType, one: Target, other: Target, places_only: bool = False) -> bool:
    """Whether an image that was made for one target means the same on the other."""
    if isinstance(held, CScalar):
        (first, size, _), (second, other_size, _) = scalar_on(held, one), scalar_on(held, other)
        return size == other_size and (places_only or first == second)
    if isinstance(held, CArray):
        return has_same_bytes(held.item, one, other, places_only)
    here, there = c_layout(held, one), c_layout(held, other)
    return (here.size, here.positions) == (there.size, there.positions) and all(
        has_same_bytes(field.type, one, other, places_only) for field in held.fields
    )


def _c_field(field: CField, position: int, target: Target) -> Place:
    offset, bit = divmod(position, 8)
    place = c_places(field.type, target, field.name).moved(offset)
    if field.width:
        return replace(place, size=align_up(bit + field.width, 8) // 8, bits=(bit, field.width))
    return replace(place, notes=("anonymous",) * field.anonymous)


def c_llvm(held: CType, target: Target) -> tuple[int, str]:
    """An LLVM type with the same size and offsets, after the alignment that LLVM gives it.

    A union shows its most aligned member, and bit-fields show as the bytes that they lie in.
    """
    if isinstance(held, CScalar):
        text, _, align = scalar_on(held, target)
        return align, text
    if isinstance(held, CArray):
        align, text = c_llvm(held.item, target)
        return align, f"[{held.count} x {text}]"
    layout, places = c_layout(held, target), c_places(held, target).parts
    members: list[Member] = [
        (place.offset, place.size, *c_llvm(field.type, target))
        for field, place in zip((f for f in held.fields if f.name), places, strict=True)
        if not field.width
    ]
    if held.is_union and members:
        members = [max(members, key=lambda member: (member[2], member[1]))]
    # LLVM does not copy padding, so whatever else may hold data must be written out.
    if held.is_union:
        end = members[0][1] if members else 0
        members.append((end, layout.size - end, 1, f"[{layout.size - end} x i8]"))
    else:
        used = {b for p in places if p.bits for b in range(p.offset, p.offset + p.size)}
        members += [(byte, 1, 1, "i8") for byte in used]
    align = max((member[2] for member in members), default=1)
    if align < layout.align:
        members.append((0, 0, layout.align, f"[0 x <{layout.align} x i8>]"))
    text = llvm_struct(members, layout.size, packed=align > layout.align)
    return 1 if text.startswith("<") else layout.align, text


def llvm_struct(members: Iterable[Member], size: int, packed: bool = False) -> str:
    """Padding is written out only where LLVM would not add it."""
    present = sorted(member for member in members if member[1] or member[2] > 1)
    packed |= any(offset % align or size % align for offset, _, align, _ in present)
    texts, end, widest = [], 0, 1
    for offset, length, align, text in present:
        if offset != align_up(end, 1 if packed else align):
            texts.append(f"[{offset - end} x i8]")
        texts.append(text)
        end, widest = offset + length, 1 if packed else max(widest, align)
    if size != align_up(end, widest):
        texts.append(f"[{size - end} x i8]")
    body = f"{{ {', '.join(texts)} }}" if texts else "{}"
    return f"<{body}>" if packed else body
