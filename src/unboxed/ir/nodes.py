"""The data structures of the IR."""

from __future__ import annotations

import itertools
import operator
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from unboxed.errors import IntegerOverflow
from unboxed.ir import ops
from unboxed.ir.ops import Op
from unboxed.types import BOOL, INT, NEVER, NONE, Static, Type


class Value:
    """A typed SSA value. One that is neither a constant nor an instruction is a block parameter."""

    __slots__ = ("type",)

    def __init__(self, type_: Type) -> None:
        self.type = type_


class Const(Value):
    """A number, a string, a null address, or the one value of a static type.

    A vector has one number for all of its lanes, or a tuple of them.
    """

    __slots__ = ("value",)

    def __init__(self, type_: Type, value: Any) -> None:
        self.type = type_
        self.value = value

    @property
    def identity(self) -> tuple[Type, str]:
        """Equal for constants that can stand for each other, which 0.0 and -0.0 cannot."""
        if isinstance(self.type, Static):
            return self.type, ""
        is_nan = self.value != self.value  # whose text leaves out its sign
        return self.type, struct.pack("d", self.value).hex() if is_nan else repr(self.value)


def is_same(a: Value, b: Value) -> bool:
    return a is b or (isinstance(a, Const) and isinstance(b, Const) and a.identity == b.identity)


def static(value: object) -> Const:
    return Const(Static(value), value)


def integer(value: int) -> Const:
    return Const(INT, value)


def boolean(value: bool) -> Const:
    return Const(BOOL, value)


NOTHING = Const(NONE, None)


class Site(NamedTuple):
    """A line of the user's code, and the calls that it was inlined through."""

    file: str
    line: int
    function: str
    caller: Site | None = None

    def inside(self, caller: Site | None) -> Site:
        outer = self.caller.inside(caller) if self.caller else caller
        return Site(self.file, self.line, self.function, outer)


class Fault(NamedTuple):
    """A built-in exception with a fixed message. No class means that CPython has set the error.

    A fatal one is an error that CPython would not have raised, so no handler may see it.
    """

    cls: type[BaseException] | None
    message: str = ""
    fatal: bool = False


OVERFLOW = Fault(IntegerOverflow, "the result does not fit in a 64-bit int", fatal=True)
OUT_OF_MEMORY = Fault(MemoryError)
PENDING = Fault(None)


class Edge:
    __slots__ = ("args", "target")

    def __init__(self, target: Block, args: list[Value] | None = None) -> None:
        self.target = target
        self.args = args or []


class Instr(Value):
    __slots__ = ("args", "attr", "edges", "op", "site")

    def __init__(
        self,
        op: Op,
        type_: Type,
        args: list[Value],
        attr: Any = None,
        site: Site | None = None,
        edges: tuple[Edge, ...] = (),
    ) -> None:
        self.op = op
        self.type = type_
        self.args = args
        self.attr = attr
        self.site = site
        self.edges = edges

    @property
    def effects(self) -> int:
        return self.attr.effects if self.op is ops.CALL else self.op.effects

    @property
    def operands(self) -> list[Value]:
        if not self.edges:
            return self.args
        return [*self.args, *(value for edge in self.edges for value in edge.args)]


class Block:
    """Straight-line code. An instruction that fails goes to `handler`, or else to the caller."""

    __slots__ = ("handler", "instrs", "params")

    def __init__(self, handler: Block | None = None) -> None:
        self.params: list[Value] = []
        self.instrs: list[Instr] = []
        self.handler = handler

    @property
    def last(self) -> Instr:
        return self.instrs[-1]

    @property
    def successors(self) -> list[Block]:
        return [edge.target for edge in self.instrs[-1].edges]

    @property
    def exits(self) -> list[Block]:
        """Every block that may run next, the handler included."""
        return [*self.successors, self.handler] if self.handler else self.successors

    def add_param(self, type_: Type) -> Value:
        self.params.append(Value(type_))
        return self.params[-1]


_INSTRS, _OP = operator.attrgetter("instrs"), operator.attrgetter("op")


@dataclass(eq=False)
class Function:
    name: str
    blocks: list[Block] = field(default_factory=list)
    result: Type = NEVER
    effects: int = ops.CALL.effects
    #: Has C's calling convention and a public symbol, and cannot fail.
    exported: bool = False
    #: "always", "never", "cold" or "late" to overrule the inliner's estimate.
    inline: str = ""
    #: False to have LLVM make its code as quickly as it can.
    is_optimised: bool = True
    #: How many instructions LLVM will add to a caller by inlining it.
    weight: int = 0
    #: Why derivatives do not look into it: it runs the "user"'s code or a "kernel", calls "python"
    #: or "numpy", gives "constants", checks an object's "identity", or is "inert".
    outside: str = ""
    #: False for the runtime's own loops and recursion, which must not stop for signals.
    interruptible: bool = True
    #: Is a generator's body, and takes the generator.
    resumes: bool = False
    #: The results of the operators in its source, and the `fastmath` of each `jit` function called.
    operators: set[Value] = field(default_factory=set)
    fastmath: dict[Instr, bool] = field(default_factory=dict)
    #: For each innermost loop, why it was not vectorised, or "" if it was.
    remarks: list[tuple[Site, str]] = field(default_factory=list)

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    @property
    def params(self) -> list[Value]:
        return self.blocks[0].params

    def instrs(self) -> Iterator[Instr]:
        return itertools.chain.from_iterable(map(_INSTRS, self.blocks))

    def callees(self) -> list[Function]:
        call = ops.CALL
        return [i.attr for block in self.blocks for i in block.instrs if i.op is call]

    def has(self, op: Op) -> bool:
        return op in map(_OP, self.instrs())

    def __repr__(self) -> str:
        return f"@{self.name}"


@dataclass(eq=False)
class Module:
    functions: list[Function]
    level: str = "upper"
