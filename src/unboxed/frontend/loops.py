"""Loops, comprehensions and yields.

A built-in sequence is walked with a cursor, through `__start__`, `__more__`, `__item__` and
`__advance__`, which allocates nothing and leaves a plain counted loop. Anything else is made into
an iterator, whose `__step__` gives an item or DONE.
"""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property

from unboxed.frontend.expressions import Expressions
from unboxed.frontend.flow import UNBOUND, Join, Scope, Unreachable, attempt, settled
from unboxed.frontend.lookup import is_builtin, lookup
from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Edge, Value, integer, static
from unboxed.syntax.liveness import Liveness, liveness_of
from unboxed.syntax.source import names_bound_by, walk_scope
from unboxed.types import DONE, NONE, Instance, Scalar, Type, widen

Action = Callable[[], object]

# How many items a list comprehension has room for at the start. It may raise long before its end.
_MOST_ROOM, _ROOM_IF_UNSURE = 1 << 20, 8


class Unrolled:
    """The class of `unroll(items)`, whose loop is translated once for each item."""


class Cursor:
    """The class of a cursor that is tagged with the kind of sequence that it walks."""


def has_cursor(held: Type) -> bool:
    own = lookup(held.cls, "__iter__")
    return lookup(held.cls, "__more__") is not None and (own is None or is_builtin(own.owner))


