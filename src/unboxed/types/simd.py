"""The types of the values of `unboxed.simd`. This is imported only once that has been."""

from __future__ import annotations

import typing
from typing import Any

from unboxed import simd
from unboxed.errors import CompileError
from unboxed.simd.lanes import LANES, LaneType
from unboxed.types.model import BOOL, FLOAT, INT, Record, Scalar, Static
from unboxed.types.vectors import Vector

_PYTHONS = {simd.bool_: BOOL, simd.int64: INT, simd.float64: FLOAT}
SCALARS = {lane: _PYTHONS.get(lane) or Scalar(lane, lane.kind, 8 * lane.size) for lane in LANES}


def vector_type(lane: LaneType, width: int) -> Record:
    fields = Static(lane), Static(width), Vector(SCALARS[lane], width)
    return Record(simd.Vector, ("_lane_static", "_width_static", "_raw"), fields)


def example_of(annotation: Any) -> simd.Vector:
    """A value for an annotation that names one of the module's classes."""
    if typing.get_origin(annotation) is not simd.Vector:
        raise CompileError(
            f"the annotation `simd.{annotation.__name__}` does not say enough about a value",
            "give a vector its lanes, as in `simd.Vector[simd.float32, 8]`. In place of a pointer, "
            "name its buffer.",
        )
    lane, width = typing.get_args(annotation)
    return simd.splat(False, width, lane)
