"""Calls that the library hands to NumPy. The value is NumPy's, and the derivative comes from here.

The usual forms of the usual routines have compiled formulas. Any other call is traced, and an
argument that cannot be traced is refused if a derivative reaches it.
"""

from __future__ import annotations

import functools
import inspect
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from unboxed.derivatives.library import marks, traced
from unboxed.derivatives.library.arrays import row_of, rows_of
from unboxed.derivatives.library.formulas import FORMULAS
from unboxed.derivatives.library.lending import or_lent
from unboxed.derivatives.library.traced import holds_floats, is_floats, values_from_numpy
from unboxed.derivatives.traces.calls import arguments_returned, can_trace
from unboxed.errors import CompileError
from unboxed.frontend.registry import Known, intrinsic, outlined, outside
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Const, Value, boolean, static
from unboxed.layouts.shadows import is_float
from unboxed.lib.modules.numpy import delegation
from unboxed.lib.modules.numpy.dtypes import dtype_in, rank_in
from unboxed.runtime.memory import field
from unboxed.runtime.reflection import comptime, fatal, pack, type_of, unroll
from unboxed.types import INT, NEVER, STR, Type

#: These move floats about without regard to their values.
_MOVING: tuple[Any, ...] = (np.delete, np.insert, np.pad, np.resize, np.take, np.take_along_axis)
_MOVING += (np.roll, np.repeat, np.tril, np.triu)
#: Only these take floats to put among them. To the others, a second float is a count or a place.
_FILLING = (np.insert, np.pad)
_COPYING_MODES = ("constant", "edge", "reflect", "symmetric", "wrap", "clip", "raise")
#: These pick floats from their one array by value.
_PICKING = (np.unique, np.partition)
#: These work in place, on the argument at this position.
_TARGETS: dict[Any, int] = dict.fromkeys((np.copyto, np.put, np.putmask, operator.imatmul), 0)
_TARGETS |= {"partition": 0, "sort": 0, "at": 1, "shuffle": 1, np.random.shuffle: 0}

_has_floats = comptime(is_floats)


def _only_moves(routine: Any, args: list[Value]) -> bool:
    def is_plain(arg: Value) -> bool:
        if arg.type is STR:
            return isinstance(arg, Const) and arg.value in _COPYING_MODES
        return not holds_floats(arg.type) or (routine in _FILLING and is_floats(arg.type))

    return routine in _MOVING and is_floats(args[0].type) and all(map(is_plain, args[1:]))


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
    """A result has memory of its own, unless NumPy hands back an argument or a view of one."""
    plain: list[Value] = []

    def value_for(given: list[Value], call: Any = values_from_numpy) -> Value:
        found = t.call(static(call), [static(routine), static(kind), t.constant(names), *given])
        plain.extend([found] if given is args else [])
        return found

    result = _emit_copying(t, routine, kind, names, args, value_for)
    if kind is NEVER or not issubclass(kind.cls, np.ndarray | tuple):
        return result
    same, may_lend = arguments_returned(routine, names, delegation.samples(t, args))
    if same and kind.cls is np.ndarray:
        return args[same[0]]
    result = t.call(static(or_lent), [result, plain[0], pack.expand(t, *args), boolean(may_lend)])
    if not same:
        return result
    parts = (args[same[n]] if n in same else part for n, part in enumerate(t.parts(result)))
    return pack.expand(t, *parts)  # type: ignore[no-any-return]


def _emit_copying(
    t: Translator,
    routine: Any,
    kind: Type,
    names: str,
    args: list[Value],
    value_for: Callable[..., Value],
) -> Value:
    keywords, target = names.split(), _target_of(routine, names, args)
    if kind is NEVER or not any(holds_floats(arg.type) for arg in args):
        return value_for(args, delegation.call_numpy)
    if target >= 0:
        return _in_place(t, routine, names, target, args, lambda: value_for(args))
    if not holds_floats(kind):
        is_whole = kind.cls is not np.ndarray or dtype_in(kind).kind in "biu"
        return value_for(args) if is_whole else value_for(args, delegation.call_numpy)
    if is_floats(kind):
        if _only_moves(routine, args):
            numbered, floats = t.parts(t.call(static(_numbered), [pack.expand(t, *args)]))
            return t.call(static(_moved), [value_for(args), value_for(t.parts(numbered)), floats])
        if routine in _PICKING and _letter(args[0]) == "1":
            return t.call(static(_picked), [value_for(args), args[0]])
        if formula := _formula_for(routine, keywords, args):
            result, count = value_for(args), len(args) - len(keywords)  # NumPy checks the shapes
            named = dict(zip(keywords, args[count:], strict=True))
            return t.call(static(_joined), [result, t.call(static(formula), args[:count], named)])
    slopes = _traced(t, routine, names, -1, args)
    return t.call(static(traced.joined), [value_for(args), *slopes])


@intrinsic
def run_with(t: Translator, run: Value, routine: Value, names: Value, *args: Value) -> None:
    """A call that is made for its effect on one of its arrays."""
    target, given = _target_of(t.known(routine), t.known(names), [*args]), [routine, names, *args]
    if target < 0:
        t.call(run, given)
    else:
        call = functools.partial(t.call, static(_run_unseen), [run, *given])
        _in_place(t, t.known(routine), t.known(names), target, [*args], call)


@outside("constants")
@outlined
def _run_unseen(run: Any, routine: Known, names: Known, *args: Any) -> None:
    run(routine, names, *args)


def _target_of(routine: Any, names: str, args: list[Value]) -> int:
    """The position of the array of floats that the call fills, or -1."""
    keywords = names.split()
    at = len(args) - len(keywords) + keywords.index("out") if "out" in keywords else None
    at = _TARGETS.get(routine, -1) if at is None else at
    return at if 0 <= at < len(args) and is_floats(args[at].type) else -1


def _in_place(
    t: Translator,
    routine: Any,
    names: str,
    target: int,
    args: list[Value],
    call: Callable[[], Value],
) -> Value:
    slopes, result = _traced(t, routine, names, target, args), call()
    t.call(static(traced.join_in_place), [args[target], *slopes])
    return result


def _traced(t: Translator, routine: Any, names: str, target: int, args: list[Value]) -> list[Value]:
    def is_refused(at: int) -> bool:
        if not holds_floats(args[at].type):
            return False
        trials = (can_trace(routine, names, target, s, at) for s in delegation.samples(t, args))
        return not any(trials)

    refused = "".join(str(int(is_refused(at))) for at in range(len(args)))
    known = static(routine), *map(t.constant, (names, target, refused))
    return t.parts(t.call(static(traced.slopes_of), [*known, pack.expand(t, *args)]))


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
    places = np.searchsorted(ordered, result)
    if len(result) == len(array):  # so items that tie are each picked once
        places[np.argsort(result, kind="stable")] = np.arange(len(array))
    return _joined(result, ordered[places])


def _joined(result: Any, formula: Any) -> Any:
    if not isinstance(result, np.ndarray):
        return type(result)(marks.smooth(float(result), float(np.ravel(formula)[0])))
    values, slopes = delegation.in_place_of(result, field(result, "_standing")), np.ravel(formula)
    count, rows = rows_of(values)
    for row in range(rows):
        items = row_of(values, row)
        for at in range(count):
            items[at] = marks.smooth(float(items[at]), float(slopes[row * count + at]))
    return values
