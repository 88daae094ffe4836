"""What an operation out of sight does, and which locations each instruction may change."""

from __future__ import annotations

import enum

from unboxed.ir import graph, ops
from unboxed.ir.nodes import Const, Function, Instr, Value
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
    return applied.attr.attr.outside if applied.attr.op is ops.CALL else ""  # type: ignore[no-any-return]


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
            for block in routine.blocks:
                self._scan(block.instrs, regions)
        for group in graph.call_groups(routines):
            found: set[Location] = set()
            self.by_routine |= dict.fromkeys(group, found)
            for instr in (instr for routine in group for instr in routine.instrs()):
                found |= self.of(instr)

    def of(self, instr: Instr) -> set[Location]:
        if instr.op is ops.CALL:
            return self.by_routine.get(instr.attr, set())
        return self.by_instr.get(instr, set())

    def _scan(self, instrs: list[Instr], regions: Regions) -> None:
        fresh: set[Value] = set()
        for instr in instrs:
            if instr.op in (ops.NEW, ops.NEW_ITEMS):
                fresh.add(instr)
            elif instr.op is READ:
                fresh = {value for value in fresh if regions(value) is not regions(instr.args[0])}
            elif instr.op is WRITE:
                is_frozen = key_of(instr) is not RAW and getattr(
                    instr.args[0].type, "frozen", False
                )
                if not is_frozen and base_of(instr.args[0]) not in fresh:
                    self.by_instr[instr] = {regions.location(instr)}
            elif instr.op is ops.CALL:
                fresh = set()
            elif instr.op is APPLY:
                if symbol_of(instr) in _COPYING and base_of(instr.args[1]) in fresh:
                    continue
                changed = written_regions(instr, regions)
                self.by_instr[instr] = {p for region in changed for p in region.locations.values()}
                self.unseen |= self.by_instr[instr]
