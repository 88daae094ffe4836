"""Exception objects, and the `Failure` that stands for a built-in one with a plain message."""

from __future__ import annotations

from typing import Any

from unboxed import host
from unboxed.errors import CompileError
from unboxed.frontend.lookup import is_stand_in
from unboxed.frontend.operators import FailureClass, flattened
from unboxed.frontend.registry import Known, cold, helper, implements, model, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, boolean
from unboxed.layouts.heap import Failure
from unboxed.lib.boundary.core import ValueConverter, converter, new_reference, own
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.chaining import export_failure, foreign_failure
from unboxed.lib.numbers.shared import charge
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import bitcast, cast
from unboxed.runtime.memory import NULL, allocate, context, record
from unboxed.runtime.reflection import comptime, fatal, gathered, raise_again, unroll, unsupported
from unboxed.runtime.snapshots import CHANGED
from unboxed.runtime.unwinding import python_exception, take_error
from unboxed.types import BOOL, FLOAT, INT, NONE, STR, Static, tuple_of, union_of
from unboxed.types.machine import Address

_ONE_MESSAGE = tuple_of([STR])
_PLAIN = union_of([INT, FLOAT, BOOL, STR, NONE])
_unreadable = comptime(
    lambda name: (
        f"compiled code cannot read `{name}` of this exception, which is built in or was "
        "raised by Python. Use `str(error)`, or catch it in Python and return what is needed."
    )
)


@model(BaseException)
class ExceptionMethods:
    def __init__(self: Any, *args: Any) -> None:
        self._args = args

    @property
    def args(self: Any) -> Any:
        return self._args

    def __str__(self: Any) -> Any:
        args = self._args
        return "" if len(args) == 0 else str(args[0]) if len(args) == 1 else str(args)

    def __repr__(self: Any) -> Any:
        args = self._args
        return type(self).__name__ + (f"({args[0]!r})" if len(args) == 1 else repr(args))


@model(BaseException, Failure)
class TracebackMethods:
    def with_traceback(self: Any, traceback: Any, /) -> Any:
        """Compiled code has no traceback objects, and starts a new one at each `raise`."""
        if traceback is not None and not isinstance(traceback, Traceback):
            raise TypeError("__traceback__ must be a traceback or None")
        return self


@model(KeyError)
class KeyErrorMethods:
    def __str__(self: Any) -> Any:
        return repr(self._args[0]) if len(self._args) == 1 else BaseException.__str__(self)


@model(SystemExit)
class SystemExitMethods:
    @property
    def code(self: Any) -> Any:
        args = self._args
        return None if len(args) == 0 else args[0] if len(args) == 1 else args


@model(StopIteration)
class StopIterationMethods:
    @property
    def value(self: Any) -> Any:
        return self._args[0] if len(self._args) else None


@helper
@cold
def new_failure(cls: Any, message: str) -> Any:
    return allocate(Failure, _class=python_object(cls), _message=message, _error=None, _fatal=0)


@helper
def accept(error: Any, is_for_user: Known) -> Any:
    """The exception as a handler may see it. A fatal one goes straight on."""
    if not isinstance(error, Failure):
        return error
    failure = accept_failure(error)
    if is_for_user and context().overruled:
        fatal(RuntimeError, CHANGED)
    return failure


@cold
def accept_failure(failure: Any) -> Any:
    if failure._fatal:
        raise_again(failure)
    if failure._class != NULL:
        return failure
    caught = foreign_failure(own(take_error()))
    charge(0)
    if context().traced == bitcast(failure, Address):
        context().traced = bitcast(caught, Address)
    return caught


@helper
def failure_is(failure: Any, classes: Any) -> bool:
    for cls in unroll(classes):
        if cast(c.PyType_IsSubtype(failure._class, python_object(cls)), int):
            return True
    return False


@helper
@cold
def failure_has(failure: Any, name: str) -> Any:
    return call_python(hasattr, bool, own(python_exception(failure)), name)


@helper
def failure_class(failure: Any) -> Any:
    return record(FailureClass, _class=failure._class)


@helper
def exception_details(error: Any) -> Any:
    """The arguments of `__exit__`. Compiled code has no traceback objects."""
    return type(error), error, record(Traceback)


class Traceback:
    """Stands in for a traceback, which can only be passed on and tested against None."""


@model(FailureClass)
class FailureClassMethods:
    @property
    def __name__(self: Any) -> Any:
        return call_python(getattr, str, self._class, "__name__")

    def __eq__(self: Any, other: Any) -> Any:
        if isinstance(other, FailureClass):
            return self._class == other._class
        return _is_class(self._class, other) if isinstance(other, type) else NotImplemented

    def __call__(self: Any, message: Any) -> Any:
        if not isinstance(message, str):
            unsupported("calling the class of a caught exception with a {}", message)
        return allocate(Failure, _class=self._class, _message=message, _error=None, _fatal=0)

    def __repr__(self: Any) -> Any:
        return call_python(repr, str, self._class)


@primitive
def _is_class(t: Translator, address: Value, cls: Value) -> Value:
    return t.compare("eq", address, python_object.expand(t, cls))


@implements(issubclass)
@primitive
def is_subclass(t: Translator, cls: Value, classes: Value) -> Value:
    if cls.type.cls is FailureClass:
        return t.helper("failure_is", cls, t.constant(flattened(t.known(classes))))
    if is_stand_in(cls.type.cls) and getattr(cls.type.cls, "_stands_for_", None) is type:
        raise CompileError("this class is not known when compiled", "use one that is a constant.")
    if not isinstance(cls.type, Static) or not isinstance(cls.type.value, type):
        t.fail(TypeError, "issubclass() arg 1 must be a class")
    if issubclass(cls.type.value, t.known(classes)):
        return boolean(True)
    t.guard_unregistered(cls.type.value, flattened(t.known(classes)))
    return boolean(False)


def show_in_python(failure: Any, function: Any) -> Any:
    return call_python(function, str, own(python_exception(failure)))


@model(Failure)
class FailureMethods:
    def __str__(self: Any) -> Any:
        if self._error is None and self._class != python_object(KeyError):
            return self._message
        return show_in_python(self, str)

    def __repr__(self: Any) -> Any:
        return show_in_python(self, repr)

    def __is__(self: Any, other: Any) -> Any:
        mine, theirs = self._error, other._error
        return self is other if mine is None or theirs is None else mine._object == theirs._object

    @property
    def args(self: Any) -> Any:
        error = self._error
        if error is None:
            return (self._message,)
        if len(gathered("python functions")):
            count = call_python(host.count_arguments, int, error)
            if count >= 0:
                return tuple(
                    [call_python(host.argument_of, _PLAIN, error, n) for n in range(count)]
                )
        elif call_python(host.has_one_message, bool, error):
            return call_python(getattr, _ONE_MESSAGE, error, "args")
        fatal(TypeError, _unreadable("args"))

    def __getattr__(self: Any, name: Known) -> Any:
        # Other programs are spared a result of so many types in each of their handlers.
        if len(gathered("python functions")) and (error := self._error) is not None:
            if call_python(host.has_plain_attribute, bool, error, name):
                return call_python(getattr, _PLAIN, error, name)
        fatal(TypeError, _unreadable(name))


@converter(Failure)
class FailureConverter(ValueConverter):
    """One leaves as a result or as a cause. None ever comes in."""

    def accepts(kind: Any, python: Address) -> bool:
        return False

    def export(value: Any) -> Any:
        return export_failure(value)


@converter(FailureClass)
class FailureClassConverter(FailureConverter):
    def export(value: Any) -> Any:
        return new_reference(value._class)
