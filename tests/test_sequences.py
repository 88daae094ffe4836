"""Lists, tuples, ranges, slices, sorting, heaps and bisection agree with CPython."""

import bisect
import heapq
import itertools
import random

from oracle import agree

BOUNDS = [None, -9, -2, 0, 1, 4, 9]
SLICES = list(itertools.product(BOUNDS, BOUNDS, [None, -3, -1, 0, 1, 2]))


def test_list_methods():
    def edit(items, action, n):
        if action == 0:
            items.insert(n, "new")
        elif action == 1:
            return items.pop(n)
        elif action == 2:
            items.remove(str(n))
        elif action == 3:
            del items[n]
        elif action == 4:
            items *= n
        elif action == 5:
            items += items
            items.extend(str(n))
        elif action == 6:
            items.reverse()
        elif action == 7:
            items.clear()
        elif action == 8:
            return items.index("1", n), items.index("1", -9, n), items.count("1"), str(n) in items
        elif action == 9:
            return n * items + [n] + items.copy()
        else:
            return items.pop()
        return None

    lists = [["1", "2", "1", "0"], ["2"], []]
    agree(edit, *itertools.product(lists, range(11), [-5, -1, 0, 1, 2, 3, 7]))


def test_slices_of_lists_and_ranges():
    def cut(slices):
        seen = []
        for start, stop, step in slices:
            for action in range(5):
                items = [str(n) for n in range(6)]
                try:
                    if action == 0:
                        del items[start:stop:step]
                    elif action == 1:
                        items[start:stop:step] = "ab"
                    elif action == 2:
                        items[start:stop:step] = items
                    elif action == 3:
                        items = items[start:stop:step]
                    else:
                        part = slice(start, stop, step)
                        items = [repr(range(3, 20, 3)[part]), repr(part), repr(part.indices(5))]
                except ValueError:
                    items.append("error")
                seen.append(items)
        return seen

    agree(cut, (SLICES,))


def test_ranges():
    def ask(start, stop, step):
        span = range(start, stop, step)
        found = [
            (n in span, span.count(n), span.index(n) if n in span else -1) for n in range(-4, 5)
        ]
        backward = [*reversed(span)], [n for n in reversed(range(start, stop))]
        falling = [n for n in range(start, stop, -1)], [*reversed(range(start, stop, -1))]
        same = span == range(start, stop), len({span, range(start, stop), range(0)})
        return found, backward, falling, same, bool(span), 2.0 in span, None in span

    agree(ask, *itertools.product([-3, 0, 4], [-4, 0, 1, 5], [-2, -1, 0, 1, 3]))


def test_tuples():
    def ask(fixed, items, n):
        loose = tuple(items)
        repeated = fixed * 2, n * fixed, loose * n, (0,) * 3
        found = fixed.count(n), loose.count(n), loose.index(n), fixed.index(n)
        return repeated, found, repr(fixed), repr(loose), [*reversed(fixed)], fixed < loose

    agree(ask, *itertools.product([(1, 2.5, 2)], [[1], [1, 3, 2, 2]], [-1, 1, 2]))


class Countdown:
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return index * 10


def test_reversed():
    def walk(items):
        seen = []
        for at, item in enumerate(reversed(items)):
            seen.append((at, item))
            if item == 3:
                del items[1:]
        iterator = reversed(items)
        items.append(7)
        return seen, list(iterator), list(reversed(Countdown())), list(reversed("ab"))

    agree(walk, ([1, 2, 4],), ([1, 2, 5, 3, 4],))
    agree(lambda: reversed({1}))


def test_a_list_that_holds_itself():
    def show():
        items, table = [1], {}
        items.append(items)
        table["all"] = [table, items]
        return repr(items), str(table), items == items

    agree(show)


class Sevens(list):
    def __getitem__(self, index):
        return 7


