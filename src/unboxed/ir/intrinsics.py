"""The LLVM intrinsics that we may call on each target, and the one place that mangles their names.

LLVM's own verifier is no help here. Its parser repairs a wrong suffix, a misspelt name passes, and
an intrinsic of another target ends the process.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

FLOAT_BITS = {"half": 16, "float": 32, "double": 64}


class Intrinsic(NamedTuple):
    #: The types that the suffix names. 0 is the result, and 1 the first parameter.
    overloads: tuple[int, ...] = ()
    #: How the triples that have it start.
    targets: tuple[str, ...] = ("",)
    #: "float" or "int" if `ops.INTRINSIC` may apply it to scalars or vectors of that kind.
    lanes: str = ""
    #: The constant operands that it ends with.
    constants: tuple[str, ...] = ()


def _each(names: str, intrinsic: Intrinsic, form: str = "{}") -> dict[str, Intrinsic]:
    return {form.format(name): intrinsic for name in names.split()}


_ON_FLOATS, _ON_INTS = Intrinsic((0,), lanes="float"), Intrinsic((0,), lanes="int")
_OF_OPERAND, _ON_GPUS = Intrinsic((1,)), Intrinsic(targets=("nvptx",))

INTRINSICS = {
    **_each("sqrt fabs floor ceil trunc roundeven copysign fma fmuladd", _ON_FLOATS),
    **_each("maximum minimum", _ON_FLOATS),
    **_each("ctpop smin smax umin umax expect fshl bswap", _ON_INTS),
    **_each("ctlz cttz abs", _ON_INTS._replace(constants=("i1 false",))),
    **_each("sadd ssub smul uadd usub umul", _OF_OPERAND, "{}.with.overflow"),
    **_each("add mul and or xor smin smax umin umax", _OF_OPERAND, "vector.reduce.{}"),
    **_each("fminimum fmaximum", _OF_OPERAND, "vector.reduce.{}"),
    **_each("masked.load masked.gather", Intrinsic((0, 1))),
    **_each("masked.store masked.scatter", Intrinsic((1, 2))),
    "experimental.vector.compress": Intrinsic((0,)),
    "masked.expandload": Intrinsic((0,)),
    "masked.compressstore": _OF_OPERAND,
    "memset": Intrinsic((1, 3)),
    **_each("memmove memcpy", Intrinsic((1, 2, 3))),
    "prefetch": _OF_OPERAND,
    "stacksave": Intrinsic((0,)),
    "trap": Intrinsic(),
    **_each("x86.sse2.pause x86.sse.sfence", Intrinsic(targets=("x86_64",))),
    "aarch64.hint": Intrinsic(targets=("aarch64",)),
    **{
        f"nvvm.read.ptx.sreg.{register}.{axis}": _ON_GPUS
        for register in ("tid", "ntid", "ctaid", "nctaid")
        for axis in "xyz"
    },
    **_each("barrier.cta.sync.aligned.all barrier.cta.sync.all", _ON_GPUS, "nvvm.{}"),
    **_each("vote.ballot.sync shfl.sync.idx.i32", _ON_GPUS, "nvvm.{}"),
}

_SUFFIX = re.compile(r"(\.(v\d+)?[ifp]\d+|\.a_\d+)*$")


def mangled(name: str, overloads: Sequence[str]) -> str:
    """The symbol of an intrinsic, from the LLVM types that it is overloaded on."""
    return ".".join(["llvm", name, *map(_suffix, overloads)])


def overloads_of(name: str, signature: Sequence[str]) -> list[str]:
    """Which of a result and the parameters after it go into the name."""
    return [signature[at] for at in INTRINSICS[name].overloads]


def stem(symbol: str) -> str:
    name = symbol.removeprefix("llvm.")
    return name if name in INTRINSICS else _SUFFIX.sub("", name, count=1)


def _suffix(llvm: str) -> str:
    count, lane = split_vector(llvm)
    if count:
        return f"v{count}{_suffix(lane)}"
    if llvm.startswith("ptr"):
        return f"p{_space(llvm)}"
    return f"f{FLOAT_BITS[llvm]}" if llvm in FLOAT_BITS else llvm


def split_vector(llvm: str) -> tuple[int, str]:
    """The number of lanes of an LLVM type, which is 0 for a scalar, and the type of each."""
    if not llvm.startswith("<"):
        return 0, llvm
    count, _, lane = llvm[1:-1].partition(" x ")
    return int(count), lane


def _space(pointer: str) -> int:
    return int(pointer.partition("(")[2].rstrip(")") or 0)


def problem_with(symbol: str, signature: Sequence[str], triple: str) -> str:
    """What is wrong with declaring an intrinsic with this result and these parameters, or ""."""
    name = stem(symbol)
    known = INTRINSICS.get(name)
    if known is None:
        return f"{symbol} is not a known intrinsic"
    if not triple.startswith(known.targets):
        return f"{symbol} is an intrinsic of {' and '.join(known.targets)}, not of {triple}"
    if len(signature) <= max(known.overloads, default=0):
        return f"{symbol} has too few parameters"
    if symbol != (right := mangled(name, overloads_of(name, signature))):
        return f"{symbol} has the wrong suffix: its types make it {right}"
    shapes = [split_vector(llvm) for llvm in signature]
    if len(counts := {count for count, _ in shapes if count}) > 1:
        return f"{symbol} has mismatched lanes: {' and '.join(map(str, sorted(counts)))}"
    if name in ("masked.expandload", "masked.compressstore"):
        if space := max((_space(lane) for _, lane in shapes), default=0):
            return f"{symbol} takes a pointer in address space 0, not {space}"
    return ""
