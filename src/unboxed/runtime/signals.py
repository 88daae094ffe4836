"""Runs Python's signal handlers from a poll, so that neither they nor the call lose a change.

CPython does not say whether a signal is waiting, but it does let us replace the function that
evaluates frames. So while we check for signals, ours is in place, and hears if Python is about to
run. Only then are the copies written back, and a snapshot taken of them. Compiled code assumes that
a poll changes nothing: if the handler has changed something, the call ends, and leaves that alone.
"""

from __future__ import annotations

import sys
from typing import Any

from unboxed import host
from unboxed.frontend.registry import cold, inlined, unchecked
from unboxed.layouts.heap import PAIRED, WIDTH_AT, Context, Variant
from unboxed.runtime import (
    c,
    digests,  # noqa: F401  (which declares shared functions)
    snapshots,
)
from unboxed.runtime.c import call_address, extern, python_global, python_object, shared
from unboxed.runtime.clock import now
from unboxed.runtime.guards import guards_hold
from unboxed.runtime.keyboard import check_off_main_thread, ears, is_interrupt_waiting
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, load, scratch, store, symbol
from unboxed.runtime.reflection import unroll
from unboxed.runtime.snapshots import CHANGED, Snapshot
from unboxed.runtime.stacks import WORD, load_int, peek, size_of
from unboxed.runtime.unwinding import POLL_PERIOD, insist, put_error, take_error
from unboxed.types.machine import I32, U8, Address, Struct

#: In the header of an object whose twin a handler has changed, in place of PAIRED.
OVERRULED = PAIRED | 0x20
#: The steps that a program's `report` is asked for.
BEFORE, AFTER, MEASURE = 1, 2, 3
_NEVER = sys.maxsize
# Where CPython keeps a running frame's code and variables, whose low bits may be a tag,
# and that code's file.
_CODE_AT = 32 if sys.version_info < (3, 12) else 0
_LOCALS_AT = 72 if sys.version_info < (3, 14) else 80
_MOST_PARAMETERS = 4
_FILE_AT = host.offsets_in(host.chain.__code__, "co_filename")["co_filename"]

_interpreter = extern("PyInterpreterState_Get", Address)
_evaluator = extern("_PyInterpreterState_GetEvalFrameFunc", Address)
_set_evaluator = extern("_PyInterpreterState_SetEvalFrameFunc")
handled_in_python = extern("PyErr_GetHandledException", Address)
_is_main_thread = extern("_PyOS_IsMainThread", I32)
_contains = extern("PyUnicode_Contains", I32)


class Listener(Struct):
    context: Address
    thread: Address
    interpreter: Address
    evaluator: Address
    has_heard: int
    #: Whether to let the frames of installed code pass.
    is_choosy: int
    snapshot: Address


@inlined
@unchecked
def start_listening(context: Context, listener: Listener) -> None:
    """`context.report` is called before Python next runs, unless an outer call is listening."""
    listener.context, listener.thread = bitcast(context, Address), c.PyThreadState_Get()
    listener.interpreter, listener.has_heard, listener.snapshot = _interpreter(), 0, NULL
    listener.evaluator, listener.is_choosy = _evaluator(listener.interpreter), 0
    if listener.evaluator != symbol("unboxed_hear_frame"):
        ears().listener = bitcast(listener, Address)
        _set_evaluator(listener.interpreter, symbol("unboxed_hear_frame"))


@inlined
@unchecked
def stop_listening(listener: Listener) -> None:
    """For a listener that has heard nothing. One that has heard has stopped by itself."""
    if listener.evaluator != symbol("unboxed_hear_frame"):
        _set_evaluator(listener.interpreter, listener.evaluator)


@shared
@cold
def check_signals(context: Context) -> int:
    """Gives nonzero, with CPython's error set, if the call must stop."""
    if not cast(_is_main_thread(), int):
        is_nogil = context.check_signals != symbol("unboxed_check_signals")
        return 0 if is_nogil else check_off_main_thread(context)
    if context.overruled:
        return 0
    if context.quiet_until and now() < context.quiet_until and not is_interrupt_waiting():
        return 0
    context.quiet_until = 0
    listener = bitcast(scratch(size_of(Listener)), Listener)
    start_listening(context, listener)
    return _conclude(context, listener, cast(c.PyErr_CheckSignals(), int))


