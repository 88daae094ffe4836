"""LLVM text to optimised text, assembly or an object file."""

from __future__ import annotations

import llvmlite.binding as llvm

from unboxed.layouts.target import Target


class Optimised:
    def __init__(self, text: str, target: Target, tunes_loops: bool = True) -> None:
        self._machine = target.machine()
        self._module = llvm.parse_assembly(text, llvm.create_context())
        self._module.verify()  # optimising invalid IR would end the process
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.slp_vectorization = tunes_loops
        options.loop_unrolling = tunes_loops
        builder = llvm.create_pass_builder(self._machine, options)
        builder.getModulePassManager().run(self._module, builder)

    def text(self) -> str:
        return str(self._module)

    def assembly(self) -> str:
        return str(self._machine.emit_assembly(self._module))

    def object_file(self) -> bytes:
        return bytes(self._machine.emit_object(self._module))
