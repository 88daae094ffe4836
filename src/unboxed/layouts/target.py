"""A machine to lay out and emit for."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import llvmlite.binding as llvm

from unboxed.errors import CompileError

_SCALARS = ("i1", "i8", "i16", "i32", "i64", "i128", "half", "float", "double", "ptr")


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str = ""
    features: str = ""

    def machine(self, speed: int = 3) -> llvm.TargetMachine:
        _initialise()
        try:
            target = llvm.Target.from_triple(self.triple)
        except RuntimeError:
            raise CompileError(
                f"LLVM has no target {self.triple!r}",
                "pass a triple such as 'x86_64-linux-gnu' or 'aarch64-linux-gnu'.",
            ) from None
        return target.create_target_machine(self.cpu, self.features, speed, "pic", "default")

    @functools.cached_property
    def data_layout(self) -> str:
        return str(self.machine().target_data)

    @functools.cached_property
    def scalars(self) -> dict[str, tuple[int, int]]:
        """The size and the alignment of each LLVM scalar, as LLVM itself gives them."""
        data = llvm.create_target_data(self.data_layout)
        probe = llvm.parse_assembly(
            "\n".join(f"@{name} = external global {name}" for name in _SCALARS)
        )
        return {
            variable.name: (
                data.get_abi_size(variable.global_value_type),
                data.get_abi_alignment(variable.global_value_type),
            )
            for variable in probe.global_variables
        }


@functools.cache
def _initialise() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@functools.cache
def target_for(triple: str | None = None, cpu: str | None = None) -> Target:
    """The named target, or this machine with all of its features."""
    if triple is None and cpu is None:
        features = llvm.get_host_cpu_features().flatten()
        return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
    return Target(triple or llvm.get_process_triple(), cpu or "")
