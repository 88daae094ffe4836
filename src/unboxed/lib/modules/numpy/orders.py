"""The order in memory of a copy, or of arrays that are joined: their axes sorted by stride.

Unlike in a ufunc, a stride of zero counts here, as the shortest. A *ballot* has a bit for each pair
of axes, in two ints: whether some array has the later axis inside, and whether any has an opinion.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, inlined, outlined, unchecked
from unboxed.lib.modules.numpy.dtypes import item_size
from unboxed.lib.modules.numpy.tuples import inserted
from unboxed.lib.modules.numpy.views import dense_strides, new_strided
from unboxed.lib.modules.numpy.walking import strides_in_order
from unboxed.runtime.machine import cast, llvm, select
from unboxed.runtime.reflection import unroll, unsupported

NO_VOTES = 0, 0
_HIGHEST_RANK = 11


@inlined
@unchecked
def _pair(earlier: int, later: int) -> Any:
    return later * (later - 1) // 2 + earlier


@unchecked
def voted(ballot: Any, shape: Any, strides: Any) -> Any:
    if len(shape) > _HIGHEST_RANK:
        unsupported("copying an array of rank {}", len(shape))
    inside, heard = ballot
    for later in unroll(len(shape)):
        for earlier in unroll(later):
            bit = cast((shape[earlier] != 1) & (shape[later] != 1), int) << _pair(earlier, later)
            is_inside = llvm("abs", strides[later]) <= llvm("abs", strides[earlier])
            inside, heard = inside | select(is_inside, bit, 0), heard | bit
    return inside, heard


@outlined
@unchecked
def _elected(shape: Any, size: int, ballot: Any, packed: bool) -> Any:
    """An axis moves outwards until some array objects."""
    order: Any = (0,)
    for done in unroll(len(shape) - 1):
        axis, place, settled = done + 1, done + 1, False
        for back in unroll(len(order)):
            pair = _pair(order[done - back], axis)
            settled |= ballot[0] >> pair & 1 != 0
            place = select((ballot[1] >> pair & 1 != 0) & (not settled), done - back, place)
        order = inserted(order, place, axis)
    return strides_in_order(shape, size, order, packed)


@inlined
def is_settled(rank: Known, packed: Known) -> Any:
    return rank < 2 or (rank == 2 and packed)


@inlined
def new_elected(shape: Any, dtype: Any, ballot: Any, packed: Known) -> Any:
    if is_settled(len(shape), packed):
        return new_strided(shape, dtype, dense_strides(shape, item_size(dtype)), True)
    return new_strided(shape, dtype, _elected(shape, item_size(dtype), ballot, packed), packed)


@inlined
def strides_of_copy(array: Any, dtype: Any) -> Any:
    if is_settled(array._rank_static, array._packed_static):
        return dense_strides(array.shape, item_size(dtype))
    ballot = voted(NO_VOTES, array.shape, array.strides)
    return _elected(array.shape, item_size(dtype), ballot, array._packed_static)


def room_for_copy(array: Any, dtype: Any) -> Any:
    packed = array._rank_static < 2 or array._packed_static
    return new_strided(array.shape, dtype, strides_of_copy(array, dtype), packed)
