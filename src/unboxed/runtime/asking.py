"""Questions for NumPy that only its own code can answer. This runs in the interpreter."""

from __future__ import annotations

import ctypes
import sys
from typing import Any


def signs_after(function: Any, method: str, options: tuple[Any, ...], *operands: Any) -> bytes:
    """The sign of each item of a result, in C order. A tuple among the operands is an array."""
    np = sys.modules["numpy"]
    given = [_array_at(*operand) if type(operand) is tuple else operand for operand in operands]
    with np.errstate(all="ignore"):
        return bytes(np.signbit(getattr(function, method)(*given, *options)).tobytes())


def _array_at(address: int, dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    before, size = -sum(min(r, 0) for r in reaches), sum(map(abs, reaches)) + dtype.itemsize
    memory = (ctypes.c_char * size).from_address(address - before)
    return sys.modules["numpy"].ndarray(shape, dtype, memory, before, strides)


def as_window(view: Any, is_whole: bool) -> Any:
    """A sliding window, or a view of one, has a private object of NumPy's among its bases."""
    window = sys.modules["numpy"].lib.stride_tricks.as_strided(view, writeable=False)
    window.base.base = view.base
    return window if is_whole else window[...]
