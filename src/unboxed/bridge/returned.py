"""Python's side of the generators and closures that compiled code returns.

One call may return thousands, so native code makes each one, from a type or a model given here.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Generator
from types import CellType, FrameType, FunctionType, GeneratorType
from typing import Any, NoReturn

from unboxed import host
from unboxed.bridge import native
from unboxed.bridge.function import JitFunction
from unboxed.bridge.leaving import immortal
from unboxed.bridge.program import DEFAULTS
from unboxed.bridge.shared import runtime
from unboxed.bridge.variants import variants_of_code

_MOST_MODELS = 512
_ITERATE_SLOT, _NEXT_SLOT, _METHODS_SLOT, _FINALISE_SLOT = 62, 63, 64, 80
_TAKES_NOTHING, _TAKES_ONE_ARGUMENT = 4, 8
_METHODS = {b"send": _TAKES_ONE_ARGUMENT, b"_throw": _TAKES_ONE_ARGUMENT, b"_state": _TAKES_NOTHING}


def closure_model(outer: FunctionType, number: int, key: int) -> tuple[Any, ...]:
    """For some code inside `outer`: that code, and the `jit` function to copy for its closures.

    The copy lacks only what belongs to one closure. Last is what keeps the key in use.
    """
    code = list(host.nested_code(outer.__code__))[number]
    sample = FunctionType(code, {}, None, None, tuple(CellType() for _ in code.co_freevars))
    model = JitFunction(sample, DEFAULTS)
    model._variants = variants_of_code(code, DEFAULTS)
    native.connect(model, None, model._variants.table, runtime()["unboxed_vectorcall"])
    for old in list(host.CLOSURE_MODELS)[:-_MOST_MODELS]:
        host.CLOSURE_MODELS.pop(old, None)
    made = host.CLOSURE_MODELS[key] = code, model, outer.__code__
    return made


class _Generator(host.Handle):
    """The rare parts of a generator's protocol. `runtime.generators` has the rest."""

    __slots__ = ()
    _throw: Callable[[BaseException], Any]
    _state: Callable[[], int]
    gi_yieldfrom = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return GeneratorType

    def throw(self, /, *args: Any) -> Any:
        try:
            args = (_as_exception(*args),)
            if self._state() != host.UNSTARTED:
                return self._throw(*args)
            self.close()
            return _catch().throw(*args)  # what comes of StopIteration depends on the version
        finally:
            del self, args  # the exception's traceback holds this frame

    def close(self) -> Any:
        try:
            self._throw(GeneratorExit())
        except GeneratorExit:
            return None
        except StopIteration as stop:
            return stop.value if sys.version_info >= (3, 13) else None
        raise RuntimeError("generator ignored GeneratorExit")

    @property
    def gi_running(self) -> bool:
        return self._state() == host.RUNNING

    @property
    def gi_suspended(self) -> bool:
        return self._state() == host.SUSPENDED

    @property
    def gi_frame(self) -> FrameType | None:
        """A stand-in, by which `inspect` tells that the generator has not finished."""
        return None if self._state() == host.FINISHED else _catch().gi_frame  # type: ignore[attr-defined]

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle 'generator' object")


def _catch() -> Generator[None, None, Any]:
    try:
        yield
    except BaseException as error:
        return error


def _as_exception(*args: Any) -> Any:
    """CPython checks the arguments of `throw`, and makes an exception of them."""
    next(catcher := _catch())
    try:
        catcher.throw(*args)
    except StopIteration as stop:
        return stop.value
    finally:
        del args


@functools.cache
def generator_type() -> Any:
    ours, rows = runtime("generators"), (_Method * (len(_METHODS) + 1))()
    for row, (name, flags) in zip(rows, _METHODS.items(), strict=False):
        row.name, row.flags = name, flags
        row.function = ours[f"unboxed_generator_{name.decode().lstrip('_')}"]
    slots = {
        _ITERATE_SLOT: ctypes.cast(ctypes.pythonapi.PyObject_SelfIter, ctypes.c_void_p).value or 0,
        _NEXT_SLOT: ours["unboxed_generator_next"],
        _METHODS_SLOT: ctypes.addressof(immortal(rows)),
        _FINALISE_SLOT: ours["unboxed_generator_dies"],
    }
    return immortal(native.subclass("builtins.generator", _Generator, slots, host.HANDLE_SIZE))


class _Method(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )
