"""Primitives that ask `passes.autodiff` for something. `Role` says what each means."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import intrinsic, outlined, outside
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.passes.autodiff.marks import MARK, Mark, Request, Role
from unboxed.types import BOOL, FLOAT, INT, NONE, POINTER, Type


def _marking(role: Role, result: Type) -> Any:
    return intrinsic(lambda t, *args: t.emit(MARK, result, *args, attr=Mark(role)))


source, receive, stop, smooth, graft = (
    _marking(role, FLOAT)
    for role in (Role.SOURCE, Role.RECEIVE, Role.STOP, Role.SMOOTH, Role.GRAFT)
)
sink, send, hold = (_marking(role, NONE) for role in (Role.SINK, Role.SEND, Role.HOLD))
#: On an address, it says that an array of another dtype starts there.
retyped = _marking(Role.STOP, POINTER)
lanes_in_use, order = _marking(Role.LANES, INT), _marking(Role.ORDER, INT)


@intrinsic
def lost(t: Translator, value: Value, description: Value) -> Value:
    return t.emit(MARK, FLOAT, value, attr=Mark(Role.LOST, t.known(description)))


@outside("constants")
@outlined
def as_constant(function: Any, *args: Any) -> Any:
    """A call of CPython, whose derivative the library works out beside it."""
    return function(*args)


@intrinsic
def shared(t: Translator, memory: Value, shadow: Value) -> Value:
    return t.emit(MARK, memory.type, memory, shadow, attr=Mark(Role.SHARED))


@intrinsic
def by_rule(t: Translator, custom: Value) -> Value:
    return t.emit(MARK, BOOL, attr=Mark(Role.BY_RULE, t.known(custom)))


def _hook(role: Role) -> Any:
    def expand(t: Translator, before: Value, after: Value, function: Value, *args: Value) -> None:
        t.call(function, [before, after, *args])
        t.emit(MARK, NONE, t.block.last, before, after, attr=Mark(role))

    return intrinsic(expand)


forward_hook, reverse_hook = _hook(Role.FORWARD_HOOK), _hook(Role.REVERSE_HOOK)
unseen = _hook(Role.UNSEEN)


@intrinsic
def watching(t: Translator, function: Value, values: Value, *args: Value) -> None:
    t.call(function, [values, *args])
    t.emit(MARK, NONE, t.block.last, values, attr=Mark(Role.WATCH))


def _request(role: Role) -> Any:
    def expand(t: Translator, *options: Value) -> None:
        t.emit(MARK, NONE, attr=Mark(role, Request(*map(t.known, options))))

    return intrinsic(expand)


ask_forward, ask_record, ask_replay = map(_request, (Role.FORWARD, Role.RECORD, Role.REPLAY))
