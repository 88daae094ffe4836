"""One library with code for several x86-64 processors, so that it is both portable and fast.

The program is compiled once for each of the psABI's levels. Each public function asks which of
them this processor has, and goes on to that copy.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

import llvmlite.binding as llvm

from unboxed.layouts.target import Target, target_for

LEVELS = ("x86-64-v2", "x86-64-v3", "x86-64-v4")


def _mask(*bits: int) -> int:
    return sum(1 << bit for bit in bits)


# What `cpuid` and `xgetbv` must show.
_FMA_MOVBE_OSXSAVE_AVX_F16C = _mask(12, 22, 27, 28, 29)
_BMI_AVX2_BMI2, _LZCNT, _SAVES_YMM = _mask(3, 5, 8), _mask(5), _mask(1, 2)
_AVX512_F_DQ_CD_BW_VL, _SAVES_ZMM = _mask(16, 17, 28, 30, 31), _mask(5, 6, 7)


def _cpuid(name: str, leaf: int, register: str) -> str:
    asked = '"cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"'
    return f"""
  %{name}.all = call {{i32, i32, i32, i32}} asm {asked}(i32 {leaf}, i32 0)
  %{name} = extractvalue {{i32, i32, i32, i32}} %{name}.all, {"abcd".index(register)}"""


def _has(name: str, *needs: tuple[str, int]) -> str:
    lines, so_far = "", "true"
    for at, (word, mask) in enumerate(needs):
        lines += f"""
  %{name}.bits{at} = and i32 %{word}, {mask}
  %{name}.has{at} = icmp eq i32 %{name}.bits{at}, {mask}
  %{name}.all{at} = and i1 {so_far}, %{name}.has{at}"""
        so_far = f"%{name}.all{at}"
    return f"{lines}\n  %{name} = zext i1 {so_far} to i8"


# It gives a place in LEVELS. Asking is slow in a virtual machine, so the answer is kept.
_LEVEL = f"""
@unboxed.known_level = internal global i8 -1
define internal i8 @unboxed.level() nounwind {{
  %known = load atomic i8, ptr @unboxed.known_level unordered, align 1
  %is_known = icmp sge i8 %known, 0
  br i1 %is_known, label %done, label %ask
ask:{_cpuid("basic", 1, "c")}{_has("avx", ("basic", _FMA_MOVBE_OSXSAVE_AVX_F16C))}
  %has_avx = trunc i8 %avx to i1
  br i1 %has_avx, label %ask_more, label %keep
ask_more:{_cpuid("newer", 7, "b")}{_cpuid("extended", 0x80000001, "c")}
  %saved.all = call {{i32, i32}} asm sideeffect "xgetbv", "={{ax}},={{dx}},{{cx}}"(i32 0)
  %saved = extractvalue {{i32, i32}} %saved.all, 0
  {_has("v3", ("newer", _BMI_AVX2_BMI2), ("extended", _LZCNT), ("saved", _SAVES_YMM))}
  {_has("wide", ("newer", _AVX512_F_DQ_CD_BW_VL), ("saved", _SAVES_ZMM))}
  %found = shl i8 %v3, %wide
  br label %keep
keep:
  %level = phi i8 [0, %ask], [%found, %ask_more]
  store atomic i8 %level, ptr @unboxed.known_level unordered, align 1
  br label %done
done:
  %answer = phi i8 [%known, %0], [%level, %keep]
  ret i8 %answer
}}
"""


def all_levels(triple: str) -> list[Target]:
    return [target_for(triple, level) for level in LEVELS]


def for_processor(text: str, target: Target) -> str:
    """Optimised LLVM text, in which every function says which processor it is for."""
    return re.sub(r"(?m)^attributes #\d+ = \{", rf'\g<0> "target-cpu"="{target.cpu}"', text)


def copy_name(name: str, level: int) -> str:
    return f"{name}.{LEVELS[level]}"


def choosers(functions: Mapping[str, llvm.TypeRef]) -> str:
    """A module that defines each function by its copies."""
    llvm.initialize_native_asmparser()
    parts = [_LEVEL]
    for name, signature in functions.items():
        result, *parameters = map(str, signature.elements)
        listed = ", ".join(f"{held} %a{at}" for at, held in enumerate(parameters))
        copies = [f'@"{copy_name(name, level)}"' for level in range(len(LEVELS))]
        parts += [f"declare {result} {copy}({', '.join(parameters)})" for copy in copies]
        given = "" if result == "void" else "%result"
        parts.append(f"""
define {result} @"{name}"({listed}) nounwind {{
  %level = call i8 @unboxed.level()
  %is_v3 = icmp eq i8 %level, 1
  %is_v4 = icmp eq i8 %level, 2
  %older = select i1 %is_v3, ptr {copies[1]}, ptr {copies[0]}
  %copy = select i1 %is_v4, ptr {copies[2]}, ptr %older
  {given and f"{given} = "}tail call {result} %copy({listed})
  ret {result} {given}
}}""")
    return "\n".join(parts)
