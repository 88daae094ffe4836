"""The object that `unboxed.jit` returns. It compiles a variant whenever none takes a call."""

from __future__ import annotations

import functools
import sys
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from unboxed import host
from unboxed.bridge import native
from unboxed.bridge.shared import runtime
from unboxed.errors import CompileError

if TYPE_CHECKING:
    from unboxed.frontend.bindings import Lessons


class _Dispatcher(host.Attributes):
    def __init__(self, function: FunctionType) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._variants: list[native.Variant] = []
        self._lessons: Lessons | None = None

    @property
    def __unboxed__(self) -> FunctionType:
        """Compiled code calls the function itself, so that it can be inlined."""
        return self._function

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        # CPython comes here only while the native pointer is null, or through `__call__` by name.
        native.native_field(self, host.PROCESS_AT).value = native.process_record()
        native.native_field(self, host.VECTORCALL_AT).value = runtime()["unboxed_vectorcall"]
        return self(*args, **keywords)

    def _add_variant(self, /, *args: Any, **keywords: Any) -> None:
        from unboxed.backend.linker import link
        from unboxed.bridge.compiler import Call, compile_call, compiling

        try:
            with compiling(self._function):
                compilation = compile_call(Call(self._function, args, keywords), self._learn())
                entry = link(compilation.object_code(), runtime())["unboxed_enter"]
                variant = native.Variant(entry, len(args), tuple(keywords), compilation.guards)
                first = native.native_field(self, host.VARIANTS_AT)
                variant.follow_with(first.value)
                self._variants.append(variant)
                first.value = variant.address
        except CompileError as refusal:
            raise refusal.with_traceback(None) from None

    def _learn(self) -> Lessons:
        """A constant that has been rebound is read afresh on each call from now on."""
        from unboxed.frontend.bindings import Lessons
        from unboxed.frontend.observer import is_static

        self._lessons = self._lessons or Lessons()
        for variant in self._variants:
            for binding, value in variant.guards.items():
                if binding.read() is not value and not is_static(binding.read()):
                    self._lessons.variable.add(binding)
        return self._lessons

    def __get__(self, owner: object, cls: type | None = None) -> Any:
        return self if owner is None else MethodType(self, owner)

    def __reduce__(self) -> Any:
        name = self._function.__qualname__
        found: object = sys.modules.get(self._function.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (make_jit, (self._function,))

    def __repr__(self) -> str:
        return f"<unboxed.jit of {self._function.__qualname__}>"


JitFunction = native.callable_type("unboxed.JitFunction", _Dispatcher)


def make_jit(function: Any) -> Any:
    return JitFunction(plain_function(function))


def plain_function(function: Any) -> FunctionType:
    function = getattr(function, "__unboxed__", function)
    if not isinstance(function, FunctionType):
        raise CompileError(
            f"{function!r} is not a Python function, so it has no source to compile",
            "pass a function made with `def` or `lambda`. It may call this.",
        )
    return function
