"""The functions of `dataclasses`. The methods that it generates are in `syntax/generated.py`."""

from __future__ import annotations

import copy
import dataclasses
import sys
from collections import defaultdict
from typing import Any

from unboxed.frontend.registry import implements, inlined, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, boolean, static
from unboxed.runtime.reflection import comptime, fatal, is_fixed, pack, unroll
from unboxed.syntax.generated import COMPARES_FIELD_BY_FIELD, is_missing, require_distinct
from unboxed.syntax.signatures import signature_of
from unboxed.types import Static, classes

_MISUSE = TypeError if sys.version_info >= (3, 13) else ValueError
_KEEPS_FACTORIES = sys.version_info >= (3, 12)
_ATOMIC = (int, float, str, bytes, complex, type(None))

_names = comptime(classes.field_names)
_is_named_tuple = comptime(classes.is_named_tuple)
_is_dataclass = comptime(dataclasses.is_dataclass)


_is_array = comptime(classes.is_ndarray)
_has_nan = comptime(lambda cls: issubclass(cls, float | complex) or cls.__name__ == "float32")


@implements(require_distinct)
@inlined
def _require_distinct(mine: Any, theirs: Any) -> None:
    """Only identity can make these equal: the instance's, or before 3.13 that of each field."""
    if not is_fixed(mine):
        return
    is_odd, is_alike = False, True
    for at in unroll(len(mine)):
        a, b = mine[at], theirs[at]
        if COMPARES_FIELD_BY_FIELD and _is_array(type(a)) and type(a) is type(b):
            is_odd, is_alike = True, is_alike and a._data == b._data
        elif _has_nan(type(a)) and type(a) is type(b) and a != a and b != b:
            is_odd = True
        elif isinstance(a, int | float) and isinstance(b, int | float):
            is_alike = is_alike and bool(a == b)
    if is_odd and is_alike:
        fatal(
            NotImplementedError,
            "whether two dataclasses with a NaN or an array are equal depends on what is one "
            "object, which compiled code cannot tell: compare their fields",
        )


@implements(dataclasses.is_dataclass)
@primitive
def is_dataclass(t: Translator, value: Value) -> Value:
    held = value.type
    return boolean(dataclasses.is_dataclass(held.value if isinstance(held, Static) else held.cls))


@implements(dataclasses.fields)
@primitive
def fields(t: Translator, value: Value) -> Value:
    cls = value.type.value if isinstance(value.type, Static) else value.type.cls
    if not dataclasses.is_dataclass(cls):
        t.fail(TypeError, "must be called with a dataclass type or instance")
    return t.constant(dataclasses.fields(cls))


@implements(dataclasses.replace)
@primitive
def replace(t: Translator, original: Value, /, **changes: Value) -> Value:
    cls: Any = original.type.cls
    if not dataclasses.is_dataclass(cls):
        t.fail(TypeError, "replace() should be called on dataclass instances")
    stored, parameters = classes.field_names(cls), signature_of(cls.__init__).parameters  # type: ignore[misc]
    for name, field in cls.__dataclass_fields__.items():
        if not field.init and name in changes:
            t.fail(_MISUSE, f"field {name} is declared with init=False, so cannot be replaced")
        if field.init and name not in changes and (name in stored or name in parameters):
            if name not in stored and is_missing(field.default):
                t.fail(_MISUSE, f"InitVar {name!r} must be specified with replace()")
            changes[name] = t.get_attribute(original, name)
    return t.call(static(cls), [], changes)


@implements(dataclasses.astuple)
def astuple(obj: Any) -> Any:
    if not _is_dataclass(type(obj)):
        raise TypeError("astuple() should be called on dataclass instances")
    items: Any = ()
    for name in unroll(_names(type(obj))):
        items = pack(*items, _converted(getattr(obj, name), astuple))
    return (*items,)


@implements(dataclasses.asdict)
def asdict(obj: Any) -> Any:
    if not _is_dataclass(type(obj)):
        raise TypeError("asdict() should be called on dataclass instances")
    table = {}
    for name in unroll(_names(type(obj))):
        table[name] = _converted(getattr(obj, name), asdict)
    return table


@primitive
def _converted(t: Translator, value: Value, convert: Value) -> Value:
    return t.call(static(_convert_one), [value, convert])


def _convert_one(value: Any, convert: Any) -> Any:
    """A deep copy, in which `convert` has been applied to every dataclass."""
    if isinstance(value, _ATOMIC):
        return value
    if _is_dataclass(type(value)):
        return convert(value)
    if is_fixed(value):
        items: Any = ()
        for item in unroll(value):
            items = pack(*items, _converted(item, convert))
        return type(value)(*items) if _is_named_tuple(type(value)) else (*items,)
    if isinstance(value, list | tuple):
        return type(value)([_converted(item, convert) for item in value])
    if isinstance(value, dict):
        pairs = ((_converted(k, convert), _converted(v, convert)) for k, v in value.items())
        if _KEEPS_FACTORIES and isinstance(value, defaultdict):
            return defaultdict(value.default_factory, pairs)
        return type(value)(pairs)
    return copy.deepcopy(value)
