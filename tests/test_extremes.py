"""Endless recursion, huge allocations, cyclic data and containers that change under a loop.

Each program goes wrong in several ways, which `how` chooses, and zero is the call that must work.
"""

import array
import copy
import functools
import heapq
import itertools
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass

import numpy as np
import pytest
from oracle import outcome

import unboxed

pytestmark = pytest.mark.thorough


class Endless:
    def __eq__(self, other):
        return other == self

    def __hash__(self):
        return hash((self, 1))

    def __repr__(self):
        return f"{self!r}"

    def __lt__(self, other):
        return sorted([self, other])[0] is self

    def __len__(self):
        return len(self)

    @property
    def name(self):
        return self.name + "!"


def special_methods(how):
    if how == 1:
        return Endless() in [Endless()]
    if how == 2:
        return len({Endless()})
    if how == 3:
        return repr([Endless()])
    if how == 4:
        return min(Endless(), Endless()) is None
    if how == 5:
        return bool(Endless())
    return Endless().name if how else 0


def nested(n):
    yield n
    yield from nested(n + 1)


def inner_first(n):
    for item in inner_first(n + 1):
        yield item + 1
    yield 0


def key(n):
    return sorted([n, n + 1], key=key)[0]


@functools.cache
def cached(n):
    return cached(n + 1) + 1


def retrying(n):
    try:
        return retrying(n + 1) + 1
    except RecursionError:
        return -n


def generators_and_keys(how):
    if how == 1:
        return next(inner_first(0))
    if how == 2:
        return key(0)
    if how == 3:
        return cached(0)
    if how == 4:
        chain = nested(0)
        for _ in range(3_000_000 if how else 0):
            chain = (item for item in chain)
        return next(chain) + sum(inner_first(0))
    return retrying(0) if how else 0


HUGE = 1 << 45


def allocations(how):
    size = HUGE * how
    if how == 1:
        return len([None, "a"] * size)
    if how == 2:
        return len("ab" * size)
    if how == 3:
        return len(bytes(size))
    if how == 4:
        return len(bytearray(b"ab") * size)
    if how == 5:
        return len((1.5,) * size)
    if how == 6:
        return len(list(range(size)))
    if how == 7:
        return len("a".center(size))
    if how == 8:
        return len(f"{how:>{size}}")
    if how == 9:
        return len((1).to_bytes(size))
    if how == 10:
        return len(array.array("d", [1.0]) * size)
    if how == 11:
        return len([1, 2] * (size << 14))
    if how == 12:
        return len("ab" * (size << 14))
    if how == 13:
        return len(tuple(range(size)))
    if how == 14:
        return len(list(itertools.repeat("a", size)))
    if how == 15:
        return len(tuple(itertools.repeat(1.5, size)))
    if how == 16:
        return len(deque([1, 2], 5) * (1 << 62))
    return len(sorted(range(size)))


def arrays(how):
    size = HUGE * how
    try:
        if how == 1:
            return np.zeros(size).size
        if how == 2:
            return np.ones((size, size)).size
        if how == 3:
            return np.arange(size).size
        if how == 4:
            return np.linspace(0, 1, size).size
        if how == 5:
            return np.repeat(np.ones(2), size).size
        if how == 6:
            return np.tile(np.ones(2), size).size
        if how == 7:
            return np.eye(1 << 23).size
        if how == 8:
            return np.bincount(np.array([size])).size
        row = np.ones((1 << 23) * min(how, 1), np.uint8)
        return np.outer(row, row).size
    except MemoryError:  # NumPy has a subclass of its own
        return -1


@dataclass
class Node:
    next: "Node | None"


@dataclass(frozen=True)
class Pair:
    rest: "Pair | None"


def ring():
    items = [1]
    items.append(items)
    return items


def knot():
    table = {0: None}
    table[1] = table
    return table


def loop():
    node = Node(None)
    node.next = node
    return node


def cycles(how):
    if how == 1:
        return ring() == ring()
    if how == 2:
        return knot() == knot()
    if how == 3:
        return loop() == loop()
    if how == 4:
        return ring() < ring()
    if how == 5:
        return ring() in [ring()]
    return repr((copy.deepcopy(ring()), copy.deepcopy(knot()), copy.deepcopy(loop())))


