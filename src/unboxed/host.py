"""The Python functions that native code calls, and the numbers that both sides must agree on.

Cached code needs this module and little else, so it imports none of the compiler.
"""

from __future__ import annotations

import ctypes
import enum
import json
import sys
from types import TracebackType
from typing import Any


class Attributes:
    """The base of `jit` functions, whose native fields follow what a plain object has."""


VECTORCALL_AT, VARIANTS_AT, PROCESS_AT, FUNCTION_SIZE = (
    Attributes.__basicsize__ + 8 * n for n in range(4)
)
# The bits of a vectorcall's third argument that count the positional arguments.
ARGUMENT_COUNT = sys.maxsize
# What an entry point returns, in place of an object, when the arguments are not of its types.
MISMATCH = 1
WORD_GUARD, DICT_GUARD, CLASS_GUARD = range(3)


class Marker(enum.Enum):
    """Values that the compiler uses and that users never see."""

    UNSET = "a variable or a field with no value"
    MISSING = "an optional argument that was not given"
    DONE = "what an exhausted iterator gives"

    def __repr__(self) -> str:
        return self.name


class Mismatch(TypeError):
    """A Python value does not have the type that the code was compiled for."""


def add_frames(error: BaseException, frames: bytes) -> None:
    """Extend a traceback outwards with frames of compiled code."""
    for file, line, function in json.loads(frames):
        code = compile("frame = get_frame()", file, "exec")
        # One entry for each instruction, on this line and with no columns.
        lines = b"\xe8\x00" * (len(code.co_code) // 2)
        code = code.replace(
            co_name=function, co_qualname=function, co_firstlineno=line, co_linetable=lines
        )
        scope: dict[str, Any] = {"get_frame": sys._getframe}
        exec(code, scope)
        error.__traceback__ = TracebackType(error.__traceback__, scope.pop("frame"), 0, line)


def blank_exception(cls: type[BaseException], _: None) -> BaseException:
    return cls.__new__(cls)


def new_tuple(cls: type, items: tuple[Any, ...]) -> Any:
    return tuple.__new__(cls, items)


def blank_tuple(cls: type, length: int) -> Any:
    return new_tuple(cls, (None,) * length)


class NativeMemory:
    """Owns memory that compiled code allocated, for as long as an array uses it."""

    def __init__(self, allocation: int) -> None:
        self._allocation = ctypes.c_void_p(allocation)

    def __del__(self, free: Any = ctypes.pythonapi.free) -> None:
        free(self._allocation)


class _ArrayView:
    def __init__(self, owner: object, interface: dict[str, Any]) -> None:
        self.owner = owner
        self.__array_interface__ = interface


def array_view(
    owner: Any, dtype: Any, address: int, shape: Any, strides: Any, writeable: bool
) -> Any:
    """An array over memory that `owner` keeps alive, or `owner` itself if it is that very array."""
    numpy = sys.modules["numpy"]
    if isinstance(owner, numpy.ndarray):
        same_place = owner.__array_interface__["data"] == (address, not writeable)
        if same_place and (owner.dtype, owner.shape, owner.strides) == (dtype, shape, strides):
            return owner
    interface = {
        "version": 3,
        "typestr": f"|V{dtype.itemsize}",
        "data": (address, not writeable),
        "shape": shape,
        "strides": strides,
    }
    return numpy.asarray(_ArrayView(owner, interface)).view(dtype)
