"""Hands work to NumPy's own compiled routines: LAPACK, BLAS, its vectorised sorts and functions.

Arrays are lent and taken back without a copy. The type of a result is found by trying the call
on samples when compiling, and is checked on every call.
"""

from __future__ import annotations

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from unboxed.errors import CompileError
from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import (
    Known,
    cold,
    inlined,
    intrinsic,
    outlined,
    outside,
    replaceable,
    unchecked,
)
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import NOTHING, Const, Value, boolean, static
from unboxed.lib.boundary.core import class_at, class_of, from_python, to_python
from unboxed.lib.modules.numpy.copying import copied_alike
from unboxed.lib.modules.numpy.crossing import (
    GENERATORS,
    ArrayConverter,
    array_over,
    array_type,
    has_base,
    is_lent_as,
    lent,
    loan_behind,
    size_of_items,
)
from unboxed.lib.modules.numpy.dtypes import dtype_in, rank_in, static_field
from unboxed.lib.modules.numpy.nesting import asarray
from unboxed.lib.modules.numpy.views import make_array
from unboxed.lib.numbers.shared import charge
from unboxed.runtime import c
from unboxed.runtime.c import extern, python_object
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import NULL, context, field, load, scratch, store
from unboxed.runtime.reflection import build, comptime, fatal, is_fixed, raise_pending, unroll
from unboxed.runtime.signals import expect_python
from unboxed.runtime.unwinding import take_error
from unboxed.types import INT, NEVER, NONE, STR, Record, Scalar, Type, tuple_of
from unboxed.types.machine import Address

_LARGEST_SAMPLE = 1024

_set_cause = extern("PyException_SetCause")
_item_count = comptime(lambda kind: len(kind.items))
_takes_derivatives = intrinsic(lambda t: boolean(bool(t.program.lessons.substitutes)))
_names_in = comptime(lambda names: tuple(names.split()))


@outlined
@unchecked
def _call(function: Known, names: Known, args: Any) -> Any:
    """A string names a method of the first argument. The last arguments are passed by `names`."""
    vector, count = scratch(8 * len(args) + 8), len(args) - len(_names_in(names))
    for at in unroll(len(args)):
        store(vector + 8 * at, to_python(lent(args[at])))
    keywords = python_object(_names_in(names)) if names else NULL
    expect_python(context())
    if isinstance(function, str):
        result = c.PyObject_VectorcallMethod(python_object(function), vector, count, keywords)
    else:
        result = c.PyObject_Vectorcall(function, vector, count, keywords)
    for at in unroll(len(args)):
        c.Py_DecRef(load(vector + 8 * at, Address))
    if result == NULL:
        _raise_without_frames()
    return result


@cold
def _raise_without_frames() -> None:
    """The frames of NumPy's Python code hold lent arrays, which must not outlive the call."""
    error = take_error()
    c.PyException_SetContext(error, NULL)
    _set_cause(error, NULL)
    c.PyException_SetTraceback(error, None)
    c.PyErr_SetObject(class_at(error), error)
    c.Py_DecRef(error)
    raise_pending()


@inlined
def run(function: Known, *args: Any) -> None:
    """Call one of NumPy's functions for its effect on the arrays."""
    run_with(function, "", *args)


@inlined
@replaceable("effect of NumPy")
def run_with(function: Known, names: Known, *args: Any) -> None:
    c.Py_DecRef(_call(function, names, args))


@inlined
def is_worth_a_call(work: Any, least: int) -> Any:
    """For work that native code can also do, and that NumPy does faster from some size on."""
    return not is_isolated() and work >= least


@inlined
def rejected(function: Any, *args: Any) -> Any:
    """Let NumPy raise its own error, for arguments that it is known not to accept."""
    run(function, *args)
    return fatal(NotImplementedError, "these operands are not supported, though NumPy takes them")


@outlined
@unchecked
@outside("numpy")
def call_numpy(function: Known, kind: Any, names: Known, *args: Any) -> Any:
    python = _call(function, names, args)
    try:
        return _taken(kind, python, args)
    finally:
        c.Py_DecRef(python)


