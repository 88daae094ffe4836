"""Takes the fields out of an instance that goes to native memory, and makes room for them again.

`object.__getattribute__` and `object.__setattr__` go round every hook of a class, but they do ask
the keys of its dict. So a handle's keys bring the instance back when they are asked.
"""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable
from types import MemberDescriptorType
from typing import Any

from unboxed import host
from unboxed.bridge.resident.descriptors import watch

_UNSET = host.Marker.UNSET
_dict_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_size_t, ctypes.c_size_t)(
    ("PyObject_GenericGetDict", ctypes.pythonapi)
)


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
    """A handle is not recalled for it."""
    return _dict_at(id(instance), 0) if type(instance).__dictoffset__ else None


def _replace(table: dict[Any, Any], entries: dict[Any, Any]) -> None:
    """All at once, even if a signal's handler raises."""
    try:
        table[None] = None  # so that it stops sharing its class's keys, which `clear` would keep
        table.clear()
    finally:
        table.update(entries)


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
            watch(descriptor)
        self._other_slots = [
            slot for name, slot in host.slots_of(*cls.__mro__) if name not in names
        ]

    @property
    def blank(self) -> dict[Tripwire, Any] | None:
        """What a handle's dict holds if it had no attributes, for a class that has no slots."""
        return None if self._slots or self._other_slots else self._absent

    def vacate(self, instance: object) -> None:
        """It may be repeated, if it was cut short."""
        table = _dict_of(instance)
        if table is not None and Tripwire not in map(type, table):
            entries: dict[Any, Any] = {}
            for name, value in table.items():
                entries.update(self._present.get(name) or {name: value})
            if not table.keys() >= self._present.keys():
                entries.update(self._absent_from(table) if table else self._absent)
            _replace(table, entries)
        for slot in self._slots:
            try:  # not `suppress`, which may run out of stack half way
                MemberDescriptorType.__delete__(slot, instance)
            except AttributeError:
                pass

    def _absent_from(self, held: dict[Any, Any]) -> dict[Tripwire, Any]:
        return {wire: _UNSET for wire in self._absent if wire.name not in held}


def make_room(handle: object) -> None:
    """Each field that the dict had is given its old place, with the marker UNSET."""
    if (table := _dict_of(handle)) is not None:
        entries = {}
        for key, value in table.items():
            if not isinstance(key, Tripwire):
                entries[key] = value
            elif key.was_there:
                entries[key.name] = _UNSET
        _replace(table, entries)


def attributes_of(value: object) -> dict[str, Any]:
    """What an object stores. A handle is not recalled for it."""
    entries = (_dict_of(value) or {}).items()
    found = {key: item for key, item in entries if not isinstance(key, Tripwire)}
    for name, slot in host.slots_of(*type(value).__mro__[:-1]):
        with contextlib.suppress(AttributeError):
            found[name] = MemberDescriptorType.__get__(slot, value)
    return found
