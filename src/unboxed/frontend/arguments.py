"""How the arguments of a call bind to a function's parameters."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

from unboxed.errors import CompileError
from unboxed.frontend import registry
from unboxed.frontend.bindings import Binding
from unboxed.frontend.names import Names
from unboxed.ir.nodes import Const, Value, integer, static
from unboxed.syntax import generated
from unboxed.syntax.source import Source
from unboxed.types import STR, Marker, Record

Keywords = dict[str, Value]

#: The key in `Keywords` of a dict, from `**`, whose names are not known when compiling.
OTHER_KEYWORDS = "**"


class Spread:
    """The class of a last argument `*items` whose length is not known when compiling."""


class PassedKeywords:
    """The class of a `**keywords` parameter, whose names are known when compiling."""


class Indirect:
    """The class of a box around what a closure holds, where that may be a closure like itself."""


def has_spread(args: list[Value]) -> bool:
    return bool(args) and args[-1].type.cls is Spread


class Arguments(Names, ABC):
    @abstractmethod
    def call(self, callee: Value, args: list[Value], keywords: Keywords | None = None) -> Value: ...

    def helper(self, name: str, /, *args: Value) -> Value:
        return self.call(static(registry.HELPERS[name]), list(args))

    def with_counted(
        self,
        source: Source,
        args: list[Value],
        keywords: Keywords,
        closure: Value | None,
        then: Callable[[list[Value]], Value],
    ) -> Value:
        """Translate `then` for each number of parameters that a spread could fill."""
        if not has_spread(args):
            return then(args)
        named = keywords.keys() - source.positional[: len(source.node.args.posonlyargs)]
        following = source.positional[len(args) - 1 :]
        vacant = [*itertools.takewhile(lambda name: name not in named, following)]
        takes_rest = source.node.args.vararg is not None and len(vacant) == len(following)
        if takes_rest and not vacant:
            return then(args)
        *leading, spread = args
        [items] = self.parts(spread)
        size = self.call(static(len), [items])
        required = [name for name in vacant if not self._has_default(source, name, closure)]

        def taking(count: int) -> Value:
            if count > len(vacant):
                self.fail(TypeError, f"{source.qualname}() was given the wrong number of arguments")
            with_rest = takes_rest and count == len(vacant)

            def call() -> Value:
                taken = [self.helper("spread_item", items, integer(at)) for at in range(count)]
                if with_rest:
                    rest = self.helper("spread_rest", items, integer(count))
                    taken.append(self.make_record(Spread, items=rest))
                return then([*leading, *taken])

            fits = self.compare("ge" if with_rest else "eq", size, integer(count))
            return self.choose(fits, call, lambda: taking(count + 1))

        return taking(0 if OTHER_KEYWORDS in keywords else len(required))

    def bind_arguments(
        self, source: Source, args: list[Value], keywords: Keywords, closure: Value | None
    ) -> Keywords:
        if not keywords and len(args) == len(source.positional) == len(source.parameters):
            return dict(zip(source.positional, args, strict=True))
        is_model = source.is_library and not generated.was_written_here(source)

        def mismatch(problem: str) -> NoReturn:
            if is_model:
                refuse_arguments(source.name, problem)
            self.fail(TypeError, f"{source.qualname}() {problem}")

        spec, names = source.node.args, source.positional
        named = [*names[len(spec.posonlyargs) :], *source.keyword_only]
        bound = dict(zip(names, args, strict=False))
        if spec.vararg:
            bound[spec.vararg.arg] = self.rest_of(args[len(names) :])
        elif len(args) > len(names):
            mismatch(f"takes {len(names)} positional arguments but {len(args)} were given")
        others = {name: value for name, value in keywords.items() if name not in named}
        for name in filter(keywords.__contains__, named):
            if name in bound:
                mismatch(f"got multiple values for argument '{name}'")
            bound[name] = keywords[name]
        if OTHER_KEYWORDS in others:
            if is_model and not hasattr(source.function, "__any_keywords__"):
                refuse_arguments(source.name, "the keywords are not known when compiling")
            taken = (n for n in (*named, *others) if n in bound | others and n != OTHER_KEYWORDS)
            given = self.pack([Const(STR, name) for name in taken])
            table = self.helper("other_keywords", others[OTHER_KEYWORDS], given)
            for name in (name for name in named if name not in bound):
                fallback = self._default(source, name, closure) or static(Marker.MISSING)
                bound[name] = self.helper("take_keyword", table, Const(STR, name), fallback)
            if spec.kwarg:
                others[OTHER_KEYWORDS] = table
            else:
                self.helper("expect_no_keywords", table)
                del others[OTHER_KEYWORDS]
        if spec.kwarg:
            fields = {f"{name}.keyword": value for name, value in others.items()}
            bound[spec.kwarg.arg] = self.make_record(
                PassedKeywords, _names_static=static(" ".join(others)), **fields
            )
        elif others:
            mismatch(f"got an unexpected keyword argument '{next(iter(others))}'")
        for name in source.parameters:
            if name not in bound:
                default = self._default(source, name, closure)
                bound[name] = default or mismatch(f"missing required argument '{name}'")
        return bound

    def rest_of(self, args: list[Value]) -> Value:
        """The tuple of these arguments."""
        if not has_spread(args):
            return self.make_tuple(args)
        [items] = self.parts(args[-1])
        if len(args) == 1:
            return items
        return self.helper("concatenate_tuples", self.make_tuple(args[:-1]), items)

    def _has_default(self, source: Source, name: str, closure: Value | None) -> bool:
        if closure is None:
            return name in self._defaults(source, name)
        assert isinstance(closure.type, Record)
        return f"{name}.default" in closure.type.names

    def _default(self, source: Source, name: str, closure: Value | None) -> Value | None:
        if not self._has_default(source, name, closure):
            return None
        if closure is not None:
            return self.closure_part(closure, f"{name}.default")
        return self.constant(self._defaults(source, name)[name])

    def _defaults(self, source: Source, name: str) -> dict[str, Any]:
        """The defaults of the parameters that are passed in the same way as `name`."""
        by_position = name in source.positional
        binding = Binding(source.function, "__defaults__" if by_position else "__kwdefaults__")
        defaults = binding.read()
        if not source.is_library:
            self.program.guards[binding] = defaults
        if by_position:
            return dict(zip(reversed(source.positional), reversed(defaults or ()), strict=False))
        return defaults or {}

    def closure_part(self, closure: Value, field: str) -> Value:
        part = self.extract(closure, field)
        return self.get_field(part, "value") if part.type.cls is Indirect else part

    def keywords_in(self, passed: Value) -> Keywords:
        names, *values = self.parts(passed)
        return dict(zip(self.known(names).split(), values, strict=True))


def refuse_arguments(name: str, problem: str) -> NoReturn:
    raise CompileError(
        f"`{name.strip('_')}` is not supported with these arguments: {problem}",
        "check the call, or see docs/supported.md for the forms that compile.",
    )
