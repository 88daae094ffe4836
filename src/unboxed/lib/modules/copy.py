"""`copy` and `deepcopy`.

Refused: exceptions and generators; a class with `__new__` or the hooks of `pickle`; and a deep copy
of something that holds an array, since an array has no identity to keep shared.
"""

from __future__ import annotations

import copy
import dataclasses
import enum
import types
from collections import deque
from typing import Any

from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.registry import Known, implements, inlined
from unboxed.layouts.heap import Foreign
from unboxed.lib.boundary.core import has_kind
from unboxed.lib.containers import tables
from unboxed.lib.containers.sets import new_frozenset
from unboxed.lib.containers.walks import entries_of
from unboxed.lib.namespaces import every_field, may_be_copy, take_order
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import (
    allocate,
    allocate_items,
    copy_items,
    field,
    get_item,
    initialise,
    initialise_item,
    keep,
    length,
)
from unboxed.runtime.reflection import (
    build,
    comptime,
    fatal,
    field_names,
    for_each_member,
    gather,
    gathered,
    has_identity,
    has_special,
    type_error,
    type_of,
    unroll,
    unsupported,
)
from unboxed.types import Record, Scalar, Static, Type, classes
from unboxed.types.machine import Address

_ATOMS = (str, bytes, complex, range, enum.Enum, types.FunctionType)
_CONTAINERS = (list, dict, set, frozenset, deque, bytearray)
_HOOKS = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__")
_STOCK = ("dataclasses", "collections")


@comptime
def sort_of(kind: Type) -> str:
    cls = kind.cls
    if isinstance(kind, Static | Scalar) or issubclass(cls, _ATOMS):
        return "atom"
    if issubclass(cls, tuple | slice):
        return "value" if isinstance(kind, Record) else "tuple" if cls is tuple else "object"
    if is_builtin(cls):
        if classes.is_ndarray(cls):
            return "array"
        return "container" if issubclass(cls, _CONTAINERS) else "other"
    if issubclass(cls, (BaseException, *_CONTAINERS)) or _has_hooks(cls, _HOOKS):
        return "other"
    return "value" if isinstance(kind, Record) else "object"


def _has_hooks(cls: type, names: tuple[str, ...]) -> bool:
    bases = [base for base in cls.__mro__[:-1] if base is not types.SimpleNamespace]
    hooks = (vars(base).get(name) for base in bases for name in names)
    return any(hook and getattr(hook, "__module__", "") not in _STOCK for hook in hooks)


@comptime
def _has_own_new(kind: Type) -> bool:
    """CPython makes a copy with `__new__`, which `twin_of` does not call."""
    is_users = not is_builtin(kind.cls) and not issubclass(kind.cls, tuple)
    return is_users and _has_hooks(kind.cls, ("__new__", "__getnewargs_ex__"))


@implements(copy.copy)
@inlined
def copy_(x: Any) -> Any:
    return for_each_member(_shallow, x)


def _shallow(value: Any) -> Any:
    sort = sort_of(type_of(value))
    if sort == "container":
        return value.copy()
    if sort == "array":
        return value.copy(order="K")
    if sort != "atom" and has_special(value, "__copy__"):
        return value.__copy__()
    if sort == "other" or (sort != "atom" and _has_own_new(type_of(value))):
        unsupported("copying a {}", value)
    return twin_of(value) if sort == "object" else value


_has_dict = comptime(lambda cls: cls.__dictoffset__ != 0 and not classes.is_named_tuple(cls))


def twin_of(value: Any) -> Any:
    twin = allocate(value)
    for name in unroll(every_field(value)):
        initialise(twin, name, field(value, name))
    if _has_dict(type(value)) and may_be_copy(type_of(value), gathered("loaded")):
        take_order(twin, value)
    return twin


@implements(copy.deepcopy)
def deepcopy(x: Any, memo: Any = None) -> Any:
    if memo is not None:
        gather("memos", type_of(None))
        return _deep(x, memo)
    return for_each_member(_deep_root, x)


