"""Splits linearised routines in two: one that computes and records, and one that walks back."""

from __future__ import annotations

from collections import Counter, defaultdict

from unboxed.ir import graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Function, Instr, Value
from unboxed.layouts.shadows import is_collected
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.caching import Caching, weight
from unboxed.passes.autodiff.checkpoints import Segment, cut_into_segments
from unboxed.passes.autodiff.counting import count_turns
from unboxed.passes.autodiff.errors import expose_errors
from unboxed.passes.autodiff.forms import (
    APPLY,
    READ,
    RESULT,
    TANGENT,
    UNDO,
    WRITE,
    Routine,
    is_linear,
)
from unboxed.passes.autodiff.frames import Frames, link_types
from unboxed.passes.autodiff.levels import Level
from unboxed.passes.autodiff.linearise import Linearisation
from unboxed.passes.autodiff.regions import Location, parts_of
from unboxed.passes.autodiff.route import Route
from unboxed.passes.autodiff.shaping import find_levels
from unboxed.passes.autodiff.tidying import number_values
from unboxed.passes.autodiff.transpose import Backward, Transposition
from unboxed.passes.checks import bypass_checks
from unboxed.passes.simplify import simplify
from unboxed.types import NONE

#: Undoing a write costs a read and a write more than caching a read does.
_COST_OF_UNDOING = 1.4


class Reversal:
    def __init__(self, linear: Linearisation, root: Routine) -> None:
        self.linear, self.job, self.root, self.writes = linear, linear.job, root, linear.writes
        self.backwards: dict[Function, Backward] = {}
        self.framed: set[Function] = {root}
        self.segments: dict[Instr, Segment] = {}

    def run(self) -> Routine:
        """The root then gives the link to its frame too. Gives the routine that takes that."""
        for routine in self._busy():
            bypass_checks(routine)
        expose_errors(self.job, self._busy(), self.linear.tapes)
        for routine in self._busy():
            count_turns(routine, self._is_unchanged, self.linear.locations)
        if self.job.has_checkpoints:
            self.segments = cut_into_segments(self.linear, self._busy(), self._levels)
        busy = self._busy()
        self.routes = {r: Route(r, self._levels(r), set(busy)) for r in busy}
        self.groups = [g for g in graph.call_groups([self.root]) if g[0] in busy]
        self._survey()
        self.undone = self._choose_undone() if self.job.request.once else set()
        self.old = {value for route in self.routes.values() for value in self._save_old(route)}
        self._survey()
        for group in self.groups:
            self._split(group)
        for routine in busy:
            _drop_tangents(routine, self.backwards)
        for routine in busy:
            simplify(routine)
            graph.sort_blocks(self.backwards[routine].routine)
            number_values(self.backwards[routine].routine)
            _put_factors_first(self.backwards[routine].routine)
        back = self.backwards[self.root].routine
        for block in back.blocks if self.segments else ():
            for builder in forms.inserting(back, block, -1) if block.last.op is ops.RETURN else ():
                self.job.use(builder, "put_back", back.params[0])
        return back

    def _busy(self) -> list[Routine]:
        busy: dict[Function, None] = {}
        for group in graph.call_groups([self.root]):
            values = (value for routine in group for value in forms.values_of(routine))
            if self.root in group or any(
                value.type is TANGENT
                or (isinstance(value, Instr) and (is_linear(value) or _calls(value, busy)))
                for value in values
            ):
                busy |= dict.fromkeys(group)
        return list(busy)  # type: ignore[arg-type]

    def _levels(self, routine: Routine) -> Level:
        return find_levels(routine, self._is_unchanged)

    def _is_unchanged(self, read: Instr, blocks: list[Block]) -> bool:
        location = self.linear.locations.get(read)
        return not any(location in self.writes.of(i) for b in blocks for i in b.instrs)

    def _survey(self) -> None:
        """Work out, callers first, what is written after each routine and how often it runs."""
        later: dict[Function, set[Location]] = defaultdict(set)
        self.runs = Counter[Function]({self.root: 1})
        self.cachings: dict[Function, Caching] = {}
        for region in self.linear.activity.regions.all() if self.job.is_repeated else ():
            if "escapes" in region.traits:  # the caller may change it before the replay
                later[self.root].update(region.locations.values())
        for group in reversed(self.groups):
            is_recursive = graph.is_recursive(group)
            after = set().union(*(later[routine] for routine in group))
            after |= self.writes.by_routine[group[0]] if is_recursive else set()
            runs = max(self.runs[routine] for routine in group) * (8 if is_recursive else 1)
            for routine in group:
                route, self.runs[routine] = self.routes[routine], runs  # type: ignore[index]
                given = set() if routine is self.root else {*routine.params}
                caching = Caching(route, self.writes, self.linear.locations, after, given)
                self.cachings[routine] = caching
                for call in (i for i in route.work() if i.op is ops.CALL and i.attr not in group):
                    later[call.attr] |= caching.written_after(call)
                    self.runs[call.attr] += runs * weight(route.levels[call])

    def _choose_undone(self) -> set[Location]:
        """The locations that are read again more often than they are written."""
        gains: dict[Location, float] = defaultdict(float)
        barred = set(self.writes.unseen)
        for region in self.linear.activity.regions.all():
            barred.update(region.locations.values() if "escapes" in region.traits else ())
        for routine in self.linear.activity.routines:
            if routine not in self.routes:
                barred |= self.writes.by_routine[routine]
        for routine, route in self.routes.items():
            caching, runs = self.cachings[routine], self.runs[routine]
            for value in caching.last_uses(route.needs(defaultdict(list))):
                if caching.is_overwritten(value):
                    gains[self.linear.locations[value]] += runs * weight(route.levels[value])  # type: ignore[index]
            for write in (i for i in routine.instrs() if i.op is WRITE and i in route.levels):
                for location in self.writes.of(write):
                    parts = [value for _, value in parts_of(write)]
                    count = sum(getattr(value.type, "bits", 64) for value in parts) / 64
                    gains[location] -= _COST_OF_UNDOING * count * runs * weight(route.levels[write])
                    barred.update([location] * any(is_collected(value.type) for value in parts))
        return {location for location, gain in gains.items() if gain > 0} - barred

    def _save_old(self, route: Route) -> list[Value]:
        saved: list[Value] = []
        for block in route.top.all_blocks():
            instrs, block.instrs = block.instrs, []
            builder = Builder(route.routine, block)
            for instr in instrs:
                if instr.op is WRITE and self.writes.of(instr) & self.undone:
                    access, place = instr.attr, instr.args[: instr.attr.operands]
                    old = [
                        builder.emit(READ, value.type, *place, attr=access._replace(part=at))
                        for at, value in parts_of(instr)
                    ]
                    builder.emit(UNDO, NONE, *place, *old, attr=access)
                    saved += old
                block.instrs.append(instr)
        self.routes[route.routine] = Route(route.routine, route.top, route.busy)
        return saved

    def _split(self, group: list[Function]) -> None:
        if graph.is_recursive(group):
            self.framed.update(group)
        for routine in group:
            assert isinstance(routine, Routine)
            inputs = [at for at, param in enumerate(routine.params) if param.type is TANGENT]
            outputs = [at for at, held in enumerate(routine.results) if held is TANGENT]
            back = Routine(f"{routine.name}.back", results=[TANGENT] * len(inputs))
            back.interruptible, back.inline = routine.interruptible, routine.inline
            self.backwards[routine] = Backward(back, [], inputs, outputs)
        chosen: dict[Function, set[Value]] = {}
        counts = None
        # A parameter that one routine needs may be one that its recursive caller needs in turn.
        while counts != (counts := [len(self.backwards[routine].needs) for routine in group]):
            chosen = {routine: self._choose_cached(routine) for routine in group}
            if not graph.is_recursive(group):
                break
        for routine, cached in chosen.items():
            route = self.cachings[routine].route
            frames = Frames(self.job, route, cached, self.framed)
            if frames.shapes[route.top].size:
                self.framed.add(routine)
            around = {call: segment.walk_back for call, segment in self.segments.items()}
            Transposition(frames, self.backwards, around).run()
            frames.record(self.linear.tapes[routine])
            route.routine.results += link_types(self.job) * (routine in self.framed)

    def _choose_cached(self, routine: Function) -> set[Value]:
        """It also notes which parameters the way back needs from its caller."""
        caching, passed_in = self.cachings[routine], self.backwards[routine].needs
        route = caching.route
        needs = list(route.needs({i: self._passed(i) for i in route.work() if i.op is ops.CALL}))
        cached = caching.choose(needs, self.undone, self.old)

        def inputs_of(value: Value) -> list[Value]:
            operands = [] if value in cached else caching.operands(value) or []
            return [operand for operand in operands if operand in route.levels]

        used = {*graph.postorder([v for v, _ in needs if v in route.levels], inputs_of)} - cached
        passed_in += [
            at for at, p in enumerate(routine.params) if p in used and at not in passed_in
        ]
        return cached

    def _passed(self, call: Instr) -> list[Value]:
        needed = [call.args[at] for at in self.backwards[call.attr].needs]
        return needed + (self.segments[call].needs() if call in self.segments else [])


