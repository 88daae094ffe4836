"""`unboxed.layout`: what the engine says about a Python type, in a form for people and tools."""

from __future__ import annotations

import html
import json
import operator
import typing
from collections.abc import Hashable
from dataclasses import dataclass, field, fields
from typing import Any

from unboxed.layouts.c import CType, c_layout
from unboxed.layouts.declarations import declaration_of, declared_triple, is_c_class
from unboxed.layouts.diagram import draw, draw_html
from unboxed.layouts.engine import Layouts
from unboxed.layouts.ordering import Reordering, smaller_c_order, smaller_order
from unboxed.layouts.places import Place, c_llvm, c_places, label, llvm_text, places_of, short_name
from unboxed.layouts.target import CACHE_LINE, Target, target_for
from unboxed.types import STR, UNSET, Existential, Instance, Type
from unboxed.types.annotations import Container, sealed_type


@dataclass(frozen=True, repr=False)
class TypeLayout:
    """How one type is stored. For a boxed type, sizes and offsets are of what the box holds."""

    name: str
    target: str
    size: int
    align: int
    #: Whether a value is a pointer to a collected object.
    boxed: bool
    #: The LLVM type of a value, and of the bytes that the offsets count through.
    llvm_type: str
    llvm_struct: str
    #: Where the pointers that the collector follows are.
    pointer_offsets: tuple[int, ...]
    #: The fields whose reading may raise AttributeError.
    maybe_unset: tuple[str, ...]
    #: A string or a container, which shows no fields. Its size is that of the pointer to it.
    opaque: bool
    #: An order of the fields that would take fewer bytes, if one is found.
    smaller_order: Reordering | None
    places: Place = field(compare=False)

    @property
    def cache_line(self) -> int:
        """The size of a cache line on the target."""
        is_apple_arm = "apple" in self.target and self.target.startswith(("arm64", "aarch64"))
        return 128 if is_apple_arm else CACHE_LINE

    def offset_of(self, *path: Hashable) -> int:
        """The byte offset of a place. A step is a field's name, an index, or a member's class."""
        return self.place_at(*path).offset

    def bit_offset_of(self, *path: Hashable) -> int:
        """The offset in bits, which also tells apart the bit-fields that share a byte."""
        place = self.place_at(*path)
        return 8 * place.offset + (place.bits[0] if place.bits else 0)

    def place_at(self, *path: Hashable) -> Place:
        place, reached = self.places, self.name
        for step in path:
            place = _enter(place, step, reached)
            reached += f"[{step}]" if isinstance(step, int) else f".{label(step)}"
        return place

    def path_to(self, offset: int) -> tuple[Hashable, ...]:
        """A path to the scalar that holds a byte. Of a union's members, the first that has a scalar
        starting there is taken, or else the first that covers it."""
        offset = operator.index(offset)
        if self.opaque:
            raise ValueError(f"{self.name} is opaque, so it has no places")
        if not 0 <= offset < self.size:
            raise ValueError(f"offset {offset} is outside the {self.size} bytes of {self.name}")
        found = list(self.places.covering(offset))
        if not found:
            raise ValueError(f"offset {offset} of {self.name} is padding")
        return min(found, key=lambda pair: pair[1].offset != offset)[0]

    def to_json(self) -> str:
        facts = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "places"}
        facts["smaller_order"] = self.smaller_order and self.smaller_order._asdict()
        facts["cache_line"] = self.cache_line
        return json.dumps(facts | {"places": [_facts(p) for p in self.places.parts]}, indent=2)

    def __repr__(self) -> str:
        table = draw(self.places, self.cache_line) if self._has_table() else ""
        return "\n".join(filter(None, [self._title(), table, self._advice()]))

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        table = draw_html(self.places, self.cache_line) if self._has_table() else ""
        advice = self._advice() and f"<p>{html.escape(self._advice())}</p>"
        return f"<p><b>{html.escape(self._title())}</b></p>{table}{advice}"

    def _has_table(self) -> bool:
        return bool(self.places.parts) and not self.opaque

    def _advice(self) -> str:
        if self.smaller_order is None:
            return ""
        names, size = self.smaller_order
        return f"In the order {', '.join(names)} it would take {size} bytes."

    def _title(self) -> str:
        stored = "a pointer to " if self.boxed else ""
        size = f"{self.size} byte{'s' * (self.size != 1)}, aligned to {self.align}"
        if self.opaque:
            return f"{self.name}: a pointer to an opaque object ({self.target})"
        return f"{self.name}: {stored}{size}{'' if self.boxed else ', inline'} ({self.target})"


