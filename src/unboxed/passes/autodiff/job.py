"""What all the steps of one differentiation share."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Function, Value
from unboxed.layouts.shadows import ANY, RECENT, Splitter
from unboxed.passes.autodiff import forms
from unboxed.passes.autodiff.marks import MARK, Mark, Request, Role
from unboxed.types import FLOAT, NONE, Type
from unboxed.types.vectors import Vector


@dataclass
class Job:
    request: Request
    is_reverse: bool
    #: Whether what is made will be differentiated in turn.
    is_nested: bool
    split: Splitter
    #: The functions of the library that generated code calls, by name.
    tools: dict[str, Function]
    _recent: Iterator[str] = field(default_factory=lambda: itertools.cycle(RECENT))

    @property
    def tangent(self) -> Type:
        return FLOAT if self.request.lanes == 1 else Vector(FLOAT, self.request.lanes)

    @property
    def is_repeated(self) -> bool:
        return self.is_reverse and not self.request.once

    @property
    def has_checkpoints(self) -> bool:
        return not (self.is_nested or self.request.on_device)

    def use(self, builder: Builder, tool: str, *args: Value) -> list[Value]:
        return forms.apply(builder, self.split, forms.signature_of(self.tools[tool]), *args)

    def hold(self, builder: Builder, tape: Value, pointer: Value) -> None:
        if not self.request.on_device:
            pointer = forms.recast(builder, pointer, ANY)
            builder.emit(MARK, NONE, tape, pointer, attr=Mark(Role.HOLD, next(self._recent)))
