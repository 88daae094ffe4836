"""The object that `unboxed.jit` returns. Calls to it go straight to `runtime.dispatch`."""

from __future__ import annotations

import functools
import os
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


class Wrapper:
    """Binds, copies and pickles as a function does. It is remade by the call in `_made_by`."""

    __slots__ = ()
    __code__ = forwarded("__code__")
    __defaults__ = forwarded("__defaults__")
    __kwdefaults__ = forwarded("__kwdefaults__")

    def __get__(self, owner: object, cls: type | None = None) -> Any:
        return self if owner is None else MethodType(self, owner)  # type: ignore[arg-type]

    def __reduce__(self) -> Any:
        from unboxed.bridge.pickling.saving import reduce_wrapper

        return reduce_wrapper(self)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: object) -> Any:
        return self


class Dispatcher(host.Attributes, Wrapper):
    #: What its pickle held, and the public call that made it if that was not `jit`.
    _sources: tuple[Any, ...] = ()
    _maker: tuple[Any, ...] = ()

    def __init__(self, function: Any, options: Options) -> None:
        functools.update_wrapper(self, function)
        self._function, self._options, self._variants = function, options, None

    @property
    def _made_by(self) -> tuple[Any, ...]:
        from unboxed.bridge.pickling.loading import jit

        return self._maker or (jit, self._function, tuple(self._options._asdict().items()))

    @property
    def __unboxed__(self) -> Any:
        """Compiled code calls the function itself, so that it can be inlined."""
        return self._function

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        # CPython comes here only while the native pointer is null, or through `__call__` by name.
        vectorcall = runtime()["unboxed_vectorcall"]
        from unboxed.bridge.variants import variants_for

        variants = variants_for(self._function, self._options)
        self._variants = self._variants or variants
        native.connect(self, self._function, self._variants.table, vectorcall)
        return self(*args, **keywords)

    def _attempts(self, /, *args: Any, **keywords: Any) -> Iterator[None]:
        """Native code calls this when no variant takes the arguments."""
        call = Call(self._function, args, keywords, self._options)
        return self._variants.attempts(call)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<unboxed.jit of {self._function.__qualname__}>"


JitFunction = native.callable_type("unboxed.JitFunction", Dispatcher, binds=True)


class BoundJit:
    """`jit` of a bound method. A real one pickles as its name, and would come back uncompiled."""

    __module__ = "unboxed"  # the classes of its submodules cannot be passed to compiled code

    def __init__(self, function: Any, owner: object) -> None:
        functools.update_wrapper(self, MethodType(function, owner), updated=())
        self.__func__, self.__self__ = function, owner

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self.__func__(self.__self__, *args, **keywords)

    def __reduce__(self) -> Any:
        from unboxed.bridge.pickling.saving import reduce_bound

        return reduce_bound(self.__func__, self.__self__)

    def __repr__(self) -> str:
        return f"<unboxed.jit of {self.__func__.__qualname__} of {self.__self__!r}>"


def pickled_as(compiled: Any, maker: Any, function: Any, *args: Any) -> Any:
    """Have a `jit` function pickle as the public call that made it. The `args` must be hashable."""
    compiled._maker = maker, function, *args
    return compiled


def is_disabled() -> bool:
    """Whether the user wants their code run by CPython, for a debugger or for coverage."""
    return os.environ.get("UNBOXED_DISABLE", "0") not in ("", "0")


def make_jit(function: Any, options: Options = DEFAULTS) -> Any:
    if isinstance(function, MethodType | BoundJit):
        return BoundJit(make_jit(function.__func__, options), function.__self__)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(make_jit(function.__func__, options))
    if isinstance(function, type):
        from unboxed.bridge.resident.classes import make_resident

        return make_resident(function, lambda method: make_jit(method, options))
    return JitFunction(plain_function(function), options)


def options_of(function: Any) -> Options:
    return function._options if isinstance(function, Dispatcher) else DEFAULTS


def plain_function(function: Any) -> Any:
    if isinstance(function, Dispatcher):
        return function.__unboxed__
    if definition_of(function) is None:
        raise CompileError(
            f"{function!r} is not a Python function, so it has no source to compile",
            "pass a function made with `def` or `lambda`. It may call this.",
        )
    return function
