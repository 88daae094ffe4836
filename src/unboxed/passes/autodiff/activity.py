"""Which floats have a derivative that matters, and which objects need a shadow for it.

A float is active if it varies with a source and a sink depends on it. Data also moves in ways that
have no derivative: as bits, through C, or through Python. If a sink depends on a source by such a
way, the program is refused, since a zero would be a wrong answer.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Const, Function, Instr, Value
from unboxed.layouts.shadows import is_collected, is_float
from unboxed.passes.autodiff import rules
from unboxed.passes.autodiff.effects import (
    Reach,
    Writes,
    is_clearing,
    outside_of,
    reach_of,
    symbol_of,
    written_regions,
)
from unboxed.passes.autodiff.forms import APPLY, DERIVED, READ, RESULT, WRITE, exact, inserting
from unboxed.passes.autodiff.marks import MARK, Role
from unboxed.passes.autodiff.overlaps import Overlaps
from unboxed.passes.autodiff.regions import (
    RAW,
    Region,
    Regions,
    flows,
    holder_of,
    is_pointer,
    key_of,
    parts_of,
)
from unboxed.types import BOOL, STR, Type

#: A value, a routine's result, a cell of memory, or one of the names below.
Node = Hashable
_SOURCE, _SINK, _OUTSIDE = "source", "sink", "outside"
_NO_DATA = (ops.CALL, ops.INDEX, ops.LENGTH, ops.NEW_ITEMS)


def _memory_of(typed: Instr) -> str:
    return "bytes" if key_of(typed) is RAW else "fields"


class Activity:
    def __init__(self, routines: list[Function], regions: Regions, writes: Writes) -> None:
        self.routines, self.regions, self.writes = routines, regions, writes
        self._smooth: dict[Node, list[Node]] = defaultdict(list)
        self._smooth_back: dict[Node, list[Node]] = defaultdict(list)
        self._any_back: dict[Node, list[Node]] = defaultdict(list)
        self._rough: list[tuple[Node, Node, Instr]] = []
        self._accesses: dict[Region, list[Instr]] = defaultdict(list)
        self._in_sight: dict[Region, list[Instr]] = defaultdict(list)
        instrs = [instr for routine in routines for instr in routine.instrs()]
        for instr in instrs:
            if instr.op in (READ, WRITE):
                self._accesses[regions(instr.args[0])].append(instr)
                self._in_sight[regions.in_sight(instr.args[0])].append(instr)
        for source, target in flows(routines):
            self._flow(source, target)
        for instr in instrs:
            self._visit(instr)
        for instr in instrs:
            self._find_overwrites(instr)
        self.varied = varied = self._reach([_SOURCE], self._smooth)
        for accesses in self._in_sight.values():
            self._find_puns(accesses, varied)
        self.active = varied & self._reach([_SINK], self._smooth_back)
        matters = self._reach([_SINK], self._any_back)
        #: The instructions through which a derivative would be lost.
        self.losses = list({i: None for a, b, i in self._rough if a in varied and b in matters})
        self.shadowed = self._find_shadowed()

    @staticmethod
    def _reach(starts: list[Node], edges: dict[Node, list[Node]]) -> set[Node]:
        return set(graph.postorder(starts, lambda node: [*edges.get(node, ())]))

    def cell(self, access: Instr, at: int, held: Type) -> Node:
        return self.regions.location(access), held if key_of(access) is RAW else at

    def has_shadow(self, value: Value) -> bool:
        is_object = is_pointer(value) and is_collected(value.type) and value.type is not STR
        return is_object and self.regions(value) in self.shadowed

    def holder(self, access: Instr) -> Value | None:
        is_wild = access.attr.op is ops.LOAD and "wild" in self.regions(access.args[0]).traits
        return None if is_wild else holder_of(access)

    def shadowed_parts(self, access: Instr) -> list[tuple[int, Value]]:
        """The components of an access that its holder's shadow has a place for."""
        if self.holder(access) is None:
            return []
        targets = self.regions.location(access).targets
        return [
            (at, value)
            for at, value in parts_of(access)
            if (is_float(value.type) and self.cell(access, at, value.type) in self.active)
            or (is_collected(value.type) and at in targets and targets[at].root in self.shadowed)
        ]

    def _find_shadowed(self) -> set[Region]:
        holders: dict[Region, list[Region]] = defaultdict(list)
        for region in self.regions.all():
            for inner in region.inner():
                holders[inner].append(region)
        locations = {node[0] for node in self.active if isinstance(node, tuple)}
        own = [r for r in self.regions.all() if locations.intersection(r.locations.values())]
        return set(graph.postorder(own, lambda region: [*holders[region]]))

    def _flow(self, source: Node, target: Node) -> None:
        if not isinstance(source, Const):
            self._any_back[target].append(source)
            self._smooth[source].append(target)
            self._smooth_back[target].append(source)

    def _lose(self, source: Node, target: Node, instr: Instr) -> None:
        self._any_back[target].append(source)
        self._rough.append((source, target, instr))

    def _cells(self, regions: Iterable[Region]) -> set[Node]:
        accesses = (access for region in regions for access in self._accesses.get(region, ()))
        return {self.cell(i, at, value.type) for i in accesses for at, value in parts_of(i)}

    def _visit(self, instr: Instr) -> None:
        op, args = instr.op, instr.args
        if op in (READ, WRITE):
            self._access(instr)
        elif op is APPLY:
            self._apply(instr)
        elif op in (MARK, DERIVED):
            self._mark(instr, instr.attr.role)
        elif op is ops.SELECT:
            self._flow(args[1], instr)
            self._flow(args[2], instr)
        elif op is ops.OFFSET or op is RESULT:
            self._any_back[instr].append(args[0])
        elif op is ops.BITCAST and is_pointer(args[0]) and not is_pointer(instr):
            for cell in self._cells([self.regions(args[0])]):
                self._lose(cell, instr, instr)
        elif op.edges is None and op not in _NO_DATA and instr.type is not BOOL:
            for at, value in enumerate(args):
                if not is_float(value.type):
                    self._any_back[instr].append(value)
                elif not rules.is_known(instr):
                    self._lose(value, instr, instr)
                elif rules.varies_with(instr, at):
                    self._flow(value, instr)

    def _access(self, instr: Instr) -> None:
        if instr.op is READ:
            self._any_back[instr].append(instr.args[0])
        for at, value in parts_of(instr):
            cell = self.cell(instr, at, value.type)
            source, target = (cell, value) if instr.op is READ else (value, cell)
            if self.holder(instr) is None:
                self._lose(source, target, instr)
            else:
                self._flow(source, target)

    def _apply(self, instr: Instr) -> None:
        reach = reach_of(instr)
        if reach is Reach.NOTHING or symbol_of(instr) == "memset":  # see its stand-in
            return
        if outside_of(instr) == "constants":
            return
        pointed = (self.regions(value).reached() for value in instr.args if is_pointer(value))
        seen = [region for regions in pointed for region in regions]
        if reach is Reach.EVERYTHING:
            self._any_back[instr].append(_OUTSIDE)
            if instr.attr.op is ops.CALL:  # Python can find whatever came from it
                seen += [region for region in self.regions.all() if "given" in region.traits]
        # C may keep a number where nothing in sight reads it, as in a list of CPython's.
        for source in (*instr.args, *self._cells(seen), *((r, _OUTSIDE) for r in seen)):
            if instr.attr.op is ops.COPY_ITEMS:  # which is left whole only if they hold no floats
                self._any_back[instr].append(source)
            else:
                self._lose(source, instr, instr)
        if reach is Reach.EVERYTHING:  # it may keep a number for a later call. Text is for people.
            cells = self._cells(region for region in seen if STR not in region.types)
            for source in (*(value for value in instr.args if value.type is not STR), *cells):
                self._lose(source, _OUTSIDE, instr)
        written = written_regions(instr, self.regions)
        kept = [(region, _OUTSIDE) for region in written if reach is Reach.TARGET]
        for cell in (*self._cells(written), *kept):
            self._any_back[cell].append(instr)

    def _find_overwrites(self, instr: Instr) -> None:
        """A float that is changed as bytes, or by its address, would keep its old derivative."""
        if instr.op is APPLY and symbol_of(instr) in ("memmove", "memcpy"):
            address = instr.args[1]
        elif instr.op is WRITE and instr.attr.name in (None, "array") and not self.holder(instr):
            address = instr.args[0]
        else:
            return
        if not is_pointer(address):
            return
        is_wild = "wild" in self.regions(address).traits
        sources = self._reach([address], self._any_back) if is_wild else set()
        taken = (i.args[0] for i in sources if isinstance(i, Instr) and i.op is ops.BITCAST)
        for pointer in filter(is_pointer, (address, *taken)):
            for access in self._in_sight.get(self.regions.in_sight(pointer), ()):
                if access.attr.op is ops.LOAD and access.attr.name in (None, "array"):
                    cell = self.cell(access, 0, access.attr.type)
                    self._rough.append((cell, cell, instr))

    def _mark(self, instr: Instr, role: Role) -> None:
        args = instr.args
        if role in (Role.SOURCE, Role.RECEIVE):
            self._flow(args[0], instr)
            self._flow(_SOURCE if role is Role.SOURCE else self.regions(args[1]), instr)
        elif role in (Role.SINK, Role.SEND):
            self._flow(args[0], _SINK if role is Role.SINK else self.regions(args[1]))
        elif role in (Role.FORWARD_HOOK, Role.REVERSE_HOOK):
            self._flow(self.regions(args[0]), instr)
            self._flow(instr, self.regions(args[1]))
        elif role in (Role.GRAFT, Role.SMOOTH):
            self._flow(args[1], instr)
        elif role is Role.LOST:
            self._lose(args[0], instr, instr)
        elif role is Role.SHARED:
            reached = self.regions(instr).reached()
            for access in (i for region in reached for i in self._accesses.get(region, ())):
                for at, value in parts_of(access):
                    if is_float(value.type):
                        self._flow(_SOURCE, cell := self.cell(access, at, value.type))
                        self._flow(cell, _SINK)

    @functools.cached_property
    def _overlaps(self) -> Overlaps:
        return Overlaps(self.routines, self.regions)

    def _may_share_bytes(self, first: Instr, second: Instr) -> bool:
        """Accesses that name their kind of memory keep to it, as LLVM is told too."""
        if RAW not in (key_of(first), key_of(second)):
            return False
        names = {i.attr.name if i.attr.op is ops.LOAD else _memory_of(i) for i in (first, second)}
        if names == {"array"}:
            return "retyped" in self.regions(first.args[0]).traits
        return None in names or len(names) == 1

    def _find_puns(self, accesses: list[Instr], varied: set[Node]) -> None:
        """Follow the bits that are written as one type and read as another."""
        if not any(key_of(access) is RAW for access in accesses):
            return
        plain = [i for i in accesses if not isinstance(key_of(i), int)]
        cells = {i: [self.cell(i, at, value.type) for at, value in parts_of(i)] for i in plain}
        for write in (i for i in plain if i.op is WRITE):
            if is_clearing(write):
                continue
            for read in (i for i in plain if i.op is READ and cells[i][0] not in cells[write]):
                if not self._may_share_bytes(write, read):
                    continue
                involved = cells[write] + cells[read]
                if varied.isdisjoint(involved):
                    self._any_back[read] += cells[write]
                elif self._overlaps.between(write, read):
                    for cell in involved:
                        self._lose(cell, read, read)


def count_orders(activity: Activity) -> None:
    for routine in activity.routines:
        for block in routine.blocks:
            for mark in [i for i in block.instrs if i.op is DERIVED and i.attr.role is Role.ORDER]:
                if mark.args[1] in activity.varied:
                    for builder in inserting(routine, block, block.instrs.index(mark)):
                        mark.args[0] = exact(builder, "add", mark.args[0], 1)
