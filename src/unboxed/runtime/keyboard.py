"""Ctrl-C, where `PyErr_CheckSignals` alone would miss it.

Only the main thread runs handlers, and it cannot while a call on another thread holds the GIL. Such
a call puts a function of ours in front of CPython's C handler, to learn of the signal. If the call
goes on holding the GIL for long after that, it ends with a `KeyboardInterrupt` of its own.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import signal
from typing import Any

from unboxed.frontend.registry import cold, unchecked
from unboxed.layouts.heap import Context
from unboxed.runtime import c, snapshots
from unboxed.runtime.c import call_address, extern, python_global, python_object, shared
from unboxed.runtime.clock import SECOND, now
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, scratch, store, symbol
from unboxed.types.machine import I32, Address, Struct

_SIGINT, _IGNORED = int(signal.SIGINT), int(signal.SIG_IGN)
_ROOM_FOR_AN_ACTION = 160
# A call that ends by itself within this time is left alone.
_GRACE = SECOND // 25

_sigaction, _set_none = extern("sigaction"), extern("PyErr_SetNone")
_take_interrupt = extern("PyOS_InterruptOccurred", I32)
_set_interrupt = extern("PyErr_SetInterrupt")


class Ears(Struct):
    """What the whole process has one of, in `snapshots.LISTENING`."""

    listener: Address
    cpythons_handler: Address
    pressed_at: int


@unchecked
def ears() -> Any:
    return bitcast(python_global(snapshots, "LISTENING") + c.BYTES_AT, Ears)


@unchecked
def is_interrupt_waiting() -> bool:
    if not cast(_take_interrupt(), int):
        return False
    _set_interrupt()
    return True


@shared
def hear_interrupt(number: I32, details: Address, machine: Address) -> None:
    ears().pressed_at = now()
    call_address(ears().cpythons_handler, None, number, details, machine)


@cold
@unchecked
def check_off_main_thread(context: Context) -> int:
    """Gives nonzero, with CPython's error set, if the call must stop."""
    if not context.holding_since:
        context.holding_since = now()
    elif context.holding_since < ears().pressed_at:
        if now() > ears().pressed_at + _GRACE and _would_interrupt():
            context.holding_since = 0
            _set_none(KeyboardInterrupt)
            return 1
    elif now() > context.next_check:
        context.next_check = now() + _GRACE
        _stand_in_front()
    return 0


@unchecked
def _stand_in_front() -> None:
    """Python's `signal.signal` undoes this. No other handler is wrapped, lest it lead to ours."""
    action = scratch(_ROOM_FOR_AN_ACTION)
    _sigaction(_SIGINT, NULL, action)
    handler, known = load(action, Address), ears().cpythons_handler
    if bitcast(handler, int) > _IGNORED and (known == NULL or handler == known):
        ears().cpythons_handler = handler
        store(action, symbol("unboxed_hear_interrupt"))
        _sigaction(_SIGINT, action, NULL)


@unchecked
def _would_interrupt() -> Any:
    """A handler of the user's may want the work to go on, so it waits for the call."""
    number = scratch(8)
    store(number, python_object(_SIGINT))
    handler = c.PyObject_Vectorcall(_signal.getsignal, number, 1, NULL)
    c.Py_DecRef(handler)
    return handler == python_object(signal.default_int_handler)
