"""The built-in containers, `collections`, `array`, and the functions that work on any of them."""

from properties.notation import Table
from properties.pools import (
    BOOLS,
    FLOATS,
    INTS,
    ORDERED,
    PLACES,
    SIZES,
    SMALL,
    WORDS,
    combined,
    either,
    lists,
    values,
)

_STEPS = either(SMALL, PLACES)
# 1, 1.0 and True are one key, and so are the two zeros.
_NUMBERS = either(values(7), ORDERED, values(False, True), SMALL, INTS)


def _pools(items, item=None, convert="{}"):
    """`xs` and `ys` are of the class being tried, and `x` may be in them."""
    sequences = lists(items, longest=9)
    return {
        **dict.fromkeys(("xs", "ys"), sequences.into(convert)),
        **dict.fromkeys("ij", PLACES),
        "more": sequences,
        "x": item or items,
        "n": SIZES,
        "k": SMALL,
        "step": _STEPS,
        "p": BOOLS,
    }


def _mappings(keys, convert, key=None):
    pairs = lists(combined("({}, {})", keys, SMALL))
    return _pools(keys, key) | dict.fromkeys("de", pairs.into(convert)) | {"pairs": pairs}


SEQUENCE = """
    xs[i]
    x in xs, xs.count(x), len(xs), bool(xs), repr(xs), list(reversed(xs))
    xs.index(x)
    xs == ys, xs != ys
"""
ORDERED_SEQUENCE = """
    xs.index(x, i, j)
    xs < ys, xs <= ys, xs + ys
    xs * n
"""
SLICING = """
    xs[`i:j i:j:step ::step`]
"""
EDITING = """
    xs[i] = x
    del xs[i]
    xs.`append remove`(x)
    xs.insert(i, x)
    xs.extend(`more xs`)
    xs.`pop reverse`()
    xs += ys; xs
    xs *= k; xs
"""
SPLICING = """
    xs[`i:j i:j:step`] = `ys xs`
    del xs[`i:j i:j:step`]
    xs.pop(i)
"""
LIST = """
    xs.`copy clear sort`()
    xs.sort(key=repr, reverse=p)
    sorted(xs, reverse=p)
    `min max any all tuple set frozenset`(xs)
    `min max`(xs, key=repr, default=x)
    list(enumerate(xs, i))  # overflows
    list(zip(xs, ys, strict=p))
    list(filter(None, xs)), list(map(max, xs, ys)), next(iter(xs), x)
    copy.`copy deepcopy`([xs, xs, ys])
    heapq.heapify(xs)
    heapq.heappop(xs)
    heapq.`heappush heappushpop heapreplace`(xs, x)
    heapq.`heapify_max heappop_max`(xs)  # 3.14
    heapq.`heappush_max heappushpop_max heapreplace_max`(xs, x)  # 3.14
    heapq.`nlargest nsmallest`(i, xs)
    heapq.`nlargest nsmallest`(k, xs, key=repr)
    list(heapq.merge(xs, ys, reverse=p))
    bisect.`bisect_left bisect_right insort_left insort_right`(xs, x, i, j)
    bisect.`bisect insort`(xs, x, key=lambda item: item)
"""
TUPLE = """
    `tuple(xs) (k,x,0.5)`[`i i:j:step`]
    `tuple(xs) (k,x,0.5)`.`count index`(x)
    tuple(xs).index(x, i, j)
    tuple(xs) `== < +` `tuple(ys) (k,x)`
    tuple(xs) * n
    repr(tuple(xs)), x in tuple(xs), {tuple(xs): k}.get((k,))
"""
# Once a comparison raises, the order that is left shows which pairs were compared.
MIXED = """
    xs.sort(reverse=p)
    pairs = [(k, item) for item in xs]; inside(contextlib.suppress(TypeError), pairs.sort); pairs
    heapq.heapify(xs)
    `min max sum`(xs)
"""
RANGE = """
    range(i, j, step)
    xs[i:j:step]  # overflows
    xs[i]  # overflows
    x in xs, xs.count(x), len(xs)  # overflows
    bool(xs), repr(xs), xs == ys
    xs.index(x)  # overflows
    taken(`iter reversed`(xs))  # overflows
    slice(i, j, step).indices(n)
    slice(None, None, step).indices(n), slice(i), repr(slice(i, j))
"""
DEQUE = """
    xs.`popleft copy clear`()
    xs.appendleft(x)
    xs.extendleft(`more xs`)
    xs.rotate(i)
    xs.maxlen, deque(more, i)
"""
ARRAY = """
    xs.`tolist tobytes byteswap`()
    xs.fromlist(more)
    xs.clear()  # 3.13
    xs.frombytes(ys.tobytes()[:k])
    xs.itemsize, xs.typecode, xs.buffer_info()[1]
    array.array(xs.typecode, more)
    xs.append(wide)
    array.array(`"b" "H" "i" "Q" "f"`, [wide])
    xs[0] = wide
"""
MEMORYVIEW = """
    xs[`i i:j:step`]
    xs[i] = `x wide`
    xs[i] = 0.5  # raises
    xs.format, xs.itemsize, xs.readonly, xs.shape, len(xs), xs == ys, x in xs
    xs.`tolist tobytes`()
    memoryview(xs.tobytes())[k:]
"""
FROZENSET = """
    xs `| & - ^` ys
    xs == ys, xs < ys, xs <= ys, xs > ys, xs >= ys, x in xs, len(xs), bool(xs)
    xs.`union intersection difference symmetric_difference isdisjoint issubset issuperset`(more)
    xs.`union intersection difference`(ys, more)
    xs.copy()
"""
SET = """
    xs.`add discard remove`(x)
    xs.`update intersection_update difference_update symmetric_difference_update`(`more xs`)
    xs `|= &= -= ^=` ys; xs
    before = xs.copy(); xs.add(xs.pop()); xs == before
    xs.clear()
"""
MAPPING = """
    d[x]
    d[x] = k
    del d[x]
    d.`get pop setdefault`(x)
    d.`get pop setdefault`(x, k)
    d.`popitem copy clear`()
    list(d.`keys values items`())
    list(reversed(d.items())), x in d, (x, k) in d.items(), len(d), repr(d)
    d.update(`e d`)
    d == e, d != e
    d | e
    d |= e; d
"""
DICT = """
    d.fromkeys(more, k)
    d.update(pairs, extra=k)
"""
VIEWS = """
    dict(pairs), dict(d, extra=k), {**d, **e}
    d.`keys items`() `== <=` e.`keys items`()
    d.items() `| -` e.items()
"""
ORDERED_DICT = """
    d.move_to_end(x, p)
    d.popitem(p)
    OrderedDict(pairs)
"""
DEFAULT_DICT = """
    d.default_factory is int, defaultdict(list, {x: more})[k]
"""
COUNTER = """
    d `+ - & < <= >=` e
    d `+= -= &=` e; d
    `+ -`d
    d.`subtract update`(more)
    d.subtract(e)
    d.most_common(i), d.most_common(), d.total(), list(d.elements())
    Counter(more)
    d.fromkeys(more)  # raises
"""

