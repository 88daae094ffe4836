"""Hands work to NumPy's own compiled routines: LAPACK, BLAS, its vectorised sorts and functions.

Arrays are lent without a copy. The type of a result is found by trying the call on samples when
compiling, and is checked on every call.
"""

from __future__ import annotations

import traceback
import warnings
from typing import Any

import numpy as np

from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, inlined, intrinsic, outlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value, static
from unboxed.layouts.heap import Memory
from unboxed.lib.boundary.core import class_of, from_python
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.modules.numpy.copying import copied
from unboxed.lib.modules.numpy.crossing import ArrayConverter, array_over, array_type, lent
from unboxed.lib.modules.numpy.dtypes import dtype_in, rank_in
from unboxed.lib.modules.numpy.nesting import asarray
from unboxed.lib.modules.numpy.tuples import mapped
from unboxed.runtime import c
from unboxed.runtime.memory import allocate_items, load
from unboxed.runtime.reflection import build, fatal
from unboxed.types import NONE, STR, Record, Scalar, Type, tuple_of
from unboxed.types.machine import Address


@inlined
def run(function: Any, *args: Any) -> None:
    """Call one of NumPy's C functions for its effect on the arrays."""
    c.Py_DecRef(call_python(function, Address, *mapped(lent, args)))


@inlined
def rejected(function: Any, *args: Any) -> Any:
    """Let NumPy raise its own error, for arguments that it is known not to accept."""
    run(function, *args)
    return fatal(SystemError, "NumPy accepted operands that it rejected when compiling")


def invoke(function: Any, names: str, *args: Any) -> Any:
    """Runs in Python. The last arguments are passed by these names."""
    keywords = names.split()
    count = len(args) - len(keywords)
    try:
        return function(*args[:count], **dict(zip(keywords, args[count:], strict=True)))
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)  # no frame may keep a lent array
        del args
        raise


@outlined
@unchecked
def call_numpy(function: Any, kind: Any, names: Known, *args: Any) -> Any:
    python = call_python(invoke, Address, function, names, *mapped(lent, args))
    result = _taken(kind, python)
    c.Py_DecRef(python)
    return result


@unchecked
def _taken(kind: Any, python: Address) -> Any:
    """Arrays are copied, so that the collector knows how much memory they hold."""
    if issubclass(class_of(kind), tuple):
        return build(kind, _taken_item, python)
    if class_of(kind) is not np.ndarray:
        return from_python(kind, python)
    if not ArrayConverter.accepts(kind, python):
        fatal(TypeError, "NumPy gave an array of another dtype or rank than it was compiled for")
    array = array_over(kind, python, allocate_items(Memory, 0))
    return copied(array, array._dtype_static)


@unchecked
def _taken_item(kind: Any, name: Known, at: int, python: Address) -> Any:
    return _taken(kind, load(python + c.TUPLE_ITEMS_AT + 8 * at, Address))


def _sample(t: Translator, value: Value, extent: int) -> Any:
    held = value.type
    if isinstance(value, Const):
        return value.value
    if isinstance(held, Scalar):
        return held.cls(1)
    if held.cls is np.ndarray:
        sample = np.ones((extent,) * rank_in(held), dtype_in(held))
        return sample + np.eye(extent, dtype=sample.dtype) if sample.ndim > 1 else sample
    if isinstance(held, Record) and held.cls is tuple and "ndarray" not in repr(held):
        return tuple(_sample(t, part, extent) for part in t.parts(value))
    raise CompileError(
        f"passing {held} to this function of NumPy is not supported",
        "pass arrays, numbers, tuples of numbers or constants.",
    )


def _type_of(result: Any) -> Type:
    cls = type(result)
    if cls is np.ndarray:
        return array_type(result.dtype, result.ndim, packed=False)
    if isinstance(result, tuple):
        items = tuple(map(_type_of, result))
        return tuple_of(items) if cls is tuple else Record(cls, cls._fields, items)
    if result is None or cls is str:
        return NONE if result is None else STR
    if cls not in Scalar.by_class:
        raise CompileError(
            f"a result of class {cls.__name__} from NumPy is not supported",
            "make this call outside the compiled function.",
        )
    return Scalar.by_class[cls]


def _result_type(t: Translator, trial: Any, names: str, args: tuple[Value, ...]) -> Type:
    for extent in (2, 3, 1):
        samples = [_sample(t, value, extent) for value in args]
        try:
            with warnings.catch_warnings(action="ignore"):
                result = invoke(trial, names, *samples)
        except Exception as error:
            problem = error
        else:
            return _type_of(result)
    raise CompileError(
        f"this call is not supported, as NumPy rejects it for sample arguments: {problem}",
        "check the ranks and dtypes, and write options as constants.",
    )


def delegate_call(
    t: Translator, function: Any, trial: Any, args: list[Value], keywords: dict[str, Value]
) -> Value:
    """Emit `function(*args, **keywords)`, whose result has the type that `trial` gives."""
    names = " ".join(keywords)
    if "out" in keywords:
        raise CompileError("`out` is not supported here", "assign the result instead.")

    def as_argument(value: Value) -> Value:
        is_sequence = value.type.cls in (list, range)
        return t.call(static(asarray), [value]) if is_sequence else value

    def call(*members: Value) -> Value:
        kind = static(_result_type(t, trial, names, members))
        return t.call(static(call_numpy), [static(function), kind, t.constant(names), *members])

    return t.split_all([t.split(v, as_argument) for v in (*args, *keywords.values())], call)


@intrinsic
def delegate(t: Translator, function: Value, /, *args: Value, **keywords: Value) -> Value:
    """Call a function of NumPy that has no effects, and whose result shares no memory."""
    return delegate_call(t, t.known(function), t.known(function), list(args), keywords)
