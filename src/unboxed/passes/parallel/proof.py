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

from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Site, Value
from unboxed.layouts.engine import Layouts
from unboxed.passes.parallel import footprints
from unboxed.passes.parallel.ahead import Ahead
from unboxed.passes.parallel.bounds import LONGEST, Bounds
from unboxed.passes.parallel.claims import Claims, Level, claims_meet
from unboxed.passes.parallel.facts import Path, Turn, is_whole
from unboxed.passes.parallel.races import FROM_THE_END, NUMBERS, region_of
from unboxed.passes.parallel.reaches import MOST_TERMS, Reach
from unboxed.passes.parallel.sources import Source
from unboxed.passes.parallel.spans import Span, Spans
from unboxed.passes.parallel.uses import Use
from unboxed.types import INT
from unboxed.types.classes import annotations_of

_MOST_USES = 1000
_UNTRACEABLE = "it is not clear which memory is used here, and the loop writes to some like it"
_TOO_DEAR = "telling these objects apart would take longer than the loop does"


class Doubt(Exception):
    """Why a loop stays on one thread, and where."""

    def __init__(self, reason: str, site: Site | None) -> None:
        self.reason, self.site = reason, site


class _Reach(NamedTuple):
    """As in `Reach`. `alike` is what every turn stores, if that is always the same."""

    is_write: bool
    alike: object
    owner: Value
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
    for use in uses:
        proof.add(use)
    proof.compare()


class _Proof:
    def __init__(self, uses: Sequence[Use], ahead: Ahead, layouts: Layouts, is_long: bool) -> None:
        self._uses, self._ahead, self._layouts, self._is_long = uses, ahead, layouts, is_long
        self._regions = regions = {use.region: _Region() for use in uses}
        self._order: dict[_Reach, int] = {}
        self._bounds = functools.cache(
            lambda trail: Bounds(ahead, trail, lambda read: region_of(read) in regions)
        )

    def add(self, use: Use) -> None:
        ahead, bounds, region = self._ahead, self._bounds(use.trail), self._regions[use.region]
        spans, path = bounds.spans, use.target.fact.path
        rare = [frame for frame, _ in use.trail if frame.is_named(*FROM_THE_END)]
        if rare and (use.is_write or self._is_written(path)):
            return self._rule_out_negative(Source(rare[0], rare[0].function.params[1]), use)
        if use.region is NUMBERS:
            owner: Value | None = ahead.value(0)
            span = footprints.bytes_of(use, bounds, self._layouts)
        else:
            whole = bounds.fixed(use.target, use.target.value.type)
            owner = whole and ahead.address(whole)
            span = spans.otherwise(footprints.items_of(use, bounds), spans.between(0, LONGEST))
        if owner and span:
            region.reaches.add(self._reach(use, owner, span))
            low, high = spans.hull(span)[:2] if use.region is NUMBERS else (owner, owner)
            hull = low, ahead.add(high, 1)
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
        terms = tuple((step, unknown.most) for unknown, step in span.steps.items())
        if len(terms) > MOST_TERMS:
            raise Doubt("the place that is used here is too intricate", use.access.site)
        turns = bounds.spans.first, ahead.choose(is_reached, bounds.spans.last, -1)
        reach = _Reach(use.is_write, _alike(use), owner, *turns, span.base, span.row, terms)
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
        return Claims(path, tuple(self._level(span, spans) for span in indexes))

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
                met = ahead.builder.emit(ops.LOAD, INT, outcome, NOTHING)
                ahead.require(ahead.compare("eq", met, 0))

    def _meet(self, reaches: set[_Reach]) -> Value:
        ahead, words = self._ahead, list[Value | int]()
        # A write meets whatever a read of the same place would.
        needed = [r for r in reaches if r.is_write or r._replace(is_write=True) not in reaches]
        for reach in sorted(needed, key=self._order.__getitem__):
            fields: dict[str, Any] = reach._asdict() | {
                "is_write": int(reach.is_write),
                "is_alike": int(reach.alike is not None),
                "terms": ahead.table([*itertools.chain(*reach.terms)]),
                "term_count": len(reach.terms),
            }
            words += [fields[name] for name in annotations_of(Reach)]
        met = ahead.call("reaches_meet", INT, ahead.table(words), len(needed))
        return ahead.compare("ne", met, 0)


def _alike(use: Use) -> object:
    """What a write stores, if its turns cannot disagree about that."""
    stored, is_traceable = use.stored, use.trail[:1] and use.trail[0][0].runs_a_share
    if stored and is_traceable and stored.fact.turn is Turn.FIXED and not stored.fact.parts:
        source = stored.traced()
        return getattr(source.value, "identity", source)
    return None
