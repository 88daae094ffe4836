"""What an operation out of sight does, and which locations each instruction may change."""

from __future__ import annotations

import enum

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Block, Const, Function, Instr, Value
from unboxed.passes.autodiff.forms import APPLY, READ, WRITE
from unboxed.passes.autodiff.gathering import calls_python
from unboxed.passes.autodiff.regions import (
    INERT,
    RAW,
    Location,
    Region,
    Regions,
    is_pointer,
    key_of,
)
from unboxed.types import STR


class Reach(enum.Enum):
    NOTHING = "its result depends on no operand"
    RESULT = "its result depends on its operands"
    TARGET = "it may also write where its first pointer points"
    LIBRARY = "a call that the library makes into CPython, which may fill an array that it is lent"
    EVERYTHING = "the user's call of C or of Python"


_WITHOUT_DATA = (ops.KEEP, ops.CAUGHT, ops.CLEAR_ITEMS)
_READ_ONLY = ("memcmp", "memchr", "strlen")
_COPYING = ("memcpy", "memmove", "memset")


def symbol_of(applied: Instr) -> object:
    address = applied.args[0] if applied.attr.op is ops.CALL_C else None
    return address.attr if isinstance(address, Instr) and address.op is ops.SYMBOL else None


def reach_of(applied: Instr) -> Reach:
    op, callee = applied.attr[:2]
    if op in _WITHOUT_DATA or str(symbol_of(applied)).startswith("unboxed_"):  # our own runtime
        return Reach.NOTHING
    if op is ops.CALL:
        if callee.outside in ("user", "kernel"):
            return Reach.EVERYTHING
        if callee.outside in INERT:
            return Reach.NOTHING
        return Reach.LIBRARY if calls_python(callee) else Reach.RESULT
    if op is ops.CALL_C and symbol_of(applied) is None:
        return Reach.EVERYTHING
    is_pure = symbol_of(applied) in _READ_ONLY or not op.effects & ops.WRITES
    return Reach.RESULT if is_pure else Reach.TARGET


def outside_of(applied: Instr) -> str:
    return applied.attr.attr.outside if applied.attr.op is ops.CALL else ""


def is_repeatable(applied: Instr) -> bool:
    """Whether running it again does no more than it did to the memory in sight."""
    if applied.attr.op is ops.CALL_C:
        return symbol_of(applied) in (*_READ_ONLY, *_COPYING)
    return reach_of(applied) not in (Reach.LIBRARY, Reach.EVERYTHING)


def base_of(address: Value) -> Value:
    while isinstance(address, Instr) and address.op in (ops.OFFSET, ops.BITCAST, ops.CAST_SPACE):
        address = address.args[0]
    return address


def is_clearing(write: Instr) -> bool:
    """Whether it is one of the zeros that an object gets from the call that makes it."""
    new, value = base_of(write.args[0]), write.args[-1]
    is_own = isinstance(new, Instr) and new.op is ops.NEW_ITEMS and new.site == write.site
    return is_own and isinstance(value, Const) and not value.value


def written_regions(applied: Instr, regions: Regions) -> list[Region]:
    reach, pointers = reach_of(applied), list(filter(is_pointer, applied.args))
    if reach is Reach.EVERYTHING:
        seen = [inner for value in pointers for inner in regions(value).reached()]
        return seen + [
            region for region in regions.all() if region.traits & {"exposed", "incoming"}
        ]
    if reach is Reach.LIBRARY and applied.attr.result is not STR:
        return [regions(value) for value in pointers if RAW in regions(value).locations]
    if reach is Reach.TARGET or applied.attr.op is ops.CLEAR_ITEMS:
        pointers = pointers[applied.attr.op is ops.CALL_C :]
        is_simple = applied.attr.op is not ops.CALL_C or symbol_of(applied) in _COPYING
        return list(map(regions, pointers[:1] if is_simple else pointers))
    return []


class Writes:
    """Filling a new object changes nothing that anything has read, and so is left out."""

    def __init__(self, routines: list[Function], regions: Regions) -> None:
        self.by_instr: dict[Instr, set[Location]] = {}
        self.by_routine: dict[Function, set[Location]] = {}
        #: The locations that something other than a `write` changes.
        self.unseen: set[Location] = set()
        for routine in routines:
            fillings = _fillings(routine, regions)
            for instr in routine.instrs():
                if instr not in fillings:
                    self._note(instr, regions)
        for group in graph.call_groups(routines):
            found: set[Location] = set()
            self.by_routine |= dict.fromkeys(group, found)
            for instr in (instr for routine in group for instr in routine.instrs()):
                found |= self.of(instr)

    def of(self, instr: Instr) -> set[Location]:
        if instr.op is ops.CALL:
            return self.by_routine.get(instr.attr, set())
        return self.by_instr.get(instr, set())

    def _note(self, instr: Instr, regions: Regions) -> None:
        if instr.op is WRITE:
            if key_of(instr) is RAW or not getattr(instr.args[0].type, "frozen", False):
                self.by_instr[instr] = {regions.location(instr)}
        elif instr.op is APPLY:
            changed = written_regions(instr, regions)
            self.by_instr[instr] = {p for region in changed for p in region.locations.values()}
            self.unseen |= self.by_instr[instr]


#: The new objects that nothing can have read, each with whether it has been passed on.
_Unread = dict[Value, bool]


def _fillings(routine: Function, regions: Regions) -> set[Instr]:
    """The writes to an object that, on every path, is new and has not been read."""
    handlers = {block.handler for block in routine.blocks}
    entering: dict[Block, _Unread] = {routine.entry: {}}
    found: dict[Block, list[Instr]] = {}
    work = [routine.entry]
    while work:
        block = work.pop()
        unread = {} if block in handlers else dict(entering[block])
        found[block] = [instr for instr in block.instrs if _fills(instr, unread, regions)]
        for following in block.successors:
            known = entering.get(following, unread)
            met = {new: known[new] or unread[new] for new in known if new in unread}
            if met != entering.get(following):
                entering[following] = met
                work.append(following)
    return {instr for instrs in found.values() for instr in instrs}


def _fills(instr: Instr, unread: _Unread, regions: Regions) -> bool:
    """It also brings `unread` past the instruction."""
    target, others = None, list(instr.operands)
    if instr.op in (ops.NEW, ops.NEW_ITEMS):
        unread[instr] = False
    elif instr.op is WRITE:
        target, others = instr.args[0], others[instr.attr.operands :]
    elif instr.op is APPLY and symbol_of(instr) in _COPYING:
        target, others = instr.args[1], others[2:]
    elif instr.op in (ops.OFFSET, ops.LENGTH):
        others = []
    unread |= {base_of(value): True for value in others if base_of(value) in unread}
    if instr.op in (READ, ops.CALL):
        for new in [new for new, is_passed_on in unread.items() if is_passed_on]:
            if instr.op is ops.CALL or regions(new) is regions(instr.args[0]):
                del unread[new]
    return target is not None and base_of(target) in unread
