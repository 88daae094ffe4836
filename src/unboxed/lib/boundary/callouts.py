"""Calls from compiled code to a function that `unboxed.python` leaves to the interpreter."""

from __future__ import annotations

import dis
import functools
import sys
from typing import Any

from unboxed import host
from unboxed.errors import CompileError
from unboxed.frontend.bindings import Binding, Restart
from unboxed.frontend.registry import intrinsic, outlined, outside, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import own, release, to_python
from unboxed.lib.boundary.declared import type_declared_by
from unboxed.lib.boundary.foresight import expect_changes
from unboxed.lib.boundary.turns import catch_up, prune_if_due, publish
from unboxed.lib.boundary.values import tuple_slot
from unboxed.lib.boundary.variables import users_writer
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.memory import NULL, context, keep, load
from unboxed.runtime.reflection import comptime, gather, pack, raise_pending, type_of
from unboxed.runtime.unwinding import take_error
from unboxed.types import Instance, join
from unboxed.types.machine import Address


def call_through_python(function: Any, hints: dict[str, Any], prints: bool = False) -> Any:
    if "return" not in hints:
        raise CompileError(
            f"`{function.__qualname__}` needs a return annotation, since it is not compiled",
            "say what it returns, such as `-> float` or `-> None`.",
        )

    def expand(t: Translator, /, *args: Value, **keywords: Value) -> Value:
        _expect_rebinding(t, function)
        if prints and (write := users_writer(type(sys.stdout))):
            _expect_rebinding(t, write)
        declared = functools.partial(type_declared_by, t.program.observer)
        code = function.__code__
        passed = dict(zip(code.co_varnames[: code.co_argcount], args, strict=False)) | keywords
        for name, value in passed.items():
            # The function may add to a container what compiled code never does.
            if isinstance(value.type, Instance) and value.type.cls is _origin(hints.get(name)):
                join(value.type, declared(hints[name], (function, name)))
        result = static(declared(hints["return"], (function, "return")))
        values = pack.expand(t, *args, *keywords.values())
        names = pack.expand(t, *map(t.constant, keywords))
        return t.call(static(_call_out), [static(function), result, values, names])

    return intrinsic(expand)


def _origin(annotation: Any) -> Any:
    return getattr(annotation, "__origin__", None)


def _expect_rebinding(t: Translator, function: Any) -> None:
    """The names that the function assigns must not be compiled in."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    assigned = set()
    for code in host.nested_code(function.__code__):
        for step in dis.get_instructions(code):
            if step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL"):
                assigned.add(Binding(function.__globals__, step.argval))
            elif step.opname in ("STORE_DEREF", "DELETE_DEREF") and step.argval in cells:
                assigned.add(Binding(cells[step.argval], "cell_contents"))
    if not assigned <= t.program.lessons.variable:
        t.program.lessons.variable |= assigned
        raise Restart


_result_of = comptime(lambda function: f"the result of `{function.__qualname__}`")


@outlined
@unchecked
@outside("user")
def _call_out(function: Any, result: Any, values: Any, names: Any) -> Any:
    gather("callouts", result)
    gather("python functions", result)
    expect_changes()
    arguments = own(to_python(values))
    keywords = own(to_python(names) if len(names) else NULL)
    publish()
    count = len(values) - len(names)
    vector = tuple_slot(arguments._object, 0)
    returned = c.PyObject_Vectorcall(function, vector, count, keywords._object)
    keep(keywords)
    python = take_error() if returned == NULL else returned
    release(arguments)
    outcome = own(python)
    if returned == NULL:
        catch_up(type_of(None), python_object(None), True)
        _set_error(outcome._object)
        keep(outcome)
        raise_pending()
    context().reading = python_object(_result_of(function))
    value = catch_up(result, returned, True)
    release(outcome)
    prune_if_due()
    return value


@unchecked
def _set_error(error: Address) -> None:
    cls = load(error + c.TYPE_AT, Address)
    c.Py_IncRef(cls)
    c.Py_IncRef(error)
    c.PyErr_Restore(cls, error, c.PyException_GetTraceback(error))
