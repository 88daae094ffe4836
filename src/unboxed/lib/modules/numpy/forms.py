"""The memory of a new array ends with that array's *form*: its shape, strides, dtype and rank.

A view may outlive the array that it was taken from, and Python must still find that array as the
view's `base`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import Known, inlined, unchecked
from unboxed.layouts.heap import DATA_AT
from unboxed.lib.boundary.core import new_reference
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import length, load, offset, store
from unboxed.runtime.reflection import comptime, unroll

#: A dtype is noted by NumPy's number for it. A structure has this one, and is noted by its address.
STRUCTURE = np.dtype(np.void).num

_number_of = comptime(lambda dtype: dtype.num)


@inlined
@unchecked
def with_form(size: int, rank: Known) -> Any:
    """How many bytes hold `size` bytes of items, and then a form."""
    return (size + 16 * rank + 15) & -8


@inlined
@unchecked
def _end(memory: Any) -> Any:
    return offset(memory, DATA_AT + length(memory))


@inlined
@unchecked
def noted(array: Any) -> Any:
    """Makes a new array the one that its memory stands for. Its rank may be less than before."""
    memory, words = array._owner, (*array.shape, *array.strides)
    for at in unroll(len(words)):
        store(_end(memory) + 8 * (at - len(words) - 1), words[at], "array form", memory)
    last = _dtype_word(array._dtype_static) << 8 | array._rank_static
    store(_end(memory) + -8, last, "array form", memory)
    return array


@inlined
def _dtype_word(dtype: Any) -> Any:
    """The reference is never dropped, as the memory may outlive the code that made it."""
    if _number_of(dtype) != STRUCTURE or is_isolated():
        return _number_of(dtype)
    return bitcast(new_reference(python_object(dtype)), int)


@unchecked
def form_of(memory: Any) -> Any:
    """The dtype as it was noted, the rank, and where the shape and then the strides lie."""
    last = load(_end(memory) + -8, int, "array form", memory)
    return last >> 8, last & 255, _end(memory) + (-8 - 16 * (last & 255))