def _facts(place: Place) -> dict[str, Any]:
    facts = {"name": label(place.step), **vars(place), "parts": list(map(_facts, place.parts))}
    return {k: value for k, value in facts.items() if k != "step" and value not in (None, (), [])}


def _enter(place: Place, step: Hashable, reached: str) -> Place:
    if place.count is not None:
        if not isinstance(step, int) or not -place.count <= step < place.count:
            raise IndexError(f"{reached} is an array of {place.count}, with no item {step!r}")
        return place.item(step % place.count)
    for part in place.parts:
        if part.step == step or label(part.step) == step:
            return part
    for part in place.parts:
        if "anonymous" in part.notes and isinstance(step, str) and _has_field(part, step):
            return _enter(part, step, reached)
    if any(note.startswith("pointer") for note in place.notes):
        problem = "is a pointer, so what it points to has a layout of its own"
    elif place.parts:
        problem = f"has only {', '.join(label(part.step) for part in place.parts)}"
    else:
        problem = "has no parts"
    raise KeyError(f"no place {label(step)!r}: {reached} {problem}")


def _has_field(place: Place, name: str) -> bool:
    return any(
        part.step == name or ("anonymous" in part.notes and _has_field(part, name))
        for part in place.parts
    )


def layout_of(annotation: Any, target: str | None = None) -> TypeLayout:
    if target is not None and not isinstance(target, str):
        raise TypeError(f"the target must be an LLVM triple as a str, not {type(target).__name__}")
    if isinstance(annotation, Existential):
        return describe(annotation, target_for(target))
    is_typing = type(annotation).__module__ == "typing" or typing.get_origin(annotation)
    if not (annotation is None or isinstance(annotation, type) or is_typing):
        raise TypeError(
            f"layout() takes a class or an annotation, not a value of type "
            f"{type(annotation).__name__}"
        )
    if is_c_class(annotation):
        target = target or declared_triple(annotation)
        return describe_c(declaration_of(annotation, target), target_for(target))
    return describe(sealed_type(annotation), target_for(target))


def describe_c(held: CType, target: Target) -> TypeLayout:
    layout, (_, text) = c_layout(held, target), c_llvm(held, target)
    return TypeLayout(
        name=held.name,
        target=target.triple,
        size=layout.size,
        align=layout.align,
        boxed=False,
        llvm_type=text,
        llvm_struct=text,
        pointer_offsets=(),
        maybe_unset=(),
        opaque=False,
        smaller_order=smaller_c_order(held, target),
        places=c_places(held, target),
    )


def describe(held: Type, target: Target) -> TypeLayout:
    layouts = Layouts(target)
    boxed = isinstance(held, Instance)
    opaque = held is STR or isinstance(held, Container) or (boxed and held.cls is tuple)
    value = layouts.of(held)
    layout = layouts.contents(held) if isinstance(held, Instance) and not opaque else value
    stored = "opaque" if opaque else llvm_text(layouts, layout)
    is_scalar = len(value.leaves) == 1 and not stored.startswith("{")
    return TypeLayout(
        name=short_name(held),
        target=target.triple,
        size=layout.size,
        align=layout.align,
        boxed=boxed,
        llvm_type=value.leaves[0].llvm if boxed or is_scalar else stored,
        llvm_struct=stored,
        pointer_offsets=() if opaque else tuple(sorted(layout.pointer_offsets)),
        maybe_unset=tuple(
            name
            for name, part in layout.parts.items()
            if isinstance(name, str) and UNSET in part.type.members
        ),
        opaque=opaque,
        smaller_order=None if opaque else smaller_order(layouts, layout),
        places=places_of(layouts, held, layout),
    )
