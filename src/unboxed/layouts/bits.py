"""Any run of bits in a ctypes object, for the bit-fields that no one load can read."""

from __future__ import annotations

import ctypes
from typing import Any


def get_bits(data: Any, position: int, width: int, signed: bool) -> int:
    sign, bits = signed << (width - 1), int.from_bytes(bytes(data), "little") >> position
    return (bits & (1 << width) - 1 ^ sign) - sign


def put_bits(data: Any, position: int, width: int, bits: int) -> None:
    offset, shift = divmod(position, 8)
    place = (ctypes.c_char * ((shift + width + 7) // 8)).from_buffer(data, offset)
    mask = ((1 << width) - 1) << shift
    merged = int.from_bytes(place.raw, "little") & ~mask | bits << shift & mask
    place.raw = merged.to_bytes(len(place), "little")
