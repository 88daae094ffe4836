"""The compiled half of a callback, which finds C's arguments as words and leaves its result so."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined
from unboxed.lib.modules.ctypes.functions import from_word, is_in_memory, kept_as
from unboxed.lib.modules.ctypes.values import is_converted, to_bits
from unboxed.lib.modules.ctypes.views import blank, copy_bytes, size_of
from unboxed.runtime.machine import bitcast
from unboxed.runtime.memory import load, store
from unboxed.runtime.reflection import comptime, for_each_member, pack, type_error, unroll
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
        args = pack(*args, _received(wanted[at], load(words + 8 * (at + 1), int)))
    value = function(*args)
    if result is not None:
        for_each_member(_give, value, result, words)


@inlined
def _received(cls: Any, word: int) -> Any:
    if not is_in_memory(cls):
        return from_word(cls, (), word)
    copy = blank(cls)
    copy_bytes(copy, copy._c_data, (), bitcast(word, Address), size_of(cls))
    return copy.value if is_converted(cls) else copy


@inlined
def _give(value: Any, cls: Any, words: Address) -> None:
    if not is_in_memory(cls):
        store(words, to_bits(value, cls))
    elif is_converted(cls) or isinstance(value, cls):
        kept = kept_as(value, cls)
        copy_bytes((), load(words, Address), kept, kept._c_data, size_of(cls))
    else:
        type_error("a callback must return its result's class, not {}", value)
