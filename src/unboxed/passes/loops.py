"""Versions each innermost counted loop, so that its checks leave it and it can be vectorised.

The loop runs in blocks of turns. Before each block, guards evaluate what does not change, and the
first and last values of what changes in step with the counter. If all is in range there, it is in
range between, and a copy without those checks runs. If not, the original loop takes over, and
raises on the very turn that CPython would. Signals are polled once a block.
"""

from __future__ import annotations

from unboxed.ir import edit, graph, ops
from unboxed.ir.builder import Builder
from unboxed.ir.fold import fits
from unboxed.ir.graph import Loop
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Function, Instr, Value, boolean, integer
from unboxed.passes.simplify import simplify
from unboxed.passes.unit import Unit
from unboxed.types import BOOL, INT, NONE, Scalar
from unboxed.types.machine import U64

TURNS_IN_A_BLOCK = 1 << 16
_LARGEST_LOOP = 600
_FEW_TURNS = 15
_UNSIGNED = Scalar.by_class[U64]


def version_loops(function: Function, unit: Unit) -> None:
    variants: dict[Value, dict[Block, Value]] = {}
    for loop in graph.innermost_loops(function) if function.interruptible else ():
        if (counter := _counter(loop)) is not None:
            variants |= _Versioning(function, loop, counter).run()
    if variants:
        edit.repair(function, variants)
        simplify(function)


def _counter(loop: Loop) -> Value | None:
    """The parameter of a loop that has the form `while counter < bound: ...; counter += 1`."""
    header, instrs = loop.header, [instr for block in loop.blocks for instr in block.instrs]
    if len(loop.latches) != 1 or len(loop.entries) != 1 or len(instrs) > _LARGEST_LOOP:
        return None
    if any(map(_is_opaque, instrs)) or loop.latches[0][0].last.op is not ops.JUMP:
        return None
    if header.last.op is not ops.BRANCH or [b in loop.blocks for b in header.successors] != [
        True,
        False,
    ]:
        return None
    test = header.last.args[0]
    if (
        not isinstance(test, Instr)
        or (test.op, test.attr) != (ops.COMPARE, "lt")
        or test.args[0] not in header.params
    ):
        return None
    if any(instr.effects & (ops.WRITES | ops.FAILS) for instr in header.instrs):
        return None
    counter = test.args[0]
    again = loop.latches[0][1].args[header.params.index(counter)]
    return counter if step_of(counter, again) == 1 else None


def step_of(param: Value, again: Value) -> int | None:
    """What a loop adds to a parameter on every turn, if that is a constant and cannot wrap."""
    if isinstance(again, Instr) and again.op in (ops.CHECKED, ops.EXACT) and again.attr != "mul":
        start, by = again.args
        if start is param and isinstance(by, Const):
            return int(by.value if again.attr == "add" else -by.value)
    return None


def _is_opaque(instr: Instr) -> bool:
    """Whether it may change any memory, or handles errors, so that a second copy gains little."""
    return instr.op is ops.TRY or (
        instr.op in (ops.CALL, ops.CALL_C) and bool(instr.effects & ops.WRITES)
    )


