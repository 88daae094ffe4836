"""A compiled program as plain data, and the way back from that data to this process's objects.

A route is a tuple that says how to find one object. Following a recipe's routes in order gives a
survey, whose digest must be the one that the compiling process saw.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import marshal
import operator
import pickle
import sys
from collections import deque
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from unboxed import host
from unboxed.bridge.cache import store
from unboxed.bridge.cache.survey import Survey, describe_code, find_named, is_fixed
from unboxed.bridge.program import Built, Call, definition_of

Route = tuple[Any, ...]

_RECIPES_FOR_ONE_KEY = 8
_ITEMS_SEARCHED = 256
_ITEMS_IN_A_KEY: dict[type, int] = {list: 1, dict: 2, tuple: 8}


class Recipe(NamedTuple):
    routes: tuple[Route, ...]
    digest: bytes
    image: bytes
    exports: tuple[str, ...]
    objects: tuple[Route, ...]


class Finder:
    """Follows routes, and surveys what it finds."""

    def __init__(self, call: Call) -> None:
        self.survey = Survey()
        self.survey.add(call.function)
        self.guards: list[tuple[Any, str, Any]] = []
        #: Where to look for the classes and the functions that come in as data.
        self.inputs: list[Any] = [*call.args, *call.keywords.values()]

    def follow(self, route: Route) -> None:
        match route:
            case ("guard", holder, name):
                holder = self.find(holder)
                if type(holder) is dict and name not in holder and is_fixed(holder.get("__name__")):
                    getattr(sys.modules[holder["__name__"]], name, None)  # it may import on demand
                self.guards.append((holder, name, host.read_binding(holder, name)))
                self.survey.add(self.guards[-1][2])
            case ("input", holder, name):
                self.inputs.append(host.read_binding(self.find(holder), name))
            case _:
                self.survey.add(self.find(route))

    def find(self, route: Route) -> Any:
        match route:
            case ("surveyed", number):
                return self.survey.objects[number]
            case ("literal", value):
                return sys.intern(value) if type(value) is str else value
            case ("named", module, name):
                if is_fixed(module):
                    importlib.import_module(module)
                return find_named(module, name)
            case ("data", first, *steps):
                found = self.inputs[first]
                for step in steps:
                    found = contents(found)[step]
                return found
            case ("pinned", name, value):
                return {name: self.find(value)}
            case ("function", code, routes):
                return FunctionType(code, {name: self.find(route) for name, route in routes})
            case ("alias", origin, routes):
                return self.find(origin)[tuple(map(self.find, routes))]
            case ("union", routes):
                return functools.reduce(operator.or_, map(self.find, routes))
            case ("dtype", name):
                return sys.modules["numpy"].dtype(name)
            case ("pickled", data):
                return pickle.loads(data)
        raise LookupError(route)


def contents(value: Any) -> list[Any]:
    """The class of an object, and the first few things in it. None of the user's code runs."""
    parts: Any = ()
    if type(value) in (list, tuple, set, frozenset, deque):
        parts = value
    elif isinstance(value, dict):
        parts = itertools.chain.from_iterable(dict.items(value))
    elif type(value) is functools._lru_cache_wrapper:
        parts = [value.__wrapped__]
    elif type(value) is MethodType:
        parts = [value.__func__, value.__self__]
    elif not callable(value):
        parts = getattr(value, "__dict__", {}).values()
    return [type(value), *itertools.islice(parts, _ITEMS_SEARCHED)]


def programs_for(call: Call) -> Iterator[Built]:
    """The cached programs that are right for this process. Their arguments may still not fit."""
    for recipe in _recipes(_key(call)):
        try:
            finder = Finder(call)
            for route in recipe.routes:
                finder.follow(route)
            if finder.survey.digest() != recipe.digest:
                continue
            objects = tuple(map(finder.find, recipe.objects))
        except Exception:  # in another program, a route may lead anywhere or nowhere
            continue
        yield Built(recipe.image, recipe.exports, objects, tuple(finder.guards))


def turn_to_compile(call: Call) -> contextlib.AbstractContextManager[None]:
    return store.turn_to_write(_key(call))


def keep(call: Call, recipe: Recipe) -> None:
    key = _key(call)
    others = [old for old in _recipes(key) if old.image != recipe.image or old[:2] != recipe[:2]]
    store.write(
        key, marshal.dumps([tuple(one) for one in [recipe, *others][:_RECIPES_FOR_ONE_KEY]])
    )


def _recipes(key: str) -> list[Recipe]:
    stored = store.read(key)
    return [Recipe(*fields) for fields in marshal.loads(stored)] if stored else []


def _key(call: Call) -> str:
    """Tells options apart. For the rest it only narrows the search: the digest and checks rule."""
    values = (*call.args, *call.keywords.values())
    shapes = [_shape(value, 3) for value in values]
    if hasattr(call.definition, "__holds_users__"):  # or all derivatives would share a key
        held = (cell.cell_contents for cell in call.definition.__closure__)
        shapes += [_shape(definition_of(value) or value, 0) for value in held]
    code = describe_code(call.definition.__code__)
    return repr((code, shapes, tuple(call.keywords), call.options))


def _shape(value: Any, levels: int) -> object:
    cls = type(value)
    if cls is getattr(sys.modules.get("numpy"), "ndarray", None):
        return value.dtype.str, value.ndim, value.strides[-1:] == (value.itemsize,)
    if cls is FunctionType:  # or all the kernels that are launched would share a key
        return describe_code(value.__code__)
    if levels and cls in _ITEMS_IN_A_KEY:
        inside = contents(value)[1 : 1 + _ITEMS_IN_A_KEY[cls]]
        return cls.__name__, [_shape(item, levels - 1) for item in inside]
    return cls.__qualname__
