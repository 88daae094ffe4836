"""The tape's memory, and the shadows that it keeps. Generated code calls these by name."""

from __future__ import annotations

from typing import Any

from unboxed.derivatives.buffers import whole_buffer
from unboxed.derivatives.library.extents import view_of_buffer
from unboxed.derivatives.library.marks import hold
from unboxed.derivatives.library.tables import TABLE, enter, entry_of, mixed, new_table, value_at
from unboxed.frontend.registry import cold, inlined, outlined, unchecked
from unboxed.layouts.heap import DATA_AT, Memory
from unboxed.layouts.shadows import ANY, ORIGIN_AT, TANGENTS_AT, TAPE
from unboxed.layouts.target import CACHE_LINE
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast, llvm, prefetch
from unboxed.runtime.memory import (
    NULL,
    allocate,
    allocate_items,
    length,
    offset,
    store,
)
from unboxed.types.machine import Address

# Chunks grow to a size of which the collector keeps many between calls, so their pages stay mapped.
_FIRST_CHUNK, _LARGEST_CHUNK = 1 << 9, 4 << 20
_MOST_FRAMES = 1 << 47  # which cannot be allocated, and whose size cannot wrap
_AHEAD = 4096


def new_tape(room: int = _FIRST_CHUNK) -> Any:
    chunk = allocate_items(Memory, room)
    tape = allocate(
        TAPE,
        chunk=chunk,
        used=0,
        size=0,
        held=None,
        shadows=None,
        recorded=0,
        frame=NULL,
        frame_owner=chunk,
        roots=None,
        shadow_roots=None,
        displaced=None,
        targets=None,
    )
    forget_recent(tape)
    return tape


@inlined
def forget_recent(tape: Any) -> None:
    tape.recent0 = tape.recent1 = tape.recent2 = tape.recent3 = 0


@unchecked
def size_of_tape(tape: Any) -> Any:
    return tape.size + tape.used


@inlined
@unchecked
def take(tape: Any, count: int, size: int) -> Any:
    """Room for some frames, and its owner."""
    wanted = llvm("umin", count, _MOST_FRAMES) * size + 7 & -8
    if wanted > length(tape.chunk) - tape.used:
        _add_chunk(tape, wanted)
    start = tape.used
    tape.used = start + wanted
    return offset(tape.chunk, DATA_AT + start), tape.chunk


@inlined
@unchecked
def fetch_frames(frames: Any, size: int, direction: int) -> None:
    """Ask the cache for as much of the tape as these frames take, but further on. It is far
    larger than the cache, and is used in bursts that a processor does not foresee."""
    start = bitcast(bitcast(frames, int) + direction * _AHEAD, Address)
    prefetch(start)
    if size > CACHE_LINE:
        _fetch_rest(start, size)


@outlined
@unchecked
def _fetch_rest(start: Address, size: int) -> None:
    for at in range(CACHE_LINE, min(size, _AHEAD), CACHE_LINE):
        prefetch(start + at)


@cold
@unchecked
def _add_chunk(tape: Any, wanted: int) -> None:
    hold(tape, bitcast(tape.chunk, ANY))
    tape.chunk = allocate_items(Memory, max(wanted, min(8 * length(tape.chunk), _LARGEST_CHUNK)))
    tape.size, tape.used = size_of_tape(tape), 0


@unchecked
def zeroed(size: int) -> Any:
    memory = allocate_items(Memory, size)
    c.memset(offset(memory, DATA_AT), 0, size)
    return memory


@inlined
@unchecked
def shadow_memory(tape: Any, size: int) -> Any:
    if size > 1 << 12:  # the tape will probably keep it, and its original
        tape.size += 2 * size
    return zeroed(TANGENTS_AT - DATA_AT + size)


@outlined
@unchecked
def find_shadow(tape: Any, pointer: Any) -> Any:
    return _shadow_under(tape, bitcast(pointer, int))


@unchecked
def _shadow_under(tape: Any, key: int) -> Any:
    if tape.shadows is None:
        tape.shadows = bitcast(new_table(), ANY)
    table = bitcast(tape.shadows, TABLE)
    entry = entry_of(table, key)
    return value_at(table, entry) if entry >= 0 else None


@outlined
@unchecked
def add_shadow(tape: Any, pointer: Any, shadow: Any) -> None:
    enter(bitcast(tape.shadows, TABLE), bitcast(pointer, int), pointer, shadow)


@cold
@unchecked
def shadow_foreign(tape: Any, foreign: Any, spread: int) -> Any:
    """The shadow of memory that Python owns, which all its views share, and whether it is new."""
    start, size = span_of_buffer(foreign._object)
    key = mixed(start, size)
    known = _shadow_under(tape, key)
    if known is not None:
        return bitcast(known, Memory), False
    shadow = shadow_memory(tape, size * spread)
    store(offset(shadow, ORIGIN_AT), start, "origin", shadow)
    enter(bitcast(tape.shadows, TABLE), key, foreign, shadow)
    return shadow, True


@cold
@unchecked
def span_of_buffer(python: Address) -> Any:
    """The first address and the size of all the memory that an object may be a view of."""
    whole = call_python(whole_buffer, Address, python)
    c.Py_DecRef(whole)  # which `python` keeps alive
    view = view_of_buffer(bitcast(NULL, ANY), whole)
    return view.low, view.high - view.low
