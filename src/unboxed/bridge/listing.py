"""The text of a program at each stage of compiling."""

from __future__ import annotations

from unboxed.bridge.compiler import compile_call, compiling
from unboxed.bridge.program import Call
from unboxed.bridge.resident.home import recall_all
from unboxed.ir.printer import print_module
from unboxed.layouts.target import target_for

STAGES = ("ir", "llvm", "asm")


def listing(call: Call, stage: str, cpu: str | None, triple: str | None) -> str:
    if stage not in STAGES:
        raise ValueError(f"the stage must be one of {', '.join(STAGES)}, not {stage!r}")
    recall_all()
    with compiling(call.definition):
        compilation = compile_call(call, target=target_for(triple, cpu))
        if stage == "ir":
            return print_module(compilation.optimise(until="loops"))
        return compilation.native().text() if stage == "llvm" else compilation.native().assembly()
