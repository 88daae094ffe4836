"""`Enum`, `IntEnum`, `StrEnum`, `Flag` and `IntFlag`. A member is one int, its code.

Only `int` and `str` can be mixed in. A member's attributes can be read, and not assigned.
"""

from __future__ import annotations

import enum
import sys
from typing import Any

from unboxed.frontend.registry import Known, cold, helper, implements, inlined, intrinsic, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Const, Value, static
from unboxed.lib.boundary.core import ValueConverter, converter, from_python, new_reference
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.values import borrowed_attribute
from unboxed.lib.text.storage import width_of
from unboxed.lib.text.views import as_str
from unboxed.runtime.c import python_object
from unboxed.runtime.machine import cast
from unboxed.runtime.reflection import comptime, type_error, type_of, unroll
from unboxed.types import INT, NONE, POINTER, STR, Static, join
from unboxed.types.enums import Enumerated
from unboxed.types.machine import Address

_Flag: Any = enum.Flag
_CONTAINS_VALUES = sys.version_info >= (3, 12)
_OPTIONAL_TEXT = join(STR, NONE)

_kind = comptime(Enumerated)
_choices = comptime(lambda cls: tuple(Enumerated(cls).choices))
_listed = comptime(tuple)
_named = comptime(lambda cls: tuple(cls.__members__.items()))
_has_missing = comptime(lambda cls: cls._missing_.__module__ != "enum")
#: The bits that are members on their own. Any mixture of them is a valid flag.
_singles = comptime(lambda cls: sum(member.value for member in cls))
_everything = comptime(lambda cls: (~cls(0)).value)


@primitive
def _object(t: Translator, member: Value) -> Value:
    """The Python object that a constant member is."""
    return t.emit(ops.SYMBOL, POINTER, attr=Static(t.known(member)))


@primitive
def _with_code(t: Translator, cls: Value, code: Value) -> Value:
    kind = Enumerated(t.known(cls))
    return Const(kind, code.value) if isinstance(code, Const) else t.emit(ops.CAST, kind, code)


@converter(enum.EnumType)
class MemberConverter(ValueConverter):
    def load(kind: Any, python: Address) -> Any:
        cls = _class(kind)
        if issubclass(cls, enum.Flag):
            value = borrowed_attribute(python, python_object("_value_"))
            return _with_code(cls, from_python(INT, value))
        for member in unroll(_choices(cls)[:-1]):
            if python == _object(member):
                return member
        return _choices(cls)[-1]

    def export(value: Any) -> Any:
        cls = type(value)
        for member in unroll(_choices(cls)):
            if value is member:
                return new_reference(_object(member))
        return call_python(cls, Address, cast(value, int))


_class = comptime(lambda kind: kind.cls)


@helper
def flag_name(flag: Any) -> Any:
    for member in unroll(_choices(type(flag))):
        if flag is member:
            return _name_of(member)
    return call_python(getattr, _OPTIONAL_TEXT, flag, "_name_")


_name_of = comptime(lambda member: member._name_)


@implements(enum.EnumType.__call__)
def _by_value(cls: Any, value: Any) -> Any:
    if isinstance(value, cls):
        return value
    if issubclass(cls, enum.Flag) and isinstance(value, int):
        return _flag(cls, int(value))
    for member in unroll(_choices(cls)):
        if member._value_ == value:
            return member
    if _has_missing(cls):
        found = cls._missing_(value)
        if isinstance(found, cls):
            return found
        if found is not None:
            raise TypeError("_missing_ must return a member or None")
    return _invalid(cls, value)


@cold
def _invalid(cls: Any, value: Any) -> Any:
    if isinstance(value, int | str):
        raise ValueError(f"{value!r} is not a valid {cls.__qualname__}")
    raise ValueError(f"this is not a valid {cls.__qualname__}")


@implements(enum.EnumType.__getitem__)
def _by_name(cls: Any, name: Known) -> Any:
    for known, member in unroll(_named(cls)):
        if name == known:
            return member
    raise KeyError(name)


@implements(enum.EnumType.__iter__)
def _iterate(cls: Any) -> Any:
    return iter(_listed(cls))


@implements(enum.EnumType.__reversed__)
def _iterate_backwards(cls: Any) -> Any:
    return iter(_listed(cls)[::-1])


@implements(enum.EnumType.__contains__)
def _has_member(cls: Any, value: Any) -> Any:
    if isinstance(value, cls):
        if _CONTAINS_VALUES or not issubclass(cls, enum.Flag):
            return True
        return value in _choices(cls)  # a mixture of flags that has no name is no member
    if not _CONTAINS_VALUES:
        return False if isinstance(value, enum.Enum) else type_error("{} is not an enum", value)
    if issubclass(cls, enum.Flag):
        return call_python(enum.EnumType.__contains__, bool, cls, value)
    for member in unroll(_choices(cls)):
        if member._value_ == value:
            return True
    return False


@implements(vars(enum.EnumType)["__members__"].fget)
def _members(cls: Any) -> Any:
    return {name: member for name, member in _named(cls)}