@unchecked
def _taken(kind: Any, python: Address, args: Any) -> Any:
    if kind is NEVER:
        _unexpected()
    if issubclass(class_of(kind), tuple):
        is_tuple = class_at(python) == python_object(class_of(kind))
        if not is_tuple or load(python + c.SIZE_AT, int) != _item_count(kind):
            _unexpected()
        return build(kind, _taken_item, python, args)
    if class_of(kind) is not np.ndarray:
        return from_python(kind, python)
    if not ArrayConverter.accepts(kind, python):
        _unexpected()
    if (loan := loan_behind(python)) != NULL:
        lender = _lender(loan, args)
        if lender is not None:
            return array_over(kind, python, lender[0], lender[1] | int(loan != python))
        if size_of_items(python):
            _unexpected()
    charge(size_of_items(python))
    array = ArrayConverter.load(kind, python)
    # A derivative is attached to a result afterwards, so that must have memory of its own.
    return in_place_of(array, int(has_base(python))) if _takes_derivatives() else array


@inlined
def in_place_of(array: Any, standing: Any) -> Any:
    """A copy that lies in memory as the array does, and has a base if its standing says so."""
    new = copied_alike(array, array._dtype_static)
    parts = new._dtype_static, new.shape, new.strides, new._packed_static
    return make_array(new._owner, new._data, *parts, True, cast(standing, int))


@cold
def _lender(loan: Address, given: Any) -> Any:
    """Some routines return an argument, or a view of one. Gives its owner and its standing."""
    if isinstance(given, np.ndarray):
        found = field(given, "_owner"), cast(field(given, "_standing"), int)
        return found if is_lent_as(given, loan) else None
    for part in unroll(given if is_fixed(given) and type(given) is tuple else ()):
        if (lender := _lender(loan, part)) is not None:
            return lender
    return None


def _unexpected() -> None:
    fatal(TypeError, "NumPy's result has another dtype, rank or order than the one compiled for it")


@unchecked
def _taken_item(kind: Any, name: Known, at: int, python: Address, args: Any) -> Any:
    return _taken(kind, load(python + c.TUPLE_ITEMS_AT + 8 * at, Address), args)


def _scalar(cls: Any, number: int) -> Any:
    return np.int64(number).astype(cls) if issubclass(cls, np.generic) else cls(number)


def _sample_array(dtype: Any, rank: int, extent: int) -> Any:
    """A vector of floats can serve as probabilities, and a matrix is positive definite."""
    if rank == 1 and dtype.kind == "f":
        return np.full(extent, 1 / extent, dtype)
    ones = np.ones((min(extent, 3) if rank > 2 else extent,) * rank, dtype)
    return ones + np.eye(len(ones), dtype=dtype) if rank > 1 else ones


def _is_like(one: Type, other: Type) -> bool:
    return (dtype_in(one), rank_in(one)) == (dtype_in(other), rank_in(other))


def _sample(t: Translator, value: Value, extent: int, numbers: Iterator[int]) -> Any:
    held, *others = value.type.members
    if isinstance(value, Const):
        return value.value
    if not all(o.cls is held.cls is np.ndarray and _is_like(o, held) for o in others):
        raise CompileError(
            "passing a sequence of several types to this function of NumPy is not supported",
            "write it as a tuple.",
        )
    if held.cls in GENERATORS:
        return held.cls(np.random.MT19937(0))
    if isinstance(held, Scalar) and held.cls is not bool:  # a flag may change the result's type
        return _scalar(held.cls, next(numbers))
    if held.cls is np.ndarray:
        return _sample_array(dtype_in(held), rank_in(held), extent)
    if isinstance(held, Record) and held.cls in (tuple, slice):
        parts = tuple(_sample(t, part, extent, numbers) for part in t.parts(value))
        return parts if held.cls is tuple else slice(*parts)
    if held.cls is complex:
        return complex(0, extent)
    raise CompileError(
        f"passing {held} to this function of NumPy is not supported",
        "pass arrays, numbers, constants, or tuples of these.",
    )


