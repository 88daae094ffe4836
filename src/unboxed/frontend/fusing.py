"""Lets the operations of one array expression run in one loop.

An operation on arrays makes its checks at once, but may give a *deferred* array, whose items are
not yet computed. Such a value goes only to the operation that is written around it. That either
fuses with it, or has it evaluated first. If something that might write to an array comes between
the two, the function is translated again without deferring that operand.

The library declares which operations fuse, and what a deferred array holds.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
import types
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from unboxed.frontend.appending import Appending
from unboxed.frontend.arguments import Keywords
from unboxed.frontend.lookup import is_builtin
from unboxed.frontend.operators import BINARY
from unboxed.ir.nodes import Value
from unboxed.types import NEVER, NONE, STR, Record, Scalar, Static, Type, widen

#: Takes the translator and the arguments, none of them a union. Gives None to decline them.
Form = Callable[..., Value | None]

#: The classes of the values that are worth fusing.
ARRAYS: set[type] = set()
#: The library's functions that write to an array, and yet give a result.
WRITERS: list[Any] = []
#: Tests of an operator's two operands. Where one passes, only its form gives the right result.
INSISTS: list[Callable[..., bool]] = []
_FORMS: dict[Type, Form] = {}
_CALLED_AS: set[str] = set()

# Each member of a union of deferred arrays gets a loop of its own.
_MOST_MEMBERS = 2
_HARMLESS_MODULES = ("unboxed.lib.", "unboxed.frontend.", "numpy.", "math.", "builtins.")


def fuses(callee: Any, form: Form, name: str = "") -> None:
    """Declare the form of a function that is called as `name`, or of an operator such as "iadd"."""
    _FORMS[Static(callee)] = form
    _CALLED_AS.add(name)


def is_deferred(held: Type) -> bool:
    return isinstance(held, Record) and held.cls in ARRAYS and "_formula_static" in held.names


class Fusing(Appending):
    #: The operands that have been deferred, and not yet used.
    _waiting: tuple[ast.AST, ...] = ()
    #: True while an operation is being translated, whose own calls are not the user's.
    _is_nested = False

    def expression(self, node: ast.expr) -> Value:
        value = super().expression(node)
        return self._noted(node, value) if ARRAYS else value

    def _exact(self, node: ast.expr, nests: bool = False) -> Value:
        return self._noted(node, super()._exact(node, nests))

    def _noted(self, node: ast.expr, value: Value) -> Value:
        if self.source.is_library or not _holds_deferred(value):
            return value
        if len(value.type.members) > _MOST_MEMBERS:
            with self.at(node):
                return self._evaluated(value)
        self._waiting += (node,)
        return value

    def _binary(self, name: str, a: Value, b: Value, in_place: bool) -> Value:
        plainly = super()._binary
        if self.source.is_library or not ARRAYS:
            return plainly(name, a, b, in_place)
        form = _FORMS.get(Static(f"i{name}" if in_place and a.type.cls in ARRAYS else name))
        return self._operation(form, [a, b], {}, lambda x, y: plainly(name, x, y, in_place))

    def call(self, callee: Value, args: list[Value], keywords: Keywords | None = None) -> Value:
        plainly = super().call
        if self.source.is_library or not ARRAYS:
            return plainly(callee, args, keywords)
        if isinstance(callee.type, Record) and callee.type.cls is types.MethodType:
            callee, owner = self.parts(callee)
            args = [owner, *args]
        form = _FORMS.get(callee.type)
        return self._operation(
            form, args, keywords or {}, lambda *given: plainly(callee, [*given], keywords), callee
        )

    def _operation(
        self,
        form: Form | None,
        args: list[Value],
        keywords: Keywords,
        plainly: Callable[..., Value],
        callee: Value | None = None,
    ) -> Value:
        if self._is_nested:
            return plainly(*args)
        self.makers[self.node] = _maker(callee, args)
        self._waiting = tuple(n for n in self._waiting if self._users[n] is not self.node)
        if self._waiting and not (
            (callee is None or _is_harmless_callee(callee.type))
            and all(self._is_harmless(value.type) for value in (*args, *keywords.values()))
        ):
            self.may_write_arrays()
        was_deferred = any(map(_holds_deferred, args))

        def fused(*members: Value) -> Value:
            is_wanted = self._may_defer(members)
            is_needed = callee is None and any(test(self, *members) for test in INSISTS)
            if (
                form
                and (was_deferred or is_wanted or is_needed)
                and _accepts(form, members, keywords)
            ):
                if result := form(self, *members, **keywords):
                    return result if is_wanted else self._evaluated(result)
            return plainly(*map(self._evaluated, members))

        with self._nested():
            result = self.split_all(args, fused) if form and was_deferred else fused(*args)
        if result.type == NONE:
            self.may_write_arrays()  # it was called for its effect
        return result

    @contextlib.contextmanager
    def _nested(self) -> Iterator[None]:
        outer, self._is_nested = self._is_nested, True
        try:
            yield
        finally:
            self._is_nested = outer

    def _evaluated(self, value: Value) -> Value:
        if not _holds_deferred(value):
            return value
        with self._nested():
            return self.split(value, lambda one: self.helper("evaluated", one))

    def may_write_arrays(self) -> None:
        """What is being translated may change the arrays that a waiting operand has yet to read."""
        for node in self._waiting:
            widen(self.owner.variable((node, "disturbed")), NONE)

    def _may_defer(self, args: tuple[Value, ...]) -> bool:
        return (
            any(value.type.cls in ARRAYS for value in args if len(value.type.members) == 1)
            and self.node in self._users
            and self.read(self.owner.variable((self.node, "disturbed"))) is NEVER
        )

    def _is_harmless(self, held: Type) -> bool:
        """Whether using a value of this type can run nothing but the library's arithmetic."""
        if len(held.members) != 1:
            return all(map(self._is_harmless, held.members))
        if isinstance(held, Static):
            is_function = callable(held.value) and not isinstance(held.value, type)
            return not is_function and _is_harmless_callee(held)
        if held.cls in (list, tuple) and isinstance(self.node, ast.Subscript):
            return not isinstance(held, Record) or all(map(self._is_harmless, held.items))
        if isinstance(held, Record) and held.cls in (tuple, slice, range):
            return all(map(self._is_harmless, held.items))
        return (
            held.cls in ARRAYS or held is STR or (isinstance(held, Scalar) and is_builtin(held.cls))
        )

    @cached_property
    def makers(self) -> dict[ast.AST, str]:
        """Whose code gave each expression's value: that of "arrays", the "library", or a "user"."""
        return {}

    @cached_property
    def _users(self) -> dict[ast.AST, ast.AST]:
        """For each expression whose value goes only to one operation, that operation."""
        return {
            operand: user
            for node in ast.walk(self.source.node)
            for user, operands in _uses(node)
            if not any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(node))
            for operand in operands
            if _is_operation(operand)
        }


