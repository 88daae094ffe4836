"""Checks that a pointer of `unboxed.simd` names the memory that its array is really in.

On the CPU all address spaces are one memory, so a mistake would show only on a GPU, as a fault.
"""

from __future__ import annotations

from collections.abc import Collection

from unboxed.cuda import protocol
from unboxed.cuda.compiler import refusals
from unboxed.ir import graph, ops
from unboxed.ir.nodes import Function, Instr, Value
from unboxed.types import Pointer, Type

_NAMES = {getattr(protocol, name): name for name in ("GLOBAL", "SHARED", "CONSTANT", "LOCAL")}
_PASSES_ON = (ops.OFFSET, ops.BITCAST, ops.CAST_SPACE, ops.EXTRACT, ops.UNWRAP, ops.WRAP)
_UNKNOWN = 0


def names_a_space(instr: Instr) -> bool:
    return instr.op is ops.CAST_SPACE and instr.attr == "buffer" and instr.type != Pointer(0)


def allow_global(functions: list[Function]) -> None:
    """For a kernel whose arrays are all in global memory, whatever its source says."""
    for instr in (instr for function in functions for instr in function.instrs()):
        if names_a_space(instr):
            if instr.type != Pointer(protocol.GLOBAL):
                reason = "a kernel that names this address space cannot be differentiated"
                raise refusals.at([instr], reason, "leave `space` out.")
            instr.attr = None


def check(root: Function, uploaded: Collection[Type]) -> None:
    task, _, constants, _ = root.params
    known = {task: protocol.GLOBAL, constants: protocol.CONSTANT}
    edges = graph.incoming(root)
    feeds = {
        param: [edge.args[at] for _, edge in edges[block]]
        for block in root.blocks[1:]
        for at, param in enumerate(block.params)
    }

    def sources(value: Value) -> list[Value]:
        if not isinstance(value, Instr):
            return list(feeds.get(value, ()))
        if value.op is ops.MAKE:  # of an array, whose owner may be only a stand-in
            return [part for part in value.args if isinstance(part.type, Pointer)]
        if value.type == Pointer(protocol.SHARED):
            return []
        return value.args[1:] if value.op is ops.SELECT else value.args[: value.op in _PASSES_ON]

    def space_of(start: Value) -> int:
        if not isinstance(start, Instr):
            return known.get(start, _UNKNOWN)
        if start.op in (ops.GET, ops.GET_ITEM) and start.args[0].type in uploaded:
            return protocol.GLOBAL
        return protocol.LOCAL if start.op is ops.SCRATCH else getattr(start.type, "space", _UNKNOWN)

    for path in refusals.paths(root):
        if names_a_space(cast := path[-1]):
            starts = (v for v in graph.postorder(cast.args, sources) if not sources(v))
            found, named = set(map(space_of, starts)), getattr(cast.type, "space", _UNKNOWN)
            if found != {named}:
                right = _NAMES.get(found.pop()) if len(found) == 1 else None
                reason = f"this array is not known to be in address space {named}"
                fix = f"pass `space=cuda.{right}`." if right else "leave `space` out."
                raise refusals.at(path, reason, fix)
            cast.attr = None  # so that the backend trusts it
