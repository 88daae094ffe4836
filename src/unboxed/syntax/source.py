"""A function's source and scope: which names are local, captured, shared in cells or global."""

from __future__ import annotations

import ast
import functools
import sys
from collections import Counter
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from unboxed.errors import Span
from unboxed.syntax import files
from unboxed.syntax.files import Definition, File
from unboxed.syntax.trees import copied, parts_of

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

# These builtins finish with a generator or a key function before they return.
_CONSUMERS = frozenset(
    ["sum", "any", "all", "min", "max", "list", "tuple", "set", "frozenset", "dict", "sorted"]
)


_ATTRIBUTE_HOOKS = ("__getattr__", "__setattr__", "__delattr__")
_BY_NAME = ("getattr", "hasattr", "setattr", "delattr")
# The commonest syntax, which binds no name and opens no scope.
_ONLY_COMPUTING = frozenset(
    [ast.Attribute, ast.BinOp, ast.Compare, ast.Constant, ast.Subscript, ast.Tuple, ast.UnaryOp]
) | {ast.Expr, ast.If, ast.IfExp, ast.Return}


class Source:
    """A `def`, a lambda or a generator expression.

    `function` is the function object of the outermost definition, which supplies the globals and
    the closure. Comprehension variables are renamed apart, so that one table holds every local.
    """

    def __init__(
        self, file: File, node: Definition, function: FunctionType, parent: Source | None = None
    ) -> None:
        self.file = file
        self.node = node
        self.function = function
        self.parent = parent
        self.name = node.name if isinstance(node, ast.FunctionDef) else "<lambda>"
        self.is_library = files.is_library(file.name)
        self.body: list[ast.stmt] = (
            node.body
            if isinstance(node, ast.FunctionDef)
            else [ast.copy_location(ast.Return(node.body), node.body)]
        )
        spec = node.args
        self.positional = [a.arg for a in (*spec.posonlyargs, *spec.args)]
        self.keyword_only = [a.arg for a in spec.kwonlyargs]
        self.arguments = [*spec.posonlyargs, *spec.args, *spec.kwonlyargs]
        self.arguments += filter(None, (spec.vararg, spec.kwarg))
        self.parameters = [a.arg for a in self.arguments]

        self.is_generator = False
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.children: dict[ast.AST, Source] = {}
        #: The first half of each `a is b or a == b`, which only saves time.
        self.shortcuts: set[ast.AST] = set()
        self._reads: set[str] = set()
        self._bindings = Counter(self.parameters)
        self._bound_before: dict[Source, set[str]] = {}
        #: The closures that are passed to a builtin in `_CONSUMERS`, with its name.
        self._consumed: dict[ast.AST, str] = {}
        self._attribute_names: set[str] = set()
        for statement in self.body:
            self._scan(statement, in_loop=False)
        self.locals = set(self._bindings) - self.globals - self.nonlocals

    def __repr__(self) -> str:
        return self.qualname

    @property
    def qualname(self) -> str:
        if self.parent:
            return f"{self.parent.qualname}.{self.name}"
        return self.function.__qualname__.rpartition("<locals>.")[2]

    @property
    def receiver(self) -> str:
        """The variable that `super()` means here."""
        return self.positional[0] if self.positional else ""

    def is_in_comprehension(self, inner: ast.AST) -> bool:
        """Whether CPython gives that code a function of its own, in which `super()` fails."""
        kinds = () if sys.version_info >= (3, 12) else (ast.ListComp, ast.SetComp, ast.DictComp)
        return self.name == "<genexpr>" or any(
            inner in ast.walk(node) and inner not in ast.walk(node.generators[0].iter)
            for node in ast.walk(self.node)
            if isinstance(node, kinds)
        )

    def has_inner_type_parameter(self, name: str) -> bool:
        """Those of the outermost function are in its closure."""
        return self.parent is not None and (
            any(parameter.name == name for parameter in getattr(self.node, "type_params", ()))
            or self.parent.has_inner_type_parameter(name)
        )

    def span(self, node: ast.AST) -> Span:
        return self.file.span(node, self.name)

    def _scan(self, node: ast.AST, in_loop: bool) -> None:
        if type(node) is ast.Name and type(node.ctx) is ast.Load:
            self._reads.add(node.id)
            if node.id == "super" and self.parent and self.parent.positional:
                self._reads.add(self.parent.positional[0])
        elif type(node) in _ONLY_COMPUTING:
            for part in parts_of(node):
                self._scan(part, in_loop)
        else:
            self._scan_other(node, in_loop)

    def _scan_other(self, node: ast.AST, in_loop: bool) -> None:
        parts: list[Any] = parts_of(node)
        match node:
            case ast.Global():
                self.globals.update(node.names)
            case ast.Nonlocal():
                self.nonlocals.update(node.names)
            case ast.Yield() | ast.YieldFrom():
                self.is_generator = True
            case ast.For() | ast.While():
                in_loop = True
            case ast.Assign():
                parts = [node.value, *node.targets]
            case ast.NamedExpr() | ast.AugAssign():
                parts = [node.value, node.target]
            case ast.AnnAssign():
                parts = [node.value, node.target] if node.value else [node.target]
            case ast.BoolOp(
                op=ast.Or(),
                values=[ast.Compare(ops=[ast.Is()]) as same, ast.Compare(ops=[ast.Eq()]) as equal],
            ) if _operands(same) == _operands(equal):
                self.shortcuts.add(same)
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                parts = [part for pair in pairs for part in pair if part]
            case ast.Call(func=ast.Name(id=name), args=[_, ast.Name(id=attribute), *_]) if (
                name in _BY_NAME
            ):
                self._attribute_names.add(attribute)
            case ast.Call():
                self._consumed.update(_consumed_by(node))
            case ast.FunctionDef() | ast.Lambda():
                parts = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
                parts += getattr(node, "decorator_list", [])
                self._adopt(node, node)
            case ast.GeneratorExp():
                parts = [node.generators[0].iter]
                self._bindings.update(2 * _assigned_inside(node))
                self._adopt(node, _generator_function(node))
            case ast.ListComp() | ast.SetComp() | ast.DictComp():
                _rename_targets(node)
                in_loop = True
        for part in parts:
            self._scan(part, in_loop)
        for name in names_bound_by(node):
            self._bindings[name] += 2 if in_loop else 1

    @functools.cached_property
    def known_parameters(self) -> list[str]:
        """The parameters for which each constant argument gets a specialisation of its own."""
        if not self.is_library:
            hooked = self.positional[1:2] if self.name in _ATTRIBUTE_HOOKS else []
            return [name for name in self.parameters if name in (*self._attribute_names, *hooked)]
        return [a.arg for a in self.arguments if getattr(a.annotation, "id", "") == "Known"]

    def is_shadowed(self, builtin: str) -> bool:
        if builtin in self.locals:
            return True
        if self.parent:
            return self.parent.is_shadowed(builtin)
        return builtin in self.function.__globals__ or builtin in self.function.__code__.co_freevars

    def _kept_by_closures(self, node: ast.AST) -> set[str]:
        """The variables that a nested function may still read after its statement has ended."""
        child = self.children[node]
        if node not in self._consumed or self.is_shadowed(self._consumed[node]):
            return set(child.captures)
        return set().union(*map(child._kept_by_closures, child.children)) & set(child.captures)

    def _adopt(self, node: ast.AST, definition: Definition) -> None:
        child = self.children[node] = Source(self.file, definition, self.function, self)
        self._bound_before[child] = set(self._bindings)

    @functools.cached_property
    def _outer_names(self) -> set[str]:
        names = self._reads | self.nonlocals
        for child in self.children.values():
            names |= child._outer_names
        return names - self.locals - self.globals

    @functools.cached_property
    def _outer_writes(self) -> set[str]:
        names = set(self.nonlocals)
        for child in self.children.values():
            names |= child._outer_writes
        return names - self.locals

    @functools.cached_property
    def calls_itself_by_name(self) -> bool:
        """Whether its own name can only mean this nested function, which then needs no cell."""
        parent = self.parent
        return (
            parent is not None
            and isinstance(self.node, ast.FunctionDef)
            and not self.node.decorator_list
            and self.name in self._outer_names & parent.locals
            and parent._bindings[self.name] == 1
            and not any(self.name in c._outer_writes for c in parent.children.values())
        )

    @functools.cached_property
    def captures(self) -> tuple[str, ...]:
        """The variables of enclosing functions that a closure of this one carries."""
        parent = self.parent
        if parent is None:
            return ()
        visible = {*parent.locals, *parent.captures}
        if parent.calls_itself_by_name:
            visible.add(parent.name)
        own = {self.name} if self.calls_itself_by_name else set()
        return tuple(sorted(self._outer_names & visible - own))

    @functools.cached_property
    def cells(self) -> frozenset[str]:
        """The variables kept in cells, because they may change after a closure has seen them."""
        shared = set(self.captures) & self.parent.cells if self.parent else set()
        for node, child in self.children.items():
            shared |= child._outer_writes & self.locals
            shared.update(
                name
                for name in self.locals & self._kept_by_closures(node)
                if self._bindings[name] > 1 or name not in self._bound_before[child]
            )
        return frozenset(shared)


