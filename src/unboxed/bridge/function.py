"""The object that `unboxed.jit` returns. Calls to it go straight to `runtime.dispatch`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from types import MethodType
from typing import Any

from unboxed import host
from unboxed.bridge import native
from unboxed.bridge.program import DEFAULTS, Call, Options, definition_of
from unboxed.bridge.shared import runtime
from unboxed.errors import CompileError


def forwarded(name: str) -> Any:
    """An attribute of a wrapper that is really the wrapped function's."""
    return property(
        lambda wrapper: getattr(wrapper.__wrapped__, name),
        lambda wrapper, value: setattr(wrapper.__wrapped__, name, value),
        lambda wrapper: delattr(wrapper.__wrapped__, name),
    )


class _Dispatcher(host.Attributes):
    __code__ = forwarded("__code__")
    __defaults__ = forwarded("__defaults__")
    __kwdefaults__ = forwarded("__kwdefaults__")

    def __init__(self, function: Any, options: Options) -> None:
        functools.update_wrapper(self, function)
        self._function, self._options, self._variants = function, options, None

    @property
    def __unboxed__(self) -> Any:
        """Compiled code calls the function itself, so that it can be inlined."""
        return self._function

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        # CPython comes here only while the native pointer is null, or through `__call__` by name.
        from unboxed.bridge.variants import variants_for

        vectorcall = runtime()["unboxed_vectorcall"]
        variants = variants_for(self._function, self._options)
        self._variants = self._variants or variants
        native.connect(self, self._function, self._variants.table, vectorcall)
        return self(*args, **keywords)

    def _attempts(self, /, *args: Any, **keywords: Any) -> Iterator[None]:
        """Native code calls this when no variant takes the arguments."""
        call = Call(self._function, args, keywords, self._options)
        return self._variants.attempts(call)  # type: ignore[no-any-return]

    def __get__(self, owner: object, cls: type | None = None) -> Any:
        return self if owner is None else MethodType(self, owner)

    def __reduce__(self) -> Any:
        name = self._function.__qualname__
        found: object = sys.modules.get(self._function.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (make_jit, (self._function, self._options))

    def __repr__(self) -> str:
        return f"<unboxed.jit of {self._function.__qualname__}>"


JitFunction = native.callable_type("unboxed.JitFunction", _Dispatcher)


def make_jit(function: Any, options: Options = DEFAULTS) -> Any:
    if isinstance(function, MethodType):
        return MethodType(make_jit(function.__func__, options), function.__self__)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(make_jit(function.__func__, options))
    if isinstance(function, type):
        from unboxed.bridge.resident.classes import make_resident

        return make_resident(function, lambda method: make_jit(method, options))
    return JitFunction(plain_function(function), options)


def options_of(function: Any) -> Options:
    return function._options if isinstance(function, _Dispatcher) else DEFAULTS


def plain_function(function: Any) -> Any:
    if isinstance(function, _Dispatcher):
        return function.__unboxed__
    if definition_of(function) is None:
        raise CompileError(
            f"{function!r} is not a Python function, so it has no source to compile",
            "pass a function made with `def` or `lambda`. It may call this.",
        )
    return function
