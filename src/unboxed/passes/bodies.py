"""Tidies the body of a counted loop, so that the vectoriser sees what each turn really needs."""

from __future__ import annotations

from collections import defaultdict

from unboxed.ir import edit, ops
from unboxed.ir.builder import Builder
from unboxed.ir.graph import Incoming, Loop
from unboxed.ir.nodes import Block, Const, Function, Instr, Value
from unboxed.passes.guards import identity, place_of
from unboxed.types import NONE, Scalar, Type

_NEVER_SHARED = ops.WRITES | ops.COLLECTS


def carry_fields(opener: Block, blocks: list[Block], replacements: dict[Value, Value]) -> None:
    """Keep a number that the loop updates in one object, such as a list's size, in a parameter.

    The field is still written, and once more as each turn ends, so nothing else can tell.
    """
    instrs = [instr for block in blocks for instr in block.instrs]
    inside = {*instrs, *(param for block in blocks for param in block.params)}
    uses: dict[object, list[Instr]] = {}
    for instr in instrs:
        if instr.op in (ops.GET, ops.SET):
            uses.setdefault(place_of(instr), []).append(instr)
    edges: Incoming = defaultdict(list)
    for block in (opener, *blocks):
        for edge in block.last.edges:
            edges[edge.target].append((block, edge))
    latch = edges[blocks[0]][-1][0]
    for first, *others in uses.values():
        owner, field, held = first.args[0], first.attr, first.type
        is_updated = first.op is ops.GET and any(other.op is ops.SET for other in others)
        if not is_updated or not isinstance(held, Scalar) or owner in inside:
            continue
        if any(other.args[0] is not owner for other in others):
            continue
        slot = edit.Slot(held, edges, edit.undefined(held))
        slot.at_end[opener] = initial = Instr(ops.GET, held, [owner], field)
        opener.instrs.insert(-1, initial)
        for block in blocks:
            for instr in block.instrs:
                if instr.op is ops.SET and instr in others:
                    slot.at_end[block] = instr.args[1]
                elif instr is first or instr in others:
                    replacements[instr] = slot.at_end.get(block) or slot.entering(block)
            block.instrs = [instr for instr in block.instrs if instr not in replacements]
        last = slot.at_end.get(latch) or slot.entering(latch)
        latch.instrs.insert(-1, Instr(ops.SET, NONE, [owner, last], field))
        slot.finish()
        edit.substitute(blocks, replacements)


def share_repeats(function: Function, loop: Loop) -> None:
    """Reuse what every path through the turn so far has worked out, checked or read."""
    replacements: dict[Value, Value] = {}
    known_at: dict[Block, dict[object, Instr]] = {loop.header: {}}
    for block in loop.blocks:
        known, kept = known_at[block], []
        for instr in block.instrs[:-1]:
            edit.substitute_in(instr, replacements)
            if instr.op is ops.CAST:
                instr.args[0] = _unconverted(instr.args[0])
            if instr.effects & _NEVER_SHARED or instr.op is ops.SCRATCH:
                known = {key: i for key, i in known.items() if not i.effects & ops.READS}
            elif (first := known.setdefault(identity(instr, instr.args), instr)) is not instr:
                replacements[instr] = first
                continue
            kept.append(instr)
        block.instrs[:-1] = kept
        for successor in block.successors:
            other = known_at.get(successor, known)
            known_at[successor] = {key: i for key, i in known.items() if other.get(key) is i}
    edit.substitute(function.blocks, replacements)


def _unconverted(value: Value) -> Value:
    """The same machine value before it changed class, as from NumPy's `int64` to `int`."""
    while isinstance(value, Instr) and value.op is ops.CAST:
        if form_of(value.type) != form_of(value.args[0].type):
            break
        value = value.args[0]
    return value


def form_of(held: Type) -> object:
    return (held.kind, held.bits) if isinstance(held, Scalar) else held


def find_extremes(function: Function, loop: Loop) -> bool:
    """Turn a branch that only picks the lesser or the greater of two ints into that operation."""
    changed = False
    for block in loop.blocks[1:]:
        last = block.last
        if last.op is not ops.BRANCH or last.edges[0].target is not last.edges[1].target:
            continue
        yes, no = last.edges
        choices = [pair for pair in zip(yes.args, no.args, strict=True) if pair[0] is not pair[1]]
        names = {pair: _extreme(last.args[0], *pair) for pair in choices}
        if all(names.values()):
            builder = Builder(function, block, block.instrs.pop().site)
            args = [
                a if a is b else builder.emit(ops.INTRINSIC, a.type, a, b, attr=names[a, b])
                for a, b in zip(yes.args, no.args, strict=True)
            ]
            builder.jump(yes.target, args)
            changed = True
    return changed


def _extreme(test: Value, chosen: Value, other: Value) -> str:
    kind = getattr(chosen.type, "kind", "")
    if not isinstance(test, Instr) or test.op is not ops.COMPARE or kind not in ("int", "uint"):
        return ""
    compared, picked = ([_same_as(v) for v in pair] for pair in (test.args, (chosen, other)))
    if test.attr in ("eq", "ne") or compared not in (picked, picked[::-1]):
        return ""
    is_least = (test.attr in ("lt", "le")) == (compared == picked)
    return ("s" if kind == "int" else "u") + ("min" if is_least else "max")


def _same_as(value: Value) -> object:
    value = _unconverted(value)
    return (form_of(value.type), value.value) if isinstance(value, Const) else value
