"""Judges whether a loop's turns can run at once, from what they do to shared memory.

A write that every turn makes to the same place is refused. One that could lose an update, or leave
memory in a state that compiled code cannot survive, keeps the loop on one thread. What passes here
is still to be proved, as the loop starts.
"""

from __future__ import annotations

import itertools
import linecache
import types
from dataclasses import dataclass, field
from typing import NamedTuple

from unboxed.errors import CompileError, Span
from unboxed.frontend.lookup import is_builtin, is_stand_in
from unboxed.frontend.program import Globals
from unboxed.ir import ops
from unboxed.ir.nodes import Instr, Site
from unboxed.layouts.engine import Layouts
from unboxed.passes.parallel.facts import Turn, is_exact, is_whole
from unboxed.passes.parallel.places import Place, Places, has_row, is_counted, may_repeat, meeting
from unboxed.passes.parallel.sharing import Access, c_function
from unboxed.types import ITEMS, STR, Instance, Pointer, Record, Scalar, Static, Type

# C functions that any thread may call, by how their names start.
THREAD_SAFE = (
    *("mem", "str", "snprintf", "frexp", "ldexp", "sincos", "clock_gettime"),
    *("newlocale", "uselocale", "freelocale"),
    *("_PyUnicode_Is", "_PyUnicode_To", "PyType_IsSubtype", "unboxed_note_store"),
)
# Those that any thread may call once it has the GIL, in any order.
TAKE_ERROR = "unboxed_take_error"
_WITH_THE_GIL = (
    *(TAKE_ERROR, "unboxed_adopt", "unboxed_python_exception", "unboxed_need_gil", "Py_DecRef"),
    *(
        "PyOS_double_to_string",
        "PyOS_string_to_double",
        "PyMem_Free",
        "PyFloat_Pack",
        "PyFloat_Unpack",
    ),
)
# The regions of raw memory that hold only numbers.
NUMBERS = ("array", "bytes", None)
_LONG_DOUBLE = 16
_CALLS = (ops.CALL, ops.CALL_C)
# These reach the same lanes as the access beside them does, but allow for negative indexes.
FROM_THE_END = ("read_from_end", "write_from_end")


@dataclass
class Verdict:
    #: Why the loop must stay on one thread, and where, or nothing.
    obstacle: str = ""
    site: Site | None = None
    #: The stores of pointers into shared sequences, and where errors are taken from CPython.
    pointer_stores: list[Access] = field(default_factory=list)
    error_takers: list[Access] = field(default_factory=list)
    needs_gil: bool = False


def span_at(site: Site | None) -> Span | None:
    if site is None:
        return None
    text = linecache.getline(site.file, site.line).strip()
    return Span(site.file, site.line, site.function, text, 0, len(text))


def is_write(access: Access) -> bool:
    """Whether it changes something that the program can see."""
    instr = access.instr
    if instr.attr == "header" and instr.args[-1].type is STR:
        return False  # it only notes the string's hash
    return bool(instr.effects & ops.WRITES) and instr.op not in (*_CALLS, ops.ATOMIC)


def judge(found: list[Access], is_trusted: bool, is_unit: bool, layouts: Layouts) -> Verdict:
    """`is_unit` says that the range's step is known to be 1 or -1."""
    verdict = Verdict()
    found = [access for access in found if not access.frame.is_inside(*FROM_THE_END)]
    reads: dict[object, list[Access]] = {}
    for access in found:
        if access.instr.op not in _CALLS and not access.instr.effects & ops.WRITES:
            reads.setdefault(access.key, []).append(access)
    for access in found:
        obstacle = ""
        if access.instr.op in _CALLS:
            obstacle = _judge_call(access, verdict)
        elif is_write(access) and not (is_trusted and _is_plain(access.instr)):
            obstacle = _judge_write(access, reads.get(access.key, []))
            if not obstacle and not _is_plain(access.instr):
                obstacle = _judge_fragile(access, found)
                verdict.pointer_stores.append(access)
        if obstacle and not verdict.obstacle:
            verdict.obstacle, verdict.site = obstacle, access.site
    for write, other in () if is_trusted else _pairs(found, layouts):
        obstacle = _judge_pair(write, other, is_unit)
        if obstacle and not verdict.obstacle:
            verdict.obstacle, verdict.site = obstacle, other.access.site
    return verdict


class _Use(NamedTuple):
    access: Access
    place: Place | None
    size: int


def _pairs(found: list[Access], layouts: Layouts) -> list[tuple[_Use, _Use]]:
    """Each write, with each access that has the same way to its memory."""
    named = [a for a in found if a.instr.op not in _CALLS and is_whole(a.owner.path)]
    written = {region_of(access.instr) for access in named if is_write(access)}
    places, uses = Places(), dict[object, _Use]()
    for access in (access for access in named if region_of(access.instr) in written):
        use = _Use(access, places.of(access), size_of(access.instr, layouts))
        where = None if use.place is None else frozenset(use.place.items())
        uses.setdefault((access.key, where, use.size, is_write(access)), use)
    writes = [use for use in uses.values() if is_write(use.access)]
    pairs = itertools.product(writes, uses.values())
    return [(a, b) for a, b in pairs if a.access.key == b.access.key]


