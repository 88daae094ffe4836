"""Takes the fields out of an instance that goes to native memory, and makes room for them again.

`object.__getattribute__` and `object.__setattr__` go round every hook of a class, but they do ask
the keys of its dict. So a handle's keys bring the instance back when they are asked.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from unboxed import host
from unboxed.bridge.resident.descriptors import plain_class, watch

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
    return None if getter is _UNSET else plain_class(getter).__get__(getter, instance)


class Vacancy:
    """How the instances of one class give up the fields that one program keeps."""

    def __init__(self, cls: type, names: list[str], recall: Callable[[], None]) -> None:
        found = {name: host.read_binding(cls, name) for name in names}
        self._slots = [slot for slot in found.values() if isinstance(slot, MemberDescriptorType)]
        in_dict = [name for name in names if not isinstance(found[name], MemberDescriptorType)]
        # Adding these to a dict in one go asks none of them for its hash.
        self._absent = {Tripwire(name, False, recall): _UNSET for name in in_dict}
        self._present = {name: {Tripwire(name, True, recall): _UNSET} for name in in_dict}
        for descriptor in (*self._slots, host.read_binding(cls, "__dict__")):
            if isinstance(descriptor, MemberDescriptorType | GetSetDescriptorType):
                watch(descriptor)
        self._other_slots = [
            slot for name, slot in host.slots_of(*cls.__mro__) if name not in names
        ]

    @property
    def blank(self) -> dict[Tripwire, Any] | None:
        """What a handle's dict holds if it had no attributes, for a class that has no slots."""
        return None if self._slots or self._other_slots else self._absent

    def vacate(self, instance: object) -> None:
        for slot in self._slots:
            with contextlib.suppress(AttributeError):
                MemberDescriptorType.__delete__(slot, instance)
        if (table := _dict_of(instance)) is None:
            return
        held, absent = table.copy(), self._absent
        table[None] = None  # so that it stops sharing its class's keys, which `clear` would keep
        table.clear()
        if held:
            for name, value in held.items():
                table.update(self._present.get(name) or {name: value})
            absent = {} if held.keys() >= self._present.keys() else self._absent_from(held)
        table.update(absent)

    def _absent_from(self, held: dict[Any, Any]) -> dict[Tripwire, Any]:
        return {wire: _UNSET for wire in self._absent if wire.name not in held}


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
    for name, slot in host.slots_of(*type(value).__mro__[:-1]):
        with contextlib.suppress(AttributeError):
            found[name] = MemberDescriptorType.__get__(slot, value)
    return found
