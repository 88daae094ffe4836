"""When the lanes of a vector turn are independent in memory.

A turn does all of its loads and then all of its stores. What can be cleared when compiling is, and
the rest is compared by address before the loop.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Instr, Value, boolean, integer
from unboxed.passes.guards import UNSIGNED
from unboxed.passes.loops import Obstacle
from unboxed.passes.vectorise.linear import Linear
from unboxed.passes.vectorise.plan import NEEDS_A_STORE, Plan
from unboxed.passes.vectorise.shapes import Place
from unboxed.types import BOOL, INT, Type

_MOST_PAIRS, _LARGEST_RECORD = 48, 1 << 20
# A load takes its value from the store of an earlier turn if that is no more than this many back.
_LONGEST_DELAY = 4


@dataclass(eq=False)
class Access:
    instr: Instr
    place: Place
    #: How far it moves from one turn to the next.
    step: Linear
    lane: Type
    size: int
    #: Accesses in different regions never overlap. A sequence's items are one, named by its type.
    region: object
    owner: Value
    mask: Value
    stored: Value | None = None
    #: Whether the store adds to what is there. Two such may overlap, since their order is free.
    adds: bool = False
    #: The stores earlier in the turn that a load takes its value from.
    forwarded: list[Access] = field(default_factory=list)


@dataclass
class Replan(Exception):
    """A load must take its value from a store that came some turns before."""

    load: Instr
    source: Value
    turns: int


Pair = tuple[Access, Access, bool]


def conflicts(accesses: list[Access], plan: Plan, lanes: int) -> list[Pair]:
    """The pairs of a store and another access that only the addresses at run time can clear, with
    whether the other may have the very same address on the same turn."""
    position = {instr: at for at, instr in enumerate(plan.instrs)}
    ordered = sorted(accesses, key=lambda access: position[access.instr])
    pairs = []
    for at, store in enumerate(ordered):
        for other_at, other in enumerate(ordered if store.stored else ()):
            apart = other.region != store.region and None not in (other.region, store.region)
            if apart or (other.stored and other_at >= at) or (store.adds and other.adds):
                continue
            same_base = other.place.base is store.place.base
            if same_base and _interleave(store, other):
                continue
            if same_base and (store.place.indexed or other.place.indexed):
                raise Obstacle("a turn may read or write what an earlier one has written")
            may_meet = (other_at < at and not other.stored) or store in other.forwarded
            may_meet |= bool(other.stored) and is_same_place(other, store)
            if not same_base or _distance(store, other) is None or not store.step.constant:
                pairs.append((store, other, may_meet))
            elif not _is_clear(store, other, may_meet, lanes):
                _reorder(store, other, ordered, plan, lanes)
    if len(pairs) > _MOST_PAIRS:
        raise Obstacle("too many of its reads and writes may overlap")
    return pairs


def close_together(accesses: list[Access]) -> set[Instr]:
    """The stores that add to what another has just stored, and so would have to wait for it."""
    adding = [access for access in accesses if access.adds]
    return {
        a.instr
        for a, b in itertools.permutations(adding, 2)
        if 0 < abs(_turns_behind(a, b) or 0) <= _LONGEST_DELAY
    }


def is_same_place(a: Access, b: Access) -> bool:
    return (a.place, a.lane) == (b.place, b.lane)


def _interleave(a: Access, b: Access) -> bool:
    """Whether they reach different fields of records, whichever records those are."""
    factors = [place.indexed.unit for place in (a.place, b.place) if place.indexed]
    first, second = (dict(access.place.offset.terms) for access in (a, b))
    distance = second.pop((), 0) - first.pop((), 0)
    record = math.gcd(*factors, *first.values(), *second.values())
    return 0 < record < _LARGEST_RECORD and a.size <= distance % record <= record - b.size


def _distance(store: Access, other: Access) -> int | None:
    return (other.place.offset - store.place.offset).constant


def _is_clear(store: Access, other: Access, may_meet: bool, lanes: int) -> bool:
    distance, step = _distance(store, other) or 0, store.step.constant or 1
    spans = _unsafe_distances(store, other, lanes)
    if not spans[0] < distance < spans[1] or (
        _may_coincide(store, other, may_meet) and not distance
    ):
        return True
    return store.size <= distance % abs(step) <= abs(step) - other.size  # they interleave


def _may_coincide(store: Access, other: Access, may_meet: bool) -> bool:
    return may_meet and store.size == other.size <= abs(store.step.constant or store.size)


def _unsafe_distances(store: Access, other: Access, lanes: int) -> tuple[int, int]:
    """An access that moves with the store is unsafe if it is strictly between these from it."""
    step = store.step.constant or 0
    reach = abs(step) * lanes + max(store.size, other.size)
    if other.stored is None and store.size == other.size <= abs(step):
        # It may read ahead of the stores, which come last.
        return (-reach, store.size) if step > 0 else (-store.size, reach)
    return -reach, reach


def _turns_behind(store: Access, other: Access) -> int | None:
    """How many turns after the store the other access reaches the same item, if it ever does."""
    distance, step = _distance(store, other), store.step.constant
    if distance is None or not step or distance % step or other.place.base is not store.place.base:
        return None
    return -distance // step if store.size == other.size <= abs(step) else None


def _reorder(store: Access, other: Access, accesses: list[Access], plan: Plan, lanes: int) -> None:
    """Two stores are made in the order of their turns, and a load takes the nearest one's value."""
    behind = _turns_behind(store, other)
    if behind and (other.stored or other.instr in plan.delayed):
        return
    earlier = {_turns_behind(a, other) or 0: a for a in accesses if a.stored}
    turns = min((turns for turns in earlier if turns > 0), default=0)
    if not behind or not 0 < turns <= min(_LONGEST_DELAY, lanes - 1):
        raise Obstacle(NEEDS_A_STORE)
    load, source = other.instr, earlier[turns].instr
    value = source.args[1 if source.op is ops.STORE else 2]
    always = plan.body[0].instrs
    if earlier[turns].adds or not load.type == value.type == other.lane:
        raise Obstacle(NEEDS_A_STORE)
    if load not in always or source not in always:
        raise Obstacle(NEEDS_A_STORE)
    raise Replan(load, value, turns)


