"""What every object can do, and the builtins that ask about classes."""

from __future__ import annotations

import inspect
import operator
import sys
import types
import zlib
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.bindings import Restart
from unboxed.frontend.calls import refuse_function
from unboxed.frontend.flow import UNBOUND
from unboxed.frontend.lookup import is_builtin, is_library_generator, is_stand_in
from unboxed.frontend.registry import (
    Known,
    helper,
    implements,
    inlined,
    intrinsic,
    model,
    primitive,
)
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value, boolean, integer, static
from unboxed.layouts.heap import FAILURE
from unboxed.runtime.memory import field
from unboxed.runtime.reflection import comptime, type_error
from unboxed.types import INT, Instance, Static, classes

_IGNORED_BY_ALIASES = Exception if sys.version_info >= (3, 12, 3) else AttributeError


def declines(self: Any, other: Any) -> Any:
    return NotImplemented


@implements(id)
@primitive
def identity(t: Translator, value: Value) -> Value:
    if isinstance(value.type, Static):
        return integer(_stable(value.type))
    if not isinstance(value.type, Instance) or value.type.frozen:
        raise CompileError(
            f"a {value.type} has no identity when compiled", "use the value itself as the key."
        )
    if stand_in := t.program.lessons.substitutes.get("id"):
        return t.call(static(stand_in), [value])
    return t.emit(ops.BITCAST, INT, value)


def _stable(held: Static) -> int:
    """A number for a static value that is the same in every process."""
    return zlib.crc32(held.describe(0).encode()) * 2 + 1


@intrinsic
def _set_attribute(t: Translator, owner: Value, name: Value, value: Value) -> Value:
    return t.set_attribute(owner, t.known(name), value, raw=True)


@intrinsic
def _delete_attribute(t: Translator, owner: Value, name: Value) -> Value:
    return t.set_attribute(owner, t.known(name), UNBOUND, raw=True)


@primitive
def _new_object(t: Translator, named: Value) -> Value:
    cls = t.known(named)
    is_plain = not (is_builtin(cls) or issubclass(cls, list | dict | BaseException))
    if not is_plain or classes.is_value_class(cls) or inspect.isabstract(cls):
        raise CompileError(f"`object.__new__({cls.__name__})` is not supported", "call the class.")
    if cls not in t.program.lessons.uninitialised:
        t.program.lessons.uninitialised.add(cls)
        raise Restart
    return t.new_object(cls, [])


_has_own_new = comptime(lambda cls: isinstance(cls.__new__, types.FunctionType))


_has_room_for_alias = comptime(
    lambda cls: (
        (cls.__dictoffset__ != 0 or hasattr(cls, "__orig_class__"))
        and not (is_builtin(cls) or classes.forbids_assigning(cls, "__orig_class__"))
    )
)


@helper
@inlined
def note_alias(made: Any, alias: Any) -> None:
    """An object remembers that it was made as `Stack[int]()`."""
    if _has_room_for_alias(type(made)):
        try:
            made.__orig_class__ = alias
        except _IGNORED_BY_ALIASES:
            pass


class _Sentinel:
    """What `object()` gives."""


@implements(object)
def new_sentinel() -> Any:
    return _Sentinel()


@model(object)
class ObjectMethods:
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = declines
    __setattr__, __delattr__ = _set_attribute, _delete_attribute
    __new__ = staticmethod(_new_object)

    def __init__(self: Any, *args: Any, **keywords: Any) -> None:
        if (len(args) or field(keywords, "_names_static")) and not _has_own_new(type(self)):
            type_error("{}() takes no arguments", self)

    def __ne__(self: Any, other: Any) -> Any:
        equal = self.__eq__(other)
        return NotImplemented if equal is NotImplemented else not equal

    def __hash__(self: Any) -> Any:
        return id(self) >> 3

    def __str__(self: Any) -> Any:
        return repr(self)

    def __repr__(self: Any) -> Any:
        return f"<{type(self).__module__}.{type(self).__qualname__} object at {id(self):#x}>"

    def __format__(self: Any, spec: Known) -> Any:
        if spec:
            type_error("unsupported format string passed to {}.__format__", self)
        return str(self)


@model(type(None), type)
class StaticMethods:
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = declines
    __hash__ = identity
    __repr__ = comptime(repr)


@model(types.BuiltinFunctionType)
class BuiltinFunctionMethods:
    __lt__ = __le__ = __gt__ = __ge__ = declines
    __hash__ = identity
    __repr__ = comptime(repr)
    __call__ = intrinsic(lambda t, function, *args, **keywords: refuse_function(t.known(function)))

    def __eq__(self: Any, other: Any) -> Any:
        return _are_equal(self, other) if type(other) is type(self) else NotImplemented


_are_equal = comptime(operator.eq)


@implements(type)
@primitive
def class_of(t: Translator, value: Value) -> Value:
    if value.type is FAILURE:
        return t.helper("failure_class", value)
    is_disguised = is_library_generator(value.type) or is_stand_in(value.type.cls)
    if is_disguised and not t.source.is_library:
        raise CompileError(
            "the class of this built-in value is not known when compiled",
            "convert it first, as with `list(...)`.",
        )
    return static(value.type.cls)


@implements(isinstance)
@intrinsic
def is_instance(t: Translator, value: Value, classes: Value) -> Value:
    return t.is_instance(value, classes)


@implements(callable)
@primitive
def is_callable(t: Translator, value: Value) -> Value:
    return boolean(any("__call__" in vars(base) for base in value.type.cls.__mro__))
