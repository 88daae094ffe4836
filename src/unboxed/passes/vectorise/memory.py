"""The memory that a vector turn touches, and how it reaches each lane's part of it."""

from __future__ import annotations

import math
from dataclasses import replace

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Instr, Value, integer
from unboxed.layouts.engine import Layouts
from unboxed.layouts.target import CACHE_LINE
from unboxed.passes.loops import Obstacle
from unboxed.passes.vectorise.lanes import BYTE, shuffled
from unboxed.passes.vectorise.linear import Linear
from unboxed.passes.vectorise.overlap import Access, address_of, conflicts, extent, is_same_place
from unboxed.passes.vectorise.plan import NEEDS_A_STORE, Plan
from unboxed.passes.vectorise.shapes import Indexed, Place, Shape, Shapes
from unboxed.types import BOOL, INT, NONE, Instance, Pointer, Record, Scalar, Static
from unboxed.types.machine import I32
from unboxed.types.vectors import Vector

# Items up to this many apart are reached by one wide masked access and a shuffle, not by a gather.
_WIDEST_STRIDE = 4
# How many bytes ahead to prefetch.
_AHEAD = 2048
_READ_SOON = [Const(Scalar.by_class[I32], hint) for hint in (0, 3, 1)]  # read, keep close, data
_NEW_POINTER = "it follows a different pointer on each turn"


