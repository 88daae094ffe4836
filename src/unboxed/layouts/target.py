"""A machine to lay out and emit for."""

from __future__ import annotations

import functools
import os
import tempfile
from dataclasses import dataclass

import llvmlite.binding as llvm

from unboxed.errors import CompileError

#: The bytes in a cache line, as generated code takes it to be on every target.
CACHE_LINE = 64

_SCALARS = ("i1", "i8", "i16", "i32", "i64", "i128", "half", "float", "double", "ptr")


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str = ""
    features: str = ""

    def machine(self) -> llvm.TargetMachine:
        _initialise()
        try:
            target = llvm.Target.from_triple(self.triple)
        except RuntimeError:
            raise CompileError(
                f"LLVM has no target {self.triple!r}",
                "pass a triple such as 'x86_64-linux-gnu' or 'aarch64-linux-gnu'.",
            ) from None
        return target.create_target_machine(self.cpu, self.features, 3, "pic", "default")

    @functools.cached_property
    def vector_bits(self) -> int:
        """The width of the widest vectors, which LLVM reveals by how it adds two long ones."""
        if not self.triple.startswith("x86_64"):
            return 128
        probe = "define void @f(ptr %p) {\n %a = load <8 x i64>, ptr %p\n"
        probe += " %b = add <8 x i64> %a, %a\n store <8 x i64> %b, ptr %p\n ret void }"
        assembly = self.machine().emit_assembly(llvm.parse_assembly(probe))
        return 512 if "zmm" in assembly else 256 if "ymm" in assembly else 128

    @property
    def has_masks(self) -> bool:
        """Whether a masked load or store costs what a plain one does, as with AVX-512."""
        return self.vector_bits == 512

    @property
    def is_zen(self) -> bool:
        """AMD's cores gain from storing past the caches, and have slow gathers and scatters."""
        return self.cpu.startswith("znver")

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


def target_for(triple: str | None = None, cpu: str | None = None) -> Target:
    """The named target, or else the one that the JIT compiles for."""
    if triple is None and cpu is None:
        return _this_machine(os.environ.get("UNBOXED_CPU", ""))
    return _named(triple, cpu)


@functools.cache
def _this_machine(cpu: str) -> Target:
    """All of its features, or those that it shares with another processor."""
    features = llvm.get_host_cpu_features()
    if not cpu:
        return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten())
    named = _named(None, cpu)
    lacking = [f"-{name}" for name, is_present in features.items() if not is_present]
    return Target(named.triple, cpu, ",".join(filter(None, [named.features, *lacking])))


@functools.cache
def _named(triple: str | None, cpu: str | None) -> Target:
    triple = triple or llvm.get_process_triple()
    # Without these, LLVM ends the process when it is given a 32-bit processor.
    target = Target(triple, cpu or "", "+64bit,+sse2" if triple.startswith("x86_64") else "")
    if cpu and _complaints_about(target):
        raise CompileError(
            f"LLVM has no processor {cpu!r} for {triple}",
            "pass a name such as 'skylake' or 'neoverse-n1'.",
        )
    return target


def _complaints_about(target: Target) -> bool:
    """LLVM reports an unknown processor only by writing to standard error."""
    with tempfile.TemporaryFile() as log:
        standard_error = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            target.machine()
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        return log.tell() > 0
