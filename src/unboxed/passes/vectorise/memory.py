"""The memory that a vector turn touches: how to reach it, and when its lanes are independent."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Const, Value, boolean, integer
from unboxed.passes.vectorise.linear import Linear
from unboxed.passes.vectorise.plan import Obstacle, Plan
from unboxed.types import BOOL, INT, NONE, Pointer, Type
from unboxed.types.vectors import Vector

# Items up to this many apart are reached by one wide masked access and a shuffle, not by a gather.
_WIDEST_STRIDE = 4
_MOST_PAIRS = 24


@dataclass(frozen=True)
class Indexed:
    """Ints that come from the data, and that a check has kept between two ends, in either order."""

    lanes: Value
    ends: tuple[Linear, Linear]


@dataclass(frozen=True)
class Place:
    """The address `base + offset + indexed`, where `base` does not change."""

    base: Value
    offset: Linear
    indexed: Indexed | None = None

    def moved(self, by: int) -> Place:
        return replace(self, offset=self.offset + Linear.of(by))


@dataclass(eq=False)
class Access:
    place: Place
    lane: Type
    size: int
    #: Accesses in different regions never overlap. A sequence's items are one, named by its type.
    region: object
    owner: Value
    mask: Value
    stored: Value | None = None
    #: The stores earlier in the turn that a load takes its value from.
    forwarded: list[Access] = field(default_factory=list)


def emit_access(
    builder: Builder, access: Access, step: Linear, start: Value, offsets: Value | None
) -> Value:
    """Load or store every lane. `start` is the first lane's offset from the base, and `offsets` is
    None if the others follow at a small constant step."""
    held = access.mask.type
    assert isinstance(held, Vector)
    pointer = access.place.base.type if isinstance(access.place.base.type, Pointer) else Pointer()
    mask, stored, count = access.mask, access.stored, held.count
    places = list(range(count))
    if offsets is not None:
        origin = builder.emit(ops.OFFSET, pointer, access.place.base, start, attr="anywhere")
        address = builder.emit(ops.OFFSET, Vector(pointer, count), origin, offsets, attr="anywhere")
    else:
        stride = (step.constant or 0) // access.size
        lowest = min(0, stride * (count - 1))
        start = builder.emit(ops.ADD, INT, start, integer(lowest * access.size))
        address = builder.emit(ops.OFFSET, pointer, access.place.base, start, attr="anywhere")
        places = [stride * lane - lowest for lane in range(count)]
        spread = [places.index(at) if at in places else count for at in range(abs(stride) * count)]
        mask = _shuffled(builder, mask, spread)
        stored = stored and _shuffled(builder, stored, spread)
    if stored is not None:
        return builder.emit(
            ops.STORE_LANES, NONE, address, stored, mask, access.owner, attr=access.region
        )
    assert isinstance(mask.type, Vector)
    wide = builder.emit(
        ops.LOAD_LANES,
        Vector(access.lane, mask.type.count),
        address,
        mask,
        access.owner,
        attr=access.region,
    )
    return _shuffled(builder, wide, places)


def is_compact(access: Access, step: Linear) -> bool:
    stride = abs(step.constant or 0)
    return (
        not access.place.indexed
        and stride % access.size == 0
        and 0 < stride <= _WIDEST_STRIDE * access.size
    )


def _shuffled(builder: Builder, vector: Value, picks: list[int]) -> Value:
    """The chosen lanes. One past the last chooses zero."""
    assert isinstance(vector.type, Vector)
    if picks == list(range(vector.type.count)):
        return vector
    result = Vector(vector.type.lane, len(picks))
    return builder.emit(ops.SHUFFLE, result, vector, Const(vector.type, 0), attr=tuple(picks))


def conflicts(accesses: list[Access], plan: Plan, lanes: int) -> list[tuple[Access, Access, bool]]:
    """The pairs of a store and another access that only the addresses at run time can clear, with
    whether the other comes first."""
    pairs = []
    for at, store in enumerate(accesses):
        for other_at, other in enumerate(accesses if store.stored else ()):
            apart = other.region != store.region and None not in (other.region, store.region)
            if apart or (other.stored and other_at >= at):
                continue
            before = other_at < at or store in other.forwarded
            step = store.place.offset.step(plan.steps).constant
            distance = (other.place.offset - store.place.offset).constant
            same_base = other.place.base is store.place.base
            if same_base and (store.place.indexed or other.place.indexed):
                raise Obstacle("a turn may read or write what an earlier one has written")
            if not same_base or distance is None or not step:
                pairs.append((store, other, before))
            elif not any(
                low <= distance <= high
                for low, high in _safe_distances(store, other, step, lanes, before)
            ):
                if not store.size <= distance % abs(step) <= abs(step) - other.size:
                    raise Obstacle("a turn reads or writes what an earlier one has written")
    if len(pairs) > _MOST_PAIRS:
        raise Obstacle("too many of its reads and writes may overlap")
    return pairs


def _safe_distances(
    store: Access, other: Access, step: int, lanes: int, before: bool
) -> list[tuple[int, int]]:
    """How far the other access may be from the store, when both move by `step`."""
    far, reach = 1 << 62, abs(step) * lanes + max(store.size, other.size)
    safe = [(-far, -reach), (reach, far)]
    if store.size == other.size <= abs(step):
        if before:
            safe.append((0, 0))
        if other.stored is None:  # it reads ahead of the stores, which come last
            safe.append((store.size, far) if step > 0 else (-far, -store.size))
    return safe


def independent(builder: Builder, accesses: list[Access], plan: Plan, lanes: int) -> Value:
    """Whether, from this turn to the end of the block, vector order gives the sequential answer."""

    def either(a: Value, b: Value) -> Value:
        return builder.emit(ops.OR, BOOL, a, b)

    safe: Value = boolean(True)
    for store, other, before in conflicts(accesses, plan, lanes):
        (low, high), (other_low, other_high) = (_extent(builder, a, plan) for a in (store, other))
        clear = either(
            builder.compare("le", high, other_low), builder.compare("le", other_high, low)
        )
        step = store.place.offset.step(plan.steps)
        if (
            step.constant
            and step == other.place.offset.step(plan.steps)
            and not (store.place.indexed or other.place.indexed)
        ):
            starts = (_address(builder, access, access.place.offset) for access in (other, store))
            distance = builder.emit(ops.SUB, INT, *starts)
            for least, most in _safe_distances(store, other, step.constant, lanes, before):
                inside = (
                    builder.compare("ge", distance, integer(least)),
                    builder.compare("le", distance, integer(most)),
                )
                clear = either(clear, builder.emit(ops.AND, BOOL, *inside))
        safe = builder.emit(ops.AND, BOOL, safe, clear)
    return safe


def _address(builder: Builder, access: Access, offset: Linear) -> Value:
    return builder.emit(
        ops.ADD, INT, builder.emit(ops.BITCAST, INT, access.place.base), offset.emit(builder)
    )


def _extent(builder: Builder, access: Access, plan: Plan) -> tuple[Value, Value]:
    """The lowest address that an access can touch, and the one after the highest."""
    place = access.place
    turns = Linear.of(plan.stop) - Linear.of(plan.counter) - Linear.of(1)
    offsets = [place.offset, place.offset + place.offset.step(plan.steps) * turns]
    if place.indexed:
        offsets = [offset + end for offset in offsets for end in place.indexed.ends]
    low = high = _address(builder, access, offsets[0])
    for offset in offsets[1:]:
        address = _address(builder, access, offset)
        low = builder.emit(ops.INTRINSIC, INT, low, address, attr="smin")
        high = builder.emit(ops.INTRINSIC, INT, high, address, attr="smax")
    return low, builder.emit(ops.ADD, INT, high, integer(access.size))


def load_once(builder: Builder, access: Access, start: Value) -> Value:
    """The one scalar that every lane would load."""
    base = access.place.base
    address = builder.emit(
        ops.OFFSET, base.type if isinstance(base.type, Pointer) else Pointer(), base, start
    )
    return builder.emit(ops.LOAD, access.lane, address, access.owner, attr=access.region)
