"""What a user's class declares: its fields, and whether its values can be stored inline."""

from __future__ import annotations

import dataclasses
import dis
import functools
import inspect
import sys
import typing
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from unboxed.host import HEAP_TYPE
from unboxed.syntax.generated import is_generated, is_missing

# A record with more fields than this costs more to copy than to point to.
MAX_INLINE_FIELDS = 24
_IMMUTABLE_TYPE = 1 << 8


def is_written_in_python(cls: type) -> bool:
    return cls.__flags__ & (HEAP_TYPE | _IMMUTABLE_TYPE) == HEAP_TYPE


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def is_ndarray(cls: type) -> bool:
    """By its name, so that NumPy need not be imported."""
    return (cls.__module__, cls.__name__) == ("numpy", "ndarray")


def is_frozen(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) and bool(cls.__dataclass_params__.frozen)  # type: ignore[attr-defined]


def forbids_assigning(cls: type, name: str) -> bool:
    """A plain subclass of a frozen dataclass may have attributes of its own."""
    return is_frozen(cls) and ("__dataclass_params__" in vars(cls) or name in field_names(cls))


def field_names(cls: Any) -> tuple[str, ...]:
    """The fields of a dataclass or a named tuple."""
    if is_named_tuple(cls):
        return tuple(cls._fields)
    return tuple(field.name for field in dataclasses.fields(cls))


def is_value_class(cls: Any) -> bool:
    """Whether instances never change and have no identity that a program can rely on."""
    if is_named_tuple(cls):
        return True
    if not is_frozen(cls) or cls.__eq__ is object.__eq__ or not is_generated(cls.__init__):
        return False
    if "__dataclass_params__" not in vars(cls) and any(map(_stores, vars(cls).values())):
        return False
    unset = (f for f in dataclasses.fields(cls) if not f.init and is_missing(f.default))
    if any(is_missing(f.default_factory) for f in unset):
        return False
    return not any(_writes_self(a) for base in cls.__mro__[:-1] for a in vars(base).values())


def _stores(attribute: object) -> bool:
    return isinstance(attribute, FunctionType) and any(
        step.opname == "STORE_ATTR" for step in dis.get_instructions(attribute)
    )


def _writes_self(attribute: object) -> bool:
    if isinstance(attribute, functools.cached_property):
        return True
    function = attribute.fget if isinstance(attribute, property) else attribute
    return (
        isinstance(function, FunctionType)
        and function.__name__ not in ("__setattr__", "__delattr__", "_dataclass_setstate")
        and not is_generated(function)
        and "__setattr__" in function.__code__.co_names
    )


def is_inline(cls: type) -> bool:
    """Whether values are stored in their parent. Inference boxes more, if it sees them nest."""
    return (
        is_value_class(cls)
        and len(field_names(cls)) <= MAX_INLINE_FIELDS
        and cls not in _held_values(cls, set())
    )


def annotations_of(cls: type) -> dict[str, Any]:
    """The annotations of a class and its bases. One that cannot be evaluated stays a string."""
    found = {}
    for base in reversed(cls.__mro__):
        for name, annotation in own_annotations(base).items():
            found[name] = evaluate(annotation, base)
    return found


def own_annotations(cls: type) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        import annotationlib

        return annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
    return inspect.get_annotations(cls)


def evaluate(annotation: Any, owner: type) -> Any:
    """An annotation that was written in the body of `owner`, as an object if it can be."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if not isinstance(annotation, str):
        return annotation
    scope = getattr(sys.modules.get(owner.__module__), "__dict__", None)
    for method in vars(owner).values():  # a module that was run from a path is in no table
        if scope is None and isinstance(method, FunctionType):
            scope = method.__globals__
    try:
        result = eval(annotation, dict(scope or {}), {owner.__name__: owner})
    except Exception:  # annotations may hold anything, and only ever guide
        return annotation
    return evaluate(result, owner) if result != annotation else result


def _held_values(cls: type, seen: set[type]) -> set[type]:
    """The value classes that the annotations of `cls` reach without passing a mutable object."""
    for annotation in annotations_of(cls).values():
        for held in _classes_in(annotation, cls, 8):
            if held not in seen and is_value_class(held):
                seen.add(held)
                _held_values(held, seen)
    return seen


def _classes_in(annotation: Any, owner: type, levels: int) -> Iterator[type]:
    annotation = evaluate(getattr(annotation, "__value__", annotation), owner)
    origin = typing.get_origin(annotation) or annotation
    if isinstance(origin, type):
        yield origin
    if levels and origin is not typing.Literal:
        for argument in typing.get_args(annotation):
            yield from _classes_in(argument, owner, levels - 1)
