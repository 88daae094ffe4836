"""The Mersenne Twister. It works in place on the state inside a Python `Random`, so there is
nothing to write back, and Python carries on from wherever compiled code stopped."""

from __future__ import annotations

from typing import Any

from unboxed.frontend.registry import inlined, outlined, unchecked
from unboxed.runtime.machine import cast, llvm
from unboxed.runtime.memory import load, store
from unboxed.types.machine import U32

# A `Random` holds the number of words that it has used, and then the words.
_USED_AT, _WORDS_AT = object.__basicsize__, object.__basicsize__ + 4
_WORDS, _REACH, _TWIST = 624, 397, 0x9908B0DF


@unchecked
def _read(generator: Any, at: int) -> Any:
    return cast(load(generator._python + at, U32, "random", generator._owner), int)


@unchecked
def _write(generator: Any, at: int, word: int) -> None:
    store(generator._python + at, cast(word, U32), "random", generator._owner)


@inlined
@unchecked
def _renew(generator: Any, at: int, following: int, distant: int) -> None:
    top, rest = _read(generator, _WORDS_AT + 4 * at), _read(generator, _WORDS_AT + 4 * following)
    mixed = (top & 0x80000000 | rest & 0x7FFFFFFF) >> 1 ^ 0 - (rest & 1) & _TWIST
    _write(generator, _WORDS_AT + 4 * at, _read(generator, _WORDS_AT + 4 * distant) ^ mixed)


@outlined
@unchecked
def _renew_all(generator: Any) -> None:
    for at in range(_WORDS - _REACH):
        _renew(generator, at, at + 1, at + _REACH)
    for at in range(_WORDS - _REACH, _WORDS - 1):
        _renew(generator, at, at + 1, at + _REACH - _WORDS)
    _renew(generator, _WORDS - 1, 0, _REACH - 1)


@unchecked
def next_word(generator: Any) -> Any:
    used = _read(generator, _USED_AT)
    if used >= _WORDS:
        _renew_all(generator)
        used = 0
    _write(generator, _USED_AT, used + 1)
    word = _read(generator, _WORDS_AT + 4 * used)
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


@unchecked
def next_float(generator: Any) -> Any:
    high = next_word(generator) >> 5
    return float(high << 26 | next_word(generator) >> 6) * 2.0**-53


@unchecked
def next_bits(generator: Any, count: int) -> Any:
    """From 1 to 64 bits. The last of 64 is the sign."""
    low = next_word(generator)
    return low >> 32 - count if count <= 32 else low | next_word(generator) >> 64 - count << 32


@unchecked
def next_below(generator: Any, limit: int) -> Any:
    """A number below a limit that is not zero. Both are unsigned."""
    count = 64 - llvm("ctlz", limit)
    while True:
        found = next_bits(generator, count)
        if llvm("umax", found, limit) != found:
            return found


def state_words(generator: Any) -> Any:
    """The state, in the order of `getstate`."""
    words = [_read(generator, _WORDS_AT + 4 * at) for at in range(_WORDS)]
    words.append(_read(generator, _USED_AT))
    return words
