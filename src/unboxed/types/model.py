"""The kinds of type.

Inline types (`Scalar`, `Static`, `Record`, `Union`) are structural. A boxed type is an `Instance`,
whose fields are variables that inference widens. Two instances that meet are merged, and from then
on they compare equal; hashes ignore which instance it is, so tables stay valid through a merge.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, ClassVar, Protocol

from unboxed.errors import CompileError
from unboxed.host import Marker
from unboxed.types import machine

# The field that stands for all the items of a buffer, a string or a tuple of unknown length.
ITEMS = "[]"

DEEPEST_INLINE, MOST_INLINE_VALUES = 64, 4096


class Type:
    #: The class that `type(value)` gives, or a stand-in where Python has none.
    cls: Any = object
    #: A union has at most one member for each key.
    key: Hashable = None
    #: How deeply inline values nest in it, and how many values it holds inline.
    depth, width = 0, 1

    @property
    def members(self) -> tuple[Type, ...]:
        return (self,)

    @property
    def by_key(self) -> dict[Hashable, Type]:
        return {self.key: self}

    def includes(self, other: Type) -> bool:
        """Whether each member of the other type is a member of this one."""
        members = self.by_key
        return all(members.get(member.key) == member for member in other.members)

    def __repr__(self) -> str:
        return self.describe(3)

    def describe(self, levels: int) -> str:
        """The type as a Python programmer would write it, to `levels` of nesting."""
        return name_of(self.cls)


def name_of(thing: Any) -> str:
    return str(getattr(thing, "__name__", None) or repr(thing))


class Scalar(Type):
    """A number in a register. `kind` is "bool", "int", "uint" or "float"."""

    by_class: ClassVar[dict[type, Scalar]] = {}

    def __init__(self, cls: type, kind: str, bits: int, is_listed: bool = True) -> None:
        self.cls = self.key = cls
        self.kind = kind
        self.bits = bits
        if is_listed:
            Scalar.by_class[cls] = self


class Pointer(Type):
    """A raw pointer into an address space."""

    cls = machine.Address

    def __init__(self, space: int = 0) -> None:
        self.space = space
        self.key = (Pointer, space)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pointer) and other.space == self.space

    def __hash__(self) -> int:
        return hash(self.key)

    def describe(self, levels: int) -> str:
        return f"Address<{self.space}>" if self.space else "Address"


class Static(Type):
    """The type of one value that is known when compiling: `None`, a function, a class, a module."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.cls = type(value)
        by_value = self.cls in (int, bool, str) or isinstance(value, Type)
        self.key = (Static, self.cls, value if by_value else id(value))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def describe(self, levels: int) -> str:
        return (
            f"type[{self.value.__name__}]" if isinstance(self.value, type) else name_of(self.value)
        )


class Record(Type):
    """An immutable value stored inline: a tuple, a frozen dataclass, a closure, an array view."""

    def __init__(self, cls: Any, names: tuple[str, ...], items: tuple[Type, ...]) -> None:
        self.cls = cls
        self.names = names
        self.items = items
        # Fields such as an array's rank and dtype tell variants apart, and are never joined.
        variant = (
            item for name, item in zip(names, items, strict=True) if name.endswith("_static")
        )
        self.key = (cls, *variant)
        self._hash = hash((cls, items))
        self.depth = 1 + max([item.depth for item in items], default=0)
        self.width = sum([item.width for item in items])
        if self.depth > DEEPEST_INLINE:
            raise CompileError(
                f"these values hold each other to a depth of more than {DEEPEST_INLINE}",
                "keep them in a list, or in an object of a class.",
            )
        if self.width > MOST_INLINE_VALUES:
            raise CompileError(
                f"a tuple or an inline value here has more than {MOST_INLINE_VALUES:,} parts",
                "keep them in a list, or in objects of a class that is not frozen.",
            )

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Record) and other.cls is self.cls and other.items == self.items
        )

    def __hash__(self) -> int:
        return self._hash

    def with_items(self, items: Iterable[Type]) -> Record:
        return Record(self.cls, self.names, tuple(items))

    def describe(self, levels: int) -> str:
        if self.cls is not tuple or not levels:
            return name_of(self.cls)
        return f"tuple[{', '.join(item.describe(levels - 1) for item in self.items) or '()'}]"


def tuple_of(items: Iterable[Type]) -> Record:
    items = tuple(items)
    return Record(tuple, tuple(map(str, range(len(items)))), items)


