"""Tidies a function: folds constants, straightens control flow, and drops what nothing uses."""

from __future__ import annotations

from collections import Counter

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.fold import RULES
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value, is_same
from unboxed.passes.unit import Unit
from unboxed.types import NONE, Record, Static

_REMOVABLE = (ops.NEW, ops.CONVERT)
_SIDE_EFFECTS = ops.WRITES | ops.FAILS


def simplify(function: Function, unit: Unit | None = None) -> None:
    changed = has_new_values = True
    if len(function.blocks) > 1:
        graph.sort_blocks(function)
    while changed:
        if len(function.blocks) == 1 and not function.entry.last.edges:
            _fold(function, {})
            break
        replacements = _drop_trivial_params(function)
        if has_new_values or replacements:
            _fold(function, replacements)
        is_rewired = _fold_branches(function)
        if is_rewired := _skip_empty_blocks(function) or is_rewired:
            graph.sort_blocks(function)
        _merge_blocks(function)
        if lost_handlers := _drop_idle_handlers(function):
            graph.sort_blocks(function)
        changed = bool(replacements) or is_rewired or lost_handlers
        has_new_values = not changed and _split_records(function)
        changed = changed or has_new_values
    _drop_dead_values(function)


def _edges_with_args(function: Function) -> dict[Block, list[Edge]]:
    """The ways into each block that has parameters, but for the entry."""
    edges: dict[Block, list[Edge]] = {block: [] for block in function.blocks[1:] if block.params}
    for block in function.blocks if edges else ():
        for edge in block.instrs[-1].edges:
            if edge.args:
                edges[edge.target].append(edge)
    return edges


def _drop_trivial_params(function: Function) -> dict[Value, Value]:
    """A parameter that is only ever given one value, or itself, is that value."""
    replacements: dict[Value, Value] = {}
    for block, edges in _edges_with_args(function).items():
        for at in reversed(range(len(block.params))):
            param = block.params[at]
            if isinstance(param.type, Static):
                replacements[param] = edit.undefined(param.type)
            elif only := _only_argument(param, at, edges, replacements):
                replacements[param] = only
            else:
                continue
            _remove_param(block, at, edges)
    return replacements


def _only_argument(
    param: Value, at: int, edges: list[Edge], replacements: dict[Value, Value]
) -> Value | None:
    only = None
    for edge in edges:
        value = edit.resolve(edge.args[at], replacements)
        if value is not param:
            if only and not is_same(only, value):
                return None
            only = value
    return only


def _remove_param(block: Block, at: int, edges: list[Edge]) -> None:
    del block.params[at]
    for edge in edges:
        del edge.args[at]


def _fold(function: Function, replacements: dict[Value, Value]) -> None:
    is_untouched = replacements.keys().isdisjoint
    for block in function.blocks:
        kept = []
        for instr in block.instrs:
            if replacements and (instr.edges or not is_untouched(instr.args)):
                edit.substitute_in(instr, replacements)
            if instr.op in RULES and (known := RULES[instr.op](instr, *instr.args)):
                replacements[instr] = known
            else:
                kept.append(instr)
        block.instrs = kept


def _fold_branches(function: Function) -> bool:
    branching = [block for block in function.blocks if block.instrs[-1].op is ops.BRANCH]
    return any([_fold_branch(function, block) for block in branching])


def _fold_branch(function: Function, block: Block) -> bool:
    """A branch on a constant is a jump, and one that only chooses whether to fail is a check."""
    branch = block.instrs[-1]
    (condition,) = branch.args
    if isinstance(condition, Const):
        taken = branch.edges[0 if condition.value else 1]
        block.instrs[-1] = Instr(ops.JUMP, NONE, [], site=branch.site, edges=(taken,))
        return True
    if (
        isinstance(condition, Instr)
        and condition.op is ops.XOR
        and isinstance(condition.args[1], Const)
    ):
        branch.args, branch.edges, branch.attr = condition.args[:1], branch.edges[::-1], None
        condition = branch.args[0]
    for failing, passing in (branch.edges, branch.edges[::-1]):
        first = failing.target.instrs[0]
        if first.op is ops.FAIL and failing.target.handler is block.handler:
            block.instrs.pop()
            builder = Builder(function, block, first.site)
            if failing is branch.edges[0]:
                condition = builder.negate(condition)
            builder.emit(ops.CHECK, NONE, condition, attr=first.attr)
            builder.end(ops.JUMP, edges=(passing,))
            return True
    return False


