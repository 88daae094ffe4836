"""`print` and `input`, and the text streams of Python, which are used through their own methods."""

from __future__ import annotations

import io
import sys
from typing import Any

from unboxed.frontend.bindings import Binding
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import (
    Known,
    implements,
    intrinsic,
    model,
    observer_for,
    outlined,
    unchecked,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.layouts.heap import FOREIGN
from unboxed.lib.boundary.callouts import call_through_python
from unboxed.lib.boundary.core import (
    ValueConverter,
    class_of,
    converter,
    new_reference,
    own,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.variables import output_is_users, users_writer
from unboxed.lib.text.strings import concatenate
from unboxed.lib.text.views import as_str
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.memory import NULL, record
from unboxed.runtime.reflection import (
    comptime,
    gather,
    is_fixed,
    pack,
    type_of,
    unroll,
    unsupported,
)
from unboxed.types import INT, NONE, Record, Type, join
from unboxed.types.machine import Address

# What `write` gives. Streams that are written in Python often give nothing.
_COUNT = join(INT, NONE)

# Turning one of these into text runs none of the user's code, and cannot fail.
_PLAIN = (str, int, float, bool, type(None))


def _with_subclasses(cls: type) -> set[type]:
    return {cls}.union(*map(_with_subclasses, cls.__subclasses__()))


# Notebooks and test runners put streams of their own classes in `sys`.
_STREAMS = set().union(*map(_with_subclasses, (io.TextIOBase, io.TextIOWrapper, io.StringIO)))


@implements(print)
def print_(
    *values: Any, sep: Any = " ", end: Any = "\n", file: Any = None, flush: Known = False
) -> None:
    if file is None:
        file = standard_output()
    if file is None:
        return
    between, after = " " if sep is None else as_str(sep), "\n" if end is None else as_str(end)
    if not is_fixed(values):
        for at in range(len(values)):
            if at:
                file.write(between)
            file.write(str(values[at]))
        file.write(after)
    elif _is_standard(file) and _are_plain(values):
        pieces: Any = ()
        for value in unroll(values):
            pieces = pack(*pieces, between, str(value)) if len(pieces) else pack(str(value))
        file.write(concatenate(pack(*pieces, after)))
    else:
        for at in unroll(len(values)):
            if at:
                file.write(between)
            file.write(str(values[at]))
        file.write(after)
    if flush:
        file.flush()


def _is_standard(file: Any) -> bool:
    return isinstance(file, _StandardOutput)


@intrinsic
def _are_plain(t: Translator, values: Value) -> Value:
    return t.constant(all(m.cls in _PLAIN for v in t.parts(values) for m in v.type.members))


class _StandardOutput:
    """Whatever `sys.stdout` is at the moment of each write."""


@intrinsic
def standard_output(t: Translator) -> Value:
    binding = Binding(vars(sys), "stdout")
    if binding in t.program.lessons.variable:  # the program itself assigns it
        return t.load_binding(binding, lambda: t.fail(RuntimeError, "lost sys.stdout"))
    return t.make_record(_StandardOutput)


@model(_StandardOutput)
class _StandardOutputMethods:
    @outlined
    @unchecked
    def write(self: Any, text: str) -> None:
        gather("prints", type_of(self))
        stream = c.PySys_GetObject("stdout")
        if output_is_users():
            _write_in_python(text)
        elif stream == NULL:
            raise RuntimeError("lost sys.stdout")
        elif stream != python_object(None):
            c.Py_DecRef(call_python("write", Address, stream, text))

    def flush(self: Any) -> None:
        call_python(_flush_standard_output, None)


def _write_standard_output(text: str) -> None:
    if sys.stdout is not None:
        sys.stdout.write(text)


_write_in_python = call_through_python(_write_standard_output, {"return": None}, prints=True)


def _flush_standard_output() -> None:
    if sys.stdout is not None:
        sys.stdout.flush()


@implements(input)
def input_(prompt: Any = "", /) -> Any:
    return _read_line(str(prompt))


def _input(prompt: str, /) -> str:
    return input(prompt)


# Other threads run while it waits, so they must see our changes, and we theirs.
_read_line = call_through_python(_input, {"return": str})


def _call(stream: Any, name: Known, result: Any, *args: Any) -> Any:
    return call_python(name, result, stream._stream, *args)


def _write(stream: Any, text: str) -> Any:
    return stream.write(text)


_write_to_users = call_through_python(_write, {"return": int | None})
_is_users = comptime(lambda kind: users_writer(kind.cls) is not None)


@observer_for(*_STREAMS)
def _observe_stream(observer: Observer, stream: Any, place: Place) -> Type:
    return Record(type(stream), ("_stream",), (FOREIGN,))


@converter(*_STREAMS)
class StreamConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        return record(class_of(kind), _stream=own(new_reference(python)))

    def export(value: Any) -> Any:
        return new_reference(value._stream._object)

    def is_same(value: Any, python: Address) -> Any:
        return value._stream._object == python


@implements(io.StringIO)
def string_io(initial_value: Any = "", newline: Any = "\n") -> Any:
    return record(
        io.StringIO, _stream=own(call_python(io.StringIO, Address, initial_value, newline))
    )


@model(*_STREAMS)
class StreamMethods:
    def write(self: Any, text: Any, /) -> Any:
        if _is_users(type_of(self)):
            return _write_to_users(self, as_str(text))
        return _call(self, "write", _COUNT, as_str(text))

    def writelines(self: Any, lines: Any, /) -> None:
        if not _is_users(type_of(self)):
            c.Py_DecRef(_call(self, "writelines", Address, ()))  # which raises if it is closed
        for line in lines:
            self.write(line)

    def flush(self: Any) -> None:
        c.Py_DecRef(_call(self, "flush", Address))

    def read(self: Any, size: Any = -1, /) -> Any:
        return _call(self, "read", str, size)

    def readline(self: Any, size: Any = -1, /) -> Any:
        return _call(self, "readline", str, size)

    def readlines(self: Any) -> Any:
        return list(self)

    def getvalue(self: Any) -> Any:
        return _call(self, "getvalue", str)

    def close(self: Any) -> None:
        c.Py_DecRef(_call(self, "close", Address))

    def __enter__(self: Any) -> Any:
        c.Py_DecRef(_call(self, "__enter__", Address))
        return self

    def __exit__(self: Any, *details: Any) -> None:
        self.close()

    def __iter__(self: Any) -> Any:
        return self

    def __next__(self: Any) -> Any:
        return call_python(next, str, self._stream)

    def __is__(self: Any, other: Any) -> Any:
        return self._stream._object == other._stream._object

    def __getattr__(self: Any, name: Known) -> None:
        unsupported("the attribute `{}` of a stream", name)
