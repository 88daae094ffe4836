"""`unboxed.simd`: the machine's side of its primitives, and its values at the boundary."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from unboxed.frontend.registry import cold, implements, inlined, intrinsic, primitive, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.modules.simd import buffers, crossing, operations  # noqa: F401
from unboxed.simd import lanes, memory, pointers, vectors

_RARE = (memory.read_from_end, memory.write_from_end)


def _ask(rule: Callable[..., Any]) -> Any:
    """What a rule raises now is raised when the code runs."""

    def expand(t: Translator, *args: Value) -> Value:
        known = [t.known(argument) for argument in args]
        try:
            answer = rule(*known)
        except (TypeError, ValueError, AttributeError) as error:
            t.fail(type(error), str(error))
        return t.constant(answer)

    return primitive(expand)


def _for_each_member(function: FunctionType) -> Any:
    """Lanes and widths must be constants, so no argument may be left as a union."""

    def expand(t: Translator, /, *args: Value, **keywords: Value) -> Value:
        def call(*values: Value) -> Value:
            named = dict(zip(keywords, values[len(args) :], strict=True))
            return t.invoke(t.source_for(function), list(values[: len(args)]), named)

        return t.split_all([*args, *keywords.values()], call)

    expand.__name__ = function.__name__
    return intrinsic(expand)


def _functions_in(module: ModuleType) -> Iterator[FunctionType]:
    for _, value in inspect.getmembers(module):
        if getattr(value, "__module__", None) == module.__name__:
            members = vars(value).values() if isinstance(value, type) else [value]
            yield from (member for member in members if isinstance(member, FunctionType))


for _module in (vectors, pointers, memory):
    for _function in _functions_in(_module):
        (cold if _function in _RARE else inlined)(unchecked(_function))
        implements(_function)(_for_each_member(_function))
for _rule in lanes.RULES:
    implements(_rule)(_ask(_rule))
