"""Writes the routine that walks another one back, applying the transpose of each linear step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value, integer
from unboxed.layouts.shadows import TAPE
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.forms import (
    APPLY,
    DEFER,
    READ,
    RESULT,
    SCALE,
    TANGENT,
    UNDO,
    WRITE,
    ZERO,
    Routine,
    exact,
)
from unboxed.passes.autodiff.frames import DOWN, Frame, Frames, Link, link_types
from unboxed.passes.autodiff.levels import Level, Loop
from unboxed.passes.autodiff.route import Retreat
from unboxed.types import BOOL, INT, NONE


class Backward(NamedTuple):
    """It takes the tape, the link to the frame, the parameters numbered in `needs`, and an adjoint
    for each result that is a tangent. It gives one for each parameter that is."""

    routine: Routine
    needs: list[int]
    #: The numbers of the parameters and of the results that are tangents.
    inputs: list[int]
    outputs: list[int]


@dataclass
class _Path:
    """What is known at one point of the way back."""

    block: Block
    adjoints: dict[Value, Value] = field(default_factory=dict)
    values: dict[Value, Value] = field(default_factory=dict)

    def at(self, block: Block) -> _Path:
        return _Path(block, dict(self.adjoints), dict(self.values))


class _Scope(NamedTuple):
    """A level that is being walked. `outside` is the point just before its loop is entered."""

    level: Level
    frame: Frame
    turn: Value
    outside: _Path | None


class Transposition:
    """`around(transposition, call, link, walk_back)` may do more at a call than walk it back."""

    def __init__(
        self,
        frames: Frames,
        backwards: dict[Function, Backward],
        around: Mapping[Instr, Callable[[Transposition, Link, Callable[[Link], None]], None]],
    ) -> None:
        self.frames, self.route, self.backwards, self.around = (
            frames,
            frames.route,
            backwards,
            around,
        )
        self.cached = set(frames.cached)
        self.results = forms.results_by_call(self.route.routine)
        self.own = backwards[self.route.routine]
        self.own.routine.blocks = [Block()]
        self.path = _Path(self.own.routine.entry)
        self.scopes: list[_Scope] = []

    @property
    def builder(self) -> Builder:
        return _PathBuilder(self.own.routine, self.path)

    def run(self) -> None:
        routine, top, entry = self.route.routine, self.route.top, self.path.block
        self.tape = entry.add_param(TAPE)
        link = list(map(entry.add_param, link_types(self.frames.job)))
        for at in self.own.needs:
            self.path.values[routine.params[at]] = entry.add_param(routine.params[at].type)
        for at in self.own.outputs:
            self._add(top.last.last.args[at], entry.add_param(TANGENT))
        self.scopes.append(_Scope(top, Frame(self.frames.shapes[top], link), ZERO, None))
        self._walk(top)
        self.builder.end(ops.RETURN, *(self._take(routine.params[at]) for at in self.own.inputs))

    def value(self, wanted: Value, depth: int = 0, path: _Path | None = None) -> Value:
        """A value as it was on the way forward. One from outside a loop is found outside it."""
        path, scope = path or self.path, self.scopes[-1 - depth]
        if isinstance(wanted, Const) or wanted in path.values:
            return path.values.get(wanted, wanted)
        if self.route.levels[wanted] is not scope.level:
            return self.value(wanted, depth + 1, scope.outside)
        builder, level = _PathBuilder(self.own.routine, path), scope.level
        if wanted in self.cached:
            found = scope.frame.load(builder, wanted, wanted.type)
        elif isinstance(wanted, Instr):
            args = [self.value(operand, depth, path) for operand in wanted.args]
            op = ops.EXACT if wanted.op is ops.CHECKED else wanted.op
            found = builder.emit(op, wanted.type, *args, attr=wanted.attr)
        else:
            assert isinstance(level, Loop)
            start = self.value(level.entering.args[level.header.params.index(wanted)], depth, path)
            found = exact(
                builder, "add", start, exact(builder, "mul", scope.turn, level.steps[wanted])
            )
        path.values[wanted] = found
        return found

    def _take(self, tangent: Value) -> Value:
        return self.path.adjoints.pop(tangent, ZERO)

    def _add(self, tangent: Value, adjoint: Value) -> None:
        if not isinstance(tangent, Const) and adjoint is not ZERO:
            self.path.adjoints[tangent] = self._sum(self._take(tangent), adjoint)

    def _sum(self, a: Value, b: Value) -> Value:
        return b if a is ZERO else self.builder.emit(ops.ADD, TANGENT, a, b, attr="fast")

    def _cross(self, edge: Edge) -> None:
        pairs = zip(edge.args, edge.target.params, strict=False)
        for tangent, adjoint in [(v, self._take(param)) for v, param in pairs if v.type is TANGENT]:
            self._add(tangent, adjoint)

    def _walk(self, level: Level) -> None:
        if not (frame := self.scopes[-1].frame).shape.in_columns:
            self.frames.fetch(self.builder, frame, DOWN)
        arrivals: dict[Block, list[_Path]] = defaultdict(list, {level.last: [self.path]})
        for block in filter(arrivals.__contains__, reversed(level.blocks)):
            self._meet(arrivals[block])
            for instr in filter(self.route.is_work, reversed(block.instrs)):
                self._transpose(instr)
            if loop := level.loops.get(block):
                if self.route.is_entered(loop):
                    self._loop(loop)
                arrivals[loop.preheader].append(self.path)
            elif block is not level.first:
                retreat = self.route.retreats[block]
                for (source, edge), path in zip(retreat.ways, self._part(retreat), strict=True):
                    self.path = path
                    self._cross(edge)
                    arrivals[source].append(path)

    def _part(self, retreat: Retreat) -> list[_Path]:
        paths = []
        for number in range(len(retreat.ways) - 1):
            assert retreat.choice
            choice = self.value(retreat.choice)
            if choice.type is not BOOL:
                choice = self.builder.compare("eq", choice, Const(choice.type, number))
            taken, self.path = map(self.path.at, self.builder.fork(choice))
            paths.append(taken)
        return [*paths, self.path]

    def _meet(self, paths: list[_Path]) -> None:
        self.path = first = paths[0]
        if len(paths) == 1:
            return
        shared = {k: v for k, v in first.values.items() if all(p.values.get(k) is v for p in paths)}
        merged, edges = _Path(self.builder.new_block(), {}, shared), []
        for path in paths:
            edges.append(Edge(merged.block))
            Builder(self.own.routine, path.block).end(ops.JUMP, edges=(edges[-1],))
        for tangent in {tangent: None for path in paths for tangent in path.adjoints}:
            merged.adjoints[tangent] = merged.block.add_param(TANGENT)
            for path, edge in zip(paths, edges, strict=True):
                edge.args.append(path.adjoints.get(tangent, ZERO))
        self.path = merged

    def _loop(self, loop: Loop) -> None:
        self._cross(loop.leaving)
        outside, turns = self.path, self.value(loop.turns)
        has_frames = bool(self.frames.shapes[loop].size)
        link = self.scopes[-1].frame.load_link(self.builder, loop) if has_frames else []
        if self.frames.shapes[loop].in_columns:
            self.frames.fetch(self.builder, self.frames.frame(loop, link, turns, turns), DOWN)
        last = exact(self.builder, "sub", turns, 1)
        blocks = loop.all_blocks()
        used = {v: None for b in blocks for i in b.instrs for v in i.operands if v.type is TANGENT}
        used |= {param: None for param in loop.header.params if param.type is TANGENT}
        own = {value for block in blocks for value in (*block.params, *block.instrs)}
        own -= {*loop.header.params, *loop.leaving.args}
        carried = [v for v in used if v not in own and not isinstance(v, Const)]

        header = self.builder.new_block()
        done = header.add_param(INT)
        linked = [] if loop.is_counted else [header.add_param(part.type) for part in link]
        adjoints = {tangent: header.add_param(TANGENT) for tangent in carried}
        start = [
            integer(0),
            *link[: len(linked)],
            *(outside.adjoints.get(v, ZERO) for v in carried),
        ]
        builder = Builder(self.own.routine, header, loop.header.last.site)
        body, after = builder.fork(builder.compare("lt", done, turns))

        self.path = _Path(body, dict(adjoints))
        turn = exact(self.builder, "sub", last, done)
        frame = self.frames.frame(loop, linked or link, turn, turns)
        self.scopes.append(_Scope(loop, frame, turn, outside))
        self._cross(loop.again)
        self._walk(loop)
        self.scopes.pop()
        previous = frame.previous(self.builder) if linked else []
        onward = [exact(self.builder, "add", done, 1), *previous, *map(self._take, carried)]
        self.builder.jump(header, onward)

        Builder(self.own.routine, outside.block).jump(header, start)
        self.path = outside.at(after)
        self.path.adjoints |= adjoints
        self._cross(loop.entering)

    def _transpose(self, instr: Instr) -> None:
        op, args = instr.op, instr.args
        if op is ops.CALL:
            self._call(instr)
        elif op in (UNDO, DEFER):
            values = list(map(self.value, args))
            self.builder.emit(WRITE if op is UNDO else APPLY, NONE, *values, attr=instr.attr)
        elif op is WRITE:
            place = list(map(self.value, args[:-1]))
            self._add(args[-1], self.builder.emit(READ, TANGENT, *place, attr=instr.attr))
            self.builder.emit(WRITE, NONE, *place, ZERO, attr=instr.attr)
        elif op is not RESULT and (adjoint := self._take(instr)) is not ZERO:
            self._spread(instr, adjoint)

    def _spread(self, instr: Instr, adjoint: Value) -> None:
        op, args = instr.op, instr.args
        if op is READ:
            place = list(map(self.value, args))
            total = self._sum(self.builder.emit(READ, TANGENT, *place, attr=instr.attr), adjoint)
            self.builder.emit(WRITE, NONE, *place, total, attr=instr.attr)
        elif op is SCALE:
            factor = self.value(args[1])
            self._add(args[0], self.builder.emit(SCALE, TANGENT, adjoint, factor))
        elif op is ops.SELECT:
            condition = self.value(args[0])
            self._add(args[1], self.builder.emit(op, TANGENT, condition, adjoint, ZERO))
            self._add(args[2], self.builder.emit(op, TANGENT, condition, ZERO, adjoint))
        else:
            signed = self.builder.emit(op, TANGENT, adjoint) if op is ops.NEG else adjoint
            for term in args:
                self._add(term, signed)

    def _call(self, call: Instr) -> None:
        callee, frame = self.backwards[call.attr], self.scopes[-1].frame
        link = [forms.unused(held) for held in link_types(self.frames.job)]
        if call.attr in self.frames.framed:
            link = frame.load_link(self.builder, call)
        given = [self.value(call.args[at]) for at in callee.needs]
        results = self.results.get(call, {})
        given += [self._take(results.get(at, ZERO)) for at in callee.outputs]

        def walk_back(link: Link) -> None:
            adjoints = forms.call(self.builder, callee.routine, self.tape, *link, *given)
            for at, adjoint in zip(callee.inputs, adjoints, strict=True):
                self._add(call.args[at], adjoint)

        if call in self.around:
            self.around[call](self, link, walk_back)
        else:
            walk_back(link)


class _PathBuilder(Builder):
    """Emits at the end of a path, and moves the path when it moves."""

    def __init__(self, function: Function, path: _Path) -> None:
        self.function, self.site, self._path = function, None, path

    @property
    def block(self) -> Block:
        return self._path.block

    @block.setter
    def block(self, block: Block) -> None:
        self._path.block = block
