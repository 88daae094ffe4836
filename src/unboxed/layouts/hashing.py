"""The hash of a string, which a constant has in its header from the start."""

from __future__ import annotations


def mix(mixed: int, word: int) -> int:
    """One step. The library compiles this, and there the result wraps."""
    mixed = (mixed ^ word) * -0x61C8864680B583EB
    return mixed ^ mixed >> 32 & 0xFFFFFFFF


def hash_of_text(size: int, padded: bytes) -> int:
    """A string of one word takes it twice, so that most strings have the same steps."""
    first, *others = memoryview(padded).cast("q")
    mixed = size
    for word in (first, *(others or [first])):
        mixed = mix(mixed, word) % 2**64
    return mixed % 2**32 or 1
