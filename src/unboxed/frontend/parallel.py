"""Loops and comprehensions over a `prange`.

The body becomes a function that runs one share of the turns and returns what they add up to. The
library calls it for each share, and the results are folded here, in order. The shares depend only
on the length of the range, so the answer does not depend on who runs them. All of this is right
as it stands, on one thread; `passes.parallel` hands the shares to several.
"""

from __future__ import annotations

import ast
import builtins
from abc import abstractmethod
from collections.abc import Collection
from functools import partial

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.flow import UNBOUND, Join
from unboxed.frontend.isolation import isolate
from unboxed.frontend.loops import Action, Loops
from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Const, Fault, Value, boolean, static
from unboxed.syntax import turns
from unboxed.syntax.source import walk_scope
from unboxed.syntax.turns import Body, Reduction, assigned_in, body_of, last_of
from unboxed.types import BOOL, INT, NONE, STR, UNSET, Record, Static, Type, Union

#: Starts the remark on a `prange` that has to run on one thread.
ON_ONE_THREAD = "`prange` runs on one thread: "

# Folding twice with the same value changes nothing, so each share can start from the old total.
_IDEMPOTENT = {
    "builtins": ("min", "max"),
    "math": ("gcd", "lcm"),
    "numpy": ("minimum", "maximum", "fmin", "fmax"),
}
_CONSUMERS = ("sum", "min", "max", "list", "tuple", "set", "frozenset", "dict", "sorted")
_REDUCTIONS = (
    "give the variable a value in each turn before reading it, or only fold into it with one of "
    "`+ * & | ^`, `min` and `max`, or use `range`."
)
_NAN_FIRST = (
    "in `prange`, a NaN was given to `min` or `max` before the total. Put the total first, as in "
    "`t = max(t, x)`."
)


class Stale:
    """What a private variable holds as a turn begins, if it had a value before the loop."""


class Unassigned:
    """What it holds if it had none, which makes it likely that no turn will read this."""


_EMPTY = frozenset([Static(Stale), Static(Unassigned)])


def _has_value(held: Type) -> bool:
    return held != UNSET and held not in _EMPTY


