"""Sorts by keys that are numbers, strings or tuples of them, without comparing any two.

Each *leaf* of a key gives an int, its rank. An item gets one word, with as much of its ranks as
fits above its position, and the words are sorted. The position keeps equal items in order. Where
the ranks did not all fit, each stretch of ties goes round again with what is left of them.
"""

from __future__ import annotations

from typing import Any

from unboxed.frontend.isolation import is_isolated
from unboxed.frontend.registry import inlined, intrinsic, outlined, unchecked
from unboxed.frontend.statements import Translator
from unboxed.ir.nodes import Value, boolean
from unboxed.lib.containers.radix import INTS, bits_in, sort_ints, span_of
from unboxed.lib.containers.tuples import leaves_of
from unboxed.lib.text.storage import code_at, length_of, shift_down, width_of, word_at
from unboxed.runtime.machine import bitcast, llvm
from unboxed.runtime.memory import allocate_items, copy_items, get_item, set_item
from unboxed.runtime.polling import poll
from unboxed.runtime.reflection import comptime, pack, unroll
from unboxed.types import BOOL, FLOAT, INT, ITEMS, STR, Instance
from unboxed.types.machine import Buffer

_TEXTS = Instance(Buffer).seal({ITEMS: STR})
_MOST_LEAVES = 8
_WORD_BITS = 63
# The rank of a string ends with how many characters it stands for.
_COUNT_BITS = 4


@intrinsic
def has_ranks(t: Translator, kind: Value) -> Value:
    """A derivative cannot follow a float through its bits, so an isolated program compares them."""
    ranked = {INT, BOOL, STR} if t.known(is_isolated.expand(t)) else {INT, BOOL, STR, FLOAT}
    leaves = leaves_of(t, t.known(kind))
    return boolean(0 < len(leaves) <= _MOST_LEAVES and ranked.issuperset(leaves))


is_int = comptime(lambda kind: kind is INT)


@unchecked
def sort_plain_ints(items: Any, size: int, descending: bool) -> None:
    """Equal ints cannot be told apart, so these need no positions."""
    words, flips = allocate_items(INTS, size), -int(descending)
    for at in range(size):
        set_item(words, at, get_item(items, at) ^ flips)
    sort_ints(words, allocate_items(INTS, size), 0, size)
    for at in range(size):
        set_item(items, at, get_item(words, at) ^ flips)


@unchecked
def sort_by_rank(items: Any, keys: Any, size: int, descending: bool) -> None:
    """For two items or more."""
    words, ranks = _positions(size), allocate_items(INTS, size)
    texts = allocate_items(_TEXTS, size if _has_text(get_item(keys, 0)) else 0)
    floor = bits_in(size - 1)
    start, stop, leaf, shared = 0, size, 0, 0
    while start < size:
        top = _WORD_BITS
        for number in unroll(len(_leaves(get_item(keys, 0)))):
            if number == leaf:
                for at in range(start, stop):
                    value = _leaves(get_item(keys, get_item(words, at) & ~(-1 << floor)))[number]
                    set_item(texts if isinstance(value, str) else ranks, at, _rank(value))
                poll(stop - start)
                is_whole = True
                if isinstance(_leaves(get_item(keys, 0))[number], str):
                    shared, is_whole = _rank_texts(texts, ranks, start, stop, shared)
                top = _add_ranks(words, ranks, start, stop, top, floor, descending)
                if is_whole and top >= floor:
                    leaf, shared = leaf + 1, 0
        sort_ints(words, ranks, start, stop)
        if leaf < len(_leaves(get_item(keys, 0))):
            _note_ties(words, ranks, start, stop, floor, shared * _MOST_LEAVES + leaf)
        else:
            start = stop
        while start < size and get_item(ranks, start) == start + 1:
            start += 1
        if start < size:
            stop, progress = get_item(ranks, start), get_item(ranks, start + 1)
            leaf, shared = progress % _MOST_LEAVES, progress // _MOST_LEAVES
    before = allocate_items(items, size)
    copy_items(before, 0, items, 0, size)
    for at in range(size):
        set_item(items, at, get_item(before, get_item(words, at) & ~(-1 << floor)))


