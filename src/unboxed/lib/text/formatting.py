"""`str`, `repr` and `format`, and the text of numbers and strings."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import Known, implements, model, outlined
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.text.storage import new_text, put_code
from unboxed.runtime import machine
from unboxed.runtime.reflection import special, type_error


def _must_be_text(result: Any) -> Any:
    return (
        result if isinstance(result, str) else type_error("expected a string, and got {}", result)
    )


@implements(str)
def str_(value: Any = "", /) -> Any:
    return _must_be_text(special(value, "__str__", "{}"))


@implements(repr)
def repr_(value: Any, /) -> Any:
    return _must_be_text(special(value, "__repr__", "{}"))


@implements(format)
def format_(value: Any, spec: Known = "", /) -> Any:
    return _must_be_text(special(value, "__format__", "{}", spec))


def _format_in_python(self: Any, spec: Known) -> Any:
    return call_python(format, str, self, spec) if spec else str(self)


@model(int)
class IntText:
    __format__ = _format_in_python

    @outlined
    def __repr__(self: Any) -> Any:
        count, rest = 1 + (self < 0), machine.div(self, 10)
        while rest:
            count, rest = count + 1, machine.div(rest, 10)
        text, rest = new_text(count, 0), self
        put_code(text, 0, 45)
        for at in range(count - 1, (self < 0) - 1, -1):
            put_code(text, at, 48 + abs(machine.rem(rest, 10)))
            rest = machine.div(rest, 10)
        return text


@model(bool)
class BoolText:
    def __repr__(self: Any) -> Any:
        return "True" if self else "False"


@model(float)
class FloatText:
    __format__ = _format_in_python

    def __repr__(self: Any) -> Any:
        return call_python(repr, str, self)


@model(str)
class StrText:
    __format__ = _format_in_python

    def __str__(self: Any) -> Any:
        return self

    def __repr__(self: Any) -> Any:
        return call_python(repr, str, self)
