"""Runs a call without the GIL.

Whatever needs CPython takes the GIL back first, and the next poll lets go of it again. So code that
seldom needs it seldom holds it, and code that often does is not slowed by handing it over.
"""

from __future__ import annotations

from unboxed.frontend.registry import unchecked
from unboxed.layouts.heap import Context
from unboxed.runtime import c
from unboxed.runtime.bells import SECOND, now
from unboxed.runtime.c import call_address, extern, shared
from unboxed.runtime.collector import hold_gil
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import NULL, symbol
from unboxed.runtime.unwinding import find_stack_limit
from unboxed.types.machine import Address

# A check for signals may have to wait some milliseconds for the GIL, so there are few.
_BETWEEN_CHECKS = SECOND // 10

_save_thread = extern("PyEval_SaveThread", Address)
_restore_thread = extern("PyEval_RestoreThread")


@shared
def leave_python(context: Context) -> None:
    find_stack_limit(context)
    context.check_with_gil, context.next_check = context.check_signals, 0
    context.check_signals = symbol("unboxed_poll_without_gil")
    _let_go(context)


@shared
def rejoin_python(context: Context) -> None:
    hold_gil(context)
    context.check_signals = context.check_with_gil


@shared
def need_gil(context: Context) -> None:
    hold_gil(context)


@shared
def retake_gil(context: Context) -> None:
    context.take_gil = NULL
    _restore_thread(context.thread_state)


@unchecked
def _let_go(context: Context) -> None:
    context.thread_state, context.take_gil = _save_thread(), symbol("unboxed_retake_gil")


@shared
def poll_without_gil(context: Context) -> int:
    time, failed = now(), 0
    if context.next_check == 0:
        context.next_check = time + _BETWEEN_CHECKS
    if context.take_gil == NULL or time >= context.next_check:
        hold_gil(context)
        context.next_check, context.report = 0, NULL  # there is nothing to write back
        if context.check_with_gil != NULL:
            failed = call_address(context.check_with_gil, int, context)
        else:
            failed = cast(c.PyErr_CheckSignals(), int)
        if not context.python_leads:  # or else Python's objects are being read
            _let_go(context)
    return failed
