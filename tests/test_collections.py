"""`deque`, `defaultdict`, `OrderedDict` and `Counter` agree with CPython."""

import itertools
import random
from collections import Counter, OrderedDict, defaultdict, deque

from oracle import agree

import unboxed


def test_a_deque_under_random_edits():
    def edit(ring, steps):
        seen = []
        for action, n in steps:
            try:
                if action < 2:
                    ring.append(str(n))
                elif action == 2:
                    ring.appendleft(str(n))
                elif action == 3:
                    seen.append(ring.pop() if n % 2 else ring.popleft())
                elif action == 4:
                    ring.rotate(n)
                elif action == 5:
                    ring.insert(n, "new")
                elif action == 6:
                    del ring[n]
                elif action == 7:
                    ring[n] = ring[-n]
                elif action == 8:
                    ring.remove(str(n))
                elif action == 9:
                    ring.extendleft(ring if len(ring) < 5 else ())
                elif action == 10:
                    ring.reverse()
                else:
                    seen.append(f"{ring.count('1')} {'2' in ring} {ring.index('new', n)}")
            except (IndexError, ValueError):
                seen.append("error")
        return seen, ring * 2, list(reversed(ring)), repr(ring), ring < deque("5")

    rng = random.Random(4)
    steps = [(rng.randrange(12), rng.randrange(-9, 9)) for _ in range(300)]
    agree(edit, *[(deque("ab", limit), steps) for limit in (None, 0, 3, 8, 20)])


def test_collections_that_change_during_a_walk():
    def walk(n, action):
        ring, table = deque(range(n)), OrderedDict.fromkeys(range(n))
        if action < 2:
            for item in ring if action else reversed(ring):
                ring.append(item)
        elif action == 2:
            for key in table:
                del table[key]
        else:
            for key in table:
                table.move_to_end(key)
        return len(ring), len(table)

    agree(walk, *itertools.product([0, 1, 3], range(4)))


def test_defaultdicts():
    def group(words, lengths):
        by_first, nested = defaultdict(list), defaultdict(lambda: defaultdict(int))
        for word in words:
            by_first[word[0]].append(word)
            nested[word[0]][word[-1]] += 1
            lengths[len(word)].add(word)
        other = by_first | {"z": ["z"]}
        other.default_factory = None
        return by_first, dict(nested), repr(by_first.copy()), other.get("q"), other["t"]

    agree(group, (["to", "be", "that"], defaultdict(set, {2: {"x"}})), (["be"], defaultdict(set)))


def test_an_ordered_dict_under_random_edits():
    def edit(table, steps):
        seen, before = [], table.copy()
        for action, key in steps:
            if key not in table:
                table[key] = action
            elif action < 4:
                table.move_to_end(key, last=action < 2)
            else:
                seen.append(table.popitem(last=action == 4))
        same = table == before, table == dict(before), table != OrderedDict(reversed(table.items()))
        return seen, same, repr(table), table.keys()

    rng = random.Random(5)
    steps = [(rng.randrange(6), rng.randrange(30)) for _ in range(400)]
    turned = OrderedDict({1: 1, 2: 2, 3: 3})
    turned.move_to_end(1)
    agree(edit, (turned, steps), (turned, [(0, 2)]), (turned, [(2, 1)]))


def test_counters():
    def count(a, text):
        b = Counter(text, z=-1)
        combined = a - b, a | b, -b
        asked = a == b, a < b, b["?"], b.total(), b.most_common(2)
        a.subtract(text)
        a.update({"q": 2})
        a += b
        del a["?"]
        return combined, asked, list(a.elements())

    agree(count, (Counter("abb"), "abracadabra"), (Counter(x=1), "x"))


def test_sets_ranges_and_slices_cross_the_boundary():
    def use(members, groups, span, part):
        members.discard(2)
        members.update(span)
        groups[frozenset(members)] = groups.get(frozenset({1, 2}))
        return members, span[part], part, [*SPAN][PART], 3 in ODD

    groups = {frozenset({1, 2}): frozenset({"a"})}
    agree(
        use,
        ({1, 2}, groups, range(0, 5, 2), slice(1, None)),
        ({5}, groups, range(9, 0, -2), slice(0, None)),
    )


SPAN, PART, ODD = range(1, 9, 2), slice(None, None, -1), frozenset({1, 3})


@unboxed.python
def look_at(ring: deque, members: set, grow: bool) -> int:
    if grow:
        ring.append(0)
        members.add(len(members))
    return len(ring) + len(members)


def test_a_walk_carries_on_across_calls_of_python():
    def walk(grow):
        ring, members = deque([1, 2]), {0}
        ring.appendleft(3)
        look_at(ring, members, True)
        return [item + look_at(ring, members, grow) for item in ring], 1 in members

    agree(walk, (False,), (True,))


def test_what_did_not_change_is_not_touched():
    @unboxed.jit
    def maybe_change(members, ring, table, change):
        if change:
            members.add(ring.pop())
            table.move_to_end(1)

    members, ring, table = {1, 2}, deque([1, 2]), OrderedDict({1: 1, 2: 2})
    for _ in zip(members, ring, table, strict=True):
        maybe_change(members, ring, table, False)
    maybe_change(members, deque([7]), table, True)
    assert (members, list(table)) == ({1, 2, 7}, [2, 1])
