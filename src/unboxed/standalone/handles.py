"""The objects that C holds. A handle is its place among the pinned objects, from one, under a count
of that place's uses."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import outlined, unchecked
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context
from unboxed.runtime.stacks import has_room, peek, pop, push_in_room, put
from unboxed.standalone.state import state_of
from unboxed.types.machine import Address

_PLACE_BITS = 32
_PLACE = (1 << _PLACE_BITS) - 1


@outlined
@unchecked
def object_of(handle: int) -> Any:
    """Null unless the handle is live."""
    place, handles = (handle & _PLACE) - 1, state_of(context()).handles
    is_latest = 0 <= place < handles.size and bitcast(peek(handles, place), int) == handle
    return peek(context().pinned, place) if is_latest else NULL


@outlined
@unchecked
def new_handle(target: Address) -> Any:
    state, pinned = state_of(context()), context().pinned
    if state.free_handles.size == 0:
        pin(target)
        put(state.handles, pinned.size - 1, bitcast(pinned.size, Address))
        return pinned.size
    place = bitcast(pop(state.free_handles), int)
    handle = bitcast(peek(state.handles, place), int) + (1 << _PLACE_BITS)
    put(pinned, place, target)
    put(state.handles, place, bitcast(handle, Address))
    return handle


@outlined
@unchecked
def pin(target: Address) -> None:
    """Keep an object alive in a new place, which no handle names. Its release needs no room."""
    state, pinned = state_of(context()), context().pinned
    can_release = has_room(state.free_handles, pinned.size + 1 - state.free_handles.size)
    if not (can_release and has_room(pinned, 1) and has_room(state.handles, 1)):
        raise MemoryError("there is no memory for another handle")
    push_in_room(pinned, target)
    push_in_room(state.handles, NULL)


@unchecked
def release_handle(handle: int) -> None:
    if object_of(handle) != NULL:
        place = (handle & _PLACE) - 1
        put(context().pinned, place, NULL)
        push_in_room(state_of(context()).free_handles, bitcast(place, Address))