class Parallel(Loops):
    def load(self, name: str) -> Value:
        value = super().load(name)
        if not isinstance(value.type, Static | Union) or _EMPTY.isdisjoint(value.type.members):
            return value
        problem = f"this turn of `prange` reads what another turn left in `{name}`"
        if Static(Stale) in value.type.members or not any(map(_has_value, value.type.members)):
            raise CompileError(f"{problem}, which is a race", _REDUCTIONS)
        fail = partial(self.stop, ops.FAIL, attr=Fault(RuntimeError, problem, fatal=True))
        value = self.partition(value, _has_value, lambda known: known, lambda _: fail())
        self.refine(name, value)
        return value

    def for_statement(self, node: ast.For, iterable: Value) -> None:
        if not self._is_parallel(iterable) or not self._can_be_shared(node, iterable):
            super().for_statement(node, iterable)
            return
        body = body_of(self.source, node, self.liveness.at_head[node])
        for reduction in body.reductions.values():
            self._check_function(reduction)
        totals = self.pack([self.load(name) for name in body.reductions])
        parts = self._run_shares(body, iterable, self.helper("most_shares", totals))

        def fold(_: object, broken: Join) -> Join:
            if assigned_in(node.target) & self.liveness.at_head[node] - set(body.kept):
                last = partial(self.helper, "last_item", iterable)
                self._when(self.truth(iterable), lambda: self.assign(node.target, last()))
            return self.each(node, parts, partial(self._fold, body), broken)

        self._statement_loop(node, fold)

    def _is_parallel(self, span: Value) -> bool:
        """To the library's own loops, as in `list(prange(n))`, the user's `prange` is a range."""
        if not isinstance(span.type, Record) or "_parallel_static" not in span.type.names:
            return False
        return not self.source.is_library or self.known(self.extract(span, "_library_static"))

    def _can_be_shared(self, node: ast.For, span: Value) -> bool:
        inside = [inner for part in (node.target, *node.body) for inner in walk_scope(part)]
        if any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in inside):
            return self._on_one_thread("it yields")
        for statement in turns.ways_out(node.body):
            with self.at(statement):
                raise CompileError(
                    f"`{type(statement).__name__.lower()}` cannot leave a `prange` loop, whose "
                    "later turns may have run already",
                    "use `range`, or record the turn with `first = min(first, i)`.",
                )
        is_unit = self.known(self.extract(span, "_unit_static")) != 0
        if is_unit and (neighbour := turns.neighbour_read(node)):
            with self.at(neighbour):
                raise CompileError(
                    "another turn of `prange` assigns this item too, which is a race",
                    "write the results to a second array or list, or use `range`.",
                )
        assigned = set().union(*map(assigned_in, (node.target, *node.body)))
        if not isinstance(node.target, ast.Name) or node.target.id not in self.source.locals:
            return self._on_one_thread("its target is not a local variable")
        if names := sorted(assigned & self.source.cells & self.source.locals):
            return self._on_one_thread(f"a closure shares `{names[0]}`")
        if names := sorted(assigned & self._read_after_errors(node)):
            return self._on_one_thread(f"`{names[0]}` is wanted after an exception")
        return True

    def _on_one_thread(self, why: str) -> bool:
        if self.site and (self.site, ON_ONE_THREAD + why) not in self.function.remarks:
            self.function.remarks.append((self.site, ON_ONE_THREAD + why))
        return False

    def _read_after_errors(self, loop: ast.For) -> set[str]:
        names: set[str] = set()
        for node in (inner for part in self.source.body for inner in walk_scope(part)):
            if isinstance(node, ast.Try | ast.With) and loop in ast.walk(node):
                handlers = getattr(node, "handlers", [])
                for part in (*handlers, *getattr(node, "finalbody", [])):
                    named = {inner.id for inner in ast.walk(part) if isinstance(inner, ast.Name)}
                    names |= named - {getattr(part, "name", None)}
                leave = (isinstance(h.body[-1], ast.Raise | ast.Return) for h in handlers)
                if isinstance(node, ast.With) or not all(leave):
                    names |= self.liveness.after.get(node, frozenset())
        return names

    def _check_function(self, reduction: Reduction) -> None:
        if reduction.call is None:
            return
        with self.at(reduction.call):
            function = getattr(self.expression(reduction.call.func).type, "value", None)
            is_ufunc = type(function).__name__ == "ufunc"
            module = "numpy" if is_ufunc else getattr(function, "__module__", "")
            if getattr(function, "__name__", "") not in _IDEMPOTENT.get(module, ()):
                raise CompileError(
                    "each turn of `prange` needs what the last one made here, which is a race",
                    _REDUCTIONS,
                )

    def _run_shares(self, body: Body, span: Value, most: Value) -> Value:
        """A sequence of what `body` returns for each share of `span`."""
        isolate(self.program)
        before = (self.env.get(name, UNBOUND).type.members for name in body.private)
        emptied = [Stale if any(map(_has_value, held)) else Unassigned for held in before]
        inputs = [*map(self._input, body.parameters[1:]), *map(static, emptied)]
        site, self.site = self.site, None  # the body supplies this function's line in a traceback
        try:
            return self.helper("run_shares", static(body), span, self.pack(inputs), most)
        finally:
            self.site = site

    def _input(self, name: str) -> Value:
        value = self.env.get(name, UNBOUND)
        if all(map(_has_value, value.type.members)):
            value = self.load(name)
        is_constant = isinstance(value, Const) and value.type in (INT, BOOL, STR)
        return static(self.known(value)) if is_constant else value

    def _when(self, condition: Value, action: Action) -> None:
        self.choose(condition, lambda: (action(), NOTHING)[1], lambda: NOTHING)

    def _copy_if_assigned(self, value: Value, name: str) -> None:
        def copy(known: Value) -> Value:
            self.bind(name, known)
            return NOTHING

        self.partition(value, _has_value, copy, lambda _: NOTHING)

    def _fold(self, body: Body, part: Value) -> None:
        results = dict(zip([*body.reductions, *body.kept], self.parts(part), strict=True))

        def keep_last(names: Collection[str]) -> None:
            for name in (name for name in body.kept if name in names):
                self._copy_if_assigned(results[name], name)

        def take_record(name: str) -> None:
            self.bind(name, results[name])
            keep_last(body.reductions[name].companions)

        for name, reduction in body.reductions.items():
            total, more, how = self.load(name), results[name], reduction.how
            if reduction.call:
                args = [total, more] if reduction.form == "left" else [more, total]
                function = self.expression(reduction.call.func)
                self.bind(name, self.call(function, args, self._keywords(reduction.call)))
            elif how in ("lt", "le", "gt", "ge"):
                self._when(self.truth(self.binary(how, more, total)), partial(take_record, name))
            else:
                in_place = boolean(reduction.form == "in place")
                self.bind(name, self.helper("fold_part", Const(STR, how), in_place, total, more))
        keep_last(set(body.kept).difference(*(r.companions for r in body.reductions.values())))

    @property
    def _body(self) -> Body:
        assert isinstance(self.source, Body)
        return self.source

    def _BeginShare(self, node: turns.BeginShare) -> None:
        for name, reduction in self._body.reductions.items():
            known = Const(STR, reduction.how), Const(STR, reduction.form)
            self.bind(name, self.helper("start_part", *known, self.load(name)))

    def _BeginTurn(self, node: turns.BeginTurn) -> None:
        body = self._body
        self._note_last([name for name in body.kept if name in body.private])
        emptied = self.owner.arguments[len(body.parameters) :]
        for name, empty in zip(body.private, emptied, strict=True):
            assert isinstance(empty, Static)
            self.bind(name, static(empty.value))

    def _note_last(self, names: list[str]) -> None:
        def note(name: str, value: Value) -> Value:
            self.refine(name, value)
            self.bind(last_of(name), self.load(name))
            return NOTHING

        for name in names:
            self.partition(
                self.env.get(name, UNBOUND), _has_value, partial(note, name), lambda _: NOTHING
            )

    def _EndShare(self, node: turns.EndShare) -> None:
        body = self._body
        self._note_last(body.kept)
        last = [self.env.get(last_of(name), UNBOUND) for name in body.kept]
        self._return(self.pack([*map(self.load, body.reductions), *last]))

    @abstractmethod
    def _return(self, value: Value) -> None: ...

    def _ListComp(self, node: ast.ListComp) -> Value:
        return self._in_parts(node, "join_lists") or super()._ListComp(node)

    def _SetComp(self, node: ast.SetComp) -> Value:
        return self._in_parts(node, "join_sets") or super()._SetComp(node)

    def _DictComp(self, node: ast.DictComp) -> Value:
        return self._in_parts(node, "join_dicts") or super()._DictComp(node)

    def _in_parts(self, node: turns.Comprehension, joiner: str) -> Value | None:
        if not self._starts_in_parallel(node) or assigned_in(node) & self.source.cells:
            return None
        span = self.iterable(node.generators[0].iter)
        most = self.helper("most_shares", self.pack([]))
        parts = self._run_shares(body_of(self.source, node, frozenset()), span, most)
        return self.helper(joiner, parts)

    def _Call(self, node: ast.Call) -> Value:
        match node:
            case ast.Call(func=ast.Name(id=name), args=[ast.GeneratorExp() as items, *others]) if (
                name in _CONSUMERS
                and len(others) <= (name == "sum")
                and self._starts_in_parallel(items)
                and (consumer := self.expression(node.func)).type == Static(vars(builtins)[name])
            ):
                isolate(self.program)
                span = self.iterable(items.generators[0].iter)
                closure = self.make_closure(self.source.children[items], {})
                rest, keywords = self._elements(others), self._keywords(node)
                gather = {"sum": "sum", "min": "extreme", "max": "extreme"}.get(name, "items")
                helper = static(registry.HELPERS[f"parallel_{gather}"])
                return self.call(helper, [consumer, closure, span, *rest], keywords)
        result = super()._Call(node)
        if self._restarts_at_nan(node):
            fault = Fault(RuntimeError, _NAN_FIRST, fatal=True)
            self.emit(ops.CHECK, NONE, self.helper("is_ordered", result), attr=fault)
        return result

    def _restarts_at_nan(self, node: ast.Call) -> bool:
        """After a NaN, `t = max(x, t)` forgets all that came before, which shares cannot do."""
        match self.source, node:
            case Body(reductions=totals), ast.Call(args=[_, *_, ast.Name(id=name)]):
                is_total = name in totals and totals[name].call is not None
                return is_total and self.expression(node.func).type in (Static(min), Static(max))
        return False

    def _starts_in_parallel(self, node: turns.Comprehension | ast.GeneratorExp) -> bool:
        """Whether the first clause names `prange`. Finding out has no effect on the program."""
        match node.generators[0].iter:
            case ast.Call(func=ast.Name(id=name) as callee):
                pass
            case ast.Call(func=ast.Attribute(ast.Name(id=name), "prange") as callee):
                pass
            case _:
                return False
        if self.source.is_library or name in self.source.cells:
            return False
        if name in self.env and not isinstance(self.env[name].type, Static):
            return False
        function = getattr(self.expression(callee).type, "value", None)
        return registry.replacement_for(function) is registry.HELPERS["parallel_range"] and not any(
            isinstance(inner, ast.NamedExpr) for inner in ast.walk(node)
        )
