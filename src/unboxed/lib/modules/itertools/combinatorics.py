"""Products, permutations and combinations. Each steps a list of positions in its pool."""

from __future__ import annotations

import itertools
from typing import Any

from unboxed.frontend.observer import MAX_TUPLE_LENGTH
from unboxed.frontend.registry import Known, implements, inlined
from unboxed.lib.hints import for_tuple
from unboxed.lib.numbers.integers import as_index
from unboxed.runtime.memory import allocate_items, initialise_item
from unboxed.runtime.reflection import is_fixed, is_known, pack, unroll


@inlined
def _size(size: Known) -> Any:
    """A constant stays one."""
    count = size if type(size) is int else as_index(size)
    if count < 0:
        raise ValueError("the length must be non-negative")
    return count


@inlined
def _row(pool: Any, positions: Any, size: Known) -> Any:
    if is_known(size) and size <= MAX_TUPLE_LENGTH:
        row: Any = ()
        for at in unroll(size):
            row = pack(*row, pool[positions[at]])
        return row
    row = allocate_items(tuple, size)
    for at in range(size):
        initialise_item(row, at, pool[positions[at]])
    return row


@implements(itertools.combinations)
def combinations(iterable: Any, r: Known) -> Any:
    return _combinations(list(for_tuple(iterable)), _size(r), 1)


@implements(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Any, r: Known) -> Any:
    return _combinations(list(for_tuple(iterable)), _size(r), 0)


def _combinations(pool: Any, size: Known, gap: Known) -> Any:
    """Each position is at least `gap` beyond the one before."""
    highest_first = len(pool) - 1 - gap * (size - 1)
    if size and highest_first < 0:
        return
    positions = [gap * at for at in range(size)]
    while True:
        yield _row(pool, positions, size)
        at = size - 1
        while at >= 0 and positions[at] == highest_first + gap * at:
            at -= 1
        if at < 0:
            return
        positions[at] += 1
        for later in range(at + 1, size):
            positions[later] = positions[later - 1] + gap


@implements(itertools.permutations)
def permutations(iterable: Any, r: Known = None) -> Any:
    pool = list(for_tuple(iterable))
    if r is None:
        return _permutations(pool, len(iterable) if is_fixed(iterable) else len(pool))
    if not isinstance(r, int):
        raise TypeError("Expected int as r")
    return _permutations(pool, _size(r))


def _permutations(pool: Any, size: Known) -> Any:
    """The positions that are not in use follow those that are, and are kept in rising order."""
    count = len(pool)
    positions, tried = list(range(count)), [0] * min(size, count)
    while size <= count:
        yield _row(pool, positions, size)
        at = size - 1
        while at >= 0 and at + tried[at] == count - 1:
            last = positions[at]
            for later in range(at, count - 1):
                positions[later] = positions[later + 1]
            positions[count - 1], tried[at] = last, 0
            at -= 1
        if at < 0:
            return
        tried[at] += 1
        other = at + tried[at]
        positions[at], positions[other] = positions[other], positions[at]


@implements(itertools.product)
def product(*iterables: Any, repeat: Known = 1) -> Any:
    times = _size(repeat)
    if not (is_fixed(iterables) and is_known(times) and len(iterables) * times <= MAX_TUPLE_LENGTH):
        return _product([list(for_tuple(iterable)) for iterable in iterables if times] * times)
    pools: Any = ()
    for at in unroll(len(iterables) if times else 0):
        pools = pack(*pools, list(for_tuple(iterables[at])))
    repeated: Any = ()
    for _ in unroll(times):
        repeated = pack(*repeated, *pools)
    return _product(repeated)


def _product(pools: Any) -> Any:
    size = len(pools)
    positions, limits = [0] * size, [0] * size
    for at in unroll(size) if is_fixed(pools) else range(size):
        limits[at] = len(pools[at])
        if not limits[at]:
            return
    while True:
        yield _row_of_product(pools, positions)
        at = size - 1
        while at >= 0 and positions[at] + 1 == limits[at]:
            positions[at] = 0
            at -= 1
        if at < 0:
            return
        positions[at] += 1


@inlined
def _row_of_product(pools: Any, positions: Any) -> Any:
    if is_fixed(pools):
        row: Any = ()
        for at in unroll(len(pools)):
            row = pack(*row, pools[at][positions[at]])
        return row
    row = allocate_items(tuple, len(pools))
    for at in range(len(pools)):
        initialise_item(row, at, pools[at][positions[at]])
    return row
