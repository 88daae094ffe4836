"""What the turns of a parallel loop do with their function's variables.

A variable that the body assigns is a *reduction* if the body only ever folds more into it. Any
other is *private*: each turn must assign it before reading it.
"""

from __future__ import annotations

import ast
import copy
import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from unboxed.syntax.source import Source, names_bound_by, walk_scope

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp

#: The parameter that a body's own share of the range arrives in.
SHARE = ".share"

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "add",
    ast.Mult: "mul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
}
_COMPARISONS: dict[type, str] = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@dataclass(frozen=True)
class Reduction:
    """`how` is an operator's name, "all", "any", "call", or the test that a record passes."""

    how: str
    #: "in place" for `x += a`, "left" for `x = x + a`, "right" for `x = a + x`, or "mixed".
    form: str = "left"
    call: ast.Call | None = None
    #: The variables that are assigned along with each new record.
    companions: tuple[str, ...] = ()


class BeginShare(ast.stmt):
    """Starts each reduction afresh."""


class _Uses(ast.stmt):
    """A statement that lists the variables which it reads and assigns, for liveness to see."""

    _fields = ("names",)

    def __init__(self, names: list[ast.Name]) -> None:
        self.names = names


class BeginTurn(_Uses):
    """Notes what the last turn left in the private variables, and empties them."""


class EndShare(_Uses):
    """Returns the reductions, and the last value of each private variable that is wanted."""


class Body(Source):
    """A loop or a comprehension as a function of its own, which runs one share of the turns.

    Its parameters are the share and the variables that it reads. Only a loop has `reductions`,
    `private` variables, and among those the ones that are `kept` for the code after it.
    """

    def __init__(self, outer: Source, node: ast.For | Comprehension, live: frozenset[str]) -> None:
        vars(self).update(vars(outer), captures=(), cells=outer.cells, known_parameters=[])
        self.outer, self.parent, self.is_generator = outer, None, False
        self.is_comprehension = not isinstance(node, ast.For)
        self.reductions: dict[str, Reduction] = {}
        self.private: list[str] = []
        self.kept: list[str] = []
        inside = copy.copy(node)
        share = ast.copy_location(ast.Name(SHARE, ast.Load()), node)
        if isinstance(inside, ast.For):
            inside.iter, inside.orelse = share, []
            self.body = self._statements(inside, live)
        else:
            first, *others = inside.generators
            inside.generators = [ast.comprehension(first.target, share, first.ifs, 0), *others]
            self.body = [ast.Return(inside)]
        self.body = [ast.copy_location(statement, node) for statement in self.body]
        blank: Any = ast.parse("def body(): pass").body[0]
        blank.body, self.node = self.body, ast.copy_location(blank, node)

        own = assigned_in(inside) & outer.locals - set(self.reductions)
        visible = {*outer.locals, *outer.captures, *outer.cells, *outer.parameters}
        visible |= {outer.name} if outer.calls_itself_by_name else set()
        named = {name.id for name in ast.walk(inside) if isinstance(name, ast.Name)}
        named |= {outer.receiver} if "super" in named else set()
        self.inputs = sorted(named & visible - own - {SHARE})
        self.parameters = [SHARE, *(f".{n}" if n in outer.cells else n for n in self.inputs)]
        self.locals = outer.locals - outer.cells | {SHARE, *map(last_of, self.kept)}

    def _statements(self, loop: ast.For, live: frozenset[str]) -> list[ast.stmt]:
        assigned = set().union(*map(assigned_in, loop.body)) & self.locals
        targets = assigned_in(loop.target)
        self.reductions = _reductions(loop.body, assigned - targets)
        self.private = sorted(assigned - targets - set(self.reductions))
        # The last item of the range is known without asking the turns.
        self.kept = sorted(assigned & live - set(self.reductions))
        carried = [*self.kept, *map(last_of, self.kept)]
        begin = BeginTurn(names=[*_names(carried, ast.Load()), *_names(carried, ast.Store())])
        loop.body = [ast.copy_location(begin, loop), *loop.body]
        return [
            BeginShare(),
            loop,
            EndShare(names=_names([*self.reductions, *carried], ast.Load())),
        ]

    @property
    def qualname(self) -> str:
        return f"{self.outer.qualname}.<prange>"

    @property
    def receiver(self) -> str:
        return self.outer.receiver


body_of = functools.lru_cache(maxsize=1024)(Body)


def last_of(name: str) -> str:
    return f"{name}.last"


def assigned_in(node: ast.AST) -> set[str]:
    return {name for inner in walk_scope(node) for name in names_bound_by(inner)}


def _names(names: list[str], context: ast.expr_context) -> list[ast.Name]:
    return [ast.Name(name, context) for name in names]


