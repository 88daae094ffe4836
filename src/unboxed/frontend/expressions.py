"""Expressions. Each method is named after the syntax that it translates."""

from __future__ import annotations

import ast
import functools
import sys
from types import FunctionType
from typing import Any, NoReturn

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.arguments import OTHER_KEYWORDS, Keywords, PassedKeywords, refuse_arguments
from unboxed.frontend.conditions import truth_verdict
from unboxed.frontend.displays import Displays
from unboxed.frontend.flow import Join, attempt
from unboxed.frontend.observer import MAX_TUPLE_LENGTH
from unboxed.frontend.operators import BINARY
from unboxed.ir.nodes import NOTHING, Const, Value, boolean, static
from unboxed.syntax.files import is_library, is_standard
from unboxed.types import NONE, STR, Record, Static, Type

_PLAIN = (int, bool, float, str, type(None))
_NOT_A_SUBTYPE = "super(type, obj): obj must be an instance or subtype of type"
_UNSUPPORTED: dict[type, tuple[str, str]] = {
    ast.ClassDef: (
        "a class inside a compiled function",
        "define it at the top level of the module.",
    ),
    ast.Await: (
        "`await`",
        "keep the coroutine in Python, and compile the functions that it calls.",
    ),
    ast.AsyncFunctionDef: (
        "`async def`",
        "keep the coroutine in Python, and compile what it calls.",
    ),
    ast.TryStar: ("`except*`", "catch exceptions one at a time with `except`."),
}


@functools.cache
def method_for(syntax: str) -> str:
    return sys.intern(f"_{syntax}")


def refuse_syntax(node: ast.AST) -> NoReturn:
    fallback = (f"this syntax ({type(node).__name__})", "do it outside the compiled function.")
    what, fix = _UNSUPPORTED.get(type(node), fallback)
    raise CompileError(f"{what} is not supported", fix)