class Memory(Shapes):
    def __init__(
        self, builder: Builder, plan: Plan, lanes: int, leave: Block, layouts: Layouts
    ) -> None:
        super().__init__(builder, plan, lanes, leave, layouts)
        #: Whether this is the copy for data that no cache holds.
        self.is_far = False
        self.accesses: list[Access] = []
        #: Whether any access is masked, strided or indexed.
        self.is_irregular = False
        #: For each load that takes its lanes from earlier stores, those lanes.
        self.relayed: dict[Value, Value] = {}
        self._adding: set[Instr] = set()
        self._positions = {instr: at for at, instr in enumerate(plan.instrs)}

    def offset(self, instr: Instr, distance: Shape) -> Place:
        """The place some way from an instruction's first operand."""
        first = instr.args[0]
        base = self.shape(first) if first in self.plan.inside else Place(first, Linear.of(0))
        if not isinstance(base, Place):
            raise Obstacle(_NEW_POINTER)
        if instr.op is ops.OFFSET and instr.attr:
            base = replace(base, is_raw=True)
        distance = self._as_index(distance)
        if isinstance(distance, Linear):
            return replace(base, offset=base.offset + distance)
        if other := base.indexed:
            ends = tuple(a + b for a in other.ends for b in distance.ends)
            lanes = self.apply(ops.ADD, other.lanes, distance.lanes)
            distance = Indexed(lanes, ends, unit=math.gcd(other.unit, distance.unit))
        return replace(base, indexed=distance)

    def _as_index(self, shape: Shape) -> Linear | Indexed:
        return shape if isinstance(shape, Linear | Indexed) else Indexed(self.as_vector(shape), ())

    def raw_place(self, address: Value) -> Place:
        """The place that an int names, if it is some way from a pointer that does not change."""
        match address:
            case Instr(op=ops.ADD, args=[Instr(op=ops.BITCAST) as start, distance]):
                if isinstance(start.args[0].type, Pointer):
                    return replace(self.offset(start, self.shape(distance)), is_raw=True)
        raise Obstacle(_NEW_POINTER)

    def keep_apart(self) -> None:
        """No check bounds an index into a raw pointer, so each turn compares its addresses."""
        if all(access.place.is_bounded for access in self.accesses):
            return
        for store, other, _ in conflicts(self.accesses, self.plan, self.count):
            free, bounded = (other, store) if store.place.is_bounded else (store, other)
            if not bounded.place.is_bounded:
                raise Obstacle(
                    "it takes indexes from the data for two raw pointers that may overlap"
                )
            if free.place.indexed and not free.place.is_bounded:
                low, high = extent(self.builder, bounded, self.plan)
                start = address_of(self.builder, free, free.place.offset, self.current)
                lanes = self.apply(ops.ADD, self.ramp(free.place.offset), free.place.indexed.lanes)
                lanes = self.apply(ops.ADD, lanes, self.as_vector(start))
                low = self.builder.emit(ops.SUB, INT, low, integer(free.size))
                below = self.compare("le", lanes, self.as_vector(low))
                self.mask = free.mask
                self.require(
                    self.apply(ops.OR, below, self.compare("ge", lanes, self.as_vector(high)))
                )

    def access(self, instr: Instr) -> Shape:
        """Load now, or keep a store for the end of the turn."""
        held = instr.args[0].type
        if instr.op in (ops.GET_ITEM, ops.SET_ITEM):
            assert isinstance(held, Instance)
            position, size = self.shape(instr.args[1]), Linear.of(self.layouts.item(held).size)
            distance = self.structured("mul", self._as_index(position), size)
            assert distance
            place = self.offset(instr, distance)
            place, region, owner = place.moved(self.layouts.items_at(held)), held, instr.args[0]
        else:
            place, region, owner = self.offset(instr, Linear.of(0)), instr.attr, instr.args[-1]
        if owner in self.plan.inside:
            raise Obstacle("it reaches memory through a different object on each turn")
        step = self.step(place.offset)
        access = Access(instr, place, step, instr.type, 0, region, owner, self.mask)
        if instr in self.plan.accumulations and self._can_add_later(access):
            self._adding.add(self.plan.accumulations[instr])
            return self.as_vector(Const(instr.type, -0.0))
        if instr.op in (ops.LOAD, ops.GET_ITEM):
            return self._load(access)
        access.adds = instr in self._adding
        value = instr.args[1 if instr.op is ops.STORE else 2]
        self._store(replace(access, lane=value.type), self.shape(value))
        return NOTHING

    def _can_add_later(self, load: Access) -> bool:
        """Whether each lane has a place of its own, or all of them surely use the same one."""
        if load.place.indexed or not isinstance(load.lane, Scalar):
            return False
        if not load.step.terms:
            return load.mask is self.live
        return load.step.constant in (load.lane.bits // 8, -load.lane.bits // 8)

    def _fields(self, access: Access) -> list[Access]:
        parts = self.layouts.of(access.lane).parts.values()
        return [
            replace(access, place=access.place.moved(part.offset), lane=part.type) for part in parts
        ]

    def _in_memory(self, access: Access) -> Access:
        """A bool is stored as a byte."""
        self.wide(access.lane)
        lane = BYTE if getattr(access.lane, "kind", "") == "bool" else access.lane
        return replace(access, lane=lane, size=self.layouts.of(lane).size, forwarded=[])

    def _load(self, access: Access) -> Shape:
        if isinstance(access.lane, Static):
            return edit.undefined(access.lane)
        if isinstance(access.lane, Record):
            return tuple(map(self._load, self._fields(access)))
        load = self._in_memory(access)
        if load.place.is_raw and self.plan.may_stop:
            raise Obstacle("it may stop early, so it cannot read ahead through a raw pointer")
        if self.may_have_left:
            self.test_checks()
        lanes = self.relayed.get(access.instr) or self._touch(load)
        for earlier in self._stores():  # which have not happened yet
            is_before = self._positions[earlier.instr] < self._positions[load.instr]
            if earlier.stored and is_before and is_same_place(earlier, load):
                if earlier.adds:
                    raise Obstacle(NEEDS_A_STORE)
                lanes = self.choose(earlier.mask, earlier.stored, lanes)
                load.forwarded.append(earlier)
        self.accesses.append(load)
        return self.cast(lanes, access.lane)

    def _store(self, access: Access, value: Shape) -> None:
        if isinstance(access.lane, Record):
            for field, part in zip(self._fields(access), self.parts(value), strict=True):
                self._store(field, part)
        elif not isinstance(access.lane, Static):
            store = self._in_memory(access)
            if not (store.place.indexed or store.step.terms or store.adds):
                raise Obstacle("every turn writes to the same place")
            store.stored = self.cast(self.as_vector(value), store.lane)
            self.accesses.append(store)

    def _stores(self) -> list[Access]:
        stores = (access for access in self.accesses if access.stored)
        return sorted(stores, key=lambda store: self._positions[store.instr])

    def store_all(self, streamed: Instr | None) -> None:
        """Of two stores that reach one item, the one that is ahead did so first."""
        merged: list[Access] = []
        for store in self._stores():
            alike = [other for other in merged if is_same_place(other, store)]
            for earlier in () if any(one.adds for one in (store, *alike)) else alike:
                assert store.stored and earlier.stored
                merged.remove(earlier)
                both = self.apply(ops.OR, earlier.mask, store.mask)
                store = replace(
                    store,
                    mask=self.live if self.live in (earlier.mask, store.mask) else both,
                    stored=self.choose(store.mask, store.stored, earlier.stored),
                )
            merged.append(store)
        for store in sorted(merged, key=_lag):
            if store.instr is streamed and store.stored:
                address = _pointer(self.builder, store, self.first_lane(store.place.offset))
                operands = address, store.stored, store.owner
                self.builder.emit(ops.STREAM, NONE, *operands, attr=store.region)
            elif store.adds:
                self._add(store)
            else:
                self._touch(store)

    def _add(self, store: Access) -> None:
        assert store.stored
        builder, lane, region = self.builder, store.lane, store.region
        if store.step.terms:
            total = self.apply(ops.ADD, self._touch(replace(store, stored=None)), store.stored)
            self._touch(replace(store, stored=total))
            return
        terms = self.choose(store.mask, store.stored, Const(store.stored.type, -0.0))
        address = _pointer(builder, store, self.first_lane(store.place.offset))
        before = builder.emit(ops.LOAD, lane, address, store.owner, attr=region)
        total = builder.emit(
            ops.ADD, lane, before, builder.emit(ops.REDUCE, lane, terms, attr="add")
        )
        builder.emit(ops.STORE, NONE, address, total, store.owner, attr=region)

    def prefetch(self, streamed: Instr | None) -> None:
        """Ask for the lines that a later turn will want, which cannot fault. Processors do that
        badly for a loop that stores and skips items. A path that no lane is on now is left out."""
        skips = (
            a.mask is not self.live or abs(a.step.constant or 0) > a.size for a in self.accesses
        )
        if not (self._stores() and any(skips)):
            return
        builder, runs = self.builder, dict[Value, Access]()
        for access in self.accesses:
            if is_compact(access) and access.instr is not streamed:
                runs.setdefault(access.place.base, access)
        for access in runs.values():
            step = access.step.constant or 0
            ahead = access.place.offset + Linear.of(_AHEAD if step > 0 else -_AHEAD)
            is_used = builder.emit(ops.REDUCE, BOOL, access.mask, attr="or")
            start = builder.emit(ops.SELECT, INT, is_used, self.first_lane(ahead), integer(0))
            for line in range(0, abs(step) * self.count, CACHE_LINE):
                address = _pointer(
                    builder, access, builder.emit(ops.ADD, INT, start, integer(line))
                )
                builder.emit(ops.TARGET_INTRINSIC, NONE, address, *_READ_SOON, attr="prefetch")

    def _touch(self, access: Access) -> Value:
        builder, place, start = self.builder, access.place, self.first_lane(access.place.offset)
        unmasked = access.mask is self.live
        if unmasked and not access.step.terms and not place.indexed:
            address = _pointer(builder, access, start)
            once = builder.emit(ops.LOAD, access.lane, address, access.owner, attr=access.region)
            return self.as_vector(once)
        self.is_irregular |= not unmasked or not is_contiguous(access)
        if is_compact(access):
            return touch_compact(builder, access, start)
        packed = place.indexed and place.indexed.packed
        if packed and not access.step.terms and packed.mask is access.mask:
            if packed.stride.constant == access.size:
                first = _pointer(builder, access, self.first_lane(place.offset + packed.first))
                return _emit(builder, (ops.EXPAND, ops.COMPRESS), access, first)
        offsets = self.ramp(place.offset)
        if place.indexed:
            offsets = self.apply(ops.ADD, offsets, place.indexed.lanes)
        origin = _pointer(builder, access, start)
        if access.mask is self.every and self.target.is_zen and (self.is_far or not place.indexed):
            return self._one_by_one(access, origin, offsets)
        addresses = Vector(origin.type, self.count)
        each = builder.emit(ops.OFFSET, addresses, origin, offsets, attr="anywhere")
        return _emit(builder, (ops.LOAD_LANES, ops.STORE_LANES), access, each)

    def _one_by_one(self, access: Access, origin: Value, offsets: Value) -> Value:
        """Zen's gathers and scatters are slower than this, above all when they miss the cache."""
        builder, step = self.builder, access.step.emit(self.builder)
        lanes: Value = Const(self.wide(access.lane), 0)
        for at in map(integer, range(self.count)):
            if access.place.indexed:
                offset = builder.emit(ops.GET_LANE, INT, offsets, at)
            else:
                offset = builder.emit(ops.MUL, INT, step, at)
            address = builder.emit(ops.OFFSET, origin.type, origin, offset, attr="anywhere")
            if access.stored:
                item = builder.emit(ops.GET_LANE, access.lane, access.stored, at)
                builder.emit(ops.STORE, NONE, address, item, access.owner, attr=access.region)
            else:
                item = builder.emit(
                    ops.LOAD, access.lane, address, access.owner, attr=access.region
                )
                lanes = builder.emit(ops.SET_LANE, lanes.type, lanes, at, item)
        return lanes


def _lag(store: Access) -> int:
    ahead = store.place.offset.terms.get((), 0)
    return ahead if (store.step.constant or 0) < 0 else -ahead


def is_contiguous(access: Access) -> bool:
    return not access.place.indexed and access.step.constant == access.size


def is_compact(access: Access) -> bool:
    stride, rest = divmod(abs(access.step.constant or 0), access.size)
    return not access.place.indexed and not rest and 0 < stride <= _WIDEST_STRIDE


def touch_compact(builder: Builder, access: Access, start: Value) -> Value:
    """Load or store lanes that follow at a small step. `start` is the first one's offset."""
    assert isinstance(access.mask.type, Vector)
    count, stride = access.mask.type.count, (access.step.constant or 0) // access.size
    lowest = min(0, stride * (count - 1))
    start = builder.emit(ops.ADD, INT, start, integer(lowest * access.size))
    places = [stride * lane - lowest for lane in range(count)]
    spread = [places.index(at) if at in places else count for at in range(abs(stride) * count)]
    wide = replace(
        access,
        mask=shuffled(builder, access.mask, spread),
        stored=access.stored and shuffled(builder, access.stored, spread),
    )
    address = _pointer(builder, access, start)
    result = _emit(builder, (ops.LOAD_LANES, ops.STORE_LANES), wide, address)
    return result if access.stored else shuffled(builder, result, places)


def _pointer(builder: Builder, access: Access, offset: Value) -> Value:
    base = access.place.base
    pointer = base.type if isinstance(base.type, Pointer) else Pointer()
    return builder.emit(ops.OFFSET, pointer, base, offset, attr="anywhere")


def _emit(builder: Builder, pair: tuple[ops.Op, ops.Op], access: Access, address: Value) -> Value:
    """The first operation if the access is a load, and the second if it is a store."""
    assert isinstance(access.mask.type, Vector)
    rest = access.mask, access.owner
    if access.stored:
        return builder.emit(pair[1], NONE, address, access.stored, *rest, attr=access.region)
    result = Vector(access.lane, access.mask.type.count)
    return builder.emit(pair[0], result, address, *rest, attr=access.region)
