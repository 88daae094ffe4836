"""Finds what some code, and all that it calls, does to memory that it did not allocate itself.

Each value gets a `Fact`: whether it may point to shared memory, by what path, and how it depends on
the turn of a parallel loop. A function is looked at once for each list of facts that it is given.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from unboxed.frontend.lookup import is_builtin, is_stand_in
from unboxed.frontend.program import Globals
from unboxed.ir import graph, ops
from unboxed.ir.nodes import Block, Const, Function, Instr, Site, Value
from unboxed.layouts.conventions import CPrototype
from unboxed.passes.parallel.facts import (
    CONSTANT,
    GLOBALS,
    LONGEST_PATH,
    PRIVATE,
    UNKNOWN,
    Fact,
    Path,
    Turn,
    arithmetic,
    join,
    reached,
)
from unboxed.passes.parallel.marks import runs_shares, share_runner
from unboxed.passes.parallel.shapes import Shape
from unboxed.types import STR, Instance, Pointer, Record, Scalar, Static, Type

_MOST_CONTEXTS = 12
# This function copies in what Python has changed, so its writes are not the program's.
_READS_BACK = "catch_up"
# This one has CPython work on values, and can change only what it is given.
_ASKS_PYTHON = "call_python"
_FETCHES = (ops.GET, ops.GET_ITEM, ops.EXTRACT, ops.UNWRAP, ops.BITCAST)


@dataclass(frozen=True)
class Access:
    """A read or a write of memory that may be shared, or a call of C or of CPython."""

    frame: Frame
    instr: Instr
    block: Block
    site: Site | None
    #: The object or address, and the index if there is one.
    owner: Fact
    index: Fact
    #: Whether some turns may skip it, and whether a test such as `i == 0` may be why.
    is_conditional: bool
    is_singled_out: bool

    def within(self, frame: Frame) -> Access:
        """As another call of the same function makes it."""
        return replace(self, frame=frame)

    @property
    def turn(self) -> Turn:
        return reached(self.owner.turn, self.index.turn)

    @property
    def key(self) -> tuple[Path, str | None]:
        return self.owner.path, self.instr.attr if self.instr.op in (ops.GET, ops.SET) else None


@dataclass(eq=False)
class _Context:
    function: Function
    is_nested: bool
    facts: dict[Value, Fact]
    shape: Shape
    result: Fact | None = None
    callees: dict[Instr, _Context] = field(default_factory=dict)

    def fact(self, value: Value) -> Fact | None:
        if isinstance(value, Const) or isinstance(value.type, Static):
            return CONSTANT
        return self.facts.get(value)

    def leading_to(self, wanted: Collection[object]) -> set[_Context]:
        """This context and those that it calls, if they are wanted or call one that is."""
        reached = graph.postorder([self], lambda context: list(context.callees.values()))
        found, size = {context for context in reached if context in wanted}, 0
        while size < len(found):
            size = len(found)
            found.update(c for c in reached if not found.isdisjoint(c.callees.values()))
        return found


class Frame:
    """One call of a function, and so one meaning of each of its values."""

    def __init__(self, context: _Context, caller: Frame | None, given: list[Value]) -> None:
        self.context, self.caller = context, caller
        self.function, self.fact, self.shape = context.function, context.fact, context.shape
        # An inner parallel loop hands only its last argument on to its body.
        self.arguments = dict(zip(self.function.params[::-1], given[::-1], strict=False))
        self.called = functools.cache(lambda call: Frame(context.callees[call], self, call.args))

    def is_item(self, value: Value) -> bool:
        return value in self.shape.items and not self.context.is_nested

    @functools.cached_property
    def is_librarys(self) -> bool:
        return _is_librarys(self.function)

    @property
    def runs_a_share(self) -> bool:
        return _stem(self.function) == "_run_share"

    def is_named(self, *names: str) -> bool:
        """Whether it is one of these functions of the library."""
        return _stem(self.function) in names and self.is_librarys

    def is_inside(self, *names: str) -> bool:
        return self.is_named(*names) or bool(self.caller and self.caller.is_inside(*names))

    def _is_running(self, stem: str) -> bool:
        return _stem(self.function) == stem or bool(self.caller and self.caller._is_running(stem))

    def incoming(self, param: Value, from_loops: bool = True) -> list[Value]:
        """What a block's parameter is given. `from_loops` counts a loop's earlier rounds too."""
        if (block := self.shape.homes.get(param)) is None:
            return []
        rank, at = self.shape.dominators.rank, block.params.index(param)
        edges = self.shape.edges[block]
        return [edge.args[at] for start, edge in edges if from_loops or rank[start] < rank[block]]

    def result_of(self, call: Instr) -> tuple[Frame, Value] | None:
        """What a call gives, if it has one `return` and is not a recursion."""
        if call not in self.context.callees or self._is_running(_stem(call.attr)):
            return None
        ends = [block.last for block in call.attr.blocks if block.last.op is ops.RETURN]
        is_direct = len(ends) == 1 and self.context.callees[call].function is call.attr
        return (self.called(call), ends[0].args[0]) if is_direct else None


def c_function(instr: Instr) -> str:
    """The name of what the library's call of C calls, or nothing if that is not known."""
    callee = instr.args[0]
    if isinstance(instr.attr, CPrototype) or not isinstance(callee, Instr):
        return ""
    return callee.attr if callee.op is ops.SYMBOL and isinstance(callee.attr, str) else ""


