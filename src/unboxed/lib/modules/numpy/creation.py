"""Making arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, implements, model
from unboxed.layouts.heap import Memory
from unboxed.lib.modules.numpy.arrays import as_dtype, copy_into, item_size, view
from unboxed.lib.modules.numpy.scalars import CLASSES
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime import c
from unboxed.runtime.machine import overflows
from unboxed.runtime.memory import allocate_items, length, offset
from unboxed.runtime.reflection import comptime, is_fixed, pack, unroll, unsupported

# The bytes of a `Memory` follow its length.
DATA_AT = 8

_is_supported = comptime(lambda dtype: dtype.type in CLASSES and dtype.isnative)


@implements(np.empty)
def empty(shape: Any, dtype: Known = float) -> Any:
    kind = as_dtype(dtype)
    if not _is_supported(kind):
        unsupported("an array of dtype {}", kind)
    given = shape if isinstance(shape, (tuple, list)) else (shape,)
    if not is_fixed(given):
        unsupported("a shape whose length is not known when compiling")
    extents: Any = ()
    strides: Any = ()
    size, step = item_size(kind), item_size(kind)
    for axis in unroll(len(given)):
        extent = as_index(given[-1 - axis])
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
        if overflows("mul", step, extent):
            raise ValueError("array is too big")
        extents, strides = pack(extent, *extents), pack(step, *strides)
        size, step = size * extent, step * max(extent, 1)
    memory = allocate_items(Memory, size)
    return view(memory, offset(memory, DATA_AT), kind, extents, strides, len(given) > 0, True)


@implements(np.zeros)
def zeros(shape: Any, dtype: Known = float) -> Any:
    array = empty(shape, dtype)
    c.memset(array._data, 0, length(array._owner))
    return array


@model(np.ndarray)
class ArrayCopying:
    def copy(self: Any) -> Any:
        result = empty(self.shape, self._dtype_static)
        copy_into(result, self)
        return result
