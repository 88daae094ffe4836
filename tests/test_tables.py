"""Dicts, their views and sets agree with CPython."""

import collections
import itertools
import random

import pytest
from oracle import agree

import unboxed


def test_a_dict_under_random_edits():
    def edit(table, steps):
        seen = []
        for action, key in steps:
            if action < 4:
                table[key] = [action]
            elif action < 6:
                seen.append(table.pop(key, None))
            elif action == 6:
                seen.append(table.setdefault(key, [6]))
            elif action == 7 and table:
                seen.append(table.popitem()[1])
            elif action == 8 and table:
                del table[next(iter(table))]
            elif action == 9:
                other = table.copy()
                table.clear()
                table.update(other)
            if key % 97 == 96:  # leave it sparse
                for old in list(table)[1:-1]:
                    del table[old]
        return seen, list(table.items()), list(reversed(table.values())), repr(table)

    rng = random.Random(3)
    steps = [[(rng.randrange(10), rng.randrange(n)) for _ in range(400)] for n in (3, 20, 500)]
    agree(edit, *[({1: [0], 900: [1]}, each) for each in steps])


def test_making_dicts():
    def make(a, b):
        made = dict(a.items(), z=0), dict.fromkeys(b, 0)
        joined = a | b, a == b, a != dict(reversed(a.items()))
        a |= [("k", 5)]
        a.update(b, q=1)
        return made, joined

    agree(
        make,
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({"a": 1}, {"c": 2, "a": 3}),
        ({"a": 1}, {"a": 2}),
    )


def test_views():
    def look(a, b):
        keys, items = a.keys(), a.items()
        a[9] = 9
        algebra = items & b.items(), {1, 8} - keys, keys.isdisjoint(b)
        order = keys == set(a), keys >= b.keys(), items == b.items(), {9} < keys
        return algebra, order, (1, 2) in items, 1 in items, 2 in a.values(), repr(items), len(keys)

    agree(look, ({1: 2, 3: 4}, {1: 2}), ({1: 3}, {1: 3, 9: 9}), ({2: 2}, {5: 5}))


def test_set_algebra():
    def combine(first, second):
        a, b = set(first), frozenset(second)
        made = a | b, b & a, b ^ a, a.difference(second, [3])
        order = a < b, a != b, a >= b, a.issuperset(second)
        edited = [a.copy() for _ in range(4)]
        edited[0] |= b
        edited[1] &= b
        edited[2] -= b
        edited[3] ^= b
        return made, order, edited, a.isdisjoint(b), a in {b}, {b: 1}.get(frozenset(a))

    agree(combine, *itertools.product([[1], [1, 2, 3], [3, 2, 1, 1], [4, 1]], repeat=2))


def test_set_members():
    def edit(n):
        members = {1, 2.0, n > 0, (n, "a")}
        members.discard(5)
        members.remove(n)
        size = len(members)
        members -= members
        shown = repr(members), repr(frozenset([n]))
        members.add(n)
        return size, shown, members.pop(), members.pop() if n == 2 else None

    agree(edit, (1,), (2,), (3,))
    agree(lambda: {[1]})


def test_changing_size_during_a_walk():
    def walk(table, action):
        if action == 0:
            for key in table:
                del table[key]
        elif action == 1:
            for at, (key, _) in enumerate(zip(table, table.values(), strict=False)):
                table[key + at] = 0
        elif action == 2:
            for _ in reversed(table):
                table.clear()
        elif action == 3:
            iterator = iter(table.items())
            table.clear()
            next(iterator)
        else:
            for key in table:
                table[key] += 1

    agree(walk, *itertools.product([{1: 1}, {1: 1, 2: 2, 30: 3}], range(5)))


def test_replacing_keys_during_a_walk_is_an_error_that_cannot_be_caught():
    @unboxed.jit
    def rename(table):
        try:
            for key in table:
                table[key + 10] = table.pop(key)
        except RuntimeError:
            pass

    with pytest.raises(RuntimeError, match="loop over a copy"):
        rename({1: 1, 2: 2})


class Clasher:
    def __init__(self, table):
        self.table = table

    def __hash__(self):
        return 1

    def __eq__(self, other):
        self.table.clear()
        return True


def test_a_key_that_empties_its_table():
    def look():
        table = {}
        table[Clasher(table)] = "a"
        return table.get(Clasher(table)), len(table)

    agree(look)


def test_queues_and_stacks_of_keys_take_linear_time():
    def churn(n):
        table, members, total = dict.fromkeys(range(n), 1), set(range(n)), 0
        for _ in range(n):
            members.add(-1)
            members.remove(-1)
        while table:
            key = next(iter(table))
            total += table.pop(key) + members.pop() * 0
        return total

    assert unboxed.jit(churn)(300_000) == 300_000


def test_a_search_is_reused_only_while_nothing_has_changed():
    def count(words):
        counts, groups, seen = {}, collections.defaultdict(int), set()
        for at, word in enumerate(words):
            counts[word] = counts.get(word, 0) + 1
            groups[word, at % 2] += 1
            if word in counts:
                if at % 3 == 0:
                    del counts[next(iter(counts))]
                counts[word] = at
            if word not in seen:
                if at % 5 == 0:
                    seen.clear()
                seen.add(word)
            if words[0] in counts:
                words[0] = word
                counts[words[0]] = -at
        return counts, groups, seen, [counts.get(known) for known in ("a", "ā" * 9, "a" * 17)]

    rng = random.Random(4)
    agree(count, ([rng.choice("abā") * rng.randrange(20) for _ in range(500)],))
