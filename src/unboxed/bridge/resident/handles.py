"""Takes the fields out of an instance that goes to native memory, and makes room for them again.

`object.__getattribute__` and `object.__setattr__` go round every hook of a class, but they do ask
the keys of its dict. So a handle's keys bring the instance back when they are asked.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from types import MemberDescriptorType
from typing import Any

from unboxed import host

_UNSET = host.Marker.UNSET


class Tripwire:
    """Stands in a dict where a field's name did, or where it would."""

    __slots__ = ("_recall", "name", "was_there")

    def __init__(self, name: str, was_there: bool, recall: Callable[[], None]) -> None:
        self.name, self.was_there, self._recall = name, was_there, recall

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        """The dict sees that it has changed, and searches again."""
        if isinstance(other, str) and other == self.name:
            self._recall()
        return False


def _dict_of(instance: object) -> dict[Any, Any] | None:
    getter = host.read_binding(type(instance), "__dict__")
    return None if getter is _UNSET else getter.__get__(instance)


def vacate(instance: object, names: Iterable[str], recall: Callable[[], None]) -> None:
    in_dict = {}
    for name in names:
        if isinstance(slot := host.read_binding(type(instance), name), MemberDescriptorType):
            with contextlib.suppress(AttributeError):
                slot.__delete__(instance)
        else:
            in_dict[name] = _UNSET
    if (table := _dict_of(instance)) is not None:
        held = table.copy()
        table[None] = None  # so that it stops sharing its class's keys, which `clear` would keep
        table.clear()
        for name, value in (held | in_dict).items():
            table[Tripwire(name, name in held, recall) if name in in_dict else name] = value


def make_room(handle: object) -> None:
    """Each field that the dict had is given its old place, with the marker UNSET."""
    if (table := _dict_of(handle)) is not None:
        entries = [*table.items()]
        table.clear()
        for key, value in entries:
            if not isinstance(key, Tripwire):
                table[key] = value
            elif key.was_there:
                table[key.name] = _UNSET


def attributes_of(value: object) -> dict[str, Any]:
    """What an object stores. A handle is not recalled for it."""
    entries = (_dict_of(value) or {}).items()
    found = {key: item for key, item in entries if not isinstance(key, Tripwire)}
    for base in type(value).__mro__[:-1]:
        for name, member in vars(base).items():
            if isinstance(member, MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    found[name] = member.__get__(value)
    return found
