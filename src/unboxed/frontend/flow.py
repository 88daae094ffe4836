"""Control flow while translating: variables, joins, narrowing, unreachable code and handlers."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from unboxed.errors import CompileError
from unboxed.frontend.program import Program, Specialisation
from unboxed.ir import ops
from unboxed.ir.builder import Builder
from unboxed.ir.nodes import NOTHING, Block, Const, Edge, Fault, Site, Value, is_same, static
from unboxed.ir.ops import Op
from unboxed.types import (
    BOOL,
    INT,
    NEVER,
    STR,
    Instance,
    Marker,
    Static,
    Type,
    Union,
    Variable,
    join,
    union_of,
    widen,
)
from unboxed.types.model import serials

# Never changed in place, so that keeping a copy is free. A name that is missing is unbound.
Environment = dict[str, Value]

UNBOUND = static(Marker.UNSET)


class Unreachable(Exception):
    """The current path has ended, so whatever would follow on it is not compiled."""


_ATTEMPT = contextlib.suppress(Unreachable)


def attempt() -> contextlib.suppress:
    """Translate one path, and carry on with the others if it ends."""
    return _ATTEMPT


@dataclass
class Scope:
    """A construct that `return`, `break` or an exception may leave."""

    #: For a `try`: where its exceptions go, and the variables that are wanted there.
    caught: Join | None = None
    live: Collection[str] = ()
    #: For a `finally` or a `with`: translates what must run on the way out.
    on_exit: Callable[[], object] | None = None
    #: The exception that is being handled while that runs.
    handling: Value | None = None
    #: For a loop.
    broken: Join | None = None
    continued: Join | None = None


@dataclass
class Join:
    """A point where paths meet. Variables that differ between them become block parameters."""

    flow: Flow
    arrivals: list[tuple[Block, Environment, Value]] = field(default_factory=list)

    def arrive(self, value: Value = NOTHING) -> None:
        self.arrivals.append((self.flow.block, self.flow.env, value))

    def forget(self, names: Collection[str]) -> None:
        self.arrivals = [
            (block, {name: env[name] for name in env if name not in names}, value)
            for block, env, value in self.arrivals
        ]

    def finish(self, live: Collection[str] | None = None) -> Value:
        """Continue from here, with the joined value. Variables that are not `live` are dropped."""
        flow = self.flow
        if not self.arrivals:
            raise Unreachable
        flow.block, flow.env, value = self.arrivals[0]
        if len(self.arrivals) > 1:
            value = self._merge(live)
        flow.keep_protected()
        return value

    def _merge(self, live: Collection[str] | None) -> Value:
        flow = self.flow
        blocks, envs, values = zip(*self.arrivals, strict=True)
        merged = flow.new_block()
        if flow.source.is_generator or any(block.handler is not merged.handler for block in blocks):
            merged.handler = None
        edges = [Edge(merged) for _ in blocks]
        for block, edge in zip(blocks, edges, strict=True):
            flow.block = block
            flow.end(ops.JUMP, edges=(edge,))
        flow.block = merged

        def meet(name: str, incoming: tuple[Value, ...]) -> Value:
            if all(is_same(value, incoming[0]) for value in incoming):
                return incoming[0]
            joined = flow.join_types(name, (value.type for value in incoming))
            origin = flow.origins.get(incoming[0], incoming[0])
            if all(flow.origins.get(value, value) is origin for value in incoming):
                return flow.narrow(origin, joined)
            for edge, value in zip(edges, incoming, strict=True):
                edge.args.append(value)
            return merged.add_param(joined)

        if any(env is not envs[0] for env in envs):
            names = dict.fromkeys(name for env in envs for name in env)
            flow.env = {
                name: meet(name, tuple(env.get(name, UNBOUND) for env in envs))
                for name in names
                if live is None or name in live or name.startswith(".")
            }
        return meet("", values)


def settled(value: Value) -> Value:
    """A value of a static type is a constant; a static number or string is an ordinary one."""
    if not isinstance(value.type, Static):
        return value
    known = value.type.value
    return Const({int: INT, bool: BOOL, str: STR}.get(type(known), value.type), known)


class _At:
    """A class, since every node is entered through one, and a generator is three times as slow."""

    __slots__ = ("_flow", "_node", "_outer")

    def __init__(self, flow: Flow, node: ast.AST) -> None:
        self._flow, self._node, self._outer = flow, node, (flow.node, flow.site)

    def __enter__(self) -> None:
        flow, source = self._flow, self._flow.source
        flow.node = self._node
        if not source.is_library:
            flow.site = Site(source.file.name, getattr(self._node, "lineno", 0), source.name)

    def __exit__(self, cls: object, error: BaseException | None, traceback: object) -> None:
        flow = self._flow
        flow.node, flow.site = self._outer
        if isinstance(error, CompileError):
            flow.owner.errors.append((error, self._node))
            flow.cuts += 1
            raise Unreachable from None


class Flow(Builder):
    def __init__(self, program: Program, owner: Specialisation) -> None:
        owner.function.blocks = [Block()]
        super().__init__(owner.function, owner.function.entry)
        self.program = program
        self.owner = owner
        self.source = owner.source
        self.node: ast.AST = owner.source.node
        self.env: Environment = {}
        self.scopes: list[Scope] = []
        #: For each narrowed value, the one that it was narrowed from.
        self.origins: dict[Value, Value] = {}
        #: The instances that this function, or a library function that it calls, has made.
        self.made: list[Instance] = []
        #: Whether anything translated so far depends on a variable that may still widen.
        self.provisional = False
        #: How many paths a refusal has ended, or the lack of a value that a refusal caused.
        self.cuts = 0
        self._protects: dict[Block | None, Scope | None] = {None: None}

    def at(self, node: ast.AST) -> _At:
        """Attribute instructions and refusals to `node`. A refusal ends only the current path."""
        return _At(self, node)

    def emit(self, op: Op, type_: Type, *args: Value, attr: Any = None) -> Value:
        value = super().emit(op, type_, *args, attr=attr)
        if type_ is NEVER:
            self.stop(ops.UNREACHABLE)
        return settled(value) if isinstance(value.type, Static) else value

    def stop(self, op: Op, *args: Value, attr: Any = None) -> NoReturn:
        self.end(op, *args, attr=attr)
        raise Unreachable

    def fail(self, cls: type[BaseException], message: str) -> NoReturn:
        """CPython raises here, so we do too."""
        self.stop(ops.FAIL, attr=Fault(cls, message))

    def read(self, variable: Variable) -> Type:
        self.provisional |= not variable.sealed
        return variable.read(self.owner)

    def is_noted(self, fact: str) -> bool:
        """Whether anything in the program has been gathered under this name."""
        found, watched = self.program.gathering(fact)
        self.read(watched)
        return bool(found)

    def instance_here(self, key: Hashable, make: Callable[[], Instance]) -> Instance:
        """The type of the objects that the current expression allocates."""
        self.provisional = True
        if (self.node, key) not in self.owner.instances:
            self.owner.instances[self.node, key] = make()
        self.made.append(self.owner.instances[self.node, key])
        return self.made[-1]

    def join_types(self, name: str, types: Iterable[Type]) -> Type:
        before = next(serials)
        joined: Type = NEVER
        for found in types:
            joined = join(joined, found)
        if next(serials) == before + 1:
            return joined
        # The join made a new tuple type, which must be the same one in the next translation.
        variable = self.owner.variable((self.node, name))
        widen(variable, joined)
        return variable.type

    def bind(self, name: str, value: Value) -> None:
        self.env = {**self.env, name: value}
        if (scope := self._try()) and name in scope.live:
            self.protect()

    def _try(self) -> Scope | None:
        for scope in reversed(self.scopes):
            if scope.caught:
                return scope
        return None

    def protect(self) -> None:
        """Start a block whose handler sees the variables as they are now."""
        scope = self._try()
        body = self.new_block()
        if scope is None or scope.caught is None:
            body.handler = None
            self.jump(body)
        else:
            body.handler = pad = self.new_block()
            pad.handler = None
            self.end(ops.TRY, edges=(Edge(body), Edge(pad)))
            scope.caught.arrivals.append((pad, self.env, NOTHING))
            self._protects[pad] = scope
        self.block = body

    def keep_protected(self) -> None:
        if self._protects[self.block.handler] is not self._try():
            self.protect()

    def branch(self, condition: Value, yes: Callable[[], object], no: Callable[[], object]) -> None:
        """Translate both ways that `condition` can go. Each must end its path, or join another."""
        if isinstance(condition, Const):
            with attempt():
                (yes if condition.value else no)()
            return
        env = self.env
        for block, path in zip(self.fork(condition), (yes, no), strict=True):
            self.block, self.env = block, env
            with attempt():
                path()

    def choose(self, condition: Value, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        done = Join(self)
        self.branch(condition, lambda: done.arrive(yes()), lambda: done.arrive(no()))
        return done.finish()

    def narrow(self, value: Value, narrower: Type) -> Value:
        result = self.convert(value, narrower)
        if result is not value:
            self.origins[result] = self.origins.get(value, value)
        return result

    def holds(self, value: Value, members: Iterable[Type]) -> Value:
        return self.emit(ops.IS, BOOL, value, attr=union_of(members))

    def partition(
        self,
        value: Value,
        test: Callable[[Type], bool],
        yes: Callable[[Value], Value],
        no: Callable[[Value], Value],
    ) -> Value:
        """Narrow a value to the members that pass `test`, and to those that do not."""
        if not isinstance(value.type, Union):
            return (yes if test(value.type) else no)(value)
        passing = [member for member in value.type.members if test(member)]
        failing = [member for member in value.type.members if member not in passing]
        if not passing or not failing:
            return (yes if passing else no)(value)
        return self.choose(
            self.holds(value, passing),
            lambda: yes(self.narrow(value, union_of(passing))),
            lambda: no(self.narrow(value, union_of(failing))),
        )

    def split(self, value: Value, each: Callable[[Value], Value]) -> Value:
        """Translate `each` once for every member of the value's type."""
        if not isinstance(value.type, Union):
            return each(value)
        *leading, last = value.type.members
        done, env = Join(self), self.env
        for member in leading:
            self.block, rest = self.fork(self.holds(value, [member]))
            with attempt():
                done.arrive(each(self.narrow(value, member)))
            self.block, self.env = rest, env
        with attempt():
            done.arrive(each(self.narrow(value, last)))
        return done.finish()

    def split_all(self, values: list[Value], each: Callable[..., Value]) -> Value:
        for at, value in enumerate(values):
            if isinstance(value.type, Union) and value.type.members:
                before, after = values[:at], values[at + 1 :]
                return self.split(value, lambda one: self.split_all([*before, one, *after], each))  # noqa: B023
        return each(*values)
