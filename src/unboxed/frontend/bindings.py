"""The places in the running Python that a program was compiled from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from unboxed.types import Marker

ABSENT = Marker.UNSET


class Binding:
    """A name in a module's dict, or an attribute of a class, a cell or a function."""

    __slots__ = ("holder", "name")

    def __init__(self, holder: Any, name: str) -> None:
        self.holder = holder
        self.name = name

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Binding) and other.holder is self.holder and other.name == self.name
        )

    def __hash__(self) -> int:
        return hash((id(self.holder), self.name))

    def read(self) -> Any:
        if isinstance(self.holder, dict):
            return self.holder.get(self.name, ABSENT)
        if isinstance(self.holder, type):
            tables = (vars(base) for base in self.holder.__mro__)
            return next((table[self.name] for table in tables if self.name in table), ABSENT)
        try:
            return getattr(self.holder, self.name)
        except ValueError:  # an empty cell
            return ABSENT


@dataclass
class Lessons:
    """What earlier attempts at compiling a program have shown."""

    #: Frozen classes whose values hold others of their class, so cannot be inline.
    boxed: set[type] = field(default_factory=set)
    #: Classes whose objects are made by calling `__new__`, so may never meet `__init__`.
    uninitialised: set[type] = field(default_factory=set)
    #: The parts of closures that may hold a closure of the same function, so cannot be inline.
    indirect: set[tuple[object, str]] = field(default_factory=set)
    #: Bindings that change, so are read on each call and not compiled in.
    variable: set[Binding] = field(default_factory=set)
    #: The stand-ins for `replaceable` functions, by name, if the program takes derivatives.
    substitutes: dict[Any, Any] = field(default_factory=dict)
    #: Whether to carry on past a refused statement to find more. Such a program is never emitted.
    thorough: bool = False


class Restart(Exception):
    """A new lesson contradicts what has been compiled so far."""
