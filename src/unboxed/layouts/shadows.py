"""How a value splits into the components that derivatives follow, and how a shadow is stored.

A shadow is the twin of an object that holds its derivatives. It has a field for each component that
needs one: a tangent for a float, and a pointer to a shadow for a pointer. It has no tags, lengths
or strings, so it is valid when it is all zeros, whatever its object holds or has left unset.
"""

from __future__ import annotations

from dataclasses import dataclass

from unboxed.layouts.engine import Form, Layouts
from unboxed.layouts.heap import MEMORY
from unboxed.types import (
    BOOL,
    FLOAT,
    INT,
    ITEMS,
    NONE,
    POINTER,
    Instance,
    Record,
    Scalar,
    Static,
    Type,
    Union,
    tuple_of,
    union_of,
)
from unboxed.types.vectors import Vector


class Anything:
    """An object whose type is known only where it is used."""


class Shadow:
    """The derivatives of one object."""


class Held:
    """A link in the list of the objects that a tape keeps alive."""


class Tape:
    """What one differentiation has recorded."""


#: A pointer to any object, or null.
ANY = union_of([NONE, Instance(Anything).seal({})])
#: The shadow of an array's memory, which is memory too, under a type that tells them apart.
SHADOW_MEMORY = union_of([Static(Shadow), MEMORY])
HELD = Instance(Held).seal({"value": ANY, "rest": ANY})
#: The fields of a tape that have the addresses of some objects that it is known to hold.
RECENT = ("recent0", "recent1", "recent2", "recent3")
TAPE = Instance(Tape).seal(
    {
        # Frames are taken from `chunk`, of which `used` bytes are in use, after `size` others.
        "chunk": MEMORY,
        "used": INT,
        "size": INT,
        "held": ANY,
        **dict.fromkeys(RECENT, INT),
        # The shadows of the objects that were not made during the differentiation.
        "shadows": ANY,
        # Which function was recorded, and its own frame.
        "recorded": INT,
        "frame": POINTER,
        "frame_owner": MEMORY,
        # For checkpoints: the values at a loop's edge, and what replays have overwritten.
        "roots": ANY,
        "shadow_roots": ANY,
        "displaced": ANY,
        "targets": ANY,
    }
)

# The shadow of an array's memory starts with its length and the address that its first tangent
# belongs to, which is zero if that is the memory's own first byte.
ORIGIN_AT, TANGENTS_AT = 8, 16


@dataclass(frozen=True)
class Components:
    types: tuple[Type, ...]
    #: Which of them make up each field of a record, or each member of a union with a tag.
    parts: dict[str | Type, tuple[int, ...]]


def is_float(held: Type) -> bool:
    return isinstance(held, Scalar) and held.kind == "float"


def is_collected(component: Type) -> bool:
    return isinstance(component, Union) or (isinstance(component, Instance) and component.collected)


def is_shadow(component: Type) -> bool:
    return component is ANY or component is SHADOW_MEMORY or component.cls is Shadow


class Splitter:
    """Gives the components of types. A union's tag comes first, and its members share numbers."""

    def __init__(self, layouts: Layouts) -> None:
        self.layouts = layouts
        self._known: dict[Type, Components] = {}

    def __call__(self, held: Type) -> Components:
        if held not in self._known:
            self._known[held] = self._split(held)
        return self._known[held]

    def has_tag(self, held: Type) -> bool:
        return isinstance(held, Union) and self.layouts.of(held).form not in (None, Form.BOXED)

    def _split(self, held: Type) -> Components:
        types: list[Type] = []
        parts: dict[str | Type, tuple[int, ...]] = {}
        if isinstance(held, Record):
            for name, item in zip(held.names, held.items, strict=True):
                parts[name] = tuple(range(len(types), len(types) + len(self(item).types)))
                types += self(item).types
        elif self.has_tag(held):
            types.append(BOOL if len(held.members) == 2 else INT)
            for member in held.members:
                parts[member] = self._share(self(member).types, types)
        elif isinstance(held, Vector):
            types += self(held.lane).types * held.count
        elif isinstance(held, Scalar) and (held.kind, held.bits) == ("float", 64):
            types.append(FLOAT)
        elif held.members and not isinstance(held, Static):
            types.append(held)
        return Components(tuple(types), parts)

    @staticmethod
    def _share(wanted: tuple[Type, ...], types: list[Type]) -> tuple[int, ...]:
        places: list[int] = []
        for component in wanted:
            alike = (at for at, held in enumerate(types) if at and held is component)
            free = [at for at in alike if at not in places and isinstance(component, Scalar)]
            if not free:
                types.append(component)
            places.append(free[0] if free else len(types) - 1)
        return tuple(places)


def shadow_type(fields: dict[tuple[str, int], Type]) -> Instance:
    """The type of a shadow that has these components of these fields, or of the items."""
    made = Instance(Shadow)
    if any(name == ITEMS for name, _ in fields):
        item, *more = fields.values()
        made.field(ITEMS).type = tuple_of([item, *more]) if more else item
    else:
        for (name, at), held in fields.items():
            made.field(f"{name}.{at}").type = held
    return made