def test_a_subclass_of_list_is_read_as_a_list():
    def read():
        items = Sevens([3, 1, 2])
        items += items
        items[:1] = items
        return heapq.heappop(items), tuple(items), [0] + items  # noqa: RUF005

    agree(read)


def test_sorting_is_stable_on_every_shape_of_input():
    def order(items, descending):
        by_key = sorted(items, key=lambda pair: pair[0], reverse=descending)
        items.sort(reverse=descending)
        return by_key

    rng, calls = random.Random(1), []
    for size, runs, spread in itertools.product([1, 2, 12, 13, 50, 300], [1, 3, 99], [4, 999]):
        keys = []
        while len(keys) < size:
            run = [rng.randrange(spread) for _ in range(size // runs + 1)]
            keys += sorted(run, reverse=rng.random() < 0.5)
        calls.append(([(key, str(at)) for at, key in enumerate(keys)], size % 3 == 0))
    agree(order, *calls)


class Meddler:
    """Empties a list when it is compared or used as an index."""

    def __init__(self, victim):
        self.victim = victim

    def __index__(self):
        self.victim.clear()
        return 2

    def __eq__(self, other):
        self.victim.clear()
        return False

    def __lt__(self, other):
        self.victim.clear()
        self.victim.append(self)
        return True


def test_a_list_that_changes_under_its_own_method():
    def meddle(action):
        items = []
        items.extend(Meddler(items) for _ in range(20))
        try:
            if action == 0:
                return len(items[: items[0]])
            if action == 1:
                return items.count(None), items == items[:]
            if action == 2:
                items.sort()
            elif action == 3:
                heapq.heappop(items)
            elif action == 4:
                items.insert(items[0], items[0])
            else:
                items.remove(None)
        except (ValueError, RuntimeError) as error:
            return type(error).__name__, len(items)
        return len(items)

    agree(meddle, *[(action,) for action in range(6)])


def test_sorting_strings_that_open_alike():
    endings = ["", "\0", "a", "\xffz", "\u0100z", "\u0200a", "\U0001f600"]
    words = ["a" * n + x + y for n in (0, 6, 8) for x in endings for y in endings]
    random.Random(6).shuffle(words)
    agree(lambda words: (sorted(words), sorted(words, key=lambda word: word[1:])), (words,))


def test_sorting_by_a_partial_order():
    rng = random.Random(7)
    lists = [[set(rng.sample(range(3), rng.randrange(4))) for _ in range(n)] for n in range(2, 99)]
    agree(lambda items: sorted(items, reverse=len(items) % 2), *zip(lists))


def test_sorting_what_has_no_order():
    agree(lambda items: sorted(items), ([3, None, 1],), ([None],), ([2, 1],))


def test_heaps():
    def churn(heap, more, n):
        extremes = heapq.nsmallest(n, more), heapq.nlargest(n, more, key=lambda x: x % 5)
        merged = list(heapq.merge(sorted(heap), sorted(more), range(3)))
        heapq.heapify(heap)
        seen = []
        for item in more:
            if item % 4 == 0:
                heapq.heappush(heap, item)
            elif item % 4 == 1:
                seen.append(heapq.heappop(heap))
            elif item % 4 == 2:
                seen.append(heapq.heapreplace(heap, item))
            else:
                seen.append(heapq.heappushpop(heap, item))
        return extremes, merged, seen

    rng = random.Random(2)
    agree(churn, *[(rng.sample(range(99), n + 1), rng.sample(range(99), 30), n) for n in range(12)])


def test_bisect():
    def search(items, x, lo):
        found = bisect.bisect_left(items, x, lo), bisect.bisect(items, x, lo, 4)
        bisect.insort(items, float(x))
        bisect.insort_left(items, x, key=lambda n: n // 2)
        return found, bisect.bisect_left(range(99), x, key=lambda n: n * n)

    agree(search, *itertools.product([[1, 2, 2, 2, 5], [3]], [0, 2, 9], [-1, 0, 2]))
