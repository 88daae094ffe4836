"""Where cached values lie on the tape, and the code that puts them there.

Each run of a level has a frame. A counted loop takes the frames of all its turns at once, and any
other links each to the one before. A frame holds the address of the frames of its loops and calls,
so the way back reads the tape without changing it.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Function, Instr, Value, integer
from unboxed.layouts.engine import align_up
from unboxed.layouts.heap import MEMORY
from unboxed.layouts.shadows import ANY, is_collected
from unboxed.layouts.target import CACHE_LINE
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.forms import READ, RESULT, WRITE, Access, Slot, beyond, exact, recast
from unboxed.passes.autodiff.job import Job
from unboxed.passes.autodiff.levels import Level, Loop
from unboxed.passes.autodiff.route import Route
from unboxed.types import NONE, POINTER, Type

#: An address on the tape, and its owner if the tape is to be differentiated in turn.
Link = list[Value]

_MOST_COLUMNS, _MOST_EMBEDDED = 8, 512
_PREVIOUS = "previous"
UP, DOWN = 1, -1


class Field(NamedTuple):
    offset: int
    size: int
    access: Access


@dataclass
class Shape:
    fields: dict[Hashable, Field] = field(default_factory=dict)
    #: Where the frames of each loop with a few, known turns lie inside this one.
    embedded: dict[Loop, int] = field(default_factory=dict)
    size: int = 0
    #: Whether each field of all the turns is stored together, so that the loop can be vectorised.
    in_columns: bool = False


class Frame(NamedTuple):
    shape: Shape
    link: Link
    #: In a counted loop, which turn this is and how many there are.
    turn: Value | None = None
    turns: Value | None = None

    def start(self, builder: Builder, offset: int, size: int) -> Value:
        if self.turn is None or self.turns is None:
            return beyond(builder, self.link[0], offset)
        if self.shape.in_columns:
            column = beyond(
                builder, self.link[0], offset and exact(builder, "mul", self.turns, offset)
            )
            return beyond(builder, column, exact(builder, "mul", self.turn, size))
        row = beyond(builder, self.link[0], exact(builder, "mul", self.turn, self.shape.size))
        return beyond(builder, row, offset)

    def _place(self, builder: Builder, key: Hashable) -> tuple[Access, Value, Value]:
        offset, size, access = self.shape.fields[key]
        return access, self.start(builder, offset, size), (*self.link, NOTHING)[1]

    def load(self, builder: Builder, key: Hashable, held: Type) -> Value:
        access, *place = self._place(builder, key)
        return recast(builder, builder.emit(READ, access.type, *place, attr=access), held)

    def store(self, builder: Builder, key: Hashable, value: Value) -> None:
        access, *place = self._place(builder, key)
        value = recast(builder, value, ANY) if access.type is ANY else value
        builder.emit(WRITE, NONE, *place, value, attr=access)

    def load_link(self, builder: Builder, key: Hashable) -> Link:
        if key in self.shape.embedded:
            return [self.start(builder, self.shape.embedded[key], 0), *self.link[1:]]
        return [self.load(builder, (key, at), part.type) for at, part in enumerate(self.link)]

    def store_link(self, builder: Builder, key: Hashable, link: Link) -> None:
        for at, part in enumerate(link):
            self.store(builder, (key, at), part)

    def previous(self, builder: Builder) -> Link:
        return self.load_link(builder, _PREVIOUS)


def link_types(job: Job) -> list[Type]:
    return [POINTER, MEMORY] if job.is_nested else [POINTER]


class Frames:
    """`framed` are the routines that have a frame, whose link is their last result."""

    def __init__(self, job: Job, route: Route, cached: set[Value], framed: set[Function]) -> None:
        self.job, self.route, self.framed = job, route, framed
        self.cached = sorted(cached, key=route.positions.__getitem__)
        self.shapes: dict[Level, Shape] = {}
        for level in route.top.all_levels():
            self.shapes[level] = self._shape(level)

    def _calls(self, level: Level) -> list[Instr]:
        instrs = (instr for block in level.blocks for instr in block.instrs)
        return [instr for instr in instrs if instr.op is ops.CALL and instr.attr in self.framed]

    def _shape(self, level: Level) -> Shape:
        shape = Shape()
        held: dict[Hashable, Type] = {
            v: v.type for v in self.cached if self.route.levels[v] is level
        }
        linked: list[Hashable] = [*self._calls(level)]
        for loop in level.loops.values():
            size = self.shapes[loop].size
            if size and isinstance(loop.turns, Const) and size * loop.turns.value <= _MOST_EMBEDDED:
                shape.embedded[loop] = shape.size
                shape.size += align_up(size * loop.turns.value, 8)
            elif size:
                linked.append(loop)
        if isinstance(level, Loop):
            is_plain = level.is_counted and not (linked or level.loops or self._is_scalar(level))
            shape.in_columns = is_plain and len(held) <= _MOST_COLUMNS
            linked += [_PREVIOUS] * (not level.is_counted and bool(held or linked or shape.size))
        held |= {(key, at): part for key in linked for at, part in enumerate(link_types(self.job))}
        sizes = {key: self.job.split.layouts.of(part).size for key, part in held.items()}
        for key in sorted(held, key=lambda key: -sizes[key]):
            stored = ANY if is_collected(held[key]) else held[key]
            shape.fields[key] = Field(
                shape.size, sizes[key], Access(ops.LOAD, Slot("tape"), stored)
            )
            shape.size += sizes[key]
        if not shape.in_columns:
            shape.size = align_up(shape.size, 8)
        return shape

    def _is_scalar(self, loop: Loop) -> bool:
        """Whether it visits a different object on each turn, which no vector can."""
        reads = (i for block in loop.blocks for i in block.instrs if i.op is READ)
        return any(i.attr.op is ops.GET and self.route.levels.get(i.args[0]) is loop for i in reads)

    def frame(self, level: Level, link: Link, turn: Value, turns: Value) -> Frame:
        is_counted = isinstance(level, Loop) and level.is_counted
        return Frame(self.shapes[level], link, *((turn, turns) if is_counted else ()))

    def record(self, tape: Value) -> None:
        """Make the routine fill its frames, and return the link to its own if it must."""
        routine, top = self.route.routine, self.route.top
        link = [forms.unused(held) for held in link_types(self.job)]
        if self.shapes[top].size:
            for builder in forms.inserting(routine, top.first, 0):
                link = self._take(builder, tape, integer(1), top)
                start = len(builder.block.instrs)
            self._fill(top, Frame(self.shapes[top], link), tape, start)
        if routine in self.framed:
            top.last.last.args += link

    def _take(self, builder: Builder, tape: Value, count: Value, level: Level) -> Link:
        link = self.job.use(builder, "take", tape, count, integer(self.shapes[level].size))
        return link[: len(link_types(self.job))]

    def fetch(self, builder: Builder, frame: Frame, way: int) -> None:
        """Have the cache fetch what will be used after a frame, going up the tape or down.
        For columns it is done before the loop, and for all of its turns."""
        size = frame.shape.size if self.job.has_checkpoints else 0
        if size and frame.shape.in_columns and frame.turns:
            total = exact(builder, "mul", frame.turns, size)
            self.job.use(builder, "fetch_frames", frame.link[0], total, integer(way))
        else:
            for offset in range(0, size, CACHE_LINE):
                line = frame.start(builder, offset, 0), integer(CACHE_LINE)
                self.job.use(builder, "fetch_frames", *line, integer(way))

    def _fill(self, level: Level, frame: Frame, tape: Value, start: int) -> None:
        """The frame exists from the instruction number `start` of the level's first block."""
        cached, calls = {v for v in self.cached if v in frame.shape.fields}, self._calls(level)
        early = level.header.params if isinstance(level, Loop) and level.is_counted else []
        for block in level.blocks:
            skipped = start if block is level.first else 0
            instrs, block.instrs = block.instrs[skipped:], block.instrs[:skipped]
            builder = Builder(self.route.routine, block)
            if block is level.first and not frame.shape.in_columns:
                self.fetch(builder, frame, UP)
            for value in (*(early if block is level.first else ()), *block.params, *instrs):
                block.instrs += [value] if isinstance(value, Instr) else []
                if value in cached:
                    frame.store(builder, value, value)
                    if is_collected(value.type):
                        self.job.hold(builder, tape, value)
                elif isinstance(value, Instr) and value in calls:
                    frame.store_link(builder, value, self.link_from(builder, value))
        for loop in level.loops.values():
            if self.shapes[loop].size:
                (self._fill_counted if loop.is_counted else self._fill_linked)(loop, frame, tape)

    def link_from(self, builder: Builder, call: Instr) -> Link:
        types = link_types(self.job)
        return [
            builder.emit(RESULT, held, call, attr=at) for at, held in enumerate(types, -len(types))
        ]

    def _fill_counted(self, loop: Loop, outer: Frame, tape: Value) -> None:
        for builder in forms.inserting(self.route.routine, loop.preheader, -1):
            if loop in outer.shape.embedded:
                link = outer.load_link(builder, loop)
            else:
                link = self._take(builder, tape, loop.turns, loop)
                outer.store_link(builder, loop, link)
            frame = self.frame(loop, link, loop.turn, loop.turns)
            if frame.shape.in_columns:
                self.fetch(builder, frame, UP)
        self._fill(loop, frame, tape, 0)

    def _fill_linked(self, loop: Loop, outer: Frame, tape: Value) -> None:
        def params(block: Block) -> Link:
            return list(map(block.add_param, link_types(self.job)))

        for builder in forms.inserting(self.route.routine, loop.header, 0):
            frame = Frame(self.shapes[loop], self._take(builder, tape, integer(1), loop))
            frame.store_link(builder, _PREVIOUS, params(loop.header))
            start = len(builder.block.instrs)
        loop.entering.args += map(forms.unused, link_types(self.job))
        loop.again.args += frame.link
        loop.leaving.args += frame.link
        for builder in forms.inserting(self.route.routine, loop.exit, 0):
            outer.store_link(builder, loop, params(loop.exit))
        self._fill(loop, frame, tape, start)
