"""The runtime of a built library: the JIT's collector and error path, with stand-ins for the few
functions of CPython that those call."""

from __future__ import annotations

import functools
from typing import Any

from unboxed.bridge.compiler import Compilation
from unboxed.bridge.runtime_compiler import specialise_as_declared
from unboxed.frontend.bindings import Lessons
from unboxed.frontend.compile import compile_program
from unboxed.frontend.program import Program, Specialisation
from unboxed.frontend.registry import unchecked
from unboxed.ir import ops
from unboxed.layouts.heap import Context, Process, Stack
from unboxed.layouts.target import Target
from unboxed.runtime import c
from unboxed.runtime.c import extern
from unboxed.runtime.collector import empty_heap
from unboxed.runtime.contexts import context_or_null, free_context
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, scratch, symbol
from unboxed.runtime.stacks import load_int, pop, size_of
from unboxed.runtime.team import dismiss_team
from unboxed.standalone.state import State, free_results, state_of
from unboxed.types.machine import I32, U8, Address

#: The functions of the shared runtime that a built program may call.
KEPT = (
    *("refill", "remember", "unwind", "interrupt"),
    *("wants_team", "start_team", "next_share", "give_up", "finish_team", "note_store"),
    *("reaches_meet", "claim", "claims_meet"),
)
#: Those of this file that it may call.
OWN = ("open_context", "close_context", "forget_objects")
_KEPT_CHUNKS = 32

fputs = extern("fputs", I32)
pthread_getcpuclockid = extern("pthread_getcpuclockid", I32)


@unchecked
def open_context() -> Any:
    """Null if there is no memory. The state and its stacks lie behind the process."""
    memory = c.calloc(1, size_of(Process) + size_of(State) + 3 * size_of(Stack))
    if memory == NULL:
        return memory
    process, state = bitcast(memory, Process), bitcast(memory + size_of(Process), State)
    stress = c.getenv("UNBOXED_GC_STRESS")
    process.stress = int(stress != NULL and load_int(stress, U8) == ord("1"))
    stacks = bitcast(state, Address) + size_of(State)
    state.results, state.handles = bitcast(stacks, Stack), bitcast(stacks + size_of(Stack), Stack)
    state.free_handles = bitcast(stacks + 2 * size_of(Stack), Stack)
    if (library := context_or_null(process, _KEPT_CHUNKS, False)) == NULL:
        c.free(memory)
    else:
        bitcast(library, Context).callee = bitcast(state, Address)
    return library


@unchecked
def close_context(library: Context) -> None:
    free_results(library)
    state, process = state_of(library), library.process
    c.free(state.results.items)
    c.free(state.handles.items)
    c.free(state.free_handles.items)
    library.kept_chunks = 0
    while library.spare.size:
        c.free(pop(library.spare))
    free_context(library)
    dismiss_team(bitcast(process, Process))
    c.free(process)


@unchecked
def forget_objects(library: Context) -> None:
    """With no globals and no handles nothing is alive between calls, as under the JIT."""
    if library.refilled and library.pinned.size == state_of(library).free_handles.size:
        library.globals = NULL
        empty_heap(library)


@unchecked
def Py_DecRef(python: Address) -> None:
    """The heap never holds a Python object."""


@unchecked
def Py_FatalError(message: Address) -> None:
    fputs(message, load(symbol("stderr"), Address))
    c.abort()


@unchecked
def PyErr_CheckSignals() -> Any:
    """Signals are the C program's own business."""
    return cast(0, I32)


@unchecked
def PyErr_SetString(cls: Address, message: Address) -> None:
    """Only deep recursion sets an error, so a pending one needs no description."""


@unchecked
def PyThreadState_Get() -> Any:
    return bitcast(c.pthread_self(), Address)


@unchecked
def PyThreadState_GetID(thread: Address) -> Any:
    """A new thread may have a dead one's `pthread_t` and a smaller stack, but not its clock."""
    clock = scratch(8)
    pthread_getcpuclockid(thread, clock)
    return load_int(clock, I32)


_STAND_INS = (
    Py_DecRef,
    Py_FatalError,
    PyErr_CheckSignals,
    PyErr_SetString,
    PyThreadState_Get,
    PyThreadState_GetID,
)


def _entries(program: Program) -> list[Specialisation]:
    """Our own functions, those that are kept, and whatever shared ones they call."""
    entry = functools.partial(specialise_as_declared, program)
    own: list[Any] = [*_STAND_INS, *map(globals().get, OWN)]
    roots = [entry(function) for function in own]
    unused = {f"unboxed_{function.__name__}": function for function in c.SHARED}
    called = {f"unboxed_{name}" for name in KEPT}
    while needed := sorted(called & unused.keys()):
        roots += [entry(unused.pop(name)) for name in needed]
        instrs = (instr for found in program.solve(roots) for instr in found.function.instrs())
        called = {instr.attr for instr in instrs if instr.op is ops.SYMBOL}
    return roots


@functools.cache
def optimised_runtime(target: Target) -> tuple[str, list[Any]]:
    """LLVM text, and the Python objects that it imports."""
    _, module = compile_program(_entries, Lessons())
    replaced = [function.__name__ for function in _STAND_INS]
    for function in module.functions:
        for instr in function.instrs():
            if instr.op is ops.SYMBOL and instr.attr in replaced:
                instr.attr = f"unboxed_{instr.attr}"
    compilation = Compilation(module, {}, target)
    return compilation.native().text(), compilation.emitted.objects
