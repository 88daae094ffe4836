"""A launch in a function that is being differentiated, and the kernel that runs it backwards.

The launch itself is the usual one. Before it, the arguments are copied, with the bytes of all their
arrays in one *pool*, where those that overlap still do. Each float has a place in a buffer: those
of objects by their order, and then one for every four bytes of the pool. On the way back, each
thread runs again on the copies, and adds its adjoints to that buffer.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.cuda import protocol, running
from unboxed.cuda.compiler.operations import HEAP
from unboxed.cuda.library import launches
from unboxed.cuda.library.blocks import run_alone
from unboxed.cuda.library.pools import Gatherer, Mover, Receiver, Sender, moved, new_pool
from unboxed.cuda.library.tasks import ask, extents_of, position_of, product, task_for
from unboxed.derivatives.library import marks, sweeps
from unboxed.derivatives.library.floats import Cursor, endless, mapped, new_buffer, read, write
from unboxed.derivatives.library.modes import clear
from unboxed.derivatives.library.tapes import new_tape
from unboxed.errors import CompileError
from unboxed.frontend.registry import inlined, intrinsic, outlined, unchecked
from unboxed.layouts.heap import DATA_AT, Memory
from unboxed.layouts.shadows import ANY, ORIGIN_AT, TANGENTS_AT
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime import c
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import allocate_items, keep, length, offset, store
from unboxed.runtime.reflection import fatal, type_of
from unboxed.types import NONE
from unboxed.types.machine import Address

# The bytes of heap that the threads of one adjoint launch have in all, and each to start with.
_ALL_HEAPS, _FIRST_HEAP = 1 << 28, 1 << 12
_FIRST_CHUNK = 256
# A `float32` in an object must be able to hold the number of its place.
_MOST_OBJECT_FLOATS = 1 << 24
_HEADER_WORDS = TANGENTS_AT // 8

_start_heap = intrinsic(lambda t, start, size: t.emit(HEAP, NONE, start, size))


@outlined
def launch(kernel: Any, size: Any, block: Any, where: Any, args: Any) -> None:
    """`where` is None for the CPU."""
    if not marks.by_rule(launch):
        launches.run_anywhere(kernel, size, block, where, args)
        return
    given, lanes = (kernel, moved(args)), marks.lanes_in_use()
    found, cursor = Gatherer(), _from_one()
    mapped(given, found, cursor, False)
    if cursor.at >= _MOST_OBJECT_FLOATS:
        fatal(CompileError, "a differentiated kernel can be given 2**24 floats outside arrays")
    pool = new_pool(found.spans, cursor.at)
    inputs, outputs = new_buffer(pool.places, lanes), new_buffer(pool.places, lanes)
    if ask("hides_floats", bool, task_for(kernel, size, args)[0]):
        # Their derivatives are not sent, so the way back must run in any case, to refuse them.
        marks.send(marks.source(0.0, inputs, 0), inputs, 0)
    saved = mapped(given, Sender(pool, inputs), _from_one())
    marks.unseen(inputs, outputs, _save_and_run, pool, kernel, size, block, where, args)
    marks.reverse_hook(inputs, outputs, _pull_back, pool, saved, size, where, lanes)
    marks.forward_hook(inputs, outputs, _refuse_forward_mode, lanes)
    mapped(given, Receiver(pool, outputs), endless(), False)


def _from_one() -> Any:
    """Place zero is for whatever has no other."""
    cursor = endless()
    cursor.take(1)
    return cursor


@outlined
def _save_and_run(
    inputs: Any, outputs: Any, pool: Any, kernel: Any, size: Any, block: Any, where: Any, args: Any
) -> None:
    ask("no_globals", None, task_for(kernel, size, args)[0])
    pool.fill()
    launches.run_anywhere(kernel, size, block, where, args)


@outlined
def _refuse_forward_mode(inputs: Any, outputs: Any, lanes: int) -> None:
    if lanes:
        fatal(
            CompileError,
            "forward mode cannot pass through a launch that is on a GPU or has `block`. "
            "Use `grad`, `vjp` or `jacrev`.",
        )


@outlined
def _pull_back(
    inputs: Any, outputs: Any, pool: Any, saved: Any, size: Any, where: Any, lanes: int
) -> None:
    if not product(extents_of(size)):
        c.memcpy(offset(inputs, DATA_AT), offset(outputs, DATA_AT), length(outputs))
    else:
        for lane in range(lanes):
            before, after = Cursor(inputs, lanes, lane), Cursor(outputs, lanes, lane)
            is_wanted, room = any(read(0.0, after, at) for at in range(after.room)), _FIRST_HEAP
            while is_wanted and not _try_lane(before, after, pool, saved, size, where, room):
                room *= 4
    clear(outputs)


def _try_lane(
    inputs: Any, outputs: Any, pool: Any, saved: Any, size: Any, where: Any, room: int
) -> bool:
    """Whether `room` bytes were enough for each thread's tape."""
    working = allocate_items(Memory, length(pool.memory))
    c.memcpy(offset(working, DATA_AT), offset(pool.memory, DATA_AT), length(working))
    # In one list, the arguments and their twin have one type.
    both = [
        [mapped(saved, Mover(pool, working, is_twin), _from_one())] for is_twin in (False, True)
    ]
    shadow: Any = np.empty(_HEADER_WORDS + pool.places)
    store(shadow._data, 8 * pool.places, "array", shadow._owner)
    for at in range(pool.places):
        shadow[_HEADER_WORDS + at] = read(0.0, outputs, at)
    try:
        _launch_adjoint(both, shadow, pool.view_of(working), pool.first, size, where, room)
    except MemoryError:
        if room >= _ALL_HEAPS:
            raise MemoryError("one thread of this kernel needs over 256 MB of tape") from None
        return False
    if shadow[_HEADER_WORDS] != 0.0:
        fatal(CompileError, "a kernel has no derivative by a set's floats or a dict's keys")
    for at in range(pool.places):
        write(float(shadow[_HEADER_WORDS + at]), inputs, at)
    return True


