"""`array.array`. Every one is a real Python array, whose items compiled code uses in place, so one
from Python is shared and never copied. The type code must be a constant, and not one of text."""

from __future__ import annotations

import array
import operator
import sys
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import (
    Known,
    implements,
    inlined,
    model,
    observer_for,
    outlined,
    replaceable,
)
from unboxed.lib.boundary.core import class_at, converter, new_reference
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.containers.ranges import Sequence
from unboxed.lib.iteration import same_or_equal
from unboxed.lib.numbers.buffers import (
    CODES,
    REGION,
    code_in,
    encoded,
    holds_floats,
    item_size,
    number_of,
    python_slice,
    read_item,
)
from unboxed.lib.numbers.floats import as_float
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.operators import COMPARISONS, define_operators
from unboxed.lib.numbers.shared import Shared, SharedConverter, adopted, charge, held, shared_type
from unboxed.runtime import c, machine
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import cast, position
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.reflection import comptime, is_known, type_error, unsupported
from unboxed.types import Static, Type
from unboxed.types.machine import U8, Address

# CPython's fields. The description of the items starts with their type code.
_ITEMS_AT, _ROOM_AT, _DESCRIPTION_AT, _EXPORTS_AT = (c.SIZE_AT + 8 * n for n in (1, 2, 3, 5))
_reallocate = c.extern("PyMem_Realloc", Address)


_is_code = comptime(lambda code: code in tuple(CODES))
_is_text_code = comptime(lambda code: code in tuple(array.typecodes))


@observer_for(array.array)
def _observe(observer: Observer, items: Any, place: Place) -> Type:
    if items.typecode not in CODES:
        raise CompileError("an array of characters is not supported", "pass a string or a list.")
    return shared_type(array.array, Static(items.typecode))


@converter(array.array)
class ArrayConverter(SharedConverter):
    def accepts(kind: Any, python: Address) -> Any:
        if class_at(python) != python_object(array.array):
            return False
        code = load(load(python + _DESCRIPTION_AT, Address), U8)
        return cast(code, int) == number_of(code_in(kind))

    def load(kind: Any, python: Address) -> Any:
        return held(array.array, new_reference(python), code_in(kind))


def _field(items: Any, at: int, kind: Any) -> Any:
    return load(items._python + at, kind, "array fields", items._owner)


def _set_field(items: Any, at: int, value: Any) -> None:
    store(items._python + at, value, "array fields", items._owner)


def item_address(items: Any, at: int) -> Any:
    return _field(items, _ITEMS_AT, Address) + machine.mul(at, items.itemsize)


def _made(code: Known, function: Any, *args: Any) -> Any:
    """The array that a function of CPython returns."""
    python = call_python(function, Address, *args)
    return adopted(array.array, python, load(python + c.SIZE_AT, int) * item_size(code), code)


@implements(array.array)
def new_array(typecode: Known, initializer: Any = (), /) -> Any:
    if not isinstance(typecode, str):
        type_error("array() argument 1 must be a unicode character, not {}", typecode)
    if not is_known(typecode) or (_is_text_code(typecode) and not _is_code(typecode)):
        unsupported("an array whose type code is not a constant one for numbers")
    if not _is_code(typecode):
        return _made("b", array.array, typecode)  # which raises CPython's error
    if isinstance(initializer, (str, bytes, array.array)):
        return _made(typecode, array.array, typecode, initializer)
    if isinstance(initializer, bytearray):
        return _made(typecode, array.array, typecode, bytes(initializer))
    return _filled(typecode, initializer)


@replaceable("new array.array")
def _filled(typecode: Known, initializer: Any) -> Any:
    items = _made(typecode, array.array, python_object(typecode))
    items.extend(initializer)
    return items


def _in_cpython(name: str, result: Any) -> Any:
    method = getattr(array.array, name)
    return lambda self, *args: call_python(method, result, self, *args)


_insert = _in_cpython("insert", None)
_extend = _in_cpython("extend", None)


