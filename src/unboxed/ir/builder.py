"""Appends instructions to a function, folding those whose result is already known."""

from __future__ import annotations

from typing import Any

from unboxed.ir import ops
from unboxed.ir.fold import fold
from unboxed.ir.nodes import Block, Edge, Function, Instr, Site, Value, boolean
from unboxed.ir.ops import Op
from unboxed.types import BOOL, NONE, Record, Type


class Builder:
    def __init__(self, function: Function, block: Block, site: Site | None = None) -> None:
        self.function = function
        self.block = block
        self.site = site

    def new_block(self) -> Block:
        """A block with the same handler as the current one."""
        block = Block(self.block.handler)
        self.function.blocks.append(block)
        return block

    def emit(self, op: Op, type_: Type, *args: Value, attr: Any = None) -> Value:
        instr = Instr(op, type_, list(args), attr, self.site)
        known = fold(instr)
        if known is not None:
            return known
        self.block.instrs.append(instr)
        return instr

    def end(self, op: Op, *args: Value, attr: Any = None, edges: tuple[Edge, ...] = ()) -> None:
        self.block.instrs.append(Instr(op, NONE, list(args), attr, self.site, edges))

    def jump(self, target: Block, args: list[Value] | None = None) -> None:
        self.end(ops.JUMP, edges=(Edge(target, args),))

    def fork(self, condition: Value) -> tuple[Block, Block]:
        """End the block with a branch to two new ones."""
        yes, no = self.new_block(), self.new_block()
        self.end(ops.BRANCH, condition, edges=(Edge(yes), Edge(no)))
        return yes, no

    def compare(self, how: str, a: Value, b: Value) -> Value:
        return self.emit(ops.COMPARE, BOOL, a, b, attr=how)

    def negate(self, condition: Value) -> Value:
        return self.emit(ops.XOR, BOOL, condition, boolean(True))

    def extract(self, record: Value, name: str) -> Value:
        assert isinstance(record.type, Record)
        held = record.type.items[record.type.names.index(name)]
        return self.emit(ops.EXTRACT, held, record, attr=name)

    def parts(self, record: Value) -> list[Value]:
        assert isinstance(record.type, Record)
        return [self.extract(record, name) for name in record.type.names]

    def convert(self, value: Value, wanted: Type) -> Value:
        return value if value.type == wanted else self.emit(ops.CONVERT, wanted, value)