def accesses(function: Function, arguments: list[Fact]) -> list[Access]:
    analysis = _Analysis()
    while analysis.has_changed:
        analysis.has_changed, analysis.done = False, set()
        root = analysis.enter(function, tuple(arguments), False)
    return list(_collect(Frame(root, None, []), None, False, False, set()))


class _Analysis:
    def __init__(self) -> None:
        self.has_changed = True
        self.done: set[_Context] = set()
        self._contexts: dict[object, _Context] = {}
        self._counts: Counter[Function] = Counter()
        #: What may have been stored in each field of the private objects, and what is raised.
        self._held: dict[object, Fact] = {}
        self._shape = functools.cache(Shape)

    def enter(self, function: Function, arguments: tuple[Fact, ...], nested: bool) -> _Context:
        key: object = function, arguments, nested
        if key not in self._contexts and self._counts[function] >= _MOST_CONTEXTS:
            arguments, nested = tuple(map(_sharing, arguments)), True
            key = function, arguments, nested
        if key not in self._contexts:
            self._counts[function] += 1
            facts = dict(zip(function.params, arguments, strict=True))
            self._contexts[key] = _Context(function, nested, facts, self._shape(function, nested))
        context = self._contexts[key]
        if context not in self.done:
            self.done.add(context)
            while self._sweep(context):
                pass
        return context

    def _sweep(self, context: _Context) -> bool:
        function, shape, before = context.function, context.shape, dict(context.facts)
        for block in function.blocks:
            least = shape.choice(block, context.fact)
            for at, param in enumerate(block.params if block is not function.entry else ()):
                given = (context.fact(edge.args[at]) for _, edge in shape.edges[block])
                fact = functools.reduce(join, given, None)
                self._set(context, param, fact and fact.blurred(least))
            for instr in block.instrs:
                args = [context.fact(value) for value in instr.args]
                if None not in args:
                    self._set(context, instr, self._result(context, instr, *args))  # type: ignore[arg-type]
        return context.facts != before and graph.has_cycle(function)

    def _set(self, context: _Context, value: Value, fact: Fact | None) -> None:
        if fact is None:
            return
        if value in context.shape.items and not context.is_nested:
            fact = Fact(Turn.OWN)
        elif isinstance(value.type, Scalar):
            fact = Fact(Turn.ANY if fact.turn is Turn.APART else fact.turn)
        elif value.type is STR and _is_immutable(value):
            fact = Fact(fact.turn)
        elif fact.is_shared and _holds_no_address(value.type):
            fact = Fact(Turn.ANY if fact.turn is Turn.APART else fact.turn, parts=fact.parts)
        context.facts[value] = join(context.facts.get(value), fact) or fact

    def _result(self, context: _Context, instr: Instr, *args: Fact) -> Fact | None:
        how = instr.attr if instr.op in (ops.CHECKED, ops.EXACT) else instr.op.name
        turns = [fact.turn for fact in args]
        match instr.op:
            case ops.CALL:
                return self._call(context, instr, args)
            case ops.RETURN:
                result = join(context.result, args[0])
                self.has_changed |= result != context.result
                context.result = result
                return None
            case ops.MAKE:
                assert isinstance(instr.type, Record)
                return Fact(
                    Turn.FIXED, parts=tuple(sorted(zip(instr.type.names, args, strict=True)))
                )
            case ops.EXTRACT:
                return args[0].part(instr.attr)
            case ops.WRAP | ops.UNWRAP | ops.INDEX | ops.CAST_SPACE:
                return args[0]
            case ops.LOAD if args[0].turn is Turn.FIXED and args[0].path[-1:] == ("_python",):
                return args[0]  # an `array.array` or a `memoryview` stands for its items
            case ops.SELECT:
                either = join(args[1], args[2])
                return either and either.blurred(turns[0] if turns[0] <= 1 else Turn.ANY)
            case ops.GET | ops.GET_ITEM:
                return self._read(instr, *args)
            case ops.SET | ops.SET_ITEM:
                self._hold(_field(instr), args[-1])
                return None
            case ops.COPY_ITEMS:
                self._hold(_field(instr), UNKNOWN if args[2].is_shared else PRIVATE)
                return None
            case ops.OFFSET:
                return args[0]._replace(turn=reached(*turns))
            case ops.BITCAST if isinstance(instr.args[0].type, Scalar) and _is_raw(instr.type):
                start = _pointer_behind(instr.args[0])
                base = (start and context.fact(start)) or UNKNOWN
                return base._replace(turn=reached(Turn.FIXED, turns[0]))
            case ops.NEW | ops.NEW_ITEMS | ops.SCRATCH | ops.CONTEXT:
                return PRIVATE
            case ops.BITCAST if isinstance(instr.type, Instance) and instr.type.collected:
                if isinstance(instr.args[0].type, Instance):
                    return args[0]
                is_global = instr.type.cls is Globals
                return Fact(Turn.FIXED, True, GLOBALS) if is_global else UNKNOWN
            case ops.RAISE:
                self._hold(ops.RAISE, args[0])
                return None
            case ops.CAUGHT:
                return self._held.get(ops.RAISE, PRIVATE)
            case ops.CALL_C | ops.ATOMIC:
                return UNKNOWN
        if len(args) == 2 and how in ("add", "sub", "mul", "shl"):
            return Fact(arithmetic(how, *turns))
        turn = max(map(_overall, args), default=Turn.FIXED)
        if instr.op is ops.CAST and turn > Turn.COMMON:
            return Fact(max(turn, Turn.SHIFTED))
        is_raw_read = bool(instr.effects & ops.READS)
        is_shared = is_raw_read or any(fact.is_shared for fact in args)
        may_be_own = any(fact.may_be_own for fact in args)
        return Fact(turn if turn <= Turn.COMMON else Turn.ANY, is_shared, may_be_own=may_be_own)

    def _call(self, context: _Context, instr: Instr, args: tuple[Fact, ...]) -> Fact | None:
        if calls(instr, _READS_BACK):
            return UNKNOWN
        if calls(instr, _ASKS_PYTHON):
            return Fact(Turn.ANY, any(fact.has_shared for fact in args))
        if runs_shares(instr.attr):
            inner = share_runner(instr.attr), (Fact(Turn.COMMON), args[1]), True
            context.callees[instr] = self.enter(*inner)
            return CONSTANT
        callee = context.callees[instr] = self.enter(instr.attr, args, context.is_nested)
        # Which `return` it came from may depend on the arguments.
        deciding = max(map(_overall, args), default=Turn.FIXED)
        returns = sum(block.last.op is ops.RETURN for block in instr.attr.blocks)
        if callee.result and deciding is not Turn.FIXED and returns > 1:
            return callee.result.blurred(deciding if deciding is Turn.COMMON else Turn.ANY)
        return callee.result

    def _read(self, instr: Instr, owner: Fact, index: Fact = CONSTANT) -> Fact | None:
        held = self._held.get(_field(instr), PRIVATE)
        if not owner.is_shared:
            return held
        if owner.may_be_own and held.has_shared:
            return join(UNKNOWN, PRIVATE)
        turn = reached(owner.turn, index.turn)
        if turn is Turn.APART and instr.op is ops.GET and _has_users_object(instr.type):
            turn = Turn.ANY  # different objects may well hold the same one
        return Fact(turn, True, (*owner.path, instr.attr)[:LONGEST_PATH], (), owner.may_be_own)

    def _hold(self, key: object, stored: Fact) -> None:
        held = join(self._held.get(key, PRIVATE), _sharing(stored))
        assert held is not None
        self.has_changed |= held != self._held.get(key, PRIVATE)
        self._held[key] = held


