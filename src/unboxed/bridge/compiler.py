"""Drives the compiler, from a function and its arguments to IR, LLVM text or object code."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Collection, Iterator
from types import FunctionType
from typing import Any

from unboxed import host, lib
from unboxed.backend.codegen import Optimised
from unboxed.backend.functions import Emitted, emit_module
from unboxed.backend.lines import emit_with_lines
from unboxed.backend.linker import ObjectCode
from unboxed.backend.tools import wants_lines
from unboxed.bridge import edition, notice
from unboxed.bridge.cache.recorder import record
from unboxed.bridge.garbage import lasting_objects
from unboxed.bridge.program import DEFAULTS, Built, Call, Options
from unboxed.bridge.shared import compiler_lock
from unboxed.errors import CompileError, Span
from unboxed.frontend.bindings import Binding, Lessons
from unboxed.frontend.compile import compile_program
from unboxed.frontend.program import Program, Specialisation
from unboxed.ir.nodes import Module
from unboxed.layouts.engine import Layouts
from unboxed.layouts.heap import CONTEXT
from unboxed.layouts.target import Target, target_for
from unboxed.lib.boundary.borrowing import borrow
from unboxed.lib.boundary.entry import enter, resume
from unboxed.lib.boundary.functions import CallLessons, stand_ins_are_faithful
from unboxed.lib.boundary.generators import check_generators, note_holders, returns_generators
from unboxed.lib.boundary.nogil import ask_for_nogil
from unboxed.passes.pipeline import run_passes
from unboxed.syntax.source import source_of
from unboxed.types import POINTER, Static, classes, tuple_of

__all__ = ["Call", "Compilation", "build", "compile_call", "compiling"]

lib.load()


class Compilation:
    """One program on its way to machine code. Each step runs the ones that it needs."""

    def __init__(
        self,
        module: Module,
        guards: dict[Binding, Any],
        target: Target,
        options: Options = DEFAULTS,
    ) -> None:
        self.module = module
        self.guards = guards
        self.layouts = Layouts(target)
        self.options = options

    def optimise(self, skip: Collection[str] = (), until: str = "") -> Module:
        run_passes(self.module, self.layouts, skip, until, self.options.fastmath)
        return self.module

    @functools.cached_property
    def emitted(self) -> Emitted:
        return emit_module(
            self.module if self.module.level == "lower" else self.optimise(), self.layouts
        )

    def native(self) -> Optimised:
        return Optimised(self.emitted.text, self.layouts.target)

    def object_code(self) -> ObjectCode:
        if wants_lines():
            lowered = self.module if self.module.level == "lower" else self.optimise()
            self.emitted = emit_with_lines(lowered, self.layouts)
        edition.require_unchanged()
        image = self.native().object_file()
        exports = tuple(f"unboxed_{f.name}" for f in self.module.functions if f.exported)
        return ObjectCode(image, exports, tuple(self.emitted.objects))


@contextlib.contextmanager
def compiling(function: FunctionType) -> Iterator[None]:
    """Whatever goes wrong inside reaches the user as a `CompileError` that has a place."""
    code = function.__code__
    span = Span(code.co_filename, code.co_firstlineno, code.co_name)
    with compiler_lock, lasting_objects(), notice.if_slow(function.__qualname__):
        try:
            yield
        except CompileError as error:
            if error.span is None:
                with contextlib.suppress(CompileError):
                    span = source_of(function).span(source_of(function).node)
            refusal = CompileError(error.reason, error.fix, error.span or span, error.chain)
        except RecursionError:
            refusal = CompileError(
                "this program nests too deeply to compile", "split the deepest expression.", span
            )
        except Exception as error:
            edition.require_unchanged()
            if os.environ.get("UNBOXED_VERIFY"):
                raise
            detail = " ".join(
                [
                    f"{type(error).__name__}: {error}".partition("\n")[0],
                    *getattr(error, "__notes__", []),
                ]
            )
            fix = (
                "this is a fault in unboxed. Set UNBOXED_VERIFY=1 for the details, and report them."
            )
            refusal = CompileError(f"the compiler failed on this function ({detail})", fix, span)
        else:
            return
    raise refusal


def root(program: Program, function: Any, *known: object) -> Specialisation:
    """An entry point, which takes a context, a pointer, and then what is known when compiling."""
    return program.specialise(
        source_of(function), (CONTEXT, POINTER, *map(Static, known)), None, None
    )


def root_for(program: Program, function: Any, call: Call, *place: int) -> Specialisation:
    source_of(call.definition)
    observe = program.observer.observe
    values = (*call.args, *call.keywords.values())
    kinds = tuple_of(observe(value, (*place, at)) for at, value in enumerate(values))
    callee = observe(call.function, (*place, "callee"))
    return root(program, function, callee, kinds, " ".join(call.keywords))


def entry_points(call: Call) -> Any:
    def entries(program: Program) -> list[Specialisation]:
        if call.options.nogil:
            ask_for_nogil(program)
        roots = [root_for(program, enter, call)]
        program.solve(roots)
        if returns_generators(program):
            if call.options.nogil:
                raise CompileError(
                    "a `nogil` function cannot return a generator",
                    "return a list, or leave `nogil` out.",
                )
            roots.append(root(program, resume))
            note_holders(program, roots)
            check_generators(program, roots[0].arguments[3].value)  # type: ignore[attr-defined]
        elif not call.options.nogil:
            borrow(program, roots, call.definition)
        return roots

    return entries


def compile_call(
    call: Call, lessons: Lessons | None = None, target: Target | None = None
) -> Compilation:
    program, module = compile_program(entry_points(call), lessons or Lessons())
    return Compilation(module, program.guards, target or target_for(), call.options)


def built_from(program: Program, module: Module, options: Options = DEFAULTS) -> Built:
    code = Compilation(module, program.guards, target_for(), options).object_code()
    # The program is cyclic garbage now, and must not keep the data that it observed alive.
    vars(program.observer).clear()
    guards = [(binding.holder, binding.name, value) for binding, value in program.guards.items()]
    tables = [value for _, name, value in guards if name == "__kwdefaults__" and value]
    guards += [(table, *item) for table in tables for item in table.items()]
    return Built(code.image, code.exports, code.objects, tuple(guards))


def build(call: Call, rebound: list[tuple[Any, str]], first: dict[int, FunctionType]) -> Built:
    """Code for a call, which is as general as the earlier calls suggest, if that compiles."""
    lessons = CallLessons(variable={Binding(*binding) for binding in rebound}, first=first)
    try:
        program, module = compile_program(entry_points(call), lessons)
    except CompileError:
        if not (rebound or lessons.stand_ins):
            raise
        return build(call, [], {})  # a value may be needed when compiling
    if any(_needs_box(program, value) for value in program.guards.values()):
        return build(call, rebound, first)
    built = built_from(program, module, call.options)
    if not lessons.stand_ins:
        record(call, built, program.variables.values())
    elif not stand_ins_are_faithful(program, lessons, built.functions()):
        return build(call, rebound, {})
    return built


def _needs_box(program: Program, constant: Any) -> bool:
    """Whether a value that was compiled in has lost attributes on the way."""
    if type(constant) is tuple:
        parts = list(constant)
    elif program.observer.is_inline(type(constant)):
        if hasattr(constant, "__dict__") and host.needs_box(constant):
            return True
        parts = [getattr(constant, name) for name in classes.field_names(type(constant))]
    else:
        return False
    return any(_needs_box(program, part) for part in parts)
