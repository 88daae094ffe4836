"""LLVM text to PTX, with what it needs of NVIDIA's libdevice linked in."""

from __future__ import annotations

import functools
import re
from pathlib import Path

import llvmlite.binding as llvm

from unboxed.backend.codegen import Optimised
from unboxed.cuda.compiler.routines import LIBDEVICE_PREFIX
from unboxed.errors import CompileError
from unboxed.layouts.target import Target

# LLVM would end the process on most of these, and give an inexact result for `frem`.
_NEEDS_A_LIBRARY = re.compile(
    r"^  %\w+ = (frem|[su]itofp i128|fpto[su]i .* to i128|call .*mul.with.overflow.i128)", re.M
)


def optimised(text: str, target: Target) -> Optimised:
    """No float operation here may be contracted, so each has `.rn`, which ptxas never fuses."""
    if found := _NEEDS_A_LIBRARY.search(text):
        raise CompileError(f"a GPU has no `{found[1]}`", "write that operation another way.")
    if f"@{LIBDEVICE_PREFIX}" in text:
        text = _with_libdevice(text, target)
    return Optimised(text, target)


def _with_libdevice(text: str, target: Target) -> str:
    context = llvm.create_context()
    module, library = llvm.parse_assembly(text, context), llvm.parse_bitcode(_libdevice(), context)
    library.triple, library.data_layout = target.triple, target.data_layout
    for function in library.functions:
        if not function.is_declaration:
            function.linkage = "linkonce_odr"  # so that only what is called is taken
    module.link_in(library)
    for function in module.functions:
        if function.linkage == llvm.Linkage.linkonce_odr:
            function.linkage = "internal"
    return str(module)


@functools.cache
def _libdevice() -> bytes:
    try:
        from cuda.pathfinder import find_bitcode_lib

        return Path(find_bitcode_lib("device")).read_bytes()
    except (ImportError, RuntimeError):
        raise CompileError(
            "this kernel's `math` needs NVIDIA's libdevice on a GPU, and that is not installed",
            "pip install 'unboxed[cuda]'.",
        ) from None
