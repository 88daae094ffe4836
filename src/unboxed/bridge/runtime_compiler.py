"""Compiles a part of the shared runtime. Every first call waits for that, so it is kept short."""

from __future__ import annotations

import typing
from collections.abc import Collection
from types import FunctionType

from unboxed.backend.codegen import Optimised
from unboxed.bridge.compiler import Compilation
from unboxed.bridge.shared import CORE
from unboxed.frontend.bindings import Lessons
from unboxed.frontend.compile import compile_program
from unboxed.frontend.program import Program, Specialisation
from unboxed.ir.nodes import Module
from unboxed.layouts.heap import machine_type
from unboxed.layouts.target import target_for
from unboxed.lib.boundary import allocators
from unboxed.runtime import (
    borrowing,
    c,
    descriptors,
    dispatch,  # noqa: F401
    generators,
    gil,
    likeness,
    overlaps,
    residents,
    team,
)
from unboxed.syntax.source import source_of

#: The modules that few programs need, with the part that each is compiled in.
_PARTS = {
    **dict.fromkeys((team.__name__, gil.__name__, borrowing.__name__), "threads"),
    allocators.__name__: "allocators",
    generators.__name__: "generators",
    likeness.__name__: "likeness",
    overlaps.__name__: "overlaps",
    **dict.fromkeys((residents.__name__, descriptors.__name__), "residents"),
}

# The runtime has no checks to drop, no tables to search and no long functions.
_IDLE_PASSES = ("drop_checks", "reuse_lookups", "split_large", "unroll_nests")


class _RuntimeCompilation(Compilation):
    def optimise(self, skip: Collection[str] = (), until: str = "") -> Module:
        return super().optimise((*skip, *_IDLE_PASSES), until)

    def native(self) -> Optimised:
        return Optimised(self.emitted.text, self.layouts.target, is_light=True)


def runtime_parts() -> dict[str, str]:
    """The part that holds each function of the runtime that is not in its core."""
    apart = (f for f in c.SHARED if f.__module__ in _PARTS)
    return {f"unboxed_{f.__name__}": _PARTS[f.__module__] for f in apart}


def compile_runtime(part: str) -> Compilation:
    chosen = [f for f in c.SHARED if _PARTS.get(f.__module__, CORE) == part]

    def entries(program: Program) -> list[Specialisation]:
        return [specialise_as_declared(program, function) for function in chosen]

    _, module = compile_program(entries, Lessons())
    for function in module.functions:
        function.is_optimised = function.inline != "cold"
    return _RuntimeCompilation(module, {}, target_for())


def specialise_as_declared(program: Program, function: FunctionType) -> Specialisation:
    source, hints = source_of(function), typing.get_type_hints(function)
    types = tuple(machine_type(hints[name]) for name in source.parameters)
    return program.specialise(source, types, None, None)
