"""`launch` in compiled code, and a plain kernel on the CPU, which is a parallel loop."""

from __future__ import annotations

import importlib
from typing import Any

from unboxed.cuda import driver, launching, protocol
from unboxed.cuda.library.blocks import block_of, failed_position, run_blocks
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
from unboxed.frontend.registry import Known, implements, inlined, intrinsic, outlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.parallel import kernel_range
from unboxed.runtime.machine import bitcast, exactly
from unboxed.runtime.memory import NULL, atomic, keep, load, scratch, store
from unboxed.runtime.reflection import is_known
from unboxed.types.machine import Address, Struct

_FEWEST_PIECES, _LONGEST_PIECE, _LANES = 128, 1 << 14, 16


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
        if block is None:  # a loop, whose derivatives are those of any other
            run_on_cpu(kernel, size, None, *args)
        else:
            _run(kernel, size, block, None, args)
        return
    ordinal = -1
    if not (is_known(device) and device == "cuda"):
        ordinal = call_python(driver.ordinal_in, int, device)
    handle = call_python(driver.stream_handle, int, stream)
    _run(kernel, size, block, (ordinal, handle, stack), args)


@intrinsic
def _run(t: Translator, *args: Value) -> Value:
    function = run_anywhere
    if t.program.lessons.substitutes:  # the program takes a derivative
        function = importlib.import_module("unboxed.cuda.library.adjoints").launch
    return t.call(static(function), list(args))


@inlined
def run_anywhere(kernel: Any, size: Any, block: Any, where: Any, args: Any) -> None:
    if where is None:
        run_on_cpu(kernel, size, block, *args)
    else:
        run_on_gpu(kernel, size, block, where, *args)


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
        number, size = load(failed, int), task.size
        if number == protocol.NO_THREAD:
            raise
        at = position_of(number, size) if block is None else failed_position(number, size, block)
        raise_from_thread(error, index_in(task, at))


def _run_plainly(task: Any, constants: Address, failed: Address) -> None:
    """Each row is cut into pieces, so that the innermost loop can be vectorised."""
    ask("no_blocks", None, task)
    size = task.size
    step = min(_LONGEST_PIECE, product(size) // _FEWEST_PIECES + 1)
    step += -step % _LANES if step > _LANES else 0
    pieces = (*size[:-1], -(-size[-1] // step))
    for number in kernel_range(product(pieces)):
        position = position_of(number, pieces)
        first = position[-1] * step
        _run_piece(task, constants, position[:-1], first, min(step, size[-1] - first), failed)


class _Progress(Struct):
    next: int


@inlined
@unchecked
def _run_piece(
    task: Any, constants: Address, row: Any, first: int, count: int, failed: Address
) -> None:
    """A loop with a handler inside is not vectorised, so this one leaves word of where it is."""
    progress = bitcast(scratch(8), _Progress)
    progress.next = first
    try:
        _run_turns(task, constants, row, first, first + count, progress)
    except BaseException:
        atomic("min", failed, number_of((*row, progress.next), task.size))
        raise


@outlined
def _run_turns(task: Any, constants: Address, row: Any, at: int, end: int, progress: Any) -> None:
    while at < end:
        thread(task, (*row, at), constants, None)
        at = exactly("add", at, 1)
        progress.next = at
