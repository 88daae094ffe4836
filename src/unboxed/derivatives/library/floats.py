"""Walks the floats of any value in one fixed order, which gives each its place in a flat buffer.

An object that is reached twice is walked once. Ints, strings and the like are passed over.
"""

from __future__ import annotations

import ctypes
import importlib
from collections import deque
from types import FunctionType
from typing import Any

from unboxed.derivatives.library.tables import enter, entry_of, new_table, value_at
from unboxed.derivatives.library.tapes import DATA_AT, zeroed
from unboxed.frontend.registry import Known, inlined, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.layouts.shadows import is_float
from unboxed.lib.modules.copy import sort_of, twin_of
from unboxed.lib.namespaces import every_field
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import (
    allocate_items,
    field,
    get_item,
    initialise,
    initialise_item,
    length,
    load,
    offset,
    store,
)
from unboxed.runtime.reflection import (
    build,
    comptime,
    fatal,
    field_names,
    for_each_member,
    has_identity,
    type_of,
    unroll,
    unsupported,
)
from unboxed.types import INT, Record, Type, classes
from unboxed.types.machine import Address

_C_DATA = (ctypes.Structure, ctypes.Array)
_WITHOUT_FLOATS = (bytearray, slice)


class Cursor:
    """Hands out the places of a buffer, which has `lanes` floats in each. `lane` is the one that
    is read or written."""

    def __init__(self, buffer: Any, lanes: int = 1, lane: int = 0) -> None:
        self.buffer, self.lanes, self.lane = buffer, lanes, lane
        self.at, self.room = 0, length(buffer) // (8 * lanes)
        self.seen = None

    def take(self, count: int) -> int:
        self.at += count
        if self.at > self.room:
            fatal(RuntimeError, "a value has changed shape while it was being differentiated")
        return self.at - count

    def known(self, key: int) -> Any:
        if self.seen is None:
            self.seen = new_table()
        entry = entry_of(self.seen, key)
        return value_at(self.seen, entry) if entry >= 0 else None


@unchecked
def _address(cursor: Any, at: int) -> Address:
    return offset(offset(cursor.buffer, DATA_AT), 8 * (at * cursor.lanes + cursor.lane))  # type: ignore[no-any-return]


def read(value: float, cursor: Any, at: int) -> Any:
    return load(_address(cursor, at), float, "seeds", cursor.buffer) + 0.0  # which is never -0.0


def write(value: float, cursor: Any, at: int) -> Any:
    store(_address(cursor, at), value, "seeds", cursor.buffer)
    return value


def same(value: float, cursor: Any, at: int) -> Any:
    return value


def new_buffer(count: int, lanes: int = 1) -> Any:
    return zeroed(8 * count * lanes)


def endless() -> Any:
    """A cursor for an action that uses no buffer."""
    cursor = Cursor(new_buffer(0))
    cursor.room = 1 << 62
    return cursor


@comptime
def shape_of(kind: Type) -> str:
    if is_float(kind):
        return "float"
    if issubclass(kind.cls, _C_DATA):
        return "c"
    if issubclass(kind.cls, list | deque | dict):
        return "dict" if issubclass(kind.cls, dict) else "list"
    if issubclass(kind.cls, set | frozenset):
        return "set"
    if issubclass(kind.cls, _WITHOUT_FLOATS):
        return "atom"
    return "other" if issubclass(kind.cls, complex) else ""


def sort(value: Any) -> Any:
    return shape_of(type_of(value)) or sort_of(type_of(value))


# These import NumPy and the library's side of ctypes, which a program may have no need of.
arrays = comptime(lambda: importlib.import_module("unboxed.derivatives.library.arrays"))
records = comptime(lambda: importlib.import_module("unboxed.derivatives.library.records"))

_mixes_numbers = comptime(lambda kind: INT in kind.members and any(map(is_float, kind.members)))
_is_declared_float = comptime(
    lambda kind, name: classes.annotations_of(kind.cls).get(name) in (float, "float")
)


@intrinsic
def fields_of(t: Translator, value: Value) -> Value:
    """Their order must not depend on the program, since a pullback's buffers serve several."""
    if isinstance(value.type, Record):
        return t.constant(value.type.names)
    return t.constant(tuple(sorted(map(t.known, t.parts(every_field.expand(t, value))))))


@inlined
def promoted(value: Any, action: Any = None) -> Any:
    """An int that stands where floats do is one of them, unless the copy must behave the same."""
    if hasattr(action, "on_special"):
        return value
    return float(value) if _mixes_numbers(type_of(value)) and type(value) is int else value


@inlined
def part(whole: Any, name: Known, action: Any = None) -> Any:
    value = field(whole, name)
    if hasattr(action, "on_special"):
        return value
    is_declared = _is_declared_float(type_of(whole), name)
    return float(value) if is_declared and type(value) is int else promoted(value)


@inlined
def mapped(value: Any, action: Any, cursor: Any, copies: Known = True, alone: Known = False) -> Any:
    """A copy in which each float has become `action(float, cursor, place)`. Without `copies`, it
    only runs the action. An array that is `alone` is not looked for among those seen before."""
    return for_each_member(_copy if copies else _visit, value, action, cursor, alone)


def mapped_arguments(values: Any, action: Any, cursor: Any, copies: Known = True) -> Any:
    """The same array may be given for two arguments, each of which has its own derivative."""
    return build(type_of(values), _argument, values, action, cursor, copies)


def _argument(
    kind: Any, name: Known, at: int, whole: Any, action: Any, cursor: Any, copies: Known
) -> Any:
    return mapped(promoted(field(whole, name), action), action, cursor, copies, True)


def count_floats(values: Any) -> Any:
    cursor = endless()
    mapped_arguments(values, same, cursor, False)
    return cursor.at


