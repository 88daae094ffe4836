"""Computes again, before a parallel loop, a value that stays the same throughout it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Const, Instr, Value
from unboxed.passes.parallel.ahead import Ahead
from unboxed.passes.parallel.facts import Turn, is_exact
from unboxed.passes.parallel.sources import Source
from unboxed.types import INT, Instance, Pointer, Scalar, Type

_PAGE = 4096
_REPEATABLE = (
    *(ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.NEG, ops.COMPARE, ops.SELECT),
    *(ops.CAST, ops.INTRINSIC, ops.OFFSET, ops.LENGTH),
)


def is_word(held: Type) -> bool:
    is_int = isinstance(held, Scalar) and held.bits == 64 and held.kind in ("int", "uint")
    return is_int or isinstance(held, Pointer)


@dataclass
class Repeats:
    _ahead: Ahead
    #: Whether the loop writes to memory like that which an instruction reads.
    _is_written: Callable[[Instr], bool]
    #: The value of an int that a choice gives, if the choice can go only one way.
    _only_value: Callable[[Source], Value | None]

    def fixed(self, given: Source, wanted: Type) -> Value | None:
        """The value itself, if it is the same whenever the loop computes it."""
        fact, source = given.fact, given.traced()
        if fact.turn is not Turn.FIXED and source.fact.turn is not Turn.FIXED:
            return None
        if isinstance(wanted, Instance) and is_exact(fact):
            whole = self._ahead.follow(fact.path)
        elif source.is_root:
            root = self._ahead.root(source._replace(fields=()).fact.path)
            whole = self._ahead.fetch(root, source.fields)
        else:
            whole = self._ahead.fetch(self._repeated(source), source.fields)
        return self._ahead.narrowed(whole, wanted)

    def _repeated(self, source: Source) -> Value | None:
        ahead, instr = self._ahead, source.value
        if isinstance(instr, Const):
            return ahead.value(instr)
        if not isinstance(instr, Instr):
            return self._only_value(source) if instr.type is INT else None
        if instr.op is ops.CALL or (instr.op is ops.BITCAST and not is_word(instr.type)):
            return None
        args = [self.fixed(source.operand(at), arg.type) for at, arg in enumerate(instr.args)]
        if instr.op is ops.LOAD and instr.attr == "array fields" and args[0]:
            has_object = ahead.compare("ge", ahead.address(args[0]), _PAGE)
            ahead.require(has_object)
            return ahead.emit(ops.LOAD, instr.type, args[0], NOTHING, attr=instr.attr)
        known = [arg for arg in args if arg is not None]
        return self._again(instr, *known) if len(known) == len(instr.args) else None

    def _again(self, instr: Instr, *args: Value) -> Value | None:
        """The loop may never run this, so its operands may be ones that it could not take."""
        ahead, held = self._ahead, instr.type
        is_whole = isinstance(held, Scalar) and held.kind in ("int", "uint")
        match instr.op:
            case ops.CHECKED | ops.EXACT:
                return ahead.emit(ops.BY_NAME[instr.attr], held, *args)
            case ops.INDEX:
                return ahead.choose(ahead.compare("lt", args[0], 0), ahead.add(*args), args[0])
            case ops.DIV | ops.REM if is_whole:
                bad = [ahead.compare("eq", args[1], ahead.emit(ops.CAST, held, n)) for n in (0, -1)]
                by = ahead.choose(ahead.any(*bad), ahead.emit(ops.CAST, held, 1), args[1])
                return ahead.emit(instr.op, held, args[0], by)
            case ops.SHL | ops.SHR if held is INT:
                return ahead.emit(instr.op, held, args[0], ahead.emit(ops.AND, INT, args[1], 63))
            case ops.GET if not self._is_written(instr) and args[0].type.collected:  # type: ignore[attr-defined]
                return ahead.read(args[0], instr.attr)
            case ops.GET_ITEM if not self._is_written(instr):
                ahead.require(ahead.compare("ge", args[1], 0))
                ahead.require(ahead.compare("lt", args[1], ahead.emit(ops.LENGTH, INT, args[0])))
                return ahead.emit(instr.op, held, *args)
            case op if op in _REPEATABLE or op is ops.BITCAST or (op is ops.DIV and not is_whole):
                anywhere = "anywhere" if op is ops.OFFSET else instr.attr
                return ahead.emit(op, held, *args, attr=anywhere)
        return None
