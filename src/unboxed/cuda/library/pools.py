"""The walks over a differentiated launch's arguments. `adjoints` says what a pool is for."""

from __future__ import annotations

import array as arrays
from typing import Any

import numpy as np

from unboxed.cuda.arrays import Constant
from unboxed.derivatives.library import marks
from unboxed.derivatives.library.floats import mapped, sort
from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, inlined, unchecked
from unboxed.layouts.heap import DATA_AT, Memory
from unboxed.lib.modules.numpy.dtypes import item_size
from unboxed.lib.modules.numpy.tuples import product
from unboxed.lib.modules.numpy.views import cell, make_array, read, write
from unboxed.lib.modules.numpy.walking import row_distance
from unboxed.passes.autodiff.threads import PLACE_UNIT
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast, cast, exactly
from unboxed.runtime.memory import allocate_items, field, length, offset
from unboxed.runtime.reflection import build, comptime, fatal, pack, type_of, unroll
from unboxed.types import Record
from unboxed.types.machine import Address

_ALIGNMENT = 16

_names = comptime(lambda dtype: dtype.names or ())
_has_floats = comptime(lambda dtype: dtype.kind in "fc" or bool(dtype.names))
_is_unfit = comptime(lambda dtype: dtype.kind == "c" or (dtype.kind == "f" and dtype.itemsize < 4))
_is_record = comptime(lambda kind: isinstance(kind, Record) and kind.cls is not arrays.array)


@inlined
def moved(args: Any) -> Any:
    """The arguments, with those for constant memory as the copies that they are."""
    found: Any = ()
    for value in unroll(args):
        found = pack(*found, value.array.copy() if isinstance(value, Constant) else value)
    return found


class Pool:
    """`runs` are the stretches of the arrays' memory: a start, an end, and where the copy is."""

    def __init__(self, runs: Any, size: int, first: int) -> None:
        self.runs, self.memory = runs, allocate_items(Memory, size)
        #: The place of the pool's first bytes, and the number of places in all.
        self.first, self.places = first, first + size // 4

    def fill(self) -> None:
        for start, end, at in self.runs:
            c.memcpy(offset(self.memory, DATA_AT + at), bitcast(start, Address), end - start)

    def position_of(self, array: Any) -> int:
        address, low, high = bitcast(array._data, int), 0, len(self.runs)
        if not array.size:
            return 0
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.runs[middle][0] <= address else (low, middle)
        return address - self.runs[low][0] + self.runs[low][2]  # type: ignore[no-any-return]

    def view_of(self, memory: Any) -> Any:
        data, dtype = offset(memory, DATA_AT), np.dtype(np.uint8)
        return make_array(memory, data, dtype, (length(memory),), (1,), True, True, False)


def new_pool(spans: Any, first: int) -> Any:
    runs, size = [(0, 0, 0)], _ALIGNMENT
    spans.sort()
    for start, end in spans:
        low, high, at = runs[-1]
        if start > high:
            low, high, at = start, end, size + (start - size) % _ALIGNMENT
            runs.append((low, high, at))
        runs[-1] = low, max(high, end), at
        size = at + max(high, end) - low
    return Pool(runs, size + -size % _ALIGNMENT, first)


@inlined
def _in(memory: Any, at: int, like: Any) -> Any:
    data, dtype, packed = offset(memory, DATA_AT + at), like._dtype_static, like._packed_static
    return make_array(memory, data, dtype, like.shape, like.strides, packed, True, True)


def _part(kind: Any, name: Known, at: int, whole: Any, action: Any, cursor: Any) -> Any:
    return mapped(field(whole, name), action, cursor)


class _Walk:
    def __call__(self, value: float, cursor: Any, at: int) -> Any:
        return value

    def on_array(self, array: Any, cursor: Any) -> Any:
        return array

    def on_special(self, value: Any, cursor: Any) -> Any:
        if sort(value) == "array":
            return self.on_array(value, cursor)
        if sort(value) != "c" and _is_record(type_of(value)):  # a closure or a bound method
            return build(type_of(value), _part, value, self, cursor)
        if cursor.room:
            fatal(
                CompileError,
                "a kernel that is differentiated on a GPU or with `block` cannot be given ctypes "
                "objects, an `array.array`, objects with copy hooks, or a closure over a variable "
                "that is assigned again. Pass numbers and NumPy arrays as arguments.",
            )
        return value


