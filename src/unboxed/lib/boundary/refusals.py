"""Common arguments that cannot cross, each refused with what to pass in its place."""

from __future__ import annotations

import itertools
from collections import deque
from types import BuiltinFunctionType, GeneratorType
from typing import Any, NoReturn

from unboxed.errors import CompileError
from unboxed.frontend.observer import Observer, Place
from unboxed.frontend.registry import observer_for
from unboxed.types import Static, Type

_TABLE: dict[Any, Any] = {}
_VIEWS: list[Any] = [_TABLE.keys(), _TABLE.values(), _TABLE.items()]
_ITERABLES: list[Any] = [[], (), "", "\xe9", b"", range(0), set(), deque(), *_VIEWS]
_LAZY: set[type] = {
    *(GeneratorType, map, filter, zip, enumerate, reversed, type(reversed([]))),
    *(itertools.chain, itertools.islice, itertools.product, itertools.combinations),
    *(itertools.permutations, itertools.accumulate, itertools.pairwise),
    *(type(view) for view in _VIEWS),
    *(type(iter(iterable)) for iterable in _ITERABLES),
}


@observer_for(*_LAZY)
def _refuse_lazy(observer: Observer, value: object, place: Place) -> NoReturn:
    raise CompileError(
        f"a `{type(value).__name__}` cannot come from Python",
        "pass `list(...)` of it, or make it inside the compiled function.",
    )


@observer_for(BuiltinFunctionType)
def _observe_builtin(observer: Observer, function: Any, place: Place) -> Type:
    if isinstance(function.__self__, list | dict | set | deque | bytearray):
        owner = type(function.__self__).__name__
        raise CompileError(
            f"the bound method `{function.__name__}` of a `{owner}` cannot come from Python",
            f"pass the {owner} itself, or a `lambda` that calls the method.",
        )
    return Static(function)
