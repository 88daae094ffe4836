"""Makes every cycle stoppable: loops poll for signals, and recursion checks the stack as well.

A poll counts down, and a turn counts as one. A turn that searches or copies a megabyte must count
for more, so such work is *charged* to the countdown, which brings the next poll's check forward.
"""

from __future__ import annotations

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Function, Instr, Value, integer
from unboxed.layouts.heap import CONTEXT
from unboxed.passes.parallel.sharing import c_function
from unboxed.passes.unit import Unit
from unboxed.types import INT, NONE, POINTER

# The library's loops are tight or vectorised, so 16 turns count as one, and so do 64 bytes.
_TURNS_SHIFT, _BYTES_SHIFT = 4, 6
_COUNTS = (ops.ADD, ops.SUB, ops.EXACT, ops.CHECKED)
#: For the functions of C whose time depends on a size, which argument that is.
_SIZE_AT = {"memmem": 2, **dict.fromkeys(("memchr", "memrchr", "memcmp", "memcpy", "memset"), 3)}


def add_polls(function: Function, unit: Unit) -> None:
    graph.sort_blocks(function)
    if function.interruptible or function in unit.under_polls:
        _charge_work(function, unit)
    if not function.interruptible:
        return
    heavy = {
        latch
        for loop in graph.innermost_loops(function)
        if any(_is_charged(instr, unit) for block in loop.blocks for instr in block.instrs)
        for latch, _ in loop.latches
    }
    for block in _latches(function):
        has_polled = block.last.op is ops.JUMP and block.last.attr
        if block in heavy or not has_polled:
            block.instrs.insert(-1, Instr(ops.POLL, NONE, [integer(1)], site=block.last.site))
    if function in unit.recursive:
        _check_stack(function, unit)


def _latches(function: Function) -> list[Block]:
    rank = {block: index for index, block in enumerate(function.blocks)}
    return [block for block in rank if any(rank[to] <= rank[block] for to in block.successors)]


def _check_stack(function: Function, unit: Unit) -> None:
    """A path that makes no recursive call, such as a base case, needs no check."""
    dominators = graph.Dominators(function)
    checked: list[Block] = []
    for block in function.blocks:
        calls = [i for i in block.instrs if i.op is ops.CALL and i.attr in unit.recursive]
        if calls and not any(dominators.dominates(other, block) for other in checked):
            block.instrs.insert(
                block.instrs.index(calls[0]), Instr(ops.CHECK_STACK, NONE, [], site=calls[0].site)
            )
            checked.append(block)


def _is_charged(instr: Instr, unit: Unit) -> bool:
    return instr.attr in unit.charging if instr.op is ops.CALL else _size_of(instr) is not None


def _size_of(instr: Instr) -> Value | None:
    """How many bytes or items an instruction goes through, unless that is fixed."""
    if instr.op is ops.COPY_ITEMS:
        size = instr.args[-1]
    elif instr.op is ops.CALL_C and c_function(instr) in _SIZE_AT:
        size = instr.args[_SIZE_AT[c_function(instr)]]
    else:
        return None
    return None if isinstance(size, Const) or size.type is not INT else size


def _charge_work(function: Function, unit: Unit) -> None:
    def charge_size(builder: Builder, instr: Instr) -> None:
        if (size := _size_of(instr)) is not None:
            _charge(builder, size, _BYTES_SHIFT)

    latches = [] if function.interruptible else _counting_latches(function)
    if not (latches or any(_is_charged(instr, unit) for instr in function.instrs())):
        return
    unit.charging.add(function)
    if latches:
        _charge_turns(function, latches)
    edit.rewrite(function, charge_size)


def _counting_latches(function: Function) -> list[Block]:
    """A loop that counts nothing is one such as a table's probe, which is short."""
    incoming = graph.incoming(function)

    def counts(latch: Block) -> bool:
        edges = (*latch.last.edges, *(edge for _, edge in incoming[latch] if latch.params))
        return any(isinstance(v, Instr) and v.op in _COUNTS for edge in edges for v in edge.args)

    return list(filter(counts, _latches(function)))


def _charge_turns(function: Function, latches: list[Block]) -> None:
    """They are charged on return. Where LLVM can work out their number, counting costs nothing."""
    builder = Builder(function, Block(None))
    turns = builder.emit(ops.SCRATCH, POINTER, attr=8)
    builder.emit(ops.STORE, NONE, turns, integer(0), NOTHING)
    function.entry.instrs[:0] = builder.block.instrs
    for block in (*latches, *(b for b in function.blocks if b.last.op is ops.RETURN)):
        builder.block, last = block, block.instrs.pop()
        so_far = builder.emit(ops.LOAD, INT, turns, NOTHING)
        if last.op is ops.RETURN:
            _charge(builder, so_far, _TURNS_SHIFT)
        else:
            more = builder.emit(ops.ADD, INT, so_far, integer(1))
            builder.emit(ops.STORE, NONE, turns, more, NOTHING)
        block.instrs.append(last)


def _charge(builder: Builder, work: Value, shift: int) -> None:
    context = builder.emit(ops.CONTEXT, CONTEXT)
    left = builder.emit(ops.GET, INT, context, attr="countdown")
    left = builder.emit(ops.SUB, INT, left, builder.emit(ops.SHR, INT, work, integer(shift)))
    builder.emit(ops.SET, NONE, context, left, attr="countdown")
