"""Sorts out what a loop carries from turn to turn, and which of its paths stay scalar.

An *induction* steps by a constant. A *total* is only ever added to, so each lane can keep its own.
Anything else is *held*: it may change now and then, as a maximum does, and a turn that changes it
is left to the scalar loop.
"""

from __future__ import annotations

from unboxed.ir import ops
from unboxed.ir.graph import Loop
from unboxed.ir.nodes import Block, Edge, Instr, Value
from unboxed.passes.loops import TURNS_IN_A_BLOCK, step_of
from unboxed.types import Scalar

# A total that starts within 2**TOTAL_BITS, and takes a block of terms within 2**TERM_BITS, fits.
TOTAL_BITS, TERM_BITS = 61, 42
_MOST_TERMS = (1 << TOTAL_BITS - TERM_BITS) // TURNS_IN_A_BLOCK


class Obstacle(Exception):
    """Why a loop cannot be vectorised, in the user's terms."""


def operation(instr: Instr) -> str:
    return str(instr.attr if instr.op in (ops.CHECKED, ops.EXACT) else instr.op.name)


class Plan:
    def __init__(self, loop: Loop) -> None:
        self.header, self.body = loop.header, loop.blocks[1:]
        test = self.header.last.args[0]
        assert isinstance(test, Instr)
        self.counter, self.stop = test.args
        self.latch = loop.latches[0][1]
        self.homes = {param: block for block in self.body for param in block.params}
        self.instrs = [instr for block in loop.blocks for instr in block.instrs]
        self.inside = {*self.instrs, *self.homes, *self.header.params}
        edges = [edge for block in self.body for edge in block.last.edges]
        self.edges = [edge for edge in edges if edge is self.latch or edge.target in self.body]
        #: The edges, and the outcomes of selects, that send a turn to the scalar loop.
        self.scalar_edges = {edge for edge in edges if edge not in self.edges}
        self.scalar_outcomes: dict[Instr, bool] = {}
        self.searches = bool(self.scalar_edges)
        self.steps: dict[Value, int] = {}
        #: For each total, how its lanes combine.
        self.totals: dict[Value, str] = {}
        self.checked_totals: list[Value] = []
        #: For each checked addition to a total, the term that it adds.
        self.terms: dict[Instr, Value] = {}
        for param, again in zip(self.header.params, self.latch.args, strict=True):
            if (step := step_of(param, again)) is not None:
                self.steps[param] = step
            elif not self._find_total(param, again) and not self._hold(param, again):
                raise Obstacle("each turn needs a value from the turn before")
        self.moving = [*self.steps, *self.totals]
        self._spread_scalar_paths()

    def _incoming(self, param: Value) -> list[tuple[Edge, Value]]:
        block = self.homes[param]
        return [(e, e.args[block.params.index(param)]) for e in self.edges if e.target is block]

    def _find_total(self, total: Value, again: Value) -> bool:
        chain, kinds, terms = {total}, set(), {}
        for value in (v for block in self.body for v in (*block.params, *block.instrs)):
            if not isinstance(value, Instr):
                given = [arg in chain for _, arg in self._incoming(value)]
                if any(given) and not all(given):
                    return False
            elif not any(given := [arg in chain for arg in value.args]):
                continue
            elif value.op is ops.SELECT:
                if given != [False, True, True]:
                    return False
            elif (
                operation(value) in ("add", "sub", "xor", "or")
                and given in _ONE_SIDE[operation(value) == "sub"]
            ):
                kinds.add(operation(value).replace("sub", "add"))
                if value.op is ops.CHECKED:
                    terms[value] = value.args[given.index(False)]
            else:
                return False
            if any(given):
                chain.add(value)
        others = [value for value in self.latch.args if value in chain]
        if (
            others != [again]
            or len(kinds) != 1
            or len(terms) > _MOST_TERMS
            or not isinstance(total.type, Scalar)
        ):
            return False
        if total.type.kind == "float":
            raise Obstacle("a sum of floats must be added in order")
        self.totals[total] = kinds.pop()
        self.terms |= terms
        self.checked_totals += [total] if terms else []
        return True

    def _hold(self, param: Value, value: Value) -> bool:
        """Whether `value` is the parameter on some path. If so, the other paths become scalar."""
        if value is param:
            return True
        if isinstance(value, Instr) and value.op is ops.SELECT and param in value.args[1:]:
            self.scalar_outcomes[value] = value.args[2] is param
            return True
        if value not in self.homes:
            if isinstance(value, Instr) and param in value.args:
                raise Obstacle("each turn needs a value from the turn before")
            return False
        changing = [edge for edge, arg in self._incoming(value) if not self._hold(param, arg)]
        if len(changing) == len(self._incoming(value)):
            return False
        self.scalar_edges.update(changing)
        return True

    def _spread_scalar_paths(self) -> None:
        """A block that can only end in the scalar loop, or that is cold, is left to it whole."""
        for block in reversed(self.body):
            cold = any(
                i.op is ops.CALL and i.attr.inline in ("cold", "never") for i in block.instrs
            )
            if cold or self.scalar_edges.issuperset(block.last.edges):
                if block is self.body[0]:
                    raise Obstacle("every turn calls a function, or needs the turn before")
                self.scalar_edges.update(edge for edge in self.edges if edge.target is block)

    def vector_blocks(self) -> list[Block]:
        reached = {self.body[0]}
        for block in self.body:
            if block in reached:
                reached.update(e.target for e in block.last.edges if e not in self.scalar_edges)
        return [block for block in self.body if block in reached]


# Which operands may be the total: either one, or for a subtraction only the first.
_ONE_SIDE = {False: ([True, False], [False, True]), True: ([True, False],)}