class Union(Type):
    """One of several types, in a canonical order. With no members, it is the type of no value."""

    def __init__(self, members: tuple[Type, ...]) -> None:
        self._members = members
        self._hash = hash(members)
        self.depth = max([member.depth for member in members], default=0)
        self.width = max([member.width for member in members], default=1)

    @functools.cached_property
    def by_key(self) -> dict[Hashable, Type]:
        return {member.key: member for member in self._members}

    @property
    def members(self) -> tuple[Type, ...]:
        return self._members

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Union) and other._members == self._members)

    def __hash__(self) -> int:
        return self._hash

    def describe(self, levels: int) -> str:
        shown = sorted(self._members, key=lambda member: member == NONE)
        return " | ".join(member.describe(levels) for member in shown) or "Never"


def union_of(members: Iterable[Type]) -> Type:
    """The union of types whose keys differ. `join` is for those that may not."""
    found = list(members)
    if len(found) < 2:
        return found[0] if found else NEVER
    # UNSET sorts first, so that zeroed memory reads as unset.
    found.sort(key=lambda m: (m != UNSET, not isinstance(m, Static), m.describe(0), repr(m.key)))
    return Union(tuple(found))


class Existential(Type):
    """Any implementer of a Protocol, a base class or `Callable`, even one defined later."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls
        self.key = (Existential, cls)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Existential) and other.cls is self.cls

    def __hash__(self) -> int:
        return hash(self.key)


class Reader(Protocol):
    """Something that was worked out from a variable, and must be redone when that widens."""

    stale: bool


class Variable:
    """A type that inference is still solving for. It only ever widens."""

    def __init__(self, initial: Type, sealed: bool = False) -> None:
        self.type = initial
        self.sealed = sealed
        #: Whether the program assigns it, other than to initialise a new object.
        self.written = False
        #: Larger if inference met the first such assignment later.
        self.written_at = 0
        self.readers: set[Reader] = set()

    def read(self, reader: Reader) -> Type:
        if not self.sealed:
            self.readers.add(reader)
        return self.type

    def notify(self) -> None:
        for reader in self.readers:
            reader.stale = True


serials = itertools.count()


class Instance(Type):
    """A pointer to an object on the collected heap, or to a `Struct` in raw memory."""

    def __init__(
        self,
        cls: Any,
        initial: Callable[[str], Type] | None = None,
        frozen: bool = False,
        variant: Any = None,
    ) -> None:
        self.cls = cls
        #: Tells apart instances of one class that never merge, such as different generators.
        self.variant = variant
        self.key = (cls,) if variant is None else (cls, variant)
        self.frozen = frozen
        self.collected = not (isinstance(cls, type) and issubclass(cls, machine.Struct))
        self.serial = next(serials)
        #: Each gives what a field holds before the program assigns it.
        self.initials = [initial] if initial else []
        #: Read by whoever lists the fields, and notified when one is added or first written.
        self.shape = Variable(NEVER)
        self.merged_into: Instance | None = None
        #: The serials of those that have been merged into it, until their program takes note.
        self.absorbed: list[int] = []
        self._fields: dict[str, Variable] = {}

    @property
    def root(self) -> Instance:
        while self.merged_into is not None:
            self = self.merged_into
        return self

    @property
    def fields(self) -> dict[str, Variable]:
        return self.root._fields

    def field(self, name: str) -> Variable:
        root = self.root
        variable = root._fields.get(name)
        if variable is None:
            from unboxed.types.join import widen  # which is defined in terms of this module

            variable = root._fields[name] = Variable(NEVER)
            root.shape.notify()
            for initial in list(root.initials):
                found = initial(name)
                widen(self.fields[name], found)
        return self.fields[name]

    def seal(self, fields: dict[str, Type]) -> Instance:
        self._fields = {name: Variable(held, sealed=True) for name, held in fields.items()}
        self.shape.sealed = True
        return self

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Instance) and other.root is self.root)

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def unique(self) -> int:
        """Unlike its hash, this tells it from others of its class. A merge may change it."""
        return self.root.serial

    def describe(self, levels: int) -> str:
        holder = self.fields["_items"].type if "_items" in self.fields else self
        if (
            levels
            and self.cls is not str
            and isinstance(holder, Instance)
            and ITEMS in holder.fields
        ):
            item = holder.fields[ITEMS].type.describe(levels - 1)
            return f"{name_of(self.cls)}[{item}{', ...' if self.cls is tuple else ''}]"
        return name_of(self.cls)


NEVER = Union(())
NONE = Static(None)
UNSET = Static(Marker.UNSET)
DONE = Static(Marker.DONE)
NOT_IMPLEMENTED = Static(NotImplemented)
BOOL = Scalar(bool, "bool", 1)
INT = Scalar(int, "int", 64)
FLOAT = Scalar(float, "float", 64)
POINTER = Pointer()
for _cls, (_kind, _bits) in machine.WIDTHS.items():
    Scalar(_cls, _kind, _bits)
STR = Instance(str, frozen=True).seal({ITEMS: Scalar.by_class[machine.U8]})
