"""What every object can do, and the builtins that ask about classes and attributes."""

from __future__ import annotations

import inspect
import types
import zlib
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.bindings import Restart
from unboxed.frontend.flow import UNBOUND
from unboxed.frontend.lookup import is_builtin, is_stand_in
from unboxed.frontend.registry import Known, helper, implements, intrinsic, model, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Value, boolean, integer, static
from unboxed.layouts.heap import FAILURE
from unboxed.runtime.reflection import comptime, type_error
from unboxed.types import BOOL, INT, UNSET, Instance, Record, Static, classes
from unboxed.types.enums import Enumerated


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
    if is_builtin(cls) or classes.is_value_class(cls) or inspect.isabstract(cls):
        raise CompileError(f"`object.__new__({cls.__name__})` is not supported", "call the class.")
    if cls not in t.program.lessons.uninitialised:
        t.program.lessons.uninitialised.add(cls)
        raise Restart
    return t.new_object(cls, [])


_has_own_new = comptime(lambda cls: isinstance(cls.__new__, types.FunctionType))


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
        if (len(args) or keywords._names_static) and not _has_own_new(type(self)):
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


@implements(type)
@primitive
def class_of(t: Translator, value: Value) -> Value:
    if value.type is FAILURE:
        return t.helper("failure_class", value)
    made_here = getattr(getattr(value.type, "variant", None), "is_library", False)
    if (made_here or is_stand_in(value.type.cls)) and not t.source.is_library:
        raise CompileError(
            "the class of this built-in value is not known when compiled",
            "convert it first, as with `list(...)`.",
        )
    return static(value.type.cls)


@implements(isinstance)
@intrinsic
def is_instance(t: Translator, value: Value, classes: Value) -> Value:
    return t.is_instance(value, classes)


implements(issubclass)(comptime(issubclass))


@implements(callable)
@primitive
def is_callable(t: Translator, value: Value) -> Value:
    return boolean(any("__call__" in vars(base) for base in value.type.cls.__mro__))


@implements(hasattr)
@primitive
def has_attribute(t: Translator, owner: Value, name: Value) -> Value:
    held, wanted = owner.type, t.known(name)
    if isinstance(held, Static):
        return boolean(hasattr(held.value, wanted))
    if is_builtin(held.cls):
        return boolean(any(wanted in vars(base) for base in held.cls.__mro__))
    found = t.find(held.cls, wanted)
    if (found and isinstance(found.value, property)) or t.has_special(held, "__getattr__"):
        return t.call(static(_can_read), [owner, name])
    if found and not isinstance(found.value, types.MemberDescriptorType):
        return boolean(True)
    if isinstance(held, Record):
        return boolean(wanted in held.names)
    if isinstance(held, Enumerated):
        return boolean(all(hasattr(member, wanted) for member in held.choices))
    value = t.get_field(owner, wanted)
    return t.holds(value, (member for member in value.type.members if member != UNSET))


@helper
@intrinsic
def has_any_of(t: Translator, value: Value, protocols: Value) -> Value:
    """Whether the value has all the attributes that one of these Protocols names."""
    answer: Value = boolean(False)
    for names in t.known(protocols):
        has_all: Value = boolean(True)
        for name in names:
            has_all = t.emit(
                ops.AND, BOOL, has_all, has_attribute.expand(t, value, t.constant(name))
            )
        answer = t.emit(ops.OR, BOOL, answer, has_all)
    return answer


def _can_read(owner: Any, name: Known) -> bool:
    try:
        getattr(owner, name)
    except AttributeError:
        return False
    return True


@implements(getattr)
@intrinsic
def get_attribute(t: Translator, owner: Value, name: Value, default: Value | None = None) -> Value:
    if default is None:
        return t.get_attribute(owner, t.known(name))

    def read(one: Value) -> Value:
        if _is_computed(one.type.cls, t.known(name)):
            return t.call(static(_read_or), [one, name, default])
        present = has_attribute.expand(t, one, name)
        return t.choose(present, lambda: t.get_attribute(one, t.known(name)), lambda: default)

    return t.split(owner, read)


def _read_or(owner: Any, name: Known, default: Any) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        return default


def _is_computed(cls: type, name: str) -> bool:
    """Whether reading the attribute runs the user's code, which must then happen only once."""
    return isinstance(getattr(cls, name, None), property) or hasattr(cls, "__getattr__")


@implements(setattr)
@intrinsic
def set_attribute(t: Translator, owner: Value, name: Value, value: Value) -> Value:
    return t.set_attribute(owner, t.known(name), value)


@implements(delattr)
@intrinsic
def delete_attribute(t: Translator, owner: Value, name: Value) -> Value:
    return t.set_attribute(owner, t.known(name), UNBOUND)
