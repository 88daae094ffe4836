"""Keeps Python's objects right for a callback that a C library was given before this call.

Nothing says that there is one, and bringing every copy up to date around each C call would cost
far more than the call. So it is done only once Python is heard to start, as for a signal handler.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, cold, inlined, unchecked
from unboxed.layouts.declarations import is_c_class
from unboxed.layouts.heap import KIND_AT, Context, Memory
from unboxed.lib.boundary.pairs import mutable_kinds, pairs
from unboxed.lib.boundary.turns import catch_up, prune_if_due, publish
from unboxed.lib.boundary.variables import variable_types
from unboxed.lib.modules.ctypes.company import may_wait, must_let_go
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.census import ALONE
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context, kind_number, scratch
from unboxed.runtime.polling import poll
from unboxed.runtime.reflection import address_of, comptime, fatal, gathered, type_of, unroll
from unboxed.runtime.signals import Listener, start_listening, stop_listening
from unboxed.runtime.stacks import load_int, peek, size_of
from unboxed.runtime.unwinding import POLL_PERIOD
from unboxed.types.machine import U16, Address

# Nothing says how long a C function takes, so signals are checked after every few calls.
WORK_IN_C, _WORK_IN_LIBC = POLL_PERIOD // 8, POLL_PERIOD // 128

_is_shared = comptime(
    lambda kind: all(is_c_class(m.cls) or m.cls.__name__ == "ndarray" for m in kind.members)
)


@inlined
def may_go_stale() -> bool:
    """Whether the program copies anything that a callback could change, or see out of date."""
    for kind in unroll(variable_types()):
        if not _is_shared(kind):
            return True
    return len(mutable_kinds(gathered("loaded"))) > 0


@inlined
@unchecked
def call_among_python(is_libc: Known, invoke: Any, function: Address, *args: Any) -> Any:
    """`invoke(function, *args)`, which calls C."""
    poll((POLL_PERIOD + 1 if may_wait(function) else _WORK_IN_LIBC) if is_libc else WORK_IN_C)
    state = context()
    if state.company != ALONE and must_let_go(function, is_libc, may_go_stale()):
        thread = _let_go()
        result = invoke(function, *args)
        c.PyEval_RestoreThread(thread)
        _catch_up()
        return result
    if is_libc and not may_go_stale():  # it seldom keeps a callback, and there is nothing to show
        return invoke(function, *args)
    listener = bitcast(scratch(size_of(Listener)), Listener)
    report, state.report = state.report, address_of(_publish_for_callback)
    start_listening(state, listener)
    result = invoke(function, *args)
    if listener.has_heard:
        _catch_up()
    else:
        stop_listening(listener)
        state.report = report
    return result


@cold
@unchecked
def _let_go() -> Any:
    publish()
    return c.PyEval_SaveThread()


@cold
@unchecked
def _publish_for_callback(state: Context, step: Address) -> Any:
    """It gives no report, so no snapshot is taken."""
    try:
        publish()
    except BaseException:
        state.python_leads = 0
    return NULL


@cold
@unchecked
def _catch_up() -> None:
    if not context().python_leads:
        fatal(
            RuntimeError, "C called back into Python, and the call's data could not be shown to it"
        )
    if not len(gathered("callouts")):  # or else such memory is Python's own from the start
        for at in range(pairs() // 2):
            if load_int(peek(context().crossed, 2 * at) + KIND_AT, U16) == kind_number(Memory):
                fatal(
                    RuntimeError,
                    "Python may have run during a call of C, and cannot share the new arrays or "
                    "ctypes objects that this call has stored. Store them after it has called C.",
                )
    catch_up(type_of(None), python_object(None), True)
    prune_if_due()
