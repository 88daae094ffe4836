"""Calls the methods of a Protocol that C has implemented. This is compiled."""

from __future__ import annotations

import inspect
from typing import Any

from unboxed.frontend.registry import Known, intrinsic, model, outside, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.runtime import c
from unboxed.runtime.c import call_address
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import load, record, scratch
from unboxed.runtime.reflection import comptime, pack, unroll, unsupported
from unboxed.standalone.crossing import Implementation, fact, read, write
from unboxed.types.machine import I32

_has = comptime(lambda shape, name: name in shape.parts)
_part = comptime(lambda shape, name: shape.parts[name])
_place = comptime(lambda shape, name: 1 + list(shape.parts).index(name))
_parameter = comptime(lambda method, at: list(method.parts.values())[at])
_failed = comptime(lambda method: f"`{method.cls.__qualname__}` failed in C, with the status ")


class _Method:
    """One function of an `Implementation`, with the pointer that it takes first."""


@model(Implementation)
class ImplementationMethods:
    def __getattr__(self: Any, name: Known) -> Any:
        shape, pointers = self._shape_static, self._pointers
        if not _has(shape, name):
            unsupported("the attribute `{}`, which its Protocol lacks, of an object from C", name)
        function = pointers[_place(shape, name)]
        return record(_Method, _shape_static=_part(shape, name), _self=pointers[0], _call=function)


@model(_Method)
class MethodMethods:
    def __call__(self: Any, /, *args: Any, **keywords: Any) -> Any:
        return _invoke(self, self._shape_static, _bound(self._shape_static, *args, **keywords))


@intrinsic
def _bound(t: Translator, shape: Value, /, *args: Value, **keywords: Value) -> Value:
    """A value for each parameter, as the Protocol's own definition of the method takes them."""
    try:
        bound = inspect.signature(t.known(shape).cls).bind(shape, *args, **keywords)
    except TypeError as error:
        t.fail(TypeError, str(error))
    bound.apply_defaults()
    _, *values = bound.arguments.values()
    return t.pack([value if isinstance(value, Value) else t.constant(value) for value in values])


@unchecked
def _invoke(method: Any, shape: Any, values: Any) -> Any:
    passed: Any = pack(method._self)
    for at in unroll(len(values)):
        parameter = _parameter(shape, at)
        address = scratch(fact(parameter, "size"))
        write(parameter, address, values[at])
        is_scalar = fact(parameter, "form") == "scalar" or fact(parameter, "form") == "enum"
        passed = pack(*passed, _widened(parameter, address) if is_scalar else address)
    if not _has(shape, "return"):
        return _call_out(method, shape, passed)
    result = _part(shape, "return")
    address = scratch(fact(result, "size"))
    c.memset(address, 0, fact(result, "size"))
    _call_out(method, shape, pack(*passed, address))
    return read(result, address)


@unchecked
def _widened(shape: Any, address: Any) -> Any:
    """A callee may expect its caller to have extended a `bool`."""
    value = load(address, fact(shape, "stored"))
    return cast(value, I32) if fact(shape, "cls") is bool else value


@unchecked
@outside("user")
def _call_out(method: Any, shape: Any, passed: Any) -> None:
    if status := cast(call_address(method._call, I32, *passed), int):
        raise RuntimeError(_failed(shape) + str(status))
