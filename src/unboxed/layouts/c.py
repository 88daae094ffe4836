"""C's layout of scalars, arrays, structs and unions, as a C compiler for the target has it.

Bit-fields follow one of two rules. System V puts each at the next free bit where it fits inside an
aligned unit of its type, or under `#pragma pack` simply at the next free bit. Microsoft reserves a
whole unit, which only the following bit-fields of the same size share.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

from unboxed.errors import CompileError
from unboxed.layouts.engine import align_up
from unboxed.layouts.target import Target

LONG_DOUBLE = "long double"


@dataclass(frozen=True)
class CScalar:
    name: str
    #: An LLVM scalar, or LONG_DOUBLE, which is a different one on each target.
    llvm: str
    #: Whether a narrow integer is widened by its sign when it is passed.
    signed: bool = False


@dataclass(frozen=True)
class CArray:
    item: CType
    count: int
    #: Whether it was written `[]` and not `[0]`, which matters only to how its record is passed.
    flexible: bool = False

    @property
    def name(self) -> str:
        base, bracket, inner = self.item.name.partition("[")
        return f"{base}[{self.count}]{bracket}{inner}"


@dataclass(frozen=True)
class CField:
    name: str
    type: CType
    #: For a bit-field, how many bits it has.
    width: int | None = None
    #: Whether its own fields are also fields of the parent.
    anonymous: bool = False
    #: As in `__attribute__((aligned(n)))` and `__attribute__((packed))` on the field itself.
    align: int = 0
    packed: bool = False
    #: The alignment that a typedef gives its type, which may be less than the natural one.
    type_align: int = 0


@dataclass(frozen=True, eq=False)
class CRecord:
    name: str
    fields: tuple[CField, ...]
    is_union: bool = False
    #: As in `#pragma pack(n)` and `__attribute__((aligned(n)))`, or zero.
    pack: int = 0
    align: int = 0
    #: Whether it has Microsoft's bit-fields on every target.
    microsoft: bool = False
    #: As in `__attribute__((packed))`.
    packed: bool = False


CType = CScalar | CArray | CRecord


@dataclass(frozen=True)
class CLayout:
    size: int
    align: int
    #: For a record, where each field starts, in bits.
    positions: tuple[int, ...] = ()
    #: An alignment that was asked for by name, which Microsoft's packing does not reduce.
    required: int = 1


@functools.lru_cache(maxsize=4096)
def c_layout(held: CType, target: Target) -> CLayout:
    match held:
        case CScalar():
            return CLayout(*scalar_on(held, target)[1:])
        case CArray():
            item = c_layout(held.item, target)
            return CLayout(item.size * held.count, item.align, (), item.required)
    if held.microsoft or _is_microsoft(target):
        return _microsoft(held, target)
    return _system_v(held, target)


def scalar_on(scalar: CScalar, target: Target) -> tuple[str, int, int]:
    """A scalar's LLVM type, size and alignment."""
    if scalar.llvm != LONG_DOUBLE:
        return scalar.llvm, *target.scalars[scalar.llvm]
    machine, is_apple = target.triple.partition("-")[0], "apple" in target.triple
    is_arm64 = machine in ("aarch64", "arm64")
    if _is_microsoft(target) or (is_apple if is_arm64 else machine.startswith("arm")):
        return "double", *target.scalars["double"]
    if machine in ("x86_64", "amd64"):
        return "x86_fp80", 16, 16
    if machine in ("i386", "i486", "i586", "i686") and not is_apple:
        return "x86_fp80", 12, 4
    if is_arm64 or machine in ("wasm32", "wasm64", "riscv32", "riscv64"):
        return "fp128", 16, 16
    raise CompileError(
        f"the layout of `long double` on {target.triple} is not known", "use `c_double`."
    )


def _is_microsoft(target: Target) -> bool:
    return "windows" in target.triple and not target.triple.endswith("gnu")


def _system_v(record: CRecord, target: Target) -> CLayout:
    positions, end, align = [], 0, max(1, record.align)
    # On Arm, bar Apple's, even a bit-field with no name adds to its record's alignment.
    unnamed_align = target.triple.startswith(("aarch64", "arm")) and "apple" not in target.triple
    for field in record.fields:
        inner = c_layout(field.type, target)
        natural, packed = field.type_align or inner.align, record.packed or field.packed
        if field.width == 0:  # no kind of packing applies to it
            wanted = max(natural, field.align)
        else:
            keeps_natural = not packed or (field.width and record.pack)
            wanted = max(natural if keeps_natural else 1, field.align)
            wanted = min(wanted, record.pack or wanted)
        at = 0 if record.is_union else end
        straddles = field.width and at % (8 * wanted) + field.width > 8 * inner.size
        if not field.width or (straddles and not (record.pack or packed)):
            at = align_up(at, 8 * wanted)
        elif 0 < field.align <= (record.pack or field.align):
            at = align_up(at, 8 * field.align)
        positions.append(at)
        end = max(end, at + (8 * inner.size if field.width is None else field.width))
        if field.name or field.width is None or unnamed_align:
            align = max(align, wanted)
    return CLayout(align_up(end, 8 * align) // 8, align, tuple(positions))


def _microsoft(record: CRecord, target: Target) -> CLayout:
    native = _is_microsoft(target)
    positions, size, align, required = [], 0, 1, 1
    unit = spare = 0  # the size of the bit-fields' open unit, and its bits that are still free
    pack = 1 if record.packed else record.pack
    if native and pack > target.scalars["ptr"][0]:
        pack = 0
    for field in record.fields:
        inner = c_layout(field.type, target)
        asked = max(inner.required, field.align, field.type_align)
        if field.width is None:
            required = max(required, asked)
        if field.width == 0 and not unit:
            positions.append(0 if record.is_union else 8 * size)
            continue
        if field.width and not record.is_union and inner.size == unit and field.width <= spare:
            positions.append(8 * size - spare)
            spare -= field.width
            continue
        wanted = max(1 if field.packed else min(inner.align, pack or inner.align), asked)
        at = 0 if record.is_union else align_up(size, wanted)
        positions.append(8 * at)
        size = at if field.width == 0 and not record.is_union else max(size, at + inner.size)
        unit, spare = (inner.size, 8 * inner.size - field.width) if field.width else (0, 0)
        if field.width is None or not (record.is_union and native):
            align = max(align, wanted)
    align = max(align, record.align)
    if not native:
        return CLayout(align_up(size, align), align, tuple(positions))
    required = max(required, record.align)
    size = align_up(size, align) or (align if required >= 4 else 4)
    return CLayout(size, align, tuple(positions), align if record.align else required)
