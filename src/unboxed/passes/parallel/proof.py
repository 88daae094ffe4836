"""Shows, as a parallel loop starts, that no turn will write what another one uses.

A use of one array or object gets a *reach*: where it lies, in terms of the turn. A use of whichever
object a list holds makes a *claim* on each that it could be. `runtime.overlaps` compares them.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from unboxed.ir.nodes import Site, Value
from unboxed.layouts.engine import Layouts
from unboxed.passes.parallel import footprints
from unboxed.passes.parallel.ahead import Ahead
from unboxed.passes.parallel.bounds import LONGEST, Bounds
from unboxed.passes.parallel.claims import Claims, Level, claims_meet
from unboxed.passes.parallel.facts import Path, is_whole
from unboxed.passes.parallel.races import FROM_THE_END, NUMBERS, region_of, size_of
from unboxed.passes.parallel.reaches import MOST_TERMS, Reach
from unboxed.passes.parallel.segments import Segments, Table
from unboxed.passes.parallel.sharing import Frame
from unboxed.passes.parallel.sources import Source
from unboxed.passes.parallel.spans import Span, Spans
from unboxed.passes.parallel.uses import Use
from unboxed.types import INT
from unboxed.types.classes import annotations_of

_MOST_USES = 1000
_NO_TURN = -1  # as a clock, which no write keeps
_NO_END = 1 << 62
_UNTRACEABLE = "it is not clear which memory is used here, and the loop writes to some like it"
_TOO_DEAR = "telling these objects apart would take longer than the loop does"


class Doubt(Exception):
    """Why a loop stays on one thread, and where."""

    def __init__(self, reason: str, site: Site | None) -> None:
        self.reason, self.site = reason, site


class _Reach(NamedTuple):
    """As in `Reach`. `alike` is what every turn stores, if that is always the same."""

    is_write: bool
    alike: Value | None
    alike_size: int
    owner: Value
    clock: int
    first: Value
    last: Value
    base: Value
    row: Value
    terms: tuple[tuple[Value, Value], ...]


@dataclass
class _Region:
    reaches: set[_Reach] = field(default_factory=set)
    #: The start and end of each of those, and the claims, with whether they are written.
    hulls: dict[tuple[Value, Value], bool] = field(default_factory=dict)
    claims: dict[Claims, bool] = field(default_factory=dict)
    #: The items that the claims use of each sequence.
    items: set[_Reach] = field(default_factory=set)


def prove(found: Iterator[Use], ahead: Ahead, layouts: Layouts, is_long: bool) -> None:
    """Emit the tests. `is_long` says that a turn takes longer than a claim does."""
    uses = list(itertools.islice(found, _MOST_USES + 1))
    if len(uses) > _MOST_USES:
        raise Doubt("it uses what it writes in too many places", uses[-1].access.site)
    proof = _Proof(uses, ahead, layouts, is_long)
    proof.scan_segments()
    for use in uses:
        proof.add(use)
    proof.compare()


class _Proof:
    def __init__(self, uses: Sequence[Use], ahead: Ahead, layouts: Layouts, is_long: bool) -> None:
        self._uses, self._ahead, self._layouts, self._is_long = uses, ahead, layouts, is_long
        self._regions = regions = {use.region: _Region() for use in uses}
        self._order: dict[_Reach, int] = {}
        self._segments = segments = Segments(ahead)
        self._bounds = functools.cache(
            lambda trail: Bounds(ahead, trail, lambda r: region_of(r) in regions, segments.between)
        )
        self._footprint = functools.cache(self._find_footprint)

    def scan_segments(self) -> None:
        """Those that the places of writes depend on."""
        for use in self._uses:
            if use.is_write and not _rare_frames(use):
                self._footprint(use)
        self._segments.may_scan = False
        for table in self._segments.tables:
            if table.region in self._regions:
                self._keep_unwritten(table)

    def _keep_unwritten(self, table: Table) -> None:
        """Not even by the turn that reads an entry, since the scan would be out of date."""
        ahead = self._ahead
        owner = ahead.address(table.items) if table.items else ahead.value(0)
        terms = () if table.items else ((ahead.value(1), ahead.value(table.entry.bits // 8 - 1)),)
        turns = table.first, ahead.choose(table.is_readable, ahead.add(table.last, 1), -1)
        reach = _Reach(False, None, 0, owner, _NO_TURN, *turns, table.base, table.row, terms)
        self._order.setdefault(reach, len(self._order))
        self._regions[table.region].reaches.add(reach)

    def _find_footprint(self, use: Use) -> tuple[Value | None, Span | None]:
        """The object, which is zero for raw memory, and the place in it."""
        ahead, bounds = self._ahead, self._bounds(use.trail)
        if use.region is NUMBERS:
            return ahead.value(0), footprints.bytes_of(use, bounds, self._layouts)
        whole, spans = bounds.fixed(use.target, use.target.value.type), bounds.spans
        items = spans.otherwise(footprints.items_of(use, bounds), spans.between(0, LONGEST))
        return whole and ahead.address(whole), items

    def add(self, use: Use) -> None:
        ahead, bounds, region = self._ahead, self._bounds(use.trail), self._regions[use.region]
        spans, path = bounds.spans, use.target.fact.path
        rare = _rare_frames(use)
        if rare and (use.is_write or self._is_written(path)):
            return self._rule_out_negative(Source(rare[0], rare[0].function.params[1]), use)
        owner, span = self._footprint(use)
        if owner and span:
            region.reaches.add(self._reach(use, owner, span))
            low, high, is_known = spans.hull(
                span if use.region is NUMBERS else spans.exactly(owner)
            )
            hull = (
                ahead.choose(is_known, low, 0),
                ahead.choose(is_known, ahead.add(high, 1), _NO_END),
            )
            region.hulls[hull] = region.hulls.get(hull, False) or use.is_write
        elif is_whole(path) and None in path:
            claims = self._claims(use, bounds)
            region.claims[claims] = region.claims.get(claims, False) or use.is_write
            if span:
                region.items.add(self._reach(use, ahead.value(0), span))
        elif not footprints.is_outside(use):
            if (is_reached := bounds.is_reached()) is spans.true:
                raise Doubt(_UNTRACEABLE, use.access.site)
            ahead.require(ahead.negated(is_reached))

    def _is_written(self, path: Path) -> bool:
        return any(use.is_write and use.target.fact.path == path for use in self._uses)

    def _rule_out_negative(self, start: Source, use: Use) -> None:
        """Unless its start is negative, such a function only raises."""
        ahead, bounds = self._ahead, self._bounds(use.trail)
        if (span := bounds.number(start)) is None:
            raise Doubt(_UNTRACEABLE, use.access.site)
        low, _, is_known = bounds.spans.hull(span)
        ahead.require(ahead.all(is_known, ahead.compare("ge", low, 0)))

    def _reach(self, use: Use, owner: Value, span: Span) -> _Reach:
        ahead, bounds = self._ahead, self._bounds(use.trail)
        is_reached = bounds.is_reached()
        ahead.require(ahead.any(span.is_known, ahead.negated(is_reached)))
        clock, first, last, row = 0, bounds.spans.first, bounds.spans.last, span.row
        steps = dict(span.steps)
        if row is bounds.spans.zero and (place := next((u for u in steps if u.clock), None)):
            clock, first, last, row = place.clock, ahead.value(0), place.most, steps.pop(place)
        terms = tuple((step, unknown.most) for unknown, step in steps.items())
        if len(terms) > MOST_TERMS:
            raise Doubt("the place that is used here is too intricate", use.access.site)
        turns, alike = (first, ahead.choose(is_reached, last, -1)), _alike(use, bounds)
        size = size_of(use.access.instr, self._layouts) if alike else 0
        reach = _Reach(use.is_write, alike, size, owner, clock, *turns, span.base, row, terms)
        self._order.setdefault(reach, len(self._order))
        return reach

    def _claims(self, use: Use, bounds: Bounds) -> Claims:
        path, site, spans = use.target.fact.path, use.access.site, bounds.spans
        indexes = footprints.indexes_of(use, bounds)
        is_opaque = use.region is NUMBERS and path[-1] != "_data"
        if is_opaque or len(indexes) != path.count(None) or self._may_be_replaced(use):
            raise Doubt(_UNTRACEABLE, site)
        varying = [span for span in indexes if span is None or not spans.is_fixed(span)]
        if not self._is_long or (use.is_write and len(varying) > 1):
            raise Doubt(_TOO_DEAR, site)
        way = path[:-1] if use.region is NUMBERS else path
        return Claims(way, tuple(self._level(span, spans) for span in indexes))

    def _may_be_replaced(self, use: Use) -> bool:
        """Whether the loop may store something shared on the way to what it uses."""
        path = use.target.fact.path
        for other in self._uses:
            stored, way = other.stored, (*other.target.fact.path, None)
            if stored and other.region not in (NUMBERS, use.region) and path[: len(way)] == way:
                if stored.fact.has_shared or path[len(way) :] not in ((), ("_items",), ("_data",)):
                    return True
        return False

    def _level(self, index: Span | None, spans: Spans) -> Level:
        span = spans.otherwise(index, spans.between(0, LONGEST))
        assert span is not None
        low, high, is_known = spans.hull(span)
        least, most, is_near = spans.hull(spans.minus(span, Span(spans.zero, span.row, spans.true)))
        self._ahead.require(self._ahead.all(is_known, is_near))
        return Level(low, high, least, span.row, self._ahead.sub(most, least))

    def compare(self) -> None:
        ahead, done = self._ahead, list[_Region]()
        for region in self._regions.values():
            if region in done:  # as for several fields of the same objects
                continue
            done.append(region)
            if any(reach.is_write for reach in region.reaches):
                ahead.require(ahead.negated(self._meet(region.reaches)))
            if region.claims:
                # Turns that keep to their own items may as well all have the same list.
                are_own = any(reach.row is not ahead.value(0) for reach in region.items)
                may_meet = self._meet(region.reaches | region.items) if are_own else True
                outcome = ahead.table([0])
                with ahead.when(ahead.value(may_meet)):
                    ahead.store(outcome, [claims_meet(ahead, region.hulls, region.claims)])
                ahead.require(ahead.compare("eq", ahead.load(outcome, 0), 0))

    def _meet(self, reaches: set[_Reach]) -> Value:
        ahead, words = self._ahead, list[Value | int]()
        # A write meets whatever a read of the same place would.
        needed = [r for r in reaches if r.is_write or r._replace(is_write=True) not in reaches]
        for reach in sorted(needed, key=self._order.__getitem__):
            fields: dict[str, Any] = reach._asdict() | {
                "is_write": int(reach.is_write),
                "terms": ahead.table([*itertools.chain(*reach.terms)]),
                "term_count": len(reach.terms),
            }
            words += [fields[name] for name in annotations_of(Reach)]
        met = ahead.call("reaches_meet", INT, ahead.table(words), len(needed))
        return ahead.compare("ne", met, 0)


def _rare_frames(use: Use) -> list[Frame]:
    return [frame for frame, _ in use.trail if frame.is_named(*FROM_THE_END)]


def _alike(use: Use, bounds: Bounds) -> Value | None:
    """What a write stores, if that can be computed before the loop, and so is always the same."""
    if use.stored is None:
        return None
    source = use.stored.traced()
    return bounds.fixed(source, (use.stored if source.fields else source).value.type)
