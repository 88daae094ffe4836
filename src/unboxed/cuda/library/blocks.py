"""What a thread can ask of its block, and how one thread of the CPU runs a whole block."""

from __future__ import annotations

from typing import Any

from unboxed.cuda import primitives, protocol
from unboxed.cuda.compiler import operations
from unboxed.cuda.compiler.finishing import finish
from unboxed.cuda.compiler.resuming import AT_BARRIER, AT_SHUFFLE, ENDED, OFFERED_AT, WANTED_AT
from unboxed.cuda.library.tasks import (
    PLACE,
    TRIPLE,
    Place,
    ask,
    filled,
    in_arrays,
    number_of,
    position_of,
    product,
)
from unboxed.cuda.protocol import WARP_SIZE
from unboxed.errors import CompileError
from unboxed.frontend.registry import (
    Known,
    implements,
    inlined,
    intrinsic,
    outlined,
    outside,
    unchecked,
)
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value, static
from unboxed.layouts.heap import Memory
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.parallel import kernel_range
from unboxed.runtime import c
from unboxed.runtime.machine import select
from unboxed.runtime.memory import (
    NULL,
    allocate_items,
    atomic,
    cast_space,
    keep,
    load,
    offset,
    record,
    scratch,
    store,
)
from unboxed.runtime.reflection import is_known, unroll, unsupported
from unboxed.types import INT, NONE, Record, Scalar
from unboxed.types.machine import Address

# Before each thread's frame: why it has stopped, and its place in the block.
_WHY_AT, _THREAD_AT, _FRAME_AT = 0, 8, 32

for _name in ("shared", "local", *(name for name in vars(primitives) if name.startswith("atomic"))):
    implements(getattr(primitives, _name))(in_arrays(_name))


@intrinsic
def place(t: Translator) -> Value:
    t.program.finishers[finish] = None  # which refuses this outside a kernel
    return t.emit(operations.PLACE, PLACE)


@intrinsic
def _sync(t: Translator) -> None:
    t.program.finishers[finish] = None
    t.emit(operations.SYNC, NONE)


@implements(primitives.barrier)
@inlined
def barrier() -> None:
    _sync()


@inlined
def _along(triple: Any, axis: Known) -> Any:
    if not (isinstance(axis, int) and is_known(axis) and 0 <= axis < 3):
        unsupported("an axis other than the constant 0, 1 or 2")
    return triple[axis]


@implements(primitives.thread_index)
@inlined
def thread_index(axis: Known = None) -> Any:
    here = place()
    return number_of(here.thread, here.extents) if axis is None else _along(here.thread, axis)


@implements(primitives.block_index)
@inlined
def block_index(axis: Known = None) -> Any:
    here = place()
    return number_of(here.block, here.blocks) if axis is None else _along(here.block, axis)


@implements(primitives.block_size)
@inlined
@unchecked
def block_size(axis: Known = None) -> Any:
    extents = place().extents
    return extents[0] * extents[1] * extents[2] if axis is None else _along(extents, axis)


@implements(primitives.shuffle)
@inlined
def shuffle(value: Any, lane: Any) -> Any:
    source = as_index(lane)
    return _exchange(value, select(0 <= source < WARP_SIZE, source, thread_index() % WARP_SIZE))


@intrinsic
def _exchange(t: Translator, value: Value, lane: Value) -> Value:
    held = value.type
    if isinstance(held, Scalar):
        bits = t.emit(operations.EXCHANGE, INT, t.emit(ops.BITCAST, INT, value), lane)
        return t.emit(ops.BITCAST, held, bits)
    if isinstance(held, Record):
        parts = [t.call(static(_exchange), [part, lane]) for part in t.parts(value)]
        return t.emit(ops.MAKE, held, *parts)
    if held == NONE:
        return value
    raise CompileError(
        f"a shuffle takes a number, or a tuple or a frozen dataclass of them, and not `{held}`",
        "give it one type on every path, as `total = 0.0` does and `total = 0` does not.",
    )


@inlined
def block_of(task: Any, extents: Any) -> Any:
    """Both devices keep to a GPU's limits."""
    if len(extents) != len(task.size):
        raise ValueError("`block` must have as many dimensions as the size of the launch")
    if not 0 < product(extents) <= protocol.MOST_THREADS:
        raise ValueError("a block must have from 1 to 1024 threads")
    if len(extents) == 3 and extents[0] > protocol.DEEPEST_BLOCK:
        raise ValueError("a block can have at most 64 threads along the first of three axes")
    return extents


