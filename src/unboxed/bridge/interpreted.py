"""The object that `unboxed.python` returns: a function that is called but never compiled."""

from __future__ import annotations

import functools
import typing
from types import FunctionType
from typing import Any

from unboxed.bridge.function import Wrapper
from unboxed.errors import CompileError


class Interpreted(Wrapper):
    __wrapped__: FunctionType

    def __init__(self, function: Any) -> None:
        if not isinstance(function, FunctionType):
            raise CompileError(
                f"{function!r} is not a Python function, so it has no annotations",
                "call it from a function made with `def`, and mark that one.",
            )
        functools.update_wrapper(self, function)
        self._sources = ()

    @property
    def _made_by(self) -> tuple[Any, ...]:
        from unboxed.bridge.pickling.loading import python

        return python, self.__wrapped__

    @property
    def __unboxed_hints__(self) -> dict[str, Any]:
        function = self.__wrapped__
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        try:
            return typing.get_type_hints(function, None, {n: c.cell_contents for n, c in cells})
        except Exception as error:
            raise CompileError(
                f"the annotations of `{function.__qualname__}` cannot be evaluated ({error})",
                "name only classes that its module can see when the program runs.",
            ) from None

    @property
    def __unboxed__(self) -> Any:
        from unboxed.lib.boundary.callouts import call_through_python

        return call_through_python(self.__wrapped__, self.__unboxed_hints__)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*args, **keywords)

    def __repr__(self) -> str:
        return f"<unboxed.python of {self.__wrapped__.__qualname__}>"
