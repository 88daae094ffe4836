"""Exceptions and `print` with no CPython behind them. This is compiled.

An exception class is a static record: its name as a C string, then each class that it derives from,
itself first, and then null.
"""

from __future__ import annotations

import enum
from typing import Any

from unboxed.errors import IntegerOverflow
from unboxed.frontend.registry import cold, model, outlined, unchecked
from unboxed.layouts.heap import Failure
from unboxed.lib import exceptions
from unboxed.lib.text import digits, printing
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import (
    NULL,
    allocate,
    context,
    keep,
    length,
    load,
    offset,
    record,
    symbol,
)
from unboxed.runtime.reflection import comptime, for_each_member, raise_again
from unboxed.runtime.stacks import WORD
from unboxed.standalone import floats
from unboxed.standalone.crossing import give_bytes, text_at, utf_8
from unboxed.standalone.state import NeedsPython, free_results, state_of
from unboxed.types.machine import I32, Address

fflush = extern("fflush", I32)
fwrite = extern("fwrite", int)

_TOO_DEEP = "maximum recursion depth exceeded"


class Status(enum.IntEnum):
    OK = 0
    EXCEPTION = 1
    OVERFLOW = 2
    TOO_DEEP = 3
    NO_MEMORY = 4
    NEEDS_PYTHON = 5
    BUSY = 6


_status = comptime(lambda name: Status[name].value)


@cold
@unchecked
def report(error: Any) -> Any:
    """Record an error for C to ask about, and give its status."""
    cls = for_each_member(_class_of, error)
    free_results(context())
    state = state_of(context())
    state.error_class = load(cls, Address)
    try:
        state.error_message = give_bytes(utf_8(for_each_member(_message_of, error)))
    except BaseException:
        state.error_message = offset("(the message is not available)", c.TEXT_AT)
    if cls == python_object(IntegerOverflow):
        return _status("OVERFLOW")
    if cls == python_object(RecursionError):
        return _status("TOO_DEEP")
    if cls == python_object(MemoryError):
        return _status("NO_MEMORY")
    return _status("NEEDS_PYTHON") if cls == python_object(NeedsPython) else _status("EXCEPTION")


@unchecked
def _class_of(error: Any) -> Any:
    if not isinstance(error, Failure):
        return python_object(type(error))
    return python_object(RecursionError) if error._class == NULL else error._class


@unchecked
def _message_of(error: Any) -> Any:
    return _TOO_DEEP if isinstance(error, Failure) and error._class == NULL else str(error)


@cold
def _accept_failure(failure: Any) -> Any:
    if failure._fatal:
        raise_again(failure)
    if failure._class != NULL:
        return failure
    cls = python_object(RecursionError)
    return allocate(Failure, _class=cls, _message=_TOO_DEEP, _error=None, _fatal=0)


@unchecked
def _is_subtype(cls: Address, base: Address) -> Any:
    while load(cls := cls + WORD, Address) != NULL:
        if load(cls, Address) == base:
            return cast(1, I32)
    return cast(0, I32)


@cold
@unchecked
def _show_failure(failure: Any, function: Any) -> Any:
    """`repr` of any built-in exception, or `str` of a KeyError."""
    if function is str:
        return repr(failure._message)
    name = load(failure._class, Address)
    bare = failure._class == python_object(MemoryError) and not failure._message
    return f"{text_at(name, c.strlen(name))}({'' if bare else repr(failure._message)})"


class _StandardOutput:
    """C's `stdout`."""


def _standard_output() -> Any:
    return record(_StandardOutput)


@model(_StandardOutput)
class _StandardOutputMethods:
    @outlined
    @unchecked
    def write(self: Any, text: str) -> None:
        data = utf_8(text)
        written = fwrite(offset(data, c.TEXT_AT), 1, length(data), load(symbol("stdout"), Address))
        keep(data)
        if written < length(data):
            raise OSError("cannot write to standard output")

    def flush(self: Any) -> None:
        if cast(fflush(load(symbol("stdout"), Address)), int):
            raise OSError("cannot write to standard output")


#: The parts of the library that a built one has its own versions of.
REPLACEMENTS = (
    (exceptions.accept_failure, _accept_failure),
    (exceptions.show_in_python, _show_failure),
    (c.PyType_IsSubtype, _is_subtype),
    (digits.float_text, floats.float_text),
)
#: An extension module lacks this one, as its output would not keep its order with Python's.
PRINTING = (printing.standard_output, _standard_output)
