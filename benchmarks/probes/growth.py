"""Jobs that are linear in `n`, and that a careless library would make quadratic."""

import functools
import heapq
from collections import OrderedDict, deque


class Page:
    def __init__(self):
        self.text = ""

    def write(self, piece):
        self.text += piece


class Link:
    def __init__(self, value, following):
        self.value, self.following = value, following


def append_to_a_variable(n):
    text = ""
    for at in range(n):
        text += "ab" if at % 3 else "é"
    return len(text)


def append_to_a_field(n):
    page = Page()
    for _ in range(n):
        page.write("ab")
    return len(page.text)


def append_to_items(n):
    rows, table = ["", ""], {0: "", 1: ""}
    for at in range(n):
        rows[at % 2] += "a"
        table[at % 2] += "b"
    return len(rows[0]) + len(table[1])


def pop_from_the_front(n):
    queue, total = list(range(n)), 0
    while queue:
        total += queue.pop(0)
    return total


def index_and_slice_wide_text(n):
    text = "αβγ😀" * n
    return sum(ord(text[at]) + len(text[at : at + 3]) for at in range(n))


def churn_a_dict(n):
    table = {at: at for at in range(n)}
    for at in range(n):
        del table[next(iter(table))]
        table[n + at] = at
    return len(table)


def churn_a_set_that_was_large(n):
    members, total = set(range(n)), 0
    for at in range(1, n - 1):
        members.remove(at)
    for at in range(n // 16):
        members.add(-1 - at)
        total += sum(members)
        members.remove(-1 - at)
    return total


def clear_a_small_set(n):
    members, total = set(), 0
    for at in range(n):
        members.add(at)
        total += len(members)
        members.clear()
    return total


def keep_the_most_recent(n):
    recent = OrderedDict()
    for at in range(n):
        key = at * 7919 % (n // 2)
        recent[key] = at
        recent.move_to_end(key)
        if len(recent) > n // 4:
            recent.popitem(last=False)
    return len(recent)


def hash_strided_ints(n):
    return sum(len({at << shift for at in range(n // 4)}) for shift in (10, 20, 31, 40))


def hash_packed_pairs(n):
    return len({(at >> 8 << 32) + (at & 255) for at in range(n)})


def hash_floats(n):
    return len({at / 1024 for at in range(n)})


def hash_tuples(n):
    return len({(at >> 8, at & 255, at & 1) for at in range(n)})


def hash_similar_strings(n):
    return len({f"/a/long/shared/prefix/{at}/and/suffix" for at in range(n)})


def hash_frozensets(n):
    return len({frozenset((at >> 8, -1 - (at & 255))) for at in range(n)})


def memoise(n):
    @functools.cache
    def steps(at):
        return 0 if at == 0 else 1 + steps(at // 2)

    return sum(steps(at) for at in range(n))


def push_and_pop_a_heap(n):
    heap = []
    for at in range(n):
        heapq.heappush(heap, (at * 7919 % n, at))
    return sum(heapq.heappop(heap)[1] % 7 for _ in range(n))


def rotate_a_deque(n):
    ring = deque(range(n))
    for _ in range(n):
        ring.rotate(-3)
        ring.append(ring.popleft())
    return ring[0]


def make_garbage_beside_old_objects(n):
    old = [Link(at, None) for at in range(n)]
    for at in range(8 * n):
        old[at * 7919 % n].following = Link(at, None)
    return old[0].following.value


def replace_items_of_an_old_list(n):
    names = [str(at) for at in range(n)]
    for at in range(8 * n):
        names[at * 7919 % n] = str(at)
    return names[0]
