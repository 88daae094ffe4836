"""A kernel as a state machine, so that one thread of the CPU can take a block's threads in turn.

The function gains a last parameter, the thread's frame. It runs to the next barrier or shuffle,
saves there what is live, and says why it has stopped.
"""

from __future__ import annotations

from unboxed.cuda.compiler.kernel import Kernel
from unboxed.cuda.compiler.operations import EXCHANGE, RAISE_ON_HOST, RARE_CALL, SYNC
from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Function, Instr, Value, integer
from unboxed.layouts.engine import Layouts, align_up
from unboxed.types import INT, NEVER, NONE, POINTER

ENDED, AT_BARRIER, AT_SHUFFLE = range(3)
# A frame starts with where to carry on, what it offers in a shuffle, and what it wants: a lane,
# which the scheduler replaces with that lane's bits.
STATE_AT, OFFERED_AT, WANTED_AT, _SAVED_AT = 0, 8, 16, 32


class StateMachine:
    def __init__(self, kernel: Kernel) -> None:
        self.function, self.frame_size = kernel.root, _SAVED_AT
        self._layouts: Layouts = kernel.layouts
        for function in kernel.functions:
            for instr in function.instrs():
                if instr.op is RAISE_ON_HOST:
                    instr.op, instr.type = ops.CALL, NEVER
                elif instr.op is RARE_CALL:
                    instr.op = ops.CALL
        function, start = self.function, self.function.entry
        entry = Block()
        entry.params, start.params = start.params, []
        self._frame = entry.add_param(POINTER)
        function.blocks.insert(0, entry)
        function.result, function.inline = INT, ""
        self._builder = builder = Builder(function, entry)
        builder.jump(start)
        edit.rewrite(function, self._in_frame)
        for block in function.blocks:
            if block.last.op is ops.RETURN:
                block.last.args = [integer(ENDED)]
        pauses = _split_at_pauses(function)
        live = graph.live_in(function, lambda value: value not in entry.params)
        homes = {v: block for block in function.blocks for v in (*block.params, *block.instrs)}
        variants: dict[Value, dict[Block, Value]] = {}
        targets = [start]
        for block, following in pauses:
            saved = [value for value in homes if value in live[following]]
            slots = {value: self._slot(self._layouts.of(value.type).size) for value in saved}
            self._pause(block, len(targets), slots)
            builder.block = resumed = builder.new_block()
            targets.append(resumed)
            for value, at in slots.items():
                loaded = builder.emit(ops.LOAD, value.type, self._address(at), NOTHING)
                variants.setdefault(value, {homes[value]: value})[resumed] = loaded
            given = [self._load(WANTED_AT) for _ in following.params]
            builder.jump(following, given)
        builder.block = entry
        entry.instrs.pop()
        state = self._load(STATE_AT)
        for number, target in enumerate(targets):
            builder.block, rest = builder.fork(builder.compare("eq", state, integer(number)))
            builder.jump(target)
            builder.block = rest
        builder.end(ops.UNREACHABLE)
        edit.repair(function, variants)

    def _slot(self, size: int) -> int:
        self.frame_size += align_up(size, 16)
        return self.frame_size - align_up(size, 16)

    def _address(self, at: int) -> Value:
        return self._builder.emit(ops.OFFSET, POINTER, self._frame, integer(at))

    def _load(self, at: int) -> Value:
        return self._builder.emit(ops.LOAD, INT, self._address(at), NOTHING)

    def _in_frame(self, builder: Builder, instr: Instr) -> Value | None:
        """What a thread has on its stack must outlast a pause."""
        if instr.op is not ops.SCRATCH:
            return None
        return builder.emit(ops.OFFSET, POINTER, self._frame, integer(self._slot(instr.attr)))

    def _pause(self, block: Block, number: int, slots: dict[Value, int]) -> None:
        builder = self._builder
        builder.block = block
        pause = block.instrs[-2]
        del block.instrs[-2:]
        exchanged = zip(pause.args, (OFFERED_AT, WANTED_AT), strict=False)
        for value, at in (*slots.items(), *exchanged, (integer(number), STATE_AT)):
            builder.emit(ops.STORE, NONE, self._address(at), value, NOTHING)
        builder.end(ops.RETURN, integer(AT_BARRIER if pause.op is SYNC else AT_SHUFFLE))


def _split_at_pauses(function: Function) -> list[tuple[Block, Block]]:
    """End a block after each pause, with a jump that passes on its result, if it has one."""
    pauses = []
    results: dict[Value, Value] = {}
    for block in function.blocks:  # which gains the later halves
        at = next((n for n, i in enumerate(block.instrs) if i.op in (SYNC, EXCHANGE)), None)
        if at is not None:
            builder, pause = Builder(function, block), block.instrs[at]
            following = builder.new_block()
            block.instrs, following.instrs = block.instrs[: at + 1], block.instrs[at + 1 :]
            if pause.op is EXCHANGE:
                results[pause] = following.add_param(INT)
            builder.jump(following, [integer(0) for _ in following.params])
            pauses.append((block, following))
    edit.substitute(function.blocks, results)
    graph.sort_blocks(function)
    return pauses
