"""An allocator of NumPy's kind, through which a Python array comes to own our large memory.

Such an array's data lies `_BEFORE` bytes into a block from `malloc`.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import unchecked
from unboxed.layouts.heap import HEADER
from unboxed.runtime import c
from unboxed.runtime.c import shared
from unboxed.runtime.machine import cast
from unboxed.runtime.memory import NULL, offset, store, symbol
from unboxed.types.machine import U8, Address

_BEFORE = HEADER + 8
# A `PyDataMem_Handler` is a name, a version, a context, and four functions.
_NAME, _VERSION_AT, _FUNCTIONS_AT, _SIZE = "mem_handler", 127, 136, 168


@unchecked
def _data_in(block: Address) -> Any:
    return NULL if block == NULL else block + _BEFORE


@shared
def array_malloc(_context: Address, size: int) -> Address:
    return _data_in(c.malloc(size + _BEFORE))  # type: ignore[no-any-return]


@shared
def array_calloc(_context: Address, count: int, size: int) -> Address:
    return _data_in(c.calloc(count * size + _BEFORE, 1))  # type: ignore[no-any-return]


@shared
def array_realloc(_context: Address, data: Address, size: int) -> Address:
    block = NULL if data == NULL else data + -_BEFORE
    return _data_in(c.realloc(block, size + _BEFORE))  # type: ignore[no-any-return]


@shared
def array_free(_context: Address, data: Address, _size: int) -> None:
    if data != NULL:
        c.free(data + -_BEFORE)


@shared
def drop_array_handler(capsule: Address) -> None:
    c.free(c.PyCapsule_GetPointer(capsule, _NAME))


@unchecked
def new_array_handler() -> Any:
    """A capsule whose name lies in the handler itself, or null with an error set."""
    handler = c.calloc(_SIZE, 1)
    if handler != NULL:
        c.memcpy(handler, _NAME, len(_NAME))
        store(offset(handler, _VERSION_AT), cast(1, U8))
        store(handler + _FUNCTIONS_AT, symbol("unboxed_array_malloc"))
        store(handler + _FUNCTIONS_AT + 8, symbol("unboxed_array_calloc"))
        store(handler + _FUNCTIONS_AT + 16, symbol("unboxed_array_realloc"))
        store(handler + _FUNCTIONS_AT + 24, symbol("unboxed_array_free"))
    return c.PyCapsule_New(handler, handler, symbol("unboxed_drop_array_handler"))
