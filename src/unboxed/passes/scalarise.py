"""Escape analysis with scalar replacement: an object that only has its fields read and written
is not allocated, and each field becomes an SSA value.

An object may also pass through block parameters, as `p = p + v` makes it do in a loop, provided
that it never changes once built. Its fields then travel in its place.
"""

from __future__ import annotations

from collections import defaultdict

from unboxed.ir import edit, graph, ops
from unboxed.ir.nodes import Block, Function, Instr, Value
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import Instance, Type

Accesses = list[tuple[Block, Instr]]


def scalarise(function: Function, unit: Unit) -> None:
    # An object that was held only by a removed one is found on the next round.
    while function.has(ops.NEW):
        uses = _Uses(function)
        replacements: dict[Value, Value] = {}
        gone: set[Instr] = set()
        for group in uses.local_groups():
            if len(group) > 1:
                _pass_fields(group, uses, replacements)
            else:
                _promote_fields(uses.accesses[group[0]], uses, replacements)
            gone.update(instr for value in group for _, instr in uses.accesses[value])
        if not gone:
            return
        for block in function.blocks:
            block.instrs = [instr for instr in block.instrs if instr not in gone]
        edit.substitute(function.blocks, replacements)
        simplify(function)


class _Uses:
    """How each object in a function is used. A new one's first access is its allocation."""

    def __init__(self, function: Function) -> None:
        self.edges = graph.incoming(function)
        self.accesses: dict[Value, Accesses] = defaultdict(list)
        self.escaped: set[Value] = set()
        self.homes: dict[Value, Block] = {}
        self._linked: dict[Value, list[Value]] = defaultdict(list)
        for block in function.blocks:
            if block is not function.entry:
                self.homes.update(dict.fromkeys(block.params, block))
            for instr in block.instrs:
                self._note(block, instr)

    def _note(self, block: Block, instr: Instr) -> None:
        if instr.op is ops.NEW:
            self.homes[instr] = block
            self.accesses[instr].append((block, instr))
        elif instr.op in (ops.GET, ops.SET):
            self.accesses[instr.args[0]].append((block, instr))
            self.escaped.update(instr.args[1:])
        else:
            self.escaped.update(instr.args)
        for edge in instr.edges:
            for value, param in zip(edge.args, edge.target.params, strict=True):
                if isinstance(param.type, Instance):
                    self._linked[value].append(param)
                    self._linked[param].append(value)

    def local_groups(self) -> list[list[Value]]:
        """New objects that do not escape, with the parameters that they flow through."""
        seen: set[Value] = set()
        groups = [
            graph.postorder([value], lambda member: list(self._linked[member]), seen)
            for value in self.homes
            if isinstance(value, Instr)
        ]
        return [group for group in groups if group and self._is_local(group)]

    def _is_local(self, group: list[Value]) -> bool:
        if any(value in self.escaped or value not in self.homes for value in group):
            return False
        if len(group) == 1:
            return not _read_by_handler(self.accesses[group[0]])
        return all(
            isinstance(value, Instr) and block is self.homes[value]
            for value in group
            for block, instr in self.accesses[value]
            if instr.op is ops.SET
        )


def _read_by_handler(accesses: Accesses) -> bool:
    """Whether a handler could read a field that was assigned after its `try`."""
    pads = [block.handler for block, instr in accesses if block.handler and instr.op is ops.SET]
    if not pads:
        return False
    home = accesses[0][0]
    reached = set(graph.postorder(pads, lambda block: block.exits, {home}))
    return any(instr.op is ops.GET and block in reached for block, instr in accesses)


def _fields_read(accesses: Accesses) -> dict[str, Type]:
    return {instr.attr: instr.type for _, instr in accesses if instr.op is ops.GET}


def _promote_fields(accesses: Accesses, uses: _Uses, replacements: dict[Value, Value]) -> None:
    for name, held in _fields_read(accesses).items():
        slot = edit.Slot(held, uses.edges, edit.undefined(held))
        exposed = []
        for block, instr in accesses:
            if instr.op is ops.NEW:
                slot.at_end[block] = edit.undefined(held)
            elif instr.attr != name:
                continue
            elif instr.op is ops.SET:
                slot.at_end[block] = instr.args[1]
            elif block in slot.at_end:
                replacements[instr] = slot.at_end[block]
            else:
                exposed.append((block, instr))
        for block, instr in exposed:
            replacements[instr] = slot.entering(block)
        slot.finish()


def _pass_fields(group: list[Value], uses: _Uses, replacements: dict[Value, Value]) -> None:
    read = _fields_read([access for value in group for access in uses.accesses[value]])
    params = [value for value in group if not isinstance(value, Instr)]
    fields: dict[Value, dict[str, Value]] = {}
    for value in group:
        make = uses.homes[value].add_param if value in params else edit.undefined
        fields[value] = {name: make(held) for name, held in read.items()}
        for _, instr in uses.accesses[value]:
            if instr.op is ops.GET:
                replacements[instr] = fields[value][instr.attr]
            elif instr.op is ops.SET and instr.attr in read:
                fields[value][instr.attr] = instr.args[1]
    for param in params:
        block = uses.homes[param]
        at = block.params.index(param)
        del block.params[at]
        for _, edge in uses.edges[block]:
            edge.args += fields[edge.args.pop(at)].values()