@shared
def expect_python(context: Context) -> None:
    """The library is about to call CPython, which may take long, and let other threads run."""
    context.countdown -= POLL_PERIOD // 4
    _expect_rivals(context)


@shared
def call_listening(context: Context, function: Address, vector: Address, count: int) -> Address:
    """A call that the library makes, during which CPython may run a handler."""
    expect_python(context)
    if context.report == NULL or context.overruled or not cast(_is_main_thread(), int):
        return c.PyObject_Vectorcall(function, vector, count, NULL)  # type: ignore[no-any-return]
    listener = bitcast(scratch(size_of(Listener)), Listener)
    start_listening(context, listener)
    listener.is_choosy = 1
    result: Address = c.PyObject_Vectorcall(function, vector, count, NULL)
    if _conclude(context, listener, int(result == NULL)):
        c.Py_DecRef(result)
        return NULL  # type: ignore[no-any-return]
    return result


@unchecked
def has_other_threads() -> Any:
    """CPython's threads are in a list, whose two links come first in each."""
    thread = c.PyThreadState_Get()
    return load(thread, Address) != NULL or load(thread + WORD, Address) != NULL


@unchecked
def _expect_rivals(context: Context) -> None:
    copies = context.report != NULL and context.report != symbol("unboxed_report_nothing")
    if copies and not context.measured and has_other_threads():
        call_address(context.report, Address, context, bitcast(MEASURE, Address))


@unchecked
def _conclude(context: Context, listener: Listener, failed: int) -> int:
    if not listener.has_heard:
        stop_listening(listener)
        return failed
    raised = scratch(24)
    c.PyErr_Fetch(raised, raised + 8, raised + 16)
    context.overruled = int(_has_changed(context, listener.snapshot))
    c.Py_DecRef(listener.snapshot)
    _hold_team(context, 0)
    c.PyErr_Restore(load(raised, Address), load(raised + 8, Address), load(raised + 16, Address))
    if context.overruled and not failed:
        c.PyErr_SetString(RuntimeError, CHANGED)
    return failed | context.overruled


@shared
@cold
def hear_frame(thread: Address, frame: Address, throws: I32) -> Address:
    heard = bitcast(ears().listener, Listener)
    evaluator = heard.evaluator
    if thread == heard.thread and not (heard.is_choosy and _may_pass(frame)):
        _set_evaluator(_interpreter(), evaluator)
        heard.has_heard = 1
        heard.snapshot = _take_snapshot(bitcast(heard.context, Context))
    return call_address(evaluator, Address, thread, frame, throws)  # type: ignore[no-any-return]


@unchecked
def _may_pass(frame: Address) -> bool:
    """Installed code may, unless it was given a frame, as a signal's handler is."""
    code = _untagged(frame + _CODE_AT)
    if not _is_installed(code):
        return False
    count = c.PyObject_GetAttr(code, python_object("co_nlocals"))
    slots = min(bitcast(c.PyLong_AsVoidPtr(count), int), _MOST_PARAMETERS)
    c.Py_DecRef(count)
    frame_class = c.PyObject_GetAttr(
        python_global(snapshots, "LISTENING"), python_object("frame_class")
    )
    c.Py_DecRef(frame_class)
    for at in range(slots):
        value = _untagged(frame + (_LOCALS_AT + WORD * at))
        size = load(value + c.SIZE_AT, int) if _is_of(value, python_object(tuple)) else 0
        if size:  # as for `*args`
            value = load(value + (c.TUPLE_ITEMS_AT + WORD * (size - 1)), Address)
        if _is_of(value, frame_class):
            return False
    return True


@unchecked
def _untagged(place: Address) -> Any:
    return bitcast(load(place, int) & -WORD, Address)


@unchecked
def _is_of(python: Address, cls: Address) -> Any:
    return python != NULL and load(python + c.TYPE_AT, Address) == cls