_LIST = SEQUENCE + ORDERED_SEQUENCE + SLICING + EDITING + SPLICING
_RANGES = combined("range({}, {}, {} or 1)", _STEPS, _STEPS, _STEPS)
_DEQUES = combined("deque({}, {})", lists(SMALL), values(None, None, 0, 1, 4, 9))
_VIEWS = either(
    combined("memoryview(array.array('h', {}))[::{} or 1]", lists(SMALL), SMALL),
    lists(SMALL).into("memoryview(array.array('h', {})).toreadonly()"),
)


def _arrays(code, items, wide, tier):
    pools = _pools(items, convert=f"array.array({code!r}, {{}})") | {"wide": wide}
    return Table(f"array-{code}", _LIST + ARRAY, pools, tier=tier, must_succeed=wide is INTS)


TABLES = [
    Table("list-numbers", _LIST + LIST, _pools(_NUMBERS, ORDERED)),
    Table("list-str", _LIST + LIST, _pools(WORDS), tier="long"),
    Table("list-int", _LIST + LIST, _pools(either(SMALL, INTS)), tier="long"),
    Table("list-mixed", MIXED, _pools(either(SMALL, ORDERED, values(None), WORDS))),
    Table("tuple", TUPLE, _pools(SMALL)),
    Table("range", RANGE, _pools(_STEPS) | {"xs": _RANGES, "ys": _RANGES}, 500),
    Table(
        "deque",
        SEQUENCE + ORDERED_SEQUENCE.replace("* n", "* k") + EDITING + DEQUE,
        _pools(SMALL) | {"xs": _DEQUES, "ys": _DEQUES},
    ),
    _arrays("h", SMALL, INTS, "thorough"),
    _arrays("f", SMALL, FLOATS, "long"),
    _arrays("Q", values(1, 0, 2, 2**63 - 1), INTS, "long"),
    Table("memoryview", MEMORYVIEW, _pools(SMALL) | {"xs": _VIEWS, "ys": _VIEWS, "wide": INTS}),
    Table("set", FROZENSET + SET, _pools(either(SMALL, INTS), convert="set({})")),
    Table("frozenset", FROZENSET, _pools(WORDS, convert="frozenset({})")),
    Table("set-numbers", FROZENSET + SET, _pools(_NUMBERS, ORDERED, "set({})"), tier="long"),
    Table("dict", MAPPING + DICT + VIEWS, _mappings(_NUMBERS, "dict({})", ORDERED)),
    Table("OrderedDict", MAPPING + DICT + ORDERED_DICT, _mappings(WORDS, "OrderedDict({})")),
    Table("defaultdict", MAPPING + DICT + DEFAULT_DICT, _mappings(SMALL, "defaultdict(int, {})")),
    Table("Counter", MAPPING + COUNTER, _mappings(SMALL, "Counter(dict({}))")),
]
