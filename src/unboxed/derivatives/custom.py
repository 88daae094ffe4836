"""Functions whose derivative the user gives."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from unboxed.bridge.function import Wrapper

_Value = TypeVar("_Value")


def stop_gradient(x: _Value) -> _Value:
    """A copy of `x`, which every derivative takes to be constant."""
    return copy.deepcopy(x)


class _Custom(Wrapper):
    __wrapped__: Any

    def __init__(self, fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        if not callable(fun):
            raise TypeError(f"only a function can have a rule, not {fun!r}")
        functools.update_wrapper(self, fun, updated=())
        self.nondiff_argnums = tuple(sorted(nondiff_argnums))
        self.rules: tuple[Callable[..., Any], ...] = ()
        self._sources = ()

    @property
    def _made_by(self) -> tuple[Any, ...]:
        return _remade, self.__wrapped__, type(self), self.nondiff_argnums, self.rules

    @property
    def __unboxed_hints__(self) -> tuple[Any, ...]:
        return self.nondiff_argnums, self.rules

    @property
    def __unboxed__(self) -> Any:
        from unboxed.derivatives.library.custom import call_with_rule

        return call_with_rule(self)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*args, **keywords)

    def __repr__(self) -> str:
        return f"<unboxed.{type(self).__name__} of {self.__wrapped__!r}>"


def _remade(fun: Any, cls: Any, nondiff_argnums: Any, rules: Any) -> Any:
    made = cls(fun, nondiff_argnums)
    made.rules = rules
    return made


class custom_jvp(_Custom):
    """Both modes take the function's derivative from the rule that is given to `defjvp`."""

    def defjvp(self, jvp: Callable[..., Any]) -> Callable[..., Any]:
        """`jvp(*nondiff, primals, tangents)` gives the result and its tangent."""
        self.rules = (jvp,)
        return jvp


class custom_vjp(_Custom):
    """Both modes take the function's derivative from the rules that are given to `defvjp`."""

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives the result and residuals. `bwd(*nondiff, residuals, cotangent)` gives
        a tuple with a cotangent, or None, for each other argument."""
        self.rules = fwd, bwd
