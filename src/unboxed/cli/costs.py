"""Finds what will be slow in a program that compiles, by reading its types and its IR."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from unboxed.frontend.program import Program, instances_in
from unboxed.ir import graph, ops
from unboxed.ir.nodes import Function, Instr, Module
from unboxed.types import FLOAT, INT, ITEMS, NONE, STR, Instance, Record, Type
from unboxed.types.machine import Buffer

# A global container with fewer items than this costs less to copy than is worth a warning.
_LARGE = 1000


class Cost(NamedTuple):
    file: str
    line: int
    message: str


def mixed_containers(module: Module) -> Iterator[Cost]:
    """Each container that holds both ints and floats, at the first line that has it."""
    seen: set[Type] = set()
    for function in module.functions:
        for instr in function.instrs():
            held = (found for value in (instr, *instr.args) for found in instances_in(value.type))
            for container in held if instr.site else ():
                if container not in seen and _is_container(container) and _is_mixed(container):
                    assert instr.site
                    seen.add(container)
                    yield Cost(
                        instr.site.file,
                        instr.site.line,
                        f"this {container.cls.__name__} holds both int and float, so each item "
                        "has a tag. Write 0.0 for 0 if the items are meant to be floats.",
                    )


def _is_container(held: Instance) -> bool:
    return held.cls.__module__ in ("builtins", "collections") and held is not STR


def _is_mixed(container: Instance) -> bool:
    inside = (found for field in container.fields.values() for found in instances_in(field.type))
    buffers = [container, *(found for found in inside if found.cls is Buffer)]
    return any(_mixes(b.fields[ITEMS].type) for b in buffers if ITEMS in b.fields)


def _mixes(item: Type) -> bool:
    records = (member for member in item.members if isinstance(member, Record))
    inner = (field for record in records for field in record.items)
    return set(item.members) - {NONE} == {INT, FLOAT} or any(map(_mixes, inner))


def hot_allocations(module: Module) -> Iterator[Cost]:
    """What is still allocated on each turn of an innermost loop, once the optimiser has run."""
    called: list[Function] = []
    for function in module.functions:
        for loop in graph.innermost_loops(function):
            instrs = [instr for block in loop.blocks for instr in block.instrs]
            called += [instr.attr for instr in instrs if instr.op is ops.CALL]
            yield from _allocations(instrs, "on each turn of a loop")
    for function in graph.postorder(called, Function.callees):
        yield from _allocations(list(function.instrs()), "in a function that a loop calls")


def _allocations(instrs: list[Instr], when: str) -> Iterator[Cost]:
    for instr in instrs:
        made = instr.type
        if not (instr.site and isinstance(made, Instance) and _allocates(instr)):
            continue
        # A buffer is a container's own storage, and an exception leaves the loop.
        if made.cls.__module__.startswith("unboxed.") or issubclass(made.cls, BaseException):
            continue
        hint = (
            "Make it once outside the loop, if it can be reused."
            if _is_container(made) or made is STR or made.frozen
            else "If it never changes, a frozen dataclass would be stored inline."
        )
        message = f"a new {made.cls.__name__} is allocated {when}. {hint}"
        yield Cost(instr.site.file, instr.site.line, message)


def _allocates(instr: Instr) -> bool:
    if instr.op is not ops.CALL:
        return instr.op in (ops.NEW, ops.NEW_ITEMS)
    # The user's own functions are reported on their own lines. The library's have no lines.
    return any(
        inner.op in (ops.NEW, ops.NEW_ITEMS) and inner.type == instr.type and not inner.site
        for inner in instr.attr.instrs()
    )


def boundary_copies(
    program: Program, parameters: dict[str, Type], in_place: set[Instance]
) -> Iterator[str]:
    """What each call from Python copies, at a cost that grows with the data."""
    advice = "A NumPy array is shared, not copied."
    for name, held in parameters.items():
        if held not in in_place and _is_unbounded(held, set()):
            yield f"`{name}` ({held}) is copied on each call from Python. {advice}"
    for name, binding in program.variables.items():
        value = None if program.globals.field(name).type in in_place else binding.read()
        if isinstance(value, list | tuple | dict | set | frozenset) and len(value) >= _LARGE:
            yield (
                f"the global `{binding.name}` ({len(value):,} items) is copied on each call from "
                f"Python. {advice}"
            )


def _is_unbounded(held: Type, outer: set[Type]) -> bool:
    """Whether a value holds a container, or objects that lead on to more of their kind."""
    return any(
        found in outer
        or _is_container(found)
        or any(_is_unbounded(field.type, outer | {found}) for field in found.fields.values())
        for found in instances_in(held)
        if found is not STR and not found.cls.__module__.startswith("unboxed.")
    )
