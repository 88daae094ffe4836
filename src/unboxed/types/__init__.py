"""What a type is. `model` defines the kinds, and `join` how they combine."""

from unboxed.host import Marker
from unboxed.types.join import join, merge, widen
from unboxed.types.model import (
    BOOL,
    DONE,
    FLOAT,
    INT,
    ITEMS,
    NEVER,
    NONE,
    NOT_IMPLEMENTED,
    POINTER,
    STR,
    UNSET,
    Existential,
    Instance,
    Pointer,
    Record,
    Scalar,
    Static,
    Type,
    Union,
    Variable,
    tuple_of,
    union_of,
)

__all__ = [
    "BOOL", "DONE", "FLOAT", "INT", "ITEMS", "NEVER", "NONE", "NOT_IMPLEMENTED", "POINTER", "STR",
    "UNSET", "Existential", "Instance", "Marker", "Pointer", "Record", "Scalar", "Static", "Type",
    "Union", "Variable",  "join", "merge", "tuple_of", "union_of", "widen",
]  # fmt: skip
