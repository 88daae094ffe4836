"""Optimises the open form. Whatever is left has to be recorded and reversed, so this matters more
than it does before LLVM, and above all where a union of floats has made a tree of branches."""

from __future__ import annotations

from collections.abc import Hashable

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.fold import fold
from unboxed.ir.nodes import NOTHING, Block, Const, Function, Instr, Value, boolean, integer
from unboxed.layouts.shadows import is_float
from unboxed.passes.autodiff.forms import (
    DERIVED,
    READ,
    SCALE,
    TANGENT,
    WRITE,
    ZERO,
    values_of,
)
from unboxed.passes.devirtualise import devirtualise
from unboxed.passes.selects import Arm, arms_of
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import BOOL, INT, NONE, Scalar

_REPEATABLE = (ops.CHECK, ops.CHECKED, ops.INDEX)
_FOLLOW_POINTERS = (ops.IS, ops.LENGTH, DERIVED)
#: The most work that flattening a branch may waste, counted in additions.
_MOST_WASTE = 4.0

Memory = dict[tuple[Hashable, ...], Value]


def tidy(routine: Function, unit: Unit) -> None:
    simplify(routine)
    if any(is_float(value.type) for value in values_of(routine)):
        number_values(routine)
        while _flatten_branches(routine):
            simplify(routine)
            number_values(routine)
        _type_float_accesses(routine)
    devirtualise(routine, unit)  # only now, since it would join the arms of different branches


def _name(value: Value) -> Hashable:
    return value.identity if isinstance(value, Const) else value


def number_values(routine: Function) -> None:
    """Compute nothing twice, and read nothing whose value is known."""
    dominators, edges = graph.Dominators(routine), graph.incoming(routine)
    known: dict[Hashable, list[tuple[Block, Instr]]] = {}
    leaving: dict[Block, Memory] = {}
    replacements: dict[Value, Value] = {}
    for block in routine.blocks:
        sources = [source for source, _ in edges[block]]
        follows = len(sources) == 1 and sources[0].last.op is not ops.TRY
        memory = leaving[block] = dict(leaving.get(sources[0], ())) if follows else {}
        kept = []
        for instr in block.instrs[:-1]:
            edit.substitute_in(instr, replacements)
            same = fold(instr) or _identity(instr) or _remember(instr, memory)
            if not same and (instr.effects <= ops.GUARDED or instr.op in _REPEATABLE):
                alike = known.setdefault(_key(instr), [])
                same = next((i for b, i in reversed(alike) if dominators.dominates(b, block)), None)
                alike += [] if same else [(block, instr)]
            if same:
                replacements[instr] = same
            else:
                kept.append(instr)
        block.instrs[:-1] = _without_dead_writes(kept)
    edit.substitute(routine.blocks, replacements)
    simplify(routine)


def _key(instr: Instr) -> Hashable:
    return instr.op, instr.type, instr.attr, *map(_name, instr.args)


def _identity(instr: Instr) -> Value | None:
    args = instr.args
    if instr.op is ops.SELECT:
        if _name(args[1]) == _name(args[2]):
            return args[1]
        if [_name(v) for v in args[1:]] == [boolean(True).identity, boolean(False).identity]:
            return args[0]
    elif instr.type is TANGENT and instr.op in (ops.ADD, ops.NEG, SCALE):
        others = [v for v in args if v.type is TANGENT and not isinstance(v, Const)]
        if len(others) < 1 + (instr.op is ops.ADD):
            return others[0] if others else ZERO
    elif instr.op is ops.SUB and instr.type is INT and args[0] is args[1]:
        return integer(0)
    elif instr.op is ops.BITCAST and isinstance(inner := args[0], Instr):
        if inner.op is ops.BITCAST and not isinstance(inner.type, Scalar):
            is_same = inner.args[0].type == instr.type
            return inner.args[0] if is_same else None
    return None


def _family(instr: Instr) -> Hashable:
    """Accesses of different families never overlap, unless one's family is None."""
    access = instr.attr
    if access.op is ops.LOAD:
        return access.name and (access.op, access.name)
    return None if access.op is ops.GET_ITEM and instr.args[0].type.frozen else access[:2]  # type: ignore[attr-defined]


def _may_overlap(a: Hashable, b: Hashable) -> bool:
    return a is None or b is None or a == b


def _place(instr: Instr, part: int | None) -> tuple[Hashable, ...]:
    access = instr.attr
    return _family(instr), access.type, part, *map(_name, instr.args[: access.operands])


def _remember(instr: Instr, memory: Memory) -> Value | None:
    """Note what a read or a write shows of memory, and give what can stand for it."""
    if instr.op is READ and not instr.attr.shared:
        found = memory.setdefault(_place(instr, instr.attr.part), instr)
        return None if found is instr else found
    if instr.op is WRITE:
        values = instr.args[instr.attr.operands :]
        parts = range(len(values)) if instr.attr.part is None else [instr.attr.part]
        written = {_place(instr, part): value for part, value in zip(parts, values, strict=True)}
        if all(memory.get(place) is value for place, value in written.items()):
            return NOTHING
        for place in [place for place in memory if _may_overlap(place[0], _family(instr))]:
            del memory[place]
        memory |= {} if instr.attr.shared else written
    elif instr.effects & ops.WRITES:
        memory.clear()
    return None


