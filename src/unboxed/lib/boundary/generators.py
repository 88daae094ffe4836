"""Generators on their way to Python. Each stays in native memory, behind a handle."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterable
from types import GeneratorType
from typing import Any

from unboxed import host
from unboxed.errors import CompileError
from unboxed.frontend.program import Program, Specialisation, instances_in
from unboxed.frontend.registry import intrinsic, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, static
from unboxed.layouts.heap import Context
from unboxed.lib.boundary.core import (
    ValueConverter,
    class_at,
    converter,
    has_kind,
    mismatch,
    new_reference,
    own,
    to_python,
)
from unboxed.lib.boundary.declared import type_declared_by
from unboxed.lib.boundary.turns import catch_up
from unboxed.lib.chaining import foreign_failure
from unboxed.passes.generators import FINISHED
from unboxed.runtime import c
from unboxed.runtime.c import python_object
from unboxed.runtime.generators import handle_for
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, context, load
from unboxed.runtime.reflection import (
    DONE,
    address_of,
    comptime,
    gather,
    gathered,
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


def note_holders(program: Program, roots: list[Specialisation]) -> None:
    """What else may hold a generator that Python receives: another one, or a copied object."""
    bodies = [found.function for found in program.solve(roots) if found.function.resumes]
    owners, held = list(_generators(program)), []
    for owner in owners:
        own = (body for body in bodies if body.params[0].type == owner)
        values = [step.type for body in own for block in body.blocks for step in block.instrs]
        held += (inside := reachable(values))
        owners += [kind for kind in inside if kind.cls is GeneratorType and kind not in owners]
    found, watched = program.gathering("held generators")
    if new := [kind for kind in _generators(program) if kind in held]:
        found += new
        watched.notify()
    copies = (kind for name in ("loaded", "exported") for kind in program.gathering(name)[0])
    if any(kind in _generators(program) for kind in reachable(copies)):
        program.note("generators in copies")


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
        is_held = _is_among(type_of(generator), gathered("held generators"))
        return handle_for(context(), generator, address_of(_state_of_generator), int(is_held))


_is_among = comptime(lambda kind, kinds: kind in kinds)


@unchecked
def _state_of_generator(state: Context, native: Address) -> Any:
    for kind in unroll(gathered("generators")):
        if has_kind(native, kind) and (place := bitcast(native, kind)._state):
            return host.FINISHED if place == FINISHED else host.SUSPENDED
    return host.UNSTARTED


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
    """The next item, as a new reference.

    `given` is None, an exception to throw, or a tuple of one value to send. For `next` it is null,
    and so is the result if the generator ends with no value.
    """
    for kind in unroll(gathered("generators")):
        if has_kind(native, kind):
            generator = bitcast(native, kind)
            if given == NULL or given == python_object(None):
                pass
            elif class_at(given) == python_object(tuple):
                if _type_of_sent(kind) is not None:
                    context().reading = python_object(_sent_to(kind))
                    sent = load(given + c.TUPLE_ITEMS_AT, Address)
                    generator._sent = catch_up(_type_of_sent(kind), sent, True)
            else:
                generator._thrown = foreign_failure(own(new_reference(given)))
            item = generator.__step__()
            if item is not DONE:
                return to_python(item)
            if (returned := generator._returned) is None and given == NULL:
                return NULL
            raise StopIteration if returned is None else StopIteration(returned)
    return mismatch()
