"""Asks an object of the user's for its length where CPython does, since that may raise or have
effects. Each function gives an iterable to use in its place, which is not asked again."""

from __future__ import annotations

import operator
import sys
from typing import Any

from unboxed.frontend.lookup import is_builtin, is_stand_in
from unboxed.frontend.registry import helper, inlined, intrinsic, replacement_for
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.iteration import remaining
from unboxed.runtime.reflection import from_class, has_special, type_error
from unboxed.types import Type

_TUPLES_ASK = sys.version_info < (3, 14)
# CPython makes room for as many items as it is told of, and no machine has room for these.
_TOO_MANY = 1 << 44


@intrinsic
def is_users(t: Translator, iterable: Value) -> Value:
    """Whether going through it, or asking its length, runs methods that the user wrote."""

    def has_own(held: Type) -> bool:
        names = ("__iter__", "__getitem__", "__len__")
        methods = filter(None, (t.find(held.cls, name) for name in names))
        return any(
            not (is_builtin(m.owner) or is_stand_in(m.owner) or replacement_for(m.value))
            for m in methods
        )

    return t.holds(iterable, filter(has_own, iterable.type.members))


def length_or_none(value: Any) -> Any:
    try:
        return len(value) if has_special(value, "__len__") else None
    except TypeError:
        return None


def length_hint(value: Any, default: Any) -> Any:
    if (size := length_or_none(value)) is not None:
        return size
    if not has_special(value, "__length_hint__"):
        return default
    try:
        hint = from_class(value, "__length_hint__")
    except TypeError:
        return default
    if hint is NotImplemented:
        return default
    if not isinstance(hint, int):
        return type_error("__length_hint__ must be an integer, not {}", hint)
    if hint < 0:
        raise ValueError("__length_hint__() should return >= 0")
    return operator.index(hint)


@helper
@inlined
def for_list(iterable: Any) -> Any:
    if not is_users(iterable):
        return iterable
    iterator = iter(iterable)
    if length_hint(iterable, 0) >= _TOO_MANY:
        raise MemoryError
    return remaining(iterator)


@inlined
def for_tuple(iterable: Any) -> Any:
    if not is_users(iterable):
        return iterable
    return for_list(iterable) if _TUPLES_ASK else remaining(iter(iterable))


@inlined
def for_sequence(iterable: Any) -> Any:
    """Where CPython wants any sequence, it makes a list of the iterator, and so asks that."""
    return for_list(iter(iterable)) if is_users(iterable) else iterable
