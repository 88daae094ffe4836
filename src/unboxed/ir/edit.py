"""Edits that several passes need: substituting, copying, splitting and repairing SSA."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from unboxed.ir import graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Site, Value
from unboxed.types import NONE, Scalar, Static, Type


def resolve(value: Value, replacements: dict[Value, Value]) -> Value:
    while value in replacements:
        value = replacements[value]
    return value


def substitute_in(instr: Instr, replacements: dict[Value, Value]) -> None:
    for value in instr.args:
        if value in replacements:
            instr.args = [resolve(v, replacements) for v in instr.args]
            break
    for edge in instr.edges:
        if edge.args:
            edge.args = [resolve(v, replacements) if v in replacements else v for v in edge.args]


def substitute(blocks: Iterable[Block], replacements: dict[Value, Value]) -> None:
    if replacements:
        is_untouched = replacements.keys().isdisjoint
        for block in blocks:
            for instr in block.instrs:
                if instr.edges or not is_untouched(instr.args):
                    substitute_in(instr, replacements)


def copy_blocks(
    blocks: list[Block], values: dict[Value, Value], caller: Site | None = None
) -> dict[Block, Block]:
    """Copy sorted blocks, recording each new value in `values`. Other targets stay as they are."""
    copies = {block: Block() for block in blocks}
    for block, copy in copies.items():
        copy.handler = block.handler and copies.get(block.handler, block.handler)
        for param in block.params:
            values[param] = copy.add_param(param.type)
        for instr in block.instrs:
            edges = instr.edges and tuple(
                Edge(copies.get(edge.target, edge.target), [values.get(v, v) for v in edge.args])
                for edge in instr.edges
            )
            site = instr.site.inside(caller) if instr.site and caller else instr.site or caller
            args = [*map(values.get, instr.args, instr.args)]
            values[instr] = twin = Instr(instr.op, instr.type, args, instr.attr, site, edges)
            copy.instrs.append(twin)
    return copies


def splice(
    function: Function, block: Block, body: list[Block], args: list[Value], results: list[Type]
) -> Block:
    """End `block` by running a copy of a callee's body, and give the block that it returns to."""
    after = Block(block.handler)
    after.params = list(map(Value, results))
    block.instrs.append(Instr(ops.JUMP, NONE, [], edges=(Edge(body[0], args),)))
    for copy in body:
        copy.handler = copy.handler or block.handler
        if copy.last.op is ops.RETURN:
            copy.instrs[-1] = Instr(ops.JUMP, NONE, [], edges=(Edge(after, copy.last.args),))
    function.blocks += [*body, after]
    return after


def decide(branch: Instr, way: int) -> None:
    """Turn a branch into a jump along one of its edges."""
    branch.op, branch.args, branch.attr, branch.edges = ops.JUMP, [], None, (branch.edges[way],)


def rewrite(function: Function, rule: Callable[[Builder, Instr], Value | None]) -> None:
    """Offer each instruction to `rule`, which may emit code before it, or in its place by
    returning the value that stands for it."""
    replacements: dict[Value, Value] = {}
    for block in list(function.blocks):
        instrs, block.instrs = block.instrs, []
        builder = Builder(function, block)
        for instr in instrs:
            builder.site = instr.site
            result = rule(builder, instr)
            if result is None:
                builder.block.instrs.append(instr)
            else:
                replacements[instr] = result
    substitute(function.blocks, replacements)
    graph.sort_blocks(function)


class Slot:
    """A variable that is assigned in several places, which this turns into block parameters.

    Fill `at_end` with its last value in each block that assigns it. Then ask for its value at the
    start of any block, and call `finish` once.
    """

    def __init__(self, type_: Type, edges: graph.Incoming, undefined: Value) -> None:
        self.type = type_
        self.at_end: dict[Block, Value] = {}
        self.at_start: dict[Block, Value] = {}
        self._edges = edges
        self._undefined = undefined
        self._unfilled: list[Block] = []

    def entering(self, block: Block) -> Value:
        passed = []
        while block not in self.at_start:
            sources = self._edges[block]
            if not sources:
                self.at_start[block] = self._undefined
            elif len(sources) > 1:
                self.at_start[block] = block.add_param(self.type)
                self._unfilled.append(block)
            elif sources[0][0] in self.at_end:
                self.at_start[block] = self.at_end[sources[0][0]]
            else:
                passed.append(block)
                block = sources[0][0]
        self.at_start.update(dict.fromkeys(passed, self.at_start[block]))
        return self.at_start[block]

    def finish(self) -> None:
        while self._unfilled:
            for source, edge in self._edges[self._unfilled.pop()]:
                edge.args.append(self.at_end.get(source) or self.entering(source))


def repair(function: Function, variants: dict[Value, dict[Block, Value]]) -> None:
    """Restore SSA after a value has gained other definitions, given for each by block."""
    graph.sort_blocks(function)
    edges = graph.incoming(function)
    users: dict[Value, list[tuple[Block, Instr]]] = {value: [] for value in variants}
    for block in function.blocks:
        for instr in block.instrs:
            for value in instr.operands:
                if value in users:
                    users[value].append((block, instr))
    for value, definitions in variants.items():
        slot = Slot(value.type, edges, undefined(value.type))
        slot.at_end = definitions
        for block, instr in users[value]:
            current = definitions.get(block) or slot.entering(block)
            if current is not value:
                substitute_in(instr, {value: current})
        slot.finish()


def undefined(type_: Type) -> Value:
    """A value that is never read. Its bits are zero, so the collector may see it."""
    if isinstance(type_, Static):
        return Const(type_, type_.value)
    return Const(type_, 0 if isinstance(type_, Scalar) else None)
