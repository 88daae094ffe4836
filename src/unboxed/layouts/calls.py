"""Where the x86-64 System V convention puts the arguments and the result of a C function.

A value is cut into words of eight bytes. One of up to two words travels in registers: a word that
holds only floats in a vector register, and any other in a general one. A larger value, or one for
which too few registers are left, goes whole onto the stack.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unboxed.layouts.c import CArray, CScalar, CType, c_layout
from unboxed.layouts.target import Target

GENERAL_REGISTERS, VECTOR_REGISTERS = 6, 8

#: Which argument a word belongs to, and which of its words it is.
Word = tuple[int, int]


class Placement(NamedTuple):
    general: tuple[Word, ...]
    vector: tuple[Word, ...]
    stack: tuple[Word, ...]


def word_count(held: CType, target: Target) -> int:
    return -(-c_layout(held, target).size // 8)


def float_words(held: CType, target: Target) -> tuple[bool, ...] | None:
    """For each word, whether it goes in a vector register. None means that it goes in memory."""
    if word_count(held, target) > 2:
        return None
    general = {at // 8 for at, leaf in _scalars(held, 0, target) if leaf not in ("float", "double")}
    return tuple(word not in general for word in range(word_count(held, target)))


def place_arguments(arguments: Sequence[CType], target: Target) -> Placement:
    general: list[Word] = []
    vector: list[Word] = []
    stack: list[Word] = []
    for at, held in enumerate(arguments):
        floats = float_words(held, target)
        if (
            floats is None
            or len(vector) + floats.count(True) > VECTOR_REGISTERS
            or len(general) + floats.count(False) > GENERAL_REGISTERS
        ):
            stack += [(at, word) for word in range(word_count(held, target))]
        else:
            for word, is_float in enumerate(floats):
                (vector if is_float else general).append((at, word))
    return Placement(tuple(general), tuple(vector), tuple(stack))


def _scalars(held: CType, offset: int, target: Target) -> Iterator[tuple[int, str]]:
    if isinstance(held, CScalar):
        yield offset, held.llvm
    elif isinstance(held, CArray):
        for at in range(held.count):
            yield from _scalars(held.item, offset + at * c_layout(held.item, target).size, target)
    else:
        for field, position in zip(held.fields, c_layout(held, target).positions, strict=True):
            yield from _scalars(field.type, offset + position // 8, target)