@inlined
@unchecked
def blocks_in(size: Any, extents: Any) -> Any:
    counts: Any = ()
    for axis in unroll(len(size)):
        counts = (*counts, (size[axis] - 1) // extents[axis] + 1)
    return counts


@inlined
@unchecked
def locate(size: Any, thread: Any, block: Any, extents: Any) -> Any:
    """A thread's position in the index space, and whether that is inside it."""
    position: Any = ()
    is_inside = True
    for axis in unroll(len(size)):
        position = (*position, block[axis] * extents[axis] + thread[axis])
        is_inside &= position[axis] < size[axis]
    return position, is_inside


@inlined
def place_of(size: Any, thread: Any, block: Any, extents: Any, shared: Any) -> Any:
    return record(
        Place,
        thread=filled(thread, 0),
        block=filled(block, 0),
        extents=filled(extents, 1),
        blocks=filled(blocks_in(size, extents), 1),
        shared=shared,
    )


@outside("kernel")
def run_blocks(task: Any, constants: Address, extents: Any, failed: Address) -> None:
    counts = blocks_in(task.size, extents)
    for number in kernel_range(product(counts)):
        _run_block(task, constants, position_of(number, counts), extents, failed)


def run_alone(task: Any) -> None:
    """A task that has one thread."""
    failed = scratch(8)
    store(failed, protocol.NO_THREAD)
    _run_block(task, NULL, (0,), (1,), failed)


@inlined
def failed_position(number: int, size: Any, extents: Any) -> Any:
    """The error that wins is the earliest block's, so these threads are numbered block by block."""
    both = position_of(number, (*blocks_in(size, extents), *extents))
    return locate(size, both[len(size) :], both[: len(size)], extents)[0]


@outlined
def _run_block(task: Any, constants: Address, block: Any, extents: Any, failed: Address) -> None:
    """Each warp runs until all of its threads are at a barrier, and then the next one does."""
    count, shared_size = product(extents), ask("shared_size", int, task)
    stride = _FRAME_AT + ask("frame_size", int, task)
    memory = allocate_items(Memory, shared_size + count * stride)
    shared = offset(memory, 8)
    c.memset(shared, 0, shared_size)
    for number in range(count):
        slot, thread = shared + (shared_size + number * stride), position_of(number, extents)
        is_inside = locate(task.size, thread, block, extents)[1]
        store(slot + _WHY_AT, AT_BARRIER if is_inside else ENDED)
        store(slot + _THREAD_AT, filled(thread, 0))
        store(slot + _FRAME_AT, 0)
    is_waiting = True
    while is_waiting:
        is_waiting = False
        for first in range(0, count, WARP_SIZE):
            warp, lanes = shared + (shared_size + first * stride), min(WARP_SIZE, count - first)
            reasons = 1 << AT_SHUFFLE
            while reasons & 1 << AT_SHUFFLE:
                reasons = 0
                for lane in range(lanes):
                    slot = warp + lane * stride
                    if load(slot + _WHY_AT, int) != ENDED:
                        _resume(task, constants, block, extents, shared, slot, failed)
                        reasons |= 1 << load(slot + _WHY_AT, int)
                if reasons & 1 << AT_SHUFFLE:
                    _trade(warp, lanes, stride)
            is_waiting |= reasons & 1 << AT_BARRIER != 0
    keep(memory)
    keep(task)  # the frames point into it


@inlined
@unchecked
def _resume(
    task: Any,
    constants: Address,
    block: Any,
    extents: Any,
    shared: Address,
    slot: Address,
    failed: Address,
) -> None:
    thread = load(slot + _THREAD_AT, TRIPLE)[: len(block)]
    position = locate(task.size, thread, block, extents)[0]
    here = place_of(task.size, thread, block, extents, cast_space(shared, protocol.SHARED))
    try:
        why = ask("resume", int, task, task, position, constants, here, slot + _FRAME_AT)
    except BaseException:
        counts = blocks_in(task.size, extents)
        atomic("min", failed, number_of((*block, *thread), (*counts, *extents)))
        raise
    store(slot + _WHY_AT, why)


@outlined
@unchecked
def _trade(warp: Address, lanes: int, stride: int) -> None:
    """Give each thread that waits at a shuffle the bits of the lane that it has named."""
    for lane in range(lanes):
        slot = source = warp + lane * stride
        if load(slot + _WHY_AT, int) == AT_BARRIER:
            raise RuntimeError(
                "some threads of a warp wait at a barrier while others wait at a shuffle, "
                "which on a GPU would never end"
            )
        if load(slot + _WHY_AT, int) == AT_SHUFFLE:
            wanted = load(slot + (_FRAME_AT + WANTED_AT), int)
            if wanted < lanes and load(warp + (wanted * stride + _WHY_AT), int) == AT_SHUFFLE:
                source = warp + wanted * stride
            store(slot + (_FRAME_AT + WANTED_AT), load(source + (_FRAME_AT + OFFERED_AT), int))
