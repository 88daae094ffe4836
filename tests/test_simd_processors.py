"""The same answers on each processor: by `UNBOXED_CPU` on x86-64, and under qemu on AArch64."""

import platform
import re

import pytest
import simd_support
from oracle import agree
from test_build import build, needs, output_of

import unboxed

PROGRAMS = "example", "explicit", "automatic"
ARM = "aarch64-linux-gnu"
SEEDS = 0, 1, 6, 45, 170, 255

MAIN = r"""
#include <stdio.h>
#include "simd_support.h"

#define SHOW(name) for (int at = 0; at < sizeof seeds / sizeof *seeds; at++) { \
    if (simd_support_##name(library, seeds[at], (void *)&result)) return 1; \
    for (int64_t item = 0; item < result.count; item++) printf("%a\n", result.items[item]); }

int main(void) {
    simd_support_library *library = simd_support_open();
    struct { const double *items; int64_t count; } result;
    int seeds[] = {SEEDS};
    SHOW(example) SHOW(explicit) SHOW(automatic)
}
"""

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 processor")


@on_x86
@pytest.mark.thorough
@pytest.mark.parametrize("cpu", ["skylake-avx512", "haswell", "x86-64"])
def test_x86(cpu, monkeypatch):
    monkeypatch.setenv("UNBOXED_CPU", cpu)
    for name in PROGRAMS:
        agree(getattr(simd_support, name), *((seed,) for seed in SEEDS))


@pytest.mark.thorough
def test_the_automatic_loops_are_vectorised():
    text = unboxed.code(simd_support.automatic, 1, stage="ir", cpu="neoverse-v1", target=ARM)
    assert text.count("jump[vector]") >= 4


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("cpu", "emulated"), [("cortex-a72", "cortex-a72"), ("neoverse-v1", "max,sve256=on")]
)
def test_aarch64(cpu, emulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [])
    exports = [f"--export={name}" for name in PROGRAMS]
    options = "--target", ARM, "--cpu", cpu, "-o", "simd_support.a"
    assert build(simd_support.__file__, *exports, *options) == 0
    (tmp_path / "main.c").write_text(MAIN.replace("SEEDS", ", ".join(map(str, SEEDS))))
    output_of("aarch64-linux-gnu-gcc", "-static", "main.c", "simd_support.a", "-lm", "-pthread")
    found = [float.fromhex(line) for line in output_of("qemu-aarch64", "-cpu", emulated, "./a.out")]
    wanted = [x for name in PROGRAMS for seed in SEEDS for x in getattr(simd_support, name)(seed)]
    assert repr(found) == repr(wanted)
    uses_sve = re.search(r"ld1\w\s+\{z\d+", "\n".join(disassembly("simd_support.a")))
    assert bool(uses_sve) == ("sve" in emulated)


def disassembly(path):
    return output_of("aarch64-linux-gnu-objdump", "-d", path)


def doubled(v):
    return v + v


@on_x86
def test_the_variable_chooses_the_processor_and_the_cache_entry(monkeypatch, tmp_path):
    v = unboxed.simd.arange(8, float)
    agree(doubled, (v,))
    monkeypatch.setenv("UNBOXED_CACHE_DIR", str(tmp_path))
    entries = []
    for cpu in ("haswell", "x86-64", "haswell"):
        monkeypatch.setenv("UNBOXED_CPU", cpu)
        agree(doubled, (v,))
        entries.append(len(list(tmp_path.iterdir())))
    assert entries[0] < entries[1] == entries[2]
    monkeypatch.setenv("UNBOXED_CPU", "x86-64")
    assert not re.search("[yz]mm", unboxed.code(doubled, v, stage="asm"))
    monkeypatch.setenv("UNBOXED_CPU", "abacus")
    with pytest.raises(unboxed.CompileError, match="no processor 'abacus'"):
        unboxed.jit(doubled)(v)