def _holds_no_address(held: Type) -> bool:
    return all(
        isinstance(member, Scalar | Static)
        or (isinstance(member, Record) and all(map(_holds_no_address, member.items)))
        for member in held.members
    )


def _is_immutable(text: Value) -> bool:
    """Sharing a string does not matter, but a `bytearray` keeps its bytes in one."""
    return isinstance(text, Instr) and text.op in _FETCHES and text.attr != "_buffer"


def _field(instr: Instr) -> object:
    return instr.args[0].type, instr.attr


def _sharing(fact: Fact) -> Fact:
    """Only which parts are shared."""
    parts = tuple((name, _sharing(part)) for name, part in fact.parts)
    return Fact(Turn.ANY, fact.is_shared, (), parts, fact.is_shared)


def _is_raw(held: Type) -> bool:
    return isinstance(held, Pointer) or (isinstance(held, Instance) and not held.collected)


def _pointer_behind(number: Value) -> Value | None:
    """The one whose address it is some way from, if the code shows that."""
    while isinstance(number, Instr) and number.op is ops.ADD:
        number = number.args[0]
    if isinstance(number, Instr) and number.op is ops.BITCAST and _is_raw(number.args[0].type):
        return number.args[0]
    return None


def _stem(function: Function) -> str:
    return function.name.partition(".")[0]