def _without_dead_writes(instrs: list[Instr]) -> list[Instr]:
    """Drop each write of a tangent that another replaces before anything can read it."""
    replaced: set[tuple[Hashable, ...]] = set()
    kept = []
    for instr in reversed(instrs):
        if instr.op is WRITE and instr.args[-1].type is TANGENT and not instr.attr.shared:
            if _place(instr, instr.attr.part) in replaced:
                continue
            replaced.add(_place(instr, instr.attr.part))
        elif instr.op is READ and instr.type is TANGENT:
            replaced = {place for place in replaced if not _may_overlap(place[0], _family(instr))}
        elif instr.effects & (ops.WRITES | ops.FAILS) and instr.op is not WRITE:
            replaced = set()
        kept.append(instr)
    return kept[::-1]


def _flatten_branches(routine: Function) -> bool:
    edges, changed = graph.incoming(routine), False
    for block in routine.blocks:
        if block.last.op is ops.BRANCH:
            arms = arms_of(block, edges, lambda body: all(map(_can_run_early, body)))
            (yes, after_yes), (no, after_no) = arms
            if after_yes.target is after_no.target and _waste(yes, no) <= _MOST_WASTE:
                _flatten(Builder(routine, block), arms)
                changed = True
    return changed


def _can_run_early(instr: Instr) -> bool:
    if instr.op in (ops.DIV, ops.REM):
        return is_float(instr.type)
    is_harmless = instr.effects <= ops.GUARDED and instr.op not in _FOLLOW_POINTERS
    return is_harmless or instr.op is ops.CHECK or (instr.op is READ and instr.attr.op is ops.GET)


def _waste(yes: list[Instr], no: list[Instr]) -> float:
    """The cost of what only one of the arms computes. A read that both make is safe to make."""
    names: dict[Value, int] = {}
    numbers: dict[Hashable, int] = {}
    for instr in yes + no:
        key = instr.op, instr.type, instr.attr, *(names.get(v, _name(v)) for v in instr.args)
        names[instr] = numbers.setdefault(key, len(numbers))
    shared = {names[instr] for instr in yes} & {names[instr] for instr in no}
    return sum(_cost(instr) for instr in yes + no if names[instr] not in shared)


def _cost(instr: Instr) -> float:
    if instr.op in (ops.CALL_MATH, READ) or instr.op is ops.DIV or instr.attr == "sqrt":
        return 2 * _MOST_WASTE
    return 1.0 if is_float(instr.type) else 0.0 if instr.type in (BOOL, NONE) else 0.5


def _flatten(builder: Builder, arms: list[Arm]) -> None:
    condition = builder.block.instrs.pop().args[0]
    for (body, _), is_taken in zip(arms, (condition, builder.negate(condition)), strict=True):
        for instr in body:
            if instr.op is ops.CHECK:
                passes = builder.emit(ops.SELECT, BOOL, is_taken, instr.args[0], boolean(True))
                instr.args = [passes]
            builder.block.instrs.append(instr)
    (_, yes), (_, no) = arms
    chosen = (
        a if a is b else builder.emit(ops.SELECT, a.type, condition, a, b)
        for a, b in zip(yes.args, no.args, strict=True)
    )
    builder.jump(yes.target, list(chosen))


def _type_float_accesses(routine: Function) -> None:
    """ctypes moves a float field as an int of the same width, which is no pun."""
    replacements: dict[Value, Value] = {}
    twins: dict[Value, Instr] = {}
    for instr in routine.instrs():
        if instr.op is ops.BITCAST and is_float(instr.type):
            read = _before_casts(instr.args[0], instr.type)
            if isinstance(read, Instr) and read.op is READ and _is_raw(read, instr.type):
                access = read.attr._replace(type=instr.type)
                twin = Instr(READ, instr.type, [*read.args], access, read.site)
                replacements[instr] = twins.setdefault(read, twin)
            elif isinstance(read, Instr) and read.op is ops.BITCAST:
                if read.args[0].type is instr.type:
                    replacements[instr] = read.args[0]
        elif instr.op is WRITE:
            bits = _before_casts(instr.args[-1], instr.attr.type)
            if isinstance(bits, Instr) and bits.op is ops.BITCAST:
                value = bits.args[0]
                if is_float(value.type) and _is_raw(instr, value.type):
                    instr.attr, instr.args[-1] = instr.attr._replace(type=value.type), value
    for block in routine.blocks:
        block.instrs = [one for i in block.instrs for one in (i, twins.get(i)) if one]
    edit.substitute(routine.blocks, replacements)
    simplify(routine)


def _bits(held: object) -> int:
    return getattr(held, "bits", 0)


def _is_raw(instr: Instr, held: object) -> bool:
    return instr.attr.op is ops.LOAD and _bits(instr.attr.type) == _bits(held)


def _before_casts(value: Value, held: object) -> Value:
    """The int that casts have made this one from, keeping as many bits as `held` has."""
    while isinstance(value, Instr) and value.op is ops.CAST:
        source = value.args[0]
        if is_float(source.type) or is_float(value.type) or _bits(source.type) < _bits(held):
            break
        value = source
    return value
