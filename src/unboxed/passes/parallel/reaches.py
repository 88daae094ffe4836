"""The records in which a loop tells `runtime.overlaps` what its turns use. Each field is a word."""

from __future__ import annotations

from unboxed.types.machine import Address, Struct

MOST_TERMS = 16


class Reach(Struct):
    """In turn `t`, an access stays at `base + row * t` plus any number of each term's steps."""

    is_write: int
    #: If every turn stores the same value, its size, and otherwise zero.
    alike_size: int
    #: The object whose field or items these are. Zero is raw memory, or any object.
    owner: int
    #: What `t` counts: zero for the loop's turns, or else the places in segments of that number.
    clock: int
    #: The first turn and the last that may make it.
    first: int
    last: int
    base: int
    row: int
    terms: Address
    term_count: int


class Term(Struct):
    step: int
    most: int


class Claim(Struct):
    """An object, or an array's memory, and the turn that uses it."""

    start: int
    end: int
    user: int
    is_write: int