def _type_of(result: Any, from_packed: bool) -> Type:
    """A result is taken to have the rows that the sample's has, if the arguments are like those."""
    cls = type(result)
    if cls is np.ndarray:
        is_plain = result.ndim > 0 and result.strides[-1] == result.itemsize
        return array_type(result.dtype, result.ndim, from_packed and is_plain)
    if isinstance(result, tuple):
        items = tuple(_type_of(item, from_packed) for item in result)
        return tuple_of(items) if cls is tuple else Record(cls, cls._fields, items)
    if cls in GENERATORS:
        return GENERATORS[cls]
    if result is None or cls is str:
        return NONE if result is None else STR
    if cls not in Scalar.by_class:
        raise CompileError(
            f"a result of class {cls.__name__} from NumPy is not supported",
            "make this call outside the compiled function.",
        )
    return Scalar.by_class[cls]


def _has_packed_rows(held: Type) -> bool:
    if isinstance(held, Record) and held.cls is tuple:
        return all(map(_has_packed_rows, held.items))
    return all(rank_in(m) < 1 or static_field(m, "_packed_static") for m in held.members)


def _settle_the_order(args: tuple[Value, ...]) -> bool:
    """Whether a result lies as the sample's does. Beside a matrix, an int may be any axis."""
    has_matrix = any(rank_in(member) > 1 for value in args for member in value.type.members)
    has_axis = any(value.type is INT and not isinstance(value, Const) for value in args)
    return all(_has_packed_rows(value.type) for value in args) and not (has_matrix and has_axis)


def samples(t: Translator, args: Sequence[Value]) -> Iterator[list[Any]]:
    """Arguments to try a call on, of which NumPy may reject some."""
    # A constant may be a bound, a count or a position, so some samples must lie beyond them all.
    constants = [abs(v.value) for v in args if isinstance(v, Const) and v.type is INT]
    beyond = min(max(constants, default=0) + 2, _LARGEST_SAMPLE)
    for extent, first, step in ((2, 1, 0), (3, 0, 1), (beyond, 1, 0), (2, beyond, 1), (1, 0, 0)):
        numbers = itertools.count(first, step)
        yield [_sample(t, value, extent, numbers) for value in args]


def _result_type(t: Translator, trial: Any, names: str, args: tuple[Value, ...]) -> Type:
    count = len(args) - len(names.split())
    for given in samples(t, args):
        keywords = dict(zip(names.split(), given[count:], strict=True))
        try:
            with warnings.catch_warnings(action="ignore"):
                result = trial(*given[:count], **keywords)
        except TypeError:
            return NEVER  # it rejects these dtypes, and so will when the code runs
        except Exception as error:
            problem = error
        else:
            return _type_of(result, _settle_the_order(args))
    raise CompileError(
        f"this call is not supported, as NumPy rejects it for sample arguments: {problem}",
        "check the ranks and dtypes, and write options as constants.",
    )


def _by_name(method: str, owner: Any, /, *args: Any, **keywords: Any) -> Any:
    return getattr(owner, method)(*args, **keywords)


def emit_call(t: Translator, function: Any, kind: Type, names: str, args: list[Value]) -> Value:
    return t.call(static(call_numpy), [static(function), static(kind), t.constant(names), *args])


def delegate_call(
    t: Translator, function: Any, trial: Any, args: list[Value], keywords: dict[str, Value]
) -> Value:
    """Emit `function(*args, **keywords)`, whose result has the type that `trial` gives."""
    names = " ".join(keywords)
    if isinstance(trial, str):
        trial = functools.partial(_by_name, trial)

    def as_argument(value: Value) -> Value:
        is_sequence = value.type.cls in (list, range)
        return t.call(static(asarray), [value]) if is_sequence else value

    def call(*members: Value) -> Value:
        out = dict(zip(keywords, members[len(args) :], strict=True)).get("out", NOTHING)
        if out.type.cls is np.ndarray:
            t.may_write_arrays()
            t.call(static(run_with), [static(function), t.constant(names), *members])
            return out
        if out.type != NONE:
            raise CompileError(f"{out.type} for `out` is not supported", "pass one array.")
        emit: Callable[..., Value] = t.program.lessons.substitutes.get("call of NumPy", emit_call)
        return emit(t, function, _result_type(t, trial, names, members), names, list(members))

    return t.split_all([t.split(v, as_argument) for v in (*args, *keywords.values())], call)


@intrinsic
def delegate(t: Translator, function: Value, /, *args: Value, **keywords: Value) -> Value:
    """Call a function of NumPy that has no effects."""
    return delegate_call(t, t.known(function), t.known(function), list(args), keywords)
