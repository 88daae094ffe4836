"""Calls: what a callee is, how arguments bind, and how classes and closures make their values."""

from __future__ import annotations

import inspect
import types
import typing
from abc import abstractmethod
from typing import Any, NoReturn

from unboxed.errors import CompileError
from unboxed.frontend import observer, registry
from unboxed.frontend.arguments import (
    OTHER_KEYWORDS,
    Arguments,
    Indirect,
    Keywords,
    has_spread,
    refuse_arguments,
)
from unboxed.frontend.bindings import Binding, Restart
from unboxed.frontend.flow import UNBOUND, settled
from unboxed.frontend.lookup import is_builtin, is_stand_in, lookup, wraps_container
from unboxed.frontend.program import Specialisation, instances_in
from unboxed.ir import ops
from unboxed.ir.nodes import NOTHING, Const, Value, integer, static
from unboxed.syntax import generated
from unboxed.syntax.source import Source
from unboxed.types import BOOL, INT, NONE, STR, Instance, Record, Static, Type, classes, widen
from unboxed.types.model import name_of


@registry.intrinsic
def _assemble(translator: Calls, cls: Value, *fields: Value) -> Value:
    return translator.make_value(translator.known(cls), fields)


class Calls(Arguments):
    @abstractmethod
    def special(self, owner: Value, name: str, /, *args: Value, **keywords: Value) -> Value | None:
        """Call a method of the owner's class, or give None if there is none."""

    def call(self, callee: Value, args: list[Value], keywords: Keywords | None = None) -> Value:
        return self.split(callee, lambda one: self._call_member(one, args, keywords or {}))

    def _call_member(self, callee: Value, args: list[Value], keywords: Keywords) -> Value:
        match callee.type:
            case Static(value=target):
                return self._call_static(target, args, keywords)
            case Record(cls=types.MethodType):
                function, owner = self.parts(callee)
                return self.call(function, [owner, *args], keywords)
            case Record(cls=types.FunctionType):
                source = self.known(self.extract(callee, "_source_static"))
                return self.invoke(source, args, keywords, callee)
        result = self.special(callee, "__call__", *args, **keywords)
        return result or self.fail(
            TypeError, f"'{name_of(callee.type.cls)}' object is not callable"
        )

    def _call_static(self, target: Any, args: list[Value], keywords: Keywords) -> Value:
        target = registry.replacement_for(target) or target
        if isinstance(target, registry.Intrinsic):
            return self._expand(target, args, keywords)
        if isinstance(target, Source):
            return self.invoke(target, args, keywords)
        if isinstance(target, types.FunctionType):
            if wrapper := registry.WRAPPERS.get(target.__code__):
                wrapped = self.constant(vars(target)["__wrapped__"])
                return self.call(static(wrapper), [wrapped, *args], keywords)
            return self.invoke(self.source_for(target), args, keywords)
        if isinstance(target, type):
            return self._construct(target, args, keywords)
        if hasattr(type(target), "__unboxed__"):
            return self._call_jit(target, args, keywords)
        if isinstance(origin := typing.get_origin(target), type):
            made = self._call_static(origin, args, keywords)
            self.split(made, lambda one: self.helper("note_alias", one, static(target)))
            return made
        if not callable(target):
            self.fail(TypeError, f"'{type(target).__name__}' object is not callable")
        if type(target) in registry.MODELS and lookup(type(target), "__call__"):
            return self.special(static(target), "__call__", *args, **keywords) or NOTHING
        refuse_function(target)

    def _call_jit(self, target: Any, args: list[Value], keywords: Keywords) -> Value:
        """It can be inlined like any other function, but keeps its own `fastmath`."""
        before = set(self.function.instrs())
        result = self._call_static(target.__unboxed__, args, keywords)
        if options := getattr(target, "_options", None):
            made = (instr for instr in self.function.instrs() if instr not in before)
            self.function.fastmath |= dict.fromkeys(made, options.fastmath)
        return result

    def source_for(self, function: types.FunctionType, owner: type = object) -> Source:
        if is_third_party(function):
            refuse_function(function)
        function = self.program.lessons.substitutes.get(
            vars(function).get("__stand_in__"), function
        )
        source = generated.method_source(owner, function)
        if not source.is_library:
            self.program.guards[Binding(function, "__code__")] = function.__code__
        return source

    def _expand(
        self, intrinsic: registry.Intrinsic, args: list[Value], keywords: Keywords
    ) -> Value:
        def expand(*values: Value) -> Value:
            return intrinsic.expand(self, *values, **keywords) or NOTHING

        if not self.source.is_library:
            try:
                inspect.signature(intrinsic.expand).bind(self, *args, **keywords)
            except TypeError as error:
                refuse_arguments(intrinsic.expand.__name__, str(error))
        if has_spread(args) or OTHER_KEYWORDS in keywords:
            refuse_arguments(intrinsic.expand.__name__, "their number is not known when compiling")
        return self.split_all(args, expand) if intrinsic.splits else expand(*args)

    def _construct(self, cls: type, args: list[Value], keywords: Keywords) -> Value:
        if maker := lookup(cls, "__make__"):
            return self.call(static(maker.value), [static(cls), *args], keywords)
        if typing.is_typeddict(cls):
            return self.call(static(dict), args, keywords)
        if replacement := registry.replacement_for(type(cls).__call__):
            return self.call(static(replacement), [static(cls), *args], keywords)
        if is_builtin(cls) and not issubclass(cls, BaseException):
            refuse_function(cls)
        observer.check_class(cls)
        if inspect.isabstract(cls) or getattr(cls, "_is_protocol", False):
            self.fail(TypeError, f"Can't instantiate abstract class {cls.__name__}")
        if classes.is_value_class(cls):
            self.program.guards[Binding(cls, "__init__")] = Binding(cls, "__init__").read()
            return self.invoke(
                generated.record_constructor(cls, _assemble), [static(cls), *args], keywords
            )
        creator = lookup(cls, "__new__")
        if creator is None or is_builtin(creator.owner):
            result = self.new_object(cls, args)
            self._initialise(result, args, keywords)
            return result

        def initialised(made: Value) -> Value:
            if cls in made.type.cls.__mro__:
                self._initialise(made, args, keywords)
            return made

        created = self.call(static(creator.value.__func__), [static(cls), *args], keywords)
        return self.split(created, initialised)

    def _initialise(self, made: Value, args: list[Value], keywords: Keywords) -> None:
        def refuse(_: Value) -> Value:
            self.fail(TypeError, "__init__() should return None")

        if (result := self.special(made, "__init__", *args, **keywords)) and result.type != NONE:
            self.partition(result, NONE.__eq__, lambda none: none, refuse)

    def new_object(self, cls: type, args: list[Value]) -> Value:
        if getattr(cls, "__parameters__", ()) or is_stand_in(cls):
            instance = self.instance_here(cls, lambda: self.program.observer.new_instance(cls))
        else:
            instance = self.program.observer.class_instance(cls)
        is_error = issubclass(cls, BaseException)
        made = self.make_object(instance, {"_args": self.rest_of(args)} if is_error else {})
        if wraps_container(cls):
            self.helper("add_contents", made)
        return made

    def make_closure(self, source: Source, defaults: Keywords) -> Value:
        captured = {
            name: self.env.get(f".{name}" if name in self.source.cells else name, UNBOUND)
            for name in source.captures
        }
        fields = {f"{name}.captured": value for name, value in captured.items()}
        fields |= {f"{name}.default": value for name, value in defaults.items()}
        for field, value in fields.items():
            if (source, field) in self.program.lessons.indirect:
                box = self.program.boxes.setdefault((source, field), Instance(Indirect))
                fields[field] = self.make_object(box, {"value": value})
            elif _holds_closure(value.type, source):
                self.program.lessons.indirect.add((source, field))
                raise Restart
        return self.make_record(types.FunctionType, _source_static=static(source), **fields)

    def invoke(
        self, source: Source, args: list[Value], keywords: Keywords, closure: Value | None = None
    ) -> Value:
        def enter(counted: list[Value]) -> Value:
            bound = self.bind_arguments(source, counted, keywords, closure)
            return self._enter(source, bound, closure)

        return self.with_counted(source, args, keywords, closure, enter)

    def _enter(self, source: Source, bound: Keywords, closure: Value | None) -> Value:
        for name in source.known_parameters:
            value = bound[name]
            if isinstance(value, Const) and value.type in (INT, BOOL, STR):
                bound[name] = static(value.value)
        values = [bound[name] for name in source.parameters] + ([closure] if closure else [])
        if not source.is_generator:
            return self.call_specialised(source, values)
        if self.owner.parent is not None:
            widen(self.program.made_inside[source], BOOL)
        generator = self.instance_here(
            source, lambda: Instance(types.GeneratorType, variant=source)
        )
        fields = {f"_argument{index}": value for index, value in enumerate(values)}
        fields |= dict.fromkeys(("_sent", "_thrown", "_returned"), NOTHING)
        return self.make_object(generator, {"_state": integer(0), **fields})

    def call_specialised(self, source: Source, values: list[Value]) -> Value:
        types_ = tuple(value.type for value in values)
        callee = self.program.specialise(source, types_, self.owner, (self.owner, self.node))
        if callee.final and callee.arguments == types_:
            return self._paste(callee, values)
        self.owner.calls.append((callee, self.node))
        returned = self.read(callee.result)
        self.cuts += callee.cut_short
        if callee.makes_result:
            self.made += instances_in(returned)
        result = self.emit(ops.CALL, returned, *values, attr=callee.function)
        return callee.known or result

    def _paste(self, callee: Specialisation, args: list[Value]) -> Value:
        """Inline a small, finished library function now, so that its constants fold here."""
        values = dict(zip(callee.function.params, args, strict=True))
        *body, last = callee.function.entry.instrs
        for instr in body:
            operands = (values.get(v, v) for v in instr.args)
            values[instr] = self.emit(instr.op, instr.type, *operands, attr=instr.attr)
        if last.op is not ops.RETURN:
            self.stop(last.op, *(values.get(v, v) for v in last.args), attr=last.attr)
        return settled(values.get(last.args[0], last.args[0]))


def _holds_closure(held: Type, source: Source) -> bool:
    return any(
        isinstance(member, Record)
        and any(item == Static(source) or _holds_closure(item, source) for item in member.items)
        for member in held.members
    )


def is_third_party(function: types.FunctionType) -> bool:
    """Whether a function belongs to a library that we model, whose own source is no use to us."""
    package = (function.__module__ or "").partition(".")[0]
    return package in ("numpy", "scipy", "random", "re", "logging", "os", "warnings", "enum")


def refuse_function(function: Any) -> NoReturn:
    module = getattr(function, "__module__", None) or "builtins"
    name = getattr(function, "__qualname__", None) or name_of(function)
    raise CompileError(
        f"`{name if module == 'builtins' else f'{module}.{name}'}` is not supported",
        "call it outside the compiled function and pass the result in, or write it in Python.",
    )
