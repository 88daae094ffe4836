"""Finds the functions and methods of a module that C can call, and how each takes its arguments."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType, ModuleType, NoneType
from typing import Any

from unboxed.bridge.compiler import compiling
from unboxed.bridge.program import definition_of
from unboxed.errors import CompileError, Span
from unboxed.frontend import registry
from unboxed.standalone.shapes import Shape, Shapes, annotations_of
from unboxed.syntax.generated import is_generated
from unboxed.types import INT, POINTER, Type
from unboxed.types.classes import is_inline

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True, eq=False)
class Export:
    #: Its name in C, less the library's prefix.
    name: str
    callee: Any
    definition: FunctionType
    parameters: dict[str, Shape]
    #: The names of the last parameters, which can only be given by keyword.
    keywords: str
    result: Shape | None
    #: Filled in by compiling: the parameters whose changes C could not be shown.
    changed: list[str] = field(default_factory=list)


registry.STATIC_CLASSES.append(Export)


def is_by_pointer(shape: Shape) -> bool:
    """Whether an argument is one pointer. Any other is passed as its scalars, one by one."""
    return shape.form in ("record", "optional", "union", "protocol", "cdata") or shape.cls is str


def passed_as(shape: Shape) -> Type:
    return POINTER if is_by_pointer(shape) else INT if shape.form == "enum" else shape.stored


def find_exports(
    module: ModuleType, shapes: Shapes, wanted: Sequence[str], check: Callable[[Export], None]
) -> tuple[list[Export], list[str]]:
    """The exports that are `wanted`, or else all that can be, with a note on each that cannot."""
    candidates = {name: (callee, owner) for name, callee, owner in _public(module)}
    exports, notes = [], []
    for name in dict.fromkeys(wanted or candidates):
        if name not in candidates:
            raise CompileError(
                f"`{name}` is not a public function, class or method of this file",
                f"choose from: {', '.join(candidates) or 'nothing, since it has none'}.",
            )
        callee, owner = candidates[name]
        definition = definition_of(
            inspect.getattr_static(owner, "__init__") if callee is owner else callee
        )
        try:
            with compiling(definition):
                check(export := _export(name, callee, definition, owner, shapes))
            exports.append(export)
        except CompileError as refusal:
            reason = f"`{name}` is not exported: {refusal.reason}"
            if wanted:
                raise CompileError(reason, refusal.fix, refusal.span) from None
            span: Span | None = None if is_generated(definition) else refusal.span
            notes.append(f"{span.place}: {reason}" if span else reason)
    if not exports:
        raise CompileError(
            "\n  ".join(["this file has nothing to export", *notes]),
            "annotate every parameter and the result of a public function.",
        )
    return exports, notes


def _public(module: ModuleType) -> Iterator[tuple[str, Any, type | None]]:
    listed = getattr(module, "__all__", None)
    for name, value in vars(module).items():
        is_own = getattr(value, "__module__", None) == module.__name__
        if not (is_own and not name.startswith("_") if listed is None else name in listed):
            continue
        if isinstance(value, type):
            yield from _members(name, value)
        elif definition_of(value):
            yield name, value, None


def _members(name: str, cls: Any) -> Iterator[tuple[str, Any, type | None]]:
    """A class's constructor, unless C can make its values itself, and its methods."""
    if getattr(cls, "_is_protocol", False) or issubclass(cls, BaseException):
        return
    is_object = not (is_inline(cls) or issubclass(cls, enum.Enum))
    if is_object and isinstance(cls.__init__, FunctionType):
        yield name, cls, cls
    for attribute in sorted({name for base in cls.__mro__ for name in vars(base)}):
        method = inspect.getattr_static(cls, attribute, None)
        if isinstance(method, FunctionType) and not attribute.startswith("_"):
            yield f"{name}.{attribute}", method, cls


def _export(
    name: str, callee: Any, definition: FunctionType, owner: type | None, shapes: Shapes
) -> Export:
    parameters = list(inspect.signature(definition).parameters.values())
    annotations = annotations_of(definition)
    if callee is owner:
        name, parameters, annotations["return"] = f"{name}.new", parameters[1:], owner
    elif owner and parameters:
        annotations[parameters[0].name] = owner
    for parameter in parameters:
        if parameter.kind in _VARIADIC:
            raise CompileError(f"it takes `{parameter}`", "name each parameter.")
    for needed in (*(parameter.name for parameter in parameters), "return"):
        if needed not in annotations:
            what = "its result" if needed == "return" else f"`{needed}`"
            raise CompileError(f"{what} has no annotation", "add one.")
    taken = {p.name: _parameter(p.name, shapes.of(annotations[p.name])) for p in parameters}
    keywords = " ".join(p.name for p in parameters if p.kind is p.KEYWORD_ONLY)
    result = None if annotations["return"] is NoneType else shapes.of(annotations["return"])
    if result and result.holds_protocols:
        raise CompileError("a Protocol can come from C, but cannot go there", "return a handle.")
    return Export(name.replace(".", "_"), callee, definition, taken, keywords, result)


def _parameter(name: str, shape: Shape) -> Shape:
    if not shape.must_be_unchanged:
        return shape
    if any(part.is_mutable and part.cls is not list for part in shape.within()):
        raise _lost_change(name)
    return shape.copy()  # so that its lists are not of one type with those of other exports


def check_unchanged(export: Export, changed: Mapping[str, list[str]]) -> None:
    if names := changed.get(export.name):
        raise _lost_change(names[0])


def _lost_change(name: str) -> CompileError:
    return CompileError(
        f"changes to a list, a dict, a set or an array in `{name}` could not be written back",
        "change a copy, or annotate it as a `Sequence`, a `Mapping` or a `frozenset`.",
    )