class Gatherer(_Walk):
    """Finds the memory of each array."""

    def __init__(self) -> None:
        self.spans = [(0, 0)]

    def on_array(self, array: Any, cursor: Any) -> Any:
        start = bitcast(array._data, int)
        end = start + array.itemsize
        for axis in unroll(len(array.shape)):
            reach = (array.shape[axis] - 1) * array.strides[axis]
            start, end = start + min(reach, 0), end + max(reach, 0)
        if array.size:
            self.spans.append((start, end))
        return array


class Sender(_Walk):
    """Gives each float's derivative to its place, and makes the copy whose arrays are in a pool."""

    def __init__(self, pool: Any, buffer: Any) -> None:
        self.pool, self.buffer = pool, buffer

    def __call__(self, value: float, cursor: Any, at: int) -> Any:
        marks.send(value, self.buffer, at)
        return marks.graft(value, 0.0)

    def on_array(self, array: Any, cursor: Any) -> Any:
        at = self.pool.position_of(array)
        if array._writeable:  # this changes nothing, but tells the way back that the kernel may
            c.memset(array._data, 0, 0)
        _each_float(array, _send, self.buffer, 4 * self.pool.first + at)
        return _in(self.pool.memory, at, array)


class Receiver(_Walk):
    """Gives each float that the kernel could write the derivative that its place has."""

    def __init__(self, pool: Any, buffer: Any) -> None:
        self.pool, self.buffer = pool, buffer

    def on_array(self, array: Any, cursor: Any) -> Any:
        if array._writeable:
            start = 4 * self.pool.first + self.pool.position_of(array)
            _each_float(array, _receive, self.buffer, start)
        return array


class Mover(_Walk):
    """Copies what a `Sender` made, with its arrays in another pool."""

    def __init__(self, pool: Any, memory: Any, is_twin: bool) -> None:
        self.pool, self.memory, self.is_twin = pool, memory, is_twin

    def __call__(self, value: float, cursor: Any, at: int) -> Any:
        return at * PLACE_UNIT if self.is_twin else value

    def on_array(self, array: Any, cursor: Any) -> Any:
        start = bitcast(offset(self.pool.memory, DATA_AT), int)
        return _in(self.memory, bitcast(array._data, int) - start, array)


@inlined
@unchecked
def _each_float(array: Any, visit: Any, buffer: Any, start: int) -> None:
    """`start` is four times the place of the first item."""
    dtype, names = array._dtype_static, _names(array._dtype_static)
    if not _has_floats(dtype):
        return
    size = item_size(dtype)
    is_unfit = _is_unfit(dtype) or (not len(names) and start % 4 != 0)
    for step in unroll(array.strides):
        is_unfit |= step % (size if len(names) else 4) != 0
    if is_unfit and array.size:
        fatal(
            CompileError,
            "a kernel that is differentiated on a GPU or with `block` cannot be given an array "
            "of complex numbers, or of floats that are not aligned",
        )
    for row in range(product(array.shape[:-1])):
        first = row_distance(array.strides, array.shape, row) if array.ndim else 0
        for at in range(array.shape[-1] if array.ndim else 1):
            distance = first + at * array.strides[-1] if array.ndim else 0
            if len(names):  # as a count of records, which shows that their fields lie apart
                item = cell(array, exactly("mul", distance // size, size))
                for name in unroll(names):
                    _each_float(item[name], visit, buffer, start + _apart(item[name], array))
            elif not _is_unfit(dtype):
                visit(cell(array, distance), buffer, start + distance >> 2)


@inlined
@unchecked
def _apart(inner: Any, whole: Any) -> Any:
    return bitcast(inner._data, int) - bitcast(whole._data, int)


@inlined
def _send(item: Any, buffer: Any, place: int) -> None:
    marks.send(cast(read(item), float), buffer, place)


@inlined
def _receive(item: Any, buffer: Any, place: int) -> None:
    value = read(item)
    real = marks.receive(marks.graft(cast(value, float), 0.0), buffer, place)
    write(item, cast(real, type_of(value)))
