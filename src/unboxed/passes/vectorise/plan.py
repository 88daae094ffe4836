"""Sorts out what a loop carries from turn to turn, and which of its paths stay scalar.

- An *induction* steps by a fixed amount.
- A *total* only ever has terms combined into it, so each lane can keep its own.
- A *result* is set by some turns and read by none.
- A *cursor* steps by one on some turns, as the length of a list that is being filled does.
- A *delayed* value comes from an earlier turn, which did not need it to work it out.
- Anything else is *held*: it may change now and then, as a maximum does, and a turn that changes
  it is left to the scalar loop.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from unboxed.ir import graph, ops
from unboxed.ir.graph import Loop
from unboxed.ir.nodes import Block, Const, Edge, Instr, Value
from unboxed.passes.bodies import form_of
from unboxed.passes.fastmath import is_inexact
from unboxed.passes.guards import operation, origin_of, place_of
from unboxed.passes.loops import Obstacle
from unboxed.passes.vectorise.linear import Linear
from unboxed.types import Scalar

MOST_TERMS = 8
EXTREMES = ("smin", "smax", "umin", "umax")
_COMBINING = ("add", "sub", "mul", "and", "or", "xor", *EXTREMES)
_NEEDS_THE_LAST = "each turn needs a value from the turn before"
NEEDS_A_STORE = "a turn reads or writes what an earlier one has written"


class Plan:
    def __init__(self, loop: Loop) -> None:
        self.header, self.body = loop.header, loop.blocks[1:]
        test = self.header.last.args[0]
        assert isinstance(test, Instr)
        self.counter, self.stop = test.args
        self.latch = loop.latches[0][1]
        self.again = dict(zip(self.header.params, self.latch.args, strict=True))
        self.homes = {param: block for block in self.body for param in block.params}
        self.instrs = [instr for block in self.body for instr in block.instrs]
        self.inside = {*self.instrs, *self.homes, *self.header.params}
        edges = [edge for block in self.body for edge in block.last.edges]
        self.edges = [edge for edge in edges if edge is self.latch or edge.target in self.body]
        #: The edges, and the outcomes of selects, that send a turn to the scalar loop.
        self.scalar_edges = {edge for edge in edges if edge not in self.edges}
        self.scalar_outcomes: dict[Instr, bool] = {}
        #: For each operation that must leave a held value as it is, that value.
        self.unchanging: dict[Instr, Value] = {}
        #: If so, which turns are vector ones must not depend on where in memory the data lies.
        self.is_inexact = any(map(is_inexact, self.instrs))
        self.searches = bool(self.scalar_edges)
        #: Whether it may stop on purpose, by leaving or by raising.
        faults = (instr.attr.cls for instr in self.instrs if instr.op is ops.CHECK)
        self.may_stop = self.searches or any(cls is not ZeroDivisionError for cls in faults)
        #: What a vector turn leaves out, because what it carries stands for them.
        self.skipped: set[Value] = set()
        #: For each parameter that a field mirrors, the instruction that writes it there.
        self.fields: dict[Value, Instr] = {}
        self.steps: dict[Value, Linear] = {}
        #: For each total, how its lanes combine, and for each checked addition to one, that total.
        self.totals: dict[Value, str] = {}
        self.additions: dict[Instr, Value] = {}
        #: For each result, the values that it passes through, and for each cursor, its step.
        self.results: dict[Value, set[Value]] = {}
        self.cursors: dict[Value, Instr] = {}
        #: For each delayed parameter or load, its source, and how many turns before.
        self.delayed: dict[Value, tuple[Value, int]] = {}
        self._find_fields()
        self._users: dict[Value, list[Value]] = defaultdict(list)
        for user in self._values():
            for value in user.args if isinstance(user, Instr) else self._choices(user):
                self._users[value].append(user)
        #: For each load that is only added to, in any order, and stored back, that store.
        self.accumulations = dict(pair for block in self.body for pair in self._added_to(block))
        for param, again in self.again.items():
            kinds = (self._induction, self._total, self._result, self._cursor, self._hold)
            if not any(is_kind(param, again) for is_kind in kinds):
                self.delayed[param] = again, 1
        self._spread_scalar_paths()
        vector_instrs = {instr for block in self.vector_blocks() for instr in block.instrs}
        self.cursors = {p: step for p, step in self.cursors.items() if step in vector_instrs}
        self.schedule()

    @property
    def total(self) -> Value | None:
        """The turns of all blocks. One has `umin(total - done, TURNS_IN_A_BLOCK)`."""
        left = self.stop.args[0] if isinstance(self.stop, Instr) else None
        return left.args[0] if isinstance(left, Instr) and operation(left) == "sub" else None

    def _values(self) -> list[Value]:
        values = (value for block in self.body for value in (*block.params, *block.instrs))
        return [value for value in values if value not in self.skipped]

    def incoming(self, param: Value) -> list[tuple[Edge, Value]]:
        block = self.homes[param]
        return [(e, e.args[block.params.index(param)]) for e in self.edges if e.target is block]

    def _choices(self, value: Value) -> list[Value]:
        """What a value chooses between, if that is all it does."""
        if isinstance(value, Instr):
            return value.args[1:] if value.op is ops.SELECT else []
        return [arg for _, arg in self.incoming(value)] if value in self.homes else []

    def _is_choice(self, user: Value, value: Value) -> bool:
        is_condition = isinstance(user, Instr) and value in user.args[:1]
        return value in self._choices(user) and not is_condition

    def _find_fields(self) -> None:
        """A field that each turn leaves equal to a parameter is written after the vector loop."""
        for last in self.body[-1].instrs:
            if last.op is not ops.SET or last.args[0] in self.inside:
                continue
            uses = [i for i in self.instrs if i.args and place_of(i) == place_of(last)]
            params = [param for param, again in self.again.items() if again is last.args[1]]
            is_alone = all(use.op is ops.SET and use.args[0] is last.args[0] for use in uses)
            if params and is_alone and last is uses[-1] and params[0] not in self.fields:
                self.fields[params[0]] = last
                self.skipped.update(uses)

    def _added_to(self, block: Block) -> Iterator[tuple[Instr, Instr]]:
        loads: set[Value] = set()
        for instr in block.instrs:
            if instr.op is ops.LOAD:
                loads.add(instr)
            elif instr.op is ops.STORE and len(users := self._users[instr.args[0]]) == 2:
                load = users[0]
                if load in loads and self._is_only_added_to(load, instr):
                    assert isinstance(load, Instr)
                    yield load, instr
            if instr.effects & ops.WRITES:
                loads = set()

    def _is_only_added_to(self, value: Value, store: Instr) -> bool:
        while len(self._users[value]) == 1 and value not in self.latch.args:
            (user,) = self._users[value]
            if not isinstance(user, Instr) or (user.op, user.attr) != (ops.ADD, "fast"):
                return user is store and store.args[1] is value
            value = user
        return False

    def _induction(self, param: Value, again: Value) -> bool:
        origin, increments = origin_of(again, lambda value: value not in self.inside)
        if origin is not param or not increments:
            return False
        terms = (Linear.of(by) * Linear.of(sign) for sign, by in increments)
        self.steps[param] = sum(terms, Linear.of(0))
        return True

    def _reached_from(self, param: Value) -> set[Value]:
        return set(graph.postorder([param], lambda value: list(self._users[value])))

    def _is_passed_on_once(self, chain: set[Value], again: Value) -> bool:
        return [value for value in self.latch.args if value in chain] == [again]

    def _total(self, total: Value, again: Value) -> bool:
        chain, steps = self._reached_from(total), []
        for value in chain - {total}:
            if self._choices(value):
                is_tested = isinstance(value, Instr) and value.args[0] in chain
                if is_tested or not chain.issuperset(self._choices(value)):
                    return False
                continue
            assert isinstance(value, Instr)
            if value.op is ops.CAST and form_of(value.type) == form_of(total.type):
                continue
            given, how = [arg in chain for arg in value.args], operation(value)
            is_step = how in _COMBINING and value.op is not ops.OVERFLOWS
            if not is_step or given not in _ONE_SIDE[how == "sub"]:
                return False
            steps.append(value)
        kinds = {operation(step).replace("sub", "add") for step in steps}
        checked = [step for step in steps if step.op is ops.CHECKED]
        if len(kinds) != 1 or not self._is_passed_on_once(chain, again):
            return False
        (how,) = kinds
        if not isinstance(total.type, Scalar) or len(steps) > MOST_TERMS * (1 if checked else 99):
            return False
        if total.type.kind == "float" and any(step.attr != "fast" for step in steps):
            what = "sum of floats must be added" if how == "add" else "product must be multiplied"
            raise Obstacle(f"a {what} in order, unless `fastmath=True`")
        if checked and (how != "add" or any(step.op in (ops.ADD, ops.SUB) for step in steps)):
            return False
        self.totals[total] = how
        self.additions |= dict.fromkeys(steps if checked else (), total)
        return True

    def _result(self, param: Value, again: Value) -> bool:
        chain = self._reached_from(param)
        if not all(self._is_choice(user, value) for value in chain for user in self._users[value]):
            return False
        if any(value in chain for other, value in self.again.items() if other is not param):
            return False
        kinds = {unwrapped(value).type for value in self.settings(chain, again, self.edges)}
        if len(kinds) != 1 or not isinstance(kinds.pop(), Scalar):
            return False
        self.results[param] = chain
        self.skipped |= chain - {param}
        return True

    def settings(self, chain: set[Value], value: Value, edges: list[Edge]) -> list[Value]:
        """What a result may be set to, on paths along these edges."""

        def sources(link: Value) -> list[Value]:
            if link in self.homes and link in chain:
                return [arg for edge, arg in self.incoming(link) if edge in edges]
            return self._choices(link) if link in chain else []

        return [found for found in graph.postorder([value], sources) if found not in chain]

    def _cursor(self, param: Value, again: Value) -> bool:
        links = graph.postorder([again], self._choices)
        merges = {link for link in links if self._choices(link)}
        steps = [link for link in links if link not in merges and link is not param]
        if param not in links or len(steps) != 1 or not isinstance(steps[0], Instr):
            return False
        origin, increments = origin_of(steps[0], lambda value: isinstance(value, Const))
        if origin is not param or [sign * getattr(by, "value", 0) for sign, by in increments] != [
            1
        ]:
            return False
        if any(isinstance(merge, Instr) or not merges >= {*self._users[merge]} for merge in merges):
            return False
        if not self._is_passed_on_once(merges, again) or not self._always_keeps(steps[0], param):
            return False
        self.cursors[param] = steps[0]
        self.skipped |= merges
        return True

    def _always_keeps(self, step: Instr, cursor: Value) -> bool:
        """Whether every path that works out a cursor's next value goes on with that one."""
        home = next(block for block in self.body if step in block.instrs)
        later = graph.postorder([home], lambda b: [s for s in b.successors if s in self.body])
        return not any(cursor in edge.args for block in later for edge in block.last.edges)

    def _hold(self, param: Value, value: Value) -> bool:
        """Whether `value` is the parameter on some path. If so, the other paths become scalar."""
        if value is param:
            return True
        if isinstance(value, Instr) and value in self.inside and param in value.args:
            if value.op is ops.SELECT and param in value.args[1:]:
                self.scalar_outcomes[value] = value.args[2] is param
            elif operation(value) in EXTREMES:
                self.unchanging[value] = param
            else:
                raise Obstacle(_NEEDS_THE_LAST)
            return True
        if value not in self.homes:
            return False
        changing = [edge for edge, arg in self.incoming(value) if not self._hold(param, arg)]
        if len(changing) == len(self.incoming(value)):
            return False
        self.scalar_edges.update(changing)
        return True

    def _spread_scalar_paths(self) -> None:
        """A block that can only end in the scalar loop, or that is cold, is left to it whole."""
        for block in reversed(self.body):
            calls = [instr.attr for instr in block.instrs if instr.op is ops.CALL]
            cold = any(callee.inline in ("cold", "never") for callee in calls)
            # The library works out the usual remainders itself, and leaves only the rest to libm.
            cold |= any(i.op is ops.CALL_MATH and i.attr == "fmod" for i in block.instrs)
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

    def vector_edges(self) -> list[Edge]:
        edges = (edge for block in self.vector_blocks() for edge in block.last.edges)
        return [edge for edge in edges if edge not in self.scalar_edges]

    def schedule(self) -> list[Value]:
        """The first block's values, in an order that has each delayed one after its source."""
        instrs = self.body[0].instrs[:-1]
        if not self.delayed:
            return [*instrs]
        needs: dict[Value, list[Value]] = {param: [] for param in self.delayed}
        checks: list[Value] = []
        for instr in instrs:
            needs[instr] = instr.args + (checks if instr.effects & ops.READS else [])
            checks += [instr] if instr.op is ops.CHECK else []
        for value, (source, _) in self.delayed.items():
            needs[value].append(source)
        order = graph.postorder(needs, lambda value: [v for v in needs[value] if v in needs])
        ready = set(self.header.params) - self.delayed.keys() - self.cursors.keys()
        for value in order:
            if any(needed in self.inside and needed not in ready for needed in needs[value]):
                is_load = any(isinstance(delayed, Instr) for delayed in self.delayed)
                raise Obstacle(NEEDS_A_STORE if is_load else _NEEDS_THE_LAST)
            ready.add(value)
        return order


def unwrapped(value: Value) -> Value:
    return value.args[0] if isinstance(value, Instr) and value.op is ops.WRAP else value


# Which operands may be the total: either one, or for a subtraction only the first.
_ONE_SIDE = {False: ([True, False], [False, True]), True: ([True, False],)}
