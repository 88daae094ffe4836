"""Names for machine types in the annotations and calls of library code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any


class Address:
    """A raw pointer. The collector does not follow it."""

    if TYPE_CHECKING:

        def __add__(self, distance: int) -> Address: ...
        def __sub__(self, other: Address) -> int: ...
        def __le__(self, other: Address) -> bool: ...


class Struct:
    """A base for records in raw memory. Their annotations give their fields."""


class MachineInt(int):
    """A base for the integers of fixed width, which wrap."""


class I32(MachineInt): ...


class I128(MachineInt): ...


class U8(MachineInt): ...


class U16(MachineInt): ...


class U32(MachineInt): ...


class U64(MachineInt): ...


class Buffer:
    """A collected run of items whose length is fixed when it is allocated."""


WIDTHS: dict[Any, tuple[str, int]] = {
    I32: ("int", 32),
    I128: ("int", 128),
    U8: ("uint", 8),
    U16: ("uint", 16),
    U32: ("uint", 32),
    U64: ("uint", 64),
}
