"""Operators, truth, identity and `isinstance`, by CPython's protocols."""

from __future__ import annotations

import abc
import ast
import operator
import sys
import types
import typing
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sized
from typing import Any

from unboxed import host
from unboxed.errors import CompileError
from unboxed.frontend.assigning import Assigning
from unboxed.frontend.bindings import Binding
from unboxed.frontend.lookup import is_builtin, is_library_generator, is_stand_in, lookup
from unboxed.frontend.registry import MODELS
from unboxed.ir import ops
from unboxed.ir.fold import fits
from unboxed.ir.nodes import Const, Fault, Value, boolean, integer, static
from unboxed.layouts.heap import FAILURE
from unboxed.types import BOOL, FLOAT, INT, NONE, NOT_IMPLEMENTED, Instance, Static, Type
from unboxed.types.enums import Enumerated
from unboxed.types.machine import Address
from unboxed.types.model import name_of

# Each operator's method, less its underscores, and its symbol.
BINARY: dict[type, tuple[str, str]] = {
    ast.Add: ("add", "+"), ast.Sub: ("sub", "-"), ast.Mult: ("mul", "*"),
    ast.Div: ("truediv", "/"), ast.FloorDiv: ("floordiv", "//"), ast.Mod: ("mod", "%"),
    ast.Pow: ("pow", "**"), ast.MatMult: ("matmul", "@"), ast.LShift: ("lshift", "<<"),
    ast.RShift: ("rshift", ">>"), ast.BitAnd: ("and", "&"), ast.BitOr: ("or", "|"),
    ast.BitXor: ("xor", "^"), ast.Eq: ("eq", "=="), ast.NotEq: ("ne", "!="), ast.Lt: ("lt", "<"),
    ast.LtE: ("le", "<="), ast.Gt: ("gt", ">"), ast.GtE: ("ge", ">="),
}  # fmt: skip
_SYMBOLS = dict(BINARY.values())
_MIRRORS = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_MACHINE = {
    "add": ops.ADD, "sub": ops.SUB, "mul": ops.MUL, "floordiv": ops.DIV, "mod": ops.REM,
    "lshift": ops.SHL, "rshift": ops.SHR, "and": ops.AND, "or": ops.OR, "xor": ops.XOR,
}  # fmt: skip


_SEQUENCES = (list, tuple, str, bytes, bytearray, deque)
_STANDARD_BASES = ("collections.abc", "numbers")

_SPECIALS_OF: dict[type, tuple[str, ...]] = {
    Hashable: ("__hash__",),
    Iterable: ("__iter__", "__more__"),
    Iterator: ("__next__", "__step__"),
    Sized: ("__len__",),
}


class FailureClass:
    """The class of what `type` gives for a failure."""

    _class: Address


def fold_numbers(name: str, a: Any, b: Any) -> Any:
    """CPython's result for two constants, or None if it raises or might take long."""
    if name in ("pow", "lshift") and isinstance(b, int) and abs(b) > 1024:
        return None
    try:
        result = getattr(operator, f"__{name}__")(a, b)
    except (ArithmeticError, AttributeError, TypeError, ValueError):
        return None
    return result if isinstance(result, int | float) else None


