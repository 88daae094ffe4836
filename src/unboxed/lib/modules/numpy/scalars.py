"""NumPy's scalar types, under the promotion rules of NumPy 2. Integers wrap, and nothing warns."""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.frontend import registry
from unboxed.frontend.registry import Known, implements, inlined, model
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.runtime import machine
from unboxed.runtime.machine import cast, compare, llvm
from unboxed.runtime.reflection import comptime, for_each_member, overflow, unsupported
from unboxed.types import Scalar
from unboxed.types.machine import I128

_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float"}
CLASSES = tuple(np.dtype(code).type for code in "?bhilqBHILQfd")

for _cls in CLASSES:
    _dtype = np.dtype(_cls)
    Scalar(_cls, _KINDS[_dtype.kind], 1 if _dtype.kind == "b" else 8 * _dtype.itemsize)
registry.STATIC_CLASSES.append(np.dtype)

kind_of = comptime(lambda cls: np.dtype(cls).kind)
_limits = comptime(lambda cls: (int(np.iinfo(cls).min), min(int(np.iinfo(cls).max), 2**63 - 1)))


@comptime
def promoted(a: type, b: type) -> type:
    """The class of a result. Python's own numbers are weak, and only count by their kind."""
    return np.result_type(*(cls if cls in CLASSES else cls(0) for cls in (a, b))).type


@inlined
def converted(value: Any, cls: Any) -> Any:
    """A number as a scalar of `cls`, as NumPy stores it in an array."""
    return for_each_member(_converted, value, cls)


@inlined
def _converted(value: Any, cls: Any) -> Any:
    if not _is_number(value):
        unsupported("making a NumPy number from {}", value)
    if type(value) is cls or kind_of(cls) == "f" or kind_of(cls) == "b":
        return cast(value, cls)
    whole = int(value)
    if not _limits(cls)[0] <= whole <= _limits(cls)[1]:
        raise OverflowError("Python integer out of bounds for the dtype")
    return cast(whole, cls)


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float, np.number, np.bool_))


@inlined
def _operands(a: Any, b: Any) -> Any:
    cls = promoted(type(a), type(b))
    return _operand(a, cls), _operand(b, cls)


@inlined
def _operand(value: Any, cls: Any) -> Any:
    return converted(value, cls) if type(value) is int else cast(value, cls)


def _arithmetic(operation: Any) -> Any:
    def apply(a: Any, b: Any) -> Any:
        x, y = _operands(a, b)
        if isinstance(x, np.bool_):
            unsupported("arithmetic on two NumPy booleans")
        return operation(x, y)

    return inlined(apply)


@inlined
def _true_divide(a: Any, b: Any) -> Any:
    cls = promoted(promoted(type(a), type(b)), float)
    return machine.div(cast(a, cls), cast(b, cls))


@inlined
def _compare(how: Known, a: Any, b: Any) -> Any:
    if kind_of(type(a)) != "f" and kind_of(type(b)) != "f":
        return cast(compare(how, cast(a, I128), cast(b, I128)), np.bool_)
    x, y = _operands(a, b)
    return cast(compare(how, x, y), np.bool_)


@model(*CLASSES)
class ScalarMethods:
    def __bool__(self: Any) -> Any:
        return cast(self, bool)

    def __float__(self: Any) -> Any:
        return cast(self, float)

    def __int__(self: Any) -> Any:
        if kind_of(type(self)) == "f":
            return int(cast(self, float))
        if kind_of(type(self)) == "u" and cast(self, int) < 0:
            overflow()
        return cast(self, int)

    def __neg__(self: Any) -> Any:
        if isinstance(self, np.bool_):
            raise TypeError("The numpy boolean negative, the `-` operator, is not supported")
        return machine.neg(self)

    def __abs__(self: Any) -> Any:
        if kind_of(type(self)) == "f":
            return llvm("fabs", self)
        return llvm("abs", self) if kind_of(type(self)) == "i" else self

    def __repr__(self: Any) -> Any:
        return call_python(repr, str, self)

    def __str__(self: Any) -> Any:
        return call_python(str, str, self)

    def __format__(self: Any, spec: Any) -> Any:
        return call_python(format, str, self, spec)


@model(*(cls for cls in CLASSES if issubclass(cls, np.integer)))
class IntegerMethods:
    __index__ = __hash__ = ScalarMethods.__int__


define_operators(
    ScalarMethods,
    _is_number,
    {
        "add": _arithmetic(machine.add),
        "sub": _arithmetic(machine.sub),
        "mul": _arithmetic(machine.mul),
        "truediv": _true_divide,
        **comparisons(_compare),
    },
)


def _constructor(cls: type) -> Any:
    def construct(value: Any = 0, /) -> Any:
        wraps = isinstance(value, (np.integer, np.bool_))
        return cast(value, cls) if wraps else converted(value, cls)

    return construct


for _cls in CLASSES:
    implements(_cls)(_constructor(_cls))