def depths(how):
    items, node, pair = [], None, None
    for _ in range(2_000_000 if how else 2):
        items, node, pair = [items], Node(node), Pair(pair)
    if how == 1:
        return repr(items)
    if how == 2:
        return items == [items]
    if how == 3:
        return repr(node)
    if how == 4:
        return hash(pair) == 0
    if how == 5:
        return copy.deepcopy(items) is items
    if how == 6:
        return copy.deepcopy(node) is node
    return pair == Pair(pair)


def changes(how):
    table, members, queue = {1: 1, 2: 2}, {1, 2}, deque([1, 2])
    ordered, counts, grown = OrderedDict(table), Counter(table), defaultdict(int, table)
    items, seen = [3, 1, 2, 5], []
    for name in table:
        if how == 1:
            table[name + 2] = 0
    for name, _ in table.items():
        if how == 2:
            del table[name]
    for _ in table.values():
        if how == 3:
            table.clear()
    for member in members:
        if how == 4:
            members.add(member + 100)
    for _ in queue:
        if how == 5:
            queue.rotate()
    for name in ordered:
        if how == 6:
            ordered.move_to_end(name)
    for name in counts:
        if how == 7:
            counts[name + 2] += 1
    for name in grown:
        seen.append(grown[name + 2 * (how == 8)])
    for item in items:
        seen.append(items.pop() if how == 9 else item)
    for item in reversed(items):
        seen.append(item)
        if how == 10:
            items.clear()
    items.sort(key=lambda item: items.append(0) or item if how == 11 else item)
    seen += map(lambda name: table.pop(name) if how == 12 else 0, table)
    return seen, items, table


class Meddler:
    """Each comparison empties the containers that it is in."""

    def __init__(self, items, table):
        self.items, self.table = items, table

    def __eq__(self, other):
        self.items.clear()
        self.table.clear()
        return False

    def __lt__(self, other):
        return self == other

    def __hash__(self):
        return 0

    def __repr__(self):
        return str(self == self)


def meddling(how):
    items, table = [], {}
    table[Meddler(items, table)] = 1
    items += [Meddler(items, table) for _ in range(40)]
    other = Meddler(items, table)
    if how == 1:
        return other in items, items.count(other)
    if how == 2:
        return other in table, len(table)
    if how == 3:
        return items == [other] * 40
    if how == 4:
        return repr(items), repr(table)
    if how == 5:
        return heapq.heappush(items, other)
    if how == 6:
        return items.remove(other)
    table[other] = 2
    return len(table), max(items, default=other) is other


@pytest.mark.parametrize(
    ("program", "ways"),
    [(allocations, 17), (arrays, 9), (cycles, 5), (changes, 12), (meddling, 6)],
)
def test_the_outcome_is_cpythons_and_the_next_call_works(program, ways):
    compiled = unboxed.jit(program)
    for how in range(1, ways + 1):
        for args in ((how,), (0,)):
            assert outcome(compiled, args, {}) == outcome(program, args, {}), args


def test_a_deque_that_memory_could_never_hold_is_refused_at_once():
    """CPython's goes on growing until memory has run out."""
    repeat = unboxed.jit(lambda times: list(deque([1, 2, 3]) * times))
    with pytest.raises(MemoryError):
        repeat(HUGE)
    assert repeat(7) == [1, 2, 3] * 7


def on_a_thread(kilobytes, work):
    before, results = threading.stack_size(kilobytes << 10), []
    (thread := threading.Thread(target=lambda: results.append(work()))).start()
    threading.stack_size(before)
    thread.join()
    return results[0]


@pytest.mark.parametrize(
    ("program", "ways"), [(special_methods, 6), (generators_and_keys, 4), (depths, 7)]
)
def test_endless_recursion_raises_on_a_stack_of_any_size(program, ways):
    def outcomes():
        return [outcome(compiled, (how,), {})[0] for how in (*range(1, ways + 1), 0)]

    compiled, works = unboxed.jit(program), outcome(program, (0,), {})[0]
    assert compiled(0) == program(0)
    for kilobytes in (4096, 64):
        assert on_a_thread(kilobytes, outcomes) == [RecursionError] * ways + [works]


def test_data_of_any_depth_crosses_the_boundary():
    @unboxed.jit
    def wrap(items, node, pair):
        for _ in range(100_000):
            items, node, pair = [items], Node(node), Pair(pair)
        return items, node, pair

    items, node, pair = wrap(*wrap([], None, None))
    for _ in range(200_000):
        items, node, pair = items[0], node.next, pair.rest
    assert (items, node, pair) == ([], None, None)