def _is_librarys(function: Function) -> bool:
    return not any(instr.site for instr in function.instrs())


def calls(instr: Instr, name: str) -> bool:
    """Whether it calls that function of the library."""
    return instr.op is ops.CALL and _stem(instr.attr) == name and _is_librarys(instr.attr)


def _overall(fact: Fact) -> Turn:
    return max([fact.turn, *(_overall(part) for _, part in fact.parts)])


def _has_users_object(held: Type) -> bool:
    classes = (member.cls for member in held.members if isinstance(member, Instance))
    return any(not (is_builtin(cls) or is_stand_in(cls)) for cls in classes)


def _collect(
    frame: Frame, caller: Site | None, within: bool, is_singled: bool, seen: set[object]
) -> Iterator[Access]:
    context = frame.context
    skipped, chosen = frame.shape.skipped(frame.fact), frame.shape.singled_out(frame.fact)
    for block in context.function.blocks:
        conditional, singled = within or block in skipped, is_singled or block in chosen
        for instr in block.instrs:
            site = instr.site or caller
            facts = [fact for fact in map(context.fact, instr.args) if fact]
            if len(facts) < len(instr.args):
                continue  # it comes after a call that never returns
            if callee := context.callees.get(instr):
                if (callee, conditional, singled) not in seen:
                    seen.add((callee, conditional, singled))
                    yield from _collect(frame.called(instr), site, conditional, singled, seen)
            elif calls(instr, _ASKS_PYTHON):
                given = UNKNOWN if any(fact.has_shared for fact in facts) else PRIVATE
                yield Access(frame, instr, block, site, given, CONSTANT, conditional, singled)
            elif instr.args and instr.op.effects & (ops.READS | ops.WRITES):
                if instr.op in (ops.KEEP, ops.RAISE, ops.CALL):
                    continue
                index = facts[1] if instr.op in _INDEXED else CONSTANT
                if facts[0].is_shared or instr.op is ops.CALL_C:
                    yield Access(frame, instr, block, site, facts[0], index, conditional, singled)
                if instr.op is ops.COPY_ITEMS and facts[2].is_shared:
                    read = Instr(ops.GET_ITEM, instr.type, instr.args[2:4])
                    yield Access(frame, read, block, site, facts[2], PRIVATE, conditional, singled)


_INDEXED = (ops.GET_ITEM, ops.SET_ITEM, ops.COPY_ITEMS, ops.CLEAR_ITEMS)