def _deep_root(value: Any) -> Any:
    if sort_of(type_of(value)) == "array":
        return _shallow(value)
    # From the address of each object to its copy's. The two roots keep them all alive.
    result = _deep(value, {})
    keep(value)
    return result


@inlined
def _deep(value: Any, copies: Any) -> Any:
    return for_each_member(_deep_member, value, copies)


def _deep_member(value: Any, copies: Any) -> Any:
    sort = sort_of(type_of(value))
    if sort == "atom":
        return value
    if sort != "array" and has_special(value, "__deepcopy__"):
        return _by_own_method(value, copies)
    if sort == "other" or sort == "array" or _has_own_new(type_of(value)):
        unsupported("a deep copy of something that holds a {}", value)
    if not has_identity(value):
        return build(type_of(value), _deep_part, value, copies)
    if (known := copies.get(bitcast(value, int))) is not None:
        return for_each_member(_as_copy_of, known, value)
    twin = _outline(value, sort)
    _remember(copies, value, twin)
    _fill(twin, value, sort, copies)
    return twin


def _by_own_method(value: Any, copies: Any) -> Any:
    gather("memos", type_of(None))
    if has_identity(value) and (known := copies.get(bitcast(value, int))) is not None:
        return for_each_member(_as_copy_of, known, value)
    twin = value.__deepcopy__(copies)
    if has_identity(value):
        _remember(copies, value, twin if has_identity(twin) else None)
    return twin


def _remember(copies: Any, value: Any, twin: Any) -> None:
    """The user's code may drop either object, so once it has the table, that keeps them alive."""
    key = bitcast(value, int)
    if twin is None:
        copies[key] = False
    elif len(gathered("memos")):
        copies[key], copies[~key] = bitcast(twin, Foreign), bitcast(value, Foreign)
    else:
        copies[key] = bitcast(twin, int)


def _as_copy_of(known: Any, value: Any) -> Any:
    if type(known) is int and not len(gathered("memos")):
        return bitcast(known, type_of(value))
    if has_identity(known) and has_kind(bitcast(known, Address), type_of(value)):
        return bitcast(known, type_of(value))
    return fatal(TypeError, "an object was met twice, and its `__deepcopy__` gave another type")


def _deep_part(kind: Any, name: Known, at: int, whole: Any, copies: Any) -> Any:
    return _deep(field(whole, name), copies)


def _outline(value: Any, sort: Known) -> Any:
    """A copy that is safe to look at, as a key's `__hash__` may, before it has been filled."""
    if sort == "object":
        return twin_of(value)
    if sort == "tuple":
        twin = allocate_items(value, length(value))
        copy_items(twin, 0, value, 0, length(value))
        return twin
    if isinstance(value, frozenset):
        return new_frozenset(value)
    twin = value.copy()
    if isinstance(value, dict | set):
        twin.clear()
    return twin


def _fill(twin: Any, value: Any, sort: Known, copies: Any) -> None:
    if sort == "object":
        for name in unroll(field_names(type_of(value))):
            initialise(twin, name, _deep(field(twin, name), copies))
    elif sort == "tuple":
        for at in range(length(value)):
            initialise_item(twin, at, _deep(get_item(value, at), copies))
    elif isinstance(value, list | deque):
        for at in range(len(twin)):
            twin[at] = _deep(twin[at], copies)
    elif not isinstance(value, bytearray):
        for _, key, item in entries_of(value):
            new_item, new_key = _deep(item, copies), _deep(key, copies)
            tables.put(twin, new_key, tables.search(twin, new_key), new_item)


def replace(obj: Any, /, **changes: Any) -> Any:
    if dataclasses.is_dataclass(obj) and not _has_own_replace(type(obj)):
        return dataclasses.replace(obj, **changes)  # type: ignore[type-var]
    if _is_named_tuple(type(obj)):
        return obj._replace(**changes)
    if not has_special(obj, "__replace__"):
        return type_error("replace() does not support {} objects", obj)
    return obj.__replace__(**changes)


_has_own_replace = comptime(lambda cls: cls.__replace__.__module__ != "dataclasses")
_is_named_tuple = comptime(classes.is_named_tuple)
if hasattr(copy, "replace"):
    implements(copy.replace)(replace)