class Operators(Assigning):
    def binary(self, name: str, a: Value, b: Value, in_place: bool = False) -> Value:
        def apply(x: Value, y: Value) -> Value:
            result = self._binary(name, x, y, in_place)
            self.function.operators.add(result)
            return result

        return self.split_all([a, b], apply)

    def _binary(self, name: str, a: Value, b: Value, in_place: bool) -> Value:
        if isinstance(a, Const) and isinstance(b, Const):
            if name in ("eq", "ne") and a.type.cls is b.type.cls is type:
                return boolean((a.type == b.type) == (name == "eq"))
            if name == "or" and isinstance(a.type, Static) and isinstance(b.type, Static):
                return self._union_of_classes(a.value, b.value)
            if {a.type, b.type} <= {INT, FLOAT, BOOL} or (
                name in _MIRRORS and a.type.cls is b.type.cls is str
            ):
                result = fold_numbers(name, a.value, b.value)
                if isinstance(result, float) or (result is not None and fits(result)):
                    return self.constant(result)
        if a.type is b.type is INT:
            if name in _MIRRORS:
                return self.compare(name, a, b)
            if name in _MACHINE and self.is_unchecked:
                return self.emit(_MACHINE[name], INT, a, b)
        mirror = _MIRRORS.get(name, f"r{name}")
        tries = [(a, name, b)]
        if name in _MIRRORS or a.type.cls is not b.type.cls:
            tries.insert(0 if self._goes_first(b.type, a.type, mirror) else 1, (b, mirror, a))
        if in_place:
            tries.insert(0, (a, f"i{name}", b))
        if name == "mul" and not is_builtin(b.type.cls):
            # Repeating a built-in sequence is the last resort, even by something with `__index__`.
            tries.sort(key=lambda attempt: attempt[0].type.cls in _SEQUENCES)
        return self._first_implemented(tries, lambda: self._no_operator(name, a, b))

    @property
    def is_unchecked(self) -> bool:
        return hasattr(self.source.function, "__unchecked__")

    def _union_of_classes(self, a: Any, b: Any) -> Value:
        try:
            return self.constant(a | b)
        except TypeError as error:
            self.fail(TypeError, str(error))

    def _goes_first(self, right: Type, left: Type, mirror: str) -> bool:
        """A subclass on the right gets the first try, unless it only inherits the operator."""
        if right.cls is left.cls or left.cls not in right.cls.__mro__:
            return False
        method = f"__{mirror}__"
        return mirror in _MIRRORS or lookup(right.cls, method) != lookup(left.cls, method)

    def _first_implemented(
        self, tries: list[tuple[Value, str, Value]], otherwise: Callable[[], Value]
    ) -> Value:
        for at, (owner, name, other) in enumerate(tries):
            result = self.special(owner, f"__{name}__", other)
            if result is not None:
                return self.partition(
                    result,
                    NOT_IMPLEMENTED.__ne__,
                    lambda answer: answer,
                    lambda _: self._first_implemented(tries[at + 1 :], otherwise),  # noqa: B023
                )
        return otherwise()

    def _no_operator(self, name: str, a: Value, b: Value) -> Value:
        if name in ("eq", "ne"):
            same = self.identical(a, b) if a.type.cls is b.type.cls else boolean(False)
            return same if name == "eq" else self.negate(same)
        operands = f"'{name_of(a.type.cls)}' and '{name_of(b.type.cls)}'"
        self.fail(
            TypeError, f"unsupported operand type(s) for {_SYMBOLS.get(name, name)}: {operands}"
        )

    def require_special(self, owner: Value, name: str, problem: str, *args: Value) -> Value:
        """Call a special method, or raise CPython's TypeError. `{}` in `problem` is the class."""

        def call(one: Value) -> Value:
            return self.special(one, name, *args) or self.fail(
                TypeError, problem.format(name_of(one.type.cls))
            )

        return self.split(owner, call)

    def truth(self, value: Value) -> Value:
        return value if value.type is BOOL else self.split(value, self._truth)

    def _truth(self, value: Value) -> Value:
        if value.type == NOT_IMPLEMENTED:
            if sys.version_info >= (3, 14):
                self.fail(TypeError, "NotImplemented should not be used in a boolean context")
            return boolean(True)
        if isinstance(value, Const) and value.type.cls.__module__ == "builtins":
            return boolean(bool(value.value))
        if answer := self.special(value, "__bool__"):
            problem = "__bool__ should return bool"
            return self.partition(
                answer, lambda m: m is BOOL, lambda b: b, lambda _: self.fail(TypeError, problem)
            )
        if self.has_special(value.type, "__len__"):
            return self.compare("ne", self.call(static(len), [value]), integer(0))
        return boolean(True)

    def identical(self, a: Value, b: Value) -> Value:
        for one, other in ((a, b), (b, a)):
            if isinstance(one.type, Static) and not self.may_stand_for(other.type, one.type):
                return self.holds(other, [m for m in other.type.members if m == one.type])
        if all(m == NONE or self._has_identity(m) for v in (a, b) for m in v.type.members):
            return self.compare("eq", a, b)  # each is one pointer
        # Between objects, a number that inference cannot rule out is no reason to refuse.
        of_objects = all(any(map(self._has_identity, v.type.members)) for v in (a, b))
        return self.split_all([a, b], lambda x, y: self._identical(x, y, of_objects))

    def may_stand_for(self, held: Type, named: Static) -> bool:
        """Whether a value may be this class, though its type does not say so."""
        return any(
            (isinstance(named.value, type) and m.cls is FailureClass) or _may_be(m, named.cls)
            for m in held.members
        )

    def _has_identity(self, held: Type) -> bool:
        return isinstance(held, Instance) and (
            self.source.is_library or not (held.frozen or held is FAILURE)
        )

    def _identical(self, a: Value, b: Value, of_objects: bool) -> Value:
        if FailureClass in (a.type.cls, b.type.cls):
            return self.truth(self.binary("eq", a, b))
        for one, other in ((a, b), (b, a)):
            if _may_be(one.type, other.type.cls) and (answer := self.special(one, "__is__", other)):
                return answer
        if a.type.cls is not b.type.cls or isinstance(a.type, Static) or isinstance(b.type, Static):
            return boolean(a.type == b.type)
        if a.type is BOOL or isinstance(a.type, Enumerated):
            return self.compare("eq", a, b)
        if self._has_identity(a.type) and self._has_identity(b.type):
            return self.compare("eq", a, b)
        if answer := self.special(a, "__is__", b):
            return answer
        if self.node in self.source.shortcuts:
            return boolean(False)
        problem = f"`is` cannot compare two {name_of(a.type.cls)} values, as they have no identity"
        if of_objects:
            self.stop(ops.FAIL, attr=Fault(NotImplementedError, problem, fatal=True))
        raise CompileError(
            problem,
            "write `==` to compare values"
            + (
                "."
                if is_builtin(a.type.cls)
                else ", or use a class that is not frozen if identity matters."
            ),
        )

    def class_test(self, classes: Value) -> Callable[[Type], bool | None]:
        """Whether each type is an instance of `classes`, or None where only running can tell."""
        wanted = flattened(self.known(classes))
        for cls in wanted:
            if not isinstance(cls, type):
                self.fail(
                    TypeError, "isinstance() arg 2 must be a type, a tuple of types, or a union"
                )

        def test(held: Type) -> bool | None:
            if held is FAILURE and FAILURE.cls not in wanted:
                if any(issubclass(BaseException, cls) for cls in wanted):
                    return True
                return None if any(issubclass(cls, BaseException) for cls in wanted) else False
            try:
                answers = [self._is_subclass(held, cls) for cls in wanted]
            except TypeError as error:
                raise CompileError(
                    f"this `isinstance` is not supported: {error}",
                    "test for the classes that implement it.",
                ) from None
            self.guard_unregistered(held.cls, wanted)
            return True if True in answers else None if None in answers else False

        return test

    def guard_unregistered(self, cls: type, bases: Iterable[type]) -> None:
        """Whether `cls` is a subclass of an abstract class may depend on what is registered."""
        for base in bases:
            is_settled = base.__module__ in _STANDARD_BASES and is_builtin(cls)
            if isinstance(base, abc.ABCMeta) and not is_settled and base not in cls.__mro__:
                self.program.note("abstract classes")
                for holder in (base, cls):
                    self.guard(Binding(holder, "_abc_impl"))  # which `bridge.watches` looks for

    def _is_subclass(self, held: Type, cls: type) -> bool | None:
        if isinstance(held, Static):
            return isinstance(held.value, cls)
        if is_library_generator(held) and not self.source.is_library and _may_be_iterator(cls):
            raise TypeError(f"it cannot tell whether this value is a {cls.__name__}")
        if cls in held.cls.__mro__:
            return True
        if isinstance(cls, abc.ABCMeta) and getattr(cls, "_is_runtime_protocol", False):
            if host.is_virtual_subclass(held.cls, cls):
                return True
        if getattr(cls, "_is_runtime_protocol", False) and not is_builtin(held.cls):
            return (
                None
                if isinstance(held, Instance)
                else all(
                    hasattr(held.cls, name) or name in getattr(held, "names", ())
                    for name in _protocol_members(cls)
                )
            )
        if _may_be(held, cls):
            raise TypeError(f"it cannot tell whether this value is a {cls.__name__}")
        if is_stand_in(held.cls) and cls.__module__ == "collections.abc":
            if cls not in _SPECIALS_OF:  # this class only stands in for one of CPython's
                raise TypeError(f"it cannot tell whether this value is a {cls.__name__}")
            return any(self.has_special(held, name) for name in _SPECIALS_OF[cls])
        if getattr(cls, "_is_runtime_protocol", False):
            return all(hasattr(held.cls, name) for name in _protocol_members(cls))
        if isinstance(getattr(type(cls), "__instancecheck__", None), types.FunctionType):
            if type(cls).__instancecheck__.__module__ not in ("abc", "typing"):
                raise TypeError("the metaclass defines `__instancecheck__`")
        return issubclass(held.cls, cls)

    def is_instance(self, value: Value, classes: Value) -> Value:
        test = self.class_test(classes)
        wanted = flattened(self.known(classes))

        def when_running(one: Value) -> Value:
            if one.type is FAILURE:
                return self.helper("failure_is", one, self.constant(wanted))
            protocols = [cls for cls in wanted if self._is_subclass(one.type, cls) is None]
            names = self.constant(tuple(map(_protocol_members, protocols)))
            return self.helper("has_any_of", one, names)

        return self.partition(
            value,
            lambda held: test(held) is None,
            lambda unsure: self.split(unsure, when_running),
            lambda rest: self.holds(rest, filter(test, rest.type.members)),
        )


def _may_be(held: Type, cls: type) -> bool:
    """Whether it is a stand-in for values of many classes, of which `cls` may be one."""
    return is_stand_in(held.cls) and issubclass(cls, getattr(held.cls, "_stands_for_", ()))


def _may_be_iterator(cls: type) -> bool:
    """Whether the library's generators stand for some of this class's objects, or only seem to."""
    is_unmodelled = cls.__module__ == "itertools" and cls not in MODELS
    return is_unmodelled or cls in (types.GeneratorType, Generator, reversed)


def _protocol_members(cls: type) -> tuple[str, ...]:
    names = getattr(cls, "__protocol_attrs__", None) or vars(typing)["_get_protocol_attrs"](cls)
    return tuple(sorted(names))


def flattened(classes: Any) -> tuple[Any, ...]:
    if isinstance(classes, types.UnionType) or typing.get_origin(classes) is typing.Union:
        classes = typing.get_args(classes)
    if isinstance(classes, tuple):
        return tuple(cls for part in classes for cls in flattened(part))
    is_alias = type(classes).__module__ == "typing" and not isinstance(classes, type)
    return (typing.get_origin(classes) if is_alias and not typing.get_args(classes) else classes,)
