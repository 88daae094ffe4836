"""Keeps Python's objects right for a callback that a C library was given before this call.

Nothing says that there is one, and bringing every copy up to date around each C call would cost
far more than the call. So it is done only once Python is heard to start, as for a signal handler.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import cold, inlined, unchecked
from unboxed.layouts.heap import KIND_AT, Context, Memory
from unboxed.lib.boundary.core import pairs
from unboxed.lib.boundary.turns import catch_up, prune_if_due, publish
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context, kind_number, scratch
from unboxed.runtime.reflection import address_of, fatal, gathered, type_of
from unboxed.runtime.signals import Listener, start_listening, stop_listening
from unboxed.runtime.stacks import load_int, peek, size_of
from unboxed.types.machine import U16, Address


@inlined
@unchecked
def listening_for_python(function: Any, *args: Any) -> Any:
    """`function(*args)`, which calls C."""
    state, listener = context(), bitcast(scratch(size_of(Listener)), Listener)
    report, state.report = state.report, address_of(_publish_for_callback)
    start_listening(state, listener)
    result = function(*args)
    if listener.has_heard:
        _catch_up()
    else:
        stop_listening(listener)
        state.report = report
    return result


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
                    "C called back into Python, which cannot share the new arrays or ctypes "
                    "objects that the call has stored. Pass that callback as an argument too.",
                )
    catch_up(type_of(None), python_object(None), True)
    prune_if_due()
