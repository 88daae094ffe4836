"""LLVM text to optimised text, assembly or an object file."""

from __future__ import annotations

import llvmlite.binding as llvm

from unboxed.layouts.target import Target


class Optimised:
    """A light pipeline only tidies. That does for code that was written for the machine."""

    def __init__(self, text: str, target: Target, is_light: bool = False) -> None:
        self._machine = target.machine()
        self._module = llvm.parse_assembly(text, llvm.create_context())
        self._module.verify()  # optimising invalid IR would end the process
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = True
        builder = llvm.create_pass_builder(self._machine, options)
        passes = _light_pipeline() if is_light else builder.getModulePassManager()
        passes.run(self._module, builder)

    def text(self) -> str:
        return str(self._module)

    def assembly(self) -> str:
        return str(self._machine.emit_assembly(self._module))

    def object_file(self) -> bytes:
        return bytes(self._machine.emit_object(self._module))


def _light_pipeline() -> llvm.ModulePassManager:
    passes = llvm.create_new_module_pass_manager()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    return passes
