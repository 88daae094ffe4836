"""A routine as nested levels. A *level* is one turn of a loop, or the routine itself."""

from __future__ import annotations

from dataclasses import dataclass, field

from unboxed.ir.nodes import Block, Edge, Value

Way = tuple[Block, Edge]


@dataclass(eq=False)
class Level:
    first: Block
    last: Block
    #: Its own blocks, each after those that lead to it. A loop is a step to that loop's `exit`.
    blocks: list[Block] = field(default_factory=list)
    loops: dict[Block, Loop] = field(default_factory=dict)
    parent: Level | None = None

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def all_blocks(self) -> list[Block]:
        """Its blocks and those of its loops, in the order that they run."""
        found = []
        for block in self.blocks:
            if loop := self.loops.get(block):
                found += [loop.header] * loop.is_counted + loop.all_blocks()
            found.append(block)
        return found

    def all_levels(self) -> list[Level]:
        """Inner ones first."""
        return [*(level for loop in self.loops.values() for level in loop.all_levels()), self]


@dataclass(eq=False, kw_only=True)
class Loop(Level):
    """A counted loop tests in its header, which does nothing else. Any other tests in `last`."""

    preheader: Block
    header: Block
    exit: Block
    #: The number of the turn, from zero, and how many there were.
    turn: Value
    turns: Value
    #: What each turn adds to a parameter of the header, if that is a constant.
    steps: dict[Value, int]
    #: The parameter of the exit that stands for each of the loop's values after it.
    passed: dict[Value, Value]

    @property
    def is_counted(self) -> bool:
        return self.header is not self.first

    @property
    def entering(self) -> Edge:
        return self.preheader.last.edges[0]

    @property
    def again(self) -> Edge:
        return self.last.last.edges[0]

    @property
    def leaving(self) -> Edge:
        return (self.header if self.is_counted else self.last).last.edges[1]
