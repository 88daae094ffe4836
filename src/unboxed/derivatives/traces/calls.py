"""Traces one call. Its floats, and those of its result, are numbered in C order."""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from unboxed.derivatives.traces import draws, matrices, routines
from unboxed.derivatives.traces.numbers import Number, Trace, Untraceable, on_numbers
from unboxed.errors import CompileError

_FORMULAS = routines.FORMULAS | matrices.FORMULAS
#: The trace only has to be the same function. The value that the program gets is NumPy's.
_TOLERANCE = 1e-3
_ADVICE = "put it in a function with a rule from `unboxed.custom_jvp` or `unboxed.custom_vjp`."


def name_of(routine: Any) -> str:
    return routine if isinstance(routine, str) else routine.__name__


def trace_call(
    routine: Any, names: str, target: int, orders: Sequence[int], *args: Any
) -> tuple[Any, Any, Any]:
    """The steps, their constants, and the place of each float of the result.

    `orders` has the number of derivatives in which each argument varies. The last arguments are
    passed by `names`, and unless `target` is negative, the result is what becomes of that one.
    """
    call = _Call(routine, names.split(), target, args)
    with _quietly():
        expected = call.expected()
        try:
            trace, found = call.traced(orders, expected)
            _check([number.value for number in found], expected, args)
        except Exception as error:
            problem = f"`{name_of(routine)}` has no derivative for these values: {error}"
            raise CompileError(problem, _ADVICE) from None
    places = np.array([number.place for number in found], np.int64)
    return np.array(trace.steps, np.int64), np.array(trace.constants, float), places


def can_trace(routine: Any, names: str, target: int, args: Sequence[Any], at: int) -> bool:
    """Whether these samples show that the argument at this position may vary."""
    call = _Call(routine, names.split(), target, args)
    with _quietly(), contextlib.suppress(Exception):
        return bool(call.traced([int(n == at) for n in range(len(args))], call.expected()))
    return False


def arguments_returned(
    routine: Any, names: str, samples: Iterable[Any]
) -> tuple[dict[int, int], bool]:
    """The items of the result that are always the very array which was passed, each with its
    position. And whether any item ever lies in an argument's memory."""
    found, may_lend = [], False
    for args in samples:
        with _quietly(), contextlib.suppress(Exception):
            result = _Call(routine, names.split(), -1, args).run(routine, args)
            items = dict(enumerate(result if isinstance(result, tuple) else [result]))
            arrays = {id(arg): at for at, arg in enumerate(args) if isinstance(arg, np.ndarray)}
            found.append({n: arrays[id(item)] for n, item in items.items() if id(item) in arrays})
            # NumPy would make an array of anything else, which for `np.r_` never ends.
            lenders = [leaf for leaf in _leaves(args) if isinstance(leaf, np.ndarray)]
            pairs = itertools.product(_leaves(result), lenders)
            may_lend |= any(np.may_share_memory(*pair) for pair in pairs)
    return found[0] if found and all(one == found[0] for one in found) else {}, may_lend


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def _is_floats(value: Any) -> bool:
    is_numpy = isinstance(value, np.ndarray | np.generic)
    return value.dtype.kind == "f" if is_numpy else isinstance(value, float)


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, slice):
        return [value.start, value.stop, value.step]
    is_nested = isinstance(value, tuple | list)
    return [leaf for part in value for leaf in _leaves(part)] if is_nested else [value]


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, slice):
        return slice(*map(function, _leaves(value)))
    if isinstance(value, tuple):
        return tuple(_mapped(function, part) for part in value)
    return function(value)


def _floats_in(value: Any) -> Any:
    return np.concatenate([[], *(np.ravel(leaf) for leaf in _leaves(value) if _is_floats(leaf))])


def _check(found: list[Any], expected: Any, args: Sequence[Any]) -> None:
    wanted = _floats_in(expected)
    sizes = np.abs(np.concatenate([wanted, _floats_in(args)]))
    errors = np.abs(np.array(found, float) - wanted)
    if (errors[np.isfinite(errors)] > _TOLERANCE * sizes[np.isfinite(sizes)].max(initial=0)).any():
        raise Untraceable("its formula does not give NumPy's result")


class _Call:
    def __init__(self, routine: Any, names: list[str], target: int, args: Sequence[Any]) -> None:
        self.routine, self.names, self.target, self.args = routine, names, target, tuple(args)
        self.generator = draws.generator_of(routine, args)

    def run(self, function: Any, args: Sequence[Any]) -> Any:
        count = len(args) - len(self.names)
        keywords = dict(zip(self.names, args[count:], strict=True))
        with draws.rewound(self.generator):
            if isinstance(function, str):
                result = getattr(args[0], function)(*args[1:count], **keywords)
            else:
                result = function(*args[:count], **keywords)
        return result if self.target < 0 else args[self.target]

    def expected(self) -> Any:
        """NumPy's own result, or its own error."""
        copies = _mapped(lambda v: v.copy("K") if isinstance(v, np.ndarray) else v, self.args)
        result = self.run(self.routine, copies)
        for at, (before, after) in enumerate(zip(self.args, copies, strict=True)):
            if at != self.target and _floats_in(before).tobytes() != _floats_in(after).tobytes():
                raise CompileError(
                    f"`{name_of(self.routine)}` has no derivative when it works in place",
                    "leave that option out.",
                )
        return result

    def traced(self, orders: Sequence[int], expected: Any) -> tuple[Trace, list[Number]]:
        trace, places = Trace(len(_floats_in(self.args)), max(orders)), itertools.count()

        def converted(value: Any, varies: bool, is_written: bool) -> Any:
            if isinstance(value, np.ufunc):
                return on_numbers(value)
            if isinstance(value, np.dtype | type) and np.dtype(value).kind == "f":
                return None
            if not _is_floats(value):
                return value
            items = np.asarray(value).astype(object, order="C")
            for at, place in zip(range(items.size), places, strict=False):
                if varies:
                    items.flat[at] = Number(trace, place, np.float64(items.flat[at]))
            if not (varies or is_written):
                return value
            return items if isinstance(value, np.ndarray) else items[()]

        args = [
            _mapped(lambda v: converted(v, orders[at] > 0, at == self.target), arg)  # noqa: B023
            for at, arg in enumerate(self.args)
        ]
        found = _floats_like(expected, self.run(self._formula(), args))
        return trace, [trace.lifted(math.nan if item is None else item) for item in found]

    def _formula(self) -> Any:
        if self.generator is not None:
            return draws.formula_for(self.routine, self.generator)
        if isinstance(self.routine, np.ufunc):
            return on_numbers(self.routine)
        return _FORMULAS.get(self.routine, self.routine)


def _floats_like(expected: Any, found: Any) -> list[Any]:
    """A formula need only have its items in the right order."""
    if isinstance(expected, tuple):
        pairs = zip(expected, found, strict=True)
        return [item for wanted, part in pairs for item in _floats_like(wanted, part)]
    if not _is_floats(expected):
        return []
    return list(np.asarray(found, object).reshape(np.size(expected)))
