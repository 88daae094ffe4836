"""NumPy arrays at a built library's boundary: a pointer to items in C order, and then the shape.

They are copied, since the library may keep an array for longer than C keeps its memory.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import unchecked
from unboxed.lib.modules.numpy.views import is_contiguous, new_array
from unboxed.runtime import c
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import NULL, keep, load, store
from unboxed.runtime.reflection import comptime, pack, unroll
from unboxed.runtime.stacks import WORD
from unboxed.standalone.state import result_memory
from unboxed.types.machine import Address

_dtype = comptime(lambda shape: np.dtype(shape.cls))
_rank = comptime(lambda shape: len(shape.offsets) - 1)


@unchecked
def read_ndarray(shape: Any, address: Address) -> Any:
    extents: Any = ()
    for axis in unroll(_rank(shape)):
        extents = pack(*extents, load(address + WORD * (axis + 1), int))
    array, start = new_array(extents, _dtype(shape)), load(address, Address)
    if array.nbytes:
        if start == NULL:
            raise ValueError("an array has a null pointer")
        c.memcpy(array._data, start, array.nbytes)
    return array


@unchecked
def write_ndarray(shape: Any, address: Address, value: Any) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    if value.ndim != _rank(shape) or value.dtype != _dtype(shape):
        return False
    store(address, result_memory(value.nbytes))
    write_back_ndarray(load(address, Address), value if is_contiguous(value) else value.copy())
    for axis in unroll(_rank(shape)):
        store(address + WORD * (axis + 1), value.shape[axis])
    return True


@unchecked
def write_back_ndarray(start: Address, array: Any) -> None:
    """What has not changed is not written, so C may pass memory that is read-only."""
    if array.nbytes and cast(c.memcmp(start, array._data, array.nbytes), int):
        c.memcpy(start, array._data, array.nbytes)
    keep(array)