class Expressions(Displays):
    def expression(self, node: ast.expr) -> Value:
        with self.at(node):
            translate = getattr(self, method_for(type(node).__name__), None) or refuse_syntax(node)
            return translate(node)  # type: ignore[no-any-return]

    def _Constant(self, node: ast.Constant) -> Value:
        return self.constant(node.value)

    def _Name(self, node: ast.Name) -> Value:
        return self.load(node.id)

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        value = self.expression(node.value)
        self.store(node.target.id, value)
        return value

    def _Attribute(self, node: ast.Attribute) -> Value:
        return self.get_attribute(self.expression(node.value), node.attr)

    def _Subscript(self, node: ast.Subscript) -> Value:
        owner = self.expression(node.value)
        if not (isinstance(owner.type, Static) and _is_generic(generic := owner.type.value)):
            return self.get_item(owner, self.expression(node.slice))
        if _is_users(getattr(generic, "__class_getitem__", None)):
            return self.call_method(owner, "__class_getitem__", [self.expression(node.slice)])
        arguments = self._type_argument(node.slice)
        try:
            return static(_interned(generic[arguments]))
        except TypeError as error:
            self.fail(TypeError, str(error))

    def _type_argument(self, node: ast.expr) -> Any:
        match node:
            case ast.Tuple():
                return tuple(map(self._type_argument, node.elts))
            case ast.List():
                return list(map(self._type_argument, node.elts))
            case ast.Name() if self.source.has_inner_type_parameter(node.id):
                return Any
        return self.known(self.expression(node))

    def get_item(self, owner: Value, index: Value) -> Value:
        return self.require_special(owner, "__getitem__", "'{}' object is not subscriptable", index)

    def _Slice(self, node: ast.Slice) -> Value:
        start, stop, step = (
            self.expression(n) if n else NOTHING for n in (node.lower, node.upper, node.step)
        )
        return self.make_record(slice, start=start, stop=stop, step=step)

    def _Compare(self, node: ast.Compare) -> Value:
        arithmetic = all(type(how) in BINARY for how in node.ops)

        def operand(part: ast.expr) -> Value:
            return self._large(part) or self._exact(part) if arithmetic else self.expression(part)

        done = Join(self)
        left = operand(node.left)
        with attempt():
            for how, next_node in zip(node.ops, node.comparators, strict=True):
                if isinstance(how, ast.In | ast.NotIn) and next_node is node.comparators[-1]:
                    right = self._searched(next_node, left)
                else:
                    right = operand(next_node)
                result = self._comparison(how, left, right)
                if next_node is not node.comparators[-1]:
                    self._short_circuit(result, False, done)
                left = right
            done.arrive(result)
        return done.finish()

    def _searched(self, node: ast.expr, item: Value) -> Value:
        """What follows `in`. A short list, or a short set of constants, need not be built."""
        if isinstance(node, ast.Set) and all(isinstance(e, ast.Constant) for e in node.elts):
            if len(node.elts) <= MAX_TUPLE_LENGTH and all(
                m.cls in _PLAIN for m in item.type.members
            ):
                return self.make_tuple(self._elements(node.elts))
        return self._unnamed(node)

    def _unnamed(self, node: ast.expr) -> Value:
        """A value that is only read. Nothing can change a list display, so a tuple will do."""
        if isinstance(node, ast.List) and 0 < len(node.elts) <= MAX_TUPLE_LENGTH:
            return self.rest_of(self._elements(node.elts))
        return self.expression(node)

    def _comparison(self, how: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(how, ast.Is | ast.IsNot):
            result = self.identical(left, right)
        elif isinstance(how, ast.In | ast.NotIn):
            result = self.split(right, lambda container: self._contains(container, left))
        else:
            return self._narrowing(BINARY[type(how)][0], left, right)
        return self.negate(result) if isinstance(how, ast.IsNot | ast.NotIn) else result

    def _contains(self, container: Value, item: Value) -> Value:
        held = container.type
        if isinstance(held, Record) and held.cls is tuple:
            if all(map(_equals_only_itself, (item.type, *held.items))):  # as in `type(x) in (A, B)`
                return boolean(item.type in held.items)
        return self.helper("contains", container, item)

    def _short_circuit(
        self, value: Value, when: bool, done: Join, subject: ast.expr | None = None
    ) -> None:
        """Give `value` as the result if its truth is `when`, and carry on if not."""
        undecided = Join(self)

        def leave() -> None:
            done.arrive(
                boolean(when) if value.type.cls is bool else self.given(value, truth_verdict, when)
            )

        def stay() -> None:
            if isinstance(subject, ast.Name):
                self.refine(subject.id, self.given(value, truth_verdict, not when))
            undecided.arrive()

        self.branch(self.truth(value), *((leave, stay) if when else (stay, leave)))
        undecided.finish()

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        done, when = Join(self), isinstance(node.op, ast.Or)
        with attempt():
            for operand in node.values[:-1]:
                if self._is_plain_test(operand):  # gives a bool, and may narrow a variable
                    decided, undecided = Join(self), Join(self)
                    self.condition(
                        operand, *((decided, undecided) if when else (undecided, decided))
                    )
                    done.arrivals += [
                        (block, env, boolean(when)) for block, env, _ in decided.arrivals
                    ]
                    undecided.finish()
                else:
                    self._short_circuit(self.expression(operand), when, done, operand)
            done.arrive(self.expression(node.values[-1]))
        return done.finish()

    def _is_plain_test(self, node: ast.expr) -> bool:
        match node:
            case ast.UnaryOp(op=ast.Not()) | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return True
            case ast.Call(func=ast.Name(id="isinstance")):
                return self._names_builtin(node.func)
        return False

    def _IfExp(self, node: ast.IfExp) -> Value:
        yes, no, done = Join(self), Join(self), Join(self)
        self.condition(node.test, yes, no)
        for arm, result in ((yes, node.body), (no, node.orelse)):
            with attempt():
                arm.finish()
                done.arrive(self.expression(result))
        return done.finish()

    def _Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Value:
        source, spec = self.source.children[node], node.args
        given: list[tuple[str, ast.expr | None]] = []
        given += zip(
            source.positional[len(source.positional) - len(spec.defaults) :],
            spec.defaults,
            strict=True,
        )
        given += zip(source.keyword_only, spec.kw_defaults, strict=True)
        return self.make_closure(source, {name: self.expression(n) for name, n in given if n})

    def iterable(self, node: ast.expr) -> Value:
        """An expression that one loop consumes, so that `zip` and its kin need no iterator."""
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
            return self._unnamed(node)
        with self.at(node):
            callee = self.expression(node.func)
            walk = next(
                (w for original, w in registry.WALKS.items() if callee.type == Static(original)),
                None,
            )
            if walk is None or any(isinstance(argument, ast.Starred) for argument in node.args):
                return self.expression(node)
            return self.call(
                static(walk), [self.iterable(a) for a in node.args], self._keywords(node)
            )

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Value:
        iterable = self.helper("iterable_for_later", self.iterable(node.generators[0].iter))
        return self.call(self.make_closure(self.source.children[node], {}), [iterable])

    def _Call(self, node: ast.Call) -> Value:
        if not isinstance(node.func, ast.Attribute):
            callee = self.expression(node.func)
            if callee.type == Static(super):
                return self._super(node)
            return self.call(callee, *self._arguments(node))
        owner, name = self.expression(node.func.value), node.func.attr
        if NONE in owner.type.members and not hasattr(None, name):
            owner = self.partition(
                owner, NONE.__ne__, lambda v: v, lambda v: self.get_attribute(v, name)
            )
        # Reading a plain method has no effect, so a union is split once, after the arguments.
        if all(self.is_method(member, name) for member in owner.type.members):
            return self.call_method(owner, name, *self._arguments(node))
        with self.at(node.func):
            callee = self.get_attribute(owner, name)
        return self.call(callee, *self._arguments(node))

    def _arguments(self, node: ast.Call) -> tuple[list[Value], Keywords]:
        match node.args:
            case [ast.Starred(value=only)]:  # which CPython unpacks after the keywords
                items, keywords = self.expression(only), self._keywords(node)
                return self._elements(node.args, lambda _: items), keywords
        return self._elements(node.args), self._keywords(node)

    def _keywords(self, node: ast.Call) -> Keywords:
        keywords: Keywords = {}
        for keyword in node.keywords:
            value = self.expression(keyword.value)
            if value.type.cls is PassedKeywords and not keyword.arg:
                more = self.keywords_in(value)
            else:
                more = {keyword.arg or OTHER_KEYWORDS: value}
            if more.get(OTHER_KEYWORDS) is value and keyword is not node.keywords[-1]:
                # What follows may change the mapping.
                more[OTHER_KEYWORDS] = self.helper("other_keywords", value, self.pack([]))
            for name, given in more.items():
                self._add_keyword(keywords, name, given)
        return keywords

    def _add_keyword(self, keywords: Keywords, name: str, value: Value) -> None:
        """The order is kept, so two mappings become one with the names that stand between them."""
        if name not in keywords:
            keywords[name] = value
            return
        if name != OTHER_KEYWORDS:
            self.fail(TypeError, f"got multiple values for keyword argument '{name}'")
        between = self.call(static(dict), [])
        for other in [*keywords][[*keywords].index(name) + 1 :]:
            self.helper("put_displayed", between, Const(STR, other), keywords.pop(other))
        for table in (between, value):
            keywords[name] = self.helper("merge_keywords", keywords[name], table)

    def _super(self, node: ast.Call) -> Value:
        if len(node.args) not in (0, 2) or node.keywords:
            refuse_arguments("super", "it takes none, or a class and an object")
        if node.args:
            cls, me = map(self.expression, node.args)
        else:
            if not self.source.is_library and self.source.is_in_comprehension(node):
                self.fail(TypeError, _NOT_A_SUBTYPE)
            if not self.source.receiver:
                self.fail(RuntimeError, "super(): no arguments")
            cls, me = self.load_global("__class__"), self.load(self.source.receiver)

        def checked(one: Value) -> Value:
            named = getattr(one.type, "value", None)
            bases = (*one.type.cls.__mro__, *(named.__mro__ if isinstance(named, type) else ()))
            if self.known(cls) not in bases and one.type != NONE:
                self.fail(TypeError, _NOT_A_SUBTYPE)
            return one

        return self.make_record(super, _class_static=cls, _owner=self.split(me, checked))


def _equals_only_itself(held: Type) -> bool:
    return isinstance(held, Static) and not isinstance(held.cls.__eq__, FunctionType)


def _is_generic(value: object) -> bool:
    if isinstance(value, type) and hasattr(type(value), "__getitem__"):
        return False  # its metaclass is asked first
    return hasattr(value, "__class_getitem__") or type(value).__module__ == "typing"


def _is_users(method: object) -> bool:
    code = getattr(method, "__code__", None)
    return not (code is None or is_library(code.co_filename) or is_standard(code.co_filename))


@functools.lru_cache(maxsize=1024)
def _interned(alias: object) -> object:
    """Static values are told apart by identity, and `list[int]` is a new object each time."""
    return alias
