"""Facts that are compiled in, yet are under no name that a guard could look up."""

from __future__ import annotations

import abc
import ctypes
import functools
import sys
from collections.abc import Iterator
from typing import NamedTuple

from unboxed import host
from unboxed.bridge.cache.survey import is_fixed
from unboxed.bridge.program import Built

_DICT_LENGTH_AT = 16


class _Outer:
    class Sample:
        pass


_NAMES_AT = host.offsets_in(_Outer.Sample, "__name__ __qualname__")
_MRO_AT = host.offsets_in(_Outer.Sample, "__mro__")["__mro__"]


class Watch(NamedTuple):
    """A word of CPython's memory that must stay as it is."""

    address: int
    stamp: int
    kept_alive: object

    def holds(self) -> bool:
        return _word(self.address) == self.stamp


def watches_for(program: Built) -> Iterator[Watch]:
    """Every class's bases, and whatever else the program mentions."""
    codes = (code for f in program.functions() for code in host.nested_code(f.__code__))
    names = {name for code in codes for name in code.co_names}
    values = (*program.objects, *(part for guard in program.guards for part in guard))
    classes = {id(v): v for v in values if isinstance(v, type) and not is_fixed(v.__module__)}
    for cls in classes.values():
        if cls.__flags__ & host.HEAP_TYPE:
            yield _watch(id(cls) + _MRO_AT, (cls, cls.__mro__))
            for name in names.intersection(_NAMES_AT):
                yield _watch(id(cls) + _NAMES_AT[name], (cls, getattr(cls, name)))
    for value in values:
        if isinstance(value, functools.partial):  # each keyword that it had is guarded
            yield _watch(id(value.keywords) + _DICT_LENGTH_AT, value.keywords)


class Registrations:
    """Which of the classes that a program tests belong to which of its abstract ones.

    Only a `register` can change that, though it may be on any class. So CPython counts them all.
    """

    def __init__(self, program: Built) -> None:
        self.classes = [holder for holder, name, _ in program.guards if name == "_abc_impl"]
        self._answers = self._ask()

    def _ask(self) -> list[bool]:
        bases = [cls for cls in self.classes if isinstance(cls, abc.ABCMeta)]
        return [host.is_virtual_subclass(cls, base) for base in bases for cls in self.classes]

    def holds(self) -> bool:
        return self._ask() == self._answers


def watch_on_registering() -> Watch:
    """The count follows one pointer in the state of the module `_abc`."""
    state_of = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object)
    state = state_of(("PyModule_GetState", ctypes.pythonapi))(module := sys.modules["_abc"])
    return _watch(state + 8, module)


def _watch(address: int, kept_alive: object) -> Watch:
    return Watch(address, _word(address), kept_alive)


def _word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value
