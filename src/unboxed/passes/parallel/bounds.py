"""Works out, before a parallel loop, the values that one access is going to compute in it.

A counter is bounded by the tests on the way to the access, and a choice by those of its ways that
some turn can take.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Instr, Value
from unboxed.passes.guards import operation
from unboxed.passes.loops import OPPOSITE
from unboxed.passes.parallel.ahead import Ahead
from unboxed.passes.parallel.facts import Turn
from unboxed.passes.parallel.limits import Limit, induction, limits_at, limits_from, limits_on
from unboxed.passes.parallel.repeats import Repeats, is_word
from unboxed.passes.parallel.sharing import Frame
from unboxed.passes.parallel.sources import Source
from unboxed.passes.parallel.spans import Span, Spans
from unboxed.passes.parallel.uses import Trail
from unboxed.types import BOOL, INT, Pointer, Scalar, Type

_DEEPEST = 60
#: No sequence is longer.
LONGEST = 1 << 48
_ARITHMETIC = "cast bitcast neg add offset sub mul div rem shl shr and xor index".split()


class Way(NamedTuple):
    """One of the values that a choice may take, what holds if it does, and whether it can."""

    source: Source
    limits: list[Limit]
    is_possible: Value


class Bounds:
    def __init__(
        self,
        ahead: Ahead,
        trail: Trail,
        is_written: Callable[[Instr], bool],
        in_segment: Callable[[Bounds, Source, Source], Span | None],
    ) -> None:
        """`in_segment` bounds a number that lies between two others which are read from memory."""
        self.ahead, self._trail, self._in_segment = ahead, trail, in_segment
        self.fixed = Repeats(ahead, is_written, self._only_value).fixed
        self._limits = [limit for step in trail for limit in limits_at(*step)]
        self._numbers: dict[Source, Span | None] = {}
        self._reached: dict[object, Value] = {}
        self._depth = 0
        job = ahead.job
        start, step, self._turns = (
            ahead.fetch(job, path) or NOTHING
            for path in (("_span", "start"), ("_span", "step"), ("_turns",))
        )
        self.spans = Spans(ahead, ahead.value(0), ahead.sub(self._turns, 1))
        self._item = Span(start, step, self.spans.true)
        self._narrow_turns()

    def _narrow_turns(self) -> None:
        """Under a test such as `i > 0`, only some turns count."""
        ahead, spans, item = self.ahead, self.spans, self._item
        first, last, is_unit = spans.first, spans.last, ahead.compare("eq", item.row, 1)
        for low, high, gap in self._limits:
            for own, other in ((low, high), (high, low)):
                if own.frame.is_item(own.value) and other.fact.turn is Turn.FIXED:
                    if (limit := self.number(other)) is not None:
                        least, most, is_known = spans.gap(limit, spans.exactly(item.base))
                        applies = ahead.all(is_known, is_unit)
                        if own is low:
                            bound = ahead.least(last, ahead.sub(most, gap))
                            last = ahead.choose(applies, bound, last)
                        else:
                            bound = ahead.greatest(first, ahead.add(least, gap))
                            first = ahead.choose(applies, bound, first)
        spans.first, spans.last = first, last

    def is_reached(self) -> Value:
        """False if no turn comes to the access."""
        return self.ahead.all(*(self._can_go(f, f.function.entry, b) for f, b in self._trail))

    def number(self, given: Source, held: Type = INT) -> Span | None:
        """Of an int, or of an address, which has the type `held`."""
        source = given.traced()
        if source not in self._numbers and self._depth < _DEEPEST:
            self._numbers[source] = None  # in case it is bounded by something that it bounds
            self._depth += 1
            self._numbers[source] = self._span_of(source, held) or self._limited(source)
            self._depth -= 1
        return self._numbers.get(source)

    def _only_value(self, source: Source) -> Value | None:
        if (span := self.number(source)) is None:
            return None
        value, is_one = self.spans.only_value(span)
        self.ahead.require(is_one)
        return value

    def _operand(self, source: Source, at: int, held: Type) -> Span | None:
        """The span of an address covers only shared memory, which is too little to compute with."""
        operand = source.operand(at)
        return None if operand.fact.may_be_own else self.number(operand, held)

    def _span_of(self, source: Source, held: Type) -> Span | None:
        frame, value, spans = source.frame, source.value, self.spans
        if frame.is_item(value):
            return self._item
        if value in frame.shape.items:
            return self._inner_item(frame)
        if ways := self._ways(source, held):
            return self._joined(ways, held)
        if (same := self.fixed(source, held) if is_word(held) else None) is not None:
            op = ops.BITCAST if isinstance(held, Pointer) else ops.CAST
            return spans.exactly(self.ahead.emit(op, INT, same))
        is_computed = isinstance(value, Instr) and not source.fields
        return self._computed(source, value) if is_computed else None  # type: ignore[arg-type]

    def _inner_item(self, frame: Frame | None) -> Span | None:
        """That of a `prange` inside this one."""
        while frame and not frame.runs_a_share:
            frame = frame.caller
        if frame is None:
            return None
        span = Source(frame, frame.function.params[-1], ("_span",))
        start, stop, step = (self.number(span.part(name)) for name in ("start", "stop", "step"))
        if start is None or stop is None or step is None:
            return None
        steps, length = self.spans.hull(step), self.spans.gap(stop, start)
        run = self.spans.plus(start, self.spans.between(0, self.ahead.sub(length.high, 1)))
        is_rising = self.ahead.compare("gt", steps.low, 0)
        return self.spans.given(run, length.is_known, steps.is_known, is_rising)

    def _computed(self, source: Source, instr: Instr) -> Span | None:
        spans, ahead = self.spans, self.ahead
        if not instr.args or not all(is_word(arg.type) for arg in instr.args):
            return None
        if instr.op not in (ops.CAST, ops.BITCAST, ops.NEG) and len(instr.args) != 2:
            return None
        how = operation(instr)
        if how not in _ARITHMETIC:
            return None
        if how == "offset":
            a, b = (self.number(source.operand(at), instr.args[at].type) for at in (0, 1))
        else:
            a, b = (self._operand(source, at, instr.args[at].type) for at in (0, -1))
        constant = instr.args[-1].value if isinstance(instr.args[-1], Const) else -1
        match how:
            case "index":
                length = spans.otherwise(b, spans.exactly(LONGEST))
                return length and spans.position(a, length)
            case "and" if constant >= 0:
                size = spans.exactly(min(constant + 1, LONGEST << 8))
                return self._remainder(a if constant & (constant + 1) == 0 else None, size)
            case "rem" if b and isinstance(instr.type, Scalar) and instr.type.kind == "uint":
                return self._remainder(a, b)
        if a is None or b is None:
            return None
        match how:
            case "cast" | "bitcast":
                return a
            case "neg":
                return spans.minus(spans.exactly(0), a)
            case "add" | "offset":
                return spans.plus(a, b)
            case "sub":
                return spans.minus(a, b)
            case "mul":
                return spans.times(a, b)
            case "div":
                return spans.quotient(a, b)
            case "rem":
                hull = spans.hull(a)
                is_natural = ahead.compare("ge", hull.low, 0)
                return spans.given(self._remainder(a, b), hull.is_known, is_natural)
            case "shl" if 0 <= constant < 63:
                return spans.times(a, spans.exactly(1 << constant))
            case "shr" if 0 <= constant <= 63:
                return spans.quotient(a, spans.exactly(1 << min(constant, 62)))
            case "xor":  # as a division does with the sign of its operand
                sign, is_one = spans.only_value(b)
                return spans.given(a, is_one, ahead.compare("eq", sign, 0))
        return None

    def _remainder(self, span: Span | None, divisor: Span) -> Span:
        spans, limit = self.spans, self.spans.hull(divisor)
        anywhere = spans.given(
            spans.position(None, divisor), self.ahead.compare("gt", limit.low, 0)
        )
        if span is None or span.row is spans.zero:
            return anywhere
        rest = spans.remainder(span, divisor)
        limits = spans.zero, self.ahead.sub(limit.high, 1)
        return replace(spans.choose(rest.is_known, rest, anywhere), limits=limits)

    def _limited(self, source: Source) -> Span | None:
        """A number that is known only by where it starts, or by what it has been compared with."""
        if source.fields or source.value.type is not INT:
            return None
        lows = [(low, gap) for low, high, gap in self._limits if high == source]
        highs = [(high, gap) for low, high, gap in self._limits if low == source]
        start, step = induction(source)
        if start:
            (lows if step > 0 else highs).insert(0, (start, 0))
        spans, ahead = self.spans, self.ahead
        lowers, uppers = (
            [(span, gap) for limit, gap in limits if (span := self.number(limit))]
            for limits in (lows, highs)
        )
        if not lowers or not uppers:
            ends = ((low, high) for low, _ in lows for high, gap in highs if gap)
            return next(filter(None, (self._in_segment(self, *pair) for pair in ends)), None)
        lowest = spans.plus(lowers[0][0], spans.exactly(lowers[0][1]))
        length = high = ahead.value(LONGEST)
        is_known = []
        for upper, gap in uppers:
            room, end = spans.gap(upper, lowest), spans.hull(upper).high
            length = ahead.least(
                length, ahead.choose(room.is_known, ahead.sub(room.high, gap), LONGEST)
            )
            high = ahead.choose(room.is_known, ahead.least(high, ahead.sub(end, gap)), high)
            is_known.append(room.is_known)
        is_stepped = step > 0 and lowers[0][0] is self.number(lows[0][0])
        run = spans.plus(lowest, spans.between(0, length, step if is_stepped else 1))
        is_short = ahead.compare("lt", ahead.greatest(length, high), LONGEST)
        limits = spans.hull(lowest).low, high
        return replace(spans.given(run, ahead.any(*is_known), is_short), limits=limits)

    def _ways(self, source: Source, held: Type) -> list[Way]:
        """The values that a choice is between. Memory of the turn's own is left out."""
        frame, value, ways = source.frame, source.value, []
        if isinstance(value, Instr) and value.op is ops.SELECT and value.args[0].type is BOOL:
            for outcome, given in zip((True, False), value.args[1:], strict=True):
                test = source.operand(0)
                limits, can = list(limits_from(test, outcome)), self._can_be(test, outcome)
                ways.append(Way(source._replace(value=given), limits, can))
        elif isinstance(value, Instr) and value.op is ops.INTRINSIC and not source.fields:
            if value.attr in ("smin", "smax") and value.type is INT:
                a, b = source.operand(0).traced(), source.operand(1).traced()
                for own, other in ((a, b), (b, a)):
                    limit = Limit(own, other, 0) if value.attr == "smin" else Limit(other, own, 0)
                    can = self._can_compare("le", *map(self.number, limit[:2]))
                    ways.append(Way(own, [limit], can))
        elif value not in frame.shape.carried and (block := frame.shape.homes.get(value)):
            top = frame.shape.dominators.parent[block]
            for before, edge in frame.shape.edges[block]:
                limits = [*limits_on(frame, before, edge), *limits_at(frame, before)]
                can = self.ahead.all(
                    self._can_go(frame, top, before), self._can_take(frame, before, edge)
                )
                given = edge.args[block.params.index(value)]
                ways.append(Way(source._replace(value=given), limits, can))
        is_shared = source.fact.is_shared and isinstance(held, Pointer)
        return [way for way in ways if way.source.fact.is_shared or not is_shared]

    def _joined(self, ways: Sequence[Way], held: Type) -> Span | None:
        """The first of them that is possible, and how far the others may be from that."""
        ahead, spans = self.ahead, self.spans
        found = [(way, self.number(way.source, held)) for way in ways]
        known = [(way, span) for way, span in found if span is not None]
        if not known:
            return None
        known.sort(key=lambda pair: pair[1].row is spans.zero)
        chosen = known[-1][1]
        for way, span in known[-2::-1]:
            chosen = spans.choose(way.is_possible, span, chosen)
        holds = [ahead.negated(way.is_possible) for way, span in found if span is None]
        if len(known) == 1:
            return spans.given(chosen, *holds)
        ends = []
        for way, span in known:
            near, far = (self._refined(way, span, base) for base in (chosen, spans.exactly(0)))
            holds.append(ahead.any(ahead.negated(way.is_possible), near[2]))
            extremes = zip((*near[:2], *far[:2]), (1, -1) * 2, strict=True)
            ends.append([ahead.choose(way.is_possible, e, sign << 60) for e, sign in extremes])
        low, high, least, most = (
            functools.reduce(pick, column)
            for pick, column in zip(
                (ahead.least, ahead.greatest) * 2, zip(*ends, strict=True), strict=True
            )
        )
        is_empty = ahead.compare("gt", low, high)
        around = spans.between(ahead.choose(is_empty, 0, low), ahead.choose(is_empty, 0, high))
        return replace(spans.given(spans.plus(chosen, around), *holds), limits=(least, most))

    def _refined(self, way: Way, span: Span, base: Span) -> tuple[Value, Value, Value]:
        """The hull of a way's distance from `base`."""
        ahead, own = self.ahead, way.source.traced()
        low, high, is_known = self.spans.gap(span, base)
        for lower, upper, gap in way.limits:
            if own in (lower, upper) and (other := self.number(upper if own == lower else lower)):
                limit = self.spans.gap(other, base)
                if own == lower:
                    bound = ahead.least(high, ahead.sub(limit.high, gap))
                    high = ahead.choose(limit.is_known, bound, high)
                else:
                    bound = ahead.greatest(low, ahead.add(limit.low, gap))
                    low = ahead.choose(limit.is_known, bound, low)
        return low, high, is_known

    def _can_go(self, frame: Frame, top: Block, block: Block) -> Value:
        """False if no turn goes from one block to another that it dominates."""
        if block is top:
            return self.spans.true
        if (frame, top, block) not in self._reached:
            self._reached[frame, top, block] = self.spans.true
            dominators, ahead = frame.shape.dominators, self.ahead
            self._reached[frame, top, block] = ahead.any(
                *(
                    ahead.all(self._can_go(frame, top, before), self._can_take(frame, before, edge))
                    for before, edge in frame.shape.edges[block]
                    if not dominators.dominates(block, before)
                )
            )
        return self._reached[frame, top, block]

    def _can_take(self, frame: Frame, block: Block, edge: Edge) -> Value:
        if block.last.op is not ops.BRANCH:
            return self.spans.true
        return self._can_be(Source(frame, block.last.args[0]), edge is block.last.edges[0])

    def _can_be(self, given: Source, outcome: bool) -> Value:
        ahead, test = self.ahead, given.traced()
        instr = test.value
        if isinstance(instr, Instr) and not test.fields:
            if instr.op is ops.XOR and isinstance(instr.args[1], Const):
                return self._can_be(test.operand(0), outcome != instr.args[1].value)
            if instr.op in (ops.AND, ops.OR):
                both = ahead.all if (instr.op is ops.AND) == outcome else ahead.any
                return both(*(self._can_be(test.operand(at), outcome) for at in (0, 1)))
            held = instr.args[0].type if instr.op is ops.COMPARE else None
            if held is INT or isinstance(held, Pointer):
                a, b = (self._operand(test, at, held) for at in (0, 1))
                return self._can_compare(instr.attr if outcome else OPPOSITE[instr.attr], a, b)
        if (value := self.fixed(test, BOOL)) is None:
            return self.spans.true
        return value if outcome else ahead.negated(value)

    def _can_compare(self, how: str, a: Span | None, b: Span | None) -> Value:
        if a is None or b is None:
            return self.spans.true
        ahead, (low, high, is_known) = self.ahead, self.spans.gap(a, b)
        if how == "eq":
            can = ahead.all(ahead.compare("le", low, 0), ahead.compare("ge", high, 0))
        else:
            can = ahead.any(ahead.compare(how, low, 0), ahead.compare(how, high, 0))
        return ahead.any(ahead.negated(is_known), can)
