"""Generators and closures on their way to Python.

A generator stays in native memory, behind a handle. A closure is rebuilt as a `jit` function over
real cells, so it needs no native memory between calls.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterable
from types import CellType, FunctionType, GeneratorType
from typing import Any

from unboxed import host
from unboxed.errors import CompileError
from unboxed.frontend.program import Program, instances_in
from unboxed.frontend.registry import intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.lib.boundary.core import (
    ObjectConverter,
    ValueConverter,
    checked,
    class_at,
    converter,
    from_python,
    has_kind,
    is_unchanged,
    mismatch,
    new_reference,
    own,
    to_python,
)
from unboxed.lib.boundary.cpython import call_python
from unboxed.lib.boundary.declared import type_declared_by
from unboxed.lib.boundary.turns import catch_up
from unboxed.lib.chaining import foreign_failure
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.handles import new_handle
from unboxed.runtime.likeness import part
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, allocate, context, field, initialise, load
from unboxed.runtime.reflection import (
    UNSET,
    comptime,
    field_names,
    field_type,
    gather,
    gathered,
    is_written,
    pack,
    type_of,
    unroll,
)
from unboxed.syntax.source import Source
from unboxed.types import BOOL, FLOAT, INT, STR, Instance, Type, join, union_of
from unboxed.types.machine import Address


def returns_generators(program: Program) -> bool:
    return bool(_generators(program))


def _generators(program: Program) -> list[Type]:
    return program.gathered.get("generators", ([],))[0]


def check_generators(program: Program, arguments: Type) -> None:
    """Each step would have to compare the whole of a copied argument with its original."""
    held = reachable(_generators(program))
    for instance in reachable([arguments]):
        if instance in held and not (instance.frozen or instance.shape.sealed):
            raise CompileError(
                f"a generator that Python receives cannot hold on to an argument of type "
                f"{instance}, which is copied for the call",
                "return a list, loop over the generator in compiled code, or pass a tuple or an "
                "array.",
            )


def reachable(types: Iterable[Type]) -> list[Instance]:
    found = [instance for held in types for instance in instances_in(held)]
    for instance in found:
        for variable in instance.fields.values():
            found += [inner for inner in instances_in(variable.type) if inner not in found]
    return found


@converter(GeneratorType)
class GeneratorConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> bool:
        return False

    def export(generator: Any) -> Any:
        gather("generators", type_of(generator))
        handle = checked(new_handle(context(), generator))
        try:
            return call_python(host.drive, Address, handle)
        finally:
            c.Py_DecRef(handle)


@intrinsic
def _type_of_sent(t: Translator, kind: Value) -> Value:
    """What Python may send to a generator, or None if the generator takes no notice."""
    source: Source = t.known(kind).variant
    nodes = list(ast.walk(source.node))
    ignored = {node.value for node in nodes if isinstance(node, ast.Expr)}
    asks = any(isinstance(node, ast.Yield) and node not in ignored for node in nodes)
    if source.is_library or not (asks or any(isinstance(node, ast.YieldFrom) for node in nodes)):
        return static(None)
    declared = _declared_send(source)
    if declared is not None:
        with contextlib.suppress(CompileError):  # as it may say too little
            sent = type_declared_by(t.program.observer, declared, (source, "sent"))
            return static(join(sent, INT) if FLOAT in sent.members else sent)
    return static(_PLAIN)


def _declared_send(source: Source) -> Any:
    """The second parameter of a return annotation such as `Generator[int, Point, None]`."""
    match getattr(source.node, "returns", None):
        case ast.Subscript(slice=ast.Tuple(elts=[_, sent, *_])):
            with contextlib.suppress(Exception):  # it may name what exists only for type checkers
                code = compile(ast.Expression(sent), source.file.name, "eval")
                return eval(code, dict(source.function.__globals__))
    return None


_PLAIN = union_of([INT, FLOAT, BOOL, STR])
_sent_to = comptime(lambda kind: f"the value sent to `{kind.variant.qualname}`")


@unchecked
def step_generator(native: Address, given: Address) -> Any:
    """The next item, as a new reference. `host.drive` says what may be given."""
    for kind in unroll(gathered("generators")):
        if has_kind(native, kind):
            generator = bitcast(native, kind)
            if _type_of_sent(kind) is not None:
                generator._sent = None
            if class_at(given) == python_object(tuple):
                if _type_of_sent(kind) is not None:
                    context().reading = python_object(_sent_to(kind))
                    sent = load(given + c.TUPLE_ITEMS_AT, Address)
                    generator._sent = catch_up(_type_of_sent(kind), sent, True)
            elif given != python_object(None):
                generator._thrown = foreign_failure(own(new_reference(given)))
            return to_python(generator.__next__())
    return mismatch()


@converter(CellType)
class CellConverter(ObjectConverter):
    def create(kind: Any, python: Address) -> Any:
        return allocate(kind)

    def fill(native: Any, python: Address) -> None:
        kind = field_type(type_of(native), "value")
        initialise(native, "value", from_python(kind, part(python, "cell_contents")))

    def shell(native: Any) -> Any:
        return c.PyCell_New(NULL)

    def may_change(kind: Any) -> Any:
        return is_written(kind, "value")

    def update(native: Any, python: Address) -> None:
        value = field(native, "value")
        if not is_unchanged(value, part(python, "cell_contents")):
            item = NULL if value is UNSET else to_python(value)
            c.PyCell_Set(python, item)
            c.Py_DecRef(item)


@converter(FunctionType)
class ClosureConverter(ValueConverter):
    def accepts(kind: Any, python: Address) -> bool:
        return False

    def export(closure: Any) -> Any:
        values: Any = ()
        for name in unroll(field_names(type_of(closure))[1:]):
            values = pack(*values, field(closure, name))
        kind = type_of(closure)
        plan = _outer(kind), _code_number(kind), python_object(_roles(kind))
        process = bitcast(context().process, int)
        return call_python(host.make_closure, Address, *plan, process, *values)


def _source(kind: Any) -> Source:
    source: Source = kind.items[0].value
    if source.is_library:
        raise CompileError(
            "passing this function of the library to Python is not supported",
            "wrap it in a `lambda` or a `def`.",
        )
    return source


_outer = comptime(lambda kind: _source(kind).function)


@comptime
def _roles(kind: Any) -> str:
    """For each field, what it is to the function, and its name there."""
    fields = [name.rpartition(".") for name in kind.names[1:]]
    return " ".join(
        f"{'cell' if role == 'captured' and name in _source(kind).cells else role}:"
        f"{name.partition('.')[0]}"
        for name, _, role in fields
    )


@comptime
def _code_number(kind: Any) -> int:
    """Which of the code objects inside the outermost function CPython made for this closure."""
    source = _source(kind)
    node = source.node
    line = min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))])
    first, last = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    for number, code in enumerate(host.nested_code(source.function.__code__)):
        starts = [(row, column) for row, _, column, end in code.co_positions() if end]
        is_inside = bool(starts) and all(first < start < last for start in starts)
        if number and (code.co_name, code.co_firstlineno) == (source.name, line):
            if is_inside or source.name != "<lambda>":
                return number
    raise CompileError("this lambda cannot be passed to Python", "make it a `def`.")
