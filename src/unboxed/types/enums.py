"""The type of an enum's members, which are stored as one int: the member's *code*."""

from __future__ import annotations

import enum
from typing import Any

from unboxed.errors import CompileError
from unboxed.types.model import Scalar

_MIXINS = (int, str, object)


class Enumerated(Scalar):
    """The code is the value where every value is an int, and otherwise the member's position."""

    def __init__(self, cls: type[enum.Enum]) -> None:
        self.cls = self.key = cls
        self.kind, self.bits = "int", 64
        self.is_flag = issubclass(cls, enum.Flag)
        self.choices: list[Any] = list({id(m): m for m in cls.__members__.values()}.values())
        self.by_value = all(
            type(member._value_) is int and abs(member._value_) < 1 << 63 for member in self.choices
        )
        mixin = getattr(cls, "_member_type_", object)
        if mixin not in _MIXINS or ((self.is_flag or mixin is int) and not self.by_value):
            raise CompileError(
                f"the enum `{cls.__name__}` is not supported, because of the type of its values",
                "mix in only `int` or `str`, and keep the values of a flag within 64 bits.",
            )

    def code(self, member: Any) -> int:
        if self.by_value:
            return int(member._value_)
        return next(at for at, choice in enumerate(self.choices) if choice is member)

    def member(self, code: int) -> Any:
        return self.cls(code) if self.by_value else self.choices[code]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Enumerated) and other.cls is self.cls

    def __hash__(self) -> int:
        return hash(self.cls)
