"""Removes dispatch whose outcome is known on the way in.

A call on a union or a Protocol is a test of the tag and then direct calls. Where an edge has just
made that union, or set a generator's state, it is sent straight to the arm that it would reach.
"""

from __future__ import annotations

from unboxed.ir import edit, graph, ops
from unboxed.ir.fold import fold
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit

_LARGEST_COPY = 6
_ROUNDS = 6


def devirtualise(function: Function, unit: Unit) -> None:
    for _ in range(_ROUNDS if any(map(_is_dispatch, function.blocks[1:])) else 0):
        variants: dict[Value, dict[Block, Value]] = {}
        rank = {block: index for index, block in enumerate(function.blocks)}
        touched: set[Block] = set()
        for block, incoming in graph.incoming(function).items():
            if not _is_dispatch(block):
                continue
            decided = [edge for _, edge in incoming if _decides(block, edge)]
            # Threading only some edges of a loop's header would give the loop a second way in.
            is_header = any(rank[source] >= rank[block] for source, _ in incoming)
            if not decided or (is_header and len(decided) < len(incoming)):
                continue
            if touched & {block, *(source for source, _ in incoming)}:
                continue
            touched.update([block, *(source for source, _ in incoming)])
            for edge in decided:
                values: dict[Value, Value] = {}
                edge.target = copy = edit.copy_blocks([block], values)[block]
                function.blocks.append(copy)
                for original, twin in values.items():
                    variants.setdefault(original, {block: original})[copy] = twin
        if not variants:
            return
        edit.repair(function, variants)
        simplify(function)


def _is_dispatch(block: Block) -> bool:
    return bool(block.params) and block.last.op is ops.BRANCH and len(block.instrs) <= _LARGEST_COPY


def _decides(block: Block, edge: Edge) -> bool:
    values = dict(zip(block.params, edge.args, strict=True))
    for instr in block.instrs[:-1]:
        trial = Instr(instr.op, instr.type, [values.get(v, v) for v in instr.args], instr.attr)
        values[instr] = fold(trial) or trial
    return isinstance(values.get(block.last.args[0]), Const) and block not in block.successors
