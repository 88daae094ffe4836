"""`operator`. A getter keeps its constant keys in its type, so it costs what a lambda does."""

from __future__ import annotations

import functools
import operator
import sys
from typing import Any

from unboxed.errors import CompileError
from unboxed.frontend.lookup import wraps_container
from unboxed.frontend.operators import BINARY
from unboxed.frontend.registry import (
    STATIC_CLASSES,
    Known,
    implements,
    inlined,
    intrinsic,
    model,
    primitive,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value, static
from unboxed.lib import hints
from unboxed.lib.iteration import same_or_equal
from unboxed.runtime.reflection import (
    has_special,
    is_builtin_value,
    operate,
    type_error,
    unsupported,
)
from unboxed.types import INT, STR, Static


def _binary(name: str, in_place: bool) -> Any:
    def function(a: Any, b: Known, /) -> Any:
        return operate(name, a, b, in_place)

    function.__qualname__ = name
    return inlined(function)


for _name, _ in BINARY.values():
    implements(getattr(operator, f"__{_name}__"))(_binary(_name, in_place=False))
    if hasattr(operator, f"__i{_name}__"):
        implements(getattr(operator, f"__i{_name}__"))(_binary(_name, in_place=True))


@implements(operator.neg)
def neg(a: Any, /) -> Any:
    return -a


@implements(operator.pos)
def pos(a: Any, /) -> Any:
    return +a


@implements(operator.invert, operator.inv)
def invert(a: Any, /) -> Any:
    return ~a


@implements(operator.abs)
def abs_(a: Any, /) -> Any:
    return abs(a)


@implements(operator.not_)
def not_(a: Any, /) -> bool:
    return not a


@implements(operator.truth)
def truth(a: Any, /) -> bool:
    return bool(a)


@implements(operator.is_)
@intrinsic
def is_(t: Translator, a: Value, b: Value, /) -> Value:
    _refuse_values_with_no_identity(a, b)
    return t.identical(a, b)


@implements(operator.is_not)
@intrinsic
def is_not(t: Translator, a: Value, b: Value, /) -> Value:
    return t.negate(is_.expand(t, a, b))


def _refuse_values_with_no_identity(a: Value, b: Value) -> None:
    """Library code may compare the addresses of strings and tuples, but not for the user."""
    if all(any(getattr(m, "frozen", False) for m in v.type.members) for v in (a, b)):
        raise CompileError("`is_` cannot compare values that have no identity", "use `eq`.")


if sys.version_info >= (3, 14):
    implements(operator.is_none)(lambda a, /: a is None)
    implements(operator.is_not_none)(lambda a, /: a is not None)


@implements(operator.contains)
def contains(a: Any, b: Any, /) -> bool:
    return b in a


@implements(operator.getitem)
@intrinsic
def getitem(t: Translator, a: Value, b: Value, /) -> Value:
    return t.get_item(a, b)


@implements(operator.setitem)
def setitem(a: Any, b: Any, c: Any, /) -> None:
    a[b] = c


@implements(operator.delitem)
def delitem(a: Any, b: Any, /) -> None:
    del a[b]


def _sequence(a: Any) -> Any:
    if isinstance(a, dict) or not has_special(a, "__getitem__"):
        type_error("'{}' object can't be concatenated", a)
    return a


@implements(operator.concat)
def concat(a: Any, b: Any, /) -> Any:
    return _sequence(a) + b


@implements(operator.iconcat)
def iconcat(a: Any, b: Any, /) -> Any:
    return operate("add", _sequence(a), b, True)


@implements(operator.countOf)
def count_of(a: Any, b: Any, /) -> int:
    return sum(1 for item in a if same_or_equal(item, b))


@implements(operator.indexOf)
def index_of(a: Any, b: Any, /) -> int:
    for at, item in enumerate(a):
        if same_or_equal(item, b):
            return at
    raise ValueError("sequence.index(x): x not in sequence")


@implements(operator.call)
@inlined
def call(obj: Any, /, *args: Any, **keywords: Any) -> Any:
    return obj(*args, **keywords)


def _in_type(key: Value) -> Value:
    return static(key.value) if isinstance(key, Const) and key.type in (INT, STR, Static) else key


def _getter(cls: type) -> Any:
    def make(t: Translator, /, *keys: Value) -> Value:
        if not keys:
            t.fail(TypeError, f"{cls.__name__} expected 1 argument, got 0")
        if cls is operator.attrgetter and not all(isinstance(t.known(key), str) for key in keys):
            t.fail(TypeError, "attribute name must be a string")
        return t.make_record(cls, _keys_static=t.make_tuple([_in_type(key) for key in keys]))

    make.__name__ = cls.__name__
    return primitive(make)


def _built(t: Translator, getter: Value) -> Value:
    """A getter from Python is a compile-time value, as a function is. This makes our own of it."""
    if not isinstance(getter.type, Static):
        return getter
    maker, args = getter.type.value.__reduce__()
    return t.call(static(maker), [t.constant(arg) for arg in args])


def _each_key(t: Translator, getter: Value, read: Any) -> Value:
    found = [read(key) for key in t.parts(t.extract(_built(t, getter), "_keys_static"))]
    return found[0] if len(found) == 1 else t.make_tuple(found)


STATIC_CLASSES.extend((operator.itemgetter, operator.attrgetter, operator.methodcaller))
for _cls in (operator.itemgetter, operator.attrgetter):
    implements(_cls)(_getter(_cls))


@model(operator.itemgetter)
class ItemGetterMethods:
    @intrinsic
    def __call__(t: Any, self: Value, owner: Value, /) -> Value:
        return _each_key(t, self, lambda key: t.get_item(owner, key))


@model(operator.attrgetter)
class AttrGetterMethods:
    @intrinsic
    def __call__(t: Any, self: Value, owner: Value, /) -> Value:
        return _each_key(
            t, self, lambda path: functools.reduce(t.get_as_user, t.known(path).split("."), owner)
        )


@implements(operator.methodcaller)
@intrinsic
def methodcaller(t: Translator, name: Value, /, *args: Value, **keywords: Value) -> Value:
    if not isinstance(t.known(name), str):
        t.fail(TypeError, "method name must be a string")
    return t.make_record(
        operator.methodcaller,
        _name_static=_in_type(name),
        _keywords_static=static(" ".join(keywords)),
        _args=t.make_tuple(args),
        _values=t.make_tuple(list(keywords.values())),
        _count_static=static(len(args)),
    )


@model(operator.methodcaller)
class MethodCallerMethods:
    @intrinsic
    def __call__(t: Any, self: Value, owner: Value, /) -> Any:
        name, names, args, values, _ = t.parts(_built(t, self))
        keywords = dict(zip(t.known(names).split(), t.parts(values), strict=True))
        if any(wraps_container(member.cls) for member in owner.type.members):
            return t.call(t.get_as_user(owner, t.known(name)), t.parts(args), keywords)
        return t.call_method(owner, t.known(name), t.parts(args), keywords)


@implements(operator.length_hint)
def length_hint(obj: Any, default: Any = 0, /) -> Any:
    if is_builtin_value(obj) and has_special(obj, "__next__"):
        unsupported("`length_hint` of a built-in iterator")
    return hints.length_hint(obj, operator.index(default))
