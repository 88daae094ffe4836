"""unboxed compiles ordinary Python to machine code."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from unboxed.bridge.function import make_jit, plain_function
from unboxed.bridge.interpreted import Interpreted
from unboxed.errors import CompileError, IntegerOverflow

if TYPE_CHECKING:
    from unboxed import c, lowering
    from unboxed.layouts.report import TypeLayout

__all__ = ["CompileError", "IntegerOverflow", "c", "code", "jit", "layout", "lowering", "python"]
__version__ = "0.1.0"

_Function = TypeVar("_Function", bound=Callable[..., Any])

_SUBMODULES = ("c", "lowering")


def __getattr__(name: str) -> Any:
    """A submodule is imported when it is first named."""
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def jit(function: _Function) -> _Function:
    """Compile a function, and all that it reaches, when it is first called with new types.

    On a class, compile its methods, and keep its instances in native memory between calls.
    """
    return make_jit(function)  # type: ignore[no-any-return]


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

    return listing(plain_function(function), args, stage, cpu, target)


def layout(annotation: Any, target: str | None = None) -> TypeLayout:
    """How values of a class or an annotation are stored, here or on the LLVM triple `target`."""
    from unboxed.layouts.report import layout_of

    return layout_of(annotation, target)
