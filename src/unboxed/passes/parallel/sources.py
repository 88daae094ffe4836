"""Follows a value back through calls, records and unions, to where it was computed."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import NamedTuple

from unboxed.ir import ops
from unboxed.ir.nodes import Instr, Value
from unboxed.passes.parallel.facts import GLOBALS, PRIVATE, ROOT, Fact
from unboxed.passes.parallel.sharing import Frame
from unboxed.types import Record

#: These give their operand as it is, or a field of it.
UNCHANGING = (ops.EXTRACT, ops.WRAP, ops.UNWRAP, ops.CAST_SPACE)


class Source(NamedTuple):
    """Some fields of a value, in one call of its function."""

    frame: Frame
    value: Value
    fields: tuple[str, ...] = ()

    def operand(self, at: int) -> Source:
        assert isinstance(self.value, Instr)
        return Source(self.frame, self.value.args[at])

    def part(self, *names: str) -> Source:
        return self._replace(fields=(*self.fields, *names))

    @property
    def op(self) -> ops.Op | None:
        return self.value.op if isinstance(self.value, Instr) else None

    @property
    def fact(self) -> Fact:
        return functools.reduce(Fact.part, self.fields, self.frame.fact(self.value) or PRIVATE)

    @property
    def is_root(self) -> bool:
        """Whether it lies in what the loop is given, or in the globals."""
        return (self.frame.fact(self.value) or PRIVATE).path in (ROOT, GLOBALS)

    def traced(
        self, through: Collection[ops.Op] = UNCHANGING, until: Frame | None = None
    ) -> Source:
        """Where it was computed, or else the parameter of `until` that it came by."""
        frame, value, fields = self
        while not frame.is_item(value):
            if not isinstance(value, Instr):
                if frame is until or not frame.caller or value not in frame.arguments:
                    break
                frame, value = frame.caller, frame.arguments[value]
            elif value.op in through:
                fields = (value.attr, *fields) if value.op in (ops.EXTRACT, ops.GET) else fields
                value = value.args[0]
            elif value.op is ops.MAKE and fields and isinstance(value.type, Record):
                if fields[0] not in value.type.names:
                    break  # it is not the member of a union that is being used
                value, fields = value.args[value.type.names.index(fields[0])], fields[1:]
            elif result := frame.result_of(value):
                frame, value = result
            else:
                break
        return Source(frame, value, fields)
