"""`contextmanager` and `suppress`. `nullcontext` and `closing` compile from their own source."""

from __future__ import annotations

import contextlib
from typing import Any

from unboxed.frontend.registry import implements, implements_wrapper, intrinsic, model
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value
from unboxed.lib.iteration import step
from unboxed.runtime.memory import record
from unboxed.runtime.reflection import DONE, may_raise
from unboxed.types import Instance


class _Managed:
    """What a function that is decorated with `contextmanager` returns."""

    _stands_for_ = contextlib.AbstractContextManager


@implements_wrapper(contextlib.contextmanager)
def _manage(function: Any, /, *args: Any, **keywords: Any) -> Any:
    return record(_Managed, _generator=_always_finished(function(*args, **keywords)))


@intrinsic
def _always_finished(t: Translator, generator: Value) -> Value:
    """`with` runs this generator to its end, so it may yield where it has something to clean up."""
    for member in generator.type.members:
        if isinstance(member, Instance):
            t.program.finished_generators.add(member.variant)
    return generator


@model(_Managed)
class _ManagedMethods:
    def __enter__(self: Any) -> Any:
        value = step(self._generator)
        if value is DONE:
            raise RuntimeError("generator didn't yield")
        return value

    def __exit__(self: Any, cls: Any, error: Any, traceback: Any) -> bool:
        if error is not None:
            self._generator._thrown = error
        if may_raise(StopIteration) and isinstance(error, StopIteration):
            try:
                item = step(self._generator)
            except RuntimeError as raised:
                if raised.__cause__ is error:  # it has only passed through the generator
                    return False
                raise
        else:
            item = step(self._generator)
        if item is not DONE:
            raise RuntimeError("generator didn't stop")
        return True


class _Suppressed:
    """What `suppress` returns."""

    _stands_for_ = contextlib.AbstractContextManager


@implements(contextlib.suppress)
def _suppress(*classes: Any) -> Any:
    return record(_Suppressed, _classes=classes)


@model(_Suppressed)
class _SuppressedMethods:
    def __enter__(self: Any) -> None:
        pass

    def __exit__(self: Any, cls: Any, error: Any, traceback: Any) -> bool:
        return isinstance(error, self._classes)