@model(array.array)
class ArrayMethods(Sequence, Shared):
    __hash__ = None  # type: ignore[assignment]
    reverse, byteswap = _in_cpython("reverse", None), _in_cpython("byteswap", None)
    tobytes, frombytes = _in_cpython("tobytes", bytes), _in_cpython("frombytes", None)
    __repr__ = _in_cpython("__repr__", str)

    @property
    def typecode(self: Any) -> Any:
        return self._variant_static

    @property
    def itemsize(self: Any) -> Any:
        return item_size(self._variant_static)

    def __len__(self: Any) -> Any:
        return _field(self, c.SIZE_AT, int)

    @inlined
    def __item__(self: Any, at: int) -> Any:
        return read_item(self._variant_static, item_address(self, at), self._owner)

    def __getitem__(self: Any, index: Any) -> Any:
        if isinstance(index, slice):
            return _made(self._variant_static, operator.getitem, self, python_slice(index))
        return self.__item__(position(as_index(index), len(self), "array index out of range"))

    def __setitem__(self: Any, index: Any, item: Any) -> None:
        if isinstance(index, slice):
            if not isinstance(item, array.array):
                type_error("can only assign array (not {}) to array slice", item)
            call_python(operator.setitem, None, self, python_slice(index), item)
            return
        at = position(as_index(index), len(self), "array assignment index out of range")
        stored = encoded(self._variant_static, item)
        if not isinstance(item, (int, float)):  # converting it may have run the user's code
            at = position(at, len(self), "array assignment index out of range")
        store(item_address(self, at), stored, REGION, self._owner)

    def __delitem__(self: Any, index: Any) -> None:
        where = python_slice(index) if isinstance(index, slice) else as_index(index)
        call_python(operator.delitem, None, self, where)

    def append(self: Any, item: Any, /) -> None:
        stored, size = encoded(self._variant_static, item), len(self)
        if size == _field(self, _ROOM_AT, int) or _field(self, _EXPORTS_AT, int):
            _make_room(self)
        _set_field(self, c.SIZE_AT, size + 1)
        store(item_address(self, size), stored, REGION, self._owner)

    def extend(self: Any, iterable: Any, /) -> None:
        if isinstance(iterable, array.array):
            _extend(self, iterable)
        else:
            for item in iterable:
                self.append(item)

    def fromlist(self: Any, items: Any, /) -> None:
        if not isinstance(items, list):
            raise TypeError("arg must be list")
        self.extend(array.array(self._variant_static, items))  # all of them, or none

    def buffer_info(self: Any) -> Any:
        return machine.bitcast(_field(self, _ITEMS_AT, Address), int), len(self)

    def insert(self: Any, index: Any, item: Any, /) -> None:
        at = as_index(index)
        _insert(self, at, as_float(item) if holds_floats(self._variant_static) else as_index(item))

    def pop(self: Any, index: Any = -1, /) -> Any:
        at = position(as_index(index), len(self), "pop index out of range")
        item = self.__item__(at)
        if at == len(self) - 1 and not _field(self, _EXPORTS_AT, int):
            _set_field(self, c.SIZE_AT, at)
        else:
            del self[at]
        return item

    def clear(self: Any) -> None:
        del self[:]

    def remove(self: Any, item: Any, /) -> None:
        del self[self.index(item)]

    def index(self: Any, item: Any, start: Any = 0, stop: Any = sys.maxsize, /) -> Any:
        at, end = as_index(start), as_index(stop)
        at, end = max(at + len(self), 0) if at < 0 else at, end + len(self) if end < 0 else end
        while at < min(end, len(self)):
            if same_or_equal(self.__item__(at), item):
                return at
            at += 1
        raise ValueError("array.index(x): x not in array")

    def count(self: Any, item: Any, /) -> Any:
        return operator.countOf(self, item)

    def __contains__(self: Any, item: Any) -> Any:
        return any(same_or_equal(other, item) for other in self)

    def tolist(self: Any) -> Any:
        return list(self)

    def __copy__(self: Any) -> Any:
        return self[:]

    def __add__(self: Any, other: Any) -> Any:
        if not isinstance(other, array.array):
            return NotImplemented
        return _made(self._variant_static, operator.add, self, other)

    def __iadd__(self: Any, other: Any) -> Any:
        if not isinstance(other, array.array):
            return NotImplemented
        _extend(self, other)
        return self

    def __mul__(self: Any, count: Any) -> Any:
        return _made(self._variant_static, operator.mul, self, as_index(count))

    __rmul__ = __mul__

    def __imul__(self: Any, count: Any) -> Any:
        return _made(self._variant_static, operator.imul, self, as_index(count))


@outlined
def _make_room(items: Any) -> None:
    """For at least one more item, with the allocator that CPython's arrays use."""
    if _field(items, _EXPORTS_AT, int):
        raise BufferError("cannot resize an array that is exporting buffers")
    room = len(items) + len(items) // 4 + 8
    larger = _reallocate(_field(items, _ITEMS_AT, Address), room * items.itemsize)
    if larger == NULL:
        raise MemoryError
    charge((room - len(items)) * items.itemsize)
    _set_field(items, _ITEMS_AT, larger)
    _set_field(items, _ROOM_AT, room)


def _comparison(how: str) -> Any:
    function = getattr(operator, how)
    return lambda a, b: call_python(function, bool, a, b)


define_operators(
    ArrayMethods,
    lambda other: isinstance(other, array.array),
    {how: _comparison(how) for how in COMPARISONS},
)