def ways_out(statements: list[ast.stmt], breaks: bool = True) -> Iterator[ast.stmt]:
    """Each `return` and `break` that would leave a loop with this body."""
    for node in statements:
        if isinstance(node, ast.Return) or (breaks and isinstance(node, ast.Break)):
            yield node
        elif not isinstance(node, ast.FunctionDef):
            for part in [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
                is_loop = isinstance(part, ast.For | ast.While)
                yield from ways_out(getattr(part, "body", []), breaks and not is_loop)
                after = [*getattr(part, "orelse", ()), *getattr(part, "finalbody", ())]
                yield from ways_out(after, breaks)


def neighbour_read(loop: ast.For) -> ast.AST | None:
    """Where every turn uses `a[i + 1]` or the like, in a loop whose every turn assigns to `a`."""
    counter = getattr(loop.target, "id", None)
    changing = set().union(*map(assigned_in, loop.body))
    uses: dict[str, list[tuple[int, ast.Subscript]]] = defaultdict(list)
    for statement in loop.body:
        if not isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
            break
        for node in _always_evaluated(statement):
            if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
                shift = _shift(node.slice, counter)
                if shift is not None and changing.isdisjoint((node.value.id, counter)):
                    uses[node.value.id].append((shift, node))
    for found in uses.values():
        written = {shift for shift, node in found if isinstance(node.ctx, ast.Store)}
        for shift, node in found:
            if any(0 < abs(shift - other) <= 2 for other in written):
                return node
    return None


def _always_evaluated(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, ast.IfExp | ast.BoolOp | ast.Lambda | ast.GeneratorExp | Comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _always_evaluated(child)


def _shift(index: ast.expr, counter: str | None) -> int | None:
    match index:
        case ast.Name(id=name) if name == counter:
            return 0
        case ast.BinOp(ast.Name(id=name), ast.Add() | ast.Sub(), ast.Constant(int(by))):
            if name == counter:
                return by if isinstance(index.op, ast.Add) else -by
    return None


def _reductions(body: list[ast.stmt], assigned: set[str]) -> dict[str, Reduction]:
    nodes = [node for statement in body for node in ast.walk(statement)]
    mentions = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    updates: dict[str, list[Reduction]] = defaultdict(list)
    for statement in body:
        for node in walk_scope(statement):
            if found := _update(node):
                name, reduction = found
                mentions[name] -= 1 if isinstance(node, ast.AugAssign) else 2
                mentions.subtract(reduction.companions)
                updates[name].append(reduction)
    reductions = {}
    for name, (first, *others) in sorted(updates.items()):
        if name not in assigned or any(mentions[n] for n in (name, *first.companions)):
            continue
        if first.call and any(assigned & _named(keyword) for keyword in first.call.keywords):
            continue
        if not others:
            reductions[name] = first
        elif all(_kind(other) == _kind(first) for other in others):
            is_uniform = all(other.form == first.form for other in others)
            reductions[name] = first if is_uniform else Reduction(first.how, "mixed", first.call)
    return reductions


def _kind(update: Reduction) -> object:
    call = update.call and [*map(ast.dump, (update.call.func, *update.call.keywords)), update.form]
    return update.how, call, update.companions


def _named(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _is(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _update(node: ast.AST) -> tuple[str, Reduction] | None:
    """The variable that a statement folds something into, if it has one of the known shapes."""
    match node:
        case ast.AugAssign(target=ast.Name(id=name)) if type(node.op) in _OPERATORS:
            return name, Reduction(_OPERATORS[type(node.op)], "in place")
        case ast.Assign(targets=[ast.Name(id=name)]):
            reduction = _folding(name, node.value)
            return (name, reduction) if reduction else None
        case ast.If(orelse=[]):
            return _new_record(node)
    return None


def _folding(name: str, value: ast.expr) -> Reduction | None:
    match value:
        case ast.BinOp() if how := _OPERATORS.get(type(value.op)):
            first: ast.expr = value
            while isinstance(first, ast.BinOp) and _OPERATORS.get(type(first.op)) == how:
                first = first.left
            if _is(first, name):
                return Reduction(how)
            if _is(value.right, name) and not isinstance(value.op, ast.Sub):
                return Reduction(how, "right")
        case ast.BoolOp(values=[left, *_]) if _is(left, name):
            return Reduction("all" if isinstance(value.op, ast.And) else "any")
        case ast.Call(args=[left, *_, right]) if _is(left, name) or _is(right, name):
            return Reduction("call", "left" if _is(left, name) else "right", value)
    return None


def _new_record(node: ast.If) -> tuple[str, Reduction] | None:
    """For `if score > best: best = score`, which may assign other variables too."""
    test = node.test
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        test = test.values[-1]
    if not isinstance(test, ast.Compare) or len(test.ops) > 1:
        return None
    assigned: dict[str, str] = {}
    for statement in node.body:
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                pass
            case ast.Assign(targets=[target]):
                targets, values = [target], [statement.value]
            case _:
                return None
        for target, value in zip(targets, values, strict=False):
            if not isinstance(target, ast.Name):
                return None
            assigned[target.id] = ast.dump(value)
    if how := _COMPARISONS.get(type(test.ops[0])):
        left, right = test.left, test.comparators[0]
        for score, best, wins in ((left, right, how), (right, left, _MIRRORED[how])):
            if isinstance(best, ast.Name) and assigned.get(best.id) == ast.dump(score):
                return best.id, Reduction(
                    wins, companions=tuple(sorted(assigned.keys() - {best.id}))
                )
    return None
