"""Facts that are compiled in, yet are under no name that a guard could look up."""

from __future__ import annotations

import abc
import ctypes
import functools
from collections.abc import Iterator
from typing import NamedTuple

from unboxed import host
from unboxed.bridge.cache.survey import is_fixed
from unboxed.bridge.program import Built

# An abstract class's `_abc_impl` points to a set of those registered, once there are any.
_REGISTRY_AT, _SET_FILL_AT = 16, 16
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
    for holder, name, _ in program.guards:
        if name == "_abc_impl":
            yield from _registries(holder)


def _registries(cls: type) -> Iterator[Watch]:
    """Whatever is registered with a subclass is an instance of this class too."""
    if isinstance(cls, abc.ABCMeta) and (state := vars(cls).get("_abc_impl")):
        registry = _word(id(state) + _REGISTRY_AT)
        yield _watch(registry + _SET_FILL_AT if registry else id(state) + _REGISTRY_AT, state)
        subclasses: list[type] = cls.__subclasses__()
        for subclass in subclasses:
            yield from _registries(subclass)


def _watch(address: int, kept_alive: object) -> Watch:
    return Watch(address, _word(address), kept_alive)


def _word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value
