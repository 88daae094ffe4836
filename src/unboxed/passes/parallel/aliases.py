"""Tests, as a parallel loop starts, that what it writes is not also known by another name."""

from __future__ import annotations

from collections.abc import Callable

from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Value, boolean, integer
from unboxed.layouts.heap import CONTEXT
from unboxed.passes.parallel.facts import GLOBALS, Path
from unboxed.types import BOOL, INT, POINTER, Instance, Record, Static, Type


class Aliases:
    def __init__(
        self, builder: Builder, job: Value, globals_: Type | None, require: Callable[[Value], None]
    ) -> None:
        self._builder, self._job, self._globals, self._require = builder, job, globals_, require
        self._found: dict[Path, Value | None] = {}

    def require_apart(self, paths: tuple[Path, Path], may_coincide: bool) -> None:
        """If they `may_coincide`, the two can also start at the very same address."""
        builder = self._builder
        first, second = map(self._follow, paths)
        if first is None or second is None:
            return
        starts = [builder.emit(ops.BITCAST, POINTER, end) for end in (first, second)]
        if not all(_is_array(self._follow(path[:-1]), path[-1]) for path in paths):
            if not may_coincide:
                self._require(builder.compare("ne", *starts))
            return
        (low, high), (other_low, other_high) = (self._bounds(path[:-1]) for path in paths)
        below, above = (
            builder.compare("le", high, other_low),
            builder.compare("le", other_high, low),
        )
        same = builder.compare("eq", *starts) if may_coincide else boolean(False)
        self._require(builder.emit(ops.OR, BOOL, builder.emit(ops.OR, BOOL, below, above), same))

    def _bounds(self, path: Path) -> tuple[Value, Value]:
        """The address of an array's lowest byte, and the one after its highest."""
        builder, array = self._builder, self._follow(path)
        assert array is not None
        dtype = builder.extract(array, "_dtype_static").type
        assert isinstance(dtype, Static)
        low = builder.emit(ops.BITCAST, INT, builder.extract(array, "_data"))
        high = builder.emit(ops.ADD, INT, low, integer(dtype.value.itemsize))
        shape, strides = (builder.parts(builder.extract(array, n)) for n in ("shape", "strides"))
        for extent, stride in zip(shape, strides, strict=True):
            last = builder.emit(ops.SUB, INT, extent, integer(1))
            reach = builder.emit(ops.MUL, INT, last, stride)
            down, up = (
                builder.emit(ops.INTRINSIC, INT, reach, integer(0), attr=how)
                for how in ("smin", "smax")
            )
            low, high = builder.emit(ops.ADD, INT, low, down), builder.emit(ops.ADD, INT, high, up)
        return low, high

    def _follow(self, path: Path) -> Value | None:
        """What is at the end of a path. If it is not there, there is no team."""
        if path not in self._found:
            self._found[path] = self._step(path)
        return self._found[path]

    def _step(self, path: Path) -> Value | None:
        builder, name = self._builder, path[-1]
        if path == GLOBALS:
            assert self._globals
            raw = builder.emit(ops.GET, POINTER, builder.emit(ops.CONTEXT, CONTEXT), attr="globals")
            return builder.emit(ops.BITCAST, self._globals, raw)
        value = self._follow(path[:-1]) if path[:-1] else None
        if value is None:
            return None if path[:-1] else self._job
        assert name is not None
        holders = [
            m
            for m in value.type.members
            if name in getattr(m, "names", ()) or name in getattr(m, "fields", ())
        ]
        if len(holders) != 1:
            self._require(boolean(False))
            return None
        self._require(builder.emit(ops.IS, BOOL, value, attr=holders[0]))
        value = self._found[path[:-1]] = builder.emit(ops.UNWRAP, holders[0], value)
        if isinstance(value.type, Instance):
            return builder.emit(ops.GET, value.type.field(name).type, value, attr=name)
        return builder.extract(value, name)


def _is_array(holder: Value | None, field: str | None) -> bool:
    held = holder and holder.type
    return isinstance(held, Record) and field == "_data" and "strides" in held.names