def independent(builder: Builder, pairs: list[Pair], plan: Plan, lanes: int) -> Value:
    """Whether, from this turn to the end of the block, vector order gives the sequential answer."""
    safe: Value = boolean(True)
    for store, other, may_meet in pairs:
        if not (store.place.is_bounded and other.place.is_bounded):
            continue  # each turn tests these
        tests = []
        in_step = store.step == other.step and not (store.place.indexed or other.place.indexed)
        if in_step:
            starts = (address_of(builder, access, access.place.offset) for access in (other, store))
            distance = builder.emit(ops.SUB, INT, *starts)
        if in_step and store.step.constant:
            tests.append(_outside(builder, distance, *_unsafe_distances(store, other, lanes)))
        if not tests or plan.is_inexact:
            (low, high), (other_low, other_high) = (
                extent(builder, a, plan) for a in (store, other)
            )
            tests += [
                builder.compare("le", high, other_low),
                builder.compare("le", other_high, low),
            ]
        if in_step and _may_coincide(store, other, may_meet):
            moves = _outside(builder, store.step.emit(builder), -store.size, store.size)
            same = builder.compare("eq", distance, integer(0))
            tests.append(builder.emit(ops.AND, BOOL, same, moves))
        clear: Value = boolean(False)
        for test in tests:
            clear = builder.emit(ops.OR, BOOL, test, clear)
        safe = builder.emit(ops.AND, BOOL, clear, safe)
    return safe


def _outside(builder: Builder, value: Value, low: int, high: int) -> Value:
    """Whether an int is not strictly between two others."""
    beyond = builder.emit(ops.SUB, INT, value, integer(low + 1))
    unsigned = (builder.emit(ops.CAST, UNSIGNED, v) for v in (beyond, integer(high - low - 1)))
    return builder.compare("ge", *unsigned)


def address_of(
    builder: Builder, access: Access, offset: Linear, current: dict[Value, Value] | None = None
) -> Value:
    base = builder.emit(ops.BITCAST, INT, access.place.base)
    return builder.emit(ops.ADD, INT, base, offset.emit(builder, current))


def later_turns(plan: Plan) -> Linear:
    return Linear.of(plan.stop) - Linear.of(plan.counter) - Linear.of(1)


def extent(builder: Builder, access: Access, plan: Plan) -> tuple[Value, Value]:
    """The lowest address that an access can touch, and the one after the highest."""
    place = access.place
    offsets = [place.offset, place.offset + access.step * later_turns(plan)]
    if place.indexed:
        offsets = [offset + end for offset in offsets for end in place.indexed.ends]
    low = high = address_of(builder, access, offsets[0])
    for offset in offsets[1:]:
        address = address_of(builder, access, offset)
        low = builder.emit(ops.INTRINSIC, INT, low, address, attr="smin")
        high = builder.emit(ops.INTRINSIC, INT, high, address, attr="smax")
    return low, builder.emit(ops.ADD, INT, high, integer(access.size))
