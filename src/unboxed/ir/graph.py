"""Questions about control flow: order, dominators, loops, liveness and recursion."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from unboxed.ir.nodes import Block, Const, Edge, Function, Value

Node = TypeVar("Node")
#: For each block, the edges that lead to it, with the blocks that they leave.
Incoming = dict[Block, list[tuple[Block, Edge]]]


def postorder(
    roots: Iterable[Node], following: Callable[[Node], list[Node]], seen: set[Node] | None = None
) -> list[Node]:
    order: list[Node] = []
    seen = set() if seen is None else seen
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, following(root))]
        while stack:
            rest = stack[-1][1]
            if not rest:
                order.append(stack.pop()[0])
            elif (successor := rest.pop()) not in seen:
                seen.add(successor)
                stack.append((successor, following(successor)))
    return order


def sort_blocks(function: Function) -> None:
    """Drop unreachable blocks, and put each of the rest after those that dominate it."""
    # This is `postorder`, written out because it runs more often than anything else.
    block = function.blocks[0]
    edges, seen = reversed(block.instrs[-1].edges), {block}
    order, path = [], []
    while True:
        for edge in edges:
            if edge.target not in seen:
                path.append((block, edges))
                seen.add(block := edge.target)
                edges = reversed(block.instrs[-1].edges)
                break
        else:
            order.append(block)
            if not path:
                break
            block, edges = path.pop()
    function.blocks = order[::-1]


def has_cycle(function: Function) -> bool:
    earlier = set()
    for block in function.blocks:
        earlier.add(block)
        for edge in block.instrs[-1].edges:
            if edge.target in earlier:
                return True
    return False


def homes(blocks: Iterable[Block]) -> dict[Value, Block]:
    """The values that these blocks define, in order, each with its block."""
    return {value: block for block in blocks for value in (*block.params, *block.instrs)}


def incoming(function: Function) -> Incoming:
    edges: Incoming = {block: [] for block in function.blocks}
    for block in function.blocks:
        for edge in block.instrs[-1].edges:
            edges[edge.target].append((block, edge))
    return edges


class Dominators:
    """The dominator tree of a function whose blocks are sorted."""

    def __init__(self, function: Function) -> None:
        self.rank = rank = {block: index for index, block in enumerate(function.blocks)}
        self.parent = parent = {function.entry: function.entry}
        edges = incoming(function)
        changed = True
        while changed:
            changed = False
            for block in function.blocks[1:]:
                best, *others = (source for source, _ in edges[block] if source in parent)
                for other in others:
                    while other is not best:
                        if rank[other] > rank[best]:
                            other = parent[other]
                        else:
                            best = parent[best]
                if parent.get(block) is not best:
                    parent[block], changed = best, True

    def dominates(self, a: Block, b: Block) -> bool:
        while self.rank[b] > self.rank[a]:
            b = self.parent[b]
        return a is b


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: list[Block]
    latches: list[tuple[Block, Edge]]
    entries: list[tuple[Block, Edge]]


def cycles(blocks: list[Block]) -> list[list[Block]]:
    """The groups of blocks in which each leads to every other."""
    inside = set(blocks)
    sources: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks:
        for following in inside.intersection(block.successors):
            sources[following].append(block)
    order = postorder(blocks, lambda block: [b for b in block.successors if b in inside])
    seen: set[Block] = set()
    groups = [postorder([block], lambda b: [*sources[b]], seen) for block in reversed(order)]
    return [g for g in groups if len(g) > 1 or (g and g[0] in g[0].successors)]


def loop_blocks(header: Block, latches: Iterable[Block], edges: Incoming) -> set[Block]:
    """The header, and each block that leads to one of the latches without passing through it."""
    inside = {header}
    postorder(latches, lambda block: [source for source, _ in edges[block]], inside)
    return inside


def innermost_loops(function: Function) -> list[Loop]:
    """The loops with one header and no other cycle inside. The blocks must be sorted."""
    rank = {block: index for index, block in enumerate(function.blocks)}
    edges = incoming(function)
    headers = {b for b in function.blocks if any(rank[s] >= rank[b] for s, _ in edges[b])}
    loops = []
    for header in sorted(headers, key=rank.__getitem__):
        latches = [pair for pair in edges[header] if rank[pair[0]] >= rank[header]]
        inside = loop_blocks(header, (source for source, _ in latches), edges)
        if function.entry not in inside and len(inside & headers) == 1:
            entries = [pair for pair in edges[header] if pair[0] not in inside]
            loops.append(Loop(header, sorted(inside, key=rank.__getitem__), latches, entries))
    return loops


def live_in(function: Function, matters: Callable[[Value], bool]) -> dict[Block, set[Value]]:
    """The values that each block needs from before it. What a handler needs is live throughout."""
    used: dict[Block, set[Value]] = {}
    defined: dict[Block, set[Value]] = {}
    for block in function.blocks:
        defined[block] = {*block.params, *block.instrs}
        operands = {value for instr in block.instrs for value in instr.operands} - defined[block]
        used[block] = {v for v in operands if not isinstance(v, Const) and matters(v)}
    changed = True
    while changed:
        changed = False
        for block in reversed(function.blocks):
            size = len(used[block])
            for successor in block.exits:
                used[block] |= used[successor] - defined[block]
            changed |= len(used[block]) > size
    return used


def call_groups(functions: list[Function]) -> list[list[Function]]:
    """The functions that call each other, callees before their callers."""
    callers: dict[Function, list[Function]] = {}
    callees = functools.cache(Function.callees)
    order = postorder(functions, lambda function: list(callees(function)))
    for function in order:
        for callee in callees(function):
            callers.setdefault(callee, []).append(function)
    seen: set[Function] = set()
    groups = [postorder([f], lambda g: list(callers.get(g, [])), seen) for f in reversed(order)]
    rank = {function: index for index, function in enumerate(order)}
    return [sorted(group, key=rank.__getitem__) for group in reversed(groups) if group]


def is_recursive(group: list[Function]) -> bool:
    return len(group) > 1 or group[0] in group[0].callees()
