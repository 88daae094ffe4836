"""Calls that the library hands to NumPy. The value is NumPy's, and the derivative comes from here.

A call that nothing here covers is left as it is, and is refused if a derivative reaches it.
"""

from __future__ import annotations

import inspect
import operator
import re
from typing import Any

import numpy as np

from unboxed.derivatives.library import marks
from unboxed.derivatives.library.formulas import FORMULAS
from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, outlined, outside
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value, static
from unboxed.layouts.shadows import is_float
from unboxed.lib.modules.numpy import delegation
from unboxed.lib.modules.numpy.dtypes import dtype_in, rank_in
from unboxed.runtime.reflection import comptime, fatal, pack, type_of, unroll
from unboxed.types import INT, STR, Record, Scalar, Type

#: These move floats about without regard to their values.
_MOVING: tuple[Any, ...] = (np.delete, np.insert, np.pad, np.resize, np.take, np.take_along_axis)
_MOVING += (np.roll, np.repeat, np.tril, np.triu, np.diag, np.rot90, operator.getitem)
_COPYING_MODES = ("constant", "edge", "reflect", "symmetric", "wrap", "clip", "raise")
#: These pick floats from their one array by value.
_PICKING = (np.unique, np.partition)


def _holds_floats(held: Type) -> bool:
    return is_float(held) or (held.cls is np.ndarray and dtype_in(held).kind == "f")


def _is_whole(held: Type) -> bool:
    if isinstance(held, Record) and held.cls is tuple:
        return all(map(_is_whole, held.items))
    if held.cls is np.ndarray:
        return dtype_in(held).kind in "biu"
    return isinstance(held, Scalar) and not is_float(held)


_has_floats = comptime(_holds_floats)


def _is_moved(arg: Value) -> bool:
    """Whether the argument leaves a routine that moves floats doing only that."""
    if arg.type is STR:
        return isinstance(arg, Const) and arg.value in _COPYING_MODES
    return arg.type.cls is not tuple or not _hides_floats(arg.type)


def _hides_floats(held: Type) -> bool:
    return _holds_floats(held) or any(map(_hides_floats, getattr(held, "items", ())))


def _letter(value: Value) -> str:
    if value.type.cls is np.ndarray:
        return str(rank_in(value.type))
    if isinstance(value, Const) and isinstance(value.value, str):
        return "?" if "." in value.value else "t"
    return "0" if is_float(value.type) else "i" if value.type is INT else "?"


def _formula_for(function: Any, names: list[str], args: list[Value]) -> Any:
    formula, pattern = FORMULAS.get(function, (None, ""))
    if not formula or not re.fullmatch(pattern, "".join(map(_letter, args))):
        return None
    try:
        inspect.signature(formula).bind(*args[: len(args) - len(names)], **dict.fromkeys(names))
    except TypeError:
        return None
    return formula


def emit_call(t: Translator, routine: Any, kind: Type, names: str, args: list[Value]) -> Value:
    def value_for(given: list[Value]) -> Value:
        known = static(routine), static(kind), t.constant(names)
        return t.call(static(values_from_numpy), [*known, *given])

    has_floats, keywords = any(_hides_floats(arg.type) for arg in args), names.split()
    if has_floats and _is_whole(kind):
        return value_for(args)
    if has_floats and _holds_floats(kind):
        if routine in _MOVING and _holds_floats(args[0].type) and all(map(_is_moved, args)):
            numbered, floats = t.parts(t.call(static(_numbered), [pack.expand(t, *args)]))
            return t.call(static(_moved), [value_for(args), value_for(t.parts(numbered)), floats])
        if routine in _PICKING and _letter(args[0]) == "1":
            return t.call(static(_picked), [value_for(args), args[0]])
        if formula := _formula_for(routine, keywords, args):
            result, count = value_for(args), len(args) - len(keywords)  # NumPy checks the shapes
            named = dict(zip(keywords, args[count:], strict=True))
            return t.call(static(_joined), [result, t.call(static(formula), args[:count], named)])
    return delegation.emit_call(t, routine, kind, names, args)


@outlined
@outside("constants")
def values_from_numpy(function: Known, kind: Any, names: Known, *args: Any) -> Any:
    return delegation.call_numpy(function, kind, names, *args)


def _numbered(args: Any) -> Any:
    """The arguments with a number in place of each float, and the float that each stands for.
    They end in a half, unlike the ints and zeros that may be put among them."""
    found: Any = ()
    floats: list[float] = []
    for arg in unroll(args):
        if not _has_floats(type_of(arg)):
            found = pack(*found, arg)
        else:
            numbers = np.arange(len(floats), len(floats) + np.size(arg)) + 0.5
            floats += [float(item) for item in np.ravel(arg)]
            is_array = isinstance(arg, np.ndarray)
            typed = numbers.astype(arg.dtype).reshape(arg.shape) if is_array else numbers[0]
            found = pack(*found, typed)
    return found, floats


def _moved(result: Any, numbers: Any, floats: Any) -> Any:
    found = np.empty(np.size(result))
    if len(floats) > 1 << 22 and np.ravel(numbers).itemsize < 8:
        fatal(CompileError, "so many 32-bit floats cannot be moved in a derivative; use float64")
    for at, number in enumerate(np.ravel(numbers)):
        found[at] = floats[int(number)] if number % 1 else 0.0
    return _joined(result, found)


def _picked(result: Any, array: Any) -> Any:
    ordered = np.sort(array)
    return _joined(result, ordered[np.searchsorted(ordered, result)])


def _joined(result: Any, formula: Any) -> Any:
    if not isinstance(result, np.ndarray):
        return type(result)(marks.smooth(float(result), float(np.ravel(formula)[0])))
    values, slopes = result.flatten(), np.ravel(formula)
    for at in range(len(values)):
        values[at] = marks.smooth(float(values[at]), float(slopes[at]))
    return values.reshape(result.shape)
