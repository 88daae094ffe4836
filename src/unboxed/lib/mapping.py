"""`map` and `filter`, and the base of every iterator that CPython writes in C.

These are objects and not generators, because they carry on after an exception has passed through.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, model
from unboxed.lib.boundary.core import ValueConverter, converter, to_python
from unboxed.lib.iteration import step
from unboxed.runtime.memory import allocate
from unboxed.runtime.reflection import DONE, MISSING, is_fixed, may_raise, pack, unroll
from unboxed.types.machine import Address

_MAP_CAN_BE_STRICT = sys.version_info >= (3, 14)


class Stepper:
    """A base for the models whose `_next` gives an item or DONE."""

    def __iter__(self: Any) -> Any:
        return self

    @inlined
    def __step__(self: Any) -> Any:
        if not may_raise(StopIteration):
            return self._next()
        try:
            return self._next()
        except StopIteration:  # from a function that it called
            return DONE

    def __next__(self: Any) -> Any:
        item = self._next()
        if item is DONE:
            raise StopIteration
        return item


@converter()
class _StepperConverter(ValueConverter):
    """Python receives a generator of the same items."""

    def accepts(kind: Any, python: Address) -> bool:
        return False

    def export(stepper: Any) -> Any:
        return to_python(item for item in stepper)


def iterator(cls: type) -> Callable[[type], Any]:
    """Declare a subclass of `Stepper` as the model of `cls`."""
    converter(cls)(_StepperConverter)
    return model(cls)


@implements(map)
@inlined
def map_(function: Any, /, *iterables: Any, strict: Known = MISSING) -> Any:
    if strict is not MISSING and not _MAP_CAN_BE_STRICT:
        raise TypeError("map() takes no keyword arguments")
    if len(iterables) == 0:
        raise TypeError("map() must have at least two arguments.")
    if not is_fixed(iterables) or strict is not MISSING:
        rows = zip(*iterables, strict=strict is not MISSING and strict)
        return allocate(map, _function=lambda row: function(*row), _sources=(rows,))
    sources: Any = ()
    for iterable in unroll(iterables):
        sources = pack(*sources, iter(iterable))
    return allocate(map, _function=function, _sources=sources)


@iterator(map)
class MapMethods(Stepper):
    @inlined
    def _next(self: Any) -> Any:
        if not is_fixed(self._sources):  # maps over different numbers of iterables have met
            return self._next_of_any()
        items: Any = ()
        for source in unroll(self._sources):
            item = step(source)
            if item is DONE:
                return DONE
            items = pack(*items, item)
        return self._function(*items)

    def _next_of_any(self: Any) -> Any:
        items = []
        for source in self._sources:
            item = step(source)
            if item is DONE:
                return DONE
            items.append(item)
        return self._function(*items)


@implements(filter)
@inlined
def filter_(function: Any, iterable: Any, /) -> Any:
    return allocate(filter, _function=function, _source=iter(iterable))


@inlined
def next_that(outcome: Known, test: Any, source: Any) -> Any:
    """The next item on which `test` has this outcome. With no test, it is the item's truth."""
    while True:
        item = step(source)
        if item is DONE:
            return DONE
        if bool(item if test is None else test(item)) == outcome:
            return item


@iterator(filter)
class FilterMethods(Stepper):
    @inlined
    def _next(self: Any) -> Any:
        return next_that(True, self._function, self._source)
