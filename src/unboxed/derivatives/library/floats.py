"""Walks the floats of any value in one fixed order, which gives each its place in a flat buffer.

An object that is reached twice is walked once. Ints, strings and the like are passed over.
"""

from __future__ import annotations

import array
import ctypes
import importlib
from collections import deque
from types import FunctionType
from typing import Any

from unboxed.derivatives.library.chains import finish, go_inside
from unboxed.derivatives.library.tables import enter, entry_of, new_table, value_at
from unboxed.derivatives.library.tapes import zeroed
from unboxed.frontend.lookup import wraps_container
from unboxed.frontend.registry import Known, inlined, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.layouts.heap import DATA_AT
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
    for_each_member,
    has_identity,
    type_of,
    unroll,
    unsupported,
)
from unboxed.types import INT, Record, Type, classes
from unboxed.types.machine import Address

_C_DATA = (ctypes.Structure, ctypes.Array, ctypes._SimpleCData, array.array)
_WITHOUT_FLOATS = (bytearray, slice)


class Cursor:
    """Hands out the places of a buffer, which has `lanes` floats in each. `lane` is the one that
    is read or written. As in JAX, a complex cotangent is the conjugate of its two floats."""

    def __init__(
        self, buffer: Any, lanes: int = 1, lane: int = 0, conjugates: bool = False
    ) -> None:
        self.buffer, self.lanes, self.lane, self.conjugates = buffer, lanes, lane, conjugates
        self.depth, self.waiting, self.is_deep = 0, None, False
        self.at, self.room = 0, length(buffer) // (8 * lanes)
        #: The copy of each object, and the owners of each C object and of its copy.
        self.seen, self.owners = None, None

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
    if wraps_container(kind.cls):
        return "object"
    if issubclass(kind.cls, list | deque | dict):
        return "dict" if issubclass(kind.cls, dict) else "list"
    if issubclass(kind.cls, set | frozenset):
        return "set"
    if issubclass(kind.cls, _WITHOUT_FLOATS):
        return "atom"
    return "complex" if kind.cls is complex else "other" if issubclass(kind.cls, complex) else ""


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
    found = mapped(promoted(field(whole, name), action), action, cursor, copies, True)
    finish(action, cursor)
    return found


def count_floats(values: Any) -> Any:
    cursor = endless()
    mapped_arguments(values, same, cursor, False)
    return cursor.at


@inlined
def _number(value: Any, action: Any, cursor: Any) -> Any:
    return cast(action(cast(value, float), cursor, cursor.take(1)), type_of(value))


def _complex(value: Any, action: Any, cursor: Any) -> Any:
    real, imag = _number(value.real, action, cursor), _number(value.imag, action, cursor)
    return complex(real, 0.0 - imag if cursor.conjugates else imag)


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
    if kind == "complex":
        return _complex(value, action, cursor)
    if kind == "atom":
        return value
    if kind == "set":
        return _check_set(value)
    if kind == "array":
        return arrays().copy(value, action, cursor, alone)
    if kind == "c":
        return records().copy(value, action, cursor, alone)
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
    go_inside(_fill, value, twin, action, cursor)
    return twin


def _fill(value: Any, twin: Any, action: Any, cursor: Any) -> None:
    kind = sort(value)
    if kind == "object":
        for name in unroll(fields_of(value)):
            initialise(twin, name, mapped(part(value, name, action), action, cursor))
    elif kind == "tuple":
        for at in range(length(value)):
            initialise_item(twin, at, mapped(promoted(get_item(value, at), action), action, cursor))
    else:
        for key in value if kind == "dict" else range(len(value)):
            twin[key] = mapped(promoted(value[key], action), action, cursor)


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
    elif kind == "complex":
        _complex(value, action, cursor)
    elif _is_special(kind, type_of(value)) and hasattr(action, "on_special"):
        action.on_special(value, cursor)
    elif kind == "array":
        arrays().visit(value, action, cursor, alone)
    elif kind == "c":
        records().copy(value, action, cursor, alone)
    elif kind == "other" or kind == "container":
        _refuse(value)
    elif kind == "set":
        _check_set(value)
    elif kind == "atom" or not is_new(value, cursor):
        pass
    elif has_identity(value):
        go_inside(_visit_parts, value, None, action, cursor)
    else:
        _visit_parts(value, None, action, cursor)


def _visit_parts(value: Any, _: None, action: Any, cursor: Any) -> None:
    kind = sort(value)
    if kind == "object" or kind == "value":
        for name in unroll(fields_of(value)):
            mapped(part(value, name, action), action, cursor, False)
    else:
        for item in value.values() if kind == "dict" else value:
            mapped(promoted(item, action), action, cursor, False)
