"""Emits the walks through lists that claim, for a turn, each object or array that it may use."""

from __future__ import annotations

from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.nodes import Value
from unboxed.layouts.heap import Stack
from unboxed.passes.parallel.ahead import Ahead, field_type, holders
from unboxed.passes.parallel.facts import Path
from unboxed.passes.parallel.footprints import all_of
from unboxed.passes.parallel.spans import Spans
from unboxed.passes.parallel.uses import is_array
from unboxed.types import INT, ITEMS, NONE, Instance
from unboxed.types.classes import annotations_of

#: The last arguments of `runtime.overlaps.claim`.
_User = tuple[Value | int, Value | int, Value | int]
_ANYONE, _A_REACH = (0, 0, 0), (0, 0, -1)


class Level(NamedTuple):
    """The items of a sequence that are used. Turn `t` has `base + row * t`, and `span` more."""

    low: Value
    high: Value
    base: Value
    row: Value
    span: Value


class Claims(NamedTuple):
    #: The way to the objects or the arrays.
    path: Path
    #: One for each item on the path.
    levels: tuple[Level, ...]


def claims_meet(
    ahead: Ahead, hulls: dict[tuple[Value, Value], bool], claims: dict[Claims, bool]
) -> Value:
    """Each comes with whether it is written."""
    made = ahead.table([0] * len(annotations_of(Stack)))
    for hull, is_write in hulls.items():
        ahead.call("claim", NONE, made, *hull, int(is_write), *_A_REACH)
    for (path, levels), is_write in claims.items():
        root = ahead.root(path)
        assert root is not None
        _Walk(ahead, made, is_write).visit(root, path[1:], levels, _ANYONE)
    return ahead.call("claims_meet", INT, made)


class _Walk(NamedTuple):
    ahead: Ahead
    made: Value
    is_write: bool

    def visit(
        self,
        value: Value,
        way: Path,
        levels: tuple[Level, ...],
        user: _User,
        size: Value | None = None,
    ) -> None:
        """`size` is how many items are in use, if that is not all."""
        ahead = self.ahead
        ends = [m for m in value.type.members if isinstance(m, Instance) or is_array(m)]
        for member in holders(value.type, way[0] or ITEMS) if way else ends:
            with ahead.when(ahead.is_there(value, member)):
                holder = ahead.emit(ops.UNWRAP, member, value)
                with ahead.when(ahead.is_object(holder)):
                    if not way:
                        self._claim(holder, user)
                    elif way[0] is None:
                        self._each(holder, way[1:], levels, user, size)
                    else:
                        used = ahead.read(holder, "_size") if member.cls is list else None
                        self.visit(ahead.read(holder, way[0]), way[1:], levels, user, used)

    def _each(
        self, items: Value, way: Path, levels: tuple[Level, ...], user: _User, size: Value | None
    ) -> None:
        ahead, (low, high, base, row, span) = self.ahead, levels[0]
        last = ahead.sub(size or ahead.emit(ops.LENGTH, INT, items), 1)
        with ahead.counting(ahead.greatest(low, 0), ahead.least(high, last)) as at:
            if user is _ANYONE and row is not ahead.value(0):
                user = ahead.sub(at, base), row, span
            item = ahead.emit(ops.GET_ITEM, field_type(items.type, ITEMS), items, at)
            self.visit(item, way, levels[1:], user)

    def _claim(self, value: Value, user: _User) -> None:
        ahead = self.ahead
        if isinstance(value.type, Instance):
            low = high = ahead.address(value)
        else:
            spans = Spans(ahead, ahead.value(0), ahead.value(0))
            low, high, _ = spans.hull(all_of(value, spans))
        ahead.call("claim", NONE, self.made, low, ahead.add(high, 1), int(self.is_write), *user)
