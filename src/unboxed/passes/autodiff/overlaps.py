"""Whether two accesses to raw memory may touch the same bytes.

An array of records holds ints beside its floats, and a union holds them in the same place. So each
address is known by its distance from its owner's start, as a `Pattern`.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.nodes import Block, Const, Function, Instr, Value
from unboxed.passes.autodiff.forms import READ, WRITE
from unboxed.passes.autodiff.regions import Regions, flows, parts_of
from unboxed.types import INT, Pointer

_WIDEST = 1 << 16


class Pattern(NamedTuple):
    """The ints from `start` to `start + reach`, plus any multiple of `period`."""

    start: int
    period: int = 0
    reach: int = 0

    def plus(self, other: Pattern) -> Pattern:
        reach = min(self.reach + other.reach, _WIDEST)
        period = 1 if reach == _WIDEST else math.gcd(self.period, other.period)
        return Pattern(self.start + other.start, period, reach)

    def times(self, factor: int) -> Pattern:
        if abs(factor) > 8 and self.reach:  # a step over whole records, not over numbers
            return Pattern(factor * self.start, abs(factor))
        start = factor * (self.start + self.reach * (factor < 0))
        return Pattern(start, abs(factor) * self.period, abs(factor) * self.reach)

    def joined(self, other: Pattern) -> Pattern:
        period = math.gcd(self.period, other.period, self.start - other.start)
        return Pattern(self.start, period, max(self.reach, other.reach))


_ANY = Pattern(0, 1)


class Overlaps:
    def __init__(self, routines: list[Function], regions: Regions) -> None:
        self._sources: dict[Hashable, list[Hashable]] = defaultdict(list)
        steps: list[tuple[Hashable, Hashable, Pattern]] = []
        for source, target in flows(routines):
            self._sources[target].append(source)
            steps.append((source, target, Pattern(0)))
        self._ints: dict[Hashable, Pattern] = {}
        for block in (block for routine in routines for block in routine.blocks):
            self._bound_counter(block)
        for instr in (instr for routine in routines for instr in routine.instrs()):
            if instr.op is ops.OFFSET:
                steps.append((instr.args[0], instr, self._of_int(instr.args[1])))
            elif instr.op in (READ, WRITE):
                for at, value in parts_of(instr):
                    cell = regions.location(instr), at
                    source, target = (cell, value) if instr.op is READ else (value, cell)
                    steps.append((source, target, Pattern(0)))
            elif isinstance(instr.type, Pointer):
                steps += [(v, instr, Pattern(0)) for v in instr.args if isinstance(v.type, Pointer)]
        steps = [step for step in steps if _may_be_address(step[1])]
        targets = {target for _, target, _ in steps}
        self._addresses = {source: Pattern(0) for source, _, _ in steps if source not in targets}
        while any([self._follow(*step) for step in steps]):
            pass

    def _bound_counter(self, block: Block) -> None:
        """A loop over an array inside a record counts up to a constant, and so needs no check."""
        test = block.instrs[0]
        if (test.op, test.attr) == (ops.COMPARE, "lt") and block.last.args == [test]:
            counter, bound = test.args
            starts = [v.value for v in self._sources.get(counter, ()) if isinstance(v, Const)]
            if counter in block.params and isinstance(bound, Const) and starts == [0]:
                self._ints[counter] = Pattern(0, 0, max(bound.value - 1, 0))

    def _of_int(self, number: Hashable) -> Pattern:
        if isinstance(number, Const):
            return Pattern(number.value)
        if number not in self._ints:
            self._ints[number] = _ANY  # if it depends on itself
            if number in self._sources:
                patterns = map(self._of_int, self._sources[number])
                self._ints[number] = functools.reduce(Pattern.joined, patterns)
            elif isinstance(number, Instr) and number.type is INT and len(number.args) == 2:
                self._ints[number] = self._of_arithmetic(number)
        return self._ints[number]

    def _of_arithmetic(self, instr: Instr) -> Pattern:
        how = instr.attr if instr.op in (ops.EXACT, ops.CHECKED) else instr.op.name
        if how not in ("add", "sub", "mul", "index", "and"):
            return _ANY
        a, b = map(self._of_int, instr.args)
        if how in ("add", "sub"):
            return a.plus(b if how == "add" else b.times(-1))
        if how == "mul" and not (a.period or a.reach):
            a, b = b, a
        if b.period or b.reach or (how != "mul" and b.start < 0):
            return _ANY
        return a.times(b.start) if how == "mul" else Pattern(0, 0, b.start - (how == "index"))

    def _follow(self, source: Hashable, target: Hashable, by: Pattern) -> bool:
        if source not in self._addresses or isinstance(source, Const):
            return False
        before, found = self._addresses.get(target), self._addresses[source].plus(by)
        self._addresses[target] = before.joined(found) if before else found
        return self._addresses[target] != before

    def between(self, first: Instr, second: Instr) -> bool:
        if first.attr.op is not ops.LOAD or second.attr.op is not ops.LOAD:
            return True
        a, b = (self._addresses.get(access.args[0], _ANY) for access in (first, second))
        size, other = a.reach + _size(first), b.reach + _size(second)
        if period := math.gcd(a.period, b.period):
            return (b.start - a.start) % period < size or (a.start - b.start) % period < other
        return a.start < b.start + other and b.start < a.start + size


def _size(access: Instr) -> int:
    return max(getattr(access.attr.type, "bits", 64) // 8, 1)


def _may_be_address(node: Hashable) -> bool:
    return not isinstance(node, Value) or isinstance(node.type, Pointer)
