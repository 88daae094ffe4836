"""The errors that users see. A refusal is data, and `CompileError.__str__` is its one renderer."""

from __future__ import annotations

import os
from typing import NamedTuple


class IntegerOverflow(OverflowError):
    """An `int` left the 64 bits that compiled code keeps it in."""

    __module__ = "unboxed"


class Span(NamedTuple):
    """A stretch of one line of the user's source. Columns count characters from zero."""

    file: str
    line: int
    function: str
    text: str = ""
    start: int = 0
    end: int = 0

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


class Step(NamedTuple):
    """One call on the way from the entry point to a refusal."""

    span: Span
    caller: str
    callee: str


class CompileError(Exception):
    """The program uses something that cannot be compiled. Nothing has run."""

    __module__ = "unboxed"

    def __init__(
        self,
        reason: str,
        fix: str = "",
        span: Span | None = None,
        chain: tuple[Step, ...] = (),
    ) -> None:
        super().__init__(reason, fix, span, chain)
        self.reason = reason
        self.fix = fix
        self.span = span
        self.chain = chain

    def __str__(self) -> str:
        lines = [self.reason]
        if span := self.span:
            lines.append(f"  {span.file}:{span.line}, in {span.function}")
            if span.text:
                number = str(span.line)
                marks = " " * span.start + "^" * max(1, span.end - span.start)
                lines.append(f"    {number} | {span.text}")
                lines.append(f"    {' ' * len(number)} | {marks}")
        if self.chain:
            lines.append("  Reached from:")
            lines += [f"    {s.span.place}  {s.caller} calls {s.callee}" for s in self.chain]
        if self.fix:
            lines.append(f"  Fix: {self.fix}")
        return "\n".join(lines)
