"""The public functions as compiled code calls them, and the choice of arguments and results."""

from __future__ import annotations

import ast
from typing import Any

from unboxed import derivatives
from unboxed.derivatives.library import jacobians, modes
from unboxed.derivatives.library.floats import count_floats, promoted, sort
from unboxed.derivatives.library.smoothing import STAND_INS
from unboxed.derivatives.transforms import describe_task, evaluate
from unboxed.errors import CompileError
from unboxed.frontend.bindings import Restart
from unboxed.frontend.isolation import isolate
from unboxed.frontend.registry import Known, implements, intrinsic, model
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import (
    build,
    comptime,
    for_each_member,
    is_fixed,
    pack,
    type_of,
    unroll,
    unsupported,
)
from unboxed.types import Record


@intrinsic
def _prepare(t: Translator) -> None:
    """Have the whole program translated in the way that derivatives need."""
    if not t.program.lessons.substitutes:
        t.program.lessons.substitutes = STAND_INS
        raise Restart
    isolate(t.program)


_name = comptime(lambda task: task.split()[0])
_is_tuple = comptime(lambda task: "," in task)
_has_aux = comptime(lambda task: task.endswith("True"))


def _places(t: Translator, task: Value, args: Value) -> list[int]:
    count, numbers = (
        len(t.parts(args)),
        ast.literal_eval(t.known(task).split()[1].rstrip(",") + ","),
    )
    if not all(-count <= at < count for at in numbers):
        t.fail(TypeError, f"`argnums` is {numbers}, but the call has {count} positional arguments")
    return [at % count for at in numbers]


@intrinsic
def _chosen(t: Translator, task: Value, args: Value) -> Value:
    return pack.expand(t, *(t.parts(args)[at] for at in _places(t, task, args)))  # type: ignore[no-any-return]


@intrinsic
def _with_chosen(t: Translator, task: Value, args: Value, primals: Value) -> Value:
    given = dict(zip(_places(t, task, args), t.parts(primals), strict=True))
    return pack.expand(t, *(given.get(at, arg) for at, arg in enumerate(t.parts(args))))  # type: ignore[no-any-return]


def _paired(result: Any, has_aux: Known) -> Any:
    if not has_aux:
        return result, None
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError("with `has_aux`, the function must give a pair")
    return result[0], result[1]


def _of_primals(function: Any, task: Known) -> Any:
    if _has_aux(task):
        return lambda primals: _paired(function(*primals), True)
    return lambda primals: (function(*primals), None)


def _check_primal(primal: Any) -> None:
    kind = sort(primal)
    is_plain = kind == "atom" or (kind == "array" and primal.size) or (kind == "list" and primal)
    if is_plain and not count_floats((primal,)):
        raise TypeError("an argument to differentiate has no floats; write 2.0 in place of 2")


class Derivative:
    """What `grad` and its kin give to compiled code."""


@model(Derivative)
class DerivativeMethods:
    def __call__(self: Any, /, *args: Any, **keywords: Any) -> Any:
        return _evaluate(self._task_static, self._function, args, keywords)


_FIRST, _NO = static(0), static(False)


def _maker(name: str) -> Any:
    def expand(
        t: Translator,
        fun: Value,
        argnums: Value = _FIRST,
        has_aux: Value = _NO,
    ) -> Value:
        is_tuple = isinstance(argnums.type, Record)
        numbers = tuple(map(t.known, t.parts(argnums))) if is_tuple else t.known(argnums)
        try:
            task = describe_task(name, numbers, t.known(has_aux))
        except (TypeError, ValueError) as error:
            raise CompileError(str(error), "give an int, or a tuple of different ints.") from None
        return t.make_record(Derivative, _task_static=static(task), _function=fun)

    return intrinsic(expand)


for _public in ("grad", "value_and_grad", "jacfwd", "jacrev", "hessian"):
    implements(getattr(derivatives, _public))(_maker(_public))


@implements(evaluate)
def _evaluate(task: Known, function: Any, args: Any, keywords: Any) -> Any:
    _prepare()
    if not is_fixed(args):
        unsupported("a derivative whose number of arguments is not known when compiling")
    if _name(task) == "put":
        return modes.put(*args)
    if _name(task) == "fetch":
        return modes.fetch(*args)
    if _name(task) == "jvp":
        return _jvp(function, args[0], args[1], _has_aux(task))
    if _name(task) == "start":
        result, aux, kept, like, recorded = modes.start_pullback(_of_primals(function, task), args)
        return result, aux, kept, like, modes.replays(recorded)
    for primal in unroll(_chosen(task, args)):
        for_each_member(_check_primal, promoted(primal))
    return _derive(task, _restricted(task, function, args, keywords), _chosen(task, args))


def _restricted(task: Known, function: Any, args: Any, keywords: Any) -> Any:
    """A function of the chosen arguments alone."""
    rest = _with_chosen(task, args, build(type_of(_chosen(task, args)), _left_out))
    return record(Restricted, _task_static=task, _function=function, _args=rest, _keywords=keywords)


def _left_out(kind: Any, name: Known, at: int) -> None:
    return None


class Restricted:
    """A function with all but some of its arguments filled in."""


@model(Restricted)
class RestrictedMethods:
    def __call__(self: Any, primals: Any) -> Any:
        args = _with_chosen(self._task_static, self._args, primals)
        result = self._function(*args, **self._keywords)
        return _paired(result, _has_aux(self._task_static))


def _derive(task: Known, function: Any, primals: Any) -> Any:
    if _name(task) == "hessian":
        if _is_tuple(task):
            found, aux = jacobians.by_forward_mode(
                lambda given: jacobians.by_reverse_mode(function, given, True), primals, True
            )
        else:
            found, aux = jacobians.by_forward_mode(
                lambda given: jacobians.by_reverse_mode(function, given, False), primals, False
            )
    elif _name(task) == "jacfwd":
        found, aux = jacobians.by_forward_mode(function, primals, _is_tuple(task))
    elif _name(task) == "jacrev":
        found, aux = jacobians.by_reverse_mode(function, primals, _is_tuple(task))
    else:
        value, gradients, aux = modes.gradient(function, primals)
        found = gradients if _is_tuple(task) else gradients[0]
        if _name(task) == "value_and_grad":
            return (value, aux) if _has_aux(task) else value, found
    return (found, aux) if _has_aux(task) else found


_plain_task = comptime(lambda has_aux: describe_task("jvp", 0, has_aux))


@implements(derivatives.jvp)
def _jvp(fun: Any, primals: Any, tangents: Any, has_aux: Known = False) -> Any:
    _prepare()
    if not is_fixed(primals):
        unsupported("`primals` that is not a tuple of fixed length")
    result, tangent, aux = modes.push_forward(
        _of_primals(fun, _plain_task(has_aux)), primals, tangents
    )
    return (result, tangent, aux) if has_aux else (result, tangent)


@implements(derivatives.vjp)
def _vjp(fun: Any, *primals: Any, has_aux: Known = False) -> Any:
    _prepare()
    result, aux, kept, like, recorded = modes.start_pullback(
        _of_primals(fun, _plain_task(has_aux)), primals
    )
    pullback = modes.pullback_of(kept, like, recorded)
    return (result, pullback, aux) if has_aux else (result, pullback)
