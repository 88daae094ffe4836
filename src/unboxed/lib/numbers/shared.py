"""Python objects that compiled code works on in place, such as a `Random` or an `array`.

Such a value is a record of the object's address, `_python`, and the `_owner` that keeps it alive.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, outside, replaceable, unchecked
from unboxed.layouts.heap import FOREIGN
from unboxed.lib.boundary.core import (
    ValueConverter,
    class_of,
    converter,
    new_reference,
    own,
    release,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.plain import python_list
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context, record
from unboxed.types import NONE, POINTER, Record, Type
from unboxed.types.machine import Address

# Counted for each object, so that dead ones go back to CPython before its own collector minds them.
_OVERHEAD = 16 << 10


def shared_type(cls: type, variant: Type = NONE) -> Record:
    return Record(cls, ("_python", "_owner", "_variant_static"), (POINTER, FOREIGN, variant))


@unchecked
@outside("inert")
def held(cls: Any, python: Address, variant: Known = None) -> Any:
    """Take over a new reference."""
    return record(cls, _python=python, _owner=own(python), _variant_static=variant)


@unchecked
def adopted(cls: Any, python: Address, size: int, variant: Known = None) -> Any:
    """As `held`, for an object of `size` bytes that compiled code has just made."""
    value = held(cls, python, variant)
    charge(size)
    return value


@unchecked
def charge(size: int) -> None:
    """Bring the next collection nearer, for memory that only a collection will free."""
    heap = context()
    heap.allocated += size + _OVERHEAD
    heap.old_size += size  # its owner may well outlive a minor collection
    if heap.allocated >= heap.budget:
        heap.cursor = heap.limit = NULL


class Shared:
    """A base for their models."""

    @replaceable("buffer is")
    def __is__(self: Any, other: Any) -> Any:
        return self._python == other._python

    def __hash__(self: Any) -> Any:
        return bitcast(self._python, int) >> 4


@converter()
class SharedConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        return held(class_of(kind), new_reference(python))

    def export(value: Any) -> Any:
        return new_reference(value._owner._object)

    def is_same(value: Any, python: Address) -> Any:
        return value._python == python


@unchecked
@replaceable("call on numbers")
def call_on_numbers(function: Any, result: Any, numbers: Any, *args: Any) -> Any:
    """`function(list(numbers), *args)` in CPython."""
    items = python_list(numbers)
    result = call_python(function, result, items, *args)
    release(items)
    return result
