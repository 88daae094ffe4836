"""The operators of arrays and scalars. Each is a ufunc."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, inlined, model
from unboxed.lib.modules.numpy.casts import is_number
from unboxed.lib.modules.numpy.copying import copy_into
from unboxed.lib.modules.numpy.delegation import delegate, rejected
from unboxed.lib.modules.numpy.dtypes import CLASSES, as_dtype, by_type, dtype_in, dtype_of, kind_of
from unboxed.lib.modules.numpy.nesting import as_operand
from unboxed.lib.modules.numpy.tuples import split
from unboxed.lib.modules.numpy.ufuncs import COMPARISONS, apply, apply_in_place
from unboxed.lib.modules.numpy.views import new_array, unwrapped
from unboxed.runtime.memory import field
from unboxed.runtime.reflection import comptime, has_special, is_known, operate, unsupported

ARITHMETIC = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.true_divide,
    "floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power,
    "lshift": np.left_shift, "rshift": np.right_shift,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
}  # fmt: skip
UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}

_ufunc_for = comptime({**ARITHMETIC, **COMPARISONS}.get)
_is_comparison = comptime(COMPARISONS.__contains__)
_python_operator = comptime(lambda name: getattr(operator, name))
_are_structured = by_type(
    lambda *operands: all(o.cls is np.ndarray and dtype_in(o).names for o in operands)
)
_opts_out = comptime(lambda cls: getattr(cls, "__array_ufunc__", True) is None)
_is_opaque = comptime(
    lambda cls: (
        not any(name.startswith("__array") for name in dir(cls))
        and not issubclass(cls, int | complex)
    )
)


@inlined
def _operate(name: Known, mine: Any, other: Any, reflected: Known) -> Any:
    if isinstance(other, np.void):
        return _operate(name, mine, _as_cell(other), reflected)
    if (name == "eq" or name == "ne") and _are_structured(mine, other):
        return delegate(_python_operator(name), mine, other)
    if is_number(other) or isinstance(other, np.ndarray):
        operands = (other, mine) if reflected else (mine, other)
        return apply(_ufunc_for(name), *operands, is_operator=is_number(mine) and is_number(other))
    if name == "mul" and isinstance(other, (list, tuple, str)) and is_number(mine):
        return NotImplemented  # the sequence repeats itself
    if isinstance(other, (list, tuple, range)):
        return split(_operate, name, mine, as_operand(other), reflected)
    if other is None or isinstance(other, str):
        return _with_unrelated(name, mine, other)
    if _opts_out(type(other)):
        return NotImplemented
    is_opaque = _is_opaque(type(other)) and not has_special(other, "__getitem__")
    if isinstance(mine, np.ndarray) or _is_comparison(name) or not is_opaque:
        unsupported("an operator between {} and {}", mine, other)
    # NumPy tries again with the Python number that the scalar holds.
    return operate(name, other, mine.item()) if reflected else operate(name, mine.item(), other)


def _with_unrelated(name: Known, mine: Any, other: Any) -> Any:
    if name != "eq" and name != "ne":
        if isinstance(other, str) and name == "add" and is_number(mine):
            return NotImplemented
        if isinstance(other, str) and isinstance(mine, np.ndarray):
            rejected(_ufunc_for(name), mine, other)
        raise TypeError("unsupported operand type for a NumPy operator")
    if is_number(mine):
        return name == "ne" if other is None else np.bool_(name == "ne")
    return unwrapped(copy_into(new_array(mine.shape, as_dtype(bool)), name == "ne"))


@model(np.ndarray, *CLASSES)
class Operators:
    @inlined
    def __pow__(self: Any, other: Known) -> Any:
        """NumPy takes two short cuts for an array, which show in zeros, infinities and dtypes."""
        if isinstance(self, np.ndarray):
            if type(other) is float and kind_of(dtype_of(self)) == "f" and other == 0.5:
                return apply(np.sqrt, self)
            is_worth_testing = is_known(other) or kind_of(dtype_of(self)) == "b"
            if type(other) is int and is_worth_testing and other == 2:
                return apply(np.square, self)
        return _operate("pow", self, other, False)

    def __divmod__(self: Any, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> Any:
        return other // self, other % self


@model(np.void)
class StructureOperators:
    def __eq__(self: Any, other: Any) -> Any:
        return other is not None and self._cell == _as_cell(other)

    def __ne__(self: Any, other: Any) -> Any:
        return other is None or self._cell != _as_cell(other)


@inlined
def _as_cell(other: Any) -> Any:
    return field(other, "_cell") if isinstance(other, np.void) else other


@model(np.ndarray)
class InPlaceOperators:
    pass


def _binary(name: str, reflected: bool) -> Any:
    return inlined(lambda self, other: _operate(name, self, other, reflected))


def _in_place(ufunc: Any) -> Any:
    return inlined(lambda self, other: split(apply_in_place, ufunc, self, as_operand(other)))


def _unary(ufunc: Any) -> Any:
    return inlined(lambda self: apply(ufunc, self))


for _name in (*ARITHMETIC, *COMPARISONS):
    if _name != "pow":
        setattr(Operators, f"__{_name}__", _binary(_name, reflected=False))
for _name, _ufunc in ARITHMETIC.items():
    setattr(Operators, f"__r{_name}__", _binary(_name, reflected=True))
    setattr(InPlaceOperators, f"__i{_name}__", _in_place(_ufunc))
for _name in UNARY:
    setattr(Operators, f"__{_name}__", _unary(UNARY[_name]))