def _judge_pair(write: _Use, other: _Use, is_unit: bool) -> str:
    first, second = write.access, other.access
    if write is other and _stores_alike(first):
        return ""
    if write is other and write.place and may_repeat(write.place):
        return "several turns may write to the same place here"
    if write.place is None or other.place is None or not has_row(write.place):
        return ""
    meets = meeting(write.place, write.size, other.place, other.size)
    if not meets or first.is_singled_out or second.is_singled_out:
        return ""
    if meets.reach and not is_unit:
        return ""  # a long enough step keeps them apart
    if meets.is_certain and not (first.is_conditional or second.is_conditional):
        raise CompileError(
            "another turn of `prange` assigns this item too, which is a race",
            "write the results to a second array or list, or use `range`.",
            span_at(second.site),
        )
    return "a turn may use here what another one writes"


def _stores_alike(write: Access) -> bool:
    """Whether every turn stores the same value, so that their order does not matter."""
    stored = write.instr.args[2 if write.instr.op is ops.SET_ITEM else 1]
    fact = write.frame.fact(stored)
    return fact is not None and fact.turn is Turn.FIXED and not fact.parts


def region_of(instr: Instr) -> object:
    """Accesses in different regions never overlap."""
    owner = instr.args[0].type
    if isinstance(owner, Instance):
        return owner, instr.attr if instr.op in (ops.GET, ops.SET) else None
    return NUMBERS if instr.attr in NUMBERS else instr.attr


def size_of(instr: Instr, layouts: Layouts) -> int:
    """How far an access reaches from its place, in bytes or else in items."""
    if not isinstance(instr.args[0].type, Pointer):
        return 1
    if instr.op in (ops.LOAD_LONG, ops.STORE_LONG):
        return _LONG_DOUBLE
    is_store = instr.op in (ops.STORE, ops.STORE_LANES, ops.COMPRESS, ops.STREAM)
    return max(layouts.of(instr.args[1].type if is_store else instr.type).size, 1)


def _judge_call(access: Access, verdict: Verdict) -> str:
    if access.instr.op is ops.CALL:
        verdict.needs_gil = True
        return "CPython works on a shared object here" if access.owner.is_shared else ""
    name = c_function(access.instr)
    if name == TAKE_ERROR:
        verdict.error_takers.append(access)
    if name.startswith(_WITH_THE_GIL):
        verdict.needs_gil = True
    elif not name.startswith(THREAD_SAFE):
        return "this calls Python or C code, whose order may matter"
    return ""


def _judge_write(write: Access, reads: list[Access]) -> str:
    if write.turn is Turn.ANY and reads and not is_counted(Places().of(write)):
        return "two turns may update the same place here"
    if write.turn > Turn.COMMON or write.is_singled_out or write.instr.attr == "header":
        return ""
    if write.is_conditional and all(read.turn > Turn.COMMON for read in reads):
        return "several turns may write to the same place here"
    if write.instr.attr == "random":
        what, fix = "draws from the same generator", "make a `random.Random(seed)` in each turn"
    elif _is_container(write.instr):
        what = "changes the same container"
        fix = "store at the loop's own index in a list that is long enough, or use a comprehension"
    else:
        what = "writes to the same place"
        fix = "write at the loop's own index, or keep a total in a local variable"
    raise CompileError(
        f"every turn of `prange` {what} here, which is a race",
        f"{fix}, or use `range`.",
        span_at(write.site),
    )


def _judge_fragile(write: Access, found: list[Access]) -> str:
    """No other thread may so much as look at such an item, since it would see our own objects."""
    if write.instr.op is not ops.SET_ITEM or write.index.turn is not Turn.OWN:
        return "this changes a shared object, other than at the loop's own index"
    sequence = write.instr.args[0].type
    for other in found:
        if other.instr.op in _CALLS:
            continue
        if other.instr.args[0].type == sequence and other.index.turn is not Turn.OWN:
            paths = write.owner.path, other.owner.path
            if not (is_exact(write.owner) and is_exact(other.owner)) or paths[0] == paths[1]:
                return "objects are stored here in a list that may also be used at other indexes"
    return ""


def _is_container(instr: Instr) -> bool:
    owner = instr.args[0].type
    if instr.op is ops.STORE:
        return instr.attr not in NUMBERS
    return instr.op is not ops.SET_ITEM and isinstance(owner, Instance) and _is_librarys(owner.cls)


def _is_librarys(cls: type) -> bool:
    holds_variables = cls in (types.CellType, Globals)
    return (is_builtin(cls) or is_stand_in(cls)) and not holds_variables


def _is_plain(write: Instr) -> bool:
    """Whether a race on this write could at worst give a wrong number."""
    owner = write.args[0].type
    if not isinstance(owner, Instance):
        return write.attr in NUMBERS or write.op is not ops.STORE
    if write.op is ops.SET:
        return not _is_librarys(owner.cls) and _is_numbers(write.args[1].type)
    return _is_numbers(owner.field(ITEMS).type)


def _is_numbers(held: Type) -> bool:
    """Whether every mixture of two values of this type is a value of it too."""

    def is_numbers(member: Type) -> bool:
        if isinstance(member, Record):
            is_free = member.cls in (tuple, complex) or not _is_librarys(member.cls)
            return is_free and all(map(_is_numbers, member.items))
        if isinstance(member, Scalar):  # an enum's code must be in range
            return member.cls in Scalar.by_class or member is held
        return isinstance(member, Static)

    return all(map(is_numbers, held.members))
