"""Bounds the size of the functions that LLVM sees, since its time grows faster than they do.

A long function is cut into pieces, each a run of blocks with one way in. A piece takes the values
that it uses. It returns the number of the exit that it took, what goes along each exit, and the
values that are used later.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import Block, Const, Edge, Function, Instr, Value, integer
from unboxed.passes.inline import CALLED_ONCE, FREE, size_of
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import INT, NONE, tuple_of

# These are weights: instructions, with those of the callees that LLVM will inline.
_LARGEST_INLINED = 400
_ALWAYS_INLINED = 40
_LARGEST_WHOLE = 1500
_PIECE, _SMALLEST_PIECE, _LONGEST_BLOCK = 500, 100, 100
# A cut inside a loop costs a call on every turn, and one inside a choice spoils its jump table.
_LARGEST_TANGLE = 3000


def keep_apart(function: Function, unit: Unit) -> None:
    """Stop LLVM from inlining a large function, as it would for its only call.

    That saves next to nothing, and has the body optimised again in each caller above it.
    """
    if _weigh(function, unit):
        function.inline = function.inline or "never"


def split_large(function: Function, unit: Unit) -> None:
    if not function.exported and _weight_of(function.instrs()) > _LARGEST_WHOLE:
        _shorten_blocks(function)
        pieces = [_Piece(blocks) for blocks in _Runs(function).chosen()]
        _find_crossings(function, pieces)
        results: dict[Value, Value] = {}
        for number, piece in enumerate(pieces):
            piece.move_out(function, f"{function.name}.part{number}", results)
        graph.sort_blocks(function)
        edit.substitute(function.blocks, results)
        simplify(function)
    _weigh(function, unit)


def _weigh(function: Function, unit: Unit) -> bool:
    """Record what a call of the function adds to its caller. Says whether it is large."""
    weight = _weight_of(function.instrs())
    is_large = weight > _LARGEST_INLINED or (
        size_of(function) > CALLED_ONCE and graph.has_cycle(function)
    )
    is_apart = function.inline in ("never", "cold") or (is_large and not function.inline)
    is_inlined = not is_apart and (unit.calls[function] == 1 or weight <= _ALWAYS_INLINED)
    function.weight = weight if is_inlined and function not in unit.recursive else 0
    return is_large


def _weight_of(instrs: Iterable[Instr]) -> int:
    kept = [instr for instr in instrs if instr.op not in FREE]
    return len(kept) + sum(i.attr.weight for i in kept if i.op is ops.CALL)


def _shorten_blocks(function: Function) -> None:
    """Leave the entry only with the memory on the stack, which must outlive every piece."""
    entry = Block()
    entry.params, function.entry.params = function.entry.params, []
    entry.instrs = [instr for instr in function.instrs() if instr.op is ops.SCRATCH]
    for block in list(function.blocks):
        builder, weight = Builder(function, block), 0
        instrs, block.instrs = [i for i in block.instrs if i.op is not ops.SCRATCH], []
        for instr in instrs:
            if weight >= _LONGEST_BLOCK:
                builder.jump(following := builder.new_block())
                builder.block, weight = following, 0
            builder.block.instrs.append(instr)
            weight += _weight_of([instr])
    Builder(function, entry).jump(function.entry)
    function.blocks.insert(0, entry)
    graph.sort_blocks(function)


class _Runs:
    """Chooses runs of the sorted blocks. A position is the gap before the block of that rank."""

    def __init__(self, function: Function) -> None:
        self.blocks = blocks = function.blocks
        self.rank = rank = {block: at for at, block in enumerate(blocks)}
        weights = (_weight_of(block.instrs) for block in blocks)
        self.weight_before = [0, *itertools.accumulate(weights)]
        self.sources = {
            block: [rank[source] for source, _ in edges]
            for block, edges in graph.incoming(function).items()
        }
        #: For each handler, the rank of its `try`. For that, the last block that must stay with it.
        self.opener = {b.successors[1]: rank[b] for b in blocks if b.last.op is ops.TRY}
        self.handles_until = {opener: rank[pad] for pad, opener in self.opener.items()}
        for at, block in enumerate(blocks):
            if block.handler:
                opener = self.opener[block.handler]
                self.handles_until[opener] = max(self.handles_until[opener], at)
        self.costly = self._costly_positions()

    def _costly_positions(self) -> set[int]:
        """Those inside a loop or between the arms of a choice, unless that is too large to keep."""
        onwards = (max(map(self.rank.__getitem__, b.successors), default=0) for b in self.blocks)
        furthest = itertools.accumulate(onwards, max)
        narrows = [at for at, reach in enumerate(furthest, 1) if reach <= at]
        loops = [(at, max(self.sources[block], default=0) + 1) for block, at in self.rank.items()]
        return {
            position
            for start, end in (*itertools.pairwise(narrows), *loops)
            if self._weight(start, end) <= _LARGEST_TANGLE
            for position in range(start + 1, end)
        }

    def chosen(self) -> Iterator[list[Block]]:
        start = 1
        while start < len(self.blocks):
            end = self._end_for(start)
            if self._weight(start, end) < _SMALLEST_PIECE:
                start += 1
            else:
                yield self.blocks[start:end]
                start = end

    def _weight(self, start: int, end: int) -> int:
        return self.weight_before[end] - self.weight_before[start]

    def _end_for(self, start: int) -> int:
        first, end, needed = self.blocks[start], start, start
        if start in self.costly or first in self.opener:
            return start
        for at in range(start, len(self.blocks)):
            block = self.blocks[at]
            is_handled_inside = block.handler and self.opener[block.handler] >= start
            if block.handler is not first.handler and not is_handled_inside:
                break
            sources = self.sources[block] if at > start else [start]
            needed = max(needed, at, self.handles_until.get(at, at), *sources)
            if min(sources) < start or self._weight(start, needed) > _LARGEST_TANGLE + _PIECE:
                break
            if needed == at and at + 1 not in self.costly:
                end = at + 1
                if self._weight(start, end) >= _PIECE:
                    break
        return end


@dataclass(eq=False)
class _Piece:
    blocks: list[Block]
    #: The values that it takes from outside, and the home of each of its own that is used there.
    inputs: dict[Value, None] = field(default_factory=dict)
    outputs: dict[Value, Block] = field(default_factory=dict)

    def move_out(self, caller: Function, name: str, results: dict[Value, Value]) -> None:
        """Its first block stays behind to make the call, since other blocks lead to it."""
        site, start = self.blocks[0], Block()
        start.params, start.instrs = site.params, site.instrs
        site.params, site.instrs = [Value(param.type) for param in start.params], []
        blocks, entry = [start, *self.blocks[1:]], Block()
        Builder(caller, entry).jump(start, [entry.add_param(p.type) for p in start.params])
        edit.substitute(blocks, {value: entry.add_param(value.type) for value in self.inputs})
        for block in blocks:
            block.handler = None if block.handler is site.handler else block.handler
            for edge in block.last.edges:
                edge.target = start if edge.target is site else edge.target
        callee = Function(name, [entry, *blocks], inline="never")
        callee.interruptible = caller.interruptible
        homes = {value: start if home is site else home for value, home in self.outputs.items()}
        exits = _return_from(callee, homes)

        builder = Builder(caller, site)
        call = builder.emit(ops.CALL, callee.result, *site.params, *self.inputs, attr=callee)
        taken, *passed = builder.parts(call)
        results.update(zip(homes, passed[len(passed) - len(homes) :], strict=True))
        given = iter(passed)
        for number, (target, width) in enumerate(exits.items()):
            args = [*itertools.islice(given, width)]
            builder.block, rest = builder.fork(builder.compare("eq", taken, integer(number)))
            builder.jump(target, args) if target else builder.end(ops.RETURN, *args)
            builder.block = rest
        builder.end(ops.UNREACHABLE)


def _find_crossings(function: Function, pieces: list[_Piece]) -> None:
    piece_of = {block: piece for piece in pieces for block in piece.blocks}
    homes = graph.homes(function.blocks)
    for block in function.blocks:
        user = piece_of.get(block)
        for value in (value for instr in block.instrs for value in instr.operands):
            if not isinstance(value, Const) and (maker := piece_of.get(homes[value])) is not user:
                if user:
                    user.inputs[value] = None
                if maker:
                    maker.outputs[value] = homes[value]


def _return_from(piece: Function, outputs: dict[Value, Block]) -> dict[Block | None, int]:
    """Make each way out a return. Gives each target, or None for the caller's own return, with the
    number of values that it takes."""
    inside, leaving, done = set(piece.blocks), [], Block()
    for block in piece.blocks:
        if block.last.op is ops.RETURN:
            block.instrs[-1] = Instr(ops.JUMP, NONE, [], edges=(Edge(done, block.last.args),))
        leaving += [edge for edge in block.last.edges if edge.target not in inside]
    kinds = {edge.target: [value.type for value in edge.args] for edge in leaving}
    numbers = {target: integer(number) for number, target in enumerate(kinds)}
    for held in (INT, *itertools.chain.from_iterable(kinds.values())):
        done.add_param(held)
    for edge in leaving:
        given = [edge.args if t is edge.target else map(edit.undefined, kinds[t]) for t in kinds]
        edge.target, edge.args = done, [numbers[edge.target], *itertools.chain(*given)]
    Builder(piece, done).end(ops.UNREACHABLE)
    piece.blocks.append(done)
    returned, edges = list(done.params), graph.incoming(piece)
    for value, home in outputs.items():
        slot = edit.Slot(value.type, edges, edit.undefined(value.type))
        slot.at_end[home] = value
        returned.append(slot.entering(done))
        slot.finish()
    piece.result = tuple_of(value.type for value in returned)
    done.instrs.clear()
    builder = Builder(piece, done)
    builder.end(ops.RETURN, builder.emit(ops.MAKE, piece.result, *returned))
    simplify(piece)
    return {None if target is done else target: len(held) for target, held in kinds.items()}
