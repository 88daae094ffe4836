"""Sums up what Python's objects hold, in a word that changes when they do."""

from __future__ import annotations

from unboxed.frontend.registry import cold
from unboxed.runtime import c
from unboxed.runtime.c import call_address, python_object, shared
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import NULL, load, store, symbol
from unboxed.runtime.stacks import load_int
from unboxed.types.machine import I32, U8, U32, Address

_MULTIPLIER = 0x100000001B3


@shared
@cold
def mix_object(python: Address, total: Address) -> int:
    """A visitor for `tp_traverse`. A new number often has the address of the last."""
    cls, word = NULL if python == NULL else load(python + c.TYPE_AT, Address), bitcast(python, int)
    if cls == python_object(float):
        word = load(python + c.FLOAT_VALUE_AT, int)
    elif cls == python_object(int):
        word += load_int(python + c.DIGITS_AT, U32) << 32
    word = (load(total, int) ^ word) * _MULTIPLIER
    store(total, word + (word >> 32) + 1)
    return 0


@shared
@cold
def mix_contents(python: Address, total: Address) -> None:
    cls = load(python + c.TYPE_AT, Address)
    if cls == python_object(bytearray):
        data = c.PyByteArray_AsString(python)
        for at in range(load(python + c.SIZE_AT, int)):
            store(total, (load(total, int) + load_int(data + at, U8) + 1) * _MULTIPLIER)
    elif (traverse := load(cls + c.TRAVERSE_AT, Address)) != NULL:
        call_address(traverse, I32, python, symbol("unboxed_mix_object"), total)