def _launch_adjoint(
    both: Any, shadow: Any, items: Any, first: int, size: Any, where: Any, room: int
) -> None:
    given = both, shadow, items, first, extents_of(size), isinstance(size, tuple) or None
    if where is None:
        memory = allocate_items(Memory, room)
        heaps = bitcast(offset(memory, DATA_AT), int)
        run_alone(task_for(_adjoint, 1, (1, heaps, room, *given))[0])
        keep(memory)
        return
    workers = min(product(extents_of(size)), _ALL_HEAPS // room)
    heaps = call_python(running.reserve, int, where[0], workers * room)
    deeper = where[0], where[1], min(2 * where[2], protocol.MOST_STACK)
    try:
        launches.run_on_gpu(_adjoint, workers, None, deeper, workers, heaps, room, *given)
    finally:
        call_python(running.release, None, where[0], heaps)


@inlined
@unchecked
def _adjoint(
    number: int,
    workers: int,
    heaps: int,
    room: int,
    both: Any,
    shadow: Any,
    items: Any,
    first: int,
    extents: Any,
    is_tuple: Any,
) -> None:
    """A worker has one heap, which serves each of its threads in turn."""
    start = bitcast(heaps + number * room, Address)
    store(shadow._data + ORIGIN_AT, bitcast(items._data, int) - 4 * first, "device")
    while number < product(extents):
        _start_heap(start, room)
        tape, position = new_tape(_FIRST_CHUNK), position_of(number, extents)
        tape.shadows = bitcast(shadow._data, ANY)
        body = _body_of(
            both[0], bitcast(both[1], ANY), position[0] if is_tuple is None else position
        )
        sweeps.record_thread(tape, body)
        sweeps.replay_thread(tape, type_of(body))
        number += workers


def _body_of(box: Any, twin: Any, index: Any) -> Any:
    def body() -> None:
        kernel, args = marks.shared(box, twin)[0]
        kernel(index, *args)

    return body
