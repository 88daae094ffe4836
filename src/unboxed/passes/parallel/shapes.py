"""One function's control flow, and where a parallel loop's turns may part in it."""

from __future__ import annotations

import functools
from collections.abc import Callable

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Block, Edge, Function, Instr, Value
from unboxed.passes.parallel.facts import CONSTANT, PRIVATE, Fact, Turn
from unboxed.passes.parallel.marks import TURN, is_mark

Facts = Callable[[Value], Fact | None]


class Shape:
    def __init__(self, function: Function, is_nested: bool) -> None:
        """If it is nested, a `prange` in it is an inner one, and like any other loop."""
        self.blocks, self.edges = function.blocks, graph.incoming(function)
        self.dominators = graph.Dominators(function)
        self.homes = {param: block for block in self.blocks[1:] for param in block.params}
        marks = [(b, i) for b in self.blocks for i in b.instrs if is_mark(i) and i.attr == TURN]
        self.items = {mark.args[0] for _, mark in marks}
        self._heads = {self.dominators.parent[block] for block, _ in marks if not is_nested}

    @functools.cached_property
    def carried(self) -> set[Value]:
        """The parameters of the blocks at the heads of loops."""
        rank = self.dominators.rank
        heads = (b for b in self.blocks if any(rank[s] >= rank[b] for s, _ in self.edges[b]))
        return {param for head in heads for param in head.params}

    def splits_turns(self, block: Block, fact_of: Facts) -> bool:
        """Whether turns may go different ways at the end of a block."""
        if block.last.op is not ops.BRANCH or block in self._heads:
            return block.last.op is ops.TRY
        return (fact_of(block.last.args[0]) or CONSTANT).turn > Turn.COMMON

    def skipped(self, fact_of: Facts) -> set[Block]:
        """The blocks that some turns run and others go round, leaving aside the turns that fail."""
        rank, found = self.dominators.rank, set()
        start = until = 0
        for at, block in enumerate(self.blocks):
            if at < until:
                found.add(block)
            elif self.splits_turns(block, fact_of):
                start = at
            else:
                continue
            onwards = [rank[b] for b in block.successors if b.last.edges or b.last.op is ops.RETURN]
            leaves = block.last.op is ops.RETURN or min(onwards, default=start) < start
            until = len(self.blocks) if leaves else max([until, *onwards])
        return found

    def singled_out(self, fact_of: Facts) -> set[Block]:
        """The blocks that are reached only by passing a test such as `i == 0`."""
        found: set[Block] = set()
        for block in self.blocks[1:]:
            if self.dominators.parent[block] in found or all(
                source in found or _is_one_turns(edge, source.last, fact_of)
                for source, edge in self.edges[block]
                if not self.dominators.dominates(block, source)
            ):
                found.add(block)
        return found

    def choice(self, block: Block, fact_of: Facts) -> Turn:
        """What decides which edge a block's parameters come by."""
        if not block.params or not self.edges[block]:
            return Turn.FIXED
        rank = self.dominators.rank
        last = max(rank[source] for source, _ in self.edges[block])
        is_loop = last >= rank[block]
        deciders = self.blocks[rank[block if is_loop else self.dominators.parent[block]] : last + 1]
        if is_loop:
            deciders = [b for b in deciders if any(rank[after] > last for after in b.successors)]
        if any(self.splits_turns(decider, fact_of) for decider in deciders):
            return Turn.ANY
        return Turn.COMMON if is_loop else Turn.FIXED


def _is_one_turns(edge: Edge, branch: Instr, fact_of: Facts) -> bool:
    test = branch.args[0] if branch.op is ops.BRANCH else None
    if not isinstance(test, Instr) or test.op is not ops.COMPARE or test.attr not in ("eq", "ne"):
        return False
    if edge is not branch.edges[test.attr == "ne"]:
        return False
    turns = sorted((fact_of(value) or PRIVATE).turn for value in test.args)
    return turns[0] is Turn.FIXED and turns[1] in (Turn.OWN, Turn.SHIFTED)
