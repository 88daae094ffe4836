"""Finds an attribute on a class, with the library's models standing in for built-in classes."""

from __future__ import annotations

import inspect
import types
from typing import Any, NamedTuple

from unboxed.frontend import registry
from unboxed.host import Hook
from unboxed.types import Marker, Type
from unboxed.types.classes import is_written_in_python

CONTENTS = "contents.inherited"

_NATIVE_METHODS = (types.WrapperDescriptorType, types.MethodDescriptorType)
# What `typing` gives a Protocol, and which only looks for the next `__init__`.
_PROTOCOL_INIT = "_no_init_or_replace_init"
_NEVER_MODELLED = ("__dict__", "__weakref__", "__module__", "__doc__", "__annotations__")


class Found(NamedTuple):
    owner: type
    value: Any
    #: CPython has this attribute, and the library does not.
    unsupported: bool = False


def is_builtin(cls: type) -> bool:
    """Whether the class's own methods cannot be compiled, so that only a model can supply them."""
    if cls is types.SimpleNamespace:  # its model leaves the attributes to be a plain object's
        return False
    return cls in registry.MODELS or not is_written_in_python(cls)


def is_stand_in(cls: type) -> bool:
    """Whether the class is the library's own, for values that have some other class in CPython."""
    return cls.__module__.startswith("unboxed.")


def is_library_generator(held: Type) -> bool:
    """Whether it stands for an iterator that is no generator in CPython, such as a list's."""
    made_by: Any = getattr(held, "variant", None)
    if held.cls is not types.GeneratorType or not getattr(made_by, "is_library", False):
        return False
    return not any(map(inspect.isgeneratorfunction, registry.replaced_by(made_by.function)))


def wraps_container(cls: type) -> bool:
    """Whether the class is a user's subclass of `list` or `dict`, which keeps one in `CONTENTS`."""
    if not issubclass(cls, list | dict):
        return False
    return not is_builtin(cls) and next(filter(is_builtin, cls.__mro__)) in (list, dict)


def lookup(cls: type, name: str, after: type | None = None) -> Found | None:
    """Search the bases of `cls` in order, starting behind `after` if that is given."""
    bases = cls.__mro__
    for base in bases[bases.index(after) + 1 :] if after else bases:
        for methods in registry.MODELS.get(base, ()):
            for table in map(vars, methods.__mro__[:-1]):
                if name in table and name not in _NEVER_MODELLED:
                    return Found(base, table[name])
        value = vars(base).get(name, Marker.UNSET)
        value = value.hidden if isinstance(value, Hook) else value
        if value is Marker.UNSET or _is_inherited_in_effect(base, name):
            continue
        if base is types.SimpleNamespace:
            continue
        if isinstance(value, _NATIVE_METHODS) and not is_builtin(base):
            return lookup(value.__objclass__, value.__name__)  # as in `__str__ = int.__repr__`
        return Found(base, value, unsupported=is_builtin(base) and value is not None)
    return None


def _is_inherited_in_effect(cls: type, name: str) -> bool:
    """Whether a class only repeats, under this name, what its base would do."""
    if name == "__init__" and getattr(vars(cls)[name], "__name__", "") == _PROTOCOL_INIT:
        return True
    repeats = name == "__ne__" or (name == "__init__" and issubclass(cls, BaseException))
    return repeats and is_builtin(cls)


def modelled_home(method: object) -> object:
    """The class or the object that has this method, if a model stands in for that. Or None."""
    if isinstance(method, types.BuiltinMethodType):
        owner = method.__self__
        owning = owner if isinstance(owner, type) else type(owner)
        return owner if owning in registry.MODELS else None
    if isinstance(method, _NATIVE_METHODS):
        return method.__objclass__
    if not isinstance(method, types.FunctionType):
        return None
    cls, name = method.__globals__.get(method.__qualname__.partition(".")[0]), method.__name__
    if not isinstance(cls, type) or cls not in registry.MODELS:
        return None
    found = vars(cls).get(name) is method and lookup(cls, name)
    return cls if found and found.value is not method else None
