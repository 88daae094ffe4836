"""A call, and the machine code for calls like it. The compiler and the cache both supply one."""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple


def definition_of(function: Any) -> Any:
    """The Python function inside wrappers such as `functools.cache`, or None."""
    for _ in range(8):
        if isinstance(function, FunctionType):
            return function
        function = getattr(function, "__wrapped__", None)
    return None


class Options(NamedTuple):
    """What `jit` was asked for. They hold for the function and for all that it reaches."""

    fastmath: bool = False
    nogil: bool = False


DEFAULTS = Options()


class Call(NamedTuple):
    function: Any
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    options: Options = DEFAULTS

    @property
    def definition(self) -> Any:
        return definition_of(self.function)


class Built(NamedTuple):
    image: bytes
    exports: tuple[str, ...]
    #: The Python objects that the code imports, by position.
    objects: tuple[Any, ...]
    #: A holder, a name in it, and the object that was there when the code was compiled.
    guards: tuple[tuple[Any, str, Any], ...]

    def functions(self) -> Iterator[FunctionType]:
        """The functions that the code knows by their identity."""
        values = [*self.objects, *(part for guard in self.guards for part in guard)]
        for value in values:
            if isinstance(value, FunctionType):
                yield value
            elif isinstance(value, tuple):
                values += value
