"""How a function of NumPy is declared, and how its arguments are prepared for it."""

from __future__ import annotations

import ast
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from unboxed.frontend.registry import Known, implements, inlined, intrinsic, model
from unboxed.frontend.statements import Translator
from unboxed.ir import ops
from unboxed.ir.nodes import Fault, Value, integer, static
from unboxed.lib.modules.numpy.delegation import delegate_call
from unboxed.lib.modules.numpy.dtypes import CLASSES, as_dtype, rank_in
from unboxed.lib.modules.numpy.nesting import (
    array,
    as_array_argument,
    as_operand,
    asarray,
    holds_arrays,
)
from unboxed.lib.modules.numpy.tuples import leading, split
from unboxed.lib.modules.numpy.views import unwrapped
from unboxed.types import Record, Type

# The parameters for which the length of a list is a rank.
_EXTENTS = ("shape", "axes", "reps", "source", "destination")
_HIGHEST_OPEN_RANK = 3
# These call a scalar's own method, which gives a scalar in place of an array with no axes.
_KEEPING_SCALARS = (np.reshape, np.squeeze, np.transpose)
_PURE = operator.attrgetter(
    *"""
    all any argmax argmin argsort average clip concatenate count_nonzero cross cumprod cumsum diff
    dot eye full full_like hstack isclose linspace max mean meshgrid min ones ones_like outer prod
    ptp round searchsorted sort stack std sum take trace var vstack zeros zeros_like
    """.split()
)(np)


def _holds(node: ast.AST, kind: type[ast.AST]) -> bool:
    return any(isinstance(part, kind) for part in ast.walk(node))


def _list_displays(t: Translator, names: list[str], count: int) -> dict[str, ast.List]:
    """The arguments of the user's call that are written as `[...]`, by parameter."""
    call = t.node
    if t.source.is_library or not isinstance(call, ast.Call) or len(call.args) > count:
        return {}
    written = dict(zip(names[count - len(call.args) :], call.args, strict=False))
    written |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    if _holds(call, ast.Starred):
        return {}
    return {name: node for name, node in written.items() if isinstance(node, ast.List)}


def _fields(t: Translator, display: ast.List) -> Value:
    """A list of a structure's fields as a dtype. They are constants, so a second look is free."""
    fields = [t.known(t.expression(field)) for field in display.elts]
    return t.call(static(as_dtype), [static(fields)])


def _has_open_length(held: Type) -> bool:
    is_vector = held.cls is np.ndarray and rank_in(held) == 1
    return is_vector or (held.cls in (list, tuple) and not isinstance(held, Record))


def _for_each_rank(
    t: Translator, shape: Value, then: Callable[[Value], Value], rank: int = 1
) -> Value:
    """A shape whose length is not known gives a union of arrays."""
    if rank > _HIGHEST_OPEN_RANK:
        problem = f"a shape that is not a fixed tuple must have 1 to {_HIGHEST_OPEN_RANK} items"
        t.stop(ops.FAIL, attr=Fault(NotImplementedError, problem, fatal=True))
    return t.choose(
        t.compare("eq", t.call(static(len), [shape]), integer(rank)),
        lambda: then(t.call(static(leading), [shape, integer(rank)])),
        lambda: _for_each_rank(t, shape, then, rank + 1),
    )


def displays_as_tuples(t: Translator, args: tuple[Value, ...]) -> list[Value]:
    """Arrays in a `[...]` need not have one shape, so they must not be made into one array."""
    places = [str(at) for at in range(len(args))]
    sizes = {at: len(node.elts) for at, node in _list_displays(t, places, len(args)).items()}
    return [
        t.helper("unpack", value, integer(sizes[at]))
        if at in sizes and holds_arrays(t, value.type)
        else value
        for at, value in zip(places, args, strict=True)
    ]


def _may_be_scalar(held: Type) -> bool:
    return any(member.cls in CLASSES for member in held.members)


@inlined
def _like_argument(given: Any, result: Any) -> Any:
    return unwrapped(result) if isinstance(given, np.generic) else result


def converting(
    function: Any, count: int = 0, convert: Any = as_array_argument, original: Any = None
) -> Any:
    """`function`, given its first `count` arguments converted, and no argument that is a union.

    A call with a keyword that it lacks goes to `original`, if that gives only new arrays.
    """
    parameters = inspect.signature(function).parameters
    names = list(parameters)
    positional = sum(
        math.inf if p.kind is p.VAR_POSITIONAL else p.kind is not p.KEYWORD_ONLY
        for p in parameters.values()
    )
    is_pure = isinstance(original, np.ufunc) or original in _PURE

    def expand(t: Translator, /, *args: Value, **keywords: Value) -> Value:
        if is_pure and len(args) <= positional and not keywords.keys() <= parameters.keys():
            return delegate_call(t, original, original, displays_as_tuples(t, args), keywords)
        displays = _list_displays(t, names, len(args))

        def prepared(name: str, value: Value) -> Value:
            if name in displays and name in _EXTENTS:
                return t.helper("unpack", value, integer(len(displays[name].elts)))
            if name in displays and name == "dtype" and not _holds(displays[name], ast.Call):
                return _fields(t, displays[name])
            if name not in names[:count] or all(m.cls is np.ndarray for m in value.type.members):
                return value
            return t.split(value, lambda one: t.call(static(convert), [one]))

        def call(*members: Value) -> Value:
            for at, (name, _) in enumerate(given):
                if name == "shape" and _has_open_length(members[at].type):
                    before, after = members[:at], members[at + 1 :]
                    return _for_each_rank(t, members[at], lambda s: call(*before, s, *after))  # noqa: B023
            named = dict(zip(keywords, members[len(args) :], strict=True))
            return t.call(static(function), list(members[: len(args)]), named)

        given = [*zip([*names, *[""] * len(args)], args, strict=False), *keywords.items()]
        if "out" in dict(given):
            t.may_write_arrays()
        result = t.split_all([prepared(name, value) for name, value in given], call)
        if original in _KEEPING_SCALARS and args and _may_be_scalar(args[0].type):
            return t.call(static(split), [static(_like_argument), args[0], result])
        return result

    expand.__name__ = function.__name__
    return intrinsic(expand)


@model(np.ndarray, *CLASSES)
class ArrayFunctions:
    """The methods of arrays and scalars that are also functions of the module."""


def array_function(
    *originals: Any, arrays: int = 1, operands: int = 0, method: str = ""
) -> Callable[[Any], Any]:
    """Declare a function whose leading parameters take anything that NumPy makes an array of."""

    def declare(function: Any) -> Any:
        convert = as_operand if operands else as_array_argument
        entry = converting(function, operands or arrays, convert, originals[0])
        implements(*originals)(entry)
        if method:
            setattr(ArrayFunctions, method, entry)
        return function

    return declare


def _dtype(dtype: Known, /) -> Any:
    return as_dtype(dtype)


implements(np.asarray, np.asanyarray)(converting(asarray))
implements(np.array)(converting(array))
implements(np.dtype)(converting(_dtype))
