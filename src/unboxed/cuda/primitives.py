"""What a kernel can ask of its block and its warp, and the atomic operations.

Compiled code replaces each of these. The atomic ones and `local` work in plain Python as well.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

_Number = TypeVar("_Number")


def _needs_block(name: str) -> NoReturn:
    raise RuntimeError(f"`cuda.{name}` works only in a kernel that is launched with `block=`")


def thread_index(axis: int | None = None) -> int:
    """This thread's place in its block: along an axis, or counted in C order."""
    _needs_block("thread_index")


def block_index(axis: int | None = None) -> int:
    """This block's place in the grid: along an axis, or counted in C order."""
    _needs_block("block_index")


def block_size(axis: int | None = None) -> int:
    """The threads of a block: along an axis, or in all."""
    _needs_block("block_size")


def lane_index() -> int:
    """This thread's place in its warp, which is 32 consecutive threads of a block."""
    return thread_index() % 32


def barrier() -> None:
    """Wait until each thread of the block has reached a barrier, or has ended."""
    _needs_block("barrier")


def shared(shape: int | tuple[int, ...], dtype: Any = float) -> Any:
    """The block's array for this place in the source. It starts as zeros."""
    _needs_block("shared")


def local(shape: int | tuple[int, ...], dtype: Any = float) -> Any:
    """A new array of zeros on the thread's stack."""
    import numpy as np

    return np.zeros(shape, dtype)


def shuffle(value: _Number, lane: int) -> _Number:
    """What another lane of the warp passed. If there is none, or it has ended, `value` itself."""
    _needs_block("shuffle")


def shuffle_down(value: _Number, distance: int) -> _Number:
    """`shuffle` from the lane that is `distance` higher."""
    return shuffle(value, lane_index() + distance)


def shuffle_up(value: _Number, distance: int) -> _Number:
    """`shuffle` from the lane that is `distance` lower."""
    return shuffle(value, lane_index() - distance)


def shuffle_xor(value: _Number, mask: int) -> _Number:
    """`shuffle` from the lane whose number differs in the bits of `mask`."""
    return shuffle(value, lane_index() ^ mask)


def _update(array: Any, index: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    old = array[index]
    array[index] = combine(old, array.dtype.type(value))
    return old


def atomic_add(array: Any, index: Any, value: Any) -> Any:
    """Add to one item in a single step, and give what it was."""
    return _update(array, index, value, operator.add)


def atomic_min(array: Any, index: Any, value: Any) -> Any:
    """Lower one item to `value` in a single step, and give what it was. A NaN is passed over."""
    return _update(array, index, value, lambda old, new: new if new < old or old != old else old)


def atomic_max(array: Any, index: Any, value: Any) -> Any:
    """Raise one item to `value` in a single step, and give what it was. A NaN is passed over."""
    return _update(array, index, value, lambda old, new: new if new > old or old != old else old)


def atomic_and(array: Any, index: Any, value: Any) -> Any:
    """`&=` on one item in a single step, which gives what it was."""
    return _update(array, index, value, operator.and_)


def atomic_or(array: Any, index: Any, value: Any) -> Any:
    """`|=` on one item in a single step, which gives what it was."""
    return _update(array, index, value, operator.or_)


def atomic_xor(array: Any, index: Any, value: Any) -> Any:
    """`^=` on one item in a single step, which gives what it was."""
    return _update(array, index, value, operator.xor)


def atomic_exchange(array: Any, index: Any, value: Any) -> Any:
    """Set one item in a single step, and give what it was."""
    return _update(array, index, value, lambda old, new: new)


def atomic_compare_exchange(array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Set one item if it has the bits of `expected`, in a single step, and give what it was."""
    bits = array.dtype.type(expected).tobytes()
    return _update(array, index, value, lambda old, new: new if old.tobytes() == bits else old)
