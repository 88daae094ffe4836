"""A launch on a GPU: the host's side of it, and the entry point of each thread on the device."""

from __future__ import annotations

from typing import Any

from unboxed.cuda import launching, protocol, running
from unboxed.cuda.compiler import operations
from unboxed.cuda.compiler.operations import ASK, Request
from unboxed.cuda.library.blocks import barrier, locate, place_of
from unboxed.cuda.library.tasks import (
    has_constants,
    index_in,
    number_of,
    position_of,
    product,
    raise_from_thread,
    request_for,
    specialised,
    task_for,
)
from unboxed.frontend.registry import (
    Known,
    cold,
    implements,
    inlined,
    intrinsic,
    outside,
    unchecked,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.layouts.heap import machine_type
from unboxed.lib.boundary.core import own
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.text.storage import new_text, width_of
from unboxed.runtime import c
from unboxed.runtime.c import TEXT_AT, python_object
from unboxed.runtime.machine import bitcast, cast, target_intrinsic
from unboxed.runtime.memory import (
    NULL,
    atomic,
    atomic_load,
    cast_space,
    context,
    keep,
    length,
    load,
    offset,
    scratch,
    store,
)
from unboxed.runtime.reflection import comptime, unroll
from unboxed.types import INT, POINTER, Pointer, Static
from unboxed.types.machine import U32, Address

# Accesses that name this region are aligned.
_ALIGNED = "device"
_register_name = comptime(lambda name, axis: f"nvvm.read.ptx.sreg.{name}.{'xyz'[axis]}")


@intrinsic
def _ask(t: Translator, what: Value, result: Value, arch: Value, task: Value, *args: Value) -> Any:
    """Something about a task's kernel on a GPU. `compiler.finishing` has the answers."""
    request = request_for(t, t.known(what), task, has_place=True)
    main = specialised(t, _thread_on_device, POINTER, Static(task.type))
    request = request._replace(
        architecture=t.known(arch).__name__,
        main=main,
        take_text=specialised(t, _take_text, POINTER, INT),
    )
    return t.emit(ASK, machine_type(t.known(result)), *args, attr=request)


@implements(launching.ptx_for)
def ptx_for(kernel: Any, size: Any, architecture: Any, *args: Any) -> Any:
    return _ask("ptx", str, architecture, task_for(kernel, size, args)[0])


@unchecked
@outside("kernel")
def run_on_device(task: Any, constants: Address, used: int, block: Any, where: Any) -> None:
    arch = protocol.OLDEST
    if block is None:
        _ask("no_blocks", None, arch, task)
    manifest = offset(_ask("manifest", str, arch, task), TEXT_AT)
    described = _ask("digest", int, arch, task), bitcast(manifest, int)
    packet = bitcast(_ask("packet", Address, arch, task, task), int)
    given = described, packet, (bitcast(constants, int), used), task.size, block, where
    outcome = call_python(running.run, Address, *given)
    keep(task)
    if outcome == python_object(None):
        c.Py_DecRef(outcome)
        return
    held = own(outcome)
    record = c.PyByteArray_AsString(outcome)
    number = load(record, int)
    try:
        _ask("raise", None, arch, task, load(record + protocol.TRACE_AT, int), record)
    except BaseException as error:
        keep(held)
        raise_from_thread(error, index_in(task, position_of(number, task.size)))


@cold
@unchecked
def _take_text(record: Address, at: int) -> Any:
    fetched = bitcast(record + at, str)
    size, width = length(fetched), width_of(fetched)
    text = new_text(size >> width, width)
    c.memcpy(offset(text, TEXT_AT), record + (at + TEXT_AT), size)
    return text


@intrinsic
def _ask_own(t: Translator, what: Value, result: Value, *args: Value) -> Value:
    """Something about the kernel whose entry point this is. `compiler.device` has the answers."""
    return t.emit(ASK, machine_type(t.known(result)), *args, attr=Request(t.known(what)))


@intrinsic
def _memory(t: Translator, space: Value) -> Value:
    return t.emit(operations.MEMORY, Pointer(t.known(space)))


@inlined
@unchecked
def _registers(name: Known, rank: Known) -> Any:
    """CUDA's x is the last axis of an index, so that a warp's threads touch adjacent items."""
    values: Any = ()
    for axis in unroll(rank):
        values = (cast(target_intrinsic(_register_name(name, axis), U32), int), *values)
    return values


@inlined
@unchecked
def _word(packet: Address, word: int, kind: Any) -> Any:
    return load(packet + 8 * word, kind, _ALIGNED)


@unchecked
def _thread_on_device(packet: Address, kind: Any) -> None:
    task = load(packet + protocol.TASK_AT, kind, _ALIGNED)
    rank = len(task.size)
    thread, extents, launched = (
        _registers("tid", rank),
        _registers("ntid", rank),
        _registers("ctaid", rank),
    )
    block: Any = ()
    for axis in unroll(rank):
        block = (*block, launched[axis] + _word(packet, rank - 1 - axis, int))
    shared, shared_size = _memory(protocol.SHARED), _ask_own("shared_size", int)
    if shared_size:
        at = 8 * number_of(thread, extents)
        while at < shared_size:
            store(offset(shared, at), 0, _ALIGNED)
            at += 8 * product(extents)
        barrier()
    position, is_inside = locate(task.size, thread, block, extents)
    if not is_inside:
        return
    state, payload = context(), _ask_own("payload", Address)
    state.globals = _word(packet, protocol.GLOBALS_WORD, Address)
    state.exception, state.traced = payload, NULL
    depth = bitcast(scratch(1), int) - _word(packet, protocol.STACK_WORD, int)
    state.stack_limit = bitcast(depth, Address)
    constants = cast_space(_memory(protocol.CONSTANT), 0) if has_constants(task) else NULL
    place = place_of(task.size, thread, block, extents, shared)
    try:
        _ask_own("run", None, task, position, constants, place)
    except BaseException:
        _report(packet, number_of(position, task.size), payload)


@inlined
@unchecked
def _report(packet: Address, number: int, payload: Address) -> None:
    """Of the threads that fail, the lowest is the last to fill in the record."""
    record = _word(packet, protocol.RECORD_WORD, Address)
    store(_word(packet, protocol.ALARM_WORD, Address), 1, _ALIGNED)
    is_lowest = atomic("min", record, number, relaxed=True) > number
    while is_lowest:
        if atomic("compare_exchange", record + protocol.LOCK_AT, 0, 1) == 0:
            if atomic_load(record, int) == number:
                store(record + protocol.TRACE_AT, context().traced, _ALIGNED)
                if size := _ask_own("payload_size", int):
                    c.memcpy(record + protocol.PAYLOAD_AT, payload, size)
            atomic("store", record + protocol.LOCK_AT, 0)
            is_lowest = False
