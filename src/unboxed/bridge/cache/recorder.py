"""Works out the recipe for a program that has just been compiled, and keeps it."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import sys
import types
import typing
from collections import deque
from collections.abc import Iterable
from typing import Any

from unboxed.bridge.cache import store
from unboxed.bridge.cache.copies import route_to_copy
from unboxed.bridge.cache.recipe import Finder, Recipe, Route, contents, keep
from unboxed.bridge.cache.survey import ATOMS, Uncacheable, is_fixed, public_name
from unboxed.bridge.program import Built, Call
from unboxed.errors import CompileError
from unboxed.frontend import observer, registry
from unboxed.frontend.bindings import Binding
from unboxed.host import Marker

_OBJECTS_SEARCHED = 20_000
_PINNED = "<value>"


def record(call: Call, program: Built, variables: Iterable[Binding]) -> None:
    """A program that has no recipe is simply not kept."""
    if store.folder():
        expected = Uncacheable if os.environ.get("UNBOXED_VERIFY") else Exception
        with contextlib.suppress(expected, CompileError, RecursionError):
            keep(call, _Recorder(call).recipe(program, list(variables)))


class _Recorder:
    def __init__(self, call: Call) -> None:
        self.finder = Finder(call)
        self.numbers = self.finder.survey.numbers
        self.routes: list[Route] = []

    def recipe(self, program: Built, variables: list[Binding]) -> Recipe:
        self._add_bindings(program, variables)
        objects = tuple(map(self._route_to, program.objects))
        survey = self.finder.survey
        if any(_is_compiled_in(value) for value in survey.opaque if id(value) not in self._public):
            raise Uncacheable
        return Recipe(tuple(self.routes), survey.digest(), program.image, program.exports, objects)

    def _take(self, route: Route) -> None:
        self.routes.append(route)
        self.finder.follow(route)

    def _add_bindings(self, program: Built, variables: list[Binding]) -> None:
        """Each binding shows more holders. One that none shows is looked for in the data."""
        waiting = [("guard", holder, name) for holder, name, _ in program.guards]
        waiting += [("input", binding.holder, binding.name) for binding in variables]
        while waiting:
            known = [item for item in waiting if id(item[1]) in self.numbers]
            waiting = [item for item in waiting if id(item[1]) not in self.numbers]
            for how, holder, name in known:
                self._take((how, self._route_to(holder), name))
            if not known:
                self._add_one_of(waiting)
        compiled = {(id(holder), name): value for holder, name, value in program.guards}
        if any(compiled[id(holder), name] is not now for holder, name, now in self.finder.guards):
            raise Uncacheable  # another thread has changed the program already

    def _add_one_of(self, waiting: list[tuple[str, Any, str]]) -> None:
        for at, (how, holder, name) in enumerate(waiting):
            with contextlib.suppress(Uncacheable):
                self._take((how, self._route_to(holder), name))
                del waiting[at]
                return
        raise Uncacheable

    def _route_to(self, value: Any) -> Route:
        if type(value) in ATOMS:
            return "literal", value
        if type(value) is dict and list(value) == [_PINNED]:
            return "pinned", _PINNED, self._route_to(value[_PINNED])
        if route := _by_value(value) or route_to_copy(value) or self._by_parts(value):
            return route
        # The library may mean a module's own object, even where the user's code has it too.
        if id(value) not in self.numbers or any(value is v for v in self.finder.survey.opaque):
            route = self._by_name(value) or self._in_data(value)
            if route and route not in self.routes:
                self._take(route)
        if id(value) in self.numbers:
            return "surveyed", self.numbers[id(value)]
        if route is None:
            raise Uncacheable
        return route  # to a tuple, which a survey does not number

    def _by_parts(self, value: Any) -> Route | None:
        """For an alias that the compiler made, such as `Stack[int | None]`."""
        origin, parts = typing.get_origin(value), typing.get_args(value)
        if id(value) in self.numbers or not isinstance(origin, type) or not parts:
            return None
        if isinstance(value, types.UnionType):
            return "union", tuple(map(self._route_to, parts))
        subscript = getattr(origin, "__class_getitem__", None)
        if subscript is None or subscript(parts) != value:
            return None
        return "alias", self._route_to(origin), tuple(map(self._route_to, parts))

    def _by_name(self, value: Any) -> Route | None:
        name = public_name(value) or self._public.get(id(value))
        return name and ("named", *name)

    @functools.cached_property
    def _public(self) -> dict[int, tuple[str, str]]:
        """What the fixed modules hold. A name in the compiler is the last resort."""
        modules = sorted(filter(is_fixed, list(sys.modules)), key=_distance, reverse=True)
        names: dict[int, tuple[str, str]] = {}
        for module in modules:
            table = getattr(sys.modules[module], "__dict__", {})
            names[id(table)] = module, ""  # a survey of the module numbers its globals
            names.update({id(value): (module, name) for name, value in list(table.items())})
        return names | {id(marker): ("unboxed.host", f"Marker.{marker.name}") for marker in Marker}

    def _in_data(self, wanted: Any) -> Route | None:
        if id(wanted) in self.numbers:
            return None
        queue: deque[tuple[Any, Route]] = deque(
            (value, (at,)) for at, value in enumerate(self.finder.inputs)
        )
        seen: set[int] = set()
        while queue and len(seen) < _OBJECTS_SEARCHED:
            value, path = queue.popleft()
            if value is wanted:
                return "data", *path
            for at, part in enumerate(contents(value)):
                if type(part) not in ATOMS and id(part) not in seen:
                    seen.add(id(part))
                    queue.append((part, (*path, at)))
        return None


def _distance(module: str) -> tuple[bool, bool, int]:
    ours = module.startswith("unboxed.") and module not in ("unboxed.host", "unboxed.errors")
    return ours, module not in ("builtins", "types"), len(module)


def _by_value(value: Any) -> Route | None:
    """For a constant that the compiler made."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.dtype):
        is_shared = numpy.dtype(value.char) is value
        return ("dtype", value.char) if is_shared else ("pickled", pickle.dumps(value))
    if type(value) is tuple and all(type(item) in ATOMS for item in value):
        return "literal", value
    return None


def _is_compiled_in(value: object) -> bool:
    """Whether the compiler may have read more of an object than its identity."""
    if type(value) is object:
        return False
    return observer.is_static(value) or bool(observer.hook_for(registry.CONSTANTS, type(value)))