class Loops(Expressions):
    @abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def statements(self, body: list[ast.stmt]) -> None: ...

    @cached_property
    def liveness(self) -> Liveness:
        return liveness_of(self.source)

    @cached_property
    def _visits(self) -> Counter[ast.AST]:
        return Counter()

    def _While(self, node: ast.While) -> None:
        def enter(exhausted: Join) -> None:
            proceed = Join(self)
            self.condition(node.test, proceed, exhausted)
            proceed.finish()

        self._statement_loop(
            node, lambda body, broken: self._loop(node, enter, body, lambda: None, broken)
        )

    def _For(self, node: ast.For) -> None:
        self.for_statement(node, self.iterable(node.iter))

    def for_statement(self, node: ast.For, iterable: Value) -> None:
        def run(body: Action, broken: Join) -> Join:
            return self.each(
                node, iterable, lambda item: (self.assign(node.target, item), body()), broken
            )

        self._statement_loop(node, run)

    def _statement_loop(
        self, node: ast.For | ast.While, run: Callable[[Action, Join], Join]
    ) -> None:
        broken = Join(self)
        exhausted = run(lambda: self.statements(node.body), broken)
        with attempt():
            exhausted.finish(self.liveness.at_head[node])
            self.statements(node.orelse)
            broken.arrive()
        broken.finish(self.liveness.after[node])

    def each(
        self,
        node: ast.AST,
        iterable: Value,
        body: Callable[[Value], object],
        broken: Join | None = None,
    ) -> Join:
        """Translate a loop over `iterable`, and give the join where it has run out."""
        if iterable.type.cls is Unrolled:
            exhausted = Join(self)
            with attempt():
                for item in self.parts(self.extract(iterable, "items")):
                    self._turn(node, lambda: body(item), broken)  # noqa: B023
                exhausted.arrive()
            return exhausted
        if not all(map(has_cursor, iterable.type.members)):
            iterable = self.helper("iterable_now", iterable)
        if all(map(has_cursor, iterable.type.members)):
            return self._cursor_loop(node, iterable, body, broken)
        iterator = self.call(static(iter), [iterable])
        items: list[Value] = []

        def enter(exhausted: Join) -> None:
            def finish(_: Value) -> Value:
                exhausted.arrive()
                raise Unreachable

            items.append(
                self.partition(self.helper("step", iterator), DONE.__ne__, lambda v: v, finish)
            )

        return self._loop(node, enter, lambda: body(items.pop()), lambda: None, broken)

    def _cursor_loop(
        self, node: ast.AST, sequence: Value, body: Callable[[Value], object], broken: Join | None
    ) -> Join:
        tagged = len(sequence.type.members) > 1
        cursor = f".{'tagged' if tagged else 'cursor'}{len(self.scopes)}"

        def ask(method: str, *args: Value) -> Value:
            if tagged:
                return self.ask_tagged(sequence, method, *args)
            return self.require_special(sequence, method, "'{}' object is not iterable", *args)

        def enter(exhausted: Join) -> None:
            proceed = Join(self)
            self.branch(ask("__more__", self.env[cursor]), proceed.arrive, exhausted.arrive)
            proceed.finish()

        def advance() -> None:
            self.bind(cursor, ask("__advance__", self.env[cursor]))

        self.bind(cursor, ask("__start__"))
        exhausted = self._loop(
            node, enter, lambda: body(ask("__item__", self.env[cursor])), advance, broken, cursor
        )
        for join in filter(None, (exhausted, broken)):
            join.forget({cursor})
        return exhausted

    def ask_tagged(self, sequence: Value, method: str, cursor: Value | None = None) -> Value:
        """Call a cursor's method. Each member of a union is given only a cursor that it made."""

        def ask(one: Value) -> Value:
            tag, args = static(repr(one.type.key)), []
            if cursor is not None:
                own = [m for m in cursor.type.members if m.key == (Cursor, tag.type)]
                if not own:
                    self.stop(ops.UNREACHABLE)
                args = [self.extract(self.narrow(cursor, own[0]), "at")]
            answer = self.require_special(one, method, "'{}' object is not iterable", *args)
            if method in ("__start__", "__advance__"):
                return self.make_record(Cursor, _owner_static=tag, at=answer)
            return answer

        return self.split(sequence, ask)

    def _turn(self, node: ast.AST, body: Action, broken: Join | None) -> None:
        continued = Join(self)
        self.scopes.append(Scope(broken=broken, continued=continued))
        with attempt():
            body()
            continued.arrive()
        self.scopes.pop()
        if isinstance(node, ast.comprehension):
            continued.forget(_targets([node]))
        continued.finish(self.liveness.at_head.get(node))

    def _loop(
        self,
        node: ast.AST,
        enter: Callable[[Join], None],
        body: Action,
        advance: Action,
        broken: Join | None,
        *cursor: str,
    ) -> Join:
        exhausted = Join(self)

        def turn() -> None:
            enter(exhausted)
            self._turn(node, body, broken)
            advance()

        peeled = node in self.owner.peeled
        self._visits[node] += 1
        names = [*cursor, *self._carried(node)]
        variables = [
            self.owner.variable((node, self._visits[node], peeled, name)) for name in names
        ]
        with attempt():
            if peeled:
                turn()
            header = self.new_block()
            if self.source.is_generator or any(
                name in s.live for s in self.scopes for name in names
            ):
                header.handler = None  # the handler must see each turn's values
            self.jump(header, [self.env.get(name, UNBOUND) for name in names])
            self.block, self.env = header, dict(self.env)
            for name, variable in zip(names, variables, strict=True):
                widen(variable, self.env.get(name, UNBOUND).type)
                self.env[name] = settled(header.add_param(variable.type))
            self.keep_protected()
            turn()
            again = [self.env.get(name, UNBOUND) for name in names]
            self.jump(header, again)
            for variable, param, value in zip(variables, header.params, again, strict=True):
                widen(variable, value.type)
                self.owner.stale |= variable.type != param.type
                if not peeled and _settles(variable.type, value.type) and not _nests_loops(node):
                    self.owner.peeled.add(node)
                    self.owner.stale = True
        return exhausted

    def _carried(self, node: ast.AST) -> list[str]:
        """The variables that one turn of a loop may hand to the next."""
        live: Collection[str] | None = self.liveness.at_head.get(node)
        if live is None:  # a comprehension, where only `:=` outlives a turn
            bound = {n.target.id for n in walk_scope(self.node) if isinstance(n, ast.NamedExpr)}
        else:
            bound = {
                name for inner in walk_scope(node) for name in names_bound_by(inner) if name in live
            }
        return sorted(bound & self.source.locals - self.source.cells)

    def _ListComp(self, node: ast.ListComp) -> Value:
        first, *others = node.generators
        iterable = self._open(node.generators)
        most = _ROOM_IF_UNSURE if first.ifs or others else _MOST_ROOM
        result = self.helper("list_with_room", self.helper("expected", iterable, integer(most)))

        def add() -> None:
            self.call_method(result, "append", [self.expression(node.elt)])

        self._comprehension(node.generators, add, iterable)
        return result

    def _SetComp(self, node: ast.SetComp) -> Value:
        result = self.call(static(set), [])
        self._comprehension(
            node.generators, lambda: self.call_method(result, "add", [self.expression(node.elt)])
        )
        return result

    def _DictComp(self, node: ast.DictComp) -> Value:
        result = self.call(static(dict), [])

        def add() -> None:
            self.call_method(
                result, "__setitem__", [self.expression(node.key), self.expression(node.value)]
            )

        self._comprehension(node.generators, add)
        return result

    def _open(self, clauses: list[ast.comprehension]) -> Value:
        """Start a comprehension, and give what its first clause walks."""
        for name in sorted(_targets(clauses) & self.source.cells):
            self.new_cell(name)
        return self.iterable(clauses[0].iter)

    def _comprehension(
        self, clauses: list[ast.comprehension], add: Action, opened: Value | None = None
    ) -> None:
        def clause(at: int, iterable: Value) -> None:
            def body(item: Value) -> None:
                self.assign(clauses[at].target, item)
                skipped = self.scopes[-1].continued
                assert skipped is not None
                for test in clauses[at].ifs:
                    kept = Join(self)
                    self.condition(test, kept, skipped)
                    kept.finish()
                if at + 1 < len(clauses):
                    clause(at + 1, self.iterable(clauses[at + 1].iter))
                else:
                    add()

            self.each(clauses[at], iterable, body).finish()

        clause(0, opened or self._open(clauses))

    def _Yield(self, node: ast.Yield) -> Value:
        self.suspend(self.expression(node.value) if node.value else NOTHING)
        self.raise_thrown()
        return self.get_field(self.function.params[0], "_sent")

    def _YieldFrom(self, node: ast.YieldFrom) -> Value:
        inner = self.helper("delegate_to", self.expression(node.value))

        def forward(item: Value) -> None:
            self.suspend(item)
            self.split(inner, lambda one: self.helper("forward_sent", self.function.params[0], one))

        self.each(node, inner, forward).finish()
        return self.helper("returned_by", inner)

    def raise_thrown(self) -> None:
        """Raise what `throw` has left in this generator, in a program that ever does that."""
        if self._is_ever_given("_thrown"):
            self.helper("raise_thrown", self.function.params[0])

    def _is_ever_given(self, name: str) -> bool:
        generator = self.function.params[0].type
        assert isinstance(generator, Instance)
        return self.read(generator.field(name)) != NONE

    def suspend(self, value: Value) -> None:
        widen(self.owner.result, value.type)
        for name in ("_sent", "_thrown"):  # each is for one resumption, which may have been refused
            if self._is_ever_given(name):
                self.set_field(self.function.params[0], name, NOTHING)
        resumed = self.new_block()
        resumed.handler = None  # resuming does not pass through the `try` that was open
        self.end(ops.YIELD, value, edges=(Edge(resumed),))
        self.block = resumed
        self.keep_protected()


def _targets(clauses: list[ast.comprehension]) -> set[str]:
    return {name for c in clauses for node in ast.walk(c.target) for name in names_bound_by(node)}


def _settles(carried: Type, again: Type) -> bool:
    """Whether a variable starts as one kind of number and is another from the second turn on."""
    return isinstance(again, Scalar) and sum(isinstance(m, Scalar) for m in carried.members) > 1


def _nests_loops(node: ast.AST) -> bool:
    return any(isinstance(n, ast.For | ast.While) and n is not node for n in walk_scope(node))