@inlined
def _number(value: Any, action: Any, cursor: Any) -> Any:
    return cast(action(cast(value, float), cursor, cursor.take(1)), type_of(value))


def _refuse(value: Any) -> Any:
    return unsupported("differentiating an argument or a result that holds {}", value)


@comptime
def _is_special(kind: str, held: Type) -> bool:
    """An action that has a method `on_special` deals with these values by itself."""
    is_closure = isinstance(held, Record) and held.cls is FunctionType
    return is_closure or kind in ("array", "c", "other", "container")


def _check_set(items: Any) -> Any:
    for item in items:
        if count_floats((item,)):
            raise TypeError("the floats in a set have no places for derivatives; use a list")
    return items


def _copy(value: Any, action: Any, cursor: Any, alone: Known) -> Any:
    kind = sort(value)
    if _is_special(kind, type_of(value)) and hasattr(action, "on_special"):
        return action.on_special(value, cursor)
    if kind == "float":
        return _number(value, action, cursor)
    if kind == "atom":
        return value
    if kind == "set":
        return _check_set(value)
    if kind == "array":
        return arrays().copy(value, action, cursor, alone)
    if kind == "c":
        return records().copy(value, action, cursor)
    if kind == "other" or kind == "container":
        return _refuse(value)
    if not has_identity(value):
        return build(type_of(value), _copy_part, value, action, cursor)
    known = cursor.known(bitcast(value, int))
    if known is not None:
        return bitcast(known, type_of(value))
    if kind == "tuple":
        twin = allocate_items(value, length(value))
    else:
        twin = twin_of(value) if kind == "object" else value.copy()
    enter(cursor.seen, bitcast(value, int), value, twin)
    if kind == "object":
        for name in unroll(fields_of(value)):
            initialise(twin, name, mapped(part(value, name, action), action, cursor))
    elif kind == "tuple":
        for at in range(length(value)):
            initialise_item(twin, at, mapped(promoted(get_item(value, at), action), action, cursor))
    else:
        for key in value if kind == "dict" else range(len(value)):
            twin[key] = mapped(promoted(value[key], action), action, cursor)
    return twin


def _copy_part(kind: Any, name: Known, at: int, whole: Any, action: Any, cursor: Any) -> Any:
    return mapped(part(whole, name, action), action, cursor)


def is_new(value: Any, cursor: Any) -> Any:
    if not has_identity(value):
        return True
    if cursor.known(bitcast(value, int)) is not None:
        return False
    enter(cursor.seen, bitcast(value, int), value, value)
    return True


def _visit(value: Any, action: Any, cursor: Any, alone: Known) -> None:
    kind = sort(value)
    if kind == "float":
        _number(value, action, cursor)
    elif _is_special(kind, type_of(value)) and hasattr(action, "on_special"):
        action.on_special(value, cursor)
    elif kind == "array":
        arrays().visit(value, action, cursor, alone)
    elif kind == "c":
        records().copy(value, action, cursor)
    elif kind == "other" or kind == "container":
        _refuse(value)
    elif kind == "set":
        _check_set(value)
    elif kind == "atom" or not is_new(value, cursor):
        pass
    elif kind == "object" or kind == "value":
        for name in unroll(fields_of(value)):
            mapped(part(value, name, action), action, cursor, False)
    else:
        for item in value.values() if kind == "dict" else value:
            mapped(promoted(item, action), action, cursor, False)


def flatten(primals: Any, tangents: Any, cursor: Any) -> None:
    """Put tangents in the places of their primals' floats. None stands for zeros."""
    if len(tangents) != len(primals):
        raise TypeError("there must be one tangent for each argument")
    for at in unroll(len(primals)):
        _flatten(promoted(primals[at]), tangents[at], cursor, True)


@inlined
def _flatten(like: Any, given: Any, cursor: Any, alone: Known = False) -> None:
    for_each_member(_flatten_like, like, given, cursor, alone)


def _flatten_like(like: Any, given: Any, cursor: Any, alone: Known) -> None:
    for_each_member(_flatten_given, given, like, cursor, alone)


def _flatten_given(given: Any, like: Any, cursor: Any, alone: Known) -> None:
    kind = sort(like)
    if given is None or kind == "atom" or kind == "set":
        mapped(like, _write_zero, cursor, False, alone)
    elif kind == "array":
        arrays().flatten(like, given, cursor, alone)
    elif kind == "float":
        if sort(given) != "array" and not hasattr(given, "__float__"):
            raise TypeError("the tangent of a float must be a number")
        write(float(given), cursor, cursor.take(1))
    elif kind == "list" or isinstance(like, tuple) or kind == "dict":
        _flatten_items(like, given, cursor)
    elif type(given) is not type(like):
        raise TypeError("a tangent must be of the same class as its primal")
    elif kind == "c":
        records().copy(given, write, cursor)
    elif is_new(like, cursor):
        for name in unroll(fields_of(like)):
            _flatten(part(like, name), field(given, name), cursor)


def _flatten_items(like: Any, given: Any, cursor: Any) -> None:
    if not isinstance(given, dict if isinstance(like, dict) else (tuple, list, deque)):
        raise TypeError("a tangent must be the same kind of container as its primal")
    if len(given) != len(like):
        raise TypeError("a tangent must have as many items as its primal")
    if not has_identity(like):
        for at in unroll(len(like)):
            _flatten(part(like, field_names(type_of(like))[at]), given[at], cursor)
    elif is_new(like, cursor):
        for key in like if isinstance(like, dict) else range(len(like)):
            _flatten(promoted(like[key]), given[key], cursor)


def _write_zero(value: float, cursor: Any, at: int) -> Any:
    return write(0.0, cursor, at)
