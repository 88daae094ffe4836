"""The way back through one routine: which blocks it visits, and which values it needs in each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value
from unboxed.passes.autodiff.forms import TANGENT, Routine, is_linear
from unboxed.passes.autodiff.levels import Level, Loop, Way
from unboxed.types import INT, Scalar
from unboxed.types.machine import U8

_BYTE = Scalar.by_class[U8]


@dataclass
class Retreat:
    """Where a block may have been entered from. `choice` is the number of the way that was taken,
    or else a condition that held if it was the first."""

    ways: list[Way]
    choice: Value | None = None


class Route:
    """`busy` are the routines that have something to do on the way back."""

    def __init__(self, routine: Routine, top: Level, busy: set[Function]) -> None:
        self.routine, self.top, self.busy = routine, top, busy
        self.retreats: dict[Block, Retreat] = {}
        self.levels: dict[Value | Block, Level] = {}
        #: Where each instruction and block comes, in an order that no turn goes against.
        self.positions: dict[Value | Block, int] = {}
        self._edges, self._dominators = graph.incoming(routine), graph.Dominators(routine)
        self._busy_loops: set[Loop] = set()
        for level in top.all_levels():
            self._plan(level)
        self.renumber()

    def renumber(self) -> None:
        for level in self.top.all_levels():
            for block in [*level.blocks, *([level.header] if isinstance(level, Loop) else [])]:
                self.levels |= dict.fromkeys((block, *block.params, *block.instrs), level)
        order: list[Value | Block] = []
        for block in self.top.all_blocks():
            order += [block, *block.params, *block.instrs]
        self.positions = {one: at for at, one in enumerate(order)}

    def is_work(self, instr: Instr) -> bool:
        return is_linear(instr) or (instr.op is ops.CALL and instr.attr in self.busy)

    def is_entered(self, loop: Loop) -> bool:
        return loop in self._busy_loops

    def _is_busy(self, block: Block, level: Level) -> bool:
        has_tangents = any(param.type is TANGENT for param in block.params)
        in_loop = level.loops.get(block) in self._busy_loops
        return has_tangents or in_loop or any(map(self.is_work, block.instrs))

    def _plan(self, level: Level) -> None:
        busy = {block for block in level.blocks if self._is_busy(block, level)}
        if isinstance(level, Loop):
            if not busy and not any(param.type is TANGENT for param in level.header.params):
                return
            self._busy_loops.add(level)

        def sources(block: Block) -> list[Block]:
            loop = level.loops.get(block)
            return [loop.preheader] if loop else [source for source, _ in self._edges[block]]

        wanted = {level.last}
        for block in reversed(level.blocks[1:]):
            if block not in wanted or block in level.loops:
                wanted.update(sources(block) if block in wanted else ())
                continue
            above, ways = self._dominators.parent[block], self._edges[block]
            between = graph.postorder(sources(block), sources, {above})
            if busy.isdisjoint(between) and all(p.type is not TANGENT for p in block.params):
                ways = [(above, Edge(block))]
            self.retreats[block] = self._retreat(block, above, ways)
            wanted.update(source for source, _ in ways)

    def _retreat(self, block: Block, above: Block, ways: list[Way]) -> Retreat:
        if len(ways) == 1:
            return Retreat(ways)
        if len(ways) == 2 and above.last.op is ops.BRANCH:
            for ordered in (ways, ways[::-1]):
                if all(map(self._follows, ordered, above.last.edges)):
                    return Retreat(ordered, above.last.args[0])
        held = _BYTE if len(ways) <= 256 else INT
        for number, (_, edge) in enumerate(ways):
            edge.args.append(Const(held, number))
        return Retreat(ways, block.add_param(held))

    def _follows(self, way: Way, arm: Edge) -> bool:
        is_only_way = len(self._edges[arm.target]) == 1
        return way[1] is arm or (is_only_way and self._dominators.dominates(arm.target, way[0]))

    def work(self) -> Iterator[Instr]:
        return (i for block in self.top.all_blocks() for i in block.instrs if self.is_work(i))

    def needs(self, passed: dict[Instr, list[Value]]) -> Iterator[tuple[Value, Value | Block]]:
        """Each value that is needed, with where. `passed` gives those that each call needs."""
        for instr in self.work():
            used = passed[instr] if instr.op is ops.CALL else instr.args
            yield from ((v, instr) for v in used if v.type is not TANGENT and not _is_call(v))
        for block, retreat in self.retreats.items():
            if retreat.choice:
                yield retreat.choice, block
        for level in self.top.all_levels():
            if isinstance(level, Loop) and self.is_entered(level):
                yield level.turns, level.exit


def _is_call(value: Value) -> bool:
    return isinstance(value, Instr) and value.op is ops.CALL
