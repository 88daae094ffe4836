"""Explicit vectors, masks and pointers in address spaces. `docs/simd.md` describes them.

`vectors`, `pointers` and `memory` run as they are, both in CPython and compiled. They stand on
`emulation` and `buffers`, which the compiler replaces with machine operations.
"""

from unboxed.simd.lanes import (
    Lane,
    bool_,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from unboxed.simd.memory import compress, expand, gather, load, scatter, store
from unboxed.simd.pointers import Pointer, Record, pointer
from unboxed.simd.vectors import (
    Vector,
    arange,
    ceil,
    floor,
    fma,
    maximum,
    minimum,
    select,
    shuffle,
    splat,
    sqrt,
    vector,
)

__all__ = [
    "Lane", "Pointer", "Record", "Vector", "arange", "bool_", "ceil", "compress", "expand",
    "float32", "float64", "floor", "fma", "gather", "int8", "int16", "int32", "int64", "load",
    "maximum", "minimum", "pointer", "scatter", "select", "shuffle", "splat", "sqrt", "store",
    "uint8", "uint16", "uint32", "uint64", "vector",
]  # fmt: skip
