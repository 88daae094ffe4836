"""Statements, and the translation of a whole function."""

from __future__ import annotations

import ast
import importlib.util
from functools import cached_property

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.arguments import OTHER_KEYWORDS
from unboxed.frontend.bindings import Binding
from unboxed.frontend.closing import Closing
from unboxed.frontend.expressions import method_for, refuse_syntax
from unboxed.frontend.flow import UNBOUND, Join, Scope, Unreachable, attempt, settled
from unboxed.frontend.operators import BINARY
from unboxed.frontend.program import Program, Specialisation, instances_in
from unboxed.ir import graph, ops
from unboxed.ir.nodes import NOTHING, Block, Const, Value, integer, static
from unboxed.syntax.queues import queues_made_in
from unboxed.syntax.source import names_bound_by
from unboxed.types import DONE, NEVER, NONE, STR, Marker, Record, widen

# A library function of up to this many instructions is pasted into its callers at once.
_MAX_PASTED = 12


class Translator(Closing):
    """Translates one specialisation once, from the types that are known so far."""

    def statements(self, body: list[ast.stmt]) -> None:
        for node in body:
            block, env, scopes, cuts = self.block, self.env, list(self.scopes), self.cuts
            try:
                with self.at(node):
                    (getattr(self, method_for(type(node).__name__), None) or refuse_syntax(node))(
                        node
                    )
            except Unreachable:
                looks_on = self.program.lessons.thorough and not self.source.is_library
                if not looks_on or self.cuts == cuts or node is body[-1]:
                    raise
                lost = (name for part in ast.walk(node) for name in names_bound_by(part))
                self.block, self.scopes, self.cuts = block, scopes, cuts
                self.block, self.env = self.new_block(), env | dict.fromkeys(lost, Value(NEVER))

    def _Pass(self, node: ast.stmt) -> None:
        pass

    _Global = _Nonlocal = _Pass

    def _Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.expression(node.value)

    def _Assign(self, node: ast.Assign) -> None:
        value = self._assigned(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self._assigned(node.value))
        elif not isinstance(node.target, ast.Name):
            self.expression(node.target.value)
            if isinstance(node.target, ast.Subscript):
                self.expression(node.target.slice)

    def _assigned(self, node: ast.expr) -> Value:
        value = self.expression(node)
        is_queue = value.type.cls is list and not self.source.is_library and node in self._queues
        return self.helper("as_queue", value) if is_queue else value

    @cached_property
    def _queues(self) -> set[ast.AST]:
        return queues_made_in(self.source)

    def _AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Value) -> Value:
            return self.updated(BINARY[type(node.op)][0], old, node.value)

        match node.target:
            case ast.Name(id=name):
                self.store(name, updated(self.load(name)))
            case ast.Attribute(attr=name):
                owner = self.expression(node.target.value)
                self.set_attribute(owner, name, updated(self.get_attribute(owner, name)))
            case ast.Subscript():
                owner, index = (
                    self.expression(node.target.value),
                    self.expression(node.target.slice),
                )
                self._set_item(owner, index, updated(self.get_item(owner, index)))

    def assign(self, target: ast.expr, value: Value) -> None:
        with self.at(target):
            match target:
                case ast.Name():
                    self.store(target.id, value)
                case ast.Attribute():
                    self.set_attribute(self.expression(target.value), target.attr, value)
                case ast.Subscript():
                    self._set_item(
                        self.expression(target.value), self.expression(target.slice), value
                    )
                case ast.Tuple() | ast.List():
                    items = self.split(value, lambda one: self._unpacked(one, target.elts))
                    for part, item in zip(target.elts, self.parts(items), strict=True):
                        self.assign(part.value if isinstance(part, ast.Starred) else part, item)

    def _set_item(self, owner: Value, index: Value, value: Value) -> None:
        value = self.as_item_of(owner, index, value)
        self.require_special(
            owner, "__setitem__", "'{}' object does not support item assignment", index, value
        )

    def _unpacked(self, value: Value, targets: list[ast.expr]) -> Value:
        value = self.as_plain(value) if issubclass(value.type.cls, tuple) else value
        for at, target in enumerate(targets):
            if isinstance(target, ast.Starred):
                return self.helper(
                    "unpack_starred", value, integer(at), integer(len(targets) - at - 1)
                )
        if (
            isinstance(value.type, Record)
            and value.type.cls is tuple
            and len(value.type.items) == len(targets)
        ):
            return value
        return self.helper("unpack", value, integer(len(targets)))

    def _Delete(self, node: ast.Delete | ast.Tuple | ast.List) -> None:
        for target in node.targets if isinstance(node, ast.Delete) else node.elts:
            match target:
                case ast.Name():
                    self.load(target.id)
                    self.store(target.id, UNBOUND)
                case ast.Attribute():
                    self.set_attribute(self.expression(target.value), target.attr, UNBOUND)
                case ast.Subscript():
                    owner, index = self.expression(target.value), self.expression(target.slice)
                    self.require_special(
                        owner, "__delitem__", "'{}' object does not support item deletion", index
                    )
                case ast.Tuple() | ast.List():
                    self._Delete(target)

    def _If(self, node: ast.If) -> None:
        done = Join(self)
        with attempt():
            while True:  # a chain of `elif` needs no recursion
                yes, no = Join(self), Join(self)
                self.condition(node.test, yes, no)
                with attempt():
                    yes.finish()
                    self.statements(node.body)
                    done.arrive()
                no.finish()
                if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
                    break
                node = node.orelse[0]
            self.statements(node.orelse)
            done.arrive()
        done.finish(self.liveness.after[node])

    def _Break(self, node: ast.Break | ast.Continue) -> None:
        def arrive(loop: Scope | None) -> None:
            assert loop is not None
            target = loop.broken if isinstance(node, ast.Break) else loop.continued
            assert target is not None
            target.arrive()

        self.leave(lambda scope: scope.continued, arrive)
        raise Unreachable

    _Continue = _Break

    def _Return(self, node: ast.Return) -> None:
        value = self.expression(node.value) if node.value else NOTHING
        self.leave(lambda _: False, lambda _: self._return(value))

    def _return(self, value: Value) -> None:
        if self.source.is_generator:
            if value.type != NONE:
                self.set_field(self.function.params[0], "_returned", value)
            value = static(Marker.DONE)
        widen(self.owner.result, value.type)
        self.stop(ops.RETURN, value)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = [self.expression(decorator) for decorator in node.decorator_list]
        function = self._Lambda(node)
        for decorator in reversed(decorators):
            function = self.call(decorator, [function])
        self.store(node.name, function)

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module, top = self._imported(alias.name), alias.name.partition(".")[0]
            self.store(alias.asname or top, module if alias.asname else self._imported(top))

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        module = self._imported("." * node.level + (node.module or ""))
        for alias in node.names:
            self.store(alias.asname or alias.name, self._imported_from(module, alias.name))

    def _imported_from(self, module: Value, name: str) -> Value:
        package = self.known(module)
        if not hasattr(package, name) and hasattr(package, "__path__"):
            if importlib.util.find_spec(inner := f"{package.__name__}.{name}"):
                self._imported(inner)
        binding = Binding(vars(package), name)
        if hasattr(package, name) and name not in vars(package):  # its `__getattr__` has it
            return self.get_attribute(module, name)
        problem = f"cannot import name '{name}' from '{package.__name__}'"
        return self.load_binding(binding, lambda: self.fail(ImportError, problem))

    def _imported(self, name: str) -> Value:
        try:
            module = importlib.import_module(
                name, self.source.function.__globals__.get("__package__")
            )
        except ImportError as error:
            raise CompileError(
                f"`{name}` cannot be imported: {error}", "install it, or remove the import."
            ) from None
        registry.load_libraries()
        return static(module)

    def function_body(self) -> None:
        source = self.source
        values = [settled(self.block.add_param(held)) for held in self.owner.arguments]
        if source.is_generator:
            widen(self.owner.result, DONE)
            count = len(source.parameters) + (source.parent is not None)
            values = [self.get_field(values[0], f"_argument{index}") for index in range(count)]
        self.env = dict(zip(source.parameters, values, strict=False))
        if source.parent is not None:
            closure = values[-1]
            for name in source.captures:
                self.env[f".{name}" if name in source.cells else name] = self.closure_part(
                    closure, f"{name}.captured"
                )
            if source.calls_itself_by_name:
                self.env[source.name] = closure
        if (
            (rest := source.node.args.kwarg)
            and not source.is_library
            and not _only_passed_on(source.node, rest.arg)
        ):
            keywords = self.keywords_in(self.env[rest.arg])
            self.env[rest.arg] = self.call(static(dict), [])
            for name, value in keywords.items():
                if name == OTHER_KEYWORDS:
                    self.call_method(self.env[rest.arg], "update", [value])
                else:
                    self._set_item(self.env[rest.arg], Const(STR, name), value)
        for name in sorted(source.cells & source.locals):
            self.new_cell(name)
        if source.is_generator:
            self.raise_thrown()
        self.statements(source.body)
        self._return(NOTHING)