def _maker(callee: Value | None, args: list[Value]) -> str:
    if callee is None:
        return "arrays" if args[0].type.cls in ARRAYS else "user"
    if not _is_harmless_callee(callee.type):
        return "user"
    assert isinstance(callee.type, Static)
    is_numpys = f"{getattr(callee.type.value, '__module__', '')}.".startswith("numpy.")
    return "arrays" if is_numpys or (args and args[0].type.cls in ARRAYS) else "library"


def _is_harmless_callee(held: Type) -> bool:
    if not isinstance(held, Static) or hasattr(held.cls, "__unboxed__"):
        return False
    owner = held.value if callable(held.value) else held.cls
    module = getattr(owner, "__module__", None) or held.cls.__module__
    is_writer = any(held.value is writer for writer in WRITERS)
    return f"{module}.".startswith(_HARMLESS_MODULES) and not is_writer


def _holds_deferred(value: Value) -> bool:
    return any(map(is_deferred, value.type.members))


def _accepts(form: Form, args: tuple[Value, ...], keywords: Keywords) -> bool:
    if any(len(value.type.members) != 1 for value in (*args, *keywords.values())):
        return False
    try:
        inspect.signature(form).bind(None, *args, **keywords)
    except TypeError:
        return False
    return True


def _is_operation(node: ast.AST) -> bool:
    return not isinstance(node, ast.stmt) and any(user is node for user, _ in _uses(node))


def _uses(node: ast.AST) -> Iterator[tuple[ast.AST, list[ast.expr]]]:
    match node:
        case ast.BinOp():
            yield node, [node.left, node.right]
        case ast.UnaryOp() if not isinstance(node.op, ast.Not):
            yield node, [node.operand]
        case ast.Compare(ops=[how]) if type(how) in BINARY:
            yield node, [node.left, *node.comparators]
        case ast.Subscript(ctx=ast.Load()):
            yield node, [node.value, node.slice]
        case ast.Assign(targets=[ast.Subscript() as target]):
            yield target, [node.value, target.slice]
        case ast.AugAssign():
            yield node, [node.value]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _CALLED_AS:
            if not any(isinstance(argument, ast.Starred) for argument in node.args):
                owner = [node.func.value] if isinstance(node.func, ast.Attribute) else []
                yield node, [*owner, *node.args]
