"""Bounds a counter that runs from `starts[i]` to `starts[i + 1]`, as along a sparse matrix's row.

If the table never falls, each place is in the segment of just one turn. So two accesses that move
with such a counter are compared place by place, as others are turn by turn.
"""

from __future__ import annotations

from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Instr, Value
from unboxed.passes.parallel.ahead import Ahead
from unboxed.passes.parallel.bounds import Bounds
from unboxed.passes.parallel.footprints import all_of, array_around, has_items
from unboxed.passes.parallel.races import region_of
from unboxed.passes.parallel.repeats import is_word
from unboxed.passes.parallel.sources import Source
from unboxed.passes.parallel.spans import Span, Unknown
from unboxed.types import INT, Scalar


class Table(NamedTuple):
    """Turn `t` reads entry `base + row * t` and the next: an address, or a place in `items`."""

    items: Value | None
    entry: Scalar
    region: object
    base: Value
    row: Value
    first: Value
    last: Value
    #: Whether all that is so, and the entries exist.
    is_readable: Value


class _Scan(NamedTuple):
    clock: int
    never_falls: Value
    start: Value
    stop: Value


class Segments:
    def __init__(self, ahead: Ahead) -> None:
        self._ahead = ahead
        self.tables: dict[Table, _Scan] = {}
        #: A scan takes time in proportion to the turns, which only a write is worth.
        self.may_scan = True

    def between(self, bounds: Bounds, low: Source, high: Source) -> Span | None:
        """The span of a number that is at least `low` and is less than `high`."""
        ahead, spans = self._ahead, bounds.spans
        one, other = _read_for(low), _read_for(high)
        if not (one and other and (self.may_scan or self.tables)):
            return None
        table, following = _table_of(one, bounds), _table_of(other, bounds)
        if not (table and following) or table[:3] != following[:3]:
            return None
        are_neighbours = ahead.all(
            ahead.compare("eq", table.row, following.row),
            ahead.compare("eq", ahead.add(table.base, table.row), following.base),
        )
        table = table._replace(
            is_readable=ahead.all(table.is_readable, following.is_readable, are_neighbours)
        )
        if table not in self.tables:
            if not self.may_scan:
                return None
            self.tables[table] = self._scan(table, one)
        clock, never_falls, start, stop = self.tables[table]
        room = spans.gap(spans.exactly(stop), spans.exactly(start))
        is_known = ahead.all(never_falls, room.is_known)
        # If the scan has failed there must be two places, or all would seem to be in one turn.
        place = Unknown(
            ahead.choose(is_known, ahead.greatest(ahead.sub(room.high, 1), 0), 1), clock
        )
        return Span(start, spans.zero, is_known, {place: ahead.value(1)})

    def _scan(self, table: Table, read: Source) -> _Scan:
        ahead, instr = self._ahead, read.value
        assert isinstance(instr, Instr)

        def entry(turn: Value) -> Value:
            at = ahead.add(table.base, ahead.mul(table.row, turn))
            if table.items:
                found = ahead.emit(ops.GET_ITEM, table.entry, table.items, at)
            else:
                address = ahead.emit(ops.BITCAST, instr.args[0].type, at)
                found = ahead.emit(ops.LOAD, table.entry, address, NOTHING, attr=instr.attr)
            return ahead.emit(ops.CAST, INT, found)

        outcome = ahead.table([0, 0, 0])
        with ahead.when(table.is_readable):
            ahead.store(outcome, [1, entry(table.first), entry(ahead.add(table.last, 1))])
            with ahead.counting(table.first, table.last) as turn:
                with ahead.when(ahead.compare("gt", entry(turn), entry(ahead.add(turn, 1)))):
                    ahead.store(outcome, [0])
        never_falls, start, stop = (ahead.load(outcome, at) for at in range(3))
        return _Scan(len(self.tables) + 1, ahead.compare("ne", never_falls, 0), start, stop)


def _read_for(number: Source) -> Source | None:
    """The read of an int that a number is, perhaps widened."""
    source = number.traced()
    while source.op is ops.CAST and is_word(source.value.type):
        source = source.operand(0).traced()
    held = source.value.type
    is_whole = isinstance(held, Scalar) and held.kind in ("int", "uint")
    return source if is_whole and source.op in (ops.LOAD, ops.GET_ITEM) else None


def _table_of(read: Source, bounds: Bounds) -> Table | None:
    """With only the entry that is read, and not the one after it, known to be readable."""
    ahead, spans, instr, owner = bounds.ahead, bounds.spans, read.value, read.operand(0)
    assert isinstance(instr, Instr) and isinstance(instr.type, Scalar)
    if instr.op is ops.GET_ITEM:
        if (items := bounds.fixed(owner, owner.value.type)) is None:
            return None
        place, size = bounds.number(read.operand(1)), 1
        last = ahead.sub(ahead.emit(ops.LENGTH, INT, items), 1)
        low, high, exists = spans.zero, last, spans.true
    else:
        if owner.fact.may_be_own or (array := array_around(owner, ahead)) is None:
            return None
        items, place, size = None, bounds.number(owner, owner.value.type), instr.type.bits // 8
        low, high, is_known = spans.hull(all_of(array, spans))
        exists = ahead.all(is_known, has_items(array, ahead))
    if place is None or place.row is spans.zero:
        return None
    base, is_one = spans.only_value(spans.minus(place, Span(spans.zero, place.row, spans.true)))
    least, most, is_known = spans.hull(Span(base, place.row, is_one))
    is_inside = (
        ahead.compare("ge", least, low),
        ahead.compare("le", ahead.add(most, size - 1), high),
    )
    is_readable = ahead.all(exists, is_known, *is_inside)
    turns = spans.first, spans.last
    return Table(items, instr.type, region_of(instr), base, place.row, *turns, is_readable)