@unchecked
def _is_installed(code: Address) -> bool:
    places, is_found = (
        c.PyObject_GetAttr(python_global(snapshots, "LISTENING"), python_object("installed")),
        False,
    )
    for at in range(load(places + c.SIZE_AT, int)):
        place = load(places + (c.TUPLE_ITEMS_AT + WORD * at), Address)
        is_found = is_found or cast(_contains(load(code + _FILE_AT, Address), place), int) > 0
    c.Py_DecRef(places)
    return is_found


@shared
@cold
def report_nothing(context: Context, step: Address) -> Address:
    """The `report` of a program that copies nothing which can change."""
    report: Address = c.PyTuple_New(1)
    store(report + c.TUPLE_ITEMS_AT, _another(python_object("")))
    return report


@cold
@unchecked
def _take_snapshot(context: Context) -> Any:
    """Null if the program cannot be asked at this point, or if asking fails."""
    if context.report == NULL:
        return NULL
    start, budget = now(), context.budget
    if context.hold_team != NULL:
        _hold_team(context, 1)
        report = call_address(context.report, Address, context, bitcast(AFTER, Address))
    else:
        context.budget = _NEVER  # a poll has no roots, so nothing may be collected
        report = call_address(context.report, Address, context, bitcast(BEFORE, Address))
        context.budget = budget
    _expect_rivals(context)  # which may run while the snapshot is taken
    copied, held = c.PyList_New(context.crossed.size // 2), c.PyList_New(context.foreign.size)
    for at in range(0 if copied == NULL else context.crossed.size // 2):
        c.PyList_SetItem(copied, at, _another(peek(context.crossed, 2 * at + 1)))
    for at in range(0 if held == NULL else context.foreign.size):
        python = load(peek(context.foreign, at), Address)
        c.PyList_SetItem(held, at, _another(python_object(None) if python == NULL else python))
    snapshot = _call(Snapshot, report, copied, held, c.PyLong_FromLongLong(start))
    c.PyErr_Clear()
    return snapshot


@unchecked
def _hold_team(context: Context, is_held: int) -> None:
    """Its writes to buffers could not be told from the handler's."""
    if context.hold_team != NULL:
        call_address(context.hold_team, None, context, is_held)


@cold
@unchecked
def _has_changed(context: Context, snapshot: Address) -> bool:
    is_rebound = not guards_hold(bitcast(context.variant, Variant))
    if context.report == NULL or snapshot == NULL:
        return is_rebound or context.report != NULL
    report = call_address(context.report, Address, context, bitcast(AFTER, Address))
    changes = _call(Snapshot.changes, _another(snapshot), report)
    if changes != NULL and changes != python_object(None):
        for at in range(load(changes + c.SIZE_AT, int)):
            if load_int(changes + (c.BYTES_AT + at), U8):
                store(peek(context.crossed, 2 * at) + WIDTH_AT, cast(OVERRULED, U8))
    c.Py_DecRef(changes)
    if (until := _call(Snapshot.quiet_until, _another(snapshot))) != NULL:
        context.quiet_until = bitcast(c.PyLong_AsVoidPtr(until), int)
    c.Py_DecRef(until)
    c.PyErr_Clear()
    return is_rebound or changes != python_object(None)


@unchecked
def _another(python: Address) -> Address:
    c.Py_IncRef(python)
    return python


@unchecked
def _call(function: Any, *args: Any) -> Any:
    """Uses up the references to the arguments. Gives null if any of them is null."""
    vector, is_whole = scratch(32), True
    for at in unroll(len(args)):
        store(vector + 8 * at, args[at])
        is_whole = is_whole and args[at] != NULL
    result = c.PyObject_Vectorcall(function, vector, len(args), NULL) if is_whole else NULL
    for argument in unroll(args):
        c.Py_DecRef(argument)
    return result


@shared
@cold
def chain_to_handled() -> None:
    """The error that is set was raised while Python handles another, if it does."""
    handled = handled_in_python()
    if handled != NULL and handled != python_object(None):
        vector, error = scratch(2 * WORD), take_error()
        store(vector, error)
        store(vector + WORD, handled)
        if (result := insist(python_object(host.chain), vector, 2)) == NULL:
            c.PyErr_Clear()
        c.Py_DecRef(result)
        put_error(error)
    c.Py_DecRef(handled)
