"""Decides which of the values that the way back needs are kept on the tape.

The rest are computed again. A read can be made again if nothing has written there since, or if
the writes are undone on the way back. Of the sets that would do, the cheapest is a minimum cut.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable

from unboxed.ir import ops
from unboxed.ir.nodes import Block, Const, Instr, Value
from unboxed.layouts.shadows import is_collected, is_float
from unboxed.passes.autodiff.effects import Writes
from unboxed.passes.autodiff.forms import DERIVED, READ, RESULT
from unboxed.passes.autodiff.levels import Level, Loop
from unboxed.passes.autodiff.regions import Location
from unboxed.passes.autodiff.route import Route

_TURNS = 8  # a guess, for each loop
_POINTER_COST = 40  # it must also be kept alive
_DIVISION_COST = 4
_REPEATED_CHECKS = (ops.CHECKED, ops.INDEX)


def weight(level: Level) -> int:
    return int(_TURNS**level.depth)


def _cost(value: Value) -> int:
    return (
        _POINTER_COST if is_collected(value.type) else max(getattr(value.type, "bits", 64) // 8, 1)
    )


def _effort(value: Value) -> int:
    """What computing it again costs, counted in bytes of tape."""
    if not isinstance(value, Instr) or not is_float(value.type) or value.op is READ:
        return 0
    return _DIVISION_COST if value.op is ops.DIV or value.attr == "sqrt" else 1


class Caching:
    """`later` may be written once the routine has returned. `given` come from the caller again."""

    def __init__(
        self,
        route: Route,
        writes: Writes,
        locations: dict[Instr, Location],
        later: set[Location],
        given: set[Value],
    ) -> None:
        self.route, self.locations, self.later, self.given = route, locations, later, given
        self._writers: dict[Location, list[int]] = defaultdict(list)
        for block in route.top.all_blocks():
            for instr in block.instrs:
                for location in writes.of(instr):
                    self._writers[location].append(route.positions[instr])

    def written_after(self, instr: Instr) -> set[Location]:
        start = self._start(instr)
        return self.later | {place for place, at in self._writers.items() if at[-1] > start}

    def _start(self, instr: Instr) -> int:
        """The earliest position that may come after this instruction."""
        level = self.route.levels[instr]
        while level.parent and level.parent.parent:
            level = level.parent
        return self.route.positions[level.header if isinstance(level, Loop) else instr]

    def is_overwritten(self, read: Value) -> bool:
        location = self.locations.get(read)  # type: ignore[call-overload]
        if location is None:
            return False
        assert isinstance(read, Instr)
        return location in self.later or self._writers.get(location, [-1])[-1] > self._start(read)

    def operands(self, value: Value) -> list[Value] | None:
        """What the value can be computed from, if anything."""
        level = self.route.levels[value]
        if isinstance(level, Loop) and value in level.steps:
            return [level.entering.args[level.header.params.index(value)]]
        if not isinstance(value, Instr):
            return [] if value in self.given else None
        if value.op is DERIVED:
            return value.args
        is_cheap = value.effects <= ops.GUARDED and value.op not in (ops.CALL_MATH, RESULT)
        return value.args if is_cheap or value.op in (READ, *_REPEATED_CHECKS) else None

    def last_uses(self, needs: Iterable[tuple[Value, Value | Block]]) -> dict[Value, int]:
        """Each value that may be computed again, with the latest position at which that may be."""
        levels, positions = self.route.levels, self.route.positions
        latest: dict[Value, int] = {}
        work = [(value, levels[place], positions[place]) for value, place in needs]
        while work:
            value, level, position = work.pop()
            if isinstance(value, Const):
                continue
            while level is not levels[value]:  # it is computed before the loop is entered
                assert isinstance(level, Loop) and level.parent
                position, level = positions[level.exit], level.parent
            if position > latest.get(value, -1):
                latest[value] = position
                work += [(operand, level, position) for operand in self.operands(value) or ()]
        return latest

    def choose(
        self, needs: list[tuple[Value, Value | Block]], undone: set[Location], old: set[Value]
    ) -> set[Value]:
        """`old` are the reads that save what a write replaces."""
        inputs: dict[Value, list[Value] | None] = {}
        for value, latest in self.last_uses(needs).items():
            inputs[value] = None if value in old else self.operands(value)
            location = self.locations.get(value)  # type: ignore[call-overload]
            if location in undone:
                since = self.route.positions[value]
                if any(since < at <= latest for at in self._writers.get(location, ())):
                    inputs[value] = None
            elif self.is_overwritten(value):
                inputs[value] = None
        costs = {value: _cost(value) * weight(self.route.levels[value]) for value in inputs}
        efforts = {value: _effort(value) * weight(self.route.levels[value]) for value in inputs}
        return _minimum_cut(inputs, costs, efforts, [v for v, _ in needs if v in inputs])


def _minimum_cut(
    inputs: dict[Value, list[Value] | None],
    costs: dict[Value, int],
    efforts: dict[Value, int],
    needed: list[Value],
) -> set[Value]:
    """The cheapest values that stand between those that are needed and those with no inputs.
    Each that is kept has its cost, and each that is computed again has its effort.

    Flow goes from the needed values, so that of equal cuts the one nearest to them is found.
    """
    endless = sum(costs.values()) + 1
    room: dict[object, dict[object, int]] = defaultdict(dict)

    def connect(a: object, b: object, capacity: int) -> None:
        room[a][b] = capacity
        room[b].setdefault(a, 0)

    for value in needed:
        connect("needed", value, endless)
    for value, operands in inputs.items():
        connect(value, (value,), costs[value])
        connect((value,), "lost", efforts[value])
        for operand in ["lost"] if operands is None else [v for v in operands if v in inputs]:
            connect((value,), operand, endless)
    while True:
        reached: dict[object, object] = {"needed": None}
        queue = deque[object](["needed"])
        while queue and "lost" not in reached:
            node = queue.popleft()
            fresh = [other for other, left in room[node].items() if left and other not in reached]
            reached |= dict.fromkeys(fresh, node)
            queue += fresh
        if "lost" not in reached:
            return {value for value in inputs if value in reached and (value,) not in reached}
        path: list[tuple[object, object]] = [(reached["lost"], "lost")]
        while path[-1][0] != "needed":
            path.append((reached[path[-1][0]], path[-1][0]))
        flow = min(room[a][b] for a, b in path)
        for a, b in path:
            room[a][b] -= flow
            room[b][a] += flow
