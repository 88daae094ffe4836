"""The open form of the IR, in which derivatives are made.

Every value is one component: a number or a pointer. Records, unions and vectors exist only in
memory and in the operands of `apply`. A call or an `apply` has a `result` for each component.
Tangents have a type of their own, so what is linear in them can be told at a glance.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value, integer
from unboxed.ir.ops import Op
from unboxed.layouts.shadows import ANY, Splitter
from unboxed.types import INT, NONE, POINTER, Record, Type

READ = Op("read", None, ops.READS | ops.GUARDED)  # [access] a place
WRITE = Op("write", None, ops.WRITES)  # [access] a place, then the components
APPLY = Op("apply", None, ops.CALL.effects)  # [signature] an operation of the ordinary IR
RESULT = Op("result", 1)  # [which component]
#: The marks that have no effect, with their role.
DERIVED = Op("derived", None)
#: A tangent times a float.
SCALE = ops.SCALE
#: These do nothing on the way forward. On the way back they are a `write` and an `apply`.
UNDO, DEFER = Op("undo", None, ops.WRITES), Op("defer", None, ops.WRITES)


class Tangent(Type):
    def describe(self, levels: int) -> str:
        return "Tangent"


TANGENT = Tangent()
#: Adding a negative zero changes nothing, not even the sign of a zero.
ZERO = Const(TANGENT, -0.0)
NULL = Const(ANY, None)


class Slot(str):
    """The name of a region of raw memory, on the accesses to one place that no others reach."""


class ShadowItem(Record):
    """The type of an access to one part of a shadow's item, whose parts are not split further."""


class Access(NamedTuple):
    """`op` is how it is read: `get` on an object, `get_item` with a position, or `load` on an
    address and an owner. `name` is that operation's attribute."""

    op: Op
    name: Any
    type: Type
    #: The one component that is read or written, or None for a write of them all.
    part: int | None = 0
    #: Whether other threads add to the same place.
    shared: bool = False

    @property
    def operands(self) -> int:
        return 1 if self.op is ops.GET else 2


class Signature(NamedTuple):
    op: Op
    attr: Any
    operands: tuple[Type, ...]
    result: Type


@dataclass(eq=False, repr=False)
class Routine(Function):
    """A function in the open form."""

    results: list[Type] = field(default_factory=list)
    #: For a function with a custom rule: what to call if no derivative passes through it.
    original: Function | None = None


def is_linear(instr: Instr) -> bool:
    """Whether reverse mode moves the instruction to the way back."""
    if instr.op is WRITE:
        return instr.args[-1].type is TANGENT
    return instr.type is TANGENT or instr.op in (UNDO, DEFER)


def values_of(function: Function) -> Iterator[Value]:
    for block in function.blocks:
        yield from block.params
        yield from block.instrs


def results_by_call(function: Function) -> dict[Value, dict[int, Instr]]:
    found: dict[Value, dict[int, Instr]] = {}
    for instr in function.instrs():
        if instr.op is RESULT:
            found.setdefault(instr.args[0], {})[instr.attr] = instr
    return found


def signature_of(callee: Function) -> Signature:
    return Signature(ops.CALL, callee, tuple(p.type for p in callee.params), callee.result)


def results(builder: Builder, call: Value, types: Any) -> list[Value]:
    return [builder.emit(RESULT, held, call, attr=at) for at, held in enumerate(types)]


def call(builder: Builder, callee: Routine, *args: Value) -> list[Value]:
    return results(builder, builder.emit(ops.CALL, NONE, *args, attr=callee), callee.results)


def apply(builder: Builder, split: Splitter, signature: Signature, *args: Value) -> list[Value]:
    applied = builder.emit(APPLY, NONE, *args, attr=signature)
    return results(builder, applied, split(signature.result).types)


def recast(builder: Builder, pointer: Value, wanted: Type) -> Value:
    if isinstance(pointer, Const):  # null, or a string, which has no shadow
        return Const(wanted, None)
    return pointer if pointer.type == wanted else builder.emit(ops.BITCAST, wanted, pointer)


def exact(builder: Builder, how: str, a: Value | int, b: Value | int) -> Value:
    a, b = (integer(v) if isinstance(v, int) else v for v in (a, b))
    return builder.emit(ops.EXACT, INT, a, b, attr=how)


def beyond(builder: Builder, base: Value, distance: Value | int) -> Value:
    distance = integer(distance) if isinstance(distance, int) else distance
    if base.type == POINTER and isinstance(distance, Const) and not distance.value:
        return base
    return builder.emit(ops.OFFSET, POINTER, base, distance, attr="anywhere")


def count_to(builder: Builder, count: Value) -> Iterator[Value]:
    """Gives a counter, once. What is emitted meanwhile is the body of a loop."""
    header = builder.new_block()
    counter = header.add_param(INT)
    builder.jump(header, [integer(0)])
    builder.block = header
    builder.block, done = builder.fork(builder.compare("lt", counter, count))
    yield counter
    builder.jump(header, [exact(builder, "add", counter, 1)])
    builder.block = done


def when(builder: Builder, condition: Value, otherwise: list[Value]) -> Iterator[list[Value]]:
    """Gives a list, once. What is emitted meanwhile runs only if the condition holds, and fills
    the list. `otherwise` then becomes whichever values apply."""
    taken, done = builder.new_block(), builder.new_block()
    builder.end(ops.BRANCH, condition, edges=(Edge(taken), Edge(done, [*otherwise])))
    builder.block, found = taken, list[Value]()
    yield found
    builder.jump(done, found)
    builder.block = done
    otherwise[:] = [done.add_param(value.type) for value in otherwise]


def inserting(function: Function, block: Block, at: int) -> Iterator[Builder]:
    """Gives a builder, once. What it emits, which must not branch, goes before `at`."""
    builder = Builder(function, Block(), block.instrs[at].site)
    yield builder
    at %= len(block.instrs)
    block.instrs[at:at] = builder.block.instrs


def unused(held: Type) -> Value:
    """A value that nothing reads."""
    return ZERO if held is TANGENT else edit.undefined(held)
