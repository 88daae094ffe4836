"""Dtypes, which exist only when compiling. NumPy itself answers every question about them."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.registry import implements, model, primitive
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.runtime.reflection import comptime
from unboxed.types import Record, Scalar, Static, Type

_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float"}
CLASSES = tuple(np.dtype(code).type for code in "?bhilqBHILQfd")

for _dtype in map(np.dtype, CLASSES):
    Scalar(_dtype.type, _KINDS[_dtype.kind], 1 if _dtype.kind == "b" else 8 * _dtype.itemsize)
registry.STATIC_CLASSES += [np.dtype, np.ufunc, np.finfo, np.iinfo, type(np.sum)]

_dtypes: dict[Any, np.dtype[Any]] = {}


def canonical(dtype: Any) -> Any:
    """The one object that stands for all dtypes that are the same as this one."""
    found = np.dtype(dtype)
    return _dtypes.setdefault((found, found.type, found.isalignedstruct), found)


def supported(dtype: Any) -> Any:
    found = canonical(dtype)
    if found.names and found.type is np.void:
        for name in found.names:
            supported(found[name].base)
    elif found.type not in CLASSES or not found.isnative:
        raise CompileError(
            f"the dtype {found} is not supported",
            "convert to bool, an integer dtype, float32 or float64, in the machine's byte order.",
        )
    return found


def asks_numpy(function: Callable[..., Any]) -> Any:
    """Like `comptime`, but an error that NumPy raises now is raised when the code runs."""

    def expand(t: Translator, *args: Value) -> Value:
        known = [t.known(argument) for argument in args]
        try:
            answer = function(*known)
        except CompileError:
            raise
        except (TypeError, ValueError, KeyError, IndexError, AttributeError) as error:
            t.fail(next(c for c in type(error).__mro__ if c.__module__ == "builtins"), str(error))
        return t.constant(canonical(answer) if isinstance(answer, np.dtype) else answer)

    return primitive(expand)


def by_type(function: Callable[..., Any]) -> Any:
    """The function runs in the compiler, on the types of its arguments, and gives a constant."""

    def expand(t: Translator, *args: Value) -> Value:
        return t.constant(function(*(argument.type for argument in args)))

    return primitive(expand)


@primitive
def fail(t: Translator, cls: Value, message: Value) -> None:
    """Raise one of NumPy's own exceptions."""
    t.fail(t.known(cls), t.known(message))


def static_field(held: Type, name: str) -> Any:
    assert isinstance(held, Record)
    field = held.items[held.names.index(name)]
    assert isinstance(field, Static)
    return field.value


def dtype_in(held: Type) -> Any:
    """The dtype of an array or a number of this type."""
    is_view = held.cls in (np.ndarray, np.void)
    return static_field(held, "_dtype_static") if is_view else canonical(held.cls)


def rank_in(held: Type) -> int:
    return int(static_field(held, "_rank_static")) if held.cls is np.ndarray else 0


def _promoted(*operands: Type) -> Any:
    """Python's own ints and floats are weak, and count only by their kind."""
    return supported(np.result_type(*map(_stand_in, operands)))


def _stand_in(held: Type) -> Any:
    if isinstance(held, Static):
        return held.value
    if held.cls not in (bool, int, float, np.ndarray, np.void, *CLASSES):
        raise CompileError(f"the dtype of {held} is not known", "pass an array or a dtype.")
    return held.cls() if held.cls in (int, float) else dtype_in(held)


as_dtype = asks_numpy(supported)
dtype_of = by_type(dtype_in)
rank_of = by_type(rank_in)
promoted = by_type(_promoted)
item_size = comptime(operator.attrgetter("itemsize"))
item_class = comptime(operator.attrgetter("type"))
kind_of = comptime(lambda dtype: np.dtype(dtype).kind)
bits_of = comptime(lambda cls: 8 * np.dtype(cls).itemsize)
#: The least and the greatest `int` that an integer class holds.
limits_of = comptime(lambda cls: (np.iinfo(cls).min, min(np.iinfo(cls).max, sys.maxsize)))

for _function in (np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.can_cast):
    implements(_function)(asks_numpy(_function))
implements(np.result_type)(promoted)


@model(np.dtype)
class DtypeMethods:
    __eq__, __ne__ = asks_numpy(operator.eq), asks_numpy(operator.ne)
    __str__, __repr__ = comptime(str), comptime(repr)
    __getitem__ = asks_numpy(operator.getitem)


@model(np.finfo, np.iinfo)
class LimitMethods:
    __getattr__ = asks_numpy(getattr)
    __str__, __repr__ = comptime(str), comptime(repr)


_attribute = asks_numpy(getattr)


def _expose(methods: type, name: str) -> None:
    setattr(methods, name, property(lambda self: _attribute(self, name)))


for _name in ("type", "kind", "char", "name", "names", "itemsize", "str"):
    _expose(DtypeMethods, _name)
for _name in ("min", "max", "bits", "eps", "tiny", "smallest_normal", "resolution"):
    _expose(LimitMethods, _name)
