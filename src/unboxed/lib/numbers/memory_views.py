"""A `memoryview` that comes from Python. It has one dimension, and is shared and never copied."""

from __future__ import annotations

import operator
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import implements, inlined, model, observer_for
from unboxed.lib.boundary.core import class_at, converter, new_reference
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.containers.ranges import Sequence
from unboxed.lib.numbers.buffers import (
    CODES,
    REGION,
    code_in,
    encoded,
    item_size,
    number_of,
    python_slice,
    read_item,
)
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.shared import Shared, SharedConverter, adopted, held, shared_type
from unboxed.lib.text.views import exports_buffer
from unboxed.runtime import machine
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import position
from unboxed.runtime.memory import NULL, load, store
from unboxed.runtime.reflection import unsupported
from unboxed.runtime.stacks import load_int
from unboxed.types import Static, Type
from unboxed.types.machine import I32, U8, Address

# CPython's fields. Those from the data on are its `Py_buffer`.
_FLAGS_AT, _DATA_AT, _READ_ONLY_AT, _RANK_AT = 40, 56, 88, 92
_FORMAT_AT, _SHAPE_AT, _STRIDES_AT, _SUBOFFSETS_AT = 96, 104, 112, 120
_RELEASED = 1


@observer_for(memoryview)
def _observe(observer: Observer, view: Any, place: Place) -> Type:
    try:
        is_plain = view.ndim == 1 and view.format in tuple(CODES) and not view.suboffsets
    except ValueError:
        raise CompileError("this `memoryview` has been released", "pass an open one.") from None
    if not is_plain:
        raise CompileError(
            "only a `memoryview` of plain numbers in one dimension is supported",
            "pass `numpy.asarray(view)`, which shares its memory.",
        )
    return shared_type(memoryview, Static(view.format))


def _is_released(python: Address) -> Any:
    return load_int(python + _FLAGS_AT, I32) & _RELEASED != 0


@converter(memoryview)
class ViewConverter(SharedConverter):
    def accepts(kind: Any, python: Address) -> Any:
        if class_at(python) != python_object(memoryview) or _is_released(python):
            return False
        code = load(python + _FORMAT_AT, Address)
        if load_int(python + _RANK_AT, I32) != 1 or load(python + _SUBOFFSETS_AT, Address) != NULL:
            return False
        return load_int(code, U8) == number_of(code_in(kind)) and load_int(code + 1, U8) == 0

    def load(kind: Any, python: Address) -> Any:
        return held(memoryview, new_reference(python), code_in(kind))


@inlined
def _pointer(view: Any, at: int) -> Any:
    """Python may release the view whenever it runs, so every use checks."""
    if _is_released(view._python):
        raise ValueError("operation forbidden on released memoryview object")
    return load(view._python + at, Address, "array fields", view._owner)


def _first(view: Any, at: int) -> Any:
    return load(_pointer(view, at), int, "array fields", view._owner)


@inlined
def item_address(view: Any, at: int) -> Any:
    return _pointer(view, _DATA_AT) + machine.mul(at, _first(view, _STRIDES_AT))


def _position(view: Any, index: Any) -> Any:
    if isinstance(index, tuple | type(...)):
        unsupported("indexing a `memoryview` with {}", index)
    return position(as_index(index), len(view), "index out of bounds on dimension 1")


@model(memoryview)
class ViewMethods(Sequence, Shared):
    format = property(lambda self: self._variant_static)
    itemsize = property(lambda self: item_size(self._variant_static))
    readonly = property(lambda self: load_int(self._python + _READ_ONLY_AT, I32) != 0)
    shape = property(lambda self: (len(self),))

    def __len__(self: Any) -> Any:
        return _first(self, _SHAPE_AT)

    def __hash__(self: Any) -> Any:
        return unsupported("hashing a `memoryview`")

    @inlined
    def __item__(self: Any, at: int) -> Any:
        return read_item(self._variant_static, item_address(self, at), self._owner)

    def __getitem__(self: Any, index: Any) -> Any:
        if not isinstance(index, slice):
            return self.__item__(_position(self, index))
        part = call_python(operator.getitem, Address, self, python_slice(index))
        return adopted(memoryview, part, 0, self._variant_static)

    def __setitem__(self: Any, index: Any, item: Any) -> None:
        if isinstance(index, slice):
            unsupported("assigning to a slice of a `memoryview`")
        if self.readonly:
            raise TypeError("cannot modify read-only memory")
        at = _position(self, index)
        stored = encoded(self._variant_static, item, ValueError)
        store(item_address(self, at), stored, REGION, self._owner)

    def tolist(self: Any) -> Any:
        return list(self)

    def tobytes(self: Any) -> Any:
        return call_python(bytes, bytes, self)

    __bytes__ = tobytes

    def __eq__(self: Any, other: Any) -> Any:
        if isinstance(other, bytes | memoryview):
            return call_python(operator.eq, bool, self, other)
        if exports_buffer(type(other)) or isinstance(other, bytearray):
            unsupported("comparing a `memoryview` with a {}", other)
        return NotImplemented


@implements(memoryview)
def new_view(source: Any, /) -> Any:
    if not isinstance(source, bytes | memoryview):  # the view would die late, and bar resizing
        unsupported("making a `memoryview` of a {}", source)
    code = "B" if isinstance(source, bytes) else source.format
    return adopted(memoryview, call_python(memoryview, Address, source), len(source), code)