implements(enum.EnumType.__len__)(comptime(len))
implements(enum.EnumType.__bool__)(comptime(bool))
implements(enum.EnumType.__repr__)(comptime(repr))


@implements(vars(enum.Enum)["name"].fget)
def _name(self: Any) -> Any:
    return self._name_


@implements(vars(enum.Enum)["value"].fget)
def _value(self: Any) -> Any:
    return self._value_


@implements(enum.Enum.__hash__)
def _hash(self: Any) -> Any:
    return cast(self, int)


@implements(enum.Enum.__repr__)
def _repr(self: Any) -> Any:
    return f"<{type(self).__name__}.{self._name_}: {self._value_!r}>"


@implements(enum.Enum.__str__)
def _str(self: Any) -> Any:
    return f"{type(self).__name__}.{self._name_}"


@implements(enum.Enum.__format__)
def _format(self: Any, spec: Known) -> Any:
    return format(str(self), spec)


def _filling(name: str, marks: str) -> Any:
    """An intrinsic, so that the value of a constant member is still a constant template."""

    @intrinsic
    def fill(t: Translator, member: Value, /, *args: Value, **keywords: Value) -> Value:
        result = t.call_method(t.get_attribute(member, "_value_"), name, list(args), keywords)
        if not issubclass(member.type.cls, str):
            return result
        return t.call(static(_unless_filled), [member, t.constant(marks), result])

    return fill


@helper
class MixedIn:
    """The methods of `int` and `str` that may give back the member itself, and not its value."""

    def __format__(self: Any, spec: Known) -> Any:
        if not spec:
            return str(self)
        text = format(self._value_, spec)
        is_whole = text == self._value_
        return _itself_if(self, is_whole, text) if isinstance(self, str) else text

    def partition(self: Any, sep: Any, /) -> Any:
        before, found, after = self._value_.partition(sep)
        return before if len(found) else self, found, after

    def rpartition(self: Any, sep: Any, /) -> Any:
        before, found, after = self._value_.rpartition(sep)
        return before, found, after if len(found) else self

    def split(self: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
        return _parts_or_itself(self, sep, self._value_.split(sep, maxsplit))

    def rsplit(self: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
        return _parts_or_itself(self, sep, self._value_.rsplit(sep, maxsplit))

    format, format_map = _filling("format", "{}"), _filling("format_map", "{}")
    __mod__ = _filling("__mod__", "%")


def _itself_if(member: Any, is_whole: bool, text: str) -> Any:
    return member if is_whole and text else text


def _unless_filled(member: Any, marks: str, text: str) -> Any:
    return _itself_if(member, not any(mark in member._value_ for mark in marks), text)


def _parts_or_itself(member: Any, sep: Any, parts: Any) -> Any:
    """CPython does not search for a separator that is longer, or has wider characters."""
    if sep is not None:
        if len(sep) > len(member) or width_of(as_str(sep)) > width_of(member._value_):
            parts[0] = member
    return parts


@inlined
def _flag(cls: Any, bits: int) -> Any:
    if bits & ~_singles(cls) == 0:
        return _with_code(cls, bits)
    return call_python(cls, _kind(cls), bits)


def _bitwise(combine: Any) -> Any:
    def method(self: Any, other: Any) -> Any:
        cls = type(self)
        if isinstance(other, cls) or (isinstance(self, int) and isinstance(other, int)):
            return _flag(cls, combine(cast(self, int), cast(other, int)))
        return NotImplemented

    return inlined(method)


implements(enum.Flag.__or__)(_bitwise(lambda a, b: a | b))
implements(enum.Flag.__and__)(_bitwise(lambda a, b: a & b))
implements(enum.Flag.__xor__)(_bitwise(lambda a, b: a ^ b))


@implements(enum.Flag.__invert__)
def _invert(self: Any) -> Any:
    cls = type(self)
    if self._value_ & ~_singles(cls) == 0:
        return _with_code(cls, _everything(cls) & ~self._value_)
    return call_python(_Flag.__invert__, type_of(self), self)


@implements(enum.Flag.__contains__)
def _includes(self: Any, other: Any) -> Any:
    if not isinstance(other, type(self)):
        return type_error("unsupported operand type(s) for 'in': '{}' and '{}'", other, self)
    return other._value_ & self._value_ == other._value_


@implements(enum.Flag.__bool__)
def _is_any(self: Any) -> Any:
    return self._value_ != 0


@implements(enum.Flag.__len__)
def _count(self: Any) -> Any:
    return self._value_.bit_count()


@implements(enum.Flag.__iter__)
def _parts(self: Any) -> Any:
    for member in _listed(type(self)):
        if member._value_ & self._value_:
            yield member


_FLAG_REPR, _FLAG_STR = enum.Flag.__repr__, enum.Flag.__str__


@implements(_FLAG_REPR)
def _flag_repr(self: Any) -> Any:
    return call_python(_FLAG_REPR, str, self)


@implements(_FLAG_STR)
def _flag_str(self: Any) -> Any:
    return call_python(_FLAG_STR, str, self)
