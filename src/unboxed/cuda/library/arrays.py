"""Arrays in each of a GPU's memories, and the atomic operations on their items.

Each starts from a pointer in its own address space, and is then a NumPy array like any other. LLVM
follows the pointer back, so that an access names the space wherever that is certain.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from unboxed.cuda import protocol
from unboxed.cuda.compiler import operations
from unboxed.cuda.library.blocks import place
from unboxed.cuda.library.tasks import InConstants
from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, inlined, intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, integer, static
from unboxed.layouts.heap import DATA_AT, Memory
from unboxed.lib.modules.numpy.casts import stored
from unboxed.lib.modules.numpy.copying import copy_into
from unboxed.lib.modules.numpy.dtypes import item_class, item_size, supported
from unboxed.lib.modules.numpy.views import check_writeable, dense_strides, make_array
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import allocate_items, atomic, cast_space, offset, record
from unboxed.runtime.reflection import comptime, unroll, unsupported
from unboxed.types import INT
from unboxed.types.machine import Address

_DOUBLE = static(float)


@inlined
def _unowned(
    data: Address, dtype: Any, shape: Any, strides: Any, packed: Known, writeable: bool
) -> Any:
    """An array whose memory outlives the kernel. A static object stands in for its owner."""
    return make_array(bitcast("", Memory), data, dtype, shape, strides, packed, writeable, False)


@inlined
def on_device(view: Any) -> Any:
    sample, data = view.sample, bitcast(view.address, Address)
    dtype, packed = sample._dtype_static, sample._packed_static
    return _unowned(data, dtype, view.shape, view.strides, packed, view.writeable)


@inlined
def in_constants(array: Any, start: int) -> Any:
    """What stands for an array in constant memory, and where the next one can start."""
    if not isinstance(array, np.ndarray):
        raise TypeError("`cuda.constant` takes a NumPy array")
    end = start + (array.nbytes + 15 & -16)
    if end > protocol.MOST_CONSTANT_BYTES:
        raise ValueError("the constant arrays of a launch can take at most 65536 bytes")
    return record(InConstants, dtype_static=array.dtype, start=start, shape=array.shape), end


@inlined
def from_constants(held: Any, constants: Address) -> Any:
    strides = dense_strides(held.shape, item_size(held.dtype_static))
    return _unowned(constants + held.start, held.dtype_static, held.shape, strides, True, False)


def gather_constants(task: Any, args: Any, size: int) -> Any:
    """The bytes of the launch's constant memory."""
    memory: Any = np.zeros(size, np.uint8)
    for at in unroll(len(args)):
        if isinstance(task.args[at], InConstants):
            copy_into(from_constants(task.args[at], memory._data), args[at].array)
    return memory


def _described(t: Translator, shape: Value, dtype: Value) -> tuple[Value, Value, int]:
    """A shape and a dtype that must be constants, and the bytes that they take."""
    given, kind = t.known(shape), supported(t.known(dtype))
    extents = given if isinstance(given, tuple) else (given,)
    if not all(isinstance(extent, int | np.integer) and extent >= 0 for extent in extents):
        raise CompileError(f"{given!r} is not the shape of an array", "pass constant ints.")
    extents = tuple(map(int, extents))
    return t.constant(extents), static(kind), math.prod(extents) * kind.itemsize


@intrinsic
def shared(t: Translator, shape: Value, dtype: Value = _DOUBLE) -> Value:
    shape, dtype, size = _described(t, shape, dtype)
    start = t.emit(operations.SHARED_AT, INT, attr=(id(t.node), str(t.known(dtype)), size))
    return t.call(static(_shared_array), [start, shape, dtype])


@inlined
def _shared_array(start: int, shape: Any, dtype: Any) -> Any:
    data = cast_space(offset(place().shared, start), 0)
    return _unowned(data, dtype, shape, dense_strides(shape, item_size(dtype)), True, True)


@intrinsic
def local(t: Translator, shape: Value, dtype: Value = _DOUBLE) -> Value:
    shape, dtype, size = _described(t, shape, dtype)
    if size > protocol.MOST_LOCAL_BYTES:
        raise CompileError(
            f"this array takes {size} bytes, and a thread has {protocol.MOST_LOCAL_BYTES}",
            "give each thread a row of an array that is made before the launch.",
        )
    return t.call(static(_local_array), [integer(size), shape, dtype])


@inlined
def _local_array(size: int, shape: Any, dtype: Any) -> Any:
    """Its size is fixed, so in a kernel it goes on the stack."""
    memory = allocate_items(Memory, size)
    data = offset(memory, DATA_AT)
    c.memset(data, 0, size)
    strides = dense_strides(shape, item_size(dtype))
    return make_array(memory, data, dtype, shape, strides, True, True, False)


@inlined
@unchecked
def _item_of(array: Any, index: Any, kinds: Known) -> Any:
    """One item as a view, if it is of a kind that an atomic operation takes."""
    if not isinstance(array, np.ndarray):
        unsupported("an atomic operation on a {}, and not on a NumPy array,", array)
    dtype = array._dtype_static
    if not _is_one_of(dtype, kinds):
        unsupported("this atomic operation on an array of {}", dtype)
    check_writeable(array)
    item = array[(*index, ...) if isinstance(index, tuple) else (index, ...)]
    if item._rank_static:
        raise IndexError("an atomic operation needs an int for each axis of the array")
    if bitcast(item._data, int) & item_size(dtype) - 1:
        raise ValueError("an atomic operation needs an item that is aligned")
    return item


_is_one_of = comptime(lambda dtype, kinds: dtype.kind in kinds and dtype.itemsize >= 4)


def _atomic(how: str, kinds: str) -> Any:
    @inlined
    def operation(array: Any, index: Any, value: Any) -> Any:
        item = _item_of(array, index, kinds)
        new = stored(value, item_class(item._dtype_static))
        return atomic(how, item._data, new, owner=item._owner, relaxed=True)

    operation.__qualname__ = f"atomic_{how}"
    return operation


atomic_add, atomic_min, atomic_max, atomic_exchange = (
    _atomic(how, "iuf") for how in ("add", "min", "max", "exchange")
)
atomic_and, atomic_or, atomic_xor = (_atomic(how, "iu") for how in ("and", "or", "xor"))


@inlined
def atomic_compare_exchange(array: Any, index: Any, expected: Any, value: Any) -> Any:
    item = _item_of(array, index, "iuf")
    cls = item_class(item._dtype_static)
    both = stored(expected, cls), stored(value, cls)
    return atomic("compare_exchange", item._data, *both, owner=item._owner, relaxed=True)