def _only_passed_on(function: ast.AST, name: str) -> bool:
    """Whether a `**keywords` parameter is used only as `**keywords`, and so needs no dict."""
    spread = {
        node.value
        for node in ast.walk(function)
        if isinstance(node, ast.keyword) and node.arg is None
    }
    return all(n in spread for n in ast.walk(function) if isinstance(n, ast.Name) and n.id == name)


def translate(program: Program, owner: Specialisation) -> None:
    source, function = owner.source, owner.function
    owner.calls, owner.errors = [], []
    translator = Translator(program, owner)
    with attempt(), translator.at(source.node):
        translator.function_body()
    for block in function.blocks:
        if not block.instrs or block.last.op.edges is None:  # a refusal ended its path
            translator.block = block
            translator.end(ops.UNREACHABLE)
    graph.sort_blocks(function)
    owner.cut_short = translator.cuts > 0
    function.inline = getattr(source.function, "__inline__", "") if source.parent is None else ""
    function.outside = "" if source.parent else getattr(source.function, "__outside__", "")
    function.resumes = source.is_generator
    function.interruptible = not translator.is_unchecked
    if hasattr(source.function, "__brief__"):
        _spare_polls(function.blocks)
    if source.is_library and not source.is_generator:
        _summarise(owner, translator)


def _spare_polls(blocks: list[Block]) -> None:
    for at, block in enumerate(blocks):
        if block.last.op is ops.JUMP and block.successors[0] in blocks[: at + 1]:
            block.last.attr = "brief"


def _summarise(owner: Specialisation, translator: Translator) -> None:
    """Record what callers of a library function may rely on, and redo them if that has changed."""
    function = owner.function
    returned = [block.last.args[0] for block in function.blocks if block.last.op is ops.RETURN]
    constants = {value.identity if isinstance(value, Const) else None for value in returned}
    known = returned[0] if len(constants) == 1 and isinstance(returned[0], Const) else None
    makes_result = owner.makes_result or any(
        i in translator.made for i in instances_in(owner.result.type)
    )
    if (known and known.identity, makes_result) != (
        owner.known and owner.known.identity,
        owner.makes_result,
    ):
        owner.known, owner.makes_result = known, makes_result
        owner.result.notify()
    small = len(function.blocks) == 1 and len(function.entry.instrs) <= _MAX_PASTED
    owner.final = small and not (
        translator.provisional or owner.errors or function.inline not in ("", "always")
    )