def _operands(node: ast.Compare) -> set[str]:
    return {ast.dump(operand) for operand in (node.left, *node.comparators)}


def _consumed_by(call: ast.Call) -> dict[ast.AST, str]:
    """The arguments that a call has finished with when it returns, each with the callee's name."""
    match call.func:
        case ast.Name(id=name) if name in _CONSUMERS:
            pass
        case ast.Attribute(value=ast.Constant(value=str()), attr="join"):
            name = "str.join"
        case _:
            return {}
    if any(isinstance(node, ast.NamedExpr) for k in call.keywords for node in ast.walk(k)):
        return {}
    consumed = call.args[:1] if len(call.args) == 1 else []
    keys = [k.value for k in call.keywords if k.arg == "key" and name != "dict"]
    return dict.fromkeys([*consumed, *keys], name)


def names_bound_by(node: ast.AST) -> list[str]:
    """The names that this one node binds or deletes, not counting its children."""
    if type(node) in _ONLY_COMPUTING:
        return []
    match node:
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return [node.id]
        case ast.FunctionDef() | ast.ClassDef():
            return [node.name]
        case ast.ExceptHandler(name=str(name)):
            return [name, name]  # bound, and then deleted
        case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            return [name]
        case ast.MatchMapping(rest=str(name)):
            return [name]
        case ast.alias():
            return [node.asname or node.name.partition(".")[0]]
    return []


