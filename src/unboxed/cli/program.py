"""A function as a program of its own, without the code that converts its arguments and result."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from types import FunctionType
from typing import Any

from unboxed.bridge.program import DEFAULTS, Options
from unboxed.frontend.bindings import Lessons
from unboxed.frontend.compile import Entries, compile_program
from unboxed.frontend.program import Program, Specialisation
from unboxed.ir.nodes import Module
from unboxed.layouts.engine import Layouts
from unboxed.layouts.target import Target
from unboxed.passes.pipeline import STAGES, run_passes
from unboxed.syntax.source import source_of
from unboxed.types import Static, Type, join, tuple_of

#: The point before any pass has run.
FRONT_END = "frontend"
POINTS = (
    FRONT_END,
    *(name for stage, passes in STAGES.items() for name in (*(p.name for p in passes), stage)),
)
OPTIONAL = tuple(step.name for passes in STAGES.values() for step in passes if not step.required)


def start(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """The entry point, which is compiled. Through it, defaults and `*args` need no care."""
    return function(*args)


def exhaust(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """The entry point for a generator, whose body is compiled only if something resumes it."""
    last = None
    for item in function(*args):
        last = item
    return last


def entries_for(function: FunctionType, arguments: list[list[Any]]) -> Entries:
    """Each argument has the type that covers all the values given for it."""

    def entries(program: Program) -> list[Specialisation]:
        def covering(at: int) -> Type:
            found = (program.observer.observe(value, (at,)) for value in arguments[at])
            return functools.reduce(join, found)

        entry: Any = exhaust if source_of(function).is_generator else start
        types = Static(function), tuple_of(map(covering, range(len(arguments))))
        return [program.specialise(source_of(entry), types, None, None)]

    return entries


def module_after(
    function: FunctionType,
    arguments: list[list[Any]],
    target: Target,
    after: str,
    skip: Collection[str] = (),
    options: Options = DEFAULTS,
) -> Module:
    """The function and all that it calls, as they stand after a stage or a pass."""
    _, module = compile_program(entries_for(function, arguments), Lessons())
    entry = next(found for found in module.functions if found.exported)
    for callee in entry.callees():
        if callee not in callee.callees():  # or else its own calls keep it in sight
            callee.inline = callee.inline or "never"
    if after != FRONT_END:
        run_passes(module, Layouts(target), skip, after, options.fastmath)
    return Module([f for f in module.functions if f is not entry] or [entry], module.level)
