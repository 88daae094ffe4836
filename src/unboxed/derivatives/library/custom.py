"""`stop_gradient`, and calls of a function that has a rule of the user's."""

from __future__ import annotations

from typing import Any

from unboxed import derivatives
from unboxed.derivatives.library import marks
from unboxed.derivatives.library.floats import (
    Cursor,
    count_floats,
    endless,
    mapped_arguments,
    new_buffer,
    read,
    write,
)
from unboxed.derivatives.library.modes import clear, cotangents_of
from unboxed.derivatives.library.tangents import flatten
from unboxed.errors import CompileError
from unboxed.frontend.bindings import Binding
from unboxed.frontend.registry import implements, intrinsic, outlined
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.runtime.reflection import comptime, pack
from unboxed.syntax.signatures import signature_of


def _stop(value: float, cursor: Any, at: int) -> Any:
    return marks.stop(value)


@implements(derivatives.stop_gradient)
def stop_gradient(x: Any) -> Any:
    return mapped_arguments((x,), _stop, endless())[0]


def call_with_rule(custom: Any) -> Any:
    def expand(t: Translator, /, *args: Value, **keywords: Value) -> Value:
        function = static(custom.__wrapped__)
        if not t.program.lessons.substitutes:  # no derivative is taken
            return t.call(function, [*args], keywords)
        if not custom.rules:
            kind = type(custom).__name__.removeprefix("custom_")
            raise CompileError(
                f"`{custom.__name__}` has no rule yet", f"call its `def{kind}` first."
            )
        t.program.guards[Binding(vars(custom), "rules")] = custom.rules
        try:
            bound = signature_of(custom.__wrapped__).bind(*args, **keywords)
        except TypeError as error:
            t.fail(TypeError, f"{custom.__name__}() {error}")
        bound.apply_defaults()
        if bound.kwargs:
            raise CompileError(
                f"`{custom.__name__}` has a rule and keyword-only parameters",
                "make them positional, and list them in `nondiff_argnums`.",
            )
        given = [v if isinstance(v, Value) else t.constant(v) for v in bound.args]
        return t.call(static(_call), [static(custom), function, pack.expand(t, *given)])

    return intrinsic(expand)


_rule = comptime(lambda custom, at: custom.rules[at])
_is_jvp = comptime(lambda custom: isinstance(custom, derivatives.custom_jvp))


@intrinsic
def _divided(t: Translator, custom: Value, args: Value) -> Value:
    """The arguments that have no derivative, and the others."""
    fixed, given = t.known(custom).nondiff_argnums, list(enumerate(t.parts(args)))
    groups = ([arg for at, arg in given if (at in fixed) == side] for side in (True, False))
    return pack.expand(t, *(pack.expand(t, *group) for group in groups))  # type: ignore[no-any-return]


@intrinsic
def _rejoined(t: Translator, custom: Value, fixed: Value, others: Value) -> Value:
    args = t.parts(others)
    for at, arg in zip(t.known(custom).nondiff_argnums, t.parts(fixed), strict=True):
        args.insert(at, arg)
    return pack.expand(t, *args)  # type: ignore[no-any-return]


@outlined
def _call(custom: Any, function: Any, args: Any) -> Any:
    if not marks.by_rule(custom):
        return function(*args)
    fixed, primals = _divided(custom, args)
    return _by_jvp(custom, fixed, primals) if _is_jvp(custom) else _by_vjp(custom, fixed, primals)


def _value_alone(value: float, cursor: Any, at: int) -> Any:
    return marks.graft(value, 0.0)


def _tangent_alone(value: float, cursor: Any, at: int) -> Any:
    return marks.graft(0.0, value)


def _with_tangent(value: float, cursor: Any, at: int) -> Any:
    return marks.graft(value, read(value, cursor, at))


def _by_jvp(custom: Any, fixed: Any, primals: Any) -> Any:
    """The rule is linear in its tangents, so differentiating it gives the rule, in either mode."""
    values = mapped_arguments(primals, _value_alone, endless())
    result, tangent = _rule(custom, 0)(
        *fixed, values, mapped_arguments(primals, _tangent_alone, endless())
    )
    tangents = new_buffer(count_floats((result,)))
    flatten((result,), (tangent,), Cursor(tangents))
    return mapped_arguments((result,), _with_tangent, Cursor(tangents))[0]


def _send(value: float, cursor: Any, at: int) -> Any:
    marks.send(value, cursor.buffer, at)
    return marks.graft(value, 0.0)


def _receive(value: float, cursor: Any, at: int) -> Any:
    return marks.receive(value, cursor.buffer, at)


def _by_vjp(custom: Any, fixed: Any, primals: Any) -> Any:
    lanes = marks.lanes_in_use()
    inputs = new_buffer(count_floats(primals), lanes)
    values = mapped_arguments(primals, _send, Cursor(inputs, lanes))
    result, residuals = _rule(custom, 0)(*_rejoined(custom, fixed, values))
    outputs, backward = new_buffer(count_floats((result,)), lanes), _rule(custom, 1)

    def pull(cotangent: Any, cursor: Any) -> None:
        flatten(values, backward(*fixed, residuals, cotangent), cursor)

    marks.reverse_hook(inputs, outputs, _pull_back, result, pull, lanes)
    marks.forward_hook(inputs, outputs, _push_forward, result, pull, lanes)
    return mapped_arguments((result,), _receive, Cursor(outputs, lanes))[0]


@outlined
def _pull_back(inputs: Any, outputs: Any, result: Any, pull: Any, lanes: int) -> None:
    for lane in range(lanes):
        adjoints = Cursor(outputs, lanes, lane, True)
        if any(read(0.0, adjoints, at) != 0.0 for at in range(adjoints.room)):
            pull(mapped_arguments((result,), read, adjoints)[0], Cursor(inputs, lanes, lane, True))
    clear(outputs)


@outlined
def _push_forward(inputs: Any, outputs: Any, result: Any, pull: Any, lanes: int) -> None:
    """The rule gives one row of the Jacobian at a time."""
    height, width = Cursor(outputs, lanes).room, Cursor(inputs, lanes).room
    for row in range(height):
        direction, slopes = new_buffer(height), new_buffer(width)
        write(1.0, Cursor(direction), row)
        pull(cotangents_of((result,), direction)[0], Cursor(slopes, conjugates=True))
        for lane in range(lanes):
            tangents, total = Cursor(inputs, lanes, lane), 0.0
            for at in range(width):
                total += read(0.0, tangents, at) * read(0.0, Cursor(slopes), at)
            write(total, Cursor(outputs, lanes, lane), row)
