"""Runs a call without the GIL.

Whatever needs CPython takes the GIL back first, and the next poll lets go of it again. So code that
seldom needs it seldom holds it, and code that often does is not slowed by handing it over.

The members of a team do the same. The thread that started their loop lets go when one of them asks.
"""

from __future__ import annotations

from unboxed.frontend.registry import unchecked
from unboxed.layouts.heap import Context
from unboxed.runtime import c
from unboxed.runtime.c import call_address, extern, shared
from unboxed.runtime.clock import SECOND, now
from unboxed.runtime.collector import hold_gil
from unboxed.runtime.crossing import forget_pairs
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, symbol
from unboxed.runtime.team import (
    BEGINS,
    FAILS,
    PAUSES,
    Member,
    Team,
    is_held,
    member_at,
    wait_while_held,
)
from unboxed.runtime.unwinding import find_stack_limit, take_error
from unboxed.types.machine import I32, Address

# A check for signals may have to wait some milliseconds for the GIL, so there are few.
_BETWEEN_CHECKS = SECOND // 25

_ensure, _release = extern("PyGILState_Ensure", I32), extern("PyGILState_Release")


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
def spare_gil(context: Context) -> None:
    """Let go now, and not at the next poll, since C is about to run and may wait for a thread."""
    is_nogil = context.check_signals == symbol("unboxed_poll_without_gil")
    if is_nogil and context.take_gil == NULL and not context.python_leads:
        _let_go(context)


@shared
def retake_gil(context: Context) -> None:
    context.take_gil = NULL
    c.PyEval_RestoreThread(context.thread_state)


@unchecked
def _let_go(context: Context) -> None:
    context.thread_state, context.take_gil = c.PyEval_SaveThread(), symbol("unboxed_retake_gil")


@shared
def poll_without_gil(context: Context) -> int:
    time, failed = now(), 0
    if context.next_check == 0:
        context.next_check = time + _BETWEEN_CHECKS
    if context.take_gil == NULL or time >= context.next_check:
        hold_gil(context)
        context.next_check = 0
        if context.check_with_gil != NULL:
            failed = call_address(context.check_with_gil, int, context)
        else:
            failed = cast(c.PyErr_CheckSignals(), int)
        if not context.python_leads:  # or else Python's objects are being read
            _let_go(context)
    return failed


@shared
def lend_gil(member: Member, event: int) -> None:
    team, caller = member.team, bitcast(member.team.caller, Context)
    if event == BEGINS:
        member.context.take_gil = symbol("unboxed_borrow_gil")
    elif event == PAUSES:
        _pause(member)
    elif event == FAILS:
        has_gil = member.wants_gil if member.number else int(caller.take_gil == NULL)
        if has_gil and team.limit >= 0 and c.PyErr_Occurred() != NULL:
            member.error = take_error()
        elif has_gil and member.number:
            c.PyErr_Clear()
        _pause(member)
    else:
        _settle(member, caller)


@shared
def borrow_gil(context: Context) -> None:
    member = bitcast(context.member, Member)
    if member.number == 0:
        hold_gil(bitcast(member.team.caller, Context))
        return
    while not member.wants_gil:
        member.wants_gil = 1
        member.gil_state = cast(_ensure(), int)
        if is_held(member):  # a signal's handler has let go of the GIL
            _pause(member)
            wait_while_held(member)


@unchecked
def _pause(member: Member) -> None:
    team, caller = member.team, bitcast(member.team.caller, Context)
    if member.number == 0:
        if caller.take_gil == NULL and _is_wanted(team):
            team.has_let_go = 1
            _let_go(caller)
    elif member.wants_gil:
        _release(member.gil_state)
        member.wants_gil = 0


@unchecked
def _is_wanted(team: Team) -> bool:
    for number in range(1, team.size):
        if member_at(team, number).wants_gil:
            return True
    return False


@unchecked
def _settle(member: Member, caller: Context) -> None:
    """On the calling thread, once the member has stopped."""
    member.context.take_gil, error, member.error = NULL, member.error, NULL
    if member.team.has_let_go or member.context.crossed.size or error != NULL:
        hold_gil(caller)
        forget_pairs(member.context)
    if error != NULL and member.share == member.team.limit:
        cls = load(error + c.TYPE_AT, Address)
        c.Py_IncRef(cls)
        c.PyErr_Restore(cls, error, c.PyException_GetTraceback(error))
    elif error != NULL:
        c.Py_DecRef(error)
