"""The methods of generators, and what `yield from` passes between two iterators."""

from __future__ import annotations

import sys
import types
from typing import Any

from unboxed.frontend.lookup import is_library_generator
from unboxed.frontend.registry import Known, helper, inlined, model
from unboxed.layouts.heap import Failure
from unboxed.lib.iteration import iterable_now
from unboxed.passes.generators import FINISHED
from unboxed.runtime.memory import allocate, field, initialise
from unboxed.runtime.reflection import (
    DONE,
    comptime,
    gathered,
    is_builtin_value,
    is_walkable,
    may_raise,
    raise_again,
    resume,
    type_of,
    unsupported,
)
from unboxed.types import Type

_CLOSE_RETURNS = sys.version_info >= (3, 13)


@comptime
def _can_be_sent_to(kind: Type) -> bool:
    """Most of the library's generators stand for iterators that have only `__next__`."""
    return kind.cls in (types.GeneratorType, _Delegate) and not is_library_generator(kind)


@inlined
def _require_protocol(generator: Any, name: Known) -> None:
    if not _can_be_sent_to(type_of(generator)):
        unsupported("`{}` on an iterator that is not a generator", name)


@model(types.GeneratorType)
class GeneratorMethods:
    def __iter__(self: Any) -> Any:
        return self

    @inlined
    def __step__(self: Any) -> Any:
        if not may_raise(StopIteration):
            return resume(self)
        try:
            return resume(self)
        except StopIteration as stop:
            if not _can_be_sent_to(type_of(self)):  # it stands for an iterator such as `map`
                return DONE
            raise RuntimeError("generator raised StopIteration") from stop

    def __next__(self: Any) -> Any:
        item = self.__step__()
        if item is DONE:
            returned, self._returned = self._returned, None
            raise StopIteration if returned is None else StopIteration(returned)
        return item

    def send(self: Any, value: Any) -> Any:
        _require_protocol(self, "send")
        if value is not None and self._state == 0:
            raise TypeError("can't send non-None value to a just-started generator")
        self._sent = value
        return self.__next__()

    def throw(self: Any, error: Any, /) -> Any:
        _require_protocol(self, "throw")
        error = error() if isinstance(error, type) else error
        if self._state == FINISHED or not isinstance(error, BaseException):
            raise error
        self._thrown = error
        return self.__next__()

    def close(self: Any) -> Any:
        _require_protocol(self, "close")
        if self._state == FINISHED:
            return None
        self._thrown = GeneratorExit()
        try:
            item = self.__step__()
        except GeneratorExit:
            return None
        if item is not DONE:
            raise RuntimeError("generator ignored GeneratorExit")
        returned, self._returned = self._returned, None
        return returned if _CLOSE_RETURNS else None


@helper
def raise_thrown(generator: Any) -> None:
    error = generator._thrown
    if error is not None:
        generator._thrown = None
        raise_again(error)


@helper
def forward_sent(outer: Any, inner: Any) -> None:
    """Pass on to the generator of a `yield from` what was sent to the one that delegates."""
    error = outer._thrown
    if error is not None:
        if not _can_be_sent_to(type_of(inner)):
            raise_thrown(outer)
        elif isinstance(error, GeneratorExit):
            outer._thrown = None
            inner.close()
            raise_again(error)
        else:
            initialise(inner, "_thrown", error)
            outer._thrown = None
    if _can_be_sent_to(type_of(inner)):
        initialise(inner, "_sent", outer._sent)
    elif outer._sent is not None:
        raise AttributeError("this iterator has no attribute 'send'")


@helper
def returned_by(inner: Any) -> Any:
    return field(inner, "_returned") if isinstance(inner, types.GeneratorType | _Delegate) else None


@helper
@inlined
def delegate_to(iterable: Any) -> Any:
    """What `yield from` loops over."""
    source = iterable_now(iterable)
    if is_builtin_value(source) or is_walkable(source):
        return source
    return allocate(_Delegate, _iterator=source, _sent=None, _thrown=None, _returned=None)


class _Delegate:
    """An iterator of the user's own class, with the fields that a generator has."""


@model(_Delegate)
class _DelegateMethods:
    def __iter__(self: Any) -> Any:
        return self

    def __step__(self: Any) -> Any:
        iterator, error, self._thrown = self._iterator, self._thrown, None
        if error is not None and not hasattr(iterator, "throw"):
            raise_again(error)
        try:
            if error is not None:
                return iterator.throw(error)
            return next(iterator) if self._sent is None else iterator.send(self._sent)
        except StopIteration as stop:
            if not isinstance(stop, Failure) or len(gathered("python functions")):
                self._returned = stop.value
            return DONE

    def close(self: Any) -> None:
        if hasattr(self._iterator, "close"):
            self._iterator.close()
