"""Vectors: a fixed number of lanes of one scalar or pointer type, in one register."""

from __future__ import annotations

from unboxed.types.model import Pointer, Scalar, Type


class Lanes:
    """The class of a vector."""


class Vector(Type):
    cls = Lanes

    def __init__(self, lane: Type, count: int) -> None:
        assert isinstance(lane, Scalar | Pointer)
        self.lane = lane
        self.count = count
        self.key = (Vector, lane, count)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vector) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def describe(self, levels: int) -> str:
        return f"Lanes<{self.lane.describe(levels)}, {self.count}>"


def lane_of(held: Type) -> Type:
    return held.lane if isinstance(held, Vector) else held


def shaped_like(lane: Type, shape: Type) -> Type:
    """`lane`, with as many lanes as `shape` has, if it has any."""
    return Vector(lane, shape.count) if isinstance(shape, Vector) else lane
