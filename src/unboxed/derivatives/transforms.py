"""The functions that take a function and give its derivative."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType, MethodType
from typing import Any

from unboxed.bridge.function import BoundJit, Dispatcher, make_jit, options_of, pickled_as
from unboxed.bridge.program import DEFAULTS, Options
from unboxed.bridge.variants import is_made_at_run_time

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def evaluate(task: str, function: Any, args: Any, keywords: Any) -> Any:
    """What each compiled function here calls. `task` is a name, and then any options."""
    raise TypeError("this can be called only from compiled code")


def describe_task(name: str, argnums: Any, has_aux: Any) -> str:
    """A comma after the numbers says that the result is a tuple, as it does in Python."""
    if not isinstance(argnums, Sequence):
        return f"{name} {operator.index(argnums)} {bool(has_aux)}"
    if not argnums or len(set(argnums)) < len(argnums):
        raise ValueError(f"`argnums` must name at least one argument, and each once: {argnums!r}")
    return f"{name} {''.join(f'{operator.index(at)},' for at in argnums)} {bool(has_aux)}"


def as_compiled(function: Any) -> Any:
    if not callable(function):
        raise TypeError(f"only a function can be differentiated, not {function!r}")
    is_bound = isinstance(function, BoundJit)
    return MethodType(function.__func__, function.__self__) if is_bound else function


def _family_of(function: Any) -> Hashable:
    """What the functions that can share compiled code have in common."""
    return getattr(function, "__holds_users__", None) or getattr(function, "__code__", None)


class _OfClosure(Dispatcher):
    """Python passes the closure as an argument, so that all those of one definition share code."""

    def __init__(self, derivative: Any, options: Options, task: str, closure: Any) -> None:
        super().__init__(derivative, options)
        self._run, self._closure = compiled_task(task, options, _family_of(closure)), closure

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self._run(self._closure, *args, **keywords)


def _derivative(maker: Function, fun: Function, argnums: Argnums, has_aux: bool) -> Any:
    describe_task(maker.__name__, argnums, has_aux)  # which checks them
    numbers = tuple(map(int, argnums)) if isinstance(argnums, Sequence) else int(argnums)
    return (_remembered if _holds_no_data(fun) else _make)(maker, fun, numbers, bool(has_aux))


def _holds_no_data(fun: Any) -> bool:
    while isinstance(fun, Dispatcher):
        fun = fun._made_by[1]
    return isinstance(fun, FunctionType) and not (fun.__closure__ or fun.__defaults__)


def _make(maker: Function, fun: Function, argnums: Argnums, has_aux: bool) -> Any:
    task, function = describe_task(maker.__name__, argnums, has_aux), as_compiled(fun)

    def derivative(*args: Any, **keywords: Any) -> Any:
        return evaluate(task, function, args, keywords)

    derivative.__holds_users__ = task, _family_of(function)  # type: ignore[attr-defined]
    if is_made_at_run_time(function):
        compiled: Any = _OfClosure(derivative, DEFAULTS, task, function)
    else:
        compiled = make_jit(derivative, options_of(fun))
    compiled.__name__ = compiled.__qualname__ = f"{maker.__name__}({getattr(fun, '__name__', fun)})"
    return pickled_as(compiled, maker, fun, argnums, has_aux)


#: The same derivative is the same object, so `grad(grad(f))` in a loop compiles once.
_remembered = functools.lru_cache(maxsize=256)(_make)


def grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of a function that gives a float, shaped like the arguments in `argnums`.

    With `has_aux`, `fun` gives a pair, whose second item is given beside the gradient.
    """
    return _derivative(grad, fun, argnums, has_aux)  # type: ignore[no-any-return]


def value_and_grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, for a function that gives `fun`'s result and then the gradient."""
    return _derivative(value_and_grad, fun, argnums, has_aux)  # type: ignore[no-any-return]


def jacfwd(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The Jacobian, by forward mode. `fun` runs once for every eight floats in its arguments."""
    return _derivative(jacfwd, fun, argnums, has_aux)  # type: ignore[no-any-return]


def jacrev(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The Jacobian, by reverse mode. `fun` runs once, and its tape once for every eight results."""
    return _derivative(jacrev, fun, argnums, has_aux)  # type: ignore[no-any-return]


def hessian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The second derivatives, as `jacfwd` of `jacrev`."""
    return _derivative(hessian, fun, argnums, has_aux)  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=512)
def compiled_task(task: str, options: Options = DEFAULTS, family: Hashable = None) -> Any:
    """For the tasks that take their function on each call."""

    def run(function: Any, /, *args: Any, **keywords: Any) -> Any:
        return evaluate(task, function, args, keywords)

    run.__holds_users__ = task, family  # type: ignore[attr-defined]
    return make_jit(run, options)


def run_task(name: str, fun: Function, has_aux: bool, *args: Any) -> Any:
    function = as_compiled(fun)
    run = compiled_task(describe_task(name, 0, has_aux), options_of(fun), _family_of(function))
    return run(function, *args)


def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> Any:
    """`fun(*primals)`, and its derivative in the direction `tangents`."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError(
            "`primals` and `tangents` must be tuples or lists, with an item for each argument"
        )
    return run_task("jvp", fun, has_aux, tuple(primals), tuple(tangents))
