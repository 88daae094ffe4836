"""Converters for values with no identity: numbers, strings, tuples and frozen dataclasses."""

from __future__ import annotations

import dataclasses
import sys
from types import MemberDescriptorType
from typing import Any

from unboxed import host
from unboxed.errors import IntegerOverflow
from unboxed.frontend.registry import Known, cold, unchecked
from unboxed.layouts.heap import Foreign
from unboxed.lib.boundary.core import (
    ValueConverter,
    checked,
    class_at,
    class_of,
    converter,
    from_python,
    is_unchanged,
    mismatch,
    new_reference,
    pair_objects,
    to_python,
)
from unboxed.lib.text.storage import new_text, width_of
from unboxed.runtime import c
from unboxed.runtime.c import call_address, python_object
from unboxed.runtime.crossing import native_partner, pair, partner
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import (
    NULL,
    allocate,
    context,
    field,
    length,
    load,
    offset,
    scratch,
    store,
    symbol,
)
from unboxed.runtime.reflection import build, comptime, fatal, field_names, type_of, unroll
from unboxed.runtime.stacks import load_int
from unboxed.runtime.unwinding import python_text
from unboxed.syntax.generated import is_missing
from unboxed.types import Record
from unboxed.types.machine import I32, U8, U32, Address

# CPython's strings: a state byte says how wide the characters are, and which header they follow.
_STATE_AT, _COMPACT, _ASCII = 32, 1 << 5, 1 << 6
_ASCII_HEADER, _WIDE_HEADER = sys.getsizeof("") - 1, sys.getsizeof(chr(255) * 2) - 3
# CPython's ints: a signed count of digits, or from 3.12 a count and a sign in one word.
_INTS_ARE_TAGGED = sys.version_info >= (3, 12)
# Where a type keeps its `__new__`.
_NEW_AT = 312
# Longer strings cross once however often they occur, or else conversion would not be linear.
_LONGEST_COPIED = 128


@unchecked
def _short_int(python: Address) -> Any:
    """Whether an int has at most one of CPython's digits, and its value if so."""
    size, digit = load(python + c.SIZE_AT, int), load_int(python + c.DIGITS_AT, U32)
    if _INTS_ARE_TAGGED:
        return size < 16, (1 - (size & 3)) * digit
    return -1 <= size <= 1, size * digit


@converter(int)
class IntConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        is_short, value = _short_int(python)
        if not is_short:
            overflowed = scratch(4)
            value = c.PyLong_AsLongLongAndOverflow(python, overflowed)
            if load_int(overflowed, I32):
                fatal(IntegerOverflow, "an int from Python does not fit in 64 bits")
        return value

    def export(value: Any) -> Any:
        return c.PyLong_FromLongLong(value)

    def is_same(value: Any, python: Address) -> Any:
        is_short, found = _short_int(python)
        if is_short:
            return found == value
        overflowed = scratch(4)
        found = c.PyLong_AsLongLongAndOverflow(python, overflowed)
        return found == value and not load_int(overflowed, I32)


@converter(bool)
class BoolConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        return python == python_object(True)

    def export(value: Any) -> Any:
        return c.PyBool_FromLong(int(value))

    def is_same(value: Any, python: Address) -> Any:
        return (python == python_object(True)) == value


@converter(float)
class FloatConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        return load(python + c.FLOAT_VALUE_AT, float)

    def export(value: Any) -> Any:
        return c.PyFloat_FromDouble(value)

    def is_same(value: Any, python: Address) -> Any:
        return load(python + c.FLOAT_VALUE_AT, int) == bitcast(value, int)


@unchecked
def _characters(python: Address) -> Any:
    """Where a Python string's characters are, how many there are, and their width."""
    state = load_int(python + _STATE_AT, U8)
    if not state & _COMPACT:
        mismatch()
    start = python + (_ASCII_HEADER if state & _ASCII else _WIDE_HEADER)
    return start, load(python + c.SIZE_AT, int), (state >> 2 & 7) >> 1


@converter(str)
class StrConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        start, count, width = _characters(python)
        is_shared = count > _LONGEST_COPIED and load(python, int) > 1
        if is_shared and (known := native_partner(context(), python)) != NULL:
            return bitcast(known, str)
        text = new_text(count, width)
        c.memcpy(offset(text, c.TEXT_AT), start, count << width)
        if is_shared:
            pair(context(), text, new_reference(python))
        return text

    def export(value: Any) -> Any:
        if length(value) <= _LONGEST_COPIED:
            return python_text(value)
        python = partner(context(), bitcast(value, Address))
        if python == NULL:
            python = checked(python_text(value))
            pair(context(), value, python)
        return new_reference(python)

    def is_same(value: Any, python: Address) -> Any:
        start, count, width = _characters(python)
        same_shape = width == width_of(value) and count << width == length(value)
        return (
            same_shape and cast(c.memcmp(start, offset(value, c.TEXT_AT), count << width), int) == 0
        )


@unchecked
def tuple_slot(python: Address, at: int) -> Any:
    return python + (c.TUPLE_ITEMS_AT + 8 * at)


is_tuple = comptime(lambda kind: issubclass(kind.cls, tuple))


@unchecked
def part_of(kind: Any, name: Known, at: int, python: Address) -> Any:
    """A borrowed field of a tuple or a frozen dataclass, or null if it has none."""
    if is_tuple(kind):
        return load(tuple_slot(python, at), Address)
    return borrowed_attribute(python, python_object(name))


