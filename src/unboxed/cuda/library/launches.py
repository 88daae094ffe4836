"""`launch` in compiled code, and a plain kernel on the CPU, which is a parallel loop."""

from __future__ import annotations

from typing import Any

from unboxed.cuda import driver, launching, protocol
from unboxed.cuda.library.blocks import block_of, run_blocks
from unboxed.cuda.library.gpu import run_on_device
from unboxed.cuda.library.tasks import (
    ask,
    extents_of,
    gather_constants,
    has_constants,
    index_in,
    number_of,
    position_of,
    product,
    raise_from_thread,
    task_for,
    thread,
)
from unboxed.frontend.registry import Known, implements, inlined, unchecked
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.parallel import kernel_range
from unboxed.runtime.memory import NULL, atomic, keep, load, scratch, store
from unboxed.runtime.reflection import is_known
from unboxed.types.machine import Address

# A row is cut into pieces of this many turns, so that a few long rows still suit many threads.
_PIECE = 4096


@implements(launching.launch)
def launch(
    kernel: Any,
    size: Any,
    /,
    *args: Any,
    device: Known = "cuda",
    block: Any = None,
    stream: Any = None,
    stack: Any = protocol.STACK,
) -> None:
    if device == "cpu":
        run_on_cpu(kernel, size, block, *args)
        return
    ordinal = -1
    if not (is_known(device) and device == "cuda"):
        ordinal = call_python(driver.ordinal_in, int, device)
    handle = call_python(driver.stream_handle, int, stream)
    run_on_gpu(kernel, size, block, (ordinal, handle, stack), *args)


@implements(launching.run_on_gpu)
def run_on_gpu(kernel: Any, size: Any, block: Any, where: Any, *args: Any) -> None:
    task, used = task_for(kernel, size, args)
    constants = gather_constants(task, args, used) if has_constants(task) else None
    start = NULL if constants is None else constants._data
    extents = None if block is None else block_of(task, extents_of(block))
    run_on_device(task, start, used, extents, (where[0], where[1], as_index(where[2])))
    keep(constants)


@implements(launching.run_on_cpu)
def run_on_cpu(kernel: Any, size: Any, block: Any, *args: Any) -> None:
    task, used = task_for(kernel, size, args)
    constants = gather_constants(task, args, used) if has_constants(task) else None
    start = NULL if constants is None else constants._data
    _run_and_blame(task, start, None if block is None else block_of(task, extents_of(block)))
    keep(constants)


@unchecked
def _run_and_blame(task: Any, constants: Address, block: Any) -> None:
    """Each thread that fails lowers `failed` to its own number."""
    failed = scratch(8)
    store(failed, protocol.NO_THREAD)
    try:
        if block is None:
            _run_plainly(task, constants, failed)
        else:
            run_blocks(task, constants, block, failed)
    except BaseException as error:
        if load(failed, int) == protocol.NO_THREAD:
            raise
        raise_from_thread(error, index_in(task, position_of(load(failed, int), task.size)))


def _run_plainly(task: Any, constants: Address, failed: Address) -> None:
    ask("no_blocks", None, task)
    size = task.size
    if len(size) == 1:
        for at in kernel_range(size[0]):
            _turn(task, (at,), constants, failed)
        return
    pieces = -(-size[-1] // _PIECE)
    for number in kernel_range(product(size[:-1]) * pieces):
        position = position_of(number, (*size[:-1], pieces))
        first = position[-1] * _PIECE
        for at in range(first, min(first + _PIECE, size[-1])):
            _turn(task, (*position[:-1], at), constants, failed)


@inlined
@unchecked
def _turn(task: Any, position: Any, constants: Address, failed: Address) -> None:
    try:
        thread(task, position, constants, None)
    except BaseException:
        atomic("min", failed, number_of(position, task.size))
        raise
