"""Tidies a function: folds constants, straightens control flow, and drops what nothing uses."""

from __future__ import annotations

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.fold import fold
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value, boolean
from unboxed.passes.unit import Unit
from unboxed.types import BOOL, NONE, Record, Static

_REMOVABLE = (ops.NEW, ops.CONVERT)
_SIDE_EFFECTS = ops.WRITES | ops.FAILS


def simplify(function: Function, unit: Unit | None = None) -> None:
    changed = True
    while changed:
        if len(function.blocks) == 1 and not function.entry.last.edges:
            _fold(function, {})
            break
        graph.sort_blocks(function)
        replacements: dict[Value, Value] = {}
        changed = _drop_trivial_params(function, replacements)
        changed = _fold(function, replacements) or changed
        if _skip_empty_blocks(function) or changed:
            graph.sort_blocks(function)
        _merge_blocks(function)
        changed = _drop_idle_handlers(function) or changed
        changed = changed or _split_records(function)
    _drop_dead_values(function)


def _drop_trivial_params(function: Function, replacements: dict[Value, Value]) -> bool:
    """A parameter that is only ever given one value, or itself, is that value."""
    edges = graph.incoming(function)
    for block in function.blocks[1:]:
        for at in reversed(range(len(block.params))):
            param = block.params[at]
            given = [edit.resolve(edge.args[at], replacements) for _, edge in edges[block]]
            others = {v.identity if isinstance(v, Const) else v: v for v in given if v is not param}
            if isinstance(param.type, Static):
                replacements[param] = edit.undefined(param.type)
            elif len(others) == 1:
                replacements[param] = others.popitem()[1]
            else:
                continue
            _remove_param(block, at, edges[block])
    return bool(replacements)


def _remove_param(block: Block, at: int, edges: list[tuple[Block, Edge]]) -> None:
    del block.params[at]
    for _, edge in edges:
        del edge.args[at]


def _fold(function: Function, replacements: dict[Value, Value]) -> bool:
    changed = False
    for block in function.blocks:
        kept = []
        for instr in block.instrs:
            if replacements:
                edit.substitute_in(instr, replacements)
            if (known := fold(instr)) is None:
                kept.append(instr)
            else:
                replacements[instr] = known
        block.instrs = kept
        if block.last.op is ops.BRANCH:
            changed = _fold_branch(function, block) or changed
    return changed or (bool(replacements) and len(function.blocks) > 1)


def _fold_branch(function: Function, block: Block) -> bool:
    """A branch on a constant is a jump, and one that only chooses whether to fail is a check."""
    branch = block.instrs.pop()
    (condition,), builder = branch.args, Builder(function, block, branch.site)
    if isinstance(condition, Const):
        builder.end(ops.JUMP, edges=(branch.edges[0 if condition.value else 1],))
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
            builder.site = first.site
            if failing is branch.edges[0]:
                condition = builder.emit(ops.XOR, BOOL, condition, boolean(True))
            builder.emit(ops.CHECK, NONE, condition, attr=first.attr)
            builder.end(ops.JUMP, edges=(passing,))
            return True
    block.instrs.append(branch)
    return False


def _skip_empty_blocks(function: Function) -> bool:
    changed = False
    for block in function.blocks:
        last = block.instrs[-1]
        for edge in last.edges if last.op is not ops.TRY else ():
            jump = edge.target.instrs[0]
            if jump.op is ops.JUMP and not (jump.attr or edge.target.params):
                edge.target, edge.args = jump.edges[0].target, list(jump.edges[0].args)
                changed = True
    return changed


def _merge_blocks(function: Function) -> None:
    edges = graph.incoming(function)
    merged: set[Block] = set()
    for block in function.blocks:
        while block not in merged and block.last.op is ops.JUMP:
            following = block.last.edges[0].target
            if (
                len(edges[following]) > 1
                or following.params
                or following.handler is not block.handler
            ):
                break
            block.instrs[-1:] = following.instrs
            merged.add(following)
    function.blocks = [block for block in function.blocks if block not in merged]


def _drop_idle_handlers(function: Function) -> bool:
    """Remove each handler that nothing can reach, or that only passes the error on."""
    tries = [block for block in function.blocks if block.last.op is ops.TRY]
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
                    block.handler = pad.handler if pad in needed else None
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
    edges = graph.incoming(function)
    replacements: dict[Value, Value] = {}
    for block in function.blocks[1:]:
        for at, param in reversed(list(enumerate(block.params))):
            if not isinstance(param.type, Record):
                continue
            given = [edge.args[at] for _, edge in edges[block]]
            built = [value for value in given if isinstance(value, Instr) and value.op is ops.MAKE]
            if len(built) == len(given):
                _remove_param(block, at, edges[block])
                for (_, edge), value in zip(edges[block], built, strict=True):
                    edge.args += value.args
                replacements[param] = whole = Instr(
                    ops.MAKE, param.type, list(map(block.add_param, param.type.items))
                )
                block.instrs.insert(0, whole)
    edit.substitute(function.blocks, replacements)
    return bool(replacements)


def _drop_dead_values(function: Function) -> None:
    edges = graph.incoming(function)
    feeds = {
        param: [edge.args[at] for _, edge in edges[block]]
        for block in function.blocks[1:]
        for at, param in enumerate(block.params)
    }
    work: list[Value] = [
        instr
        for instr in function.instrs()
        if instr.op.edges is not None
        or (instr.op.effects & _SIDE_EFFECTS and instr.op not in _REMOVABLE)
    ]
    live = set(work)
    while work:
        value = work.pop()
        for needed in value.args if isinstance(value, Instr) else feeds.get(value, ()):
            if needed not in live:
                live.add(needed)
                work.append(needed)
    for block in function.blocks:
        block.instrs = [instr for instr in block.instrs if instr in live]
        for at in reversed(range(len(block.params) if block is not function.entry else 0)):
            if block.params[at] not in live:
                _remove_param(block, at, edges[block])
