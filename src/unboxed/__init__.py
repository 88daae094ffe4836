"""unboxed compiles ordinary Python to machine code."""

from __future__ import annotations

import ctypes
import importlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, overload

if "t" in getattr(sys, "abiflags", ""):  # before anything reads the layout of an object
    raise ImportError("unboxed does not support free-threaded Python. Use the build with the GIL.")

if ctypes.pythonapi.PyInterpreterState_Get() != ctypes.pythonapi.PyInterpreterState_Main():
    raise ImportError("unboxed runs only in the main interpreter, and this is a subinterpreter.")

from unboxed.bridge.function import is_disabled, make_jit, options_of, plain_function
from unboxed.bridge.interpreted import Interpreted
from unboxed.bridge.program import Call, Options
from unboxed.errors import CompileError, IntegerOverflow
from unboxed.threads import get_num_threads, prange, set_num_threads

if TYPE_CHECKING:
    from unboxed import c, cuda, lowering, simd
    from unboxed.derivatives import (
        custom_jvp,
        custom_vjp,
        grad,
        hessian,
        jacfwd,
        jacrev,
        jvp,
        stop_gradient,
        to_jax,
        to_torch,
        value_and_grad,
        vjp,
    )
    from unboxed.layouts.report import TypeLayout

__all__ = [
    "CompileError",
    "IntegerOverflow",
    "c",
    "code",
    "cuda",
    "custom_jvp",
    "custom_vjp",
    "get_num_threads",
    "grad",
    "hessian",
    "jacfwd",
    "jacrev",
    "jit",
    "jvp",
    "layout",
    "lowering",
    "prange",
    "python",
    "set_num_threads",
    "simd",
    "stop_gradient",
    "to_jax",
    "to_torch",
    "value_and_grad",
    "vjp",
]
__version__ = "0.1.0"

_Function = TypeVar("_Function", bound=Callable[..., Any])

_DERIVATIVES = (
    *("grad", "value_and_grad", "jvp", "vjp", "jacfwd", "jacrev", "hessian"),
    *("custom_jvp", "custom_vjp", "stop_gradient", "to_jax", "to_torch"),
)
_SUBMODULES = ("c", "cuda", "lowering", "simd")


def __getattr__(name: str) -> Any:
    """A submodule is imported when it is first named."""
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _DERIVATIVES:
        return getattr(importlib.import_module(f"{__name__}.derivatives"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@overload
def jit(function: _Function, *, fastmath: bool = False, nogil: bool = False) -> _Function: ...
@overload
def jit(*, fastmath: bool = False, nogil: bool = False) -> Callable[[_Function], _Function]: ...
def jit(function: Any = ..., *, fastmath: bool = False, nogil: bool = False) -> Any:
    """Compile a function, and all that it reaches, when it is first called with new types.

    On a class, compile its methods, and keep its instances in native memory between calls.

    `fastmath` lets float arithmetic be reordered, and `nogil` lets other Python threads run during
    a call. Both hold for all that the function reaches.
    """
    options = Options(fastmath, nogil)
    for name, value in options._asdict().items():
        if type(value) is not bool:
            raise TypeError(f"`{name}` must be True or False, not {value!r}")

    def decorate(plain: Any) -> Any:
        return plain if is_disabled() else make_jit(plain, options)

    return decorate if function is ... else decorate(function)


def python(function: _Function) -> _Function:
    """Have compiled code call a function through the interpreter, trusting its annotations."""
    return Interpreted(function)  # type: ignore[return-value]


def code(
    function: Callable[..., Any],
    *args: Any,
    stage: str = "llvm",
    cpu: str | None = None,
    target: str | None = None,
) -> str:
    """The text of our `"ir"`, the optimised `"llvm"` or the `"asm"` for a call with `args`.

    `cpu` is an LLVM processor name and `target` an LLVM triple. Both default to this machine.
    """
    from unboxed.bridge.listing import listing

    return listing(
        Call(plain_function(function), args, {}, options_of(function)), stage, cpu, target
    )


def layout(annotation: Any, target: str | None = None) -> TypeLayout:
    """How values of a class or an annotation are stored, here or on the LLVM triple `target`."""
    from unboxed.layouts.report import layout_of

    return layout_of(annotation, target)
