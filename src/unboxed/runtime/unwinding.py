"""The runtime's part in errors: tracebacks, signals, stack depth, and raising in Python."""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.frontend.registry import cold, unchecked
from unboxed.layouts.heap import (
    FLAGS_AT,
    MARKS,
    TOO_DEEP,
    WIDTH_AT,
    Context,
    Failure,
    Origin,
    Process,
)
from unboxed.runtime import c
from unboxed.runtime.c import python_global, shared
from unboxed.runtime.collector import hold_gil
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, length, load, offset, scratch, store
from unboxed.runtime.stacks import WORD, has_room, load_int, peek, push_in_room
from unboxed.types.machine import U8, Address

# How many loop turns and recursive calls pass between two checks for signals.
POLL_PERIOD = 1 << 14
_LONGEST_TRACEBACK = 200
# Room under the limit for one large frame, and for CPython when we call it.
_STACK_RESERVE = 256 << 10
_DEEPEST_STACK = 256 << 20
# The fields of an entry in CPython's traceback. The last has its instruction and its line.
_INNER_AT, _FRAME_AT, _POSITION_AT = 16, 24, 32


@shared
def unwind(context: Context, origin: Origin) -> None:
    """Note that an error is passing `origin`, or starts there."""
    if bitcast(origin, Address) == NULL:
        return
    if origin.exception != NULL:
        context.exception, context.traced = origin.exception, NULL
    if context.traced != context.exception:
        context.traced, context.trace.size = context.exception, 0
    if (
        origin.frames != NULL
        and context.trace.size < _LONGEST_TRACEBACK
        and has_room(context.trace, 1)
    ):
        push_in_room(context.trace, origin.frames)


@shared
def interrupt(context: Context, stack: Address) -> int:
    """The slow path of a poll. Gives nonzero, with CPython's error set, if the call must stop."""
    if stack != NULL:
        find_stack_limit(context)
        if stack <= context.stack_limit:
            too_deep(context)
            return 1
    if context.countdown >= 0:
        return 0
    context.countdown = POLL_PERIOD
    return poll_signals(context)


@unchecked
def poll_signals(context: Context) -> int:
    if context.check_signals != NULL:
        return c.call_address(context.check_signals, int, context)  # type: ignore[no-any-return]
    return cast(c.PyErr_CheckSignals(), int)  # type: ignore[no-any-return]


@unchecked
def too_deep(context: Context) -> None:
    """For a member of a team, the thread that started the loop sets the error later."""
    if context.member != NULL:
        context.stopped = TOO_DEEP
    else:
        hold_gil(context)
        c.PyErr_SetString(RecursionError, "maximum recursion depth exceeded")


@unchecked
def find_stack_limit(context: Context) -> None:
    """Each call starts without one. Finding it takes the GIL."""
    if context.stack_limit == bitcast(-1, Address):
        thread = c.PyThreadState_GetID(c.PyThreadState_Get())
        if thread != context.thread:
            context.thread, context.thread_stack_limit = thread, own_stack_limit()
        context.stack_limit = context.thread_stack_limit


@cold
@unchecked
def own_stack_limit() -> Any:
    attributes, bounds = scratch(128), scratch(16)
    if cast(c.pthread_getattr_np(c.pthread_self(), attributes), int):
        return attributes + -_STACK_RESERVE // 4
    c.pthread_attr_getstack(attributes, bounds, bounds + 8)
    c.pthread_attr_destroy(attributes)
    size = load(bounds + 8, int)
    usable = min(size - min(_STACK_RESERVE, size // 2), _DEEPEST_STACK)
    return load(bounds, Address) + (size - usable)


@shared
def python_text(text: str) -> Address:
    width = load_int(offset(text, WIDTH_AT), U8)
    return c.PyUnicode_FromKindAndData(1 << width, offset(text, c.TEXT_AT), length(text) >> width)  # type: ignore[no-any-return]


@shared
@cold
def take_error() -> Address:
    """The exception that is set in CPython, which is then cleared."""
    parts = scratch(24)
    c.PyErr_Fetch(parts, parts + 8, parts + 16)
    c.PyErr_NormalizeException(parts, parts + 8, parts + 16)
    error, traceback = load(parts + 8, Address), load(parts + 16, Address)
    if traceback != NULL:
        c.PyException_SetTraceback(error, traceback)
    c.Py_DecRef(traceback)
    c.Py_DecRef(load(parts, Address))
    return error  # type: ignore[no-any-return]


@shared
@cold
def put_error(error: Address) -> None:
    """Take over the reference. An error that is already set came later, so it follows this one."""
    if c.PyErr_Occurred() != NULL:
        earlier, error = error, take_error()
        if earlier != error:
            c.PyException_SetContext(error, earlier)
    cls = load(error + c.TYPE_AT, Address)
    c.Py_IncRef(cls)
    c.PyErr_Restore(cls, error, c.PyException_GetTraceback(error))


@shared
@cold
def insist(function: Address, vector: Address, count: int) -> Address:
    """Call Python for a step that can be repeated, and must not be left out.

    A signal's handler may raise in any Python code. If a second try succeeds, that is what
    happened, and the result comes with the handler's exception set.
    """
    result: Address = c.PyObject_Vectorcall(function, vector, count, NULL)
    if result == NULL:
        first = take_error()
        result = c.PyObject_Vectorcall(function, vector, count, NULL)
        put_error(first)
    return result


@shared
@cold
def python_exception(failure: Failure) -> Address:
    """A new reference to the exception that a failure stands for. It is never null."""
    error: Any = NULL
    if (foreign := failure._error) is not None:
        error = foreign._object
        c.Py_IncRef(error)
    elif failure._class != NULL:
        message = scratch(8)
        store(message, python_text(failure._message))
        has_message = (
            length(failure._message) > 0 or load_int(offset(failure, FLAGS_AT), U8) != MARKS
        )
        if load(message, Address) != NULL:
            error = c.PyObject_Vectorcall(failure._class, message, int(has_message), NULL)
            c.Py_DecRef(load(message, Address))
    return take_error() if error == NULL else error  # type: ignore[no-any-return]


@shared
@cold
def raise_in_python(context: Context, error: Address, traced: int) -> None:
    """Set CPython's error, taking over the reference, with the frames that the error has passed."""
    process = bitcast(context.process, Process)
    c.PyErr_Clear()
    for at in range(context.trace.size if traced else 0):
        entries = _entries_for(process, peek(context.trace, at))
        for number in range(0 if entries == NULL else load(entries + c.SIZE_AT, int)):
            _extend_traceback(error, load(entries + (c.TUPLE_ITEMS_AT + WORD * number), Address))
        c.Py_DecRef(entries)
        if entries == NULL:
            c.PyErr_Clear()
        elif c.PyErr_Occurred() != NULL:
            break
    context.traced = NULL  # the trace points into code that may be unloaded
    put_error(error)


@unchecked
def _entries_for(process: Process, frames: Address) -> Any:
    """What `host.stand_in_frames` gives, or null. One place tends to raise many times over."""
    last, argument = process.last_frames, scratch(WORD)
    if last == NULL or cast(c.strcmp(last + c.BYTES_AT, frames), int):
        if (text := c.PyBytes_FromString(frames)) == NULL:
            return NULL
        store(argument, text)
        if (entries := insist(python_global(host, "stand_in_frames"), argument, 1)) == NULL:
            c.Py_DecRef(text)
            return NULL
        text, process.last_frames = process.last_frames, text
        entries, process.last_entries = process.last_entries, entries
        c.Py_DecRef(entries)
        c.Py_DecRef(text)
    c.Py_IncRef(process.last_entries)
    return process.last_entries


@unchecked
def _extend_traceback(error: Address, model: Address) -> None:
    entry = c.PyType_GenericAlloc(load(model + c.TYPE_AT, Address), 0)
    if entry != NULL:
        c.Py_IncRef(load(model + _FRAME_AT, Address))
        store(entry + _INNER_AT, c.PyException_GetTraceback(error))
        store(entry + _FRAME_AT, load(model + _FRAME_AT, Address))
        store(entry + _POSITION_AT, load(model + _POSITION_AT, int))
        c.PyException_SetTraceback(error, entry)
        c.Py_DecRef(entry)
