"""`Counter`: a `dict`'s table, in which a key that is missing counts as zero."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from unboxed.frontend.registry import Known, implements, inlined, model
from unboxed.lib.containers.dicts import DictMethods, keyword_pairs
from unboxed.lib.containers.showing import show_pairs
from unboxed.lib.containers.tables import insert, new_table, replace_value, search, value_at
from unboxed.lib.modules.heapq import nlargest
from unboxed.lib.numbers.integers import as_index
from unboxed.lib.numbers.operators import comparisons, define_operators
from unboxed.lib.subclasses import users_attribute
from unboxed.runtime.reflection import operate


@implements(Counter)
def counter(iterable: Any = None, /, **keywords: Any) -> Any:
    result = new_table(Counter)
    result.update(iterable, **keywords)
    return result


@inlined
def _tally(counts: Any, key: Any, change: int) -> None:
    number, code = search(counts, key)
    if number < 0:
        insert(counts, key, code, change, number)
    elif isinstance(count := value_at(counts, number), int | float):
        replace_value(counts, number, count + change)
    else:  # whose arithmetic may move the entry
        counts[key] = count + 1 if change > 0 else count - 1


def _count_of(pair: Any) -> Any:
    return pair[1]


def _positive(pairs: Any) -> Any:
    result: Any = Counter()
    for key, count in pairs:
        if count > 0:
            result[key] = count
    return result


def _drop_the_rest(counts: Any) -> Any:
    """Keep only the positive counts."""
    for key in [key for key, count in counts.items() if not count > 0]:
        del counts[key]
    return counts


def _combination(shared: Any, right_only: Any) -> Any:
    """An operator, from the count that it gives a key on the left and one only on the right."""

    def combine(self: Any, other: Any) -> Any:
        if not isinstance(other, Counter):
            return NotImplemented
        result = _positive((key, shared(count, other[key])) for key, count in self.items())
        for key, count in other.items():
            if key not in self and right_only(count) > 0:
                result[key] = right_only(count)
        return result

    return combine


@model(Counter)
class CounterMethods(DictMethods):
    def __missing__(self: Any, key: Any) -> int:
        return 0

    def __delitem__(self: Any, key: Any) -> None:
        self.pop(key, None)

    def update(self: Any, iterable: Any = None, /, **keywords: Any) -> None:
        if isinstance(iterable, Mapping):
            if len(self) == 0:
                DictMethods.update(self, iterable)
            else:
                for key, count in users_attribute(iterable, "items")():
                    self[key] = count + self[key]
        elif iterable is not None:
            for key in iterable:
                _tally(self, key, 1)
        if len(keyword_pairs(keywords)):
            self.update(dict(**keywords))

    def subtract(self: Any, iterable: Any = None, /, **keywords: Any) -> None:
        if isinstance(iterable, Mapping):
            for key, count in users_attribute(iterable, "items")():
                self[key] = self[key] - count
        elif iterable is not None:
            for key in iterable:
                _tally(self, key, -1)
        if len(keyword_pairs(keywords)):
            self.subtract(dict(**keywords))

    def total(self: Any) -> Any:
        return sum(self.values())

    def most_common(self: Any, n: Any = None) -> Any:
        if n is None:
            return sorted(self.items(), key=_count_of, reverse=True)
        return nlargest(n, self.items(), _count_of)

    def elements(self: Any) -> Any:
        for key, count in self.items():
            for _ in range(as_index(count)):
                yield key

    @classmethod
    def fromkeys(cls: Any, iterable: Any, v: Any = None) -> Any:
        raise NotImplementedError("Counter.fromkeys() is undefined: use Counter(iterable)")

    def __pos__(self: Any) -> Any:
        return _positive(self.items())

    def __neg__(self: Any) -> Any:
        return _positive((key, 0 - count) for key, count in self.items())

    def __iadd__(self: Any, other: Any) -> Any:
        for key, count in other.items():
            self[key] += count
        return _drop_the_rest(self)

    def __isub__(self: Any, other: Any) -> Any:
        for key, count in other.items():
            self[key] -= count
        return _drop_the_rest(self)

    def __ior__(self: Any, other: Any) -> Any:
        for key, count in other.items():
            if count > self[key]:
                self[key] = count
        return _drop_the_rest(self)

    def __iand__(self: Any, other: Any) -> Any:
        for key, count in self.items():
            self[key] = min(count, other[key])
        return _drop_the_rest(self)

    def __repr__(self: Any) -> Any:
        if len(self) == 0:
            return "Counter()"
        try:
            pairs = self.most_common()
        except TypeError:
            pairs = list(self.items())
        return f"Counter({show_pairs(pairs)})"


for _name, _shared, _right_only in (
    ("add", lambda a, b: a + b, lambda b: b),
    ("sub", lambda a, b: a - b, lambda b: 0 - b),
    ("or", lambda a, b: max(a, b), lambda b: b),
    ("and", lambda a, b: min(b, a), lambda b: 0),
):
    setattr(CounterMethods, f"__{_name}__", _combination(_shared, _right_only))


def _compare(how: Known, a: Any, b: Any) -> Any:
    """As multisets."""
    if how == "ne":
        return not _compare("eq", a, b)
    if how == "lt" or how == "gt":
        return _compare("le" if how == "lt" else "ge", a, b) and not _compare("eq", a, b)
    for key in a:
        if not operate(how, a[key], b[key]):
            return False
    for key in b:
        if not operate(how, a[key], b[key]):
            return False
    return True


define_operators(CounterMethods, lambda other: isinstance(other, Counter), comparisons(_compare))
