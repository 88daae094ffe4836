"""The compiled half of a callback, which finds C's arguments as words and leaves its result so."""

from __future__ import annotations

from typing import Any

from unboxed.lib.modules.ctypes.functions import extended, from_word
from unboxed.lib.modules.ctypes.values import to_bits
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import load, store
from unboxed.runtime.reflection import comptime, for_each_member, pack, unroll
from unboxed.types.machine import Address

_arguments = comptime(lambda prototype: prototype._argtypes_)
_result = comptime(lambda prototype: prototype._restype_)


def run_callback(function: Any, prototype: Any, address: int) -> None:
    """With no address this does nothing, bar being compiled."""
    if address == 0:
        return
    words, wanted, result = bitcast(address, Address), _arguments(prototype), _result(prototype)
    args: Any = ()
    for at in unroll(len(wanted)):
        args = pack(*args, from_word(wanted[at], (), load(words + 8 * (at + 1), int)))
    value = function(*args)
    if result is not None:
        store(words, extended(result, for_each_member(to_bits, value, result)))
