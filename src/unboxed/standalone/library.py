"""Drives a build, from a module to an object file and its header."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType, ModuleType
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from unboxed.bridge.compiler import Compilation, compiling
from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.compile import compile_program
from unboxed.frontend.isolation import isolate
from unboxed.frontend.program import Program, Specialisation
from unboxed.ir import ops
from unboxed.layouts.engine import Layouts
from unboxed.layouts.heap import CONTEXT
from unboxed.layouts.target import Target, target_for
from unboxed.standalone import entry, links
from unboxed.standalone.exports import Export, check_unchanged, find_exports, passed_as
from unboxed.standalone.extension import check_for_python
from unboxed.standalone.failures import PRINTING, REPLACEMENTS
from unboxed.standalone.header import shapes_of, write_header
from unboxed.standalone.independence import remove_python, span_of
from unboxed.standalone.linking import Part, exception_classes, object_file
from unboxed.standalone.processors import LEVELS, all_levels, for_processor
from unboxed.standalone.runtime import KEPT, OWN, optimised_runtime
from unboxed.standalone.shapes import Shapes
from unboxed.standalone.variables import BuildLessons
from unboxed.syntax.source import source_of
from unboxed.types import INT, NONE, POINTER, Static, Type, tuple_of

# The processors that we build for, each with the oldest model that a library runs on by default.
_BASELINES = {"x86_64": LEVELS[0], "aarch64": "generic"}
_PROVIDED = {f"unboxed_{name}" for name in (*KEPT, *OWN, "start")}


@dataclass(frozen=True)
class Library:
    image: bytes
    header: str
    symbols: list[str]
    exports: list[Export]
    #: Every class of exception that it can raise, and their bases.
    errors: list[type]
    #: What was left out, and what may fail for want of CPython.
    notes: list[str]
    #: The C libraries whose functions it calls, each as `ctypes.CDLL` was given it.
    needs: list[str]


def build_targets(triple: str | None, cpu: str | None) -> list[Target]:
    """The processors to compile for, oldest first."""
    here = llvm.get_process_triple()
    processor, *rest = (triple or here).split("-")
    if processor not in _BASELINES or "linux" not in rest or rest[-1].endswith(("x32", "ilp32")):
        raise CompileError(
            f"a library cannot be built for {triple or here}",
            "pass `--target x86_64-linux-gnu` or `--target aarch64-linux-gnu`.",
        )
    full = f"{processor}-unknown-linux-gnu"
    # Choosing between copies takes assembly, which LLVM can read only for its own machine.
    if cpu is None and processor == "x86_64" and here.startswith("x86_64-"):
        return all_levels(full)
    if cpu != "native":
        return [target_for(full, cpu or _BASELINES[processor])]
    if not here.startswith(f"{processor}-"):
        raise CompileError(f"this machine's processor cannot run {triple}", "name the processor.")
    return [target_for()]


def build_library(
    module: ModuleType,
    prefix: str,
    targets: Sequence[Target],
    wanted: Sequence[str],
    for_python: bool = False,
    changed: Mapping[str, list[str]] = MappingProxyType({}),
) -> Library:
    """`changed` has the exports that an earlier attempt found it must leave out."""

    def check(export: Export) -> None:
        check_unchanged(export, changed)
        if for_python:
            check_for_python(export)

    exports, notes = find_exports(module, Shapes(Layouts(targets[0])), wanted, check)
    header = write_header(prefix, exports)
    functions = _entry_points(exports)
    names = {f"unboxed_export.{name}": f"{prefix}_{name}" for name in functions}
    with compiling(exports[0].definition):
        runtime = optimised_runtime(targets[0])
        with _replacing([*REPLACEMENTS, *links.REPLACEMENTS, *([] if for_python else [PRINTING])]):
            programs = [_compile(functions, target) for target in targets]
    if found := {export.name: export.changed for export in exports if export.changed}:
        return build_library(module, prefix, targets, wanted, for_python, {**changed, **found})
    with compiling(exports[0].definition):
        copies = [program.part for program in programs]
        errors = exception_classes(cls for _, objects in (runtime, *copies) for cls in objects)
        image = object_file(runtime, copies, errors, names, targets[0])
    notes += programs[0].notes
    return Library(image, header, list(names.values()), exports, errors, notes, programs[0].needs)


class _Compiled(NamedTuple):
    part: Part
    notes: list[str]
    needs: list[str]


def _compile(functions: Mapping[str, tuple[Any, tuple[Type, ...]]], target: Target) -> _Compiled:
    start: Any = entry.start
    roots: list[Specialisation] = []

    def entries(program: Program) -> list[Specialisation]:
        isolate(program)
        roots[:] = [
            program.specialise(source_of(function), types, None, None)
            for function, types in [(start, (CONTEXT,)), *functions.values()]
        ]
        return roots

    lessons = BuildLessons(target=target)
    program, code = compile_program(entries, lessons)
    reached = program.solve(roots)
    _check_variables(program, lessons, reached)
    notes = remove_python(reached, _PROVIDED)
    for name, root in zip(functions, roots[1:], strict=True):
        root.function.name = f"export.{name}"
    compilation = Compilation(code, {}, target)
    text = for_processor(compilation.native().text(), target)
    return _Compiled((text, compilation.emitted.objects), notes, list(lessons.libraries))


@contextlib.contextmanager
def _replacing(pairs: list[tuple[Any, Any]]) -> Iterator[None]:
    """The compiler's lock is held, so no other program can see these replacements."""
    for original, replacement in pairs:
        registry.implements(original)(replacement)
    try:
        yield
    finally:
        for original, _ in pairs:
            registry.implements(original)(None)


def _entry_points(exports: list[Export]) -> dict[str, tuple[Any, tuple[Type, ...]]]:
    """For each name in C, the function to compile and its argument types."""
    functions: dict[str, tuple[Any, tuple[Type, ...]]] = {
        "open": (entry.open_library, ()),
        "close": (entry.close_library, (POINTER,)),
        "error_class": (entry.error_class, (CONTEXT,)),
        "error_message": (entry.error_message, (CONTEXT,)),
    }
    for shape in shapes_of(exports):
        if shape.form == "handle":
            functions[f"{shape.name}_release"] = entry.release, (CONTEXT, Static(shape), INT)
    for export in exports:
        arguments = tuple_of(map(passed_as, export.parameters.values()))
        result = POINTER if export.result else NONE
        functions[export.name] = entry.call, (CONTEXT, Static(export), arguments, result)
    return functions


def _check_variables(
    program: Program, lessons: BuildLessons, reached: list[Specialisation]
) -> None:
    for name, what in lessons.unbuildable.items():
        uses = (
            span_of(found, instr)
            for found in reached
            for instr in found.function.instrs()
            if instr.op is ops.GET and instr.attr == name and instr.site
        )
        raise CompileError(
            f"the global `{program.variables[name].name}` holds {what}, "
            "which cannot be built into a library",
            "make it inside a function.",
            next(uses, None),
        )