class _Versioning:
    def __init__(self, function: Function, loop: Loop, counter: Value) -> None:
        self.function, self.loop, self.counter = function, loop, counter
        self.start = Block(loop.header.handler)
        self.state = [self.start.add_param(param.type) for param in loop.header.params]
        self.builder = Builder(function, self.start, loop.header.last.site)
        instrs = [instr for block in loop.blocks for instr in block.instrs]
        self.inside = {*instrs, *(param for block in loop.blocks for param in block.params)}
        self.written = {_place(instr) for instr in instrs if instr.effects & ops.WRITES}
        #: For each value that does not change, its copy before the loop.
        self.hoisted: dict[Value, Value] = {}
        #: The values that change in step with the counter, and both ends of those that were needed.
        passed = zip(loop.header.params, loop.latches[0][1].args, strict=True)
        self.steps = {
            param: step for param, again in passed if (step := step_of(param, again)) and fits(step)
        }
        self.linear: set[Value] = set(self.steps)
        self._emitted: dict[object, Value] = {}
        self.ends: dict[Value, tuple[Value, Value]] = {}
        self.proven: list[Instr] = []
        self.guards = 0
        self.is_short = False

    def run(self) -> dict[Value, dict[Block, Value]]:
        header, builder = self.loop.header, self.builder
        for instr in header.instrs[:-1]:
            self._hoist(instr)
        test = header.last.args[0]
        assert isinstance(test, Instr)
        bound = self._invariant(test.args[1])
        if bound is None:
            return {}
        self.function.blocks.append(self.start)
        first = self.state[header.params.index(self.counter)]
        self._guard(builder.compare("lt", first, bound))
        left = builder.emit(ops.SUB, INT, bound, first)
        turns = builder.emit(ops.INTRINSIC, INT, left, integer(TURNS_IN_A_BLOCK), attr="umin")
        stop = builder.emit(ops.EXACT, INT, first, turns, attr="add")
        initial = self.loop.entries[0][1].args[header.params.index(self.counter)]
        if isinstance(initial, Const) and isinstance(bound, Const):
            self.is_short = bound.value - initial.value <= _FEW_TURNS
        if self.is_short:  # one block, left scalar, so that LLVM sees the count and unrolls it
            stop = bound
        builder.emit(ops.POLL, NONE, turns)
        self.ends[self.counter] = first, builder.emit(ops.EXACT, INT, stop, integer(1), attr="sub")
        self.guards = 0
        for block in self.loop.blocks[1:]:
            for instr in block.instrs[:-1]:
                if not self._hoist(instr):
                    self._prove(instr)
        return self._copy(stop, bound)

    def _invariant(self, value: Value) -> Value | None:
        return self.hoisted.get(value) if value in self.inside else value

    def _guard(self, condition: Value) -> None:
        passed = self.builder.new_block()
        self.builder.end(
            ops.BRANCH, condition, edges=(Edge(passed), Edge(self.loop.header, [*self.state]))
        )
        self.builder.block = passed
        self.guards += 1

    def _exactly(self, how: str, a: Value, b: Value) -> Value:
        overflows = self.builder.emit(ops.OVERFLOWS, BOOL, a, b, attr=how)
        self._guard(self.builder.emit(ops.XOR, BOOL, overflows, boolean(True)))
        return self.builder.emit(ops.EXACT, INT, a, b, attr=how)

    def _within(self, position: Value, length: Value) -> None:
        unsigned = (self.builder.emit(ops.CAST, _UNSIGNED, value) for value in (position, length))
        self._guard(self.builder.compare("lt", *unsigned))

    def _hoist(self, instr: Instr) -> bool:
        args = [known for value in instr.args if (known := self._invariant(value))]
        if len(args) < len(instr.args):
            return False
        builder = self.builder
        key = (
            instr.op,
            instr.type,
            instr.attr,
            *(v.identity if isinstance(v, Const) else v for v in args),
        )
        if key in self._emitted:
            result = self._emitted[key]
        elif instr.op is ops.CHECKED:
            result = self._exactly(instr.attr, *args)
        elif instr.op is ops.EXACT:  # which a test inside the loop may be all that ensures
            result = builder.emit(ops.BY_NAME[instr.attr], INT, *args)
        elif instr.op is ops.CHECK:
            self._guard(args[0])
            result = NOTHING
        elif instr.op is ops.INDEX:
            from_end = builder.emit(ops.ADD, INT, *args)
            result = builder.emit(
                ops.SELECT, INT, builder.compare("lt", args[0], integer(0)), from_end, args[0]
            )
            self._within(result, args[1])
        elif instr.effects == ops.PURE or (
            self._is_safe_read(instr) and _place(instr) not in self.written
        ):
            result = builder.emit(instr.op, instr.type, *args, attr=instr.attr)
        else:
            return False
        self.hoisted[instr] = self._emitted[key] = result
        return True

    def _is_safe_read(self, instr: Instr) -> bool:
        if instr.op is ops.GET_ITEM:
            position = instr.args[1]
            return (
                isinstance(position, Instr)
                and position.op is ops.INDEX
                and position in self.hoisted
            )
        return instr.op is ops.GET

    def _prove(self, instr: Instr) -> None:
        """Guard both ends of a check whose operands are linear in the counter."""
        moving = [value in self.linear for value in instr.args]
        if instr.op is ops.CHECK and isinstance(test := instr.args[0], Instr):
            self._prove_comparison(instr, test)
        if not any(moving) or not all(v in self.linear or self._invariant(v) for v in instr.args):
            return
        if instr.op is ops.INDEX and not moving[1]:
            for end, length in self._operand_ends(instr):
                self._within(end, length)
            self.proven.append(instr)
        elif (
            instr.op in _ARITHMETIC
            and instr.args[0].type is INT
            and not (_how(instr) == "mul" and all(moving))
        ):
            if instr.op is not ops.OVERFLOWS:
                self.linear.add(instr)
            if instr.op in (ops.CHECKED, ops.OVERFLOWS):
                self._ends(instr)
                self.proven.append(instr)

    def _prove_comparison(self, check: Instr, test: Instr) -> None:
        negated = (
            test.op is ops.XOR
            and isinstance(test.args[1], Const)
            and isinstance(test.args[0], Instr)
        )
        comparison = test.args[0] if negated else test
        assert isinstance(comparison, Instr)
        if comparison.op is not ops.COMPARE or comparison.attr in ("eq", "ne"):
            return
        if all(value in self.linear or self._invariant(value) for value in comparison.args):
            for a, b in self._operand_ends(comparison):
                outcome = self.builder.compare(comparison.attr, a, b)
                self._guard(
                    self.builder.emit(ops.XOR, BOOL, outcome, test.args[1]) if negated else outcome
                )
            self.proven.append(check)

    def _operand_ends(self, instr: Instr) -> list[tuple[Value, Value]]:
        return list(zip(*map(self._ends, instr.args), strict=True))

    def _ends(self, value: Value) -> tuple[Value, Value]:
        if known := self._invariant(value):
            return known, known
        if value not in self.ends and value in self.steps:
            start = self.state[self.loop.header.params.index(value)]
            later_turns = self.builder.emit(ops.SUB, INT, *reversed(self.ends[self.counter]))
            self.ends[value] = (
                start,
                self._exactly(
                    "add", start, self._exactly("mul", later_turns, integer(self.steps[value]))
                ),
            )
        if value not in self.ends:
            assert isinstance(value, Instr)
            first, last = (self._exactly(_how(value), a, b) for a, b in self._operand_ends(value))
            self.ends[value] = first, last
        return self.ends[value]

    def _copy(self, stop: Value, bound: Value) -> dict[Value, dict[Block, Value]]:
        loop, builder = self.loop, self.builder
        values: dict[Value, Value] = {}
        copies = edit.copy_blocks(loop.blocks, values)
        self.function.blocks += copies.values()
        header = copies[loop.header]
        loop.entries[0][1].target = self.start
        copies[loop.latches[0][0]].last.attr = "short" if self.is_short else "counted"

        replacements = {values[original]: known for original, known in self.hoisted.items()}
        for original in [*self.proven, *(value for value in self.ends if value in self.linear)]:
            twin = values[original]
            if isinstance(twin, Instr) and twin.op in _ARITHMETIC - {ops.OVERFLOWS}:
                twin.op, twin.attr = ops.EXACT, _how(twin)
            elif isinstance(twin, Instr):
                replacements[twin] = {ops.INDEX: twin.args[0], ops.CHECK: NOTHING}.get(
                    twin.op, boolean(False)
                )
        for copy in copies.values():
            copy.instrs = [instr for instr in copy.instrs if instr not in replacements]
        edit.substitute(copies.values(), replacements)

        carried = [*header.params]
        builder.jump(header, [*self.state])

        onwards = header.instrs.pop().edges[0]
        builder.block, finished = header, builder.new_block()
        builder.end(
            ops.BRANCH,
            builder.compare("lt", values[self.counter], stop),
            edges=(onwards, Edge(finished)),
        )
        builder.block = finished
        more = builder.compare("lt", stop, bound)
        builder.block, done = builder.fork(more)
        builder.end(ops.JUMP, attr="outer", edges=(Edge(self.start, [*carried]),))
        builder.block = done
        builder.jump(loop.header, [*carried])
        if not self.guards:  # so the original header is reached only to leave the loop
            loop.header.instrs[-1] = Instr(ops.JUMP, NONE, [], edges=loop.header.last.edges[1:])
        return {
            value: {block: value, copy: edit.resolve(values[value], replacements)}
            for block, copy in copies.items()
            for value in (*block.params, *block.instrs[:-1])
        }


_ARITHMETIC = {ops.CHECKED, ops.EXACT, ops.OVERFLOWS, ops.ADD, ops.SUB, ops.MUL}


def _how(instr: Instr) -> str:
    return str(instr.attr or instr.op.name)


def _place(instr: Instr) -> tuple[object, object]:
    """The field, or the items, that an instruction reads or writes."""
    return (instr.args[0].type if instr.args else None), instr.attr