@inlined
def _leaves(key: Any) -> Any:
    if not isinstance(key, tuple):
        return pack(key)
    leaves: Any = ()
    for item in unroll(key):
        leaves = pack(*leaves, *_leaves(item))
    return leaves


@inlined
def _has_text(key: Any) -> bool:
    for leaf in unroll(_leaves(key)):
        if isinstance(leaf, str):
            return True
    return False


@inlined
@unchecked
def _rank(leaf: Any) -> Any:
    """A string waits until the others are known."""
    if not isinstance(leaf, float):
        return leaf if isinstance(leaf, str) else int(leaf)
    bits = bitcast(leaf + 0.0, int)  # which makes -0.0 the 0.0 that it equals
    return bits ^ shift_down(bits >> 63, 1)


@outlined
@unchecked
def _positions(size: int) -> Any:
    words = allocate_items(INTS, size)
    for at in range(size):
        set_item(words, at, at)
    return words


@outlined
@unchecked
def _add_ranks(
    words: Any, ranks: Any, start: int, stop: int, top: int, floor: int, descending: bool
) -> Any:
    """Put as much of them as fits below the bit `top`. Gives where all of them would end."""
    low, bits = span_of(ranks, start, stop)
    taken = min(bits, top - floor)
    flips = ~(-1 << taken) if descending else 0
    for at in range(start, stop if taken else start):
        part = shift_down(get_item(ranks, at) - low, bits - taken) ^ flips
        set_item(words, at, get_item(words, at) | part << top - taken)
    return top - bits


@outlined
@unchecked
def _note_ties(words: Any, notes: Any, start: int, stop: int, floor: int, progress: int) -> None:
    """The first note of each stretch is its end, and any second is how far its keys are equal."""
    while start < stop:
        end, rank = start + 1, get_item(words, start) >> floor
        while end < stop and get_item(words, end) >> floor == rank:
            end += 1
        set_item(notes, start, end)
        if end > start + 1:
            set_item(notes, start + 1, progress)
            for at in range(start, end):
                set_item(words, at, get_item(words, at) & ~(-1 << floor))
        start = end


@outlined
@unchecked
def _rank_texts(texts: Any, ranks: Any, start: int, stop: int, known: int) -> Any:
    """Rank the characters after those that all share, of which some are `known`.

    Gives how many they share, and whether the ranks stand for all of the rest.
    """
    first = get_item(texts, start)
    shared, width, longest = length_of(first), 0, 0
    for at in range(start, stop):  # with no branch, so that all their cache misses overlap
        text = get_item(texts, at)
        shared, longest = llvm("smin", shared, len(text)), llvm("smax", longest, len(text))
        width = llvm("smax", width, width_of(text))
    for at in range(start + 1, stop):
        shared = _shared_length(first, get_item(texts, at), known, shared)
    room = 7 >> width
    for at in range(start, stop):
        text = get_item(texts, at)
        count, rank = min(length_of(text) - shared, room + 1), 0
        if width == 0:
            rank = _leading_bytes(text, shared, count)
        for taken in range(room if width else 0):
            rank = rank << (8 << width) | (code_at(text, shared + taken) if taken < count else 0)
        set_item(ranks, at, rank << _COUNT_BITS | count)
    return shared, longest - shared <= room


@inlined
@unchecked
def _leading_bytes(text: str, at: int, count: int) -> Any:
    """The first seven of up to eight bytes, with the first one highest."""
    ending = llvm("bswap", word_at(text, at + count - 8))
    return shift_down(ending << 64 - 8 * count, 8) if count else 0


@inlined
@unchecked
def _shared_length(a: str, b: str, at: int, most: int) -> Any:
    while width_of(a) | width_of(b) == 0 and at + 8 <= most and word_at(a, at) == word_at(b, at):
        at += 8
    while at < most and code_at(a, at) == code_at(b, at):
        at += 1
    return at