def walk_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but does not enter the bodies of nested functions."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        children = parts_of(node)
        if isinstance(node, ast.FunctionDef):
            children = [child for child in children if child not in node.body]
        waiting += reversed(children)


def _rename_targets(node: Comprehension) -> None:
    targets = {
        name for g in node.generators for n in ast.walk(g.target) for name in names_bound_by(n)
    }

    def rename(inner: ast.AST, names: set[str]) -> None:
        if inner is node.generators[0].iter:
            return
        if isinstance(inner, ast.Name) and inner.id in names:
            inner.id += f".{node.lineno}.{node.col_offset}"
        elif isinstance(inner, ast.Lambda):  # a call may name its parameters, so they stay
            rename(inner.args, names)
            rename(inner.body, names - {a.arg for a in parts_of(inner.args) if type(a) is ast.arg})
        else:
            for part in parts_of(inner):
                rename(part, names)

    rename(node, targets)


def _assigned_inside(node: ast.AST) -> list[str]:
    """The targets of `:=`, which belong to the function around a generator expression."""
    if isinstance(node, ast.Lambda):
        return []
    names = [node.target.id] if isinstance(node, ast.NamedExpr) else []
    return names + [name for part in ast.iter_child_nodes(node) for name in _assigned_inside(part)]


def _generator_function(node: ast.GeneratorExp) -> ast.FunctionDef:
    """The function that a generator expression stands for. It takes the outermost iterable."""
    body: ast.stmt = ast.Expr(ast.Yield(node.elt))
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = ast.If(test, [body], [])
        iterable = ast.Name(".0", ast.Load()) if clause is node.generators[0] else clause.iter
        body = ast.For(clause.target, iterable, [body], [])
    function = ast.parse("def genexpr(iterable): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    function.name, function.args.args[0].arg, function.body = "<genexpr>", ".0", [body]
    if leaked := _assigned_inside(node):
        function.body.insert(0, ast.Nonlocal(leaked))
    return ast.fix_missing_locations(ast.copy_location(function, node))


@functools.lru_cache(maxsize=4096)
def _source(function: FunctionType, _code: object) -> Source:
    file, node = files.locate(function)
    is_own = files.is_library(file.name) and isinstance(node, ast.FunctionDef)
    return Source(file, node if is_own else copied(node), function)


def source_of(function: FunctionType) -> Source:
    return _source(function, function.__code__)
