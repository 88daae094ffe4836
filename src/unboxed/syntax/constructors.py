"""Which fields a constructor always sets before anything can read them."""

from __future__ import annotations

import ast
from types import FunctionType

from unboxed.errors import CompileError
from unboxed.syntax.generated import is_generated, method_source
from unboxed.syntax.source import Source, names_bound_by

# The fields set on every path to a point, or None where no path leads.
Assigned = frozenset[str] | None

_MAX_DEPTH = 8
_DESCRIPTOR_HOOKS = ("__get__", "__set__", "__delete__")


def always_set(cls: type) -> frozenset[str]:
    if isinstance(cls.__setattr__, FunctionType) and not is_generated(cls.__setattr__):
        return frozenset()
    analysis = _Analysis(cls)
    analysis.expose(analysis.method(cls.__mro__, "__init__", frozenset()))
    return (analysis.safe or frozenset()) - analysis.read_early


def order_of_setting(cls: type) -> list[str]:
    """The fields that the constructor names, in the order that it first assigns them."""
    analysis = _Analysis(cls)
    analysis.method(cls.__mro__, "__init__", frozenset())
    return list(dict.fromkeys(analysis.order))


def settled_order(cls: type) -> list[str]:
    """The fields that come before all others, and in this order, in any object that it makes."""
    analysis = _Analysis(cls)
    analysis.method(cls.__mro__, "__init__", frozenset())
    order, certain = list(dict.fromkeys(analysis.order)), always_set(cls)
    count = next((at for at, name in enumerate(order) if name not in certain), len(order))
    for name, assigned in analysis.first_stores:
        if assigned & {*order[order.index(name) :]}:
            count = min(count, order.index(name))
    return order[:count]


def _meet(a: Assigned, b: Assigned) -> Assigned:
    return b if a is None else a if b is None else a & b


class _Analysis:
    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.safe: Assigned = None
        self.read_early: set[str] = set()
        self.order: list[str] = []
        #: Each store that may be a field's first, with the fields that are surely set by then.
        self.first_stores: list[tuple[str, frozenset[str]]] = []
        self.depth = 0

    def store(self, name: str, assigned: frozenset[str]) -> None:
        self.order.append(name)
        if name not in assigned:
            self.first_stores.append((name, assigned))

    def expose(self, assigned: Assigned) -> None:
        """Code that we cannot see may read the object from here on."""
        self.safe = _meet(self.safe, assigned)

    def read(self, name: str, assigned: frozenset[str]) -> None:
        if name not in assigned:
            self.read_early.add(name)
            if hasattr(self.cls, "__getattr__"):
                self.expose(assigned)

    def method(self, mro: tuple[type, ...], name: str, assigned: frozenset[str]) -> Assigned:
        owner = next((base for base in mro if name in vars(base)), None)
        if owner is None:
            self.read(name, assigned)  # a field that holds a function
            return assigned
        method = vars(owner)[name]
        is_inert = owner.__module__ == "builtins" and name == "__init__"
        if is_inert or isinstance(method, staticmethod | classmethod):
            return assigned
        source = None
        if isinstance(method, FunctionType) and self.depth < _MAX_DEPTH and name not in assigned:
            try:
                source = method_source(owner, method)
            except CompileError:
                source = None  # reported, with its call chain, if the method is ever compiled
        if source is None or source.is_generator or not _keeps_self(source):
            self.expose(assigned)
            return assigned
        self.depth += 1
        body = _Body(self, owner, source.positional[0])
        result = _meet(body.block(source.body, assigned), body.returned)
        self.depth -= 1
        return result


def _keeps_self(source: Source) -> bool:
    """Whether the first parameter means the same object all through the method."""
    return bool(source.positional) and not any(
        source.receiver in names_bound_by(node) for node in ast.walk(source.node)
    )


class _Body:
    def __init__(self, analysis: _Analysis, owner: type, me: str) -> None:
        self.analysis = analysis
        self.owner = owner
        self.me = me
        self.returned: Assigned = None

    def block(self, body: list[ast.stmt], assigned: Assigned) -> Assigned:
        for statement in body:
            if assigned is not None:
                assigned = self.statement(statement, assigned)
        return assigned

    def statement(self, node: ast.stmt, assigned: frozenset[str]) -> Assigned:
        match node:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                self.look(value, assigned)
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    assigned = self.assign(target, assigned)
                return assigned
            case ast.If():
                self.look(node.test, assigned)
                return _meet(self.block(node.body, assigned), self.block(node.orelse, assigned))
            case ast.Expr(value=ast.Call() as call):
                return self.call(call, assigned)
        self.look(node, assigned)
        return None if isinstance(node, ast.Return | ast.Raise) else assigned

    def assign(self, target: ast.expr, assigned: frozenset[str]) -> frozenset[str]:
        if isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                assigned = self.assign(part, assigned)
        elif (name := self.field(target)) and not self.is_computed(name):
            self.analysis.store(name, assigned)
            return assigned | {name}
        else:
            self.look(target, assigned)
        return assigned

    def call(self, node: ast.Call, assigned: frozenset[str]) -> Assigned:
        for argument in (*node.args, *node.keywords):
            self.look(argument, assigned)
        mro = self.analysis.cls.__mro__
        match node.func:
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super"), args=[]), attr=name):
                return self.analysis.method(mro[mro.index(self.owner) + 1 :], name, assigned)
            case ast.Attribute(attr=name) if self.field(node.func):
                return self.analysis.method(mro, name, assigned)
        self.look(node.func, assigned)
        return assigned

    def look(self, node: ast.AST, assigned: frozenset[str]) -> None:
        """Account for code that may or may not run, so that what it assigns does not count."""
        if isinstance(node, ast.Return):
            self.returned = _meet(self.returned, assigned)
        if isinstance(node, ast.Call):
            self.call(node, assigned)
        elif name := self.field(node):
            if self.is_computed(name):
                self.analysis.expose(assigned)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                self.analysis.order.append(name)
            self.analysis.read(name, assigned)
        elif isinstance(node, ast.Name) and node.id in (self.me, "super"):
            self.analysis.expose(assigned)
        else:
            for child in ast.iter_child_nodes(node):
                self.look(child, assigned)

    def field(self, node: ast.AST) -> str | None:
        match node:
            case ast.Attribute(value=ast.Name(id=self.me)):
                return node.attr
        return None

    def is_computed(self, name: str) -> bool:
        """Whether touching this attribute runs code, or hands `self` to a bound method."""
        found = next((vars(b)[name] for b in self.analysis.cls.__mro__ if name in vars(b)), None)
        is_slot = type(found).__name__ == "member_descriptor"
        return not is_slot and any(hasattr(type(found), hook) for hook in _DESCRIPTOR_HOOKS)