@unchecked
def borrowed_attribute(python: Address, name: Address) -> Any:
    """An attribute, which lives as long as the object holds it or the call lasts. Or null."""
    found = c.PyObject_GetAttr(python, name)
    if found == NULL:
        c.PyErr_Clear()
    elif load(found, int) == 1:  # it was made for the asking, as `UnicodeError.start` is
        _keep_for_call(found)
    else:
        c.Py_DecRef(found)
    return found


@cold
@unchecked
def _keep_for_call(python: Address) -> None:
    """In a tuple, since the object may yet be paired with a copy of itself."""
    holder = checked(c.PyTuple_New(1))
    store(tuple_slot(holder, 0), python)
    pair_objects(bitcast(allocate(Foreign, _object=holder), Address), holder)


@unchecked
def blank_object(cls: Any, base: Any = object) -> Any:
    """`base.__new__(cls)`. That of `object` leaves room for attributes, so they need no dict."""
    no_arguments = c.PyTuple_New(0)
    new = load(python_object(base) + _NEW_AT, Address)
    python = call_address(new, Address, python_object(cls), no_arguments, NULL)
    c.Py_DecRef(no_arguments)
    return python


@unchecked
def put_attribute(python: Address, name: Address, value: Any) -> None:
    """Set an attribute, as `object.__setattr__` does."""
    item = to_python(value)
    status = c.PyObject_GenericSetAttr(python, name, item)
    c.Py_DecRef(item)
    checked(status)


@unchecked
def call_host(function: Any, cls: Any, argument: Address) -> Any:
    """`function(cls, argument)`, which uses up the reference to the argument."""
    vector = scratch(16)
    store(vector, python_object(cls))
    store(vector + 8, checked(argument))
    result = c.PyObject_Vectorcall(function, vector, 2, NULL)
    c.Py_DecRef(argument)
    return result


has_dict = comptime(lambda kind: kind.cls.__dictoffset__ != 0)


@unchecked
def dict_of(kind: Any, python: Address) -> Any:
    """An object's `__dict__`, borrowed, or null if its class gives it none."""
    if not has_dict(kind):
        return NULL
    table = checked(c.PyObject_GenericGetDict(python, NULL))
    c.Py_DecRef(table)
    return table


def _stored_fields(kind: Record) -> tuple[int, int]:
    """How many fields an instance keeps in itself, and how many in its dict."""
    if not dataclasses.is_dataclass(kind.cls):
        return len(kind.names), 0
    fields = dataclasses.fields(kind.cls)
    slots = [f for f in fields if isinstance(getattr(kind.cls, f.name, None), MemberDescriptorType)]
    assigned = [f for f in fields if f.init or is_missing(f.default)]
    return len(slots), sum(f not in slots for f in assigned)


_field_total = comptime(lambda kind: sum(_stored_fields(kind)))
_fields_in_dict = comptime(lambda kind: _stored_fields(kind)[1])
_lost_attributes = comptime(
    lambda kind: f"a `{kind}` has attributes besides its fields, which compiled code would lose"
)


@unchecked
def _count_referents(python: Address) -> Any:
    """The class and each attribute. Asking for `__dict__` would make one, and slow the object."""
    total = scratch(8)
    store(total, 0)
    traverse = load(class_at(python) + c.TRAVERSE_AT, Address)
    call_address(traverse, I32, python, symbol("unboxed_count_referent"), total)
    return load(total, int)


@cold
@unchecked
def _require_only_fields(kind: Any, python: Address) -> None:
    if c.PyDict_Size(dict_of(kind, python)) == _fields_in_dict(kind):
        return
    vector = scratch(8)
    store(vector, python)
    answer = checked(c.PyObject_Vectorcall(host.needs_box, vector, 1, NULL))
    c.Py_DecRef(answer)
    if answer == python_object(True):
        fatal(host.Mismatch, _lost_attributes(kind))


@unchecked
def _load_part(kind: Any, name: Known, at: int, whole: Any, python: Address) -> Any:
    return from_python(kind, part_of(whole, name, at, python))


@converter(Record)
class RecordConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> Any:
        if class_at(python) != python_object(class_of(kind)):
            return False
        return not is_tuple(kind) or load(python + c.SIZE_AT, int) == len(field_names(kind))

    def load(kind: Any, python: Address) -> Any:
        if has_dict(kind) and _count_referents(python) != 1 + _field_total(kind):
            _require_only_fields(kind, python)
        return build(kind, _load_part, kind, python)

    def export(value: Any) -> Any:
        names = field_names(type_of(value))
        if not isinstance(value, tuple):
            python = checked(blank_object(type(value)))
            for name in unroll(names):
                put_attribute(python, python_object(name), field(value, name))
            return python
        python = checked(c.PyTuple_New(len(names)))
        for at in unroll(len(names)):
            store(tuple_slot(python, at), to_python(field(value, names[at])))
        return python if type(value) is tuple else call_host(host.new_tuple, type(value), python)

    def is_same(value: Any, python: Address) -> bool:
        names = field_names(type_of(value))
        for at in unroll(len(names)):
            if not is_unchanged(
                field(value, names[at]), part_of(type_of(value), names[at], at, python)
            ):
                return False
        return True
