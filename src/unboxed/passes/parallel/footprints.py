"""Says where one use of shared memory lies. Each answer is None if there is no telling."""

from __future__ import annotations

import functools

from unboxed.ir import ops
from unboxed.ir.nodes import Value
from unboxed.layouts.engine import Layouts
from unboxed.passes.parallel.ahead import Ahead, field_type, holders
from unboxed.passes.parallel.bounds import Bounds
from unboxed.passes.parallel.facts import is_whole
from unboxed.passes.parallel.races import size_of
from unboxed.passes.parallel.sharing import c_function
from unboxed.passes.parallel.sources import Source
from unboxed.passes.parallel.spans import Span, Spans
from unboxed.passes.parallel.uses import WRITE_THEIR_FIRST, Use, View, is_array, origins
from unboxed.types import Record, Static, Type

_COUNT_THEIR_BYTES = (*WRITE_THEIR_FIRST, "memcmp", "memchr", "memrchr", "strnlen")


def items_of(use: Use, bounds: Bounds) -> Span | None:
    """In a sequence. A field is like the only item of its object."""
    instr = use.access.instr
    if instr.op in (ops.GET, ops.SET):
        return bounds.spans.exactly(0)
    # The reading half of a copy of many items is not an instruction of its own.
    is_one = instr.op in (ops.GET_ITEM, ops.SET_ITEM) and instr in use.access.block.instrs
    return bounds.number(use.operand(1)) if is_one else None


def bytes_of(use: Use, bounds: Bounds, layouts: Layouts) -> Span | None:
    span = _in_view(use.view, bounds) if use.view else _at_address(use, bounds, layouts)
    if span is not None and (use.is_write or span.is_known is bounds.spans.true):
        return span
    array = array_around(use.target, bounds.ahead)
    return bounds.spans.otherwise(span, all_of(array, bounds.spans) if array else None)


def array_around(address: Source, ahead: Ahead) -> Value | None:
    """The one array that an address lies in, if it is shared."""
    path = address.fact.path
    given = ahead.follow(path[:-1]) if is_whole(path) and path[-1] == "_data" else None
    members = [m for m in holders(given.type, "_data") if is_array(m)] if given else []
    return ahead.narrowed(given, members[0]) if len(members) == 1 else None


def _at_address(use: Use, bounds: Bounds, layouts: Layouts) -> Span | None:
    spans, instr = bounds.spans, use.access.instr
    start = bounds.number(use.target, use.target.value.type)
    if instr.op is not ops.CALL_C:
        return start and spans.plus(start, spans.between(0, size_of(instr, layouts) - 1))
    count = bounds.number(use.operand(-1)) if c_function(instr) in _COUNT_THEIR_BYTES else None
    return start and count and spans.plus(start, spans.position(None, count))


def _in_view(view: View, bounds: Bounds) -> Span | None:
    parts = [bounds.number(view.array.part("_data"), field_type(view.type, "_data"))]
    parts += [bounds.number(view.array.part(*names)) for names in _axes(view.type)]
    known = [part for part in parts if part is not None]
    return _spread(view.type, bounds.spans, *known) if len(known) == len(parts) else None


def all_of(array: Value, spans: Spans) -> Span:
    ahead = spans.ahead
    parts = [ahead.address(ahead.read(array, "_data"))]
    parts += [ahead.read(ahead.read(array, name), axis) for name, axis in _axes(array.type)]
    return _spread(array.type, spans, *map(spans.exactly, parts))


def has_items(array: Value, ahead: Ahead) -> Value:
    extents = (ahead.read(ahead.read(array, name), axis) for name, axis in _axes(array.type)[::2])
    return ahead.all(*(ahead.compare("gt", extent, 0) for extent in extents))


def _axes(array: Type) -> list[tuple[str, str]]:
    shape = field_type(array, "shape")
    assert isinstance(shape, Record)
    return [(name, axis) for axis in shape.names for name in ("shape", "strides")]


def _spread(array: Type, spans: Spans, data: Span, *axes: Span) -> Span:
    dtype = field_type(array, "_dtype_static")
    assert isinstance(dtype, Static)
    steps = (
        spans.times(spans.position(None, extent), stride)
        for extent, stride in zip(axes[::2], axes[1::2], strict=True)
    )
    return functools.reduce(spans.plus, (data, *steps, spans.between(0, dtype.value.itemsize - 1)))


def indexes_of(use: Use, bounds: Bounds) -> list[Span | None]:
    """That of each item on the way to the object or the array, from the outermost."""
    found: list[Span | None] = []
    # The bounds of an index say nothing of the item that an earlier round of its loop took.
    steps = set(origins(use.target))
    if steps != set(origins(use.target, from_loops=False)):
        steps.clear()
    while len(steps) == 1 and (step := steps.pop()).op in (ops.GET, ops.GET_ITEM):
        if step.op is ops.GET_ITEM:
            found.insert(0, bounds.number(step.operand(1)))
        steps = {step.operand(0).traced()}
    return [*[None] * (use.target.fact.path.count(None) - len(found)), *found]


def is_outside(use: Use) -> bool:
    """Whether it lies in what C has given the library, which is none of the program's."""
    return all(origin.op is ops.CALL_C for origin in origins(use.target))