def _skip_empty_blocks(function: Function) -> bool:
    changed = False
    for block in function.blocks:
        last = block.instrs[-1]
        for edge in last.edges if last.op is not ops.TRY else ():
            jump = edge.target.instrs[0]
            if jump.op is not ops.JUMP or jump.attr or edge.target.params:
                continue
            if jump.edges[0].target is not edge.target:  # as it is in `while True: pass`
                edge.target, edge.args = jump.edges[0].target, list(jump.edges[0].args)
                changed = True
    return changed


def _merge_blocks(function: Function) -> None:
    ways_in = Counter([edge.target for block in function.blocks for edge in block.instrs[-1].edges])
    merged: set[Block] = set()
    for block in function.blocks:
        instrs = block.instrs
        while block not in merged and instrs[-1].op is ops.JUMP:
            following = instrs[-1].edges[0].target
            if ways_in[following] > 1 or following.params or following.handler is not block.handler:
                break
            instrs[-1:] = following.instrs
            merged.add(following)
    if merged:
        function.blocks = [block for block in function.blocks if block not in merged]


def _drop_idle_handlers(function: Function) -> bool:
    """Remove each handler that nothing can reach, or that only passes the error on."""
    tries = [block for block in function.blocks if block.instrs[-1].op is ops.TRY]
    if not tries:
        return False
    rank = {block: index for index, block in enumerate(function.blocks)}
    needed = {
        block.handler
        for block in function.blocks
        # A loop or a call may yet gain a check for signals.
        if any(instr.op.effects & (ops.FAILS | ops.COLLECTS) for instr in block.instrs)
        or any(rank[successor] <= rank[block] for successor in block.successors)
    }
    changed = False
    for opener in tries:
        body, pad = opener.last.edges[0], opener.successors[1]
        if pad not in needed or _only_passes_on(pad):
            opener.instrs[-1] = Instr(ops.JUMP, NONE, [], edges=(body,))
            for block in function.blocks:
                if block.handler is pad:
                    block.handler = pad.handler  # even if it cannot fail, it may assign a field
            needed.add(pad.handler)
            changed = True
    return changed


def _only_passes_on(pad: Block) -> bool:
    first, last = pad.instrs[0], pad.last
    passes = (
        first.op is ops.CAUGHT and last.op is ops.RAISE and last.args[0] is first and not last.attr
    )
    return passes and len(pad.instrs) == 2


def _split_records(function: Function) -> bool:
    """Pass a record that every edge has just built as its fields, so other passes see them."""
    replacements: dict[Value, Value] = {}
    for block, edges in _edges_with_args(function).items():
        for at, param in reversed(list(enumerate(block.params))):
            if not isinstance(param.type, Record):
                continue
            given = [edge.args[at] for edge in edges]
            built = [value for value in given if isinstance(value, Instr) and value.op is ops.MAKE]
            if len(built) == len(given):
                _remove_param(block, at, edges)
                for edge, value in zip(edges, built, strict=True):
                    edge.args += value.args
                replacements[param] = whole = Instr(
                    ops.MAKE, param.type, list(map(block.add_param, param.type.items))
                )
                block.instrs.insert(0, whole)
    edit.substitute(function.blocks, replacements)
    return bool(replacements)


def _drop_dead_values(function: Function) -> None:
    incoming = _edges_with_args(function)
    feeds = {
        param: [edge.args[at] for edge in edges]
        for block, edges in incoming.items()
        for at, param in enumerate(block.params)
    }
    work: list[Value] = [
        instr
        for block in function.blocks
        for instr in block.instrs
        if instr.op.edges is not None
        or (instr.op.effects & _SIDE_EFFECTS and instr.op not in _REMOVABLE)
    ]
    live = set(work)
    for value in work:
        for needed in value.args if type(value) is Instr else feeds.get(value, ()):
            if needed not in live:
                live.add(needed)
                work.append(needed)
    for block in function.blocks:
        block.instrs = [*filter(live.__contains__, block.instrs)]
    for block, edges in incoming.items():
        for at in reversed(range(len(block.params))):
            if block.params[at] not in live:
                _remove_param(block, at, edges)