def _calls(instr: Instr, routines: dict[Function, None]) -> bool:
    return instr.op is ops.CALL and instr.attr in routines


def _put_factors_first(back: Routine) -> None:
    """Nothing else depends on adjoints, so it can all come before them, and be tested at once."""
    for block in back.blocks:
        ordered, waiting = list[Instr](), list[Instr]()
        for instr in block.instrs:
            if instr.op in (ops.CALL, APPLY) or instr is block.last:
                ordered, waiting = ordered + waiting, []
            (waiting if is_linear(instr) else ordered).append(instr)
        block.instrs = ordered


def _drop_tangents(routine: Routine, backwards: dict[Function, Backward]) -> None:
    def primal(values: list[Value]) -> list[Value]:
        return [value for value in values if value.type is not TANGENT]

    for block in routine.blocks:
        block.params = primal(block.params)
        block.instrs = [instr for instr in block.instrs if not is_linear(instr)]
        for instr in block.instrs:
            instr.args = primal(instr.args)
            for edge in instr.edges:
                edge.args = primal(edge.args)
            if instr.op is RESULT and _calls(call := instr.args[0], backwards):  # type: ignore[arg-type]
                instr.attr -= sum(at < instr.attr for at in backwards[call.attr].outputs)  # type: ignore[attr-defined]
    routine.results = [held for held in routine.results if held is not TANGENT]
